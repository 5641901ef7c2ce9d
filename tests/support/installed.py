"""Runs the main job with an installed tfprof, as a user who is not root."""

import os
import sysconfig
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support import processes, profiles, viewer
from tests.support.cluster import layout
from tests.support.paths import ROOT

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
# All that a self-contained program may take from the machine.
GLIBC = {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "libresolv.so.2", "librt.so.1"}


@contextmanager
def home_of_nobody():
    """Not under pytest's folder, which is root's alone."""
    with tempfile.TemporaryDirectory(prefix="home-") as folder:
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
        Path(folder).chmod(0o755)
        yield Path(folder)


def assert_main_job_works(cluster, home, prefix, mpirun="mpirun.openmpi"):
    """With the checkout's build hidden, and Debian's Python, which any user can run."""
    config = f"logdir: logs/{mpirun}\nmpirun: {mpirun}\nsteps: 10-20\n"
    (home / "tfprof.yaml").write_text(config)
    env = {
        "HOME": home,
        "PATH": f"{prefix}/bin:/usr/bin:/bin:/usr/sbin",
        "PYTHONPATH": sysconfig.get_path("purelib"),
    }
    hide = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs none "$0" && exec "$@"',
        ROOT / "build",
    ]
    job = ["tfprof-agent", "/usr/bin/python3", prefix / "share/tfprof/examples/train.py"]
    processes.run(cluster.on("head", "srun", *layout(), *hide, *AS_NOBODY, *job), home, env)
    run = profiles.only_run(home / "logs" / mpirun)
    assert run.folder.stat().st_uid == NOBODY
    assert run.summary["complete"], run.summary["warnings"]
    assert [(rank["steps"], rank["capture_path"]) for rank in run.summary["ranks"]] == [
        (11, "fast")
    ] * 4
    assert [host["clock"]["method"] for host in run.summary["hosts"]] == ["mpi", "mpi"], (
        run.summary["notes"]
    )
    assert viewer.overview(run.files[:1]).steps == viewer.step_labels(range(10, 21))
    processes.run([*AS_NOBODY, "tfprof", "pack", f"logs/{mpirun}"], home, env)
