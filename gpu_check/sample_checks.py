"""The checks that use the small CUDA program, whose every launch is known."""

from __future__ import annotations

import os
import re
import shutil
import signal
import statistics
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from .jobs import Job, Jobs, Run
from .report import Report

_KERNELS_A_STEP = 11
_KERNELS_OF_THE_GRAPH = 3
_TAIL_NS = 2_000_000


def _cupti_of_packages() -> list[Path]:
    return [
        file
        for entry in sys.path
        for file in sorted(Path(entry).glob("nvidia/*/lib/libcupti.so.*"))
    ]


class SampleChecks:
    def __init__(self, jobs: Jobs, report: Report, long_run_seconds: int) -> None:
        self._jobs = jobs
        self._report = report
        self._long_run_seconds = long_run_seconds
        self._config = {"steps": "5-10"}
        self._cupti = ""
        self._version = 0

    def all(self) -> list[Callable[[], None]]:
        return [
            self.every_kind_of_record,
            self.injection,
            self.repeated_windows,
            self.step_time,
            self.gpu_identity,
            self.clock_skew,
            self.fork,
            self.exit,
            self.sigterm,
            self.nsight,
            self.raw_cupti,
        ]

    def _profile(
        self,
        name: str,
        *options: str,
        env: Mapping[str, str] | None = None,
        status: int = 0,
        **config: str,
    ) -> Job:
        command = [self._jobs.sample, *options]
        return self._jobs.profile(name, {**self._config, **config}, command, env, status)

    def _check_whole(self, run: Run, steps: int, what: str) -> None:
        found, expected = run.gpu.get("kernels", 0), steps * _KERNELS_A_STEP
        self._report.check(
            found == expected and run.summary["complete"],
            f"{what}: {found} of {expected} kernels{run.problems}",
        )

    def every_kind_of_record(self) -> None:
        job = self._profile("sample")
        for number, library in enumerate(_cupti_of_packages()):
            if job.run.gpu:
                break
            self._report.note(f"a plain program finds no usable libcupti here, so trying {library}")
            self._config["cupti"] = str(library)
            job = self._profile(f"sample-{number}")
        run = job.run
        self._cupti, self._version = job.result["cupti"], run.gpu.get("cupti_version", 0)
        self._report.note(f"libcupti: {self._cupti or 'none'}, version {self._version}")
        self._check_whole(run, 6, f"late attach, as user {os.getuid()}")
        if os.getuid() == 0:
            self._report.skip("tracing without privileges: run this again as an ordinary user")
        names = Counter(event.name for event in run.events)
        for name in (
            "MemcpyHToD",
            "MemcpyDToH",
            "Memset",
            "Stream sync",
            "CUDA allocation",
            "cuGraphLaunch",
            "ncclAllReduce",
        ):
            self._report.check(names[name] == 6, f"{name}: {names[name]} of 6")
        in_graphs = sum("cuda_graph_id" in kernel.stats for kernel in run.kernels)
        self._report.check(in_graphs == 18, f"kernels in a CUDA graph: {in_graphs} of 18")
        ops = Counter(kernel.stats.get("tf_op") for kernel in run.kernels)
        self._report.check(
            ops == {"forward:": 48, "backward:": 12, None: 6}
            and not run.gpu["kernels_without_step"],
            f"kernels have their op and step, also from a second thread: {dict(ops)}",
        )
        tails = [kernel for kernel in run.kernels if kernel.name == "tail"]
        if tails:
            ratio = statistics.median(kernel.duration_ns for kernel in tails) / _TAIL_NS
            self._report.check(
                0.98 < ratio < 1.1, f"a 2 ms kernel is measured as {2 * ratio:.3f} ms"
            )
            details = tails[0].stats["kernel_details"]
            self._report.check("grid:4,2,1 block:128,1,1 occ_pct:" in details, details)

    def injection(self) -> None:
        run = self._profile("injection", "--start-cuda-at=7").run
        self._check_whole(run, 4, "CUDA starts inside the window")
        run = self._profile("nvtx", "--nvtx-steps=1", step_nvtx_range="train_step *").run
        self._check_whole(run, 6, "steps from an NVTX range")

    def repeated_windows(self) -> None:
        windows = "5-10, 11-16, 300-305, 600-605"
        options = ("--steps=800", "--pause-us=5000", "--tail-us=100")
        # A process that uses graphs is never detached from.
        for graph, kind in enumerate(("without graphs", "with a graph")):
            job = self._profile(
                f"windows-{graph}", *options, f"--graph={graph}", steps=windows, gpu_detach="always"
            )
            kernels = [run.gpu.get("kernels", 0) for run in job.runs]
            expected = 6 * (_KERNELS_A_STEP - _KERNELS_OF_THE_GRAPH * (1 - graph))
            self._report.check(
                kernels == [expected] * 4
                and all(run.summary["complete"] for run in job.runs)
                and "could not be detached" not in (job.folder / "stderr.txt").read_text(),
                f"4 windows {kind}, gpu_detach: always: {kernels} kernels, of {expected} each",
            )

    def step_time(self) -> None:
        options = ("--steps=2000", "--launches=500", "--kernel-us=0", "--tail-us=0", "--graph=0")
        for detach in ("always", "never"):
            job = self._profile(f"speed-{detach}", *options, steps="301-400", gpu_detach=detach)
            before, during, after = (
                job.step_ms(100, 295),
                job.step_ms(301, 400),
                job.step_ms(1700, 2000),
            )
            self._report.note(
                f"500 empty launches, gpu_detach: {detach}: {before:.3f} ms before the window, "
                f"{during / before:.2f}x in it, {after / before:.2f}x after it; "
                f"longest step {max(job.result['step_ns'][100:]) / 1e6:.0f} ms{job.run.problems}"
            )

    def gpu_identity(self) -> None:
        if shutil.which("nvidia-smi") is None:
            return self._report.skip("GPUs' UUIDs: there is no nvidia-smi to compare with")
        listing = self._jobs.run("nvidia-smi", ["nvidia-smi", "-L"]).folder / "stdout.txt"
        uuids = listed = re.findall(r"(?:GPU|MIG)-[0-9a-f-]{36}", listing.read_text())
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "")
        if visible and not any(uuid.startswith("MIG-") for uuid in listed):
            uuids = visible.split(",")
        devices = ([uuid for uuid in uuids if uuid.startswith("MIG-")] or uuids)[-2:]
        others = set()
        for number, device in enumerate(devices):
            run = self._profile(f"uuid-{number}", env={"CUDA_VISIBLE_DEVICES": device}).run
            found = run.gpu.get("uuids", ["no GPU"])[0]
            # Ordinals need not be in nvidia-smi's order.
            expected = [uuid[4:] for uuid in (listed if device.isdigit() else [device])]
            self._report.check(
                found[4:] in expected and found not in others,
                f"CUDA_VISIBLE_DEVICES={device} gives {found}",
            )
            others.add(found)
        return None

    def clock_skew(self) -> None:
        steps = self._long_run_seconds * 100
        options = (f"--steps={steps + 5}", "--pause-us=10000", "--tail-us=0")
        run = self._profile("skew", *options, steps=f"1-{steps}").run
        self._check_whole(run, steps, f"a window of {self._long_run_seconds} s")
        launches = {
            e.stats["correlation_id"]: e.start_ns for e in run.events if e.name == "cuLaunchKernel"
        }
        delays_us = [
            (kernel.start_ns - launches[kernel.stats["correlation_id"]]) / 1000
            for kernel in run.kernels
            if kernel.stats["correlation_id"] in launches and "forward" in kernel.name
        ]
        if delays_us:
            self._report.note(
                f"from launch to kernel: at least {min(delays_us[:100]):.1f} us at first, "
                f"{min(delays_us[-100:]):.1f} us at last and {min(delays_us):.1f} us overall"
            )

    def fork(self) -> None:
        self._check_whole(self._profile("fork", "--fork-at=7").run, 6, "a fork in the window")

    def exit(self) -> None:
        run = self._profile("exit", "--exit-at=8", status=3).run
        tails = sum(kernel.name == "tail" for kernel in run.kernels)
        self._report.check(
            tails == 3, f"exit in the window: the work of {tails} of 3 finished steps"
        )

    def sigterm(self) -> None:
        options = ("--terminate-at=10", "--pause-us=100000")
        run = self._profile("sigterm", *options, status=-signal.SIGTERM).run
        self._report.check(
            bool(run.kernels), f"SIGTERM in the window: {len(run.kernels)} of 63 kernels"
        )

    def nsight(self) -> None:
        if shutil.which("nsys") is None:
            return self._report.skip("beside Nsight: there is no nsys on PATH")
        command = ["nsys", "profile", "--trace=cuda", "--sample=none", self._jobs.sample]
        run = self._jobs.profile("nsight", self._config, command).run
        return self._report.check(
            "Another profiler" in run.problems or run.summary["complete"],
            f"beside Nsight: {len(run.kernels)} kernels{run.problems}",
        )

    def raw_cupti(self) -> None:
        if not self._cupti:
            return self._report.skip("CUPTI's own behaviour: there is no libcupti")
        probe = Path(__file__).with_name("cupti_probe.py")
        job = self._jobs.run("raw-cupti", [sys.executable, probe, self._cupti])
        for question, answer in job.result.items():
            self._report.note(f"{question}: {answer}")
        return self._report.note(f"the raw buffers are in {job.folder}")
