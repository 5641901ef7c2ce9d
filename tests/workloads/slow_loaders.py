"""A loop whose loader is slow on one rank, on all or on none, in one window after another.

With the argument `gpu`, it computes on the stand-in GPU.
"""

import os
import sys
import time

import tfprof

WINDOWS = {"one": (5, 12), "all": (16, 23), "none": (27, 34)}
WORK_SECONDS, LOAD_SECONDS, LOG_SECONDS = 0.02, 0.06, 0.002


def is_slow(step):
    # The last rank is the slow one, so that neither the first host nor its first rank shows it.
    is_last = int(os.environ.get("SLURM_PROCID", 0)) == int(os.environ.get("SLURM_NTASKS", 1)) - 1
    return step <= WINDOWS["all"][1] and (is_last or step > WINDOWS["one"][1])


def batches():
    for step in range(1, WINDOWS["none"][1] + 2):
        if is_slow(step):
            time.sleep(LOAD_SECONDS)
        elif step == WINDOWS["none"][0] + 1:
            # A loader that never takes any time is not seen at all.
            time.sleep(0.001)
        yield [step]


def compute_on_gpu():
    import stand_in_kernels

    stand_in_kernels.launch(int(0.75 * WORK_SECONDS * 1e9), "gemm_fp16")
    stand_in_kernels.launch(int(0.25 * WORK_SECONDS * 1e9), "softmax")
    stand_in_kernels.synchronize()


def train():
    for _ in batches():
        with tfprof.annotate("model"):
            compute_on_gpu() if "gpu" in sys.argv else time.sleep(WORK_SECONDS)
        # No healthy job is without some time that is neither input nor compute.
        time.sleep(LOG_SECONDS)
        tfprof.step()


if __name__ == "__main__":
    train()
