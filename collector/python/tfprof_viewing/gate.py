"""Keeps the other users of this host out."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from typing import TYPE_CHECKING

from werkzeug import Request, Response
from werkzeug.utils import redirect

if TYPE_CHECKING:
    from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

_COOKIE = "tfprof"
_REFUSAL = "This viewer is private. Open the whole address that `tfprof view` printed.\n"


class Gate:
    """Lets a request through only with the token, in its address or in a cookie.

    A browser sends a host's cookies to all of its ports, also to another user's server. So the
    pages lie below a secret path, and the cookie is valid for that path alone. That also keeps
    the cookies of two viewers apart.
    """

    def __init__(self, app: WSGIApplication, token: str, secret_path: str, home: str) -> None:
        self._app = app
        self._token = token
        self._secret_path = secret_path
        self._home = home

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self._choose_app(Request(environ, shallow=True))(environ, start_response)

    def _choose_app(self, request: Request) -> WSGIApplication:
        if self._is_token(request.args.get("token", "")):
            if request.path == "/":
                return self._welcome()
            self._reroute(request.environ)
            return self._app
        # Any other server of this host can set a cookie of the same name.
        if any(map(self._is_token, request.cookies.getlist(_COOKIE))):
            return self._app
        return Response(_REFUSAL, status=403)

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(errors="replace"), self._token.encode())

    def _reroute(self, environ: WSGIEnvironment) -> None:
        """A script keeps no cookie, and names TensorBoard's usual routes."""
        path = environ["PATH_INFO"].removeprefix(self._secret_path)
        environ["PATH_INFO"] = self._secret_path + path
        # XProf logs the address of each request.
        environ["QUERY_STRING"] = environ["QUERY_STRING"].replace(self._token, "")

    def _welcome(self) -> Response:
        top = f"{self._secret_path}/"
        response = redirect(self._secret_path + self._home, code=303)
        response.set_cookie(_COOKIE, self._token, path=top, httponly=True, samesite="Lax")
        return response
