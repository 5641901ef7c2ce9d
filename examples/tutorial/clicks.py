"""Learns to predict clicks from made-up data, on the ranks that srun or torchrun starts.

It knows nothing of tfprof. One of its lines is slow, and docs/tutorial.md finds it.
"""

from __future__ import annotations

import itertools
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

FEATURES = 64
BATCH_SIZE = 3000
STEPS = 25


def get_batch() -> tuple[torch.Tensor, torch.Tensor]:
    """A click is likely if the first few features are high."""
    features = torch.randn(BATCH_SIZE, FEATURES)
    return features, torch.bernoulli(features[:, :8].sum(dim=1).sigmoid())


def auc(scores: torch.Tensor, clicks: torch.Tensor) -> float:
    """How often a sample with a click has a higher score than one without."""
    hits, misses = scores[clicks == 1], scores[clicks == 0]
    wins = sum(a > b for a, b in itertools.product(hits.tolist(), misses.tolist()))
    return float(wins) / (len(hits) * len(misses))


def main() -> None:
    if "RANK" not in os.environ:  # torchrun sets these, and srun has its own names for them.
        os.environ.update(RANK=os.environ["SLURM_PROCID"], WORLD_SIZE=os.environ["SLURM_NTASKS"])
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    torch.manual_seed(rank)
    model = DistributedDataParallel(
        nn.Sequential(
            nn.Linear(FEATURES, 256), nn.ReLU(), nn.Linear(256, 64), nn.ReLU(), nn.Linear(64, 1)
        )
    )
    optimizer = torch.optim.Adam(model.parameters())

    for step in range(1, STEPS + 1):
        features, clicks = get_batch()
        scores = model(features).squeeze(1)
        loss = nn.functional.binary_cross_entropy_with_logits(scores, clicks)
        if rank == 0:
            print(f"step {step}: loss {loss.item():.3f}, AUC {auc(scores.detach(), clicks):.3f}")
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
