#ifndef TFPROF_PROTO_LAYOUTS_PAUSE_SPACING_H_
#define TFPROF_PROTO_LAYOUTS_PAUSE_SPACING_H_

#include <cstdint>

namespace tfprof {

// How rare a step's pauses are. Each figure is the number of steps since a
// pause of that kind took about half as long or longer, or else since training
// began. Steps before the window count too. It is 0 if unknown.
struct PauseSpacing {
  std::uint32_t slow_step = 0;
  std::uint32_t evaluation = 0;
  std::uint32_t checkpoint = 0;

  // Each of the messages that describe a step has the same three fields.
  template <typename StepMessage>
  static PauseSpacing From(const StepMessage& step) {
    return {step.steps_since_slow_step(), step.steps_since_evaluation(),
            step.steps_since_checkpoint()};
  }
  template <typename StepMessage>
  void StoreIn(StepMessage& step) const {
    step.set_steps_since_slow_step(slow_step);
    step.set_steps_since_evaluation(evaluation);
    step.set_steps_since_checkpoint(checkpoint);
  }
};

}  // namespace tfprof

#endif  // TFPROF_PROTO_LAYOUTS_PAUSE_SPACING_H_
