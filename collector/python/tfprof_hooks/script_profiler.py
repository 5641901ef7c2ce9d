"""Keeps a script's own calls to TensorFlow's profiler working, by getting out of their way."""

from __future__ import annotations

import functools
from typing import Any

from .rank import never_raises, this_rank

_set_script_profiling = never_raises(this_rank.set_script_profiling)


def hook(profiler: Any) -> None:
    original_start, original_stop = profiler.start, profiler.stop

    def follow_session() -> None:
        # Either call can fail, so only the module knows whether a session is running.
        _set_script_profiling(getattr(profiler, "_profiler", None) is not None)

    @functools.wraps(original_start)
    def start(*args: Any, **kwargs: Any) -> Any:
        _set_script_profiling(True)
        try:
            return original_start(*args, **kwargs)
        finally:
            follow_session()

    @functools.wraps(original_stop)
    def stop(*args: Any, **kwargs: Any) -> Any:
        # A stop with no start must fail as it always does, not end our session.
        _set_script_profiling(True)
        try:
            return original_stop(*args, **kwargs)
        finally:
            follow_session()

    profiler.start, profiler.stop = start, stop
    profiler.start.tfprof_original = original_start
    profiler.stop.tfprof_original = original_stop
