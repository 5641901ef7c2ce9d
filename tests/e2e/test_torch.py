"""PyTorch scripts, unedited."""

import itertools
from collections import Counter

import pytest

from tests.support import jobs, processes, profiles, stand_in, torch_checks, viewer
from tests.support.paths import AGENT, TORCH_JOB
from tests.support.tiers import long

pytestmark = pytest.mark.slow


@pytest.fixture(params=["pinned", "older, in conda"])
def job(request):
    if request.param == "pinned":
        return TORCH_JOB
    return [request.getfixturevalue("conda_python"), *TORCH_JOB[1:]]


def test_ops_modules_memory_and_input_time(tmp_path, job):
    command = [*job, "--load-seconds=0.02", "--accumulate=2"]
    plain = jobs.unprofiled_result(tmp_path, [*command, "--own-profile=10,20"])
    result = jobs.profile(tmp_path, command)
    assert len(processes.messages(result)) == 2
    assert jobs.result_of(tmp_path)["weights"] == plain["weights"]
    run = jobs.good_run(tmp_path, 10, 20, "optimizer")
    assert run.summary["ranks"][0]["capture_path"] == "fast"

    # PyTorch's profiler merges an op into a parent of the same name, and we do not.
    counted = viewer.host_ops(run.files)
    for op in (
        "aten::addmm",
        "aten::tanh_backward",
        "aten::lerp_",
        "AddmmBackward0",
        "around the optimizer",
    ):
        assert counted[op.replace("::", ".")] == plain["own_ops"][op]
    assert not [event for event in run.events if "across steps" in event.line]
    modules = Counter((e.name, e.stats.get("module"), e.stats.get("pass")) for e in run.events)
    assert modules["aten.addmm:addmm", "Net.body.0", None] == 22
    assert modules["aten.addmm:addmm", "Net.head", None] == 22
    assert modules["aten.mm:mm", "Net.head", "backward"] == 44
    assert modules["aten.tanh_backward:tanh_backward", "Net.body.1", "backward"] == 22
    assert modules["aten.square:square", None, None] == 22
    assert modules["Net.body.1 (Tanh)", "Net.body.1", None] == 22

    waits_ms = torch_checks.input_ms(run)
    assert waits_ms >= 11 * 40
    assert float(viewer.overview(run.files).figures["infeed_time_ms_avg"]) == pytest.approx(
        waits_ms / 11, rel=0.02
    )
    memory = viewer.tool("memory_profile", run.files)["memoryProfilePerAllocator"]
    changes = [e for e in run.events if e.name.startswith("Memory")]
    totals = itertools.accumulate(
        (e.stats["requested_bytes"] * (1 if e.name == "MemoryAllocation" else -1) for e in changes),
        lambda total, change: max(total + change, 0),
        initial=0,
    )
    peak = int(memory["rank 0 torch cpu"]["profileSummary"]["peakStats"]["peakBytesInUse"])
    assert peak == max(totals) > 64 * 32 * 4


@pytest.mark.parametrize("optimizers", ["two", "unused", "scaled"])
def test_a_step_is_one_round_of_the_optimizers(tmp_path, optimizers):
    jobs.profile(tmp_path, [*TORCH_JOB, f"--optimizers={optimizers}"])
    jobs.good_run(tmp_path, 10, 20, "optimizer")
    assert (jobs.result_of(tmp_path)["skipped"] > 0) == (optimizers == "scaled")


@pytest.mark.parametrize(("what", "first"), [long("model", 10), ("step", 1)])
def test_torch_compile_makes_the_same_graphs(tmp_path, job, what, first):
    command = [*job, f"--compile={what}"]
    plain = jobs.unprofiled_result(tmp_path, command)
    jobs.profile(tmp_path, command, f"steps: {first}-20")
    profiled = jobs.result_of(tmp_path)
    assert (profiled["weights"], profiled["compiled_frames"]) == (
        plain["weights"],
        plain["compiled_frames"],
    )
    run = jobs.good_run(tmp_path, first, 20, "optimizer")
    assert viewer.host_ops(run.files)["CompiledFunctionBackward"] == 21 - first


@pytest.mark.parametrize("start", ["fork", long("spawn")])
def test_children_that_start_in_mid_window_are_no_ranks(tmp_path, start):
    result = jobs.profile(
        tmp_path, [*TORCH_JOB, f"--workers={start}", "--steps=14"], "steps: 10-14"
    )
    assert len(processes.messages(result)) == 2
    run = jobs.good_run(tmp_path, 10, 14, "optimizer")
    assert len(run.summary["ranks"]) == 1
    assert not any("linspace" in event.name or "SGD" in event.name for event in run.events)


def test_the_scripts_own_profiler_works_beside_ours(tmp_path):
    jobs.profile(tmp_path, [*TORCH_JOB, "--own-profile=13,15"])
    assert jobs.result_of(tmp_path)["own_ops"]["aten::addmm"] == 6
    assert viewer.host_ops(jobs.good_run(tmp_path, 10, 20, "optimizer").files)["aten.addmm"] == 22


def on_stand_in(folder, *options, settings=""):
    """PyTorch has loaded NVIDIA's libcupti, so the stand-in must be named."""
    config = f"cupti: {stand_in.cupti('future')}"
    command = [*TORCH_JOB, "--launch-kernels", *options]
    jobs.profile(
        folder,
        command,
        config,
        {**stand_in.environment("future", settings), "PYTORCH_NVML_BASED_CUDA_CHECK": "1"},
    )
    return profiles.only_run(folder / "logs")


def test_kernels_get_their_op_and_module(tmp_path):
    run = on_stand_in(tmp_path)
    found = Counter((kernel.stats["tf_op"], kernel.stats["module"]) for kernel in run.kernels)
    assert found == {("OnGpu:", "Net"): 11, ("OnGpuBackward:", "Net"): 11}


def test_cupti_is_left_to_the_scripts_profiler_and_the_gap_is_reported(tmp_path):
    run = on_stand_in(tmp_path, "--own-profile=13,15")
    (warning,) = run.summary["warnings"]
    assert "GPU events are missing while the script's own profiler ran" in warning
    assert len(run.kernels) == 2 * 8


def test_a_profiler_that_stays_subscribed_costs_later_windows_nothing(tmp_path):
    run = on_stand_in(tmp_path, "--own-profile=2,3", settings="idle_subscriber")
    assert (run.summary["complete"], len(run.kernels)) == (True, 22)


def test_torchrun_across_nodes_gives_the_trainers_as_ranks(own_cluster, tmp_path):
    (tmp_path / "run.sh").write_text(
        f"GLOO_SOCKET_IFNAME=eth0 {TORCH_JOB[0]} -m torch.distributed.run "
        "--nnodes 2 --nproc-per-node 2 "
        f"--node-rank $SLURM_PROCID --master-addr node1 --master-port 29611 {TORCH_JOB[1]}"
    )
    result = processes.run(own_cluster.srun(AGENT, "bash", "run.sh", per_node=1), tmp_path)
    assert len(processes.messages(result)) == 2
    run = profiles.only_run(tmp_path / "logs")
    places = [(rank["rank"], rank["host"]) for rank in run.summary["ranks"]]
    assert places == [(0, "node1"), (1, "node1"), (2, "node2"), (3, "node2")]
    for rank in range(4):
        jobs.assert_steps_are_the_scripts(run, 10, 20, rank)
        assert sum(event.name.startswith("gloo.all_reduce") for event in run.events_of(rank)) == 11
    assert {
        event.stats.get("module") for event in run.events if event.name == "aten.tanh:tanh"
    } == {"Net.body.1"}
    assert all(len(viewer.overview([file]).steps) == 11 for file in run.files)


@pytest.mark.long
def test_ranks_that_the_script_spawns_and_the_ranks_key(tmp_path):
    result = jobs.profile(
        tmp_path, [*TORCH_JOB, "--spawn=3"], "ranks: 0, 2\nsteps: 1-5", {"GLOO_SOCKET_IFNAME": "lo"}
    )
    assert len(processes.messages(result)) == 2
    run = profiles.only_run(tmp_path / "logs")
    assert [rank["rank"] for rank in run.summary["ranks"]] == [0, 2]
    for rank in (0, 2):
        jobs.assert_steps_are_the_scripts(run, 1, 5, rank)


COMPILES_IN_THE_WINDOW = """
import torch, tfprof
graphs = []
def backend(graph, _):
    graphs.append(graph)
    return graph.forward
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU())
    def forward(self, values):
        with tfprof.annotate("inside"):
            return self.body(values)
in_place, other = Net(), Net()
torch.compiler.reset()
in_place.compile(backend=backend, fullgraph=True)
function = torch.compile(lambda values: other(values).sum(), backend=backend, fullgraph=True)
for _ in range(12):
    function(in_place(torch.ones(2, 4)))
    tfprof.step()
print(len(graphs))
"""


def test_the_compiler_can_be_imported_reset_and_used_inside_a_window(tmp_path):
    result = jobs.profile(tmp_path, [TORCH_JOB[0], "-c", COMPILES_IN_THE_WINDOW], "steps: 1-5")
    assert result.stdout == "2\n"
    assert profiles.only_run(tmp_path / "logs").summary["complete"]
