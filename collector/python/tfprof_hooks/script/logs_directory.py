"""Lets a script create its logs directory after tfprof has put a run there.

Without tfprof the directory would still be missing, so the script's `os.makedirs("logs")` at the
end of its training would succeed. Every Python process of the job runs this file.
"""

from __future__ import annotations

import os

# These are the functions of `os`, but a script that mocks those leaves these alone.
import posix

# Importing typing would add milliseconds to the start of every Python process.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The aggregator leaves this file in each folder that it makes, until the job ends. It holds the
# folder's path.
_MARK = b".made-by-tfprof"


def _claim(path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> bool:
    """Takes the mark out of a folder. Of several ranks that try, exactly one succeeds."""
    name = os.fsencode(path) if isinstance(path, str) else bytes(path)
    if not posix.access(name + b"/" + _MARK, os.F_OK, dir_fd=dir_fd):
        return False
    is_claimed = False
    folder = None
    try:
        folder = posix.open(path, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=dir_fd)
        real_path = posix.readlink(b"/proc/self/fd/%d" % folder)
        mark = posix.open(_MARK, os.O_RDONLY | os.O_NONBLOCK, dir_fd=folder)
        try:
            # The mark does not count in a folder that the script has moved or copied to keep it.
            if posix.read(mark, len(real_path) + 1) != real_path:
                return False
        finally:
            posix.close(mark)
        posix.unlink(_MARK, dir_fd=folder)
        is_claimed = True
        # A new folder shows which permissions the script's umask and mode result in.
        posix.mkdir(_MARK, mode, dir_fd=folder)
        permissions = posix.stat(_MARK, dir_fd=folder).st_mode & 0o7777
        posix.rmdir(_MARK, dir_fd=folder)
        posix.fchmod(folder, permissions)
    except OSError as error:
        # A system call adds no frame, so an error with one is from the script's signal handler.
        # guard.suppress is not used, as it would slow the start of every Python process.
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
    finally:
        if folder is not None:
            posix.close(folder)
    return is_claimed


class _Mkdir:
    """Takes the place of `os.mkdir`, which `os.makedirs`, pathlib and shutil all call.

    It is not a function, because pathlib keeps it in a class, where a function would get a `self`.
    """

    def __init__(self) -> None:
        self.__wrapped__ = os.mkdir
        self.__module__ = "os"
        self.__name__ = self.__qualname__ = "mkdir"
        self.__doc__ = os.mkdir.__doc__

    def __reduce__(self) -> str:
        return self.__name__

    def __call__(self, *args: Any, **keywords: Any) -> None:
        try:
            self.__wrapped__(*args, **keywords)  # This is the real os.mkdir.
        except FileExistsError as error:
            keywords.pop("path", None)
            if not _claim(error.filename, *args[1:], **keywords):
                raise


def leave_to_script() -> None:
    os.mkdir = _Mkdir()
    os.supports_dir_fd.add(os.mkdir)
