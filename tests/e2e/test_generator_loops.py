"""A `for` statement over a generator waits for input, in every Python."""

import sys

import pytest

from tests.support import jobs, profiles, stacks

PYTHONS = [None, *stacks.cases("python-3.12", "python-3.13", "python-3.14", "python-3.15")]

LIBRARY = """
import time, tfprof

def load(count):
    for _ in range(count):
        time.sleep(0.004)
        yield [0]

def train(count):
    for batch in load(count):
        tfprof.step()
"""

# Each is followed by a check that the window has left nothing behind.
LOOPS = {
    "one loop": "for batch in library.load(25): tfprof.step()",
    "a loop for each epoch": "for epoch in range(8): library.train(3)",
    "a loop that begins in the window": "for _ in range(9): tfprof.step()\n"
    "tfprof.step()\n"
    "library.train(15)",
}
IS_CLEAN = """
if hasattr(sys, "monitoring"):
    assert [sys.monitoring.get_tool(tool) for tool in range(6)] == [None] * 6
    for tool in (3, 4):
        sys.monitoring.use_tool_id(tool, "the script's")
        assert sys.monitoring.get_local_events(tool, sys._getframe().f_code) == 0
"""


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("stack", PYTHONS)
def test_each_batch_is_a_wait(stack, loop, tmp_path):
    (tmp_path / "library.py").write_text(LIBRARY)
    (tmp_path / "train.py").write_text(f"import sys, library, tfprof\n{LOOPS[loop]}\n{IS_CLEAN}")
    jobs.profile(tmp_path, [stacks.python(stack) if stack else sys.executable, "train.py"])
    run = profiles.only_run(tmp_path / "logs")
    waits = [event for event in run.events_of(0) if event.name.startswith("IteratorGetNext")]
    assert len(waits) == (10 if "begins" in loop else 11)
    assert all(wait.end_ns - wait.start_ns >= 4e6 for wait in waits)


SHARDS = """
import itertools, time, tfprof

def samples():
    while True:
        time.sleep(0.05)
        yield from [[0]] * 5000

stream = samples()
list(itertools.islice(stream, 2500))
for _ in range(22):
    batch = list(itertools.islice(stream, 5000))
    time.sleep(0.02)
    tfprof.step()
"""


def test_a_stall_after_thousands_of_quick_yields_is_a_wait(tmp_path):
    (tmp_path / "train.py").write_text(SHARDS)
    jobs.profile(tmp_path, [sys.executable, "train.py"])
    run = profiles.only_run(tmp_path / "logs")
    waits = [event for event in run.events_of(0) if event.name.startswith("IteratorGetNext")]
    assert sum(wait.end_ns - wait.start_ns >= 25e6 for wait in waits) >= 11
