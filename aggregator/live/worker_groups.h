#ifndef TFPROF_AGGREGATOR_LIVE_WORKER_GROUPS_H_
#define TFPROF_AGGREGATOR_LIVE_WORKER_GROUPS_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "proto/live.pb.h"

namespace tfprof::aggregator {

// Adds the worker processes of those ranks to their group, the busy ones first.
void GroupWorkers(const std::map<std::uint32_t, wire::Stacks>& by_rank,
                  const std::set<std::uint32_t>& ranks,
                  wire::Status::StackGroup& group);

// The innermost `frames` of each kind of busy worker, and how many are idle.
void AddWorkerLines(const wire::Status::StackGroup& group, int frames,
                    bool names_ranks, std::vector<std::string>& lines);

}  // namespace tfprof::aggregator

#endif  // TFPROF_AGGREGATOR_LIVE_WORKER_GROUPS_H_
