"""Finds steps in Keras's fit, through the CallbackList that every fit drives.

Adding a callback instead would switch off Keras's asynchronous dispatch of the others.
"""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import native, tensorflow_capture
from .capture import Capture
from .rank import never_raises, this_rank


def _backend(callbacks: Any) -> str:
    keras_3_config = sys.modules.get("keras.src.backend.config")
    if keras_3_config is None or any(
        base.__module__.startswith("tf_keras.") for base in type(callbacks).__mro__
    ):
        return "tensorflow"
    return str(keras_3_config.backend())


def _choose_capture(backend: str, library: native.Library) -> Capture:
    if backend == "tensorflow":
        return tensorflow_capture.choose(library)
    library.tfprof_notice(
        native.text(
            f"Keras runs on {backend}, whose ops tfprof cannot capture, so the profile has only "
            "the steps. Set KERAS_BACKEND=tensorflow to see ops."
        )
    )
    capture = Capture()
    capture.framework = backend
    return capture


def _steps_per_execution(model: Any) -> int:
    # Keras 2 keeps it in a variable, under the second name.
    for name in ("steps_per_execution", "_steps_per_execution"):
        value: Any = getattr(model, name, None)
        if value is not None:
            return max(int(value.numpy() if hasattr(value, "numpy") else value), 1)
    return 1


class _Fit:
    """Follows one call of fit."""

    def __init__(self, callbacks: Any) -> None:
        model = getattr(callbacks, "model", None)
        backend = _backend(callbacks)
        self._choose_capture = functools.partial(_choose_capture, backend)
        self._steps_per_execution = _steps_per_execution(model)
        self._steps_per_epoch = int((getattr(callbacks, "params", None) or {}).get("steps") or 0)
        self._steps_in_epoch = 0
        self._validated = False
        # Without an epoch's length, only the optimizer knows how short its last execution was.
        self._optimizer = None
        if self._steps_per_execution > 1 and not self._steps_per_epoch and backend == "tensorflow":
            self._optimizer = getattr(model, "optimizer", None)
        self._updates = self._read_updates()

    def _read_updates(self) -> int:
        # Keras 3's public count leaves out the steps that only accumulate gradients.
        counter = getattr(self._optimizer, "_iterations", None)
        return 0 if counter is None else int(counter.numpy())

    def _ended_count(self) -> int:
        if self._optimizer is not None:
            before, self._updates = self._updates, self._read_updates()
            if 0 < self._updates - before < self._steps_per_execution:
                return self._updates - before
        return self._next_count()

    def _next_count(self) -> int:
        """An epoch's last execution can be a short one."""
        left = self._steps_per_epoch - self._steps_in_epoch
        return left if 0 < left < self._steps_per_execution else self._steps_per_execution

    def start_step(self) -> None:
        this_rank.start_training(self._choose_capture, self._next_count())

    def begin_epoch(self) -> None:
        self._steps_in_epoch = 0
        if self._validated:
            self._validated = False
            self.start_step()

    def end_validation(self) -> None:
        self._validated = True

    def end_execution(self) -> None:
        count = self._ended_count()
        if not this_rank.training:
            # A callback ran a fit of its own, whose end has paused the recording.
            self.start_step()
        self._steps_in_epoch += count
        if self._steps_in_epoch == self._steps_per_epoch:
            self._steps_in_epoch = 0
        this_rank.end_step(count, self._next_count())


# By CallbackList. Weak, as a fit that raises never says that it has ended.
_fits: weakref.WeakKeyDictionary[Any, _Fit] = weakref.WeakKeyDictionary()


def _begin_fit(callbacks: Any) -> None:
    _fits[callbacks] = _Fit(callbacks)
    _fits[callbacks].start_step()


def _end_fit(callbacks: Any) -> None:
    _fits.pop(callbacks, None)
    this_rank.stop_training()


def _in_fit(method: Callable[[_Fit], None]) -> Callable[[Any], None]:
    def follow(callbacks: Any) -> None:
        fit = _fits.get(callbacks)
        if fit is not None:
            method(fit)

    return follow


def _run_after(callback_list: type, name: str, follow: Callable[[Any], None]) -> None:
    original = getattr(callback_list, name)
    guarded = never_raises(follow)

    @functools.wraps(original)
    def hooked(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(self, *args, **kwargs)
        guarded(self)
        return result

    setattr(callback_list, name, hooked)


def hook(module: ModuleType) -> None:
    callback_list = vars(module).get("CallbackList")
    if callback_list is None or callback_list.__module__ != module.__name__:
        return  # This module only passes the class on.
    _run_after(callback_list, "on_train_begin", _begin_fit)
    _run_after(callback_list, "on_epoch_begin", _in_fit(_Fit.begin_epoch))
    _run_after(callback_list, "on_train_batch_end", _in_fit(_Fit.end_execution))
    _run_after(callback_list, "on_test_end", _in_fit(_Fit.end_validation))
    _run_after(callback_list, "on_train_end", _end_fit)
