"""Routes each request that has passed the gate to our pages or to TensorBoard."""

from __future__ import annotations

import gzip
import json
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from werkzeug import Request, Response

from tfprof_viewing import home, input_verdict
from tfprof_viewing.capture import DIALOG_SCRIPT, Capture
from tfprof_viewing.runs import NoReportError, Runs

if TYPE_CHECKING:
    from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

HOME = "/tfprof/"
_XPROF = "/data/plugin/profile"


def _own_page(content: str | bytes, policy: str) -> Response:
    if isinstance(content, str):
        content = content.encode(errors="replace")
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    return Response(content, mimetype="text/html", headers=headers)


class Site:
    def __init__(
        self, tensorboard: WSGIApplication, secret_path: str, runs: Runs, capture: Capture
    ) -> None:
        self._tensorboard = tensorboard
        self._secret_path = secret_path
        self._runs = runs
        self._capture = capture

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self._choose_app(Request(environ, shallow=True))(environ, start_response)

    def _choose_app(self, request: Request) -> WSGIApplication:
        path = request.path[len(self._secret_path) :]
        if path == HOME:
            runs, wanted = self._runs.newest_first(), request.args.get("run")
            content = home.page(runs, wanted, self._capture.is_possible)
            return _own_page(content, "frame-ancestors 'none'")
        if path == HOME + "report":
            return self._report(request.args.get("run", ""))
        # TensorBoard has several spellings of each route.
        if path.rstrip("/").endswith("/capture_profile"):
            return self._capture.answer(request)
        if path in (_XPROF + "/", _XPROF + "/index.html"):
            script = DIALOG_SCRIPT.encode()
            return self._edited(request, lambda page: page.replace(b"</body>", script + b"</body>"))
        if path == _XPROF + "/data" and request.args.get("tag") == "input_pipeline_analyzer":
            name = request.args.get("run", "")
            return self._edited(request, lambda data: self._with_our_verdict(data, name))
        return self._tensorboard

    def _report(self, name: str) -> Response:
        run = self._runs.find(name)
        if run is None:
            return Response("That run is no longer there. Reload the page.\n", 404)
        try:
            content = self._runs.report_of(run)
        except NoReportError as error:
            return Response(f"This run has no report.\n\n{error}", 422)
        # A tarball can hold any page. In a sandbox, it cannot use the viewer in the user's name.
        return _own_page(content, "sandbox allow-scripts allow-downloads; frame-ancestors 'self'")

    def _edited(self, request: Request, edit: Callable[[bytes], bytes]) -> Response:
        response = Response.from_app(self._tensorboard, request.environ, buffered=True)
        if response.status_code == 200:
            content = response.get_data()
            if response.headers.pop("Content-Encoding", None) == "gzip":
                content = gzip.decompress(content)
            response.set_data(edit(content))
        return response

    def _with_our_verdict(self, data: bytes, name: str) -> bytes:
        run = self._runs.find(name)
        if run is None:
            return data
        tables = json.loads(data)
        input_verdict.correct(tables, run.summary())
        return json.dumps(tables).encode()
