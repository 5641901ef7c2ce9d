"""Trains a small perceptron in blocks of steps, and prints what each block cost as JSON.

Each block is `off`, `own` for the framework's profiler, or `tfprof` where the config has a window.
"""

import argparse
import gc
import itertools
import json
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench.cpu_time import JobClock, helpers_seconds
from bench.memory import peak_bytes, reset_own_peak

BATCH, SIZES = 32, (64, 128, 128, 10)
# Ahead of each block, as the pause after the one before has left the caches cold.
WARM_UP_STEPS = 40
# Such stretches are timed apart, as the machine's speed changes within a block.
STRETCH_STEPS = 10

Action = Callable[[], object]


def torch_training(with_memory: bool) -> tuple[Action, Action, Action]:
    import torch

    torch.set_num_threads(1)
    model = torch.nn.Sequential()
    for inputs, outputs in itertools.pairwise(SIZES):
        model.extend([torch.nn.Linear(inputs, outputs), torch.nn.Tanh()])
    optimizer = torch.optim.SGD(model.parameters(), 0.001, momentum=0.9)
    batch = torch.randn(BATCH, SIZES[0])
    profilers: list[Any] = []

    def step() -> None:
        optimizer.zero_grad()
        (model(batch) - 0.5).square().mean().backward()
        optimizer.step()

    def start() -> None:
        profilers.append(torch.profiler.profile(profile_memory=with_memory))
        profilers[0].start()

    def stop() -> None:
        profilers[0].stop()
        os.mkdir("own")
        profilers.pop().export_chrome_trace("own/trace.json")

    return step, start, stop


def jax_training(with_python: bool) -> tuple[Action, Action, Action]:
    import jax

    batch = jax.random.normal(jax.random.PRNGKey(0), (BATCH, SIZES[0]))
    weights = [jax.numpy.full(shape, 0.01) for shape in itertools.pairwise(SIZES)]

    def loss(layers: list[Any]) -> Any:
        values = batch
        for layer in layers:
            values = jax.numpy.tanh(values @ layer)
        return jax.numpy.square(values - 0.5).mean()

    train = jax.jit(
        lambda layers: [w - 0.001 * g for w, g in zip(layers, jax.grad(loss)(layers), strict=True)]
    )
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = int(with_python)

    def step() -> None:
        weights[:] = jax.block_until_ready(train(weights))

    return (
        step,
        lambda: jax.profiler.start_trace("own", profiler_options=options),
        jax.profiler.stop_trace,
    )


def tensorflow_training(_: bool) -> tuple[Action, Action, Action]:
    import tensorflow as tf

    model = tf.keras.Sequential([tf.keras.layers.Dense(size, "tanh") for size in SIZES[1:]])
    optimizer = tf.keras.optimizers.SGD(0.001, momentum=0.9)
    batch = tf.random.normal((BATCH, SIZES[0]))

    def step() -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(batch) - 0.5))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    profiler = tf.profiler.experimental
    return tf.function(step), lambda: profiler.start("own"), profiler.stop


TRAININGS = {"tensorflow": tensorflow_training, "torch": torch_training, "jax": jax_training}


def seconds_for(action: Action, times: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(times):
        action()
    return time.perf_counter() - start


def time_steps(step: Action, count: int) -> dict[str, Any]:
    """Returns a step's time and the job's CPU time in each stretch, and the helpers' in all."""
    job_clock, helpers_before = JobClock(), helpers_seconds()
    wall, cpu = [], []
    for done in range(0, count, STRETCH_STEPS):
        steps, before = min(STRETCH_STEPS, count - done), job_clock()
        wall.append(seconds_for(step, steps) / steps)
        cpu.append((job_clock() - before) / steps)
    return {
        "step_seconds": sum(wall) / len(wall),
        "wall": wall,
        "cpu": cpu,
        "helpers_seconds": (helpers_seconds() - helpers_before) / count,
    }


def await_runs(count: int) -> None:
    """So that publishing does not slow the next block."""
    while len(list(Path("logs").glob("plugins/profile/*"))) < count:
        time.sleep(0.01)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=list(TRAININGS))
    parser.add_argument("steps", type=int, help="in each block")
    parser.add_argument("blocks", nargs="+", choices=["off", "own", "tfprof"])
    parser.add_argument(
        "--more", action="store_true", help="PyTorch's memory, or JAX's Python calls"
    )
    options = parser.parse_args()
    step, start, stop = TRAININGS[options.framework](options.more)
    results = []
    for number, block in enumerate(options.blocks, 1):
        reset_own_peak()
        before = peak_bytes(os.getpid())
        seconds_for(step, WARM_UP_STEPS)
        if block == "own":
            start()
        times = time_steps(step, options.steps - 1)
        # The last step also closes tfprof's window.
        stop_seconds = seconds_for(step) - times["step_seconds"]
        if block == "own":
            stop_seconds += seconds_for(stop)
        growth = peak_bytes(os.getpid()) - before
        results.append(
            {"block": block, **times, "stop_seconds": stop_seconds, "growth_bytes": growth}
        )
        shutil.rmtree("own", ignore_errors=True)
        if block == "own":
            # Or PyTorch's results are freed in some later block, which takes up to a second.
            gc.collect()
        await_runs(options.blocks[:number].count("tfprof"))
    print(json.dumps(results))


if __name__ == "__main__":
    main()
