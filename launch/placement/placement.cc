#include "launch/placement/placement.h"

#include <algorithm>
#include <optional>
#include <random>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/text/text.h"
#include "launch/placement/launchers.h"

namespace tfprof {
namespace {

constexpr std::uint32_t kMaxTasks = 1 << 20;

// An mpirun would take its identity or its hosts from these.
constexpr const char* kLauncherPrefixes =
    "OMPI_ ORTE_ PMIX_ PRTE_ PMI_ HYDRA_ HYDI_ MPI_LOCAL MPIEXEC_ "
    "MPIR_CVAR_CH3_INTERFACE_HOSTNAME I_MPI_HYDRA_ I_MPI_INFO_ I_MPI_PIN "
    "I_MPI_PMI SLURM FLUX_ PALS_ JSM_ PBS_ LSB_ LSF_PM_ PE_HOSTFILE";
constexpr const char* kNetworkPrefixes =
    "OMPI_MCA_btl OMPI_MCA_pml OMPI_MCA_mtl OMPI_MCA_oob_tcp_if_ HYDRA_IFACE "
    "I_MPI_HYDRA_IFACE";

bool StartsWithAny(absl::string_view text, absl::string_view prefixes) {
  const auto words = absl::StrSplit(prefixes, ' ');
  return std::any_of(words.begin(), words.end(), [&](absl::string_view word) {
    return absl::StartsWith(text, word);
  });
}

std::optional<Placement> Ask(const Launcher& launcher,
                             const Environment& environment,
                             const AncestorReader& ancestors) {
  const auto task = NumberIn(environment, launcher.task_variable);
  if (environment.Get(launcher.sign).empty() ||
      (!task && *launcher.task_variable != '\0'))
    return std::nullopt;
  const auto size = NumberIn(environment, launcher.size_variable);
  Placement placement{
      .task = task.value_or(0),
      .local_task =
          NumberIn(environment, launcher.local_task_variable).value_or(0),
      .world_size = size.value_or(0),
      .single_host =
          size && NumberIn(environment, launcher.local_size_variable) == size,
      .allocation = FindAllocation(environment)};
  if (!launcher.describe(environment, ancestors, placement) ||
      (placement.world_size != 0 && placement.task >= placement.world_size))
    return std::nullopt;
  return placement;
}

Placement AskLaunchers(const Environment& environment,
                       const AncestorReader& ancestors) {
  const std::optional<Ancestor> shell = FindLoneShell(environment, ancestors);
  const auto is_from_shell = [&](const char* name) {
    return shell && *name != '\0' &&
           shell->environment.Get(name) == environment.Get(name);
  };
  std::optional<Placement> alone;
  for (const Launcher& launcher : Launchers()) {
    // Steps of one task each can still be parts of a larger job.
    if ((alone && launcher.kind != Launcher::Kind::kConvention) ||
        (launcher.kind != Launcher::Kind::kStarter &&
         is_from_shell(launcher.task_variable) &&
         is_from_shell(launcher.size_variable)))
      continue;
    std::optional<Placement> placement = Ask(launcher, environment, ancestors);
    if (placement && placement->world_size != 1) return *std::move(placement);
    if (!alone) alone = std::move(placement);
  }
  if (alone) return *std::move(alone);
  // PMIx tells a job's size only to a process that uses up its identity.
  const std::uint32_t task = NumberIn(environment, "PMIX_RANK").value_or(0);
  return {.task = task,
          .world_size = task == 0 ? 1U : 0U,
          .job = "local",
          .allocation = FindAllocation(environment)};
}

void ApplyUsersWord(const Environment& environment, Placement& placement) {
  const auto task = NumberIn(environment, kTaskVariable);
  const auto size = NumberIn(environment, kTaskCountVariable);
  if ((task && task != placement.task) ||
      (size && size != placement.world_size)) {
    // What the launcher says of hosts is about other tasks.
    placement = {.task = size == 1U ? 0 : task.value_or(placement.task),
                 .local_task = task || size == 1U ? 0 : placement.local_task,
                 .world_size = size.value_or(placement.world_size),
                 .single_host = false,
                 .job = placement.job,
                 .launch = placement.launch,
                 .allocation = placement.allocation};
  }
  if (size) placement.size_is_guessed = false;
  // Tasks that are numbered by hand may each come from a launch of their own.
  if (const std::string job = environment.Get(kJobVariable);
      task || !job.empty()) {
    const std::string& id = placement.allocation.id;
    placement.job =
        !job.empty() ? SafeFileName(job) : (id.empty() ? "job" : "job-" + id);
    placement.launch.clear();
    placement.single_host = placement.single_host && !task;
  }
}

std::string AllocationId(const Environment& environment) {
  if (std::string id = environment.Get("SLURM_JOB_ID"); !id.empty()) return id;
  // PBS appends its server's name, as in "12[3].server".
  if (const std::string id = environment.Get("PBS_JOBID"); !id.empty())
    return absl::StrReplaceAll(id.substr(0, id.find('.')),
                               {{"[", "_"}, {"]", ""}});
  const std::uint32_t index = NumberIn(environment, "LSB_JOBINDEX").value_or(0);
  return environment.Get("LSB_JOBID") +
         (index == 0 ? "" : absl::StrCat("_", index));
}

}  // namespace

Allocation FindAllocation(const Environment& environment) {
  return {.id = AllocationId(environment),
          .submit_host = environment.Get("SLURM_SUBMIT_HOST"),
          .has_gpus = !environment.Get("SLURM_STEP_GPUS").empty() ||
                      !environment.Get("SLURM_JOB_GPUS").empty(),
          .submit_folder = environment.Get("SLURM_SUBMIT_DIR"),
          .has_passing_root = std::ranges::any_of(
              environment.entries(), [](const std::string& entry) {
                return StartsWithAny(entry,
                                     "SLURM_SPANK__SLURM_SPANK_OPTION_pyxis_ "
                                     "_SLURM_SPANK_OPTION_pyxis_");
              })};
}

Placement FindPlacement(const Environment& environment,
                        const AncestorReader& ancestors) {
  std::optional<std::vector<Ancestor>> known;
  Placement placement = AskLaunchers(environment, [&] {
    if (!known) known = ancestors();
    return *known;
  });
  ApplyUsersWord(environment, placement);
  if (placement.task >= placement.world_size ||
      placement.world_size > kMaxTasks) {
    placement = {.job = placement.job,
                 .allocation = placement.allocation,
                 .doubt = absl::StrCat(
                     "this is task ", placement.task,
                     " of a job whose size is unknown, so each task gives a "
                     "separate profile. To get one profile of all tasks, give "
                     "every tfprof-agent `--task`, `--tasks` and `--job`.")};
  }
  if (placement.world_size == 1) {
    placement.single_host = true;
    // One task, such as an interactive shell, can run several agents at once.
    absl::StrAppend(&placement.job, "-",
                    absl::Hex(std::random_device()(), absl::kZeroPad8));
  }
  if (const auto fd = NumberIn(environment, "PMI_FD"))
    placement.launcher_fd = static_cast<int>(*fd);
  return placement;
}

Environment WithoutLauncher(const Environment& environment) {
  std::vector<std::string> entries = environment.entries();
  std::erase_if(entries, [](const std::string& entry) {
    return StartsWithAny(entry, kLauncherPrefixes) &&
           !StartsWithAny(entry, kNetworkPrefixes);
  });
  return Environment(std::move(entries));
}

}  // namespace tfprof
