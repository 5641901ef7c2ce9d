"""`report`, `diff` and `export` on the JSON traces of PyTorch's own profiler."""

import gzip
import json
import random
import shutil
import tarfile
import zipfile

import pytest

from tests.e2e.test_replay import ANSWERS, RECORDINGS
from tests.support import processes, tensorboard, viewer
from tests.support.paths import TFPROF, TRAINING_PYTHON, WORKLOADS

OLD_CATEGORIES = {
    "cpu_op": "Operator",
    "user_annotation": "Operator",
    "cuda_runtime": "Runtime",
    "kernel": "Kernel",
    "gpu_memcpy": "Memcpy",
}


def event(category, name, start, duration, thread=1, **arguments):
    place = {"pid": 9, "tid": thread, "ts": start, "dur": duration}
    return {"ph": "X", "cat": category, "name": name, **place, "args": arguments}


def trace(rank=0, first_step=5, start=1_700_000_000_000_000, kernel_us=300):
    """Three steps of 1 ms, each with one product and one upload."""
    events = []
    for index in range(3):
        at, work = start + 1000 * index, {"device": 0, "stream": 7}
        events += [
            event("user_annotation", f"ProfilerStep#{first_step + index}", at, 1000),
            event("cpu_op", "aten::mm", at + 100, 50),
            event("cuda_runtime", "cudaLaunchKernel", at + 110, 5, correlation=2 * index + 1),
            event("kernel", "gemm", at + 200, kernel_us, 7, correlation=2 * index + 1, **work),
            event("cuda_runtime", "cudaMemcpyAsync", at + 10, 5, correlation=2 * index + 2),
            event("gpu_memcpy", "Memcpy HtoD", at + 20, 40, 7, correlation=2 * index + 2, **work),
        ]
    return {"schemaVersion": 1, "distributedInfo": {"rank": rank}, "traceEvents": events}


def summary_of(source, folder):
    return json.loads(processes.run([TFPROF, "report", "--json", source], folder).stdout)


def assert_is_right(summary, steps=(5, 7)):
    assert (summary["steps"]["first"], summary["steps"]["last"]) == steps
    assert summary["analysis"]["step_seconds"] == pytest.approx(1e-3)
    assert summary["analysis"]["breakdown"]["compute_seconds"] == pytest.approx(300e-6)
    for rank in summary["ranks"]:
        gpu = rank["gpu"]
        assert (gpu["kernels"], gpu["copies"], gpu["kernels_without_op"]) == (3, 3, 0)


def with_old_schema(content):
    for each in content["traceEvents"]:
        each.update(cat=OLD_CATEGORIES[each["cat"]], tid=str(each["tid"]), pid="9")
    return json.dumps(content).encode()


def with_base_at_the_end(content):
    for each in content["traceEvents"]:
        each["ts"] -= 1_699_999_999_000_000.0
    return json.dumps(content | {"baseTimeNanoseconds": 1_699_999_999_000_000_000}).encode()


def shuffled(content):
    random.Random(1).shuffle(content["traceEvents"])
    return json.dumps(content, sort_keys=True).encode()


def with_long_awkward_text(content):
    # Its escapes and brackets fall on every side of the reader's blocks.
    content["traceEvents"][1]["args"]["Input Dims"] = [{"text": '\\"}]{x' * 200_000}]
    return json.dumps({"traceName": '"traceEvents": [{'} | content).encode()


FORMS = {
    "compact": lambda content: json.dumps(content, separators=(",", ":")).encode(),
    "gzipped": lambda content: gzip.compress(json.dumps(content).encode()),
    "from Windows": lambda content: (
        json.dumps(content, indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    ),
    "a bare list": lambda content: json.dumps(content["traceEvents"]).encode(),
    "old schema": with_old_schema,
    "base at the end": with_base_at_the_end,
    "shuffled": shuffled,
    "awkward text": with_long_awkward_text,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_gives_the_same_answer(tmp_path, form):
    (tmp_path / "trace").write_bytes(FORMS[form](trace()))
    summary = summary_of("trace", tmp_path)
    assert_is_right(summary)
    assert summary["complete"]
    assert summary["time_origin_unix_ns"] == pytest.approx(1.7e18, abs=1e4)


def test_steps_from_zero_and_an_empty_last_one(tmp_path):
    content = trace(first_step=0)
    content["traceEvents"].append(event("cpu_op", "ProfilerStep#3", 1_700_000_000_003_000, 2))
    (tmp_path / "trace.json").write_text(json.dumps(content))
    summary = summary_of("trace.json", tmp_path)
    assert_is_right(summary, (1, 3))
    assert "step 1 is PyTorch's ProfilerStep#0" in summary["notes"][0]


def test_an_unescaped_quote_costs_only_its_own_event(tmp_path):
    content = trace()
    content["traceEvents"].insert(2, event("python_function", "NAME", 1_700_000_000_000_001, 1))
    (tmp_path / "trace.json").write_text(json.dumps(content, indent=2).replace("NAME", 'a"b'))
    summary = summary_of("trace.json", tmp_path)
    assert_is_right(summary)
    assert "1 event with broken JSON" in summary["warnings"][0]


@pytest.mark.parametrize("source", ["traces", "traces.tar.gz"])
def test_ranks_are_joined_and_windows_kept_apart(tmp_path, source):
    (tmp_path / "traces").mkdir()
    (tmp_path / "traces" / "config.json").write_text('{"layers": [{"size": 2}]}')
    for rank in range(3):
        for step, start in ((5, 1_700_000_000_000_000), (50, 1_700_000_001_000_000)):
            name = f"node{rank // 2}_{5000 + rank}.{start}.pt.trace.json"
            (tmp_path / "traces" / name).write_text(json.dumps(trace(rank, step, start + rank)))
    with tarfile.open(tmp_path / "traces.tar.gz", "w:gz") as tarball:
        tarball.add(tmp_path / "traces", "traces")
    before = sorted(tmp_path.rglob("*"))

    summary = summary_of(source, tmp_path)
    assert_is_right(summary, (50, 52))
    hosts = [(rank["rank"], rank["host"]) for rank in summary["ranks"]]
    assert hosts == [(0, "node0"), (1, "node0"), (2, "node1")]
    report = processes.run([TFPROF, "report", source], tmp_path, {"TMPDIR": tmp_path}).stdout
    assert "steps 5-7 of 3 ranks on 2 hosts" in report
    assert "steps 50-52 of 3 ranks on 2 hosts" in report
    assert sorted(tmp_path.rglob("*")) == before


def test_a_cut_off_rank_is_named_and_the_others_are_read(tmp_path):
    (tmp_path / "0.json").write_text(json.dumps(trace(0)))
    (tmp_path / "1.json").write_text(json.dumps(trace(1))[:900])
    result = processes.run([TFPROF, "report", "."], tmp_path)
    assert "1.json cannot be read: it is cut off" in result.stderr
    assert "steps 5-7: " in result.stdout
    assert not summary_of(".", tmp_path)["complete"]
    gate = processes.run([TFPROF, "diff", "0.json", ".", "--fail-over=5%"], tmp_path, status=1)
    assert "--fail-over cannot judge it" in gate.stderr


def test_traces_without_ranks_are_numbered_by_their_names(tmp_path):
    for number, lead_us in {9: 0, 10: 50}.items():
        content = trace(start=1_700_000_000_000_000 - lead_us, kernel_us=10 * number)
        del content["distributedInfo"]
        (tmp_path / f"trace_{number}.json").write_text(json.dumps(content))
    summary = summary_of(".", tmp_path)
    compute = [rank["breakdown"]["compute_seconds"] for rank in summary["ranks"]]
    assert compute == pytest.approx([90e-6, 100e-6])
    assert any("rank 1 for trace_10.json" in note for note in summary["notes"])


def test_a_module_holds_those_that_it_calls(tmp_path):
    content = trace()
    for step in content["traceEvents"][::6]:
        content["traceEvents"] += [
            event("python_function", f"nn.Module: {name}", step["ts"] + offset, duration)
            for name, offset, duration in [("Net_0", 0, 500), ("A_0", 0, 100), ("B_0", 100, 300)]
        ]
    (tmp_path / "a.json").write_text(json.dumps(content))
    layers = summary_of("a.json", tmp_path)["analysis"]["layers"]
    totals = {row["name"]: row["total_seconds"] * 1e6 for row in layers if row["device"] == "CPU"}
    assert totals == pytest.approx({"Net_0": 500, "Net_0.A_0": 100, "Net_0.B_0": 300})


def test_export_takes_the_run_that_has_the_steps(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(trace()))
    later = trace(first_step=50, start=1_700_000_100_000_000)
    (tmp_path / "b.json").write_text(json.dumps(later))
    result = processes.run([TFPROF, "export", ".", "--steps=6", "-o", "out"], tmp_path)
    assert "wrote 6 events" in result.stderr


def test_two_traces_in_a_file_and_a_missing_file_are_refused(tmp_path):
    (tmp_path / "two.json").write_text(json.dumps(trace(0)) + json.dumps(trace(1)))
    for name, cause in {"two.json": "holds several traces", "no.json": "does not exist"}.items():
        assert cause in processes.run([TFPROF, "report", name], tmp_path, status=1).stderr


def test_diff_and_export(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(trace()))
    (tmp_path / "b.json").write_text(json.dumps(trace(kernel_us=600)))
    diff = processes.run([TFPROF, "diff", "a.json", "b.json"], tmp_path).stdout
    assert any("gemm" in line and "+0.30 ms" in line for line in diff.splitlines()), diff
    processes.run([TFPROF, "export", "a.json", "--format=csv", "-o", "tables"], tmp_path)
    assert "gemm" in (tmp_path / "tables" / "kernels.csv").read_text()
    processes.run([TFPROF, "export", "a.json", "-o", "a.pftrace"], tmp_path)
    assert b"aten::mm" in (tmp_path / "a.pftrace").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["trace.json", "one host.xplane.pb"])
def test_view_opens_a_single_file(request, tmp_path, name):
    if name.endswith(".json"):
        (tmp_path / name).write_text(json.dumps(trace()))
    else:
        shutil.copy(request.getfixturevalue("main_job").run.files[0], tmp_path / name)
    with tensorboard.viewing(name, tmp_path) as view:
        (run,) = view.get("plugin/profile/runs")
        tables = view.get("plugin/profile/data", run=run, tag="overview_page", host="ALL_HOSTS")
    labels = ["5", "6", "7"] if name.endswith(".json") else viewer.step_labels(range(10, 21))
    assert viewer.Overview(tables).steps == labels


WHOLE = json.dumps(trace()).encode()
OTHER_FILES = {
    "it is cut off": WHOLE[:-1],
    "its compression is cut off": gzip.compress(WHOLE)[:-30],
    "it is empty": b"",
    "it is plain text": b"step 1: loss 0.5\n",
    "it is JSON, but not a trace": b'[{"text": "a data set"}]',
    "not one of PyTorch's profiler": b'{"traceEvents": [{"ph": "X", "cat": "v8", "ts": 1}]}',
    "nothing was recorded": b'{"schemaVersion": 1, "traceEvents": []}',
    "it is an SQLite database": b"SQLite format 3\0",
    "it is a zip archive": zipfile.stringFileHeader,
}


@pytest.mark.parametrize("what", OTHER_FILES)
def test_another_file_is_refused_as_what_it_is(tmp_path, what):
    (tmp_path / "trace.json.gz").write_bytes(OTHER_FILES[what])
    result = processes.run([TFPROF, "report", "trace.json.gz"], tmp_path, status=1)
    assert result.stderr.startswith("tfprof: trace.json.gz cannot be read: ")
    assert what in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("release", ["pinned", "older"])
def test_what_the_real_profiler_writes(request, tmp_path, release):
    python = TRAINING_PYTHON if release == "pinned" else request.getfixturevalue("conda_python")
    own = json.loads(processes.run([python, WORKLOADS / "torch_profiled.py"], tmp_path).stdout)[-1]
    summary = summary_of("traces", tmp_path)
    assert summary["steps"] == {"first": 7, "last": 9}
    analysis = summary["analysis"]
    assert analysis["step_seconds"] == pytest.approx(own["step_seconds"], rel=0.01)
    assert analysis["breakdown"]["input_seconds"] >= 0.02
    ops = {row["name"]: row for row in analysis["ops"]}
    assert ops["aten::addmm"]["calls"] == own["products"]
    assert ops["aten::mm"]["backward_seconds"] > 0 == ops["aten::addmm"]["backward_seconds"]
    # conda-forge builds that release without Kineto, and so without Python's calls.
    layers = {row["name"] for row in analysis["layers"]}
    assert release == "older" or {"Sequential_0.Linear_0", "Sequential_0.Linear_1"} <= layers


def recording(name):
    if not (RECORDINGS / name).exists():
        pytest.skip("the recordings are not part of the project: see docs/contributing.md")
    return RECORDINGS / name


@pytest.mark.parametrize("name", ANSWERS)
def test_a_recording_gives_its_counts_and_times(tmp_path, name):
    steps, kernels, kernel_us, _, collective_us, overlap_us, copies = ANSWERS[name]
    (rank,) = summary_of(recording(f"{name}.json.gz"), tmp_path)["ranks"]
    gpu = rank["gpu"]
    assert (rank["steps"], gpu["kernels"], gpu["copies"]) == (steps, kernels, copies)
    assert [gpu[f"{key}_seconds"] * 1e6 for key in ("kernel", "nccl", "nccl_overlapped")] == (
        pytest.approx([kernel_us, collective_us, overlap_us], abs=1)
    )


def test_the_recording_of_eight_ranks(tmp_path):
    ranks = summary_of(recording("dlrm-8-ranks.tar.gz"), tmp_path)["ranks"]
    waits = [rank["breakdown"]["waiting_seconds"] for rank in ranks]
    assert (len(waits), waits.index(min(waits)), waits.index(max(waits))) == (8, 7, 1)


def test_the_recording_of_an_amd_gpu(tmp_path):
    summary = summary_of(recording("mi250.json.gz"), tmp_path)
    assert summary["hosts"][0]["gpus"][0]["name"] == "AMD Radeon Graphics"
    gpu = summary["ranks"][0]["gpu"]
    assert (gpu["kernels"], gpu["copies"], gpu["kernels_without_op"]) == (14, 2, 0)
