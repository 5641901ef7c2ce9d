"""When CUPTI fails: one message with the remedy, training goes on, and host events are written."""

import json
import signal
from collections import Counter

import pytest

from tests.support import processes, profiles, stand_in, viewer
from tests.support.paths import AGENT
from tests.support.stand_in import assert_has_all_kernels, profile_sample

NO_STAND_IN = {"LD_LIBRARY_PATH": "", "CUDA_VISIBLE_DEVICES": ""}


def assert_one_warning(folder, result, *parts, steps=30):
    assert len(json.loads(result.stdout)["step_ns"]) == steps
    run = profiles.only_run(folder / "logs")
    names = Counter(event.name for event in run.events)
    assert (names["train"], names["forward"]) == (6, 6)
    (warning,) = run.summary["warnings"]
    assert all(part in warning for part in parts), warning
    assert processes.messages(result)[1:-1] == [f"tfprof: {warning}"]
    stored = profiles.read_space(run.files[0]).warnings
    assert [text for text in stored if not text.startswith("<b>")] == [f"tfprof: {warning}"]
    assert len(viewer.overview(run.files).steps) == 6
    return run


@pytest.mark.parametrize("env", [NO_STAND_IN, {"CUDA_VISIBLE_DEVICES": ""}])
@pytest.mark.parametrize("start", [0, 7])
def test_a_job_with_no_gpu_gets_no_warning(tmp_path, env, start):
    result = profile_sample(tmp_path, f"--start-cuda-at={start}", env=env)
    run = profiles.only_run(tmp_path / "logs")
    assert run.summary["complete"]
    assert run.summary["ranks"][0]["gpu"] is None
    assert "GPU" not in result.stderr
    assert not profiles.read_gpus(run.files[0])


def test_gpu_off_leaves_cupti_alone(tmp_path):
    result = profile_sample(tmp_path, config="gpu: off")
    assert json.loads(result.stdout)["cupti"] == ""
    assert profiles.only_run(tmp_path / "logs").summary["complete"]


@pytest.mark.usefixtures("no_real_driver")
@pytest.mark.parametrize("version", stand_in.real_cases("11.2", *stand_in.RELEASED, "13.2", "13.5"))
def test_nvidias_own_library_without_a_driver(tmp_path, version):
    config = f"gpu: on\ncupti: {stand_in.real_cupti(version)}"
    result = profile_sample(tmp_path, config=config, env=NO_STAND_IN)
    assert_one_warning(tmp_path, result, "no NVIDIA driver", "nvidia-smi")


def test_nvidias_own_library_that_crashes_on_a_driver_that_does_not_suit_it(tmp_path):
    result = profile_sample(tmp_path, config=f"cupti: {stand_in.real_cupti('13.2')}")
    assert_one_warning(tmp_path, result, "crashed in a trial", "nvidia-smi")


@pytest.mark.parametrize("version", [stand_in.TOO_OLD, *stand_in.real_cases("11.1")])
def test_a_library_that_is_too_old(tmp_path, version):
    """NVIDIA's 11.1 gives the same version as its 11.2."""
    find = stand_in.cupti if version == stand_in.TOO_OLD else stand_in.real_cupti
    result = profile_sample(tmp_path, config=f"cupti: {find(version)}")
    assert_one_warning(tmp_path, result, "too old", "11.2 or later")


@pytest.mark.parametrize(
    ("config", "settings", "parts"),
    [
        ("", "driver_version=10020", ["no libcupti", "CUDA_HOME"]),
        ("cupti: /no/such/file", "", ["cannot be loaded", "/no/such/file"]),
        ("cupti: libm.so.6", "", ["not a libcupti"]),
        ("", "subscribed", ["Another profiler", "Nsight"]),
        ("", "fail=cuptiSubscribe error=35", ["privileges", "NVreg_RestrictProfilingToAdminUsers"]),
        ("", "fail=cuptiActivityEnable error=35", ["privileges"]),
        ("", "fail=cuptiActivityEnable error=15", ["no NVIDIA driver"]),
        ("", "fail=cuptiActivityRegisterCallbacks error=999", ["cuptiActivityRegisterCallbacks"]),
        (f"cupti: {stand_in.FOLDER / '13.0' / 'libcupti.so.13'}", "v100", ["CUDA 12 or older"]),
    ],
)
def test_cupti_cannot_be_attached(tmp_path, config, settings, parts):
    result = profile_sample(tmp_path, config=config, settings=settings)
    run = assert_one_warning(tmp_path, result, *parts)
    assert not run.gpu_events
    assert processes.answers(result)[0].endswith("down, because the GPU was not seen.")
    assert {finding["kind"] for finding in run.summary["findings"]} <= {"outlier_steps"}


@pytest.mark.parametrize(
    "call", ["cuptiSubscribe", "cuptiActivityFlushAll", "cuptiActivityDisable"]
)
def test_a_call_that_never_returns(tmp_path, call):
    result = profile_sample(tmp_path, config="timeout: 3s", settings=f"hang={call}")
    assert_one_warning(tmp_path, result, "has not returned for 3 s", "`gpu: off`")


def test_a_flush_that_fails(tmp_path):
    result = profile_sample(tmp_path, config="timeout: 3s", settings="fail=cuptiActivityFlushAll")
    assert_one_warning(tmp_path, result, "cuptiActivityFlushAll failed")


@pytest.mark.parametrize("profile", ["11.8", "13.0"])
@pytest.mark.parametrize("settings", ["takeover_at=40", "finalize_at=40"])
def test_another_client_takes_over_in_mid_window(tmp_path, profile, settings):
    result = profile_sample(tmp_path, config="timeout: 3s", profile=profile, settings=settings)
    run = assert_one_warning(tmp_path, result, "took CUPTI over")
    assert not any("?" in kernel.name for kernel in run.kernels)


@pytest.mark.parametrize(("profile", "lost"), [("11.2", 0), ("12.4", 0), ("13.0", 13)])
def test_a_clock_that_another_client_left_is_replaced(tmp_path, profile, lost):
    profile_sample(tmp_path, profile=profile, settings="foreign_clock")
    (rank,) = profiles.only_run(tmp_path / "logs").summary["ranks"]
    assert (rank["gpu"]["kernels"], rank["lost_by_cause"]["gpu_unmeasured"]) == (66 - lost, lost)


@pytest.mark.parametrize("iterator", ["own", "NVIDIA's"])
@pytest.mark.parametrize(
    ("settings", "fate", "cause"),
    [("", "zeroed", "gpu_unmeasured"), ("invalid_kind", "invalid", "gpu_unreadable")],
)
def test_work_that_never_finishes_is_counted(tmp_path, iterator, settings, fate, cause):
    profile_sample(
        tmp_path,
        *("--sync=0", "--steps=3", "--tail-us=3600000000"),
        config="steps: 1-3\ntimeout: 3s",
        profile="12.9",
        settings=settings
        if iterator == "own"
        else f"{settings} real_cupti={stand_in.real_cupti('12.9')}",
    )
    (rank,) = profiles.only_run(tmp_path / "logs").summary["ranks"]
    assert rank["lost_by_cause"][cause] == stand_in.read_ledger(tmp_path)[fate] > 0


def test_a_full_ring_is_counted(tmp_path):
    options = ("--steps=3", "--launches=50000", "--kernel-us=0", "--graph=0")
    settings = "no_worker late_flushes=5"
    profile_sample(tmp_path, *options, config="steps: 1-3\nbuffer: 1MB", settings=settings)
    ledger = stand_in.read_ledger(tmp_path)
    (folder,) = profiles.run_folders(tmp_path / "logs")
    (rank,) = json.loads((folder / "summary.json").read_text())["ranks"]
    emitted = sum(count for what, count in ledger.items() if what.startswith("emitted"))
    assert rank["lost_by_cause"]["ring_full"] > 0
    # Each step also has its mark and four ranges.
    assert rank["events"] + rank["lost_events"] == emitted + 3 * 5


def test_a_child_forked_in_mid_window_makes_no_call_and_adds_nothing(tmp_path):
    profile_sample(tmp_path, "--fork-at=7")
    run = profiles.only_run(tmp_path / "logs")
    assert run.summary["complete"]
    assert_has_all_kernels(run, 6)
    assert not any(event.name == "in the child" for event in run.events)


def test_exit_in_mid_window_keeps_the_finished_steps_work(tmp_path):
    profile_sample(tmp_path, "--exit-at=8", status=3)
    run = profiles.only_run(tmp_path / "logs")
    assert run.step_numbers() == [5, 6, 7]
    assert sum(kernel.name == "tail" for kernel in run.kernels) == 3


def test_a_signal_in_mid_window_keeps_what_was_streamed(tmp_path):
    result = profile_sample(tmp_path, "--terminate-at=8", status=-signal.SIGTERM)
    assert profiles.only_run(tmp_path / "logs").step_numbers() == [5, 6, 7]
    assert "before it had handed over its last events" in result.stderr


def test_graphs_that_an_old_cupti_misses_are_reported(tmp_path):
    result = profile_sample(tmp_path, profile="11.8", settings="misses_graphs")
    assert len(assert_one_warning(tmp_path, result, "misses the work of graphs").kernels) == 48


def test_a_rank_that_fails_in_its_first_step_costs_the_others_nothing(tmp_path):
    script = (
        'RANK=$OMPI_COMM_WORLD_RANK; CUDA_VISIBLE_DEVICES=$RANK "$0" --exit-at=$((RANK * 5)); :'
    )
    agents = ["mpirun.openmpi", "--oversubscribe", "-n", 2, AGENT, "--steps=5-12"]
    processes.run([*agents, "sh", "-c", script, stand_in.SAMPLE], tmp_path, stand_in.environment())
    run = profiles.only_run(tmp_path / "logs")
    assert [rank["gpu"]["kernels"] for rank in run.summary["ranks"]] == [88, 8]
    assert len(viewer.overview(run.files).steps) == 8
