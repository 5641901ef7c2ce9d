"""Runs the commands of the tutorial and of the page on Slurm, as the pages have them."""

import os
import re

import pytest

from tests.support import manual, processes, profiles
from tests.support.paths import AGENT, ROOT, STEPPER

# A checkout's programs, as after `scripts/setup`.
ENVIRONMENT = {"PATH": f"{AGENT.parent}:{ROOT}/.venv/bin:/usr/bin:/bin"}
AWAIT_THE_JOB = "while [[ $(squeue --noheader) ]]; do sleep 0.2; done\n"
CLICKS = (ROOT / "examples" / "tutorial" / "clicks.py").read_text()
(SLOW_LINE,) = (n for n, line in enumerate(CLICKS.splitlines(), 1) if "wins = " in line)


def shell(*blocks):
    """One shell for all, so that a `cd` or a variable lasts. It stops at the first failure."""
    return ["bash", "-euo", "pipefail", "-c", "".join(blocks)]


def tutorial_commands(with_slurm):
    """Of the two forms in which the page starts a job, this takes one."""
    for blocks in manual.commands("tutorial.md").values():
        for block in blocks:
            if block.startswith("sbatch "):
                yield block + AWAIT_THE_JOB if with_slurm else ""
            elif "torchrun" not in block or not with_slurm:
                yield block


def assert_the_tutorial_came_true(folder, output, hosts):
    """Load stretches every time here, so only times of one and the same job are compared."""
    before, after = (profiles.only_run(folder / "logs" / name) for name in ("before", "after"))
    assert len(before.files) == len(after.files) == hosts
    finding = before.summary["findings"][0]
    assert (finding["kind"], finding["rank"]) == ("straggler", 0), output
    source = finding["source"]
    assert (os.path.basename(source["file"]), source["line"]) == ("clicks.py", SLOW_LINE)
    assert re.search(rf"^tfprof: .*clicks\.py:{SLOW_LINE}\b.*wins = sum", output, re.MULTILINE)

    # If the second job is held up on a neighbouring line, the slow one seems to have moved there.
    assert re.search(r"faster .*auc \(clicks\.py:\d+\)", output), output
    slow, fixed = (
        run.summary["ranks"][0]["breakdown"]["python_seconds"] for run in (before, after)
    )
    assert finding["seconds_lost_per_step"] == pytest.approx(slow - fixed, rel=0.5)

    printed = [
        re.findall(r"step \d+: loss [\d.]+, AUC [\d.]+", (folder / name).read_text())
        for name in ("before.log", "after.log")
    ]
    assert len(printed[0]) == 25
    assert printed[0] == printed[1]


def test_the_tutorial_on_two_nodes(own_cluster, tmp_path):
    command = own_cluster.on("head", *shell(*tutorial_commands(with_slurm=True)))
    output = processes.run(command, tmp_path, ENVIRONMENT).stdout
    assert_the_tutorial_came_true(tmp_path / "tutorial", output, hosts=2)


@pytest.mark.slow
@pytest.mark.long
def test_the_tutorial_on_one_machine(tmp_path):
    command = shell(*tutorial_commands(with_slurm=False))
    output = processes.run(command, tmp_path, ENVIRONMENT).stdout
    assert_the_tutorial_came_true(tmp_path / "tutorial", output, hosts=1)


def test_the_tutorial_quotes_its_example():
    page = (manual.DOCS / "tutorial.md").read_text()
    (function,) = manual.blocks(page, "python")
    (last_line,) = manual.blocks(page, "bash")
    assert function in CLICKS
    assert (ROOT / "examples" / "tutorial" / "job.sbatch").read_text().endswith(last_line)
    assert f"line {SLOW_LINE} of `clicks.py`" in page
    assert f"clicks.py:{SLOW_LINE}" in page


def test_slurm_md_has_no_commands_but_those_that_are_run_below():
    assert {name: len(blocks) for name, blocks in manual.commands("slurm.md").items()} == {
        "1. Check": 3,
        "2. Submit": 1,
        "3. Read the answer": 2,
        "4. Open it on your laptop": 1,
        "In an interactive shell": 1,
    }


def test_from_the_login_node_to_the_report(own_cluster, tmp_path):
    page = manual.commands("slurm.md")
    # The Keras example is slow to start, and cannot be held while `status` looks at it.
    own_script = f"import sys\nsys.argv.append('--hold-at=22')\n{STEPPER[1].read_text()}"
    (tmp_path / "own.py").write_text(own_script)
    status, report = page["3. Read the answer"]
    script = shell(
        *page["1. Check"],
        "mv train.py example.py; mv own.py train.py\n",
        *page["2. Submit"],
        'until ls "logs/$job"/plugins/profile/*/ 2>/dev/null; do sleep 0.2; done\n',
        'until grep -q ^tfprof: "slurm-$job.out"; do sleep 0.2; done\n',
        f"{{ {status}}} >status.txt\n",
        report,
        "touch go\n",
        AWAIT_THE_JOB,
        'mkdir laptop; cp "logs-$job.tar.gz" laptop; cd laptop\n',
        *page["4. Open it on your laptop"],
    )
    output = processes.run(own_cluster.on("head", *script), tmp_path, ENVIRONMENT).stdout
    assert (tmp_path / "example.py").read_text() == (ROOT / "examples" / "train.py").read_text()
    listed = re.findall(r"^ *(\d) .*node\d", (tmp_path / "status.txt").read_text(), re.MULTILINE)
    assert listed == ["0", "1", "2", "3"]
    (unpacked,) = (path for path in (tmp_path / "laptop").iterdir() if path.is_dir())
    run = profiles.only_run(unpacked)
    assert [rank["steps"] for rank in run.summary["ranks"]] == [11] * 4
    assert output.endswith(f"{run.folder.relative_to(unpacked.parent)}/report.html\n")


def test_the_commands_for_an_interactive_shell(own_cluster, tmp_path):
    (tmp_path / "train.py").write_text(STEPPER[1].read_text())
    (block,) = manual.commands("slurm.md")["In an interactive shell"]
    # The braces make the shell read all lines first. srun would take the later ones for its tasks.
    typed = f"set -e; {{\n{block}exit\n}} >log 2>&1\n"
    command = own_cluster.srun("--pty", "bash", "--norc", nodes=1, per_node=4)
    keyboard, terminal = os.openpty()
    # srun disregards --pty unless its output goes to a terminal too.
    streams = {"stdin": terminal, "stdout": terminal}
    with processes.started(command, tmp_path, {**ENVIRONMENT, "HISTFILE": ""}, **streams) as srun:
        os.write(keyboard, typed.encode())
        status = processes.finish(srun, None).returncode
    os.close(keyboard)
    os.close(terminal)
    assert status == 0, (tmp_path / "log").read_text()
    runs = [profiles.only_run(tmp_path / "logs" / name) for name in ("one", "four")]
    assert [len(run.summary["ranks"]) for run in runs] == [1, 4]
    assert all(run.summary["complete"] for run in runs), (tmp_path / "log").read_text()
