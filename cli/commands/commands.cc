#include "cli/commands/commands.h"

#include <chrono>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "settings/values.h"

namespace tfprof::cli {

Option DurationOption(const char* name, Millis& target, const char* help) {
  const absl::string_view flag = *absl::StrSplit(name, ' ').begin();
  const auto parse = [flag, &target](const std::string& text) {
    target = ParseDuration(text).value_or(Millis(0));
    if (target > Millis(0) && target <= std::chrono::hours(24))
      return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat(flag, " takes a time of up to a day, such as 10s or 5m"));
  };
  return {name, parse, help};
}

std::vector<Command> AllCommands() {
  return {PackCommand(),   RecoverCommand(), ReportCommand(),
          DiffCommand(),   ExportCommand(),  ViewCommand(),
          StatusCommand(), CaptureCommand(), DoctorCommand()};
}

}  // namespace tfprof::cli
