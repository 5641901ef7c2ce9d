"""What look-back costs a transformer with steps of about 100 ms: python -m bench.live_look_back"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench.tables import certain, print_table, verdict
from tests.support import processes
from tests.support.paths import AGENT, ROOT, TFPROF

TARGET_PERCENT = 0.3
# What the twin gains in time is given as a share of such a step.
STEP_SECONDS = 0.1


def measure(level: int | None, arguments: list[Any]) -> tuple[list[Any], float]:
    """Returns the blocks, of which every other was recorded, and the events in a step."""
    config = "look_back: 20\nslow_step: off\n" + (f"host_tracer_level: {level}" if level else "")
    command = [AGENT, sys.executable, "-m", "bench.live_transformer", *arguments]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tfprof.yaml").write_text(config)
        with processes.started(command, folder, {"PYTHONPATH": ROOT}, stdin=-1) as process:
            blocks = json.loads(process.stdout.readline())
            # Recording nothing would be cheap too.
            processes.run([TFPROF, "capture", "--last=4"], folder)
            processes.finish(process)
        (file,) = Path(folder).rglob("summary.json")
        summary = json.loads(file.read_text())
    assert summary["analysis"]["layers"], summary
    return blocks, summary["ranks"][0]["events"] / 4


def undisturbed_seconds(blocks: list[Any]) -> float:
    """Others on the machine only add time, so this takes the lowest tenth of each part's times."""
    parts = zip(*(step for block in blocks for step in block["parts"]), strict=True)
    return float(sum(sorted(times)[len(times) // 10] for times in parts))


def added_to_twin(blocks: list[Any]) -> list[float]:
    """In percent: by all pairs of blocks, and by the even and the odd ones alone."""
    plain, recorded = blocks[:-1:2], blocks[1::2]
    return [
        100
        * (undisturbed_seconds(recorded[pairs]) - undisturbed_seconds(plain[pairs]))
        / STEP_SECONDS
        for pairs in (slice(None), slice(0, None, 2), slice(1, None, 2))
        if recorded[pairs]
    ]


def row(level: int | None, seconds: float, batch_size: int, is_twin: bool) -> list[str]:
    twin = ["--twin"] * is_twin
    blocks, events = measure(level, [seconds, batch_size, *twin])
    times = [each["step_seconds"] for each in blocks]
    if is_twin:
        added = added_to_twin(blocks)
        figure = f"{added[0]:.2f} ({min(added):.2f} to {max(added):.2f})"
    else:
        # Each recorded block is compared with those on either side.
        added = [
            200 * times[i] / (times[i - 1] + times[i + 1]) - 100
            for i in range(1, len(times) - 1, 2)
        ]
        figure = certain(added, ".2f")
    target = verdict(f"at most {TARGET_PERCENT}", added[0] <= TARGET_PERCENT)
    return [
        f"`host_tracer_level: {level}`" if level else "The default",
        "The twin's CPU time, of 100 ms" if is_twin else "The transformer's wall time",
        f"{statistics.median(times[::2]) * 1e3:.0f}",
        figure,
        target if is_twin and not level else "",
        f"{100 * statistics.fmean(each['helpers_share'] for each in blocks[1::2]):.2f}",
        f"{events:,.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seconds", type=float, default=60, help="of the twin, at the default level"
    )
    parser.add_argument("--batch-size", type=int, default=4, help="which sets a step's length")
    options = parser.parse_args()
    heading = ["Look-back", "Measured", "Step, ms", "Adds, %", "Target"]
    print_table(
        [*heading, "tfprof's threads, % of a core", "Events a step"],
        [
            row(None, options.seconds, options.batch_size, is_twin=True),
            row(None, options.seconds / 3, options.batch_size, is_twin=False),
            row(2, options.seconds / 6, options.batch_size, is_twin=True),
        ],
    )


if __name__ == "__main__":
    main()
