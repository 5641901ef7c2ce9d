#include "aggregator/publish/publisher.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <list>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/publish/await_flush.h"
#include "aggregator/publish/logs_directory.h"
#include "aggregator/publish/run_builder.h"
#include "aggregator/publish/script_folders.h"
#include "aggregator/publish/source_text.h"
#include "aggregator/publish/window_hosts.h"
#include "analysis/summary/summary_json.h"
#include "base/files/flush.h"
#include "base/files/folders.h"
#include "base/status_macros.h"
#include "trace/read/journal/step_numbers.h"

namespace tfprof::aggregator {
namespace {

// For a run's summary and warnings, which are written last.
constexpr std::uint64_t kExtraBytesPerRank = 8192;
// The summary's tables never take more.
constexpr std::uint64_t kTableBytes = std::uint64_t{256} << 10;
// Kept free for the page under a cap, which is enough for a small run's.
constexpr std::uint64_t kPageBytes = std::uint64_t{128} << 10;

struct Survey {
  struct Rank {
    std::string host;
    std::uint64_t produced;
  };

  bool marks_whole_window = false;
  trace::StepNumbers steps;  // Of all ranks.
  std::map<std::uint32_t, Rank> ranks;
  std::uint64_t largest_expected_file = 0;
};

absl::StatusOr<Survey> SurveyWindow(WindowHosts& hosts) {
  const wire::WindowInfo& info = hosts.window().info;
  Survey survey;
  TFPROF_RETURN_IF_ERROR(hosts.Survey({}, [&](const wire::HostSurvey& host) {
    if (!host.ranks().empty() && !host.has_steps() &&
        (info.has_time() || info.by_script()))
      survey.marks_whole_window = true;
    for (const wire::HostSurvey::Rank& rank : host.ranks())
      survey.ranks[rank.number()] = {host.name(), rank.produced()};
    for (int i = 0; i + 1 < host.step_words_size(); i += 2)
      survey.steps.AddWord(host.step_words(i), host.step_words(i + 1));
    survey.largest_expected_file =
        std::max(survey.largest_expected_file, host.expected_bytes());
  }));
  if (survey.marks_whole_window) {
    survey.steps = {};
    survey.steps.Add(1);
  }
  return survey;
}

// What is built, but not yet where it is to stay.
struct StagedRuns {
  Publication publication;  // Without runs.
  // By the names of the runs' folders.
  std::map<std::string, summary::Summary> summaries;
  std::vector<Path> unflushed;
};

// Cuts a window into runs by trial: as much as may fit first, and then as many
// steps as the latest size suggests.
class Splitter {
 public:
  Splitter(const PublishRequest& request, WindowHosts& hosts,
           const Survey& survey, Path staging)
      : request_(request),
        hosts_(hosts),
        survey_(survey),
        staging_(std::move(staging)),
        extra_bytes_(kExtraBytesPerRank * survey.ranks.size() + kTableBytes +
                     kPageBytes),
        first_step_bytes_(std::min(
            request.limits.event_bytes,
            request.max_bytes / std::max<std::size_t>(
                                    hosts.window().host_journals.size(), 1))) {}

  absl::StatusOr<StagedRuns> Build() {
    std::size_t count = StepsOfFirstTry();
    while (done_ < survey_.steps.size() && !result_.reached_max_bytes) {
      TFPROF_ASSIGN_OR_RETURN(
          count, Try(std::min<std::size_t>({count, request_.max_steps,
                                            survey_.steps.size() - done_})));
    }
    StagedRuns staged{result_};
    if (runs_.empty()) return staged;
    AddLosses();
    std::uint32_t number = 0;
    for (RunBuilder& run : runs_) {
      if (runs_.size() > 1) {
        run.summary().mutable_part()->set_number(++number);
        run.summary().mutable_part()->set_count(runs_.size());
      }
      TFPROF_ASSIGN_OR_RETURN(const std::uint64_t bytes,
                              run.Finish(room() + kPageBytes));
      result_.bytes = std::min(result_.bytes - kTableBytes - kPageBytes + bytes,
                               request_.max_bytes);
      const Path folder = staging_ / run.Name();
      TFPROF_RETURN_IF_ERROR(Rename(run.folder(), folder));
      for (Path& file : EntriesOf(folder)) {
        if (!run.IsFlushed(file.filename()))
          staged.unflushed.push_back(std::move(file));
      }
      staged.unflushed.push_back(folder);
      staged.summaries[folder.filename()] = std::move(run.summary());
    }
    staged.publication = result_;
    return staged;
  }

 private:
  // The agents' estimates are rough, so all steps are tried unless they are far
  // too many.
  std::size_t StepsOfFirstTry() const {
    const double share = static_cast<double>(request_.max_file_bytes) /
                         static_cast<double>(survey_.largest_expected_file + 1);
    if (share > 0.5) return survey_.steps.size();
    return 1 + static_cast<std::size_t>(
                   0.8 * share * static_cast<double>(survey_.steps.size()));
  }

  // Returns the number of steps for the next try.
  absl::StatusOr<std::size_t> Try(std::size_t count) {
    const RunPlan plan = PlanFor(count);
    RunBuilder& run = runs_.emplace_back(hosts_, plan);
    TFPROF_ASSIGN_OR_RETURN(const RunSize size, run.WriteHosts());
    const auto share = [](std::uint64_t bytes, std::uint64_t limit) {
      return static_cast<double>(bytes) /
             static_cast<double>(std::max<std::uint64_t>(limit, 1));
    };
    const double file_load =
        share(size.largest_file + kExtraBytesPerRank, request_.max_file_bytes);
    const double total_load = share(size.total + extra_bytes_, room());
    const auto fitting = static_cast<std::size_t>(
        static_cast<double>(count) *
        std::min(0.92 / std::max(file_load, total_load), 4.0));
    if (size.is_written && total_load <= 1 && (file_load <= 1 || count == 1)) {
      done_ += count;
      next_step_ = plan.part.last_step + 1;
      result_.bytes += size.total + extra_bytes_;
      // What is left would make only a tiny run.
      result_.reached_max_bytes = done_ < survey_.steps.size() &&
                                  room() < request_.max_bytes / 8 &&
                                  room() < size.total / 4;
      return std::max<std::size_t>(
          static_cast<std::size_t>(static_cast<double>(count) *
                                   std::min(0.92 / file_load, 4.0)),
          1);
    }
    RemoveTree(run.folder());
    runs_.pop_back();
    // A first step is cut short rather than leave no run at all.
    if (count == 1 && done_ == 0) first_step_bytes_ = first_step_bytes_ / 3 * 2;
    result_.reached_max_bytes =
        count == 1 && (done_ > 0 || first_step_bytes_ < kExtraBytesPerRank);
    return std::clamp<std::size_t>(fitting, 1,
                                   std::max<std::size_t>(count - 1, 1));
  }

  std::uint64_t room() const { return request_.max_bytes - result_.bytes; }

  RunPlan PlanFor(std::size_t count) const {
    RunPlan plan{.folder = staging_ / absl::StrCat(runs_.size()),
                 .part = {.first_step = next_step_,
                          .marks_whole_window = survey_.marks_whole_window},
                 .limits = request_.limits};
    if (done_ + count < survey_.steps.size())
      plan.part.last_step = survey_.steps.After(next_step_, count) - 1;
    std::uint64_t& limit = plan.limits.event_bytes;
    if (count > 1) {
      plan.limits.is_all_or_nothing = true;
      limit = std::min({limit, request_.max_file_bytes, room()});
    } else if (done_ == 0) {
      limit = first_step_bytes_;
    }
    return plan;
  }

  void AddLosses() {
    // A limit below the usual one means that the cap has cut a first step
    // short.
    if (first_step_bytes_ < request_.limits.event_bytes) {
      for (summary::Rank& rank : *runs_.front().summary().mutable_ranks()) {
        summary::Losses& lost = *rank.mutable_lost_by_cause();
        lost.set_output_cap(lost.file_full());
        lost.clear_file_full();
        result_.reached_max_bytes |= lost.output_cap() > 0;
      }
    }
    if (done_ < survey_.steps.size()) CountTheRest();
    for (const auto& [rank, unstored] : request_.unstored) {
      summary::Losses& lost = runs_.back().LossesOf(rank, unstored.host());
      lost.set_journal(lost.journal() + unstored.events());
    }
  }

  void CountTheRest() {
    std::map<std::uint32_t, std::uint64_t> counted;
    for (RunBuilder& run : runs_) {
      for (const summary::Rank& rank : run.summary().ranks()) {
        counted[rank.rank()] += rank.events() + TotalOf(rank.lost_by_cause());
      }
    }
    for (const auto& [number, rank] : survey_.ranks) {
      if (rank.produced <= counted[number]) continue;
      summary::Losses& lost = runs_.back().LossesOf(number, rank.host);
      lost.set_output_cap(lost.output_cap() + rank.produced - counted[number]);
    }
  }

  const PublishRequest& request_;
  WindowHosts& hosts_;
  const Survey& survey_;
  const Path staging_;
  const std::uint64_t extra_bytes_;
  std::uint64_t first_step_bytes_;  // Of events on each host, if it is alone.
  std::size_t done_ = 0;            // Of the survey's steps.
  std::uint64_t next_step_ = 0;
  std::list<RunBuilder> runs_;
  Publication result_;
};

absl::StatusOr<StagedRuns> Build(const PublishRequest& request,
                                 const Path& ready, trace::Progress& progress,
                                 std::unique_ptr<trace::HostDraft> draft) {
  TFPROF_ASSIGN_OR_RETURN(const trace::StoredWindow window,
                          trace::ReadWindow(request.window_folder));
  WindowHosts hosts(window, request.host_orders, progress, std::move(draft));
  TFPROF_ASSIGN_OR_RETURN(const Survey survey, SurveyWindow(hosts));
  const Path staging = request.window_folder / "run";
  RemoveTree(staging);
  // The parents are not made, as the script may be removing them.
  if (mkdir(staging.c_str(), 0700) != 0) return FileError("create", staging);
  absl::StatusOr<StagedRuns> built =
      Splitter(request, hosts, survey, staging).Build();
  absl::Status status =
      built.ok() ? AwaitFlush(Flush(std::move(built->unflushed)), progress)
                 : built.status();
  // From here on, the runs are never built again.
  if (status.ok()) status = Rename(staging, ready);
  RemoveTree(staging);
  TFPROF_RETURN_IF_ERROR(status);
  return built;
}

}  // namespace

absl::StatusOr<Publication> Publish(const PublishRequest& request,
                                    trace::Progress& progress,
                                    std::unique_ptr<trace::HostDraft> draft) {
  const Path ready = request.window_folder / "ready";
  StagedRuns built{{.was_resumed = true}};
  if (!Exists(ready)) {
    TFPROF_ASSIGN_OR_RETURN(built,
                            Build(request, ready, progress, std::move(draft)));
  }
  Publication result = std::move(built.publication);
  TFPROF_ASSIGN_OR_RETURN(const std::vector<Path> staged, ListDirectory(ready));
  std::set<Path> script_folders;
  if (request.fills_script_folders) {
    TFPROF_ASSIGN_OR_RETURN(script_folders,
                            ScriptFoldersOf(request.window_folder));
  }
  for (const Path& folder : staged) {
    PublishedRun& run = result.runs.emplace_back();
    if (auto known = built.summaries.extract(folder.filename())) {
      run.summary = std::move(known.mapped());
    } else {
      TFPROF_ASSIGN_OR_RETURN(run.summary, analysis::ReadSummary(folder));
    }
    for (const Path& script_folder : script_folders) {
      result.script_folders.Update(
          FillScriptFolder(folder, run.summary.part().number(), script_folder,
                           request.window_folder));
      ++progress;
    }
    TFPROF_ASSIGN_OR_RETURN(
        run.path, PlaceRun(folder, request.logdir, request.kept_runs));
  }
  std::sort(result.runs.begin(), result.runs.end(),
            [](const auto& a, const auto& b) {
              return a.summary.part().number() < b.summary.part().number();
            });
  // The log has the findings of the last run only.
  if (request.job_start_unix_ns && !result.runs.empty())
    QuoteSources(*request.job_start_unix_ns, result.runs.back().summary);
  return result;
}

}  // namespace tfprof::aggregator
