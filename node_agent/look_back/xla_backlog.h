#ifndef TFPROF_NODE_AGENT_LOOK_BACK_XLA_BACKLOG_H_
#define TFPROF_NODE_AGENT_LOOK_BACK_XLA_BACKLOG_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "proto/batch.pb.h"
#include "trace/model/span.h"

namespace tfprof::agent {

// What a look-back needs of the batches that it lacks: which of XLA's calls
// were still queued. The queue is empty when the recording begins, and may
// never be again, so only a count from then on tells whose work is whose.
class XlaBacklog {
 public:
  // Takes all of a window's batches up to some one, in order.
  void Add(const wire::Batch& batch);

  // Batches with the latest calls and runs. The first call of each program is
  // that of its first run.
  std::vector<wire::Batch> Describe() const;

 private:
  struct Run {
    std::string program;
    trace::Span time = trace::Span::None();
  };

  void ForgetWhatIsDoneBy(std::int64_t time_ns);

  std::map<std::string, std::vector<trace::Span>> calls_;  // By program.
  std::map<std::uint64_t, Run> runs_;
  std::vector<std::int64_t> awaited_ns_;
  std::int64_t latest_ns_ = 0;
  std::int64_t forgotten_until_ns_ = 0;
};

}  // namespace tfprof::agent

#endif  // TFPROF_NODE_AGENT_LOOK_BACK_XLA_BACKLOG_H_
