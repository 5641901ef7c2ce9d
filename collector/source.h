#ifndef TFPROF_COLLECTOR_SOURCE_H_
#define TFPROF_COLLECTOR_SOURCE_H_

#include <cstdint>

#include "collector/ring_writer.h"

namespace tfprof::collector {

// Something in the process that records events, such as a framework.
class Source {
 public:
  virtual ~Source() = default;

  // These three run between steps, so they must be quick.
  // Returns false if something else is using the recorder.
  virtual bool Start(std::uint32_t window) = 0;
  // Does nothing unless it is recording.
  virtual void Stop() = 0;
  virtual void OnStepEnd() = 0;

  // Runs on the background thread. Writes what was recorded, including all
  // from before the latest Stop.
  virtual void Drain(RingWriter& writer) = 0;
};

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_SOURCE_H_
