"""Causes planted in real jobs on two nodes. How exact their costs are is bench/findings.py's."""

import json
import sys

import pytest

from tests.support import jobs, planted, processes, profiles
from tests.support.paths import AGENT, TFPROF

WORK_LAYERS = {"torch": "Sequential.1 (Work)", "tensorflow": "sequential/work"}


@pytest.mark.parametrize("framework", WORK_LAYERS)
def test_each_planted_cause_is_found_with_its_rank(own_cluster, tmp_path, framework):
    windows = {each.cause: each for each in planted.run(own_cluster, tmp_path, framework, 1)}
    healthy = windows.pop("healthy")
    assert "straggler" not in {finding["kind"] for finding in healthy.findings}
    for window in windows.values():
        assert window.summary["complete"]
        assert any(map(window.is_the_cause, window.findings)), (window.cause, window.findings)

    slow = windows["slow compute"]
    layer = slow.summary["analysis"]["layers"][0]
    assert (layer["name"], layer["slowest_rank"]) == (WORK_LAYERS[framework], slow.rank)
    assert any(row["backward_seconds"] > 0 for row in slow.summary["analysis"]["layers"])


RETRACING = {
    "tensorflow": "import tensorflow as f; step = f.function(lambda x: x + 1); ones = f.ones",
    "jax": "import jax; step = jax.jit(lambda x: x + 1); ones = jax.numpy.ones",
    "torch": "import torch; step = torch.compile(lambda x: x + 1, backend='eager', dynamic=False)"
    "; ones = torch.ones",
}


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize("framework", RETRACING)
def test_a_new_shape_shows_as_compilation_in_its_step(tmp_path, framework):
    loop = """
import tfprof
usual, odd = ones(3), ones(4)
for number in range(1, 11):
    step(odd if number == 7 else usual)
    tfprof.step()
"""
    jobs.profile(tmp_path, [sys.executable, "-c", RETRACING[framework] + loop], "steps: 3-10")
    findings = profiles.only_run(tmp_path / "logs").summary["findings"]
    (finding,) = (each for each in findings if each["kind"] == "compilation")
    assert finding["evidence"].count(", in step 7.") == 1


RARE_PAUSE = """
import time, tfprof
for number in range(1, 211):
    time.sleep(2 if number == 200 else 0.001)
    tfprof.step()
"""


def test_a_pause_is_spread_over_the_steps_that_had_none(tmp_path):
    jobs.profile(tmp_path, [sys.executable, "-c", RARE_PAUSE], "steps: 195-204")
    findings = profiles.only_run(tmp_path / "logs").summary["findings"]
    (finding,) = (each for each in findings if each["kind"] == "outlier_steps")
    assert finding["once_in_steps"] == 199
    # The window alone would give 200 ms.
    assert 0.009 < finding["seconds_lost_per_step"] < 0.1
    again = processes.run([TFPROF, "report", "--json", "logs"], tmp_path)
    assert finding in json.loads(again.stdout)["findings"]


RARE_CHECKPOINT = """
import time, tfprof, torch

class SlowToSave:
    def __reduce__(self):
        time.sleep(0.5)
        return int, ()

for number in range(1, 211):
    time.sleep(0.6 if number == 150 else 0.001)
    if number == 200:
        torch.save(SlowToSave(), "model.pt")
    tfprof.step()
"""


@pytest.mark.slow
def test_another_kind_of_pause_does_not_make_a_checkpoint_look_common(tmp_path):
    jobs.profile(tmp_path, [sys.executable, "-c", RARE_CHECKPOINT], "steps: 195-204")
    findings = profiles.only_run(tmp_path / "logs").summary["findings"]
    (finding,) = (each for each in findings if each["kind"] == "checkpoint")
    assert finding["once_in_steps"] == 199


CROWDED_CORE = """
import os, subprocess, sys, time, tfprof
is_crowded = os.environ["OMPI_COMM_WORLD_RANK"] == "1"
if is_crowded:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    spin = f"import os\\nwhile os.getppid() == {os.getpid()}: pass"
    subprocess.Popen([sys.executable, "-I", "-c", spin])
    os.nice(19)
for _ in range(7):
    until = time.thread_time() + (0.008 if is_crowded else 0.02)
    while time.thread_time() < until:
        pass
    time.sleep(0.03)
    tfprof.step()
"""


def test_a_rank_that_lacks_a_core_is_not_blamed_for_its_code(tmp_path):
    (tmp_path / "train.py").write_text(CROWDED_CORE)
    mpirun = ["mpirun.openmpi", "--oversubscribe", "--bind-to", "none", "-n", 2]
    processes.run([*mpirun, AGENT, "--steps=2-6", sys.executable, "train.py"], tmp_path)
    summary = profiles.only_run(tmp_path / "logs").summary
    (finding,) = (each for each in summary["findings"] if each["kind"] == "slow_rank")
    assert finding["text"].endswith("Rank 1 is slow because it has to wait for a CPU core.")
    assert finding["source"] is None
    assert finding["core_wait_seconds"] > summary["ranks"][1]["mean_step_seconds"] / 2
