"""Tarballs that hold a job's journals in place of its run."""

import json
import shutil
import tarfile

import pytest

from tests.support import processes, profiles
from tests.support.paths import AGENT, STEPPER, TFPROF

KEY = b"the job's key"


@pytest.fixture
def job_folder(tmp_path):
    """Of a job that has ended, and could not publish, as a file is in the way."""
    (tmp_path / "project/logs").mkdir(parents=True)
    (tmp_path / "project/logs/plugins").touch()
    processes.run([AGENT, *STEPPER], tmp_path / "project")
    (journal,) = tmp_path.rglob("job.journal")
    for name in ("contact", "contact.123.tmp"):
        journal.with_name(name).write_bytes(KEY)
    return journal.parent


def assert_report_has_the_run(tarball):
    scratch = tarball.with_name("scratch")
    scratch.mkdir()
    result = processes.run([TFPROF, "report", tarball, "--json"], scratch, {"TMPDIR": scratch})
    summary = json.loads(result.stdout)
    assert (summary["steps"], summary["complete"]) == ({"first": 10, "last": 20}, True)
    assert f"that a killed job left in {tarball}" in result.stderr
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("layout", ["as the job left it", "inside the logs"])
def test_report_uses_the_journals_in_a_plain_tarball(job_folder, tmp_path, layout):
    project = tmp_path / "project"
    (project / "logs/plugins").unlink()
    shutil.rmtree(job_folder / "window-1/ready")
    if layout == "inside the logs":
        (project / "logs/.tfprof").mkdir(exist_ok=True)
        job_folder.rename(project / "logs/.tfprof/job")
    packed = "logs" if layout == "inside the logs" else "."
    processes.run(["tar", "--mode=a+rX", "-zcf", "../x.tar.gz", packed], project)
    before = sorted(project.rglob("*"))
    assert_report_has_the_run(tmp_path / "x.tar.gz")
    assert sorted(project.rglob("*")) == before


def test_pack_takes_journals_that_it_cannot_publish_but_no_keys(job_folder, tmp_path):
    (tmp_path / "private").write_bytes(KEY)
    (job_folder / "window-1/link").symlink_to(tmp_path / "private")
    result = processes.run([TFPROF, "pack", "project/logs"], tmp_path)
    assert "packed 0 runs and the journals of 1 job" in result.stderr
    assert (job_folder / "job.journal").exists()
    with tarfile.open(tmp_path / "logs.tar.gz") as tarball:
        assert not any(KEY in tarball.extractfile(e).read() for e in tarball if e.isfile())
    assert_report_has_the_run(tmp_path / "logs.tar.gz")
    processes.run(["tar", "-zxf", "logs.tar.gz"], tmp_path)
    processes.run([TFPROF, "recover", "."], tmp_path / "logs")
    assert profiles.only_run(tmp_path / "logs").step_numbers() == list(range(10, 21))
