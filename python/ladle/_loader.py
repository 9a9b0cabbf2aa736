"""Epochs of batches that can be repeated, resumed and shared among ranks."""

from __future__ import annotations

import operator
import os
import secrets
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypedDict, TypeVar

import numpy as np

from ._arrays import NDArray, to_numpy
from ._connection import Call
from ._errors import DiscardedError, InvalidError, NotFoundError
from ._scope import Frozen, Object, Scope
from ._threads import Job, Workers

Batch = TypeVar("Batch")


class LoaderOptions(TypedDict, total=False):
    """What every loader takes. `Loader` explains them."""

    batch_size: int
    shuffle: bool
    drop_last: bool
    seed: int | None
    rank: int | None
    world_size: int | None
    workers: int | None


def _place() -> tuple[int, int]:
    """Return this process's rank and their number, as PyTorch's engine has them."""
    engine = sys.modules.get("torch.distributed")
    if engine is not None and engine.is_available() and engine.is_initialized():
        return engine.get_rank(), engine.get_world_size()
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    return 0, 1


class Loader(ABC, Generic[Batch]):
    """Each iteration is an epoch, which reads the version that was newest when it began.

    Batch i of epoch e depends only on that version, the options and `seed`, and is the one that
    the Go library's loader makes. Without a seed one is chosen, or 0 if there are several ranks.

    `rank` and `world_size` take one of several shards, which are disjoint and have the same
    number of batches. They default to those of `torch.distributed` or `torchrun`, so give
    `world_size=1` to a loader that is not to be shared.

    `workers` threads make batches ahead, which changes none. With 0 each is made when asked for.
    """

    def __init__(
        self,
        source: Object,
        *,
        batch_size: int = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        seed: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        workers: int | None = None,
    ) -> None:
        own_rank, ranks = _place()
        self.world_size = ranks if world_size is None else operator.index(world_size)
        self.rank = (own_rank if self.world_size > 1 else 0) if rank is None else rank
        self.batch_size = operator.index(batch_size)
        self.shuffle, self.drop_last = bool(shuffle), bool(drop_last)
        self.workers = min(os.cpu_count() or 1, 4) if workers is None else workers
        if self.batch_size < 1 or self.world_size < 1 or self.workers < 0:
            raise InvalidError("batch_size and world_size must be at least 1, and workers 0")
        if seed is None:
            seed = self._default_seed() if self.world_size == 1 else 0
        self.seed = operator.index(seed) % (1 << 64)
        self._source = source
        self._epoch = self._batch = 0
        self._view: Scope | None = None  # of the epoch under way
        self._turn: object | None = None  # stands for the iterator that has the epoch

    def _default_seed(self) -> int:
        return secrets.randbits(32)

    @abstractmethod
    def _count(self, view: Scope) -> int:
        """Return how many items there are at a version."""

    @abstractmethod
    def _load(self, view: Scope, items: NDArray, seed: int) -> Any:
        """Make a batch, on any thread."""

    def _finish(self, batch: Any) -> Batch:
        """Complete a batch, on the caller's thread and in order."""
        return batch  # type: ignore[no-any-return]

    def _begin(self) -> None:
        """Hear that an iteration starts."""

    def _reads(self) -> list[str]:
        """Name the objects that a batch depends on."""
        return [self._source.name]

    @property
    def epoch(self) -> int:
        """The epoch under way, or else the next. It rises when an iteration ends."""
        return self._epoch

    @property
    def version(self) -> int | None:
        """The version that the epoch under way reads."""
        return self._view.version if isinstance(self._view, Frozen) else None

    def set_epoch(self, epoch: int) -> None:
        """Make that epoch the next. A position within it that was just restored is kept."""
        if epoch < 0:
            raise InvalidError(f"the epoch is {epoch}; it cannot be negative")
        if epoch != self._epoch or self._turn is not None:
            self._move(operator.index(epoch))

    def _move(self, epoch: int, batch: int = 0, view: Scope | None = None) -> None:
        self._epoch, self._batch, self._view, self._turn = epoch, batch, view, None

    def _plan(self, view: Scope, items: int, epoch: int, batch: int, count: int) -> Any:
        args = {"items": items, "epoch": epoch, "batch": batch, "count": count, "seed": self.seed}
        args |= {"batch_size": self.batch_size, "shuffle": self.shuffle}
        args |= {"drop_last": self.drop_last, "rank": self.rank, "ranks": self.world_size}
        return view.live.call(Call("loader/plan", args, to_numpy))

    def _batches(self, view: Scope, epoch: int, first: int) -> Iterator[tuple[NDArray, int]]:
        items, count = self._count(view), min(1024, max(1, (1 << 14) // self.batch_size))
        while seeds := (plan := self._plan(view, items, epoch, first, count))["seeds"]:
            yield from zip(np.split(plan["items"], plan["sizes"].cumsum()), seeds, strict=False)
            first += len(seeds)

    def __len__(self) -> int:
        view = self._view or self._source._scope
        return int(self._plan(view, self._count(view), 0, 0, 0)["batches"])

    def load(self, epoch: int, batch: int, *, at: int | str | None = None) -> Batch:
        """Make any one batch without moving the loader, at a version or tag or else the newest."""
        scope = self._source._scope
        view = scope.freeze() if at is None else Frozen(scope.live, at)
        plan = self._plan(view, self._count(view), epoch, batch, 1)
        if not plan["seeds"]:
            raise InvalidError(f"there is no batch {batch}; an epoch has {plan['batches']}")
        return self._finish(self._load(view, plan["items"], plan["seeds"][0]))

    def __iter__(self) -> Iterator[Batch]:
        if self._turn is not None:  # the last iteration was left half way
            self._move(self._epoch + 1)
        self._view = view = self._view or self._source._scope.freeze()
        self._turn = turn = object()
        self._begin()
        return self._iterate(view, self._batches(view, self._epoch, self._batch), turn)

    def _iterate(
        self, view: Scope, batches: Iterator[tuple[NDArray, int]], turn: object
    ) -> Iterator[Batch]:
        for made in self._ahead(view, batches):
            batch = self._finish(made)
            self._batch += self._turn is turn
            yield batch
            del made, batch  # so that its memory can take a later one
        if self._turn is turn:
            self._move(self._epoch + 1)

    def _ahead(self, view: Scope, batches: Iterator[tuple[NDArray, int]]) -> Iterator[Any]:
        if not self.workers:
            yield from (self._load(view, *batch) for batch in batches)
            return
        threads = Workers(self.workers, "ladle-loader")
        coming: deque[Job] = deque()
        try:
            for batch in batches:
                coming.append(threads.submit(self._load, view, *batch))
                if len(coming) > self.workers:
                    yield coming.popleft().result()
            while coming:
                yield coming.popleft().result()
        finally:
            del threads, coming  # or an exception that is kept would keep them

    def _settings(self, view: Scope | None) -> dict[str, Any]:
        names = "batch_size", "shuffle", "drop_last", "world_size"
        items = {"items": self._count(view)} if view else {}
        return {name: getattr(self, name) for name in names} | items

    def state_dict(self) -> dict[str, Any]:
        """Return the position: batches handed out, not prefetched. It is the same on each rank."""
        position = {"epoch": self._epoch, "batch": self._batch, "version": self.version}
        return position | {"seed": self.seed} | self._settings(self._view)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take a position and its seed. The next iteration gives the rest of that epoch."""
        view = None if state["version"] is None else self._view_at(state["version"])
        for name, value in self._settings(view).items() if state["batch"] else ():
            if state.get(name, value) != value:
                raise InvalidError(
                    f"the state is from the middle of an epoch with {name}={state[name]},"
                    f" but this loader has {value}"
                )
        self.seed = state["seed"]
        self._move(state["epoch"], state["batch"], view)

    def _changed_since(self, version: int, view: Scope) -> bool:
        try:
            stats = [view.call(Call("stat", {"name": name})) for name in self._reads()]
        except NotFoundError:
            return True
        return any(stat.get("changed", 0) > version for stat in stats)

    def _view_at(self, version: int) -> Scope:
        """If gc has discarded the version, a later one with the same objects will do."""
        live = self._source._scope.live
        try:
            return Frozen(live, version)
        except DiscardedError:
            tagged = [tag["version"] for tag in live.call(Call("tag/list", {}))["tags"]]
            view = Frozen(live, min((v for v in tagged if v > version), default=None))
            if self._changed_since(version, view):
                raise
            return view

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_turn": None}
