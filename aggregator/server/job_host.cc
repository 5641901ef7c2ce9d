#include "aggregator/server/job_host.h"

#include <fcntl.h>

#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/listener/agent_socket.h"
#include "base/files/folders.h"
#include "base/os/local_socket.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "launch/job_folder/job_links.h"
#include "launch/job_folder/job_lock.h"
#include "launch/job_folder/latest_job.h"
#include "launch/placement/queue_names.h"
#include "proto/contact.h"

namespace tfprof::aggregator {
namespace {

// Returns the earlier aggregator's contact, if there was one.
absl::StatusOr<wire::Contact> ContactWithKeys(const JobDirectory& directory) {
  wire::Contact contact = ContactIn(directory);
  if (!contact.endpoints().empty()) return contact;
  TFPROF_ASSIGN_OR_RETURN(const JobKeys keys, GenerateJobKeys());
  contact.set_protocol(wire::PROTOCOL_CURRENT);
  contact.set_server_public_key(keys.server.public_key);
  contact.set_server_secret_key(keys.server.secret_key);
  contact.set_client_public_key(keys.client.public_key);
  contact.set_client_secret_key(keys.client.secret_key);
  return contact;
}

// The script has removed or renamed a folder above the job's. What is left of
// the job's folder, and the journals that are still open, go to a new folder.
absl::Status ReplaceFolder(const File& lock, const Aggregation& parts,
                           const wire::Contact& contact) {
  const JobDirectory& lost = parts.store.directory();
  // The folder's name is that of the job and its launch together.
  const JobId id{lost.logdir(), lost.name()};
  // A new folder made at once might get in the way of a removal that is under
  // way.
  std::this_thread::sleep_for(Millis(500));
  const bool was_moved = !IsRemoved(lock);
  const Path remains =
      RealPath(absl::StrCat("/proc/self/fd/", lock.fd())).parent_path();
  if (remains == RealPath(lost.path())) lost.Remove();
  TFPROF_ASSIGN_OR_RETURN(const JobDirectory directory,
                          JobDirectory::Create(id));
  if (was_moved && remains != directory.path()) {
    directory.TakeJournalsOf(JobDirectory(remains, id.logdir));
  } else if (parts.windows.published_runs() > 0) {
    Say(absl::StrCat("the job's own folder, ", lost.path().string(),
                     ", was removed, and with it what was published so far. "
                     "Capture goes on. Run the job from a directory that holds "
                     "the logs and that the script does not remove."));
  }
  TFPROF_RETURN_IF_ERROR(parts.RescueTo(directory));
  return directory.WriteContact(contact.SerializeAsString());
}

absl::StatusOr<Ending> ListenAndServe(const JobDirectory& directory,
                                      const File& lock, Aggregation& parts,
                                      const Reach& reach,
                                      const ServerOptions& options) {
  TFPROF_ASSIGN_OR_RETURN(wire::Contact contact, ContactWithKeys(directory));
  contact.set_job(parts.store.settings().job());
  contact.set_allocation(parts.store.settings().allocation());
  const auto names = QueueNames(Environment::OfThisProcess());
  contact.mutable_queue_names()->Assign(names.begin(), names.end());
  contact.set_host(HostName());
  contact.set_restarts(options.restarts);
  contact.clear_heir();
  const JobLink link(contact.allocation(), directory);
  if (options.restarts == 0) NoteLatestJob(directory.logdir());
  JobNetwork network(wire::KeysOf<JobKeys>(contact));
  TFPROF_ASSIGN_OR_RETURN(
      AgentSocket socket,
      AgentSocket::Listen(network, reach, contact, directory));
  // From here on, another aggregator can go on from the folder.
  SendPacket(options.lifeline_fd, true);
  const Ending ending = Serve(options, lock, parts, std::move(socket));
  if (ending == Ending::kFolderIsLost)
    TFPROF_RETURN_IF_ERROR(ReplaceFolder(lock, parts, contact));
  return ending;
}

absl::StatusOr<File> TakeLock(const JobDirectory& directory) {
  // On a file system without owners or modes, no agent would accept the folder.
  TFPROF_RETURN_IF_ERROR(directory.OpenIfPrivate().status());
  TFPROF_ASSIGN_OR_RETURN(
      File lock, File::Open(directory.lock_file(), O_RDWR | O_CREAT, 0600));
  // An earlier aggregator that is stuck in I/O takes its time to die.
  for (LoopClock clock; !TryLock(lock);
       std::this_thread::sleep_for(Millis(20))) {
    if (clock.Tick() > Millis(30'000))
      return absl::DeadlineExceededError("the earlier aggregator does not end");
  }
  return lock;
}

// Sets `is_spent` if nothing in the folder is still of use.
absl::StatusOr<Ending> HostInFolder(const JobDirectory& directory,
                                    const wire::JobSettings& settings,
                                    const Reach& reach,
                                    const ServerOptions& options,
                                    bool& is_spent) {
  TFPROF_ASSIGN_OR_RETURN(const File lock, TakeLock(directory));
  TFPROF_ASSIGN_OR_RETURN(const auto parts,
                          options.restarts == 0
                              ? Aggregation::Start(directory, settings)
                              : Aggregation::Resume(directory));
  Ending ending = Ending::kJobIsOver;
  // The job has no tasks if the earlier aggregator was killed while it cleared
  // up.
  if (options.parent < parts->store.settings().task_count()) {
    parts->store.SetParent(options.parent);
    directory.TakeSeat(options.parent);
    TFPROF_ASSIGN_OR_RETURN(
        ending, ListenAndServe(directory, lock, *parts, reach, options));
  }
  is_spent = !parts->windows.has_failed();
  return ending;
}

}  // namespace

absl::StatusOr<Ending> HostJob(const JobDirectory& directory,
                               const wire::JobSettings& settings,
                               const Reach& reach,
                               const ServerOptions& options) {
  bool is_spent = options.restarts == 0;
  absl::StatusOr<Ending> ending =
      HostInFolder(directory, settings, reach, options, is_spent);
  if (ending.ok() && *ending != Ending::kJobIsOver) return ending;
  // The script has removed the folder before this aggregator could start.
  if (!ending.ok() && options.restarts == 0 && !directory.IsInPlace())
    return Ending::kFolderIsLost;
  // The folder's files are closed by now. NFS would keep any that were open.
  is_spent ? directory.Remove() : directory.RemoveContact();
  return ending;
}

}  // namespace tfprof::aggregator
