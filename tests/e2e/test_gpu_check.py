"""scripts/gpu-check, from a bundle that was moved, on the stand-in GPU."""

import re
import subprocess
import sys

import pytest

from tests.support import installed, processes, stand_in
from tests.support.paths import ROOT


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    processes.run([ROOT / "scripts" / "gpu-check", "--bundle", "b.tar.gz"], folder)
    assert (folder / "b.tar.gz").stat().st_size < 50e6
    processes.run(["tar", "-zxf", "b.tar.gz"], folder)
    return (folder / "tfprof-gpu-check").rename(folder / "moved here")


def check(bundle, folder, env, status, *frameworks):
    command = [
        bundle / "scripts" / "gpu-check",
        "--out=out",
        "--quick",
        "--frameworks",
        *frameworks,
    ]
    return processes.run(command, folder, {"PYTHON": sys.executable, **env}, status)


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
    result = check(bundle, tmp_path, stand_in.environment(), 0, "jax")
    assert "Stand-in A100" in result.stdout
    assert result.stdout.count("PASS") > 20
    assert "their start and end after a forced flush: [[0, 0]]" in result.stdout
    assert (tmp_path / "out" / "report.txt").read_text() == result.stdout
    assert re.search(r"PASS  jax \S+: \d+ events", result.stdout)
    assert "SKIP  kernels: this jax sees no GPU" in result.stdout
    assert list(tmp_path.glob("out/raw-cupti/*.bin"))


@pytest.mark.slow
def test_it_fails_where_kernels_go_missing(bundle, tmp_path):
    result = check(bundle, tmp_path, stand_in.environment(settings="zero_every=50"), 1)
    assert re.search(r"FAIL  late attach.*: 6[45] of 66 kernels", result.stdout)


@pytest.mark.usefixtures("no_real_driver")
def test_it_says_when_there_is_no_gpu(bundle, tmp_path):
    assert "no GPU" in check(bundle, tmp_path, {}, 2).stderr
