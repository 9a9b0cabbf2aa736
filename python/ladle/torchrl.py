"""A prioritized replay buffer for TorchRL; see docs/guide/rl.md."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any, NoReturn

import numpy as np
import torch
from tensordict import TensorDictBase
from tensordict.utils import expand_as_right
from torchrl.data import TensorDictReplayBuffer
from torchrl.data.replay_buffers import RoundRobinWriter, Sampler, Storage

from . import _database
from ._database import Database
from ._errors import ExistsError, InvalidError, NotFoundError, NotReadyError
from ._inputs import PathLike
from ._replay import Replay, ReplayBatch
from ._tensordicts import from_fields, to_fields
from ._transport.pool import Address
from ._transport.regions import pinning, reclaim_pinned

__all__ = ["PrioritizedReplayBuffer"]

# The buffer overrides private parts of TorchRL, which differ between its releases.
if tuple(map(int, re.findall(r"\d+", version("torchrl"))[:2])) < (0, 15):
    raise ImportError(f"ladle.torchrl needs TorchRL 0.15 or later, not {version('torchrl')}")

_INDEX, _WEIGHT = "index", "priority_weight"
_REDUCTIONS: dict[str, Callable[[Any], Any]] = {
    "max": lambda rows: rows.amax(1),
    "min": lambda rows: rows.amin(1),
    "mean": lambda rows: rows.mean(1),
    "median": lambda rows: rows.median(1).values,
    "sum": lambda rows: rows.sum(1),
}
# The other arguments of TorchRL's own class, with the values at which they ask for nothing.
_UNSUPPORTED: dict[str, tuple[object, ...]] = {
    "collate_fn": (None,),
    "compilable": (None, False),
    "dim_extend": (None, 0),
    "prefetch": (None, 0),
    "sample_unit": (None,),
    "sampler_device": (None,),
    "shared": (False,),
    "storage": (None,),
    "sync": (True,),
    "transport": ("auto", "direct"),
    "transport_options": (None,),
}


def _refuse(what: str, advice: str = "") -> Callable[..., NoReturn]:
    def method(*_: object, **__: object) -> NoReturn:
        raise NotImplementedError(f"a Ladle buffer cannot {what}{advice and '; '}{advice}")

    return method


_NO_DUMPS = _refuse("be dumped or loaded", "its rows are in its file, so use ladle.Checkpoint")


class PrioritizedReplayBuffer(TensorDictReplayBuffer):
    """Like TensorDictPrioritizedReplayBuffer, with rows and priorities in the buffer `name`.

    `db` is a database or a path. A buffer that is there is kept; otherwise the first tensordict
    gives the fields. An index is a row's id, which no later row gets, so a late update of a row
    that has been overwritten is skipped.

    Adds and priority updates are durable on return, unless it is `buffered`. A pickle or a
    `state_dict` refers to the rows, and has none.
    """

    _accepts_transport_backend = False

    def __init__(
        self,
        db: Database | PathLike,
        name: str,
        capacity: int,
        *,
        alpha: float,
        beta: float,
        eps: float = 1e-8,
        priority_key: str | tuple[str, ...] = "td_error",
        reduction: str = "max",
        batch_size: int | None = None,
        transform: Any = None,
        generator: Any = None,
        buffered: bool = False,
        pin_memory: bool = False,
        **unsupported: object,
    ) -> None:
        for key, value in unsupported.items():
            if not any(type(value) is type(v) and value == v for v in _UNSUPPORTED.get(key, ())):
                raise TypeError(f"ladle.torchrl.PrioritizedReplayBuffer does not support {key}")
        if reduction not in _REDUCTIONS:
            raise InvalidError(f"reduction must be one of {', '.join(_REDUCTIONS)}: {reduction!r}")
        for key, number in {"alpha": alpha, "beta": beta, "eps": eps}.items():
            if not number >= 0:
                raise InvalidError(f"{key} must be 0 or more, not {number}")
        if capacity < 1:
            raise InvalidError(f"the capacity must be 1 or more, not {capacity}")
        db = db if isinstance(db, Database) else _database.open(db)
        settings = {"capacity": int(capacity), "alpha": float(alpha), "epsilon": float(eps)}
        storage, writer = _Storage(db.as_torch(), name, settings, buffered), _Writer()
        if replay := storage.find():
            writer._write_count = replay.stats(top=0)["added"]
        super().__init__(
            storage=storage,
            sampler=_Sampler(settings, beta, reduction),
            writer=writer,
            collate_fn=_as_drawn,
            priority_key=priority_key,
            batch_size=batch_size,
            transform=transform,
            generator=generator,
            pin_memory=pin_memory and torch.cuda.is_available(),
        )

    def _sample(self, *args: Any, **kwargs: Any) -> Any:
        if not self._pin_memory:
            return super()._sample(*args, **kwargs)
        reclaim_pinned()
        with pinning(torch.cuda.current_device()):
            return super()._sample(*args, **kwargs)

    @property
    def replay(self) -> Replay | None:
        """The buffer's own handle, or None before the first tensordict has given it fields."""
        storage: _Storage = self._storage
        return storage.find()

    def add(self, data: Any) -> Any:
        """Add one item, and return its index."""
        if (data := self._inverted(data)) is None:
            return torch.zeros((0, 1), dtype=torch.long)
        return int(self._append(data.unsqueeze(0), True)[0])

    def extend(self, tensordicts: Any, *, update_priority: bool | None = None) -> Any:
        """Add the items along the first dimension, and return their indices.

        Those without a `priority_key`, or all if not `update_priority`, get the largest so far.
        """
        if (data := self._inverted(tensordicts)) is None:
            return torch.zeros((0, 1), dtype=torch.long)
        if not data.ndim:
            raise InvalidError("extend needs a batch dimension; call add for one item")
        return self._append(data, update_priority is None or update_priority)

    def _inverted(self, data: Any) -> Any:
        if not isinstance(data, TensorDictBase):
            raise TypeError(f"the buffer holds tensordicts, not a {type(data).__name__}")
        return self._transform.inv(data) if len(self._transform) else data

    def _append(self, data: Any, prioritized: bool) -> Any:
        """Write the rows and their priorities in one call, so that a kill cannot part them."""
        if not len(data):
            return torch.zeros(0, dtype=torch.long)
        priority = data.get(self.priority_key, None) if prioritized else None
        if priority is not None:
            priority = self._sampler.reduce(priority, len(data))
        with self._replay_lock, self._write_lock:
            index = self._storage.append(data, priority, self.priority_key)
            self._writer._write_count += len(index)
        self._notify_replay_state_change()
        return index

    def update_tensordict_priority(self, data: Any) -> None:
        """Give the items at a sample's "index" the priorities at its `priority_key`."""
        for key in _INDEX, self.priority_key:
            if data.get(key, None) is None:
                raise InvalidError(f"the tensordict has no {key!r} to update priorities with")
        self.update_priority(data.get(_INDEX), data.get(self.priority_key))

    def _ladle_buffer(self) -> tuple[Address, str]:
        return self._storage.db._scope.address, self._storage.name

    dumps = loads = _NO_DUMPS
    mark_update = _refuse("reset a priority", "call update_priority")
    set_storage = set_sampler = set_writer = _refuse("take another storage, sampler or writer")
    _ServiceClass = _refuse("run as a Ray service", "pickle it to share it between processes")


class _Storage(Storage):
    """The buffer in the file, which is not there until its fields are known."""

    def __init__(self, db: Database, name: str, settings: dict[str, Any], buffered: bool) -> None:
        super().__init__(settings["capacity"])
        self.db, self.name, self._settings, self._buffered = db, name, settings, buffered
        self._replay: Replay | None = None
        # The service draws and reads in one call, so the sampler leaves the rows here for `get`.
        # The buffer's lock is held from the one to the other.
        self.drawn: ReplayBatch | None = None

    def find(self) -> Replay | None:
        if self._replay is None:
            try:
                found = self.db.replay(self.name, buffered=self._buffered)
            except NotFoundError:
                if self.name in self.db:  # it was something else that went missing
                    raise
                return None
            for key, value in self._settings.items():
                if (has := found.settings[key]) != value:
                    raise ExistsError(
                        f"the buffer {self.name!r} exists with {key}={has}, not {value}"
                    )
            self._replay = found
        return self._replay

    def _create(self, fields: Mapping[str, Any], **how: Any) -> Replay:
        self._replay = self.db.create_replay(
            self.name, fields=fields, buffered=self._buffered, **self._settings, **how
        )
        return self._replay

    def append(self, data: Any, priority: Any, priority_key: Any) -> Any:
        data = data.exclude(_INDEX, _WEIGHT)
        rows = to_fields(data)
        given = {name: (value.dtype, [*value.shape[1:]]) for name, value in rows.items()}
        replay = self.find() or self._create(dict(sorted(given.items())), exist_ok=True)
        shapes = {field["name"]: field["shape"] for field in replay.settings["fields"]}
        if rows.keys() - shapes.keys():  # a priority need not be a field
            kept = to_fields(data.exclude(priority_key))
            rows = {name: value for name, value in rows.items() if name in kept or name in shapes}
        for name in rows.keys() & shapes.keys():
            if given[name][1] != shapes[name]:
                raise InvalidError(
                    f"each item's {name!r} has the shape {shapes[name]}, not {given[name][1]}"
                )
        return replay._add_now(rows, priority)

    def get(self, index: object) -> Any:
        drawn, self.drawn = self.drawn, None
        if drawn is None:
            raise NotImplementedError("a Ladle buffer cannot be read by index; call sample")
        data = from_fields(drawn)
        return data.set(_INDEX, expand_as_right(drawn.ids, data))  # for the transforms to see

    def __len__(self) -> int:
        replay = self.find()
        return 0 if replay is None else len(replay)

    def _empty(self) -> None:
        if replay := self.find():
            fields = {f["name"]: (f["dtype"], f["shape"]) for f in replay.settings["fields"]}
            self._create(fields, overwrite=True)

    def state_dict(self) -> dict[str, Any]:
        self.db.flush()
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state:
            raise InvalidError("this state has the rows of another kind of buffer; extend instead")
        self.db.flush()
        self._replay = None  # a rollback may follow, and remove or replace it

    def __getstate__(self) -> dict[str, Any]:
        self.db.flush()
        return {**super().__getstate__(), "_replay": None}

    def __repr__(self) -> str:
        return f"<the buffer {self.name!r} in {self.db._scope.address}>"

    set = _refuse("change its rows")
    contains = _refuse("be read by index", "call sample")
    dumps = loads = _NO_DUMPS


class _Sampler(Sampler):
    """It has `beta` where TorchRL's schedulers look for it."""

    requires_shared_state = False

    def __init__(self, settings: Mapping[str, Any], beta: float, reduction: str) -> None:
        self._settings, self.beta, self.reduction = settings, beta, reduction

    @property
    def alpha(self) -> float:
        return float(self._settings["alpha"])

    @alpha.setter
    def alpha(self, value: float) -> None:
        if value != self.alpha:
            raise NotImplementedError("a Ladle buffer cannot change its alpha")

    def sample(self, storage: _Storage, batch_size: int) -> tuple[Any, dict[str, Any]]:
        if (replay := storage.find()) is None:
            raise NotReadyError(f"nothing has been added to the buffer {storage.name!r}")
        if self._rng is None:  # TorchRL's own sampler then uses NumPy's global generator too
            seed = np.random.randint(1 << 62)
        else:
            seed = torch.randint(1 << 62, (), generator=self._rng, device=self._rng.device)
        storage.drawn = batch = replay.sample(batch_size, beta=float(self.beta), seed=int(seed))
        return batch.ids, {_WEIGHT: batch.weight.float()}

    def reduce(self, priority: Any, count: int) -> Any:
        """Return one priority for each item, or one for all."""
        priority = torch.as_tensor(priority).detach().cpu().double()
        if priority.numel() == 1:
            return priority.reshape(())
        if count > 1 and len(priority) != count:
            raise InvalidError(f"priorities of shape {[*priority.shape]} do not fit {count} items")
        return _REDUCTIONS[self.reduction](priority.reshape(count, -1))

    def update_priority(self, index: Any, priority: Any, *, storage: _Storage) -> None:
        index = torch.atleast_1d(torch.as_tensor(index))
        if not index.numel() or (replay := storage.find()) is None:
            return
        # An item with batch dimensions of its own has its index repeated along them.
        index = index.reshape(len(index), -1)
        if (index != index[:, :1]).any():
            raise InvalidError("each row of the index must be of one item; flatten the sample")
        replay.update_priorities(index[:, 0], self.reduce(priority, len(index)))

    def _empty(self) -> None:
        pass

    def state_dict(self) -> dict[str, Any]:
        return {"beta": float(self.beta)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.beta = state["beta"]

    def __repr__(self) -> str:
        return f"<prioritized, alpha={self.alpha}, beta={self.beta}>"

    dumps = loads = _NO_DUMPS


class _Writer(RoundRobinWriter):
    """It only keeps `write_count`, which a collector's processes share."""

    add = extend = write_at = _refuse("be written by its writer", "call the buffer's extend")

    def __repr__(self) -> str:
        return f"<{self._write_count} items written>"


def _as_drawn(data: Any) -> Any:
    return data
