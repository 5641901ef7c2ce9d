#ifndef TFPROF_TESTS_UNIT_RECORDED_HOST_H_
#define TFPROF_TESTS_UNIT_RECORDED_HOST_H_

#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/unit/test_support.h"
#include "trace/read/journal/window_journal.h"
#include "trace/read/records/record_encoder.h"
#include "trace/samples/python_samples.h"
#include "trace/write/xspace/host_writer.h"

namespace tfprof {

// Takes the records that the collector would write, with times in milliseconds,
// through the agent's encoder, a journal and the real writer.
class RecordedHost {
 public:
  static constexpr std::uint64_t kTraining = 1;

  explicit RecordedHost(std::string name = "node0") : name_(std::move(name)) {}

  void Step(int rank, std::uint64_t number, double start, double end,
            PauseSpacing spacing = {}) {
    Add(rank, ring::StepBody{number, 1, Ns(start), Ns(end), kTraining,
                             kTraining, 0, spacing});
  }
  void Aside(int rank, AsideKind kind, double start, double end) {
    Add(rank, ring::AsideBody{Ns(start), Ns(end), kind});
  }
  void AwaitedWork(double done) { Add(0, ring::AwaitedWorkBody{Ns(done)}); }
  // The rank must have a record already.
  void Sample(double time, bool is_running) {
    builders_.at(0).AddThreadSample(Ns(time), is_running);
  }
  // The rank must have a record already. Times count from 0, in nanoseconds.
  void PythonSamples(int rank, trace::PythonSamples samples) {
    for (trace::Round& round : samples.rounds) round.time_ns += kEpochNs;
    builders_.at(rank).AddPythonSamples(samples.ToWire());
  }
  void NameThread(std::uint64_t thread, const std::string& name) {
    Add(0, ring::TrackNameBody{thread}, name);
  }
  // An event of TensorFlow's or XLA's recorder.
  void Event(int rank, const std::string& text, double start, double end,
             std::uint64_t thread = kTraining) {
    Add(rank, ring::EventBody{thread, Ns(start), Ns(end)}, text);
  }
  void Typed(int rank, EventKind kind, const std::string& text, double start,
             double end) {
    Add(rank, ring::TypedEventBody{kTraining, Ns(start), Ns(end), kind}, text);
  }
  void Torch(ring::TorchOpBody::Kind kind, const std::string& name,
             double start, double end, const std::string& module = "",
             bool is_backward = false) {
    Add(0,
        ring::TorchOpBody{kTraining, Ns(start), Ns(end),
                          static_cast<std::uint32_t>(name.size()), kind,
                          is_backward},
        name + module);
  }
  void Gpu(const std::string& name) { Add(0, ring::GpuBody{}, name); }
  void AwaitGpu(double start, double end) {
    Add(0, ring::CudaCallBody{Ns(start), Ns(end), kTraining, ++correlation_},
        "cudaStreamSynchronize");
  }
  // Without a time of launch, the kernel was launched before the window.
  void Kernel(const std::string& name, std::optional<double> launch,
              double start, double end, std::uint32_t stream = 7,
              std::uint32_t gpu = 0, int rank = 0) {
    ++correlation_;
    if (launch) {
      Add(rank,
          ring::CudaCallBody{Ns(*launch), Ns(*launch), kTraining, correlation_},
          "cudaLaunchKernel");
    } else {
      Add(rank, ring::OutsideCallBody{correlation_, 1});
    }
    Add(rank, ring::KernelBody{{Ns(start), Ns(end), gpu, stream, correlation_}},
        name);
  }

  // Returns the host's XSpace file. Call it once.
  std::string Bytes() {
    std::map<std::uint32_t, trace::TimeMap> clocks;
    for (auto& [rank, builder] : builders_) {
      builder.Close();
      clocks.try_emplace(rank, std::vector<ClockPair>{{kEpochNs, 0, 0}},
                         [](const ClockPair&) { return 0; });
    }
    const trace::HostIndex host = Must(
        Must(
            trace::HostCatalog::Read(
                {journal_.folder() / absl::StrCat(name_, ".host.journal")}, {}))
            .IndexOf({}));
    const Path path = folder_.path() / "file";
    trace::Progress progress;
    Must(trace::WriteHostFile(
        host, {folder_.path(), clocks, {.sort_memory_bytes = 1 << 20}},
        kEpochNs, path, progress));
    return Must(ReadFile(path, 1 << 28));
  }

 private:
  static constexpr std::int64_t kEpochNs = 1'700'000'000'000'000'000;

  static std::int64_t Ns(double ms) {
    return kEpochNs + std::llround(ms * 1e6);
  }

  void Add(int rank, const trace::Record& record,
           const std::string& text = "") {
    const auto [entry, is_new] = builders_.try_emplace(
        rank, [this, rank](wire::Batch batch, const std::string& payload) {
          batch.set_rank(rank);
          Must(journal_.Append(name_, batch, payload));
        });
    if (is_new) entry->second.AddClockPair({kEpochNs, 0, 0});
    encoder_.Add(record, text, entry->second);
  }

  std::string name_;
  TemporaryFolder folder_;
  trace::WindowJournal journal_{folder_.path() / "window"};
  trace::RecordEncoder encoder_;
  std::map<int, trace::BatchBuilder> builders_;
  std::uint32_t correlation_ = 0;
};

}  // namespace tfprof

#endif  // TFPROF_TESTS_UNIT_RECORDED_HOST_H_
