#include "analysis/summary/summarise_flops.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/wording/product_text.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

bool HasAllFlops(const Rank& rank) {
  return rank.has_split() && !rank.hardware.lacks_shapes();
}

// Empty if the rank has one.
std::string WhyNoUtilisation(const Rank& rank) {
  const HardwareUse& use = rank.hardware;
  if (!rank.has_split()) return rank.unrecorded;
  if (use.lacks_shapes()) {
    return absl::StrCat("the profile has no shapes for ",
                        ShareText(use.uncounted_share, 1),
                        " of the time in matrix products");
  }
  if (use.gpu_flops == 0) return "no matrix products were recorded on the GPU";
  if (use.peaks == nullptr) {
    const std::string name =
        use.sums.gpus().empty() ? "" : ValidUtf8(use.sums.gpus(0).name());
    return name.empty() ? "the profile does not name the GPU"
                        : absl::StrCat("the peak of ", name, " is unknown");
  }
  return use.peak_seconds ? "" : "the peak for the products' type is unknown";
}

void AddUtilisation(const Profile& profile, summary::Analysis& analysis) {
  // Several ranks can share a GPU.
  std::set<std::pair<std::string, std::uint32_t>> gpus;
  double flops = 0;
  double peak_seconds = 0;
  for (const Rank& rank : profile.ranks) {
    if (rank.has_marks != profile.has_steps ||
        (!rank.uses_gpu && !rank.hardware.lacks_shapes()))
      continue;
    if (const std::string reason = WhyNoUtilisation(rank); !reason.empty())
      return analysis.set_no_utilisation(reason);
    for (const auto& gpu : rank.hardware.sums.gpus())
      gpus.emplace(rank.host, gpu.index());
    flops += rank.hardware.gpu_flops;
    peak_seconds += rank.hardware.peak_seconds.value_or(0);
  }
  if (gpus.empty() || profile.step_seconds <= 0) return;
  analysis.set_peak_flops_per_second(std::round(flops / peak_seconds));
  analysis.set_model_flops_utilisation(Rounded(
      peak_seconds / static_cast<double>(gpus.size()) / profile.step_seconds));
}

}  // namespace

void AddFlopsToRank(const Rank& rank, summary::Rank& entry) {
  const HardwareUse& use = rank.hardware;
  if (!HasAllFlops(rank) || use.flops == 0) return;
  entry.set_flops_per_step(RoundedFlops(use.flops));
  if (use.peak_seconds && rank.step_seconds() > 0) {
    entry.set_model_flops_utilisation(Rounded(
        *use.peak_seconds / use.sums.gpus_size() / rank.step_seconds()));
  }
}

double RoundedFlops(double flops) {
  return flops < 100 ? Rounded(flops) : std::round(flops);
}

std::optional<double> FlopRateOf(const Row& row, const Profile& profile) {
  if (row.flops <= 0 || row.total_seconds() <= 0 || !profile.has_split)
    return std::nullopt;
  return std::round(row.flops / row.total_seconds());
}

std::vector<summary::Product> ProductRows(const Profile& profile,
                                          std::size_t most) {
  std::vector<summary::Product> entries;
  for (const auto& [products, peak_seconds] : profile.products.Rows()) {
    if (entries.size() == most || !profile.has_split) break;
    const Product one = ProductOf(products);
    summary::Product& entry = entries.emplace_back();
    entry.set_form(NameOf(one.form));
    entry.set_type(NameOf(one.type));
    entry.set_shape(ShapeText(products));
    entry.set_device(
        NameOf(products.is_on_gpu() ? Device::kGpu : Device::kCpu));
    entry.set_op(ValidUtf8(products.op()));
    if (!products.layer().empty()) entry.set_layer(ValidUtf8(products.layer()));
    entry.set_calls(Rounded(products.calls()));
    entry.set_flops(RoundedFlops(products.flops()));
    entry.set_seconds(Rounded(products.seconds()));
    if (products.seconds() <= 0) continue;
    entry.set_flops_per_second(
        std::round(products.flops() / products.seconds()));
    if (peak_seconds)
      entry.set_share_of_peak(Rounded(*peak_seconds / products.seconds()));
  }
  return entries;
}

void SummariseFlops(const Profile& profile, summary::Analysis& analysis) {
  constexpr std::size_t kMostProducts = 100;
  double ranks = 0;
  double flops = 0;
  bool has_all = true;
  for (const Rank& rank : profile.ranks) {
    if (rank.has_marks != profile.has_steps) continue;
    ++ranks;
    flops += rank.hardware.flops;
    has_all = has_all && HasAllFlops(rank);
  }
  if (flops > 0 && has_all)
    analysis.set_flops_per_step(RoundedFlops(flops / ranks));
  AddUtilisation(profile, analysis);
  for (summary::Product& entry : ProductRows(profile, kMostProducts))
    *analysis.add_products() = std::move(entry);
}

}  // namespace tfprof::analysis
