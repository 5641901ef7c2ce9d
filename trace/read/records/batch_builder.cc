#include "trace/read/records/batch_builder.h"

#include <cstring>
#include <utility>

#include "base/files/compression.h"
#include "trace/read/names/vocabulary.h"
#include "trace/read/records/launch_label.h"

namespace tfprof::trace {
namespace {

using Kinds = wire::EventType::Stat;

// These bound a batch, and with it this process's memory, to a few megabytes.
constexpr int kMaxEvents = 65536;
constexpr int kMaxValues = 262144;
constexpr int kMaxMarks = 4096;  // Of steps, clock pairs, threads or tracks.
constexpr std::size_t kMaxTypeBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxTrackNames = 16384;
constexpr std::size_t kMaxTrackNameBytes = 256;
constexpr std::size_t kMaxGaps = 16;
// In an XSpace file, for typical values.
constexpr std::uint64_t kFileBytesPerEvent = 16;
constexpr std::uint64_t kFileBytesPerStat = 7;

// Fills a buffer that is reused, with one check of its size for each signature.
class SignatureWriter {
 public:
  SignatureWriter(std::string& buffer, std::size_t most_bytes) {
    if (buffer.size() < most_bytes) buffer.resize(most_bytes);
    start_ = end_ = buffer.data();
  }

  template <typename Number>
  void Put(Number number) {
    std::memcpy(end_, &number, sizeof number);
    end_ += sizeof number;
  }
  void PutSized(absl::string_view text) {
    Put(static_cast<std::uint32_t>(text.size()));
    end_ = std::copy(text.begin(), text.end(), end_);
  }
  absl::string_view text() const {
    return {start_, static_cast<std::size_t>(end_ - start_)};
  }

 private:
  char* start_;
  char* end_;
};

// A signature takes fewer than these beside its texts, and as many for a stat.
constexpr std::size_t kSignatureBytes = 16;

}  // namespace

void BatchBuilder::AddEvent(std::uint64_t track, std::int64_t start_ns,
                            std::int64_t end_ns, const Annotation& annotation,
                            Meaning stated, const std::optional<TypeKey>& key) {
  const KnownType& type =
      InternType(key ? SignatureOf(*key) : SignatureOf(annotation, stated),
                 annotation, stated);
  block_.add_type(type.index);
  block_.add_track(InternTrack(track));
  end_ns = Steady(end_ns);
  start_ns = Steady(start_ns, end_ns);
  // Unsigned, so that any input wraps instead of overflowing.
  const auto start = static_cast<std::uint64_t>(start_ns);
  const auto end = static_cast<std::uint64_t>(std::max(start_ns, end_ns));
  block_.add_end_delta_ns(
      static_cast<std::int64_t>(end - std::exchange(previous_end_ns_, end)));
  block_.add_duration_ns(end - start);
  std::size_t slot = type.first_value;
  for (const Stat& stat : annotation.stats) {
    if (stat.kind == Kinds::TEXT) continue;
    block_.add_value_delta(static_cast<std::int64_t>(
        stat.bits - std::exchange(previous_values_[slot++], stat.bits)));
  }
  if (HasCorrelation(stated.kind) && !annotation.stats.empty()) {
    WidenCorrelations(
        static_cast<std::uint32_t>(annotation.stats.front().bits));
  }
  if (type.xla_role) [[unlikely]]
    xla_spans_.Add(*type.xla_role, annotation, track, {start_ns, end_ns},
                   batch_);
  stat_count_ += annotation.stats.size();
  NoteStart(start_ns);
  FlushIfFull();
}

void BatchBuilder::AddGpuWork(const ring::GpuWork& work,
                              const Annotation& annotation, Kind kind) {
  // Far from thread ids, and as unlikely as any number to be a thread's hash.
  const std::uint64_t track = (std::uint64_t{0x5712} << 48) +
                              (std::uint64_t{work.ordinal} << 32) + work.stream;
  wire::Track::Stream& stream =
      *batch_.mutable_tracks(static_cast<int>(InternTrack(track)))
           ->mutable_stream();
  stream.set_gpu_ordinal(work.ordinal);
  stream.set_id(work.stream);
  AddEvent(track, work.start_ns, work.end_ns, annotation, {kind});
}

void BatchBuilder::AddOutsideCall(const ring::OutsideCallBody& call) {
  wire::Correlations& known = *block_.mutable_correlations();
  (call.before_window != 0 ? known.mutable_earlier_calls()
                           : known.mutable_other_calls())
      ->Add(call.correlation);
  NoteCorrelation(call.correlation);
}

void BatchBuilder::AddUnmeasured(std::uint32_t correlation) {
  block_.mutable_correlations()->add_unmeasured(correlation);
  NoteCorrelation(correlation);
}

void BatchBuilder::AddLaunchLabel(std::uint32_t correlation,
                                  absl::string_view stack) {
  const auto [label, is_new] = labels_.try_emplace(stack);
  if (is_new) {
    label->second = block_.mutable_correlations()->add_labels();
    *label->second = ParseLaunchLabel(stack);
    type_bytes_ += stack.size();
  }
  label->second->add_correlations(correlation);
  NoteCorrelation(correlation);
}

void BatchBuilder::AddGpu(const ring::GpuBody& gpu, absl::string_view name) {
  wire::Gpu& added = *batch_.add_gpus();
  added.set_ordinal(gpu.ordinal);
  added.set_uuid(gpu.uuid.data(), gpu.uuid.size());
  added.set_name(std::string(name.substr(0, kMaxTrackNameBytes)));
  added.set_compute_major(gpu.compute_major);
  added.set_compute_minor(gpu.compute_minor);
  added.set_multiprocessors(gpu.multiprocessors);
  added.set_clock_khz(gpu.clock_khz);
  added.set_memory_bytes(gpu.memory_bytes);
  added.set_memory_bytes_per_second(gpu.memory_bytes_per_second);
  added.set_cupti_version(gpu.cupti_version);
  has_content_ = true;
  FlushIfFull();
}

void BatchBuilder::AddThread(const ring::ThreadBody& thread,
                             absl::string_view name) {
  wire::Thread& added = *batch_.add_threads();
  added.set_id(thread.id);
  added.set_hash(thread.hash);
  added.set_pthread(thread.pthread);
  added.set_name(std::string(name.substr(0, kMaxTrackNameBytes)));
  has_content_ = true;
  FlushIfFull();
}

void BatchBuilder::NameTrack(std::uint64_t track, absl::string_view name) {
  // Sources repeat the names of the threads that are still at work.
  if (track_names_.size() >= kMaxTrackNames) track_names_.clear();
  track_names_[track] = std::string(name.substr(0, kMaxTrackNameBytes));
}

wire::Step ToWire(const ring::StepBody& step) {
  wire::Step converted;
  converted.set_first(step.first);
  converted.set_count(step.count);
  converted.set_start_ns(step.start_ns);
  converted.set_end_ns(step.end_ns);
  converted.set_thread_hash(step.thread_hash);
  converted.set_thread_id(step.thread_id);
  converted.set_trainer_step(step.trainer_step);
  step.spacing.StoreIn(converted);
  return converted;
}

void BatchBuilder::AddStep(const ring::StepBody& step) {
  const std::int64_t end_ns = Steady(step.end_ns);
  // A step can last longer than a jump, so its start could be taken for later.
  const std::int64_t start_ns = step.start_ns == step_end_ns_.first
                                    ? step_end_ns_.second
                                    : Steady(step.start_ns, end_ns);
  step_end_ns_ = {step.end_ns, end_ns};
  wire::Step& added = *batch_.add_steps() = ToWire(step);
  added.set_start_ns(start_ns);
  added.set_end_ns(std::max(start_ns, end_ns));
  NoteStart(start_ns);
  FlushIfFull();
}

void BatchBuilder::AddStepEnd(const ring::StepEndBody& end) {
  std::int64_t& end_ns = (*batch_.mutable_later_step_ends())[end.first];
  end_ns = std::max(end_ns, Steady(end.end_ns));
  has_content_ = true;
  FlushIfFull();
}

void BatchBuilder::AddAside(const ring::AsideBody& aside) {
  wire::Aside& added = *batch_.add_asides();
  added.set_kind(static_cast<std::uint32_t>(aside.kind));
  added.set_end_ns(Steady(aside.end_ns));
  added.set_start_ns(Steady(aside.start_ns, added.end_ns()));
  has_content_ = true;
  FlushIfFull();
}

void BatchBuilder::AddAwaitedWork(const ring::AwaitedWorkBody& work) {
  batch_.add_awaited_work_ns(Steady(work.done_ns));
  has_content_ = true;
  FlushIfFull();
}

// A sample is worth no batch of its own.
void BatchBuilder::AddThreadSample(std::int64_t wall_ns, bool is_running) {
  auto& samples =
      is_running ? *batch_.mutable_running_ns() : *batch_.mutable_blocked_ns();
  if (samples.size() < kMaxMarks) samples.Add(Steady(wall_ns));
}

void BatchBuilder::AddPythonSamples(wire::PythonSamples samples) {
  std::int64_t stamped_us = 0;
  std::int64_t steady_us = 0;
  for (std::int64_t& delta_us : *samples.mutable_time_delta_us()) {
    stamped_us += delta_us;
    const std::int64_t time_ns = Steady(stamped_us * 1000);
    if (batch_.first_sample_ns() == 0) batch_.set_first_sample_ns(time_ns);
    delta_us = time_ns / 1000 - std::exchange(steady_us, time_ns / 1000);
  }
  type_bytes_ += samples.ByteSizeLong();
  *block_.add_python_samples() = std::move(samples);
  has_content_ = true;
  FlushIfFull();
}

void BatchBuilder::AddClockPair(const ring::ClockPairBody& pair) {
  wire::ClockPair& added = *batch_.add_clock_pairs();
  added.set_wall_ns(Steady(pair.wall_ns));
  added.set_raw_ns(pair.raw_ns);
  added.set_error_ns(pair.error_ns);
  latest_pair_ = added;
  FlushIfFull();
}

void BatchBuilder::AddUsage(const wire::UsageSample& sample) {
  wire::UsageSample& added = *batch_.add_usage() = sample;
  added.set_wall_ns(Steady(sample.wall_ns()));
  has_content_ = true;
  FlushIfFull();
}

void BatchBuilder::AddHloModule(std::uint64_t program_id,
                                absl::string_view name,
                                absl::string_view bytes) {
  if (!takes_programs_ || bytes.empty() ||
      !hlo_programs_.insert(program_id).second)
    return;
  wire::HloModule& module = *batch_.add_hlo_modules();
  module.set_program_id(program_id);
  module.set_name(std::string(name));
  module.set_size(bytes.size());
  for (std::size_t offset = 0; offset < bytes.size(); offset += kMaxTypeBytes) {
    wire::HloPart& part = *block_.add_hlo_parts();
    part.set_program_id(program_id);
    part.set_offset(offset);
    part.set_bytes(std::string(bytes.substr(offset, kMaxTypeBytes)));
    type_bytes_ += name.size() + part.bytes().size();
    has_content_ = true;
    FlushIfFull();
  }
}

void BatchBuilder::AddScriptFolder(const std::string& folder) {
  batch_.add_script_folders(folder);
  has_content_ = true;
}

void BatchBuilder::TakeLosses(ring::LossCounters& counters) {
  wire::Losses& losses = *batch_.mutable_losses();
  losses.set_ring_full(losses.ring_full() + counters.ring_full.exchange(0));
  losses.set_unpaired(losses.unpaired() + counters.unpaired.exchange(0));
  losses.set_gpu_dropped(losses.gpu_dropped() +
                         counters.gpu_dropped.exchange(0));
  losses.set_gpu_unmeasured(losses.gpu_unmeasured() +
                            counters.gpu_unmeasured.exchange(0));
  losses.set_gpu_unreadable(losses.gpu_unreadable() +
                            counters.gpu_unreadable.exchange(0));
  // Zeros take no bytes.
  has_content_ = has_content_ || losses.ByteSizeLong() > 0;
}

void BatchBuilder::AddGap(absl::string_view text) {
  if (gaps_.size() >= kMaxGaps || !gaps_.emplace(text).second) return;
  batch_.add_gaps(std::string(text));
  has_content_ = true;
}

void BatchBuilder::AddWallClockJump(std::int64_t jump_ns) {
  batch_.add_wall_clock_jumps_ns(jump_ns);
  has_content_ = true;
}

void BatchBuilder::Flush() {
  if (has_content_) Emit();
}

void BatchBuilder::Close() {
  batch_.set_closes_window(true);
  Emit();
}

absl::string_view BatchBuilder::SignatureOf(const Annotation& annotation,
                                            Meaning stated) {
  std::size_t most_bytes = kSignatureBytes + annotation.name.size();
  for (const Stat& stat : annotation.stats)
    most_bytes += kSignatureBytes + stat.key.size() + stat.text.size();
  SignatureWriter signature(signature_, most_bytes);
  signature.Put(stated.counts_as_op ? 'o' : ' ');
  signature.Put(static_cast<char>(stated.kind));
  signature.PutSized(annotation.name);
  for (const Stat& stat : annotation.stats) {
    signature.PutSized(stat.key);
    signature.Put(static_cast<char>(stat.kind));
    if (stat.kind == Kinds::TEXT) signature.PutSized(stat.text);
  }
  return signature.text();
}

absl::string_view BatchBuilder::SignatureOf(const TypeKey& key) {
  SignatureWriter signature(signature_, kSignatureBytes + key.text.size());
  signature.Put('k');
  signature.Put(key.form);
  signature.PutSized(key.text);
  return signature.text();
}

const BatchBuilder::KnownType& BatchBuilder::InternType(
    absl::string_view signature, const Annotation& annotation, Meaning stated) {
  const auto [known, is_new] = types_.try_emplace(
      signature, KnownType{static_cast<std::uint32_t>(block_.types_size()),
                           previous_values_.size()});
  if (!is_new) return known->second;

  wire::EventType& type = *block_.add_types();
  type.set_name(std::string(annotation.name));
  for (const Stat& stat : annotation.stats) {
    wire::EventType::Stat& added = *type.add_stats();
    added.set_key(std::string(stat.key));
    added.set_kind(stat.kind);
    added.set_text(std::string(stat.text));
    if (stat.kind != Kinds::TEXT) previous_values_.push_back(0);
  }
  SetMeaning(stated, type);
  if (stated.kind == Kind::kUnstated)
    known->second.xla_role = XlaSpans::RoleOf(annotation);
  type_bytes_ += signature.size() + annotation.stats.size() * sizeof(Kinds);
  return known->second;
}

std::uint32_t BatchBuilder::InternTrack(std::uint64_t track) {
  const auto [index, is_new] =
      track_indexes_.try_emplace(track, batch_.tracks_size());
  if (is_new) batch_.add_tracks()->set_key(track);
  return index->second;
}

void BatchBuilder::NoteStart(std::int64_t start_ns) {
  has_content_ = true;
  if (batch_.earliest_ns() == 0 || start_ns < batch_.earliest_ns()) {
    batch_.set_earliest_ns(start_ns);
  }
  if (start_ns > batch_.latest_ns()) batch_.set_latest_ns(start_ns);
}

void BatchBuilder::WidenCorrelations(std::uint32_t id) {
  if (id == 0) return;
  wire::StepRange& range = *batch_.mutable_correlations();
  if (range.first() == 0 || id < range.first()) range.set_first(id);
  if (id > range.last()) range.set_last(id);
}

void BatchBuilder::NoteCorrelation(std::uint32_t id) {
  WidenCorrelations(id);
  ++correlation_count_;
  has_content_ = true;
  FlushIfFull();
}

void BatchBuilder::FlushIfFull() {
  if (block_.type_size() >= kMaxEvents ||
      block_.value_delta_size() >= kMaxValues || type_bytes_ >= kMaxTypeBytes ||
      batch_.steps_size() + batch_.later_step_ends_size() >= kMaxMarks ||
      batch_.asides_size() + batch_.awaited_work_ns_size() >= kMaxMarks ||
      batch_.xla_calls_size() + batch_.xla_runs_size() >= kMaxMarks ||
      batch_.tracks_size() >= kMaxMarks ||
      batch_.clock_pairs_size() + batch_.usage_size() >= kMaxMarks ||
      batch_.threads_size() + batch_.gpus_size() >= kMaxMarks ||
      correlation_count_ >= kMaxValues) {
    Emit();
  }
}

void BatchBuilder::Emit() {
  for (wire::Track& track : *batch_.mutable_tracks()) {
    if (const auto name = track_names_.find(track.key());
        name != track_names_.end()) {
      track.set_name(name->second);
    }
  }
  if (batch_.clock_pairs().empty() && latest_pair_) {
    *batch_.add_clock_pairs() = *latest_pair_;
  }
  batch_.set_event_count(block_.type_size());
  // Every part of a window needs the programs.
  if (!block_.hlo_parts().empty()) batch_.clear_latest_ns();
  batch_.set_file_bytes(kFileBytesPerEvent *
                            (block_.type_size() + 3 * batch_.steps_size()) +
                        kFileBytesPerStat * std::exchange(stat_count_, 0));
  const bool has_block = !block_.type().empty() || correlation_count_ > 0 ||
                         !block_.hlo_parts().empty() ||
                         !block_.python_samples().empty();
  sink_(std::exchange(batch_, {}),
        has_block ? Compress(block_.SerializeAsString()) : "");

  block_.Clear();
  types_.clear();
  track_indexes_.clear();
  labels_.clear();
  xla_spans_.Clear();
  correlation_count_ = 0;
  previous_values_.clear();
  previous_end_ns_ = 0;
  type_bytes_ = 0;
  has_content_ = false;
}

}  // namespace tfprof::trace
