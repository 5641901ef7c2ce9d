"""TensorBoard's overview and input analyzer agree with the verdict, by the real XProf."""

import json
import sys

import pytest

from tests.support import processes, profiles, stand_in, tensorboard, viewer
from tests.support.paths import AGENT, TFPROF, WORKLOADS
from tests.support.tiers import long
from tests.workloads.slow_loaders import WINDOWS


@pytest.fixture(scope="module")
def job(cluster, tmp_path_factory):
    """Gives the folder of a job on two nodes with two ranks each, and its run for each window."""
    done = {}

    def run(device):
        if device not in done:
            folder = tmp_path_factory.mktemp(device)
            ranges = ", ".join(f"{first}-{last}" for first, last in WINDOWS.values())
            (folder / "tfprof.yaml").write_text(f"steps: [{ranges}]\nclock: zmq")
            command = cluster.srun(AGENT, sys.executable, WORKLOADS / "slow_loaders.py", device)
            processes.run(command, folder, stand_in.environment() if device == "gpu" else {})
            runs = dict(zip(WINDOWS, profiles.runs_in(folder / "logs"), strict=True))
            done[device] = folder, runs
        return done[device]

    return run


def milliseconds(overview, name):
    return pytest.approx(float(overview.figures[name]), abs=0.1)


def selections(run):
    """XProf goes by the first file, and the order is that of the folder's listing."""
    return [run.files, run.files[::-1], run.files[:1]]


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_one_slow_loader_makes_the_whole_job_input_bound(job, device):
    run = job(device)[1]["one"]
    top = run.summary["findings"][0]
    assert (top["phase"], top["rank"], top["host"]) == ("input", 3, "node2")
    slow = run.summary["ranks"][3]["breakdown"]
    for files in selections(run):
        overview = viewer.overview(files)
        assert "HIGHLY input-bound" in overview.figures["input_conclusion"]
        assert len(overview.steps) == 8
        assert slow["input_seconds"] * 1e3 == milliseconds(overview, "infeed_time_ms_avg")
        step_ms = run.summary["analysis"]["step_seconds"] * 1e3
        assert step_ms == milliseconds(overview, "steptime_ms_average")
        (verdict,) = overview.warnings
        assert top["text"] in verdict
        assert "the time of rank 3" in verdict
    if device == "gpu":
        assert slow["compute_seconds"] * 1e3 == milliseconds(overview, "device_compute_time_ms_avg")
        summary = viewer.tool("overview_page", run.files)[0]["p"]
        assert float(summary["device_compute_16bit_percent"][:-1]) == pytest.approx(75, abs=1)


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_slow_loaders_on_all_ranks_give_the_verdicts_split(job, device):
    run = job(device)[1]["all"]
    assert run.summary["findings"][0]["kind"] == "input_bound"
    analyzer = viewer.tool("input_pipeline_analyzer", run.files)
    assert "HIGHLY input-bound" in json.dumps(analyzer)
    input_ms = run.summary["analysis"]["breakdown"]["input_seconds"] * 1e3
    shown_ms = float(viewer.overview(run.files).figures["infeed_time_ms_avg"])
    assert shown_ms == pytest.approx(input_ms, rel=0.05)


def is_clear_of_input(run):
    """False only if a busy machine has stretched the loader's one short sleep."""
    analysis = run.summary["analysis"]
    return analysis["breakdown"]["input_seconds"] < 0.04 * analysis["step_seconds"] and all(
        finding["phase"] != "input" for finding in run.summary["findings"]
    )


def test_time_outside_ops_is_not_taken_for_input_on_a_cpu(job):
    run = job("cpu")[1]["none"]
    for files in selections(run):
        overview = viewer.overview(files)
        assert overview.steps == viewer.step_labels(range(27, 35))
        assert float(overview.figures["other_time_ms_avg"]) == 0
        if is_clear_of_input(run):
            assert "NOT input-bound" in overview.figures["input_conclusion"]


def test_an_idle_gpu_is_explained(job):
    run = job("gpu")[1]["none"]
    overview = viewer.overview(run.files)
    assert float(overview.figures["device_compute_time_ms_avg"]) >= 19
    if is_clear_of_input(run):
        assert "POTENTIALLY" in overview.figures["input_conclusion"]
        assert "the time in which the GPU was idle" in overview.warnings[0]


@pytest.mark.long
def test_view_does_not_blame_the_input_for_an_idle_gpu(job, tmp_path):
    folder, runs = job("gpu")
    with tensorboard.viewing(folder / "logs", tmp_path) as view:
        said = {
            window: json.dumps(
                view.get(
                    "plugin/profile/data",
                    run=run.folder.name,
                    tag="input_pipeline_analyzer",
                    host="ALL_HOSTS",
                )
            )
            for window, run in runs.items()
        }
    assert "HIGHLY input-bound" in said["one"]
    if is_clear_of_input(runs["none"]):
        assert "NOT input-bound" in said["none"]
        assert "POTENTIALLY" not in said["none"]


@pytest.mark.parametrize("device", ["cpu", long("gpu")])
def test_the_trace_viewer_numbers_each_ranks_steps_above_the_counters(job, device):
    files = job(device)[1]["one"].files
    trace = viewer.tool("trace_viewer@", files, trace_viewer_options={"resolution": "0"})
    events = trace["traceEvents"]

    def values(name, key):
        found = (event for event in events if event.get("name") == name)
        return {(event["pid"], event.get("tid")): event["args"][key] for event in found}

    threads = values("thread_name", "name")
    assert not any("derived" in name for name in threads.values())
    for rank in range(4):
        (row,) = (key for key, name in threads.items() if name == f"rank {rank} python")
        names = {event["name"] for event in events if (event.get("pid"), event.get("tid")) == row}
        assert set(viewer.step_labels(range(5, 13))) <= names
    order = values("process_sort_index", "sort_index")
    processes_by_name = {name: key for key, name in values("process_name", "name").items()}
    ranks, counters = (processes_by_name[f"node1 /host:CPU{end}"] for end in ("", " counters"))
    assert order[ranks] < order[counters]
    assert ranks[0] not in {event["pid"] for event in events if event.get("ph") == "C"}


def test_a_packed_host_has_the_jobs_figures_and_verdict(job, tmp_path):
    folder, _ = job("cpu")
    processes.run([TFPROF, "pack", folder / "logs", "--runs=steps5-12", "--hosts=node2"], tmp_path)
    processes.run(["tar", "-zxf", "logs.tar.gz"], tmp_path)
    (file,) = tmp_path.rglob("*.xplane.pb")
    overview = viewer.overview([file])
    assert "HIGHLY" in overview.figures["input_conclusion"]
    assert ["rank 3 on node2" in warning for warning in overview.warnings] == [True]
    # Taken alone, the file still counts as whole.
    alone = file.rename(tmp_path / file.name)
    assert json.loads(processes.run([TFPROF, "report", alone, "--json"], tmp_path).stdout)[
        "complete"
    ]
