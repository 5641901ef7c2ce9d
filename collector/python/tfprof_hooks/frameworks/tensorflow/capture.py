"""The fast and the public path to TensorFlow's host events."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tfprof_hooks.frameworks import layer_scopes, releases, xla_sessions
from tfprof_hooks.frameworks.layer_tree import tree
from tfprof_hooks.frameworks.tensorflow import FRAMEWORK, eager_layers, step_graph
from tfprof_hooks.frameworks.tensorflow.eager_tensors import EagerTensors
from tfprof_hooks.interpreter import guard, native
from tfprof_hooks.recording import restarts
from tfprof_hooks.recording.framework import NO_LIMIT, Capture
from tfprof_hooks.recording.rank import this_rank

# These releases' recorder can crash the process, on either path. RepairRecorder has the details.
_RELEASES_TO_REPAIR = ("2.18", "2.19", "2.20", "2.21")
# Below this level, TensorFlow records neither input nor collectives.
_LEAST_LEVEL = 2
_library = native.load()


class _Level(int):
    """TensorFlow 2.20 to 2.22 turn each option into a bool if they can, and then drop it.

    Those releases would then trace the host at level 2, and start XLA's own GPU tracer.
    """

    def __bool__(self) -> bool:
        raise TypeError("a level is no truth value")


class _Session:
    """A session of our own leaves the state of `tf.profiler.experimental` to the script."""

    def __init__(self, host_tracer_level: int, traces_gpu: bool = False) -> None:
        self._folder = tempfile.mkdtemp(prefix="tfprof-")
        self._started_ns = time.time_ns()
        options = {
            "host_tracer_level": _Level(host_tracer_level),
            "python_tracer_level": _Level(0),
            "device_tracer_level": _Level(traces_gpu),
        }
        profiler = sys.modules["tensorflow.python.profiler.profiler_v2"]
        try:
            self._session = profiler._pywrap_profiler.ProfilerSession()
            self._session.start(self._folder, options)
        except BaseException:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise
        xla_sessions.mark_clock(sys.modules["tensorflow.python.profiler.trace"].Trace)

    def submit(self) -> None:
        try:
            self._session.export_to_tb()
            xla_sessions.submit_files(self._folder, self._started_ns)
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)


def _describe_model() -> None:
    step_graph.submit()
    tree.start_window()
    layer_scopes.submit()
    eager_layers.start()


def _count_compiled_functions() -> int:
    functions = sys.modules.get("tensorflow.python.eager.polymorphic_function.polymorphic_function")
    counter = getattr(functions, "_tf_function_counter", None)
    return 0 if counter is None else int(counter.get_cell("1").value())


def _wait_for_gpus() -> None:
    """TensorFlow's GPU tracer drops the work that has not ended when it stops."""
    tf: Any = sys.modules["tensorflow"]
    # Listing the devices would start them.
    if FRAMEWORK.is_in_use(False):
        for gpu in tf.config.list_logical_devices("GPU"):
            with guard.suppress(tf.errors.OpError), tf.init_scope(), tf.device(gpu.name):
                tf.add(0.0, 0.0).numpy()


class _TensorFlowCapture(Capture):
    def __init__(self) -> None:
        self._tensors = EagerTensors()

    def look_ahead(self) -> None:
        step_graph.submit()
        tree.start_window()
        layer_scopes.submit_ahead()

    def start(self) -> None:
        _describe_model()
        self._tensors.start()

    def note_step(self) -> None:
        self._tensors.take_if_due()

    def quiet_limits(self) -> tuple[int, int]:
        return NO_LIMIT, self._tensors.due_ns

    def count_memory(self) -> None:
        self._tensors.take()

    def stop(self) -> None:
        eager_layers.stop()
        self._tensors.take()
        self._tensors.stop()


class FastCapture(_TensorFlowCapture):
    """The injected library drains TensorFlow's recorder."""

    path = "fast"

    def __init__(self) -> None:
        super().__init__()
        self._trace: Any = sys.modules["tensorflow.python.profiler.trace"]
        self._own_switch = self._trace.enabled
        self._window = 0
        # The window that has XLA's programs, and how many functions had been compiled by then.
        self._submitted = (0, 0)

    def start(self) -> None:
        # The script's Trace annotations look at this switch, which only TensorFlow's own start
        # sets. From 2.20 the switch is a function.
        self._trace.enabled = True.__bool__ if callable(self._own_switch) else True
        window = _library.tfprof_recording_window()
        # A look-back keeps no programs.
        self._window = 0 if restarts.is_look_back(window) else window
        super().start()

    def stop(self) -> None:
        self._trace.enabled = self._own_switch
        super().stop()
        self._submit_programs()

    def _submit_programs(self) -> None:
        """Only XLA's programs have its ops' shapes, and their layers on a CPU or in a graph."""
        due = (self._window, _count_compiled_functions())
        if all(due) and due != self._submitted:
            self._submitted = due
            # A session at level 0 has only the programs, and the profile can do without them.
            with guard.suppress(OSError, sys.modules["tensorflow"].errors.OpError):
                _Session(0).submit()


class PublicCapture(_TensorFlowCapture):
    """Runs TensorFlow's own profiler during a window, and hands over its files."""

    path = "public"

    def __init__(self, traces_gpu: bool = False) -> None:
        super().__init__()
        self._traces_gpu = traces_gpu

    def start(self) -> None:
        level = max(_library.tfprof_host_tracer_level(), _LEAST_LEVEL)
        self._session: Any = _Session(level, self._traces_gpu)
        super().start()
        self.plan_restart()

    def stop(self) -> None:
        super().stop()
        if self._traces_gpu:
            _wait_for_gpus()
        session, self._session = self._session, None
        session.submit()


def _has_onednn() -> bool:
    """With oneDNN, TensorFlow records the CPU's larger allocations itself."""
    for name in ("tensorflow.python.util._pywrap_util_port", "tensorflow.python._pywrap_util_port"):
        if hasattr(sys.modules.get(name), "IsMklEnabled"):
            return bool(sys.modules[name].IsMklEnabled())
    return True


def choose(tensorflow: Any) -> tuple[Capture, str]:
    release = releases.of(tensorflow.__version__)
    path = os.fsencode(Path(str(tensorflow.__file__)).with_name("libtensorflow_framework.so.2"))
    is_safe = release not in _RELEASES_TO_REPAIR or _library.tfprof_repair_tensorflow_recorder(path)
    if not _has_onednn():
        _library.tfprof_follow_tensorflow_memory(path)
    if release in releases.TENSORFLOW and not _library.tfprof_public_capture_only():
        _library.tfprof_follow_tensorflow_products(path)
    traces_gpu = this_rank.leaves_gpu_to(FRAMEWORK)
    if _library.tfprof_public_capture_only() or (traces_gpu and is_safe):
        return PublicCapture(traces_gpu), ""
    if not is_safe:
        return Capture(), (
            "has a recorder that can crash the job, and this build of it cannot be repaired, so "
            "only steps are marked. Use 2.22, or set `capture: public` to take that risk."
        )
    is_tested = release in releases.TENSORFLOW
    if is_tested and _library.tfprof_use_tensorflow_recorder(path):
        return FastCapture(), ""
    return PublicCapture(), releases.public_path_remark(is_tested, releases.TENSORFLOW)
