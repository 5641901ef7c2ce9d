#include "node_agent/look_back/xla_backlog.h"

#include <algorithm>
#include <cstddef>
#include <iterator>

#include "trace/model/plausible.h"
#include "trace/model/xla_pairing.h"

namespace tfprof::agent {
namespace {

using trace::PlausibleWallNs;
using trace::Span;

// An event reaches a batch within this time of all that ended with it.
constexpr std::int64_t kLongestDelayNs = 1'500'000'000;
// A run is known by its ops, so these last ones may have more to come.
constexpr std::ptrdiff_t kMostUnfinishedRuns = 4;
constexpr std::size_t kMostWaitsKept = 64;
constexpr int kMostSpansInBatch = 4096;

}  // namespace

void XlaBacklog::Add(const wire::Batch& batch) {
  // The count is lost, and starts again as if the queue were empty.
  if (batch.losses().ring_full() > 0) {
    *this = {};
    return;
  }
  for (const wire::XlaSpan& call : batch.xla_calls()) {
    calls_[call.program()].push_back(trace::SpanOf(call));
    latest_ns_ = std::max(latest_ns_, PlausibleWallNs(call.end_ns()));
  }
  for (const wire::XlaSpan& part : batch.xla_runs()) {
    Run& run = runs_[part.run()];
    run.time.Widen(trace::SpanOf(part));
    if (!part.program().empty()) run.program = part.program();
    latest_ns_ = std::max(latest_ns_, run.time.end_ns);
  }
  for (const std::int64_t done_ns : batch.awaited_work_ns()) {
    if (awaited_ns_.size() == kMostWaitsKept)
      awaited_ns_.erase(awaited_ns_.begin());
    awaited_ns_.push_back(PlausibleWallNs(done_ns));
  }
  if (latest_ns_ - forgotten_until_ns_ > kLongestDelayNs * 3 / 2)
    ForgetWhatIsDoneBy(forgotten_until_ns_ = latest_ns_ - kLongestDelayNs);
}

void XlaBacklog::ForgetWhatIsDoneBy(std::int64_t time_ns) {
  std::map<std::string, std::vector<Span>> runs;
  for (const auto& [id, run] : runs_) runs[run.program].push_back(run.time);
  // By program, the start of the first run that stays.
  std::map<std::string, std::int64_t> kept_from_ns;
  for (auto& [program, calls] : calls_) {
    trace::KeepOutermost(calls);
    const std::vector<trace::PairedRun> pairs =
        trace::PairFromTheStart(calls, runs[program], awaited_ns_);
    std::size_t first_call = 0;
    if (!pairs.empty()) {
      const auto first = std::find_if(
          pairs.begin(),
          pairs.end() - std::min(std::ssize(pairs), kMostUnfinishedRuns),
          [&](const auto& pair) { return pair.time.end_ns >= time_ns; });
      kept_from_ns[program] = first->time.start_ns;
      first_call = first->call;
    }
    const auto recent =
        std::ranges::lower_bound(calls, time_ns, {}, &Span::start_ns);
    // No more can be queued, so the others get no run, as on a GPU.
    const auto queued =
        recent - std::min<std::ptrdiff_t>(recent - calls.begin(),
                                          trace::kMostOpenXlaCalls);
    const auto unpaired =
        calls.begin() +
        static_cast<std::ptrdiff_t>(pairs.empty() ? 0 : pairs.back().call + 1);
    if (unpaired < queued) calls.erase(unpaired, queued);
    calls.erase(calls.begin(),
                calls.begin() + static_cast<std::ptrdiff_t>(first_call));
  }
  std::erase_if(runs_, [&](const auto& entry) {
    const Run& run = entry.second;
    const auto kept = kept_from_ns.find(run.program);
    return kept != kept_from_ns.end() ? run.time.start_ns < kept->second
                                      : run.time.end_ns < time_ns;
  });
}

std::vector<wire::Batch> XlaBacklog::Describe() const {
  if (runs_.empty()) return {};
  std::vector<wire::Batch> batches(1);
  batches.front().mutable_awaited_work_ns()->Add(awaited_ns_.begin(),
                                                 awaited_ns_.end());
  const auto add = [&](bool is_run, const std::string& program, Span time) {
    if (batches.back().xla_calls_size() + batches.back().xla_runs_size() ==
        kMostSpansInBatch)
      batches.emplace_back();
    wire::Batch& batch = batches.back();
    wire::XlaSpan* span = is_run ? batch.add_xla_runs() : batch.add_xla_calls();
    span->set_program(program);
    span->set_start_ns(time.start_ns);
    span->set_end_ns(time.end_ns);
    return span;
  };
  for (const auto& [program, calls] : calls_) {
    for (const Span call : calls) add(false, program, call);
  }
  for (const auto& [id, run] : runs_)
    add(true, run.program, run.time)->set_run(id);
  return batches;
}

}  // namespace tfprof::agent
