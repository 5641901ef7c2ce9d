"""Serves the report and TensorBoard to one person, for `tfprof view`.

Standard input is a socket to `tfprof view`: the token goes out through it, and its closing ends
this process.
"""

from __future__ import annotations

import argparse
import logging
import os
import secrets
import socket
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from tensorboard import main_lib, program
from tfprof_viewing.capture import Capture
from tfprof_viewing.gate import Gate
from tfprof_viewing.runs import Runs
from tfprof_viewing.site import HOME, Site
from werkzeug import serving

if TYPE_CHECKING:
    from wsgiref.types import WSGIApplication


def _end_with(parent: socket.socket) -> None:
    try:
        parent.recv(1)
    finally:
        os._exit(0)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("logdir", type=Path)
    parser.add_argument("listener", type=int, help="The descriptor of a listening socket")
    parser.add_argument("tfprof", type=Path, help="The program")
    parser.add_argument("--copy", action="store_true", help="No job writes to this folder")
    return parser.parse_args()


def main() -> None:
    arguments = _parse_arguments()
    logdir, listener = arguments.logdir, arguments.listener
    runs = Runs(logdir, arguments.tfprof)
    capture = Capture(None if arguments.copy else logdir, arguments.tfprof)
    parent = socket.socket(fileno=sys.stdin.fileno())
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    token, secret_path = secrets.token_hex(24), f"/{secrets.token_hex(12)}"

    class Server:
        """What TensorBoard's `server_class` must offer."""

        def __init__(self, app: WSGIApplication, _flags: object) -> None:
            gate = Gate(Site(app, secret_path, runs, capture), token, secret_path, HOME)
            server = serving.make_server("127.0.0.1", 0, gate, threaded=True, fd=listener)
            self.serve_forever = server.serve_forever

        def get_url(self) -> str:
            return f"/?token={token}"

    # Werkzeug would log each request's address, and with it the token.
    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
    main_lib.global_init()
    tensorboard = program.TensorBoard(server_class=Server)
    # The quicker loader would listen on a second port, which has no gate.
    tensorboard.configure(logdir=str(logdir), path_prefix=secret_path, load_fast="false")
    # Unlike TensorBoard's `main`, `launch` writes no file that tells others of this server.
    parent.sendall(tensorboard.launch().encode())
    threading.Event().wait()


if __name__ == "__main__":
    main()
