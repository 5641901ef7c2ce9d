"""Tells the CPU time of a job that runs under an agent from that of tfprof."""

import os
import time
from pathlib import Path


def _seconds_of(thread: Path) -> float:
    try:
        return int((thread / "schedstat").read_text().split()[0]) / 1e9
    except OSError:
        return 0  # The thread has ended.


def _our_threads() -> list[Path]:
    threads = Path("/proc/self/task").iterdir()
    return [each for each in threads if (each / "comm").read_text().startswith("tfprof")]


class JobClock:
    """The CPU time of this process's threads, but for those that tfprof has started so far."""

    def __init__(self) -> None:
        # This is how Linux numbers the clock of a thread's CPU time.
        self._ours = [~int(each.name) << 3 | 6 for each in _our_threads()]

    def __call__(self) -> float:
        return time.process_time() - sum(map(time.clock_gettime, self._ours))


def helpers_seconds() -> float:
    """The CPU time of all tfprof's living threads, in this process and in the others."""
    threads = _our_threads()
    if not threads:
        return 0
    processes = [os.getppid()]
    for process in processes:
        for thread in Path(f"/proc/{process}/task").glob("*"):
            try:
                children = map(int, (thread / "children").read_text().split())
            except OSError:
                continue
            threads.append(thread)
            processes.extend(each for each in children if each != os.getpid())
    return sum(map(_seconds_of, threads))
