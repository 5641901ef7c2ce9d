// tfprof pack: writes a .tar.gz of one folder, with the profiles, event files
// and a README, but no keys or caches. Journals go in only if their job is dead
// and they cannot be published where they are.

#include <algorithm>
#include <memory>
#include <set>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "analysis/summary/summary_json.h"
#include "base/files/files.h"
#include "base/status_macros.h"
#include "base/text/text.h"
#include "cli/commands/commands.h"
#include "cli/logs/logs.h"
#include "cli/pack/pack_list.h"
#include "cli/pack/telling_hosts.h"
#include "cli/support/login.h"
#include "cli/support/temporary.h"
#include "cli/support/viewer_home.h"
#include "launch/placement/hostlist.h"

namespace tfprof::cli {
namespace {

struct PackOptions {
  std::string logdir = "logs";
  std::string output;
  std::vector<std::string> runs;
  std::string hosts;
};

std::string Readme(bool has_journals) {
  return absl::StrCat(
      "These are profiles of a training job, packed by tfprof " TFPROF_VERSION
      ".\nYou do not need tfprof to open them.\n\n"
      "Each folder in plugins/profile/ is one run. To learn why the job is "
      "slow, open\nthe run's report.html in a browser.\n\n"
      "To see the timeline, install TensorBoard in an environment of its own. "
      "It needs\nPython 3.10 or later, and its packages could break an "
      "environment that you train in.\n\n    ",
      kInstallViewerByHand,
      "\n\nThen run this in the folder of this file:"
      "\n\n    ",
      kTensorBoardByHand,
      " --logdir .\n\n"
      "Open http://localhost:6006/#profile. The charts on that page need the "
      "internet.\n",
      has_journals ? "\nThe folder .tfprof/ has what a killed job had "
                     "recorded. To turn that into runs,\ninstall tfprof and "
                     "run `tfprof recover .` here.\n"
                   : "");
}

// The host of an XSpace file, or "" for any other file.
std::string HostOf(const Path& file) {
  const std::string name = file.filename();
  absl::string_view host = name;
  return absl::ConsumeSuffix(&host, ".xplane.pb") ? std::string(host) : "";
}

absl::Status NoneIs(absl::string_view what, const std::string& given,
                    const std::set<std::string>& names) {
  constexpr std::size_t kMaxListed = 8;
  std::vector<std::string> listed(names.begin(), names.end());
  listed.resize(std::min(listed.size(), kMaxListed));
  return absl::NotFoundError(
      absl::StrCat("there is no ", what, " `", given,
                   "`. Choose from: ", absl::StrJoin(listed, ", "),
                   names.size() > kMaxListed ? ", and more." : "."));
}

absl::Status SelectRuns(const std::vector<std::string>& wanted,
                        Contents& contents) {
  if (wanted.empty()) return absl::OkStatus();
  std::set<Path> chosen;
  for (const std::string& part : wanted) {
    std::set<std::string> others = {"latest"};
    bool is_found = part == "latest";
    if (is_found) chosen.insert(contents.RunsByAge().back());
    for (const Path& run : contents.runs) {
      others.insert(run.filename());
      if (!absl::StrContains(run.filename().string(), part)) continue;
      chosen.insert(run);
      is_found = true;
    }
    if (!is_found) return NoneIs("run", part, others);
  }
  contents.KeepRuns(std::move(chosen));
  return absl::OkStatus();
}

void SelectTellingHosts(Contents& contents) {
  for (const Path& run : contents.runs) {
    const absl::StatusOr<summary::Summary> summary = analysis::ReadSummary(run);
    const std::set<std::string> wanted =
        summary.ok() ? FilesOfTellingHosts(*summary) : std::set<std::string>();
    if (wanted.empty()) {
      Say(absl::StrCat(
          "packing all hosts of ", run.filename().string(),
          ", because that run has no summary.json with findings."));
      continue;
    }
    std::vector<std::string> taken;
    std::erase_if(contents.files, [&](const Path& file) {
      if (file.parent_path() != run || HostOf(file).empty()) return false;
      if (!wanted.contains(file.filename())) return true;
      taken.push_back(HostOf(file));
      return false;
    });
    Say(absl::StrCat("packing ", taken.size(), " of the ",
                     Count(summary->hosts_size(), "host"), " of ",
                     run.filename().string(), ": ", absl::StrJoin(taken, ", "),
                     "."));
  }
}

absl::Status SelectHosts(const std::string& list, Contents& contents) {
  if (list.empty()) return absl::OkStatus();
  if (list == "findings") {
    SelectTellingHosts(contents);
    return absl::OkStatus();
  }
  std::set<std::string> known;
  for (const Path& file : contents.files) {
    if (contents.runs.contains(file.parent_path())) known.insert(HostOf(file));
  }
  known.erase("");
  const std::vector<std::string> names = ExpandHostlist(list);
  if (names.empty()) return NoneIs("host", list, known);
  for (const std::string& name : names) {
    if (std::none_of(known.begin(), known.end(),
                     [&](const auto& host) { return IsNamed(host, name); }))
      return NoneIs("host", name, known);
  }
  std::set<Path> runs;
  std::erase_if(contents.files, [&](const Path& file) {
    const std::string host = HostOf(file);
    const bool is_wanted =
        std::any_of(names.begin(), names.end(),
                    [&](const auto& name) { return IsNamed(host, name); });
    if (is_wanted && contents.runs.contains(file.parent_path()))
      runs.insert(file.parent_path());
    return !host.empty() && !is_wanted;
  });
  contents.KeepRuns(std::move(runs));
  return absl::OkStatus();
}

absl::StatusOr<PackList> Choose(const Path& logdir,
                                const PackOptions& options) {
  TFPROF_ASSIGN_OR_RETURN(Gathered gathered,
                          GatherProfiles(logdir, Links::kStayInside));
  const bool takes_all = options.runs.empty() && options.hosts.empty();
  Contents& contents = gathered.contents;
  if (contents.runs.empty() &&
      (gathered.unpublished_jobs.empty() || !takes_all))
    return gathered.NoProfile(options.logdir);
  TFPROF_RETURN_IF_ERROR(SelectRuns(options.runs, contents));
  TFPROF_RETURN_IF_ERROR(SelectHosts(options.hosts, contents));
  PackList list(logdir, contents);
  if (!options.hosts.empty()) {
    for (const Path& run : contents.runs) list.KeepVerdictOf(run);
  }
  for (const JobDirectory& job : gathered.unpublished_jobs) {
    if (takes_all) {
      list.AddJournals(job);
    } else {
      SayLeftOut(job.path(),
                 "journals are packed only without --runs and --hosts");
    }
  }
  return list;
}

absl::Status Write(PackList& list, const Path& output) {
  absl::Status emptiness;
  // An older tarball stays until the new one is whole.
  const absl::Status status = WriteOutput(output, [&](File& file) {
    TFPROF_RETURN_IF_ERROR(list.Write(file, Readme(list.job_count() > 0)));
    // A second try would put a second tarball into a pipe.
    std::error_code ignored;
    const bool can_retry =
        list.has_removed_run() && !std::filesystem::is_other(output, ignored);
    if (list.CountRuns() == 0 && list.job_count() == 0) {
      emptiness =
          can_retry
              ? absl::AbortedError("each run was removed before it was packed")
              : absl::NotFoundError(
                    "no run could be read. Fix the cause that is named above, "
                    "and run this "
                    "again.");
    }
    return emptiness;
  });
  if (status.ok() || !emptiness.ok()) return emptiness;
  return WithRemedy(status,
                    "Check the permissions and the free space, or "
                    "choose another place with -o.");
}

absl::Status Pack(const PackOptions& options) {
  TFPROF_ASSIGN_OR_RETURN(const Path logdir,
                          ResolveLogdir(options.logdir, "pack"));
  const std::string name = logdir.filename();
  const Path output =
      options.output.empty() ? name + ".tar.gz" : options.output;
  TFPROF_ASSIGN_OR_RETURN(PackList list, Choose(logdir, options));
  TFPROF_RETURN_IF_ERROR(Write(list, output));
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(output, error);
  if (error) return absl::OkStatus();  // It went to a pipe.
  Say(absl::StrCat("packed ", Count(list.CountRuns(), "run"),
                   list.job_count() > 0 ? " and the journals of " +
                                              Count(list.job_count(), "job")
                                        : "",
                   " into ", output.string(), " (", SizeText(size),
                   "). On your laptop, run:"));
  Say("  " + FetchCommand(output));
  if (list.job_count() > 0) {
    Say("  tfprof view " + ShellQuote(output.filename().string()));
    return absl::OkStatus();
  }
  Say(absl::StrCat("  tar -zxf ", ShellQuote(output.filename().string()),
                   " && cat ", ShellQuote(name + "/README.txt")));
  Say(
      absl::StrCat("that file says how to open the profiles. If the laptop has "
                   "tfprof, run `tfprof view ",
                   ShellQuote(output.filename().string()), "` instead."));
  return absl::OkStatus();
}

}  // namespace

Command PackCommand() {
  const auto options = std::make_shared<PackOptions>();
  return {
      "pack",
      "Put the profiles into one file that you can take to a laptop",
      {{"logdir", &options->logdir,
        "The job's logs directory. The default is ./logs"},
       {"-o,--output", &options->output,
        "The file to write. By default it is named after the directory, as in "
        "logs.tar.gz"},
       {"--runs", &options->runs,
        "Pack only these runs. Give `latest`, or a part of a run's name, such "
        "as steps10-20"},
       {"--hosts", &options->hosts,
        "Pack only these hosts. Give a list such as hal[01-03],hal07. With "
        "`findings`, tfprof picks the hosts that it blames, and one typical "
        "host to compare them with"}},
      "Examples:\n  tfprof pack logs -o resnet.tar.gz\n  tfprof pack logs "
      "--runs latest --hosts hal01,hal02\n  tfprof pack logs --hosts findings",
      [options] {
        return Outcome{RetryIfRunsAreRemoved([&] { return Pack(*options); })};
      }};
}

}  // namespace tfprof::cli
