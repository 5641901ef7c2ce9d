import fcntl
import json
import os
import pickle
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import cluster as clusters
from tests.support import faults, processes, profiles
from tests.support.paths import AGENT, KERAS_JOB, OLDER_TORCH_PYTHON


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"cluster", "stock"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def own_job_links(tmp_path_factory):
    """So that no test finds, or leaves links to, jobs outside the tests."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    # Nor does any use a viewer that the developer has installed.
    os.environ["TFPROF_VIEWER"] = str(tmp_path_factory.mktemp("viewer"))


@pytest.fixture(scope="session", autouse=True)
def default_signals():
    """A shell's background job, or `nohup`, ignores these, and so would the tests' programs."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) is signal.SIG_IGN:
            # Unlike an ignored signal, a handled one has its default again in a new program.
            signal.signal(number, lambda *_: None)


def run_once(tmp_path_factory, name, command, config=""):
    """For all of pytest's workers together. Returns its folder and its result."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder, kept = base / name, base / f"{name}.pickle"
    with (base / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            folder.mkdir()
            (folder / "tfprof.yaml").write_text(config)
            kept.write_bytes(pickle.dumps(processes.run(command, folder)))
    return folder, pickle.loads(kept.read_bytes())


@pytest.fixture(scope="session")
def cluster():
    if reason := clusters.why_unavailable():
        processes.missing(reason)
    with clusters.running_cluster(nodes=5) as running:
        yield running


@pytest.fixture
def own_cluster(cluster):
    """The cluster, with no job left on it afterwards, however the test ends."""
    # An earlier test's job may have been killed in its first second, which leaves this behind.
    cluster.forget_mpi_folders()
    yield cluster
    cluster.mend()
    processes.run(cluster.on("head", "scancel", "--signal=KILL", "--full", "--user=root"), "/")


@pytest.fixture
def job(own_cluster, tmp_path):
    before = own_cluster.shared_memory()
    yield faults.Job(own_cluster, tmp_path)
    assert own_cluster.shared_memory() <= before


@pytest.fixture(scope="session")
def conda_python():
    if not OLDER_TORCH_PYTHON.exists():
        processes.missing("it needs micromamba, and scripts/setup --tests")
    return OLDER_TORCH_PYTHON


@pytest.fixture(scope="session")
def no_real_driver():
    if Path("/proc/driver/nvidia").exists():
        pytest.skip("this machine has an NVIDIA driver: run scripts/gpu-check")


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    """The job without tfprof, with steps 10-20 in TensorFlow's own profiler at level 3."""
    folder, _ = run_once(tmp_path_factory, "stock", [*KERAS_JOB, "--stock-profile", "logs"])
    (file,) = folder.rglob("*.xplane.pb")
    ops = profiles.count_ops(profiles.read_events(file))
    assert len(ops) > 50
    return SimpleNamespace(file=file, ops=ops, **json.loads((folder / "result-0.json").read_text()))


@pytest.fixture(scope="session")
def main_job(cluster, tmp_path_factory):
    """Two nodes with two ranks each, in lockstep as in synchronous training."""
    config = "logdir: logs\nsteps: 10-20\nhost_tracer_level: 3\n"
    command = cluster.srun(AGENT, *KERAS_JOB, "--lockstep=4", "--pause=0.15")
    folder, result = run_once(tmp_path_factory, "main-job", command, config)
    return SimpleNamespace(
        folder=folder,
        result=result,
        run=profiles.only_run(folder / "logs"),
        ranks=[json.loads((folder / f"result-{rank}.json").read_text()) for rank in range(4)],
    )
