#ifndef TFPROF_ANALYSIS_JOB_STATISTICS_H_
#define TFPROF_ANALYSIS_JOB_STATISTICS_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <vector>

namespace tfprof::analysis {

// The lower of two middle values, so that of two ranks the quicker one is the
// norm. It is 0 of nothing.
inline double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

template <typename Range, typename Get>
double MedianOf(const Range& range, const Get& get) {
  std::vector<double> values;
  values.reserve(range.size());
  for (const auto& each : range) values.push_back(get(each));
  return Median(std::move(values));
}

// Fewer steps give no measure of what is usual.
inline constexpr std::size_t kFewestStepsForOutliers = 5;

// By how much a step must exceed the median of these `seconds` to stand out.
inline double LeastExcessOfLongStep(const std::vector<double>& seconds) {
  constexpr double kShareOfMedian = 0.5;
  constexpr double kDeviations = 8;
  const double median = Median(seconds);
  const double deviation =
      MedianOf(seconds, [&](double each) { return std::abs(each - median); });
  return std::max(kShareOfMedian * median, kDeviations * deviation);
}

}  // namespace tfprof::analysis

#endif  // TFPROF_ANALYSIS_JOB_STATISTICS_H_
