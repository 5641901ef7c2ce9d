"""Memory of Python and NumPy, without a framework."""

import os
import resource
import time
from pathlib import Path

import numpy as np
from planted import case, run, steps

# Resident memory is sampled ten times a second.
PAUSE = 0.11


# This comes first, as it would fill the heap that another case has left free.
@case("memory_growth")
def keeps_bytes():
    cache = {}

    def read(key):
        cache[key] = os.urandom(1000) * 40  # here

    for _ in steps():
        for _ in range(100):
            read(len(cache))
        time.sleep(PAUSE)


@case("memory_growth", says=["Python and NumPy"])
def keeps_arrays():
    history = []
    for _ in steps():
        scratch = np.ones(3_000_000)
        history.append(scratch[:500_000] * 2)  # here
        del scratch
        time.sleep(PAUSE)


@case("memory_growth", says=["Python and NumPy"])
def keeps_arrays_in_short_steps():
    history = []
    for _ in steps():
        history.append(np.ones(1_000_000))  # here
        time.sleep(PAUSE / 3)


@case("memory_growth")
def keeps_small_objects():
    log = []
    for _ in steps():
        log.append([float(each) for each in range(150_000)])  # here
        time.sleep(PAUSE)


def limit_memory(megabytes):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + megabytes * 10**6, resource.RLIM_INFINITY))


@case("out_of_memory", says=["Out of memory", "Python and NumPy"], ends=True)
def fills_memory_with_arrays():
    limit_memory(500)
    replay = []
    for _ in steps():
        replay.append(np.empty(6_000_000))  # here


@case("out_of_memory", says=["could not get", "Check the shapes"], never=["any more"], ends=True)
def asks_for_a_huge_array():
    limit_memory(500)
    replay = []
    for step in steps():
        replay.append(np.empty(1_000_000))
        replay.append(np.empty((3_000_000, 3_000_000) if step == 10 else 1))  # here


if __name__ == "__main__":
    run(globals())
