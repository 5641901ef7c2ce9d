"""`tfprof view`, with the real TensorBoard and XProf."""

import getpass
import re
import socket
import sys
from pathlib import Path

import pytest

from tests.support import processes, tensorboard, viewer
from tests.support.paths import OLDER_XPROF, ROOT, TFPROF

WITH_VIEWER = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}


@pytest.fixture
def tarball(main_job, tmp_path):
    processes.run([TFPROF, "pack", "-o", tmp_path / "logs.tar.gz"], main_job.folder)
    return tmp_path / "logs.tar.gz"


def listening_addresses(group):
    pids = processes.run(["pgrep", "--pgroup", group], "/").stdout.split()
    lines = processes.run(["ss", "--no-header", "-ltunp"], "/").stdout.splitlines()
    return [line.split()[4] for line in lines if any(f"pid={pid}," in line for pid in pids)]


def test_all_hosts_show_on_loopback_alone_and_nothing_is_left(main_job, tarball, tmp_path):
    (tmp_path / "tmp").mkdir()
    log = tmp_path / "view.log"
    env = {**WITH_VIEWER, "TMPDIR": tmp_path / "tmp", "SSH_CONNECTION": "192.0.2.1 1 192.0.2.2 22"}
    command = [TFPROF, "view", tarball, "--port=0"]
    with log.open("w") as output, processes.started(command, tmp_path, env, stderr=output) as view:

        def address():
            assert view.poll() is None, log.read_text()
            return re.search(r"open http://localhost:(\d+)/#profile", log.read_text())

        port = processes.wait_until(address, "the viewer")[1]
        login = f"{getpass.getuser()}@{socket.gethostname()}"
        assert f"`ssh -N -L {port}:127.0.0.1:{port} {login}`" in log.read_text()
        get = tensorboard.Server(f"http://127.0.0.1:{port}/").get
        run = main_job.run.folder.name
        tables = get("plugin/profile/data", run=run, tag="overview_page", host="ALL_HOSTS")
        assert viewer.Overview(tables).host_count == 2
        trace = get("plugin/profile/data", run=run, tag="trace_viewer@", hosts="node1,node2")
        assert all(f"rank {rank} " in str(trace) for rank in range(4))
        assert listening_addresses(view.pid) == [f"127.0.0.1:{port}"]
        view.terminate()
        processes.finish(view)
    assert list((tmp_path / "tmp").glob("tfprof*")) == []


def test_a_viewer_that_cannot_be_confined_needs_the_flag(tarball, tmp_path):
    env = {**WITH_VIEWER, "PYTHONPATH": OLDER_XPROF}
    result = processes.run([TFPROF, "view", tarball], tmp_path, env, status=1)
    assert "XProf 2.23.1" in result.stderr
    assert "or pass --allow-public-ports" in result.stderr


def test_without_a_viewer_it_names_the_install_line_and_the_report(main_job):
    result = processes.run([TFPROF, "view"], main_job.folder, {"PATH": "/nowhere"}, status=1)
    assert "`pip install tensorboard 'xprof>=2.24.1'`" in result.stderr
    assert f"open {main_job.run.folder}/report.html." in result.stderr


def test_a_port_that_is_taken_is_named(tarball, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        result = processes.run([TFPROF, "view", tarball, "--port", port], tmp_path, WITH_VIEWER, 1)
    assert f"port {port} cannot be used: Address already in use" in result.stderr


ASK_THE_VIEWER = """
ip link set lo up
"$0" view "$1" --allow-public-ports --port 6111 2>log &
until grep -q '^tfprof: open' log; do kill -0 $! && sleep 0.1 || { cat log; exit 1; }; done
"$2" -c 'from tests.support.tensorboard import Server
print(Server("http://127.0.0.1:6111/").get("plugin/profile/runs"))'
kill $! && wait
"""


@pytest.mark.usefixtures("cluster")
def test_with_the_flag_that_viewer_serves_the_run(main_job, tarball, tmp_path):
    """In a network of its own, as it listens everywhere."""
    env = {**WITH_VIEWER, "PYTHONPATH": f"{OLDER_XPROF}:{ROOT}"}
    command = ["unshare", "--net", "sh", "-c", ASK_THE_VIEWER, TFPROF, tarball, sys.executable]
    assert main_job.run.folder.name in processes.run(command, tmp_path, env).stdout
