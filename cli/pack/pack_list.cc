#include "cli/pack/pack_list.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/summary/summary_json.h"
#include "base/files/folders.h"
#include "base/files/regular_file.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/support/job_files.h"
#include "launch/job_folder/job_place.h"
#include "report/tensorboard/overview.h"

namespace tfprof::cli {
namespace {

constexpr absl::string_view kLeadsOut =
    "a link takes it out of the logs directory";

bool Rewind(const File& file) {
  return ftruncate(file.fd(), 0) == 0 && lseek(file.fd(), 0, SEEK_SET) == 0;
}

}  // namespace

PackList::PackList(Path logdir, const Contents& contents)
    : logdir_(std::move(logdir)) {
  // The latest run goes first, or a job could remove each just before its turn.
  std::map<Path, std::size_t> places;
  for (const Path& run : contents.RunsByAge())
    places.emplace(run, contents.runs.size() - places.size());
  std::vector<Path> files = contents.files;
  std::ranges::stable_sort(
      files, {}, [&](const Path& file) { return places[file.parent_path()]; });
  for (const Path& file : files) {
    items_.push_back(
        {file, file.lexically_relative(logdir_.parent_path()), logdir_});
  }
}

void PackList::KeepVerdictOf(const Path& run) {
  const absl::StatusOr<summary::Summary> summary = analysis::ReadSummary(run);
  if (!summary.ok() ||
      std::ranges::count(items_, run / report::FileWithVerdict(*summary),
                         &Item::source) > 0)
    return;
  const auto other = std::ranges::find_if(items_, [&](const Item& item) {
    return item.source.parent_path() == run && IsHostFile(item.source);
  });
  if (other != items_.end()) other->ending = report::EncodedVerdict(*summary);
}

void PackList::AddJournals(const JobDirectory& job) {
  const Path real = RealPath(job.path());
  const bool is_beside = IsWithin(logdir_, real.parent_path());
  if (LeadsOut(job.logdir(), logdir_) ||
      !(is_beside || IsWithin(real, logdir_)))
    return SayLeftOut(job.path(), kLeadsOut);
  ++job_count_;
  const Path name = job.logdir().lexically_relative(logdir_.parent_path()) /
                    std::string(kJobsFolder) / job.name();
  items_.push_back({real, name, real, true});
  // Recovery also reads from an empty folder how far a window has come.
  for (const Path& entry : TreeBelow(real)) {
    const Path way = entry.lexically_relative(real);
    std::error_code ignored;
    const bool is_folder = std::filesystem::is_directory(entry, ignored);
    if (is_folder || IsNeededForRecovery(way))
      items_.push_back({entry, name / way, entry, is_folder});
  }
}

absl::Status PackList::Write(File& output, const std::string& readme) {
  for (;;) {
    TFPROF_RETURN_IF_ERROR(WriteOnce(output, readme));
    const auto spoiled = std::ranges::find_if(
        left_out_, [&](const Path& path) { return started_.contains(path); });
    if (spoiled == left_out_.end()) return absl::OkStatus();
    if (Rewind(output)) continue;
    Say(absl::StrCat("a part of ", spoiled->string(),
                     " had gone into the pipe by then. Remove it after "
                     "unpacking."));
    return absl::OkStatus();
  }
}

std::size_t PackList::CountRuns() const {
  std::set<Path> runs;
  for (const Item& item : items_) {
    if (IsHostFile(item.source) && !IsLeftOut(item))
      runs.insert(item.source.parent_path());
  }
  return runs.size();
}

absl::Status PackList::WriteOnce(File& output, const std::string& readme) {
  started_.clear();
  std::vector<Path> sources;
  for (const Item& item : items_) {
    if (!IsLeftOut(item)) sources.push_back(item.source);
  }
  Tarball tarball;
  ProgressLine progress("packing", sources);
  TFPROF_RETURN_IF_ERROR(tarball.Open(output));
  TFPROF_RETURN_IF_ERROR(
      tarball.AddText(readme, logdir_.filename() / "README.txt"));
  for (const Item& item : items_) {
    if (IsLeftOut(item)) continue;
    TFPROF_RETURN_IF_ERROR(WriteItem(item, tarball, progress));
  }
  return tarball.Close();
}

absl::Status PackList::WriteItem(const Item& item, Tarball& tarball,
                                 ProgressLine& progress) {
  if (item.is_folder) return tarball.AddPrivateFolder(item.name);
  // A link may have taken the file's place since the folder was listed.
  const absl::StatusOr<File> file = LeadsOut(item.source, item.confined_to)
                                        ? absl::PermissionDeniedError(kLeadsOut)
                                        : OpenRegularFile(item.source);
  if (!file.ok()) {
    LeaveOut(item.source, file.status());
    return absl::OkStatus();
  }
  started_.insert({item.source, item.source.parent_path()});
  absl::Status status = tarball.Add(*file, item.name, item.ending, progress);
  if (!absl::IsDataLoss(status)) return status;
  LeaveOut(item.source, status);
  return absl::OkStatus();
}

void PackList::LeaveOut(const Path& file, const absl::Status& cause) {
  const Path run = file.parent_path();
  const bool is_run_gone = IsRun(run) && WasRemoved(run);
  has_removed_run_ |= is_run_gone;
  left_out_.insert(is_run_gone ? run : file);
  SayLeftOut(is_run_gone ? run : file,
             is_run_gone ? kRemovedMeanwhile : cause.message());
}

bool PackList::IsLeftOut(const Item& item) const {
  return left_out_.contains(item.source) ||
         left_out_.contains(item.source.parent_path());
}

}  // namespace tfprof::cli
