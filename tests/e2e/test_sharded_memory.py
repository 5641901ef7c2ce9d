"""Each rank of JAX counts only its own shards of an array."""

import socket
import sys

import pytest

from tests.support import jobs, profiles

TRAIN = """
import os, sys, jax, numpy, tfprof
from jax.sharding import Mesh, NamedSharding, PartitionSpec
jax.config.update("jax_cpu_collectives_implementation", "gloo")
jax.distributed.initialize(
    sys.argv[1], 2, int(os.environ["RANK"]), cluster_detection_method="deactivate",
    coordinator_bind_address=sys.argv[1],
)
rows = NamedSharding(Mesh(numpy.array(jax.devices()), ("data",)), PartitionSpec("data"))
make = jax.jit(lambda value: jax.numpy.full((2, 1_000_000), value, "float32"), out_shardings=rows)
kept = []
for step in range(1, 22):
    kept.append(make(step).block_until_ready())
    tfprof.step()
"""
LAUNCH = 'for r in 0 1; do RANK=$r LOCAL_RANK=$r WORLD_SIZE=2 "$@" & done; wait'
SHARD_BYTES = 4_000_000


@pytest.mark.slow
@pytest.mark.long
def test_a_rank_holds_half_of_an_array_that_two_share(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    (tmp_path / "train.py").write_text(TRAIN)
    jobs.profile(tmp_path, ["sh", "-c", LAUNCH, "sh", sys.executable, "train.py", address])
    peaks = profiles.only_run(tmp_path / "logs").summary["analysis"]["memory"]
    (peak,) = (each for each in peaks if each["allocator"] == "jax arrays")
    assert peak["lines"][0]["bytes"] == 20 * SHARD_BYTES
