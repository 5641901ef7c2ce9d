#include "aggregator/publish/window_hosts.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "aggregator/publish/ordered_host.h"
#include "analysis/summary/run.h"
#include "base/os/clocks.h"
#include "base/status_macros.h"

namespace tfprof::aggregator {
namespace {

trace::RunOrigin OriginIn(const wire::HostSurvey& survey) {
  trace::RunOrigin origin{.wall_minus_raw_ns = survey.wall_minus_raw_ns()};
  if (survey.has_measured_raw_ns())
    origin.measured_raw_ns = survey.measured_raw_ns();
  if (survey.has_unmeasured_wall_ns())
    origin.unmeasured_wall_ns = survey.unmeasured_wall_ns();
  return origin;
}

}  // namespace

WindowHosts::WindowHosts(const trace::StoredWindow& window, HostOrders* orders,
                         trace::Progress& progress,
                         std::unique_ptr<trace::HostDraft> draft)
    : window_(window),
      orders_(orders != nullptr ? *orders : unshared_),
      progress_(progress),
      publication_(WallNs()),
      draft_(std::move(draft)) {
  for (const std::vector<Path>& journals : window.host_journals)
    homes_.push_back(trace::RelayOfJournal(journals.back()));
  RemoveTree(PartsFolder(window.folder));
  // Without this folder, the lead writes all files, and reads each back.
  mkdir(PartsFolder(window.folder).c_str(), 0700);
}

WindowHosts::~WindowHosts() {
  // NFS would keep a file that is open.
  digest_files_.clear();
  RemoveTree(PartsFolder(window_.folder));
}

absl::Status WindowHosts::Survey(
    const trace::WindowPart& part,
    const std::function<void(const wire::HostSurvey&)>& visit) {
  RunPlan plan{.part = part};
  wire::HostOrder order = OrderFor(plan);
  order.set_is_survey(true);
  // The hosts' order decides a tie, so that a run is the same by any relays.
  std::vector<trace::RunOrigin> origins(homes_.size());
  TFPROF_RETURN_IF_ERROR(
      ShareOut(order, [&](wire::HostResult& result) -> absl::StatusOr<bool> {
        if (!result.has_survey()) {
          TFPROF_ASSIGN_OR_RETURN(
              *result.mutable_survey(),
              Worker().Survey(window_.host_journals[result.index()], part));
        }
        origins[result.index()] = OriginIn(result.survey());
        plan.rank_count += result.survey().ranks_size();
        visit(result.survey());
        return true;
      }));
  for (const trace::RunOrigin& origin : origins) plan.origin.Add(origin);
  surveyed_ = plan;
  return absl::OkStatus();
}

absl::Status WindowHosts::Place(RunPlan& plan) {
  if (!surveyed_ || surveyed_->part != plan.part)
    TFPROF_RETURN_IF_ERROR(Survey(plan.part, [](const wire::HostSurvey&) {}));
  plan.origin = surveyed_->origin;
  plan.rank_count = surveyed_->rank_count;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<wire::WrittenHost>> WindowHosts::Write(
    const RunPlan& plan) {
  std::vector<wire::WrittenHost> hosts(homes_.size());
  TFPROF_RETURN_IF_ERROR(ShareOut(
      OrderFor(plan), [&](wire::HostResult& result) -> absl::StatusOr<bool> {
        wire::WrittenHost& host = hosts[result.index()];
        if (result.has_written() &&
            TakeDelivery(window_.folder, result, plan.folder).ok()) {
          host = std::move(*result.mutable_written());
        } else {
          TFPROF_ASSIGN_OR_RETURN(
              host,
              Worker().Write(window_.host_journals[result.index()], plan));
        }
        return !host.is_too_large();
      }));
  return hosts;
}

absl::StatusOr<digest::HostDigest> WindowHosts::ReadDigest(
    const wire::DigestPlace& place, const Path& file,
    std::uint32_t rank_count) {
  ++progress_;
  if (place.size() > 0 && place.size() < INT32_MAX) {
    const auto [entry, is_new] = digest_files_.try_emplace(place.file());
    if (is_new) {
      entry->second = File::Open(
          PartsFolder(window_.folder) / Path(place.file()).filename(),
          O_RDONLY);
    }
    const std::string bytes =
        entry->second.ok()
            ? entry->second->ReadAt(place.offset(), place.size()).value_or("")
            : "";
    if (digest::HostDigest digest;
        bytes.size() == place.size() && digest.ParseFromString(bytes))
      return digest;
  }
  return analysis::DigestFile(file, 0, rank_count,
                              [&](std::uint64_t) { ++progress_; });
}

absl::Status WindowHosts::ShareOut(
    wire::HostOrder common,
    const std::function<absl::StatusOr<bool>(wire::HostResult&)>& take) {
  common.set_publication(publication_);
  common.set_window_folder(window_.folder.filename());
  orders_.Post(publication_ + ++rounds_, homes_, [&](std::uint32_t index) {
    wire::HostOrder order = common;
    for (const Path& journal : window_.host_journals[index])
      order.add_journals(journal.filename());
    return order;
  });
  const absl::Cleanup withdraw = [&] { orders_.Withdraw(); };
  // The wait for a relay has a limit, so it counts as progress.
  while (auto result = orders_.Next([&] { ++progress_; })) {
    homes_[result->index()] = result->relay();
    TFPROF_ASSIGN_OR_RETURN(const bool goes_on, take(*result));
    ++progress_;
    if (!goes_on) break;
  }
  return absl::OkStatus();
}

HostWorker& WindowHosts::Worker() {
  return worker_ ? *worker_
                 : worker_.emplace(window_, progress_, std::move(draft_));
}

}  // namespace tfprof::aggregator
