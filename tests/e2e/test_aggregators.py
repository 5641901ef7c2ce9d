"""Several aggregators, and one on a node of its own, also when one is killed."""

import pytest

from tests.support import processes, profiles, viewer
from tests.support.faults import assert_unharmed
from tests.support.paths import AGENT, ROOT, STEPPER

AGGREGATOR = AGENT.with_name("tfprof-aggregator")
EXTERNAL = "steps: 1-60\nexternal_aggregator: on\ntimeout: 12s"


def test_three_aggregators_publish_one_run_of_five_hosts(own_cluster, tmp_path):
    (tmp_path / "tfprof.yaml").write_text("aggregators: 3\nsteps: [10-20, 30-40]")
    command = own_cluster.srun(AGENT, *STEPPER, "--steps=40", "--hold-at=15", nodes=5)
    with processes.started(command, tmp_path) as job:
        names = ["node3.host.journal.1", "node4.host.journal.1", "node5.host.journal.2"]
        processes.wait_until(lambda: all(any(tmp_path.rglob(name)) for name in names), "relays")
        (tmp_path / "go").touch()
        processes.finish(job)
    for run, first in zip(profiles.runs_in(tmp_path / "logs"), (10, 30), strict=True):
        assert run.summary["complete"], run.summary["warnings"]
        for rank in range(10):
            assert run.step_numbers(rank) == list(range(first, first + 11))
        assert viewer.overview(run.files).host_count == 5
    assert not any(tmp_path.glob(".tfprof-*"))
    assert own_cluster.leftovers() == []


@pytest.mark.parametrize("fault", ["relay killed", "relay stopped", "lead killed"])
def test_one_of_two_aggregators_fails(job, fault):
    with job.running("--gates", 10, 40, config="steps: 1-60\naggregators: 2"):
        processes.wait_until(lambda: job.own_files("*/node2.host.journal.1"), "the relay")
        job.reach_clocks()
        (relay,) = job.relays()
        (lead,) = set(job.aggregators()) - {relay}
        job.cluster.send(
            "STOP" if "stopped" in fault else "KILL", lead if "lead" in fault else relay
        )
        job.open_gate(10)
        job.reach(40)
        if fault == "relay killed":
            processes.wait_until(lambda: set(job.relays()) - {relay}, "another")
        job.open_gate(40)
        assert_unharmed(job)
    assert ("nothing is lost" in job.log) == ("killed" in fault)


def test_recover_reads_a_relays_journals(job):
    with job.running("--gates", 30, config="steps: 1-60\naggregators: 2"):
        job.reach(30)
        processes.wait_until(lambda: job.own_files("*/node2.host.journal.1"), "the relay")
        job.kill_everything()
        job.finish(None)
    job.recover()
    assert 3 in {rank["rank"] for rank in job.books().runs[0].summary["ranks"]}


def test_the_batch_script_for_an_aggregator_on_its_own_node(own_cluster, tmp_path):
    (tmp_path / "train.py").write_text(STEPPER[1].read_text())
    env = {"PATH": f"{AGENT.parent}:{ROOT}/.venv/bin:/usr/bin:/bin"}
    script = ROOT / "slurm" / "external-aggregator.sbatch"
    processes.run(own_cluster.on("head", "sbatch", "--wait", "--output=log", script), tmp_path, env)
    (logdir,) = (tmp_path / "logs").iterdir()
    summary = profiles.only_run(logdir).summary
    assert (summary["complete"], len(summary["ranks"]), len(summary["hosts"])) == (True, 4, 2)
    assert "on this job's first node" not in (tmp_path / "log").read_text()


@pytest.mark.parametrize("signal", ["KILL", "STOP"])
def test_rank_0_takes_over_from_an_external_aggregator(job, signal):
    command = job.cluster.on("node3", AGGREGATOR, "--logdir", job.logdir)
    with (
        processes.started(command, job.folder) as process,
        job.running("--gates", 10, 40, config=EXTERNAL),
    ):
        job.reach_journals()
        job.reach_clocks()
        (external,) = job.aggregators()
        job.cluster.send(signal, external)
        job.open_gate(10)
        processes.wait_until(lambda: set(job.aggregators()) - {external}, "another")
        if signal == "STOP":
            job.cluster.send("CONT", external)
            assert "taken its place" in processes.finish(process, 2).stderr
        job.open_gate(40)
        assert_unharmed(job)
    assert "external aggregator has stopped answering" in job.log


def test_rank_0_stands_in_for_an_external_aggregator_that_never_comes(job):
    with job.running(config=EXTERNAL):
        assert_unharmed(job)
    assert "no external aggregator has answered" in job.log


def test_a_window_by_time_opens_although_the_aggregators_clock_is_far_ahead(job):
    command = job.cluster.on("node3", AGGREGATOR, "--logdir", job.logdir)
    config = "windows: [{after: 0s, for: 300ms}]\nexternal_aggregator: on"
    with (
        processes.started(command, job.folder) as external,
        job.running("--gates", 10, config=config),
    ):
        processes.wait_until(lambda: profiles.run_folders(job.logs), "the run")
        job.open_gate(10)
        job.finish()
        assert "profiled" in processes.finish(external).stderr
    assert len(job.books().runs[0].summary["ranks"]) == 4


def test_an_external_aggregator_that_no_living_job_asks_for_says_so(tmp_path):
    with processes.started([AGENT, "--external-aggregator", "sleep", 1000], tmp_path):
        processes.wait_until(lambda: any(tmp_path.rglob("request")), "a request")
    result = processes.run([AGGREGATOR, "--logdir=logs", "--wait=1"], tmp_path, status=1)
    assert "--external-aggregator" in result.stderr
