// The launchers that tfprof knows, and what their variables say.

#ifndef TFPROF_LAUNCH_PLACEMENT_LAUNCHERS_H_
#define TFPROF_LAUNCH_PLACEMENT_LAUNCHERS_H_

#include <cstdint>
#include <optional>
#include <span>

#include "absl/strings/string_view.h"
#include "launch/placement/placement.h"

namespace tfprof {

struct Launcher {
  enum class Kind {
    // Its variables are set for each task that it starts.
    kStarter,
    // Slurm's plugins and containers' hooks also set these from Slurm's own.
    kMirrored,
    // Anyone may have set these, also within a task of another launcher.
    kConvention,
  };

  Kind kind;
  // The launcher has started this task only if this variable is set.
  const char* sign;
  // A variable that the launcher does not have is "".
  const char* task_variable;
  const char* size_variable;
  const char* local_task_variable;
  const char* local_size_variable;
  // Names the job and fills in the rest, or returns false if this launcher did
  // not start the task. A size of 0 means that the size is unknown.
  bool (*describe)(const Environment&, const AncestorReader&, Placement&);
};

// A launcher precedes those that it can run under.
std::span<const Launcher> Launchers();

// The interactive shell, notebook or batch script from which this process has
// inherited the variables of a Slurm step. The step's other tasks do not run
// its commands.
std::optional<Ancestor> FindLoneShell(const Environment& environment,
                                      const AncestorReader& ancestors);

std::optional<std::uint32_t> NumberIn(const Environment& environment,
                                      absl::string_view name);

}  // namespace tfprof

#endif  // TFPROF_LAUNCH_PLACEMENT_LAUNCHERS_H_
