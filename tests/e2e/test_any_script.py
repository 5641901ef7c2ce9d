"""The ways to profile a script that has no framework, and what any profile says of its host."""

import itertools
import re
import sys
from collections import Counter

import pytest

from tests.support import cluster as clusters
from tests.support import jobs, processes, profiles, stand_in, viewer
from tests.support.paths import AGENT, PLAIN_LOOP, STEPPER
from tests.support.tiers import long


@pytest.mark.parametrize("first", [1, 10])
def test_step_and_annotate(tmp_path, first):
    jobs.profile(tmp_path, [*PLAIN_LOOP, "marked"], f"steps: {first}-20")
    run = jobs.good_run(tmp_path, first, 20, "tfprof.step")
    assert sum(event.name == "decorated" for event in run.events) == 21 - first


def test_they_do_nothing_without_an_agent(tmp_path):
    result = processes.run([*PLAIN_LOOP, "marked"], tmp_path)
    assert (result.stderr, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize(
    ("function", "call"),
    [
        ("__main__:advance", "advance"),
        ("plain_loop:advance", "advance"),
        ("plain_loop:Solver.advance", "Solver().advance"),
        ("plain_loop:Solver.static", "Solver.static"),
        ("plain_loop:advance", "__import__('plain_loop').advance"),
        ("plain_loop:advance", "lambda number: (advance(number), tfprof.step())"),
    ],
)
def test_the_config_names_the_step_function(tmp_path, function, call):
    jobs.profile(tmp_path, [*PLAIN_LOOP, call], f"step_function: {function}")
    jobs.good_run(tmp_path, 10, 20, f"step_function {function}")


def test_watching_the_script_ends_once_the_function_is_there(tmp_path):
    for function in ("__main__:advance", "__main__:misspelt", "other:advance"):
        call = "print(sys.gettrace()) or (lambda _: None)"
        result = jobs.profile(tmp_path, [*PLAIN_LOOP, call], f"step_function: {function}")
        assert result.stdout == "None\n"
        assert f"`{function}` was not found, or never called" in result.stderr


def test_a_job_without_steps_is_shown_the_ways_out(tmp_path):
    (message,) = processes.messages(jobs.profile(tmp_path, [*PLAIN_LOOP, "work"]))
    assert all(way in message for way in ("step_function", "tfprof.step()", "after:"))


def window_marks(run):
    return [event for event in run.events if event.name == "window"]


def test_a_window_by_time_needs_no_steps(tmp_path):
    result = jobs.profile(
        tmp_path, [*PLAIN_LOOP, "until_published"], "windows: [{after: 1s, for: 1s}]"
    )
    run = profiles.only_run(tmp_path / "logs")
    assert run.summary["complete"]
    assert run.summary["requested_time"] == {"after_seconds": 1, "for_seconds": 1}
    assert [(rank["steps"], rank["steps_found_by"]) for rank in run.summary["ranks"]] == [
        (0, "none")
    ]
    (mark,) = window_marks(run)
    ticks = [event for event in run.events if event.name == "tick"]
    assert ticks
    assert all(mark.start_ns <= tick.start_ns <= mark.end_ns for tick in ticks)
    assert len(viewer.overview(run.files).steps) == 1
    assert "profiled a window" in result.stderr


def test_a_window_by_time_has_the_whole_steps_in_it_and_joins_one_by_steps(tmp_path):
    config = "windows: [{for: 2s}, {steps: 20-2500}]"
    jobs.profile(tmp_path, [*STEPPER, "--steps=2600"], config)
    run = profiles.only_run(tmp_path / "logs")
    numbers = run.step_numbers()
    assert numbers == list(range(numbers[0], 2501))
    assert run.summary["requested_time"]["for_seconds"] == 2


def test_a_window_by_time_that_the_job_does_not_reach(tmp_path):
    (message,) = processes.messages(
        jobs.profile(tmp_path, STEPPER, "windows: [{after: 5m, for: 10s}]")
    )
    assert "no profile of the 10 s after 300 s" in message


def test_a_window_by_time_in_a_cuda_program(tmp_path):
    (tmp_path / "tfprof.yaml").write_text("windows: [{after: 300ms, for: 1s}]")
    command = [AGENT, "env", "-u", "TFPROF_LIBRARY", stand_in.SAMPLE, "--steps=1000000"]
    with processes.started(command, tmp_path, stand_in.environment()):
        processes.wait_until(lambda: profiles.run_folders(tmp_path / "logs"), "the run")
    run = profiles.only_run(tmp_path / "logs")
    assert run.summary["complete"]
    assert run.summary["ranks"][0]["gpu"]["kernels"] > 0
    assert run.summary["ranks"][0]["gpu"]["kernels_without_step"] == 0
    assert len(viewer.overview(run.files).steps) == 1


def test_a_window_by_time_opens_at_one_instant_on_hosts_whose_clocks_differ(own_cluster, tmp_path):
    (tmp_path / "tfprof.yaml").write_text("windows: [{after: 2s, for: 2s}]")
    processes.run(own_cluster.srun(AGENT, *PLAIN_LOOP, "until_published", per_node=1), tmp_path)
    run = profiles.only_run(tmp_path / "logs")
    assert (
        abs(run.clock_of("node2")["monotonic_offset_ns"]) > clusters.MONOTONIC_STEP_SECONDS * 0.9e9
    )
    # A thread wakes late on a busy machine, so this only asks for the same interval.
    first, second = window_marks(run)
    assert max(first.start_ns, second.start_ns) < min(first.end_ns, second.end_ns)
    assert run.summary["complete"]


def test_a_launcher_in_python_gives_its_place_to_the_process_that_trains(tmp_path):
    launcher = "import subprocess, sys, tfprof; subprocess.run(sys.argv[1:], check=True)"
    result = jobs.profile(
        tmp_path, [sys.executable, "-c", launcher, *PLAIN_LOOP, "marked"], "steps: 2-5"
    )
    assert len(processes.messages(result)) == 2
    jobs.good_run(tmp_path, 2, 5, "tfprof.step")


@pytest.mark.parametrize(("ranks", "traced"), [("1-2", [1, 2]), ("3", [3])])
def test_the_ranks_key(tmp_path, ranks, traced):
    (tmp_path / "tfprof.yaml").write_text(f"ranks: {ranks}")
    processes.run(
        ["mpirun.openmpi", "--oversubscribe", "-n", 4, AGENT, *PLAIN_LOOP, "marked"], tmp_path
    )
    run = profiles.only_run(tmp_path / "logs")
    assert ([rank["rank"] for rank in run.summary["ranks"]], run.summary["complete"]) == (
        traced,
        True,
    )


def points(events, counter):
    return [
        (event.start_ns / 1e9, *event.stats.values()) for event in events if event.name == counter
    ]


def total(events, counter):
    intervals = itertools.pairwise(points(events, counter))
    return sum(rate * (end - start) for (start, rate), (end, _) in intervals)


BUSY = """
import gc, time, tfprof
for step in range(1, 9):
    if step == 4:
        kept = b"x" * 200_000_000
        with open("file", "wb") as file:
            file.write(kept[:50_000_000])
        cycle = []
        cycle.append(cycle)
        del cycle
        gc.collect()
    until = time.process_time() + 0.1
    while time.process_time() < until:
        pass
    tfprof.step()
"""


def test_garbage_collection_and_counters_are_in_the_timeline(tmp_path):
    jobs.profile(tmp_path, [sys.executable, "-c", BUSY], "steps: 2-7")
    run = profiles.only_run(tmp_path / "logs")
    (pause,) = (e for e in run.events if e.name == "Python GC" and e.stats["generation"] == 2)
    assert pause.stats["collected"] >= 1
    assert run.steps_of(0)[2].start_ns < pause.start_ns < run.steps_of(0)[2].end_ns

    assert total(run.events, "rank 0 writes") == pytest.approx(50, rel=0.05)
    assert total(run.events, "rank 0 CPU") > 30
    assert max(size for _, size in points(run.events, "rank 0 resident memory")) > 200
    shown = viewer.tool("trace_viewer@", run.files, trace_viewer_options={"resolution": "0"})[
        "traceEvents"
    ]
    counters = Counter(event["name"] for event in shown if event.get("ph") == "C")
    assert len(counters) == 8
    assert len(viewer.overview(run.files).steps) == 6


SENDER = """
import os, socket, time, tfprof
if os.environ["SLURM_PROCID"] == "0":
    link, _ = socket.create_server(("", 29612)).accept()
else:
    while (link := socket.socket()).connect_ex(("node1", 29612)):
        pass
for step in range(1, 9):
    if os.environ["SLURM_PROCID"] == "0":
        link.sendall(bytes(5_000_000))
        link.recv(1)
    else:
        link.recv(5_000_000, socket.MSG_WAITALL)
        link.send(b".")
    time.sleep(0.1)
    tfprof.step()
"""


def test_a_hosts_network_traffic(own_cluster, tmp_path):
    command = [AGENT, "--steps=2-7", sys.executable, "-c", SENDER]
    processes.run(own_cluster.srun(*command, per_node=1), tmp_path)
    sender, receiver = (
        profiles.read_events(file) for file in profiles.only_run(tmp_path / "logs").files
    )
    assert total(sender, "host network sent") > 15 > total(sender, "host network received")
    assert total(receiver, "host network received") > 15 > total(receiver, "host network sent")


COMPILED = {
    "tensorflow": "tensorflow.function(step)(tensorflow.ones(()))",
    "torch": "torch.compile(step, backend='eager', fullgraph=True)(2)",
    "jax": "jax.jit(step, static_argnums=0)(2)",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "framework", [long(name) if name == "tensorflow" else name for name in COMPILED]
)
def test_a_step_function_can_still_be_compiled(tmp_path, framework):
    function = "def step(x):\n    if x > 0:\n        x = x + 1\n    return x"
    (tmp_path / "train.py").write_text(f"import {framework}\n{function}\n{COMPILED[framework]}")
    result = jobs.profile(tmp_path, [sys.executable, "train.py"], "step_function: train:step")
    # PyTorch's compiled function still calls it. The other two only trace it.
    expected = "ran only 1 step" if framework == "torch" else "it must name the result"
    assert expected in result.stderr


def test_an_optimizer_that_is_made_anew_in_each_step(tmp_path):
    script = """
from tfprof_hooks.steps import counting, optimizers
class Optimizer: pass
finder = counting.Finder("optimizer", counting.Priority.OPTIMIZER, None)
rounds, unused = optimizers.Rounds(), Optimizer()
rounds.add(unused)
for _ in range(9):
    optimizer = Optimizer()
    rounds.add(optimizer)
    rounds.note(finder, [id(optimizer)])
"""
    result = jobs.profile(tmp_path, [sys.executable, "-c", script])
    # The last is not known to have ended.
    assert re.search("the job ran only [89] steps", result.stderr)
