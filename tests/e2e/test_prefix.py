"""What `cmake --install` gives. tests/install/ has the routes that build anew."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support import installed, processes
from tests.support.paths import BUILD


@pytest.fixture(scope="module")
def prefix():
    """Moved after it was installed."""
    with installed.home_of_nobody() as home:
        processes.run(["cmake", "--install", BUILD, "--prefix", home / "first"], home)
        yield (home / "first").rename(home / "moved here")


@pytest.mark.long
def test_a_moved_prefix_profiles_the_main_job(own_cluster, prefix):
    installed.assert_main_job_works(own_cluster, prefix.parent, prefix)


def test_every_command_has_the_same_version(prefix):
    programs = sorted((prefix / "bin").iterdir())
    (module,) = (prefix / "share/modulefiles/tfprof").iterdir()
    assert len(programs) == 4
    for program in programs:
        assert (
            processes.run([program, "--version"], "/").stdout == f"{program.name} {module.name}\n"
        )


def test_every_help_has_an_example(prefix):
    commands = [["tfprof", name] for name in offers(prefix, "tfprof", "")]
    for program, *rest in [["tfprof"], ["tfprof-agent"], ["tfprof-aggregator"], *commands]:
        text = processes.run([prefix / "bin" / program, *rest, "--help"], "/").stdout
        assert re.search(rf"Examples?:\s.*{' '.join([program, *rest])}", text, re.DOTALL)


def test_the_module_file_puts_the_commands_on_path(prefix):
    init = Path("/usr/share/modules/init/bash")
    if not init.exists():
        processes.missing("Environment Modules is not installed")
    script = f'source {init}; module use "$0"; module load tfprof; command -v tfprof-agent'
    result = processes.run(["bash", "-c", script, prefix / "share/modulefiles"], "/")
    assert result.stdout == f"{prefix}/bin/tfprof-agent\n"


def offers(prefix, *words):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        $(complete -p "$1" | sed 's/.*-F //; s/ .*//'); echo "${COMPREPLY[@]}" """
    file = prefix / "share/bash-completion/completions" / words[0]
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin"}
    return processes.run(["bash", "-c", script, file, *words], "/", env).stdout.split()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["tfprof", "d"], ["diff", "doctor"]),
        (["tfprof", "pack", "--"], ["--help", "--hosts", "--output", "--runs"]),
        (["tfprof", "pack", "lo"], []),
        (["tfprof-agent", "--l"], ["--logdir"]),
        (["tfprof-agent", "--steps", "3", "tfprof-age"], ["tfprof-agent"]),
        (["tfprof-agent", "--steps", ""], []),
        (["tfprof-agent", "python", "--l"], []),
    ],
)
def test_bash_completes(prefix, words, expected):
    assert sorted(set(offers(prefix, *words))) == expected


def test_zsh_completes(prefix):
    if not shutil.which("zsh"):
        processes.missing("zsh is not installed")
    script = r"""zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'fpath=("$FUNCTIONS" $fpath); autoload compinit; compinit -u -D'
        zpty -w shell $'tfprof rec\t--hel\t'
        zpty -w shell exit
        zpty -r shell"""
    env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "FUNCTIONS": prefix / "share/zsh/site-functions"}
    assert (
        "Write the profile of a job that was killed"
        in processes.run(["zsh", "-fc", script], "/", env, None).stdout
    )
