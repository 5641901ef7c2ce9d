"""Keras's fit with prefetching, whose own callback times each step's gap and prints JSON."""

import json
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from bench.memory import peak_bytes, reset_own_peak

BATCH, FEATURES = 128, 784


class Stopwatch(keras.callbacks.Callback):  # type: ignore[misc]
    def __init__(self, first: int) -> None:
        super().__init__()
        self.first = first
        self.ended = self.cpu_ended = 0.0
        self.bytes_before = 0
        # The first is ahead of step 1.
        self.gaps: list[float] = []
        self.cpu_gaps: list[float] = []

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if batch + 1 == self.first - 3:
            # From here on, the peak is no longer that of building the model.
            reset_own_peak()
            self.bytes_before = peak_bytes(os.getpid())
        self.cpu_ended = time.thread_time()
        self.ended = time.perf_counter()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.gaps.append(time.perf_counter() - self.ended)
        self.cpu_gaps.append(time.thread_time() - self.cpu_ended)


def batches(source: str) -> Any:
    random = np.random.default_rng(0)
    samples = random.normal(size=(4096, FEATURES)).astype("float32"), random.integers(10, size=4096)
    if source == "tf.data":
        dataset = tf.data.Dataset.from_tensor_slices(samples).shuffle(1024).repeat()
        return dataset.map(lambda x, y: (x / 2, y)).batch(BATCH).prefetch(tf.data.AUTOTUNE)

    def generate() -> Iterator[Any]:
        while True:
            chosen = random.integers(4096, size=BATCH)
            yield np.stack([samples[0][each] / 2 for each in chosen]), samples[1][chosen]

    kinds = tf.TensorSpec((BATCH, FEATURES)), tf.TensorSpec((BATCH,), tf.int64)
    return tf.data.Dataset.from_generator(generate, output_signature=kinds).prefetch(2)


def main() -> None:
    source, first, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    hidden = keras.layers.Dense(512, activation="relu")
    model = keras.Sequential([hidden, keras.layers.Dense(10, activation="softmax")])
    model.compile("rmsprop", "sparse_categorical_crossentropy", metrics=["accuracy"])
    stopwatch = Stopwatch(first)
    model.fit(batches(source), steps_per_epoch=steps, callbacks=[stopwatch], verbose=0)
    growth = peak_bytes(os.getpid()) - stopwatch.bytes_before
    gaps = {"gaps": stopwatch.gaps, "cpu_gaps": stopwatch.cpu_gaps}
    print(json.dumps({**gaps, "growth_bytes": growth}))


if __name__ == "__main__":
    main()
