"""Loads the injected library. collector/c_api.h describes its functions."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import c_char_p, c_int, c_int64, c_uint32, c_uint64, c_void_p

Library = ctypes.PyDLL

_PATH = os.path.join(os.path.dirname(os.path.realpath(__file__)), "../../libtfprof_collector.so")

_ARGUMENTS: dict[str, list[type]] = {
    "tfprof_claim": [c_int, c_uint32, c_uint32],
    "tfprof_repair_tensorflow_recorder": [c_char_p],
    "tfprof_use_tensorflow_recorder": [c_char_p],
    "tfprof_describe": [c_char_p, c_char_p],
    "tfprof_describe_steps": [c_char_p],
    "tfprof_step_start": [c_uint64],
    "tfprof_step_end": [c_uint64, c_uint64],
    "tfprof_step_ended_at": [c_int64],
    "tfprof_step_is_at_edge": [c_uint64, c_uint64],
    "tfprof_submit_capture_file": [c_int, c_int64],
    "tfprof_submit_graph": [c_int],
    "tfprof_notice": [c_char_p],
    "tfprof_report_stop": [c_char_p],
    "tfprof_report_gap": [c_char_p],
    "tfprof_add_event": [c_char_p, c_int64],
    "tfprof_enter_module": [c_void_p, c_void_p],
    "tfprof_leave_module": [c_void_p],
}
_GIVE_POINTERS = ("tfprof_keep_name", "tfprof_enter_module")
# These sleep, or wait for the GPU, whose work may need Python.
_WAIT = (
    "tfprof_await_time_edge",
    "tfprof_step_start",
    "tfprof_release_recorders",
    "tfprof_lend_cupti",
)


@functools.cache
def load() -> Library:
    # PyDLL keeps the GIL. Giving it up in each step would let other threads cut in.
    library, without_gil = Library(_PATH), ctypes.CDLL(_PATH)
    for name in _WAIT:
        setattr(library, name, getattr(without_gil, name))
    for name, arguments in _ARGUMENTS.items():
        getattr(library, name).argtypes = arguments
    for name in _GIVE_POINTERS:
        getattr(library, name).restype = c_void_p
    return library


def create_memory_file(name: bytes) -> int:
    """Through the C library, as conda's Python is built without this call."""
    close_on_exec = 1
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name, close_on_exec)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def text(message: str) -> bytes:
    return message.encode(errors="replace")
