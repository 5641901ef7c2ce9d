"""Clock error on the idle test cluster, whose true offset is known: python -m bench.clock_error"""

import argparse
import sys
import tempfile
from pathlib import Path

from bench.tables import print_table, spread, verdict
from tests.support import cluster as clusters
from tests.support import processes, profiles
from tests.support.paths import AGENT, STEPPER

# The config, and the method that it must lead to.
SETUPS = {
    "Open MPI": ("mpirun: mpirun.openmpi", "mpi"),
    "MPICH": ("mpirun: mpirun.mpich", "mpi"),
    "ZeroMQ": ("clock: zmq", "zmq"),
}


def measure(cluster: clusters.Cluster, config: str, method: str) -> tuple[float, float]:
    """The error and the stated bound of one job, in microseconds."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tfprof.yaml").write_text(config)
        # It only sleeps, and reaches its window after 2 s, as a job that imports a framework.
        job = cluster.srun(AGENT, *STEPPER, "--steps=20", "--step-seconds=0.2", per_node=1)
        result = processes.run(job, folder)
        clock = profiles.only_run(Path(folder, "logs")).clock_of("node2")
    if clock["method"] != method:
        sys.exit(f"the job did not align its clocks over {method}:\n{result.stderr}")
    error_ns = clock["monotonic_offset_ns"] - clusters.MONOTONIC_STEP_SECONDS * 10**9
    return abs(error_ns) / 1e3, clock["error_bound_ns"] / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10)
    options = parser.parse_args()
    if reason := clusters.why_unavailable():
        sys.exit(reason)
    rows = []
    with clusters.running_cluster(nodes=2) as cluster:
        for name, (config, method) in SETUPS.items():
            jobs = [measure(cluster, config, method) for _ in range(options.jobs)]
            errors = [error for error, _ in jobs]
            rows.append(
                [
                    name,
                    spread(errors, ".2f"),
                    spread(bound for _, bound in jobs),
                    f"{sum(error <= bound for error, bound in jobs)} of {len(jobs)}",
                    verdict("error at most 10", max(errors) <= 10) if method == "mpi" else "",
                ]
            )
    print_table(["Over", "Error, us", "Stated bound, us", "Within the bound", "Target"], rows)


if __name__ == "__main__":
    main()
