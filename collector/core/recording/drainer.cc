#include "collector/core/recording/drainer.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <stdexcept>
#include <utility>

#include "base/os/patient_wakeups.h"

namespace tfprof::collector {
namespace {

using collector_protocol::PacketKind;

// Sets how much the frameworks hold in memory: about 1 MB at 150,000 events/s.
constexpr std::chrono::milliseconds kDrainInterval(25);
// For a look-back that has only clock pairs and messages to pass on.
constexpr std::chrono::milliseconds kIdleInterval(200);
constexpr std::chrono::seconds kLongestDrain(10);

}  // namespace

Drainer::Drainer(const AgentLink& link)
    : link_(link),
      thread_(BackgroundThread::Start<&Drainer::Run>(
          "tfprof-drain", BackgroundThread::kSmallStack, *this)) {}

Drainer::~Drainer() {
  {
    const std::lock_guard lock(mutex_);
    orders_.quit = true;
  }
  orders_changed_.notify_all();
  thread_.Join();
}

void Drainer::AddSource(Source* source) {
  const std::lock_guard lock(mutex_);
  auto* const free = std::ranges::find(orders_.sources, nullptr);
  if (free == orders_.sources.end())
    throw std::length_error("too many sources");
  *free = source;
}

void Drainer::WindowOpened(std::uint32_t window) {
  link_.Send({PacketKind::kWindowOpened, window});
  {
    const std::lock_guard lock(mutex_);
    orders_.open_window = window;
  }
  orders_changed_.notify_all();
}

void Drainer::WindowClosed(std::uint32_t window) {
  {
    const std::lock_guard lock(mutex_);
    orders_.open_window.reset();
    closed_windows_.push_back(window);
    has_news_ = true;
  }
  orders_changed_.notify_all();
}

void Drainer::DrainNow() {
  std::unique_lock lock(mutex_);
  const std::uint64_t request = ++orders_.requests;
  has_news_ = true;
  orders_changed_.notify_all();
  orders_changed_.wait_for(lock, kLongestDrain, [&] {
    return requests_served_ >= request || gave_up();
  });
}

Drainer::Orders Drainer::AwaitOrders(bool is_urgent) {
  const auto urgent = [&] { return is_urgent || has_news_ || orders_.quit; };
  std::unique_lock lock(mutex_);
  orders_changed_.wait(lock, [&] {
    return urgent() || orders_.open_window || !closed_windows_.empty();
  });
  const bool is_idle =
      closed_windows_.empty() && orders_.open_window &&
      collector_protocol::IsBackground(*orders_.open_window) &&
      std::ranges::none_of(orders_.sources, [](const Source* source) {
        return source != nullptr && source->KeepsEvents();
      });
  orders_changed_.wait_for(lock, is_idle ? kIdleInterval : kDrainInterval,
                           urgent);
  has_news_ = false;
  Orders orders = orders_;
  if (!closed_windows_.empty()) orders.closed_window = closed_windows_.front();
  return orders;
}

// If the socket is full, the next turn tries again. The agent also closes all
// windows when this process ends.
bool Drainer::TellIfDone(const Orders& orders) {
  const auto is_done = [&](Source* source) {
    return source == nullptr || source->IsDoneWith(*orders.closed_window);
  };
  if (!orders.closed_window || !std::ranges::all_of(orders.sources, is_done) ||
      !link_.Send({PacketKind::kWindowClosed, *orders.closed_window})) {
    return false;
  }
  const std::lock_guard lock(mutex_);
  closed_windows_.erase(closed_windows_.begin());
  return true;
}

void Drainer::DrainUntilDone() {
  RingWriter writer(link_.ring());
  for (bool has_told = false; !link_.AgentIsGone();) {
    const Orders orders = AwaitOrders(has_told);
    for (Source* source : orders.sources) {
      if (source != nullptr) source->Drain(writer);
    }
    if (orders.open_window) writer.WriteClockPair(*orders.open_window);
    has_told = TellIfDone(orders);
    if (orders.quit && !has_told) return;
    const std::lock_guard lock(mutex_);
    if (std::exchange(requests_served_, orders.requests) != orders.requests)
      orders_changed_.notify_all();
  }
}

void Drainer::Run() noexcept {
  const PatientWakeups patience;
  try {
    DrainUntilDone();
  } catch (const std::exception&) {
    link_.SendText(PacketKind::kStopped,
                   "a training process ran out of memory, so its profiling has "
                   "stopped. Give the job more memory.");
  }
  gave_up_.store(true, std::memory_order_relaxed);
  // With nobody to drain them, running sources would fill the memory.
  const std::lock_guard lock(mutex_);
  for (Source* source : orders_.sources) {
    if (source != nullptr) source->Stop();
  }
  orders_changed_.notify_all();
}

}  // namespace tfprof::collector
