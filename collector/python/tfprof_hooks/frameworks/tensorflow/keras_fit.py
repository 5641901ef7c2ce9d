"""Finds steps in Keras's train_on_batch, and in fit through the CallbackList that it drives.

Adding a callback instead would switch off Keras's asynchronous dispatch of the others.
"""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from tfprof_hooks import registry
from tfprof_hooks.interpreter import guard, interception
from tfprof_hooks.recording.asides import EVALUATION, Sign, Span
from tfprof_hooks.recording.profiler_requests import requests
from tfprof_hooks.recording.rank import this_rank
from tfprof_hooks.steps import counting, optimizers, routine

# The ids of `on_train_batch_end`, in each Keras that is loaded.
_batch_ends: list[int] = []


def backend_of(keras_object: object = None) -> str:
    keras_3_config = sys.modules.get("keras.src.backend.config")
    if keras_3_config is None or any(
        base.__module__.startswith(("tf_keras.", "tensorflow."))
        for base in type(keras_object).__mro__
    ):
        return "tensorflow"
    return str(keras_3_config.backend())


def own_classes(module: ModuleType) -> list[Any]:
    """Leaves out the classes that the module only passes on."""
    classes = [each for each in list(vars(module).values()) if isinstance(each, type)]
    return [each for each in classes if each.__module__ == module.__name__]


@functools.lru_cache(maxsize=None)
def _finder(name: str, priority: counting.Priority, backend: str) -> counting.Finder:
    return counting.Finder(f"keras {name}", priority, registry.framework(backend))


def _steps_per_execution(model: Any) -> int:
    # Keras 2 keeps the number in a variable, under the second name.
    for name in ("steps_per_execution", "_steps_per_execution"):
        value: Any = getattr(model, name, None)
        if value is not None:
            return max(int(value.numpy() if hasattr(value, "numpy") else value), 1)
    return 1


class _Fit:
    """Follows one call of fit."""

    def __init__(self, callbacks: Any) -> None:
        model = getattr(callbacks, "model", None)
        backend = backend_of(callbacks)
        self._finder = _finder("fit", counting.Priority.FIT, backend)
        self._steps_per_execution = _steps_per_execution(model)
        self._steps_per_epoch = int((getattr(callbacks, "params", None) or {}).get("steps") or 0)
        self._steps_in_epoch = 0
        # A fit that raises ends with no hook.
        self._callbacks = weakref.ref(callbacks, routine.interrupt)
        self._validation: Span | None = None
        self.is_in_graph_mode = any(
            "training_v1" in each.__module__ for each in type(model).__mro__
        )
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

    def begin(self, callbacks: Any) -> None:
        counting.begin_fit(callbacks, self, self._finder, self._next_count())
        optimizer = getattr(getattr(callbacks, "model", None), "optimizer", None)
        with guard.suppress(Exception):
            counter = getattr(optimizer, "_iterations", None)
            this_rank.number_step(0 if counter is None else int(counter.numpy()) + 1)

    def begin_epoch(self) -> None:
        self._steps_in_epoch = 0
        this_rank.begin_epoch()

    def begin_validation(self) -> None:
        """In graph mode, `fit` validates without calling `evaluate`."""
        if self.is_in_graph_mode:
            self._validation = this_rank.asides.enter(EVALUATION, "validation", Sign.SURE)

    def end_validation(self) -> None:
        if self._validation is not None:
            this_rank.asides.leave(self._validation)

    def end_execution(self) -> None:
        count = self._ended_count()
        if not this_rank.training:
            # A callback ran a fit of its own, whose end has paused the recording.
            this_rank.start_training(self._finder.framework, self._next_count())
            counting.take_over(self._finder)
        self._steps_in_epoch += count
        if self._steps_in_epoch == self._steps_per_epoch:
            self._steps_in_epoch = 0
        counting.end_fit_step(count, self._next_count())
        # Only longer executions need to know their place in the epoch.
        if self._steps_per_execution == 1:
            routine.offer(self._routine_calls)

    def _routine_calls(self) -> Iterator[routine.Call]:
        callbacks = id(self._callbacks())
        for function in _batch_ends:
            yield routine.Call(function, routine.STEP, self.enter_batch_end, 0, callbacks)
        for idle_calls in routine.idle_in_fits:
            yield from idle_calls()

    def enter_batch_end(self) -> _Fit:
        """A callback that starts or stops the profiler here means the step's end."""
        requests.defers_start = requests.defers_stop = True
        return self


def _begin_fit(callbacks: Any) -> None:
    if counting.may_count(counting.Priority.FIT):
        fit = _Fit(callbacks)
        fit.begin(callbacks)
        if fit.is_in_graph_mode:
            kind = type(callbacks)
            interception.around(kind._call_batch_end_hook, _enter_graph_batch_end, _leave_batch_end)
            interception.after(kind.on_test_begin, _in_fit(_Fit.begin_validation))
            interception.after(kind.on_test_end, _in_fit(_Fit.end_validation))


def _in_fit(method: Callable[[_Fit], None]) -> Callable[[Any], None]:
    def follow(callbacks: Any) -> None:
        fit = counting.fits.find(callbacks)
        if fit is not None and counting.may_count(counting.Priority.FIT):
            method(fit)

    return follow


def _enter_batch_end(callbacks: Any, *_: object) -> _Fit | None:
    fit = counting.fits.find(callbacks) if counting.may_count(counting.Priority.FIT) else None
    return None if fit is None else fit.enter_batch_end()


def _enter_graph_batch_end(callbacks: Any, mode: object = None, *_: object) -> _Fit | None:
    """With eager execution off, `fit` goes past `on_train_batch_end`."""
    is_its_own = mode == "train" and getattr(
        counting.fits.find(callbacks), "is_in_graph_mode", False
    )
    return _enter_batch_end(callbacks) if is_its_own else None


def _leave_batch_end(fit: _Fit, is_whole: bool) -> None:
    requests.defers_start = requests.defers_stop = False
    if is_whole and counting.may_count(counting.Priority.FIT):
        fit.end_execution()


def hook(module: ModuleType) -> None:
    callback_list = vars(module).get("CallbackList")
    if callback_list is None or callback_list.__module__ != module.__name__:
        return  # This module only passes the class on.
    interception.after(callback_list.on_train_begin, _begin_fit)
    interception.after(callback_list.on_epoch_begin, _in_fit(_Fit.begin_epoch))
    interception.around(callback_list.on_train_batch_end, _enter_batch_end, _leave_batch_end)
    _batch_ends.append(id(callback_list.on_train_batch_end))
    interception.after(callback_list.on_train_end, counting.end_fit)


# A GAN trains several models in one turn of its loop.
_models = optimizers.Rounds()


def _enter_batch(model: Any, *_: object) -> counting.Scope | None:
    if not counting.may_count(counting.Priority.BATCH):
        return None
    _models.add_once(model)
    return counting.Scope(
        _finder("train_on_batch", counting.Priority.BATCH, backend_of(model)),
        functools.partial(_models.note, optimizers=[id(model)]),
    )


def hook_trainer(module: ModuleType) -> None:
    for each in own_classes(module):
        if "train_on_batch" in vars(each):
            interception.around(vars(each)["train_on_batch"], _enter_batch, counting.Scope.leave)
