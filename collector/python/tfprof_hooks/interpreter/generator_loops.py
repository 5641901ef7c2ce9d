"""Makes `for` statements resume their generators through the type's slot, where they are timed.

From Python 3.12, such a statement skips the slot once it has run twice, unless `sys.monitoring`
watches its branch. Every other branch is watched only until it is first taken.
"""

from __future__ import annotations

import sys
from types import CodeType, FrameType
from typing import Any

from tfprof_hooks.interpreter import native, positions
from tfprof_hooks.interpreter.weak_table import WeakTable

_monitoring: Any = getattr(sys, "monitoring", None)
# Python sets the other numbers aside for debuggers, coverage, profilers and optimizers.
_UNRESERVED_TOOLS = (4, 3)


def _branch() -> int:
    """Python 3.14 has an event for each way, and the left one leads into a loop's body."""
    events = _monitoring.events
    return int(getattr(events, "BRANCH_LEFT", None) or events.BRANCH)


class GeneratorLoops:
    def __init__(self) -> None:
        self._tool: int | None = None
        self._watched: WeakTable[None] = WeakTable()

    def start(self, thread: int) -> None:
        """The loop that takes the batches is usually on the training thread's stack."""
        if _monitoring is None or self._tool is not None:
            return
        free = [tool for tool in _UNRESERVED_TOOLS if _monitoring.get_tool(tool) is None]
        if not free:
            return
        _monitoring.use_tool_id(free[0], "tfprof")
        self._tool = free[0]
        branch_filter = native.load().tfprof_new_branch_filter(_monitoring.DISABLE)
        _monitoring.register_callback(self._tool, _branch(), branch_filter)
        frame: FrameType | None = sys._current_frames().get(thread)
        while frame is not None:
            self.watch(frame.f_code)
            frame = frame.f_back

    def watch(self, code: CodeType) -> None:
        """In a file of the script's, this includes the functions that the code defines."""
        tool = self._tool
        if tool is None or id(code) in self._watched:
            return
        self._watched.put(code, None)
        _monitoring.set_local_events(tool, code, _branch())
        if positions.is_scripts_file(code.co_filename):
            for constant in code.co_consts:
                if isinstance(constant, CodeType):
                    self.watch(constant)

    def stop(self) -> None:
        tool, self._tool = self._tool, None
        codes = self._watched.owners()
        self._watched.clear()
        if tool is None or _monitoring.get_tool(tool) != "tfprof":
            return
        for code in codes:
            _monitoring.set_local_events(tool, code, 0)
        _monitoring.register_callback(tool, _branch(), None)
        _monitoring.free_tool_id(tool)
