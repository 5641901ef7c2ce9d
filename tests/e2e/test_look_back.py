"""What is found after it has happened: slow steps, crashes and hangs."""

import os
import re
import signal
import sys

import pytest

from tests.support import jobs, live, processes, profiles, stand_in, viewer

# A step has to take a second more than it should, which a busy machine does not bring about.
WATCHFUL = "look_back: 10\nslow_step: 20\ntrigger_pause: 1s\n"


def steps_of(summary):
    return range(summary["steps"]["first"], summary["steps"]["last"] + 1)


def run_with(job, trigger, step):
    def find():
        return [run for run, each in job.summaries(trigger).items() if step in steps_of(each)]

    return profiles.Run(processes.wait_until(find, lambda: f"step {step}\n{job.log}")[0])


def test_a_slow_step_and_a_deadlock_are_traced_to_their_rank(own_cluster, tmp_path):
    config = f"{WATCHFUL}hang_timeout: 5s"
    with live.running(tmp_path, config, "--torch", "--pause=0.05", cluster=own_cluster) as job:
        job.reach(25)
        slow_step = job.order("dawdle", rank=2)
        run = run_with(job, "slow_step", slow_step)
        steps = steps_of(run.summary)
        assert len(steps) == 10
        for rank in range(4):
            jobs.assert_steps_are_the_scripts(run, steps[0], steps[-1], rank)
        top = run.summary["findings"][0]
        assert (top["rank"], top["host"], top["phase"]) == (2, "node2", "input")
        assert viewer.overview(run.files).steps == viewer.step_labels(steps)

        stuck_step = job.order("lock", rank=3)
        verdict = (
            "ranks 0-2 wait in all_reduce; rank 3 is in the data loader. "
            "The odd one out is rank 3 on node2."
        )
        job.wait_for(lambda: verdict in job.log, "the hang's report")
        assert run_with(job, "hang", stuck_step - 1).summary["steps"]["last"] == stuck_step - 1
        asked = job.tfprof("status", "--stacks").stdout
        assert verdict in asked
        assert "STALLED" in asked
        assert re.search(r"hold_the_gil \(.*endless_job.py:\d+\)", asked)

        os.close(os.open(tmp_path / "gil", os.O_WRONLY))
        assert not job.reach(stuck_step + 1)["is_stalled"]
        job.stop()


def test_a_crash_publishes_the_steps_before_it_on_all_ranks(own_cluster, tmp_path):
    with live.running(tmp_path, WATCHFUL, "--torch", "--pause=0.05", cluster=own_cluster) as job:
        job.reach(12)
        step = job.order("crash", rank=1)
        assert processes.finish(job.process, None).returncode != 0
    (folder,) = job.summaries("crash")
    run = profiles.Run(folder)
    assert all(run.step_numbers(rank) == list(range(step - 10, step)) for rank in range(4)), job.log
    assert "saved these steps because the command of rank" in job.log


def test_the_last_steps_come_on_request_and_nothing_is_sent_before(tmp_path):
    with live.running(tmp_path, "look_back: 8\nslow_step: off") as job:
        job.reach(30)
        held_at = job.order("hold")
        assert not list(job.folder.rglob("*.host.journal*"))
        run = job.capture("--last=5")
        jobs.assert_steps_are_the_scripts(run, held_at - 5, held_at - 1)
        more = job.tfprof("capture", "--last=50").stdout
        assert "only 8 steps of the 50" in more
        assert len(job.run_in(more).step_numbers()) == 8

        # A window in between, after which it keeps steps again.
        (tmp_path / "go").touch()
        last = job.capture("--next=3").step_numbers()[-1]
        job.reach(last + 20)
        again = job.capture("--last=4")
        first = again.step_numbers()[0]
        jobs.assert_steps_are_the_scripts(again, first, first + 3)
        job.stop()
    assert len(profiles.run_folders(job.logs)) == 4


@pytest.mark.long
@pytest.mark.slow
def test_warm_up_and_epochs_set_nothing_off_and_triggers_pause(tmp_path):
    config = WATCHFUL.replace("1s", "1h")
    options = ["--torch", "--pause=0.05", "--epoch=25", "--epoch-pause=2"]
    with live.running(tmp_path, config, *options) as job:
        assert job.order("dawdle") == 1
        job.reach(28)
        step = job.order("dawdle")
        # Had an earlier step set it off, it would now pause.
        while step % 25 in (1, 2):
            step = job.order("dawdle")
        run_with(job, "slow_step", step)
        job.reach(job.order("dawdle") + 5)
        job.stop()
    assert len(profiles.run_folders(job.logs)) == 1


def test_a_lone_rank_gives_its_stack_while_it_runs_and_while_it_holds_the_gil(tmp_path):
    with live.running(tmp_path, "steps: none", "--pause=0") as job:
        job.reach(3)
        for _ in range(15):
            assert "train_alone" in job.status("--stacks")["stacks"][0]["frames"][-2]
        job.order("lock")
        job.wait_for((tmp_path / "gil").exists, "the lock")
        (group,) = job.status("--stacks")["stacks"]
        functions = [frame.split()[0] for frame in group["frames"]]
        assert functions == ["hold_the_gil", "obey", "train_alone", "<module>"]
        os.close(os.open(tmp_path / "gil", os.O_WRONLY))
        job.stop()


def test_a_look_back_during_another_window_says_where_the_later_steps_are(tmp_path):
    with live.running(tmp_path, "look_back: 5\nslow_step: off\nsteps: 20-1000000") as job:
        job.reach(25)
        job.wait_for(lambda: job.status()["windows"][0]["state"] == "recording", "the window")
        assert "after 19 were being profiled already" in job.tfprof("capture", "--last=3").stdout
        step = job.order("crash")
        processes.finish(job.process, None)
    assert f"failed after step {step - 1}." in job.log


@pytest.mark.long
@pytest.mark.slow
def test_pauses_that_come_again_do_not_hide_a_longer_one(tmp_path):
    with live.running(tmp_path, "look_back: 5\nslow_step: off\nhang_timeout: 3s") as job:
        step = job.reach(10)["ranks"][0]["step"]
        before = job.log.count("no step has ended")
        for count in range(before + 1, 5):
            (tmp_path / "go").unlink(missing_ok=True)
            step = job.order("hold")
            job.wait_for(lambda: job.log.count("no step has ended") == count, "a report")  # noqa: B023
            (tmp_path / "go").touch()
            job.wait_for(lambda: not job.reach(step + 5)["is_stalled"], "steps")  # noqa: B023
        job.stop()
    *earlier, last = map(int, re.findall(r"no step has ended for (\d+) s", job.log))
    assert last >= 2 * min(earlier)
    assert len(job.summaries("hang")) <= 1


def gpu_job(folder, config, settings):
    """Its GPU is always busy, so CUPTI gives a buffer back only once that is full."""
    variables = stand_in.environment(settings=settings)
    launcher = ["env", *(f"{name}={value}" for name, value in variables.items())]
    options = ["--steps=1000000", "--tail-us=20000"]
    config = f"look_back: 10\nslow_step: off\n{config}"
    return live.running(folder, config, *options, launcher=launcher, command=[stand_in.SAMPLE])


@pytest.mark.parametrize("settings", ["", "late_flushes=15"])
def test_a_look_back_waits_for_the_kernels_of_a_busy_gpu(tmp_path, settings):
    with gpu_job(tmp_path, "", settings) as job:
        job.reach(20)
        run = job.capture("--last=4")
        assert run.summary["complete"], run.summary["warnings"]
        assert (len(run.step_numbers()), len(run.kernels)) == (4, 44)
        job.process.terminate()
        job.stop(-signal.SIGTERM)


def test_a_look_back_says_so_if_cupti_keeps_its_kernels(tmp_path):
    with gpu_job(tmp_path, "timeout: 5s", "late_flushes=1000000") as job:
        job.reach(20)
        run = job.capture("--last=4")
        assert (len(run.step_numbers()), len(run.kernels)) == (4, 0)
        assert not run.summary["complete"]
        assert "had not yet delivered it" in str(run.summary["warnings"])
        job.process.terminate()
        job.stop(-signal.SIGTERM)


def test_a_cancelled_job_promises_no_run_of_its_look_back(tmp_path):
    with live.running(tmp_path, "steps: none\nlook_back: 20") as job:
        job.reach(3)
        job.process.send_signal(signal.SIGTERM)
        processes.finish(job.process, None)
    assert "tfprof recover" not in job.log


QUEUEING_JAX = """
import jax, jax.numpy as jnp

@jax.jit
def step(w, x):
    return w - 0.01 * jax.grad(lambda w: jnp.mean(jnp.tanh(x @ w) ** 2))(w)

w, x = jnp.ones((1024, 512)), jnp.ones((512, 1024))
for number in range(1, 41):
    w = step(w, x)
    if number == 15:
        w.block_until_ready()
    if number == 18:
        last_done = w
last_done.block_until_ready()
raise RuntimeError("the queue is still full")
"""


@pytest.mark.long
def test_a_look_back_has_the_steps_whose_queued_work_was_done(tmp_path):
    (tmp_path / "train.py").write_text(QUEUEING_JAX)
    config = "steps: none\nlook_back: 10\nslow_step: off"
    jobs.profile(tmp_path, [sys.executable, "train.py"], config, status=1)
    run = profiles.only_run(tmp_path / "logs")
    last = run.summary["steps"]["last"]
    assert last >= 17
    assert run.step_numbers() == list(range(last - 9, last + 1))
    assert all(step.end_ns - step.start_ns > 1e6 for step in run.steps_of(0))
    assert run.summary["analysis"]["breakdown"]
    assert ["XLA had not yet done" in text for text in run.summary["warnings"]] == [True] * (
        last < 40
    )
