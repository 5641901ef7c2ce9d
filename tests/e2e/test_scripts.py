"""The demo, and each benchmark at a tiny size. No timing is asserted."""

import shlex
import sys
from pathlib import Path

import pytest

from tests.support import processes, profiles, viewer
from tests.support.paths import ROOT
from tests.support.tiers import long

pytestmark = pytest.mark.slow


def test_the_demo_says_where_its_profile_is(tmp_path):
    result = processes.run([ROOT / "scripts" / "demo", "my logs"], tmp_path)
    run = profiles.only_run(tmp_path / "my logs")
    assert f"The profile is in {run.folder}\n" in result.stdout
    (command,) = (line for line in result.stdout.splitlines() if "bin/tensorboard" in line)
    program, *arguments = shlex.split(command)
    assert Path(program).exists()
    assert arguments == ["--logdir", str(tmp_path / "my logs")]
    assert [rank["steps"] for rank in run.summary["ranks"]] == [11, 11]
    assert viewer.overview(run.files).steps == viewer.step_labels(range(10, 21))


# Its options, and what it must print.
BENCHMARKS = {
    "analysis_cost": ("--steps=20 --rounds=1", "| Peak memory, MB |"),
    "clock_error": (
        "--jobs=1 --nodes=4 --links asymmetry --idle-seconds=0.1",
        "| 3 of 3 | all within: met |",
    ),
    "findings": ("--jobs=1 --rounds=1 --frameworks torch --causes healthy", "| healthy | 1 |"),
    "framework_cost": ("--steps=5 --rounds=1 --frameworks jax", "| JAX, without Python calls |"),
    "gpu_launches": ("--launches=10 --rounds=1", "| Callbacks | 0.0 |"),
    "gpu_capture": ("--launches=1 --rounds=1", "| Records lost | 0.0 | 0.0 |"),
    "idle_cost": ("--seconds=0.2 --rounds=1 --frameworks fit jax", "| Exit, two nodes: ms |"),
    "large_job": ("--ranks=64 --aggregators=2", "| The only finding | straggler 45: met |"),
    "lines": ("--runs=1 --cases no_workers", "| torch | no_workers |"),
    "live_cost": (
        "--blocks=1 --rounds=1 --frameworks jax --steps=1000 --captures=2",
        "| Captures in a row",
    ),
    "live_look_back": ("--seconds=0.1 --batch-size=1", "| The default |"),
    "parallel": ("--rounds=1 ddp", "| All | 6 of 6 |"),
    "publishing": ("--steps=2000 --keras-steps 20 --rounds=1", "| Runs | 1 | "),
    "replay_cost": ("24x10", "| Yes |"),
    "scale": ("--steps=3 --ranks 64 --aggregators=2", "| 64 / 16 / 2 | 0.1 | 0 |"),
    "throughput": ("--steps=20 --rounds=1", "| Bytes an event on the wire |"),
    "window_cost": ("--steps=20 --rounds=1", "| Events lost |  | 0 |"),
    "window_edges": ("--steps=5 --rounds=1 --sources generator", "| generator: growth, MB |"),
}


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize(
    "name", ["large_job", *(long(name) for name in BENCHMARKS if name != "large_job")]
)
def test_a_benchmark_runs(name):
    options, expected = BENCHMARKS[name]
    output = processes.run([sys.executable, "-m", f"bench.{name}", *options.split()], ROOT).stdout
    assert expected in output
    assert "all within: MISSED" not in output
