"""Trains a transformer in PyTorch, and prints the steps' times with and without recording as JSON.

It runs under a config that records all the time. Two processes of one program differ by more than
that costs, so this one has the hooks give way in every other block, as they would to a profiler.

The time of the arithmetic varies by far more than recording costs, too. So the transformer has a
twin, with the same modules and ops on tiny tensors. In place of the arithmetic, that copies memory
around each layer, which leaves the core's caches cold. Only the CPU time of the parts between those
copies is compared.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from bench.cpu_time import helpers_seconds

LAYERS, HEADS = 4, 4
# The width, the number of words, and the tokens in a text.
SIZES, TWIN_SIZES = (256, 1024, 64), (8, 16, 2)
# The first step of a block starts or stops the recording, and the second notes all that is new.
SETTLING_STEPS, TIMED_STEPS = 2, 8


class Filler:
    """Stands for the twin's arithmetic."""

    SWEPT_BYTES, PIECE_BYTES = 8 << 20, 128 << 10
    SECONDS = 0.0005

    def __init__(self) -> None:
        # The thread's CPU time from each call to the next.
        self.parts: list[float] = []
        self._ended = 0.0
        self._memory = memoryview(bytearray(b"x" * self.SWEPT_BYTES))
        self._piece = bytes(self.PIECE_BYTES)
        self._place = 0

    def __call__(self, *_: object) -> None:
        self.parts.append(time.thread_time() - self._ended)
        until = time.perf_counter() + self.SECONDS
        while time.perf_counter() < until:
            self._memory[self._place : self._place + self.PIECE_BYTES] = self._piece
            self._place = (self._place + self.PIECE_BYTES) % self.SWEPT_BYTES
        self._ended = time.thread_time()

    def follow_layer(self, _module: object, _inputs: object, output: Any) -> None:
        self()
        output.register_hook(self)


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.into_heads, self.out_of_heads = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, values: Any) -> Any:
        heads = self.into_heads(self.first_norm(values)).unflatten(2, (3, HEADS, -1))
        mixed = nn.functional.scaled_dot_product_attention(
            *heads.permute(2, 0, 3, 1, 4), is_causal=True
        )
        values = values + self.out_of_heads(mixed.transpose(1, 2).flatten(2))
        return values + self.mlp(self.second_norm(values))


def training(
    batch_size: int, sizes: tuple[int, int, int], filler: Filler | None = None
) -> Callable[[], None]:
    """The result makes a step."""
    width, words, tokens = sizes
    blocks = [Block(width) for _ in range(LAYERS)]
    model = nn.Sequential(nn.Embedding(words, width), *blocks, nn.Linear(width, words))
    for module in model.modules():
        if filler and isinstance(module, nn.Linear):
            module.register_forward_hook(filler.follow_layer)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    texts = torch.utils.data.TensorDataset(torch.randint(words, (50_000, tokens + 1)))
    batches = iter(torch.utils.data.DataLoader(texts, batch_size))

    def step() -> None:
        (text,) = next(batches)
        optimizer.zero_grad()
        guesses = model(text[:, :-1]).flatten(0, 1)
        nn.functional.cross_entropy(guesses, text[:, 1:].flatten()).backward()
        optimizer.step()
        if filler:
            filler()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float)
    parser.add_argument("batch_size", type=int)
    parser.add_argument("--twin", action="store_true", help="trains the twin")
    options = parser.parse_args()
    torch.set_num_threads(1)
    filler = Filler()
    if options.twin:
        step = training(options.batch_size, TWIN_SIZES, filler)
    else:
        step = training(options.batch_size, SIZES)
    for _ in range(5):
        step()
    modules: Any = sys.modules
    requests = modules["tfprof_hooks.recording.profiler_requests"].requests

    def block(is_recorded: bool) -> dict[str, Any]:
        requests.yield_to_profiler(None if is_recorded else b"the benchmark has paused it.")
        for _ in range(SETTLING_STEPS):
            step()
        helpers_before = helpers_seconds()
        start, parts = time.perf_counter(), []
        for _ in range(TIMED_STEPS):
            filler.parts = []
            step()
            parts.append(filler.parts)
        filler.parts = []
        seconds = time.perf_counter() - start
        return {
            "step_seconds": seconds / TIMED_STEPS,
            "parts": parts,
            "helpers_share": (helpers_seconds() - helpers_before) / seconds,
        }

    blocks = [block(False)]
    until = time.monotonic() + options.seconds
    while time.monotonic() < until:
        blocks += [block(True), block(False)]
    block(True)
    print(json.dumps(blocks), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
