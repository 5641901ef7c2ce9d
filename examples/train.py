"""Trains a small classifier on data that it makes itself. It knows nothing of tfprof."""

import keras
import numpy as np
import tensorflow as tf

CLASSES = 10
FEATURES = 784


def make_dataset() -> tf.data.Dataset:
    """Noisy copies of one random pattern for each class."""
    random = np.random.default_rng(0)
    patterns = random.normal(size=(CLASSES, FEATURES)).astype("float32")
    labels = random.integers(CLASSES, size=4096)
    samples = patterns[labels] + random.normal(scale=4, size=(4096, FEATURES)).astype("float32")
    dataset = tf.data.Dataset.from_tensor_slices((samples, labels))
    return dataset.shuffle(1024).batch(128).prefetch(2)


def main() -> None:
    model = keras.Sequential(
        [
            keras.Input((FEATURES,)),
            keras.layers.Dense(512, activation="relu", name="hidden"),
            keras.layers.Dense(CLASSES, activation="softmax", name="classes"),
        ]
    )
    model.compile("rmsprop", "sparse_categorical_crossentropy", metrics=["accuracy"])
    history = model.fit(make_dataset(), epochs=2, shuffle=False, verbose=0).history
    print(f"accuracy {history['accuracy'][-1]:.3f}")


if __name__ == "__main__":
    main()
