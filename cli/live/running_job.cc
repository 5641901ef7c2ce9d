#include "cli/live/running_job.h"

#include <algorithm>
#include <random>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/wording/text_table.h"
#include "base/network/endpoint_race.h"
#include "base/network/listening.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/live/job_names.h"
#include "cli/logs/logs.h"
#include "launch/job_folder/job_links.h"
#include "launch/job_folder/job_lock.h"
#include "launch/job_folder/job_search.h"
#include "proto/contact.h"

namespace tfprof::cli {
namespace {

constexpr Millis kFirstPatience(1500);

}  // namespace

absl::StatusOr<std::vector<FoundJob>> FindJobs(const JobChoice& choice) {
  const bool is_id = IsSlurmId(choice.where) && !Exists(choice.where);
  const std::string name = is_id ? choice.where : choice.job;
  const bool is_folder = !is_id && !choice.where.empty();
  const std::string folder = is_folder ? choice.where : "logs";
  if (is_folder) {
    const absl::Status status = ResolveLogdir(folder, "status").status();
    if (absl::IsNotFound(status)) {
      return absl::NotFoundError(absl::StrCat(
          folder,
          " is not a logs directory, nor the id of a Slurm job. Name the "
          "directory that the job writes to, or the id that `squeue` shows."));
    }
    TFPROF_RETURN_IF_ERROR(status);
  }
  std::vector<JobDirectory> directories = FindJobDirectories(folder);
  if (!is_folder && (directories.empty() || !name.empty()))
    std::ranges::move(FollowJobLinks(), std::back_inserter(directories));

  std::vector<FoundJob> jobs;
  std::set<std::string> keys;
  Match best = Match::kWider;
  bool has_others = false;
  for (const JobDirectory& directory : directories) {
    const absl::StatusOr<std::string> bytes = directory.ReadContact();
    has_others |= absl::IsPermissionDenied(bytes.status());
    wire::Contact contact;
    if (!bytes.ok() || !contact.ParseFromString(*bytes) ||
        contact.endpoints().empty())
      continue;
    const Match match = MatchOf(contact, name);
    if (match < best) continue;
    if (contact.protocol() != wire::PROTOCOL_CURRENT)
      return absl::FailedPreconditionError(
          "the job runs another version of tfprof. Use the `tfprof` command "
          "from the same installation as the job's tfprof-agent.");
    if (std::exchange(best, match) != match) jobs.clear();
    if (keys.insert(contact.server_public_key()).second)
      jobs.push_back({directory, std::move(contact)});
  }
  if (!jobs.empty()) return jobs;
  if (has_others) {
    return absl::PermissionDeniedError(absl::StrCat(
        "the job in ", folder,
        " is another user's. Only its owner can query or profile it."));
  }
  return absl::NotFoundError(
      absl::StrCat(name.empty() ? "no job" : "no job `" + name + "`",
                   " of yours is running under tfprof-agent",
                   is_folder ? " in " + folder : "",
                   ". If it is still queued, try again later. If it has ended, "
                   "see `tfprof report`",
                   is_folder ? "." : ". Otherwise name its logs directory."));
}

std::vector<std::string> JobsTable(const std::vector<FoundJob>& jobs) {
  std::vector<analysis::Lines> rows = {
      {"job", "queue id", "aggregator", "logs directory"}};
  for (const auto& [directory, contact] : jobs)
    rows.push_back({contact.job(),
                    contact.allocation().empty() ? "-" : SlurmIdOf(contact),
                    contact.host(), directory.logdir()});
  return analysis::TextTable(rows, 4);
}

RunningJob::RunningJob(FoundJob found)
    : found_(std::move(found)),
      network_(wire::KeysOf<JobKeys>(found_.contact)) {}

absl::StatusOr<wire::Answer> RunningJob::Ask(const wire::Query& query,
                                             Millis patience) {
  wire::AgentMessage message;
  *message.mutable_query() = query;
  const std::int64_t touched_at_ns = TouchedAtNs(found_.directory.lock_file());
  int tries = 0;
  for (LoopClock clock; clock.Tick() < patience;) {
    if (!socket_) {
      // Another aggregator may have taken the first one's place.
      const absl::StatusOr<std::string> bytes = found_.directory.ReadContact();
      wire::Contact contact;
      if (absl::IsNotFound(bytes.status()) ||
          (bytes.ok() && contact.ParseFromString(*bytes) &&
           contact.server_public_key() != found_.contact.server_public_key()))
        return absl::OutOfRangeError(
            absl::StrCat("job ", name(), " has ended."));
      if (!contact.endpoints().empty()) found_.contact = std::move(contact);
      if (found_.contact.host() != HostName() &&
          std::ranges::all_of(found_.contact.endpoints(), IsLoopback)) {
        return absl::UnavailableError(absl::StrCat(
            "job ", name(), " runs on ", found_.contact.host(),
            found_.contact.allocation().empty() ? " without a scheduler" : "",
            ", and answers only there. Run this command on that host."));
      }
    }
    // Each try allows more time, for a busy aggregator.
    tries = std::min(tries + 1, 3);
    zmq::message_t frame;
    wire::Answer answer;
    if (Send(message.SerializeAsString(), kFirstPatience * tries) &&
        socket_.recv(frame) &&
        answer.ParseFromArray(frame.data(), static_cast<int>(frame.size())))
      return answer;
    socket_.close();
  }
  return NoAnswer(patience, touched_at_ns);
}

bool RunningJob::Send(const std::string& query, Millis patience) {
  if (socket_) {
    socket_.send(zmq::buffer(query), zmq::send_flags::dontwait);
  } else {
    std::vector<std::string> endpoints = wire::EndpointsOf(found_.contact);
    if (found_.contact.host() != HostName())
      std::erase_if(endpoints, IsLoopback);
    auto winner =
        EndpointRace(network_, std::move(endpoints), query).Await(patience);
    if (!winner) return false;
    socket_ = std::move(winner->socket);
  }
  socket_.set(zmq::sockopt::rcvtimeo, static_cast<int>(patience.count()));
  return true;
}

absl::Status RunningJob::NoAnswer(Millis patience,
                                  std::int64_t touched_at_ns) const {
  const bool is_alive =
      TouchedAtNs(found_.directory.lock_file()) != touched_at_ns;
  const std::string& allocation = found_.contact.allocation();
  return absl::UnavailableError(absl::StrCat(
      "job ", name(), " on ", found_.contact.host(), " did not answer within ",
      patience.count() / 1000, " s. ",
      !is_alive
          ? absl::StrCat("It shows no sign of life: it is suspended, or was "
                         "killed. If it has ended, run `tfprof recover ",
                         ShellQuote(logdir().string()), "`.")
      : allocation.empty()
          ? "It is running, but cannot be reached from here. Run this on one "
            "of its hosts."
          : absl::StrCat(
                "It is running, but cannot be reached from here. Put `srun "
                "--jobid=",
                ShellQuote(allocation),
                " --overlap --nodes=1 --ntasks=1` in front of this command.")));
}

wire::Query NewQuery() {
  std::random_device random;
  wire::Query query;
  query.set_ticket(std::uint64_t{random()} << 32 | random() | 1);
  return query;
}

}  // namespace tfprof::cli
