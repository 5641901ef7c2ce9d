#include "trace/read/records/xla_spans.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/match.h"
#include "trace/read/names/vocabulary.h"

namespace tfprof::trace {

std::optional<XlaSpans::Role> XlaSpans::RoleOf(const Annotation& annotation) {
  if (const auto function = JittedFunctionOf(annotation.name))
    return Role{ProgramKey(*function)};
  Role role;
  for (std::size_t i = 0; i < annotation.stats.size(); ++i) {
    const Stat& stat = annotation.stats[i];
    if (stat.key == "hlo_module") role.program = ProgramKey(stat.text);
    if (stat.key == "run_id") role.run_stat = i;
  }
  role.is_dispatch = !role.run_stat &&
                     absl::StrContains(annotation.name, "Executable::Execute");
  return role.run_stat || role.is_dispatch ? std::optional(role) : std::nullopt;
}

// A function is also called to be traced into another. Not all releases and
// programs show their dispatch, so only a call that lacks a usual one counts.
bool XlaSpans::HasQueuedNothing(const std::string& program, std::uint64_t track,
                                Span call) {
  const auto latest = dispatched_ns_.find(track);
  if (latest == dispatched_ns_.end()) return false;
  if (latest->second < call.start_ns)
    return dispatched_programs_.contains(program);
  if (call.Holds(latest->second) && dispatched_programs_.size() < kMostKnown)
    dispatched_programs_.insert(program);
  return false;
}

void XlaSpans::AddDispatch(std::uint64_t track, std::int64_t start_ns,
                           wire::Batch& batch) {
  if (dispatched_ns_.size() >= kMostKnown) dispatched_ns_.clear();
  std::int64_t& latest_ns = dispatched_ns_[track];
  latest_ns = std::max(latest_ns, start_ns);
  std::erase_if(left_out_, [&](const Call& call) {
    if (call.track != track || !call.time.Holds(start_ns)) return false;
    wire::XlaSpan& span = *batch.add_xla_calls();
    span.set_program(call.program);
    span.set_start_ns(call.time.start_ns);
    span.set_end_ns(call.time.end_ns);
    return true;
  });
}

void XlaSpans::Add(const Role& role, const Annotation& annotation,
                   std::uint64_t track, Span time, wire::Batch& batch) {
  if (role.is_dispatch) {
    if (follows_dispatches_) AddDispatch(track, time.start_ns, batch);
    return;
  }
  if (!role.run_stat && HasQueuedNothing(role.program, track, time)) {
    if (left_out_.size() == kMostLeftOut) left_out_.pop_front();
    left_out_.push_back({role.program, track, time});
    return;
  }
  const std::uint64_t run =
      role.run_stat ? annotation.stats[*role.run_stat].bits : 0;
  wire::XlaSpan* call = nullptr;
  wire::XlaSpan*& span = role.run_stat ? runs_[run] : call;
  if (span == nullptr) {
    span = role.run_stat ? batch.add_xla_runs() : batch.add_xla_calls();
    span->set_run(run);
    span->set_start_ns(time.start_ns);
  }
  if (span->program().empty()) span->set_program(role.program);
  span->set_start_ns(std::min(span->start_ns(), time.start_ns));
  span->set_end_ns(std::max(span->end_ns(), time.end_ns));
}

}  // namespace tfprof::trace
