#include "cli/logs/several_paths.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/files/folders.h"
#include "base/text/text.h"
#include "cli/logs/logs.h"

namespace tfprof::cli {
namespace {

// A folder is searched for runs and traces, but its tarballs are not opened.
bool IsNamedAsTarball(const Path& path) {
  const std::string name = path.filename();
  return absl::EndsWith(absl::StripSuffix(name, ".gz"), ".tar") ||
         name.ends_with(".tgz");
}

}  // namespace

absl::StatusOr<std::string> AsOnePath(const std::vector<std::string>& paths,
                                      absl::string_view command) {
  if (paths.size() <= 1) return paths.empty() ? "" : paths.front();
  std::set<Path> named;
  for (const std::string& path : paths) named.insert(AbsolutePath(path));
  const Path folder = AbsolutePath(paths.front()).parent_path();
  std::set<Path> visible;
  for (const Path& entry : EntriesOf(folder)) {
    if (!entry.filename().native().starts_with('.')) visible.insert(entry);
  }
  if (named == visible && std::ranges::none_of(named, IsNamedAsTarball)) {
    // The folder that holds the runs is read through its logs directory.
    const Path whole =
        IsRun(folder) ? folder : LogdirAbove(folder).value_or(folder);
    return Path(paths.front()).is_absolute()
               ? whole.string()
               : whole.lexically_relative(AbsolutePath(".")).string();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "`tfprof ", command, "` reads one file or one folder, but was given ",
      Count(paths.size(), "path"), ". Name one of them, as in `tfprof ",
      command, " ", ShellQuote(paths.front()),
      "`. To read several traces together, put them in a folder of their own "
      "and name that folder"));
}

}  // namespace tfprof::cli
