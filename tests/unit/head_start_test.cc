// A window that is linked while it is open gives the run that its finished
// journal gives.

#include "aggregator/publish/head_start.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "aggregator/publish/publisher.h"
#include "analysis/summary/summary_json.h"
#include "proto/xspace.pb.h"
#include "tests/unit/test_support.h"
#include "trace/read/records/record_encoder.h"
#include "trace/samples/python_samples.h"

namespace tfprof::aggregator::head_start_test {
namespace {

constexpr std::int64_t kStepNs = 1'000'000;

// The wall time at which a step starts, and some time after that.
std::int64_t At(std::int64_t step, std::int64_t after_ns = 0) {
  return 1'700'000'000'000'000'000 + step * kStepNs + after_ns;
}

// All that a file holds, with names in place of their ids.
std::string TextOf(const Path& file) {
  xspace::Space space;
  EXPECT_TRUE(space.ParseFromString(Must(ReadFile(file, 1 << 24))));
  std::string names;
  for (xspace::Plane& plane : *space.mutable_planes()) {
    if (plane.lines().empty()) continue;
    for (xspace::Line& line : *plane.mutable_lines()) {
      for (xspace::Event& event : *line.mutable_events()) {
        names += plane.event_metadata().at(event.metadata_id()).name();
        event.clear_metadata_id();
        for (xspace::Stat& stat : *event.mutable_stats()) {
          names += plane.stat_metadata().at(stat.metadata_id()).name();
          stat.clear_metadata_id();
          if (!stat.has_ref_value()) continue;
          const auto text = static_cast<std::int64_t>(stat.ref_value());
          stat.set_text_value(plane.stat_metadata().at(text).name());
        }
      }
    }
    plane.clear_stats();
    plane.clear_event_metadata();
    plane.clear_stat_metadata();
  }
  return space.DebugString() + names;
}

// Two ranks train on one host, with a batch for every third step.
class OpenWindow {
 public:
  OpenWindow() {
    wire::WindowInfo info;
    info.set_world_size(2);
    info.set_reference_host("a");
    info.mutable_steps();
    Must(journal_.Append(info));
    Rank(0);
    Rank(1);
  }

  trace::BatchBuilder& Rank(std::uint32_t rank) {
    const auto [entry, is_new] = builders_.try_emplace(
        rank, [this, rank](wire::Batch batch, const std::string& payload) {
          batch.set_rank(rank);
          if (first_payload_.empty()) first_payload_ = payload;
          Must(journal_.Append(rank < 4 ? "a" : "b", batch, payload));
        });
    if (is_new) entry->second.AddClockPair({At(0), 0, 0});
    return entry->second;
  }

  void Add(std::uint32_t rank, const trace::Record& record,
           const std::string& text = "") {
    encoder_.Add(record, text, Rank(rank));
  }

  // Each few steps, the head starts take a turn.
  void Train(int steps) {
    for (int i = 0; i < steps; ++i) {
      ++step_;
      for (const auto& [rank, builder] : builders_) RecordStep(rank);
      if (step_ % 5 != 0) continue;
      TakeTurn(first_);
      TakeTurn(second_);
    }
  }

  // Returns whether the work that was done ahead has been used.
  bool ExpectTheUsualRun() {
    for (auto& [rank, builder] : builders_) {
      builder.AddStep({0, 0, At(0), At(step_ + 1), 1, 1});
      builder.Close();
    }
    const std::string usual = Published(nullptr);
    EXPECT_TRUE(Published(first_.Take()) == usual);
    // Only a draft can still have the events of a batch that is now damaged.
    const Path path = journal_.folder() / "a.host.journal";
    Must(Must(File::Open(path, O_WRONLY))
             .WriteAt(Must(ReadFile(path, 1 << 24)).find(first_payload_), "x"));
    return Published(second_.Take()) == usual;
  }

  PublishRequest& request() { return request_; }

 private:
  void RecordStep(std::uint32_t rank) {
    const auto at = [&](std::int64_t after_ns) { return At(step_, after_ns); };
    const auto id = static_cast<std::uint32_t>(step_);
    Add(rank, ring::EventBody{1, at(1000), at(dice_.Between(9000, 400'000))},
        absl::StrCat("op", step_ % 7, ":Mul#size=", step_, "#"));
    Add(rank, ring::CudaCallBody{at(2000), at(3000), 1, id},
        "cudaLaunchKernel");
    // The GPU is a step behind, and this range crosses a step's start.
    if (step_ > 1) {
      Add(rank, ring::KernelBody{{at(0), at(5000), 0, 7, id - 1}}, "gemm");
      Add(rank, ring::EventBody{1, at(-50), at(50)}, "across");
    }
    trace::PythonSamples samples{.period_ns = kStepNs};
    samples.rounds.push_back({at(7000)});
    Rank(rank).AddPythonSamples(samples.ToWire());
    if (step_ % 3 == rank) {
      // The raw clock drifts unevenly. The batch lacks its last step's mark.
      Rank(rank).AddClockPair(
          {at(500'000), at(500'000) - At(0) + dice_.Between(0, 999), 0});
      Rank(rank).Flush();
    }
    if (step_ == 17)
      Add(rank,
          ring::AsideBody{at(600'000), at(800'000), AsideKind::kEvaluation});
    Add(rank, ring::StepBody{id, 1, at(0), at(kStepNs), 1, 1});
  }

  void TakeTurn(HeadStart& head_start) {
    for (int i = 0; i < 2 && !head_start.is_at_work(); ++i)
      head_start.Poll(now_ += std::chrono::hours(1));
    for (; head_start.is_at_work(); std::this_thread::sleep_for(Millis(1)))
      head_start.Poll(now_);
  }

  std::string Published(std::unique_ptr<trace::HostDraft> draft) {
    RemoveTree(journal_.folder() / "ready");
    trace::Progress progress;
    std::string text;
    for (const PublishedRun& run :
         Must(Publish(request_, progress, std::move(draft))).runs) {
      absl::StrAppend(&text, analysis::ToJson(run.summary),
                      TextOf(run.path / "a.xplane.pb"));
    }
    return text;
  }

  TemporaryFolder logs_;
  trace::WindowJournal journal_{logs_.path() / "window-1"};
  PublishRequest request_{journal_.folder(), logs_.path()};
  HeadStart first_{journal_.folder(), request_.max_file_bytes};
  HeadStart second_{journal_.folder(), request_.max_file_bytes};
  trace::RecordEncoder encoder_;
  std::map<std::uint32_t, trace::BatchBuilder> builders_;
  std::string first_payload_;
  Dice dice_;
  std::int64_t step_ = 0;
  Millis now_{0};
};

struct Surprise {
  const char* name;
  bool spoils_draft;
  std::function<void(OpenWindow&)> happen;
};

std::vector<Surprise> Surprises() {
  return {{"nothing", false, [](OpenWindow&) {}},
          {"a long range", false,
           [](OpenWindow& window) {
             window.Add(0, ring::EventBody{1, At(2, 5), At(29)}, "epoch");
           }},
          {"a program", false,
           [](OpenWindow& window) {
             window.Rank(1).AddHloModule(7, "jit_step", "bytes");
           }},
          {"a new thread", true,
           [](OpenWindow& window) {
             window.Add(0, ring::EventBody{2, At(29), At(30)}, "load");
           }},
          {"a thread's name", true,
           [](OpenWindow& window) { window.Rank(1).NameTrack(1, "python"); }},
          {"a new rank", true,
           [](OpenWindow& window) {
             window.Add(2, ring::StepBody{3, 1, At(3), At(4), 1, 1});
           }},
          {"an earlier origin", true,
           [](OpenWindow& window) {
             window.Add(1, ring::EventBody{1, At(-1), At(29)}, "fit");
           }},
          {"an early step's later end", true,
           [](OpenWindow& window) {
             window.Rank(0).AddStepEnd({4, At(5, 9000)});
           }},
          {"an early aside", true,
           [](OpenWindow& window) {
             window.Add(1, ring::AsideBody{At(4, 10), At(4, 90'000),
                                           AsideKind::kEvaluation});
           }},
          {"an early clock pair", true, [](OpenWindow& window) {
             window.Rank(0).AddClockPair({At(4), 4 * kStepNs + 50'000, 0});
           }}};
}

TEST(HeadStart, IsUsedUnlessTheLastBatchesChangeWhatItHasDone) {
  for (const Surprise& surprise : Surprises()) {
    SCOPED_TRACE(surprise.name);
    OpenWindow window;
    window.Train(32);
    surprise.happen(window);
    EXPECT_NE(window.ExpectTheUsualRun(), surprise.spoils_draft);
  }
}

TEST(HeadStart, StartsOverWhileTheWindowIsOpen) {
  for (const Surprise& surprise : Surprises()) {
    SCOPED_TRACE(surprise.name);
    OpenWindow window;
    window.Train(30);
    surprise.happen(window);
    window.Train(12);
    EXPECT_TRUE(window.ExpectTheUsualRun());
  }
}

TEST(HeadStart, IsNotUsedForSeveralHosts) {
  OpenWindow window;
  window.Train(20);
  window.Add(4, ring::StepBody{21, 1, At(21), At(22), 1, 1});
  window.Rank(4).Flush();
  window.Train(10);
  EXPECT_FALSE(window.ExpectTheUsualRun());
}

TEST(HeadStart, LeavesTheSplittingOfAWindowAsItIs) {
  for (const bool is_by_size : {false, true}) {
    OpenWindow window;
    window.Train(is_by_size ? 200 : 30);
    if (is_by_size) {
      window.request().max_file_bytes = 60'000;
    } else {
      window.request().max_steps = 20;
    }
    EXPECT_FALSE(window.ExpectTheUsualRun());
  }
}

}  // namespace
}  // namespace tfprof::aggregator::head_start_test
