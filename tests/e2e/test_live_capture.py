"""`tfprof status` and `tfprof capture`, periodic windows, and the whole job's step times."""

import json
import os
import shutil
import signal

import pytest

from tests.support import installed, jobs, live, processes, profiles, stand_in, tensorboard, viewer
from tests.support.paths import TFPROF
from tests.support.stand_in import SAMPLE

NO_WINDOW = "steps: none\n"


def same_steps(run, ranks=4):
    first, last = run.summary["steps"]["first"], run.summary["steps"]["last"]
    for rank in range(ranks):
        jobs.assert_steps_are_the_scripts(run, first, last, rank)
    return range(first, last + 1)


def test_from_the_head_node_ranks_that_are_far_apart_record_the_same(own_cluster, tmp_path):
    with live.running(tmp_path, NO_WINDOW, "--pause", 0.02, 0.03, cluster=own_cluster) as job:
        job.reach(5)
        held_at = job.order("hold", rank=2)
        job.wait_for(lambda: job.status()["ranks"][0]["step"] > held_at + 50, "a lead")
        status = job.status()
        assert [(rank["rank"], rank["host"], rank["state"]) for rank in status["ranks"]] == [
            (rank, f"node{1 + rank // 2}", "running") for rank in range(4)
        ]
        assert status["ranks"][2]["step"] == held_at - 1
        assert all(rank["step_seconds"] >= 0.02 for rank in status["ranks"])
        assert all(rank["seconds_since_contact"] >= 0 for rank in status["ranks"])
        assert status["windows"] == []
        (tmp_path / "go").touch()

        # From elsewhere, with nothing but the id.
        (job_id,) = own_cluster.run("squeue", "--noheader", "--states=R", "--format=%i").split()
        result = processes.run(job.command("capture", job_id, "--next=5"), "/", job.env)
        assert "recording steps" in result.stderr
        assert "of 4 ranks on 2 hosts" in result.stdout
        run = job.run_in(result.stdout)
        steps = same_steps(run)
        assert len(steps) == 5
        # Of several hosts, XProf shows only steps that overlap in time.
        for file in run.files:
            assert viewer.overview([file]).steps == viewer.step_labels(steps)

        timed = job.capture("--for=1s")
        assert timed.summary["complete"], timed.summary["warnings"]
        assert timed.summary["requested_time"]["for_seconds"] == 1
        assert {event.rank for event in timed.events} >= set(range(4))
        marks = [event for rank in range(4) for event in timed.steps_of(rank)]
        assert max(e.end_ns for e in marks) - min(e.start_ns for e in marks) <= 1.001e9

        status = job.status(job_id)
        assert [(each["trigger"], each["state"]) for each in status["windows"]] == [
            ("capture", "done")
        ] * 2
        assert status["clock_error_bound_ns"] > 0
        assert "4 ranks on 2 hosts" in job.tfprof("status").stdout

        # A new aggregator knows the windows so far, and takes requests.
        (aggregator,) = set(own_cluster.pids("tfprof-aggregat")) - {
            int(pid) for pid in own_cluster.run("pgrep", "-f", "[-]-relay", status=None).split()
        }
        own_cluster.send("KILL", aggregator)
        assert len(same_steps(job.capture("--next=2"))) == 2
        job.stop()
    assert len(profiles.run_folders(job.logs)) == 3
    assert "has ended" in job.tfprof("capture", job_id, "--next=1", status=1).stderr
    processes.wait_until(lambda: not own_cluster.leftovers(), own_cluster.leftovers)


def test_requests_that_overlap_merge_and_a_stalled_job_says_so(tmp_path):
    with live.running(tmp_path, NO_WINDOW) as job:
        job.reach(3)
        held_at = job.order("hold")
        stalled = job.tfprof("capture", "--next=3", "--timeout=3s", status=1).stderr
        assert f"stalled: it finished step {held_at - 1}," in stalled
        with processes.started(job.command("capture", "--next=8"), tmp_path) as second:
            job.wait_for(lambda: len(job.status()["windows"]) == 2, "the second request")
            (tmp_path / "go").touch()
            verdict = processes.finish(second).stdout
        assert len(same_steps(job.run_in(verdict), ranks=1)) == 8
        assert "set `look_back" in job.tfprof("capture", "--last=3", status=1).stderr
        job.stop()
    assert len(profiles.run_folders(job.logs)) == 1


def test_a_job_that_ends_first_or_does_not_answer_is_told_of(tmp_path):
    with live.running(tmp_path, NO_WINDOW) as job:
        own = f"tfprof-aggregator .*--job={job.reach(3)['job']}"
        pids = processes.run(["pgrep", "-f", own], "/").stdout.split()
        for pid in pids:
            os.kill(int(pid), signal.SIGSTOP)
        try:
            silent = job.tfprof("status", "--timeout=1s", status=1).stderr
        finally:
            for pid in pids:
                os.kill(int(pid), signal.SIGCONT)
        assert "did not answer within 1 s" in silent

        job.order("hold")
        with (
            processes.started(job.command("capture", "--next=3"), tmp_path) as capture,
            processes.started(job.command("status", "--watch", "--json"), tmp_path) as watch,
        ):
            assert any("recording steps" in line for line in capture.stderr)
            assert json.loads(watch.stdout.readline())["format"] == 1
            (tmp_path / "stop").touch()
            (tmp_path / "go").touch()
            assert "steps" in processes.finish(capture, 1).stderr
            assert "has ended" in processes.finish(watch).stderr
        job.stop()
    assert profiles.run_folders(job.logs) == []
    assert "If it has ended" in job.tfprof("status", "logs", status=1).stderr


def test_of_several_jobs_in_one_directory_one_is_chosen(tmp_path):
    (tmp_path / "other").mkdir()
    other_config = f"{NO_WINDOW}logdir: {tmp_path}/logs"
    with live.running(tmp_path, NO_WINDOW) as job:
        own = job.reach(3)["job"]
        with live.running(tmp_path / "other", other_config, "--pause=0.05") as other:
            listed = job.wait_for(lambda: job.status().get("jobs"), "both jobs")
            (name,) = {each["job"] for each in listed} - {own}
            assert all(each in job.tfprof("status").stdout for each in (own, name))
            assert "Choose one with --job" in job.tfprof("capture", "--next=2", status=1).stderr
            run = job.capture("--next=2", "--job", name)
            assert all(step.end_ns - step.start_ns >= 50e6 for step in run.steps_of(0))
            assert job.status("--job", own)["windows"] == []
            other.stop()
        job.stop()


def test_periodic_windows_keep_the_last_runs_and_no_other_is_removed(tmp_path):
    config = "steps: 2-3\nevery: 50\nevery_length: 4\nkeep: 2\n"
    with live.running(tmp_path, config, "--pause=0.02") as job:
        job.wait_for(lambda: job.log.count("profiled steps") >= 5, "four periodic runs")
        job.order("hold")
        (tmp_path / "stop").touch()
        (tmp_path / "go").touch()
        job.stop()
    planned, *periodic = profiles.runs_in(job.logs)
    assert planned.step_numbers() == [2, 3]
    told = [
        int(line.split()[3].split("-")[0]) for line in job.log.splitlines() if "profiled" in line
    ]
    assert [run.step_numbers()[0] for run in periodic] == sorted(told)[-2:]
    assert same_steps(periodic[0], ranks=1)[0] % 50 == 0
    assert len(periodic[0].step_numbers()) == 4


@pytest.mark.slow
def test_the_whole_jobs_step_times_are_scalars_and_in_the_report(tmp_path):
    launcher = ["mpirun.openmpi", "--oversubscribe", "-n", 3]
    with live.running(tmp_path, NO_WINDOW, "--pause", 0.01, 0.2, 0.02, launcher=launcher) as job:
        job.reach(15)
        run = job.capture("--for=500ms")
        job.stop()
    in_run = run.summary["step_times"]
    assert in_run[-1]["slowest_rank"] == 1
    assert '"step_times"' in (run.folder / "report.html").read_text()
    with tensorboard.serving(tmp_path) as server:
        ((name, tags),) = processes.wait_until(
            lambda: server.get("plugin/scalars/tags"), "the scalars"
        ).items()
        series = {tag: server.get("plugin/scalars/scalars", run=name, tag=tag) for tag in tags}
    assert name.startswith("step_times/")
    last = {tag.removeprefix("step_time/"): points[-1][2] for tag, points in series.items()}
    assert last.keys() == {"median_seconds", "slowest_seconds", "slowest_rank", "spread_seconds"}
    assert last["slowest_rank"] == 1
    assert 0.02 <= last["median_seconds"] < last["slowest_seconds"] >= 0.2
    assert 0 < last["spread_seconds"] <= last["slowest_seconds"] - 0.01


def test_another_user_can_neither_ask_nor_trigger(own_cluster):
    with (
        installed.home_of_nobody() as folder,
        live.running(folder, "look_back: 5\nslow_step: off", cluster=own_cluster) as job,
    ):
        job.reach(10)
        program = shutil.copy(TFPROF, folder)
        (job_id,) = own_cluster.run("squeue", "--noheader", "--states=R", "--format=%i").split()
        requests = (["status"], ["status", "--stacks"], ["capture", "--next=1"])
        for request in (*requests, ["capture", "--last=1"]):
            for where, refusal in (("logs", "is another user's"), (job_id, "another user's")):
                command = own_cluster.on("head", *installed.AS_NOBODY, program, *request, where)
                assert refusal in processes.run(command, folder, job.env, 1).stderr
        assert job.status()["windows"] == []
        job.stop()
        assert profiles.run_folders(job.logs) == []


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["--next=0"], "--next"),
        (["--next=-3"], "--next"),
        (["--for=soon"], "such as 10s"),
        (["--next=1", "--last=1"], "--last"),
        (["nowhere", "--next=1"], "nowhere"),
        (["123456", "--next=1"], "no job `123456` of yours"),
    ],
)
def test_a_request_that_cannot_be_met_names_its_fault(tmp_path, arguments, hint):
    result = processes.run([TFPROF, "capture", *arguments], tmp_path, status=None)
    assert result.returncode in (1, 2)
    assert hint in result.stderr


@pytest.mark.parametrize("request_", ["--next=4", "--last=4"])
def test_a_cuda_programs_kernels_are_captured_again_and_again(tmp_path, request_):
    config = "look_back: 10\nslow_step: off" if "last" in request_ else NO_WINDOW
    launcher = ["env", *(f"{name}={value}" for name, value in stand_in.environment().items())]
    options = ["--steps=1000000", "--pause-us=10000"]
    with live.running(tmp_path, config, *options, launcher=launcher, command=[SAMPLE]) as job:
        for step in (20, 200):
            job.reach(step)
            run = job.capture(request_)
            assert run.summary["complete"], run.summary["warnings"]
            assert (len(run.step_numbers()), len(run.kernels)) == (4, 44)
        assert job.status("--stacks")["stack_verdict"] == "the script gives no Python stack."
        job.process.terminate()
        job.stop(-signal.SIGTERM)


def test_periodic_windows_do_not_run_ahead_when_no_rank_records(tmp_path):
    launcher = ["mpirun.openmpi", "--oversubscribe", "-n", 2]
    only_rank_0 = ["sh", "-c", '[ "$OMPI_COMM_WORLD_RANK" = 1 ] || exec "$@"', "sh"]
    command = [*only_rank_0, *live.ENDLESS_JOB]
    with live.running(tmp_path, "every: 100\nranks: 1", launcher=launcher, command=command) as job:
        job.wait_for(lambda: job.tfprof("status", status=None).stdout.count("ended: rank 1"), "it")
        for _ in range(5):
            last = job.status()["windows"][-1]["text"]
        assert last == "steps 800-809"
        job.stop()


@pytest.mark.slow
def test_a_capture_by_time_gives_up_on_a_rank_that_holds_the_gil(tmp_path):
    with live.running(tmp_path, NO_WINDOW) as job:
        job.reach(3)
        with processes.started(job.command("capture", "--for=8s", "--timeout=3s"), tmp_path) as ask:
            job.wait_for(lambda: "recording" in str(job.status()["windows"]), "the window")
            job.order("lock")
            assert "has not stopped recording" in processes.finish(ask, 1).stderr
        os.close(os.open(tmp_path / "gil", os.O_WRONLY))
        job.stop()
