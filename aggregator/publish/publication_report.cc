#include "aggregator/publish/publication_report.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "aggregator/publish/run_messages.h"
#include "base/text/text.h"

namespace tfprof::aggregator {
namespace {

constexpr std::size_t kMaxLinesOfOtherParts = 8;

std::string UnstoredText(const trace::UnstoredEvents& unstored) {
  std::set<std::uint32_t> ranks;
  std::uint64_t events = 0;
  for (const auto& [rank, each] : unstored) {
    ranks.insert(rank);
    events += each.events();
  }
  return absl::StrCat(RanksText(ranks), " lost ", Count(events, "event"),
                      " that the journals had no room for");
}

// The last run's verdict, after what the others lack.
std::vector<std::string> ReportOnRuns(const std::vector<PublishedRun>& runs,
                                      const Path& logdir) {
  std::vector<std::string> lines;
  if (runs.size() > 1) {
    lines.push_back(absl::StrCat("split ",
                                 StepsText(runs.front().summary.steps().first(),
                                           runs.back().summary.steps().last()),
                                 " into ", runs.size(),
                                 " runs. The lines below are about the last "
                                 "one. To see them all, run `tfprof report ",
                                 ShellQuote(logdir.string()), "`."));
  }
  for (auto run = runs.begin(); run + 1 != runs.end(); ++run) {
    for (const std::string& warning : run->summary.warnings()) {
      if (lines.size() > kMaxLinesOfOtherParts) break;
      lines.push_back(
          absl::StrCat("in run ", run->summary.part().number(), ", ", warning));
    }
  }
  const std::vector<std::string> verdict =
      Verdict(runs.back().summary, logdir, runs.back().path);
  lines.insert(lines.end(), verdict.begin(), verdict.end());
  return lines;
}

}  // namespace

std::vector<std::string> ReportOn(const absl::StatusOr<Publication>& result,
                                  const PublishRequest& request,
                                  const std::string& window_text,
                                  std::set<std::string> said) {
  if (!result.ok()) {
    return {absl::StrCat(
        "the profile of ", window_text,
        " could not be published: ", result.status().message(),
        request.unstored.empty() ? ""
                                 : ", and " + UnstoredText(request.unstored),
        ". Its events are kept. If the run has not appeared when the job ends, "
        "check the free space, quota and permissions, and run `tfprof recover ",
        ShellQuote(request.logdir.string()), "`.")};
  }
  if (!result->runs.empty()) {
    std::vector<std::string> lines = ReportOnRuns(result->runs, request.logdir);
    if (!result->script_folders.ok()) {
      lines.push_back(
          absl::StrCat("the folder of the script's own profiler did not get "
                       "the run of all ranks: ",
                       result->script_folders.message(), ". Open ",
                       request.logdir.string(), " instead."));
    }
    std::erase_if(lines, [&](const std::string& line) {
      return !said.insert(line).second;
    });
    return lines;
  }
  const std::string no_profile =
      absl::StrCat("there is no profile of ", window_text, ": ");
  if (result->reached_max_bytes) {
    return {no_profile +
            "not one step of it fits within `max_output`. Raise that key."};
  }
  if (request.unstored.empty()) return {};
  return {no_profile + UnstoredText(request.unstored) +
          ". Check the free space and quota of the logs directory."};
}

}  // namespace tfprof::aggregator
