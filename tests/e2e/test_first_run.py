"""A new user's config file is found, and so is their profile."""

import re

from tests.support import processes, profiles
from tests.support.paths import AGENT, STEPPER, TFPROF


def test_a_tfprof_yml_is_read_and_never_passed_over_in_silence(tmp_path):
    (tmp_path / "tfprof.yml").write_text("steps: 2-3\nlogdir: yml")
    assert "tfprof.yml" not in processes.run([AGENT, *STEPPER], tmp_path).stderr
    assert profiles.only_run(tmp_path / "yml").step_numbers() == [2, 3]
    (tmp_path / "tfprof.yaml").write_text("steps: 4-5\nlogdir: yaml")
    assert "only tfprof.yaml is read" in processes.run([AGENT, *STEPPER], tmp_path).stderr
    assert profiles.only_run(tmp_path / "yaml").step_numbers() == [4, 5]


def test_doctor_says_where_the_latest_profile_went_from_any_folder(tmp_path):
    env = {"XDG_STATE_HOME": tmp_path / "state"}
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "tfprof.yaml").write_text("gpu: off\nclock: zmq")

    def doctor(*arguments):
        return processes.run([TFPROF, "doctor", *arguments], elsewhere, env, None).stdout

    processes.run([AGENT, "--logdir=out-%j", *STEPPER], tmp_path, env)
    (logs,) = tmp_path.glob("out-*")
    said = doctor()
    assert re.search(rf"ok +profile .* to {profiles.only_run(logs).folder}\. ", said)
    assert f"`tfprof view {logs}`" in said
    # Doctor's own trial job has not become the latest one.
    assert f"logs directory is {logs}." in doctor("logs")

    processes.run([AGENT, f"--logdir={logs}", "--steps=50-60", *STEPPER], tmp_path, env)
    assert re.search(rf"warn +profile .* has no profile in {logs}\. ", doctor())
