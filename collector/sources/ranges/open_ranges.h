#ifndef TFPROF_COLLECTOR_SOURCES_RANGES_OPEN_RANGES_H_
#define TFPROF_COLLECTOR_SOURCES_RANGES_OPEN_RANGES_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>

#include "collector/core/recording/source.h"

namespace tfprof::collector {

// A script's range can enclose the optimizer call that ends a step. That step
// then lasts until the range ends, so that the two nest. And a closed window
// waits a moment for the ranges that began in it; longer ranges are left out.
class OpenRanges : public WindowSource {
 public:
  static std::unique_ptr<Source> Make(const AgentLink& /*link*/,
                                      const char* /*argument*/) {
    return std::make_unique<OpenRanges>();
  }

  // Any thread may call these two. End comes after the range has been written.
  static void Begin(std::uint32_t window);
  static void End(std::uint32_t window, std::int64_t start_ns,
                  std::int64_t end_ns);

  bool Start(std::uint32_t /*window*/) override { return true; }
  void Stop() override { stopped_at_ = Clock::now(); }
  void Release() override { stopped_at_ = Clock::time_point(); }
  void OnStepMarked(std::uint32_t window, const ring::StepBody& step) override;
  bool IsDoneWith(std::uint32_t window) override;

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<Clock::time_point> stopped_at_;
};

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_SOURCES_RANGES_OPEN_RANGES_H_
