"""Clock alignment on the test cluster, whose true offsets are known."""

import time

import pytest

from tests.support import processes, profiles
from tests.support.cluster import MONOTONIC_STEP_SECONDS
from tests.support.paths import AGENT, BUILD, KERAS_JOB, STEPPER
from tests.support.tiers import long

STEP_NS = MONOTONIC_STEP_SECONDS * 10**9

each_method = pytest.mark.parametrize(
    ("config", "method"),
    [("mpirun: mpirun.openmpi", "mpi"), long("mpirun: mpirun.mpich", "mpi"), ("clock: zmq", "zmq")],
    ids=["openmpi", "mpich", "zmq"],
)


def possible_origins(run, rank):
    """Each tick holds an instant of known true time, which narrows down the file's origin."""
    events = run.events_of(rank)
    ticks = [event for event in events if event.name == "tick"]
    truths = [e.stats["raw_ns"] - (rank + 1) * STEP_NS for e in events if e.name == "was at"]
    assert len(ticks) == len(truths) == 11 * 200
    pairs = list(zip(ticks, truths, strict=True))
    return (
        max(truth - tick.end_ns for tick, truth in pairs),
        min(truth - tick.start_ns for tick, truth in pairs),
    )


@each_method
def test_simultaneous_events_land_within_the_stated_bound(own_cluster, tmp_path, config, method):
    (tmp_path / "tfprof.yaml").write_text(config)
    since_ns = time.time_ns()
    skew = [
        f"LD_PRELOAD={BUILD}/tests/libskewed_clock.so",
        "SKEW_HOST=node2",
        "SKEW_WALL_NS=50000000",
        f"SKEW_SINCE_NS={since_ns}",
        "SKEW_WALL_PPM=100",
        "SKEW_RAW_PPM=-60",
    ]
    # The window lasts over 3 s, in which the drift alone makes 300 us.
    job = [*KERAS_JOB, "--lockstep=2", "--ticks=200", "--pause=0.3", "--batches=21", "--epochs=1"]
    processes.run(own_cluster.srun("env", *skew, AGENT, *job, per_node=1), tmp_path)
    run = profiles.only_run(tmp_path / "logs")
    clocks = [run.clock_of("node1"), run.clock_of("node2")]
    assert [clock["method"] for clock in clocks] == [method, method]

    # One origin must fit every tick of both hosts, give or take each host's bound.
    origins = [possible_origins(run, rank) for rank in range(2)]
    bounds = [clock["error_bound_ns"] for clock in clocks]
    lowest = max(low - bound for (low, _), bound in zip(origins, bounds, strict=True))
    highest = min(high + bound for (_, high), bound in zip(origins, bounds, strict=True))
    assert lowest <= highest

    # A bound that is wide enough would allow anything.
    assert bounds[1] < 5_000_000
    elapsed_ns = run.summary["time_origin_unix_ns"] - since_ns
    true_offset_ns = 50_000_000 + elapsed_ns * 100e-6
    assert clocks[1]["offset_ns"] == pytest.approx(true_offset_ns, abs=bounds[1] + 100_000)
    # The measurements lie on both sides of the window, so at least 3 s apart.
    drift_tolerance = 2 + 4 * bounds[1] / 3e9 * 1e6
    assert clocks[1]["drift_ppm"] == pytest.approx(100, abs=drift_tolerance)
    assert clocks[1]["monotonic_drift_ppm"] == pytest.approx(-60, abs=drift_tolerance)


@each_method
def test_offsets_add_up_along_the_tree_of_hosts(own_cluster, tmp_path, config, method):
    (tmp_path / "tfprof.yaml").write_text(config)
    processes.run(own_cluster.srun(AGENT, *STEPPER, nodes=5, per_node=1), tmp_path)
    run = profiles.only_run(tmp_path / "logs")
    for index in range(5):
        clock = run.clock_of(f"node{index + 1}")
        assert clock["method"] == method
        assert abs(clock["monotonic_offset_ns"] - index * STEP_NS) <= clock["error_bound_ns"]
    assert own_cluster.leftovers() == []


@pytest.mark.parametrize("mpirun", ["mpirun.openmpi", "mpirun.mpich"])
def test_the_clock_program_sleeps_between_rounds(own_cluster, tmp_path, mpirun):
    (tmp_path / "tfprof.yaml").write_text(f"mpirun: {mpirun}")
    command = own_cluster.srun(AGENT, *STEPPER, "--hold-at=1", per_node=1)
    with processes.started(command, tmp_path) as job:
        processes.wait_until(lambda: list(tmp_path.glob(".tfprof-*/clocks")), "a round")
        pids = own_cluster.pids("tfprof-clock")
        assert len(pids) == 2

        def is_asleep():
            before = own_cluster.cpu_ns(pids)
            states = own_cluster.run("ps", "-L", "-o", "state=", *pids).split()
            return set(states) == {"S"} and own_cluster.cpu_ns(pids) == before > 0

        processes.wait_until(is_asleep, "every thread to sleep")
        (tmp_path / "go").touch()
        processes.finish(job)
    assert profiles.only_run(tmp_path / "logs").clock_of("node2")["method"] == "mpi"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "is not a program"),
        ("echo no network; exit 1", "no network"),
        ("exec sleep 1000", "did not start in time"),
        # A daemon that has left its parent goes on to make its folder, as Open MPI's does.
        ('(while mkdir -p "$TMPDIR/s"; do sleep 0.01; done &); echo no slots; exit 1', "no slots"),
    ],
    ids=["missing", "fails", "hangs", "leaves-a-daemon"],
)
def test_zeromq_takes_over_from_a_broken_mpi(own_cluster, tmp_path, script, cause):
    mpirun = tmp_path / "mpiexec.hydra"
    if script:
        mpirun.write_text(f"#!/bin/sh\n{script}\n")
        mpirun.chmod(0o755)
    (tmp_path / "tfprof.yaml").write_text(f"mpirun: {mpirun}\ntimeout: 10s")
    result = processes.run(own_cluster.srun(AGENT, *STEPPER), tmp_path)
    clock = profiles.only_run(tmp_path / "logs").clock_of("node2")
    assert clock["method"] == "zmq"
    assert abs(clock["monotonic_offset_ns"] - STEP_NS) <= clock["error_bound_ns"]
    (notice,) = (line for line in processes.messages(result) if "MPI could not" in line)
    assert cause in notice
    assert own_cluster.leftovers() == []
