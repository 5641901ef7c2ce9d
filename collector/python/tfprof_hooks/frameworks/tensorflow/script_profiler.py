"""Makes a script's use of TensorFlow's profiler a window of tfprof's, or gets out of its way."""

from __future__ import annotations

import os
import sys
import time
from typing import Any

from tfprof_hooks.frameworks.tensorflow import FRAMEWORK
from tfprof_hooks.interpreter import guard, interception
from tfprof_hooks.recording.profiler_requests import SCRIPT_PROFILER_GAP, requests


class _AdoptedSession:
    """Takes the place of TensorFlow's compiled session."""

    def start(self, logdir: str | bytes, _options: object) -> None:
        self._logdir = os.fsdecode(logdir)

    def export_to_tb(self) -> None:
        """The script may read the files as soon as this returns."""
        if not self._logdir:
            return
        name = time.strftime("%Y_%m_%d_%H_%M_%S")
        folder = os.path.abspath(os.path.join(self._logdir, "plugins", "profile", name))
        # This raises the errors that TensorFlow's own export would.
        sys.modules["tensorflow"].io.gfile.makedirs(folder)
        guard.never_raises(requests.write_run)(folder)
        if not os.listdir(folder):
            # An empty file is an XSpace without events.
            open(os.path.join(folder, f"{os.uname().nodename}.xplane.pb"), "ab").close()


def _is_local(logdir: object) -> bool:
    """The agent cannot write to a bucket, and TensorFlow refuses anything but text."""
    return isinstance(logdir, (str, bytes)) and "://" not in os.fsdecode(logdir)


def _can_be_served(options: object) -> bool:
    """Only TensorFlow's own profiler traces Python's calls, or starts after a delay."""
    return not any(getattr(options, name, None) for name in ("python_tracer_level", "delay_ms"))


class _Hooks:
    def __init__(self, profiler: Any) -> None:
        self._profiler = profiler
        self._overlay: interception.Overlay | None = None
        self._has_window = self._has_yielded = False

    def enter_start(
        self, logdir: object = None, options: object = None, *_: object, **__: object
    ) -> bool | None:
        if self._profiler._profiler is not None:
            return None  # A profiler is running, so `start` is about to raise.
        if not requests.keeps_script_profiler and _is_local(logdir) and _can_be_served(options):
            # A start with no folder is the warm-up of Keras's TensorBoard callback.
            self._has_window = bool(logdir) and requests.request_window(True, FRAMEWORK)
            if self._has_window or not logdir:
                self._overlay = interception.Overlay(
                    self._profiler, "_pywrap_profiler", ProfilerSession=_AdoptedSession
                )
                return True
        self._has_yielded = True
        requests.yield_to_profiler(SCRIPT_PROFILER_GAP)
        return True

    def leave(self, *_: object) -> None:
        if self._overlay is not None:
            self._overlay.remove()
            self._overlay = None
        # Both `start` and `stop` can fail, so only the module knows whether a session is running.
        if self._profiler._profiler is not None:
            return
        if self._has_window:
            requests.request_window(False, FRAMEWORK)
        if self._has_yielded:
            requests.yield_to_profiler(None)
        self._has_window = self._has_yielded = False


def hook(profiler: Any) -> None:
    hooks = _Hooks(profiler)
    interception.around(profiler.start, hooks.enter_start, hooks.leave, with_keywords=True)
    interception.around(profiler.stop, lambda *_: True, hooks.leave)
