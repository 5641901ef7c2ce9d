#include "aggregator/publish/run_builder.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/summary/run.h"
#include "analysis/summary/summary_json.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "proto/trigger_name.h"
#include "report/page/page.h"
#include "report/tensorboard/graph_events.h"
#include "report/tensorboard/overview.h"
#include "trace/write/xspace/host_writer.h"

namespace tfprof::aggregator {

RunBuilder::RunBuilder(WindowHosts& hosts, RunPlan plan)
    : hosts_(hosts), window_(hosts.window()), plan_(std::move(plan)) {}

absl::StatusOr<RunSize> RunBuilder::WriteHosts() {
  TFPROF_RETURN_IF_ERROR(hosts_.Place(plan_));
  StartSummary();
  RemoveTree(plan_.folder);
  if (mkdir(plan_.folder.c_str(), 0777) != 0)
    return FileError("create", plan_.folder);
  TFPROF_ASSIGN_OR_RETURN(std::vector<wire::WrittenHost> written,
                          hosts_.Write(plan_));
  RunSize size;
  for (wire::WrittenHost& host : written) {
    size = {std::max(size.largest_file, host.file_bytes()),
            size.total + host.file_bytes(),
            size.is_written && !host.is_too_large()};
    if (host.has_entry()) AddHost(std::move(host));
  }
  if (!size.is_written) size.total = size.largest_file * written.size();
  return size;
}

summary::Losses& RunBuilder::LossesOf(std::uint32_t rank,
                                      const std::string& host) {
  if (rank_places_.empty()) {
    for (int i = 0; i < summary_.ranks_size(); ++i)
      rank_places_.try_emplace(summary_.ranks(i).rank(), i);
  }
  const auto [place, is_new] =
      rank_places_.try_emplace(rank, summary_.ranks_size());
  if (is_new) {
    summary::Rank& added = *summary_.add_ranks();
    added.set_rank(rank);
    added.set_host(ValidUtf8(host));
  }
  return *summary_.mutable_ranks(place->second)->mutable_lost_by_cause();
}

absl::StatusOr<std::uint64_t> RunBuilder::Finish(std::uint64_t spare_bytes) {
  rank_places_.clear();
  std::sort(summary_.mutable_ranks()->pointer_begin(),
            summary_.mutable_ranks()->pointer_end(),
            [](const auto* a, const auto* b) { return a->rank() < b->rank(); });
  for (summary::Rank& rank : *summary_.mutable_ranks()) {
    rank.set_lost_events(TotalOf(rank.lost_by_cause()));
  }
  review_.Conclude(window_.info, summary_);
  for (const summary::Host& host : summary_.hosts()) {
    if (summary_.complete() || !host.has_file()) continue;
    flushed_.erase(host.file());
    TFPROF_RETURN_IF_ERROR(trace::AppendWarnings(
        plan_.folder / host.file(),
        {summary_.warnings().begin(), summary_.warnings().end()}));
  }

  return WriteAnswers(spare_bytes);
}

absl::StatusOr<std::uint64_t> RunBuilder::WriteAnswers(
    std::uint64_t spare_bytes) {
  const std::string title = Name();
  const std::string graph_name =
      absl::StrCat("events.out.tfevents.",
                   summary_.time_origin_unix_ns() / 1'000'000'000, ".tfprof");
  const std::vector<Path> host_files =
      analysis::HostFiles(plan_.folder, summary_);
  analysis::Run run = analysis::Merge(
      host_files, std::move(summary_), [&](const Path& file, std::uint32_t) {
        const auto place = digests_.extract(file.filename());
        return hosts_.ReadDigest(place ? place.mapped() : wire::DigestPlace(),
                                 file, plan_.rank_count);
      });
  std::array<std::pair<std::string, std::string>, 2> files = {
      {{"report.html", report::ReportPage(run, title)},
       {graph_name, report::GraphEvents(run)}}};
  flushed_.clear();
  TFPROF_RETURN_IF_ERROR(
      report::AddOverview(run, plan_.folder, [&] { ++hosts_.progress(); }));
  run.profile = {};
  summary_ = std::move(run.summary);
  std::uint64_t written = 0;
  for (const auto& [name, bytes] : files) {
    if (bytes.size() > spare_bytes - written) {
      summary_.add_notes(
          absl::StrCat(name, " does not fit within `max_output`. Raise that."));
    } else if (!bytes.empty()) {
      TFPROF_RETURN_IF_ERROR(WriteFileAtomically(plan_.folder / name, bytes));
      written += bytes.size();
    }
  }
  files = {};
  ++hosts_.progress();
  const std::string json = analysis::ToJson(summary_);
  TFPROF_RETURN_IF_ERROR(
      WriteFileAtomically(plan_.folder / "summary.json", json));
  return written + json.size();
}

std::string RunBuilder::Name() const {
  const std::time_t seconds = summary_.time_origin_unix_ns() / 1'000'000'000;
  std::tm local{};
  std::array<char, 64> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%Y_%m_%d_%H_%M_%S",
                localtime_r(&seconds, &local));
  return absl::StrCat(stamp.data(), "_", SafeFileName(summary_.job()),
                      summary_.steps().last() == 0
                          ? "_window"
                          : absl::StrCat("_steps", summary_.steps().first(),
                                         "-", summary_.steps().last()));
}

void RunBuilder::StartSummary() {
  summary_.set_format(analysis::kSummaryFormat);
  summary_.set_tfprof_version(TFPROF_VERSION);
  summary_.set_job(ValidUtf8(window_.info.job()));
  summary_.mutable_steps()->set_first(
      plan_.part.marks_whole_window
          ? 0
          : std::numeric_limits<std::uint64_t>::max());
  if (window_.info.trigger() != wire::NO_TRIGGER)
    summary_.set_trigger(NameOf(window_.info.trigger()));
  *summary_.mutable_step_times() = window_.info.step_times();
  summary_.set_requested_by_script(window_.info.by_script());
  if (const wire::StepRange& time = window_.info.time();
      window_.info.has_time()) {
    summary_.mutable_requested_time()->set_after_seconds(
        static_cast<double>(time.first()) / 1e3);
    summary_.mutable_requested_time()->set_for_seconds(
        static_cast<double>(time.last() - time.first()) / 1e3);
  }
  summary_.mutable_requested_steps()->set_first(window_.info.steps().first());
  summary_.mutable_requested_steps()->set_last(window_.info.steps().last());
  summary_.set_reference_host(ValidUtf8(window_.info.reference_host()));
  summary_.set_time_origin_unix_ns(plan_.origin.unix_ns());
}

void RunBuilder::AddHost(wire::WrittenHost host) {
  const summary::Host& entry = *summary_.add_hosts() =
      std::move(*host.mutable_entry());
  if (host.has_digest())
    digests_[entry.file()] = std::move(*host.mutable_digest());
  if (host.is_flushed()) flushed_.insert(entry.file());
  if (host.hlo_modules_left_out() > 0) {
    summary_.add_warnings(absl::StrCat(
        entry.name(), ": ", Count(host.hlo_modules_left_out(), "XLA program"),
        " did not fit or arrive, so XProf's graph and memory "
        "viewers lack them. Trace fewer ranks with `ranks`."));
  }
  const summary::Steps expected = ExpectedSteps();
  for (wire::WrittenHost::Rank& rank : *host.mutable_ranks()) {
    review_.AddRank(rank, expected);
    if (rank.has_steps()) AddSteps(rank);
    *summary_.add_ranks() = std::move(*rank.mutable_entry());
  }
}

void RunBuilder::AddSteps(const wire::WrittenHost::Rank& rank) {
  summary::Steps& steps = *summary_.mutable_steps();
  steps.set_first(std::min(steps.first(), rank.steps().first()));
  steps.set_last(std::max(steps.last(), rank.steps().last()));
  if (rank.has_trainer_steps() && !summary_.has_trainer_steps())
    *summary_.mutable_trainer_steps() = rank.trainer_steps();
}

summary::Steps RunBuilder::ExpectedSteps() const {
  summary::Steps steps = summary_.requested_steps();
  // In a look-back, each rank has only the steps that it had reached and kept.
  if (window_.info.is_look_back()) return {};
  if (steps.last() == 0) return steps;
  steps.set_first(std::max(steps.first(), plan_.part.first_step));
  steps.set_last(std::min(steps.last(), plan_.part.last_step));
  return steps;
}

}  // namespace tfprof::aggregator
