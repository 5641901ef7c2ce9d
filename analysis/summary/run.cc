#include "analysis/summary/run.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "analysis/digest/host_digest.h"
#include "analysis/findings/causes.h"
#include "analysis/findings/findings.h"
#include "analysis/findings/throttling.h"
#include "analysis/job/unseen_gpu.h"
#include "analysis/matching/matching.h"
#include "analysis/summary/summarise.h"
#include "analysis/summary/summary_json.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "trace/link/stored/open_trace.h"
#include "trace/model/plausible.h"
#include "trace/read/xspace/space_file.h"

namespace tfprof::analysis {
namespace {

// Where tfprof's own tracing has failed, a warning already gives the cause.
void WarnOfUnseenGpus(summary::Summary& summary) {
  std::set<std::uint32_t> ranks;
  for (const summary::Rank& rank : summary.ranks()) {
    if (rank.gpu().unseen()) ranks.insert(rank.rank());
  }
  if (ranks.empty() ||
      std::ranges::any_of(summary.warnings(), [](const std::string& text) {
        return absl::StrContains(text, "GPU events are missing");
      }))
    return;
  summary.add_warnings(absl::StrCat(
      RanksText(ranks),
      ": GPU events are missing: tfprof cannot trace this GPU, and no "
      "framework's profiler gave any. Run `tfprof doctor` on that node."));
}

class RunMerger {
 public:
  RunMerger(summary::Summary known, StepBudget budget)
      : run_{std::move(known)},
        is_foreign_(run_.summary.format() == 0),
        budget_(budget) {
    run_.profile.ranks.reserve(run_.summary.ranks_size());
    for (const summary::Rank& rank : run_.summary.ranks())
      known_ranks_[rank.rank()] = &rank;
  }

  void Add(const Path& file, const absl::StatusOr<digest::HostDigest>& digest) {
    const absl::Status status =
        digest.ok() ? AddHost(file, *digest) : digest.status();
    if (!status.ok()) run_.troubles.push_back(TroubleText(file, status));
  }

  Run Finish() && {
    summary::Summary& summary = run_.summary;
    JoinSteps(run_.profile);
    MatchExchanges(ClockError(), run_.profile);
    if (is_foreign_) DescribeForeignRun();
    WarnOfUnseenGpus(summary);
    NameClockedGpus(summary, run_.profile);
    for (const std::string& trouble : run_.troubles)
      summary.add_warnings(trouble);
    summary.set_complete(summary.warnings().empty() &&
                         (is_foreign_ || summary.complete()));
    run_.origin_unix_ns = origin_unix_ns_;
    Conclude();
    return std::move(run_);
  }

 private:
  void Conclude() {
    Profile& profile = run_.profile;
    const std::unique_ptr<Replay> replay = Replay::Of(profile);
    const auto summarise = [&](WhatIf* what_if) {
      for (Rank& rank : profile.ranks) EstimateOtherSteps(rank);
      Findings findings = Find(profile, what_if);
      AddCauses(profile, findings);
      Summarise(profile, replay.get(), findings, run_.summary);
    };
    if (replay == nullptr) return summarise(nullptr);
    const Peers peers(*replay);
    ChargeLatenessToItsStart(*replay, peers, profile);
    WhatIf what_if(*replay, peers);
    summarise(&what_if);
    if (replay->can_predict()) run_.critical_path = replay->critical_path();
  }

  absl::Status AddHost(const Path& file, const digest::HostDigest& digest) {
    for (const digest::RankDigest& each : digest.ranks()) {
      if (numbers_.insert(each.rank()).second) continue;
      return absl::AlreadyExistsError(
          absl::StrCat("has rank ", each.rank(), ", as another file does"));
    }
    // Files that TensorFlow or JAX wrote each count time from their own start.
    std::int64_t shift_ns = 0;
    if (digest.has_start_unix_ns()) {
      origin_unix_ns_ = origin_unix_ns_.value_or(digest.start_unix_ns());
      shift_ns =
          trace::PlausibleSpanNs(digest.start_unix_ns() - *origin_unix_ns_);
    }
    for (const digest::RankDigest& each : digest.ranks()) {
      Rank& rank = AddRank(each, shift_ns, run_.profile);
      rank.host = digest.host();
      AddWhatIsKnown(each, rank);
      budget_.FitLastRank(run_.profile);
    }
    if (digest.has_graph() && run_.profile.graph.empty()) {
      if (const auto space = trace::SpaceFile::Open(file); space.ok())
        run_.profile.graph = space->ReadGraph();
    }
    if (!is_foreign_) return absl::OkStatus();
    summary::Host& host = *run_.summary.add_hosts();
    host.set_name(digest.host());
    host.set_file(ValidUtf8(file.filename().string()));
    for (const std::string& warning : digest.warnings()) {
      const absl::string_view text = absl::StripPrefix(warning, "tfprof: ");
      if (warnings_.emplace(text).second)
        run_.summary.add_warnings(std::string(text));
    }
    return absl::OkStatus();
  }

  void AddWhatIsKnown(const digest::RankDigest& digest, Rank& rank) const {
    const auto found = known_ranks_.find(rank.number);
    if (found == known_ranks_.end()) return;
    const summary::Rank& known = *found->second;
    rank.buffers_events = known.capture_path() == "public";
    // Neither a script's annotations nor the calls that queue a framework's
    // work make up for its ops.
    if (rank.unrecorded != kGpuWasNotSeen && digest.ops().empty() &&
        !rank.uses_gpu && known.framework() != "python" &&
        known.capture_path() != "native")
      rank.unrecorded = "no ops were recorded";
    constexpr std::uint64_t kEventsForEachLoss = 20;
    if (known.lost_events() > known.events() / kEventsForEachLoss)
      rank.unrecorded = "too many events were lost";
    if (known.gpu().unseen()) rank.unrecorded = kGpuWasNotSeen;
  }

  // Returns the largest error between any two hosts' clocks.
  std::optional<std::int64_t> ClockError() const {
    if (run_.summary.hosts_size() == 1) return 0;
    std::int64_t bound_ns = 0;
    for (const summary::Host& host : run_.summary.hosts()) {
      if (!host.clock().has_error_bound_ns()) return std::nullopt;
      bound_ns = std::max(
          bound_ns, std::min(host.clock().error_bound_ns(), INT64_MAX / 16));
    }
    return 2 * bound_ns;
  }

  void DescribeForeignRun() {
    summary::Summary& summary = run_.summary;
    const Profile& profile = run_.profile;
    summary.set_format(kSummaryFormat);
    summary.set_tfprof_version(TFPROF_VERSION);
    summary.set_time_origin_unix_ns(origin_unix_ns_.value_or(0));
    summary::Steps& steps = *summary.mutable_steps();
    if (profile.has_steps) {
      const auto& [last, step] = *profile.steps.rbegin();
      steps.set_first(profile.steps.begin()->first);
      steps.set_last(last + step.members.front().step->count - 1);
    } else {
      summary.add_notes(
          "this profile has no step markers, so figures are for all of it, and "
          "there are no findings. Run the script under tfprof-agent, which "
          "marks the steps.");
    }
    if (summary.hosts_size() > 1) {
      summary.add_notes(
          "the hosts' clocks were not aligned, so ranks are compared by how "
          "long they spent in each collective.");
    }
    for (const Rank& rank : profile.ranks) {
      summary::Rank& entry = *summary.add_ranks();
      entry.set_rank(rank.number);
      entry.set_host(rank.host);
      entry.set_events(rank.events);
      if (rank.uses_gpu) {
        entry.mutable_gpu()->set_kernels(rank.gpu.kernels());
        entry.mutable_gpu()->set_kernel_seconds(rank.gpu.kernel_seconds());
      }
      if (rank.has_marks)
        entry.set_steps(static_cast<std::uint64_t>(rank.StepCount()));
    }
  }

  Run run_;
  const bool is_foreign_;
  StepBudget budget_;
  std::optional<std::int64_t> origin_unix_ns_;
  std::map<std::uint32_t, const summary::Rank*> known_ranks_;
  std::set<std::uint32_t> numbers_;
  std::set<std::string> warnings_;
};

}  // namespace

absl::StatusOr<digest::HostDigest> DigestFile(
    const Path& file, std::uint32_t default_rank, std::size_t ranks,
    const trace::OnProgress& on_progress) {
  TFPROF_ASSIGN_OR_RETURN(const auto host,
                          trace::OpenTrace(file, default_rank, on_progress));
  return DigestHost(*host, {ranks});
}

Run Merge(const std::vector<Path>& files, summary::Summary known,
          const DigestOf& digest_of, std::size_t most_exchanges_and_stops) {
  RunMerger merger(std::move(known), StepBudget(most_exchanges_and_stops));
  for (std::uint32_t i = 0; i < files.size(); ++i)
    merger.Add(files[i], digest_of(files[i], i));
  return std::move(merger).Finish();
}

Run Analyse(const std::vector<Path>& files, summary::Summary known,
            const trace::OnProgress& on_progress) {
  const std::size_t ranks =
      std::max<std::size_t>(known.ranks_size(), files.size());
  return Merge(files, std::move(known),
               [&](const Path& file, std::uint32_t default_rank) {
                 return DigestFile(file, default_rank, ranks, on_progress);
               });
}

std::vector<Path> HostFiles(const Path& folder, const summary::Summary& known) {
  std::set<Path> files;
  for (const Path& file : ListDirectory(folder).value_or(std::vector<Path>())) {
    if (file.filename().string().ends_with(".xplane.pb")) files.insert(file);
  }
  for (const summary::Host& host : known.hosts()) {
    if (host.has_file()) files.insert(folder / Path(host.file()).filename());
  }
  return {files.begin(), files.end()};
}

std::string TroubleText(const Path& file, const absl::Status& error) {
  return ValidUtf8(absl::StrCat(
      file.filename().string(), " ", error.message(),
      ", so it is left out. Copy it again, or move it out of the run."));
}

}  // namespace tfprof::analysis
