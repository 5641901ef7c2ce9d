#include "collector/drainer.h"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <exception>

namespace tfprof::collector {
namespace {

using collector_protocol::PacketKind;

// Sets how much the frameworks hold in memory: about 1 MB at 150,000 events/s.
constexpr std::chrono::milliseconds kDrainInterval(25);

// A thread inherits its creator's mask, and ours must not take the job's
// signals.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace

Drainer::Drainer(const AgentLink& link) : link_(link) {
  const SignalsBlocked blocked;
  thread_ = std::thread(&Drainer::Run, this);
}

Drainer::~Drainer() {
  {
    const std::lock_guard lock(mutex_);
    orders_.quit = true;
  }
  orders_changed_.notify_one();
  thread_.join();
}

void Drainer::AddSource(Source* source) {
  const std::lock_guard lock(mutex_);
  orders_.sources.push_back(source);
}

void Drainer::WindowOpened(std::uint32_t window) {
  link_.Send(PacketKind::kWindowOpened, window);
  {
    const std::lock_guard lock(mutex_);
    orders_.open_window = window;
  }
  orders_changed_.notify_one();
}

void Drainer::WindowClosed(std::uint32_t window) {
  {
    const std::lock_guard lock(mutex_);
    orders_.open_window.reset();
    orders_.closed_windows.push_back(window);
  }
  orders_changed_.notify_one();
}

Drainer::Orders Drainer::AwaitOrders() {
  const auto urgent = [this] {
    return orders_.quit || !orders_.closed_windows.empty();
  };
  std::unique_lock lock(mutex_);
  orders_changed_.wait(lock, [&] { return urgent() || orders_.open_window; });
  orders_changed_.wait_for(lock, kDrainInterval, urgent);
  Orders orders = orders_;
  orders_.closed_windows.clear();
  return orders;
}

void Drainer::DrainUntilDone() {
  RingWriter writer(link_.ring());
  std::vector<std::uint32_t> untold;
  while (!link_.AgentIsGone()) {
    const Orders orders = AwaitOrders();
    for (Source* source : orders.sources) source->Drain(writer);
    if (orders.open_window) writer.WriteClockPair(*orders.open_window);
    // If the socket is full, the next turn tries again. The agent also closes
    // all windows when this process ends.
    untold.insert(untold.end(), orders.closed_windows.begin(),
                  orders.closed_windows.end());
    std::erase_if(untold, [this](std::uint32_t window) {
      return link_.Send(PacketKind::kWindowClosed, window);
    });
    if (orders.quit) return;
  }
}

void Drainer::Run() noexcept {
  pthread_setname_np(pthread_self(), "tfprof-drain");
  try {
    DrainUntilDone();
  } catch (const std::exception&) {
    link_.Send(PacketKind::kStopped, collector_protocol::kNoWindow,
               "a training process ran out of memory, so its profiling has "
               "stopped. Give the job more memory.");
  }
  gave_up_.store(true, std::memory_order_relaxed);
  // With nobody to drain them, they would fill the memory.
  const std::lock_guard lock(mutex_);
  for (Source* source : orders_.sources) source->Stop();
}

}  // namespace tfprof::collector
