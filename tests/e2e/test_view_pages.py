"""What `tfprof view` adds to TensorBoard: the first page, the capture, and its own environment."""

import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from werkzeug import Request

from tests.support import browser, live, processes, profiles, tensorboard
from tests.support.paths import ROOT, TFPROF

PATIENCE = {"timeout": processes.DEADLINE_SECONDS * 1000}


def test_only_the_viewers_own_pages_start_a_capture(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "collector" / "python")
    from tfprof_viewing.capture import Capture

    capture = Capture(tmp_path / "logs", TFPROF)

    def ask(query="", method="POST", **headers):
        return capture.answer(Request.from_values(f"/?{query}", method=method, headers=headers))

    with live.running(tmp_path, "steps: none") as job:
        job.reach(2)
        assert "No job `other`" in ask("service_addr=other").json["error"]
        assert ask("duration=1s").status_code == 400
        assert ask(method="GET").status_code == 405
        assert ask(Origin="http://localhost:1").status_code == 403
        assert ask(**{"Sec-Fetch-Site": "same-site"}).status_code == 403
        assert profiles.run_folders(job.logs) == []
        assert ask("duration=200&service_addr=any", Origin="http://localhost").status_code == 200
        assert profiles.only_run(job.logs).summary["requested_time"]["for_seconds"] == 0.2
        job.stop()
    assert ask().json["error"].startswith("No job")


@pytest.mark.long
def test_both_buttons_capture_all_ranks_of_a_job_that_has_no_run_yet(tmp_path):
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    with live.running(tmp_path, "steps: none", launcher=launcher) as job:
        job.reach(2)
        with tensorboard.viewing("logs", tmp_path) as view, browser.opened(view.url) as page:
            expect(page.locator("body")).to_contain_text("There is no profile yet")
            page.get_by_role("button", name="Capture the running job").click()
            report = page.frame_locator("iframe").locator("body")
            expect(report).to_contain_text(re.compile("step", re.I), **PATIENCE)
            assert page.problems == []
            home = page.url

            page.goto(page.get_by_role("link", name="Overview").evaluate("link => link.href"))
            tab = page.frame_locator("iframe[src*=profile]")
            expect(tab.locator("body")).to_contain_text("Performance Summary", **PATIENCE)
            tab.get_by_role("button", name="Capture Profile").click()
            tab.get_by_role("button", name="CAPTURE", exact=True).click(**PATIENCE)
            expect(tab.locator("body")).to_contain_text("The job was captured", **PATIENCE)
            runs = profiles.runs_in(job.logs)
            assert [[rank["steps"] for rank in run.summary["ranks"]] for run in runs] == [
                [10, 10]
            ] * 2

            job.stop()
            page.goto(home)
            expect(page.get_by_role("option")).to_have_count(2)
            page.get_by_label("Run").select_option(runs[0].folder.name)
            page.wait_for_url(f"**run={runs[0].folder.name}")
            page.get_by_role("button", name="Capture the running job").click()
            expect(page.get_by_role("status")).to_contain_text("No job", **PATIENCE)


@pytest.mark.long
def test_one_file_gets_a_report_and_no_capture(main_job, tmp_path):
    with (
        tensorboard.viewing(main_job.run.files[0], tmp_path) as view,
        browser.opened(view.url) as page,
    ):
        expect(page.frame_locator("iframe").locator("body")).to_contain_text("2 ranks", **PATIENCE)
        expect(page.get_by_role("button")).to_have_count(0)
        reply = page.request.post(page.url + "../data/plugin/profile/capture_profile")
        assert "shows a copy" in reply.json()["error"]


def test_a_folder_with_other_files_is_never_installed_into(tmp_path):
    (tmp_path / "env").mkdir()
    result = processes.run([TFPROF, "view", "--install"], tmp_path, {"TFPROF_VIEWER": tmp_path}, 1)
    assert "has other files in it, so nothing was installed" in result.stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["env"]


def test_without_a_recent_python_the_install_says_what_to_load(tmp_path):
    env = {"PATH": "/nowhere", "CONDA_EXE": "", "TFPROF_VIEWER": tmp_path / "viewer"}
    result = processes.run([TFPROF, "view", "--install"], tmp_path, env, status=1)
    assert "needs Python 3.10 or later" in result.stderr


@pytest.mark.long
@pytest.mark.slow
def test_the_installed_viewer_neither_changes_nor_uses_the_training_packages(main_job, tmp_path):
    training = tmp_path / "training"
    (training / "numpy-1.24.0.dist-info").mkdir(parents=True)
    (training / "numpy-1.24.0.dist-info/METADATA").write_text("Name: numpy\nVersion: 1.24.0\n")
    (training / "numpy.py").write_text("raise SystemExit('the training environment was used')")
    before = sorted(training.rglob("*"))
    env = {"TFPROF_VIEWER": tmp_path / "viewer", "PYTHONPATH": training, "PIP_TARGET": training}
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    processes.run([TFPROF, "view", "--install"], tmp_path, {**env, "PATH": path})
    with tensorboard.viewing(main_job.run.files[0], tmp_path, **env, PATH="/nowhere") as view:
        assert view.get("plugin/profile/runs") == ["node1"]
    assert sorted(training.rglob("*")) == before
