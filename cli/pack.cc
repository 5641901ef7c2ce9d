#include "cli/pack.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <set>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/files.h"
#include "base/job_directory.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace tfprof::cli {
namespace {

namespace fs = std::filesystem;

struct Contents {
  std::vector<Path> files;
  std::set<Path> runs;
};

bool IsRun(const Path& folder) {
  const Path parent = folder.parent_path();
  return parent.filename() == "profile" &&
         parent.parent_path().filename() == "plugins";
}

// XProf keeps its caches in the run, so only known names are taken from there.
void Consider(const Path& file, Contents& contents) {
  const std::string name = file.filename();
  if (!IsRun(file.parent_path())) {
    if (absl::StrContains(name, ".tfevents.")) contents.files.push_back(file);
  } else if (absl::EndsWith(name, ".xplane.pb")) {
    contents.files.push_back(file);
    contents.runs.insert(file.parent_path());
  } else if (name == "summary.json" || name == "report.html") {
    contents.files.push_back(file);
  }
}

// Links are followed, as the viewers do. `above` guards against loops.
absl::Status Gather(const Path& folder, std::set<Path> above,
                    Contents& contents) {
  std::error_code ignored;
  if (!above.insert(fs::canonical(folder, ignored)).second) {
    return absl::OkStatus();
  }
  TFPROF_ASSIGN_OR_RETURN(const std::vector<Path> entries,
                          ListDirectory(folder));
  for (const Path& entry : entries) {
    if (fs::is_regular_file(entry, ignored)) {
      Consider(entry, contents);
    } else if (fs::is_directory(entry, ignored) &&
               entry.filename().string() != kJobsFolder) {
      TFPROF_RETURN_IF_ERROR(Gather(entry, above, contents));
    }
  }
  return absl::OkStatus();
}

class Tarball {
 public:
  absl::Status Open(const File& output) {
    path_ = output.path();
    // GNU's format stores names of any length as they are, in any locale.
    archive_write_set_format_gnutar(archive_.get());
    archive_write_add_filter_gzip(archive_.get());
    return Check(archive_write_open_fd(archive_.get(), output.fd()) ==
                 ARCHIVE_OK);
  }

  // A file that is still growing is taken as it is now.
  absl::Status Add(const Path& source, const Path& name) {
    constexpr std::size_t kBlockBytes = std::size_t{1} << 20;
    TFPROF_ASSIGN_OR_RETURN(const File file, File::Open(source, O_RDONLY));
    struct stat info {};
    if (fstat(file.fd(), &info) != 0) return FileError("inspect", source);
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(
        archive_entry_new(), &archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), S_IFREG | 0644);
    archive_entry_set_size(entry.get(), info.st_size);
    archive_entry_set_mtime(entry.get(), info.st_mtime, 0);
    TFPROF_RETURN_IF_ERROR(
        Check(archive_write_header(archive_.get(), entry.get()) == ARCHIVE_OK));
    const auto size = static_cast<std::uint64_t>(info.st_size);
    for (std::uint64_t offset = 0; offset < size; offset += kBlockBytes) {
      TFPROF_ASSIGN_OR_RETURN(const std::string block,
                              file.ReadAt(offset, kBlockBytes));
      TFPROF_RETURN_IF_ERROR(Check(
          archive_write_data(archive_.get(), block.data(), block.size()) >= 0));
    }
    return absl::OkStatus();
  }

  absl::Status Close() {
    return Check(archive_write_close(archive_.get()) == ARCHIVE_OK);
  }

 private:
  absl::Status Check(bool succeeded) const {
    if (succeeded) return absl::OkStatus();
    errno = archive_errno(archive_.get());
    return FileError("write", path_);
  }

  Path path_;
  std::unique_ptr<archive, decltype(&archive_write_free)> archive_{
      archive_write_new(), &archive_write_free};
};

absl::Status WriteTarball(File& output, const Path& logdir,
                          const std::vector<Path>& files) {
  Tarball tarball;
  TFPROF_RETURN_IF_ERROR(tarball.Open(output));
  for (const Path& file : files) {
    TFPROF_RETURN_IF_ERROR(
        tarball.Add(file, file.lexically_relative(logdir.parent_path())));
  }
  return tarball.Close();
}

absl::Status WithRemedy(const absl::Status& error, absl::string_view remedy) {
  return {error.code(), absl::StrCat(error.message(), ". ", remedy)};
}

// Given a run or a folder on the way to one, the viewers would find nothing.
absl::StatusOr<Path> ResolveLogdir(const std::string& given) {
  std::error_code error;
  const Path logdir = fs::canonical(given, error);
  if (error || !fs::is_directory(logdir, error) || logdir == "/") {
    return absl::NotFoundError(absl::StrCat(
        given,
        " is not a logs directory. Name the one that the job wrote to, "
        "as in `tfprof pack path/to/logs`."));
  }
  Path plugins = logdir;
  if (IsRun(logdir)) plugins = logdir.parent_path().parent_path();
  if (IsRun(logdir / "run")) plugins = logdir.parent_path();
  if (IsRun(plugins / "profile" / "run") && fs::exists(plugins / "profile")) {
    return absl::InvalidArgumentError(
        absl::StrCat(given, " is inside a logs directory. Run `tfprof pack ",
                     ShellQuote(plugins.parent_path().string()), "`."));
  }
  return logdir;
}

}  // namespace

absl::Status Pack(const PackOptions& options) {
  TFPROF_ASSIGN_OR_RETURN(const Path logdir, ResolveLogdir(options.logdir));
  Contents contents;
  if (absl::Status status = Gather(logdir, {}, contents); !status.ok()) {
    return WithRemedy(status, "Check its permissions.");
  }
  if (contents.runs.empty()) {
    return absl::NotFoundError(absl::StrCat(
        "there is no profile in ", options.logdir,
        ". See the lines that start with `tfprof:` in the job's log for why."));
  }

  const std::string name = logdir.filename();
  const Path output =
      options.output.empty() ? name + ".tar.gz" : options.output;
  // An older tarball stays until the new one is whole.
  absl::Status status = ReplaceFile(output, [&](File& file) {
    return WriteTarball(file, logdir, contents.files);
  });
  if (!status.ok()) {
    return WithRemedy(status,
                      "Check the permissions and the free space, or "
                      "choose another place with -o.");
  }
  std::error_code ignored;
  Say(absl::StrFormat(
      "packed %s into %s (%.1f MB). Copy it to your laptop, and there run `tar "
      "-zxf %s` and `tensorboard --logdir %s`.",
      Count(contents.runs.size(), "run"), output.string(),
      static_cast<double>(fs::file_size(output, ignored)) / 1e6,
      ShellQuote(output.filename().string()), ShellQuote(name)));
  return absl::OkStatus();
}

}  // namespace tfprof::cli
