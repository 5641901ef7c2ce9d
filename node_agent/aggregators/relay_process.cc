#include "node_agent/aggregators/relay_process.h"

#include <sys/wait.h>

#include <thread>

#include "absl/strings/str_cat.h"
#include "base/network/network.h"
#include "base/os/local_socket.h"
#include "base/text/text.h"

namespace tfprof::agent {
namespace {

constexpr int kMaxRestarts = 5;

}  // namespace

RelayProcess::~RelayProcess() {
  child_.lifeline.Reset();
  for (LoopClock clock; child_.process && !child_.process->HasEnded() &&
                        clock.Tick() < Millis(1500);)
    std::this_thread::sleep_for(Millis(2));
}

void RelayProcess::Poll() {
  if (bool unused = false;
      !child_.process ||
      (child_.lifeline &&
       ReceivePacket(child_.lifeline.get(), unused) != Received::kClosed))
    return;
  child_.lifeline.Reset();
  if (!child_.process->HasEnded()) return;
  const int status = child_.process->wait_status();
  child_.process.reset();
  if (!WIFSIGNALED(status) && WEXITSTATUS(status) <= 1) return;
  const bool may_restart = ++restarts_ <= kMaxRestarts;
  Say(absl::StrCat(
      "the aggregator on ", HostName(), " was killed or failed. ",
      may_restart ? "Another takes its place"
                  : "Its agents now send their events to the main aggregator",
      ", so nothing is lost. If this repeats, check that node's memory."));
  if (may_restart) Start();
}

void RelayProcess::Start() {
  const absl::Status status =
      child_.Start(task_, {absl::StrCat("--relay=", number_)});
  if (status.ok()) return;
  Say(absl::StrCat(status.message(), ". The agents of aggregator ", number_,
                   " now send their events to the main aggregator. Check the "
                   "limit on processes on ",
                   HostName(), "."));
}

}  // namespace tfprof::agent
