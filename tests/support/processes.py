"""Runs commands as a user's shell would."""

import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress

import pytest

# Only ends a test that hangs. No test passes or fails by how fast it is.
DEADLINE_SECONDS = int(os.environ.get("TFPROF_TEST_DEADLINE", "300"))
# Before a command, this makes file modes hold for root too.
WITHOUT_PRIVILEGE = (
    ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []
)


def missing(reason):
    """For a dependency that is not there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def environment(**extra):
    """Without this process's own launcher, in case the tests run inside a job."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SLURM", "PMI", "OMPI_", "MPI_LOCAL", "TFPROF_", "PYTHONPATH"))
    }
    return {
        **inherited,
        "NO_GCE_CHECK": "true",
        "JAX_PLATFORMS": "cpu",
        "KERAS_BACKEND": "tensorflow",
        "TF_CPP_MIN_LOG_LEVEL": "2",
        # Its allocator is the one that reports memory on a CPU.
        "TF_ENABLE_ONEDNN_OPTS": "1",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        **{name: str(value) for name, value in extra.items()},
    }


@contextmanager
def _open_mpi_folder(command):
    """Gives the setting for a folder of this mpirun's own, if the command is one.

    Each mpirun removes the folder that they otherwise share when it finds it empty, and another
    one that has just made it then fails.
    """
    if os.path.basename(command[0]).startswith("mpirun"):
        with tempfile.TemporaryDirectory(prefix="ompi-", ignore_cleanup_errors=True) as folder:
            yield {"OMPI_MCA_orte_tmpdir_base": folder}
    else:
        yield {}


@contextmanager
def started(command, cwd, env=None, **options):
    """A process in a group of its own, which is killed at the end."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with (
        _open_mpi_folder(command) as own_folder,
        subprocess.Popen(
            [str(word) for word in command],
            cwd=cwd,
            env=environment(**own_folder, **(env or {})),
            text=True,
            errors="replace",
            start_new_session=True,
            **{**streams, **options},
        ) as process,
    ):
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def finish(process, status=0, text=None):
    """Waits for the process, and checks its exit status unless `status` is None."""
    stdout, stderr = process.communicate(text, timeout=DEADLINE_SECONDS)
    assert status in (None, process.returncode), f"status {process.returncode}\n{stdout}\n{stderr}"
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def run(command, cwd, env=None, status=0, **options):
    with started(command, cwd, env, **options) as process:
        return finish(process, status)


def full_pipe():
    """The two ends of a pipe in which the next write has to wait."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    return reader, writer


# The agent writes a line at once, but Python does not, so ours can land inside one of the script's.
OWN_LINE = re.compile(r"(tfprof: .*)\n")
# The lines of a verdict that give its analysis, and so depend on the machine's speed.
ANSWER = re.compile(
    r"tfprof: (a step of |a window of |this window cannot be |there are no findings|\d\. |   "
    r"|this run was not checked |no saving is |`tfprof report` has|for ranks, |matrix products )"
)


def messages(result):
    """What tfprof said, but for its answers."""
    lines = OWN_LINE.findall(result.stderr)
    # Whether that advice comes depends on the machine's speed too.
    lines = [line for line in lines if "the profile is not published yet" not in line]
    return [line for line in lines if not ANSWER.match(line)]


def answers(result):
    return [line for line in OWN_LINE.findall(result.stderr) if ANSWER.match(line)]


def wait_until(condition, what):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up on {what() if callable(what) else what}"
        time.sleep(0.02)
    return result
