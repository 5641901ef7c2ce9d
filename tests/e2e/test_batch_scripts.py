"""The examples in slurm/, on the test cluster, which has no GPUs to ask for."""

import json
import signal
import tarfile

import pytest

from tests.support import processes, profiles
from tests.support.paths import AGENT, PLAIN_LOOP, ROOT, STEPPER, TFPROF
from tests.support.tiers import long

PATH = f"{AGENT.parent}:{ROOT}/.venv/bin:/usr/bin:/bin"
MPI4PY_JOB = """
import tfprof
from mpi4py import MPI
for _ in range(25):
    assert MPI.COMM_WORLD.allreduce(1) == 4
    tfprof.step()
"""


def sbatch(cluster, name, *arguments, options=()):
    script = ROOT / "slurm" / f"{name}.sbatch"
    return cluster.on(
        "head", "sbatch", "--wait", "--output=job.log", "--gres=none", *options, script, *arguments
    )


def packed_run(folder):
    (logdir,) = (folder / "logs").iterdir()
    assert profiles.run_folders(logdir), (folder / "job.log").read_text()
    run = profiles.only_run(logdir)
    with tarfile.open(folder / f"logs-{logdir.name}.tar.gz") as tarball:
        assert sum(name.endswith(".xplane.pb") for name in tarball.getnames()) == 2
    return run


def at_step(status, folder):
    answer = processes.run(status, folder, status=None).stdout
    return [rank["step"] for rank in json.loads(answer or "{}").get("ranks", [])]


@pytest.mark.long
def test_in_a_conda_environment(own_cluster, conda_python, tmp_path):
    conda = conda_python.parents[1]
    (tmp_path / "train.py").write_text(PLAIN_LOOP[1].read_text())
    env = {"PATH": f"{PATH}:{conda}/condabin", "TRAIN_ENV": conda}
    processes.run(sbatch(own_cluster, "conda-gpus", "marked"), tmp_path, env)
    assert [rank["steps"] for rank in packed_run(tmp_path).summary["ranks"]] == [11] * 8
    assert "ok    PyTorch     2.3.1" in (tmp_path / "job.log").read_text()


@pytest.mark.parametrize("name", ["profile", long("torchrun"), "mpi"])
def test_four_ranks_are_profiled_and_packed(own_cluster, tmp_path, name):
    (tmp_path / "train.py").write_text(MPI4PY_JOB if name == "mpi" else PLAIN_LOOP[1].read_text())
    options = ["--ntasks-per-node=2"] if name == "mpi" else []
    env = {"PATH": PATH, "RANKS_PER_NODE": 2}
    processes.run(sbatch(own_cluster, name, "marked", options=options), tmp_path, env)
    ranks = packed_run(tmp_path).summary["ranks"]
    assert [(rank["rank"], rank["steps"]) for rank in ranks] == [
        (number, 11) for number in range(4)
    ]


@pytest.mark.parametrize(
    ("name", "mpirun"), [("profile", ""), ("mpi", ""), ("mpi", "mpirun.openmpi --bind-to none")]
)
def test_the_signal_ahead_of_the_time_limit_leaves_a_tarball(own_cluster, tmp_path, name, mpirun):
    """Sent by hand as Slurm would send it, which looks at time limits only twice a minute."""
    (tmp_path / "train.py").write_text(
        STEPPER[1].read_text().replace('"held"', 'f"held{os.getpid()}"')
    )
    command = sbatch(own_cluster, name, "--hold-at=15", options=["--ntasks-per-node=2"])
    to_script = "--signal=B:" in (ROOT / "slurm" / f"{name}.sbatch").read_text()
    with processes.started(command, tmp_path, {"PATH": PATH, "MPIRUN": mpirun}) as job:
        processes.wait_until(lambda: len(list(tmp_path.glob("held*"))) == 4, "step 15")
        number = own_cluster.run("squeue", "--noheader", "--states=R", "--format=%i").strip()
        if mpirun:
            # Its kill takes what has not reached a journal.
            status = own_cluster.on("head", TFPROF, "status", "logs", "--json")
            processes.wait_until(lambda: at_step(status, tmp_path) == [15] * 4, "the reports")
        own_cluster.run("scancel", "--signal=TERM", *["--batch"] * to_script, number)
        processes.finish(job, None if mpirun else 128 + signal.SIGTERM)
    assert packed_run(tmp_path).summary["steps"] == {"first": 10, "last": 15}
