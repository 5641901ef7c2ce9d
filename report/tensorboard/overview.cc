#include "report/tensorboard/overview.h"

#include <fcntl.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "analysis/wording/wording.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "proto/own_planes.h"
#include "proto/xspace.pb.h"
#include "report/text/text_report.h"
#include "trace/write/xspace/overview_steps.h"

namespace tfprof::report {
namespace {

using Members = std::vector<analysis::JobStep::Member>;

const summary::Finding* InputFinding(const summary::Summary& summary) {
  const auto found = std::ranges::find(summary.findings(),
                                       analysis::WordsFor(analysis::kInput).key,
                                       &summary::Finding::phase);
  return found != summary.findings().end() ? &*found : nullptr;
}

bool BlamesAllRanks(const summary::Finding& finding) {
  return finding.kind() == "input_bound" && !finding.has_rank();
}

bool MayLackInput(const summary::Summary& summary) {
  return std::ranges::count(summary.unchecked(), "input_bound",
                            &summary::Unchecked::kind) > 0;
}

// Chooses the ranks whose time the overview shows.
class ShownRanks {
 public:
  explicit ShownRanks(const analysis::Run& run)
      : input_(InputFinding(run.summary)) {
    // The verdict's split also leaves out the ranks that run ahead.
    constexpr double kSamePace = 0.9;
    for (const analysis::Rank& rank : run.profile.ranks) {
      if (rank.step_seconds() >= kSamePace * run.profile.step_seconds)
        pace_setters_.insert(&rank);
    }
  }

  // One slow loader holds up the whole job, and would vanish in a mean.
  Members Among(Members members) const {
    const bool shows_one = input_ != nullptr && !BlamesAllRanks(*input_);
    std::erase_if(members, [&](const auto& member) {
      return !member.rank->has_split() ||
             !(shows_one || pace_setters_.contains(member.rank));
    });
    if (!shows_one || members.empty()) return members;
    return {std::ranges::max(members, {}, [&](const auto& member) {
      return std::pair(
          input_->has_rank() && member.rank->number == input_->rank(),
          member.step->phases[analysis::kInput]);
    })};
  }

 private:
  const summary::Finding* const input_;
  std::set<const analysis::Rank*> pace_setters_;
};

void SetShares(const Members& members, bool may_lack_input,
               trace::OverviewStep& shown) {
  if (members.empty()) return;
  shown.unknown_share = 0;
  for (const auto [rank, step] : members) {
    const double whole = step->seconds() * static_cast<double>(members.size());
    if (whole <= 0) continue;
    shown.input_share += step->phases[analysis::kInput] / whole;
    shown.compute_share += step->phases[analysis::kCompute] / whole;
    shown.communication_share += step->phases[analysis::kCommunication] / whole;
    if (may_lack_input && !rank->has_input)
      shown.unknown_share += step->outside_ops_seconds() / whole;
  }
}

// Like XProf, this goes by the kernels' names.
double ShareIn16Bits(const analysis::JobTable& kernels) {
  double all_seconds = 0;
  double narrow_seconds = 0;
  for (const analysis::Row& kernel : kernels.Rows()) {
    if (absl::StartsWithIgnoreCase(kernel.name, "nccl")) continue;
    all_seconds += kernel.self_seconds;
    if (absl::StrContains(kernel.name, "half") ||
        absl::StrContains(kernel.name, "fp16"))
      narrow_seconds += kernel.self_seconds;
  }
  return all_seconds > 0 ? narrow_seconds / all_seconds : 0;
}

// The steps last as long as the slowest rank's, whose mean is the step time.
trace::Overview OverviewOf(const analysis::Run& run) {
  const analysis::Profile& profile = run.profile;
  trace::Overview overview{
      .has_marks = profile.has_steps,
      .share_of_compute_in_16_bits = ShareIn16Bits(profile.tables.kernels)};
  const auto slowest =
      std::ranges::max_element(profile.ranks, {}, [](const auto& rank) {
        return std::pair(rank.has_marks, rank.step_seconds());
      });
  if (slowest == profile.ranks.end()) return overview;
  const ShownRanks ranks(run);
  const bool may_lack_input = MayLackInput(run.summary);
  std::int64_t free_from_ns = 0;
  for (const analysis::Step& step : slowest->steps) {
    const std::int64_t start_ns = std::max(step.time.start_ns, free_from_ns);
    free_from_ns = start_ns + std::max<std::int64_t>(
                                  std::llround(step.seconds() * 1e9), 2);
    trace::OverviewStep& shown = overview.steps.emplace_back(
        trace::OverviewStep{step.number, {start_ns, free_from_ns}});
    if (const auto all = profile.steps.find(step.number);
        all != profile.steps.end())
      SetShares(ranks.Among(all->second.members), may_lack_input, shown);
  }
  return overview;
}

// What a reader must know where XProf's words differ from the verdict's. Empty
// if they agree.
std::string HowToReadXProf(const summary::Summary& summary) {
  // From these shares of a step on, XProf suspects the input.
  constexpr double kModerateInput = 0.05;
  constexpr double kMuchUnknown = 0.03;
  const summary::Analysis& analysis = summary.analysis();
  if (!analysis.has_breakdown()) {
    return "Events are missing, so this page shows each step as \"All "
           "Others\". That is no sign of slow input.";
  }
  if (const summary::Finding* const input = InputFinding(summary)) {
    if (summary.ranks_size() == 1 || BlamesAllRanks(*input)) return "";
    return absl::StrCat(
        "The sentence above is a mean over the ranks. The rest of this page, "
        "and the input pipeline analyzer, show where the time of ",
        input->has_rank() ? absl::StrCat("rank ", input->rank())
                          : "each step's slowest loader",
        " goes, as its input holds up the job.");
  }
  if (MayLackInput(summary)) {
    return "tfprof saw no data loader, so it cannot tell whether the time "
           "under \"All Others\" is spent on loading data.";
  }
  const summary::Breakdown& step = analysis.breakdown();
  const double seconds = analysis.step_seconds();
  if (step.input_seconds() >= kModerateInput * seconds) {
    return "The input pipeline analyzer calls a job input-bound from 5% of a "
           "step. tfprof does so once most ranks lose 10%.";
  }
  const bool has_gpu = std::ranges::any_of(
      summary.hosts(), [](const auto& host) { return !host.gpus().empty(); });
  if (has_gpu && step.idle_seconds() >= kMuchUnknown * seconds) {
    return "\"All Others\" is the time in which the GPU was idle. The input "
           "pipeline analyzer takes that for a sign of slow input, but it is "
           "not the wait for data that tfprof measured.";
  }
  return "";
}

// A line of the log becomes one of HTML, which is how XProf takes a warning.
std::string HtmlLine(absl::string_view line) {
  const bool is_detail = absl::StartsWith(line, " ");
  std::string html =
      absl::StrReplaceAll(absl::StripLeadingAsciiWhitespace(line),
                          {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
  if (html.empty()) return html;
  if (!is_detail && !html.starts_with("tfprof"))
    html[0] = absl::ascii_toupper(html[0]);
  if (!is_detail && absl::ascii_isdigit(html[0]))
    html = absl::StrCat("<b>", html, "</b>");
  return absl::StrCat("<br>", is_detail ? "&emsp;" : "", html);
}

absl::Status AppendToFile(const Path& path, const std::string& bytes) {
  TFPROF_ASSIGN_OR_RETURN(File file, File::Open(path, O_WRONLY | O_APPEND));
  TFPROF_RETURN_IF_ERROR(file.Write(bytes));
  return file.Close();
}

}  // namespace

absl::Status AddOverview(const analysis::Run& run, const Path& folder,
                         const std::function<void()>& on_file) {
  const trace::OverviewSteps steps(OverviewOf(run));
  for (const summary::Host& host : run.summary.hosts()) {
    if (!host.has_file()) continue;
    // The analysis has warned of a file that is damaged or gone.
    if (absl::Status status = steps.AddTo(folder / host.file());
        !status.ok() && !absl::IsDataLoss(status) && !absl::IsNotFound(status))
      return status;
    on_file();
  }
  const std::string verdict = EncodedVerdict(run.summary);
  const std::string file = FileWithVerdict(run.summary);
  if (verdict.empty() || file.empty() || !Exists(folder / file))
    return absl::OkStatus();
  return AppendToFile(folder / file, verdict);
}

std::string FileWithVerdict(const summary::Summary& summary) {
  const auto host =
      std::ranges::find_if(summary.hosts(), &summary::Host::has_file);
  return host != summary.hosts().end() ? host->file() : "";
}

std::string EncodedVerdict(const summary::Summary& summary) {
  if (summary.analysis().step_seconds() <= 0) return "";
  const std::string reading = HowToReadXProf(summary);
  // XProf has no place for a text but a box that it heads "Warning".
  if (summary.findings().empty() && reading.empty()) return "";
  // It is one warning, as XProf shuffles several.
  std::string html = absl::StrCat(wire::kVerdictStart, " on the whole job</b>");
  // The box is small, so the findings come ahead of the step's parts.
  const std::vector<std::string> answer = ShortAnswer(summary);
  for (const std::string& line : answer | std::views::drop(1))
    html += HtmlLine(line);
  html += HtmlLine(answer.front()) + HtmlLine(reading);
  xspace::Space space;
  space.add_warnings(ValidUtf8(html));
  return space.SerializeAsString();
}

}  // namespace tfprof::report
