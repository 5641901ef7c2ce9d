#include "report/text/memory_text.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/wording/places.h"
#include "analysis/wording/wording.h"
#include "report/text/text_report.h"
#include "report/text/verdict_text.h"

namespace tfprof::report {
namespace {

using Holders = google::protobuf::RepeatedPtrField<summary::MemoryHolder>;

std::string HolderText(const summary::MemoryHolder& holder) {
  return holder.has_file() ? absl::StrCat(holder.file(), ":", holder.line(),
                                          ", in ", holder.function())
                           : holder.name();
}

}  // namespace

void AddMemoryHolders(const summary::Summary& summary, std::size_t max_rows,
                      analysis::Lines& lines) {
  for (const summary::MemoryPeak& peak : summary.analysis().memory()) {
    const auto total = static_cast<double>(peak.bytes());
    std::vector<analysis::Lines> rows = {{"size", "share", "by", "holder"}};
    const auto add = [&](std::uint64_t bytes, const char* by,
                         std::string name) {
      const auto size = static_cast<double>(bytes);
      rows.push_back({analysis::BytesText(size),
                      analysis::ShareText(size, total), by, std::move(name)});
    };
    const auto add_all = [&](const char* by, const Holders& holders) {
      std::size_t count = 0;
      for (const summary::MemoryHolder& holder : holders) {
        if (count++ < max_rows) add(holder.bytes(), by, HolderText(holder));
      }
    };
    add_all("line", peak.lines());
    add_all("layer", peak.layers());
    add_all("op", peak.ops());
    if (peak.older_bytes() > peak.bytes() / 100)
      add(peak.older_bytes(), "age", "allocated before the profiled steps");
    AddSection(
        absl::StrCat(
            "Memory in ", peak.allocator(),
            peak.out_of_memory() ? " as it ran out: " : " at its peak: ",
            analysis::BytesText(total),
            NamesRanks(summary) ? absl::StrCat(" on rank ", peak.rank()) : "",
            peak.step() > 0 ? absl::StrCat(" in step ", peak.step()) : ""),
        analysis::TextTable(rows, 2), {}, lines);
  }
}

}  // namespace tfprof::report
