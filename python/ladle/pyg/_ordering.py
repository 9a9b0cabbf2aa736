"""A Ladle loader that is also a DataLoader, and can take its order from torch's samplers."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    DistributedSampler,
    RandomSampler,
    SequentialSampler,
)

from .. import _ranks
from .._arrays import NDArray, vector
from .._errors import InvalidError
from .._follower import Follower
from .._loader import Loader, Position, Step
from .._scope import Object, Scope
from .._seeds import mix

# These arguments of a DataLoader concern worker processes, and there are none.
_UNUSED = {
    "persistent_workers",
    "prefetch_factor",
    "worker_init_fn",
    "multiprocessing_context",
    "timeout",
    "in_order",
    "pin_memory_device",
    "dataset",
    "collate_fn",
}


class OrderedLoader(Loader[Any], DataLoader):
    """Lightning shards a DataLoader by making it again with a DistributedSampler.

    It takes the arguments for that from the instance's dict, so each is kept there as it was given,
    even where a property of the same name hides it.
    """

    def __init__(
        self,
        source: Object,
        follower: Follower,
        /,
        *,
        batch_size: int | None = 1,
        num_workers: int = 0,
        pin_memory: bool = False,
        generator: Any = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        workers: int | None = None,
        **options: Any,
    ) -> None:
        options = {key: value for key, value in options.items() if key not in _UNUSED}
        batched = batch_size not in (1, None) or sampler is not None or options.get("drop_last")
        if (sampler is not None or batch_sampler is not None) and options.get("shuffle"):
            raise InvalidError("a sampler or a batch_sampler cannot go with shuffle")
        if batch_sampler is not None and batched:
            raise InvalidError("a batch_sampler cannot go with batch_size, sampler or drop_last")
        self._sampler, self._batch_sampler = sampler, batch_sampler
        self._distributed = getattr(type(sampler), "__iter__", None) is DistributedSampler.__iter__
        workers = num_workers or None if workers is None else workers
        size = 1 if batch_size is None else batch_size
        super().__init__(source, follower, generator, batch_size=size, workers=workers, **options)
        if batch_sampler is not None and self.world_size > 1:
            raise InvalidError("a batch_sampler must take its own shard, so it goes with no other")

        # Trainers tell the epoch to a loader's samplers, so one of those passes it on.
        places = self.dataset
        relay = (RandomSampler if self.shuffle and places else SequentialSampler)(places)
        relay.set_epoch = self._at.set_epoch
        DataLoader.__init__(self, places, size, sampler=relay, drop_last=self.drop_last)
        self.num_workers, self.generator = num_workers, generator
        self.pin_memory = pin_memory and torch.cuda.is_available()
        given = {"sampler": sampler, "batch_sampler": batch_sampler}
        self.__dict__.update({name: one for name, one in given.items() if one is not None})

    @abstractmethod
    def _count_inputs(self, view: Scope) -> int: ...

    @property
    def dataset(self) -> range:
        """The places of the inputs."""
        return range(self._count_inputs(self._at.view or self._follower.view()))

    @dataset.setter
    def dataset(self, places: range) -> None:
        self.__dict__["dataset"] = places

    def _place(self) -> tuple[int, int]:
        if self._distributed:
            return self._sampler.rank, self._sampler.num_replicas
        return super()._place()

    def _has_sampler(self) -> bool:
        return self._sampler is not None or self._batch_sampler is not None

    def _strata(self) -> int:
        return 1 if self._has_sampler() else super()._strata()

    def _count(self, view: Scope) -> int:
        if self._distributed:
            return len(self._sampler.dataset)
        return self._count_inputs(view) if self._sampler is None else len(self._sampler)

    def __len__(self) -> int:
        if self._batch_sampler is not None:
            return len(self._batch_sampler)
        if self._distributed:
            return len(BatchSampler(self._sampler, self.batch_size, self.drop_last))
        return super().__len__()

    def _take_order(self) -> dict[str, Any]:
        """Return what repeats the sampler's order for this epoch."""
        if self._distributed:
            names = "shuffle", "seed", "epoch", "total_size"
            return {name: getattr(self._sampler, name) for name in names}
        if self._batch_sampler is None:
            return {"places": _listed(self._sampler)}
        batches = [_listed(batch) for batch in self._batch_sampler]
        sizes = torch.tensor([len(batch) for batch in batches], dtype=torch.long)
        return {"places": torch.cat([sizes[:0], *batches]), "sizes": sizes}

    def _places(self, view: Scope, at: Position) -> NDArray:
        """Return the places of the inputs in this epoch's order, for all ranks together."""
        order = at.order
        if "places" in order:
            return vector(order["places"], "the order")
        whole = DistributedSampler(range(self._count(view)), 1, 0, order["shuffle"], order["seed"])
        whole.set_epoch(order["epoch"])
        places = _listed(whole).numpy()
        # The sampler repeats or drops a few to even out the ranks. A resumed epoch does not.
        return places if at.skipped else np.resize(places, order["total_size"])

    def _steps(self, view: Scope, at: Position) -> Iterator[Step]:
        """An epoch keeps its order if it is resumed with or without a DistributedSampler."""
        if not at.order and not self._has_sampler():
            return super()._steps(view, at)
        at.order = at.order or self._take_order()
        if at.order.keys() == {"shuffle"}:  # which is the loader's own order
            return self._planned(self._request(self._count(view), at) | at.order)
        places = self._places(view, at)
        if len(places) and not 0 <= places.min() <= places.max() < self._count_inputs(view):
            raise InvalidError(f"the sampler must give places below {self._count_inputs(view)}")
        if self._batch_sampler is None:
            steps = self._planned(self._request(len(places), at) | {"shuffle": False})
            return (step._replace(items=places[step.items]) for step in steps)
        ends = [0, *np.cumsum(vector(at.order["sizes"], "the order")).tolist()]
        seed, last = mix(*self._seeds.of(at.epoch)), len(ends) - 2
        return (
            Step(places[ends[i] : ends[i + 1]], mix(seed, i), ends[i + 1], i == last)
            for i in range(at.batch, last + 1)
        )

    def _settings(self, view: Scope | None) -> dict[str, Any]:
        settings = super()._settings(view)
        if self._distributed:
            del settings["shuffle"]
        settings["sampler"] = self._sampler is not None and not self._distributed
        return settings | {"batch_sampler": self._batch_sampler is not None}

    def state_dict(self) -> dict[str, Any]:
        """Return the position, and in the middle of an epoch the order that a sampler gave it."""
        state = super().state_dict()
        if self._at.midway and self._at.order:
            state |= {"order": self._at.order, "process": [*_ranks.place()]}
        return state

    def _position_of(self, state: Mapping[str, Any]) -> Position:
        at = super()._position_of(state)
        if "order" not in state:
            if at.midway and self._distributed and state.get("sampler") is False:
                at.order = {"shuffle": state["shuffle"]}
            return at
        (rank, ranks), (own_rank, own_ranks) = state["process"], _ranks.place()
        shared = "places" not in state["order"] or state["world_size"] > 1
        if shared or (rank, ranks) == (own_rank, own_ranks):
            at.order = dict(state["order"])
        elif ranks != own_ranks:
            raise InvalidError(
                f"the state is from the middle of an epoch on {ranks} ranks, each with a sampler of"
                " its own; only shard=True or a DistributedSampler resumes on another number"
            )
        return at


def _listed(places: Any) -> Any:
    if not torch.is_tensor(places):
        places = np.fromiter(map(int, places), np.int64)
    return torch.from_numpy(vector(places, "the sampler").copy())
