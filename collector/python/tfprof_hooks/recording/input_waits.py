"""Records the training thread's waits for data that no framework records."""

from __future__ import annotations

import functools
import sys
import time
from _thread import get_ident
from types import FunctionType, GeneratorType
from typing import Any, Tuple

from tfprof_hooks.interpreter import call_slot, inlining, interception, native, positions
from tfprof_hooks.interpreter.generator_loops import GeneratorLoops
from tfprof_hooks.interpreter.weak_table import WeakTable
from tfprof_hooks.recording.asides import Asides
from tfprof_hooks.recording.framework import Capture

# Through these, a script takes the batches that another thread or process has loaded.
_HANDOVERS = (
    ("queue", "Queue", "get"),
    ("multiprocessing.queues", "Queue", "get"),
    ("multiprocessing.pool", "IMapIterator", "next"),
    ("concurrent.futures._base", "Future", "result"),
)
_MAX_WAITS_KEPT = 64

Wait = Tuple[bytes, int]


class InputWaits(Capture):
    """The hooks are there only while events are recorded."""

    def __init__(self, asides: Asides) -> None:
        self._asides = asides
        # When the latest step in a window ended, which also tells the steps apart.
        self.step_end_ns = 0
        self._functions: WeakTable[interception.Enter] = WeakTable()
        self._is_recording = False
        self._loops = GeneratorLoops()
        self._loaders: set[positions.Code] = set()
        # The generators that have yielded in one step only, with that step and their waits.
        self._candidates: WeakTable[tuple[int, list[tuple[int, int]]]] = WeakTable()

    def follow(self, function: Any, enter: interception.Enter | None = None) -> None:
        """Without `enter`, each call of the function on the training thread is a wait."""
        if id(function) not in self._functions and not interception.is_intercepted(function):
            enter = enter or functools.partial(self.enter, function.__qualname__)
            self._functions.put(function, enter)
            if self._is_recording:
                inlining.around(function, enter, self.leave)

    def enter(self, name: str, *_: object) -> Wait | None:
        if not self._is_recording or get_ident() != self._asides.thread:
            return None
        self._asides.note_progress()
        return native.text(f"input from {name}"), time.time_ns()

    def leave(self, wait: Wait, _: bool = True) -> None:
        name, start_ns = wait
        if start_ns > self.step_end_ns:
            native.load().tfprof_add_input_wait(name, start_ns, time.time_ns())

    def look_ahead(self) -> None:
        for module, kind, method in _HANDOVERS:
            function = getattr(getattr(sys.modules.get(module), kind, None), method, None)
            if isinstance(function, FunctionType) and id(function) not in self._functions:
                self.follow(function, functools.partial(self._enter_handover, kind))

    def start(self) -> None:
        self.look_ahead()
        self._is_recording = True
        for function in self._functions.owners():
            enter = self._functions.find(function)
            if enter:
                inlining.around(function, enter, self.leave)
        self._watch_generators(self._on_slow_yield)
        self._loops.start(self._asides.thread)

    def stop(self) -> None:
        self._is_recording = False
        self._loops.stop()
        self._watch_generators(None)
        for function in self._functions.owners():
            interception.end(function)

    def _watch_generators(self, on_slow: object) -> None:
        native.load().tfprof_watch_generators(call_slot.of_next(GeneratorType), on_slow)

    def _enter_handover(self, kind: str, *_: object) -> Wait | None:
        """Libraries use queues for much else."""
        caller = sys._getframe().f_back
        is_scripts = caller is not None and positions.is_scripts_file(caller.f_code.co_filename)
        return self.enter(kind) if is_scripts else None

    def _on_slow_yield(
        self, generator: Any, item: object, start_ns: int, end_ns: int, step_end_ns: int = 0
    ) -> None:
        """A generator is a loader if it yields in more than one step, and contains none."""
        self.step_end_ns = step_end_ns or self.step_end_ns
        # A progress bar around a range gives numbers.
        if get_ident() != self._asides.thread or start_ns < self.step_end_ns or type(item) is int:
            return
        # A loop that is new in this window gets here in its first turn.
        caller = sys._getframe().f_back
        if caller is not None:
            self._loops.watch(caller.f_code)
        waits = [(start_ns, end_ns)]
        code = positions.identify(generator.gi_code)
        if code not in self._loaders:
            step, earlier = self._candidates.find_or_put(generator, (self.step_end_ns, []))
            if step == self.step_end_ns:
                earlier += waits[: _MAX_WAITS_KEPT - len(earlier)]
                return
            self._candidates.take(generator)
            self._loaders.add(code)
            waits += earlier
        name = native.text(f"input from {generator.__qualname__}")
        for wait in waits:
            native.load().tfprof_add_input_wait(name, *wait)
