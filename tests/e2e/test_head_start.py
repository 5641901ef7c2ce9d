"""Work on a window while it is open changes nothing in its run."""

import shutil

from tests.support import jobs, processes, profiles
from tests.support.faults import COUNTED_JOB
from tests.support.paths import TFPROF


def test_a_long_window_gives_the_run_that_its_journal_gives(tmp_path):
    # With a file in the runs' place, the job builds its run and keeps its journal too.
    blocker = tmp_path / "logs" / "plugins"
    blocker.parent.mkdir()
    blocker.touch()
    jobs.profile(tmp_path, [*COUNTED_JOB, "--steps=200", "--pause=0.01"], "steps: 1-200")
    (built,) = tmp_path.glob(".tfprof-*/window-1/ready/*")
    live = profiles.Run(built)

    blocker.unlink()
    shutil.rmtree(built.parent)
    processes.run([TFPROF, "recover", "logs"], tmp_path)
    recovered = profiles.only_run(tmp_path / "logs")
    assert live.step_numbers() == list(range(1, 201))
    assert live.events == recovered.events
    # The curve of the whole job has gone on since the window.
    assert live.summary | {"step_times": []} == recovered.summary | {"step_times": []}
