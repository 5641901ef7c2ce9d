"""One agent between a shell and its command."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support import processes, profiles
from tests.support.paths import AGENT, BUILD, ROOT, STEPPER

STEPS = list(range(10, 21))


def python(code):
    return [AGENT, sys.executable, "-c", code]


def child_named(parent, name):
    def find():
        command = ["pgrep", "-P", str(parent), name]
        return subprocess.run(command, capture_output=True, check=False).stdout

    return int(processes.wait_until(find, name))


def test_streams_and_arguments_pass_through(tmp_path):
    code = "import sys; print(sys.stdin.read(), sys.argv[1:]); print('oops', file=sys.stderr)"
    command = [*python(code), "--steps", "", "a b"]
    with processes.started(command, tmp_path, stdin=subprocess.PIPE) as agent:
        result = processes.finish(agent, text="input")
    assert result.stdout == "input ['--steps', '', 'a b']\n"
    assert result.stderr.startswith("oops\n")


def test_the_command_has_the_same_descriptors_signals_and_group(tmp_path):
    report = "ls /proc/$$/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; ps -o pgid= -p $$"
    shell = (
        f"trap '' HUP CHLD; exec 7</dev/null <&-; \"$@\" sh -c '{report.replace(chr(39), chr(34))}'"
    )
    both = f"({shell}); echo ===; set -- {AGENT}; ({shell})"
    alone, wrapped = processes.run(["bash", "-c", both], tmp_path).stdout.split("===\n")
    assert "\n7\n" in alone
    assert wrapped == alone


def test_closing_a_descriptor_is_seen_at_once(tmp_path):
    read_end, write_end = os.pipe()
    code = f"import os, sys; os.close({write_end}); os.close(1); sys.stdin.read()"
    options = {"stdin": subprocess.PIPE, "pass_fds": [write_end]}
    with processes.started(python(code), tmp_path, **options) as agent, open(read_end) as pipe:
        os.close(write_end)
        assert (pipe.read(), agent.stdout.read(), agent.poll()) == ("", "", None)


@pytest.mark.parametrize(
    ("shell", "status"),
    [("exit 0", 0), ("exit 3", 3), ("kill -SEGV $$", -11), ("kill -KILL $$", -9)],
)
def test_the_agent_ends_as_its_command_did(tmp_path, shell, status):
    assert processes.run([AGENT, "sh", "-c", shell], tmp_path, status=None).returncode == status


@pytest.mark.parametrize(
    ("arguments", "status", "expected"),
    [
        (["no-such-command"], 127, "cannot run no-such-command"),
        (["/dev/null"], 126, "Check that it is executable"),
        ([], 125, "no command to run"),
        (["--stepz", "1", "touch", "started"], 125, "unknown option --stepz"),
        (["--steps"], 125, "--steps needs a value"),
        (["--steps", "20-10", "touch", "started"], 125, "--steps: `20-10` ends before it starts"),
        (["--config", "none.yaml", "touch", "started"], 125, "cannot open none.yaml"),
        (["--logdir", "/dev/null/x", "touch", "started"], 125, "cannot create /dev/null/x"),
    ],
)
def test_mistakes_stop_before_the_command(tmp_path, arguments, status, expected):
    (message,) = processes.messages(processes.run([AGENT, *arguments], tmp_path, status=status))
    assert expected in message
    assert not (tmp_path / "started").exists()


def test_a_missing_command_is_127_despite_a_closed_folder_on_path(tmp_path):
    (tmp_path / "closed").mkdir(mode=0)
    command = [
        *processes.WITHOUT_PRIVILEGE,
        "env",
        f"PATH={tmp_path}/closed",
        AGENT,
        "no-such-command",
    ]
    processes.run(command, tmp_path, status=127)


# Real-time signals queue, so each delivery counts. The second kind ends the test, and as the
# agent passes signals on in order, it comes after any repeat of the first.
COUNT_SIGNALS = """
import signal
counted, last = signal.SIGRTMIN + 1, signal.SIGRTMIN + 2
signal.pthread_sigmask(signal.SIG_BLOCK, [counted, last])
print("ready", flush=True)
count = 0
while signal.sigwait([counted, last]) == counted:
    count += 1
print(count)
"""


def pkill(*pattern):
    def send(agent, number):
        subprocess.run(["pkill", f"-{number}", "--session", str(agent), *pattern], check=True)

    return send


@pytest.mark.parametrize(
    "send",
    [os.kill, os.killpg, pkill("tfprof"), pkill("-f", "tfprof-agent"), pkill("-f", "sigwait")],
    ids=["agent", "group", "by-our-name", "by-our-arguments", "by-the-commands-arguments"],
)
def test_a_signal_reaches_the_command_exactly_once(tmp_path, send):
    with processes.started(python(COUNT_SIGNALS), tmp_path) as agent:
        assert agent.stdout.readline() == "ready\n"
        child_named(child_named(agent.pid, "prof-worker"), "tfprof-aggrega")
        send(agent.pid, signal.SIGRTMIN + 1)
        os.kill(agent.pid, signal.SIGRTMIN + 2)
        assert processes.finish(agent).stdout == "1\n"


def hold(folder, step, *options):
    return processes.started([AGENT, *options, *STEPPER, f"--hold-at={step}"], folder)


def test_sigterm_ends_the_command_and_its_steps_are_published(tmp_path):
    with hold(tmp_path, 12) as agent:
        processes.wait_until((tmp_path / "held").exists, "step 12")
        agent.terminate()
        processes.finish(agent, status=-signal.SIGTERM)
    assert profiles.only_run(tmp_path / "logs").step_numbers() == [10, 11, 12]


def test_a_window_is_published_while_the_job_runs_on(tmp_path):
    with hold(tmp_path, 21, "--steps=10-20", "--steps=22-23") as agent:
        processes.wait_until(lambda: profiles.run_folders(tmp_path / "logs"), "the first run")
        assert profiles.only_run(tmp_path / "logs").step_numbers() == STEPS
        (job_folder,) = tmp_path.glob(".tfprof-*")
        assert job_folder.stat().st_mode & 0o777 == 0o700
        assert agent.poll() is None
        (tmp_path / "go").touch()
        processes.finish(agent)
    assert [run.step_numbers() for run in profiles.runs_in(tmp_path / "logs")] == [STEPS, [22, 23]]


@pytest.mark.parametrize("victim", ["worker", "aggregator"])
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_the_job_outlives_the_profiler(tmp_path, victim, fate):
    (tmp_path / "tfprof.yaml").write_text("timeout: 3s")
    with hold(tmp_path, 15) as agent:
        processes.wait_until((tmp_path / "held").exists, "step 15")
        pid = child_named(agent.pid, "prof-worker")
        os.kill(pid if victim == "worker" else child_named(pid, "tfprof-aggrega"), fate)
        (tmp_path / "go").touch()
        result = processes.finish(agent)
    assert result.stdout == "done\n"
    assert any(word in result.stderr for word in ("ended early", "was killed", "is stuck"))


def test_a_killed_agent_is_not_mistaken_for_a_failed_command(tmp_path):
    with hold(tmp_path, 5) as agent:
        processes.wait_until((tmp_path / "held").exists, "step 5")
        agent.kill()
        assert "a tfprof-agent was killed" in agent.stderr.readline()
        (tmp_path / "go").touch()
        result = processes.finish(agent, status=-signal.SIGKILL)
    assert result.stdout == "done\n"
    assert "failed" not in result.stderr


IN_A_HOOK = """
import functools, signal
from tfprof_hooks.interpreter.guard import never_raises
from tfprof_hooks.recording.rank import this_rank

class Preempted(Exception):
    pass

def plain(number, frame):
    del number, frame
    raise Preempted

def once(*arguments):
    signal.signal(signal.SIGUSR1, signal.SIG_DFL)
    raise Preempted

this_rank.start_training(None)
this_rank.end_step(1, 1)
for handler in (plain, functools.partial(plain), once):
    signal.signal(signal.SIGUSR1, handler)
    try:
        never_raises(lambda: signal.raise_signal(signal.SIGUSR1))()
    except Preempted:
        print("caught")
never_raises(lambda: 1 / 0)()
"""


def test_hooks_swallow_their_own_errors_but_not_those_of_a_signal_handler(tmp_path):
    result = processes.run(python(IN_A_HOOK), tmp_path)
    assert result.stdout == "caught\n" * 3
    cause, consequence = processes.messages(result)
    assert "ZeroDivisionError" in cause
    assert "no profile of steps 10-20: profiling stopped after 1 step" in consequence


def test_scripts_in_a_row_count_their_steps_on(tmp_path):
    shell = '"$@" --steps=5 && "$@" --steps=20'
    processes.run([AGENT, "sh", "-c", shell, "sh", *STEPPER], tmp_path)
    assert profiles.only_run(tmp_path / "logs").step_numbers() == STEPS


def test_a_job_without_steps_is_told_where_they_come_from(tmp_path):
    (message,) = processes.messages(processes.run([AGENT, "true"], tmp_path))
    assert "the job ran 0 steps" in message
    assert "`fit`" in message


def test_flags_beat_the_named_config_which_beats_the_default_one(tmp_path):
    for name, step in (("tfprof.yaml", 1), ("variable.yaml", 2), ("flag.yaml", 3)):
        (tmp_path / name).write_text(f"steps: {step}\nlogdir: from {name}")
    variable = {"TFPROF_CONFIG": "variable.yaml"}
    odd = "-it's $HOME; é"
    for options, env, logdir, step in (
        ([], {}, "from tfprof.yaml", 1),
        ([], variable, "from variable.yaml", 2),
        (["--config", "flag.yaml"], variable, "from flag.yaml", 3),
        (["--steps", "4", "--logdir", odd, "--"], variable, odd, 4),
    ):
        processes.run([AGENT, *options, *STEPPER], tmp_path, env)
        assert profiles.only_run(tmp_path / logdir).step_numbers() == [step]


@pytest.mark.parametrize(
    "config", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name
)
def test_example_configs_give_complete_runs(tmp_path, config):
    command = [AGENT, "--config", config, *STEPPER, "--steps=600", "--step-seconds=0"]
    if "every: 1000" in config.read_text():
        command += ["--steps=2020", "--step-seconds=0.001"]
    processes.run(command, tmp_path, {"SCRATCH": tmp_path})
    summaries = list(tmp_path.rglob("summary.json"))
    assert summaries
    assert all(profiles.Run(file.parent).summary["complete"] for file in summaries)


def test_the_users_sitecustomize_and_path_keep_working(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("OWNER = 'user'")
    code = "import sitecustomize, sys; print(sitecustomize.OWNER, sys.path)"
    alone = processes.run(python(code)[1:], tmp_path, {"PYTHONPATH": tmp_path})
    wrapped = processes.run(python(code), tmp_path, {"PYTHONPATH": tmp_path})
    assert alone.stdout.startswith("user")
    assert wrapped.stdout == alone.stdout


def test_the_hooks_import_no_framework(tmp_path):
    code = "import sys; print(*sys.modules)"
    alone = set(processes.run(python(code)[1:], tmp_path).stdout.split())
    added = set(processes.run(python(code), tmp_path).stdout.split()) - alone
    ours = {name for name in added if name.startswith("tfprof_hooks")}
    parts = ("registry", "script", "script.logs_directory")
    assert ours == {"tfprof_hooks", *(f"tfprof_hooks.{part}" for part in parts)}
    assert {name.split(".")[0] for name in added} <= {
        "tfprof_hooks",
        "sitecustomize",
        *sys.stdlib_module_names,
    }


def test_an_installed_prefix_can_be_moved(tmp_path):
    processes.run(["cmake", "--install", BUILD, "--prefix", tmp_path / "prefix"], tmp_path)
    moved = (tmp_path / "prefix").rename(tmp_path / "moved prefix")
    processes.run([moved / "bin" / "tfprof-agent", *STEPPER], tmp_path)
    assert profiles.only_run(tmp_path / "logs").step_numbers() == STEPS


BLOCKS_A_SIGNAL = """
import os, signal, tfprof
for _ in range(25):
    tfprof.step()
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.kill(os.getpid(), signal.SIGUSR1)
assert signal.sigwait([signal.SIGUSR1]) == signal.SIGUSR1
for thread in os.listdir("/proc/self/task"):
    mask = open(f"/proc/self/task/{thread}/status").read().split("SigBlk:")[1].split()[0]
    assert int(mask, 16) >> (signal.SIGUSR1 - 1) & 1, thread
"""
# As gevent does, whose threads all run in the main one.
REPLACES_THREADS = """
import _thread
_thread.start_new_thread = lambda function, arguments: function(*arguments)
import tfprof
for _ in range(25):
    tfprof.step()
"""


@pytest.mark.parametrize("code", [BLOCKS_A_SIGNAL, REPLACES_THREADS], ids=["signal", "threads"])
def test_tfprofs_threads_stay_out_of_the_scripts_way(tmp_path, code):
    processes.run(python(code), tmp_path)
    assert profiles.only_run(tmp_path / "logs").step_numbers() == list(range(10, 21))
