"""A buffer's rows, oldest first and a few at a time, on their way to another or to a pickle."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._arrays import NDArray
from .._database import Database
from .._errors import InvalidError

Chunk: TypeAlias = dict[str, NDArray]

_CHUNK_BYTES = 16 << 20


class Compressed(NamedTuple):
    """An array of uint8. Pickles name this class."""

    shape: tuple[int, ...]
    data: bytes


def by_field(prefix: str, thing: Any, obs_shape: Any) -> dict[str, Any]:
    """Name the parts of an observation, or of its space or shape."""
    if isinstance(obs_shape, dict):
        return {f"{prefix}.{key}": thing[key] for key in obs_shape}
    return {prefix: thing}


def of_file(db: Database, name: str, newest_id: int | None = None) -> Iterator[Chunk]:
    """Yield the rows that a buffer has now, or those of them up to an id."""
    with db.at() as now:
        replay = now.replay(name)
        size, step = len(replay), _CHUNK_BYTES // replay._layout.row_bytes + 1
        for start in range(0, size, step):
            batch = replay.get(index=np.arange(start, min(start + step, size)))
            count = len(batch.ids)
            if newest_id is not None:
                count = int(np.count_nonzero(batch.ids <= newest_id))
            if count == 0:
                return
            yield {field: values[:count] for field, values in batch.items()}


def of_arrays(buffer: Any) -> Iterator[Chunk]:
    """Yield the rows of one of SB3's own buffers."""
    size, shared = buffer.buffer_size, buffer.optimize_memory_usage
    # If one array has both observations, the newest next one has overwritten the oldest step's.
    count = size - 1 if shared and buffer.full else buffer.size()
    positions = np.arange(buffer.pos - count, buffer.pos) % size
    observed = by_field("obs", buffer.observations, buffer.obs_shape)
    following = buffer.observations if shared else buffer.next_observations
    step = _CHUNK_BYTES // (2 * sum(array[0].nbytes for array in observed.values())) + 1
    for start in range(0, count, step):
        here = positions[start : start + step]
        after = (here + 1) % size if shared else here
        chunk = {field: array[here] for field, array in observed.items()}
        for field, array in by_field("next_obs", following, buffer.obs_shape).items():
            chunk[field] = array[after]
        truncated = buffer.timeouts[here] != 0
        chunk["action"] = buffer.actions[here]
        chunk["reward"] = buffer.rewards[here]
        chunk["terminated"] = (buffer.dones[here] != 0) & ~truncated
        chunk["truncated"] = truncated
        chunk["env"] = np.tile(np.arange(buffer.n_envs, dtype=np.int32), (len(here), 1))
        yield {field: array.reshape(-1, *array.shape[2:]) for field, array in chunk.items()}


def to_arrays(chunks: Iterable[Chunk], n_envs: int, buffer: Any) -> None:
    """Replace the rows of one of SB3's own buffers."""
    if n_envs != buffer.n_envs:
        raise InvalidError(
            f"the rows are of {n_envs} environments, but the model has {buffer.n_envs}"
        )
    buffer.reset()
    step: list[dict[str, NDArray]] = []

    def stacked(field: str) -> Any:
        if field in step[0]:
            return np.stack([row[field] for row in step])
        return {key: stacked(f"{field}.{key}") for key in buffer.obs_shape}

    for chunk in chunks:
        for i, env in enumerate(chunk["env"]):
            if env == len(step):  # the oldest step may have lost its first environments
                step.append({field: values[i] for field, values in chunk.items()})
            if len(step) == n_envs:
                infos = [{"TimeLimit.truncated": row["truncated"]} for row in step]
                done = stacked("terminated") | stacked("truncated")
                buffer.add(*map(stacked, ("obs", "next_obs", "action", "reward")), done, infos)
                step.clear()


def pack(chunks: Iterable[Chunk]) -> list[dict[str, Any]]:
    """Copy rows into memory. Images are compressed, or they might not fit."""
    return [{field: _packed(array) for field, array in chunk.items()} for chunk in chunks]


def unpack(packed: Iterable[dict[str, Any]]) -> Iterator[Chunk]:
    return ({field: _unpacked(value) for field, value in chunk.items()} for chunk in packed)


def _packed(array: NDArray) -> NDArray | Compressed:
    if array.dtype != np.uint8:
        return array.copy()
    return Compressed(array.shape, zlib.compress(array.tobytes(), 1))


def _unpacked(value: NDArray | Compressed) -> NDArray:
    if isinstance(value, Compressed):
        return np.frombuffer(zlib.decompress(value.data), np.uint8).reshape(value.shape)
    return value
