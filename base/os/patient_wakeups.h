#ifndef TFPROF_BASE_OS_PATIENT_WAKEUPS_H_
#define TFPROF_BASE_OS_PATIENT_WAKEUPS_H_

#include <sched.h>

namespace tfprof {

// While this lives, the calling thread does not take a core from a running
// thread as it wakes, and so the one that wakes it can go on. Its share of a
// core stays the same. A thread or process that it starts meanwhile inherits
// that.
class PatientWakeups {
 public:
  PatientWakeups()
      : has_changed_(sched_getscheduler(0) == SCHED_OTHER && Use(SCHED_BATCH)) {
  }
  PatientWakeups(const PatientWakeups&) = delete;
  PatientWakeups& operator=(const PatientWakeups&) = delete;
  ~PatientWakeups() {
    if (has_changed_) Use(SCHED_OTHER);
  }

 private:
  static bool Use(int policy) {
    const sched_param none{};
    return sched_setscheduler(0, policy, &none) == 0;
  }

  const bool has_changed_;
};

}  // namespace tfprof

#endif  // TFPROF_BASE_OS_PATIENT_WAKEUPS_H_
