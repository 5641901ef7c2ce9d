#ifndef TFPROF_AGGREGATOR_LIVE_STACK_GROUPS_H_
#define TFPROF_AGGREGATOR_LIVE_STACK_GROUPS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "proto/live.pb.h"

namespace tfprof::aggregator {

// Groups ranks whose training threads have equal stacks, and names the odd ones
// out. Sets `stacks` and `stack_verdict`, for the ranks that `status` has.
void GroupStacks(const std::map<std::uint32_t, wire::Stacks>& by_rank,
                 wire::Status& status);

// The verdict, and each group's innermost `frames`.
std::vector<std::string> StackLines(const wire::Status& status, int frames);

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_LIVE_STACK_GROUPS_H_
