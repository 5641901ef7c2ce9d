#ifndef TFPROF_COLLECTOR_SOURCES_TORCH_OP_STACK_H_
#define TFPROF_COLLECTOR_SOURCES_TORCH_OP_STACK_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "collector/core/process/per_thread.h"

namespace tfprof::collector::torch {

// The ops and modules that a thread is in. The stack holds nothing that could
// dangle, as an op may end on another thread.
class OpStack {
 public:
  struct Frame {
    const std::string* module;  // The innermost module's place, or null.
    // The path of the module that the innermost call is a wrapper of, or null.
    const std::string* wrapped;
    // False if `module` only made the node whose gradient is being computed.
    bool is_in_call;
    bool is_backward;
    // How many calls of modules this is in, without those of wrappers.
    std::uint8_t calls;
    std::uint8_t name_bytes;
    std::array<char, 54> name;  // Of the innermost op.
  };

  // What is left over from another window is forgotten.
  static OpStack& OfThisThread(std::uint32_t window) {
    OpStack& stack = PerThread<OpStack>();
    if (stack.window_ != window) {
      stack.window_ = window;
      stack.depth_ = 0;
    }
    return stack;
  }

  std::size_t depth() const { return depth_; }
  Frame& top() { return frames_[std::min(depth_, frames_.size() - 1)]; }
  std::string_view op_name() { return {top().name.data(), top().name_bytes}; }

  // The new frame starts as a copy of the frame below.
  Frame& Push() {
    const Frame& below = top();
    return frames_[std::min(++depth_, frames_.size() - 1)] = below;
  }
  void PopTo(std::size_t depth) { depth_ = std::min(depth_, depth); }

 private:
  std::uint32_t window_ = UINT32_MAX;
  std::size_t depth_ = 0;
  // The first frame stands for no op. Ops that are too deep share the last.
  std::array<Frame, 64> frames_{};
};

}  // namespace tfprof::collector::torch

#endif  // TFPROF_COLLECTOR_SOURCES_TORCH_OP_STACK_H_
