"""After each validation, a callback of `fit` computes a score in plain Python."""

import time

import keras
import numpy as np
import truth

truth.expect(finds=["outlier_steps"], may=["evaluation"])


class Scores(keras.callbacks.Callback):
    def on_train_batch_begin(self, batch, logs=None):
        truth.lap("input" if batch == 0 else None)

    def on_train_batch_end(self, batch, logs=None):
        truth.tick()

    def on_test_begin(self, logs=None):
        truth.lap("input")

    def on_test_end(self, logs=None):
        truth.lap("evaluation")

    def on_epoch_end(self, epoch, logs=None):
        with truth.timing("python"):
            end = time.perf_counter() + 1
            while time.perf_counter() < end:
                sum(range(1000))


def samples(batches):
    x = np.random.rand(batches * 8, 112, 32).astype("float32")
    return x, x[..., :1]


model = keras.Sequential([keras.layers.Dense(units, "relu") for units in (1024, 1024, 1)])
model.compile("sgd", "mse")
model.fit(
    *samples(7),
    batch_size=8,
    epochs=3,
    validation_data=samples(1),
    callbacks=[Scores()],
    verbose=0,
)
