#include "aggregator/publish/host_worker.h"

#include <fcntl.h>

#include <algorithm>
#include <optional>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/publish/await_flush.h"
#include "analysis/summary/run.h"
#include "base/files/folders.h"
#include "base/status_macros.h"
#include "base/text/text.h"

namespace tfprof::aggregator {
namespace {

// A catalog is about a thousandth of its host's file. Past this much, hosts are
// indexed again for each run.
constexpr std::size_t kCatalogBudgetBytes = std::size_t{32} << 20;
constexpr std::uint64_t kLargeFileBytes = std::uint64_t{16} << 20;

std::string RandomDigestsName() {
  std::random_device random;
  return absl::StrCat("digests-", random(), "-", random());
}

void AddCounts(const trace::RankIndex& rank,
               const wire::HostContents::Rank& counts, bool has_file,
               summary::Rank& entry) {
  const wire::Losses earlier = rank.Lost();
  summary::Losses& lost = *entry.mutable_lost_by_cause();
  lost.set_ring_full(earlier.ring_full());
  lost.set_unpaired(earlier.unpaired());
  lost.set_gpu_dropped(earlier.gpu_dropped());
  lost.set_gpu_unmeasured(earlier.gpu_unmeasured() + counts.unmeasured());
  lost.set_gpu_unreadable(earlier.gpu_unreadable());
  lost.set_journal(counts.damaged());
  lost.set_file_full(counts.over_limit());
  lost.set_no_steps(has_file ? 0 : rank.Events());
  entry.set_events(counts.written());
  if (counts.gpu().ByteSizeLong() == 0) return;
  *entry.mutable_gpu() = counts.gpu();
  if (!rank.gpus.empty()) {
    entry.mutable_gpu()->set_cupti_version(
        rank.gpus.begin()->second.cupti_version());
  }
}

void AddSteps(const std::vector<ring::StepBody>& steps,
              wire::WrittenHost::Rank& written) {
  const ring::StepBody& first = steps.front();
  const ring::StepBody& last = steps.back();
  summary::Steps& range = *written.mutable_steps();
  range.set_first(first.first);
  std::uint64_t count = 0;
  for (const ring::StepBody& step : steps) {
    count += step.count;
    range.set_last(std::max(range.last(), step.first + step.count - 1));
    written.set_most_steps_per_execution(
        std::max(written.most_steps_per_execution(), step.count));
  }
  written.mutable_entry()->set_steps(count);
  if (last.trainer_step == 0 ||
      (first.trainer_step == first.first && last.trainer_step == last.first))
    return;
  written.mutable_trainer_steps()->set_first(first.trainer_step);
  written.mutable_trainer_steps()->set_last(last.trainer_step + last.count - 1);
}

void DescribeRank(const trace::RankIndex& rank,
                  wire::WrittenHost::Rank& written) {
  summary::Rank& entry = *written.mutable_entry();
  entry.set_framework(ValidUtf8(rank.framework));
  entry.set_capture_path(ValidUtf8(rank.capture_path));
  entry.set_steps_found_by(
      rank.step_source.empty() ? "none" : ValidUtf8(rank.step_source));
  written.set_task(rank.task);
  written.set_world_size(rank.world_size);
  written.set_is_closed(rank.closed);
  written.mutable_gaps()->Add(rank.gaps.begin(), rank.gaps.end());
  if (!rank.wall_clock_jumps_ns.empty())
    written.set_wall_clock_jump_ns(rank.wall_clock_jumps_ns.back());
}

}  // namespace

HostWorker::HostWorker(const trace::StoredWindow& window,
                       trace::Progress& progress,
                       std::unique_ptr<trace::HostDraft> draft)
    : window_(window),
      progress_(progress),
      timeline_(window.info, window.clock_samples),
      draft_(std::move(draft)),
      digests_name_(RandomDigestsName()) {}

absl::StatusOr<wire::HostSurvey> HostWorker::Survey(
    const std::vector<Path>& journals, const trace::WindowPart& part) {
  TFPROF_ASSIGN_OR_RETURN(const Catalog catalog, CatalogOf(journals));
  TFPROF_ASSIGN_OR_RETURN(const trace::HostIndex host,
                          catalog->OpeningOf(part));
  wire::HostSurvey survey;
  survey.set_name(host.name);
  survey.set_has_steps(host.HasSteps());
  for (const auto& [number, rank] : host.ranks) {
    wire::HostSurvey::Rank& added = *survey.add_ranks();
    added.set_number(number);
    added.set_produced(rank.produced);
  }
  const trace::RunOrigin origin = timeline_.OriginOf(host);
  if (origin.measured_raw_ns)
    survey.set_measured_raw_ns(*origin.measured_raw_ns);
  survey.set_wall_minus_raw_ns(origin.wall_minus_raw_ns);
  if (origin.unmeasured_wall_ns)
    survey.set_unmeasured_wall_ns(*origin.unmeasured_wall_ns);
  if (part != trace::WindowPart()) return survey;
  survey.set_expected_bytes(catalog->file_bytes());
  for (const auto& [key, word] : catalog->step_numbers().words()) {
    survey.add_step_words(key);
    survey.add_step_words(word);
  }
  return survey;
}

absl::StatusOr<wire::WrittenHost> HostWorker::Write(
    const std::vector<Path>& journals, const RunPlan& plan, Path path) {
  TFPROF_ASSIGN_OR_RETURN(const Catalog catalog, CatalogOf(journals));
  TFPROF_ASSIGN_OR_RETURN(trace::HostIndex host, catalog->IndexOf(plan.part));
  wire::WrittenHost written;
  if (host.ranks.empty()) return written;
  summary::Host& entry = *written.mutable_entry();
  entry.set_name(ValidUtf8(host.name));
  *entry.mutable_clock() = timeline_.DescribeClock(host);
  auto time_maps = timeline_.TimeMaps(host, plan.origin);
  wire::HostContents contents;
  // One host without steps would empty XProf's overview of all of them.
  if (host.HasSteps()) {
    entry.set_file(SafeFileName(host.name) + ".xplane.pb");
    if (path.empty()) path = plan.folder / entry.file();
    TFPROF_ASSIGN_OR_RETURN(
        contents, WriteFile(host, {path.parent_path(), time_maps, plan.limits},
                            plan, path));
  }
  *entry.mutable_gpus() = contents.gpus();
  written.set_hlo_modules_left_out(contents.hlo_modules_left_out());
  written.set_is_too_large(contents.is_too_large());
  written.set_file_bytes(contents.file_bytes());
  for (const auto& [number, rank] : host.ranks) {
    wire::WrittenHost::Rank& added = *written.add_ranks();
    added.mutable_entry()->set_rank(number);
    added.mutable_entry()->set_host(entry.name());
    DescribeRank(rank, added);
    added.set_has_window_mark(plan.part.marks_whole_window);
    if (!plan.part.marks_whole_window && !rank.steps.empty())
      AddSteps(rank.steps, added);
    AddCounts(rank, (*contents.mutable_ranks())[number], entry.has_file(),
              *added.mutable_entry());
  }
  if (!entry.has_file() || written.is_too_large() || !plan.makes_digests)
    return written;
  host.ranks.clear();
  // The storage can take the file while it is digested. With more hosts or more
  // runs, it takes each while the next is written.
  std::optional<Flush> flush;
  if (window_.host_journals.size() == 1 && plan.part == trace::WindowPart() &&
      written.file_bytes() >= kLargeFileBytes)
    flush.emplace(std::vector{path});
  // A failure here costs only time, as the lead tries again and reports it.
  if (auto place = StoreDigest(path, plan.rank_count); place.ok())
    *written.mutable_digest() = *std::move(place);
  if (flush) TFPROF_RETURN_IF_ERROR(AwaitFlush(*flush, progress_));
  return written;
}

absl::StatusOr<wire::HostContents> HostWorker::WriteFile(
    const trace::HostIndex& host, trace::LinkOptions options,
    const RunPlan& plan, const Path& path) {
  // Which events a limit leaves out depends on the order of linking. So a draft
  // serves only if all fit.
  if (std::unique_ptr<trace::HostDraft> draft = std::move(draft_);
      plan.limits.is_all_or_nothing && draft != nullptr && draft->bytes() > 0 &&
      draft->Follow(host, options)) {
    absl::StatusOr<wire::HostContents> contents =
        draft->Write(plan.origin.unix_ns(), path, progress_);
    if (contents.ok() && !contents->is_too_large()) return contents;
    RemoveTree(path);
  }
  return trace::WriteHostFile(host, std::move(options), plan.origin.unix_ns(),
                              path, progress_);
}

absl::StatusOr<HostWorker::Catalog> HostWorker::CatalogOf(
    const std::vector<Path>& journals) {
  ++progress_;
  const std::string key = journals.front().filename();
  if (const auto known = catalogs_.find(key); known != catalogs_.end())
    return known->second;
  catalogs_.erase(std::exchange(extra_catalog_, ""));
  TFPROF_ASSIGN_OR_RETURN(trace::HostCatalog catalog,
                          trace::HostCatalog::Read(journals, window_.info));
  if (const std::size_t bytes = catalog_bytes_ + catalog.MemoryBytes();
      bytes <= kCatalogBudgetBytes) {
    catalog_bytes_ = bytes;
  } else {
    extra_catalog_ = key;
  }
  return catalogs_[key] =
             std::make_shared<const trace::HostCatalog>(std::move(catalog));
}

absl::StatusOr<wire::DigestPlace> HostWorker::StoreDigest(
    const Path& file, std::uint32_t rank_count) {
  TFPROF_ASSIGN_OR_RETURN(
      const digest::HostDigest digest,
      analysis::DigestFile(file, 0, rank_count,
                           [&](std::uint64_t) { ++progress_; }));
  // NFS shows the lead what was written only once the file is closed.
  TFPROF_ASSIGN_OR_RETURN(
      File digests, File::Open(PartsFolder(window_.folder) / digests_name_,
                               O_WRONLY | O_CREAT, 0600));
  TFPROF_ASSIGN_OR_RETURN(const std::uint64_t offset, digests.Size());
  const std::string bytes = digest.SerializeAsString();
  TFPROF_RETURN_IF_ERROR(digests.WriteAt(offset, bytes));
  TFPROF_RETURN_IF_ERROR(digests.Close());
  wire::DigestPlace place;
  place.set_file(digests_name_);
  place.set_offset(offset);
  place.set_size(bytes.size());
  return place;
}

}  // namespace tfprof::aggregator
