"""Loads the injected library. collector/c_api.h describes its functions."""

from __future__ import annotations

import ctypes
from pathlib import Path

Library = ctypes.PyDLL

_ARGUMENTS: dict[str, list[type]] = {
    "tfprof_repair_tensorflow_recorder": [ctypes.c_char_p],
    "tfprof_use_tensorflow_recorder": [ctypes.c_char_p],
    "tfprof_describe": [ctypes.c_char_p, ctypes.c_char_p],
    "tfprof_step_start": [ctypes.c_uint64],
    "tfprof_step_end": [ctypes.c_uint64, ctypes.c_uint64],
    "tfprof_submit_capture_file": [ctypes.c_int, ctypes.c_int64],
    "tfprof_notice": [ctypes.c_char_p],
    "tfprof_report_stop": [ctypes.c_char_p],
    "tfprof_report_gap": [ctypes.c_char_p],
}


def load() -> Library:
    # PyDLL keeps the GIL. Giving it up in each step would let other threads cut in.
    library = Library(str(Path(__file__).resolve().parents[2] / "libtfprof_collector.so"))
    for name, arguments in _ARGUMENTS.items():
        getattr(library, name).argtypes = arguments
    return library


def text(message: str) -> bytes:
    return message.encode(errors="replace")
