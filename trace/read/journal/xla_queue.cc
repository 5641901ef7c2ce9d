#include "trace/read/journal/xla_queue.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>

#include "trace/model/plausible.h"
#include "trace/model/work_queue.h"
#include "trace/model/xla_pairing.h"

namespace tfprof::trace {
namespace {

// From the end, each run has the latest call that can be its own.
std::vector<PairedRun> PairFromTheEnd(const std::vector<Span>& calls,
                                      std::vector<Span> runs) {
  std::ranges::sort(runs, std::greater<>(), &Span::start_ns);
  std::vector<PairedRun> pairs;
  std::size_t left = calls.size();
  for (const Span run : runs) {
    while (left > 0 && calls[left - 1].start_ns > run.start_ns) --left;
    if (left == 0) break;
    pairs.push_back({--left, run});
  }
  std::ranges::reverse(pairs);
  return pairs;
}

// If calls were still queued at the end, the latest call is too late. A run
// then has the next call, unless the pause before it has room for a lost run.
void PairQueuedRunsInTurn(std::vector<PairedRun>& pairs) {
  for (std::size_t i = 1; i < pairs.size(); ++i) {
    const Span before = pairs[i - 1].time;
    const Span own = pairs[i].time;
    const std::int64_t room_ns =
        std::max(before.end_ns - before.start_ns, own.end_ns - own.start_ns);
    if (own.start_ns - before.end_ns <= room_ns)
      pairs[i].call = pairs[i - 1].call + 1;
  }
}

// The last run may itself be unfinished if others were queued behind it.
std::int64_t FirstUndoneCallNs(const std::vector<Span>& calls,
                               const std::vector<PairedRun>& pairs) {
  if (pairs.empty()) return calls.front().start_ns;
  const PairedRun& last = pairs.back();
  const std::size_t next = last.call + 1;
  if (next == calls.size()) return INT64_MAX;
  const bool has_queue =
      calls[next].start_ns < last.time.end_ns || next + 1 < calls.size();
  return calls[has_queue ? last.call : next].start_ns;
}

}  // namespace

void XlaQueue::Add(const wire::Batch& batch) {
  has_losses_ |= batch.losses().ring_full() > 0;
  for (const wire::XlaSpan& call : batch.xla_calls())
    calls_[call.program()].push_back(SpanOf(call));
  for (const wire::XlaSpan& part : batch.xla_runs()) {
    Run& run = runs_[part.run()];
    run.time.Widen(SpanOf(part));
    if (!part.program().empty())
      run.program = &calls_.try_emplace(part.program()).first->first;
  }
  for (const std::int64_t done_ns : batch.awaited_work_ns())
    awaited_ns_.push_back(PlausibleWallNs(done_ns));
}

bool XlaQueue::MoveByRuns(std::vector<Step>& steps, std::vector<Aside>& asides,
                          bool is_look_back) {
  std::map<std::string, std::vector<Span>> runs;
  for (const auto& [id, run] : runs_) {
    if (run.program != nullptr) runs[*run.program].push_back(run.time);
  }
  WorkQueue queue(steps, asides);
  bool has_pairs = false;
  std::int64_t most_work_ns = -1;
  for (auto& [program, times] : runs) {
    std::vector<Span>& calls = calls_.at(program);
    KeepOutermost(calls);
    // A look-back's agent adds the calls that were queued at its start.
    std::vector<PairedRun> pairs =
        is_look_back && !has_losses_
            ? PairFromTheStart(calls, times, awaited_ns_)
            : PairFromTheEnd(calls, times);
    if (is_look_back && has_losses_) PairQueuedRunsInTurn(pairs);
    for (const PairedRun& pair : pairs) queue.Add(calls[pair.call], pair.time);
    has_pairs = has_pairs || !pairs.empty();
    std::int64_t work_ns = 0;
    for (const Span time : times) work_ns += time.end_ns - time.start_ns;
    // Small programs may be called only to be traced, or pass the queue.
    if (is_look_back && !calls.empty() && work_ns > most_work_ns) {
      most_work_ns = work_ns;
      undone_from_ns_ = FirstUndoneCallNs(calls, pairs);
    }
  }
  if (has_pairs) queue.Place(steps, asides);
  return has_pairs;
}

// Without the work itself, all that is known is when it was all done. The steps
// up to there then take equal shares, unless the host had hardly been ahead.
void XlaQueue::ShareOutWaits(std::vector<Step>& steps,
                             const std::vector<Aside>& asides) {
  constexpr std::int64_t kLeastWaitNs = 1'000'000;
  std::ranges::sort(awaited_ns_);
  auto first = steps.begin();
  for (const std::int64_t done_ns : awaited_ns_) {
    const auto end = std::partition_point(
        first, steps.end(),
        [&](const Step& step) { return step.host.end_ns <= done_ns; });
    if (first != end && done_ns - std::prev(end)->host.end_ns > kLeastWaitNs) {
      const Span all = {first->host.start_ns, done_ns};
      const std::int64_t share_ns = (all.end_ns - all.start_ns) / (end - first);
      if (OverlapNs(all, asides, &Aside::host) == 0) {
        for (auto step = first; step != end; ++step) {
          const std::int64_t start_ns =
              all.start_ns + (step - first) * share_ns;
          step->time = {start_ns, start_ns + share_ns};
        }
      }
      std::prev(end)->time.end_ns = done_ns;
    }
    first = end;
  }
}

void XlaQueue::Move(std::vector<ring::StepBody>& marks,
                    std::vector<Aside>& asides, bool is_look_back) && {
  std::vector<Step> steps;
  steps.reserve(marks.size());
  for (const ring::StepBody& mark : marks)
    steps.push_back({mark.first, 1, {mark.start_ns, mark.end_ns}});
  if (!MoveByRuns(steps, asides, is_look_back)) ShareOutWaits(steps, asides);
  for (std::size_t i = 0; i < marks.size(); ++i) {
    marks[i].start_ns = steps[i].time.start_ns;
    marks[i].end_ns = steps[i].time.end_ns;
  }
  for (Aside& aside : asides) aside.host = aside.time;
  if (!is_look_back) return;
  const auto done = std::ranges::count_if(steps, [&](const Step& step) {
    return step.host.end_ns <= undone_from_ns_;
  });
  const auto is_empty = [](const ring::StepBody& mark) {
    return mark.end_ns <= mark.start_ns;
  };
  const auto first =
      std::find_if_not(marks.begin(), marks.begin() + done, is_empty);
  if (first != marks.begin() + done) {
    marks = std::vector(first, marks.begin() + done);
  } else if (undone_from_ns_ != INT64_MAX) {
    // No step has a known length, but the marks keep the rank's timeline.
    for (std::size_t i = 0; i < marks.size(); ++i)
      marks[i].start_ns = marks[i].end_ns = steps[i].host.start_ns;
  }
}

}  // namespace tfprof::trace
