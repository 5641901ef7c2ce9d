"""Counts the tensors that Python has got in a window and still holds, on all devices."""

from __future__ import annotations

import collections
import ctypes
import os
import sys
import weakref
from types import SimpleNamespace
from typing import Any

from tfprof_hooks.interpreter import guard, native
from tfprof_hooks.recording.census import Census

# Without steps, nothing would clear the list.
_MOST_ENTRIES = 1 << 17


def _module(name: str) -> Any:
    return sys.modules[f"tensorflow.python.{name}"]


def _may_wait_for_shapes() -> bool:
    context = _module("eager.context").context()
    if context._server_def is not None or not context._initialized:
        return context._server_def is not None
    # The context's own `is_async` also waits for the executor, and gives up the GIL for that.
    bindings = _module("pywrap_tfe")
    executor = bindings.TFE_ContextGetExecutorForThread(context._context_handle)
    try:
        return bool(bindings.TFE_ExecutorIsAsync(executor))
    finally:
        bindings.TFE_DeleteExecutor(executor)


def _set_listener(listener: object) -> None:
    """Where neither way works, no tensor is counted."""
    with guard.suppress(AttributeError, TypeError):
        _module("pywrap_tfe").TFE_Py_SetEagerTensorProfiler(listener)
        return
    # In the early releases, that binding refuses every argument.
    with guard.suppress(AttributeError, KeyError, OSError):
        library = ctypes.PyDLL(_module("_pywrap_tensorflow_internal").__file__, os.RTLD_NOLOAD)
        function = library._Z29TFE_Py_SetEagerTensorProfilerP7_object
        function.restype = ctypes.py_object
        function(ctypes.py_object(listener))


class EagerTensors(Census):
    allocator = b"tensorflow tensors"
    is_of_all = False

    def __init__(self) -> None:
        # The library appends a weak reference to each new tensor, and then its line.
        self._new: collections.deque[Any] = collections.deque(maxlen=_MOST_ENTRIES)
        self._kept: list[tuple[weakref.ref[Any], int, int]] = []
        self._window = 0
        created = native.load().tfprof_new_tensor_callback((weakref.ref, self._new.append))
        self._listener = SimpleNamespace(created=created)

    def start(self) -> None:
        window = native.load().tfprof_recording_window()
        if window != self._window:
            self._window, self._kept = window, []
            self._new.clear()
        if not _may_wait_for_shapes():
            _set_listener(self._listener)

    def stop(self) -> None:
        _set_listener(None)

    def bytes_by_line(self) -> dict[int, int]:
        kept = [each for each in self._kept if each[0]() is not None]
        new, failure = list(self._new), _module("framework.errors").OpError
        self._new.clear()
        for reference, line in zip(new[::2], new[1::2]):
            tensor = reference()
            if tensor is not None:
                with guard.suppress(failure, TypeError, ValueError):
                    kept.append((reference, line, tensor._num_elements() * tensor.dtype.size))
        self._kept = kept
        held: dict[int, int] = {}
        for _, line, size in kept:
            held[line] = held.get(line, 0) + size
        return held
