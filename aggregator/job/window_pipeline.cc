#include "aggregator/job/window_pipeline.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/publish/run_messages.h"
#include "base/text.h"

namespace tfprof::aggregator {
namespace {

constexpr std::size_t kRecentSamples = 3;

// Returns false if the window has no steps, and nothing was said.
bool PublishAndReport(const Window& window, const PublishRequest& request,
                      Progress& progress) {
  const auto run = Publish(request, progress);
  if (!run.ok()) {
    Say(absl::StrCat("the profile of ", StepsText(window.first, window.second),
                     " could not be published: ", run.status().message(),
                     ". Its journals stay in ", request.window_folder.string(),
                     ". Check the free space and quota there."));
    return true;
  }
  RemoveTree(request.window_folder);
  if (!run->has_value()) return !request.unstored.empty();
  for (const std::string& line :
       Verdict((*run)->summary, request.logdir, (*run)->path)) {
    Say(line);
  }
  return true;
}

}  // namespace

WindowPipeline::WindowPipeline(Path job_folder, Path logdir,
                               wire::WindowInfo job)
    : job_folder_(std::move(job_folder)),
      logdir_(std::move(logdir)),
      job_(std::move(job)) {}

void WindowPipeline::Store(const Window& window, const std::string& host,
                           const wire::Batch& batch,
                           absl::string_view payload) {
  auto journal = collecting_.find(window);
  if (journal == collecting_.end()) {
    const Path folder =
        job_folder_ / absl::StrCat("window-", ++journals_started_);
    journal = collecting_.try_emplace(window, folder).first;
    Check(journal->second.Append(InfoOf(window)));
    for (const auto& [sampled_host, samples] : recent_samples_) {
      for (const auto& sample : samples) Check(journal->second.Append(sample));
    }
  }
  Check(journal->second.Append(host, batch, payload));
}

void WindowPipeline::Store(const wire::ClockSample& sample) {
  std::deque<wire::ClockSample>& recent = recent_samples_[sample.host()];
  recent.push_back(sample);
  if (recent.size() > kRecentSamples) recent.pop_front();
  for (auto& [window, journal] : collecting_) Check(journal.Append(sample));
  for (Held& held : held_) Check(held.journal.Append(sample));
}

void WindowPipeline::Complete(const Window& window, Millis now) {
  if (auto journal = collecting_.extract(window)) {
    held_.push_back({window, std::move(journal.mapped()), now});
  }
}

std::optional<Millis> WindowPipeline::awaiting_clocks() const {
  if (held_.empty()) return std::nullopt;
  return held_.back().complete_at;
}

void WindowPipeline::Poll(const std::function<bool(Millis)>& is_measured,
                          wire::ClockMethod method) {
  job_.set_clock_method(method);
  while (!held_.empty() && is_measured(held_.front().complete_at)) {
    Held& held = held_.front();
    Check(held.journal.Append(InfoOf(held.window)));
    queued_.push_back(
        {held.window,
         {held.journal.folder(), logdir_, held.journal.unstored()}});
    held_.pop_front();
  }
  if (result_.valid() &&
      result_.wait_for(Millis(0)) == std::future_status::ready) {
    if (result_.get()) reported_.insert(queued_.front().window);
    queued_.pop_front();
  }
  if (!result_.valid() && !queued_.empty()) {
    result_ =
        std::async(std::launch::async, PublishAndReport, queued_.front().window,
                   queued_.front().request, std::ref(progress_));
  }
}

void WindowPipeline::Check(const absl::Status& journal_status) {
  if (journal_status.ok() || std::exchange(journal_trouble_, true)) return;
  Say(absl::StrCat(journal_status.message(),
                   ". Events are being lost; training goes on. Check the free "
                   "space and quota of the logs directory."));
}

wire::WindowInfo WindowPipeline::InfoOf(const Window& window) const {
  wire::WindowInfo info = job_;
  info.mutable_steps()->set_first(window.first);
  info.mutable_steps()->set_last(window.second);
  return info;
}

}  // namespace tfprof::aggregator
