#ifndef TFPROF_COLLECTOR_CORE_PROCESS_PER_THREAD_H_
#define TFPROF_COLLECTOR_CORE_PROCESS_PER_THREAD_H_

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace tfprof::collector {
namespace internal {

inline std::uintptr_t ThreadPointer() noexcept {
#if defined(__x86_64__) || defined(__aarch64__)
  return reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
#else
  return pthread_self();
#endif
}

// 0 if another thread has loaded this library, as a later one could get that
// thread's pointer.
inline const std::uintptr_t main_thread =
    syscall(SYS_gettid) == getpid() ? ThreadPointer() : 0;

}  // namespace internal

// The calling thread's own `State`. In a library that is loaded late, each use
// of a thread_local is a call of the dynamic linker. This spares the main
// thread those calls, of which it would make several for each op.
template <typename State>
State& PerThread() {
  static constinit State of_main_thread{};
  if (internal::ThreadPointer() == internal::main_thread) return of_main_thread;
  thread_local constinit State of_this_thread{};
  return of_this_thread;
}

}  // namespace tfprof::collector

#endif  // TFPROF_COLLECTOR_CORE_PROCESS_PER_THREAD_H_
