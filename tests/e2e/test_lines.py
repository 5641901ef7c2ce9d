"""From a verdict to a line, in real jobs. How often that is right is bench/lines.py's."""

import json
import os
import signal
import sys
from collections import Counter, defaultdict

import pytest

from tests.e2e.test_export import read_slices
from tests.support import browser, jobs, lines, live, processes, profiles, stacks, stand_in
from tests.support.paths import AGENT, TFPROF, WORKLOADS
from tests.support.tiers import long

EVERY_STATE = WORKLOADS / "every_state.py"
OLDER_PYTHONS = ["tensorflow-2.4", "python-3.8", "pytorch-1.10", "pytorch-2.1"]
PYTHONS = stacks.cases(*OLDER_PYTHONS, "python-3.12", "python-3.13", "python-3.14", "python-3.15")


def sampled(folder, logs="logs", *options):
    """By thread, the seconds of each innermost (file, line, state)."""
    command = [TFPROF, "export", logs, "--format=speedscope", "-o", "samples.json", *options]
    processes.run(command, folder)
    export = json.loads((folder / "samples.json").read_text())
    threads = defaultdict(Counter)
    for profile in export["profiles"]:
        assert sum(profile["weights"]) == pytest.approx(profile["endValue"])
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
            frames = [export["shared"]["frames"][index] for index in stack]
            state = "running" if "file" in frames[-1] else frames.pop()["name"]
            threads[profile["name"]][frames[-1]["file"], frames[-1]["line"], state] += weight
    return threads


def assert_every_state_is_seen(folder, command):
    processes.run([*command, os.path.relpath(EVERY_STATE, folder)], folder)
    threads = sampled(folder)
    planted = lines.marked_lines(EVERY_STATE)

    def seen(name, state):
        return [
            thread.removeprefix("rank 0, ").split()[0]
            for thread, places in threads.items()
            if any(
                (os.path.normpath(file), line, now) == (*planted[name], state)
                for file, line, now in places
            )
        ]

    assert seen("holder", "asleep") == ["training"]
    assert seen("child", "asleep") == ["worker"] * 3
    assert seen("running", "running") == ["worker"]
    for name, state in [
        ("io", "blocked on I/O"),
        ("lock", "asleep"),
        ("gil", "waiting for the GIL"),
    ]:
        assert len(seen(name, state)) == 1, (name, threads)
    assert "naps_größe (every_state.py" in (folder / "samples.json").read_text()


def test_each_thread_and_worker_has_its_line_and_state(tmp_path):
    command = [*processes.WITHOUT_PRIVILEGE, AGENT, "--steps=2-15", sys.executable]
    assert_every_state_is_seen(tmp_path, command)


@pytest.mark.parametrize("stack", PYTHONS)
def test_every_python_is_read(stack, tmp_path):
    assert_every_state_is_seen(tmp_path, [AGENT, "--steps=2-15", stacks.python(stack)])


def test_a_container_may_number_its_threads_apart(tmp_path):
    unshare = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if processes.run([*unshare, "true"], tmp_path, status=None).returncode != 0:
        processes.missing("it needs user namespaces")
    assert_every_state_is_seen(tmp_path, [AGENT, "--steps=2-15", *unshare, sys.executable])


@pytest.mark.parametrize("stack", stacks.cases("python-3.14t"))
def test_an_unknown_layout_is_said_once_and_the_run_goes_on(stack, tmp_path):
    (tmp_path / "train.py").write_text(LOADER)
    result = jobs.profile(tmp_path, [stacks.python(stack), "train.py"], "steps: [2-4, 8-10]")
    assert result.stderr.count("the internals of this build of Python 3.14") == 1
    assert [run.summary["complete"] for run in profiles.runs_in(tmp_path / "logs")] == [True] * 2


SECRET = "patented_recipe"
LOADER = f"""import sys, time, tfprof
def load():
    while True:
        time.sleep(0.05)  # {SECRET}
        if "slower" in sys.argv:
            time.sleep(0.05)
        yield [0]
batches = load()
for step in range(21):
    next(batches)
    with tfprof.annotate("update"):
        time.sleep(0.002)
    if "edits" in sys.argv:
        open("train.py", "a").write("# An edit.")
    tfprof.step()
"""
WHERE = "of that time is in train.py:4, in load (asleep)"


def train(folder, *arguments, config=""):
    folder.mkdir(exist_ok=True)
    (folder / "train.py").write_text(LOADER)
    return jobs.profile(folder, [sys.executable, "train.py", *arguments], config)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines")
    return folder, train(folder)


def test_only_the_jobs_log_has_the_source_text(trained):
    folder, result = trained
    (logged,) = (line for line in result.stderr.splitlines() if WHERE in line)
    assert logged.endswith(f"{WHERE}: time.sleep(0.05)  # {SECRET}")
    summary = profiles.only_run(folder / "logs").summary
    source = summary["findings"][0]["source"]
    assert [source[key] for key in ("file", "line", "function")] == [
        str(folder / "train.py"),
        4,
        "load",
    ]
    stored = [file for file in (folder / "logs").rglob("*") if file.is_file()]
    assert not [file for file in stored if SECRET.encode() in file.read_bytes()]
    report = processes.run([TFPROF, "report"], folder).stdout
    assert logged.removeprefix("tfprof: ").partition(": time.sleep")[0] + "." in report
    assert SECRET not in report
    again = json.loads(processes.run([TFPROF, "report", "--json"], folder).stdout)
    assert (again["findings"], again["ranks"]) == (summary["findings"], summary["ranks"])


def test_a_file_that_has_changed_is_not_quoted(tmp_path):
    assert f"{WHERE}.\n" in train(tmp_path, "edits").stderr


def test_sampling_can_be_turned_off(tmp_path):
    train(tmp_path, config="sample_rate: off")
    summary = profiles.only_run(tmp_path / "logs").summary
    assert (summary["ranks"][0]["stack_samples"], summary["findings"][0]["source"]) == (0, None)
    refusal = processes.run([TFPROF, "export", "--format=speedscope"], tmp_path, status=1)
    assert "has no Python samples" in refusal.stderr


def test_diff_lists_the_line_that_has_changed(trained, tmp_path):
    train(tmp_path, "slower")
    text = processes.run([TFPROF, "diff", trained[0] / "logs", "logs"], tmp_path).stdout
    table = text.partition("Lines whose own time changed")[2].partition("\n\n")[0]
    assert table.splitlines()[2].split()[-4:] == ["slower", "training", "load", "(train.py:6)"]


def test_the_trace_has_the_samples_of_the_chosen_steps(trained):
    folder, _ = trained
    processes.run([TFPROF, "export", "--steps=12-17", "-o", "part.pftrace"], folder)
    slices = read_slices(folder / "part.pftrace", of_samples=True)
    assert {"<module> (train.py:10)", "load (train.py:4)", "asleep"} <= {each[1] for each in slices}
    steps = profiles.only_run(folder / "logs").steps_of(0)[2:8]
    reach_ns = 20_000_000
    assert min(each[2] for each in slices) >= steps[0].start_ns - reach_ns
    assert max(each[3] for each in slices) <= steps[-1].end_ns + reach_ns


def test_the_parts_of_a_split_window_share_out_the_samples(tmp_path):
    script = LOADER.replace(
        "time.sleep(0.002)", "[tfprof.annotate('x')(int)() for _ in range(6000)]"
    )
    (tmp_path / "train.py").write_text(script)
    jobs.profile(tmp_path, [sys.executable, "train.py"], "max_file_size: 1MB")
    runs = profiles.runs_in(tmp_path / "logs")
    assert len(runs) > 1
    # The first has the opening of the window too.
    for run in runs[1:]:
        processes.run([TFPROF, "export", run.folder, "-o", "part.pftrace"], tmp_path)
        slices = read_slices(tmp_path / "part.pftrace", of_samples=True)
        assert min(each[2] for each in slices) >= run.steps_of(0)[0].start_ns
        assert "load (train.py:4)" in {each[1] for each in slices}


def test_a_look_back_has_samples_and_counts_those_that_were_dropped(tmp_path):
    with live.running(tmp_path, "steps: none\nlook_back: 1000\nslow_step: off") as job:
        job.reach(20)
        worker = job.worker()
        os.kill(worker, signal.SIGSTOP)
        stopped_at = job.order("hold")
        (tmp_path / "go").touch()
        processes.wait_until(lambda: job.order("hold") > stopped_at + 20, "more steps")
        os.kill(worker, signal.SIGCONT)
        job.reach(job.order("hold") + 10)
        run = job.capture("--last=1000")
        job.stop()
    assert run.summary["ranks"][0]["dropped_stack_samples"] >= 15
    assert run.summary["analysis"]["lines"][0]["source"]["function"] == "work"


HANG = """import multiprocessing, os, threading, time, tfprof
def fetch(index):
    if index == 5:
        os.read(os.pipe()[0], 1)
if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(3) as pool:
        for index in range(6):
            result = pool.apply_async(fetch, [index])
            while not result.ready() and not os.path.exists("stop"):
                result.wait(0.1)
            tfprof.step()
"""


def test_a_hang_shows_the_workers(tmp_path):
    (tmp_path / "train.py").write_text(HANG)
    config = "steps: none\nhang_timeout: 3s"
    with live.running(tmp_path, config, command=[sys.executable, "train.py"]) as job:
        job.wait_for(lambda: "the job is left running" in job.log, "the hang's report")
        (group,) = job.status("--stacks")["stacks"]
        job.stop()
    frame = f"fetch ({tmp_path}/train.py:4)"
    assert f"1 worker, blocked on I/O:\ntfprof:      {frame}\n" in job.log
    assert "2 workers are idle." in job.log
    assert group["workers"][0]["frames"][0] == frame


GPU_WAIT = """import time, tfprof, stand_in_kernels
for step in range(21):
    time.sleep(0.03)
    stand_in_kernels.launch(100_000_000)
    stand_in_kernels.driver.cuStreamSynchronize(stand_in_kernels.stream)
    tfprof.step()
"""


def test_a_hidden_wait_for_the_gpu_gets_its_line(tmp_path):
    (tmp_path / "train.py").write_text(GPU_WAIT)
    env = {**stand_in.environment(), "PYTHONPATH": WORKLOADS}
    jobs.profile(tmp_path, [sys.executable, "train.py"], env=env)
    findings = profiles.only_run(tmp_path / "logs").summary["findings"]
    (idle,) = (each for each in findings if each["kind"] == "gpu_idle")
    assert lines.place_of(idle) == (str(tmp_path / "train.py"), 5)


TWO_RANKS = """import os, time, tfprof
def shared():
    time.sleep(0.04)
def extra():
    time.sleep(0.04 * (os.environ["RANK"] == "1"))
extra.__code__ = extra.__code__.replace(co_name="<img src=x onerror=alert(1)>")
for step in range(21):
    shared()
    extra()
    tfprof.step()
"""


@pytest.mark.slow
def test_the_flame_graph_shows_what_a_rank_does_and_its_peers_do_not(tmp_path):
    (tmp_path / "train.py").write_text(TWO_RANKS)
    launch = f"for r in 0 1; do RANK=$r {sys.executable} train.py & done; wait"
    env = {"WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2, "TORCHELASTIC_RUN_ID": "test"}
    jobs.profile(tmp_path, ["sh", "-c", launch], env=env)
    with browser.opened(profiles.only_run(tmp_path / "logs").folder / "report.html") as page:
        section = page.locator("#python")

        def share_of(name):
            boxes = section.locator("button.flame-own", has_text=name)
            whole = section.locator(".flames button").first.bounding_box()["width"]
            return boxes.first.bounding_box()["width"] / whole if boxes.count() else 0

        section.get_by_label("Rank").first.select_option(index=1)
        section.get_by_label("Show").select_option(index=0)
        assert min(share_of("shared (train.py:3)"), share_of("<img src=x")) > 0.2
        section.get_by_label("Show").select_option(index=1)
        assert share_of("<img src=x") > 2 * share_of("shared (train.py:3)")
        section.get_by_label("Show").select_option(index=0)
        section.locator("button.flame-own", has_text="shared").click()
        assert (share_of("shared"), share_of("<img")) == (1, 0)
        assert page.problems == []


@pytest.mark.parametrize(
    ("job", "cases"),
    [
        pytest.param("torch", ["worker_sleeps", "forward_hook"], marks=pytest.mark.slow),
        *(long(job, lines.cases_of(job), id=job) for job in lines.JOBS),
    ],
)
def test_a_finding_has_the_planted_line(tmp_path, job, cases):
    for window in lines.run(tmp_path, job, cases):
        assert any(map(window.is_planted, window.findings)), (window.case, window.findings)
