// Times generators, which is how many scripts load their data. A generator is
// resumed through its type, and not through a slot of its own. As in
// interceptor.cc, no destructor may use Python's objects here.

#include <algorithm>
#include <array>
#include <cstdint>
#include <ctime>
#include <iterator>
#include <utility>

#include "base/os/clocks.h"
#include "collector/c_api.h"
#include "collector/core/cpython/api.h"
#include "collector/core/cpython/hook.h"
#include "collector/core/cpython/routine.h"

namespace tfprof::collector {
namespace {

using cpython::api;
using cpython::Object;
using Next = Object*(Object*);

// Most generators only go through a list, and are not worth a hook's time.
constexpr std::int64_t kShortestWaitNs = 50'000;

// The GIL guards these.
Next* original = nullptr;
Object* on_slow_yield = nullptr;
// Whether this thread has resumed a generator since its latest watched branch.
thread_local bool has_resumed = false;

// Two readings of the clock take longer than a turn of a generator expression,
// and would double the time of such Python. So after many quick yields in a
// row, a generator is timed with the coarse clock, which costs far less and
// still shows a long stall, as at the end of a shard.
constexpr int kQuickYieldsForCoarseClock = 1024;
struct Streak {
  const Object* generator = nullptr;
  int quick_yields = 0;
  // What the coarse clock and the exact one showed at the latest exact start.
  std::int64_t tick = 0;
  std::int64_t exact_ns = 0;
};
std::array<Streak, 64> streaks;

std::int64_t ReadTickNs() noexcept {
  timespec tick{};
  clock_getres(CLOCK_REALTIME_COARSE, &tick);
  return tick.tv_nsec;
}
const std::int64_t tick_ns = ReadTickNs();

Streak& StreakOf(const Object* generator) {
  // Python's objects are aligned to 16 bytes.
  Streak& streak = streaks[reinterpret_cast<std::uintptr_t>(generator) / 16 %
                           streaks.size()];
  if (streak.generator != generator) streak = {.generator = generator};
  return streak;
}

Object* TimedNext(Object* generator) {
  Streak& streak = StreakOf(generator);
  const bool is_long = streak.quick_yields >= kQuickYieldsForCoarseClock;
  const std::int64_t tick = is_long ? ReadClockNs(CLOCK_REALTIME_COARSE) : 0;
  // The first yield in each tick is timed exactly. That bounds the start of the
  // others, which is then never too early.
  const bool is_coarse = is_long && tick == streak.tick;
  if (!is_coarse) {
    streak.tick = tick;
    streak.exact_ns = WallNs();
  }
  const std::int64_t start_ns = streak.exact_ns + (is_coarse ? tick_ns : 0);
  Object* const item = original(generator);
  if (item == nullptr) {
    streak = {};
    return item;
  }
  if (is_coarse && ReadClockNs(CLOCK_REALTIME_COARSE) == tick) return item;
  const std::int64_t end_ns = WallNs();
  if (!is_coarse && end_ns - start_ns < kShortestWaitNs) {
    if (!is_long) ++streak.quick_yields;
    return item;
  }
  streak = {};
  if (end_ns - start_ns < kShortestWaitNs || on_slow_yield == nullptr)
    return item;
  Object* const arguments[] = {
      generator, item, api.from_size(start_ns), api.from_size(end_ns),
      api.from_size(cpython::routine::UntoldStepEndNs())};
  Object* const hook = cpython::Keep(on_slow_yield).release();
  // A loader yields in each step, and must not end the routine.
  Object* const outcome =
      std::ranges::count(arguments, nullptr) == 0
          ? cpython::CallUnseen(hook, arguments, std::size(arguments))
          : nullptr;
  for (Object* each : {hook, outcome, arguments[2], arguments[3], arguments[4]})
    api.drop_reference(each);
  if (outcome != nullptr) return item;
  // A signal handler has raised, and its exception takes the item's place.
  api.drop_reference(item);
  return nullptr;
}

Object* NotedNext(Object* generator) {
  Object* const item = TimedNext(generator);
  has_resumed = true;
  return item;
}

// The branch of a `for` statement comes right after its iterator's call.
Object* FilterBranch(Object* disable, Object* const* /*arguments*/,
                     ssize_t /*count*/) {
  return std::exchange(has_resumed, false) ? cpython::None()
                                           : cpython::Keep(disable).release();
}

}  // namespace

extern "C" Object* tfprof_new_branch_filter(Object* disable) noexcept {
  static constexpr cpython::Builtin kFilter{"branch_filter", FilterBranch};
  return api.new_builtin(&kFilter, disable, nullptr);
}

extern "C" void tfprof_watch_generators(void* slot, Object* on_slow) noexcept {
  Next*& next = *static_cast<Next**>(slot);
  if (original == nullptr) original = next;
  api.drop_reference(on_slow_yield);
  const bool is_on = on_slow != api.none;
  on_slow_yield = is_on ? cpython::Keep(on_slow).release() : nullptr;
  next = is_on ? NotedNext : original;
}

}  // namespace tfprof::collector
