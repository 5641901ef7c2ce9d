"""A rank that polls for a message waits, unless it works between its polls."""

import sys

from tests.support import processes, profiles
from tests.support.paths import AGENT, WORKLOADS


def test_polling_is_a_wait_and_work_between_polls_is_not(tmp_path):
    mpirun = ["mpirun.openmpi", "--oversubscribe", "--bind-to", "none", "-n", 2]
    job = [AGENT, "--steps=4-23", sys.executable, WORKLOADS / "mpi_polling.py"]
    processes.run([*mpirun, *job], tmp_path, {"MPI4PY_MPIABI": "openmpi"})
    run = profiles.only_run(tmp_path / "logs")
    waits = [event for event in run.events_of(0) if event.name in ("MPI_Test", "MPI_Recv")]
    shares = {way: [] for way in range(4)}
    for step in run.steps_of(0):
        inside = [each for each in waits if step.start_ns <= each.start_ns < step.end_ns]
        waited_ns = sum(each.end_ns - each.start_ns for each in inside)
        shares[step.stats["step_num"] % 4].append(waited_ns / (step.end_ns - step.start_ns))
    # A busy machine can break into a wait, or stretch a single call.
    spinning, sleeping, probing, working = shares.values()
    assert min(map(max, (spinning, sleeping, probing))) > 0.8, shares
    assert min(working) < 0.1, shares
