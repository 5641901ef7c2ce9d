"""Many ranks, played by the load generator: python -m bench.scale"""

import argparse
import tempfile
from pathlib import Path

from bench import load
from bench.tables import print_table, verdict

# The ranks, and the aggregators.
Shape = tuple[int, int]
Pairs = dict[str, tuple[Shape, Shape]]


def print_jobs(jobs: dict[Shape, load.Figures]) -> None:
    (first_ranks, _), first = next(iter(jobs.items()))
    rows = []
    for (ranks, aggregators), job in jobs.items():
        growth = (job["seconds"] / ranks) / (first["seconds"] / first_ranks)
        is_met = job["lost"] == 0 and job["peak_bytes"] < 1e9 and growth <= 1.25
        rows.append(
            [
                f"{ranks:,} / {ranks // load.RANKS_PER_HOST} / {aggregators}",
                f"{job['events'] / 1e6:,.1f}",
                f"{job['lost']:,.0f}",
                f"{job['join_seconds']:.2f} / {job['ingest_seconds']:.2f} / {job['seconds']:.1f}",
                f"{growth:.2f}",
                f"{job['cpu_seconds']:.2f} / {job['peak_bytes'] / 1e6:,.0f}",
                f"{job['page_bytes'] / 1e6:.1f}",
                verdict("no loss, 1 GB, linear", is_met),
            ]
        )
    heading = ["Ranks / hosts / aggregators", "Events, millions", "Lost"]
    heading += ["Joining / ingest / all, s", "Time a rank, to the first row's"]
    print_table([*heading, "The lead's CPU s / peak MB", "report.html, MB", "Target"], rows)


def print_cost_of_a_rank(jobs: dict[Shape, load.Figures], pairs: Pairs) -> None:
    """What the lead needs for each rank by which the larger job of a pair exceeds the smaller."""
    rows = []
    for label, (small, large) in pairs.items():
        ms, kilobytes = (
            (jobs[large][figure] - jobs[small][figure]) / (large[0] - small[0]) / unit
            for figure, unit in [("cpu_seconds", 1e-3), ("peak_bytes", 1e3)]
        )
        targets = [verdict("at most 0.32", ms <= 0.32), verdict("at most 11", kilobytes <= 11)]
        targets = targets if small[1] > 1 else ["", ""]
        rows.append([label, f"{ms:.2f}", targets[0], f"{kilobytes:.1f}", targets[1]])
    print_table(["For one more rank", "CPU time, ms", "Target", "Memory, kB", "Target"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--ranks", type=int, nargs="+", default=[1024, 2048])
    parser.add_argument("--aggregators", type=int, default=16)
    parser.add_argument("--no-lone", action="store_true", help="leave out the lone aggregator")
    options = parser.parse_args()
    few, many, count = min(options.ranks), max(options.ranks), options.aggregators
    pairs: Pairs = {} if options.no_lone else {"A lone aggregator": ((few, 1), (many, 1))}
    pairs[f"The lead of {count}"] = (few, count), (many, count)
    # As a real job grows, it gets more relays, and the lead gets no more agents of its own.
    pairs["The lead, with more relays"] = (few, count), (many, count * many // few)
    shapes = dict.fromkeys(shape for pair in pairs.values() for shape in pair)
    with tempfile.TemporaryDirectory() as folder:
        recording = load.record(Path(folder), options.steps)
        jobs = {shape: load.play(recording, *shape) for shape in shapes}
    print_jobs(jobs)
    if many > few:
        print_cost_of_a_rank(jobs, pairs)


if __name__ == "__main__":
    main()
