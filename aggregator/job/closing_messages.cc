#include "aggregator/job/closing_messages.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "aggregator/publish/run_messages.h"
#include "base/text/text.h"

namespace tfprof::aggregator {
namespace {

std::string WindowsText(const std::vector<Window>& windows) {
  constexpr std::size_t kMaxListed = 4;
  std::vector<std::string> parts;
  for (const Window& window : windows) {
    if (parts.size() == kMaxListed) {
      parts.push_back(Count(windows.size() - kMaxListed, "later window"));
      break;
    }
    parts.push_back(TextOf(window));
  }
  return absl::StrJoin(parts, " or ");
}

constexpr absl::string_view kReachingHooks =
    "Python must be 3.7 or later and see PYTHONPATH (`python -I`, `-E` and "
    "`-S` ignore it), and any container must share the host's network and user "
    "id.";

std::string WhyNoSteps(const wire::Hello& settings) {
  if (!settings.traced_ranks().empty()) {
    return "the ranks that `ranks` selects ran 0 steps that tfprof could see. "
           "Check that the job has those ranks, and try without that key.";
  }
  if (!settings.step_function().empty()) {
    return absl::StrCat(
        "the job ran 0 steps: `", settings.step_function(),
        "` was not found, or never called. Check `step_function`. It cannot "
        "name a function that is defined inside another. If the script "
        "compiles the function, as in `fast = jax.jit(step)`, it must name the "
        "result, which is `fast` here. ",
        kReachingHooks);
  }
  return absl::StrCat(
      "the job ran 0 steps that tfprof could see. It finds them in Keras's "
      "`fit` and `train_on_batch`, by the optimizers of TensorFlow and "
      "PyTorch, by JAX's jitted functions, and by the frameworks' own step "
      "markers. "
      "For anything else, name the function with `step_function: module:name` "
      "in the config, call `tfprof.step()` after each step, or profile by time "
      "with `windows: [{after: 1m, for: 10s}]`. "
      "A CUDA program can use tfprof.h or `step_nvtx_range`. ",
      kReachingHooks);
}

std::string WhyUnreached(const JobState& job, const wire::Hello& settings) {
  const std::uint64_t steps = job.most_steps();
  if (!job.counts_all_steps()) {
    return absl::StrCat("profiling stopped after ", Count(steps, "step"),
                        ". See the message above.");
  }
  if (job.failed(0)) {
    return absl::StrCat("the command failed after ", Count(steps, "step"),
                        ". See its own output for the cause.");
  }
  if (steps == 0) return WhyNoSteps(settings);
  return absl::StrCat("the job ran only ", Count(steps, "step"),
                      ". Choose a window within those, such as `--steps ",
                      steps / 2 + 1, "-", std::min(steps, steps / 2 + 11),
                      "`.");
}

std::vector<std::string> WhyUnpublished(const JobState& job,
                                        const std::set<Window>& reported,
                                        const AgentRegistry& agents,
                                        Millis now) {
  const wire::Hello& settings = agents.first_hello();
  std::vector<Window> unpublished = job.windows();
  std::erase_if(unpublished,
                [&](const Window& w) { return reported.contains(w); });
  // Nobody has asked for the default steps if the script has made a request.
  if (unpublished.empty() ||
      (settings.windows_are_default() &&
       std::ranges::any_of(reported, [](const Window& w) {
         return w.kind == Window::Kind::kScript;
       }))) {
    return {};
  }
  if (const auto running = job.running_tasks(now); !running.empty()) {
    return {absl::StrCat(
        "there is no profile of ", WindowsText(unpublished),
        ": the job's other commands had ended when ", RanksText(running),
        " fell silent or had not yet reported, after at most ",
        Count(job.most_steps(), "step"), ". See the launcher's log for why.")};
  }
  std::vector<std::string> messages;
  if (const auto absent = job.absent_tasks(); !absent.empty()) {
    std::set<std::string> hosts = agents.Hosts();
    for (const AgentRegistry::Agent& agent : agents.all())
      hosts.erase(agent.hello.host());
    messages.push_back(
        absl::StrCat(RanksText(absent), " never reported",
                     hosts.empty() ? "" : ", and no agent reported from ",
                     HostsText({hosts.begin(), hosts.end()}),
                     ". Check that every task runs under tfprof-agent, on a "
                     "node that sees the logs directory."));
  }
  std::vector<Window> passed;
  std::vector<Window> unreached;
  std::vector<Window> by_time;
  for (const Window& window : unpublished) {
    (window.kind == Window::Kind::kTime ? by_time
     : window.last <= job.most_steps()  ? passed
                                        : unreached)
        .push_back(window);
  }
  if (!by_time.empty()) {
    messages.push_back(absl::StrCat(
        "there is no profile of ", WindowsText(by_time),
        ": by then the job had ended, or no Python or CUDA process of a traced "
        "rank was running. Choose an earlier `after`. ",
        kReachingHooks));
  }
  if (!passed.empty()) {
    messages.push_back(absl::StrCat(
        "there is no run of its own for ", WindowsText(passed),
        ". If the script sets steps_per_execution, look for those steps in the "
        "previous run, which covers whole executions."));
  }
  if (!unreached.empty()) {
    messages.push_back(absl::StrCat("there is no profile of ",
                                    WindowsText(unreached), ": ",
                                    WhyUnreached(job, settings)));
  }
  return messages;
}

}  // namespace

std::optional<std::string> FailureMessage(const JobState& job,
                                          std::uint32_t task, Millis now) {
  const std::optional<Window> next = job.NextWindow(task);
  if (!job.failed(task) || !next || !job.counts_all_steps() ||
      !job.ExpectsEvents(now)) {
    return std::nullopt;
  }
  return absl::StrCat("the command of task ", task, " failed after ",
                      Count(job.steps_of(task), "step"),
                      ". If that ends the job, there is no profile of ",
                      TextOf(*next),
                      ". See the command's own output for the cause.");
}

std::optional<std::string> AbsenceMessage(const JobState& job, Millis now) {
  if (job.Assembled(now)) return std::nullopt;
  return absl::StrCat(
      "no agent has come for ", RanksText(job.absent_tasks()),
      " so far. tfprof waits for them until ", job.timeout().count() / 1000,
      " s after the job's start. Check that every task runs under "
      "tfprof-agent, on a node that sees the logs directory. If the job has "
      "fewer tasks, give their number with `--tasks`.");
}

std::vector<std::string> ClosingMessages(const JobStore& store,
                                         const std::set<Window>& reported,
                                         Millis now) {
  std::vector<std::string> messages =
      WhyUnpublished(store.job(), reported, store.agents(), now);
  const std::uint64_t every = store.config().every_steps;
  const std::uint64_t due = every > 0 ? store.job().most_steps() / every : 0;
  if (store.live().recorded_periodic() >= due) return messages;
  messages.push_back(absl::StrCat(
      "left out ", due - store.live().recorded_periodic(), " of ",
      Count(due, "periodic window"),
      ". Unless a message above says why, the steps came faster than their "
      "windows could be announced and published. Raise `every`."));
  return messages;
}

}  // namespace tfprof::aggregator
