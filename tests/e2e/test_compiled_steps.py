"""Steps that torch.compile has inlined into a graph, where no function of theirs is called."""

import pytest

from tests.support import jobs, profiles
from tests.support.paths import TRAINING_PYTHON, WORKLOADS
from tests.support.tiers import long

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("style", "config", "found_by"),
    [
        ("own_optimizer", "", "optimizer"),
        long("own_optimizer_now_and_then", "", "optimizer"),
        long("two_optimizers", "", "optimizer"),
        ("mark_in_the_graph", "", "tfprof.step"),
        long("mark_between_breaks", "", "tfprof.step"),
        ("inlined_function", "step_function: __main__:update", "step_function __main__:update"),
    ],
)
@pytest.mark.parametrize("release", ["pinned", long("older")])
def test_each_is_counted_once(request, tmp_path, release, style, config, found_by):
    python = TRAINING_PYTHON if release == "pinned" else request.getfixturevalue("conda_python")
    jobs.profile(tmp_path, [python, WORKLOADS / "torch_compiled.py", style], config)
    run = profiles.only_run(tmp_path / "logs")
    jobs.assert_steps_are_the_scripts(run, 10, 20)
    assert run.summary["ranks"][0]["steps_found_by"] == found_by
