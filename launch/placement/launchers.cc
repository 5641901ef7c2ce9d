#include "launch/placement/launchers.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <initializer_list>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text/text.h"
#include "launch/placement/tf_config.h"

namespace tfprof {
namespace {

std::string ShortHash(absl::string_view text) {
  return absl::StrCat(
      absl::Hex(StableHash(text) & 0xFFFFFFFF, absl::kZeroPad8));
}

std::string Values(const Environment& environment,
                   std::initializer_list<const char*> names) {
  std::string values;
  for (const char* name : names)
    absl::StrAppend(&values, environment.Get(name), " ");
  return values;
}

// The host at `address`, as all of a job's tasks would call it. The task that
// listens there is often given a loopback address instead.
std::string MeetingHost(std::string address) {
  if (address.empty() || address == "localhost" || address == "0.0.0.0" ||
      address == "::1" || address.starts_with("127.")) {
    std::array<char, HOST_NAME_MAX + 1> name{};
    gethostname(name.data(), name.size() - 1);
    address = name.data();
  }
  const bool is_numeric = std::ranges::all_of(
      address, [](char c) { return absl::ascii_isdigit(c) || c == '.'; });
  return is_numeric ? address : address.substr(0, address.find('.'));
}

// No two jobs can meet at the same host and port at once.
std::string MeetingName(const Environment& environment, const char* host,
                        const char* port, absl::string_view more = "") {
  return ShortHash(absl::StrCat(MeetingHost(environment.Get(host)), ":",
                                environment.Get(port), more));
}

bool DescribeTorchrun(const Environment& environment,
                      const AncestorReader& /*ancestors*/,
                      Placement& placement) {
  placement.job =
      "torchrun-" + MeetingName(environment, "MASTER_ADDR", "MASTER_PORT",
                                environment.Get("TORCHELASTIC_RUN_ID"));
  return true;
}

bool DescribeDeepSpeed(const Environment& environment,
                       const AncestorReader& /*ancestors*/,
                       Placement& placement) {
  placement.job =
      "deepspeed-" + MeetingName(environment, "MASTER_ADDR", "MASTER_PORT");
  return true;
}

bool DescribeHorovod(const Environment& environment,
                     const AncestorReader& /*ancestors*/,
                     Placement& placement) {
  placement.job =
      "horovod-" + MeetingName(environment, "HOROVOD_GLOO_RENDEZVOUS_ADDR",
                               "HOROVOD_GLOO_RENDEZVOUS_PORT");
  return true;
}

bool DescribeOpenMpi(const Environment& environment,
                     const AncestorReader& /*ancestors*/,
                     Placement& placement) {
  // The namespace alone has 16 bits of variety.
  placement.job = "ompi-" + ShortHash(environment.Get("PMIX_NAMESPACE") +
                                      environment.Get("OMPI_MCA_orte_hnp_uri"));
  // Outside Slurm it may reach the other hosts by ssh, which drops the batch
  // system's variables, and %j must be the same on all.
  if (!placement.single_host && environment.Get("SLURM_JOB_ID").empty())
    placement.allocation.id.clear();
  return true;
}

bool DescribeJsrun(const Environment& environment,
                   const AncestorReader& /*ancestors*/, Placement& placement) {
  placement.job = absl::StrCat("lsf-", placement.allocation.id);
  placement.launch = ShortHash(environment.Get("PMIX_NAMESPACE"));
  return true;
}

// MPICH's and Intel MPI's launcher.
bool DescribeHydra(const Environment& environment,
                   const AncestorReader& ancestors, Placement& placement) {
  if (const std::string id = environment.Get("I_MPI_HYDRA_UUID"); !id.empty()) {
    placement.job = "impi-" + ShortHash(id);
    return true;
  }
  // All proxies of a launch call back to the same host and port.
  std::string control_port;
  for (const Ancestor& ancestor : ancestors()) {
    const std::vector<std::string>& arguments = ancestor.arguments;
    const auto flag = std::ranges::find(arguments, "--control-port");
    if (arguments.end() - flag >= 2) {
      control_port = flag[1];
      break;
    }
  }
  placement.job = "mpich-" + ShortHash(control_port + placement.allocation.id);
  return true;
}

bool DescribeFlux(const Environment& environment,
                  const AncestorReader& /*ancestors*/, Placement& placement) {
  placement.single_host = NumberIn(environment, "FLUX_JOB_NNODES") == 1U;
  // An id is unique only within one instance of Flux. The path, which newer
  // releases give, has the ids of the enclosing instances too.
  placement.job = "flux-" + ShortHash(Values(environment,
                                             {"FLUX_JOB_ID", "FLUX_JOB_ID_PATH",
                                              "FLUX_KVS_NAMESPACE"}));
  return true;
}

bool DescribeSrun(const Environment& environment,
                  const AncestorReader& ancestors, Placement& placement) {
  // Slurm numbers its batch, extern and interactive steps from here on.
  constexpr std::uint32_t kFirstSpecialStep = 0xFFFFFFF0;
  const auto step = NumberIn(environment, "SLURM_STEP_ID");
  if (!step || *step >= kFirstSpecialStep) return false;
  placement.job = absl::StrCat("slurm-", placement.allocation.id, ".", *step);
  if (const auto restarts = NumberIn(environment, "SLURM_RESTART_COUNT"))
    absl::StrAppend(&placement.job, ".r", *restarts);
  if (FindLoneShell(environment, ancestors)) {
    placement = {.job = placement.job, .allocation = placement.allocation};
    return true;
  }
  const auto node_count = NumberIn(environment, "SLURM_STEP_NUM_NODES");
  placement.single_host = node_count == 1U;
  if (const auto index = NumberIn(environment, "SLURM_NODEID");
      index && node_count > index) {
    placement.node_index = *index;
    placement.node_count = *node_count;
  }
  placement.node = environment.Get("SLURMD_NODENAME");
  placement.nodes = environment.Get("SLURM_STEP_NODELIST");
  // Each component of a heterogeneous step has a port of its own. Within a
  // plain job nothing marks such a step, but it spans several nodes.
  const bool has_one_port =
      placement.single_host && environment.Get("SLURM_HET_SIZE").empty();
  placement.launch = ShortHash(
      Values(environment, {"SLURM_CLUSTER_NAME", "SLURM_STEP_NODELIST"}) +
      (has_one_port ? environment.Get("SLURM_STEP_LAUNCHER_PORT") : ""));
  return true;
}

// HPE's launcher for PBS. With PMIx it gives no size, so each of the job's
// nodes is taken to have as many tasks as this one.
bool DescribePals(const Environment& environment,
                  const AncestorReader& /*ancestors*/, Placement& placement) {
  placement.job = "pals-" + ShortHash(environment.Get("PALS_APID"));
  if (placement.world_size != 0) return true;
  constexpr std::size_t kMaxBytes = std::size_t{64} << 20;
  const std::string list =
      ReadFile(environment.Get("PBS_NODEFILE"), kMaxBytes).value_or("");
  const std::set<std::string> nodes =
      absl::StrSplit(list, '\n', absl::SkipWhitespace());
  placement.world_size = static_cast<std::uint32_t>(nodes.size()) *
                         NumberIn(environment, "PALS_LOCAL_SIZE").value_or(0);
  placement.single_host = nodes.size() == 1;
  placement.size_is_guessed = true;
  return true;
}

// Any other launcher that speaks PMI.
bool DescribePmi(const Environment& environment,
                 const AncestorReader& /*ancestors*/, Placement& placement) {
  placement.job =
      "pmi-" + ShortHash(Values(environment, {"PMI_JOBID", "PMI_KVSNAME"}) +
                         placement.allocation.id);
  return true;
}

// Kubeflow gives each pod the options of its torchrun. WORLD_SIZE may then
// count all the pods' processes.
bool DescribePod(const Environment& environment,
                 const AncestorReader& /*ancestors*/, Placement& placement) {
  placement.job =
      "pods-" +
      (environment.Get("PET_MASTER_ADDR").empty()
           ? MeetingName(environment, "MASTER_ADDR", "MASTER_PORT")
           : MeetingName(environment, "PET_MASTER_ADDR", "PET_MASTER_PORT"));
  return placement.world_size != 0;
}

// Outside Kubernetes, a job script often exports these variables for a single
// command that starts all the ranks itself.
bool DescribeRank(const Environment& environment,
                  const AncestorReader& /*ancestors*/, Placement& placement) {
  if (environment.Get("KUBERNETES_SERVICE_HOST").empty()) return false;
  placement.job =
      "ranks-" + MeetingName(environment, "MASTER_ADDR", "MASTER_PORT");
  placement.size_is_guessed = true;
  return placement.world_size != 0;
}

bool DescribeTfConfig(const Environment& environment,
                      const AncestorReader& /*ancestors*/,
                      Placement& placement) {
  const std::optional<TfCluster> cluster =
      ParseTfConfig(environment.Get("TF_CONFIG"));
  if (!cluster) return false;
  const std::string& first = cluster->addresses.front();
  placement.task = cluster->task;
  placement.world_size = static_cast<std::uint32_t>(cluster->addresses.size());
  placement.job =
      "tf-" + ShortHash(MeetingHost(first.substr(0, first.rfind(':'))) +
                        absl::StrJoin(cluster->addresses, ","));
  return true;
}

// LSF's blaunch counts from 1. It starts a task for each of the job's slots,
// unless it is given hosts.
bool DescribeBlaunch(const Environment& /*environment*/,
                     const AncestorReader& /*ancestors*/,
                     Placement& placement) {
  placement.job = absl::StrCat("lsf-", placement.allocation.id);
  placement.size_is_guessed = true;
  return placement.task-- > 0;
}

using enum Launcher::Kind;

// Under an mpirun, the variables of Slurm, Flux, PALS and LSF describe MPI's
// daemons.
constexpr std::array kLaunchers = {
    Launcher{kStarter, "TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE",
             "LOCAL_RANK", "LOCAL_WORLD_SIZE", DescribeTorchrun},
    Launcher{kStarter, "CROSS_SIZE", "RANK", "WORLD_SIZE", "LOCAL_RANK",
             "LOCAL_SIZE", DescribeDeepSpeed},
    Launcher{kStarter, "HOROVOD_GLOO_RENDEZVOUS_PORT", "HOROVOD_RANK",
             "HOROVOD_SIZE", "HOROVOD_LOCAL_RANK", "HOROVOD_LOCAL_SIZE",
             DescribeHorovod},
    Launcher{kStarter, "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_RANK",
             "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
             "OMPI_COMM_WORLD_LOCAL_SIZE", DescribeOpenMpi},
    Launcher{kStarter, "MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE",
             "MPI_LOCALRANKID", "MPI_LOCALNRANKS", DescribeHydra},
    Launcher{kStarter, "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_RANK",
             "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_RANK",
             "JSM_NAMESPACE_LOCAL_SIZE", DescribeJsrun},
    Launcher{kStarter, "FLUX_JOB_ID", "FLUX_TASK_RANK", "FLUX_JOB_SIZE",
             "FLUX_TASK_LOCAL_ID", "", DescribeFlux},
    // A batch script has the task variables too, but no step of its own.
    Launcher{kStarter, "SLURM_STEP_NUM_TASKS", "SLURM_PROCID",
             "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "", DescribeSrun},
    Launcher{kMirrored, "PALS_APID", "PALS_RANKID", "PMI_SIZE",
             "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", DescribePals},
    Launcher{kMirrored, "PMI_SIZE", "PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK",
             "PMI_LOCAL_SIZE", DescribePmi},
    Launcher{kConvention, "PET_NNODES", "PET_NODE_RANK", "PET_NNODES", "", "",
             DescribePod},
    Launcher{kConvention, "WORLD_SIZE", "RANK", "WORLD_SIZE", "LOCAL_RANK", "",
             DescribeRank},
    Launcher{kConvention, "TF_CONFIG", "", "", "", "", DescribeTfConfig},
    Launcher{kStarter, "LSB_JOBID", "LSF_PM_TASKID", "LSB_DJOB_NUMPROC", "", "",
             DescribeBlaunch}};

}  // namespace

std::span<const Launcher> Launchers() { return kLaunchers; }

std::optional<Ancestor> FindLoneShell(const Environment& environment,
                                      const AncestorReader& ancestors) {
  const auto step_in = [](const Environment& variables) {
    return Values(variables, {"SLURM_JOB_ID", "SLURM_STEP_ID"});
  };
  if (environment.Get("SLURM_STEP_ID").empty()) return std::nullopt;
  for (Ancestor& ancestor : ancestors()) {
    const std::string line = absl::StrJoin(ancestor.arguments, " ");
    // sbatch passes on the variables of the step that it was called in. Only
    // the daemon shows a script that has replaced itself with its command.
    if (line.starts_with("slurmstepd") && absl::StrContains(line, ".batch"))
      return Ancestor{ancestor.arguments, environment};
    if (step_in(ancestor.environment) == step_in(environment) &&
        (ancestor.IsInteractive() || absl::StrContains(line, "/slurm_script") ||
         absl::StrContains(line, "-m ipykernel")))
      return std::move(ancestor);
  }
  return std::nullopt;
}

std::optional<std::uint32_t> NumberIn(const Environment& environment,
                                      absl::string_view name) {
  std::uint32_t number = 0;
  if (name.empty() || !absl::SimpleAtoi(environment.Get(name), &number))
    return std::nullopt;
  return number;
}

}  // namespace tfprof
