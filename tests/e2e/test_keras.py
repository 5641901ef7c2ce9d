"""Kinds of Keras scripts, and both paths to TensorFlow's events."""

import json

import pytest

from tests.support import processes, profiles, viewer
from tests.support.paths import AGENT, KERAS_JOB, OLDER_TENSORFLOW
from tests.support.tiers import long

pytestmark = pytest.mark.slow

STEPS = list(range(10, 21))


def profile(folder, *options, config="", status=0):
    (folder / "tfprof.yaml").write_text(config)
    return processes.run([AGENT, *KERAS_JOB, *options], folder, {"TMPDIR": folder}, status)


@pytest.mark.parametrize(("capture", "path"), [("auto", "fast"), ("public", "public")])
def test_both_paths_have_every_op_and_leave_training_alone(tmp_path, stock, capture, path):
    config = f"capture: {capture}\nhost_tracer_level: 3"
    profile(tmp_path, "--fork-at=15", config=config)
    run = profiles.only_run(tmp_path / "logs")
    assert run.summary["complete"]
    assert run.summary["ranks"][0]["capture_path"] == path
    assert run.summary["hosts"][0]["clock"]["method"] == "local"
    assert profiles.count_ops(run.events) == stock.ops
    assert viewer.overview(run.files).steps == viewer.step_labels(STEPS)
    pauses = [event for event in run.events if event.name == "my pause"]
    for pause, step in zip(pauses, run.steps_of(0), strict=True):
        assert step.start_ns <= pause.start_ns < pause.end_ns <= step.end_ns
    assert json.loads((tmp_path / "result-0.json").read_text())["weights"] == stock.weights
    assert not list(tmp_path.glob("tfprof-*"))


def test_an_untested_version_takes_the_public_path_and_says_so(tmp_path):
    result = profile(tmp_path, "--pose-as=2.99.0")
    (rank,) = profiles.only_run(tmp_path / "logs").summary["ranks"]
    assert (rank["framework"], rank["capture_path"]) == ("tensorflow 2.99.0", "public")
    assert "tensorflow 2.99.0 has not been tested" in processes.messages(result)[0]


@pytest.mark.long
def test_an_rnn_keeps_its_steps(tmp_path):
    profile(tmp_path, "--rnn")
    run = profiles.only_run(tmp_path / "logs")
    assert any(event.stats.get("loop_iteration", 0) > 0 for event in run.events)
    assert viewer.overview(run.files).steps == viewer.step_labels(STEPS)


def test_steps_per_execution_widens_the_window_and_keeps_its_steps(tmp_path):
    result = profile(tmp_path, "--steps-per-execution=4")
    run = profiles.only_run(tmp_path / "logs")
    assert run.summary["steps"] == {"first": 9, "last": 20}
    assert (run.summary["ranks"][0]["steps"], run.summary["complete"]) == (12, True)
    assert viewer.overview(run.files).steps == viewer.step_labels([9, 13, 17])
    assert "4 steps per execution" in result.stderr


@pytest.mark.long
@pytest.mark.parametrize("length", [long([]), ["--unknown-length"]], ids=["known", "unknown"])
def test_an_epochs_short_last_execution_counts_only_its_steps(tmp_path, length):
    config = "steps: 9-14\nhost_tracer_level: 3"
    profile(tmp_path, "--steps-per-execution=4", "--batches=10", *length, config=config)
    run = profiles.only_run(tmp_path / "logs")
    marks = [(step.stats["step_num"], step.stats["steps"]) for step in run.steps_of(0)]
    assert marks == [(9, 2), (11, 4)]
    assert sum(e.name.endswith("SoftmaxCrossEntropyWithLogits") for e in run.events) == 6


@pytest.mark.long
def test_steps_count_on_across_epochs_and_fits_without_validation(tmp_path):
    options = ["--batches=4", "--epochs=2", "--fits=2", "--validate"]
    result = profile(tmp_path, *options, config="steps: 1-2, 3-10, 15-20, 500-520")
    first, second, third = profiles.runs_in(tmp_path / "logs")
    assert (first.step_numbers(), second.step_numbers()) == ([1, 2], list(range(3, 11)))
    assert viewer.overview(second.files).steps == viewer.step_labels(range(3, 11))
    # Validation counts apart from the steps, and what follows a fit does not show.
    assert second.summary["analysis"]["breakdown"]["evaluation_seconds"] > 0
    assert not any(event.name == "after fit" for event in second.events)
    assert (third.step_numbers(), third.summary["complete"]) == ([15, 16], False)
    assert "the profile ends after 16 steps, before step 20" in viewer.overview(third.files).text
    assert "no profile of steps 500-520: the job ran only 16 steps" in result.stderr


@pytest.mark.long
def test_a_script_that_raises_keeps_its_status_and_its_finished_steps(tmp_path):
    result = profile(tmp_path, "--raise-at=15", status=1)
    assert "the script's own error" in result.stderr
    run = profiles.only_run(tmp_path / "logs")
    assert viewer.overview(run.files).steps == viewer.step_labels(range(10, 15))
    assert not run.summary["complete"]


@pytest.mark.parametrize("capture", ["auto", long("public")])
def test_the_scripts_own_profiler_still_works_and_the_gap_is_reported(tmp_path, capture):
    result = profile(
        tmp_path, "--profile-batch=13,15", config=f"capture: {capture}\nscript_profiler: keep"
    )
    (own_file,) = (tmp_path / "own").rglob("*.xplane.pb")
    assert profiles.count_ops(profiles.read_events(own_file))
    run = profiles.only_run(tmp_path / "logs")
    assert (run.step_numbers(), run.summary["complete"]) == (STEPS, False)
    paused = [event.stats["step"] for event in run.events if event.name == "my pause"]
    assert paused == [10, 11, 12, 16, 17, 18, 19, 20]
    assert "the script's own profiler ran" in result.stderr


def test_a_flood_of_events_is_written_or_counted(tmp_path):
    (tmp_path / "tfprof.yaml").write_text("buffer: 1MB\nsteps: 2-4")
    # With the agent's worker stopped, the buffer must overflow.
    script = """
import keras, numpy, os, signal, subprocess, tensorflow as tf
class Flood(keras.callbacks.Callback):
    def on_train_batch_begin(self, batch, logs=None):
        if batch == 1:
            self.worker = int(subprocess.check_output(
                ["pgrep", "-P", os.environ["AGENT_PID"], "prof-worker"]))
            os.kill(self.worker, signal.SIGSTOP)
            open("worker", "w").write(str(self.worker))
            for _ in range(100_000):
                with tf.profiler.experimental.Trace("flood" + "." * 100):
                    pass
model = keras.Sequential([keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(numpy.ones((5, 1)), numpy.ones(5), batch_size=1, callbacks=[Flood()], verbose=0)
"""
    shell = 'AGENT_PID=$PPID "$0" -c "$1" && kill -CONT "$(cat worker)"'
    result = processes.run([AGENT, "sh", "-c", shell, KERAS_JOB[0], script], tmp_path)
    run = profiles.only_run(tmp_path / "logs")
    (rank,) = run.summary["ranks"]
    flood = sum(event.name.startswith("flood") for event in run.events)
    assert run.step_numbers() == [2, 3, 4]
    assert 0 < flood < 100_000
    # The three steps' own events are lost too, and there are far fewer than 2,000.
    assert 100_000 <= flood + rank["lost_events"] < 102_000
    assert rank["lost_events"] == rank["lost_by_cause"]["ring_full"]
    assert "Raise `buffer`" in result.stderr


@pytest.mark.long
# Collectives end on other threads than they start on, which crashes 2.21 unless it is repaired.
@pytest.mark.parametrize(
    ("older", "path"),
    [long(False, "fast"), (True, "fast"), long(True, "public")],
    ids=["pinned", "2.21-fast", "2.21-public"],
)
def test_multi_worker_mirrored_strategy_across_nodes(own_cluster, tmp_path, older, path):
    # Keras 3's fit fails under this strategy by itself, so its users run Keras 2.
    workers = "--workers=node1:7100,node1:7101,node2:7100,node2:7101"
    capture = "public" if path == "public" else "auto"
    (tmp_path / "tfprof.yaml").write_text(f"host_tracer_level: 3\ncapture: {capture}")
    job = own_cluster.srun(AGENT, *KERAS_JOB, "--keras-2", workers, "--pause=0.1")
    processes.run(job, tmp_path, {"PYTHONPATH": OLDER_TENSORFLOW} if older else {})
    run = profiles.only_run(tmp_path / "logs")
    assert {rank["capture_path"] for rank in run.summary["ranks"]} == {path}
    if older:
        assert run.summary["ranks"][0]["framework"] == "tensorflow 2.21.0"
    # An op that is under way during a drain can be lost, and is then counted.
    assert all(
        rank["lost_events"] == rank["lost_by_cause"]["unpaired"] for rank in run.summary["ranks"]
    )
    assert [file.name for file in run.files] == ["node1.xplane.pb", "node2.xplane.pb"]
    assert viewer.overview(run.files).steps == viewer.step_labels(STEPS)
    for rank in range(4):
        assert run.step_numbers(rank) == STEPS
        for step in run.steps_of(rank):
            assert any(
                "CollectiveReduce" in event.name and step.start_ns < event.start_ns < step.end_ns
                for event in run.events_of(rank)
            )
    # On one time axis, no rank ends a step before every rank has begun it.
    for same_step in zip(*(run.steps_of(rank) for rank in range(4)), strict=True):
        assert max(step.start_ns for step in same_step) < min(step.end_ns for step in same_step)
