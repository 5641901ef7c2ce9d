#include "aggregator/job_host.h"

#include <fcntl.h>

#include <memory>
#include <thread>
#include <utility>

#include "aggregator/listener.h"
#include "base/job_links.h"
#include "base/job_lock.h"
#include "base/local_socket.h"
#include "base/status_macros.h"
#include "proto/contact.h"

namespace tfprof::aggregator {
namespace {

// The earlier aggregator's, if there was one.
absl::StatusOr<wire::Contact> ContactWithKeys(const JobDirectory& directory) {
  wire::Contact contact;
  if (contact.ParseFromString(directory.ReadContact().value_or("")) &&
      !contact.endpoints().empty()) {
    return contact;
  }
  TFPROF_ASSIGN_OR_RETURN(const JobKeys keys, GenerateJobKeys());
  contact.set_protocol(wire::PROTOCOL_CURRENT);
  contact.set_server_public_key(keys.server.public_key);
  contact.set_server_secret_key(keys.server.secret_key);
  contact.set_client_public_key(keys.client.public_key);
  contact.set_client_secret_key(keys.client.secret_key);
  return contact;
}

absl::Status ListenAndServe(const JobDirectory& directory, const File& lock,
                            Intake& intake, Reach reach,
                            const ServerOptions& options) {
  TFPROF_ASSIGN_OR_RETURN(wire::Contact contact, ContactWithKeys(directory));
  contact.set_job(intake.settings().job());
  contact.set_allocation(intake.settings().allocation());
  contact.set_host(HostName());
  const JobLink link(contact.allocation(), directory);
  JobNetwork network(wire::KeysOf<JobKeys>(contact));
  TFPROF_ASSIGN_OR_RETURN(zmq::socket_t socket,
                          Listen(network, reach, contact, directory));
  Serve(options, directory, lock, intake, std::move(socket));
  return absl::OkStatus();
}

absl::StatusOr<File> TakeLock(const JobDirectory& directory) {
  // On a file system without owners or modes, no agent would accept it.
  TFPROF_RETURN_IF_ERROR(directory.OpenIfPrivate().status());
  TFPROF_ASSIGN_OR_RETURN(
      File lock, File::Open(directory.lock_file(), O_RDWR | O_CREAT, 0600));
  // An earlier aggregator that is stuck in I/O takes its time to die.
  while (!TryLock(lock)) std::this_thread::sleep_for(Millis(20));
  return lock;
}

// Sets `is_spent` if nothing in the folder is still of use.
absl::Status HostInFolder(const JobDirectory& directory,
                          const wire::JobSettings& settings, Reach reach,
                          const ServerOptions& options, bool& is_spent) {
  TFPROF_ASSIGN_OR_RETURN(const File lock, TakeLock(directory));
  TFPROF_ASSIGN_OR_RETURN(const std::unique_ptr<Intake> intake,
                          options.restarts == 0
                              ? Intake::Start(directory, settings)
                              : Intake::Resume(directory));
  // Otherwise the earlier one was killed while it cleared up.
  if (intake->settings().task_count() > 0) {
    SendPacket(options.lifeline_fd, true);
    TFPROF_RETURN_IF_ERROR(
        ListenAndServe(directory, lock, *intake, reach, options));
  }
  is_spent = !intake->windows().has_failed();
  return absl::OkStatus();
}

}  // namespace

absl::Status HostJob(const JobDirectory& directory,
                     const wire::JobSettings& settings, Reach reach,
                     const ServerOptions& options) {
  bool is_spent = options.restarts == 0;
  if (options.restarts == 0 && !options.is_external)
    TFPROF_RETURN_IF_ERROR(directory.Create());
  if (!Exists(directory.path())) return absl::OkStatus();
  absl::Status status =
      HostInFolder(directory, settings, reach, options, is_spent);
  // After its files are closed, which NFS would otherwise keep.
  is_spent ? directory.Remove() : directory.RemoveContact();
  return status;
}

}  // namespace tfprof::aggregator
