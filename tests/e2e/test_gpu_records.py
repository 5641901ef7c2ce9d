"""CUPTI is asked only for what is needed, and its known defects are told."""

import json
import sys
from collections import Counter

import pytest

from tests.support import jobs, processes, profiles, stand_in
from tests.support.paths import AGENT, BUILD, WORKLOADS
from tests.support.stand_in import SAMPLE, profile_sample
from tests.support.tiers import long

KINDS = {
    "kernels": "tail",
    "copies": "MemcpyHToD",
    "calls": "cuGraphLaunch",
    "synchronisation": "Stream sync",
    "allocations": "CUDA allocation",
}


def launch(folder, *arguments, config="", profile="13.0", settings=""):
    cupti = stand_in.cupti(profile)
    env = {**stand_in.environment(profile, settings, folder), "STAND_IN_CUPTI": cupti}
    command = [sys.executable, WORKLOADS / "launch_loop.py", *arguments]
    result = jobs.profile(folder, command, f"steps: 3-5\ncupti: {cupti}\n{config}", env)
    return result, profiles.only_run(folder / "logs"), stand_in.read_ledger(folder)


def names_in(run):
    return Counter(event.name for event in run.events + run.gpu_events)


def test_by_default_a_launch_has_no_callback_and_only_its_own_records(tmp_path):
    _, run, ledger = launch(tmp_path, "waits")
    assert {what for what in ledger if what.startswith("emitted")} == {
        *("emitted kernel", "emitted overhead", "emitted cuLaunchKernel"),
        *("emitted cuEventSynchronize", "emitted cuStreamSynchronize", "emitted cuCtxSynchronize"),
    }
    assert ledger["callbacks"] == ledger["ns in clearing"] == 0
    assert run.summary["ranks"][0]["gpu"]["kernels_without_step"] == 0


def test_under_xla_only_the_drivers_launch_has_callbacks(tmp_path):
    _, run, ledger = launch(tmp_path, "labelled", "--launches=20", settings="via_runtime")
    assert ledger["callbacks"] <= 2 * ledger["emitted kernel"]
    assert Counter(kernel.stats["xla_op"] for kernel in run.kernels) == {"fusion.1": 60}


def test_labels_can_be_taken_away(tmp_path):
    _, run, ledger = launch(tmp_path, "labelled", config="gpu_records: [kernels, copies, calls]")
    assert ledger["callbacks"] == 0
    assert [kernel.stats.get("xla_op") for kernel in run.kernels] == [None] * 3


@pytest.mark.parametrize("profile", ["13.0", long("12.4"), long("12.9")])
@pytest.mark.parametrize("left_out", KINDS)
def test_each_kind_can_be_taken_away(tmp_path, left_out, profile):
    kept = [kind for kind in KINDS if kind != left_out]
    result = profile_sample(tmp_path, config=f"gpu_records: {json.dumps(kept)}", profile=profile)
    run = profiles.only_run(tmp_path / "logs")
    assert run.summary["complete"] == (left_out != "kernels"), run.summary["warnings"]
    assert [kind for kind, name in KINDS.items() if names_in(run)[name]] == kept
    is_needed = left_out in ("kernels", "copies", "calls")
    assert result.stderr.count("`gpu_records` lacks") == is_needed
    assert (f"lacks `{left_out}`" in result.stderr) == is_needed


@pytest.mark.parametrize("kinds", ["synchronisation, allocations", "calls", "copies, calls"])
def test_without_kernels_the_gpu_is_unseen_and_not_idle(tmp_path, kinds):
    result = profile_sample(tmp_path, "--kernel-us=1000", config=f"gpu_records: [{kinds}]")
    summary = profiles.only_run(tmp_path / "logs").summary
    assert processes.answers(result)[0].endswith("down, because the GPU was not seen.")
    assert not {"gpu_idle", "outside_ops"} & {each["kind"] for each in summary["findings"]}
    (warning,) = summary["warnings"]
    assert "`gpu_records` lacks `kernels`" in warning


@pytest.mark.parametrize(
    ("value", "complaint"), [("[kernels, polls]", "cannot have `polls`"), ("[]", "cannot be empty")]
)
def test_a_wrong_list_gets_the_right_words(tmp_path, value, complaint):
    (tmp_path / "tfprof.yaml").write_text(f"gpu_records: {value}")
    text = processes.run([AGENT, "true"], tmp_path, status=None).stderr
    assert complaint in text
    assert "kernels, copies, calls, labels, synchronisation, allocations" in text


@pytest.mark.parametrize("profile", ["12.4", "13.0"])
def test_a_poll_is_no_wait(tmp_path, profile):
    config = "gpu_records: kernels, calls, synchronisation"
    names = names_in(launch(tmp_path, "waits", config=config, profile=profile)[1])
    assert (names["Event sync"], names["Stream sync"], names["Context sync"]) == (3, 3, 3)
    assert not [name for name in names if "Query" in name]


def test_a_thread_that_only_calls_cuda_has_its_name(tmp_path):
    _, run, _ = launch(tmp_path, "plain")
    (line,) = {event.line for event in run.events if event.name == "cuLaunchKernel"}
    assert "python" in line


@pytest.mark.parametrize("profile", ["12.4", "13.0"])
def test_nothing_is_left_on_after_a_window(tmp_path, profile):
    """The job makes steps until that is so."""
    _, run, _ = launch(tmp_path, "labelled", "--until-all-is-off", profile=profile)
    assert len(run.kernels) == 3


def two_windows(folder, profile, settings):
    (folder / "tfprof.yaml").write_text("steps: 3-4, 20-25")
    env = stand_in.environment(profile, settings)
    with processes.started([AGENT, SAMPLE, "--hold-at=10"], folder, env) as job:
        processes.wait_until(lambda: profiles.run_folders(folder / "logs"), "the first run")
        (folder / "go").touch()
        processes.finish(job)
    return [run.summary["warnings"] for run in profiles.runs_in(folder / "logs")]


@pytest.mark.parametrize("stale", [1, 2], ids=["kernels", "kernels and launches"])
def test_graphs_with_wrong_ids_in_a_second_window_are_told(tmp_path, stale):
    first, (warning,) = two_windows(tmp_path, "13.0", f"stale_graph_ids={stale}")
    assert not first
    assert "mixed up the launches of CUDA graphs" in warning


def test_a_fatal_error_in_cupti_is_not_put_down_to_another_profiler(tmp_path):
    profile_sample(tmp_path, settings="fatal_at=40")
    (warning,) = profiles.only_run(tmp_path / "logs").summary["warnings"]
    assert "fatal error (no memory on the device)" in warning


@pytest.mark.parametrize(("profile", "times"), [("13.0", 1), ("future", 0)])
def test_names_that_may_be_stale_are_told_once(tmp_path, profile, times):
    result, _, _ = launch(tmp_path, "reloads", profile=profile)
    assert result.stderr.count("names of earlier ones") == times


def test_a_loop_in_a_graph_that_is_older_than_the_attach_is_told(tmp_path):
    (warning,) = launch(tmp_path, "loops")[1].summary["warnings"]
    assert "only one turn of a loop" in warning


@pytest.mark.parametrize(("profile", "major"), [("11.8", 11), ("12.4", 12)])
def test_cuda_12_1_is_told_from_11_8_although_both_give_18(tmp_path, profile, major):
    command = [BUILD / "lib" / "tfprof" / "tfprof-cupti-check", stand_in.cupti(profile)]
    result = processes.run(command, tmp_path, stand_in.environment(profile, "reported_version=18"))
    assert f"of CUDA {major} traces" in result.stdout
