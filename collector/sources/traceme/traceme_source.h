#ifndef TFPROF_COLLECTOR_SOURCES_TRACEME_TRACEME_SOURCE_H_
#define TFPROF_COLLECTOR_SOURCES_TRACEME_TRACEME_SOURCE_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "collector/core/recording/source.h"
#include "collector/sources/traceme/recorder.h"

namespace tfprof::collector::traceme {

// The host events of TensorFlow or JAX, taken from a recorder that keeps
// running.
class TraceMeSource : public WindowSource {
 public:
  // With `is_direct`, direct_events.h follows that recorder.
  TraceMeSource(const Recorder& recorder, int level, int look_back_level,
                bool is_direct = false)
      : recorder_(recorder),
        level_(level),
        look_back_level_(look_back_level),
        is_direct_(is_direct) {}

  bool Start(std::uint32_t window) override;
  void Stop() override;
  bool OnStepEnd() override;
  bool KeepsEvents() const override { return true; }
  void Drain(RingWriter& writer) override;

 private:
  struct Haul {
    std::uint32_t window;
    Events events;
    std::function<Events()> lazy_events;  // If set, it stands for `events`.
  };

  // These need `mutex_`.
  void TakeIfOlderThan(std::chrono::milliseconds age);
  void Keep(Events events);
  void ReturnRetriedEnds(Events& events);
  void RetryUnpairedEnds(Events& events);

  const Recorder recorder_;
  const int level_;
  const int look_back_level_;
  const bool is_direct_;

  // Never held while writing to the ring, as the training thread may need it.
  std::mutex mutex_;
  std::optional<std::uint32_t> window_;
  std::chrono::steady_clock::time_point last_take_;
  std::vector<Haul> hauls_;
  // The threads of the ends that were given back, by end time.
  std::multimap<std::int64_t, Thread> retried_;
};

// Each is null unless the framework's recorder is found and passes the
// self-test.
std::unique_ptr<Source> MakeTensorFlowSource(const AgentLink& link,
                                             const char* library_path);
std::unique_ptr<Source> MakeJaxSource(const AgentLink& link,
                                      const char* argument);

}  // namespace tfprof::collector::traceme

#endif  // TFPROF_COLLECTOR_SOURCES_TRACEME_TRACEME_SOURCE_H_
