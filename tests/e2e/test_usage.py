"""Mistakes in the command line of `tfprof`, and patterns such as `logs/*`."""

import json

import pytest

from tests.support import jobs, processes, profiles
from tests.support.paths import BUILD, STEPPER, TFPROF


def tfprof(folder, *words, status=0):
    return processes.run([TFPROF, *words], folder, status=status)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    jobs.profile(folder, STEPPER, "steps: 2-4, 7-9")
    return folder


@pytest.mark.parametrize("pattern", ["logs/*", "logs/plugins/*", "logs/plugins/profile/*"])
def test_a_pattern_for_all_of_a_folder_reads_that_folder(job, pattern):
    paths = [path.relative_to(job) for path in job.glob(pattern)]
    # A pattern with one match is that path alone, so each is given twice.
    assert tfprof(job, "report", *paths, *paths).stdout == tfprof(job, "report", "logs").stdout


def test_the_files_of_a_run_stand_for_that_run_alone(job):
    earlier = next(run for run in profiles.run_folders(job / "logs") if "steps2-4" in run.name)
    summary = json.loads(tfprof(job, "report", *earlier.iterdir(), "--json").stdout)
    assert summary["steps"] == {"first": 2, "last": 4}


@pytest.mark.parametrize("names", [["a.json", "b.json", "c.json"], ["a.tar.gz", "b.tar.gz"]])
def test_a_part_of_a_folder_or_several_tarballs_are_refused(tmp_path, names):
    for name in names:
        (tmp_path / name).touch()
    error = tfprof(tmp_path, "export", *names[:2], status=2).stderr
    assert f"given 2 paths. Name one of them, as in `tfprof export {names[0]}`." in error


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "no command was given"),
        ("repot logs", "there is no command `repot`. Did you mean `report`?"),
        ("python train.py", "start it with `tfprof-agent`"),
        ("report --jsn", "has no option --jsn, but has --json. See `tfprof report --help`."),
        ("report --html", "--html needs a value"),
        ("report --rows 0", "--rows: `0` is not a whole number from 1 to 120"),
        ("export --format svg", "`svg` is not one of perfetto, speedscope, csv"),
        ("diff a", "the argument B is required"),
        ("diff a b c", "`c` is one argument more than `tfprof diff` takes"),
        ("capture --next 1 --last 1", "--next cannot be used with --last"),
        ("capture --for soon", "--for takes a time"),
    ],
)
def test_a_mistake_is_named(tmp_path, words, expected):
    assert expected in tfprof(tmp_path, *words.split(), status=2).stderr


def test_help_can_stand_before_a_command(tmp_path):
    assert tfprof(tmp_path, "help", "diff").stdout == tfprof(tmp_path, "diff", "--help").stdout


@pytest.mark.parametrize("command", ["tfprof", "tfprof diff", "tfprof-agent", "tfprof-aggregator"])
def test_the_help_fits_a_terminal(tmp_path, command):
    program, *words = command.split()
    text = processes.run([BUILD / "bin" / program, *words, "--help"], tmp_path).stdout
    assert [line for line in text.splitlines() if len(line) > 80] == []
