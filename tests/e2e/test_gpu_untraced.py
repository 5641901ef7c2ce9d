"""A GPU that tfprof cannot trace is left to the framework's profiler, or said to be unseen."""

import json
import re
import shutil
import sys

import pytest

from tests.e2e.test_replay import RECORDINGS
from tests.support import processes, profiles, stand_in, viewer
from tests.support.paths import AGENT, BUILD, TFPROF, WORKLOADS

SCRIPT = [sys.executable, WORKLOADS / "gpu_left_to_framework.py"]
LEFT = "the GPU is left to the framework's own profiler"


def ask(folder, *options, config="steps: 4-7", env=None, devices=()):
    """Returns the job's result, and whether tfprof left the GPU to the framework."""
    (folder / "tfprof.yaml").write_text(config)
    prefix = stand_in.with_device_files(*devices) if devices else []
    result = processes.run([*prefix, AGENT, *SCRIPT, *options], folder, env)
    got = json.loads(result.stdout)
    assert not got["started_cuda"]
    (answer,) = set(got["answers"])
    assert sum(LEFT in line for line in processes.messages(result)) == answer
    return result, bool(answer)


def library_named(folder, name):
    return f"--load={shutil.copy(BUILD / 'tests' / 'libslow_flush.so', folder / name)}"


def assert_unseen(folder, result):
    summary = profiles.only_run(folder / "logs").summary
    assert processes.answers(result)[0].endswith("down, because the GPU was not seen.")
    (warning,) = summary["warnings"]
    assert "no framework's profiler gave any" in warning
    report = processes.run([TFPROF, "report", "logs"], folder).stdout
    assert "the GPU was not seen." in report
    assert report.count(warning) == 1


@pytest.mark.parametrize(
    ("profile", "settings", "config", "cause"),
    [
        (stand_in.TOO_OLD, "", "", "too old"),
        ("13.0", "driver_version=12040", "", "no libcupti"),
        ("13.0", "v100", f"cupti: {stand_in.cupti('13.0')}", "no longer supports"),
    ],
)
def test_cuda_is_left_alone_where_cupti_is_no_use(tmp_path, profile, settings, config, cause):
    env = stand_in.environment(profile, settings, tmp_path)
    result, is_left = ask(tmp_path, "--cuda=early", config=f"steps: 4-7\n{config}", env=env)
    assert is_left
    assert cause in result.stderr
    assert_unseen(tmp_path, result)
    if cause != "no libcupti":
        assert stand_in.read_ledger(tmp_path)["attaches"] == 0


@pytest.mark.parametrize(
    ("profile", "config", "visible", "kernels"),
    [("11.2", "", "0", 4), (stand_in.TOO_OLD, "gpu: off", "0", 0), (stand_in.TOO_OLD, "", "", 0)],
)
def test_nothing_is_left_with_a_good_cupti_or_no_use_for_one(
    tmp_path, profile, config, visible, kernels
):
    env = {**stand_in.environment(profile), "CUDA_VISIBLE_DEVICES": visible}
    options = ["--cuda=early"] if visible else [library_named(tmp_path, "libcudart.so.11.0")]
    result, is_left = ask(tmp_path, *options, config=f"steps: 4-7\n{config}", env=env)
    run = profiles.only_run(tmp_path / "logs")
    assert (is_left, len(run.kernels), run.summary["warnings"]) == (False, kernels, [])
    assert "not seen" not in result.stderr


@pytest.mark.parametrize(("profile", "expected"), [(stand_in.TOO_OLD, True), ("11.2", False)])
def test_the_answer_comes_before_cuda_starts(tmp_path, profile, expected):
    options = (library_named(tmp_path, "libcudart.so.11.0"), "--cuda=late")
    result, is_left = ask(
        tmp_path, *options, env=stand_in.environment(profile), devices=["nvidia0"]
    )
    assert is_left == expected
    assert ("not seen" in result.stderr) == expected


def test_amds_graphics_alone_change_nothing(tmp_path):
    result, is_left = ask(tmp_path, devices=["kfd"])
    assert not is_left
    assert "GPU" not in result.stderr


def rocm(folder):
    return library_named(folder, "libamdhip64.so.6"), "--open=/dev/kfd"


def test_rocm_without_the_frameworks_events_is_unseen(tmp_path):
    result, is_left = ask(tmp_path, *rocm(tmp_path), devices=["kfd"])
    assert is_left
    assert_unseen(tmp_path, result)


def test_jaxs_recording_of_amd_gpus_is_merged(tmp_path):
    recording = RECORDINGS / "jax-8-gpus.xplane.pb"
    if not recording.exists():
        pytest.skip("the recordings are not part of the project: see docs/contributing.md")
    space = profiles.read_space(recording)
    # Without this plane, the script says when the profiler started.
    assert space.planes.pop().name == "Task Environment"
    (tmp_path / "recording").write_bytes(space.SerializeToString())
    linked = [
        event
        for plane in space.planes
        for event in profiles.events_in(plane)
        if "correlation_id" in event.stats
    ]
    first_ns, last_ns = min(e.start_ns for e in linked), max(e.end_ns for e in linked)
    file = ("--file", "recording", first_ns - 1_000_000, last_ns + 1_000_000)
    ask(tmp_path, *rocm(tmp_path), *file, config="steps: 5", devices=["kfd"])

    run = profiles.only_run(tmp_path / "logs")
    busy_ms = [
        sum(event.end_ns - event.start_ns for event in events) / 1e6
        for events in profiles.read_gpus(run.files[0]).values()
    ]
    # As the recording's origin states. The six other GPUs have no events.
    assert busy_ms == pytest.approx([0.889, 3.586], abs=0.001)
    gpu = run.summary["ranks"][0]["gpu"]
    assert (gpu["kernels"], gpu["copies"], gpu["unattributed_share"]) == (25, 53, 0)
    assert {kernel.stats["xla_module"] for kernel in run.kernels} == {"jit_forward_3d_conv"}
    launches = {event.stats.get("correlation_id"): event for event in run.events}
    kernel = min(run.kernels, key=lambda each: each.start_ns)
    assert (kernel.name, kernel.stats["xla_op"]) == ("loop_transpose_fusion",) * 2
    after_ns = kernel.start_ns - launches[kernel.stats["correlation_id"]].start_ns
    assert after_ns == pytest.approx(20_942, abs=100)
    assert [each["name"] for each in run.summary["hosts"][0]["gpus"]] == ["AMD GPU"] * 2
    assert run.summary["analysis"]["breakdown"]["compute_seconds"] > 0.003
    rows = viewer.rows(viewer.tool("kernel_stats", run.files))
    assert sum(row["occurrences"] for row in rows) == 25


@pytest.mark.parametrize(
    ("profile", "settings", "devices", "expected"),
    [
        ("11.2", "v100", (), "ok .* traces 4 x Stand-in V100, with the driver for CUDA 11.2"),
        (stand_in.TOO_OLD, "", (), "warn .* own profiler will record it.* too old"),
        ("11.2", "gpus=0", ("kfd",), "warn .* own profiler will record it.* AMD"),
        ("11.2", "fail=cuptiSubscribe error=35", (), "FAIL .* will not be seen.* privileges"),
    ],
)
def test_doctor_says_who_will_trace_the_gpu(tmp_path, profile, settings, devices, expected):
    # A Python that has PyTorch by name, and no libcupti of its own.
    (tmp_path / "torch-1.10.2.dist-info").mkdir()
    processes.run([sys.executable, "-m", "venv", "--without-pip", "bare"], tmp_path)
    command = [TFPROF, "doctor", "--python=bare/bin/python"]
    prefix = stand_in.with_device_files(*devices) if devices else []
    env = {**stand_in.environment(profile, settings), "PYTHONPATH": tmp_path}
    result = processes.run([*prefix, *command], tmp_path, env, status=None)
    (line,) = (line for line in result.stdout.splitlines() if line.split()[1:2] == ["GPU"])
    assert re.search(expected, line), line
