#include "aggregator/live/worker_groups.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/text/text.h"
#include "trace/samples/stack_meaning.h"

namespace tfprof::aggregator {
namespace {

constexpr int kMaxKinds = 16;
constexpr int kMaxKindsInLines = 3;
constexpr std::size_t kMaxFrames = 100;

// Whether it is idle, its state, and its frames from the innermost.
using Kind = std::tuple<bool, trace::ThreadState, std::vector<std::string>>;

std::vector<Kind> WorkersOf(const wire::Stacks& stacks) {
  trace::PythonSamples samples;
  samples.Append(stacks.workers(),
                 [](std::int64_t time_ns) { return time_ns; });
  const std::vector<trace::StackMeaning> meanings = trace::MeaningsOf(samples);
  std::vector<Kind> workers;
  for (const auto& [thread, stays] : samples.threads) {
    const trace::Stay& stay = stays.front();
    const trace::StackMeaning& meaning = meanings[stay.stack];
    const bool has_own_code = meaning.own != trace::kEmptyStack;
    // A process stands for its first thread, and for any in the user's code.
    if (thread.id != thread.process && !has_own_code) continue;
    std::vector<std::string> frames;
    for (trace::StackId stack = stay.stack;
         stack != trace::kEmptyStack && frames.size() < kMaxFrames;
         stack = samples.stacks.CallersOf(stack)) {
      const trace::CodeLine line = samples.stacks.Innermost(stack);
      frames.push_back(ValidUtf8(
          absl::StrCat(line.function, " (", line.file, ":", line.number, ")")));
    }
    // In a hang, a wait within the user's code may be the very deadlock.
    workers.emplace_back(meaning.IsIdle(stay.state) && !has_own_code,
                         stay.state, std::move(frames));
  }
  return workers;
}

}  // namespace

void GroupWorkers(const std::map<std::uint32_t, wire::Stacks>& by_rank,
                  const std::set<std::uint32_t>& ranks,
                  wire::Status::StackGroup& group) {
  std::map<Kind, std::multiset<std::uint32_t>> kinds;
  for (const std::uint32_t rank : ranks) {
    const auto found = by_rank.find(rank);
    if (found == by_rank.end()) continue;
    for (Kind& kind : WorkersOf(found->second))
      kinds[std::move(kind)].insert(rank);
  }
  for (const auto& [kind, owners] : kinds) {
    if (group.workers_size() == kMaxKinds) break;
    const auto& [is_idle, state, frames] = kind;
    wire::Status::WorkerGroup& added = *group.add_workers();
    added.set_ranks(RanksText({owners.begin(), owners.end()}));
    added.set_count(static_cast<std::uint32_t>(owners.size()));
    added.set_state(trace::TextOf(state));
    added.set_is_idle(is_idle);
    added.mutable_frames()->Add(frames.begin(), frames.end());
  }
}

void AddWorkerLines(const wire::Status::StackGroup& group, int frames,
                    bool names_ranks, std::vector<std::string>& lines) {
  const auto workers_of = [&](std::uint64_t count, const std::string& ranks) {
    return absl::StrCat("   ", Count(count, "worker"),
                        names_ranks ? " of " + ranks : "");
  };
  int shown = 0;
  std::uint64_t idle = 0;
  std::uint64_t elsewhere = 0;
  for (const wire::Status::WorkerGroup& workers : group.workers()) {
    if (workers.is_idle() || ++shown > kMaxKindsInLines) {
      (workers.is_idle() ? idle : elsewhere) += workers.count();
      continue;
    }
    lines.push_back(absl::StrCat(workers_of(workers.count(), workers.ranks()),
                                 ", ", workers.state(), ":"));
    for (int i = 0; i < std::min(workers.frames_size(), frames); ++i)
      lines.push_back("     " + workers.frames(i));
    if (workers.frames_size() > frames)
      lines.push_back(
          absl::StrCat("     and ", workers.frames_size() - frames, " more"));
  }
  for (const auto& [count, what] :
       {std::pair(elsewhere, "elsewhere"), std::pair(idle, "idle")}) {
    if (count == 0) continue;
    lines.push_back(absl::StrCat(workers_of(count, group.ranks()),
                                 count == 1 ? " is " : " are ", what, "."));
  }
}

}  // namespace tfprof::aggregator
