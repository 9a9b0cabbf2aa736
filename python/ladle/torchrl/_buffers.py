"""The buffers that take the place of TorchRL's own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from tensordict import TensorDictBase, unravel_key
from torchrl.data import TensorDictReplayBuffer
from torchrl.data.replay_buffers import (
    LazyTensorStorage,
    ListStorage,
    RoundRobinWriter,
    TensorDictRoundRobinWriter,
)

from .. import _database
from .._database import Database
from .._errors import InvalidError
from .._inputs import PathLike
from .._replay import Replay
from .._tensordicts import field_name, to_fields
from .._transport.pool import Address
from .._transport.regions import pinning, reclaim_pinned
from . import _saves
from ._refusals import refuse
from ._samplers import WEIGHT, Prioritized, Slices, adapt
from ._storage import INDEX, CountingWriter, FileStorage, spread
from ._trajectories import Trajectories

# The other arguments of TorchRL's own classes, with the values at which they ask for nothing.
_UNSUPPORTED: dict[str, tuple[object, ...]] = {
    "checkpointer": (None,),
    "compilable": (None, False),
    "consume_after_n_samples": (None,),
    "delayed_init": (None, False),
    "sample_unit": (None,),
    "sampler_device": (None,),
    "sync": (True,),
    "transform_factory": (None,),
    "transport": ("auto", "direct"),
    "transport_options": (None,),
}


class ReplayBuffer(TensorDictReplayBuffer):
    """Like TensorDictReplayBuffer, with its rows in the buffer `name`.

    `db` is a database or a path. A buffer that is there is kept; otherwise the first tensordict
    gives the fields. An empty `storage` may give the capacity, and also gives `ndim` and the device
    of samples. `prefetch` is ignored, and `pin_memory` is as in the loaders of `ladle.pyg`.

    Values must be tensors, and the key ("next", "obs") is the field `next.obs`. Collectors may
    write from several processes. Reading by slots, slices, masks or keys returns copies. A sample's
    "index" is the row's id instead. After a rollback, a load or `empty()`, an id below the capacity
    has 10**15 added, to tell it from a slot.

    Adds and priority updates are durable on return, unless it is `buffered`. A pickle shares the
    rows, while `dumps` and `state_dict` copy them. `loads` and `load_state_dict` replace them in
    one commit. A `ladle.Checkpoint` leaves them in the file, and rolls them back.
    """

    _accepts_transport_backend = False
    _storage: FileStorage

    def __init__(
        self,
        db: Database | PathLike,
        name: str,
        capacity: int | None = None,
        *,
        storage: Any = None,
        sampler: Any = None,
        writer: Any = None,
        priority_key: str | tuple[str, ...] = "td_error",
        batch_size: int | None = None,
        transform: Any = None,
        collate_fn: Any = None,
        generator: Any = None,
        buffered: bool = False,
        pin_memory: bool = False,
        prefetch: int | None = None,
        shared: bool = False,
        dim_extend: int | None = None,
        **unsupported: object,
    ) -> None:
        capacity, ndim, device = _shape_of(capacity, storage)
        if not _is_round_robin(writer):
            unsupported["writer"] = writer
        if dim_extend not in (None, ndim - 1):
            unsupported["dim_extend"] = dim_extend
        for key, value in unsupported.items():
            if not any(type(value) is type(v) and value == v for v in _UNSUPPORTED.get(key, ())):
                raise TypeError(f"ladle.torchrl.{type(self).__name__} does not support {key}")
        sampler = adapt(sampler)
        storage = FileStorage(
            (db if isinstance(db, Database) else _database.open(db)).as_torch(),
            name,
            capacity,
            ndim=ndim,
            device=device,
            priorities=sampler.settings if isinstance(sampler, Prioritized) else None,
            trajectories=Trajectories(sampler) if isinstance(sampler, Slices) else None,
            buffered=buffered,
        )
        writer = CountingWriter()
        if replay := storage.find():
            writer._write_count = replay.counts()["added"] // storage.envs
        super().__init__(
            storage=storage,
            sampler=sampler,
            writer=writer,
            collate_fn=collate_fn or _as_drawn,
            priority_key=priority_key,
            batch_size=batch_size,
            transform=transform,
            generator=generator,
            shared=shared,
            pin_memory=pin_memory and torch.cuda.is_available(),
        )

    @property
    def replay(self) -> Replay | None:
        """The buffer's own handle, or None before the first tensordict has given it fields."""
        return self._storage.find()

    def _sample(self, *args: Any, **kwargs: Any) -> Any:
        if not self._pin_memory:
            return super()._sample(*args, **kwargs)
        reclaim_pinned()
        with pinning(torch.cuda.current_device()):
            return super()._sample(*args, **kwargs)

    def __getitem__(self, index: Any) -> Any:
        """Read by slots, as in TorchRL, or by the "index" of a sample."""
        storage = self._storage
        is_key = isinstance(index, str) or (isinstance(index, tuple) and unravel_key(index))
        if is_key and not len(self._transform) and not storage.lacks(name := field_name(index)):
            with self._replay_lock:  # one field is read, where TorchRL would read all
                slots = torch.arange(len(storage)).reshape(storage.shape)
                return storage.read(slots.transpose(0, -1), [name]).get(index)
        is_pairs = isinstance(index, torch.Tensor) and index.ndim > 1 and index.dtype == torch.long
        if storage.ndim == 2 and is_pairs:
            with self._replay_lock:
                data = self._collate_fn(storage.read(storage.flat(index)))
            return self._transform(data) if len(self._transform) else data
        is_number = isinstance(index, int) or getattr(index, "ndim", None) == 0
        if storage.ndim == 2 and is_number:  # one environment, which TorchRL fails to transpose
            return super().__getitem__([int(index)])[0]
        return super().__getitem__(index)

    def add(self, data: Any) -> Any:
        """Add one item, or with ndim=2 one step of each environment, and return its index."""
        ndim = self._storage.ndim
        if (data := self._inverted(data)) is None:
            return torch.zeros((0, ndim), dtype=torch.long)
        if data.ndim < ndim - 1:
            raise InvalidError("with ndim=2, add needs a batch dimension of environments")
        index = self._append(data.unsqueeze(ndim - 1), True)
        _set_index(data, index[0] if ndim == 1 else index, ndim)
        return int(index[0]) if ndim == 1 else index

    def extend(self, tensordicts: Any, *, update_priority: bool | None = None) -> Any:
        """Add items, or with ndim=2 a batch of [environments, time], and return their indices.

        Those without a `priority_key`, or all if not `update_priority`, get the largest so far.
        """
        ndim = self._storage.ndim
        if (data := self._inverted(tensordicts)) is None:
            return torch.zeros((0, ndim), dtype=torch.long)
        if data.ndim < ndim:
            needs = "a batch dimension" if ndim == 1 else "the dimensions [environments, time]"
            raise InvalidError(f"extend needs {needs}; call add for one item")
        if not data.numel():
            return torch.zeros((0,) if ndim == 1 else (0, 2), dtype=torch.long)
        index = self._append(data, update_priority is None or update_priority)
        in_place = index if ndim == 1 else index.reshape(-1, len(data), 2).transpose(0, 1)
        _set_index(data, in_place, ndim)
        return index

    def _inverted(self, data: Any) -> Any:
        if not isinstance(data, TensorDictBase):
            raise TypeError(f"the buffer holds tensordicts, not a {type(data).__name__}")
        return self._transform.inv(data) if len(self._transform) else data

    def _append(self, data: Any, prioritized: bool) -> Any:
        """Write the rows and their priorities in one call, so that a kill cannot part them."""
        storage, envs = self._storage, 1
        if storage.trajectories and data.ndim > storage.ndim:
            raise InvalidError(
                f"slices are of single steps, but this batch has the shape {[*data.shape]};"
                " extend with data.reshape(-1), or make the buffer with a storage of ndim=2"
            )
        data = data.exclude(INDEX, WEIGHT)
        if storage.ndim == 2:
            envs = len(data)
            data = data.transpose(0, 1).reshape(-1, *data.shape[2:])
        priority = None
        if prioritized and storage.priorities and self.priority_key in data.keys(True):
            priority = self._sampler.reduce(data.get(self.priority_key), len(data))
        if not (rows := to_fields(data)):
            raise InvalidError("the tensordict has no tensors")
        with self._replay_lock, self._write_lock:
            # A priority need not be a field.
            for name in rows.keys() - to_fields(data.exclude(self.priority_key)).keys():
                if storage.lacks(name):
                    del rows[name]
            index = storage.index_of(storage.append(rows, envs, priority))
            self._writer._write_count += len(index) // envs
        self._notify_replay_state_change()
        return index

    def update_tensordict_priority(self, data: Any) -> None:
        """Give the items at a sample's "index" the priorities at its `priority_key`."""
        if not self._storage.priorities:
            return
        for key in INDEX, self.priority_key:
            if data.get(key, None) is None:
                raise InvalidError(f"the tensordict has no {key!r} to update priorities with")
        index, priority = data.get(INDEX), data.get(self.priority_key)
        with self._replay_lock, self._write_lock:
            self._sampler.update_priority(index, priority, storage=self._storage)

    def state_dict(self) -> dict[str, Any]:
        """Return the buffer's state with a copy of its rows and priorities."""
        with self._replay_lock:
            state = self._ladle_state()
            state["_storage"] |= _saves.state_of(self._storage)
        return state

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take the state of a Ladle buffer, or of TorchRL's own with a tensor storage."""
        with self._replay_lock:
            if (saved := _saves.of_state(state_dict, self._storage.ndim)) is not None:
                _saves.restore(self._storage, saved)
        super().load_state_dict({**state_dict, "_prefetch_state": None})

    def _ladle_state(self) -> dict[str, Any]:
        """Return the state for a ladle.Checkpoint, which keeps the rows where they are."""
        return dict(super().state_dict())

    def _ladle_buffer(self) -> tuple[Address, str]:
        return self._storage.db._scope.address, self._storage.name

    def _load_prefetch_state(self, path: object) -> None:
        """Leave a dump's prefetched batches alone. They are a pickle, which could run anything."""

    mark_update = refuse("reset a priority", "call update_priority")
    __setitem__ = set_ = set_at_ = update_ = refuse("change its rows")
    set_storage = set_sampler = set_writer = refuse("take another storage, sampler or writer")
    _ServiceClass = refuse("run as a Ray service", "pickle it to share it between processes")


class PrioritizedReplayBuffer(ReplayBuffer):
    """Like TensorDictPrioritizedReplayBuffer. The other arguments are those of ReplayBuffer.

    A late update of a row that has been overwritten is skipped.
    """

    def __init__(
        self,
        db: Database | PathLike,
        name: str,
        capacity: int | None = None,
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
        **others: Any,
    ) -> None:
        if others.pop("sampler", None) is not None:
            raise TypeError("give a sampler to ladle.torchrl.ReplayBuffer; this class has its own")
        attributes = {"_alpha": alpha, "_beta": beta, "_eps": eps, "reduction": reduction}
        super().__init__(
            db,
            name,
            capacity,
            sampler=Prioritized(attributes | {"_max_priority_within_buffer": False}),
            priority_key=priority_key,
            batch_size=batch_size,
            transform=transform,
            generator=generator,
            buffered=buffered,
            pin_memory=pin_memory,
            **others,
        )


def _shape_of(capacity: int | None, storage: Any) -> tuple[int, int, Any]:
    """Return the capacity, ndim and device that the arguments ask for."""
    ndim, device = 1, "cpu"
    if storage is not None:
        storage = storage() if callable(storage) else storage
        if not isinstance(storage, LazyTensorStorage | ListStorage) or len(storage):
            raise TypeError(
                "a Ladle buffer takes only the size of a lazy or list storage that is empty;"
                " extend it with storage[:] to copy the rows of another"
            )
        if capacity not in (None, storage.max_size):
            raise InvalidError(f"the capacity is {capacity}, but the storage's {storage.max_size}")
        capacity, ndim = storage.max_size, storage.ndim
        if storage.device not in (None, "auto"):
            device = storage.device
    if capacity is None or capacity < 1:
        raise InvalidError(f"the capacity must be 1 or more, not {capacity}")
    if ndim > 2:
        raise NotImplementedError(
            f"a Ladle buffer cannot have ndim={ndim}; flatten all dimensions but time, for ndim=2"
        )
    return int(capacity), ndim, torch.device(device)


def _is_round_robin(writer: Any) -> bool:
    if writer is None:
        return True
    writer = writer() if callable(writer) else writer
    is_plain = type(writer) in (RoundRobinWriter, TensorDictRoundRobinWriter)
    return is_plain and not writer.tracks_generations


def _set_index(data: Any, index: Any, ndim: int) -> None:
    """Note the indices in what was added, as TorchRL does, for a priority update to find."""
    if not data.is_locked:
        data.set(INDEX, spread(index, data, ndim))


def _as_drawn(data: Any) -> Any:
    return data
