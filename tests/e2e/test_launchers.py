"""The agent under srun, sbatch and both mpiruns."""

import os
import shlex

import pytest

from tests.support import processes, profiles
from tests.support.cluster import layout
from tests.support.paths import AGENT, BUILD, STEPPER, TFPROF

STEPS = list(range(10, 21))
LAYOUT = layout()

LAUNCHERS = {
    "srun-pmix": (["srun", "--mpi=pmix", *LAYOUT], "openmpi"),
    "srun-pmi2": (["srun", "--mpi=pmi2", *LAYOUT], "mpich"),
    "openmpi": (["salloc", "-Q", *LAYOUT, "mpirun.openmpi", "--bind-to", "none"], "openmpi"),
    "mpich": (["salloc", "-Q", *LAYOUT, "mpirun.mpich"], "mpich"),
}


def sums(result):
    return sorted(line for line in result.stdout.splitlines() if "sums" in line)


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_child_that_uses_mpi_runs_as_without_tfprof(own_cluster, tmp_path, launcher):
    prefix, flavor = LAUNCHERS[launcher]
    launch = own_cluster.on("head", *prefix)
    program = BUILD / "tests" / f"mpi-sum.{flavor}"
    alone = processes.run([*launch, program], tmp_path)
    assert sums(alone) == [f"rank {rank} of 4: sums 10 and 60" for rank in range(4)]

    # The job's MPI is up from before the steps until the run is published, so it lives through
    # our own MPI world.
    (tmp_path / "tfprof.yaml").write_text(f"mpirun: mpirun.{flavor}")
    shell = f'{shlex.join(map(str, STEPPER))} & exec "$0" logs/plugins/profile'
    profiled = processes.run([*launch, AGENT, "sh", "-c", shell, program], tmp_path)
    assert sums(profiled) == sums(alone)
    run = profiles.only_run(tmp_path / "logs")
    assert [rank["host"] for rank in run.summary["ranks"]] == ["node1", "node1", "node2", "node2"]
    assert run.summary["complete"]
    assert run.clock_of("node2")["method"] == "mpi"


@pytest.mark.parametrize(
    "mpirun",
    [["mpirun.openmpi", "--oversubscribe", "--mca", "btl", "self,vader"], ["mpirun.mpich"]],
    ids=["openmpi", "mpich"],
)
def test_two_mpiruns_without_slurm_share_a_logs_directory(tmp_path, mpirun):
    def command(steps):
        return [*mpirun, "-n", "3", AGENT, f"--steps={steps}", *STEPPER, "--hold-at=21"]

    with (
        processes.started(command("1-5"), tmp_path) as first,
        processes.started(command("10-20"), tmp_path) as second,
    ):

        def both_have_published():
            for job in (first, second):
                assert job.poll() is None, job.communicate()
            return len(profiles.run_folders(tmp_path / "logs")) == 2

        processes.wait_until(both_have_published, "runs")
        (tmp_path / "go").touch()
        processes.finish(first)
        processes.finish(second)
    runs = profiles.runs_in(tmp_path / "logs")
    for run, steps in zip(runs, [[1, 2, 3, 4, 5], STEPS], strict=True):
        assert [run.step_numbers(rank) for rank in range(3)] == [steps] * 3


def test_a_bad_config_is_reported_once_and_nothing_starts(own_cluster, tmp_path):
    (tmp_path / "tfprof.yaml").write_text("logdir: logs\nstep: 10-20\n")
    result = processes.run(own_cluster.srun(AGENT, "touch", "started"), tmp_path, status=125)
    expected = "tfprof: tfprof.yaml:2: unknown key `step`; did you mean `steps`?"
    assert processes.messages(result) == [expected]
    assert [file.name for file in tmp_path.iterdir()] == ["tfprof.yaml"]


def test_a_window_that_is_never_reached_is_reported_once(own_cluster, tmp_path):
    result = processes.run(own_cluster.srun(AGENT, "--steps=500-520", *STEPPER), tmp_path)
    (message,) = processes.messages(result)
    assert "no profile of steps 500-520: the job ran only 25 steps" in message
    assert list((tmp_path / "logs").iterdir()) == [tmp_path / "logs" / "step_times"]
    assert own_cluster.leftovers() == []


def test_rank_0_waits_for_a_rank_that_is_far_behind(own_cluster, tmp_path):
    shell = '"$@" && touch "ended-$SLURM_PROCID"'
    command = own_cluster.srun(
        AGENT, "sh", "-c", shell, "sh", *STEPPER, "--hold-at=5", "--only-rank=3"
    )
    with processes.started(command, tmp_path) as job:
        processes.wait_until(lambda: len(list(tmp_path.glob("ended-*"))) == 3, "three ranks")
        (tmp_path / "go").touch()
        processes.finish(job)
    run = profiles.only_run(tmp_path / "logs")
    assert [run.step_numbers(rank) for rank in range(4)] == [STEPS] * 4
    assert run.clock_of("node2")["method"] == "mpi"


def test_a_killed_rank_keeps_its_finished_steps(own_cluster, tmp_path):
    command = own_cluster.srun(AGENT, *STEPPER, "--kill-at=14", "--only-rank=2")
    result = processes.run(command, tmp_path, status=128 + 9)
    run = profiles.only_run(tmp_path / "logs")
    assert [len(run.step_numbers(rank)) for rank in range(4)] == [11, 11, 5, 11]
    assert "rank 2: the profile ends after 14 steps" in result.stderr
    assert "rank 2: the process ended before it had handed over its last events" in result.stderr


def test_a_failure_that_ends_the_job_in_mid_window_leaves_a_run(own_cluster, tmp_path):
    # Rank 2 keeps node2's clock, and the others would go on for minutes.
    job = [AGENT, "--steps=10-99999", *STEPPER, "--steps=99999", "--kill-at=14", "--only-rank=2"]
    result = processes.run(own_cluster.srun("--kill-on-bad-exit", *job), tmp_path, status=None)
    assert result.returncode != 0
    processes.wait_until(lambda: own_cluster.leftovers() == [], "the job's end")
    assert profiles.only_run(tmp_path / "logs").step_numbers(2) == [10, 11, 12, 13, 14]


def test_a_failure_that_ends_the_job_before_its_window_is_reported(own_cluster, tmp_path):
    job = [AGENT, "--steps=99999", *STEPPER, "--steps=99999", "--kill-at=3", "--only-rank=2"]
    result = processes.run(own_cluster.srun("--kill-on-bad-exit", *job), tmp_path, status=None)
    assert "task 2 failed after 3 steps. If that ends the job, there is no profile" in result.stderr


def test_a_task_without_an_agent_is_named(own_cluster, tmp_path):
    (tmp_path / "tfprof.yaml").write_text("timeout: 8s")
    shell = '[ "$SLURM_PROCID" = 3 ] || exec "$@"'
    result = processes.run(own_cluster.srun("sh", "-c", shell, "sh", AGENT, *STEPPER), tmp_path)
    assert not profiles.only_run(tmp_path / "logs").summary["complete"]
    assert "rank 3: no steps arrived" in result.stderr


def test_scancel_in_mid_window_publishes_the_finished_steps(own_cluster, tmp_path):
    shell = 'mkdir "$SLURM_PROCID" && cd "$SLURM_PROCID" && exec "$@"'
    job = [AGENT, "sh", "-c", shell, "sh", *STEPPER, "--hold-at=15"]
    with processes.started(own_cluster.srun("--job-name=doomed", *job), tmp_path) as srun:
        processes.wait_until(lambda: len(list(tmp_path.glob("*/held"))) == 4, "step 15")
        processes.run(own_cluster.on("head", "scancel", "--name=doomed"), tmp_path)
        processes.finish(srun, status=128 + 15)
    run = profiles.only_run(tmp_path / "logs")
    assert [run.step_numbers(rank) for rank in range(4)] == [list(range(10, 16))] * 4


def ranks_of(logdir):
    """Each rank's host, if the one run has all the steps of all its ranks."""
    run = profiles.only_run(logdir)
    assert run.summary["complete"], run.summary["warnings"]
    ranks = run.summary["ranks"]
    assert [run.step_numbers(number) for number in range(len(ranks))] == [STEPS] * len(ranks)
    return [rank["host"] for rank in ranks]


def test_in_an_interactive_shell_of_several_tasks(own_cluster, tmp_path):
    """HAL's swrun opens such a shell. PMI's variables are a site's default in many."""

    def job(logdir):
        return shlex.join(map(str, [AGENT, f"--logdir={logdir}", *STEPPER]))

    (tmp_path / "tfprof.yaml").write_text("gpu: off")
    lines = [
        "exec >shell.log 2>&1",
        f"{job('first')} & {job('second')}; wait",
        f"srun --overlap --ntasks=2 --ntasks-per-node=2 {job('step')} </dev/null",
        f"sbatch --wait --nodelist=node2 --ntasks=2 --wrap={shlex.quote(job('batch'))}",
        f"{TFPROF} doctor --python=/bin/false >doctor.log",
        "exit 0",
    ]
    shell = own_cluster.srun("--mpi=pmi2", "--pty", "bash", "--norc", nodes=1, per_node=3)
    keyboard, terminal = os.openpty()
    # srun disregards --pty unless its output goes to a terminal too.
    streams = {"stdin": terminal, "stdout": terminal}
    with processes.started(shell, tmp_path, {"HISTFILE": ""}, **streams) as srun:
        os.write(keyboard, ("; ".join(lines) + "\n").encode())
        processes.finish(srun)
    os.close(keyboard)
    os.close(terminal)
    assert [ranks_of(tmp_path / name) for name in ("first", "second", "step", "batch")] == [
        ["node1"],
        ["node1"],
        ["node1", "node1"],
        ["node2"],
    ]
    assert "ok    trial job" in (tmp_path / "doctor.log").read_text()


@pytest.mark.parametrize("allocation", [[], ["salloc", "-Q", *LAYOUT]], ids=["job", "step"])
def test_a_heterogeneous_launch_gives_one_run(own_cluster, tmp_path, allocation):
    (tmp_path / "tfprof.yaml").write_text("clock: zmq")
    first = ["--nodelist=node1", "--nodes=1", "--ntasks=1", AGENT, *STEPPER]
    second = ["--nodelist=node2", "--nodes=1", "--ntasks=2", AGENT, *STEPPER]
    processes.run(own_cluster.on("head", *allocation, "srun", *first, ":", *second), tmp_path)
    assert ranks_of(tmp_path / "logs") == ["node1", "node2", "node2"]


@pytest.mark.parametrize("launcher", [["srun", "-l"], ["mpirun.mpich", "-n", "2"]], ids=str)
def test_an_agent_in_front_of_the_launcher_profiles_all_ranks(own_cluster, tmp_path, launcher):
    (tmp_path / "other.yaml").write_text("clock: zmq")
    command = ["salloc", "-Q", *layout(per_node=1), AGENT, "--logdir=mine", *launcher, *STEPPER]
    processes.run(own_cluster.on("head", *command), tmp_path, {"TFPROF_CONFIG": "other.yaml"})
    assert ranks_of(tmp_path / "mine") == ["node1", "node2"]
    assert profiles.only_run(tmp_path / "mine").clock_of("node2")["method"] == "zmq"


def test_another_task_stands_in_for_a_task_0_without_an_agent(own_cluster, tmp_path):
    (tmp_path / "tfprof.yaml").write_text("timeout: 8s\nclock: zmq")
    (tmp_path / "programs").write_text(f"0 true\n1-3 {AGENT} {shlex.join(map(str, STEPPER))}\n")
    result = processes.run(own_cluster.srun("--multi-prog", "programs"), tmp_path)
    run = profiles.only_run(tmp_path / "logs")
    assert [run.step_numbers(rank) for rank in range(4)] == [[], STEPS, STEPS, STEPS]
    assert result.stderr.count("no agent of rank 0 has appeared") == 1
    assert "rank 0: no steps arrived" in result.stderr
    assert not list(tmp_path.glob(".tfprof*"))
