"""`tfprof view`, with the real TensorBoard and XProf."""

import getpass
import http.client
import http.server
import shutil
import signal
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import browser, processes, tensorboard, viewer
from tests.support.paths import TFPROF
from tests.support.tensorboard import WITH_VIEWER

PATIENCE = {"timeout": processes.DEADLINE_SECONDS * 1000}


@pytest.fixture(scope="module")
def tarball(main_job, tmp_path_factory):
    file = tmp_path_factory.mktemp("packed") / "logs.tar.gz"
    processes.run([TFPROF, "pack", "-o", file], main_job.folder)
    return file


@pytest.fixture(scope="module")
def view(main_job, tmp_path_factory):
    """Of a logs directory, by a user who came by SSH."""
    folder = tmp_path_factory.mktemp("view")
    shutil.copytree(main_job.folder / "logs", folder / "logs")
    with tensorboard.viewing("logs", folder, SSH_CONNECTION="192.0.2.1 1 192.0.2.2 22") as view:
        view.logs, view.run = folder / "logs", main_job.run.folder.name
        yield view


def pids_of(view):
    """Whatever their parent or session, its processes have inherited its TMPDIR or one below."""
    pids = []
    for file in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"TMPDIR={view.scratch}".encode() in file.read_bytes():
                pids.append(file.parent.name)
    return pids


def listening_addresses(view):
    pids = pids_of(view)
    lines = processes.run(["ss", "--no-header", "-ltuxnp"], "/").stdout.splitlines()
    return [line.split()[4] for line in lines if any(f"pid={pid}," in line for pid in pids)]


def ask(view, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", view.port)
    connection.request(method, path, headers=headers)
    reply = connection.getresponse()
    reply.body = reply.read()
    connection.close()
    return reply


def read_all_hosts(view, run):
    tables = view.get("plugin/profile/data", run=run, tag="overview_page", host="ALL_HOSTS")
    assert viewer.Overview(tables).host_count == 2
    trace = view.get("plugin/profile/data", run=run, tag="trace_viewer@", hosts="node1,node2")
    assert all(f"rank {rank} " in str(trace) for rank in range(4))


def test_no_route_answers_without_the_token(view):
    welcome = ask(view, f"/?token={view.token}")
    home = welcome.headers["Location"].removesuffix("tfprof/")
    cookie = welcome.headers["Set-Cookie"].partition(";")[0]
    assert ask(view, f"{home}data/plugin/profile/runs", Cookie=cookie).status == 200
    routes = ["", "index.js", "data/environment", "data/runs", "data/plugin/profile/runs", "none"]
    routes += ["tfprof/", "tfprof/report", "data/plugin/profile/capture_profile"]
    for path in (top + route for top in ("/", home) for route in routes):
        for reply in (
            ask(view, path),
            ask(view, path, "POST"),
            ask(view, f"{path}?token="),
            ask(view, f"{path}?token={view.token[:-1]}"),
            ask(view, f"{path}?token=%C3%A9%FF"),
            ask(view, path, Cookie=cookie[:-1]),
        ):
            assert reply.status == 403, path
            assert b"Open the whole address that `tfprof view` printed" in reply.body
            assert home not in str(reply.headers)


def test_other_users_can_read_neither_the_token_nor_what_the_viewer_writes(main_job, view):
    read_all_hosts(view, view.run)
    pids = pids_of(view)
    assert len(pids) > 1
    assert not any(view.token in Path(f"/proc/{pid}/cmdline").read_text() for pid in pids)
    caches = [
        path
        for path in view.logs.rglob("*")
        if not (main_job.folder / "logs" / path.relative_to(view.logs)).exists()
    ]
    assert caches
    assert [path for path in (*caches, *view.scratch.iterdir()) if path.stat().st_mode & 0o77] == []
    for file in (*caches, *view.scratch.rglob("*")):
        assert file.is_dir() or view.token.encode() not in file.read_bytes()
    assert view.log.read_text().count(view.token) == 1
    assert view.log.stat().st_mode & 0o77 == 0


@pytest.fixture
def tunnel(view):
    """Another port that leads to the viewer's, as with `ssh -L`."""

    def copy(source, target):
        with suppress(OSError):
            while block := source.recv(1 << 16):
                target.sendall(block)
            target.shutdown(socket.SHUT_WR)

    class Forwarder(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", view.port)) as far:
                threading.Thread(target=copy, args=[self.request, far], daemon=True).start()
                copy(far, self.request)

    with serving(Forwarder) as port:
        yield view.url.replace(f":{view.port}/", f":{port}/")


@contextmanager
def serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_the_profile_tab_works_through_a_tunnel_and_opens_no_other_port(view, tunnel, tmp_path):
    login = f"{getpass.getuser()}@{socket.gethostname()}"
    assert f"`ssh -N -L {view.port}:127.0.0.1:{view.port} {login}`" in view.log.read_text()
    with browser.opened(tunnel) as page:
        expect(page.frame_locator("iframe").locator("body")).to_contain_text("4 ranks", **PATIENCE)
        all_hosts, overview = (
            page.get_by_role("link", name=name).evaluate("link => link.href")
            for name in ("Trace viewer", "Overview")
        )
        page.goto(overview)
        tab = page.frame_locator("iframe[src*=profile]")
        expect(tab.locator("body")).to_contain_text("Number of Hosts used: 2", **PATIENCE)
        assert view.token not in page.url
        tab.get_by_role("combobox").nth(1).click()
        tab.get_by_role("option", name="Trace Viewer").click()
        trace = tab.frame_locator("iframe")
        expect(trace.get_by_text("rank 0 python").first).to_be_attached(**PATIENCE)
        page.goto(all_hosts)
        for rank in range(4):
            expect(trace.get_by_text(f"rank {rank} python").first).to_be_attached(**PATIENCE)
        page.screenshot(path=tmp_path / "trace.png")
    read_all_hosts(view, view.run)
    assert listening_addresses(view) == [f"127.0.0.1:{view.port}"]


@pytest.mark.long
def test_a_browser_keeps_two_views_apart_and_tells_other_ports_nothing(view, tarball, tmp_path):
    overheard = []

    class Neighbour(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            overheard.append(str(self.headers))
            self.send_error(404)

    with (
        tensorboard.viewing(tarball, tmp_path) as second,
        serving(Neighbour) as port,
        browser.opened(view.url) as page,
    ):
        homes = [page.url.removesuffix("tfprof/")]
        page.goto(second.url)
        homes.append(page.url.removesuffix("tfprof/"))
        for home in homes:
            assert page.request.get(f"{home}data/plugin/profile/runs").json() == [view.run]
        assert ask(second, f"/?token={view.token}").status == 403
        with page.expect_navigation(url=f"http://127.0.0.1:{port}/"):
            page.evaluate(f"location = 'http://127.0.0.1:{port}/'")
    assert overheard
    for secret in (view.token, second.token, *(home.split("/")[-2] for home in homes)):
        assert secret not in "".join(overheard)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_tarball_is_private_and_nothing_is_left(main_job, tarball, tmp_path, ending):
    with tensorboard.viewing(tarball, tmp_path) as view:
        read_all_hosts(view, main_job.run.folder.name)
        assert {path.stat().st_mode & 0o777 for path in view.scratch.iterdir()} == {0o700}
        view.process.send_signal(ending)
        processes.finish(view.process, 0 if ending == signal.SIGINT else -ending)
        processes.wait_until(lambda: not pids_of(view), "its processes to end")
    assert list(view.scratch.iterdir()) == []


def test_an_xprof_that_is_too_old_is_named_with_the_upgrade(tarball, tmp_path):
    (tmp_path / "xprof-2.23.1.dist-info").mkdir()
    (tmp_path / "xprof-2.23.1.dist-info/METADATA").write_text("Name: xprof\nVersion: 2.23.1\n")
    env = {**WITH_VIEWER, "PYTHONPATH": tmp_path}
    result = processes.run([TFPROF, "view", tarball], tmp_path, env, status=1)
    assert "XProf 2.23.1 is too old" in result.stderr
    assert "`tfprof view --install`" in result.stderr


def test_without_a_viewer_it_names_the_install_line_and_the_report(main_job):
    result = processes.run([TFPROF, "view"], main_job.folder, {"PATH": "/nowhere"}, status=1)
    assert "`tfprof view --install`" in result.stderr
    assert f"open {main_job.run.folder}/report.html." in result.stderr


def test_a_port_that_is_taken_is_named(tarball, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        result = processes.run([TFPROF, "view", tarball, "--port", port], tmp_path, WITH_VIEWER, 1)
    assert f"port {port} cannot be used: Address already in use" in result.stderr
