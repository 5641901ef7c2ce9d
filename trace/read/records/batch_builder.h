#ifndef TFPROF_TRACE_READ_RECORDS_BATCH_BUILDER_H_
#define TFPROF_TRACE_READ_RECORDS_BATCH_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "proto/batch.pb.h"
#include "proto/layouts/ring_gpu_records.h"
#include "proto/layouts/ring_layout.h"
#include "trace/read/records/annotation.h"
#include "trace/read/records/steady_wall.h"
#include "trace/read/records/xla_spans.h"

namespace tfprof::trace {

wire::Step ToWire(const ring::StepBody& step);

// Turns one rank's records of one window into batches of bounded size.
class BatchBuilder {
 public:
  // Gets each batch, with its compressed EventBlock.
  using Sink = std::function<void(wire::Batch, std::string)>;

  // All times are converted with `wall`, unless that is null.
  explicit BatchBuilder(Sink sink, const SteadyWall* wall = nullptr)
      : sink_(std::move(sink)), wall_(wall) {}

  // Stands for an event's type, and is quicker to look up. Events with equal
  // keys must differ only in their numbers.
  struct TypeKey {
    std::uint64_t form;
    absl::string_view text;
  };

  void AddEvent(std::uint64_t track, std::int64_t start_ns, std::int64_t end_ns,
                const Annotation& annotation, Meaning stated = {},
                const std::optional<TypeKey>& key = std::nullopt);
  void AddGpuWork(const ring::GpuWork& work, const Annotation& annotation,
                  Kind kind);
  void AddOutsideCall(const ring::OutsideCallBody& call);
  void AddUnmeasured(std::uint32_t correlation);
  // `stack` is the text of a ring::LaunchLabelBody.
  void AddLaunchLabel(std::uint32_t correlation, absl::string_view stack);
  void AddGpu(const ring::GpuBody& gpu, absl::string_view name);
  void AddThread(const ring::ThreadBody& thread, absl::string_view name);
  void NameTrack(std::uint64_t track, absl::string_view name);
  void AddStep(const ring::StepBody& step);
  void AddStepEnd(const ring::StepEndBody& end);
  void AddAside(const ring::AsideBody& aside);
  void AddAwaitedWork(const ring::AwaitedWorkBody& work);
  void AddThreadSample(std::int64_t wall_ns, bool is_running);
  void AddPythonSamples(wire::PythonSamples samples);
  void AddClockPair(const ring::ClockPairBody& pair);
  void AddUsage(const wire::UsageSample& sample);
  void AddHloModule(std::uint64_t program_id, absl::string_view name,
                    absl::string_view bytes);
  // For a window of which only some batches are kept.
  void LeaveOutPrograms() {
    takes_programs_ = false;
    xla_spans_.LeaveOutTracedCalls();
  }
  // Sets the counters back to zero.
  void TakeLosses(ring::LossCounters& counters);
  void AddScriptFolder(const std::string& folder);
  void AddGap(absl::string_view text);
  void AddWallClockJump(std::int64_t jump_ns);

  // Passes on what it has, if anything.
  void Flush();
  // Passes on the window's last batch.
  void Close();

 private:
  struct KnownType {
    std::uint32_t index;
    std::size_t first_value;  // In `previous_values_`.
    std::optional<XlaSpans::Role> xla_role;
  };

  // These results last until the next call.
  absl::string_view SignatureOf(const Annotation& annotation, Meaning stated);
  absl::string_view SignatureOf(const TypeKey& key);
  const KnownType& InternType(absl::string_view signature,
                              const Annotation& annotation, Meaning stated);
  std::int64_t Steady(std::int64_t wall_ns,
                      std::int64_t until_ns = INT64_MAX) const {
    return wall_ != nullptr ? wall_->Convert(wall_ns, until_ns) : wall_ns;
  }
  void NoteCorrelation(std::uint32_t id);
  void WidenCorrelations(std::uint32_t id);
  std::uint32_t InternTrack(std::uint64_t track);
  void NoteStart(std::int64_t start_ns);
  void FlushIfFull();
  void Emit();

  const Sink sink_;
  const SteadyWall* const wall_;
  // Where the latest step ended: as stamped, and converted.
  std::pair<std::int64_t, std::int64_t> step_end_ns_;
  absl::flat_hash_map<std::uint64_t, std::string> track_names_;
  absl::flat_hash_set<std::string> gaps_;
  absl::flat_hash_set<std::uint64_t> hlo_programs_;
  std::optional<wire::ClockPair> latest_pair_;
  std::string signature_;
  bool takes_programs_ = true;

  // Of the batch in the making.
  wire::Batch batch_;
  wire::EventBlock block_;
  absl::flat_hash_map<std::string, KnownType> types_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> track_indexes_;
  absl::flat_hash_map<std::string, wire::LaunchLabel*> labels_;
  XlaSpans xla_spans_;
  int correlation_count_ = 0;
  std::vector<std::uint64_t> previous_values_;
  std::uint64_t previous_end_ns_ = 0;
  std::size_t type_bytes_ = 0;
  std::uint64_t stat_count_ = 0;
  bool has_content_ = false;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_READ_RECORDS_BATCH_BUILDER_H_
