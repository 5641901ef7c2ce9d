// What holds the input up, and which remedies the script has yet to try.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "analysis/findings/causes.h"
#include "analysis/wording/places.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::analysis {
namespace {

using Sentences = std::vector<std::string>;

// Above this share, the cores are taken to have nothing to spare.
constexpr double kFull = 0.75;
// A worker that uses less of a core mostly waits, as for storage.
constexpr double kMostlyWaits = 0.5;

// One rank's share of the cores, and how many of them are busy.
struct Cores {
  double count;
  double busy;
  // The factor by which loading must be quicker to keep up.
  double needed_speedup;
  const char* owner;  // "the rank" or "the job".

  bool are_full() const { return busy >= kFull * count; }
  std::string Text() const {
    if (busy < 0.05 * count)
      return absl::StrCat(owner, " hardly uses its core",
                          count == 1 ? "" : "s");
    return absl::StrFormat("%s uses %.2g of its %.3g core%s", owner,
                           std::min(std::round(busy * 10) / 10, count), count,
                           count == 1 ? "" : "s");
  }
  // So many workers keep up, or fill the cores if `workers` use `used` of them.
  std::uint32_t Enough(std::uint32_t workers, double used) const {
    const double fitting =
        workers * (1 + (count - busy) / std::max(used, 0.01));
    return std::max(workers + 1,
                    static_cast<std::uint32_t>(std::clamp(
                        std::min(std::ceil(workers * needed_speedup), fitting),
                        0.0, 1024.0)));
  }
};

std::optional<Cores> CoresOf(const Profile& profile, const Rank& rank) {
  constexpr double kMostSpeedup = 4;
  if (!rank.causes.has_core_use()) return std::nullopt;
  const digest::CoreUse& use = rank.causes.core_use();
  const auto sharers =
      std::ranges::count_if(profile.ranks, [&](const Rank& each) {
        return each.host == rank.host &&
               each.causes.core_use().cores_id() == use.cores_id();
      });
  const double count = use.cores() / static_cast<double>(sharers);
  const double training = 1 - rank.MeanOf([](const Step& step) {
    return step.phases[kInput];
  }) / std::max(rank.step_seconds(), 1e-9);
  // While training waits for worker processes, its threads can only be
  // spinning.
  const double own =
      use.workers() > 0 ? std::min(use.own(), count * training) : use.own();
  return Cores{count, own + use.workers(),
               1 / std::max(training, 1 / kMostSpeedup),
               NamesRanks(profile) ? "the rank" : "the job"};
}

std::string WouldNotHelp(const char* remedy, const Cores& cores) {
  return absl::StrCat(remedy, " would not help, because ", cores.Text(),
                      ". Make the loading cheaper, or ask for more cores, for "
                      "example with Slurm's `--cpus-per-task`.");
}

// For loading that is done in turn with training.
bool CouldOverlap(const Cores& cores) {
  return cores.count >= 1.5 || !cores.are_full();
}

void AdviseOnLoader(const Rank& rank, const Cores& cores, Sentences& advice) {
  const digest::Loader& loader = rank.causes.loader();
  const bool is_torch = loader.kind() == "DataLoader";
  const digest::CoreUse& use = rank.causes.core_use();
  const std::uint32_t workers = loader.workers();
  const double used = is_torch ? use.workers() : use.own();
  if (workers == 0 && CouldOverlap(cores)) {
    advice.push_back(absl::StrFormat(
        "Workers would help, because the %s has none and %s. Set `%s=%d`.",
        NameText(loader.kind()), cores.Text(),
        is_torch ? "num_workers" : "workers",
        static_cast<int>(std::clamp(std::ceil(cores.count) - 1, 2.0, 8.0))));
  } else if (workers == 0 || cores.are_full()) {
    advice.push_back(
        WouldNotHelp(workers == 0 ? "Workers" : "More workers", cores));
  } else if (!loader.has_processes() && use.own() >= kFull) {
    advice.push_back(absl::StrCat(
        "More threads would help only if the loading code releases Python's "
        "GIL. Set `use_multiprocessing=True` instead, because ",
        cores.Text(), "."));
  } else if (!is_torch && loader.has_processes()) {
    // The CPU time of Keras's processes is not known.
    advice.push_back(absl::StrFormat(
        "%s has %s and %.3g cores, so more workers would %s.",
        Capitalised(cores.owner), Count(workers, "worker"), cores.count,
        workers + 1 <= cores.count ? "help" : "help only if they mostly wait"));
  } else {
    advice.push_back(absl::StrCat("More workers would help, because ",
                                  cores.Text(), ". Raise their number from ",
                                  workers, " to ", cores.Enough(workers, used),
                                  "."));
    if (used < kMostlyWaits * workers) {
      advice.emplace_back(
          "The workers spend most of their time waiting. If they wait for the "
          "storage, copy the data to the node's own disk.");
    }
  }
  if (loader.starts() > 0 && !loader.keeps_workers()) {
    advice.emplace_back(
        "The workers are restarted in every epoch. Set "
        "`persistent_workers=True` to keep them.");
  }
  if (is_torch && rank.uses_gpu && !loader.pins_memory())
    advice.emplace_back(
        "Set `pin_memory=True` to speed up the copies to the GPU.");
}

bool RunsPython(const digest::SlowStage& stage) {
  return absl::StrContains(stage.op(), "PyFunc") || stage.kind() == "Generator";
}

// Empty for a stage that cannot work on several elements at a time.
std::string HowToRunInParallel(const digest::SlowStage& stage) {
  const std::string& kind = stage.kind();
  if (stage.is_interleaved())
    return "Pass `num_parallel_calls=tf.data.AUTOTUNE` to the `interleave` "
           "that reads it.";
  if (kind == "Map" || kind == "Interleave" || absl::EndsWith(kind, "Batch"))
    return "Pass `num_parallel_calls=tf.data.AUTOTUNE` to it.";
  if (kind == "Generator" || kind == "FlatMap" || kind == "TFRecord" ||
      kind == "TextLine" || kind == "FixedLengthRecord")
    return "Read several shards at a time, in a parallel `interleave`.";
  return "";
}

void AdviseOnCalls(const digest::SlowStage& stage, const Cores& cores,
                   Sentences& advice) {
  const bool is_parallel =
      stage.parallelism() > 0 || stage.asks_for_parallel_calls();
  const std::string how = HowToRunInParallel(stage);
  if (!is_parallel && how.empty()) return;
  const char* const remedy = is_parallel ? "More parallel calls of that stage"
                                         : "Running that stage in parallel";
  const std::uint32_t calls = std::max(stage.parallelism(), 1U);
  if (cores.are_full()) return advice.push_back(WouldNotHelp(remedy, cores));
  if (RunsPython(stage) && cores.busy >= kFull) {
    return advice.push_back(absl::StrCat(
        remedy,
        " would help only if its Python code releases the GIL, although ",
        cores.Text(), ". Rewrite the stage with TensorFlow's ops."));
  }
  advice.push_back(
      absl::StrCat(remedy, " would help, because ", cores.Text(), "."));
  if (!is_parallel) return advice.push_back(how);
  if (stage.parallelism() == 0) return;
  const std::uint32_t enough = cores.Enough(calls, cores.busy);
  advice.push_back(absl::StrCat(
      stage.is_autotuned()     ? "Autotuning has chosen "
      : stage.is_interleaved() ? "Its `interleave` makes "
                               : "It makes ",
      Count(calls, "call"), " at a time. Ask for ", enough,
      stage.pool_threads() > 0 && stage.pool_threads() < enough
          ? absl::StrCat(", and raise the pipeline's option "
                         "`threading.private_threadpool_size` from ",
                         stage.pool_threads(), " to match")
          : "",
      "."));
}

void ExplainStage(const digest::SlowStage& stage, summary::Finding& finding) {
  std::string& evidence = *finding.mutable_evidence();
  absl::StrAppend(&evidence, " ", ShareText(stage.share(), 1),
                  " of the wait is for tf.data's ", NameText(stage.kind()),
                  " stage");
  if (!stage.name().empty())
    absl::StrAppend(&evidence, " `", NameText(stage.name()), "`");
  if (!stage.made_at().file().empty())
    absl::StrAppend(&evidence, " (", PlaceText(stage.made_at()), ")");
  if (!stage.function().empty()) {
    absl::StrAppend(&evidence, ", which calls `", NameText(stage.function()),
                    "` (", PlaceText(stage.definition()), ")");
  }
  absl::StrAppend(&evidence, ".");
  // Only samples can tell which line of a Python function is the slow one.
  if (RunsPython(stage) && finding.has_source() &&
      finding.source().thread() != trace::KeyOf(trace::Role::kTraining))
    return;
  const std::string in_op = absl::StrCat(
      "Most of that stage's time is in the op ", NameText(stage.op()), " of");
  if (!SetSource(stage.op_place(), in_op, finding) &&
      !SetSource(stage.definition(), "Its function is defined in", finding))
    SetSource(stage.made_at(), "That stage is made in", finding);
}

// The script has no stages that it could change.
void ExplainArrays(const digest::SlowStage& stage, summary::Finding& finding,
                   Sentences& advice) {
  absl::StrAppend(finding.mutable_evidence(), " ", ShareText(stage.share(), 1),
                  " of the wait is for Keras to copy each batch out of the "
                  "arrays that `fit` was given.");
  SetSource(stage.made_at(), "The arrays are passed in", finding);
  advice.emplace_back(
      "Keep the arrays in a smaller type, such as uint8 for images. Give "
      "`keras.Input` that `dtype` too, and convert the data inside the model.");
}

void AdviseOnPipeline(const digest::SlowStage& stage,
                      const std::optional<Cores>& cores, Sentences& advice) {
  if (cores) AdviseOnCalls(stage, *cores, advice);
  if (!stage.has_prefetch())
    advice.emplace_back("End the pipeline with `prefetch(tf.data.AUTOTUNE)`.");
  // A cache of batches would give the same batches in every epoch.
  if (!stage.has_cache() && stage.kind() != "Shuffle" &&
      !absl::EndsWith(stage.kind(), "Batch")) {
    advice.emplace_back(
        "If the stage gives the same results in every epoch, put `cache()` "
        "after it, and `shuffle` and `repeat` only after the cache.");
  }
  if (advice.empty()) advice.emplace_back("Make that stage cheaper.");
}

}  // namespace

void ExplainInput(const Profile& profile, const Rank& rank,
                  summary::Finding& finding) {
  // Steps that stand out, or ranks that take turns, have other remedies.
  const bool is_steady =
      finding.kind() != "outlier_steps" && finding.kind() != "moving_straggler";
  const std::optional<Cores> cores = CoresOf(profile, rank);
  const digest::Causes& causes = rank.causes;
  Sentences advice;
  // Keras feeds a loader's batches through a pipeline of its own.
  if (causes.has_loader() && cores &&
      (!causes.has_slow_stage() || causes.slow_stage().kind() == "Generator")) {
    AdviseOnLoader(rank, *cores, advice);
  } else if (causes.slow_stage().reads_arrays()) {
    ExplainArrays(causes.slow_stage(), finding, advice);
  } else if (causes.has_slow_stage()) {
    ExplainStage(causes.slow_stage(), finding);
    AdviseOnPipeline(causes.slow_stage(), cores, advice);
  } else if (cores && !cores->are_full()) {
    advice.push_back(absl::StrCat(
        "Loading in more threads or processes would help, because ",
        cores->Text(), "."));
  } else if (cores) {
    advice.push_back(WouldNotHelp("More workers", *cores));
  }
  if (advice.empty() || !is_steady) return;
  if (finding.kind() != "input_bound") {
    advice.insert(advice.begin(),
                  "Check whether that rank has more data to load than the "
                  "others, or a slower path to the storage.");
  }
  finding.set_advice(absl::StrJoin(advice, " "));
}

}  // namespace tfprof::analysis
