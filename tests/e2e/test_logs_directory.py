"""The logs directory is the script's: it does there what it likes, and still gets its profile."""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import faults, live, processes, profiles
from tests.support.paths import AGENT, ROOT, TFPROF

STEPS = list(range(10, 21))

SCRIPT = """
import glob, os, shutil, subprocess, sys, time, tfprof
logs = sys.argv[1]
parent = os.path.dirname(logs)

def wait(condition):
    while not condition():
        time.sleep(0.01)

def said(text):
    return text in open("log").read()

def train(steps):
    for _ in range(steps):
        time.sleep(0.001)
        tfprof.step()

def await_job():
    wait(lambda: glob.glob(".tfprof-*/contact") or glob.glob(parent + "/.tfprof-*/contact"))

def publish():
    train(25)
    wait(lambda: said("the run is in"))
"""

CASES = {
    "makes": "await_job(); assert not os.path.exists(parent); os.makedirs(logs); train(25)",
    "resumes": "await_job(); train(9); assert not os.path.exists(parent); train(16)",
    "removes first": "os.makedirs(logs); await_job(); shutil.rmtree(parent); train(25)",
    "removes the run": "publish(); shutil.rmtree(logs); train(5); os.mkdir(logs)",
    "removes the parent": "publish(); shutil.rmtree(parent)",
    "removes a file": "publish(); os.remove(*glob.glob(logs + '/plugins/*/*/*.pb'))",
    "renames": "publish(); os.rename(logs, 'old')",
    "locks first": "os.makedirs(logs, 0o500); train(25); wait(lambda: said('could not be'))",
    "locks last": "publish(); shutil.rmtree(logs + '/plugins'); os.chmod(logs, 0o500)",
    "opens all": "await_job(); subprocess.run('chmod -R a+rX .', shell=True); train(25)",
}


def run_script(folder, logs, lines):
    command = [*faults.BOUND_BY_MODES, AGENT, "--logdir", logs, sys.executable, "-c"]
    with (folder / "log").open("w") as log:
        result = processes.run([*command, SCRIPT + lines, logs], folder, status=None, stderr=log)
    said = (folder / "log").read_text()
    assert result.returncode == 0, said
    run = profiles.only_run(folder / logs)
    assert run.step_numbers() == STEPS, said
    assert run.summary["complete"], said
    assert not list(folder.rglob(".tfprof*"))
    assert not list(folder.glob("results/**/.made-by-tfprof"))
    assert list((folder / logs).glob("step_times/*/*"))
    return said


@pytest.mark.parametrize("case", CASES)
def test_a_script_does_as_it_likes_with_its_log_folder(tmp_path, case):
    said = run_script(tmp_path, "results/logs", CASES[case])
    assert ("put back 1 run" in said) == CASES[case].startswith("publish()")
    if case.startswith("locks"):
        assert (tmp_path / "results/logs").stat().st_mode & 0o777 == 0o500


@pytest.mark.parametrize(
    "lines",
    [
        "shutil.rmtree(parent, ignore_errors=True); train(25)",
        "await_job(); shutil.rmtree(parent); os.mkdir(parent); train(25)",
        "train(15); wait(lambda: glob.glob(parent + '/.*/w*/*.host.*')); {}; train(10)",
    ],
    ids=["at once", "at the start", "in the window"],
)
@pytest.mark.parametrize("removal", ["shutil.rmtree(parent)", "os.rename(parent, parent + '2')"])
def test_a_script_removes_the_parent_that_holds_the_jobs_own_folder(tmp_path, lines, removal):
    for name in ("work", "results"):
        (tmp_path / name).mkdir()
    lines = lines.replace("shutil.rmtree(parent);", "{};").format(removal)
    run_script(tmp_path / "work", tmp_path / "results/logs", lines)
    assert not list(tmp_path.rglob(".tfprof*"))


@pytest.mark.parametrize(
    "lines",
    [
        "os.makedirs(logs)",
        "os.mkdir(parent); os.mkdir(os.fsencode(logs) + b'/')",
        "import pathlib; pathlib.Path(logs).mkdir(parents=True)",
        "os.chdir('/'); os.makedirs(os.path.join(os.environ['OLD'], logs))",
        "os.mkdir('results2'); shutil.copytree('results2', logs)",
        "os.makedirs(logs, 0o700); assert os.stat(logs).st_mode & 0o777 == 0o700",
        "os.umask(0o077); os.mkdir(path=logs); assert os.stat(logs).st_mode & 0o777 == 0o700",
        "os.mkdir(bytearray(logs, 'ascii'))",
        "os.mkdir('logs', dir_fd=os.open(parent, os.O_RDONLY))",
        "import pickle; pickle.loads(pickle.dumps(os.mkdir))(logs)",
    ],
)
def test_a_script_makes_its_log_folder_after_a_run_is_there(tmp_path, lines):
    run_script(tmp_path, "results/logs", f"os.environ['OLD'] = os.getcwd(); publish(); {lines}")


IS_REFUSED = """
def is_refused(path):
    try:
        os.mkdir(path, 0o700)
    except FileExistsError as error:
        return error.filename == path
"""


def test_a_folder_that_tfprof_has_not_made_cannot_be_made_again(tmp_path):
    (tmp_path / "results/logs").mkdir(parents=True)
    mode = (tmp_path / "results/logs").stat().st_mode
    lines = "publish(); assert all(map(is_refused, [logs, parent, '.', 'log']))"
    run_script(tmp_path, "results/logs", IS_REFUSED + lines)
    assert (tmp_path / "results/logs").stat().st_mode == mode


def test_a_log_folder_that_was_put_aside_cannot_be_made_again(tmp_path):
    lines = """
publish()
shutil.copytree(logs, "copy")
os.rename(logs, "old")
assert is_refused("copy") and is_refused("old")
"""
    run_script(tmp_path, "results/logs", IS_REFUSED + lines)


def test_only_one_of_several_processes_gets_to_make_the_log_folder(tmp_path):
    lines = """
import multiprocessing
publish()
os.symlink(logs, "link")
assert is_refused("link")
with multiprocessing.get_context("fork").Pool(4) as pool:
    assert pool.map(is_refused, [logs] * 8, 1).count(True) == 7
"""
    run_script(tmp_path, "results/logs", IS_REFUSED + lines)


def test_a_signal_handlers_timeout_gets_through_a_claim_of_the_log_folder(tmp_path):
    lines = """
import signal
def time_out(*_):
    raise TimeoutError
publish()
signal.signal(signal.SIGALRM, time_out)
alarms = [signal.SIGALRM]
sys.addaudithook(lambda event, _: event == "open" and alarms and signal.raise_signal(alarms.pop()))
try:
    os.mkdir(logs)
    sys.exit("the timeout was lost")
except TimeoutError:
    os.mkdir(logs)
"""
    run_script(tmp_path, "results/logs", lines)


def test_making_a_folder_calls_none_of_the_scripts_mocks(tmp_path):
    lines = """
from unittest import mock
names = dict.fromkeys(["getcwd", "stat", "lstat", "open", "path"], mock.DEFAULT)
with mock.patch.multiple(os, **names) as mocks:
    assert is_refused(".")
assert not any(each.mock_calls for each in mocks.values())
"""
    processes.run([AGENT, sys.executable, "-c", "import os" + IS_REFUSED + lines], tmp_path)


def test_a_script_makes_its_log_folder_a_link_to_another_disk(tmp_path):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        assert Path(other).stat().st_dev != tmp_path.stat().st_dev
        run_script(tmp_path, "logs", f"await_job(); os.symlink('{other}/real', logs); train(25)")
        assert os.listdir(other) == ["real"]


def test_a_checkout_is_still_clean_while_the_job_runs(tmp_path):
    processes.run(["git", "init", "--quiet"], tmp_path)
    lines = "await_job(); subprocess.run(['git', 'status', '--porcelain'], check=True)"
    result = processes.run([AGENT, sys.executable, "-c", SCRIPT + lines, "logs"], tmp_path)
    assert result.stdout == ""


def test_a_job_without_steps_leaves_nothing(tmp_path):
    processes.run([AGENT, "--logdir=results/logs", "true"], tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("is_mount_point", [False, True])
def test_an_archive_of_the_logs_has_no_keys(tmp_path, is_mount_point):
    if is_mount_point and os.geteuid() != 0:
        processes.missing("a mount needs root")
    (tmp_path / "logs").mkdir()
    mount = ["unshare", "-m", "sh", "-c", 'mount --bind logs logs && exec "$@"', "sh"]
    with live.running(tmp_path, "steps: [1-2, 3-99999]", launcher=mount * is_mount_point) as job:
        job.wait_for(lambda: profiles.run_folders(job.logs), "a run")
        job.order("hold")
        assert json.loads(job.tfprof("status", "logs", "--json").stdout)["ranks"]
        (contact,) = tmp_path.rglob("contact")
        assert not contact.is_relative_to(job.logs)
        assert is_mount_point or not list(job.logs.rglob(".*"))
        (tmp_path / "go").touch()
        job.stop()
    assert not contact.parent.exists()


def test_journals_of_release_0_1_are_recovered(tmp_path):
    """Two ranks of counted_job.py, killed after step 30. The aggregator had stopped after 15."""
    tarball = ROOT / "tests/fixtures/release-0.1/killed-job.tar.gz"
    processes.run(["tar", "--no-same-owner", "-xf", tarball], tmp_path)
    (job_folder,) = tmp_path.glob("logs/.tfprof/*")
    job_folder.chmod(0o700)
    assert list(job_folder.glob("*.spool"))
    assert "recovered 1 run" in processes.run([TFPROF, "recover", "logs"], tmp_path).stderr
    books = faults.Books(tmp_path / "logs")
    for rank in (0, 1):
        assert books.steps[rank] == list(range(1, 31))
        assert (books.written[rank], books.lost[rank]) == (30 * 21, 0)
    assert not job_folder.parent.exists()


def test_a_job_that_fails_before_its_window_leaves_no_logs(tmp_path):
    """Its next try would take them for a sign that it can resume."""
    script = "import tfprof\nfor _ in range(5): tfprof.step()\nraise SystemExit(3)"
    processes.run([AGENT, sys.executable, "-c", script], tmp_path, status=3)
    assert list(tmp_path.iterdir()) == []
