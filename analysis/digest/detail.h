#ifndef TFPROF_ANALYSIS_DIGEST_DETAIL_H_
#define TFPROF_ANALYSIS_DIGEST_DETAIL_H_

#include <algorithm>
#include <cstddef>

namespace tfprof::analysis {

// How much of each rank is kept for the report's page, which stays below 10 MB
// for a few thousand ranks.
struct Detail {
  static constexpr std::size_t kSegmentsOfPage = 200'000;

  std::size_t ranks;
  std::size_t columns = Share(64'000, 4, 2000);
  // Fewer than 128 would hide the waits of ten steps. If that makes too many,
  // the page draws only some of the ranks.
  std::size_t segments = Share(kSegmentsOfPage, 128, 20'000);
  std::size_t marks = Share(24'000, 2, 2000);
  std::size_t memory_points = Share(16'000, 2, 400);
  // The page shows more of the ranks that findings name, so each keeps 500 for
  // as long as the lead can hold them.
  std::size_t stacks =
      std::min(Share(1'000'000, 500, 5000), Share(8'000'000, 50, 5000));

  std::size_t Share(std::size_t all, std::size_t least,
                    std::size_t most) const {
    return std::clamp(all / std::max<std::size_t>(ranks, 1), least, most);
  }
};

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_DIGEST_DETAIL_H_
