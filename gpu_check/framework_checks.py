"""Compares tfprof with a framework's own profiler, on the same steps of the same script."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from . import xspace
from .jobs import Job, Jobs, Run
from .report import Report

_FIRST, _LAST = 201, 220


def _own_kernel_ns(job: Job) -> list[float]:
    own = job.folder / "own"
    if (own / "trace.json").exists():
        events = json.loads((own / "trace.json").read_text())["traceEvents"]
        return [event["dur"] * 1000 for event in events if event.get("cat") == "kernel"]
    files = own.rglob("*.xplane.pb")
    return [e.duration_ns for file in files for e in xspace.read_events(file) if e.is_kernel]


class FrameworkChecks:
    def __init__(self, name: str, jobs: Jobs, report: Report, steps: int) -> None:
        self._name = name
        self._jobs = jobs
        self._report = report
        self._steps = steps
        self._script = [Path(__file__).with_name("train.py"), name]
        self._gpus = 0

    def all(self) -> list[Callable[[], None]]:
        checks = [self.against_its_own_profiler, self.beside_its_own_profiler]
        return [*checks, self.nccl] if self._name == "torch" else checks

    def _profile(self, name: str, *arguments: int) -> Job:
        command = [sys.executable, *self._script, *arguments]
        return self._jobs.profile(f"{self._name}-{name}", {"steps": f"{_FIRST}-{_LAST}"}, command)

    def against_its_own_profiler(self) -> None:
        report = self._report
        own = self._jobs.run(
            f"{self._name}-own", [sys.executable, *self._script, _LAST, _FIRST, _LAST]
        )
        self._gpus = own.result["gpus"]
        job = self._profile("tfprof", self._steps)
        run = job.run
        title = f"{self._name} {own.result['version']}"
        events = run.summary["ranks"][0]["events"]
        report.check(run.summary["complete"], f"{title}: {events} events{run.problems}")
        before, own_before = (each.step_ms(50, _FIRST - 5) for each in (job, own))
        report.note(
            f"a step takes {before:.3f} ms before the window, "
            f"{job.step_ms(_FIRST, _LAST) / before:.2f}x in it and "
            f"{job.step_ms(self._steps - 100, self._steps) / before:.2f}x after it; "
            f"{own.step_ms(_FIRST, _LAST) / own_before:.2f}x under its own profiler"
        )
        if not self._gpus:
            return report.skip(f"kernels: this {self._name} sees no GPU")
        at_start, at_end = job.result["cupti"]
        report.note(f"libcupti mapped before training: {at_start or 'none, or a static one'}")
        report.check(len(at_end) == 1, f"one libcupti is mapped at the end: {at_end}")
        theirs, ours = _own_kernel_ns(own), [kernel.duration_ns for kernel in run.kernels]
        report.check(
            len(ours) == len(theirs) > 0, f"{len(ours)} kernels; its own profiler has {len(theirs)}"
        )
        report.check(
            abs(sum(ours) - sum(theirs)) < 0.1 * sum(theirs),
            f"{sum(ours) / 1e6:.3f} ms of kernels; its own profiler has {sum(theirs) / 1e6:.3f} ms",
        )
        return self._attribution(run)

    def _attribution(self, run: Run) -> None:
        share = run.gpu.get("unattributed_share", 1)
        ops = Counter(kernel.stats.get("tf_op") for kernel in run.kernels)
        self._report.check(
            share < 0.05, f"{share:.1%} of kernel time has no op or step: {ops.most_common(3)}"
        )
        if self._name != "torch":
            named = sum("xla_op" in kernel.stats for kernel in run.kernels)
            self._report.note(f"{named} of {len(run.kernels)} kernels have the name of an XLA op")
        host = [event for event in run.events if event.plane == "/host:CPU"]
        calls = [event for event in host if "correlation_id" in event.stats]
        lines = {event.line for event in host if "correlation_id" not in event.stats}
        beside_ops = sum(call.line in lines for call in calls if "Launch" in call.name)
        self._report.check(
            beside_ops > 0, f"{beside_ops} launches are on the line of their thread's ops"
        )
        ids = Counter(call.stats["correlation_id"] for call in calls)
        self._report.note(
            f"{sum(n > 1 for n in ids.values())} of {len(ids)} correlation ids have two calls"
        )

    def beside_its_own_profiler(self) -> None:
        if not self._gpus:
            return
        for name, first, last in (("before", 20, 30), ("within", _FIRST + 5, _FIRST + 10)):
            job = self._profile(name, _LAST + 20, first, last)
            ours = sum(len(run.kernels) for run in job.runs)
            theirs = len(_own_kernel_ns(job))
            # PyTorch's results are the script's to read. The others' requests become windows.
            self._report.check(
                ours > 0 and (theirs > 0 or self._name != "torch"),
                f"the script profiles {name} the window: it gets {theirs} kernels and tfprof "
                f"{ours}{job.runs[-1].problems if job.runs else ''}",
            )

    def nccl(self) -> None:
        if self._gpus < 2:
            return self._report.skip("NCCL: it needs two GPUs")
        launcher = [
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--standalone",
            "--nproc-per-node=2",
        ]
        config = {"steps": "20-29, 300-309"}
        job = self._jobs.profile("torch-nccl", config, [*launcher, *self._script, self._steps])
        for run in [job.run, *job.runs[1:]]:
            collectives = sum(kernel.name.startswith("nccl") for kernel in run.kernels)
            self._report.check(
                collectives >= 20 and len(run.summary["hosts"][0]["gpus"]) == 2,
                f"two ranks: {collectives} NCCL kernels in 10 steps{run.problems}",
            )
        return None
