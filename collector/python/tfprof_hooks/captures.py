"""Chooses a capture for each framework that the process uses, and runs them together."""

from __future__ import annotations

import sys
from collections.abc import Callable

from . import native, releases
from .capture import Capture
from .gc_pauses import GcPauses

ChooseCapture = Callable[[native.Library], Capture]

# The frameworks whose import has finished.
imported: set[str] = set()


def tensorflow(library: native.Library) -> Capture:
    from . import tensorflow_capture

    return tensorflow_capture.choose(library)


def torch(library: native.Library) -> Capture:
    from . import torch_capture

    return torch_capture.choose(library)


def jax(library: native.Library) -> Capture:
    from . import jax_capture

    return jax_capture.choose(library)


BY_NAME = {"tensorflow": tensorflow, "torch": torch, "jax": jax}


def _has_run_tensorflow() -> bool:
    context = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    return "tensorflow" in imported and getattr(context, "_initialized", False)


def _has_fast_tensorflow() -> bool:
    return releases.of(sys.modules["tensorflow"].__version__) in releases.TENSORFLOW


def _in_use() -> list[ChooseCapture]:
    """Being imported says little: TensorFlow imports JAX, and TensorBoard imports TensorFlow."""
    has_run_jax = "jax" in imported and getattr(
        sys.modules.get("jax._src.xla_bridge"), "_backends", None
    )
    found: list[ChooseCapture] = [jax] if has_run_jax else []
    if "torch" in imported:
        found.append(torch)
    if _has_run_tensorflow() or ("tensorflow" in imported and not found):
        found.append(tensorflow)
    return found


class Captures:
    def __init__(self, library: native.Library) -> None:
        self._library = library
        self._chosen: dict[ChooseCapture, Capture] = {}
        self._gc_pauses = GcPauses(library)
        self._described: Capture | None = None
        self._is_for_any_framework = True
        self.running: list[Capture] = []

    def choose(self, trainer: ChooseCapture | None) -> None:
        """For the framework that trains, and for tf.data beside it; or else for all in use."""
        self._is_for_any_framework = trainer is None
        wanted = _in_use() if trainer is None else [trainer]
        if trainer in (torch, jax) and _has_run_tensorflow() and _has_fast_tensorflow():
            wanted.append(tensorflow)
        for choose in wanted:
            if choose not in self._chosen:
                self._chosen[choose] = choose(self._library)
        first = self._chosen[wanted[0]] if wanted else self._gc_pauses
        if first is not self._described:
            self._described = first
            self._library.tfprof_describe(native.text(first.framework), native.text(first.path))

    def start(self) -> None:
        for capture in (self._gc_pauses, *self._chosen.values()):
            if capture not in self.running:
                capture.start()
                self.running = [*self.running, capture]

    def stop(self) -> None:
        while self.running:
            *self.running, capture = self.running
            capture.stop()

    def settle(self) -> None:
        for capture in list(self._chosen.values()):
            capture.settle()

    def has_new_framework(self) -> bool:
        return self._is_for_any_framework and not self._chosen.keys() >= set(_in_use())

    def wants_restart(self) -> bool:
        return any(capture.wants_restart() for capture in self.running) or self.has_new_framework()
