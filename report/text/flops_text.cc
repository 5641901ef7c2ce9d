#include "report/text/flops_text.h"

#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/wording/product_text.h"
#include "analysis/wording/wording.h"
#include "report/text/text_report.h"

namespace tfprof::report {
namespace {

// However small the share is, it shows a digit.
std::string PeakShareText(double share) {
  const double percent = 100 * share;
  if (percent <= 0 || percent >= 0.1) return analysis::ShareText(share, 1);
  return absl::StrFormat(
      "%.*f%%", static_cast<int>(std::ceil(-std::log10(percent))), percent);
}

}  // namespace

void AddHardwareUse(const summary::Summary& summary, analysis::Lines& lines) {
  const summary::Analysis& job = summary.analysis();
  if (!job.has_flops_per_step()) {
    if (job.has_no_utilisation())
      lines.push_back(absl::StrCat("FLOPs are not counted, because ",
                                   job.no_utilisation(), "."));
    return;
  }
  const bool has_steps = job.step_seconds() > 0;
  std::string line = absl::StrCat(
      "matrix products and convolutions come to ",
      analysis::FlopsText(job.flops_per_step()), has_steps ? " per step" : "",
      summary.ranks_size() > 1 ? " on each rank" : "");
  if (has_steps) {
    absl::StrAppend(
        &line, ", or ",
        analysis::FlopRateText(job.flops_per_step() / job.step_seconds()));
  }
  if (job.has_model_flops_utilisation()) {
    absl::StrAppend(&line, ". Each GPU runs at ",
                    PeakShareText(job.model_flops_utilisation()),
                    " of its peak speed, which is ",
                    analysis::FlopRateText(job.peak_flops_per_second()),
                    " for the number types in use");
  } else if (job.has_no_utilisation()) {
    absl::StrAppend(
        &line, ". That cannot be compared with the GPU's peak speed, because ",
        job.no_utilisation());
  }
  lines.push_back(line + ".");
}

void AddProductTable(const summary::Summary& summary, std::size_t max_rows,
                     analysis::Lines& lines) {
  std::vector<analysis::Lines> rows = {{"time", "calls", "FLOPs", "rate",
                                        "of peak", "device", "type", "shape",
                                        "longest in"}};
  for (const summary::Product& each : summary.analysis().products()) {
    if (rows.size() > max_rows) break;
    rows.push_back(
        {analysis::DurationText(each.seconds()),
         absl::StrFormat("%.4g", each.calls()),
         analysis::FlopsText(each.flops()),
         each.has_flops_per_second()
             ? analysis::FlopRateText(each.flops_per_second())
             : "-",
         each.has_share_of_peak() ? PeakShareText(each.share_of_peak()) : "-",
         each.device(), each.type(), each.shape(),
         each.has_layer() ? each.layer() : each.op()});
  }
  if (rows.size() == 1) return;
  AddSection(
      summary.analysis().step_seconds() > 0 ? "Products, per step" : "Products",
      analysis::TextTable(rows, 4),
      {"Each row is one shape of matrix product, convolution or attention."},
      lines);
}

}  // namespace tfprof::report
