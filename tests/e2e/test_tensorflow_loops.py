"""Custom TensorFlow loops, and Keras on each backend."""

import pytest

from tests.support import jobs, profiles, viewer
from tests.support.paths import OLDER_TENSORFLOW, TENSORFLOW_LOOPS, TRAINING_PYTHON, WORKLOADS
from tests.support.tiers import long

pytestmark = pytest.mark.slow

STYLES = [
    "method",
    "eager",
    "nested",
    "two_optimizers",
    "marked",
    "keras_2",
    "strategy",
    "eager_strategy",
]


@pytest.mark.parametrize(
    "env", [{}, long({"PYTHONPATH": OLDER_TENSORFLOW})], ids=["pinned", "2.21"]
)
def test_each_style_of_loop_has_its_steps_and_no_others(tmp_path, env):
    """In one process, as TensorFlow takes long to start. A miscount would shift all later ones."""
    windows = [(8 * index + 3, 8 * index + 7) for index in range(len(STYLES))]
    jobs.profile(
        tmp_path, [*TENSORFLOW_LOOPS, *STYLES], f"steps: {[list(each) for each in windows]}", env
    )
    for style, window, run in zip(
        STYLES, windows, profiles.runs_in(tmp_path / "logs"), strict=True
    ):
        jobs.assert_steps_are_the_scripts(run, *window)
        assert run.summary["ranks"][0]["steps_found_by"] == (
            "Trace" if style == "marked" else "optimizer"
        )
        assert viewer.overview(run.files).steps == viewer.step_labels(
            range(window[0], window[1] + 1)
        )


@pytest.mark.long
def test_a_window_from_the_first_step_has_the_tracing_and_changes_no_result(tmp_path):
    command = [*TENSORFLOW_LOOPS, "method", "eager"]
    jobs.profile(tmp_path, command, "steps: 1-8")
    assert jobs.result_of(tmp_path) == jobs.unprofiled_result(tmp_path, command)
    run = profiles.only_run(tmp_path / "logs")
    assert viewer.overview(run.files).steps == viewer.step_labels(range(1, 9))
    traced = next(e for e in run.events if e.stats.get("tf_function_call", "").startswith("traced"))
    assert (
        run.steps_of(0)[0].start_ns <= traced.start_ns < traced.end_ns <= run.steps_of(0)[0].end_ns
    )


@pytest.mark.parametrize(
    ("package", "backend", "op"),
    [
        ("keras", "tensorflow", "MatMul"),
        long("tf_keras", "tensorflow", "MatMul"),
        long("keras", "torch", "aten.mm"),
        ("keras", "jax", "fusion"),
    ],
)
def test_fit_and_train_on_batch_on_each_backend(tmp_path, package, backend, op):
    command = [TRAINING_PYTHON, WORKLOADS / "keras_backends.py", package]
    config = "steps: 1-8, 11-17\nhost_tracer_level: 3"
    jobs.profile(tmp_path, command, config, {"KERAS_BACKEND": backend})
    fit, batches = profiles.runs_in(tmp_path / "logs")
    for run, found_by, steps in (
        (fit, "fit", range(1, 9)),
        (batches, "train_on_batch", range(11, 17)),
    ):
        (rank,) = run.summary["ranks"]
        assert (rank["framework"].split()[0], rank["steps_found_by"]) == (
            backend,
            f"keras {found_by}",
        )
        assert viewer.overview(run.files).steps == viewer.step_labels(steps)
        assert sum(op in event.name for event in run.events) >= len(steps)
    assert fit.summary["complete"]
    assert "ends after 16 steps" in batches.summary["warnings"][0]
