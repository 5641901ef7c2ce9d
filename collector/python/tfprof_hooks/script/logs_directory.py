"""Lets a script create its logs directory after tfprof has put a run there.

Without tfprof the directory would still be missing, so the script's `os.makedirs("logs")` at the
end of its training would succeed. Every Python process of the job runs this file.
"""

from __future__ import annotations

import os

# Importing typing would add milliseconds to the start of every Python process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OUR_ENTRIES = {"plugins", "step_times"}


def _exists_only_for_tfprof(path: Any, logs: str) -> bool:
    """Whether the folder is the logs directory or one above it, and holds nothing else."""
    if os.path.islink(path):
        return False
    folder = os.path.realpath(os.fsdecode(path))
    logs = os.path.realpath(logs)
    if os.path.commonpath([folder, logs]) != folder:
        return False
    try:
        while folder != logs:
            (entry,) = os.listdir(folder)
            folder = os.path.join(folder, entry)
            if os.path.commonpath([folder, logs]) != folder:
                return False
        entries = set(os.listdir(logs))
    except (OSError, ValueError):
        return False
    return "plugins" in entries and entries <= _OUR_ENTRIES


class _Mkdir:
    """Takes the place of `os.mkdir`, which `os.makedirs`, pathlib and shutil all call.

    It is not a function, because pathlib keeps it in a class, where a function would get a `self`.
    """

    def __init__(self, logs: str) -> None:
        self._logs = logs
        self.__wrapped__ = os.mkdir
        self.__module__ = "os"
        self.__name__ = self.__qualname__ = "mkdir"
        self.__doc__ = os.mkdir.__doc__

    def __reduce__(self) -> str:
        return self.__name__

    def __call__(self, path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
        try:
            self.__wrapped__(path, mode, dir_fd=dir_fd)  # This is the real os.mkdir.
        except FileExistsError:
            if dir_fd is not None or not _exists_only_for_tfprof(path, self._logs):
                raise
            present = os.stat(path)
            # The script may want the folder to be private. Only its owner can arrange that.
            if present.st_uid == os.geteuid() and present.st_mode & ~mode & 0o777:
                os.chmod(path, present.st_mode & (mode | 0o7000))


def leave_to_script(logs: str) -> None:
    os.mkdir = _Mkdir(logs)
    os.supports_dir_fd.add(os.mkdir)
