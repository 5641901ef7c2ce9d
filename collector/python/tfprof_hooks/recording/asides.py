"""Finds the evaluation and the checkpoints in each step's span, which are no part of the step.

Much looks like evaluation and is not, such as a teacher's forward pass. What tells them apart is
that evaluation is left out of most steps, or comes after the update. So a span is only noted
here, and is judged when its step ends.
"""

from __future__ import annotations

import enum
import re
import time
from _thread import get_ident
from collections.abc import Callable, Hashable

from tfprof_hooks.interpreter import native, positions
from tfprof_hooks.recording.framework import Capture

# The numbers are those of AsideKind in proto/layouts/event_kind.h.
_NONE, EVALUATION, CHECKPOINT = range(3)
EVALUATION_NAME = re.compile(
    r"_*(run_|do_|maybe_)?(eval|evaluat\w+|val|valid|validat\w+|test|testing|estimate_loss)(_\w*)?"
)
# What happens in so many steps in a row is not looked at again.
_STEPS_TO_ROUTINE = 3
_MOST_REPEATS = 64


class Sign(enum.IntEnum):
    """How much is known of a span."""

    # The model ran without learning. Nothing was looked for before the window.
    IN_WINDOWS = 0
    # The model ran without learning.
    WEAK = 1
    # The script has named it an evaluation, or has put the model in that mode.
    STRONG = 2
    # A framework or a trainer says so.
    SURE = 3


class Span:
    """What one key has covered in a step. For an evaluation's batches, that includes the gaps."""

    def __init__(self, kind: int, key: Hashable, sign: Sign, start_ns: int) -> None:
        self.kind, self.key, self.sign = kind, key, sign
        self.start_ns = self.end_ns = start_ns
        self.site: positions.Site = ()
        # True if the span began with a pass over a data set, and so lasts until the next.
        self.is_an_epoch = False
        # Unless 0, when the model's latest pass in this span ended. What follows that is not its.
        self.last_pass_ns = 0
        # Later calls with this key, if the time between them is not theirs.
        self.repeats: list[Span] = []


def _apart(spans: list[Span]) -> list[tuple[int, int, int]]:
    """Returns kinds, starts and ends that do not overlap. A checkpoint can be in an evaluation."""
    edges = sorted({edge for span in spans for edge in (span.start_ns, span.end_ns)})
    pieces: list[tuple[int, int, int]] = []
    for start_ns, end_ns in zip(edges, edges[1:]):
        kind = max((s.kind for s in spans if s.start_ns <= start_ns < s.end_ns), default=_NONE)
        if pieces and pieces[-1][0] == kind:
            start_ns = pieces.pop()[1]
        pieces.append((kind, start_ns, end_ns))
    return [piece for piece in pieces if piece[0] != _NONE]


def _report(spans: list[Span]) -> None:
    for kind, start_ns, end_ns in _apart(spans):
        # Only then can the library tell how long ago the last of its kind was.
        is_always_seen = kind == CHECKPOINT or any(
            span.sign > Sign.IN_WINDOWS
            and 2 * (min(span.end_ns, end_ns) - max(span.start_ns, start_ns)) >= end_ns - start_ns
            for span in spans
        )
        native.load().tfprof_add_aside(kind, start_ns, end_ns, is_always_seen)


class Asides(Capture):
    def __init__(self) -> None:
        # Only the training thread's time is a step's.
        self.thread = 0
        # If steps need not be training, nothing that each of them does is an aside.
        self.steps_train = True
        # Where the update is that ends a step, if that is known.
        self.update_site: positions.Site = ()
        # True if the step's end has something to judge.
        self.is_pending = True
        self.open: list[Span] = []
        self.routine: set[Hashable] = set()
        # These are called when their key turns out to be routine.
        self.on_routine: dict[Hashable, Callable[[], None]] = {}
        self._noted: dict[Hashable, Span] = {}
        self._undecided: list[Span] = []
        # For the keys of the step before: in how many steps in a row they have been.
        self._streaks: dict[Hashable, int] = {}
        # Spans with a sign below this have no step before them to be compared with.
        self._comparable_from = Sign.SURE
        self._window = 0
        # When the latest pass over a data set began, if that was in this step.
        self._epoch_ns = 0

    def start(self) -> None:
        window = native.load().tfprof_recording_window()
        if window != self._window:
            self._window, self.is_pending = window, True
            self._comparable_from = max(self._comparable_from, Sign.WEAK)

    def is_sure(self) -> bool:
        return any(span.sign == Sign.SURE for span in self.open)

    def enter(self, kind: int, key: Hashable, sign: Sign) -> Span | None:
        """Unless the result is None, `leave` should follow."""
        if key in self.routine or get_ident() != self.thread:
            return None
        span = Span(kind, key, sign, time.time_ns())
        if sign == Sign.STRONG and key not in self._noted:
            span.site = positions.site()
        self.open.append(span)
        self._show(kind)
        return span

    def leave(self, span: Span, _: bool = True) -> None:
        """Also ends the spans that have been entered since."""
        while span in self.open:
            self._note(self.open.pop())
        self._show(self.open[-1].kind if self.open else _NONE)

    def note_inference(self, key: Hashable, sign: Sign, start_ns: int) -> None:
        """The model has run without learning, from then until now."""
        if key not in self.routine and get_ident() == self.thread:
            span = Span(EVALUATION, key, sign, self._epoch_ns or start_ns)
            span.is_an_epoch = bool(self._epoch_ns)
            self._note(span)
            self._show(EVALUATION)

    def note_epoch(self) -> None:
        """A pass over a data set starts, for training or for an evaluation."""
        if get_ident() == self.thread:
            self._epoch_ns, self.is_pending = time.time_ns(), True
            # A span that the script has marked, or a checkpoint, shows a nearer end.
            has_end = any(span.sign >= Sign.STRONG for span in self._noted.values())
            for span in self._noted.values():
                if span.is_an_epoch and not has_end:
                    span.end_ns = self._epoch_ns
                span.is_an_epoch = False

    def note_progress(self) -> None:
        if self.open:
            self._show(self.open[-1].kind)

    def end_step(self) -> None:
        """Must precede the library's own end of the step."""
        noted, self._noted, self._epoch_ns = self._noted, {}, 0
        # What has a step's end in it is the training itself.
        for span in self.open:
            self._retire(span.key)
        self.open = []
        found = [span for span in self._undecided if span.key not in noted]
        self._undecided = []
        self._streaks = {key: self._streaks.get(key, 0) + 1 for key in noted}
        for key, span in noted.items():
            if self._may_recur(span):
                found.append(span)
            elif self._streaks[key] >= _STEPS_TO_ROUTINE:
                self._retire(key)
            elif self._streaks[key] == 1:
                is_comparable = min(span.sign, Sign.STRONG) >= self._comparable_from
                (found if is_comparable else self._undecided).append(span)
        self._comparable_from = Sign.IN_WINDOWS
        if found:
            _report([each for span in found for each in (span, *span.repeats)])
        self._show(_NONE)
        self.is_pending = bool(noted)

    def _may_recur(self, span: Span) -> bool:
        """What comes after the update cannot be for the update."""
        if span.sign == Sign.STRONG:
            return positions.comes_after(span.site, self.update_site)
        return span.sign == Sign.SURE and self.steps_train

    def _note(self, span: Span) -> None:
        first = self._noted.setdefault(span.key, span)
        is_whole = span.kind == CHECKPOINT or span.sign == Sign.SURE
        if is_whole and first is not span and len(first.repeats) < _MOST_REPEATS:
            first.repeats.append(span)
        (first.repeats[-1] if first.repeats else first).end_ns = span.last_pass_ns or time.time_ns()

    def _show(self, kind: int) -> None:
        self.is_pending = True
        native.load().tfprof_show_aside(kind)

    def _retire(self, key: Hashable) -> None:
        self.routine.add(key)
        forget = self.on_routine.pop(key, None)
        if forget:
            forget()
