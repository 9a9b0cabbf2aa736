"""The buffer in the file, as a TorchRL storage and its writer."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import torch
from tensordict.utils import expand_as_right
from torchrl.data.replay_buffers import RoundRobinWriter, Storage

from .._database import Database
from .._errors import ExistsError, InvalidError, NotFoundError, NotReadyError
from .._replay import Replay
from .._replay_batch import ReplayBatch
from .._tensordicts import OWN, from_fields
from . import _indices, _saves
from ._refusals import refuse
from ._trajectories import STREAM, Trajectories

INDEX = "index"
# With ndim=2 the environments take turns, a row each. A field of this name records their number.
_ENVIRONMENTS = f"{OWN}environments="


class FileStorage(Storage):
    """The buffer in the file, which is not there until its fields are known.

    As in TorchRL, one with ndim=2 has the shape [time, environments].
    """

    def __init__(
        self,
        db: Database,
        name: str,
        capacity: int,
        *,
        ndim: int,
        device: Any,
        priorities: Mapping[str, Any] | None,
        trajectories: Trajectories | None,
        buffered: bool,
    ) -> None:
        super().__init__(capacity)
        self.db, self.name, self.ndim, self.device = db, name, ndim, device
        self.priorities = priorities  # create_replay's keywords for them, or None if it is uniform
        self.trajectories = trajectories
        self._buffered = buffered
        self._replay: Replay | None = None
        self._indices = _indices.Indices()
        # The service draws and reads in one call, so the sampler leaves the rows here for `get`.
        # The buffer's lock is held from the one to the other.
        self.drawn: Any = None

    def under(self, name: str) -> FileStorage:
        """Return a storage with these settings and another name."""
        other = copy.copy(self)
        other.name = name
        other.trajectories = copy.copy(self.trajectories)
        other._buffered = False
        other.forget()
        return other

    def forget(self) -> None:
        """Drop what is known of the buffer, which is about to be replaced or rolled back."""
        self._replay = None
        self._indices = _indices.Indices()
        if self.trajectories:
            self.trajectories.forget()

    def find(self) -> Replay | None:
        if self._replay is None:
            try:
                found = self.db.replay(self.name, buffered=self._buffered)
            except NotFoundError:
                if self.name in self.db:  # it was something else that went missing
                    raise
                return None
            self._check(found)
            self._replay = found
        return self._replay

    def opened(self) -> Replay:
        if (replay := self.find()) is None:
            raise NotReadyError(f"nothing has been added to the buffer {self.name!r}")
        return replay

    def _check(self, found: Replay) -> None:
        """Refuse a buffer that was made with other settings."""
        exists = f"the buffer {self.name!r} exists with"
        envs = environments(_names(found))
        if (ndim := 1 if envs is None else 2) != self.ndim:
            raise ExistsError(f"{exists} ndim={ndim}, not {self.ndim}")
        wanted = {"capacity": self.capacity_for(envs or 1), **(self.priorities or {})}
        for key, value in wanted.items():
            if found.settings[key] != value:
                raise ExistsError(f"{exists} {key}={found.settings[key]}, not {value}")
        has = (found.settings["episodes"] or {}).get("terminated", "")
        wants = self.trajectories.end if self.trajectories else ""
        if (wants or has.startswith(OWN)) and has != wants:
            raise ExistsError(
                f"{exists} {_slices(has)}, but this sampler needs {_slices(wants)};"
                " dump it, and load that under another name"
            )

    def capacity_for(self, envs: int) -> int:
        """Round the capacity up to whole steps of all environments, as TorchRL does."""
        return -(-int(self.max_size) // envs) * envs

    @property
    def envs(self) -> int:
        return 1 if self.ndim == 1 else environments(_names(self.opened())) or 1

    def _create(self, fields: Mapping[str, Any], **how: Any) -> Replay:
        how |= self.priorities or {"alpha": 0.0}
        if self.trajectories:
            how |= {"stream": STREAM, "terminated": self.trajectories.end}
        capacity = self.capacity_for(environments(fields) or 1)
        self._replay = self.db.create_replay(
            self.name, capacity, fields, buffered=self._buffered, **how
        )
        return self._replay

    def append(self, rows: dict[str, Any], envs: int, priority: Any, largest: float = 1) -> Any:
        """Add rows with their priorities, and return their ids.

        The first rows also make `largest` the least that a row without a priority gets.
        """
        count = len(next(iter(rows.values())))
        if self.ndim == 2:
            if self.find() and envs != self.envs:
                raise InvalidError(f"the buffer has {self.envs} environments, not {envs}")
            rows[f"{_ENVIRONMENTS}{envs}"] = torch.zeros(count, dtype=torch.uint8)
        try:
            if self.trajectories and self.trajectories.end not in rows:
                rows |= self.trajectories.link(rows, envs)
            replay = self._fitting(rows)
            if priority is None or priority.max() >= largest or len(replay):
                return replay._add_now(rows, priority)
            # A buffer remembers the largest priority that it has had, even for a moment.
            first = priority.expand(count).clone()
            first[0] = largest if first[0] >= 0 else first[0]
            ids: Any = replay._add_now(rows, first)
            replay.update_priorities(ids[:1], priority.expand(count)[:1])
            return ids
        except BaseException:
            if self.trajectories:
                self.trajectories.forget()  # or the next steps would follow these, which are lost
            raise

    def _fitting(self, rows: Mapping[str, Any]) -> Replay:
        """Return the buffer, having made it for such rows or checked their shapes."""
        given = {name: (value.dtype, [*value.shape[1:]]) for name, value in rows.items()}
        replay = self.find() or self._create(dict(sorted(given.items())), exist_ok=True)
        for field in replay.settings["fields"]:
            name, shape = field["name"], field["shape"]
            if name in given and given[name][1] != shape:
                raise InvalidError(
                    f"each item's {name!r} has the shape {shape}, not {given[name][1]}"
                )
        return replay

    def lacks(self, name: str) -> bool:
        """Report whether the fields are fixed already, without this one."""
        replay = self.find()
        return replay is not None and name not in _names(replay)

    def index_of(self, ids: Any) -> Any:
        """Return the rows' indices. With ndim=2, each is a time and an environment."""
        index = self._indices.of(self.opened(), ids)
        return index if self.ndim == 1 else torch.stack([index // self.envs, index % self.envs], -1)

    def flat(self, index: Any) -> Any:
        """Return one number for each index."""
        index = torch.as_tensor(index, dtype=torch.long).cpu()
        if self.ndim == 1:
            return index
        if index.shape[-1:] != (2,):
            raise InvalidError(f"an index is a time and an environment, not {[*index.shape]}")
        return index[..., 0] * self.envs + index[..., 1]

    def tensordict(self, fields: Mapping[str, Any], ids: Any) -> Any:
        data = from_fields(fields)
        return data.set(INDEX, spread(self.index_of(ids), data, self.ndim))

    def get(self, index: Any) -> Any:
        drawn, self.drawn = self.drawn, None
        if drawn is not None:
            return self._on_device(drawn)
        return self.read(self._select(index))

    def _select(self, index: Any) -> Any:
        """Return the flat indices that an index stands for, in the shape of the result."""
        if isinstance(index, tuple) and len(index) == 1 and self.ndim == 1:
            (index,) = index
        if self.ndim == 1 and isinstance(index, slice):
            slots = range(len(self))[index]
            return slots.start + slots.step * torch.arange(len(slots))
        if self.ndim == 1 and not (index is None or index is ... or isinstance(index, tuple)):
            index = torch.as_tensor(index).cpu()
            if index.is_floating_point() and index.numel():
                raise InvalidError(f"an index must be of integers or bools, not {index.dtype}")
            if index.dtype != torch.bool:
                return index.long()
        parts = index if isinstance(index, tuple) else (index,)
        parts = tuple(part.cpu() if isinstance(part, torch.Tensor) else part for part in parts)
        if len(parts) == 2 == self.ndim and all(isinstance(p, torch.Tensor) for p in parts):
            return self.flat(torch.stack(torch.broadcast_tensors(*parts), -1))
        return torch.arange(len(self)).reshape(self.shape)[parts]

    def read(self, index: Any, fields: list[str] | None = None) -> Any:
        """Return the rows at flat indices, in their shape."""
        batch = self._rows_at(index.flatten(), fields)
        data = self.tensordict(batch, batch.ids)
        return self._on_device(data.reshape((*index.shape, *data.shape[1:])))

    def _rows_at(self, index: Any, fields: list[str] | None) -> ReplayBatch:
        replay = self.opened()
        counts = replay.counts()
        batch = _indices.read(replay, counts, index, fields)
        if replay.counts()["added"] <= max(counts["added"], replay.capacity):
            return batch
        # Another process has overwritten rows meanwhile, and so shifted the others' positions.
        with self.db.at() as now:
            replay = now.replay(self.name)
            return _indices.read(replay, replay.counts(), index, fields)

    def _on_device(self, data: Any) -> Any:
        return data if self.device.type == "cpu" else data.to(self.device)

    def __len__(self) -> int:
        replay = self.find()
        return 0 if replay is None else len(replay)

    @property
    def shape(self) -> Any:
        size = len(self)
        return torch.Size([size] if self.ndim == 1 else [size // self.envs, self.envs])

    @property
    def _is_full(self) -> bool:
        return bool(len(self) >= self.max_size)

    @property
    def _last_cursor_index(self) -> int | None:
        """The newest row's slot, at which TorchRL's queries end a trajectory."""
        replay = self.find()
        if replay is None or not (added := replay.counts()["added"]):
            return None
        return (added - 1) % replay.capacity // self.envs

    def _empty(self) -> None:
        if replay := self.find():
            self.forget()
            fields = {f["name"]: (f["dtype"], f["shape"]) for f in replay.settings["fields"]}
            self._create(fields, overwrite=True)

    def dumps(self, path: Any) -> None:
        _saves.dump(self, path)

    def loads(self, path: Any) -> None:
        _saves.restore(self, _saves.of_folder(path, self.ndim))

    def state_dict(self) -> dict[str, Any]:
        """Return what is not in the file. The buffer's `state_dict` adds the rows."""
        self.db.flush()
        return {"trajectories": self.trajectories.state_dict()} if self.trajectories else {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.db.flush()
        self.forget()  # a rollback may follow, and remove or replace the buffer
        if self.trajectories and "trajectories" in state:
            self.trajectories.load_state_dict(state["trajectories"])

    def __getstate__(self) -> dict[str, Any]:
        self.db.flush()
        return {**super().__getstate__(), "_replay": None}

    def __repr__(self) -> str:
        return f"<the buffer {self.name!r} in {self.db._scope.address}>"

    set = refuse("change its rows")
    contains = refuse("be searched", "compare the index with its length")
    register_save_hook = register_load_hook = refuse("take hooks for dumps and loads")


class CountingWriter(RoundRobinWriter):
    """It only keeps `write_count`, which a collector's processes share."""

    add = extend = write_at = refuse("be written by its writer", "call the buffer's extend")

    def __repr__(self) -> str:
        return f"<{self._write_count} items written>"


def spread(index: Any, data: Any, ndim: int) -> Any:
    """Repeat each item's index along the batch dimensions that it has of its own."""
    if ndim == 1:
        return expand_as_right(index, data)
    return torch.stack([expand_as_right(part, data) for part in index.unbind(-1)], -1)


def environments(names: Any) -> int | None:
    """Return the number of environments that some fields record, which is None with ndim=1."""
    found = (name for name in names if name.startswith(_ENVIRONMENTS))
    return next((int(name.removeprefix(_ENVIRONMENTS)) for name in found), None)


def _names(replay: Replay) -> list[str]:
    return [field["name"] for field in replay.settings["fields"]]


def _slices(end: str) -> str:
    if not end.startswith(OWN):
        return "no trajectories"
    return f"trajectories that {end.removeprefix(OWN)}"
