#include "aggregator/job/job_store.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "aggregator/publish/run_messages.h"
#include "base/network/network.h"
#include "base/text/text.h"
#include "trace/link/clocks/clock_model.h"

namespace tfprof::aggregator {

constexpr std::size_t kMaxNotices = 32;
constexpr std::size_t kMaxNoticeBytes = 2048;

JobStore::JobStore(JobDirectory directory, wire::JobSettings settings)
    : directory_(std::move(directory)), settings_(std::move(settings)) {}

absl::Status JobStore::StartJournal() {
  wire::JobRecord record;
  *record.mutable_settings() = settings_;
  return journal_.TryAppend(record);
}

std::map<std::uint32_t, wire::WindowState> JobStore::Replay(
    const std::vector<wire::JobRecord>& records) {
  constexpr Millis kNow(0);
  const auto task_count = static_cast<int>(settings_.task_count());
  std::map<std::uint32_t, wire::WindowState> states;
  for (const wire::JobRecord& record : records) {
    if (record.has_hello()) Apply(record.hello(), kNow);
    live_.Replay(record);
    if (const Window* added = live_.Find(record.live_window().id()))
      job_.Expect(*added);
    if (const Window* finished = live_.Find(record.live_outcome().id()))
      job_.Forget(*finished);
    if (record.has_note()) notices_.insert(record.note());
    if (record.has_settled_start()) settled_start_ = record.settled_start();
    if (record.has_new_reference()) Apply(record.new_reference());
    if (const auto& accepted = record.accepted();
        record.has_accepted() && accepted.task() < settings_.task_count()) {
      Acknowledge(accepted.task(), accepted.report().sequence());
      Heard(accepted.task(), accepted.steps_done(), kNow);
      Apply(accepted.task(), accepted.report(), kNow);
    }
    if (!record.has_window()) continue;
    const wire::WindowState& state = record.window();
    states[state.number()] = state;
    for (int task = 0; task < std::min(state.acknowledged_size(), task_count);
         ++task)
      Acknowledge(task, state.acknowledged(task));
    if (state.stage() == wire::WindowState::COMPLETE)
      job_.Drop(job_.Leader(WindowOf(state)));
  }
  clocks_.Load(directory_);
  live_.Prune(config().kept_runs);
  return states;
}

absl::Status JobStore::RescueTo(const JobDirectory& directory) const {
  clocks_.Save(directory);
  return journal_.RescueTo(directory);
}

void JobStore::Poll(Millis now) {
  clocks_.SaveIfDue(directory_, now);
  if (!job_.Assembled(now)) return;
  if (const auto text = agents_.TakeConfigDifferences()) Notice(*text);
}

void JobStore::Close() {
  is_closed_ = true;
  if (const auto text = agents_.TakeConfigDifferences()) Notice(*text);
}

void JobStore::SetParent(std::uint32_t task) {
  job_.SetParent(task);
  if (task == 0 || HostName() == settings_.reference_host()) return;
  const ClockPair now = ReadClockPair();
  const std::optional<trace::HostClock> clock =
      trace::ClockModel(settings_.reference_host(), clocks_.All())
          .ClockOf(HostName(), now.raw_ns);
  wire::JobRecord record;
  wire::NewReference& reference = *record.mutable_new_reference();
  reference.set_host(HostName());
  wire::ClockPair& start = *reference.mutable_start() =
      settled_start_.value_or(settings_.start());
  start.set_raw_ns(clock ? start.raw_ns() + clock->At(now.raw_ns).raw_offset_ns
                         : start.wall_ns() - now.wall_ns + now.raw_ns);
  journal_.Append(record);
  Apply(reference);
}

void JobStore::Join(const wire::Hello& hello, Millis now) {
  if (!Apply(hello, now)) return;
  wire::JobRecord record;
  *record.mutable_hello() = hello;
  journal_.Append(record);
}

Window JobStore::OpenWindow(std::uint32_t task, std::uint32_t id, Millis now) {
  wire::Report stub;
  stub.mutable_batch()->set_window(id);
  if (Apply(task, stub, now)) Record(task, stub);
  return job_.Leader(WindowFor(task, id));
}

void JobStore::Accept(std::uint32_t task, const wire::Report& report,
                      Millis now) {
  Record(task, report);
  Apply(task, report, now);
}

void JobStore::GiveUpOn(std::uint32_t task, bool failed, Millis now) {
  wire::Report report;
  report.mutable_task_exit()->set_command_failed(failed);
  if (!job_.finished(task)) Accept(task, report, now);
}

void JobStore::RecordWindow(wire::WindowState state) {
  state.clear_acknowledged();
  for (const AgentRegistry::Agent& agent : agents_.all())
    state.add_acknowledged(agent.acknowledged);
  wire::JobRecord record;
  *record.mutable_window() = std::move(state);
  journal_.Append(record);
}

Window JobStore::AddLiveWindow(wire::LiveWindow window) {
  const Window added = WindowOf(live_.Add(std::move(window)));
  job_.Expect(added);
  return added;
}

void JobStore::FinishLiveWindows(const std::set<Window>& members,
                                 const Publication& publication,
                                 const std::vector<std::string>& lines) {
  for (const Window& member : members) {
    if (member.live_id != 0) job_.Forget(member);
  }
  live_.Finish(members, publication, lines);
  live_.Prune(config().kept_runs);
}

void JobStore::RecordSettledStart(const ClockPair& start) {
  wire::JobRecord record;
  record.mutable_settled_start()->set_wall_ns(start.wall_ns);
  record.mutable_settled_start()->set_raw_ns(start.raw_ns);
  journal_.Append(record);
}

void JobStore::Notice(const std::string& text) {
  wire::JobRecord record;
  record.set_note(ValidUtf8(text.substr(0, kMaxNoticeBytes)));
  if (notices_.size() >= kMaxNotices || !notices_.insert(record.note()).second)
    return;
  Say(record.note());
  journal_.Append(record);
}

wire::WindowInfo JobStore::Describe(const std::set<Window>& members,
                                    Millis now) const {
  wire::WindowInfo info;
  info.set_job(settings_.job());
  info.set_world_size(settings_.task_count());
  info.set_reference_host(settings_.reference_host());
  info.set_clock_method(clocks_.latest_method());
  *info.mutable_traced_ranks() = agents_.first_hello().traced_ranks();
  for (const std::string& host : agents_.Hosts()) info.add_hosts(host);
  live_.Describe(members, info);
  info.mutable_notes()->Add(notices_.begin(), notices_.end());
  info.mutable_causes()->Add(causes_.begin(), causes_.end());
  for (const auto& [failure, tasks] : tasks_by_failure_) {
    // A task can have several ranks, and which of them has failed is unknown.
    const std::string whose =
        settings_.task_count() == 1
            ? ""
            : absl::StrCat(" of task",
                           absl::StripPrefix(RanksText(tasks), "rank"));
    info.add_causes(absl::StrCat("the command", whose, " ", failure,
                                 ". See its own output, and the launcher's."));
  }
  std::set<std::uint32_t> vanished;
  std::set<std::string> hosts;
  for (std::uint32_t task = 0; task < settings_.task_count(); ++task) {
    if (!agents_[task].has_joined() || !job_.HasVanished(task, now)) continue;
    vanished.insert(task);
    hosts.insert(agents_[task].hello.host());
  }
  if (!vanished.empty()) {
    info.add_causes(absl::StrCat("the agent of ", RanksText(vanished),
                                 " fell silent. Check whether ",
                                 HostsText({hosts.begin(), hosts.end()}),
                                 " failed or ran out of memory."));
  }
  return info;
}

wire::WindowInfo JobStore::DescribeTasks(Millis now) const {
  wire::WindowInfo info;
  for (std::uint32_t task = 0; task < settings_.task_count(); ++task) {
    if (agents_[task].has_relay)
      (*info.mutable_last_reports())[task] = agents_[task].acknowledged;
    if (is_recovery_) continue;
    wire::WindowInfo::Tasks& tasks = *info.mutable_tasks();
    if (job_.finished(task)) tasks.add_ended(task);
    if (job_.finished(task) ? job_.failed(task) : !job_.IsHealthy(task, now))
      tasks.add_troubled(task);
  }
  return info;
}

Window JobStore::WindowFor(std::uint32_t task, std::uint32_t id) const {
  const Window* live = live_.Find(id);
  return live != nullptr ? *live : agents_[task].WindowOf(id);
}

bool JobStore::Apply(const wire::Hello& hello, Millis now) {
  if (!agents_.Join(hello)) return agents_.Amend(hello);
  job_.Join(hello.task(), agents_[hello.task()].windows, now);
  return true;
}

bool JobStore::Apply(std::uint32_t task, const wire::Report& report,
                     Millis now) {
  switch (report.report_case()) {
    case wire::Report::kBatch:
      return job_.BatchArrived(task, WindowFor(task, report.batch().window()));
    case wire::Report::kStopNotice:
      job_.StoppedCounting();
      break;
    case wire::Report::kTaskExit:
      job_.Finish(task, report.task_exit().command_failed(), now);
      break;
    case wire::Report::kIsUntraced:
      job_.SetUntraced(task);
      break;
    case wire::Report::kCaptureEnded:
      job_.EndCapture(task, now);
      break;
    case wire::Report::kWindowDone:
      job_.Close(task, WindowFor(task, report.window_done()), now);
      break;
    case wire::Report::kWindowsJoined:
      job_.Merge(task, WindowFor(task, report.windows_joined().window()),
                 WindowFor(task, report.windows_joined().into()));
      break;
    case wire::Report::kFailure:
      if (tasks_by_failure_.size() >= kMaxNotices) return false;
      tasks_by_failure_[report.failure().substr(0, kMaxNoticeBytes)].insert(
          task);
      break;
    default:
      return false;
  }
  return true;
}

void JobStore::Apply(const wire::NewReference& reference) {
  settings_.set_reference_host(reference.host());
  *settings_.mutable_start() = reference.start();
  if (settled_start_) settled_start_ = reference.start();
}

void JobStore::Record(std::uint32_t task, const wire::Report& report) {
  wire::JobRecord record;
  record.mutable_accepted()->set_task(task);
  record.mutable_accepted()->set_steps_done(job_.steps_of(task));
  *record.mutable_accepted()->mutable_report() = report;
  journal_.Append(record);
}

}  // namespace tfprof::aggregator
