#include "node_agent/events/batch_builder.h"

#include <utility>

#include "base/compression.h"

namespace tfprof::agent {
namespace {

using Kinds = wire::EventType::Stat;

// These bound a batch, and with it this process's memory, to a few megabytes.
constexpr int kMaxEvents = 65536;
constexpr int kMaxValues = 262144;
constexpr int kMaxMarks = 4096;  // Of steps, clock pairs or tracks.
constexpr std::size_t kMaxTypeBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxTrackNames = 16384;
constexpr std::size_t kMaxTrackNameBytes = 256;
constexpr std::size_t kMaxGaps = 16;

void AppendSized(absl::string_view text, std::string& signature) {
  const auto size = static_cast<std::uint32_t>(text.size());
  signature.append(reinterpret_cast<const char*>(&size), sizeof size);
  signature.append(text.data(), text.size());
}

}  // namespace

void BatchBuilder::AddEvent(std::uint64_t track, std::int64_t start_ns,
                            std::int64_t end_ns, const Annotation& annotation) {
  const KnownType& type = InternType(annotation);
  block_.add_type(type.index);
  block_.add_track(InternTrack(track));
  // Unsigned, so that any input wraps instead of overflowing. An event ends
  // before it starts if the wall clock was set back.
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
  NoteStart(start_ns);
  FlushIfFull();
}

void BatchBuilder::NameTrack(std::uint64_t track, absl::string_view name) {
  // Sources repeat the names of the threads that are still at work.
  if (track_names_.size() >= kMaxTrackNames) track_names_.clear();
  track_names_[track] = std::string(name.substr(0, kMaxTrackNameBytes));
}

void BatchBuilder::AddStep(const ring::StepBody& step) {
  wire::Step& added = *batch_.add_steps();
  added.set_first(step.first);
  added.set_count(step.count);
  added.set_start_ns(step.start_ns);
  added.set_end_ns(step.end_ns);
  added.set_thread_hash(step.thread_hash);
  added.set_thread_id(step.thread_id);
  NoteStart(step.start_ns);
  FlushIfFull();
}

void BatchBuilder::AddClockPair(const ring::ClockPairBody& pair) {
  wire::ClockPair& added = *batch_.add_clock_pairs();
  added.set_wall_ns(pair.wall_ns);
  added.set_raw_ns(pair.raw_ns);
  added.set_error_ns(pair.error_ns);
  latest_pair_ = added;
  FlushIfFull();
}

void BatchBuilder::AddLosses(std::uint64_t ring_full, std::uint64_t unpaired) {
  if (ring_full == 0 && unpaired == 0) return;
  wire::Losses& losses = *batch_.mutable_losses();
  losses.set_ring_full(losses.ring_full() + ring_full);
  losses.set_unpaired(losses.unpaired() + unpaired);
  has_content_ = true;
}

void BatchBuilder::AddGap(absl::string_view text) {
  if (gaps_.size() >= kMaxGaps || !gaps_.emplace(text).second) return;
  batch_.add_gaps(std::string(text));
  has_content_ = true;
}

void BatchBuilder::Flush() {
  if (has_content_) Emit();
}

void BatchBuilder::Close() {
  batch_.set_closes_window(true);
  Emit();
}

const BatchBuilder::KnownType& BatchBuilder::InternType(
    const Annotation& annotation) {
  signature_.clear();
  AppendSized(annotation.name, signature_);
  for (const Stat& stat : annotation.stats) {
    AppendSized(stat.key, signature_);
    signature_.push_back(static_cast<char>(stat.kind));
    if (stat.kind == Kinds::TEXT) AppendSized(stat.text, signature_);
  }
  const auto [known, is_new] = types_.try_emplace(
      signature_, KnownType{static_cast<std::uint32_t>(block_.types_size()),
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
  type_bytes_ += signature_.size() + annotation.stats.size() * sizeof(Kinds);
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
}

void BatchBuilder::FlushIfFull() {
  if (block_.type_size() >= kMaxEvents ||
      block_.value_delta_size() >= kMaxValues || type_bytes_ >= kMaxTypeBytes ||
      batch_.steps_size() >= kMaxMarks || batch_.tracks_size() >= kMaxMarks ||
      batch_.clock_pairs_size() >= kMaxMarks) {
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
  sink_(std::exchange(batch_, {}),
        block_.type().empty() ? "" : Compress(block_.SerializeAsString()));

  block_.Clear();
  types_.clear();
  track_indexes_.clear();
  previous_values_.clear();
  previous_end_ns_ = 0;
  type_bytes_ = 0;
  has_content_ = false;
}

}  // namespace tfprof::agent
