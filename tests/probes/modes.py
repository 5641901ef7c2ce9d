"""Runs one process of probes in each of the four modes, and gathers what can be compared."""

import hashlib
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from tests.probes.catalog import FOLDER
from tests.probes.harness import FIRST_STEP, LAST_STEP
from tests.support import processes, profiles
from tests.support.paths import AGENT, TFPROF

BARE, IDLE, WINDOW, LOOK_BACK = "without tfprof", "no window", "window", "look-back"
_CONFIGS = {
    BARE: None,
    IDLE: "steps: none",
    WINDOW: f"steps: {FIRST_STEP}-{LAST_STEP}",
    # A probe is a slow step, whose look-back would come at no certain moment.
    LOOK_BACK: f"look_back: {LAST_STEP}\nlook_back_memory: 1GiB\nslow_step: off",
}
# What is printed or written outside all probes goes by this name.
LOOP = "loop"


@dataclass
class Outcome:
    status: int | str = "hung"
    # The lines of output and the files, by the probe that they belong to.
    observed: dict = field(default_factory=lambda: defaultdict(list))
    # The names of the recorded events, and "step N" for each recorded step.
    recorded: set = field(default_factory=set)
    # The lines of tfprof's own.
    said: list = field(default_factory=list)

    def add_runs(self, folders):
        for run in map(profiles.Run, folders):
            # The name of a PyTorch range ends in a colon, as XProf wants of an op.
            self.recorded |= {event.name.removesuffix(":") for event in run.events}
            self.recorded |= {f"step {number}" for number in run.step_numbers()}

    def add_stream(self, label, text):
        if label == "stderr":
            self.said += processes.OWN_LINE.findall(text)
            text = processes.OWN_LINE.sub("", text)
        owner = LOOP
        for line in text.splitlines():
            if heading := re.match(r"== (\S+) ", line):
                owner = heading[1]
            self.observed[owner].append(f"{label}: {line}")


def _without_accidents(text, work, temporary):
    """Takes out what differs between any two runs."""
    text = text.replace(str(work), "CWD").replace(temporary, "TMPDIR")
    text = re.sub(r"0x[0-9a-f]{8,}", "ADDRESS", text)
    # TensorFlow numbers tensors and functions by one counter, and tfprof reads Keras's step count.
    text = re.sub(r"(__inference_\w+)_\d+", r"\1_NUMBER", text)
    # The times and process ids in the logs of Kineto, and of Abseil and PyTorch.
    text = re.sub(r"(?m)^([A-Z]+):\d{4}-[\d:\- ]+ (?=\S+:\d+\])", r"\1 ", text)
    return re.sub(r"(?m)^([IWEF])\d{4} [\d:. ]+ (?=\S+:\d+\])", r"\1 ", text)


def _add_files(outcome, work, names):
    for path in sorted(work.rglob("*")):
        relative = path.relative_to(work)
        # Probes give their own files in the logs directory a name that starts so.
        if relative.parts[0] == "logs" and not path.name.startswith("own"):
            continue
        if str(relative) in names:
            continue
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path.is_file() else ""
        size = f"{path.stat().st_size} bytes" if path.is_file() else ""
        owner = relative.parts[0] if relative.parts[0] in names else LOOP
        outcome.observed[owner].append(f"file: {relative} {path.stat().st_mode:o} {size} {digest}")


def _capture(outcome, work):
    """Reads the run at once, as the script may remove it."""
    before = set(profiles.run_folders(work / "logs"))
    result = processes.run([TFPROF, "capture", "logs", "--last", LAST_STEP], work, status=None)
    outcome.said += [f"capture: {line}" for line in result.stderr.splitlines()]
    new = set(profiles.run_folders(work / "logs")) - before
    outcome.add_runs(folder for folder in new if folder.name in result.stdout + result.stderr)


def _look_back(outcome, work, mark):
    """The latest steps may still be on their way to the agent."""
    for pause in (0, 1, 5):
        if mark not in outcome.recorded:
            time.sleep(pause)
            _capture(outcome, work)


def _attend(process, request, answer):
    """Answers the script's requests until it ends. Returns its streams, or None if it hangs."""
    deadline = time.monotonic() + processes.DEADLINE_SECONDS
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=0.05)
        if request.is_symlink():
            answer(str(request.readlink()))
            request.unlink()
            deadline = time.monotonic() + processes.DEADLINE_SECONDS
    return None


def _run(mode, probes, folder, python):
    work = folder / "work"
    work.mkdir(parents=True)
    first = probes[0]
    command = [
        python or first.python,
        *first.options.split(),
        FOLDER / "run.py",
        first.loop,
        folder,
    ]
    command += [probe.argument for probe in probes]
    if mode != BARE:
        steps = "step_function: loops.python:step" if first.loop == "python" else ""
        (folder / "tfprof.yaml").write_text(f"{_CONFIGS[mode]}\n{steps}\n")
        command = [AGENT, "--config", folder / "tfprof.yaml", *command]

    outcome = Outcome()
    # The path of a socket in one of pytest's folders would be too long.
    with tempfile.TemporaryDirectory() as temporary:
        env = {"TMPDIR": temporary, "PYTHONHASHSEED": 0, "KERAS_HOME": folder}
        with processes.started(command, work, env) as process:
            streams = _attend(
                process,
                folder / "request",
                lambda mark: mode == LOOK_BACK and _look_back(outcome, work, mark),
            )
    if streams is not None:
        # As a shell gives it.
        outcome.status = process.returncode if process.returncode >= 0 else 128 - process.returncode
        for label, text in zip(("stdout", "stderr"), streams, strict=True):
            (folder / label).write_text(text)
            outcome.add_stream(label, _without_accidents(text, work, temporary))
    _add_files(outcome, work, {probe.name for probe in probes})
    if mode == WINDOW:
        outcome.add_runs(profiles.run_folders(work / "logs"))
    return outcome


def run_all(probes, folder, python=None):
    """Side by side, as much of a short job's time is waiting. Returns each mode's outcome."""
    with ThreadPoolExecutor(len(_CONFIGS)) as pool:
        runs = {
            mode: pool.submit(_run, mode, probes, folder / mode.replace(" ", "-"), python)
            for mode in _CONFIGS
        }
    return {mode: run.result() for mode, run in runs.items()}
