"""Counts JAX's arrays on this process's devices. JAX keeps the stack at which each was made."""

from __future__ import annotations

import sys
from typing import Any

from tfprof_hooks.interpreter import guard, native
from tfprof_hooks.recording import notes
from tfprof_hooks.recording.census import Census


def _line_of(stack: Any) -> int:
    if not hasattr(stack, "raw_frames") or not hasattr(stack, "code_addr2line"):
        return 0
    for code, instruction in zip(*stack.raw_frames()):
        if notes.is_own(code.co_filename):
            line = stack.code_addr2line(code, instruction)
            stats = notes.stats(place=notes.place(code.co_filename, line, code.co_name))
            return int(native.load().tfprof_keep_name(native.text(stats)) or 0)
    return 0


def _bytes_here(array: Any) -> int:
    """JAX's own figure includes the shards that other processes hold."""
    size: int = array.on_device_size_in_bytes()
    if array.is_fully_addressable:
        return size
    sharding = array.sharding
    return size * len(sharding.addressable_devices) // len(sharding.device_set)


class LiveArrays(Census):
    allocator = b"jax arrays"
    is_of_all = True

    def bytes_by_line(self) -> dict[int, int]:
        by_stack: dict[object, int] = {}
        arrays = iter(sys.modules["jax"].live_arrays())
        is_done = False
        while not is_done:
            # Another thread may donate an array meanwhile, and then the loop goes on with the next.
            with guard.suppress(AttributeError, RuntimeError, ValueError):
                for array in arrays:
                    stack = array.traceback
                    by_stack[stack] = by_stack.get(stack, 0) + _bytes_here(array)
                is_done = True
        held: dict[int, int] = {}
        for stack, size in by_stack.items():
            line = _line_of(stack)
            held[line] = held.get(line, 0) + size
        return held
