"""`tfprof doctor`: ahead of a job, under srun, and on a logs directory."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import processes, profiles, stand_in, viewer
from tests.support.paths import BUILD, KERAS_JOB, TFPROF

ACTIVE = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def checks(result):
    """The verdict and the text of each topic's last line."""
    lines = (
        re.fullmatch(r"(ok|warn|FAIL) +(.{10})  (.*)", line) for line in result.stdout.split("\n")
    )
    return {line[2].strip(): (line[1], line[3]) for line in lines if line}


def doctor(folder, *arguments, config="gpu: off", env=None, status=0):
    (folder / "tfprof.yaml").write_text(config)
    command = [TFPROF, "doctor", *arguments]
    return checks(processes.run(command, folder, {**ACTIVE, **(env or {})}, status))


def test_a_good_environment_passes_and_nothing_is_left(tmp_path):
    found = doctor(tmp_path, config="steps: 5-7\nlogdir: new/logs\ngpu: off")
    assert found["config"] == ("ok", "tfprof.yaml: steps 5-7")
    assert found["TensorFlow"] == ("ok", "2.22.0: the fast capture path")
    assert found["PyTorch"] == ("ok", "2.16.0: the fast capture path")
    assert found["JAX"] == ("ok", "0.10.2: the fast capture path")
    assert found["viewer"] == ("ok", "TensorBoard 2.22.0 with XProf 2.24.4")
    assert found["trial job"][0] == "ok"
    assert [file.name for file in tmp_path.iterdir()] == ["tfprof.yaml"]


def test_untested_releases_get_their_path_and_a_remedy(tmp_path):
    for name, version in (("tensorflow", "2.99.1"), ("torch", "2.99.0+cu14"), ("xprof", "2.23.1")):
        (tmp_path / f"{name}-{version}.dist-info").mkdir()
        text = f"Name: {name}\nVersion: {version}\n"
        (tmp_path / f"{name}-{version}.dist-info" / "METADATA").write_text(text)
    found = doctor(tmp_path, env={"PYTHONPATH": tmp_path})
    assert re.match(r"2\.99\.1: the public capture path.* use 2\.4 to", found["TensorFlow"][1])
    assert re.match(r"2\.99\.0\+cu14: the public capture path.* use 1\.10 to", found["PyTorch"][1])
    assert found["viewer"][0] == "warn"


@pytest.mark.parametrize(
    ("config", "arguments", "topic", "expected"),
    [
        ("step: 3", [], "config", "tfprof.yaml:1: unknown key `step`; did you mean `steps`?"),
        ("gpu: off", ["--config=none.yaml"], "config", "Point --config to"),
        ("gpu: off", ["--logdir=tfprof.yaml/logs"], "logs", "Not a directory. Choose a `logdir`"),
        ("gpu: off", ["--python=python0"], "Python", "there is no python0 on PATH. Activate"),
        ("gpu: off", ["--python=/bin/false"], "Python", "is not a working Python 3.7"),
    ],
)
def test_a_failure_has_a_remedy_and_sets_the_status(tmp_path, config, arguments, topic, expected):
    verdict, text = doctor(tmp_path, *arguments, config=config, status=1)[topic]
    assert verdict == "FAIL"
    assert expected in text


@pytest.mark.parametrize(
    ("mpirun", "verdict", "expected"),
    [
        ("mpirun.openmpi", "ok", "Open MPI v"),
        ("mpirun.mpich", "ok", "MPICH Version: "),
        ("nothing", "warn", "there is no nothing on PATH, so clocks are aligned over ZeroMQ"),
    ],
)
def test_the_sites_mpi_is_loaded(tmp_path, mpirun, verdict, expected):
    found = doctor(tmp_path, config=f"mpirun: {mpirun}\ngpu: off")["MPI"]
    assert (found[0], found[1][: len(expected)]) == (verdict, expected)


@pytest.mark.parametrize(
    ("cupti", "driver", "settings", "expected"),
    [
        ("12.4", "12.4", "v100", "of CUDA 12 traces 4 x Stand-in V100"),
        (
            "12.9",
            "12.9",
            "",
            "traces 4 x Stand-in A100, with the driver for CUDA 12.9. This version",
        ),
        ("13.0", "12.4", "", "of CUDA 13 is newer than the driver for CUDA 12.4"),
        ("13.0", "13.0", "v100", "no longer supports"),
    ],
)
def test_libcupti_is_held_against_the_driver(tmp_path, cupti, driver, settings, expected):
    works = "traces" in expected
    env = stand_in.environment(driver, settings)
    config = f"cupti: {stand_in.cupti(cupti)}"
    verdict, text = doctor(tmp_path, config=config, env=env, status=int(not works))["GPU"]
    assert verdict == ("ok" if works else "FAIL")
    assert expected in text


@pytest.mark.usefixtures("no_real_driver")
def test_no_driver_fails_only_in_a_job_that_has_a_gpu(tmp_path):
    assert doctor(tmp_path, config="")["GPU"][0] == "warn"
    assert doctor(tmp_path, config="", env={"SLURM_JOB_GPUS": "0"}, status=1)["GPU"][0] == "FAIL"


def test_under_srun_it_prints_each_nodes_clock_offset(own_cluster, tmp_path):
    skew = f"LD_PRELOAD={BUILD}/tests/libskewed_clock.so"
    shell = f'export {skew} SKEW_HOST=node2 SKEW_WALL_NS=2500000000; exec "$0" doctor'
    result = processes.run(own_cluster.srun("sh", "-c", shell, TFPROF), tmp_path, ACTIVE)
    assert checks(result)["nodes"][0] == "ok"
    offset, bound = re.search(r"(\S+) +(\S+) +mpi +node2", result.stdout).groups()
    assert float(offset) == pytest.approx(2.5e6, abs=float(bound) + 0.1)
    assert result.stdout.count("ok    Python") == 1
    assert list(tmp_path.iterdir()) == []


def test_under_srun_it_names_a_node_that_does_not_share_the_directory(own_cluster, tmp_path):
    command = own_cluster.srun(TFPROF, "doctor", f"--logdir={own_cluster.state}/local/logs")
    verdict, text = checks(processes.run(command, tmp_path, ACTIVE, status=1))["nodes"]
    assert verdict == "FAIL"
    assert "2 tasks on node2 did not find the job's folder" in text


def test_under_srun_it_names_a_node_that_cannot_reach_the_aggregator(own_cluster, tmp_path):
    own_cluster.cut()
    result = processes.run(own_cluster.srun(TFPROF, "doctor"), tmp_path, ACTIVE, status=1)
    assert "FAIL  nodes       node2 cannot reach the aggregator on node1" in result.stdout


@pytest.fixture
def run(main_job, tmp_path):
    return shutil.copytree(main_job.run.folder, tmp_path / "logs/plugins/profile/run")


def test_good_logs_pass_also_as_a_tarball(run, tmp_path):
    processes.run([TFPROF, "pack"], tmp_path)
    assert doctor(tmp_path, "logs")["run"] == (
        "ok",
        "logs/plugins/profile/run has the files of 2 hosts, undamaged and with steps.",
    )
    assert doctor(tmp_path, "logs.tar.gz")["run"][0] == "ok"


@pytest.mark.parametrize(
    "below", ["plugins", "plugins/profile", "plugins/profile/run/node1.xplane.pb"]
)
def test_a_folder_that_is_too_deep_is_explained(run, tmp_path, below):
    text = doctor(tmp_path, f"logs/{below}", status=1)["logs"][1]
    assert text.endswith(f"Run `tfprof view {tmp_path}/logs`.")


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda file: os.truncate(file, file.stat().st_size // 2), "node2.xplane.pb is cut off"),
        (lambda file: os.truncate(file, 0), "node2.xplane.pb is empty"),
        (lambda file: os.truncate(file, 2**31), "XProf cannot load more than 2 GiB"),
        (lambda file: file.unlink(), "node2.xplane.pb is missing"),
        (lambda file: file.rename(file.parents[1] / file.name), "is not in a run's folder"),
    ],
)
def test_a_bad_file_is_named(run, tmp_path, damage, expected):
    damage(run / "node2.xplane.pb")
    assert expected in str(doctor(tmp_path, "logs", status=1))


def test_a_missing_plugin_is_named(run, tmp_path):
    environment = tmp_path / "environment"
    processes.run([sys.executable, "-m", "venv", "--without-pip", environment], tmp_path)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "tensorboard-2.22.0.dist-info").symlink_to(
        next(Path(sys.prefix).glob("lib/*/site-packages/tensorboard-*"))
    )
    found = doctor(tmp_path, "logs", env={"PATH": environment / "bin"}, status=1)
    assert "TensorBoard lacks the profile plugin" in found["viewer"][1]


def test_a_folder_without_profiles_is_explained(tmp_path):
    (tmp_path / "events.out.tfevents.1").touch()
    assert "no profile in ., only event files" in doctor(tmp_path, ".", status=1)["logs"][1]


MARKED_LOOP = """
import tensorflow as tf
def body(i, x): return i + 1, tf.tanh(x @ x)
plain = tf.function(lambda x: body(0, x))
looping = tf.function(lambda x: tf.while_loop(lambda i, _: i < 4, body, (0, x)))
for folder, step, is_marked in [("marked", plain, 1), ("unmarked", plain, 0), ("loop", looping, 1)]:
    with tf.profiler.experimental.Profile(folder):
        for number in range(3):
            stats = {"step_num": number, "_r": 1} if is_marked else {}
            with tf.profiler.experimental.Trace("train" if is_marked else "work", **stats):
                step(tf.ones((64, 64)))
"""


@pytest.mark.slow
def test_it_agrees_with_xprof_on_the_steps_of_stock_tensorflow(tmp_path):
    processes.run([KERAS_JOB[0], "-c", MARKED_LOOP], tmp_path)
    expected = {"marked": "with steps", "unmarked": "has no step markers", "loop": "has a loop"}
    for folder, text in expected.items():
        (run,) = profiles.run_folders(tmp_path / folder)
        has_steps = bool(viewer.overview(list(run.glob("*.xplane.pb"))).steps)
        assert has_steps == (folder == "marked")
        assert text in doctor(tmp_path, folder, status=int(not has_steps))["run"][1]
