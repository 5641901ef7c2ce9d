"""Blame and predicted gains in parallel jobs: python -m bench.parallel [LAYOUT...]. Needs root."""

import argparse
import shutil
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.tables import print_table
from tests.support import cluster as clusters
from tests.support import parallel


@dataclass
class Outcome:
    layout: str
    is_healthy: bool
    is_right: bool
    replay_error: float | None
    # How far the predicted gain is from the measured one, as a share of the latter.
    gain_error: float | None = None


def judge(layout: str, window: Any, windows: dict[bool, dict[str, Any]]) -> Outcome:
    replay_error = window.summary["analysis"]["replay_error"]
    found = [
        f"{each['kind']}{each['ranks']} {each['phase']} {each['seconds_lost_per_step'] * 1e3:.0f}"
        for each in window.findings
    ]
    is_healthy = not window.scenario.answers
    outcome = Outcome(layout, is_healthy, False, replay_error)
    measured = ""
    if is_healthy:
        outcome.is_right = not parallel.BLAMES & {each["kind"] for each in window.findings}
    elif answer := window.answer_on_top():
        outcome.is_right = True
        gain = window.true_seconds - windows[answer.keeps_slow_node][answer.without].true_seconds
        measured = f"gained {gain * 1e3:.0f}"
        if window.findings[0]["predicted"]:
            outcome.gain_error = abs(window.findings[0]["seconds_lost_per_step"] / gain - 1)
            measured += f" ({outcome.gain_error:.1%})"
    print(
        f"{layout:14}{window.scenario.name:22}{window.true_seconds * 1e3:5.0f} ms  replay",
        "-" if replay_error is None else f"{replay_error:.2%}",
        f" {'ok' if outcome.is_right else 'MISS'}  {measured}  [{'; '.join(found)}]",
        flush=True,
    )
    return outcome


def try_layout(
    cluster: Any, layout: str, turn: int, keep: Path | None, config: str
) -> list[Outcome]:
    windows: dict[bool, dict[str, Any]] = {}
    # A fast network leaves the reductions by hand nothing to hide.
    placements = [True] if layout == "by_hand" else [False]
    for has_slow_node in placements + [True] * (layout in parallel.WITH_LIKE_LINKS):
        with tempfile.TemporaryDirectory() as folder:
            windows[has_slow_node] = parallel.run(
                cluster,
                Path(folder),
                layout,
                parallel.scenarios(layout, turn, has_slow_node),
                parallel.NODES_WITH_SLOW if has_slow_node else parallel.GOOD_NODES,
                config=config,
            )
            if keep:
                name = f"{layout}-{turn}{'-slow' * has_slow_node}"
                shutil.copytree(folder, keep / name, dirs_exist_ok=True)
    return [
        judge(layout, window, windows)
        for has_slow_node, by_name in windows.items()
        for window in by_name.values()
        if window.scenario.answers or not has_slow_node
    ]


def row(title: str, outcomes: list[Outcome]) -> list[str]:
    def right(is_healthy: bool) -> str:
        results = [each.is_right for each in outcomes if each.is_healthy == is_healthy]
        return f"{sum(results)} of {len(results)}"

    def median_and_worst(errors: list[float | None], style: str) -> list[str]:
        known = [error for error in errors if error is not None]
        return [format(of(known), style) if known else "" for of in (statistics.median, max)]

    return [
        title,
        right(False),
        right(True),
        *median_and_worst([each.gain_error for each in outcomes], ".1%"),
        *median_and_worst([each.replay_error for each in outcomes], ".2%"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layouts", nargs="*", help=f"of {', '.join(parallel.LAYOUTS)}")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for the runs and their logs")
    parser.add_argument("--light", action="store_true", help="with `host_tracer_level: 1`")
    options = parser.parse_args()
    if unknown := set(options.layouts) - set(parallel.LAYOUTS):
        parser.error(f"there is no layout {', '.join(unknown)}")
    layouts = options.layouts or parallel.LAYOUTS
    config = "host_tracer_level: 1" if options.light else ""
    outcomes = []
    with clusters.running_cluster(5) as cluster:
        cluster.slow_down(parallel.SLOW_NODE, parallel.DELAY_MS, parallel.DELAY_MS)
        for number in range(options.rounds):
            for layout in layouts:
                turn = parallel.LAYOUTS.index(layout) + number
                outcomes += try_layout(cluster, layout, turn, options.keep, config)
    print()
    headings = ["Layout", "Cause on top", "Healthy, no blame", "Gain off by: median", "Worst"]
    rows = [row(name, [each for each in outcomes if each.layout == name]) for name in layouts]
    print_table([*headings, "Replay error: median", "Worst"], [*rows, row("All", outcomes)])


if __name__ == "__main__":
    main()
