#include "node_agent/look_back/xla_backlog.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "trace/read/journal/xla_queue.h"
#include "trace/read/records/xla_spans.h"

namespace tfprof::agent {
namespace {

constexpr std::int64_t kRunNs = 100'000'000;
constexpr std::int64_t kFirstRunNs = 1'000'000'000'000;

// A loop whose calls are always so many runs ahead, after a burst at its start.
struct BusyLoop {
  static std::int64_t RunStartNs(std::int64_t step) {
    return kFirstRunNs + (step - 1) * kRunNs;
  }
  std::int64_t CallNs(std::int64_t step) const {
    return step <= ahead ? kFirstRunNs - 1000 + step
                         : RunStartNs(step - ahead) + 1000;
  }

  // What is recorded while the work of `step` is done.
  wire::Batch BatchOf(std::int64_t step) const {
    wire::Batch batch;
    for (std::int64_t each = step == 1 ? 1 : step + ahead; each <= step + ahead;
         ++each) {
      wire::XlaSpan& call = *batch.add_xla_calls();
      call.set_program("step");
      call.set_start_ns(CallNs(each));
      call.set_end_ns(CallNs(each) + 1);
    }
    wire::XlaSpan& run = *batch.add_xla_runs();
    run.set_program("step");
    run.set_run(step);
    run.set_start_ns(RunStartNs(step));
    run.set_end_ns(RunStartNs(step + 1));
    return batch;
  }

  std::int64_t ahead;
};

TEST(XlaBacklog, LetsALookBackNumberTheWorkOfAQueueThatIsNeverEmpty) {
  for (const BusyLoop loop : {BusyLoop{1}, BusyLoop{7}, BusyLoop{32}}) {
    XlaBacklog backlog;
    trace::XlaQueue queue;
    for (int step = 1; step <= 1000; ++step) backlog.Add(loop.BatchOf(step));
    for (const wire::Batch& batch : backlog.Describe()) {
      EXPECT_LT(batch.xla_calls_size(), 100);
      queue.Add(batch);
    }
    std::vector<ring::StepBody> marks;
    for (int step = 1001; step <= 1070; ++step) {
      queue.Add(loop.BatchOf(step));
      const std::int64_t called = step + loop.ahead;
      marks.push_back({static_cast<std::uint64_t>(called), 1,
                       loop.CallNs(called - 1) + 1, loop.CallNs(called) + 1});
    }
    std::vector<trace::Aside> asides;
    std::move(queue).Move(marks, asides, /*is_look_back=*/true);
    ASSERT_GT(marks.size(), 20);
    for (const ring::StepBody& mark : marks) {
      EXPECT_EQ(mark.end_ns,
                BusyLoop::RunStartNs(static_cast<std::int64_t>(mark.first) + 1))
          << loop.ahead << " ahead, step " << mark.first;
    }
  }
}

TEST(XlaSpans, LeavesOutACallThatIsOnlyTraced) {
  trace::XlaSpans spans;
  spans.LeaveOutTracedCalls();
  wire::Batch batch;
  const auto add = [&](const char* name, trace::Span time) {
    const trace::Annotation event{name};
    if (const auto role = trace::XlaSpans::RoleOf(event))
      spans.Add(*role, event, 1, time, batch);
  };
  add("CommonPjRtLoadedExecutable::ExecuteHelperOnSingleDevice", {12, 14});
  add("PjitFunction(step)", {10, 20});
  add("PjitFunction(step)", {30, 40});
  add("PjitFunction(other)", {50, 60});
  ASSERT_EQ(batch.xla_calls_size(), 2);
  EXPECT_EQ(batch.xla_calls(0).start_ns(), 10);
  EXPECT_EQ(batch.xla_calls(1).start_ns(), 50);

  // A ring's later chunk is read first, and then the chunk after both.
  add("PjitFunction(step)", {70, 80});
  add("CommonPjRtLoadedExecutable::ExecutePrepare", {92, 94});
  add("CommonPjRtLoadedExecutable::ExecutePrepare", {72, 74});
  add("PjitFunction(step)", {90, 99});
  ASSERT_EQ(batch.xla_calls_size(), 4);
  EXPECT_EQ(batch.xla_calls(2).start_ns(), 70);
  EXPECT_EQ(batch.xla_calls(3).start_ns(), 90);
}

}  // namespace
}  // namespace tfprof::agent
