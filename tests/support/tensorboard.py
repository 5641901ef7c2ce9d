"""Runs the real TensorBoard, on loopback."""

import gzip
import json
import re
import sys
import urllib.parse
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.support import processes
from tests.support.paths import TFPROF

WITH_VIEWER = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}


class Server:
    def __init__(self, url, **credentials):
        self.url = url
        self._credentials = credentials
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(self, route, **query):
        """The JSON of one of its routes."""
        query = urllib.parse.urlencode({**query, **self._credentials})
        with self._opener.open(f"{self.url}data/{route}?{query}") as reply:
            body = reply.read()
        return json.loads(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)


@contextmanager
def serving(folder):
    """Yields the Server of the logs directory in `folder`."""
    log = folder / "tensorboard.log"
    program = Path(sys.executable).with_name("tensorboard")
    command = [program, "--logdir=logs", "--host=127.0.0.1", "--port=0"]
    with log.open("w") as output, processes.started(command, folder, stderr=output) as server:

        def address():
            assert server.poll() is None, log.read_text()
            return re.search(r"http://127\.0\.0\.1:\d+/", log.read_text())

        yield Server(processes.wait_until(address, "TensorBoard")[0])


@contextmanager
def viewing(logs, folder, **env):
    """Yields a `tfprof view` that has printed its address. Its TMPDIR is `folder`/tmp."""
    log, scratch = folder / "view.log", folder / "tmp"
    scratch.mkdir(parents=True)
    command, env = [TFPROF, "view", logs, "--port=0"], {**WITH_VIEWER, "TMPDIR": scratch, **env}
    with log.open("w") as output, processes.started(command, folder, env, stderr=output) as view:

        def address():
            assert view.poll() is None, log.read_text()
            pattern = r"open (http://127\.0\.0\.1:(\d+)/\?token=(\w+)) "
            return re.search(pattern, log.read_text())

        url, port, token = processes.wait_until(address, "the viewer").groups()
        get = Server(f"http://127.0.0.1:{port}/", token=token).get
        yield SimpleNamespace(
            process=view, url=url, port=int(port), token=token, get=get, log=log, scratch=scratch
        )
