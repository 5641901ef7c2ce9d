"""The Slurm test cluster of slurm/test-cluster.sh."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support import processes
from tests.support.paths import ROOT

SCRIPT = ROOT / "slurm" / "test-cluster.sh"

# How far each node's monotonic clocks are ahead of the one before.
MONOTONIC_STEP_SECONDS = 1000


def why_unavailable():
    if os.geteuid() != 0:
        return "the Slurm test cluster needs root, to make its namespaces"
    if not shutil.which("slurmd", path=f"{os.environ['PATH']}:/usr/sbin"):
        return "Slurm is not installed: run scripts/test"
    if subprocess.run(["unshare", "--net", "--time", "--fork", "true"], check=False).returncode:
        return "this system does not allow the namespaces that the Slurm test cluster needs"
    return None


def layout(nodes=2, per_node=2):
    # By name, or Slurm picks others while an earlier job is still winding up.
    return [
        f"--nodelist=node[1-{nodes}]",
        f"--nodes={nodes}",
        f"--ntasks={nodes * per_node}",
        f"--ntasks-per-node={per_node}",
    ]


class Cluster:
    def __init__(self, state):
        self.state = state

    def on(self, host, *command):
        return [SCRIPT, "exec", self.state, host, *command]

    def srun(self, *command, nodes=2, per_node=2):
        return self.on("head", "srun", *layout(nodes, per_node), *command)

    def leftovers(self):
        """Processes and temporary files of tfprof or of its MPI world."""
        names = processes.run(self.on("head", "ps", "-e", "-o", "stat=,comm="), ROOT).stdout
        found = [
            line
            for line in names.splitlines()
            if line[0] != "Z" and any(part in line for part in ("prof", "orte", "mpi", "hydra"))
        ]
        for node in ("node1", "node2"):
            files = processes.run(self.on(node, "ls", self.state / "local", "/dev/shm"), ROOT)
            found += [name for name in files.stdout.split() if name.startswith("tfprof-mpi")]
        return found


@contextmanager
def running_cluster(nodes):
    # Not under pytest's folder: the state holds Unix sockets, whose paths must be short.
    with tempfile.TemporaryDirectory(prefix="cluster-") as folder:
        try:
            processes.run(
                [SCRIPT, "up", folder, nodes], ROOT, {"CLUSTER_MONO_STEP": MONOTONIC_STEP_SECONDS}
            )
            yield Cluster(Path(folder))
        finally:
            processes.run([SCRIPT, "down", folder], ROOT)
