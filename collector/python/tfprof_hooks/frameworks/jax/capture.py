"""The fast and the public path to JAX's host events, and the programs that it has compiled."""

from __future__ import annotations

import sys
import tempfile
import time
from typing import Any

from tfprof_hooks.frameworks import layer_scopes, releases, xla_sessions
from tfprof_hooks.frameworks.jax import compiling, device_tracer, live_arrays
from tfprof_hooks.interpreter import guard, native
from tfprof_hooks.recording import restarts
from tfprof_hooks.recording.framework import NO_LIMIT, Capture

_library = native.load()


def submit(space: bytes, started_ns: int) -> None:
    try:
        with native.memory_file(space) as file:
            _library.tfprof_submit_capture_file(file.fileno(), started_ns)
    except OSError as error:
        if guard.is_from_signal_handler(error):
            raise
        _library.tfprof_report_gap(
            native.text(f"JAX's events are missing: {error.strerror}. Raise that `ulimit`.")
        )


def _finish(session: Any, started_ns: int) -> None:
    if hasattr(session, "stop"):
        submit(session.stop(), started_ns)
        return
    # The early releases of 0.4 can only write files.
    with tempfile.TemporaryDirectory(prefix="tfprof-") as folder:
        session.stop_and_export(folder)
        xla_sessions.submit_files(folder, started_ns)


def _has_harmless_sessions(profiler: Any) -> bool:
    """XLA's own GPU tracer would fight ours for CUPTI, and may crash the job when it stops."""
    backends = getattr(sys.modules["jax._src.xla_bridge"], "_backends", {})
    return device_tracer.turn_off(profiler.ProfileOptions()) or set(backends) <= {"cpu"}


class JaxCapture(Capture):
    """The injected library drains jaxlib's recorder."""

    path = "fast"
    # While this is set, the script's session records for us.
    script_is_profiling = False

    def __init__(self, profiler: Any) -> None:
        self._profiler = profiler
        self._census = live_arrays.LiveArrays()
        # The open window, and the window that has all programs compiled so far.
        self._window = self._window_with_programs = 0
        compiling.on_compiled[:] = [self._on_compiled]

    def _on_compiled(self) -> None:
        self._window_with_programs = 0
        layer_scopes.submit()

    def _new_session(self, level: int, traces_gpu: bool = False) -> Any:
        """A session at level 0 has only the programs, which can take far longer than events."""
        options = self._profiler.ProfileOptions()
        options.python_tracer_level = 0
        options.host_tracer_level = level
        options.enable_hlo_proto = level == 0
        if not traces_gpu:
            device_tracer.turn_off(options)
        return self._profiler.ProfilerSession(options)

    def start(self) -> None:
        window = _library.tfprof_recording_window()
        # A look-back keeps no programs.
        self._window = 0 if self.script_is_profiling or restarts.is_look_back(window) else window
        layer_scopes.submit()
        self._census.take()

    def note_step(self) -> None:
        self._census.take_if_due()

    def quiet_limits(self) -> tuple[int, int]:
        return NO_LIMIT, self._census.due_ns

    def count_memory(self) -> None:
        self._census.take()

    def stop(self) -> None:
        self._census.take()
        if self._window not in (0, self._window_with_programs) and _has_harmless_sessions(
            self._profiler
        ):
            self._window_with_programs = self._window
            _finish(self._new_session(level=0), time.time_ns())

    def settle(self) -> None:
        """Work ends well after the call that dispatched it."""
        for array in sys.modules["jax"].live_arrays():
            # The array may have been donated, or hold an error that is the script's to get.
            with guard.suppress(RuntimeError, ValueError):
                array.block_until_ready()
        _library.tfprof_note_awaited_work()


class PublicCapture(JaxCapture):
    """Runs JAX's own profiler during a window."""

    path = "public"
    _session: Any = None

    def __init__(self, profiler: Any, traces_gpu: bool = False) -> None:
        super().__init__(profiler)
        self._traces_gpu = traces_gpu

    def start(self) -> None:
        super().start()
        may_run = self._traces_gpu or _has_harmless_sessions(self._profiler)
        if may_run and not self.script_is_profiling:
            self._started_ns = time.time_ns()
            self._session = self._new_session(_library.tfprof_host_tracer_level(), self._traces_gpu)
            xla_sessions.mark_clock(self._profiler.TraceMe)
            self.plan_restart()

    def stop(self) -> None:
        if self._session is not None:
            session, self._session, self.growth = self._session, None, None
            _finish(session, self._started_ns)
        super().stop()


def place_of_profiler() -> tuple[Any, str]:
    """Returns the module through which JAX reaches its compiled profiler, and the name there."""
    module = sys.modules["jax._src.profiler"]
    if hasattr(module, "_profiler") or not hasattr(module, "xla_client"):
        return module, "_profiler"
    return module.xla_client, "profiler"


def choose(jax: Any) -> tuple[Capture, str]:
    profiler = getattr(*place_of_profiler(), None)
    if not hasattr(profiler, "ProfileOptions") or not hasattr(jax, "live_arrays"):
        return (
            Capture(),
            "lacks the profiler that tfprof needs, so only steps are marked. Use a newer release.",
        )
    if _library.tfprof_leaves_gpu_to_framework():
        return PublicCapture(profiler, traces_gpu=True), ""
    if not _has_harmless_sessions(profiler):
        _library.tfprof_notice(
            b"JAX's profiler cannot be kept off the GPU in this release, so tfprof does without "
            b"it, and host events or compiled programs are missing. Use a release that "
            b"docs/supported.md lists."
        )
    if _library.tfprof_public_capture_only():
        return PublicCapture(profiler), ""
    _library.tfprof_lend_jax_recorder(JaxCapture.script_is_profiling)
    is_tested = releases.of(sys.modules["jaxlib.version"].__version__) in releases.JAXLIB
    if is_tested and _library.tfprof_use_jax_recorder():
        return JaxCapture(profiler), ""
    return PublicCapture(profiler), releases.public_path_remark(is_tested, releases.JAXLIB)
