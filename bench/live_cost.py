"""What following a running job costs: python -m bench.live_cost"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from bench.idle_cost import TARGET_US, us_a_step
from bench.memory import Footprint, footprints
from bench.tables import print_table, spread, verdict
from tests.support import live, processes
from tests.support.paths import AGENT, ROOT, TFPROF

# A process that waits for its turn must not count as slow or hung.
LOOK_BACK = "look_back: 20\nslow_step: off"
CONFIGS = ("steps: none", "steps: 3-1000000000", LOOK_BACK)
FLAT_MB = 2


@contextmanager
def stepping(framework: str, config: str | None) -> Iterator[tuple[Any, str]]:
    """bench/idle_workload.py and its folder, without tfprof if there is no config."""
    workload = ["taskset", 1, sys.executable, "-m", "bench.idle_workload", framework]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tfprof.yaml").write_text(config or "")
        command = [AGENT, *workload] if config else workload
        with processes.started(command, folder, {"PYTHONPATH": ROOT}, stdin=-1) as process:
            process.stdout.readline()
            us_a_step(process)
            yield process, folder
            processes.finish(process)


def added_us(framework: str, blocks: int) -> list[float]:
    """A plain step, and what each config adds. The processes take turns on one core."""
    with ExitStack() as stack:
        jobs = [stack.enter_context(stepping(framework, each))[0] for each in (None, *CONFIGS)]
        turns = [[us_a_step(job) for job in jobs] for _ in range(blocks)]
    added = ([plain, *(each - plain for each in others)] for plain, *others in turns)
    return [statistics.median(column) for column in zip(*added, strict=True)]


def step_row(framework: str, blocks: int, rounds: int) -> list[str]:
    plain, always, window, look_back = zip(
        *(added_us(framework, blocks) for _ in range(rounds)), strict=True
    )
    ratios = [
        (p + back) / (p + each) for p, each, back in zip(plain, window, look_back, strict=True)
    ]
    return [
        framework,
        f"{statistics.median(plain):,.1f}",
        spread(always),
        verdict(f"at most {TARGET_US}", statistics.median(always) <= TARGET_US),
        spread(window),
        spread(look_back),
        spread(ratios, ".2f"),
        verdict("at most 1", round(statistics.median(ratios), 2) <= 1),
    ]


def print_growth(title: str, samples: dict[str, dict[str, Footprint]]) -> None:
    """The first sample is for information: what is set up once is not there yet."""
    *_, before, after = samples.values()
    rows = []
    for name, last in after.items():
        is_flat = (
            last.megabytes - before[name].megabytes <= FLAT_MB
            and last.files <= before[name].files
            and last.threads <= before[name].threads
        )
        cells = [
            f"{each.megabytes:,.1f} / {each.files} / {each.threads}"
            for each in (sample[name] for sample in samples.values())
        ]
        rows.append([name, *cells, verdict(f"within {FLAT_MB} MB", is_flat)])
    print_table([f"{title}: MB / files / threads", *samples, "Target"], rows)


def measure_look_back(framework: str, steps: int) -> None:
    samples, done = {}, 0
    with stepping(framework, LOOK_BACK) as (process, folder):
        for count in (steps // 100, steps // 10, steps):
            us_a_step(process, count - done)
            samples[f"{count:,} steps"], done = footprints(process.pid), count
        # It would also be flat if it kept nothing.
        assert "none lost" in processes.run([TFPROF, "capture", "--last=20"], folder).stdout
    print_growth(f"Look-back on {framework}", samples)


def measure_captures(count: int) -> None:
    samples = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        live.running(Path(folder), "steps: none", "--torch") as job,
    ):
        job.reach(10)
        for number in range(1, count + 1):
            assert job.capture("--next=5").summary["complete"]
            if number in (1, count // 10, count):
                samples[f"After {number}"] = footprints(job.process.pid)
        job.stop()
    print_growth("Captures in a row", samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=30)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--frameworks", nargs="+", default=["fit", "tensorflow", "torch", "jax"])
    parser.add_argument("--steps", type=int, default=100_000, help="of the first framework")
    parser.add_argument("--captures", type=int, default=100)
    options = parser.parse_args()
    heading = ["us a step", "Without tfprof", "Always on adds", "Target", "A window adds"]
    heading += ["Look-back adds", "Step with look-back / in a window", "Target"]
    print_table(
        heading, [step_row(each, options.blocks, options.rounds) for each in options.frameworks]
    )
    measure_look_back(options.frameworks[0], options.steps)
    measure_captures(options.captures)


if __name__ == "__main__":
    main()
