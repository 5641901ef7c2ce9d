"""The pauses at a window's edges in Keras's fit, and the growth: python -m bench.window_edges"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from bench.tables import print_table, spread, verdict
from tests.support import processes
from tests.support.paths import AGENT, ROOT

FIRST_STEP = 101
TARGET_MS, TARGET_MB = 0.3, 10


def measure(source: str, steps: int, is_profiled: bool) -> tuple[float, ...]:
    """Returns the ms between steps: as usual, ahead of the window and after it; the last two as
    CPU time of the training thread; and MB.
    """
    last = FIRST_STEP + steps - 1
    command = [sys.executable, "-m", "bench.keras_edges", source, FIRST_STEP, last + 20]
    prefix = [AGENT, f"--steps={FIRST_STEP}-{last}"] if is_profiled else []
    with tempfile.TemporaryDirectory() as folder:
        figures = json.loads(
            processes.run([*prefix, *command], folder, {"PYTHONPATH": ROOT}).stdout
        )
        if is_profiled:
            (file,) = Path(folder).rglob("summary.json")
            assert json.loads(file.read_text())["complete"]
    wall, cpu = ([1e3 * each for each in figures[key]] for key in ("gaps", "cpu_gaps"))
    # A window's sources prepare a step ahead.
    edges = (
        edge for ms in (wall, cpu) for edge in (max(ms[FIRST_STEP - 2 : FIRST_STEP]), ms[last])
    )
    return statistics.median(wall[:FIRST_STEP]), *edges, figures["growth_bytes"] / 1e6


def rows(source: str, steps: int, rounds: int) -> list[list[str]]:
    plain = measure(source, steps, is_profiled=False)
    ours = list(zip(*(measure(source, steps, True) for _ in range(rounds)), strict=True))
    labels = ["a usual gap, ms", "opening, ms", "closing, ms"]
    labels += ["opening, ms of CPU time", "closing, ms of CPU time", "growth, MB"]
    return [
        [
            f"{source}: {label}",
            f"{without:.2f}",
            spread(values, ".2f"),
            verdict(f"at most {most}", statistics.median(values) <= most),
        ]
        for label, without, values, most in zip(
            labels, plain, ours, (*[TARGET_MS] * 5, TARGET_MB), strict=True
        )
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sources", nargs="+", default=["tf.data", "generator"])
    options = parser.parse_args()
    print_table(
        ["", "Without tfprof", "With", "Target"],
        [row for each in options.sources for row in rows(each, options.steps, options.rounds)],
    )


if __name__ == "__main__":
    main()
