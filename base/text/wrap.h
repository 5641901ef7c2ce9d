// Breaks prose into lines.

#ifndef TFPROF_BASE_TEXT_WRAP_H_
#define TFPROF_BASE_TEXT_WRAP_H_

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace tfprof {

// A terminal of 80 columns has this much room for the prose of `--help`, and
// for the text beside an option.
inline constexpr std::size_t kHelpWidth = 79;
inline constexpr std::size_t kOptionHelpWidth = 49;

// Breaks each line that is longer than `width` at its spaces. An indented line,
// such as a command to copy, stays whole.
std::string Wrap(absl::string_view text, std::size_t width);

}  // namespace tfprof

#endif  // TFPROF_BASE_TEXT_WRAP_H_
