"""Copies of a buffer's rows outside its file: dumps and state dicts, ours and TorchRL's own."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from tensordict import TensorDict

from .._errors import InvalidError
from .._outputs import whole_file
from .._replay import Replay
from .._tensordicts import OWN, to_fields

if TYPE_CHECKING:
    from ._storage import FileStorage

_ROWS, _ABOUT = "rows.pt", "ladle.json"
_CHUNK_BYTES = 64 << 20


class Saved(NamedTuple):
    """A buffer's content. The tensors may be mapped from files."""

    rows: dict[str, Any]
    priority: Any  # None if there are none
    envs: int | None  # None with ndim=1
    added: int  # how many rows were ever added, which decides their slots
    largest: float  # the priority of a new row
    oldest: int = 0  # where the oldest row is in the tensors


_EMPTY = Saved({}, None, None, 0, 1)


def _about(storage: FileStorage, replay: Replay) -> dict[str, Any]:
    stats = replay.stats(top=0)
    envs = storage.envs if storage.ndim == 2 else None
    return {"envs": envs, "added": stats["added"], "largest": stats["priority"]["largest_seen"]}


def state_of(storage: FileStorage) -> dict[str, Any]:
    """Return the fields of a `Saved`, as values that `torch.load` takes by default."""
    if not len(storage):
        return _EMPTY._asdict()
    with storage.db.at() as now:
        replay = now.replay(storage.name)
        batch = replay.get()
        rows = {name: value.clone() for name, value in batch.items()}
        return {"rows": rows, "priority": batch.priority.clone(), **_about(storage, replay)}


def dump(storage: FileStorage, folder: Path) -> None:
    """Stream the rows into a folder. Each file there is replaced whole or not at all."""
    folder.mkdir(exist_ok=True)
    about = {}
    if len(storage):
        with storage.db.at() as now:
            replay = now.replay(storage.name)
            replay.export(folder / _ROWS)
            about = _about(storage, replay)
    with whole_file(folder / _ABOUT, overwrite=True) as file:
        file.write(memoryview(json.dumps(about).encode()))


def of_folder(folder: Path, ndim: int) -> Saved:
    """Read the "storage" folder of a dump."""
    if (folder / _ABOUT).exists():
        if not (about := _json(folder / _ABOUT)):
            return _EMPTY
        rows = torch.load(folder / _ROWS, mmap=True, weights_only=True)
        del rows["ids"]
        priority = rows.pop("priority")
        return Saved(rows, priority, **about)
    if not (folder / "storage_metadata.json").exists():
        raise InvalidError(f"{folder.parent} is not a dump of a Ladle buffer or a tensor storage")
    about = _json(folder / "storage_metadata.json")
    if about["is_pytree"]:
        raise InvalidError(f"{folder.parent} is a dump of a buffer that holds no tensordicts")
    if not about["len"]:
        return _EMPTY
    cursor = _json(folder.parent / "writer/metadata.json")["cursor"]
    saved = _of_ring(TensorDict.load_memmap(folder), about["len"], cursor, ndim)
    if not (tree := folder.parent / "sampler/sumtree.memmap").exists():
        return saved
    leaves = np.fromfile(tree, np.float64)[: about["len"]]
    return _with_priorities(saved, leaves, _json(tree.with_name("sampler_metadata.json")))


def of_state(state: Mapping[str, Any], ndim: int) -> Saved | None:
    """Read a buffer's state dict. A checkpoint's has no rows, since they are in the file."""
    storage, sampler = state["_storage"], state["_sampler"]
    if "rows" in storage:
        return Saved(**{key: storage[key] for key in Saved._fields if key in storage})
    if "_storage" not in storage:
        return None
    if "_len" not in storage:
        raise InvalidError("this state is not of a Ladle buffer or a tensor storage")
    if not (size := storage["_len"]):
        return _EMPTY
    data = TensorDict().load_state_dict(storage["_storage"], strict=False)
    saved = _of_ring(data, size, state["_writer"]["_cursor"], ndim)
    if "_sum_tree" not in sampler:
        return saved
    return _with_priorities(saved, sampler["_sum_tree"][np.arange(size)], sampler)


def _of_ring(data: Any, size: int, cursor: int, ndim: int) -> Saved:
    """Read the content of TorchRL's own storage, in which the next row goes to the cursor."""
    envs = data.shape[1:ndim].numel()
    if data.ndim < ndim or size not in (cursor * envs, data.shape[:ndim].numel()):
        raise InvalidError(f"the saved storage, of shape {[*data.shape]}, has not ndim={ndim}")
    data = data.exclude("index", "priority_weight")
    rows = to_fields((data.flatten(0, 1) if ndim == 2 else data)[:size])
    oldest = cursor * envs % size
    return Saved(rows, None, envs if ndim == 2 else None, size + oldest, 1, oldest)


def _with_priorities(saved: Saved, leaves: Any, sampler: Mapping[str, Any]) -> Saved:
    """Undo the power in the leaves of a PrioritizedSampler's tree."""
    if not sampler["_alpha"]:
        return saved
    priority = torch.as_tensor(leaves).double() ** (1 / sampler["_alpha"]) - sampler["_eps"]
    largest = float(sampler["_max_priority"][0] or 1)
    return saved._replace(priority=priority.clamp_min(0), largest=largest)


def _json(path: Path) -> Any:
    return json.loads(path.read_text())


def restore(storage: FileStorage, saved: Saved) -> None:
    """Replace the buffer's content in one commit, having written it under another name."""
    if not saved.rows:
        storage._empty()
        return
    if (ndim := 1 if saved.envs is None else 2) != storage.ndim:
        raise InvalidError(f"the saved buffer has ndim={ndim}, not {storage.ndim}")
    size, capacity = _size(saved), storage.capacity_for(saved.envs or 1)
    if size > capacity:
        raise InvalidError(f"the {size} saved rows do not fit a capacity of {capacity}")
    db, staging = storage.db, storage.under(f"{storage.name}@loading")
    if staging.name in db:  # a load was killed
        db.remove(staging.name)
    try:
        # A full buffer gets its rows in their old slots, by first adding some that they overwrite.
        if size == capacity:
            _append(staging, saved, saved.added % capacity)
            staging.forget()
        _append(staging, saved, size)
        source = {"from": {"name": staging.name}}
        db.flush()
        db._write("replay/copy", name=storage.name, overwrite=True, message="load", **source)
    finally:
        storage.forget()
        if staging.name in db:
            db.remove(staging.name)


def _size(saved: Saved) -> int:
    return len(next(iter(saved.rows.values())))


def _append(storage: FileStorage, saved: Saved, count: int) -> None:
    """Add the oldest rows. Their trajectories are kept if they were found by the same keys."""
    is_linked = storage.trajectories is not None and storage.trajectories.end in saved.rows
    names = [name for name in saved.rows if is_linked or not name.startswith(OWN)]
    for part in _chunks(saved, count):
        rows = {name: saved.rows[name][part] for name in names}
        priority = None if saved.priority is None else saved.priority[part]
        storage.append(rows, saved.envs or 1, priority, saved.largest)


def _chunks(saved: Saved, count: int) -> Iterator[Any]:
    """Yield the places of the oldest rows, in parts that have whole steps of all environments."""
    envs, size = saved.envs or 1, _size(saved)
    step_bytes = envs * sum(value[0].nbytes for value in saved.rows.values())
    chunk = envs * max(_CHUNK_BYTES // step_bytes, 1)
    for first in range(0, count, chunk):
        yield (torch.arange(first, min(first + chunk, count)) + saved.oldest) % size
