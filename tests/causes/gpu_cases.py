"""PyTorch's memory on a GPU, from a stand-in for its allocator."""

import ctypes
import importlib.util
import os
import sys
from pathlib import Path

from planted import case, run, steps


def stand_in():
    """It is loaded ahead of PyTorch, whose own library of that name would be found first."""
    libraries = Path(importlib.util.find_spec("torch").origin).with_name("lib")
    ctypes.CDLL(str(libraries / "libc10.so"), os.RTLD_GLOBAL)
    library = ctypes.CDLL(str(Path(__file__).parents[2] / "build/tests/libc10_cuda.so"))
    library.ReportBlock.argtypes = [ctypes.c_void_p, ctypes.c_int64]
    importlib.import_module("torch")
    return library.ReportBlock


report = stand_in()


@case("memory_growth", says=["torch cuda:0", "2 MB per step"])
def keeps_blocks():
    for step in steps():
        report(1, 10**8)
        report((step + 1) << 12, 2 * 10**6)  # here
        report(1, -(10**8))


@case("out_of_memory", says=["get 2 GB in step 10", "9 GB were held", "4 GB were alloc"], ends=True)
def fills_it():
    for step in steps():
        if step == 9:
            report(None, 2 * 10**9)
            sys.exit(1)
        report((step + 1) << 12, 10**9)  # here


if __name__ == "__main__":
    run(globals())
