"""The runs in the logs directory, to which a running job may add at any time."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_HOST_FILE = ".xplane.pb"


class NoReportError(Exception):
    """Its text says why."""


@dataclass
class Run:
    name: str  # As XProf has it.
    folder: Path
    hosts: list[str]
    written: float

    def summary(self) -> dict[str, Any]:
        """Empty for a run that another profiler wrote."""
        try:
            found = json.loads(_read_plain_file(self.folder / "summary.json"))
        except (OSError, ValueError):
            return {}
        return found if isinstance(found, dict) else {}


def _read_plain_file(path: Path) -> bytes:
    """A FIFO would never end, and a link in somebody's logs could lead to any file of the user."""
    if path.is_symlink() or not path.is_file():
        raise FileNotFoundError(path)
    return path.read_bytes()


class Runs:
    def __init__(self, logdir: Path, tfprof: Path) -> None:
        self._logdir = logdir
        self._tfprof = tfprof
        self._made_reports: dict[Path, bytes] = {}
        self._making = threading.Lock()

    def newest_first(self) -> list[Run]:
        runs = []
        for parent, folders, _ in os.walk(self._logdir):
            folders[:] = [name for name in folders if not name.startswith(".tfprof")]
            if Path(parent).parts[-2:] == ("plugins", "profile"):
                runs += [run for name in folders for run in [self._load(Path(parent, name))] if run]
                folders.clear()
        # A script's own folder has links to the same files, and no report of its own.
        return sorted(runs, key=lambda run: (run.written, -len(run.folder.parts)), reverse=True)

    def find(self, name: str) -> Run | None:
        return next((run for run in self.newest_first() if run.name == name), None)

    def report_of(self, run: Run) -> bytes:
        try:
            return _read_plain_file(run.folder / "report.html")
        except OSError:
            with self._making:
                if run.folder not in self._made_reports:
                    self._made_reports[run.folder] = self._make_report(run)
                return self._made_reports[run.folder]

    def _load(self, folder: Path) -> Run | None:
        try:
            files = sorted(folder.glob("*" + _HOST_FILE))
            written = files[0].stat().st_mtime
        except (OSError, IndexError):
            return None
        above = folder.relative_to(self._logdir).parts[:-3]
        hosts = [file.name[: -len(_HOST_FILE)] for file in files]
        return Run("/".join([*above, folder.name]), folder, hosts, written)

    def _make_report(self, run: Run) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "report.html")
            result = subprocess.run(
                [self._tfprof, "report", run.folder, "--html", page],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
            )
            if result.returncode != 0:
                raise NoReportError(result.stderr)
            return page.read_bytes()
