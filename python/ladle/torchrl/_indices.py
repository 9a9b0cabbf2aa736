"""What an index means.

TorchRL's indices are slots: the n-th row ever added lies in slot n % capacity. A Ladle buffer names
its rows by ids, which no later row gets, so that a late priority update cannot reach another row.
A sample's "index" has ids, and reading by index takes both: a number below the capacity is a slot,
and any other is an id.

The two agree for as long as the ids count the rows. After a gap in them, such as a rollback leaves,
an id below the capacity would name another row's slot. Its index is then the id plus MARK.
"""

from __future__ import annotations

from typing import Any

import torch

from .._errors import NotFoundError
from .._replay import Replay
from .._replay_batch import ReplayBatch

MARK = 10**15


class Indices:
    """Turns ids into indices, and remembers what it has learned of the gaps."""

    def __init__(self) -> None:
        self._agreed = 0  # each id below this is its row's slot
        self._has_gap = False

    def of(self, replay: Replay, ids: Any) -> Any:
        doubtful = (ids >= self._agreed) & (ids < replay.capacity)
        if not doubtful.any():
            return ids
        if self._has_gap:
            return ids + MARK * doubtful
        counts = replay.counts()
        newest = int(replay.get(index=[counts["size"] - 1], fields=[]).ids[0])
        if newest == counts["added"] - 1 and newest >= ids.max():
            self._agreed = newest + 1
            return ids
        self._has_gap = True
        return ids + MARK * doubtful


def ids_of(index: Any) -> Any:
    """Return the ids of indices that came from a write, a read or a sample."""
    return torch.where(index >= MARK, index - MARK, index)


def read(
    replay: Replay, counts: dict[str, int], index: Any, fields: list[str] | None
) -> ReplayBatch:
    """Read the rows at a vector of indices. A negative one counts back from the last slot."""
    size = counts["size"]
    is_slot = index < replay.capacity
    if (outside := is_slot & ((index < -size) | (index >= size))).any():
        raise NotFoundError(f"the index {index[outside][0]} is out of range for {size} rows")
    from_oldest = (index[is_slot] - counts["added"]) % max(size, 1)
    if is_slot.all():
        return replay.get(index=from_oldest, fields=fields)
    ids = ids_of(index)
    if is_slot.any():
        ids[is_slot] = replay.get(index=from_oldest, fields=[]).ids
    return replay.get(ids, fields=fields)
