"""Draws of rollouts that count only once what was learned from them is saved."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np

from ._arrays import NDArray, vector
from ._errors import InvalidError

if TYPE_CHECKING:
    from ._replay import Replay
    from ._replay_batch import ReplayBatch
    from ._scope import Handle


class RolloutOptions(TypedDict, total=False):
    """The options of `Replay.sample` that every draw of rollouts takes."""

    beta: float
    seed: int | None
    normalize: str
    uniform: bool
    at_least: Mapping[str, int] | None
    max_tokens: int | None
    token_fields: Sequence[str]
    wait: bool
    timeout: float | None


class Draws:
    """One learner's draws from a buffer that has `max_draws`.

    They skip the rows that it has used up, but the file counts them only at `commit`, or in the
    save of a Checkpoint that has this as a part. A learner that is killed thus finds again the
    rollouts that it had drawn since, and the generators' later ones too. Until they are counted,
    the rows take room in the buffer, and another learner can draw them.
    """

    def __init__(self, buffer: Replay) -> None:
        self._buffer = buffer
        self._ids: NDArray = np.empty(0, np.int64)  # one for each draw that is not counted

    def sample(
        self,
        batch_size: int | None = None,
        *,
        groups: bool = False,
        **options: Unpack[RolloutOptions],
    ) -> ReplayBatch:
        """Draw as `Replay.sample` does."""
        batch = self._buffer.sample(
            batch_size, groups=groups, peek=True, uncounted=self._ids, **options
        )
        self._ids = np.concatenate([self._ids, vector(batch.ids, "ids")])
        return batch

    def sample_groups(self, n: int | None = None, **options: Unpack[RolloutOptions]) -> ReplayBatch:
        """Draw as `Replay.sample_groups` does."""
        return self.sample(n, groups=True, **options)

    def commit(self) -> None:
        """Count the draws so far, durably."""
        self._count_in(self._buffer)
        self.forget()

    def forget(self) -> None:
        """Take back the draws that have not been counted."""
        self._ids = self._ids[:0]

    def _count_in(self, handle: Handle) -> None:
        address = self._buffer._scope.live.address
        if handle._scope.live.address != address:
            raise InvalidError(f"{self._buffer.name!r} is in {address}, not in this file")
        if len(self._ids):
            handle._write("replay/count", name=self._buffer.name, ids=self._ids)
