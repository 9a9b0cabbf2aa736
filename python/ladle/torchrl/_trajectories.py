"""Which trajectory each added step belongs to.

TorchRL finds trajectories when it samples, as runs of neighbours in its storage. Here they are
found when steps are added. Each gets a random number, which is the buffer's stream, so that its
steps stay linked when those of other environments or processes come in between.
"""

from __future__ import annotations

import hashlib
import os
import secrets
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from .._arrays import NDArray
from .._errors import InvalidError
from .._tensordicts import OWN, field_name

STREAM = f"{OWN}trajectory"
_COLLECTOR_IDS = "collector.traj_ids"
_NOT_OBSERVED = {"done", "terminated", "truncated", "reward"}
_MOST_OPEN = 1 << 16  # beyond so many unfinished trajectories, the oldest may not be continued


class Trajectories:
    """Links the steps that one process adds, by the keys of a SliceSampler.

    Neighbours are linked as in TorchRL, with two more cuts that keep environments apart: where a
    collector's ids change, and where an observation is not the last step's next one. The second
    is made only in data whose observations mostly do go on from each other. Steps that are not
    neighbours are linked if they have the same ids and the observation goes on. So the slices of
    flattened batches are as with ndim=2. Within one batch, the ids overrule the observations.
    """

    def __init__(self, sampler: Any) -> None:
        ends = [field_name(key) for key in sampler.end_keys or [sampler.end_key]]
        self._end_names = ends
        self._id_names = [_COLLECTOR_IDS, "episode"]
        self._by_ids: bool = sampler._fetch_traj
        if sampler.traj_key is not None and field_name(sampler.traj_key) != _COLLECTOR_IDS:
            self._id_names = [field_name(sampler.traj_key)]
        # The name of the flag that ends a stream records the keys, so that they cannot change.
        self.end = f"{OWN}end by {' or '.join(self._id_names if self._by_ids else ends)}"
        self.forget()

    def forget(self) -> None:
        """Make the next steps start trajectories."""
        self._pid = os.getpid()
        # By environment and ids: the stream, and a digest of the observation that would follow.
        self._open: dict[str, tuple[int, str]] = {}
        self._newest: list[str] = []  # each environment's key in _open
        self._votes = 0  # neighbours whose observations went on, less those whose did not
        self._last_call: tuple[NDArray, str] | None = None

    def state_dict(self) -> dict[str, Any]:
        return {"open": dict(self._open), "newest": [*self._newest], "votes": self._votes}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.forget()
        self._open = dict(state["open"])
        self._newest = [*state["newest"]]
        self._votes = state["votes"]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pid": None}  # a copy must not go on with the same streams

    def link(self, rows: Mapping[str, Any], envs: int) -> dict[str, Any]:
        """Return the stream and the end flag of rows that take turns among `envs` environments."""
        if self._pid != os.getpid():
            self.forget()
        count = len(next(iter(rows.values())))
        ended, ids, by_ids = self._signals(rows, count)
        now, following = _observations(rows)

        # Each of these says something of a row and the one `envs` before it.
        same_ids = _equal(ids, ids, envs, count)
        goes_on = _equal(following, now, envs, count)
        running = same_ids & ~ended[:-envs]
        if now:
            self._votes += 2 * int(goes_on[running].sum()) - int(running.sum())
        linked = same_ids if by_ids else running
        if _COLLECTOR_IDS not in rows and self._votes > 0:
            linked = linked & goes_on
        elif _COLLECTOR_IDS not in rows and now and envs == 1:
            self._refuse_environments(now, following, ended)
        ended[:-envs] &= ~linked

        streams = np.empty(count, np.int64)
        self._newest += [""] * (envs - len(self._newest))
        for env in range(envs):
            steps = np.arange(env, count, envs)
            runs = np.split(steps, np.flatnonzero(~linked[env::envs]) + 1)
            for run in runs:
                key = f"{env} {_digest(ids, run[0])}"
                is_neighbour = run is runs[0] and key == self._newest[env]
                streams[run] = stream = self._stream(key, _digest(now, run[0]), is_neighbour)
                if not ended[run[-1]]:
                    self._open[key] = stream, _digest(following, run[-1])
                self._newest[env] = key
        if len(self._open) > 2 * _MOST_OPEN:
            self._open = dict([*self._open.items()][-_MOST_OPEN:])
        return {STREAM: torch.from_numpy(streams), self.end: torch.from_numpy(ended)}

    def _signals(self, rows: Mapping[str, Any], count: int) -> tuple[NDArray, list[NDArray], bool]:
        """Return the rows' end flags and ids, and whether a trajectory goes on past such a flag."""
        id_name = next((name for name in self._id_names if name in rows), None)
        end_names = [name for name in self._end_names if name in rows]
        if id_name is None and not end_names:
            raise InvalidError(
                "slices need a key that tells trajectories apart, but the tensordict has none of "
                + ", ".join(self._id_names + self._end_names)
            )
        by_ids = id_name is not None and (self._by_ids or not end_names)
        ended = np.zeros(count, bool)
        for name in end_names:
            flags = rows[name].reshape(count, -1).bool().numpy(force=True)
            if flags.shape[1] > 1 and not by_ids:
                raise InvalidError(f"{name!r} must have one flag a step, not {flags.shape[1]}")
            ended |= flags.all(1)
        wanted = (_COLLECTOR_IDS, id_name if by_ids else None)
        return ended, [_bytes(rows[name]) for name in sorted(rows) if name in wanted], by_ids

    def _stream(self, key: str, observed: str, is_neighbour: bool) -> int:
        """Return the stream of the open trajectory that a step goes on with, or else a new one."""
        if key not in self._open:
            return secrets.randbits(63)
        stream, expected = self._open.pop(key)
        goes_on = bool(observed) and observed == expected
        is_linked = goes_on or (is_neighbour and self._votes <= 0)
        if is_neighbour and observed:
            self._votes += 1 if goes_on else -1
        return stream if is_linked else secrets.randbits(63)

    def _refuse_environments(
        self, now: list[NDArray], following: list[NDArray], ended: NDArray
    ) -> None:
        """Refuse a call whose rows each go on from the row at the same place of the last call."""
        if self._last_call is not None:
            running, expected = self._last_call
            is_alike = len(running) == len(ended) and running.sum() > 1
            if is_alike and _digest(now, running) == expected:
                raise InvalidError(
                    f"these {len(ended)} rows are one step of as many environments, not steps of"
                    " one; make the buffer with a storage of ndim=2, and call add"
                )
        self._last_call = ~ended, _digest(following, ~ended)


def _observations(rows: Mapping[str, Any]) -> tuple[list[NDArray], list[NDArray]]:
    """Return the values that a step has both for itself and under "next", and those next ones."""
    now, following = [], []
    for name in sorted(rows):
        value, after = rows[name], rows.get(f"next.{name}")
        if after is None or name.rpartition(".")[2] in _NOT_OBSERVED:
            continue
        if (value.shape, value.dtype) == (after.shape, after.dtype):
            now.append(_bytes(value))
            following.append(_bytes(after))
    return now, following


def _bytes(value: Any) -> NDArray:
    """Return a matrix of each row's bytes, in which NaN equals itself."""
    flat = value.detach().cpu().flatten().clone(memory_format=torch.contiguous_format)
    return np.asarray(flat.view(torch.uint8).reshape(len(value), -1))


def _equal(earlier: list[NDArray], later: list[NDArray], distance: int, count: int) -> NDArray:
    equal = np.ones(count - distance, bool)
    for a, b in zip(earlier, later, strict=True):
        equal &= (a[:-distance] == b[distance:]).all(1)
    return equal


def _digest(values: Iterable[NDArray], rows: Any) -> str:
    """Return a digest of some rows, which is empty if there are no values."""
    data = b"".join(value[rows].tobytes() for value in values)
    return hashlib.sha256(data).hexdigest()[:16] if data else ""
