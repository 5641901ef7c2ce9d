"""A new pass over a data set is slow for a known reason, and sets off no look-back."""

from __future__ import annotations

from typing import Any

from . import patching
from .rank import this_rank


def hook_torch(dataloader: Any) -> None:
    patching.patch_before(dataloader.DataLoader, "__iter__", this_rank.excuse_step)


def hook_tensorflow(iterator_ops: Any) -> None:
    patching.patch_before(iterator_ops.OwnedIterator, "__init__", this_rank.excuse_step)
