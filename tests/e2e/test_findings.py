"""Causes planted in real jobs on two nodes. How exact their costs are is bench/findings.py's."""

import sys

import pytest

from tests.support import jobs, planted, profiles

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
