"""This process's claim to be its agent's rank, from the first attempt to a fault, fork or exit."""

from __future__ import annotations

import _thread
import atexit
import enum
import sys
from collections.abc import Callable

from tfprof_hooks import registry
from tfprof_hooks.interpreter import guard, native, stacks
from tfprof_hooks.interpreter.forks import renew_lock_in_forked_children, reset_in_forked_children
from tfprof_hooks.recording.capture_set import CaptureSet
from tfprof_hooks.recording.framework import Capture

# The results of tfprof_claim.
_REFUSED, _KEPT = 0, 1


class AttachLevel(enum.IntEnum):
    """The numbers are those of proto/layouts/collector_protocol.h."""

    NONE = -1
    PRESENT = 0
    PREPARING = 1
    TRAINING = 2


class Attachment:
    def __init__(self, on_timer: Callable[[int], None]) -> None:
        # The lock is reentrant, as a signal handler may stop the script's profiler inside a hook.
        # It is not threading's, which gevent replaces with one that no real thread can wait for.
        self.lock = _thread.RLock()
        # This is None unless the process is a rank.
        self.captures: CaptureSet | None = None
        # These run beside the captures of the frameworks.
        self.in_every_window: list[Capture] = []
        # These are called when the process has been attached afresh, or refused.
        self.on_change: list[Callable[[], None]] = []
        self._on_timer = guard.never_raises(on_timer)
        self._level = AttachLevel.NONE
        # A forked child must destroy no capture: that would stop profilers whose threads it lacks.
        self._all_captures: list[CaptureSet] = []
        self._has_timer = self._has_given_up = False
        # The agent takes a child as a rank only if the child has a number of its own.
        reset_in_forked_children(self, captures=None, _level=AttachLevel.NONE, _has_timer=False)
        renew_lock_in_forked_children(self, "lock")
        guard.on_fault.append(self._give_up)

    def claim(self, level: AttachLevel) -> None:
        """Asks the agent, once for each higher level."""
        if level <= self._level:
            return
        present = [registry.framework(name) for name in registry.FRAMEWORKS if name in sys.modules]
        if any(framework.is_data_worker() for framework in present):
            return
        self._level = level
        library = native.load()
        place = next(filter(None, (framework.rank_and_size() for framework in present)), (0, 0))
        result = library.tfprof_claim(level, *place)
        if self.captures is not None:
            if result == _KEPT:
                return
            self.captures.stop()
        self.captures = None if result == _REFUSED else CaptureSet(library, self.in_every_window)
        if self.captures is not None:
            self._all_captures.append(self.captures)
        for tell in self.on_change:
            tell()
        if self.captures is not None and not self._has_timer:
            self._has_timer = True
            stacks.offer(library)
            library.tfprof_start_timer(self._on_timer)
            # The timer's thread detaches, as atexit would drop a signal handler's exception.
            atexit.register(library.tfprof_finish_timer)

    def detach(self) -> None:
        with self.lock:
            captures = self.captures
            if captures:
                with guard.suppress(Exception):
                    captures.note_fatal_error()
                with guard.suppress(Exception):
                    captures.stop()
                captures.library.tfprof_detach()
            self.captures, self._level = None, AttachLevel.TRAINING

    def step_back(self) -> None:
        """Works as `detach`, but a later claim is heard."""
        with self.lock:
            self.detach()
            self._level = AttachLevel.NONE

    def _give_up(self, error: Exception) -> None:
        if self._has_given_up:
            return
        self._has_given_up = True
        message = (
            f"profiling stopped after an error in its Python hooks: {error!r}. Training is not "
            "affected. Check that docs/supported.md lists your framework's version, and that "
            "TMPDIR is writable."
        )
        with guard.suppress(Exception):
            self.claim(AttachLevel.TRAINING)  # Through the agent, the job says it only once.
        captures = self.captures
        if captures:
            captures.library.tfprof_report_stop(native.text(message))
        else:
            print(f"tfprof: {message}", file=sys.stderr)
        self.detach()
