"""What release 0.1 wrote still opens and says the same, and what it accepted still works.

That release made all of tests/fixtures/release-0.1/. `journals.tar.gz` has the journals of
steps 3-7 of four jobs: PyTorch's DDP with a slow loader on rank 1, Keras's `fit`, JAX, and the
CUDA sample on the stand-in. `runs.tar.gz` is what its `recover` and `pack` made of them.
"""

import json
import re
import statistics

import pytest

from tests.support import live, processes, profiles
from tests.support.paths import AGENT, BUILD, ROOT, TFPROF

RELEASE = ROOT / "tests" / "fixtures" / "release-0.1"
INTERFACE = json.loads((RELEASE / "interface.json").read_text())
JOBS = ["torch", "keras", "jax", "cuda"]
# CHANGELOG.md has the upgrade step for the first. Only the agent passed the second.
REMOVED_FLAGS = {"--allow-public-ports", "--deputy"}
# A finding's sentences are for people. Its other fields are held to the release.
REWORDED = re.compile(r"\.tfprof_version|\.findings\[\d+]\.(text|evidence|advice)")


def unpack(name, folder):
    processes.run(["tar", "--no-same-owner", "-xf", RELEASE / name], folder)
    for job_folder in folder.glob("**/.tfprof/*"):
        job_folder.chmod(0o700)


def leaves(value, path=""):
    """Rows go by their names, as those with equal times can change places."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner, f"{path}.{key}")
    elif isinstance(value, list):
        yield f"{path} has", len(value)
        for index, inner in enumerate(value):
            is_row = isinstance(inner, dict) and {"device", "name"} <= inner.keys()
            label = f"{inner['device']} {inner['name']}" if is_row else index
            yield from leaves(inner, f"{path}[{label}]")
    else:
        yield path, value


def assert_says_the_same(summary, released):
    expected = {path: value for path, value in leaves(released) if not REWORDED.fullmatch(path)}
    found = dict(leaves(summary))
    assert {path: found.get(path, "missing") for path in expected} == pytest.approx(
        expected, abs=2e-9
    )


def change_the_tables_on_purpose(analysis, job):
    """CHANGELOG.md has each of these."""
    # A layer's `calls` counted its ops, and the optimizer had a row.
    analysis["layers"] = [
        {**row, "calls": 1} for row in analysis["layers"] if row["name"] != "sgd_1"
    ]
    if job == "keras":
        # Eager ops had no rows.
        eager = ("OptionalGetValue", "OptionalHasValue")
        analysis["ops"] += [{"device": "CPU", "name": name, "calls": 1} for name in eager]
    if job == "jax":
        # All of XLA's ops on a CPU counted as forward.
        for row in analysis["ops"]:
            if row["name"] in ("dot", "multiply_add_fusion", "ynn_fusion"):
                row["forward_seconds"], row["backward_seconds"] = 0, row["forward_seconds"]


def change_the_steps_on_purpose(summary, job):
    """CHANGELOG.md has each of these too."""
    analysis, ranks = summary["analysis"], summary["ranks"]
    breakdowns = (analysis["breakdown"], ranks[0]["breakdown"])
    if job == "torch":
        # All of a collective's time was communication, and not just the wait for it.
        for rank, seconds in zip(ranks, (0.000006420, -0.000535408), strict=True):
            rank["breakdown"]["communication_seconds"] += seconds
            rank["breakdown"]["idle_seconds"] -= seconds
        # A straggler's cost was its lateness, which had what it only passed on.
        ranks[1]["late_seconds"] = 0.288557582
        summary["findings"][0]["seconds_lost_per_step"] = 0.289139
        # The job's split added up to the mean rank's step, and not to the job's.
        for key in analysis["breakdown"]:
            analysis["breakdown"][key] = statistics.fmean(
                rank["breakdown"][key] * analysis["step_seconds"] / rank["mean_step_seconds"]
                for rank in ranks
            )
    if job == "keras":
        # Half a millisecond outside any op was a finding.
        summary["findings"] = []
    if job == "jax":
        # All that was in the script's own step mark was compute.
        for breakdown in breakdowns:
            breakdown["compute_seconds"] -= 0.00013978
            breakdown["idle_seconds"] += 0.00013978


def shorten_the_first_step(summary, seconds):
    """The release counted a kernel of step 2 into step 3, and gave a rank the host's time."""
    analysis, (rank,) = summary["analysis"], summary["ranks"]
    rank["mean_step_seconds"] = analysis["step_seconds"] = analysis["step_seconds"] - seconds / 5
    for breakdown in (analysis["breakdown"], rank["breakdown"]):
        breakdown["idle_seconds"] -= seconds / 5


@pytest.fixture
def released(tmp_path, job):
    unpack("runs.tar.gz", tmp_path)
    run = profiles.only_run(tmp_path / "logs" / job / "logs")
    change_the_tables_on_purpose(run.summary["analysis"], job)
    change_the_steps_on_purpose(run.summary, job)
    return run


@pytest.mark.parametrize("job", JOBS)
def test_a_run_is_analysed_as_it_was(tmp_path, released, job):
    if job == "cuda":
        # The file lacks that kernel, so the step starts with its own first one.
        shorten_the_first_step(released.summary, 0.000942935)
    result = processes.run([TFPROF, "report", released.folder, "--json"], tmp_path)
    assert_says_the_same(json.loads(result.stdout), released.summary)


@pytest.mark.parametrize("job", JOBS)
def test_journals_give_the_run_that_they_gave(tmp_path, released, job):
    unpack("journals.tar.gz", tmp_path)
    logs = tmp_path / "journals" / job / "logs"
    processes.run([TFPROF, "recover", logs], tmp_path)
    run = profiles.only_run(logs)
    if job == "cuda":
        shorten_the_first_step(released.summary, 0.000914135)
    assert_says_the_same(run.summary, released.summary)

    def places(events):
        return sorted((each.line, each.name, each.start_ns, each.end_ns) for each in events)

    assert places(run.events + run.gpu_events) == places(released.events + released.gpu_events)


def test_every_command_takes_the_tarball(tmp_path):
    tarball = RELEASE / "runs.tar.gz"
    report = processes.run([TFPROF, "report", tarball], tmp_path).stdout
    assert report.count("steps 3-7") >= len(JOBS)
    assert "Steady straggler: rank 1" in report
    exported = processes.run([TFPROF, "export", tarball, "-o", "trace"], tmp_path)
    assert "wrote 2,090 events of 2 ranks" in exported.stderr
    processes.run([TFPROF, "diff", tarball, tarball, "--fail-over", "1%"], tmp_path)


@pytest.mark.parametrize("config", sorted(RELEASE.glob("configs/*.yaml")), ids=lambda it: it.name)
def test_a_config_is_accepted(tmp_path, config):
    processes.run([AGENT, "--config", config, "true"], tmp_path, {"SCRATCH": tmp_path})


def test_each_key_has_its_default_and_its_choices():
    before, now = (
        json.loads((folder / "configs" / "schema.json").read_text())["properties"]
        for folder in (RELEASE, ROOT)
    )
    for key, entry in before.items():
        assert str(now[key].get("default")) == str(entry.get("default")), key
        assert set(entry.get("enum", [])) <= set(now[key].get("enum", [])), key


@pytest.mark.parametrize("command", INTERFACE["flags"])
def test_a_command_has_its_flags(tmp_path, command):
    program, *words = command.split()
    usage = processes.run([BUILD / "bin" / program, *words, "--help"], tmp_path).stdout
    flags = set(INTERFACE["flags"][command].split()) - REMOVED_FLAGS
    assert flags <= set(re.findall(r"--?[a-z][a-z-]*", usage))


def fields_of(value, prefix=""):
    for entry in value if isinstance(value, list) else [value]:
        for key, inner in entry.items() if isinstance(entry, dict) else ():
            yield prefix + key
            yield from fields_of(inner, f"{prefix}{key}.")


def test_the_status_has_its_fields(tmp_path):
    with live.running(tmp_path, "steps: none") as job:
        job.reach(2)
        assert set(INTERFACE["status_fields"]) <= set(fields_of(job.status("--stacks")))
        job.stop()
