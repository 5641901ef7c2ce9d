#ifndef TFPROF_ANALYSIS_FINDINGS_LINE_BLAME_H_
#define TFPROF_ANALYSIS_FINDINGS_LINE_BLAME_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/job/profile.h"
#include "proto/summary.pb.h"

namespace tfprof::analysis {

using UseFilter = std::function<bool(const LineUse&)>;

// A source's state if its thread keeps the GIL from the training thread.
inline constexpr const char* kHoldsGilState = "holds_gil";

// Shares out some of the training threads' time among lines, less the time that
// the same lines take elsewhere.
class LineBlame {
 public:
  // Adds the rank's uses that pass `counts`, with their seconds times `weight`.
  // With a negative weight, they are what is usual. Only uses that pass
  // `can_be_named` give their time to a line.
  void Add(const Rank& rank, double weight, const UseFilter& counts,
           const UseFilter& can_be_named);

  double total_seconds() const { return total_seconds_; }

  // The line that has most, if it has that share and more than chance gives.
  std::optional<summary::Source> FindSource(const Profile& profile,
                                            double least_share) const;

 private:
  struct Line {
    double seconds = 0;
    double usual_variance = 0;
    double samples = 0;
    // These leave out what is usual.
    double own_seconds = 0;
    double gil_seconds = 0;
    std::map<trace::StackId, double> by_call;
    std::map<trace::Role, double> by_role;
    std::map<trace::ThreadState, double> by_state;
  };

  std::map<trace::StackId, Line> lines_;
  double total_seconds_ = 0;
};

// As in "data.py:41, in decode (in a loader's worker, blocked on I/O)".
std::string SourceText(const summary::Source& source);

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_FINDINGS_LINE_BLAME_H_
