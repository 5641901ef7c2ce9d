"""Keras fit of a 784-512-10 perceptron, which measures itself and prints JSON."""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from bench.memory import peak_bytes, reset_own_peak

PUBLISH_DEADLINE_SECONDS = 600


def child_named(parent: int, name: str) -> int:
    return int(subprocess.check_output(["pgrep", "-P", str(parent), name]))


class Stopwatch(keras.callbacks.Callback):  # type: ignore[misc]
    """Times the gaps between steps, in which a profiler opens and closes its window."""

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        self.options = options
        self.ended = 0.0
        self.window_start = 0.0
        self.window_end = 0.0
        self.peak_before = 0
        self.figures: dict[str, float] = {}

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        step, options = batch + 1, self.options
        if step == options.first - 1:
            # From here on, the peak is no longer that of building the model.
            reset_own_peak()
            self.peak_before = peak_bytes(os.getpid())
        self.ended = time.perf_counter()
        if options.profiler == "stock" and step == options.first - 1:
            tf.profiler.experimental.start("logs")
        elif options.profiler == "stock" and step == options.last:
            tf.profiler.experimental.stop()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        step, options, now = batch + 1, self.options, time.perf_counter()
        if step == options.first:
            self.figures["open_seconds"] = now - self.ended
            self.window_start = now
        elif step == options.last + 1:
            self.figures["close_seconds"] = now - self.ended
            self.window_end = self.ended
            steps = options.last - options.first + 1
            self.figures["step_seconds"] = (self.ended - self.window_start) / steps

    def on_train_end(self, logs: Any = None) -> None:
        # This cannot wait until `fit` returns. With or without a profiler, tf.data's autotuner
        # sometimes misses its signal to stop, and `fit` then waits for it for up to a minute.
        self.figures["peak_bytes"] = peak_bytes(os.getpid())
        self.figures["growth_bytes"] = self.figures["peak_bytes"] - self.peak_before
        if self.options.profiler == "tfprof":
            self.figures |= measure_tfprof(self.window_end)


def train(stopwatch: Stopwatch, steps: int) -> None:
    random = np.random.default_rng(0)
    samples = random.normal(size=(4096, 784)).astype("float32"), random.integers(10, size=4096)
    dataset = tf.data.Dataset.from_tensor_slices(samples).repeat().batch(128).prefetch(2)
    hidden = keras.layers.Dense(512, activation="relu")
    model = keras.Sequential([hidden, keras.layers.Dense(10, activation="softmax")])
    model.compile("rmsprop", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(dataset, steps_per_epoch=steps, callbacks=[stopwatch], shuffle=False, verbose=0)


def measure_tfprof(window_end: float) -> dict[str, float]:
    """Waits for the run, so that the peaks include publishing it."""
    runs, publish_seconds = 0, 0.0
    # The journals are removed after the last run is there, which a busy disk can draw out.
    while True:
        has_journals = any(Path().glob(".tfprof-*/window-*"))
        found = len(list(Path("logs/plugins").rglob("summary.json")))
        seconds = time.perf_counter() - window_end
        if found > runs:
            runs, publish_seconds = found, seconds
        if runs > 0 and not has_journals:
            break
        if seconds > PUBLISH_DEADLINE_SECONDS:
            raise TimeoutError("no run was published")
        time.sleep(0.01)
    parts = [
        json.loads(file.read_text())["ranks"][0] for file in Path("logs").rglob("summary.json")
    ]
    worker = child_named(os.getppid(), "prof-worker")
    return {
        "publish_seconds": publish_seconds,
        "agent_bytes": peak_bytes(os.getppid()) + peak_bytes(worker),
        "aggregator_bytes": peak_bytes(child_named(worker, "tfprof-aggrega")),
        "events": sum(part["events"] for part in parts),
        "lost_events": sum(part["lost_events"] for part in parts),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiler", choices=["none", "stock", "tfprof"])
    for name in ("first", "last"):
        parser.add_argument(name, type=int)
    options = parser.parse_args()
    stopwatch = Stopwatch(options)
    train(stopwatch, options.last + 20)
    figures = stopwatch.figures
    figures["file_bytes"] = sum(file.stat().st_size for file in Path("logs").rglob("*.xplane.pb"))
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
