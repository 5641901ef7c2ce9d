"""A script that asks TensorFlow's profiler for what tfprof does not record gets that profiler."""

import pytest

from tests.support import jobs, profiles, stacks

TRAIN = """
import tensorflow as tf, tfprof

def my_own_function():
    return tf.ones((4, 4)) @ tf.ones((4, 4))

options = tf.profiler.experimental.ProfilerOptions(python_tracer_level=1)
for step in range(1, 22):
    if step == 3:
        tf.profiler.experimental.start("own", options=options)
    my_own_function()
    if step == 5:
        tf.profiler.experimental.stop()
    tfprof.step()
"""


@pytest.mark.long
@pytest.mark.parametrize("stack", stacks.cases("tensorflow-2.4"))
def test_python_is_traced_for_a_script_that_asks(stack, tmp_path):
    """TensorFlow 2.20 to 2.22 drop the option themselves."""
    (tmp_path / "train.py").write_text(TRAIN)
    jobs.profile(tmp_path, [stacks.python(stack), "train.py"])
    (own,) = (tmp_path / "own").rglob("*.xplane.pb")
    assert sum(each.name.endswith(" my_own_function") for each in profiles.read_events(own)) == 3
    run = profiles.only_run(tmp_path / "logs")
    assert run.summary["complete"], run.summary["warnings"]
    assert run.step_numbers() == list(range(10, 21))
