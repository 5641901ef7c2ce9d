#ifndef TFPROF_ANALYSIS_CAUSES_MAIN_THREAD_DIGESTER_H_
#define TFPROF_ANALYSIS_CAUSES_MAIN_THREAD_DIGESTER_H_

#include <cstdint>
#include <map>
#include <optional>

#include "proto/digest.pb.h"
#include "trace/model/event.h"

namespace tfprof::analysis {

// Sums up for how long the main thread of each of a host's ranks has run, and
// has waited for a CPU core.
class MainThreadDigester {
 public:
  // Takes any counter's points, in order of time.
  void Add(std::uint32_t rank, const trace::Event& point);
  void Finish(digest::RankDigest& rank) const;

 private:
  // Each point of a rate holds until the next one.
  class MeanRate {
   public:
    void Add(std::int64_t time_ns, double rate);
    std::optional<double> mean() const;

   private:
    std::optional<std::int64_t> latest_ns_;
    double latest_rate_ = 0;
    double seconds_ = 0;
    double total_ = 0;
  };
  struct Rates {
    MeanRate running;
    MeanRate waiting;
  };

  std::map<std::uint32_t, Rates> ranks_;
};

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_CAUSES_MAIN_THREAD_DIGESTER_H_
