"""Each way to install, from a clone of HEAD that is gone afterwards. Each builds for minutes."""

import os
import re
import shlex
import shutil

import pytest

from tests.support import installed, processes
from tests.support.cluster import running_cluster
from tests.support.paths import ROOT


@pytest.fixture(scope="module")
def cluster():
    with running_cluster(nodes=2) as running:
        yield running


@pytest.fixture
def home(monkeypatch):
    monkeypatch.setattr(processes, "DEADLINE_SECONDS", 3600)
    with installed.home_of_nobody() as folder:
        processes.run(["git", "clone", "--quiet", ROOT, "clone"], folder)
        processes.run(["chown", "-R", installed.NOBODY, "clone"], folder)
        yield folder


def as_user(home, *command, cwd="."):
    tools = os.path.dirname(shutil.which("micromamba"))
    path = f"{home}/env/bin:/usr/bin:/bin:{tools}"
    env = {"HOME": home, "PATH": path, "MAMBA_ROOT_PREFIX": home / "mamba"}
    return processes.run([*installed.AS_NOBODY, *command], home / cwd, env).stdout


@pytest.mark.parametrize("source", [".", "git+file://{}"], ids=["folder", "git"])
def test_pip_builds_and_installs(cluster, home, source):
    as_user(home, "python3", "-m", "venv", "env")
    as_user(home, home / "env/bin/pip", "install", source.format(home / "clone"), cwd="clone")
    shutil.rmtree(home / "clone")
    as_user(home, "env/bin/python", "-c", "import tfprof; tfprof.step()")
    installed.assert_main_job_works(cluster, home, home / "env")
    as_user(home, "env/bin/pip", "uninstall", "--yes", "tfprof")
    assert [file for file in (home / "env").rglob("*tfprof*") if file.is_file()] == []


def test_the_wheel_needs_only_glibc_and_python_3_9(cluster, home):
    *_, wheel = shlex.split(as_user(home, "clone/scripts/wheel", "dist"))
    assert int(re.search(r"-py3-none-manylinux_2_(\d+)_", wheel)[1]) <= 28
    shutil.rmtree(home / "clone")
    as_user(
        home,
        "micromamba",
        "create",
        "-qy",
        "-p",
        home / "env",
        "-c",
        "conda-forge",
        "python=3.9",
        "pip",
    )
    as_user(home, "env/bin/python", "-m", "pip", "install", "--no-index", wheel)
    for program in (home / "env/bin").glob("tfprof*"):
        outside = re.findall(
            rf"(\S+) => (?!{home}/env/bin/../lib/tfprof/bundled/)", as_user(home, "ldd", program)
        )
        assert set(outside) <= installed.GLIBC
    loop = "import tfprof\nfor _ in range(25): tfprof.step()"
    as_user(home, "env/bin/tfprof-agent", "--logdir=old", "env/bin/python", "-c", loop)
    assert "steps 10-20: " in as_user(home, "env/bin/tfprof", "report", "old")
    for mpirun in ("mpirun.openmpi", "mpirun.mpich"):
        installed.assert_main_job_works(cluster, home, home / "env", mpirun)
