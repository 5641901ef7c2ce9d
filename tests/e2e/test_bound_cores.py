"""Where tfprof's own processes run, and at which priority, when a task is bound to a core."""

import os
import re
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import cluster as clusters
from tests.support import faults, live, processes
from tests.support.paths import AGENT

CORES = os.sched_getaffinity(0)
BIND = ["taskset", "--cpu-list", min(CORES)]

pytestmark = pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")


def children_of(pid):
    lines = processes.run(["pgrep", "--list-name", "--parent", pid], "/").stdout.splitlines()
    return {name: int(child) for child, name in map(str.split, lines)}


@pytest.mark.slow
def test_the_helpers_take_a_spare_core_and_leave_it_to_a_task(tmp_path):
    if reason := clusters.why_unavailable():
        processes.missing(reason)
    own, other = sorted(CORES)[:2]
    # In a cluster of its own, the job sees no other test's processes.
    with (
        clusters.running_cluster(1) as site,
        live.running(tmp_path, "steps: none", launcher=site.on("node1", *BIND)),
    ):

        def cores_of(name):
            statuses = (
                file.read_text()
                for pid in site.pids(name)
                for file in site.from_outside(f"/proc/{pid}/task").glob("*/status")
            )
            masks = (re.search(r"Cpus_allowed:\s*(\S+)", text)[1] for text in statuses)
            return {int(mask.replace(",", ""), 16) & (1 << own | 1 << other) for mask in masks}

        helpers = "prof-worker|tfprof-aggregat"
        processes.wait_until(lambda: cores_of(helpers) == {1 << own | 1 << other}, "a spare core")
        assert cores_of("python|tfprof-agent") == {1 << own}
        with processes.started(site.on("node1", "taskset", "-c", other, "sleep", 1000), "/"):
            processes.wait_until(lambda: cores_of(helpers) == {1 << own}, "the helpers' return")


@pytest.mark.slow
@pytest.mark.long
def test_the_helpers_leave_idle_cores_to_other_jobs(tmp_path):
    if reason := clusters.why_unavailable():
        processes.missing(reason)
    if len(CORES) < os.cpu_count():
        pytest.skip("needs a host on which nothing confines the job")
    # The job's one core is not the whole host. The helpers first look after a second.
    job = "sleep 3; for pid in $(pgrep prof-worker); do taskset --cpu-list --pid $pid; done"
    variables = ["env", "SLURM_JOB_ID=7", "SLURM_JOB_CPUS_PER_NODE=1"]
    with clusters.running_cluster(1) as site:
        said = processes.run(site.on("node1", *variables, *BIND, AGENT, "sh", "-c", job), tmp_path)
    assert said.stdout.split()[-1] == str(min(CORES))


@pytest.mark.parametrize(("priority", "yields"), [("auto", True), ("normal", False)])
def test_only_publishing_gives_way(tmp_path, priority, yields):
    # A slow flush keeps the publishing thread there to be seen.
    launcher = [*faults.slow_flushes(0.5), *BIND]
    own = os.getpriority(os.PRIO_PROCESS, 0)
    with live.running(
        tmp_path, f"steps: none\npublish_priority: {priority}", launcher=launcher
    ) as job:
        job.reach(1)
        worker = children_of(job.process.pid)["prof-worker"]
        (aggregator,) = children_of(worker).values()
        priorities = set()

        def is_published():
            for thread in os.listdir(f"/proc/{aggregator}/task"):
                with suppress(ProcessLookupError):
                    priorities.add(os.getpriority(os.PRIO_PROCESS, int(thread)))
            return capture.poll() is not None

        with processes.started(job.command("capture", "--next=2"), tmp_path) as capture:
            job.wait_for(is_published, "the run")
            processes.finish(capture)
        assert priorities == ({own, 19} if yields else {own})
        assert [os.getpriority(os.PRIO_PROCESS, pid) for pid in (worker, aggregator)] == [own] * 2
        assert Path(f"/proc/{aggregator}/oom_score_adj").read_text() == "1000\n"
        job.stop()


def test_nothing_is_lost_on_a_core_that_is_never_free(tmp_path):
    (tmp_path / "tfprof.yaml").write_text("steps: [1-20, 21-60]\nhelper_cores: task")
    # The loop is in the job's session, as the kernel may share a core out by sessions first.
    beside = 'while :; do :; done & "$@"; status=$?; kill $!; exit $status'
    job = [AGENT, *faults.COUNTED_JOB, "--events=10", "--pause=0.02"]
    processes.run([*BIND, "sh", "-c", beside, "sh", *job], tmp_path)
    books = faults.Books(tmp_path / "logs")
    books.assert_whole(tmp_path, ranks=[0])
    assert books.steps[0] == faults.ALL_STEPS
