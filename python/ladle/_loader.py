"""Epochs of batches that can be repeated, resumed and shared among ranks."""

from __future__ import annotations

import hashlib
import operator
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypedDict, TypeVar

import numpy as np

from . import _ranks
from ._arrays import NDArray, is_torch, numbers, to_numpy
from ._errors import DiscardedError, InvalidError
from ._follower import Follower, changed_since
from ._scope import Frozen, Object, Scope
from ._seeds import Seeds
from ._transport.connection import Call
from ._transport.process import map_ahead

Batch = TypeVar("Batch")


class LoaderOptions(TypedDict, total=False):
    """What every loader takes. `Loader` explains them."""

    batch_size: int
    shuffle: bool
    drop_last: bool
    seed: int | None
    shard: bool
    rank: int | None
    world_size: int | None
    workers: int | None


class Step(NamedTuple):
    items: NDArray
    seed: int  # of its draws
    done: int  # how many items all the ranks have had after it
    last: bool


@dataclass
class Position:
    """Where a loader is. Trainers find its `set_epoch` as that of the loader's sampler."""

    epoch: int = 0
    batch: int = 0  # how many have been handed out, since the epoch came to this number of ranks
    done: int = 0
    skipped: int = 0  # what `done` was then
    earlier: int = 0  # and how many batches a rank had had before
    finished: bool = False  # the last batch has been handed out, but the iteration has not ended
    strata: int = 0  # of the epoch under way; see the Go loader
    order: Any = None  # of a sampler, for the epoch under way
    view: Scope | None = None  # of the epoch under way
    turn: object | None = None  # stands for the iterator that has the epoch
    opened: bool = False  # an iterator has been made
    overlong: bool = False  # it was resumed on more ranks, and has more steps than len(loader)
    restored: Position | None = None  # where a state put it, until it has gone on from there
    fresh: bool = False  # the loader has neither moved nor been restored
    peeked: bool = False  # the loader's very first iteration was left after one batch

    @property
    def midway(self) -> bool:
        return bool(self.batch or self.skipped) and not self.finished

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"turn": None}

    def move(self, epoch: int) -> None:
        vars(self).update(vars(Position(epoch)))

    def undo_peek(self) -> None:
        """Go back to a restored position if the first iteration was left after one batch."""
        if self.turn is not None and self.restored and self.batch <= self.restored.batch + 1:
            vars(self).update(vars(replace(self.restored, strata=self.strata)))

    def set_epoch(self, epoch: int) -> None:
        if epoch < 0:
            raise InvalidError(f"the epoch is {epoch}; it cannot be negative")
        self.undo_peek()
        if epoch != self.epoch or self.turn is not None:
            self.move(operator.index(epoch))
        elif self.overlong and self.opened:  # only Lightning sets the epoch after iter
            raise InvalidError(
                f"epoch {epoch} was begun on fewer ranks, and now needs more than len(loader) steps"
                " in all, so the trainer would leave seeds out; finish it on as many ranks as"
                " before, or resume from the end of an epoch"
            )


def summarize(value: Any) -> str:
    """Return a short text that differs for values that give different batches."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{k}: {summarize(v)}" for k, v in value.items())) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(summarize, value)) + "]"
    if not (isinstance(value, np.ndarray) or is_torch(value)):
        return str(value)
    array = numbers(value, "an option") if is_torch(value) else value
    if array.size <= 8:
        return str(array.tolist())
    plain = repr(array.tolist()).encode() if array.dtype.kind in "OU" else array.tobytes()
    return f"<{list(array.shape)} values, hash {hashlib.sha256(plain).hexdigest()[:12]}>"


class Loader(ABC, Generic[Batch]):
    """Each iteration is an epoch, which reads the version that was newest when it began.

    It follows appends and deletes. If its object is replaced, it stays with the old one, and
    raises DiscardedError once gc has taken that.

    Batch i of epoch e depends only on that version, the options and `seed`, and is the one that
    the Go library's loader makes. Without a seed, `torch.manual_seed` decides if torch is in use.

    `shard=True` takes this process's share under `torch.distributed` or `torchrun`, and `rank` and
    `world_size` name a share. Shares are disjoint and have the same number of batches. If the
    seed comes from torch, each rank shuffles a fixed share. The ranks of a process group then wait
    for rank 0's seed at the start of each epoch. With neither a seed nor torch, shares use seed 0.

    `workers` threads make batches ahead, which changes none. With 0 each is made when asked for.
    """

    def __init__(
        self,
        source: Object,
        follower: Follower | None = None,
        generator: Any = None,
        /,
        *,
        batch_size: int = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        seed: int | None = None,
        shard: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        workers: int | None = None,
    ) -> None:
        self.batch_size = operator.index(batch_size)
        self.shuffle, self.drop_last = bool(shuffle), bool(drop_last)
        self.workers = min(os.cpu_count() or 1, 4) if workers is None else workers
        self._asked = bool(shard), rank, world_size
        if self.batch_size < 1 or self.workers < 0 or (world_size is not None and world_size < 1):
            raise InvalidError("batch_size and world_size must be at least 1, and workers 0")
        self._source = source
        self._follower = follower or Follower(source._scope, source.name).start()
        seed = None if seed is None else operator.index(seed) % (1 << 64)
        self._seeds = Seeds(seed, generator, self._place())
        self._at = Position(fresh=True)
        self.sampler: Any = self._at
        self.batch_sampler: Any = None

    @abstractmethod
    def _count(self, view: Scope) -> int:
        """Return how many items there are at a version."""

    @abstractmethod
    def _maker(self, view: Scope) -> Callable[[NDArray, int], Any]:
        """Return the function that makes a batch from some items and a seed, on any thread."""

    @abstractmethod
    def _options(self) -> dict[str, Any]:
        """Return the loader's own options that decide what a batch has, by their keywords."""

    def _finish(self, batch: Any) -> Batch:
        """Complete a batch, on the caller's thread and in order."""
        return batch  # type: ignore[no-any-return]

    def _reads(self) -> list[str]:
        """Name the objects that a batch depends on."""
        return [self._source.name]

    def _place(self) -> tuple[int, int]:
        """Return the rank and their number. A process group may start after the loader is made."""
        shard, rank, world_size = self._asked
        if not shard and rank is None and world_size in (None, 1):
            return 0, 1
        own, ranks = _ranks.place()
        if rank is None and ranks == 1 and world_size not in (None, 1):
            raise InvalidError(f"world_size={world_size} needs a rank, or a process group")
        world_size = ranks if world_size is None else operator.index(world_size)
        return (own if world_size > 1 else 0) if rank is None else operator.index(rank), world_size

    @property
    def rank(self) -> int:
        return self._place()[0]

    @property
    def world_size(self) -> int:
        return self._place()[1]

    @property
    def seed(self) -> int:
        """The seed of the epoch under way, or of the last."""
        return self._seeds.seed

    @property
    def epoch(self) -> int:
        """The epoch under way, or else the next. It rises when an iteration ends.

        A peek at a new loader's first batch costs no epoch in a loop that counts by this.
        """
        if (at := self._at).peeked:
            vars(at).update(vars(Position(strata=at.strata)))
        return self._at.epoch

    @property
    def version(self) -> int | None:
        """The version that the epoch under way reads."""
        return self._at.view.version if isinstance(self._at.view, Frozen) else None

    def set_epoch(self, epoch: int) -> None:
        """Make that epoch the next. A position within it that was just restored is kept."""
        self._at.set_epoch(epoch)

    def _strata(self) -> int:
        """Keep each rank to its own items, so that shards are disjoint whatever their seeds are."""
        return self._place()[1] if self._seeds.from_torch else 1

    def _request(self, items: int, at: Position) -> dict[str, Any]:
        (rank, ranks), (seed, turn) = self._place(), self._seeds.of(at.epoch)
        args = {"items": items, "batch_size": self.batch_size, "drop_last": self.drop_last}
        args |= {"shuffle": self.shuffle, "seed": seed, "epoch": turn}
        args |= {"rank": rank, "ranks": ranks, "strata": at.strata or self._strata()}
        return args | {"skipped": at.skipped, "batch": at.batch}

    def _plan(self, request: dict[str, Any], count: int) -> Any:
        call = Call("loader/plan", request | {"count": count}, to_numpy)
        return self._source._scope.live.call(call)

    def _planned(self, request: dict[str, Any]) -> Iterator[Step]:
        count, batch = min(1024, max(1, (1 << 14) // self.batch_size)), request["batch"]
        batches = batch + 1
        while batch < batches:
            plan = self._plan(request | {"batch": batch}, count)
            batches, items = plan["batches"], np.split(plan["items"], plan["sizes"].cumsum())
            for some, seed, done in zip(items, plan["seeds"], plan["done"].tolist(), strict=False):
                batch += 1
                yield Step(some, seed, done, batch == batches)

    def _steps(self, view: Scope, at: Position) -> Iterator[Step]:
        """Return the steps of an epoch from a position on."""
        return self._planned(self._request(self._count(view), at))

    def __len__(self) -> int:
        items = self._count(self._at.view or self._follower.view())
        return int(self._plan(self._request(items, Position()), 0)["batches"])

    def load(self, epoch: int, batch: int, *, at: int | str | None = None) -> Batch:
        """Make any one batch without moving the loader, at a version or tag or else the newest."""
        view = self._follower.view() if at is None else Frozen(self._source._scope.live, at)
        if epoch < 0 or batch < 0:
            raise InvalidError("the epoch and the batch cannot be negative")
        for step in self._steps(view, Position(epoch, batch)):
            return self._finish(self._maker(view)(step.items, step.seed))
        raise InvalidError(f"there is no batch {batch}; an epoch has {len(self)}")

    def __iter__(self) -> Iterator[Batch]:
        self._open_epoch()
        self._at.opened = True
        return self._iterate()

    def _open_epoch(self) -> None:
        at = self._at
        at.undo_peek()
        if at.turn is not None:  # the last iteration was left half way
            at.move(at.epoch + 1)
        if at.view is None and not at.finished:
            at.view = self._follower.view()

    def _iterate(self) -> Iterator[Batch]:
        """Take the position only at the first batch, since Lightning sets the epoch after iter."""
        self._open_epoch()
        at, turn = self._at, object()
        if at.view is not None and not at.finished:
            make = self._maker(at.view)
            if not at.strata:  # the epoch has not begun
                self._seeds.begin(at.epoch, self._place())
                at.strata = self._strata()
                if at.strata > 1:
                    self._seeds.agree(at.epoch, self._place())
            steps, at.turn = self._steps(at.view, at), turn
            for step, made in map_ahead(lambda s: make(s.items, s.seed), steps, self.workers):
                batch = self._finish(made)
                if at.turn is turn:
                    at.batch, at.done, at.finished = at.batch + 1, step.done, step.last
                try:
                    yield batch
                except GeneratorExit:
                    at.peeked = at.turn is turn and at.fresh and at.batch == 1
                    raise
                del made, batch  # so that its memory can take a later one
            if at.turn is not turn:
                return
        at.move(at.epoch + 1)

    @cached_property
    def _summaries(self) -> dict[str, str]:
        return {name: summarize(value) for name, value in self._options().items()}

    def _settings(self, view: Scope | None) -> dict[str, Any]:
        names = "batch_size", "shuffle", "drop_last"
        items = {"items": self._count(view)} if view else {}
        return {name: getattr(self, name) for name in names} | self._summaries | items

    def state_dict(self) -> dict[str, Any]:
        """Return the position: batches handed out, not prefetched. It is the same on each rank."""
        at = self._at
        if at.turn is not None:  # a batch that is saved as done was no peek
            at.restored, at.fresh = None, False
        names = "epoch", "batch", "done", "skipped", "earlier", "finished", "strata"
        state = {name: getattr(at, name) for name in names} | self._seeds.state()
        state |= {"version": self.version, "world_size": self.world_size}
        return state | self._settings(at.view)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take a position and its seed. The next iteration gives the rest of that epoch.

        A peek at its first batch loses nothing. On another number of ranks, they share the rest.
        If gc has discarded the epoch's version, the next tagged one or else the newest will do,
        provided that the loader's objects are the same in it.
        """
        at = self._position_of(state)
        self._seeds.restore(state)
        vars(self._at).update(vars(at), restored=at)

    def _position_of(self, state: Mapping[str, Any]) -> Position:
        at = Position(state["epoch"], state["batch"], finished=state.get("finished", False))
        at.skipped, at.earlier = state.get("skipped", 0), state.get("earlier", 0)
        if state["version"] is not None and not at.finished:
            at.view = self._view_at(state["version"])
        if not at.midway or at.view is None:
            return at
        for name, value in self._settings(at.view).items():
            if state.get(name, value) != value:
                raise InvalidError(
                    f"the state is from the middle of an epoch with {name}={state[name]},"
                    f" but this loader has {value}"
                )
        at.strata, ranks = state.get("strata", 1), state["world_size"]
        if at.strata > 1:
            self._seeds.check_shared(state)
        at.done = state["done"] if "done" in state else self._count_done(at, state)
        if ranks != self.world_size:
            at.earlier, at.batch, at.skipped = at.earlier + at.batch, 0, at.done
            left = self._plan(self._request(self._count(at.view), at), 0)["batches"]
            at.overlong = at.earlier + left > len(self)
        return at

    def _count_done(self, at: Position, state: Mapping[str, Any]) -> int:
        """Work out how many items are done, which a state saved with format 1 does not say."""
        ranks = {"rank": 0, "ranks": state["world_size"], "batch": at.batch - 1}
        return int(self._plan(self._request(state["items"], at) | ranks, 1)["done"][0])

    def _changed_since(self, version: int, view: Scope) -> bool:
        return changed_since(version, view, self._reads())

    def _view_at(self, version: int) -> Scope:
        """If gc has discarded the version, a later one with the same objects will do."""
        live = self._source._scope.live
        try:
            return Frozen(live, version)
        except DiscardedError:
            tagged = [
                tag["version"] for tag in live.call(Call("tag/list", {"holds": True}))["tags"]
            ]
            view = Frozen(live, min((v for v in tagged if v > version), default=None))
            if self._changed_since(version, view):
                raise
            return view

    def __repr__(self) -> str:
        name = type(self).__name__.lstrip("_")
        options = f"batch_size={self.batch_size}, shuffle={self.shuffle}, seed={self.seed}"
        place = f"epoch={self._at.epoch}, batches_taken={self._at.earlier + self._at.batch}"
        return f"{name}({self._source.name!r}, {options}, {place})"
