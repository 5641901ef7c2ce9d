// tfprof: works with the profiles that tfprof-agent made.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <exception>
#include <iostream>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text/text.h"
#include "base/text/wrap.h"
#include "cli/commands/commands.h"
#include "cli/logs/several_paths.h"
#include "settings/values.h"

namespace tfprof::cli {
namespace {

template <typename Target>
CLI::Option* Add(CLI::App& app, const std::string& name, const Target& target) {
  if constexpr (std::is_same_v<Target, Option::Parser>) {
    const auto parse = [target](const std::string& text) {
      if (const absl::Status status = target(text); !status.ok())
        throw CLI::ValidationError(std::string(status.message()));
    };
    return app.add_option_function<std::string>(name, parse);
  } else if constexpr (std::is_same_v<Target, PathOrPattern>) {
    const auto parse = [target, &app](const std::vector<std::string>& paths) {
      const absl::StatusOr<std::string> path = AsOnePath(paths, app.get_name());
      if (!path.ok())
        throw CLI::ValidationError(std::string(path.status().message()));
      *target.path = *path;
    };
    return app.add_option_function<std::vector<std::string>>(name, parse);
  } else if constexpr (std::is_same_v<Target, bool*>) {
    return app.add_flag(name, *target);
  } else if constexpr (std::is_same_v<Target, std::vector<std::string>*>) {
    return app.add_option(name, *target)
        ->delimiter(',')
        ->allow_extra_args(false);
  } else {
    return app.add_option(name, *target);
  }
}

// Returns nothing if the option takes this value.
std::string ComplaintAbout(const std::string& value, const Option& option) {
  if (int number = 0; option.range && (!absl::SimpleAtoi(value, &number) ||
                                       number < option.range->first ||
                                       number > option.range->second)) {
    return absl::StrCat("`", value, "` is not a whole number from ",
                        option.range->first, " to ", option.range->second);
  }
  if (option.choices.empty() || std::ranges::count(option.choices, value) > 0)
    return "";
  return absl::StrCat("`", value, "` is not one of ",
                      absl::StrJoin(option.choices, ", "));
}

void AddOption(CLI::App& app, const Option& option) {
  const std::pair<std::string, std::string> words =
      absl::StrSplit(option.name, ' ');
  CLI::Option& added = *std::visit(
      [&](const auto& target) { return Add(app, words.first, target); },
      option.target);
  added.description(Wrap(option.help, kOptionHelpWidth));
  // Left to itself, the parser shows C++ types, as in "UINT:INT in [1 - 120]".
  added.option_text(!words.second.empty()    ? words.second
                    : added.get_positional() ? " "
                    : option.range           ? "N"
                                             : added.get_type_name());
  if (option.help.empty()) added.group("");
  added.check([&option](const std::string& value) {
    return ComplaintAbout(value, option);
  });
  for (const std::string& name : option.excludes)
    added.excludes(app.get_option(name));
  added.required(option.is_required);
}

std::string NoSuchCommand(const std::vector<std::string>& words,
                          const std::vector<Command>& commands) {
  if (words.empty())
    return "no command was given. Name one, as in `tfprof report logs`.";
  std::vector<absl::string_view> names;
  names.reserve(commands.size());
  for (const Command& command : commands) names.emplace_back(command.name);
  const absl::string_view guess = ClosestWord(words.front(), names);
  return absl::StrCat("there is no command `", words.front(), "`. ",
                      guess.empty()
                          ? "To profile a job, start it with `tfprof-agent`."
                          : absl::StrCat("Did you mean `", guess, "`?"));
}

std::string OptionLike(const std::string& word, const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options())
    names.push_back(option->get_name());
  const absl::string_view guess = ClosestWord(
      word, std::vector<absl::string_view>(names.begin(), names.end()));
  return guess.empty() ? "" : absl::StrCat(", but has ", guess);
}

// Says what is wrong with a command line, in place of the parser's terse words.
std::string UsageError(const CLI::App& app, const CLI::Error& error,
                       const std::vector<Command>& commands) {
  const std::vector<std::string> extras = app.remaining(true);
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  if (chosen.empty())
    return NoSuchCommand(extras, commands) + " See `tfprof --help`.";
  const std::string command = "tfprof " + chosen.front()->get_name();
  const auto kind = static_cast<CLI::ExitCodes>(error.get_exit_code());
  std::string cause = error.what();
  if (kind == CLI::ExitCodes::ExtrasError && !extras.empty()) {
    const std::string& word = extras.front();
    cause =
        word.starts_with('-')
            ? absl::StrCat("`", command, "` has no option ", word,
                           OptionLike(word, *chosen.front()))
            : absl::StrCat("`", word, "` is one argument more than `", command,
                           "` takes. In place of a pattern such as "
                           "`logs/*`, name the folder itself");
  } else if (kind == CLI::ExitCodes::ExcludesError) {
    absl::StrReplaceAll({{" excludes ", " cannot be used with "}}, &cause);
  } else if (kind == CLI::ExitCodes::ArgumentMismatch &&
             cause.ends_with(" missing")) {
    cause = cause.substr(0, cause.find(':')) + " needs a value";
  } else if (kind == CLI::ExitCodes::RequiredError) {
    cause.insert(0, "the argument ");
  }
  return absl::StrCat(cause, ". See `", command, " --help`.");
}

int Main(int argc, char** argv) {
  const std::vector<Command> commands = AllCommands();
  CLI::App app(
      Wrap("Explains, compares and shows the profiles that tfprof-agent has "
           "recorded, and looks into jobs that are still running.",
           kHelpWidth),
      "tfprof");
  app.set_version_flag("--version", "tfprof " TFPROF_VERSION);
  app.require_subcommand(1);
  app.footer(Wrap(
      "To record a profile, put tfprof-agent in front of your training "
      "command. Each range of steps that it profiles gives one \"run\" in the "
      "logs directory. For the options of a command, add --help after its "
      "name.\n\n"
      "Examples:\n"
      "  tfprof doctor\n"
      "  srun tfprof-agent python train.py\n"
      "  tfprof report logs\n"
      "  tfprof pack logs",
      kHelpWidth));
  app.failure_message([&](const CLI::App*, const CLI::Error& error) {
    return absl::StrCat(
        "tfprof: ", PrintableText(UsageError(app, error, commands)), "\n");
  });

  Outcome outcome;
  for (const Command& command : commands) {
    CLI::App& subcommand = *app.add_subcommand(
        command.name, Wrap(command.summary, kOptionHelpWidth));
    for (const Option& option : command.options) AddOption(subcommand, option);
    subcommand.footer(Wrap(command.footer, kHelpWidth));
    subcommand.callback([&] { outcome = command.run(); });
  }
  // The parser takes the words from the last to the first.
  std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (!std::cout.flush())
    outcome.error.Update(absl::UnavailableError(
        "cannot write the output. Check the free space."));
  if (outcome.error.ok()) return outcome.exit_status;
  Say(outcome.error.message());
  return 1;
}

}  // namespace
}  // namespace tfprof::cli

int main(int argc, char** argv) {
  try {
    return tfprof::cli::Main(argc, argv);
  } catch (const std::exception& error) {
    tfprof::Say(
        absl::StrCat("an unexpected error stopped this command: ", error.what(),
                     ". Please report this as a bug in tfprof."));
    return 1;
  }
}
