"""scripts/gpu-check, from a bundle that was moved, on the stand-in GPU."""

import json
import re
import subprocess
import sys

import pytest

from tests.support import installed, processes, stand_in
from tests.support.paths import ROOT
from tests.support.tiers import long


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    processes.run([ROOT / "scripts" / "gpu-check", "--bundle", "b.tar.gz"], folder)
    assert (folder / "b.tar.gz").stat().st_size < 50e6
    processes.run(["tar", "-zxf", "b.tar.gz"], folder)
    return (folder / "tfprof-gpu-check").rename(folder / "moved here")


def command(bundle, *options):
    return [bundle / "scripts" / "gpu-check", "--out=out", "--quick", "--frameworks", *options]


def check(bundle, folder, env, status, *options):
    return processes.run(
        command(bundle, *options), folder, {"PYTHON": sys.executable, **env}, status
    )


def with_nvml():
    env = stand_in.environment()
    return {**env, "LD_LIBRARY_PATH": f"{env['LD_LIBRARY_PATH']}:{stand_in.FOLDER / 'nvml'}"}


def with_frameworks_on_cpu(folder):
    """PyTorch starts any driver that it finds, but can use only a real one."""
    (folder / "site").mkdir()
    (folder / "site" / "sitecustomize.py").write_text(
        "import os, sys\n"
        "if any(word.endswith('train.py') for word in sys.orig_argv):\n"
        "    os.environ['CUDA_VISIBLE_DEVICES'] = ''\n"
    )
    return {**stand_in.environment(), "PYTHONPATH": folder / "site"}


def rows_of_costs(report):
    return dict(re.findall(r"^ {6}(\S.*?) +[\d.]+ ms +2 .*\) *(.*)$", report, re.MULTILINE))


def test_the_bundle_needs_only_the_c_library(bundle):
    for program in [*bundle.glob("bin/*"), bundle / "lib" / "tfprof" / "cuda-sample"]:
        listing = subprocess.check_output(["ldd", program], text=True)
        outside = {
            name for name, path in re.findall(r"(\S+) => (.*)", listing) if str(bundle) not in path
        }
        assert outside <= installed.GLIBC
    assert not list(bundle.rglob("libcu*"))


@pytest.mark.slow
def test_it_passes_where_capture_works(bundle, tmp_path):
    report = check(bundle, tmp_path, with_nvml(), 0, "--at-once=6").stdout
    assert "Stand-in A100" in report
    assert report.count("PASS") > 20
    assert (tmp_path / "out" / "report.txt").read_text() == report
    assert "their start and end after a forced flush: [[0, 0]]" in report
    assert "a detach is safe only if no graph was seen in the trace" in report
    assert "PASS  tfprof capture --last 6: 66 of 66 kernels" in report
    assert "power limit, W: 400 on average" in report

    # A window has 12 steps of 103 kernels and 3 copies.
    rows = rows_of_costs(report)
    assert len(rows) == 12
    assert rows["tfprof"].startswith("1236 kernels, 36 copies")
    assert rows["all but copies"].startswith("1236 kernels, 0 copies")
    assert rows["all but kernels"].startswith("0 kernels, 36 copies")

    raw = tmp_path / "out" / "raw-cupti" / "records"
    buffers = json.loads((raw / "index.json").read_text())["buffers"]
    assert {file.name for file in raw.glob("*.bin")} == buffers.keys()
    names = [record.get("name") for buffer in buffers.values() for record in buffer["records"]]
    assert names.count("probe") == 8


@pytest.mark.slow
@pytest.mark.parametrize("name", ["jax", long("torch"), long("tensorflow")])
def test_it_checks_a_frameworks_flops(bundle, tmp_path, name):
    report = check(
        bundle, tmp_path, with_frameworks_on_cpu(tmp_path), 0, name, "--only=flops"
    ).stdout
    assert re.search(r"PASS  a step has \S+ FLOPs; its products have 1.0895e\+09", report)
    assert f"SKIP  the share of the peak: this {name} sees no GPU" in report


@pytest.mark.parametrize("name", [long("jax"), long("torch"), long("tensorflow")])
def test_it_sets_tfprof_against_a_frameworks_own_profiler(bundle, tmp_path, name):
    options = (name, "--only", "defaults", "cost")
    report = check(bundle, tmp_path, with_frameworks_on_cpu(tmp_path), 0, *options).stdout
    assert re.search(rf"PASS  {name} \S+: 3 windows have", report)
    assert rows_of_costs(report.partition(f"{name}: cost")[2]).keys() == {
        "tfprof",
        "its own profiler",
        "no profiler",
    }
    assert "The goal of at most 0.8" in report


def test_it_keeps_what_it_has_if_it_is_cut_short(bundle, tmp_path):
    env = {"PYTHON": sys.executable, **stand_in.environment(settings="hang=cuptiFinalize")}
    report = tmp_path / "out" / "report.txt"
    with processes.started(command(bundle, "--only", "detach", "fork"), tmp_path, env) as process:
        processes.wait_until(lambda: list(tmp_path.glob("out/raw-cupti/*/*.bin")), "the probe")
        assert "PASS  late attach" in report.read_text()
        process.terminate()
        processes.finish(process, 3)
    assert "as it got SIGTERM. For the rest, add: --only detach fork" in report.read_text()


@pytest.mark.slow
def test_it_fails_where_kernels_go_missing(bundle, tmp_path):
    env = stand_in.environment(settings="zero_every=50")
    result = check(bundle, tmp_path, env, 1, "--only=records")
    assert re.search(r"FAIL  late attach.*: 6[45] of 66 kernels", result.stdout)


@pytest.mark.usefixtures("no_real_driver")
def test_it_says_when_there_is_no_gpu(bundle, tmp_path):
    assert "no GPU" in check(bundle, tmp_path, {}, 2).stderr
