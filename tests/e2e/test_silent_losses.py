"""What a slow or small disk, a limit, or rank 0's early end costs, and that the log says so."""

import re
import sys

import pytest

from tests.support import faults, live, processes, profiles
from tests.support.faults import ALL_STEPS, RANKS, assert_unharmed
from tests.support.paths import AGENT, STEPPER, TFPROF
from tests.support.tiers import long


def test_slow_flushes_are_no_stuck_aggregator(job):
    with job.running(config="steps: 1-60\ntimeout: 8s", prefix=faults.slow_flushes(16)):
        assert_unharmed(job)
    assert "stuck" not in job.log


def test_an_agent_spools_on_while_a_flush_is_slow(job):
    job.cluster.cut()
    with job.running("--gates", 20, prefix=faults.slow_flushes(3)):
        job.reach_journals()
        job.open_gate(20)
        job.finish()
    job.books().assert_whole(job.folder)


@pytest.mark.parametrize("command_runs_on", [True, False])
def test_a_job_that_is_cancelled_while_it_publishes_names_recover(tmp_path, command_runs_on):
    command = [*faults.slow_flushes(999), AGENT, *STEPPER, *["--hold-at=22"] * command_runs_on]
    log = tmp_path / "log"
    with log.open("w") as file, processes.started(command, tmp_path, stderr=file) as agent:
        processes.wait_until(lambda: list(tmp_path.glob(".*/*/run/*steps*")), "the flush")
        agent.terminate()
        processes.wait_until(lambda: "run `tfprof recover logs`" in log.read_text(), "the advice")
    processes.wait_until(
        lambda: "recovered 1 run" in processes.run([TFPROF, "recover", "logs"], tmp_path).stderr,
        "the job's end",
    )
    assert profiles.only_run(tmp_path / "logs").step_numbers() == list(range(10, 21))


@pytest.mark.parametrize("aggregators", [long(1), 2])
def test_capture_stops_and_leaves_room_on_the_disk(job, aggregators):
    config = f"steps: 1-60\naggregators: {aggregators}"
    with job.running("--events=6000", "--gates", 2, config=config):
        job.reach_journals()
        job.open_gate(2)
        job.finish()
    assert job.log.count("capture stops, as the disk of the logs has only") == 1
    job.logs.with_name("ballast").write_bytes(bytes(32 << 20))  # Half of the disk.
    (summary,) = (run.summary for run in profiles.runs_in(job.logs))
    assert "failed or hung" not in str(summary["warnings"])
    for rank in summary["ranks"]:
        assert rank["lost_by_cause"]["journal"] > 0
        assert rank["events"] + rank["lost_events"] == 60 * 6001


def test_the_agent_and_aggregator_work_in_little_address_space(tmp_path):
    # Only the soft limit, which the command raises again.
    limit, unlimited = ["prlimit", f"--as={160 << 20}:"], ["prlimit", "--as=unlimited"]
    processes.run([*limit, AGENT, *unlimited, *faults.COUNTED_JOB, "--events=5000"], tmp_path)
    assert profiles.only_run(tmp_path / "logs").summary["complete"]


@pytest.mark.parametrize(
    ("ends", "how"), [([0], "leave"), ([0], "crash"), ([0, 1], "leave")], ids=str
)
def test_capture_and_status_go_on_after_rank_0(own_cluster, tmp_path, ends, how):
    config = "every: 100\nevery_length: 3\nkeep: all"
    with live.running(tmp_path, config, "--pause=0.02", cluster=own_cluster) as job:
        job.reach(5)
        job.wait_for(lambda: list(tmp_path.glob(".*/clocks")), "the clocks")
        for rank in ends:
            job.order(how, rank)
        others = [rank for rank in RANKS if rank not in ends]

        def has_moved():
            parents = own_cluster.run("pgrep", "-af", f"[-]-parent={others[0]}", status=None)
            return parents and len(own_cluster.pids("tfprof-agent")) == len(others)

        job.wait_for(has_moved, "the end of those agents")
        status = job.status()
        assert status["ranks"][0]["state"] == ("ended" if how == "leave" else "failed")
        assert 0 < status["seconds_running"] < 900  # The nodes' clocks are further apart.
        runs = len(job.summaries("every"))
        job.wait_for(lambda: len(job.summaries("every")) > runs, "a periodic run")
        for request in ("--next=3", "--for=300ms"):
            run = job.capture(request)
            assert [rank["rank"] for rank in run.summary["ranks"]] == others
            assert run.summary["reference_host"] == f"node{1 + others[0] // 2}"
            assert all(host["clock"]["method"] != "none" for host in run.summary["hosts"])
        job.stop(0 if how == "leave" else 139)
    assert not list(tmp_path.glob(".tfprof-*"))


def test_a_run_that_is_cut_after_rank_0_fails_says_so_and_the_rest_follows(job):
    with job.running("--gates", 10, 40, "--die", 0, 31, "raise"):
        job.reach(10)
        job.open_gate(10)
        processes.wait_until(lambda: "capture goes on for the other" in job.log, lambda: job.log)
        job.open_gate(40)
        job.finish(1)
    books = job.books()
    books.assert_whole(job.folder)
    assert all(books.steps[rank] == ALL_STEPS for rank in (1, 2, 3))
    assert "ranks 1-3: still running after step 40 when this run was cut" in books.text
    for text in ("none lost", "failed or hung", "Check that each trains"):
        assert text not in job.log


def test_max_output_does_not_count_runs_that_keep_has_removed(tmp_path):
    config = "every: 100\nevery_length: 2\nkeep: 1\nmax_output: 1MB"
    script = "import os, time, tfprof\nwhile not os.path.exists('stop'):\n"
    script += " for i in range(300):\n  with tfprof.annotate(f'{i:200}'): pass\n"
    script += " time.sleep(0.003); tfprof.step()"
    sizes = {}
    with live.running(tmp_path, config, command=[sys.executable, "-c", script]) as job:

        def has_passed_the_cap():
            assert "max_output" not in job.log
            for run in profiles.run_folders(job.logs):
                sizes[run] = sizes.get(run) or sum(file.stat().st_size for file in run.glob("*"))
            return sum(sizes.values()) > 1_500_000

        job.wait_for(has_passed_the_cap, "more runs than fit at once")
        job.stop()
    assert len(profiles.run_folders(job.logs)) == 1


def test_periodic_windows_that_are_left_out_are_counted(tmp_path):
    (tmp_path / "tfprof.yaml").write_text("every: 10\nevery_length: 2\nkeep: all")
    result = processes.run([AGENT, *STEPPER, "--steps=2005"], tmp_path)
    assert result.stderr.count("some periodic windows are left out") == 1
    (left_out,) = re.findall(r"left out (\d+) of 200 periodic windows", result.stderr)
    assert int(left_out) + len(profiles.run_folders(tmp_path / "logs")) == 200
