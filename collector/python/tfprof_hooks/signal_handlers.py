"""Python runs a signal handler inside whatever code is active, tfprof's included."""

from __future__ import annotations

import signal
import traceback
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from . import start_real_thread


def start_deaf_thread(function: Callable[..., object], *arguments: object) -> None:
    """It never takes a signal that the script has blocked, which could end the process."""
    own = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        # Not by threading, whose list of threads is the script's.
        start_real_thread(function, arguments)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, own)


def _code_of(handler: Any) -> CodeType | None:
    function = getattr(handler, "func", handler)  # Of a functools.partial.
    return getattr(function, "__code__", None)


def _was_given(callee: FrameType, caller: FrameType) -> bool:
    """A handler gets the frame that it interrupts as an argument."""
    return any(
        value is caller or (isinstance(value, tuple) and any(item is caller for item in value))
        for value in callee.f_locals.values()
    )


def raised(error: BaseException) -> bool:
    """Whether a handler raised it, so that it is the script's to catch and not ours."""
    # Either sign can be missing: a handler may uninstall itself, or delete its arguments.
    installed = {_code_of(signal.getsignal(number)) for number in signal.valid_signals()}
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(
        callee.f_code in installed or _was_given(callee, caller)
        for caller, callee in zip(frames, frames[1:])
    )
