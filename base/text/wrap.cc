#include "base/text/wrap.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace tfprof {

std::string Wrap(absl::string_view text, std::size_t width) {
  std::vector<absl::string_view> lines;
  for (absl::string_view rest : absl::StrSplit(text, '\n')) {
    const bool is_prose = !absl::StartsWith(rest, " ");
    while (is_prose && rest.size() > width) {
      std::size_t end = rest.rfind(' ', width);
      if (end == absl::string_view::npos) end = rest.find(' ');
      if (end == absl::string_view::npos) break;
      lines.push_back(rest.substr(0, end));
      rest.remove_prefix(end + 1);
    }
    lines.push_back(rest);
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace tfprof
