"""`srun tfprof-agent python train.py` on two nodes, as XProf and the user see it."""

import re
import statistics

import pytest

from tests.support import processes, profiles, viewer

STEPS = list(range(10, 21))


def test_one_file_for_each_host_and_nothing_else_is_left(main_job):
    logs = main_job.folder / "logs"
    names = sorted(file.name for file in (logs / "plugins").rglob("*") if file.is_file())
    assert names[0].startswith("events.out.tfevents.")
    assert names[1:] == ["node1.xplane.pb", "node2.xplane.pb", "report.html", "summary.json"]
    assert sorted(entry.name for entry in logs.iterdir()) == ["plugins", "step_times"]
    assert len(list(logs.glob("step_times/*/*"))) == 1
    for file, ranks in zip(main_job.run.files, [{0, 1}, {2, 3}], strict=True):
        assert {event.rank for event in profiles.read_events(file)} - {None} == ranks


def test_each_rank_has_exactly_the_window_and_lost_nothing(main_job):
    summary = main_job.run.summary
    assert (summary["format"], summary["complete"]) == (1, True)
    assert summary["steps"] == {"first": 10, "last": 20}
    assert [rank["host"] for rank in summary["ranks"]] == ["node1", "node1", "node2", "node2"]
    for number, rank in enumerate(summary["ranks"]):
        assert main_job.run.step_numbers(number) == STEPS
        assert (rank["rank"], rank["steps"], rank["lost_events"]) == (number, 11, 0)
        assert rank["events"] == len(main_job.run.events_of(number))
        assert rank["capture_path"] == "fast"
    assert [host["clock"]["method"] for host in summary["hosts"]] == ["mpi", "mpi"]


def test_all_but_the_counters_belongs_to_a_rank(main_job):
    assert {event.line for event in main_job.run.events if event.rank is None} == {"_counters_"}


def test_every_op_is_there_as_often_as_in_tensorflows_own_profile(main_job, stock):
    for rank in range(4):
        assert profiles.count_ops(main_job.run.events_of(rank)) == stock.ops


def test_training_gives_the_same_weights(main_job, stock):
    assert {rank["weights"] for rank in main_job.ranks} == {stock.weights}


def test_the_scripts_annotations_lie_in_their_steps(main_job):
    for rank in range(4):
        pauses = [event for event in main_job.run.events_of(rank) if event.name == "my pause"]
        assert [pause.stats for pause in pauses] == [{"step": n, "note": "a, b"} for n in STEPS]
        for pause, step in zip(pauses, main_job.run.steps_of(rank), strict=True):
            assert pause.line == step.line
            assert step.start_ns <= pause.start_ns < pause.end_ns <= step.end_ns


def test_the_log_says_once_where_the_profile_is(main_job):
    verdict, next_step = processes.messages(main_job.result)
    assert "steps 10-20 of 4 ranks on 2 hosts" in verdict
    assert "none lost" in verdict
    assert main_job.run.folder.name in next_step
    assert "tfprof view logs" in next_step
    split, *findings, further = processes.answers(main_job.result)
    assert re.search("a step of .* spends .* on input, .* on compute, .*and .* idle", split)
    assert 1 <= len(findings) <= 10
    assert "`tfprof report logs`" in further


@pytest.mark.parametrize("hosts", [[0], [1], [0, 1]], ids=["node1", "node2", "all"])
def test_overview_has_all_steps_and_the_scripts_step_time(main_job, hosts):
    overview = viewer.overview([main_job.run.files[host] for host in hosts])
    assert overview.steps == viewer.step_labels(STEPS)
    assert overview.host_count == len(hosts)
    assert all(text.startswith("<b>tfprof's verdict") for text in overview.warnings)
    assert "No step marker" not in overview.text
    own_ms = statistics.mean(
        (rank["step_ends"][19] - rank["step_ends"][8]) / 11 * 1000 for rank in main_job.ranks
    )
    assert float(overview.figures["steptime_ms_average"]) == pytest.approx(own_ms, rel=0.1)
    if len(hosts) == 2:
        ours_ms = main_job.run.summary["analysis"]["step_seconds"] * 1000
        assert float(overview.figures["steptime_ms_average"]) == pytest.approx(ours_ms, rel=0.1)


def test_op_stats_name_the_layers_and_count_all_ranks(main_job, stock):
    def matmuls(files):
        table = viewer.rows(viewer.tool("framework_op_stats", files)[0])
        return {row["operation"]: row["occurrences"] for row in table if "MatMul" in row["type"]}

    ours = matmuls(main_job.run.files)
    assert any("/hidden" in name for name in ours)
    assert any("/classes" in name for name in ours)
    assert ours == {name: 4 * count for name, count in matmuls([stock.file]).items()}


def test_input_pipeline_analyzer_sees_the_dataset(main_job):
    tables = viewer.tool("input_pipeline_analyzer", main_job.run.files)
    steps = viewer.rows(tables[1])
    assert len(steps) == 11
    assert all(step["infeedTimeMs"] > 0 for step in steps)
    assert any("TensorSlice" in row["opName"] for row in viewer.rows(tables[2]))


def test_trace_viewer_shows_all_ranks_with_their_ops_in_their_steps(main_job):
    trace = viewer.tool(
        "trace_viewer@", main_job.run.files, trace_viewer_options={"resolution": "0"}
    )["traceEvents"]
    threads = {event["args"]["name"] for event in trace if event.get("name") == "thread_name"}
    assert {main_job.run.steps_of(rank)[0].line for rank in range(4)} <= threads
    softmax = [
        event for event in trace if event.get("name", "").endswith("SoftmaxCrossEntropyWithLogits")
    ]
    steps = [event for event in trace if re.fullmatch(r"train \d+", event.get("name", ""))]
    assert len(softmax) == len(steps) == 4 * 11
    for op in softmax:
        assert any(
            step["pid"] == op["pid"] and 0 <= op["ts"] - step["ts"] < step["dur"] for step in steps
        )


def test_memory_profile_keeps_the_ranks_apart(main_job):
    for file, ranks in zip(main_job.run.files, [(0, 1), (2, 3)], strict=True):
        allocators = viewer.tool("memory_profile", [file])["memoryProfilePerAllocator"]
        assert sorted(allocators) == [f"rank {rank} mklcpu" for rank in ranks]
        for allocator in allocators.values():
            assert int(allocator["profileSummary"]["peakStats"]["peakBytesInUse"]) > 0
