"""A job of counted events on the test cluster, what can be done to it, and the books."""

import os
import shutil
import struct
import sys
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from tests.support import processes, profiles
from tests.support.cluster import MONOTONIC_STEP_SECONDS
from tests.support.paths import AGENT, BUILD, TFPROF, WORKLOADS

COUNTED_JOB = [sys.executable, WORKLOADS / "counted_job.py"]
HOST_JOURNALS = "window-*/*.host.journal*"
RANKS = range(4)
ALL_STEPS = list(range(1, 61))


# A prefix for commands. Root then has to respect a folder's mode, as any user does.
BOUND_BY_MODES = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)


def slow_flushes(seconds):
    """A prefix for commands."""
    library = BUILD / "tests" / "libslow_flush.so"
    preload = f'LD_PRELOAD="{library} $LD_PRELOAD" FLUSH_MS={int(seconds * 1000)} exec "$@"'
    return ["sh", "-c", preload, "sh"]


def jumping_clock(folder, host):
    """A prefix for commands, and a function that makes that host's wall clock jump."""
    file = folder / "jump"
    file.write_bytes(bytes(8))

    def jump(seconds):
        with file.open("r+b") as opened:
            (before,) = struct.unpack("q", opened.read())
            os.pwrite(opened.fileno(), struct.pack("q", before + int(seconds * 1e9)), 0)

    library = BUILD / "tests" / "libskewed_clock.so"
    return ["env", f"LD_PRELOAD={library}", f"SKEW_HOST={host}", f"SKEW_JUMP_FILE={file}"], jump


@dataclass
class Count:
    """By the rank itself. A step is an event too."""

    agent: int = 0
    begun: int = 0
    made: int = 0
    steps: int = 0
    step_ends_ns: tuple = ()


def count_of(folder, rank):
    file = folder / f"count-{rank}"
    if not file.exists():
        return Count()
    numbers = memoryview(file.read_bytes()).cast("q").tolist()
    # By this machine's own clock, in place of its node's.
    ahead_ns = (1 + rank // 2) * MONOTONIC_STEP_SECONDS * 10**9
    return Count(*numbers[:4], tuple(end - ahead_ns for end in numbers[4 : 4 + numbers[3]]))


class Books:
    """What a logs directory's runs hold. Reading them checks that nothing is there twice."""

    def __init__(self, logdir):
        self.runs = profiles.runs_in(logdir)
        self.written, self.lost, self.causes = Counter(), Counter(), Counter()
        self.steps = {rank: [] for rank in RANKS}
        seen = set()
        for run in self.runs:
            for entry in run.summary["ranks"]:
                rank = entry["rank"]
                events = run.events_of(rank)
                assert len(events) == entry["events"]
                for event in events:
                    key = (rank, event.name, event.stats.get("step_num"))
                    assert key not in seen, f"{key} is there twice"
                    seen.add(key)
                self.steps[rank] += run.step_numbers(rank)
                self.written[rank] += len(events)
                self.lost[rank] += entry["lost_events"]
                self.causes.update(entry["lost_by_cause"])
        self.is_complete = all(run.summary["complete"] for run in self.runs)
        self.text = "\n".join(
            line for run in self.runs for line in run.summary["warnings"] + run.summary["notes"]
        )

    def assert_balance(self, folder, ranks=RANKS):
        """A signal can end a rank between an event and its count, hence the range."""
        for rank in ranks:
            count = count_of(folder, rank)
            total = self.written[rank] + self.lost[rank]
            assert count.made <= total <= count.begun, (rank, total, count.made, self.text)

    def assert_whole(self, folder, ranks=RANKS):
        self.assert_balance(folder, ranks)
        assert not any(self.lost[rank] for rank in ranks), self.text


class Job:
    """Two nodes with two ranks each. Its logs are on the disk that can be filled."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder = cluster, folder
        self.logdir = cluster.small_disk / "logs"
        self.logs = cluster.from_outside(self.logdir)
        self._ballast = self.logs.with_name("ballast")
        self.free_disk()
        for each in (self.logs, *self.own_folders()):
            shutil.rmtree(each, ignore_errors=True)

    @contextmanager
    def running(self, *options, config="steps: 1-60", prefix=(), srun=()):
        (self.folder / "tfprof.yaml").write_text(f"logdir: {self.logdir}\n{config}\n")
        command = self.cluster.srun(
            *srun, "--job-name=counted", *prefix, AGENT, *COUNTED_JOB, *options
        )
        with (
            (self.folder / "log").open("w") as log,
            processes.started(command, self.folder, stderr=log) as self.srun,
        ):
            yield self

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def own_folders(self):
        return list(self._ballast.parent.glob(".tfprof-*"))

    def own_files(self, pattern):
        return list(self._ballast.parent.glob(f".tfprof-*/{pattern}"))

    def finish(self, status=0):
        returned = processes.finish(self.srun, None).returncode
        assert status in (None, returned), f"status {returned}\n{self.log}"
        processes.wait_until(lambda: not self.cluster.leftovers(), self.cluster.leftovers)
        return returned

    def reach(self, step, ranks=RANKS):
        def is_there():
            return all(count_of(self.folder, rank).steps >= step for rank in ranks)

        processes.wait_until(lambda: is_there() or self.srun.poll() is not None, f"step {step}")

    def reach_journals(self):
        def journals():
            return len({file.name.split(".")[0] for file in self.own_files(HOST_JOURNALS)}) == 2

        processes.wait_until(journals, "both hosts' journals")

    def reach_clocks(self):
        processes.wait_until(lambda: self.own_files("clocks"), "the first round")

    def open_gate(self, step):
        (self.folder / f"go-{step}").touch()

    def agent(self, rank):
        return count_of(self.folder, rank).agent

    def workers(self, rank):
        return self.cluster.pids("prof-worker", parent=self.agent(rank))

    def aggregators(self):
        return self.cluster.pids("tfprof-aggregat")

    def relays(self):
        found = self.cluster.run("pgrep", "-f", "^[^ ]*tfprof-aggregator .*--relay", status=None)
        return [int(pid) for pid in found.split()]

    def cancel(self):
        self.cluster.run("scancel", "--name=counted", status=None)

    def kill_everything(self):
        """Stopped first, so that no process sees another die."""
        pids = self.cluster.pids("prof|python|orte|mpi")
        self.cluster.send("STOP", *pids)
        self.cluster.send("KILL", *pids)
        self.cluster.forget_mpi_folders()

    def fill_disk(self):
        with suppress(OSError), self._ballast.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))

    def nearly_fill_disk(self, leaving):
        with self._ballast.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(file.name).free - leaving)

    def free_disk(self):
        self._ballast.unlink(missing_ok=True)

    def tfprof(self, command, *arguments):
        return self.cluster.on("head", TFPROF, command, self.logdir, *arguments)

    def recover(self, status=0):
        return processes.run(self.tfprof("recover"), self.folder, status=status).stderr

    def books(self):
        assert not self.own_folders(), self.own_files("**/*")
        return Books(self.logs)


def assert_unharmed(job):
    job.finish()
    books = job.books()
    books.assert_whole(job.folder)
    assert books.steps == dict.fromkeys(RANKS, ALL_STEPS)
    assert len(books.runs) == 1
    assert books.is_complete, books.text
    return books
