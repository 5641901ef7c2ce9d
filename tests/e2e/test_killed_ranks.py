"""A killed rank is said to be out of memory only if Linux has killed it for that.

A real kill would need a cgroup. So the job sees a file of the test's in place of /proc/vmstat.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import processes, profiles
from tests.support.paths import AGENT
from tests.support.tiers import long

# Rank 0 holds twice as much as rank 1.
TRAIN = """
import os, time, numpy, tfprof
rank, kept = int(os.environ["RANK"]), []
for step in range(1, 16):
    if step > 10:
        kept.append(numpy.empty(8_000_000 // (1 + rank)))
    tfprof.step()
os.symlink(str(os.getpid()), f"pid-{rank}")
time.sleep(1000)
"""
# As torchrun does, this outlives its ranks.
LAUNCH = 'for r in 0 1; do RANK=$r LOCAL_RANK=$r WORLD_SIZE=2 "$@" & done; wait; kill -9 $$'
MOUNT = ["unshare", "--map-root-user", "--mount", "sh", "-c"]


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def findings_after_a_kill(folder, kills):
    """Rank 1 is killed as the host's count of kills for memory goes to `kills`."""
    counts = folder / "vmstat"
    counts.write_text("pgfault 9\noom_kill 3\n")
    mount = "mount --bind vmstat /proc/vmstat"
    if subprocess.run([*MOUNT, mount], cwd=folder, capture_output=True).returncode != 0:
        processes.missing("it needs a mount namespace")
    (folder / "train.py").write_text(TRAIN)
    job = [AGENT, "sh", "-c", LAUNCH, "sh", sys.executable, "train.py"]
    with processes.started([*MOUNT, f'{mount} && exec "$@"', "sh", *job], folder) as agent:
        links = [folder / f"pid-{rank}" for rank in range(2)]
        processes.wait_until(lambda: all(link.is_symlink() for link in links), "both ranks")
        ranks = [int(os.readlink(link)) for link in links]
        found = processes.run(["pgrep", "--parent", agent.pid, "prof-worker"], folder)
        worker = int(found.stdout)
        # Linux counts and kills in one go.
        os.kill(worker, signal.SIGSTOP)
        processes.wait_until(lambda: state_of(worker) == "T", "the worker's stop")
        counts.write_text(f"pgfault 9\noom_kill {kills}\n")
        os.kill(ranks[1], signal.SIGKILL)
        os.kill(worker, signal.SIGCONT)

        def reads():
            return int(Path(f"/proc/{worker}/io").read_text().split()[5])

        # The launcher ends the other rank once the agent has had many looks at it.
        before = reads()
        processes.wait_until(lambda: reads() > before + 500, "the agent's looks")
        os.kill(ranks[0], signal.SIGKILL)
        processes.finish(agent, status=None)
    findings = profiles.only_run(folder / "logs").summary["findings"]
    return [each for each in findings if each["kind"] == "out_of_memory"]


@pytest.mark.slow
@pytest.mark.parametrize("config", ["", long("steps: none\nlook_back: 10")])
def test_the_rank_that_linux_killed_is_named_with_its_line(tmp_path, config):
    (tmp_path / "tfprof.yaml").write_text(config)
    (finding,) = findings_after_a_kill(tmp_path, kills=4)
    assert finding["ranks"] == [1]
    assert "Linux killed rank 1" in finding["text"]
    assert finding["source"]["line"] == 6


@pytest.mark.slow
def test_any_other_kill_is_not_put_down_to_memory(tmp_path):
    assert findings_after_a_kill(tmp_path, kills=3) == []
