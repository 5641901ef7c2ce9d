"""The wheel, and clusters with RHEL 8, build against glibc 2.28."""

import re
from collections import defaultdict

from tests.support import processes
from tests.support.paths import BUILD

OLDEST = (2, 28)
# The headers of glibc and libstdc++ use these only where they exist.
CHOSEN_BY_HEADERS = re.compile(
    r"[fl]?stat(at)?(64)?|__libc_single_threaded|pthread_\w+_clock\w+|__isoc23_\w+"
)


def test_no_source_calls_what_an_older_glibc_lacks(tmp_path):
    libraries = processes.run(["ldd", BUILD / "bin" / "tfprof"], tmp_path).stdout
    libc = re.search(r"libc\.so\.6 => (\S+)", libraries)[1]
    versions = defaultdict(list)
    symbols = processes.run(["nm", "-D", "--defined-only", libc], tmp_path).stdout
    for name, major, minor in re.findall(r"(\w+)@+GLIBC_(\d+)\.(\d+)", symbols):
        versions[name].append((int(major), int(minor)))
    archives = sorted(BUILD.glob("*/libtfprof_*.a"))
    used = set(re.findall(r"U (\w+)", processes.run(["nm", "-u", *archives], tmp_path).stdout))
    assert "getpid" in used & set(versions)
    newer = {name for name in used & set(versions) if min(versions[name]) > OLDEST}
    assert {name for name in newer if not CHOSEN_BY_HEADERS.fullmatch(name)} == set()
