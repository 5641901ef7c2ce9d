"""Traces from real GPUs, played through the stand-in. The right answers are their README's."""

import gzip
import json
import os
from collections import Counter
from pathlib import Path

import pytest

from tests.support import processes, profiles, viewer
from tests.support.paths import AGENT, ROOT
from tests.support.stand_in import REPLAY

RECORDINGS = Path(os.environ.get("TFPROF_RECORDINGS", ROOT.parent / "shared" / "recordings"))

# Steps, kernels, their microseconds; the same two for NCCL, and its overlap with compute; copies.
ANSWERS = {
    "a100-ddp-rank0": (3, 2700, 162_532, 21, 46_877, 7317, 960),
    "job128-rank0": (2, 1154, 606_519, 10, 396_199, 59_216, 40),
    "job128-rank1": (2, 1104, 651_026, 10, 379_053, 75_530, 40),
}


def microseconds(events):
    return sum(event.end_ns - event.start_ns for event in events) / 1000


def covered(events):
    """The microseconds in which at least one of them runs."""
    total = end = 0
    for event in sorted(events, key=lambda event: event.start_ns):
        total += max(event.end_ns - max(event.start_ns, end), 0)
        end = max(end, event.end_ns)
    return total / 1000


@pytest.mark.parametrize("name", ANSWERS)
def test_a_recording_gives_its_counts_and_times(tmp_path, name):
    file = RECORDINGS / f"{name}.json.gz"
    if not file.exists():
        pytest.skip("the recordings are not part of the project: see docs/contributing.md")
    steps, kernels, kernel_us, collectives, collective_us, overlap_us, copies = ANSWERS[name]
    processes.run([AGENT, f"--steps=1-{steps}", REPLAY, file], tmp_path)
    run = profiles.only_run(tmp_path / "logs")
    assert run.summary["complete"]
    assert run.step_numbers() == list(range(1, steps + 1))
    nccl = [kernel for kernel in run.kernels if kernel.name.startswith("nccl")]
    compute = [kernel for kernel in run.kernels if not kernel.name.startswith("nccl")]
    assert (len(run.kernels), len(nccl)) == (kernels, collectives)
    assert sum(event.name.startswith("Memcpy") for event in run.gpu_events) == copies
    assert microseconds(run.kernels) == pytest.approx(kernel_us, abs=1)
    assert microseconds(nccl) == pytest.approx(collective_us, abs=1)
    overlap = covered(nccl) + covered(compute) - covered(run.kernels)
    assert overlap == pytest.approx(overlap_us, abs=1)
    gpu = run.summary["ranks"][0]["gpu"]
    assert gpu["kernels_without_launch"] == gpu["kernels_without_step"] == 0
    assert [gpu[f"{key}_seconds"] * 1e6 for key in ("kernel", "nccl", "nccl_overlapped")] == (
        pytest.approx([kernel_us, collective_us, overlap_us], abs=1)
    )

    # XProf shows kernel times in whole microseconds.
    rows = viewer.rows(viewer.tool("kernel_stats", run.files))
    assert sum(row["occurrences"] for row in rows) == kernels
    assert sum(row["total_duration_us"] for row in rows) == pytest.approx(kernel_us, abs=len(rows))
    ops = viewer.rows(viewer.tool("framework_op_stats", run.files)[0])
    on_gpu = [row for row in ops if row["host_or_device"] == "Device" and row["type"] != "IDLE"]
    attributed = [event for event in run.gpu_events if "tf_op" in event.stats]
    assert microseconds(attributed) > 0.99 * kernel_us
    assert sum(row["total_self_time"] for row in on_gpu) == pytest.approx(
        microseconds(attributed), rel=0.001
    )

    events = json.loads(gzip.decompress(file.read_bytes()))["traceEvents"]
    marks = [
        e["dur"]
        for e in events
        if e.get("cat") == "user_annotation" and "ProfilerStep#" in e["name"]
    ]
    overview = viewer.overview(run.files)
    assert len(overview.steps) == steps
    assert float(overview.figures["steptime_ms_average"]) == pytest.approx(
        sum(marks) / steps / 1000, rel=0.05
    )
    assert run.summary["analysis"]["step_seconds"] * 1000 == pytest.approx(
        float(overview.figures["steptime_ms_average"]), rel=0.05
    )


def event(category, name, start, duration, thread=1, **arguments):
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "ts": 1e9 + start,
        "dur": duration,
        "tid": thread,
        "args": arguments,
    }


@pytest.mark.parametrize("has_steps", [True, False])
def test_an_older_trace_with_gaps_replays(tmp_path, has_steps):
    events = [
        event("Operator", "aten::addmm", 10, 20, "main"),
        event("Operator", "aten::outlasts_its_parent", 25, 6, "main"),
        event("Runtime", "cudaLaunchKernel", 10, 21, "main", correlation=5),
        event("cuda_driver", "cuLaunchKernel", 40, 2, -77, correlation=6),
        event("Kernel", "gemm", 50, 7.5, "stream 7", correlation=5, device=5, stream=7),
        event("Kernel", "triton_", 60, 1, "stream 7", correlation=6, device=5, stream=7),
        event("Kernel", "no launch", 70, 1, "stream 7", correlation=1, device=5, stream=7),
        event("Memcpy", "Memcpy PtoP (Device -> Device)", 80, 1, device=5, bytes=8),
        {"ph": "M", "name": "process_name"},
        *[event("Operator", "ProfilerStep#9", 0, 100, "main")] * has_steps,
    ]
    unescaped = r'{"cat": "python_function", "name": "File "C:\me"", "pid": 1}, '
    text = json.dumps({"traceEvents": events}).replace("[", f"[{unescaped}", 1)
    (tmp_path / "trace.json").write_text(text)
    processes.run([AGENT, "--steps=1", REPLAY, "trace.json"], tmp_path)
    run = profiles.only_run(tmp_path / "logs")
    assert [(e.name, e.stats.get("tf_op"), e.end_ns - e.start_ns) for e in run.kernels] == [
        ("gemm", "aten.addmm:addmm", 7500),
        ("triton_", None, 1000),
        ("no launch", None, 1000),
    ]
    calls = Counter(event.name for event in run.events if event.name.startswith("cu"))
    assert calls == {"cudaLaunchKernel": 1, "cuLaunchKernel": 1}
    gpu = run.summary["ranks"][0]["gpu"]
    assert (gpu["copies"], gpu["kernels_without_launch"]) == (1, 1)
    assert gpu["unattributed_share"] == pytest.approx(2 / 9.5)


@pytest.mark.parametrize("text", [None, "", "{", "[]", '{"traceEvents": 3}'])
def test_a_file_that_is_no_trace_is_refused(tmp_path, text):
    if text is not None:
        (tmp_path / "trace.json").write_text(text)
    assert "trace.json" in processes.run([REPLAY, "trace.json"], tmp_path, status=1).stderr
