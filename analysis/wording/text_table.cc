#include "analysis/wording/text_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/text/text.h"

namespace tfprof::analysis {

Lines TextTable(const std::vector<Lines>& rows, std::size_t text_columns) {
  constexpr std::size_t kMaxCellBytes = 100;
  std::vector<std::size_t> widths(rows.front().size());
  for (const Lines& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] =
          std::max(widths[i], std::min(row[i].size(), kMaxCellBytes + 3));
  }
  Lines lines;
  for (const Lines& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell =
          row[i].size() > kMaxCellBytes
              ? absl::StrCat(row[i].substr(0, kMaxCellBytes), "...")
              : row[i];
      const std::string padding(widths[i] - cell.size(), ' ');
      line += "  ";
      line += i + text_columns < row.size() ? padding + cell : cell + padding;
    }
    lines.push_back(ValidUtf8(line.substr(0, line.find_last_not_of(' ') + 1)));
  }
  return lines;
}

}  // namespace tfprof::analysis
