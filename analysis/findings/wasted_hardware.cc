// What keeps a busy GPU far from its peak.

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/findings/findings.h"
#include "analysis/wording/product_text.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

// What some products cost one rank in a step, on each of its GPUs.
struct Waste {
  const Rank* rank = nullptr;
  double seconds = 0;
  digest::Products products;
  double usual_rate = 0;  // That of their aligned like, in FLOP/s.
};

// Of the median rank with a GPU, if that loses at least `share` of a step.
template <typename Measure>
std::optional<Waste> TypicalWaste(const Profile& profile, double share,
                                  const Measure& measure) {
  std::vector<Waste> all;
  for (const Rank& rank : profile.ranks) {
    if (rank.hardware.sums.gpus().empty()) continue;
    Waste& waste = all.emplace_back(measure(rank));
    waste.rank = &rank;
    waste.seconds /= rank.hardware.sums.gpus_size();
  }
  if (all.empty()) return std::nullopt;
  std::ranges::stable_sort(all, {}, &Waste::seconds);
  const Waste& median = all[all.size() / 2];
  if (median.seconds < share * profile.step_seconds) return std::nullopt;
  return median;
}

// Quicker kernels gain nothing while the GPU waits for their launches.
bool WouldGainFromTensorCores(const Rank& rank) {
  constexpr double kLaunchBound = 0.15;
  return rank.hardware.peaks != nullptr &&
         rank.hardware.peaks->has_tensor_cores() &&
         rank.MeanOf([](const Step& step) { return step.launch_gap_seconds; }) <
             kLaunchBound * rank.step_seconds();
}

bool UsesTensorCores(const digest::Products& products, const GpuPeaks& peaks) {
  return ProductOf(products).type != NumberType::kFloat32 ||
         (peaks.tensor_float32 > 0 && !products.skip_tensor_cores());
}

Waste InPlainFloat32(const Rank& rank) {
  Waste waste;
  if (!WouldGainFromTensorCores(rank)) return waste;
  for (const digest::Products& each : rank.hardware.sums.by_class()) {
    if (each.is_on_gpu() && each.are_large() &&
        !UsesTensorCores(each, *rank.hardware.peaks))
      AddProducts(each, waste.products);
  }
  // The peaks promise more, but casts take their time too.
  waste.seconds = waste.products.seconds() / 2;
  return waste;
}

double RateOf(const digest::Products& products) {
  return products.seconds() > 0 ? products.flops() / products.seconds() : 0;
}

// Of the type in which unaligned products lose most.
Waste InUnalignedSizes(const Rank& rank) {
  constexpr double kSlower = 2.0 / 3;
  // A job with no aligned products to compare with could expect this much.
  constexpr double kUsualShareOfPeak = 0.4;
  Waste worst;
  if (!WouldGainFromTensorCores(rank)) return worst;
  const GpuPeaks& peaks = *rank.hardware.peaks;
  for (const NumberType type :
       {NumberType::kFloat32, NumberType::kFloat16, NumberType::kBFloat16}) {
    if (type == NumberType::kBFloat16 && peaks.bfloat16 == 0) continue;
    digest::Products aligned;
    Waste waste;
    for (const digest::Products& each : rank.hardware.sums.by_class()) {
      if (each.is_on_gpu() && each.are_large() &&
          ProductOf(each).type == type && UsesTensorCores(each, peaks))
        AddProducts(each,
                    each.unaligned_size() != 0 ? waste.products : aligned);
    }
    waste.usual_rate = aligned.seconds() > 0
                           ? RateOf(aligned)
                           : kUsualShareOfPeak * peaks.For(type, false);
    if (RateOf(waste.products) >= kSlower * waste.usual_rate) continue;
    waste.seconds =
        waste.products.seconds() - waste.products.flops() / waste.usual_rate;
    if (waste.seconds > worst.seconds) worst = waste;
  }
  return worst;
}

// A copy that kernels hide is not in the step's input.
Waste InPageableCopies(const Rank& rank) {
  const double input_seconds =
      rank.MeanOf([](const Step& step) { return step.phases[kInput]; });
  return {.seconds = std::min(rank.hardware.sums.pageable_seconds(),
                              input_seconds * rank.hardware.sums.gpus_size())};
}

std::string TimeAndRateText(const Waste& waste) {
  return absl::StrCat("They take ",
                      DurationText(waste.products.seconds() /
                                   waste.rank->hardware.sums.gpus_size()),
                      " per step at ", FlopRateText(RateOf(waste.products)));
}

std::string LongestText(const digest::Products& products) {
  const std::string& place =
      products.layer().empty() ? products.op() : products.layer();
  return ValidUtf8(absl::StrCat("The one that takes longest is ",
                                ShapeText(products),
                                place.empty() ? "" : ", in ", place, "."));
}

void ReportPlainFloat32(const Waste& waste, summary::Finding& finding) {
  const GpuPeaks& peaks = *waste.rank->hardware.peaks;
  finding.set_text(
      "Idle tensor cores: large matrix products and convolutions run in plain "
      "float32.");
  finding.set_evidence(absl::StrCat(
      TimeAndRateText(waste), ", while this GPU's tensor cores can reach ",
      FlopRateText(peaks.For(NumberType::kFloat16, false)),
      " with 16-bit numbers. The estimate assumes that they would run twice as "
      "fast. ",
      LongestText(waste.products)));
  finding.set_advice(
      peaks.tensor_float32 > 0
          ? "If the model can tolerate lower precision, allow TF32 "
            "(`torch.set_float32_matmul_precision(\"high\")`; it is the "
            "default in TensorFlow and JAX), or train in bfloat16 "
            "(`torch.autocast`, Keras's `mixed_bfloat16`, a Flax layer's "
            "`dtype`)."
          : "If the model can tolerate lower precision, train in float16 with "
            "loss scaling (`torch.autocast` and `GradScaler`, Keras's "
            "`mixed_float16`, a Flax layer's `dtype`). This GPU's tensor cores "
            "support neither bfloat16 nor TF32.");
}

void ReportUnalignedSizes(const Waste& waste, summary::Finding& finding) {
  const Product longest = ProductOf(waste.products);
  const std::uint64_t size = longest.unaligned_size;
  const std::uint64_t alignment = AlignmentOf(longest.type);
  finding.set_text(absl::StrCat("Unaligned sizes: ", NameOf(longest.type),
                                " matrix products are slow, because one of "
                                "their sizes is not a multiple of ",
                                alignment, "."));
  finding.set_evidence(absl::StrCat(
      TimeAndRateText(waste), ", while aligned ones reach about ",
      FlopRateText(waste.usual_rate), ". ", LongestText(waste.products)));
  finding.set_advice(absl::StrCat(
      "Pad the size ", size, " to ", size - size % alignment + alignment,
      ", or to a multiple of 64. Such a size is usually a vocabulary's size, a "
      "layer's width or a sequence's length."));
}

void ReportPageableCopies(const Waste& waste, summary::Finding& finding) {
  const digest::HardwareUse& sums = waste.rank->hardware.sums;
  finding.set_text(
      "Copies from pageable memory: the GPU waits while data is copied to it.");
  finding.set_evidence(
      absl::StrFormat("These copies move %.1f MB per step, at %.1f GB/s.",
                      sums.pageable_bytes() / 1e6,
                      sums.pageable_bytes() / sums.pageable_seconds() / 1e9));
  finding.set_advice(
      "Pin the batches in memory and copy them ahead of time. In PyTorch, use "
      "`pin_memory=True` with `.to(device, non_blocking=True)`. In tf.data, "
      "use `prefetch_to_device`. You can also send a smaller type, such as "
      "uint8 images.");
}

}  // namespace

void FindWastedHardware(const Profile& profile, Findings& findings) {
  struct Check {
    const char* kind;
    Phase phase;
    double least_share;
    Waste (*measure)(const Rank&);
    void (*report)(const Waste&, summary::Finding&);
  };
  constexpr auto kChecks = std::to_array<Check>(
      {{"idle_tensor_cores", kCompute, 0.1, InPlainFloat32, ReportPlainFloat32},
       {"unaligned_sizes", kCompute, 0.05, InUnalignedSizes,
        ReportUnalignedSizes},
       {"pageable_copies", kInput, 0.05, InPageableCopies,
        ReportPageableCopies}});
  for (const Check& check : kChecks) {
    const std::optional<Waste> waste =
        TypicalWaste(profile, check.least_share, check.measure);
    if (!waste) continue;
    summary::Finding& finding = findings.emplace_back(
        NewFinding(check.kind, waste->seconds, OnlyRank(profile)));
    finding.set_phase(WordsFor(check.phase).key);
    check.report(*waste, finding);
  }
}

}  // namespace tfprof::analysis
