"""Findings name the planted line. bench/causes.py runs all cases."""

import json

import pytest

from tests.support import browser, causes, jobs, processes, profiles, stacks, viewer
from tests.support.paths import ROOT, TFPROF, TRAINING_PYTHON
from tests.support.tiers import long

SAMPLES = {
    "python": [
        "keeps_bytes",
        "keeps_arrays_in_short_steps",
        "fills_memory_with_arrays",
        "asks_for_a_huge_array",
    ],
    "gpu": ["fills_it"],
    "torch": ["keeps_features", "loads_without_workers"],
    "tensorflow": ["keeps_embeddings", "traces_for_each_number", "has_a_slow_op_among_maps"],
    "jax": ["keeps_activations", "compiles_for_each_length"],
}


def check(names, folder, python=TRAINING_PYTHON):
    outcomes = list(causes.run(names, folder, python))
    assert [(each.case.name, each.misses) for each in outcomes if each.misses] == []
    for each in outcomes:
        later = json.loads(processes.run([TFPROF, "report", each.run, "--json"], folder).stdout)
        assert each.finding in later["findings"]
    return outcomes


@pytest.mark.parametrize(
    "group", [pytest.param(g, marks=[] if g == "python" else [pytest.mark.slow]) for g in SAMPLES]
)
def test_a_sample_of_the_cases(tmp_path, group):
    check([f"{group}.{name}" for name in SAMPLES[group]], tmp_path)


@pytest.mark.parametrize("stack", stacks.cases("tensorflow-2.7", "pytorch-1.10", "jax-0.4.38"))
def test_older_releases(tmp_path, stack):
    group = stack.partition("-")[0].removeprefix("py")
    check([f"{group}.{name}" for name in SAMPLES[group]], tmp_path, stacks.python(stack))


@pytest.mark.parametrize("name", [long("torch.compiles_for_each_text")])
def test_the_run_has_none_of_the_scripts_texts(tmp_path, name):
    (outcome,) = check([name], tmp_path)
    for file in outcome.run.iterdir():
        assert b"private" not in file.read_bytes()
        assert b"len(mode)" not in file.read_bytes()


# The batches are so large that the steps wait for their copies even on busy cores.
FIT_ON_ARRAYS = """
import keras, numpy as np
layers = [keras.layers.Cropping2D(159), keras.layers.Flatten(), keras.layers.Dense(1)]
model = keras.Sequential([keras.Input((320, 320, 3)), *layers])
model.compile("sgd", "mse")
x = np.zeros((24 * 32, 320, 320, 3), "float32")
model.fit(x, x[:, 0, 0, 0], batch_size=32, verbose=0)
"""


@pytest.mark.long
@pytest.mark.slow
def test_arrays_get_no_advice_about_a_pipeline(tmp_path):
    (tmp_path / "train.py").write_text(FIT_ON_ARRAYS)
    jobs.profile(tmp_path, [TRAINING_PYTHON, "train.py"], "steps: 10-20")
    findings = profiles.only_run(tmp_path / "logs").summary["findings"]
    (finding,) = (each for each in findings if each["kind"] == "input_bound")
    assert finding["source"]["line"] == len(FIT_ON_ARRAYS.splitlines())
    assert "Keras to copy each batch" in finding["evidence"]
    assert finding["advice"].startswith("Keep the arrays in a smaller type")


@pytest.mark.slow
def test_the_report_and_the_page_list_the_holders(tmp_path):
    (outcome,) = check(["python.fills_memory_with_arrays"], tmp_path)
    case = outcome.case
    (peak,) = json.loads((outcome.run / "summary.json").read_text())["analysis"]["memory"]
    assert (peak["allocator"], peak["out_of_memory"]) == ("Python and NumPy", True)
    assert (peak["lines"][0]["line"], peak["lines"][0]["bytes"] % 48_000_000) == (case.line, 0)
    place = f"{case.file.name}:{case.line}, in {case.function}"
    report = processes.run([TFPROF, "report", outcome.run], tmp_path).stdout
    assert place in report.partition("Memory in Python and NumPy as it ran out")[2]
    with browser.opened(outcome.run / "report.html") as page:
        assert place in page.locator("#memory table").inner_text()
        assert page.problems == []


@pytest.mark.parametrize("onednn", [long("0"), long("1")])
def test_xprof_has_a_memory_profile_of_the_example(tmp_path, onednn):
    command = [TRAINING_PYTHON, ROOT / "examples" / "train.py"]
    jobs.profile(tmp_path, command, env={"TF_ENABLE_ONEDNN_OPTS": onednn})
    memory = viewer.tool("memory_profile", profiles.only_run(tmp_path / "logs").files)
    (allocator,) = memory["memoryProfilePerAllocator"].values()
    in_use = [each["activityMetadata"] for each in allocator["memoryProfileSnapshots"]]
    # That is the size of the hidden layer's kernel, and so of its gradient.
    assert any(each["tfOpName"] for each in in_use if int(each["requestedBytes"]) >= 784 * 512 * 4)
