"""Notes how the script loads its data, and how busy the rank's cores are."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Sequence

from tfprof_hooks.interpreter import guard, native
from tfprof_hooks.interpreter.weak_table import WeakTable
from tfprof_hooks.recording import restarts
from tfprof_hooks.recording.framework import NO_LIMIT, Capture, imported

# A look-back has only the latest steps, and a large window is cut up, so the notes are repeated.
_MOST_STEPS_BETWEEN_NOTES = 8
_MOST_NS_BETWEEN_NOTES = 100_000_000
_MOST_PIPELINES = 4
# For each process, so that looking takes a small share of the time.
_NS_BETWEEN_LOOKS = 20_000_000
# Long steps leave all caches cold, which makes a look far dearer.
_STEPS_BETWEEN_LOOKS, _MOST_NS_BETWEEN_LOOKS = 4, 1_000_000_000
_CGROUP = "/sys/fs/cgroup/"
# The files that have a container's CPU time and its period, in each version of cgroups.
_QUOTAS = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def _quota_cores() -> float:
    for names in _QUOTAS:
        with guard.suppress(OSError, ValueError, ZeroDivisionError):
            quota, period = map(int, b" ".join(_read(_CGROUP + each) for each in names).split())
            return quota / period if quota > 0 else math.inf
    return math.inf


def _cpu_ns(pid: int) -> int:
    """Includes the time for which the process has waited for a core. It is 0 once that is gone."""
    with guard.suppress(OSError):
        # This is how Linux numbers the clock of a process's CPU time.
        ns = time.clock_gettime_ns(~pid << 3 | 2)
        with guard.suppress(OSError, ValueError, IndexError):
            ns += int(_read(f"/proc/{pid}/schedstat").split()[1])
        return max(ns, 1)
    return 0


class InputSetup(Capture):
    def __init__(self) -> None:
        # The notes on each pipeline that is under way, by its iterator.
        self._pipelines: WeakTable[Sequence[bytes]] = WeakTable()
        self._loader = b""
        # The CPU time that each worker had when it was last looked at.
        self._workers: dict[int, int] = {}
        self._workers_ns = 0
        self._quota: float | None = None
        self._most_steps = self._steps_to_go = self._due_ns = self._cores_due_ns = 0
        self._steps_since_look = 0

    def add_pipeline(self, iterator: object, stages: Sequence[bytes]) -> None:
        self._pipelines.put(iterator, stages)
        self._due_ns = 0

    def use_loader(self, note: bytes, workers: Sequence[int] = ()) -> None:
        self._loader, self._due_ns = note, 0
        self._workers.update((pid, _cpu_ns(pid)) for pid in workers)

    def _count_workers(self) -> None:
        for pid, before_ns in list(self._workers.items()):
            now_ns = self._workers[pid] = _cpu_ns(pid)
            self._workers_ns += max(now_ns - before_ns, 0)
            if now_ns < before_ns or not now_ns:
                del self._workers[pid]

    def look_ahead(self) -> None:
        if self._quota is None:
            self._quota = _quota_cores()

    def start(self) -> None:
        self.look_ahead()
        self._write_core_use()
        self._due_ns = 0
        looks_back = restarts.is_look_back(native.load().tfprof_recording_window())
        self._most_steps = _MOST_STEPS_BETWEEN_NOTES if looks_back else NO_LIMIT

    def quiet_limits(self) -> tuple[int, int]:
        return self._steps_to_go - 1, self._due_ns

    def note_routine_steps(self, steps: int) -> None:
        self._steps_to_go -= steps
        self._steps_since_look += steps

    def note_step(self) -> None:
        self.note_routine_steps(1)
        if self._steps_to_go > 0 and time.monotonic_ns() < self._due_ns:
            return
        now_ns = time.monotonic_ns()
        self._steps_to_go, self._due_ns = self._most_steps, now_ns + _MOST_NS_BETWEEN_NOTES
        is_early = self._steps_since_look < _STEPS_BETWEEN_LOOKS
        if now_ns >= self._cores_due_ns + is_early * _MOST_NS_BETWEEN_LOOKS:
            self._write_core_use()
        add = native.load().tfprof_add_note
        if self._loader:
            add(self._loader)
        for _, stages in list(self._pipelines.values())[-_MOST_PIPELINES:]:
            for stage in stages:
                add(stage)

    def stop(self) -> None:
        self._write_core_use()

    def _write_core_use(self) -> None:
        self._cores_due_ns = time.monotonic_ns() + _NS_BETWEEN_LOOKS * (1 + len(self._workers))
        self._steps_since_look = 0
        if not imported:
            return
        self._count_workers()
        cores = frozenset(os.sched_getaffinity(0))
        usable = min(len(cores), self._quota or math.inf)
        # Both edges of a window come here, and `notes.write` would take several times as long.
        native.load().tfprof_add_note(
            b"tfprof core use#cores=%r,cores_id=%d,own_ns=%d,workers_ns=%d#"
            % (usable, hash(cores) & 0xFFFFFFFF, time.process_time_ns(), self._workers_ns)
        )
