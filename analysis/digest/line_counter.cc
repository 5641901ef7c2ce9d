#include "analysis/digest/line_counter.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "analysis/digest/sample_traits.h"
#include "trace/samples/stack_meaning.h"

namespace tfprof::analysis {
namespace {

using trace::kEmptyStack;
using trace::Role;
using trace::StackId;
using trace::StackMeaning;
using trace::Stay;
using trace::ThreadState;

// A thread that wakes in fewer of the steps is a watchdog or a server, and
// feeds none of them.
constexpr std::size_t kStepsForEachWaking = 8;

// Who is taken to be awaited: the highest that is busy.
enum class Suspect : std::uint8_t { kNone, kPoller, kAnyThread, kLoader };

class LineCounter {
 public:
  LineCounter(const trace::PythonSamples& samples,
              std::span<const Instant> instants, std::size_t steps)
      : samples_(samples),
        instants_(instants),
        meanings_(trace::MeaningsOf(samples)),
        training_(instants.size()),
        suspects_(instants.size()) {
    for (const auto& [thread, stays] : samples.threads) {
      std::size_t wakings = 0;
      for (const Stay& stay : stays)
        wakings += stay.state == ThreadState::kRunning ? stay.rounds : 1;
      threads_.push_back({thread.role, stays,
                          (wakings - 1) * kStepsForEachWaking >= steps,
                          OnlyPolls(stays)});
    }
  }

  void Count(std::size_t max_stacks, digest::Samples& digest) {
    // The training thread comes first in each pass.
    ForEachSample([&](const Thread& thread, const Stay& stay, auto round) {
      if (thread.role == Role::kTraining) training_[round] = &stay;
      const Suspect suspect = SuspectOf(thread, stay, round);
      auto& [highest, count] = suspects_[round];
      if (suspect > highest) suspects_[round] = {suspect, 0};
      if (suspect == highest) ++count;
    });
    ForEachSample([&](const Thread& thread, const Stay& stay, auto round) {
      digest.set_taken(digest.taken() + 1);
      Add(thread, stay, round);
    });
    WriteRounds(digest);
    WriteWorkers(digest);
    WriteUses(digest);
    WriteFlames(max_stacks, digest);
    *digest.mutable_stacks() = kept_.ToWire();
  }

 private:
  struct Thread {
    Role role;
    std::span<const Stay> stays;
    bool wakes_often;
    bool only_polls;
  };
  // The own line, the call, the role, the state, the phase and the traits.
  using UseKey =
      std::tuple<StackId, StackId, Role, ThreadState, Phase, std::uint32_t>;

  template <typename Visit>
  void ForEachSample(const Visit& visit) const {
    for (const Thread& thread : threads_) {
      for (const Stay& stay : thread.stays) {
        for (std::size_t i = stay.first_round; i < stay.end_round(); ++i) {
          if (instants_[i].phase) visit(thread, stay, i);
        }
      }
    }
  }

  // True for the rounds next to the end of a wait of the training thread.
  std::vector<bool> FindEndsOfWaits() const {
    std::vector<bool> found(instants_.size() + 2);
    for (const auto& [thread, stays] : samples_.threads) {
      for (const Stay& stay : stays) {
        if (thread.role == Role::kTraining &&
            meanings_[stay.stack].IsIdle(stay.state))
          std::fill_n(found.begin() + stay.end_round() - 1, 3, true);
      }
    }
    return found;
  }

  // A thread that feeds training either works, or wakes when training's wait
  // ends. A heartbeat sleeps, and wakes at times of its own.
  bool OnlyPolls(std::span<const Stay> stays) const {
    std::size_t rounds = 0;
    std::size_t busy_rounds = 0;
    std::size_t in_step = 0;
    for (const Stay& stay : stays) {
      if (meanings_[stay.stack].is_pool_worker) return false;
      rounds += stay.rounds;
      if (stay.state == ThreadState::kRunning || stay.state == ThreadState::kIo)
        busy_rounds += stay.rounds;
      in_step += ends_of_waits_[stay.end_round()] ? 1 : 0;
    }
    return busy_rounds * 10 < rounds && in_step * 4 < stays.size() * 3;
  }

  Suspect SuspectOf(const Thread& thread, const Stay& stay,
                    std::size_t round) const {
    const Stay* const training = training_[round];
    const StackMeaning& meaning = meanings_[stay.stack];
    if (thread.role == Role::kTraining || training == nullptr ||
        training->state == ThreadState::kRunning || meaning.IsIdle(stay.state))
      return Suspect::kNone;
    if (training->state == ThreadState::kGil) {
      return thread.role == Role::kThread && stay.state == ThreadState::kRunning
                 ? Suspect::kLoader
                 : Suspect::kNone;
    }
    const StackMeaning& waiter = meanings_[training->stack];
    const Phase phase = *instants_[round].phase;
    const bool awaits_pipeline =
        waiter.is_in_tf_data || (phase == kInput && waiter.is_in_framework &&
                                 !waiter.awaits_other_thread);
    if (awaits_pipeline && meaning.is_tensorflow_callback)
      return Suspect::kLoader;
    const Suspect any =
        thread.only_polls ? Suspect::kPoller : Suspect::kAnyThread;
    // Keras feeds TensorFlow from a queue, which its own threads fill.
    if (awaits_pipeline && thread.wakes_often && idle_callbacks_[round])
      return any;
    if (!waiter.awaits_other_thread) return Suspect::kNone;
    if (meaning.is_loader_worker && (phase == kInput || waiter.is_in_loader))
      return Suspect::kLoader;
    return thread.wakes_often ? any : Suspect::kNone;
  }

  std::vector<bool> FindIdleCallbacks() const {
    std::vector<bool> found(instants_.size());
    for (const auto& [thread, stays] : samples_.threads) {
      for (const Stay& stay : stays) {
        const StackMeaning& meaning = meanings_[stay.stack];
        if (meaning.is_tensorflow_callback && meaning.IsIdle(stay.state))
          std::fill_n(found.begin() + stay.first_round, stay.rounds, true);
      }
    }
    return found;
  }

  void Add(const Thread& thread, const Stay& stay, std::size_t round) {
    const StackMeaning& meaning = meanings_[stay.stack];
    const bool trains = thread.role == Role::kTraining;
    if (!trains && meaning.IsIdle(stay.state)) return;
    ++flames_[{stay.stack, thread.role, stay.state}];
    // The hooks' own time is no line's.
    if (meaning.is_in_tfprof) return;
    const auto [highest, count] = suspects_[round];
    const Suspect suspect = SuspectOf(thread, stay, round);
    const double blamed = trains ? (highest == Suspect::kNone ? 1 : 0)
                          : suspect != Suspect::kNone && suspect == highest
                              ? 1.0 / count
                              : 0;
    // A watchdog's sleep is no time of the script's.
    if (!trains && blamed == 0 && !thread.wakes_often &&
        !meaning.is_loader_worker && stay.state != ThreadState::kRunning)
      return;
    const Instant& instant = instants_[round];
    std::uint32_t traits = instant.traits;
    if (!trains) traits &= ~kInFramework;
    if (trains && meaning.is_in_framework) traits |= kInFramework;
    if (trains && meaning.reads_result) traits |= kAwaitsGpu;
    if (!trains && blamed > 0 && training_[round]->state == ThreadState::kGil)
      traits |= kHoldsGil;
    StackId own = meaning.own;
    StackId call = meaning.call;
    if (own == kEmptyStack && !trains && blamed > 0) {
      own = meanings_[training_[round]->stack].own;
      call = stay.stack;
      traits |= kBorrowsLine;
    }
    auto& [samples, blamed_samples] =
        uses_[{Alone(own, true), Alone(call, false), thread.role, stay.state,
               *instant.phase, traits}];
    ++samples;
    blamed_samples += blamed;
  }

  // The stack's innermost line as a stack of its own, in the digest's table.
  StackId Alone(StackId stack, bool has_number) {
    if (stack == kEmptyStack) return kEmptyStack;
    const auto [entry, is_new] = alone_.try_emplace({stack, has_number});
    if (is_new) {
      trace::CodeLine line = samples_.stacks.Innermost(stack);
      if (!has_number) line.number = 0;
      line.function = trace::FunctionOf(samples_.stacks, stack);
      entry->second = kept_.AddStack(kEmptyStack, kept_.AddLine(line));
    }
    return entry->second;
  }

  void WriteRounds(digest::Samples& digest) const {
    double made = 0;
    double due = 0;
    for (std::size_t i = 0; i < instants_.size(); ++i) {
      if (!instants_[i].phase) continue;
      const trace::Round& round = samples_.rounds[i];
      digest.set_dropped(digest.dropped() + round.dropped);
      // What the first round has missed was before the steps.
      due += made == 0 ? 1 : 1.0 + round.missed_rounds;
      ++made;
    }
    digest.set_seconds_per_sample(static_cast<double>(samples_.period_ns) /
                                  1e9 * due / std::max(made, 1.0));
  }

  void WriteWorkers(digest::Samples& digest) const {
    std::map<const Thread*, digest::Samples::Worker> workers;
    ForEachSample([&](const Thread& thread, const Stay& stay, auto) {
      const StackMeaning& meaning = meanings_[stay.stack];
      if (thread.role != Role::kWorker || !meaning.is_loader_worker) return;
      digest::Samples::Worker& worker = workers[&thread];
      worker.set_samples(worker.samples() + 1);
      if (!meaning.IsIdle(stay.state))
        worker.set_busy_samples(worker.busy_samples() + 1);
      if (stay.state == ThreadState::kRunning)
        worker.set_running_samples(worker.running_samples() + 1);
    });
    for (const auto& [thread, worker] : workers) *digest.add_workers() = worker;
  }

  void WriteUses(digest::Samples& digest) const {
    for (const auto& [key, counts] : uses_) {
      const auto [own, call, role, state, phase, traits] = key;
      digest::Samples::Use& use = *digest.add_uses();
      use.set_own_line(own);
      use.set_call(call);
      use.set_role(static_cast<std::uint32_t>(role));
      use.set_state(static_cast<std::uint32_t>(state));
      use.set_phase(phase);
      use.set_traits(traits);
      use.set_samples(counts.first);
      use.set_blamed_samples(counts.second);
    }
  }

  void WriteFlames(std::size_t max_stacks, digest::Samples& digest) {
    const trace::StackTable& stacks = samples_.stacks;
    std::vector<double> weights(stacks.size());
    for (const auto& [key, count] : flames_) weights[std::get<0>(key)] += count;
    AddUpCallees(stacks, weights);
    const std::vector<StackId> parts =
        KeepHeaviest(stacks, weights, max_stacks);
    std::vector<StackId> copies;
    std::map<std::pair<StackId, Role>, double> folded;
    for (const auto& [key, count] : flames_) {
      const auto [stack, role, state] = key;
      StackId copy = kept_.Copy(stacks, parts[stack], copies);
      // A state shows as a frame without a file.
      if (state != ThreadState::kRunning && parts[stack] == stack)
        copy = kept_.AddStack(copy, kept_.AddLine({"", trace::TextOf(state)}));
      folded[{copy, role}] += count;
    }
    for (const auto& [key, count] : folded) {
      digest::Samples::Flame& flame = *digest.add_flames();
      flame.set_stack(key.first);
      flame.set_role(static_cast<std::uint32_t>(key.second));
      flame.set_samples(count);
    }
  }

  const trace::PythonSamples& samples_;
  const std::span<const Instant> instants_;
  const std::vector<StackMeaning> meanings_;
  std::vector<Thread> threads_;
  // These four are by round. The last also has how many there are of them.
  const std::vector<bool> ends_of_waits_ = FindEndsOfWaits();
  const std::vector<bool> idle_callbacks_ = FindIdleCallbacks();
  std::vector<const Stay*> training_;
  std::vector<std::pair<Suspect, int>> suspects_;
  trace::StackTable kept_;
  std::map<std::pair<StackId, bool>, StackId> alone_;
  std::map<UseKey, std::pair<double, double>> uses_;
  std::map<std::tuple<StackId, Role, ThreadState>, double> flames_;
};

}  // namespace

void CountLines(const trace::PythonSamples& samples,
                std::span<const Instant> instants, std::size_t steps,
                std::size_t max_stacks, digest::Samples& digest) {
  LineCounter(samples, instants, steps).Count(max_stacks, digest);
}

std::vector<StackId> KeepHeaviest(const trace::StackTable& stacks,
                                  const std::vector<double>& weights,
                                  std::size_t most) {
  std::vector<StackId> order(stacks.size());
  std::iota(order.begin(), order.end(), 0);
  // Of equal weights, callers come first.
  std::ranges::stable_sort(
      order, [&](StackId a, StackId b) { return weights[a] > weights[b]; });
  order.resize(std::min(order.size(), most));
  std::vector<StackId> parts(stacks.size());
  for (const StackId stack : order) parts[stack] = stack;
  for (StackId stack = 1; stack < stacks.size(); ++stack) {
    if (parts[stack] != stack) parts[stack] = parts[stacks.CallersOf(stack)];
  }
  return parts;
}

void AddUpCallees(const trace::StackTable& stacks,
                  std::vector<double>& weights) {
  for (auto stack = static_cast<StackId>(stacks.size()); --stack > 0;)
    weights[stacks.CallersOf(stack)] += weights[stack];
}

}  // namespace tfprof::analysis
