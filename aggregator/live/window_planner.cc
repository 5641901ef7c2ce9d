#include "aggregator/live/window_planner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/wording/wording.h"
#include "base/text/text.h"

namespace tfprof::aggregator {
namespace {

using Stages = wire::CaptureProgress;

// An order gets this long to reach every rank, on top of the status poll's
// time.
constexpr Millis kNotice(500);
// A rank looks for a new window by time every 250 ms, and then attaches CUPTI.
constexpr Millis kNoticeByTime(1500);
constexpr Millis kLongestStatusPoll(3000);
constexpr Millis kLongestWaitForClocks(25'000);
constexpr Millis kKeepRefusal(30'000);
constexpr std::size_t kMaxUnfinished = 32;
constexpr std::size_t kMaxPeriodic = 8;
constexpr std::uint64_t kMaxLength = 1'000'000'000;

wire::LiveWindow NewWindow(wire::LiveWindow::Kind kind, std::uint64_t first,
                           std::uint64_t last) {
  wire::LiveWindow window;
  window.set_kind(kind);
  window.mutable_range()->set_first(first);
  window.mutable_range()->set_last(last);
  return window;
}

bool HasOneRank(const JobStore& store, const RankStatusTable& table) {
  return store.settings().task_count() == 1 && table.ranks().size() == 1;
}

// Tells the user why a crash or a slow step has given a run.
std::string ReasonFor(const wire::Incident& incident,
                      const RankStatusTable::Rank& rank, const JobStore& store,
                      const RankStatusTable& table) {
  const std::string& host = store.agents()[rank.task].hello.host();
  const bool has_one_host = std::ranges::all_of(
      store.agents().all(),
      [&](const auto& agent) { return agent.hello.host() == host; });
  const std::string where = has_one_host ? "" : " on " + host;
  const std::string who = absl::StrCat("rank ", incident.rank(), where);
  const bool has_one_rank = HasOneRank(store, table);
  if (incident.trigger() == wire::CRASH) {
    // A launcher does not tell which of its ranks has failed.
    const bool is_alone =
        std::ranges::count(table.ranks(), rank.task, [](const auto& entry) {
          return entry.second.task;
        }) == 1;
    return absl::StrCat(
        "`look_back` saved these steps because the command",
        is_alone && !has_one_rank ? " of " + who : where, " failed after step ",
        rank.state.steps_done(),
        ". Look at the command's own output, and at the end of its timeline.");
  }
  const bool runs_ahead = incident.queued_steps() > 0;
  return absl::StrCat(
      "`look_back` saved these steps because ",
      runs_ahead ? "the script's call of step " : "step ", incident.step(),
      " took ", analysis::DurationText(incident.seconds()),
      has_one_rank ? "" : " on " + who, ", against the usual ",
      analysis::DurationText(incident.usual_seconds()), ".",
      runs_ahead ? " JAX queues its work, so the work that was slow can be "
                   "that of an earlier step."
                 : "",
      has_one_rank ? ""
                   : " That rank may only have waited for another, so see the "
                     "findings for the cause.");
}

}  // namespace

wire::CaptureProgress WindowPlanner::Follow(std::uint64_t ticket,
                                            const wire::Query::Capture& capture,
                                            Millis now) {
  wire::CaptureProgress progress;
  const LiveWindows::Entry* entry = store_.live().FindTicket(ticket);
  if (entry == nullptr) {
    if (!requests_.contains(ticket))
      requests_[ticket] = {capture, wire::REQUEST, table_.StartStatusPoll(),
                           now};
    if (const std::string& refusal = requests_[ticket].refusal;
        !refusal.empty()) {
      progress.set_stage(Stages::REFUSED);
      progress.add_lines(refusal);
    }
    return progress;
  }
  *progress.mutable_window() = entry->window;
  progress.set_stage(entry->is_finished ? Stages::DONE
                     : windows_.IsPublishing(WindowOf(entry->window))
                         ? Stages::PUBLISHING
                         : Stages::RECORDING);
  progress.mutable_lines()->Add(entry->lines.begin(), entry->lines.end());
  progress.set_has_run(!entry->runs.empty());
  const RankStatusTable::Rank* last = nullptr;
  for (const auto& [number, rank] : table_.ranks()) {
    if (table_.IsRunning(rank) &&
        (last == nullptr || rank.state.steps_done() < last->state.steps_done()))
      last = &rank;
  }
  if (last == nullptr) return progress;
  *progress.mutable_last_rank() = table_.Describe(*last, now);
  // `tfprof capture` names the rank only if it comes with a host.
  if (HasOneRank(store_, table_)) progress.mutable_last_rank()->clear_host();
  return progress;
}

void WindowPlanner::Hear(std::uint32_t task, const wire::Incident& incident,
                         Millis now) {
  if (incident.number() == 0) return;
  const bool is_new =
      std::exchange(incidents_[task], incident.number()) != incident.number();
  const bool is_crash = incident.trigger() == wire::CRASH;
  if (!is_new || !MayAddWindow() || IsPaused(incident.trigger(), now)) return;
  // An agent repeats an incident even if an earlier aggregator dealt with it.
  const bool is_covered =
      std::ranges::any_of(store_.live().entries(), [&](const auto& entry) {
        const wire::LiveWindow& window = entry.second.window;
        return window.trigger() == incident.trigger() &&
               incident.step() <= window.range().last();
      });
  const auto rank = table_.ranks().find(incident.rank());
  if (is_covered || rank == table_.ranks().end()) return;
  const wire::RankState& state = rank->second.state;
  // A step that the agent has not kept is in another window, or is gone.
  if (incident.step() < state.kept().first() ||
      incident.step() > state.kept().last())
    return;
  triggered_at_[incident.trigger()] = now;
  // The step after a slow step is included, as other ranks may wait in that.
  // So are the steps whose work may have been queued, and two before those.
  const std::uint64_t least_steps =
      incident.queued_steps() > 0 ? incident.queued_steps() + 4 : 0;
  wire::LiveWindow window =
      LookBack(std::max(store_.config().look_back_steps, least_steps),
               incident.step(), incident.step() + (is_crash ? 0 : 1));
  window.set_trigger(incident.trigger());
  window.set_reason(ReasonFor(incident, rank->second, store_, table_));
  store_.AddLiveWindow(std::move(window));
}

void WindowPlanner::LookBackAtHang(Millis now) {
  if (store_.config().look_back_steps == 0 || IsPaused(wire::HANG, now)) return;
  triggered_at_[wire::HANG] = now;
  wire::Query::Capture capture;
  capture.set_last_steps(store_.config().look_back_steps);
  requests_[0] = {capture, wire::HANG, table_.StartStatusPoll(), now};
}

void WindowPlanner::Poll(Millis now) {
  for (auto each = requests_.begin(); each != requests_.end();) {
    auto& [ticket, request] = *each;
    bool is_done =
        !request.refusal.empty() && now - request.asked_at > kKeepRefusal;
    if (request.refusal.empty() && IsReady(request, now)) {
      absl::StatusOr<wire::LiveWindow> window = Plan(request, now);
      request.refusal = std::string(window.status().message());
      is_done = window.ok();
      if (is_done) {
        window->set_trigger(request.trigger);
        window->add_tickets(ticket);
        const Window added = store_.AddLiveWindow(*std::move(window));
        if (request.capture.has_for_ms()) start_.AddLiveWindow(added);
      }
    }
    each = is_done ? requests_.erase(each) : std::next(each);
  }
  AddPeriodic(now);
}

bool WindowPlanner::IsReady(const Request& request, Millis now) const {
  const Millis waited = now - request.asked_at;
  if (request.capture.has_for_ms() &&
      (!clocks_.has_measured() || start_.awaits_settling()) &&
      waited < kLongestWaitForClocks)
    return false;
  return waited > kLongestStatusPoll ||
         table_.HaveAnswered(request.status_poll, now);
}

absl::StatusOr<wire::LiveWindow> WindowPlanner::Plan(const Request& request,
                                                     Millis now) {
  const wire::Query::Capture& capture = request.capture;
  if (store_.is_closed())
    return absl::UnavailableError(
        "the job is ending. See `tfprof report` for its runs.");
  if (windows_.is_at_cap())
    return absl::UnavailableError(
        "the job has reached `max_output`, the size limit for its profiles, so "
        "it records no more. Raise that limit in the config of your next job.");
  if (!windows_.has_room())
    return absl::UnavailableError(
        "the disk of the logs is too full, and the job needs room for its own "
        "files. Make room, and try again.");
  if (!MayAddWindow())
    return absl::UnavailableError(
        "too many windows are unfinished: the job is still recording or "
        "writing earlier profiles. Try again when `tfprof status` shows that "
        "they are done.");
  if (capture.has_last_steps()) return PlanLast(capture.last_steps());
  const bool is_by_time = capture.has_for_ms();
  const auto kind =
      is_by_time ? wire::LiveWindow::TIME : wire::LiveWindow::STEPS;
  const Millis status_poll =
      std::min(now - request.asked_at, kLongestStatusPoll);
  std::uint64_t first = is_by_time
                            ? start_.ElapsedMs() + kNoticeByTime.count()
                            : table_.FirstSafeStep(kNotice + status_poll, now);
  const std::uint64_t length = std::clamp<std::uint64_t>(
      is_by_time ? capture.for_ms() : capture.next_steps(), 1, kMaxLength);
  std::uint64_t last = first + length - (is_by_time ? 0 : 1);
  // If ranks have time to learn of it, the window starts together with an
  // earlier request's, and merges with that. With quick steps, the two would
  // not overlap.
  const std::uint64_t earliest =
      is_by_time ? first : table_.FirstSafeStep(kNotice / 5, now);
  for (const wire::LiveWindow& other : store_.live().unfinished()) {
    if (other.trigger() != wire::REQUEST || other.kind() != kind ||
        other.range().first() < earliest)
      continue;
    last = last - first + other.range().first();
    first = other.range().first();
  }
  return NewWindow(kind, first, last);
}

absl::StatusOr<wire::LiveWindow> WindowPlanner::PlanLast(
    std::uint64_t steps) const {
  if (store_.config().look_back_steps == 0) {
    return absl::FailedPreconditionError(
        "this job keeps no past steps. Use --next, or set `look_back: 20` in "
        "the next job's config.");
  }
  std::uint64_t last = UINT64_MAX;
  for (const auto& [number, rank] : table_.ranks()) {
    if (rank.state.kept().last() > 0)
      last = std::min(last, rank.state.kept().last());
  }
  if (last == UINT64_MAX)
    return absl::FailedPreconditionError(
        "the job has not kept a whole step yet. Try again later, or raise "
        "`look_back_memory` in the config of your next job.");
  wire::LiveWindow window =
      LookBack(std::min(steps, store_.config().look_back_steps), last, last);
  if (const std::uint64_t found = last - window.range().first() + 1;
      found < steps) {
    window.set_reason(absl::StrCat(
        "the job had kept only ", Count(found, "step"), " of the ", steps,
        " that you asked for. To keep more, raise `look_back` and "
        "`look_back_memory` in the config."));
  }
  if (std::ranges::any_of(table_.ranks(), [&](const auto& entry) {
        return table_.IsRunning(entry.second) &&
               entry.second.state.kept_is_closed();
      })) {
    window.set_reason(
        absl::StrCat("the steps after ", last,
                     " were being profiled already, so they are in another "
                     "run. `tfprof status` lists it."));
  }
  return window;
}

wire::LiveWindow WindowPlanner::LookBack(std::uint64_t steps,
                                         std::uint64_t needed,
                                         std::uint64_t last) const {
  std::uint64_t first = last >= steps ? last - steps + 1 : 1;
  for (const auto& [number, rank] : table_.ranks())
    first = std::max(first, rank.state.kept().first());
  return NewWindow(wire::LiveWindow::LOOK_BACK, std::min(first, needed), last);
}

// A window that cannot be announced in time is left out on all ranks alike.
void WindowPlanner::AddPeriodic(Millis now) {
  const std::uint64_t every = store_.config().every_steps;
  const auto is_periodic = [](const wire::LiveWindow& window) {
    return window.trigger() == wire::EVERY;
  };
  while (every > 0 && MayAddWindow() && windows_.has_room() &&
         static_cast<std::size_t>(std::ranges::count_if(
             store_.live().unfinished(), is_periodic)) < kMaxPeriodic) {
    const std::uint64_t safe = table_.FirstSafeStep(kNotice, now);
    const std::uint64_t from =
        std::max(safe, store_.live().latest_periodic_step() + 1);
    const std::uint64_t first = (from + every - 1) / every * every;
    // Windows that no rank records are finished at once, and need a bound too.
    if (first >= safe + kMaxPeriodic * every) return;
    if (first > store_.live().latest_periodic_step() + every)
      windows_.NoteLeftOutWindow();
    wire::LiveWindow window =
        NewWindow(wire::LiveWindow::STEPS, first,
                  first + store_.config().every_length - 1);
    window.set_trigger(wire::EVERY);
    store_.AddLiveWindow(std::move(window));
  }
}

bool WindowPlanner::IsPaused(wire::Trigger trigger, Millis now) const {
  const auto earlier = triggered_at_.find(trigger);
  return earlier != triggered_at_.end() &&
         now - earlier->second < store_.config().trigger_pause;
}

bool WindowPlanner::MayAddWindow() const {
  return !store_.is_closed() && !windows_.is_at_cap() &&
         store_.live().unfinished().size() < kMaxUnfinished;
}

}  // namespace tfprof::aggregator
