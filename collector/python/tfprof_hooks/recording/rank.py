"""Passes this process's steps to the library, and starts and stops the captures between them."""

from __future__ import annotations

import time
from _thread import RLock, get_ident
from collections.abc import Callable

from tfprof_hooks.interpreter import guard, native
from tfprof_hooks.interpreter.forks import reset_in_forked_children
from tfprof_hooks.recording.asides import Asides
from tfprof_hooks.recording.attachment import AttachLevel, Attachment
from tfprof_hooks.recording.capture_set import CaptureSet
from tfprof_hooks.recording.framework import NO_LIMIT, Framework
from tfprof_hooks.recording.input_setup import InputSetup
from tfprof_hooks.recording.input_waits import InputWaits

# The numbers are those of TimerEvent in collector/c_api.h.
_EDGE, _EXIT = 2, 3


class Rank:
    def __init__(self) -> None:
        self.attachment = Attachment(self._on_timer)
        # The framework that trains, or None for all that are in use.
        self.trainer: Framework | None = None
        # True while a step is under way.
        self.training = False
        # True if the captures must restart at the end of this step.
        self.wants_restart = False
        # Has the next step end in the hooks. It has no Python code, and takes any arguments.
        self.interrupt_routine = native.load().tfprof_new_routine_interrupter()
        # True while the script asks for a window.
        self.window_is_wanted = False
        # While another profiler runs, this text says why events are missing.
        self.other_profiler: bytes | None = None
        self.asides = Asides()
        self.input_waits = InputWaits(self.asides)
        self.input_setup = InputSetup()
        self.attachment.in_every_window += [self.asides, self.input_waits, self.input_setup]
        # These look for what the script has imported or defined. The first are called as training
        # or a window starts, and both as the first step ends.
        self.on_start: list[Callable[[], None]] = []
        self.on_first_step: list[Callable[[], None]] = []
        self.has_ended_a_step = False
        reset_in_forked_children(self, training=False, window_is_wanted=False)
        reset_in_forked_children(self.asides, thread=0)
        self.attachment.on_change.append(lambda: setattr(self, "training", False))
        guard.on_interruption.append(self._note_interruption)

    @property
    def lock(self) -> RLock:
        return self.attachment.lock

    def start_training(
        self, trainer: Framework | None, count: int = 1, level: AttachLevel = AttachLevel.TRAINING
    ) -> None:
        """An execution of `count` steps starts now."""
        with self.lock:
            self.attachment.claim(level)
            self.trainer, self.training = trainer, True
            self._start_step(count)

    def confirm_training(self, trainer: Framework | None, step_source: str) -> None:
        """Works as `start_training`, but a step that is under way goes on."""
        with self.lock:
            self.attachment.claim(AttachLevel.TRAINING)
            self.trainer = trainer
            captures = self.attachment.captures
            if captures:
                self.asides.thread = get_ident()
                captures.library.tfprof_describe_steps(native.text(step_source))
                self.start_due_captures()
            if not self.training:
                self.start_training(trainer)

    def stop_training(self) -> None:
        """A window by steps stays open for the next training, but records nothing until then."""
        with self.lock:
            self.training = False
            captures = self.attachment.captures
            if captures:
                captures.stop()
                self._set_paused(captures.library)
                self.start_due_captures()

    def end_step(self, count: int, next_count: int) -> None:
        captures = self.attachment.captures
        if captures is None:
            return
        if self.asides.is_pending:
            self._end_asides(captures)
        restart = self.wants_restart
        if captures.running:
            captures.note_step()
            restart = restart or captures.wants_restart()
            self.input_waits.step_end_ns = time.time_ns()
        if captures.library.tfprof_step_end(count, next_count) or restart:
            self.pass_edge(next_count)

    def ask_for_restart(self) -> None:
        self.wants_restart = True
        self.interrupt_routine()

    def pass_edge(self, next_count: int) -> None:
        """Something must start or stop ahead of the next execution."""
        with self.lock:
            self._start_step(next_count)

    def routine_limits(self) -> tuple[int, int]:
        """Returns for how many steps, and in a window how long, `end_step` has nothing to add."""
        captures = self.attachment.captures
        if captures is None or self.asides.is_pending or self.wants_restart or not self.training:
            return 0, 0
        return captures.quiet_limits() if captures.running else (NO_LIMIT, 0)

    def note_routine_steps(self, steps: int, step_end_ns: int) -> None:
        """The library has ended so many steps by itself. The time is 0 outside windows."""
        if step_end_ns:
            self.input_waits.step_end_ns = step_end_ns
            self.input_setup.note_routine_steps(steps)

    def number_step(self, trainer_step: int) -> None:
        """Gives the trainer's own number for the step that is under way."""
        captures = self.attachment.captures
        if captures and trainer_step >= 0:
            captures.library.tfprof_number_step(trainer_step)

    def end_earlier_step(self, wall_ns: int, next_is_over: bool) -> None:
        """Ends a step that only a later one has shown to be one."""
        captures = self.attachment.captures
        if captures is None or not captures.library.tfprof_step_ended_at(wall_ns):
            return
        library = captures.library
        with self.lock:
            was_recording = library.tfprof_recording_window()
            self._start_step(1)
            if next_is_over and library.tfprof_recording_window() != was_recording:
                library.tfprof_report_gap(
                    b"the first step is empty, because tfprof did not know yet where this script's "
                    b"steps end. Choose later steps, or call tfprof.step() at the end of each step."
                )

    def restart_count(self) -> bool:
        """Forgets the steps so far. Returns False if a window has used them."""
        captures = self.attachment.captures
        return captures is None or bool(captures.library.tfprof_restart_count())

    def begin_epoch(self) -> None:
        """The step that is under way is slow for a known reason, and must set off no look-back."""
        self.asides.note_epoch()
        captures = self.attachment.captures
        if captures:
            captures.library.tfprof_excuse_step()

    def leaves_gpu_to(self, framework: Framework) -> bool:
        """The GPU is not a framework's to trace if that only feeds another."""
        may_train = self.trainer in (None, framework)
        return may_train and bool(native.load().tfprof_leaves_gpu_to_framework())

    def choose_captures(self, captures: CaptureSet) -> None:
        # A self-test would disturb the script's profiler.
        if not self.other_profiler:
            captures.choose(self.trainer)

    def start_due_captures(self) -> None:
        captures = self.attachment.captures
        if captures:
            self.choose_captures(captures)
            if captures.library.tfprof_recording_window():
                captures.start()

    def _end_asides(self, captures: CaptureSet) -> None:
        """The first step always comes here."""
        if not self.has_ended_a_step:
            self.has_ended_a_step = True
            for look in (*self.on_start, *self.on_first_step):
                look()
            if not captures.running:
                captures.look_ahead()
        self.asides.end_step()

    def _set_paused(self, library: native.Library) -> None:
        if not self.other_profiler:
            library.tfprof_set_paused(not self.training)

    def _look_around(self, captures: CaptureSet) -> None:
        self.choose_captures(captures)
        for look in self.on_start:
            look()

    def _start_step(self, count: int) -> None:
        captures = self.attachment.captures
        if captures is None:
            return
        library = captures.library
        self.wants_restart = False
        self.asides.thread = get_ident()
        # The wait for queued work is in no step, but the work itself must be recorded.
        captures.settle()
        # A window's end needs no look around, and only the library knows whether this is one.
        may_end = bool(captures.running)
        captures.stop()
        if not may_end:
            self._look_around(captures)
        self._set_paused(library)
        library.tfprof_set_script_request(self.window_is_wanted)
        # A loader's thread that took the GIL here would keep it for up to 5 ms.
        keeps_gil = library.tfprof_lacks_gpu_driver()
        start = library.tfprof_step_start_with_gil if keeps_gil else library.tfprof_step_start
        if not start(count):
            return
        if may_end:
            self._look_around(captures)
        if self.other_profiler:
            library.tfprof_report_gap(self.other_profiler)
            return
        captures.start()
        # Starting the captures is no part of the step.
        start(count)

    def _on_timer(self, event: int) -> None:
        if event == _EXIT:
            self.attachment.detach()
            return
        with self.lock:
            # Once the process has steps, its captures restart between those instead.
            captures = self.attachment.captures
            if captures and (
                event == _EDGE or (not self.has_ended_a_step and captures.wants_restart())
            ):
                captures.stop()
            if event == _EDGE:
                native.load().tfprof_finish_time_edge()
            self.start_due_captures()

    def _note_interruption(self) -> None:
        self.ask_for_restart()
        captures = self.attachment.captures
        if captures:
            captures.library.tfprof_report_gap(
                b"some events may be missing, as a signal handler raised an exception while "
                b"tfprof was at work. Profile steps that are not interrupted."
            )


this_rank = Rank()
