// tfprof: works with the profiles that tfprof-agent made.

#include <CLI/CLI.hpp>
#include <exception>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "cli/pack.h"

namespace tfprof::cli {
namespace {

int Main(int argc, char** argv) {
  CLI::App app("Works with the profiles that tfprof-agent made.", "tfprof");
  app.set_version_flag("--version", "tfprof " TFPROF_VERSION);
  app.require_subcommand(1);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return absl::StrCat("tfprof: ", error.what(), ". See `tfprof --help`.\n");
  });

  PackOptions pack_options;
  CLI::App& pack = *app.add_subcommand(
      "pack", "Make a tarball of the profiles and event files, for a laptop");
  pack.add_option("logdir", pack_options.logdir,
                  "The logs directory (default logs)");
  pack.add_option(
      "-o,--output", pack_options.output,
      "The file to write (default: the directory's name + .tar.gz)");
  pack.footer("Example:\n  tfprof pack logs -o resnet.tar.gz");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const absl::Status status = Pack(pack_options);
  if (!status.ok()) Say(status.message());
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace tfprof::cli

int main(int argc, char** argv) {
  try {
    return tfprof::cli::Main(argc, argv);
  } catch (const std::exception& error) {
    tfprof::Say(absl::StrCat(error.what(), ". Please report this."));
    return 1;
  }
}
