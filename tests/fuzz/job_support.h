#ifndef TFPROF_TESTS_FUZZ_JOB_SUPPORT_H_
#define TFPROF_TESTS_FUZZ_JOB_SUPPORT_H_

#include <unistd.h>

#include <string>
#include <thread>
#include <vector>

#include "aggregator/ingest/aggregation.h"
#include "base/files/compression.h"
#include "proto/xspace.pb.h"
#include "tests/fuzz/fuzzer.h"
#include "trace/read/records/batch_builder.h"

namespace tfprof::fuzz {

class Job {
 public:
  Job() {
    settings_.set_task_count(2);
    settings_.set_reference_host("a");
    settings_.set_timeout_ms(1000);
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { RemoveTree(folder_); }

  const JobDirectory& directory() const { return directory_; }
  const wire::JobSettings& settings() const { return settings_; }

  // Whatever went in, what comes out must be XSpace files.
  void PublishAndCheck(aggregator::Aggregation& parts) const {
    parts.Close(Millis(0));
    parts.Conclude(
        [] { std::this_thread::sleep_for(std::chrono::microseconds(200)); });
    for (const auto& file :
         std::filesystem::recursive_directory_iterator(folder_)) {
      if (file.path().extension() != ".pb") continue;
      Require(xspace::Space().ParseFromString(*ReadFile(file.path(), 1 << 30)));
    }
  }

 private:
  static JobDirectory MakeDirectory(const Path& folder) {
    RemoveTree(folder);
    Require(MakeDirectories(folder).ok());
    return JobDirectory::Create({folder / "logs", "job"}).value();
  }

  const Path folder_ = std::filesystem::temp_directory_path() /
                       absl::StrCat("tfprof-fuzz-", getpid());
  const JobDirectory directory_ = MakeDirectory(folder_);
  wire::JobSettings settings_;
};

inline wire::Hello SampleHello() {
  wire::Hello hello;
  hello.set_identity("agent");
  hello.set_host("a");
  hello.add_windows()->set_first(1);
  hello.add_time_windows()->set_last(9);
  return hello;
}

// What runs the work of a sample's steps.
enum class Device { kGpu, kXlaOnCpu };

inline void AddSampleStep(Device device, std::uint64_t step,
                          trace::BatchBuilder& builder) {
  const auto at = [&](std::int64_t percent) {
    return (static_cast<std::int64_t>(step) * 100 + percent) * 1'000'000;
  };
  trace::Annotation annotation;
  const auto add = [&](const std::string& text, int from, int until) {
    trace::ParseAnnotation(text, annotation);
    builder.AddEvent(7, at(from), at(until), annotation);
  };
  builder.AddStep({step, 1, at(0), at(100), 7, 7, step, {.checkpoint = 2}});
  builder.AddThreadSample(at(5), step % 2 == 0);
  wire::UsageSample usage;
  usage.set_wall_ns(at(1));
  for (int i = 0; i < 12; ++i) usage.add_values(at(i));
  builder.AddUsage(usage);
  add("a/b:MatMul#x=1,y=z,_p=2,program_id=1#", 10, 50);
  if (step == 2) builder.AddAside({at(60), at(90), AsideKind::kCheckpoint});
  if (device == Device::kXlaOnCpu) {
    add("PjitFunction(f)", 20, 25);
    add(absl::StrCat("dot#hlo_module=jit_f,run_id=", step, "#"), 30, 130);
    builder.AddAwaitedWork({at(130)});
    return;
  }
  annotation = {"k",
                {{"correlation_id", wire::EventType::Stat::UINT64, "", step}}};
  builder.AddEvent(7, at(20), at(30), annotation, {EventKind::kGpuCall});
  builder.AddGpuWork({.start_ns = at(40), .end_ns = at(60)}, annotation,
                     EventKind::kKernel);
  builder.AddStepEnd({step, at(101)});
}

// With its block, not compressed.
inline std::pair<wire::Batch, std::string> SampleBatch(Device device) {
  std::pair<wire::Batch, std::string> sample;
  trace::BatchBuilder builder(
      [&](wire::Batch batch, const std::string& payload) {
        sample = {std::move(batch), *Decompress(payload, 1 << 20)};
      });
  builder.AddClockPair({1000, 50, 1});
  builder.AddClockPair({900'001'000, 900'000'050, 1});
  builder.AddThread({7, 7, 7}, "python");
  builder.AddHloModule(1, "m", "hlo");
  for (std::uint64_t step = 1; step <= 3; ++step)
    AddSampleStep(device, step, builder);
  if (device == Device::kGpu) {
    builder.AddGpu({}, "gpu");
    builder.AddUnmeasured(4);
  }
  builder.AddWallClockJump(2'000'000'000);
  builder.Close();
  return sample;
}

}  // namespace tfprof::fuzz

#endif  // TFPROF_TESTS_FUZZ_JOB_SUPPORT_H_
