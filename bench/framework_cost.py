"""What a window costs beside each framework's own profiler: python -m bench.framework_cost"""

import argparse
import json
import math
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench.framework_workload import WARM_UP_STEPS
from bench.tables import print_table, verdict
from tests.support import processes
from tests.support.paths import AGENT, ROOT

# The peer, its framework, whether it records more than tfprof needs to, our level, and the target.
PEERS = (
    ("TensorFlow", "tensorflow", False, 2, 0.7),
    ("TensorFlow, and tfprof at level 1", "tensorflow", False, 1, 0.7),
    ("PyTorch", "torch", False, 2, 0.5),
    ("PyTorch, with memory", "torch", True, 2, 0.5),
    ("PyTorch, and tfprof at level 1", "torch", False, 1, 0.15),
    ("JAX", "jax", True, 2, 0.7),
    ("JAX, without Python calls", "jax", False, 2, 0.7),
)
KINDS = ("own", "tfprof")
ROUND = ["off", "own", "off", "tfprof"]


def measure(
    framework: str, steps: int, blocks: list[str], more: bool = False, level: int = 2
) -> list[Any]:
    """The first block warms up, and is left out."""
    blocks = ["off", *blocks]
    places = (i for i, block in enumerate(blocks) if block == "tfprof")
    starts = [i * (WARM_UP_STEPS + steps) + WARM_UP_STEPS + 1 for i in places]
    config = {
        "steps": [f"{first}-{first + steps - 1}" for first in starts],
        "script_profiler": "keep",
        "host_tracer_level": level,
    }
    workload = ["-m", "bench.framework_workload", framework, steps, *blocks, *["--more"] * more]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tfprof.yaml").write_text(json.dumps(config))
        prefix = [AGENT] if starts else []
        result = processes.run([*prefix, sys.executable, *workload], folder, {"PYTHONPATH": ROOT})
        for file in Path(folder).rglob("summary.json"):
            summary = json.loads(file.read_text())
            assert summary["complete"], summary["warnings"]
    return list(json.loads(result.stdout)[1:])


def mean_added_us(blocks: list[Any], kind: str) -> float:
    """The median, of each block's mean step over that of the blocks on either side."""
    us = [each["step_seconds"] * 1e6 for each in blocks]
    places = (i for i, each in enumerate(blocks) if each["block"] == kind)
    return float(statistics.median(us[i] - (us[i - 1] + us[i + 1]) / 2 for i in places))


def undisturbed_us(blocks: list[Any], kind: str, key: str) -> float:
    """Others on the machine only add time, so this takes the lowest tenth of all stretches."""
    seconds = sorted(stretch for each in blocks if each["block"] == kind for stretch in each[key])
    return float(seconds[len(seconds) // 10] * 1e6)


def median_us(blocks: list[Any], kind: str, key: str) -> float:
    return float(statistics.median(each[key] * 1e6 for each in blocks if each["block"] == kind))


def ratio(own: float, ours: float) -> float:
    return ours / own if own > 0 else math.inf


def comparison(blocks: list[Any], key: str, target: float) -> list[str]:
    """The even and the odd rounds are also taken by themselves, to show how sure a figure is."""
    parts = [
        blocks,
        *([b for i, b in enumerate(blocks) if i // len(ROUND) % 2 == half] for half in (0, 1)),
    ]
    parts = [part for part in parts if len(part) >= len(ROUND)]
    own, ours = (
        [undisturbed_us(part, kind, key) - undisturbed_us(part, "off", key) for part in parts]
        for kind in KINDS
    )
    share = ratio(own[0], ours[0])
    return [
        f"{undisturbed_us(blocks, 'off', key):,.0f}",
        *(f"{us[0]:,.0f} ({min(us):,.0f} to {max(us):,.0f})" for us in (own, ours)),
        f"{share:.2f}",
        verdict(f"at most {target:g}", share <= target),
    ]


def whole_cost(blocks: list[Any], steps: int) -> list[str]:
    """A framework's profiler converts its events at the end, and tfprof's helpers as they come."""
    stalls = [median_us(blocks, kind, "stop_seconds") for kind in KINDS]
    totals = [
        stall + steps * mean_added_us(blocks, kind)
        for kind, stall in zip(KINDS, stalls, strict=True)
    ]
    return [
        *(" / ".join(f"{us / 1e3:,.1f}" for us in each) for each in (stalls, totals)),
        f"{ratio(*totals):.2f}",
        f"{median_us(blocks, 'tfprof', 'helpers_seconds'):,.0f}",
    ]


def print_costs(results: list[tuple[str, list[Any], float]], steps: int) -> None:
    columns = ["Unprofiled", "Own profiler adds", "tfprof adds", "Ratio", "Target"]
    for title, key in (
        ("Wall time, us a step", "wall"),
        ("CPU time of the job's threads, us a step", "cpu"),
    ):
        rows = ([name, *comparison(blocks, key, target)] for name, blocks, target in results)
        print_table([title, *columns], rows)
    print_table(
        [
            f"A window of {steps:,} steps",
            "Stall at the end, ms: own / tfprof",
            "Delay in all, ms: own / tfprof",
            "Ratio",
            "tfprof's other threads, us of CPU time a step",
        ],
        ([name, *whole_cost(blocks, steps)] for name, blocks, _ in results),
    )


def memory_row(framework: str, steps: int) -> list[str]:
    own, short, long = (
        measure(framework, length, [block], more=framework == "jax")[0]["growth_bytes"] / 1e6
        for block, length in (("own", steps), ("tfprof", steps), ("tfprof", 10 * steps))
    )
    sizes = (f"{size:,.1f}" for size in (own, short, long))
    return [framework, *sizes, verdict("at most 10 MB more", long - short <= 10)]


def print_memory(frameworks: list[str], steps: int) -> None:
    lengths = [f"tfprof, {length:,} steps" for length in (steps, 10 * steps)]
    print_table(
        ["Training process grows by, MB", f"Own profiler, {steps:,} steps", *lengths, "Target"],
        (memory_row(framework, steps) for framework in frameworks),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200, help="in each block")
    parser.add_argument("--rounds", type=int, default=45)
    parser.add_argument("--frameworks", nargs="+", default=["tensorflow", "torch", "jax"])
    parser.add_argument("--no-memory", action="store_true", help="leaves the last table out")
    parser.add_argument(
        "--brief", action="store_true", help="has each framework's profiler only with its defaults"
    )
    options = parser.parse_args()
    steps, blocks = options.steps, [*ROUND * options.rounds, "off"]
    results = [
        (name, measure(framework, steps, blocks, more, level), target)
        for name, framework, more, level, target in PEERS
        if framework in options.frameworks and not (options.brief and more != (framework == "jax"))
    ]
    print_costs(results, steps)
    if not options.no_memory:
        print_memory(options.frameworks, 5 * steps)


if __name__ == "__main__":
    main()
