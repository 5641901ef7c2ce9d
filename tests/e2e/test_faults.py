"""Faults in mid-window: the job ends as it would have, and the books balance."""

import time

import pytest

from tests import campaign
from tests.support import faults, processes, viewer
from tests.support.faults import ALL_STEPS, RANKS, assert_unharmed
from tests.support.paths import AGENT, KERAS_JOB
from tests.support.tiers import long

# Part of the fault, and no wait for anything.
OUTAGE_SECONDS = 30


@pytest.mark.parametrize(
    ("how", "status", "cause"),
    [
        ("raise", 1, "exited with status 1"),
        ("segfault", 139, "was ended by signal 11"),
        ("kill", 137, "was ended by signal 9"),
    ],
)
@pytest.mark.parametrize("rank", [0, 3])
def test_a_rank_dies(job, rank, how, status, cause):
    with job.running("--gates", 20, "--die", rank, 31, how):
        job.reach(20)
        job.open_gate(20)
        job.finish(status)
    books = job.books()
    books.assert_whole(job.folder)
    assert books.steps == {each: ALL_STEPS[: 30 if each == rank else 60] for each in RANKS}
    for text in (f"rank {rank}: the profile ends after 30 steps", f"of task {rank} {cause}"):
        assert text in books.text
        assert text in job.log
    assert viewer.overview(books.runs[0].files).host_count == 2


def test_scancel_publishes_although_the_script_ignores_it(job):
    with job.running("--gates", 20, "--ignore-term"):
        job.reach(20)
        job.cancel()
        processes.wait_until(lambda: list(job.logs.glob("plugins/profile/*")), "the run")
        assert len(job.cluster.pids("python")) == 4
        job.open_gate(20)
        job.finish(None)
    books = job.books()
    assert books.steps == dict.fromkeys(RANKS, ALL_STEPS[:20])
    assert "ranks 0-3: the job was told to end" in books.text


def test_the_time_limit_publishes(job):
    with job.running("--gates", 20, srun=["--time=10"]):
        job.reach(20)
        number = job.cluster.run("squeue", "-h", "-tR", "--name=counted", "-o", "%i").strip()
        job.cluster.run("scontrol", "update", f"JobId={number}", "EndTime=now+1")
        job.finish(128 + 15)
    assert "DUE TO TIME LIMIT" in job.log
    books = job.books()
    books.assert_whole(job.folder)
    assert "the command of tasks 0-3 was ended by signal 15" in books.text


def kill_in_mid_window(job, stop_aggregator=False):
    """Returns each rank's steps that were over a second old."""
    with job.running("--steps=9999", "--pause=0.02", config="steps: 1-9999"):
        job.reach_journals()
        if stop_aggregator:
            job.cluster.send("STOP", *job.aggregators())
        job.reach(150)
        killed_ns = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
        job.kill_everything()
        job.finish(128 + 9)
    assert not (job.logs / "plugins").exists()
    ends = {rank: faults.count_of(job.folder, rank).step_ends_ns for rank in RANKS}
    return {rank: sum(end < killed_ns - 10**9 for end in ends[rank]) for rank in RANKS}


@pytest.mark.parametrize("stop_aggregator", [False, True], ids=["healthy", "aggregator-stopped"])
def test_recover_publishes_what_a_killed_job_left(job, stop_aggregator):
    old_steps = kill_in_mid_window(job, stop_aggregator)
    job.fill_disk()
    assert "No space left" in job.recover(status=1)
    job.free_disk()
    job.logdir = job.logdir.parent  # As with `logdir: logs/%j`.
    assert "recovered 1 run" in job.recover()
    assert "nothing to recover" in job.recover()
    books = job.books()
    for rank in RANKS:
        steps = books.steps[rank]
        assert steps == list(range(1, len(steps) + 1))
        # The campaign holds it to the second. Here a busy machine must not decide.
        assert len(steps) > old_steps[rank] // 2
    assert not books.lost.total()
    assert "the job was killed, and `tfprof recover` published this run" in books.text
    assert viewer.overview(books.runs[0].files).host_count == 2


@pytest.mark.parametrize("command", ["pack", "report", "view"])
def test_other_commands_recover_by_themselves(job, command):
    kill_in_mid_window(job)
    # With no viewer to start, `view` names the report.
    env = {"PATH": "/usr/bin:/bin"}
    result = processes.run(job.tfprof(command), job.folder, env, status=int(command == "view"))
    (run,) = job.books().runs
    said = result.stdout + result.stderr
    assert "packed 1 run" in said if command == "pack" else run.folder.name in said


def test_recover_leaves_a_running_job_alone(job):
    with job.running("--gates", 20):
        job.reach_journals()
        assert "still running" in job.recover()
        job.cluster.send("STOP", *job.aggregators())
        assert "still running" in job.recover()
        job.cluster.send("CONT", *job.aggregators())
        # As on a node that does not see the lock.
        hide_locks = ["env", f"LD_PRELOAD={faults.BUILD}/tests/libno_locks.so"]
        command = job.cluster.on("head", *hide_locks, faults.TFPROF, "recover", job.logdir)
        assert "still running" in processes.run(command, job.folder).stderr
        job.open_gate(20)
        assert_unharmed(job)


def test_the_aggregator_is_killed_again_and_again(job):
    with job.running("--gates", 20, 40, 59):
        job.reach_journals()
        for gate in (20, 40, 59):
            job.reach(gate)
            job.cluster.send("KILL", *processes.wait_until(job.aggregators, "an aggregator"))
            job.open_gate(gate)
        books = assert_unharmed(job)
    assert job.log.count("the aggregator was killed") == 3
    clock = books.runs[0].clock_of("node2")
    assert abs(clock["monotonic_offset_ns"] - 1000 * 10**9) <= clock["error_bound_ns"]


@pytest.mark.long
@pytest.mark.parametrize("fault", [long("stopped"), "cut-off"])
def test_the_aggregator_is_out_of_reach_for_30_seconds(job, fault):
    with job.running("--gates", 10, 50, "--pause=0.02"):
        job.reach_journals()
        aggregators = job.aggregators()
        job.cluster.cut() if fault == "cut-off" else job.cluster.send("STOP", *aggregators)
        job.open_gate(10)
        time.sleep(OUTAGE_SECONDS)
        job.reach(50)
        assert job.own_files("*.spool")
        job.cluster.mend() if fault == "cut-off" else job.cluster.send("CONT", *aggregators)
        processes.wait_until(lambda: not job.own_files("*.spool"), "the agents")
        job.open_gate(50)
        assert_unharmed(job)


def test_the_job_ends_although_a_spool_is_lost(job):
    # From the start, so that the network has no copy of what node2 spools.
    job.cluster.cut()
    with job.running("--gates", 10, 50, config="steps: 1-60\ntimeout: 5s"):
        job.reach_journals()
        aggregators = job.aggregators()
        job.cluster.send("STOP", *aggregators)
        (spool,) = processes.wait_until(lambda: job.own_files("task-2-*"), "the spool")
        size = spool.stat().st_size
        job.open_gate(10)
        processes.wait_until(lambda: spool.stat().st_size > size, "what is unread")
        spool.unlink()
        job.cluster.mend()
        job.cluster.send("CONT", *aggregators)
        processes.wait_until(lambda: "cannot be read" in job.log, lambda: job.log)
        job.open_gate(50)
        job.finish()
    assert "left in the logs directory cannot be read" in job.books().text


def test_a_node_behind_a_firewall_delivers_through_the_logs_directory(job):
    job.cluster.cut()
    with job.running():
        job.finish()
    books = job.books()
    books.assert_whole(job.folder)
    assert "node2: the clock could not be measured" in books.text


@pytest.mark.parametrize("rank", [0, 2])
@pytest.mark.parametrize("victim", ["agent", "worker"])
def test_an_agent_is_killed(job, rank, victim):
    with job.running("--gates", 20, config="steps: 1-60\ntimeout: 8s"):
        job.reach(20)
        job.reach_journals()
        job.reach_clocks()
        job.cluster.send("KILL", *([job.agent(rank)] if victim == "agent" else job.workers(rank)))
        job.open_gate(20)
        job.finish(128 + 9 if victim == "agent" else 0)
    assert victim == "agent" or (job.folder / f"done-{rank}").exists()
    books = job.books()
    assert not books.is_complete
    assert "was killed" in books.text or "the agent of rank 2 fell silent" in books.text
    books.assert_whole(job.folder, set(RANKS) - {rank})


ON_NODE2 = {
    "absent": 'shift; exec "$@"',
    "blind": 'exec unshare -m sh -c \'mount -t tmpfs -o ro none "$0" && exec "$@"\' "$0" "$@"',
    "late": 'until [ -e "$0/logs/plugins" ]; do sleep 0.05; done; exec "$@"',
}


@pytest.mark.parametrize("fault", ON_NODE2)
def test_the_others_publish_without_a_node_and_name_it(job, fault):
    shell = f'[ "$(hostname)" = node1 ] && exec "$@"; {ON_NODE2[fault]}'
    prefix = ["sh", "-c", shell, job.cluster.small_disk]
    with job.running(config="steps: 1-60\ntimeout: 6s", prefix=prefix):
        job.finish()
    assert len(list(job.folder.glob("done-*"))) == 4
    books = job.books()
    books.assert_whole(job.folder, [0, 1])
    for text in (books.text, job.log):
        assert "ranks 2-3: no steps arrived, and this run has nothing from node2" in text


def test_a_job_runs_on_if_rank_0_cannot_write_its_logs(job):
    job.logdir = "/proc/nowhere"
    with job.running(config="timeout: 3s"):
        job.finish()
    assert len(list(job.folder.glob("done-*"))) == 4
    assert job.log.count("The job runs unprofiled") == 1


@pytest.mark.parametrize("signal", ["KILL", "STOP"])
def test_zeromq_takes_over_from_a_clock_program_that_dies_or_hangs(job, signal):
    with job.running("--gates", 20, config="steps: 1-60\ntimeout: 8s"):
        job.reach_clocks()
        job.cluster.send(signal, job.cluster.pids("tfprof-clock")[-1])
        job.open_gate(20)
        books = assert_unharmed(job)
    assert books.runs[0].clock_of("node2")["method"] == "zmq"


@pytest.mark.parametrize("seconds", [-3600, -2, 0.5, 3600])
def test_a_wall_clock_that_jumps_leaves_no_jump(job, seconds):
    prefix, jump = faults.jumping_clock(job.folder, "node2")
    with job.running("--gates", 20, "--pause=0.01", prefix=prefix):
        job.reach(20)
        job.reach_journals()
        job.open_gate(20)
        job.reach(25)
        jump(seconds)
        books = assert_unharmed(job)
    (run,) = books.runs
    assert f"node2: the wall clock jumped by {seconds:+.3f} s" in books.text
    # A rank reads its own raw clock just after each step, and so before the next one's last op.
    origins = []
    for rank in RANKS:
        ends_ns = faults.count_of(job.folder, rank).step_ends_ns
        steps = run.steps_of(rank)
        origins += [
            (true_ns - following.end_ns, true_ns - step.end_ns)
            for true_ns, step, following in zip(ends_ns, steps, steps[1:], strict=False)
        ]
        for op in (event for event in run.events_of(rank) if event.name != "train"):
            step = steps[int(op.name.split()[1]) - 1]
            assert step.start_ns <= op.start_ns <= op.end_ns <= step.end_ns
    bound_ns = sum(host["clock"]["error_bound_ns"] for host in run.summary["hosts"])
    assert max(low for low, _ in origins) <= min(high for _, high in origins) + bound_ns


def test_a_wall_clock_that_is_set_back_costs_tensorflow_no_op(own_cluster, tmp_path, stock):
    prefix, jump = faults.jumping_clock(tmp_path, "node1")
    (tmp_path / "tfprof.yaml").write_text("host_tracer_level: 3")
    command = own_cluster.srun(*prefix, AGENT, *KERAS_JOB, "--pause=0.2", nodes=1, per_node=1)
    with processes.started(command, tmp_path) as srun:
        processes.wait_until(lambda: list(tmp_path.glob(".tfprof-*/window-*")), "the window")
        jump(-60)
        assert "jumped by -60.000 s" in processes.finish(srun).stderr
    run = faults.profiles.only_run(tmp_path / "logs")
    assert faults.profiles.count_ops(run.events) == stock.ops
    assert viewer.overview(run.files).steps == viewer.step_labels(range(10, 21))
    assert max(event.end_ns for event in run.events) < 60 * 10**9


@pytest.mark.parametrize("aggregators", [1, long(2)])
def test_a_full_disk_gets_its_room_back_and_the_events_are_counted(job, aggregators):
    config = f"steps: 1-60\naggregators: {aggregators}"
    with job.running("--gates", 10, 40, "--events=2000", config=config):
        job.reach_journals()
        job.fill_disk()
        job.open_gate(10)
        processes.wait_until(lambda: "the open window are deleted" in job.log, "the message")
        job.reach(40)
        # A relay may have begun a new one before it heard of that.
        assert len(job.own_files(faults.HOST_JOURNALS)) < aggregators
        job.open_gate(40)
        job.finish()
    (lost,) = campaign.NO_RUN.findall(job.log)
    assert int(lost.replace(",", "")) == 4 * 60 * 2001


@pytest.mark.parametrize("aggregators", [1, long(2)])
def test_a_full_disk_gets_its_room_back_before_any_write_fails(job, aggregators):
    with job.running("--gates", 10, config=f"steps: 1-60\naggregators: {aggregators}"):
        job.reach_journals()
        job.nearly_fill_disk(leaving=90_000)
        # The counters go on arriving while the ranks wait.
        processes.wait_until(lambda: "the open window are deleted" in job.log, "the message")
        job.open_gate(10)
        job.finish()
    (lost,) = campaign.NO_RUN.findall(job.log)
    assert int(lost.replace(",", "")) == 4 * 60 * 21


def test_a_ring_that_overflows_costs_only_counted_events(job):
    with job.running("--gates", 10, 50, "--events=1000", config="steps: 1-60\nbuffer: 1MB"):
        job.reach(10)
        workers = job.workers(3)
        job.cluster.send("STOP", *workers)
        job.open_gate(10)
        job.reach(50)
        job.cluster.send("CONT", *workers)
        job.open_gate(50)
        job.finish()
    books = job.books()
    books.assert_balance(job.folder)
    assert books.lost[3] > 0
    assert books.steps[3] == ALL_STEPS
    assert "because the buffer was full" in job.log


@pytest.mark.parametrize("seed", range(1, 5))
def test_random_faults(own_cluster, tmp_path, seed):
    each = campaign.Round(own_cluster, tmp_path, seed)
    each.play()
    each.check(holds_to_the_second=False)
