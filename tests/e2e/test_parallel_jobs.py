"""A planted cause in each parallel layout on the test cluster, and how it is shown."""

import csv
import json
from collections import defaultdict

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
from playwright.sync_api import expect

from tests.support import browser, parallel, processes, stacks
from tests.support.paths import TFPROF
from tests.support.tiers import long

pytestmark = pytest.mark.slow

STEPS = 6


def run_scenario(cluster, folder, layout, name):
    chosen = [each for each in parallel.scenarios(layout, turn=1) if each.name == name]
    return parallel.run(cluster, folder, layout, chosen, steps=STEPS)[name]


@pytest.fixture(scope="module")
def window(cluster, tmp_path_factory):
    """Two pipelines of two stages. Ranks 2 and 3 are the second stage, which is slow."""
    return run_scenario(cluster, tmp_path_factory.mktemp("pipelines"), "pipeline_data", "stage")


def test_a_slow_stage_is_named_with_all_its_ranks(window):
    assert window.answer_on_top(), window.findings
    assert not any("network" in finding["advice"] for finding in window.findings)
    places = [(rank["grid_row"], rank["grid_column"]) for rank in window.summary["ranks"]]
    assert places == [(0, 0), (0, 1), (1, 0), (1, 1)]
    (verdict,) = [
        line
        for line in (window.folder.parents[3] / "job.log").read_text().splitlines()
        if line.startswith("tfprof: 1. ")
    ]
    assert "ranks 2-3" in verdict


def test_each_group_has_its_row(window, tmp_path):
    rows = window.summary["analysis"]["collectives"]
    assert {(row["op"], *row["ranks"]) for row in rows} == {
        ("all_reduce", 0, 1),
        ("all_reduce", 2, 3),
        ("send", 0, 2),
        ("send", 2, 0),
        ("send", 1, 3),
        ("send", 3, 1),
    }
    processes.run([TFPROF, "export", window.folder, "--format=csv", "-o", "tables"], tmp_path)
    with (tmp_path / "tables" / "collectives.csv").open(encoding="utf-8-sig") as file:
        exported = [(row["op"], int(row["bytes"])) for row in csv.DictReader(file)]
    assert exported == [(row["op"], row["bytes"]) for row in rows]


def test_a_rank_is_set_beside_those_of_its_stage(window, tmp_path):
    def report(rank, status=0):
        command = [TFPROF, "report", window.folder, "--rank", rank]
        return processes.run(command, tmp_path, status=status)

    slow, quick = report(3).stdout, report(0).stdout
    assert "in stage 1, with rank 2." in slow
    assert window.findings[0]["text"] in slow
    assert "in stage 0, with rank 1." in quick
    assert window.findings[0]["text"] not in quick
    assert "ranks 0-3" in report(4, status=1).stderr


def test_arrows_lead_from_each_send_to_its_receive(window, tmp_path):
    processes.run([TFPROF, "export", window.folder, "-o", "all.pftrace"], tmp_path)
    names, ends = {}, defaultdict(list)
    for packet in Trace.FromString((tmp_path / "all.pftrace").read_bytes()).packet:
        names |= {entry.iid: entry.name for entry in packet.interned_data.event_names}
        event = packet.track_event
        for flow in (*event.flow_ids, *event.terminating_flow_ids):
            ends[flow].append((packet.timestamp, names[event.name_iid]))
    arrows = [tuple(name for _, name in sorted(both)) for both in ends.values()]
    calls = {
        tuple(row["ranks"]): round(row["calls"] * STEPS)
        for row in window.summary["analysis"]["collectives"]
        if row["op"] == "send"
    }
    for (source, target), count in calls.items():
        assert arrows.count((f"send to rank {target}", f"recv from rank {source}")) == count > 0


def test_the_page_has_the_grid_and_the_critical_path(window):
    with browser.opened(window.folder / "report.html") as page:
        expect(page.locator("#heat-map")).to_contain_text("a row for each stage of the pipeline")
        expect(page.locator("#collectives tbody tr")).to_have_count(6)
        picture = "document.querySelector('#timeline canvas').toDataURL()"
        page.locator("#timeline canvas").scroll_into_view_if_needed()
        with_path = page.evaluate(picture)
        page.get_by_label("Critical path").uncheck()
        page.wait_for_function(f"before => {picture} !== before", arg=with_path)
        stays = json.loads(page.locator("#data").text_content())["critical_path"]
        assert page.problems == []
    on_slow_stage = sum(end - start for rank, start, end in stays if rank >= 2)
    assert on_slow_stage > sum(end - start for _, start, end in stays) / 2


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        ("jax", "compute"),
        *(long(each, "input") for each in parallel.DATA_PARALLEL if each != "horovod"),
        pytest.param("horovod", "input", marks=stacks.marks("horovod")),
        *(long(each, "stage") for each in parallel.PIPELINES),
    ],
)
def test_the_planted_cause_is_on_top(own_cluster, tmp_path, layout, name):
    window = run_scenario(own_cluster, tmp_path, layout, name)
    assert window.answer_on_top(), window.findings
