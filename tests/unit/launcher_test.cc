#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/network/network.h"
#include "launch/placement/host_group.h"
#include "launch/placement/placement.h"
#include "launch/placement/rank_number.h"
#include "launch/task/launcher_command.h"
#include "settings/command_line.h"
#include "tests/unit/test_support.h"

namespace tfprof::agent::launcher_test {
namespace {

using Entries = std::vector<std::string>;

Placement Find(Entries entries, const std::string& control_port = "") {
  entries.insert(entries.end(),
                 {"SLURM_JOB_ID=7", "SLURM_PROCID=1", "SLURM_LOCALID=0",
                  "SLURM_NTASKS=2", "SLURM_STEP_NUM_TASKS=2"});
  return FindPlacement(Environment(entries), [&] {
    return std::vector<Ancestor>{{{"bash"}},
                                 {{"proxy", "--control-port", control_port}}};
  });
}

Entries Words(const std::string& text) {
  return absl::StrSplit(text, ' ', absl::SkipEmpty());
}

Placement Of(const std::string& variables,
             const std::vector<Ancestor>& ancestors = {}) {
  return FindPlacement(Environment(Words(variables)),
                       [&] { return ancestors; });
}

std::string Place(const Placement& placement) {
  return absl::StrCat(placement.task, " of ", placement.world_size);
}

std::string Name(const Placement& placement) {
  return placement.job + " " + placement.launch;
}

std::string Step(int id) {
  return absl::StrCat(
      "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_STEP_NUM_TASKS=16 "
      "SLURM_PTY_PORT=9 PMI_RANK=0 PMI_SIZE=16 RANK=0 WORLD_SIZE=16 "
      "SLURM_STEP_ID=",
      id);
}

Ancestor InStep(const std::string& command, bool reads_terminal) {
  return {Words(command), Environment(Words(Step(0))), reads_terminal};
}

TEST(Placement, WhatAPersonStartsInAStepIsAlone) {
  for (const char* shell : {"bash", "-zsh", "bash -l", "bash --rcfile x -i"})
    EXPECT_EQ(Place(Of(Step(0), {InStep(shell, true)})), "0 of 1") << shell;
  EXPECT_EQ(
      Place(Of(Step(0), {InStep("sh run.sh", true), InStep("bash", true)})),
      "0 of 1");
  EXPECT_EQ(Place(Of(Step(0), {InStep("sh /spool/job9/slurm_script", false)})),
            "0 of 1");
  EXPECT_EQ(Place(Of(Step(0), {{Words("slurmstepd: [7.batch]")}})), "0 of 1");
}

TEST(Placement, WhatEveryTaskRunsIsNotAlone) {
  EXPECT_EQ(Place(Of(Step(0), {InStep("bash run.sh", true)})), "0 of 16");
  EXPECT_EQ(Place(Of(Step(0), {InStep("bash -c x", true)})), "0 of 16");
  EXPECT_EQ(Place(Of(Step(0), {InStep("bash", false)})), "0 of 16");
  EXPECT_EQ(Place(Of(Step(1), {InStep("bash", true)})), "0 of 16");
}

TEST(Placement, RankAndWorldSizePlaceAnAgentOnlyInAPod) {
  EXPECT_EQ(Place(Of("RANK=0 WORLD_SIZE=2 KUBERNETES_SERVICE_HOST=k")),
            "0 of 2");
  EXPECT_EQ(Place(Of("RANK=0 WORLD_SIZE=2 MASTER_ADDR=node1")), "0 of 1");
}

TEST(Placement, TheComponentsOfAHeterogeneousStepHaveOneName) {
  for (const char* kind : {" SLURM_STEP_NUM_NODES=2 SLURM_STEP_LAUNCHER_PORT=",
                           " SLURM_STEP_NUM_NODES=1 SLURM_HET_SIZE=2 "
                           "SLURM_STEP_LAUNCHER_PORT="}) {
    EXPECT_EQ(Name(Of(Step(0) + kind + "1")), Name(Of(Step(0) + kind + "2")));
  }
}

// In each, # stands for the task's number, and @ for what names the launch.
TEST(Placement, EachLauncherGivesItsTasksOneNameAndAnotherLaunchAnother) {
  const char* const tf_job =
      R"(TF_CONFIG={"cluster":{"worker":["a:@","b:1","c:1","d:1"],)"
      R"("ps":["e:1"]},"task":{"type":"worker","index":#}})";
  const char* const steps_by_hand =
      "TFPROF_TASK=# TFPROF_TASKS=4 SLURM_JOB_ID=@ SLURM_STEP_ID=# "
      "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1";
  for (const char* pattern : {
           "PALS_APID=@ PALS_RANKID=# PMI_RANK=# PMI_SIZE=4 PBS_JOBID=1.pbs",
           "JSM_NAMESPACE_RANK=# JSM_NAMESPACE_SIZE=4 PMIX_NAMESPACE=@",
           "FLUX_JOB_ID=f@ FLUX_TASK_RANK=# FLUX_JOB_SIZE=4 PMI_RANK=#",
           "PMI_RANK=# PMI_SIZE=4 MPI_LOCALRANKID=0 I_MPI_HYDRA_UUID=@",
           "PMI_RANK=# PMI_SIZE=4 PMI_JOBID=@",
           "HOROVOD_RANK=# HOROVOD_SIZE=4 HOROVOD_GLOO_RENDEZVOUS_PORT=@",
           "RANK=# WORLD_SIZE=4 CROSS_SIZE=2 MASTER_ADDR=10.0.0.@",
           "RANK=# WORLD_SIZE=4 TORCHELASTIC_RUN_ID=@",
           "RANK=# WORLD_SIZE=4 MASTER_ADDR=job@-0 KUBERNETES_SERVICE_HOST=k",
           "RANK=# WORLD_SIZE=32 PET_NODE_RANK=# PET_NNODES=4 MASTER_ADDR=a@",
           tf_job,
           "TFPROF_TASK=# TFPROF_TASKS=4 TFPROF_JOB=mine@",
           steps_by_hand,
       }) {
    SCOPED_TRACE(pattern);
    const auto find = [&](const char* task, const char* launch) {
      return Of(absl::StrReplaceAll(pattern, {{"#", task}, {"@", launch}}));
    };
    EXPECT_EQ(Place(find("0", "1")), "0 of 4");
    EXPECT_EQ(Place(find("3", "1")), "3 of 4");
    EXPECT_FALSE(find("3", "1").single_host);
    EXPECT_EQ(Name(find("0", "1")), Name(find("3", "1")));
    EXPECT_NE(Name(find("0", "1")), Name(find("0", "2")));
  }
}

TEST(Placement, BlaunchCountsFromOne) {
  const std::string job = "LSB_JOBID=5 LSB_JOBINDEX=2 LSB_DJOB_NUMPROC=4";
  EXPECT_EQ(Place(Of(job)), "0 of 1");
  EXPECT_EQ(Place(Of(job + " LSF_PM_TASKID=4")), "3 of 4");
  EXPECT_EQ(Place(Of(job + " LSF_PM_TASKID=2 TFPROF_TASKS=2")), "1 of 2");
  EXPECT_EQ(Of(job).job_label(), "5_2");
  EXPECT_EQ(Of("PBS_JOBID=12[3].server.site").job_label(), "12_3");
}

TEST(Placement, PalsWithoutASizeGoesByTheNodesOrSaysSo) {
  const TemporaryFolder folder;
  Must(WriteFileAtomically(folder.path() / "nodes", "a\na\nb\nb\nc\nc\n"));
  const std::string task = "PALS_APID=x PALS_RANKID=5 PALS_LOCAL_SIZE=4";
  const Placement known =
      Of(task + " PBS_NODEFILE=" + (folder.path() / "nodes").string());
  EXPECT_EQ(Place(known), "5 of 12");
  EXPECT_EQ(known.doubt, "");
  EXPECT_EQ(Place(Of(task)), "0 of 1");
  EXPECT_THAT(Of(task).doubt, testing::HasSubstr("this is task 5 of a job"));
  EXPECT_EQ(Place(Of(task + " TFPROF_TASKS=8")), "5 of 8");
}

TEST(Placement, TheChiefIsFirstAndServersAreApart) {
  const auto of = [](const std::string& task) {
    return Place(Of(R"(TF_CONFIG={"cluster":{"worker":["b:1","c:1"],)"
                    R"("chief":["a:1"],"ps":["d:1"]},"task":)" +
                    task + "}"));
  };
  EXPECT_EQ(of(R"({"type":"chief"})"), "0 of 3");
  EXPECT_EQ(of(R"({"type":"worker","index":"1"})"), "2 of 3");
  for (const char* task : {R"({"type":"ps","index":0})", "7", "{",
                           R"({"type":"worker","index":2})"})
    EXPECT_EQ(of(task), "0 of 1") << task;
}

TEST(Placement, TheFirstPodMayCallItselfLocalhost) {
  const std::string pod = "KUBERNETES_SERVICE_HOST=k WORLD_SIZE=2 MASTER_ADDR=";
  EXPECT_EQ(Name(Of(pod + "localhost RANK=0")),
            Name(Of(pod + HostName() + ".svc RANK=1")));
}

TEST(HostGroup, IsATaskForEachHostOfATorchrunOrDeepSpeed) {
  const auto of = [](const std::string& variables) {
    const std::optional<Placement> found =
        PlacementOfHost(Environment(Words("RANK=5 WORLD_SIZE=8 " + variables)));
    return found ? Place(*found) : "none";
  };
  EXPECT_EQ(of("TORCHELASTIC_RUN_ID=x GROUP_RANK=1 GROUP_WORLD_SIZE=2"),
            "1 of 2");
  EXPECT_EQ(of("CROSS_RANK=2 CROSS_SIZE=4"), "2 of 4");
  EXPECT_EQ(of("TORCHELASTIC_RUN_ID=x GROUP_RANK=0 GROUP_WORLD_SIZE=1"),
            "none");
  EXPECT_EQ(of("CROSS_RANK=4 CROSS_SIZE=4"), "none");
  EXPECT_EQ(of(""), "none");
}

TEST(RankNumber, IgnoresWhatALoneShellHasInherited) {
  const Environment shell(Words("PMI_RANK=0 PMI_SIZE=16"));
  EXPECT_FALSE(NumberOf({{}, 0, 16, 0}, {}, shell).is_own());
  EXPECT_EQ(NumberOf({{}, 0, 4, 0}, {}, shell).world_size, 4);
}

class LauncherAsCommand : public testing::Test {
 protected:
  LauncherAsCommand() {
    for (const char* name : {"deepspeed", "python", "test"})
      Must(
          WriteFileAtomically(folder_.path() / name, "#!/env/python3\n", 0700));
  }

  // In both, $ stands for a file that exists.
  std::string Rewritten(const std::string& command) const {
    const std::string file = folder_.path() / "test";
    const LauncherCommand result = PutAgentsInside(
        Words(absl::StrReplaceAll(command, {{"$", file}})), {"AGENT"},
        Environment({"PATH=" + folder_.path().string()}));
    if (result.kind == LauncherCommand::Kind::kUnclear) return "unclear";
    return absl::StrReplaceAll(absl::StrJoin(result.words, " "), {{file, "$"}});
  }

  const TemporaryFolder folder_;
};

TEST_F(LauncherAsCommand, GetsAnAgentInFrontOfEachProgram) {
  for (const char* expected : {
           "srun -N2 -p test --gres gpu:4 -u --mpi=pmix AGENT python -m x -n 3",
           "srun -n 1 AGENT python a.py : -n2 -- AGENT python b.py",
           "mpirun.openmpi -np 4 --mca btl self --oversubscribe AGENT python",
           "mpiexec -genv A=1 -env B test -ppn 2 AGENT $",
           "horovodrun -np 4 -H a:2,b:2 --gloo AGENT python train.py",
       }) {
    EXPECT_EQ(Rewritten(absl::StrReplaceAll(expected, {{"AGENT ", ""}})),
              expected);
  }
  EXPECT_EQ(
      Rewritten("deepspeed -H $ --no_ssh_check $ x"),
      "deepspeed --no_python -H $ --no_ssh_check AGENT /env/python3 -u $ x");
  EXPECT_EQ(Rewritten("deepspeed --module -H $ a.b --module"),
            "deepspeed --no_python -H $ AGENT /env/python3 -u -m a.b --module");
}

TEST_F(LauncherAsCommand, IsLeftAloneWhereThatCouldHarm) {
  for (const char* command :
       {"srun --multi-prog $", "srun --new-flag python $", "srun -n 2",
        "srun --container-image=x python", "srun --export=NONE python",
        "srun -ln 4 python", "mpirun --app $", "mpirun -env A", "jsrun python",
        "deepspeed -H $ --launcher slurm $"})
    EXPECT_EQ(Rewritten(command), "unclear") << command;
  for (const char* command : {"python srun", "mpirun.sh", "torchrun $",
                              "torchrun --nnodes=2 $", "deepspeed -H /none $"})
    EXPECT_EQ(Rewritten(command), "") << command;
}

absl::StatusOr<CommandLine> Parsed(const std::string& line) {
  const Entries words = Words(line);
  return ParseCommandLine(static_cast<int>(words.size()),
                          ToExecArray(words).data());
}

TEST(AgentOptions, ALaunchersLocalRankGoesToTheScript) {
  const CommandLine parsed =
      Must(Parsed("agent --local_rank=1 --steps 5 -- python -u a.py data"));
  EXPECT_EQ(parsed.options, Words("--steps 5"));
  EXPECT_EQ(parsed.command, Words("python -u a.py --local_rank=1 data"));
}

TEST(AgentOptions, ATaskMustLieWithinItsJob) {
  EXPECT_TRUE(Parsed("agent --task 3 --tasks 4 x").ok());
  for (const char* line : {"agent --task 4 --tasks 4 x", "agent --task -1 x",
                           "agent --tasks 0 x", "agent --tasks many x"})
    EXPECT_FALSE(Parsed(line).ok()) << line;
}

TEST(Placement, SrunGivesEachStepAndRequeueItsOwnJob) {
  const Placement placement = Find({"SLURM_STEP_ID=3"});
  EXPECT_EQ(placement.task, 1);
  EXPECT_EQ(placement.world_size, 2);
  EXPECT_FALSE(placement.single_host);
  EXPECT_EQ(placement.job, "slurm-7.3");
  EXPECT_EQ(placement.job_label(), "7");
  EXPECT_EQ(Find({"SLURM_STEP_ID=3", "SLURM_RESTART_COUNT=1"}).job,
            "slurm-7.3.r1");
}

TEST(Placement, ABatchScriptOrInteractiveShellIsAlone) {
  EXPECT_EQ(Find({}).world_size, 1);
  EXPECT_EQ(Find({"SLURM_STEP_ID=4294967290"}).world_size, 1);
  EXPECT_NE(Find({}).job, Find({}).job);
}

TEST(Placement, ANotebookIsAloneInItsStep) {
  const std::string step =
      "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4";
  const auto under = [&](const char* command) {
    return Place(Of(step, {{Words(command), Environment(Words(step))}}));
  };
  EXPECT_EQ(under("python -m ipykernel_launcher -f kernel.json"), "0 of 1");
  EXPECT_EQ(under("python launch.py"), "0 of 4");
}

TEST(Placement, AnMpirunComesBeforeSlurm) {
  const Placement open_mpi = Find(
      {"SLURM_STEP_ID=0", "OMPI_COMM_WORLD_RANK=3", "OMPI_COMM_WORLD_SIZE=4",
       "OMPI_COMM_WORLD_LOCAL_RANK=3", "OMPI_COMM_WORLD_LOCAL_SIZE=4"});
  EXPECT_EQ(open_mpi.task, 3);
  EXPECT_TRUE(open_mpi.single_host);

  const Entries mpich = {"SLURM_STEP_ID=0", "PMI_RANK=2", "PMI_SIZE=4",
                         "MPI_LOCALRANKID=0", "MPI_LOCALNRANKS=2"};
  EXPECT_EQ(Find(mpich).task, 2);
  EXPECT_FALSE(Find(mpich).single_host);
  EXPECT_EQ(Find(mpich, "head:1").job, Find(mpich, "head:1").job);
  EXPECT_NE(Find(mpich, "head:1").job, Find(mpich, "head:2").job);
}

TEST(PrivateMpiWorld, KeepsTheSitesNetworkButNotTheJobsIdentity) {
  const Environment job({"PATH=/bin", "PMI_FD=5", "PMIX_RANK=1",
                         "SLURM_JOB_ID=1", "OMPI_MCA_ess=pmi",
                         "OMPI_MCA_btl_tcp_if_include=ib0"});
  EXPECT_THAT(
      WithoutLauncher(job).entries(),
      testing::ElementsAre("PATH=/bin", "OMPI_MCA_btl_tcp_if_include=ib0"));
}

}  // namespace
}  // namespace tfprof::agent::launcher_test
