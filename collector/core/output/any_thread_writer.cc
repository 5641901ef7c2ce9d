#include "collector/core/output/any_thread_writer.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <functional>
#include <thread>

namespace tfprof::collector {

ring::ThreadBody ThisThread() {
  return {.id = static_cast<std::uint64_t>(syscall(SYS_gettid)),
          .hash = std::hash<std::thread::id>()(std::this_thread::get_id()),
          .pthread = pthread_self()};
}

AnyThreadWriter& AnyThreadWriter::Install(ring::View ring) {
  auto* writer = new AnyThreadWriter;
  for (Lane& lane : writer->lanes_) lane.writer.emplace(ring);
  instance.store(writer, std::memory_order_release);
  return *writer;
}

void AnyThreadWriter::Close() {
  SetRecordingWindow(collector_protocol::kNoWindow);
  for (Lane& lane : lanes_) {
    const std::lock_guard lock(lane.mutex);
    lane.writer.reset();
  }
}

void AnyThreadWriter::Announce(std::uint32_t window, Caller& caller,
                               RingWriter& writer) noexcept {
  const ring::ThreadBody thread = ThisThread();
  caller.thread_id = thread.id;
  std::array<char, 17> name{};
  prctl(PR_GET_NAME, name.data());
  if (writer.TryWrite(window, thread, name.data())) {
    caller.announced_in = window;
  }
}

}  // namespace tfprof::collector
