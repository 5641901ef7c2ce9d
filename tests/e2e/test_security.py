"""What other users of the nodes and the network, and the files that they send, cannot do."""

import json
import os
import re
import sys
import tarfile

import pytest

from tests.support import faults, processes, profiles, viewer
from tests.support.paths import AGENT, STEPPER, TFPROF, WORKLOADS


def test_every_port_admits_only_the_jobs_keys_which_stay_in_its_folder(own_cluster, tmp_path):
    job = faults.Job(own_cluster, tmp_path)
    with job.running("--gates", 20, config="steps: [1-10, 11-60]\nclock: zmq"):
        processes.wait_until(lambda: profiles.run_folders(job.logs), "the first run")
        (contact,) = job.own_files("contact")
        assert (contact.parent.stat().st_mode & 0o777, contact.stat().st_mode & 0o777) == (
            0o700,
            0o600,
        )
        keys = re.search(
            rb"\x1a" + rb".".join([rb"\x28(.{40})"] * 4), contact.read_bytes()
        ).groups()
        inside = job.logdir.parent / contact.relative_to(job.logs.parent)
        for node, count in (("node1", 2), ("node2", 1)):
            sockets = own_cluster.run("ss", "-Hltup", host=node).splitlines()
            ports = [line.split()[4].split(":")[-1] for line in sockets if "prof" in line]
            assert len(ports) == count
            stranger = [sys.executable, WORKLOADS / "stranger.py", inside, *ports]
            admitted = json.loads(own_cluster.run(*stranger, host=node))
            assert admitted == {port: ["the job's keys"] for port in ports}

        visible = own_cluster.run("sh", "-c", "cat /proc/*/cmdline /proc/*/environ; true")
        assert "tfprof-aggregator" in visible
        processes.run(job.tfprof("pack"), tmp_path)
        job.open_gate(20)
        job.finish()
    job.books().assert_whole(tmp_path)
    with tarfile.open(tmp_path / "logs.tar.gz") as tarball:
        packed = b"".join(tarball.extractfile(entry).read() for entry in tarball)
    assert not any(key in (visible + job.log).encode() + packed for key in keys)


KNOCK = """
import os, socket, sys
os.seteuid(int(sys.argv[1]))

def is_welcomed(packet_bytes):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as peer:
        peer.connect("\\0" + os.environ["TFPROF_AGENT_SOCKET"])
        try:
            # A Packet of proto/layouts/collector_protocol.h, of the kind kClaim.
            peer.send((8).to_bytes(4, "little").ljust(packet_bytes, b"\\0"))
            return bool(peer.recv(1 << 16))
        except ConnectionError:
            return False

# The agent hangs up on any size but a Packet's, which changes with its fields.
print("welcomed" if any(map(is_welcomed, range(512, 1024, 8))) else "refused")
"""


@pytest.mark.skipif(os.geteuid() != 0 and not os.environ.get("CI"), reason="needs root")
@pytest.mark.parametrize(("user", "answer"), [(0, "welcomed"), (65534, "refused")])
def test_the_local_socket_refuses_another_user(tmp_path, user, answer):
    assert (
        processes.run([AGENT, sys.executable, "-c", KNOCK, user], tmp_path).stdout == f"{answer}\n"
    )


ODD_NAMES = r"""
import tfprof
for step in range(25):
    for name in ("../../x", "\udcff\x1b[2J\n", "#a=,#", "x" * 100_000, ""):
        with tfprof.annotate(name):
            pass
    tfprof.step()
"""


def test_host_and_op_names_stay_text(own_cluster, tmp_path):
    rename = r'printf "../../\377 x" >/proc/sys/kernel/hostname && exec "$@"'
    command = ["unshare", "--uts", "sh", "-c", rename, "sh", AGENT, sys.executable, "-c", ODD_NAMES]
    processes.run(own_cluster.on("node1", *command), tmp_path)
    run = profiles.only_run(tmp_path / "logs")
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {
        run.folder,
        tmp_path / "logs" / "step_times" / run.summary["job"],
    }
    assert run.summary["hosts"][0]["name"] == "../../\ufffd x"
    assert viewer.overview(run.files).steps == viewer.step_labels(range(10, 21))
    assert sum(event.name == "../../x" for event in run.events) == 11


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    processes.run([AGENT, *STEPPER], folder)
    return folder / "logs"


def entry(name, kind=tarfile.REGTYPE, link="", size=0):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.size = kind, link, size
    return info


def open_tarball(folder, status):
    (folder / "scratch").mkdir()
    result = processes.run(
        [TFPROF, "report", "x.tar.gz"], folder, {"TMPDIR": folder / "scratch"}, status
    )
    assert sorted(path.name for path in folder.rglob("*")) == ["scratch", "x.tar.gz"]
    return result


@pytest.mark.parametrize(
    ("entries", "refusal"),
    [
        (lambda _: [entry("../../escaped")], "would lie outside its folder"),
        (lambda _: [entry("logs/../../../escaped")], "would lie outside its folder"),
        (lambda out: [entry(f"{out}/escaped")], "would lie outside its folder"),
        (lambda _: [entry("x/" * 2000 + "x")], "longer than 2,048 bytes"),
        (lambda _: [entry("bomb", size=5 << 30)], "too large to be a profile"),
        (lambda out: [entry("link", tarfile.SYMTYPE, str(out)), entry("link/escaped")], None),
        (lambda out: [entry("link", tarfile.LNKTYPE, f"{out}/x.tar.gz"), entry("link")], None),
        (lambda _: [entry("device", tarfile.CHRTYPE), entry("pipe", tarfile.FIFOTYPE)], None),
    ],
)
def test_opening_a_tarball_writes_nothing_outside_its_folder(logs, tmp_path, entries, refusal):
    with tarfile.open(tmp_path / "x.tar.gz", "w:gz") as tarball:
        tarball.add(logs, "logs")
        for info in entries(tmp_path):
            tarball.fileobj.write(info.tobuf(tarfile.GNU_FORMAT))
    before = (tmp_path / "x.tar.gz").read_bytes()
    result = open_tarball(tmp_path, 1 if refusal else 0)
    assert refusal in result.stderr if refusal else "profiled steps 10-20" in result.stdout
    assert (tmp_path / "x.tar.gz").read_bytes() == before


def test_a_tarball_that_is_cut_off_is_named(logs, tmp_path):
    processes.run([TFPROF, "pack", logs, "-o", "x.tar.gz"], tmp_path)
    os.truncate(tmp_path / "x.tar.gz", 500)
    assert "x.tar.gz is not a whole .tar.gz" in open_tarball(tmp_path, 1).stderr
