"""The fast and the public path to TensorFlow's host events."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from . import native
from .capture import Capture

# The releases whose private recorder has the layout in collector/tensorflow/recorder.h.
FAST_PATH_RELEASES = ("2.19", "2.20", "2.21", "2.22")

# The public profiler holds about 1 kB an event until it is stopped.
_ROTATION_SECONDS = 0.25


class FastCapture(Capture):
    """The injected library drains TensorFlow's recorder."""

    path = "fast"

    def __init__(self) -> None:
        self._trace: Any = sys.modules["tensorflow.python.profiler.trace"]

    def start(self) -> None:
        self._enable_annotations(True)

    def stop(self) -> None:
        self._enable_annotations(False)

    def _enable_annotations(self, enabled: bool) -> None:
        # From 2.21 this is a function that asks the recorder.
        if isinstance(self._trace.enabled, bool):
            self._trace.enabled = enabled


class PublicCapture(Capture):
    """Runs TensorFlow's own profiler for a few steps at a time, and hands over its files."""

    path = "public"

    def __init__(self, library: native.Library) -> None:
        profiler: Any = sys.modules["tensorflow.python.profiler.profiler_v2"]
        self._library = library
        # Past the wrappers that watch for the script's own calls.
        self._start = getattr(profiler.start, "tfprof_original", profiler.start)
        self._stop = getattr(profiler.stop, "tfprof_original", profiler.stop)
        self._options = profiler.ProfilerOptions(
            host_tracer_level=library.tfprof_host_tracer_level(),
            python_tracer_level=0,
            device_tracer_level=0,
        )
        self._profiler = profiler
        self._folder = ""
        self._started_ns = 0
        self._restart_at = 0.0

    def start(self) -> None:
        self._folder = tempfile.mkdtemp(prefix="tfprof-")
        self._started_ns = time.time_ns()
        try:
            self._start(self._folder, self._options)
        except Exception:
            shutil.rmtree(self._folder, ignore_errors=True)
            # A refused start leaves its session behind, which would refuse the script's too.
            self._profiler._profiler = None
            raise
        self._restart_at = time.monotonic() + _ROTATION_SECONDS

    def stop(self) -> None:
        try:
            self._stop()
            for file in Path(self._folder).rglob("*.xplane.pb"):
                with file.open("rb") as opened:
                    self._library.tfprof_submit_capture_file(opened.fileno(), self._started_ns)
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    def wants_restart(self) -> bool:
        return time.monotonic() >= self._restart_at


def _try_fast_path(library: native.Library, tensorflow: Any) -> str | None:
    """Returns why it cannot be used, or None once it is."""
    if ".".join(tensorflow.__version__.split(".")[:2]) not in FAST_PATH_RELEASES:
        return "has not been tested with the fast capture path"
    path = Path(tensorflow.__file__).parent / "libtensorflow_framework.so.2"
    if not library.tfprof_use_tensorflow_recorder(os.fsencode(path)):
        return "failed the self-test of the fast capture path"
    return None


def choose(library: native.Library) -> Capture:
    tensorflow = sys.modules["tensorflow"]
    framework = f"tensorflow {tensorflow.__version__}"
    capture: Capture
    if library.tfprof_public_capture_only():
        capture = PublicCapture(library)
    elif problem := _try_fast_path(library, tensorflow):
        library.tfprof_notice(
            native.text(
                f"{framework} {problem}, so its public profiler is used, which pauses training "
                f"between steps. For less overhead, use a PyPI build of {FAST_PATH_RELEASES[0]} "
                f"to {FAST_PATH_RELEASES[-1]}."
            )
        )
        capture = PublicCapture(library)
    else:
        capture = FastCapture()
    capture.framework = framework
    return capture
