#ifndef TFPROF_TRACE_READ_JOURNAL_XLA_QUEUE_H_
#define TFPROF_TRACE_READ_JOURNAL_XLA_QUEUE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "proto/batch.pb.h"
#include "proto/layouts/ring_layout.h"
#include "trace/model/host_trace.h"

namespace tfprof::trace {

// What a look-back lacks if it ends while work is queued.
inline constexpr char kQueueWasBehind[] =
    "XLA had not yet done the work of the last steps that the script had "
    "queued, so the run has only the earlier steps whose work was recorded.";

inline constexpr char kNoStepWasDone[] =
    "XLA had not yet done the work of any step that was kept, so the steps "
    "have no length. A planned window waits for the work.";

// JAX's calls only queue their programs, so a loop can be many steps ahead of
// the work. This moves a rank's marks to when XLA did each step's work.
class XlaQueue {
 public:
  void Add(const wire::Batch& batch);

  bool has_work() const { return !runs_.empty() || !awaited_ns_.empty(); }
  // A look-back does not wait for the queue, and loses the marks whose work it
  // lacks.
  void Move(std::vector<ring::StepBody>& marks, std::vector<Aside>& asides,
            bool is_look_back) &&;

 private:
  struct Run {
    const std::string* program = nullptr;  // A key of `calls_`.
    Span time = Span::None();
  };

  bool MoveByRuns(std::vector<Step>& steps, std::vector<Aside>& asides,
                  bool is_look_back);
  void ShareOutWaits(std::vector<Step>& steps,
                     const std::vector<Aside>& asides);

  std::map<std::string, std::vector<Span>> calls_;  // By program.
  std::map<std::uint64_t, Run> runs_;
  std::vector<std::int64_t> awaited_ns_;
  bool has_losses_ = false;
  // The first call whose work the recording does not have in full.
  std::int64_t undone_from_ns_ = INT64_MAX;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_READ_JOURNAL_XLA_QUEUE_H_
