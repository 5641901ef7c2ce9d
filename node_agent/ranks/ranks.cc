#include "node_agent/ranks/ranks.h"

#include <sys/socket.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/os/local_socket.h"
#include "base/process/process_table.h"
#include "base/text/text.h"

namespace tfprof::agent {
namespace {

namespace protocol = collector_protocol;

constexpr Millis kLateAfter(10'000);

pid_t PeerOf(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

}  // namespace

Ranks::Ranks(Door door, const Task& task, ReportSink sink,
             ProcessAccess::OpenMemory open_memory)
    : task_(task),
      sink_(std::move(sink)),
      access_(std::make_shared<ProcessAccess>(std::move(open_memory))),
      listener_(std::move(door.listener)),
      ids_(task.config),
      history_(task.config, sink_),
      newcomers_(std::move(door.newcomers)),
      tally_(ids_, task.config.timeout) {}

std::vector<pid_t> Ranks::Accept() {
  std::vector<pid_t> peers;
  while (UniqueFd connection = AcceptLocal(listener_.get())) {
    peers.push_back(PeerOf(connection.get()));
    newcomers_.push_back(std::move(connection));
  }
  return peers;
}

bool Ranks::has_trained() const {
  return !ended_.empty() || !untraced_.empty() ||
         std::ranges::any_of(processes_, [](const RankProcess& process) {
           return process.candidate().trains();
         });
}

std::vector<int> Ranks::fds() const {
  std::vector<int> fds = {listener_.get()};
  for (const UniqueFd& newcomer : newcomers_) fds.push_back(newcomer.get());
  for (const RankProcess& process : processes_) fds.push_back(process.fd());
  std::erase(fds, -1);
  return fds;
}

bool Ranks::has_open_window() const {
  return history_.has_orders() ||
         std::ranges::any_of(processes_, &RankProcess::is_recording);
}

bool Ranks::needs_thread_samples() const {
  return std::ranges::any_of(processes_, &RankProcess::needs_thread_samples);
}

bool Ranks::is_recording_a_run() const {
  return history_.has_orders() ||
         std::ranges::any_of(processes_, &RankProcess::is_recording_a_run);
}

std::uint64_t Ranks::steps_done() const {
  std::uint64_t most = 0;
  for (const auto& [rank, progress] : ended_)
    most = std::max(most, progress.steps_done);
  for (const RankProcess& process : processes_)
    most = std::max(most, process.progress().steps_done);
  return most;
}

void Ranks::Poll(Millis now, bool read_rings) {
  now_ = now;
  ReadPackets();
  newcomers_.remove_if(
      [this](UniqueFd& connection) { return HandleNewcomer(connection); });
  for (RankProcess& process : processes_) {
    process.Poll(now, read_rings);
    ReadStepTimes(process);
  }
  history_.Poll(now, processes_.empty());
  if (now >= hold_until_) ReportDoneWindows(now);
  ForgetFinishedWindows();
  // All ranks are about to train when one has made a step.
  if (steps_done() == 0) all_due_at_ = now + kLateAfter;
  if (now > all_due_at_ && expected_ranks_ > 1) {
    all_due_at_ = Millis::max();
    NoticeUnseenRanks(ProgressByRank().size() + untraced_.size(),
                      expected_ranks_);
  }
}

void Ranks::NoticeUnseenRanks(std::size_t seen, std::uint32_t world_size) {
  // With several agents, the aggregator knows which ranks are missing.
  if (task_.placement.world_size > 1 || seen >= world_size) return;
  Notice(absl::StrCat("the job has ", Count(world_size, "rank"),
                      ", and this agent sees only ", seen,
                      ". To profile all ranks together, put tfprof-agent after "
                      "the launcher and its options, as in `srun tfprof-agent "
                      "python train.py`. You can also start one agent on each "
                      "host, with `--task`, `--tasks` and `--job`."));
}

void Ranks::Obey(const wire::LiveOrders& orders) {
  ordered_.clear();
  for (const wire::LiveWindow& window : orders.windows()) {
    const WindowId id = window.id();
    ordered_.insert(id);
    if (id <= latest_ordered_ || !protocol::IsLive(id)) continue;
    latest_ordered_ = id;
    if (window.kind() == wire::LiveWindow::LOOK_BACK) {
      history_.Order(window);
    } else {
      ids_.live()[id] = {id, window.kind() == wire::LiveWindow::TIME ? 1U : 0U,
                         window.range().first(), window.range().last()};
    }
  }
  for (RankProcess& process : processes_) {
    process.PassOnLiveWindows();
    if (orders.stack_round() != 0)
      process.AskForStacks(orders.stack_round(), now_);
  }
}

wire::TaskState Ranks::Describe() {
  ReadPackets();
  for (RankProcess& process : processes_) {
    // The step is read first, so that the flush has all GPU work from before
    // that step.
    const std::uint64_t awaited_step = process.gpu_awaited_step();
    process.FlushBackground();
    history_.NoteGpuProgress(process.candidate().number.rank, awaited_step);
    ReadStepTimes(process);
  }
  wire::TaskState state;
  for (const auto& [rank, progress] : ProgressByRank()) {
    wire::RankState& entry = *state.add_ranks();
    entry.set_rank(rank);
    entry.set_is_running(progress->is_running);
    entry.set_steps_done(progress->steps_done);
    history_.Describe(entry);
    if (!progress->open.empty()) entry.set_kept_is_closed(true);
  }
  for (const RankProcess& process : processes_) {
    const auto entry = std::ranges::find(*state.mutable_ranks(),
                                         process.candidate().number.rank,
                                         &wire::RankState::rank);
    process.DescribeAside(*entry);
  }
  *state.mutable_incident() = history_.incident();
  return state;
}

std::vector<wire::Stacks> Ranks::TakeStacks() {
  std::vector<wire::Stacks> all;
  for (RankProcess& process : processes_) {
    if (std::optional<wire::Stacks> stacks = process.TakeStacks(now_))
      all.push_back(*std::move(stacks));
  }
  return all;
}

void Ranks::ReadStepTimes(RankProcess& process) {
  process.ReadStepTimes([&](const ring::StepTime& time) {
    history_.AddStepTime(process.candidate().number.rank, time,
                         process.is_jax(), now_);
  });
}

void Ranks::Route(wire::Report report, std::string payload) {
  if (report.has_batch() && protocol::IsBackground(report.batch().window()))
    return history_.AddBatch(std::move(*report.mutable_batch()),
                             std::move(payload), now_);
  sink_(std::move(report), std::move(payload));
}

// Finished windows are forgotten so that memory does not grow with the number
// of captures.
void Ranks::ForgetFinishedWindows() {
  std::erase_if(ids_.live(), [this](const auto& entry) {
    const WindowId id = entry.first;
    const auto has_it_open = [&](const RankProcess& process) {
      return process.progress().open.contains(id);
    };
    if (ordered_.contains(id) || std::ranges::any_of(processes_, has_it_open))
      return false;
    for (RankProcess& process : processes_) process.ForgetWindow(id);
    for (auto& [rank, progress] : ended_) progress.closed.erase(id);
    tally_.Forget(id);
    return true;
  });
}

std::map<std::uint32_t, const RankProgress*> Ranks::ProgressByRank() const {
  std::map<std::uint32_t, const RankProgress*> by_rank;
  for (const auto& [rank, progress] : ended_) by_rank[rank] = &progress;
  for (const RankProcess& process : processes_)
    by_rank[process.candidate().number.rank] = &process.progress();
  return by_rank;
}

void Ranks::SetJobStart(std::int64_t raw_ns) {
  job_start_raw_ns_ = raw_ns;
  for (RankProcess& process : processes_) process.SetJobStart(raw_ns);
}

void Ranks::CutWindows(absl::string_view gap) {
  ReadPackets();
  for (RankProcess& process : processes_) process.CutWindows(gap);
}

void Ranks::Finish() {
  listener_.Reset();
  newcomers_.clear();
  ReadPackets();
  for (RankProcess& process : processes_) process.Disconnect();
  RemoveEnded();
  for (auto& [rank, progress] : ended_)
    progress.closed.merge(progress.interrupted);
  ReportDoneWindows(now_);
}

void Ranks::ReportStop(absl::string_view cause) {
  for (RankProcess& process : processes_) process.ReportStop(cause);
  wire::Report report;
  report.set_stop_notice(std::string(cause));
  if (processes_.empty()) sink_(std::move(report), "");
}

void Ranks::ReadPackets() {
  for (RankProcess& process : processes_) {
    while (const std::optional<protocol::Claim> claim = process.ReadPackets()) {
      RankCandidate raised = process.candidate();
      raised.level = std::max(raised.level, claim->level);
      if (process.can_be_renumbered())
        raised.number = NumberOf(*claim, task_.placement, task_.environment);
      if (Admit(raised)) {
        process.AcceptClaim(raised);
      } else {
        process.Disconnect();
      }
    }
  }
  RemoveEnded();
}

void Ranks::RemoveEnded() {
  for (RankProcess& process : processes_) {
    if (!process.progress().is_running) ReadStepTimes(process);
  }
  processes_.remove_if([this](const RankProcess& process) {
    if (process.progress().is_running) return false;
    // The command is likely to fail in a moment, and the run should say how. So
    // the report of done windows waits.
    hold_until_ = now_ + Millis(500);
    if (process.candidate().trains() || !process.progress().closed.empty()) {
      ended_[process.candidate().number.rank] = process.progress();
    }
    return true;
  });
}

bool Ranks::HandleNewcomer(UniqueFd& connection) {
  protocol::Packet packet{};
  const Received received = ReceivePacket(connection.get(), packet);
  if (received != Received::kPacket) return received != Received::kNothing;
  ReadPackets();  // The previous process or connection may have ended just now.
  if (packet.kind == protocol::PacketKind::kReconnected) {
    const auto process = std::ranges::find(
        processes_, PeerOf(connection.get()),
        [](const RankProcess& each) { return each.candidate().pid; });
    if (process != processes_.end()) process->Reconnect(std::move(connection));
    return true;
  }
  if (packet.kind != protocol::PacketKind::kClaim) return true;
  const RankCandidate candidate{
      PeerOf(connection.get()), packet.claim.level,
      NumberOf(packet.claim, task_.placement, task_.environment)};
  const bool is_admitted = Admit(candidate);
  RemoveEnded();
  if (!is_admitted) return true;
  absl::StatusOr<RingReader> ring =
      RingReader::Create(task_.config.buffer_bytes);
  if (!ring.ok()) {
    Notice(absl::StrCat(
        ring.status().message(),
        ". A training process runs unprofiled. Lower `buffer` in the config, "
        "or raise the limits on memory and file size."));
    return true;
  }
  history_.NoteNewProcess(candidate.number.rank);
  const auto earlier = ended_.find(candidate.number.rank);
  processes_
      .emplace_back(std::move(connection), *std::move(ring), candidate,
                    earlier != ended_.end() ? earlier->second : RankProgress(),
                    task_, ids_, access_, std::bind_front(&Ranks::Route, this))
      .SetJobStart(job_start_raw_ns_);
  return true;
}

bool Ranks::Admit(const RankCandidate& candidate) {
  const RankNumber& number = candidate.number;
  std::vector<RankProcess*> displaced;
  for (RankProcess& process : processes_) {
    const RankCandidate& holder = process.candidate();
    if (holder.pid == candidate.pid || !process.progress().is_running) continue;
    const bool is_child = IsAncestor(holder.pid, candidate.pid);
    const bool is_launcher = is_child && number.is_own() &&
                             !holder.number.is_own() && !holder.trains();
    const bool is_rival =
        holder.number.rank == number.rank || (is_child && !number.is_own());
    if (is_launcher || (is_rival && candidate.level > holder.level)) {
      displaced.push_back(&process);
    } else if (is_rival) {
      if (candidate.trains() && !is_child) {
        Notice(
            "several processes train at once as the same rank, and only the "
            "first is profiled. Start each under its own agent, or give each "
            "its RANK and WORLD_SIZE, as torchrun does.");
      }
      return false;
    }
  }
  for (RankProcess* process : displaced) process->Disconnect();
  access_->NoteRank(number.rank, candidate.pid);
  expected_ranks_ = std::max(expected_ranks_, number.local_size);
  if (number.is_own()) NoticeUnseenRanks(number.local_size, number.world_size);
  if (IsTraced(number.rank)) return true;
  if (number.is_own() || candidate.trains()) untraced_.insert(number.rank);
  return false;
}

bool Ranks::IsTraced(std::uint32_t rank) const {
  const std::vector<StepRange>& ranges = task_.config.ranks;
  return ranges.empty() ||
         std::any_of(ranges.begin(), ranges.end(), [&](const StepRange& range) {
           return rank >= range.first && rank <= range.last;
         });
}

void Ranks::ReportDoneWindows(Millis now) {
  const auto by_rank = ProgressByRank();
  std::vector<const RankProgress*> traced;
  traced.reserve(by_rank.size());
  for (const auto& [rank, progress] : by_rank) traced.push_back(progress);
  const bool is_whole = traced.size() + untraced_.size() >= expected_ranks_;
  std::optional<Millis> since_job_start;
  if (job_start_raw_ns_ != 0)
    since_job_start = Millis((RawNs() - job_start_raw_ns_) / 1'000'000);

  wire::Report report;
  for (const WindowId id :
       tally_.TakeDone(traced, is_whole, since_job_start, now)) {
    report.set_window_done(id);
    sink_(report, "");
  }
  if (is_whole && traced.empty() && !std::exchange(reported_untraced_, true)) {
    report.set_is_untraced(true);
    sink_(report, "");
  }
}

void Ranks::Notice(absl::string_view text) {
  if (!notices_.emplace(text).second) return;
  wire::Report report;
  report.set_notice(std::string(text));
  sink_(std::move(report), "");
}

}  // namespace tfprof::agent
