"""Synchronous training in which a known cause costs a known time.

    planted_job.py FRAMEWORK ROUNDS CAUSE...

Each window of the config that `windows` gives has one cause. The model's own layer sleeps, which
stands for work that does not fight over the test machine's cores.
"""

import gc
import json
import mmap
import os
import sys
import time
from pathlib import Path

WARM_UP, STEPS, GAP = 5, 12, 2
WORK_SECONDS, PLANTED_SECONDS, LEAK_BYTES = 0.08, 0.06, 2_000_000
RANKS, STEPS_BEFORE_PAUSE = 4, 5


def windows(rounds, causes):
    """First step, last step, cause and rank."""
    firsts = range(WARM_UP + 1, WARM_UP + rounds * len(causes) * (STEPS + GAP), STEPS + GAP)
    return [
        (first, first + STEPS - 1, causes[index % len(causes)], index % RANKS)
        for index, first in enumerate(firsts)
    ]


class Planter:
    def __init__(self, rounds, causes):
        self.rank = int(os.environ["SLURM_PROCID"])
        self.windows = windows(rounds, causes)
        self.steps = self.windows[-1][1] + 1
        self.step = 1
        self.leaked, self.pauses = [], {}

    def window(self):
        found = [each for each in self.windows if each[0] <= self.step <= each[1]]
        return found[0] if found else (0, 0, None, None)

    def load(self):
        _, _, cause, rank = self.window()
        if cause == "slow loaders" or (cause, rank) == ("slow loader", self.rank):
            time.sleep(PLANTED_SECONDS)

    def work(self):
        _, _, cause, rank = self.window()
        is_slow = (cause, rank) == ("slow compute", self.rank) or (
            cause == "moving" and self.step % RANKS == self.rank
        )
        time.sleep(WORK_SECONDS + PLANTED_SECONDS * is_slow)

    def each_step(self):
        for step in range(1, self.steps + 1):
            self.step = step
            self.begin_step()
            yield

    def begin_step(self):
        first, _, cause, rank = self.window()
        if (cause, rank, self.step) == ("collection", self.rank, first + STEPS_BEFORE_PAUSE):
            started = time.perf_counter()
            while time.perf_counter() - started < PLANTED_SECONDS * STEPS:
                gc.collect()
            self.pauses[first] = time.perf_counter() - started
        if (cause, rank) == ("leak", self.rank):
            self.leaked.append(mmap.mmap(-1, LEAK_BYTES, mmap.MAP_PRIVATE | mmap.MAP_POPULATE))
        elif cause != "leak":
            self.leaked.clear()


def train_torch(planter):
    import torch
    from torch import nn

    class Batches(torch.utils.data.IterableDataset):
        def __iter__(self):
            while True:
                planter.load()
                yield torch.ones(8, 32)

    # Outside any op, the sleep would be slow Python.
    torch.library.define("planted::work", "() -> ()")
    torch.library.impl("planted::work", "CompositeExplicitAutograd", planter.work)

    class Work(nn.Module):
        def forward(self, values):
            torch.ops.planted.work()
            return values

    torch.set_num_threads(1)
    store = f"file://{os.getcwd()}/store"
    torch.distributed.init_process_group("gloo", store, rank=planter.rank, world_size=RANKS)
    net = nn.Sequential(nn.Linear(32, 64), Work(), nn.Linear(64, 4))
    model = nn.parallel.DistributedDataParallel(net)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    batches = iter(torch.utils.data.DataLoader(Batches(), None))
    for _ in planter.each_step():
        optimizer.zero_grad()
        model(next(batches)).square().mean().backward()
        optimizer.step()
    torch.distributed.destroy_process_group()


def train_tensorflow(planter):
    import numpy as np
    import tensorflow as tf
    import tf_keras as keras

    workers = [f"node{1 + rank // 2}:{23450 + rank}" for rank in range(RANKS)]
    task = {"type": "worker", "index": planter.rank}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": workers}, "task": task})
    strategy = tf.distribute.MultiWorkerMirroredStrategy()

    def batches():
        while True:
            planter.load()
            yield np.ones((8, 32), "float32")

    # Not a distributed dataset, which always fetches a batch ahead and so hides the cause.
    settings = tf.data.Options()
    settings.experimental_optimization.inject_prefetch = False
    dataset = tf.data.Dataset.from_generator(batches, output_signature=tf.TensorSpec((8, 32)))

    class Work(keras.layers.Layer):
        def call(self, values):
            with tf.control_dependencies([values]):
                done = tf.numpy_function(lambda: planter.work() or np.float32(0), [], tf.float32)
            return values + tf.ensure_shape(done, [])

    with strategy.scope():
        layers = [keras.layers.Dense(64, name="hidden"), Work(), keras.layers.Dense(4, name="head")]
        model = keras.Sequential([keras.Input(32), *layers])
        optimizer = keras.optimizers.SGD(1e-3)

    def update(values):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(values)))
        gradients = tape.gradient(loss, model.trainable_variables)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))

    step = tf.function(lambda inputs: strategy.run(update, [next(inputs)]))
    inputs = iter(dataset.with_options(settings))
    for _ in planter.each_step():
        step(inputs)


if __name__ == "__main__":
    own = Planter(int(sys.argv[2]), sys.argv[3:])
    {"torch": train_torch, "tensorflow": train_tensorflow}[sys.argv[1]](own)
    Path(f"pauses-{own.rank}.json").write_text(json.dumps(own.pauses))
