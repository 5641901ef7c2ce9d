"""Runs tests/workloads/planted_job.py on the test cluster, and says what should be found."""

import json
from dataclasses import dataclass

from tests.support import processes, profiles
from tests.support.paths import AGENT, TRAINING_PYTHON, WORKLOADS
from tests.workloads import planted_job

# The finding's kind and phase, and whether it names the rank.
EXPECTED = {
    "slow loader": ("straggler", "input", True),
    "slow compute": ("straggler", "compute", True),
    "slow loaders": ("input_bound", "input", False),
    "collection": ("garbage_collection", "garbage_collection", True),
    "leak": ("memory_growth", None, True),
    "moving": ("moving_straggler", "compute", False),
}
CAUSES = ("healthy", *EXPECTED)


@dataclass
class Window:
    cause: str
    rank: int
    planted: float  # Seconds a step, or for a leak bytes.
    summary: dict

    @property
    def findings(self):
        return self.summary["findings"]

    def is_the_cause(self, finding):
        kind, phase, names_rank = EXPECTED[self.cause]
        place = (self.rank, f"node{1 + self.rank // 2}") if names_rank else (None, None)
        return tuple(finding[key] for key in ("kind", "phase", "rank", "host")) == (
            kind,
            phase,
            *place,
        )

    def share_found(self, finding):
        key = "bytes_per_step" if self.cause == "leak" else "seconds_lost_per_step"
        return finding[key] / self.planted


def run(cluster, folder, framework, rounds, causes=CAUSES, level=2):
    windows = planted_job.windows(rounds, causes)
    ranges = ", ".join(f"{first}-{last}" for first, last, _, _ in windows)
    (folder / "tfprof.yaml").write_text(f"steps: [{ranges}]\nhost_tracer_level: {level}")
    job = [TRAINING_PYTHON, WORKLOADS / "planted_job.py", framework, rounds, *causes]
    processes.run(cluster.srun(AGENT, *job), folder, {"GLOO_SOCKET_IFNAME": "eth0"})
    summaries = [
        json.loads((run / "summary.json").read_text())
        for run in profiles.run_folders(folder / "logs")
    ]
    by_first = {summary["steps"]["first"]: summary for summary in summaries}

    def planted(first, cause, rank):
        if cause == "collection":
            pauses = json.loads((folder / f"pauses-{rank}.json").read_text())
            # It is the job's only pause since the previous one, or since the start.
            step = first + planted_job.STEPS_BEFORE_PAUSE
            earlier = [each[0] for each in windows if each[2] == cause and each[0] < first]
            return pauses[str(first)] / (first - earlier[-1] if earlier else step - 1)
        if cause == "moving":
            # Shared out evenly, a part of it stays.
            return planted_job.PLANTED_SECONDS * (1 - 1 / planted_job.RANKS)
        return planted_job.LEAK_BYTES if cause == "leak" else planted_job.PLANTED_SECONDS

    return [
        Window(cause, rank, planted(first, cause, rank), by_first[first])
        for first, _, cause, rank in windows
    ]
