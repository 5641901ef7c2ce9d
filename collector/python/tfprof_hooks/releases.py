"""The releases of each framework whose private interfaces have been tested."""

from __future__ import annotations

# Their recorder has the layout in collector/tensorflow/recorder.h. JAX's is in jaxlib.
TENSORFLOW = ("2.19", "2.20", "2.21", "2.22")
JAXLIB = ("0.8", "0.9", "0.10")
# They have the interface in collector/torch/observer.h.
TORCH = tuple(f"2.{minor}" for minor in range(3, 17))


def of(version: str) -> str:
    """2.16 for 2.16.0+cu130."""
    return ".".join(version.split(".")[:2])
