"""What is easily got wrong by recording less: small leaks, and the work of a full queue."""

import sys

import pytest

from tests.support import jobs, profiles
from tests.support.paths import TRAINING_PYTHON

SMALL_LEAK = """
import torch

model = torch.nn.Linear(16, 1)
optimizer = torch.optim.SGD(model.parameters(), 1e-3)
kept = []
for _ in range(24):
    optimizer.zero_grad()
    model(torch.ones(16)).backward()
    kept += [torch.ones(192) for _ in range(200)]
    optimizer.step()
"""

FULL_QUEUE = """
import jax, jax.numpy as jnp

@jax.jit
def step(w, x, turns):
    def update(_, w):
        return w - 0.01 * jax.grad(lambda w: jnp.mean(jnp.tanh(x @ w) ** 2))(w)
    return jax.lax.fori_loop(0, turns, update, w)

w, x = jnp.ones((512, 512)), jnp.ones((256, 512))
for number in range(1, 301):
    w = step(w, x, 100 if number == 255 else 1)
raise RuntimeError("the queue is still full")
"""


@pytest.mark.slow
def test_a_leak_of_small_tensors_is_found_with_its_line(tmp_path):
    (tmp_path / "train.py").write_text(SMALL_LEAK)
    jobs.profile(tmp_path, [TRAINING_PYTHON, "train.py"], "steps: 4-23\nhost_tracer_level: 1")
    findings = profiles.only_run(tmp_path / "logs").summary["findings"]
    (leak,) = [each for each in findings if each["kind"] == "memory_growth"]
    # The allocator rounds each block up.
    assert leak["bytes_per_step"] == pytest.approx(200 * 192 * 4, rel=0.1)
    assert SMALL_LEAK.splitlines()[leak["source"]["line"] - 1].strip().startswith("kept +=")


@pytest.mark.long
def test_a_look_back_numbers_the_steps_of_a_queue_that_is_never_empty(tmp_path):
    (tmp_path / "train.py").write_text(FULL_QUEUE)
    config = "steps: none\nlook_back: 50\nslow_step: off"
    jobs.profile(tmp_path, [sys.executable, "train.py"], config, status=1)
    run = profiles.only_run(tmp_path / "logs")
    lengths = [step.end_ns - step.start_ns for step in run.steps_of(0)]
    assert run.step_numbers()[lengths.index(max(lengths))] == 255


@pytest.mark.long
def test_a_slow_step_is_in_its_look_back_although_the_script_waits_much_later(tmp_path):
    script = FULL_QUEUE.replace("100 if number == 255", "1000 if number == 100")
    (tmp_path / "train.py").write_text(script.partition("raise")[0] + "w.block_until_ready()")
    config = "steps: none\nlook_back: 10"
    jobs.profile(tmp_path, [sys.executable, "train.py"], config)
    run = profiles.only_run(tmp_path / "logs")
    lengths = [step.end_ns - step.start_ns for step in run.steps_of(0)]
    assert run.step_numbers()[lengths.index(max(lengths))] == 100
