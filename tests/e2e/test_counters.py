"""GPUs' counters from the stand-in NVML, and InfiniBand's from a made-up sysfs."""

import statistics
import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support import processes, profiles, stand_in
from tests.support.paths import AGENT, BUILD, ROOT, TFPROF
from tests.support.tiers import long

WORKLOADS = ROOT / "tests" / "workloads"
# Of GPU 2, as tests/stand_in/nvml/nvml.cc has them.
LEVELS = {
    "clock": 1402,
    "memory clock": 1215,
    "power": 302,
    "power limit": 400,
    "temperature": 52,
    "memory in use": 2500,
}
NVLINK = {"NVLink received": 8000, "NVLink sent": 32000}
PCIE = {"PCIe received": 2000, "PCIe sent": 500}
# It runs until the stand-in has been asked often enough, however slow the machine is.
BUSY = """
import os, sys, stand_in_kernels, tfprof
def is_done():
    return os.path.exists(sys.argv[1]) and os.path.getsize(sys.argv[1]) >= int(sys.argv[2])
for step in range(1, 7):
    while True:
        stand_in_kernels.launch(20_000_000)
        stand_in_kernels.synchronize()
        if step != 3 or len(sys.argv) == 1 or is_done():
            break
    tfprof.step()
"""
# CUPTI keeps a buffer that has unfinished work, and with it the news of which GPU is in use.
NEVER_IDLE = """
import os, sys, time, stand_in_kernels, tfprof
def is_done():
    return os.path.exists(sys.argv[1]) and os.path.getsize(sys.argv[1]) >= int(sys.argv[2])
busy_until = time.monotonic()
for step in range(1, 7):
    while True:
        stand_in_kernels.launch(100_000_000)
        busy_until = max(busy_until, time.monotonic()) + 0.1
        time.sleep(max(0, busy_until - time.monotonic() - 0.2))
        if step != 3 or is_done():
            break
    tfprof.step()
stand_in_kernels.synchronize()
"""


def environment(nvml, library="nvml", settings=""):
    env = stand_in.environment(settings=settings)
    env["LD_LIBRARY_PATH"] += f":{stand_in.FOLDER / library}"
    return {**env, "STAND_IN_NVML": nvml, "PYTHONPATH": WORKLOADS}


def profile(folder, env, *until, config="", script=BUSY):
    (folder / "tfprof.yaml").write_text(f"steps: 2-4\n{config}")
    command = [AGENT, sys.executable, "-c", script, *until]
    result = processes.run(command, folder, {**env, "CUDA_VISIBLE_DEVICES": "2"})
    run = profiles.only_run(folder / "logs")
    assert run.summary["complete"]
    assert len(run.kernels) >= 3
    return result, run


def curves(run, prefix="rank 0 GPU "):
    found = defaultdict(list)
    for event in run.events:
        if event.line == "_counters_" and event.name.startswith(prefix):
            found[event.name.removeprefix(prefix)].append((event.start_ns, *event.stats.values()))
    return found


def medians(run):
    found = curves(run, "rank 0 GPU 0 ")
    assert len(found) == len(curves(run))
    return {name: statistics.median(v for _, v in points) for name, points in found.items()}


def assert_has(run, levels, rates):
    found = medians(run)
    assert found.keys() == {*levels, *rates}
    assert {name: found[name] for name in levels} == levels
    assert {name: found[name] for name in rates} == pytest.approx(rates, rel=0.3)


def test_a_rank_gets_the_counters_of_its_own_gpu(tmp_path):
    result, run = profile(tmp_path, environment("foreign=3"), "nvml-rounds", 6)
    assert_has(run, LEVELS, NVLINK | PCIE)
    assert "counters are missing" not in result.stderr


def test_other_gpus_are_left_alone_if_nvml_sees_the_process(tmp_path):
    _, run = profile(tmp_path, environment("in_use=2"), "nvml-rounds", 2)
    found = curves(run, "rank 0 GPU 0 ")
    assert found["power"][0][0] == found["clock"][0][0]
    assert not (tmp_path / "nvml-hidden-rounds").exists()


@pytest.mark.parametrize("rounds", [4, long(55)])
def test_a_gpu_that_is_never_idle_has_all_counters_throughout(tmp_path, rounds):
    _, run = profile(tmp_path, environment(""), "nvml-rounds", rounds, script=NEVER_IDLE)
    found = curves(run, "rank 0 GPU 0 ")
    assert found.keys() == {*LEVELS, *NVLINK, *PCIE}
    assert {value for _, value in found["power"]} == {LEVELS["power"]}
    assert len(found["power"]) == len(found["clock"]) >= rounds - 2


@pytest.mark.parametrize(
    ("env", "levels", "rates"),
    [
        pytest.param(
            environment("", "old_nvml"),
            LEVELS | {"power": 202, "memory in use": 3000},
            NVLINK,
            id="old driver",
        ),
        pytest.param(environment("", settings="mig_instance=1"), LEVELS, NVLINK | PCIE, id="MIG"),
        long(
            environment("refuse=nvmlDeviceGetFieldValues"), LEVELS | {"power": 202}, {}, id="part"
        ),
    ],
)
def test_what_nvml_lacks_costs_only_those_counters(tmp_path, env, levels, rates):
    assert_has(profile(tmp_path, env, "nvml-rounds", 6)[1], levels, rates)


@pytest.mark.parametrize(
    ("nvml", "cause"),
    [
        ("refuse=nvmlInit_v2", "NVML has no permission"),
        ("another library", "libnvidia-ml.so.1 lacks NVML's functions"),
        ("crash=nvmlDeviceGetClockInfo", "the process that calls NVML has died"),
    ],
)
def test_the_log_says_why_there_are_no_counters(tmp_path, nvml, cause):
    (tmp_path / "tfprof.yaml").write_text("steps: 2-100000")
    command = [AGENT, sys.executable, "-c", NEVER_IDLE, "go", 0]
    env = environment(nvml)
    if nvml == "another library":
        (tmp_path / "libnvidia-ml.so.1").symlink_to(BUILD / "tests" / "libslow_flush.so")
        env = environment("", tmp_path)
    with (
        (tmp_path / "log").open("w") as log,
        processes.started(command, tmp_path, env, stderr=log) as job,
    ):
        processes.wait_until(lambda: cause in (tmp_path / "log").read_text(), "the message")
        (tmp_path / "go").touch()
        processes.finish(job)
    assert (tmp_path / "log").read_text().count(cause) == 1
    run = profiles.only_run(tmp_path / "logs")
    assert run.kernels
    assert not curves(run)


def test_a_call_that_hangs_holds_nothing_up_and_leaves_no_process(tmp_path):
    _, run = profile(tmp_path, environment("hang=nvmlDeviceGetClockInfo"), "nvml-hangs", 1)
    assert not curves(run)
    helper = Path("/proc") / (tmp_path / "nvml-hangs").read_text()
    processes.wait_until(lambda: not (helper / "exe").exists(), "the helper's end")


def test_nvml_is_left_alone_on_request(tmp_path):
    profile(tmp_path, environment("hang=nvmlInit_v2"), config="gpu_counters: off")
    assert not (tmp_path / "nvml-hangs").exists()


# Each rank has one GPU, and GPU 3 takes three times as long.
STRAGGLER = """
import os, tfprof
rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
os.environ["CUDA_VISIBLE_DEVICES"] = "13"[rank]
import stand_in_kernels as gpu
for step in range(1, 9):
    gpu.launch(360_000_000 if rank else 120_000_000)
    gpu.synchronize()
    tfprof.step()
"""


def test_a_slow_rank_whose_gpu_is_throttled_says_so(tmp_path):
    command = ["mpirun", "-n", 2, AGENT, "--steps=2-7", sys.executable, "-c", STRAGGLER]
    result = processes.run(command, tmp_path, environment("hot=3"))
    run = profiles.only_run(tmp_path / "logs")
    finding = run.summary["findings"][0]
    (uuid,) = run.summary["ranks"][1]["gpu"]["uuids"]
    assert uuid.endswith("03")
    assert finding["host"] == run.summary["hosts"][0]["name"]
    assert finding["throttled_gpu"]["uuid"] == uuid
    assert finding["source"] is None
    assert "at 700 MHz" in finding["evidence"]
    assert "typically run at 1401 MHz" in finding["evidence"]
    sentence = f"its GPU 1 ({uuid}) is throttled by heat"
    assert sentence in result.stderr
    report = processes.run([TFPROF, "report", run.folder], tmp_path).stdout
    assert sentence in " ".join(report.split())


# In each step, the port receives 40 MB, sends 4 MB and waits 500 ticks.
RDMA = """
import os, time, tfprof
for step in range(1, 9):
    if 3 <= step <= 5:
        for name, change in {"rcv_data": 10**7, "xmit_data": 10**6, "xmit_wait": 500}.items():
            file = f"/sys/class/infiniband/mlx5_0/ports/1/counters/port_{name}"
            with open(file) as old, open(f"{file}.new", "w") as new:
                print(int(old.read()) + change, file=new)
            os.rename(f"{file}.new", file)
    time.sleep(0.1)
    tfprof.step()
"""


def test_infinibands_traffic_is_in_the_trace(tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if processes.run([*unshare, "true"], ROOT, status=None).returncode != 0:
        processes.missing("it needs user namespaces")
    counters = tmp_path / "class" / "infiniband" / "mlx5_0" / "ports" / "1" / "counters"
    counters.mkdir(parents=True)
    for name in ("rcv_data", "xmit_data", "xmit_wait"):
        (counters / f"port_{name}").write_text(f"{2**40}\n")
    mount = ["sh", "-c", 'mount --bind class /sys/class && exec "$@"', "sh"]
    command = [AGENT, "--steps=2-7", sys.executable, "-c", RDMA]
    processes.run([*unshare, *mount, *command], tmp_path)
    totals = {
        name: sum(rate * (end - start) / 1e9 for (start, rate), (end, _) in pairwise(points))
        for name, points in curves(profiles.only_run(tmp_path / "logs"), "host ").items()
    }
    assert totals.pop("network received") > 119
    assert totals.pop("network sent") > 11.9
    assert totals == pytest.approx(
        {"InfiniBand received": 120, "InfiniBand sent": 12, "InfiniBand waits to send": 1500},
        rel=0.01,
    )
