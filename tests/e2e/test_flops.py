"""FLOPs agree with the frameworks' own counts, and say what is wrong on a GPU."""

import json
import re

import pytest

from tests.e2e.test_replay import RECORDINGS
from tests.support import jobs, processes, stacks
from tests.support.paths import TFPROF, TRAINING_PYTHON, WORKLOADS
from tests.support.tiers import long

HARDWARE_FINDINGS = {"idle_tensor_cores", "unaligned_sizes", "pageable_copies"}
V100 = [{"id": 0, "name": "Tesla V100-SXM2-32GB", "numSms": 80}]


def profile(folder, workload, *models, python=TRAINING_PYTHON, config="", env=None):
    """Returns each model's analysis, with the FLOPs that the script expects in it."""
    windows = [{"steps": f"{4 * index + 2}-{4 * index + 3}"} for index in range(len(models))]
    command = [python, WORKLOADS / "flops" / workload, *models]
    jobs.profile(folder, command, f"windows: {json.dumps(windows)}\n{config}", env)
    summaries = [json.loads(file.read_text()) for file in folder.glob("logs/*/*/*/summary.json")]
    summaries.sort(key=lambda summary: summary["steps"]["first"])
    expected = json.loads((folder / "expected.json").read_text())
    pairs = zip(summaries, expected, strict=True)
    return [each["analysis"] | {"expected": flops} for each, flops in pairs]


def row(analysis, table, name):
    (found,) = [each for each in analysis[table] if each["name"].partition(" (")[0] == name]
    return found


def assert_agrees(analysis, tolerance):
    assert analysis["flops_per_step"] == pytest.approx(analysis["expected"], rel=tolerance)
    assert sum(each["flops"] for each in analysis["products"]) == analysis["flops_per_step"]
    assert all(each["flops_per_second"] > 0 for each in analysis["products"])
    assert analysis["model_flops_utilisation"] is analysis["no_utilisation"] is None


def assert_lacks_shapes(analysis):
    assert analysis["flops_per_step"] is None
    assert "no shapes for" in analysis["no_utilisation"]
    assert analysis["products"]


@pytest.mark.slow
def test_pytorch_agrees_with_its_flop_counter(tmp_path):
    transformer, convnet, autocast, oddities, recurrent = profile(
        tmp_path, "on_torch.py", "transformer", "convnet", "autocast", "oddities", "recurrent"
    )
    for analysis, model in ((transformer, "Transformer"), (convnet, "ConvNet")):
        assert_agrees(analysis, 1e-9)
        assert row(analysis, "layers", model)["flops"] == analysis["expected"]
    head = row(transformer, "layers", "Transformer.head")
    assert head["flops"] == 3 * 2 * 120 * 64 * 101
    assert head["flops_per_second"] == pytest.approx(
        head["flops"] / head["total_seconds"], rel=1e-3
    )
    assert row(convnet, "ops", "aten::addmm")["flops"] == 2 * 4 * 32 * 10
    shapes = {each["shape"]: each for each in transformer["products"]}
    assert shapes["12 heads of 16, 40 queries, 40 keys"]["calls"] == 2
    assert_agrees(autocast, 1e-9)
    assert {each["type"] for each in autocast["products"]} == {"bfloat16"}
    assert sum(each["flops"] for each in oddities["products"]) == 2 * 2 * 8 * 16 * 32
    assert_lacks_shapes(recurrent)

    (run,) = tmp_path.glob("logs/*/*/*steps2-3")
    report = processes.run([TFPROF, "report", run], tmp_path).stdout
    assert "convolutions come to 35.5 MFLOP per step" in report
    assert "[120,64] x [64,101]" in report


@pytest.mark.slow
@pytest.mark.long
def test_pytorch_compiled(tmp_path):
    (analysis,) = profile(tmp_path, "on_torch.py", "compiled")
    assert_agrees(analysis, 1e-9)


@pytest.mark.slow
@pytest.mark.long
def test_pytorch_on_the_public_path(tmp_path):
    config = "capture: public\nhost_tracer_level: 3"
    for analysis in profile(tmp_path, "on_torch.py", "transformer", "convnet", config=config):
        assert_agrees(analysis, 1e-9)


@pytest.mark.slow
@pytest.mark.long
def test_an_older_pytorch(tmp_path, conda_python):
    convnet, oddities = profile(tmp_path, "on_torch.py", "convnet", "oddities", python=conda_python)
    assert_agrees(convnet, 1e-9)
    assert sum(each["flops"] for each in oddities["products"]) == 2 * 2 * 8 * 16 * 32


@pytest.mark.slow
def test_jax_agrees_with_xlas_cost_analysis(tmp_path):
    transformer, convnet = profile(tmp_path, "on_jax.py", "transformer", "convnet")
    assert_agrees(transformer, 0.01)
    assert_agrees(convnet, 0.01)
    assert row(transformer, "layers", "mlp")["flops"] == 3 * 2 * 2 * 192 * 512 * 1024


@pytest.mark.slow
@pytest.mark.long
def test_each_turn_of_a_loop_counts(tmp_path):
    (looped,) = profile(tmp_path, "on_jax.py", "looped")
    assert looped["flops_per_step"] == 5 * 3 * 2 * 128 * 256 * 256


@pytest.mark.slow
def test_hidden_products_of_jax_count_or_leave_no_figure(tmp_path):
    counted, nested, open_ended, freed = profile(
        tmp_path, "hidden_in_jax.py", "counted", "nested", "open-ended", "freed"
    )
    assert_agrees(counted, 1e-9)
    assert_agrees(nested, 1e-9)
    assert_lacks_shapes(open_ended)
    assert_lacks_shapes(freed)


@pytest.mark.parametrize("onednn", [long("1"), long("0")])
def test_tensorflow(tmp_path, onednn):
    models = ("transformer", "convnet", "transformer-eager", "convnet-eager", "transformer-xla")
    found = profile(tmp_path, "on_tensorflow.py", *models, env={"TF_ENABLE_ONEDNN_OPTS": onednn})
    for analysis in found:
        assert_agrees(analysis, 1e-9)
    for analysis in found[::2]:
        (last,) = [each for each in analysis["layers"] if each["name"].endswith("/last")]
        assert last["flops"] == 3 * 2 * 96 * 64 * 160


@pytest.mark.long
@pytest.mark.parametrize("stack", stacks.cases("tensorflow-2.4", "tensorflow-2.11"))
def test_an_older_tensorflow(tmp_path, stack):
    models = ("transformer", "convnet", "convnet-eager")
    for analysis in profile(tmp_path, "on_tensorflow.py", *models, python=stacks.python(stack)):
        assert_agrees(analysis, 1e-9)


def event(category, name, start, duration, **arguments):
    thread = 7 if "stream" in arguments else 1
    place = {"pid": 9, "tid": thread, "ts": 1_700_000_000_000_000 + start, "dur": duration}
    return {"ph": "X", "cat": category, "name": name, **place, "args": arguments}


def test_a_trace_of_pytorchs_profiler(tmp_path):
    """Each step of 10 ms uploads 8 MB for 1 ms, and then multiplies for 8 ms."""
    shapes = {"Input type": ["float", "float"], "Input Dims": [[4096, 2048], [2048, 6144]]}
    events = []
    for step in range(3):
        at, copy, launch = 10_000 * step, 2 * step + 1, 2 * step + 2
        on_gpu = {"device": 0, "stream": 7}
        upload = "Memcpy HtoD (Pageable -> Device)"
        events += [
            event("user_annotation", f"ProfilerStep#{step + 1}", at, 10_000),
            event("cuda_runtime", "cudaMemcpyAsync", at + 10, 1000, correlation=copy),
            event("gpu_memcpy", upload, at + 20, 1000, correlation=copy, bytes=8_000_000, **on_gpu),
            event("cpu_op", "aten::mm", at + 1100, 50, **shapes),
            event("cuda_runtime", "cudaLaunchKernel", at + 1110, 5, correlation=launch),
            event("kernel", "volta_sgemm_128x64_nn", at + 1200, 8000, correlation=launch, **on_gpu),
        ]
    (tmp_path / "a.json").write_text(json.dumps({"deviceProperties": V100, "traceEvents": events}))
    summary = json.loads(processes.run([TFPROF, "report", "--json", "a.json"], tmp_path).stdout)
    flops = 2 * 4096 * 2048 * 6144
    assert summary["analysis"]["flops_per_step"] == flops
    assert summary["analysis"]["model_flops_utilisation"] == pytest.approx(flops / 0.01 / 15.7e12)
    costs = {each["kind"]: each["seconds_lost_per_step"] for each in summary["findings"]}
    assert costs["idle_tensor_cores"] == pytest.approx(0.004)
    assert costs["pageable_copies"] == pytest.approx(0.001)


def test_a_tiny_share_and_a_rare_product_do_not_read_as_zero(tmp_path):
    """The first of four whole steps has a product of 2 FLOPs."""
    shapes = {"Input type": ["float", "float"], "Input Dims": [[1, 1], [1, 1]]}
    events = [event("cpu_op", "aten::mm", 100, 50, **shapes)]
    for step in range(5):
        at, launch, kernel = 1000 * step, {"correlation": step + 1}, "fill" if step else "sgemm"
        events += [
            event("user_annotation", f"ProfilerStep#{step + 1}", at, 1000),
            event("cuda_runtime", "cudaLaunchKernel", at + 110, 5, **launch),
            event("kernel", kernel, at + 200, 2, device=0, stream=7, **launch),
        ]
    (tmp_path / "a.json").write_text(json.dumps({"deviceProperties": V100, "traceEvents": events}))
    report = processes.run([TFPROF, "report", "a.json"], tmp_path).stdout
    assert re.search(r" 0\.25 +0\.5 FLOP +1 MFLOP/s +0\.000006% ", report), report


@pytest.mark.parametrize(
    ("name", "has_shapes"),
    [
        ("mi250.json.gz", True),
        long("job128-rank0.json.gz", True),
        long("job128-rank1.json.gz", True),
        long("dlrm-8-ranks.tar.gz", True),
        long("a100-ddp-rank0.json.gz", False),
        long("alexnet.json.gz", False),
    ],
)
def test_recordings_get_no_false_finding(tmp_path, name, has_shapes):
    if not (RECORDINGS / name).exists():
        pytest.skip(f"there are no recordings in {RECORDINGS}")
    report = processes.run([TFPROF, "report", "--json", RECORDINGS / name], tmp_path)
    summary = json.loads(report.stdout)
    assert not HARDWARE_FINDINGS & {each["kind"] for each in summary["findings"]}
    analysis = summary["analysis"]
    assert (analysis["flops_per_step"] is not None) == has_shapes
    assert (analysis["model_flops_utilisation"] is not None) == name.startswith("dlrm")
    assert all((each["share_of_peak"] or 0) < 1 for each in analysis["products"])
