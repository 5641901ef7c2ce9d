"""Loads the injected library. collector/c_api.h describes its functions."""

from __future__ import annotations

import ctypes
import errno
import functools
import os
from ctypes import c_bool, c_char_p, c_int, c_int64, c_uint32, c_uint64, c_void_p, py_object
from typing import BinaryIO

Library = ctypes.PyDLL

_PATH = os.path.dirname(os.path.realpath(__file__)) + "/../../../libtfprof_collector.so"

_ARGUMENTS: dict[str, list[type]] = {
    "tfprof_claim": [c_int, c_uint32, c_uint32],
    "tfprof_repair_tensorflow_recorder": [c_char_p],
    "tfprof_use_tensorflow_recorder": [c_char_p],
    "tfprof_describe": [c_char_p, c_char_p],
    "tfprof_describe_steps": [c_char_p],
    "tfprof_step_start": [c_uint64],
    "tfprof_step_start_with_gil": [c_uint64],
    "tfprof_step_end": [c_uint64, c_uint64],
    "tfprof_begin_routine": [py_object],
    "tfprof_step_ended_at": [c_int64],
    "tfprof_number_step": [c_uint64],
    "tfprof_add_aside": [c_uint32, c_int64, c_int64, c_bool],
    "tfprof_add_input_wait": [c_char_p, c_int64, c_int64],
    "tfprof_watch_generators": [c_void_p, py_object],
    "tfprof_new_branch_filter": [py_object],
    "tfprof_submit_capture_file": [c_int, c_int64],
    "tfprof_submit_graph": [c_int],
    "tfprof_submit_layer_scopes": [c_int],
    "tfprof_notice": [c_char_p],
    "tfprof_report_stop": [c_char_p],
    "tfprof_report_gap": [c_char_p],
    "tfprof_add_compilation": [c_char_p, c_int64],
    "tfprof_new_tensor_callback": [py_object],
    "tfprof_adopt_torch_block": [c_int, c_void_p, c_int64, c_void_p, c_void_p],
    "tfprof_write_script_run": [c_char_p, c_int],
    "tfprof_start_timer": [py_object],
    "tfprof_use_hooks": [py_object, py_object, c_int],
    "tfprof_keep_original": [py_object, c_void_p],
    "tfprof_hide_hooks_from_compiler": [py_object],
    "tfprof_new_module_enter": [py_object],
    "tfprof_follow_modules": [py_object, py_object],
    "tfprof_follow_as_ops": [py_object],
    "tfprof_follow_as_backward": [py_object],
    "tfprof_follow_torch_group": [c_void_p, c_char_p, c_void_p, c_int, c_int, c_int],
    "tfprof_forget_torch_group": [c_void_p],
    "tfprof_add_exchange_wait": [c_char_p, c_int64],
    "tfprof_enter_layer": [c_void_p, c_void_p],
    "tfprof_enter_layer_backward": [c_void_p],
    "tfprof_leave_layer": [c_void_p],
}
_RESULTS: dict[str, type] = {
    "tfprof_keep_name": c_void_p,
    "tfprof_enter_layer": c_void_p,
    "tfprof_enter_layer_backward": c_void_p,
    "tfprof_current_layer": c_void_p,
    "tfprof_use_hooks": c_void_p,
    "tfprof_new_routine_interrupter": py_object,
    "tfprof_new_gc_callback": py_object,
    "tfprof_new_branch_filter": py_object,
    "tfprof_new_tensor_callback": py_object,
    "tfprof_new_module_enter": py_object,
    "tfprof_new_module_leave": py_object,
}
# These give up the GIL, as they wait for the agent, or for a thread or GPU work that may need it.
_WAIT = (
    "tfprof_step_start",
    "tfprof_release_recorders",
    "tfprof_lend_cupti",
    "tfprof_leaves_gpu_to_framework",
    "tfprof_write_script_run",
    "tfprof_finish_timer",
)


@functools.lru_cache(maxsize=None)
def load() -> Library:
    # PyDLL keeps the GIL. Giving it up in each step would let other threads cut in.
    library, without_gil = Library(_PATH), ctypes.CDLL(_PATH)
    vars(library)["tfprof_step_start_with_gil"] = library["tfprof_step_start"]
    for name in _WAIT:
        setattr(library, name, getattr(without_gil, name))
    for name, arguments in _ARGUMENTS.items():
        getattr(library, name).argtypes = arguments
    for name, result in _RESULTS.items():
        getattr(library, name).restype = result
    if not library.tfprof_find_python():
        raise OSError("this Python does not export CPython's C interface")
    return library


def memory_file(content: bytes) -> BinaryIO:
    """Close the result at once: a descriptor that is kept may become the script's."""
    # The C library serves, as conda's Python has no call for this, and as the script may have a
    # module of its own named `resource`.
    libc = ctypes.CDLL(None, use_errno=True)
    file_size_limit, close_on_exec, limits = 1, 1, (c_uint64 * 2)()
    # Writing past the limit on a file's size would send the process a signal.
    if libc.getrlimit(file_size_limit, limits) == 0 and limits[0] < len(content):
        raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))
    descriptor = libc.memfd_create(b"tfprof", close_on_exec)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    file = open(descriptor, "w+b")  # noqa: SIM115
    try:
        file.write(content)
        file.seek(0)
    except BaseException:
        file.close()
        raise
    return file


def text(message: str) -> bytes:
    return message.encode(errors="replace")
