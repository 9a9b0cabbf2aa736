"""A process's place among the ranks of a training job, and messages from rank 0."""

from __future__ import annotations

import os
import sys
from typing import Any

from ._errors import InvalidError


def _engine() -> Any:
    """Return `torch.distributed` if it has a process group."""
    engine = sys.modules.get("torch.distributed")
    return engine if engine and engine.is_available() and engine.is_initialized() else None


def place() -> tuple[int, int]:
    """Return this process's rank and their number, as PyTorch's engine or torchrun has them."""
    if engine := _engine():
        return engine.get_rank(), engine.get_world_size()
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    return 0, 1


def in_group(rank: int, world_size: int) -> bool:
    """Report whether these are this process's place in a process group of several."""
    return world_size > 1 and _engine() is not None and place() == (rank, world_size)


def from_rank_zero(key: str, text: str) -> str:
    """Return the text that rank 0 gives for a key.

    This uses the group's store and no collective call, so rank 0 never waits.
    """
    engine = _engine()
    store = engine.distributed_c10d._get_default_store()
    if engine.get_rank() == 0:
        store.set(key, text)
        return text
    try:
        return str(store.get(key).decode())
    except RuntimeError as cause:
        raise InvalidError(
            "this loader takes its order from the same loader on rank 0, which has not begun the"
            " epoch; restore all ranks from one state, and give seed= if they work out of step"
        ) from cause
