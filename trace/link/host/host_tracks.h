#ifndef TFPROF_TRACE_LINK_HOST_HOST_TRACKS_H_
#define TFPROF_TRACE_LINK_HOST_HOST_TRACKS_H_

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "trace/model/host_trace.h"
#include "trace/read/journal/host_index.h"

namespace tfprof::trace {

// Numbers the tracks of a host's ranks, and the GPUs that the ranks share.
class HostTracks {
 public:
  struct Entry {
    std::uint32_t rank;
    Track track;
  };

  explicit HostTracks(const HostIndex& host);

  // By rank, the training thread first.
  const std::vector<Entry>& all() const { return entries_; }
  // By the numbers that tracks have for them.
  const std::vector<wire::Gpu>& gpus() const { return gpus_; }

  // These two return an index in `all`, for what is in the host's index.
  std::uint32_t OfThread(std::uint32_t rank, std::uint64_t key) const {
    return threads_.at({rank, key});
  }
  std::uint32_t Of(std::uint32_t rank, const wire::Track& track) const;

  // Whether both number and name their tracks alike.
  bool Matches(const HostTracks& other) const;

 private:
  void AddThreads(std::uint32_t number, const RankIndex& rank);
  void AddStreams(std::uint32_t number, const RankIndex& rank);

  std::vector<Entry> entries_;
  std::vector<wire::Gpu> gpus_;
  std::map<std::string, std::uint32_t> gpus_by_uuid_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::uint32_t> threads_;
  // By rank, the GPU's ordinal and the stream's id.
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>,
           std::uint32_t>
      streams_;
};

}  // namespace tfprof::trace

#endif  // TFPROF_TRACE_LINK_HOST_HOST_TRACKS_H_
