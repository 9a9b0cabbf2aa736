"""PyG's neighbour loaders, on a stored graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch_geometric.sampler import NegativeSampling

from .._arrays import NDArray, vector
from .._errors import InvalidError
from .._scope import Scope
from .._transport.regions import pinning, reclaim_pinned
from ._batches import Assembler, Unfinished
from ._data import StoredData
from ._entries import Stored
from ._inputs import LinkInputs, NodeInputs, copied
from ._ordering import OrderedLoader
from ._reading import Reading
from ._sampler import Drawn, NeighborSampler, stored
from ._schema import EDGE
from ._storages import entries_of

_OF_SAMPLER = (
    *("num_neighbors", "subgraph_type", "replace", "disjoint", "temporal_strategy", "time_attr"),
    *("weight_attr", "directed", "window", "before", "exclude_links", "true_negatives"),
)
_OF_LOADER = "seed", "shard", "rank", "world_size", "workers"


def _stored_by_edge(data: Any, edge_type: str, value: Any) -> Stored | None:
    """Return the unchanged attribute of an edge type that a value is, if any."""
    stores = data.edge_stores if isinstance(data, StoredData) else []
    for entry in [entry for store in stores for entry in entries_of(store, "").values()]:
        a = entry.attribute
        if isinstance(entry, Stored) and entry.holds(value) and not entry.own:
            return entry if a.level == EDGE and a.type == edge_type else None
    return None


class _Loader(OrderedLoader):
    data: Any
    attrs: Any
    transform: Callable[[Any], Any] | None
    transform_sampler_output: Callable[[Any], Any] | None

    def __init__(self, arguments: dict[str, Any], inputs: Callable[[Reading], Any]) -> None:
        """`arguments` are all those of the subclass's constructor."""
        given = {k: v for k, v in arguments.items() if k not in ("self", "kwargs", "__class__")}
        if given["neighbor_sampler"] is not None:
            raise InvalidError("for a sampler of your own, use PyG's NodeLoader or LinkLoader")
        given["data"] = data = stored(given["data"])
        for store in data.stores:
            for entry in entries_of(store, "").values():
                entry.settled()
        how = {key: given[key] for key in _OF_SAMPLER if key in given}
        self._drawer = NeighborSampler(data, **how, seed=0)
        self._inputs: NodeInputs | LinkInputs = inputs(data._source.reading())
        options = {key: given[key] for key in _OF_LOADER} | arguments["kwargs"]
        self.__dict__.update(given)
        super().__init__(data.graph, data._source.follower, **options)
        self._drawer._seed = self.seed
        Assembler(data._source.reading(), self._drawer, self.attrs)  # so that a fault shows now

    def _reading(self, view: Scope) -> Reading:
        return self._drawer._source.reading(view)

    def _count_inputs(self, view: Scope) -> int:
        return self._inputs.count(self._reading(view))

    def _options(self) -> dict[str, Any]:
        drawer = self._drawer
        options = {key: vars(self).get(key) or None for key in _OF_SAMPLER if key != "directed"}
        options["num_neighbors"] = drawer._fanouts, drawer._fanout
        options["subgraph_type"], options["window"] = (
            drawer._args["subgraph"],
            drawer._args["window"],
        )
        return options | self._inputs.options() | {"attrs": self.attrs}

    def _maker(self, view: Scope) -> Callable[[NDArray, int], Any]:
        reading = self._reading(view)
        assembler = Assembler(reading, self._drawer, self.attrs)
        draw = self._inputs.drawer(reading, self._drawer)
        plain = self._drawer._request()
        device = self._pinning_device()

        def make(places: NDArray, seed: int) -> tuple[Assembler, Drawn, Unfinished | None]:
            with pinning(device):
                if self.transform_sampler_output is not None:
                    return assembler, draw(copied(places), seed, plain), None
                drawn = draw(copied(places), seed, assembler.request)
                return assembler, drawn, self._assemble(assembler, drawn, drawn.reply)

        return make

    def _pinning_device(self) -> int | None:
        return torch.cuda.current_device() if self.pin_memory else None

    def _assemble(self, assembler: Assembler, drawn: Drawn, reply: Any) -> Unfinished:
        unfinished = assembler.assemble(drawn, reply)
        if self.pin_memory:  # this copies only what is not in a registered region
            unfinished.batch.pin_memory()
            metadata = drawn.output.metadata
            drawn.output.metadata = [one if one is None else one.pin_memory() for one in metadata]
        return unfinished

    def _finish(self, batch: Any) -> Any:
        assembler, drawn, unfinished = batch
        if self.pin_memory:
            reclaim_pinned()
        if unfinished is None:
            if self.transform_sampler_output is not None:
                drawn.output = self.transform_sampler_output(drawn.output)
            with pinning(self._pinning_device()):
                unfinished = self._assemble(assembler, drawn, None)
        batch = assembler.finish(unfinished)
        self._inputs.label(batch, drawn.output.metadata)
        return batch if self.transform is None else self.transform(batch)

    def _reads(self) -> list[str]:
        tensors = [tensor for a in self._drawer._schema.attributes for tensor in a.tensors]
        return [self._source.name, *tensors]

    def __call__(self, index: Any) -> Any:
        """Make a batch of the inputs at some places."""
        make = self._maker(self._follower.view())
        return self._finish(make(vector(index, "the index"), self._drawer._next_seed()))


class NeighborLoader(_Loader):
    """PyG's loader, with its arguments and its batches, for data from `put_data` or `get_data`.

    `input_nodes` may be keys, as text. A batch also has `version`, and `key` if there are keys.
    `attrs` names the only attributes to gather, in a list or in a dict of lists by type. With a
    `time_attr`, `window` keeps to edges at most that much older than the seed, and `before` leaves
    out those at its very time. Without a `time_attr` the graph's times are ignored, as in PyG.

    `input_nodes` may also be a node type with a task's table of keys, times and any labels: a
    DataFrame, an Arrow table or a file. A Table of relbench needs no type. The labels of a batch's
    seeds are its `y`. `input_columns` names the "key", "time" or "label" where that is not clear.
    Otherwise the time is the column of dates, or else the one called `time` or `timestamp`. The key
    is the column that is named as the table's key or a reference to it, or else the first, before
    the time. The label is the column that remains. An unnamed index is ignored.

    It is also a `ladle.Loader`, and takes that one's `seed`, `shard`, `rank` and `world_size`.
    `generator` stands in for torch's own. `num_workers` counts threads, and 0 gives the default.
    The arguments about worker processes have no effect. `transform` and `transform_sampler_output`
    run on the caller's thread, in order. `pin_memory` does nothing without a GPU.

    In a bidirectional sample, two opposite edge types that do not list the same edges in the same
    order have no `e_id` and no attributes, as in PyG.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        input_nodes: Any = None,
        input_time: Any = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: Any = None,
        directed: bool = True,
        *,
        input_id: Any = None,
        input_columns: Mapping[str, str | None] | None = None,
        attrs: Any = None,
        window: Any = None,
        before: bool = False,
        seed: int | None = None,
        shard: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        workers: int | None = None,
        **kwargs: Any,
    ) -> None:
        if input_time is not None and time_attr is None:
            raise InvalidError("input_time needs a time_attr")
        super().__init__(
            locals(),
            partial(
                NodeInputs,
                nodes=input_nodes,
                times=input_time,
                input_id=input_id,
                columns=input_columns,
                timed=time_attr is not None,
            ),
        )


class LinkNeighborLoader(_Loader):
    """PyG's loader for links. See `NeighborLoader`.

    `edge_label_index` may be a pair of lists of keys. `exclude_links` keeps a batch's own links
    and their reverses out of its edges, and may list more edge types for that. `true_negatives`
    draws only negatives that are not edges.

    A loader over all edges has places in `data.edge_index` as its `input_id`. It follows appends
    and deletes if its labels and times are the data's own attributes. With others it keeps to the
    edges that it was made with, and raises an error once those move.
    """

    neg_sampling: NegativeSampling | None

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        edge_label_index: Any = None,
        edge_label: Any = None,
        edge_label_time: Any = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: Any = None,
        directed: bool = True,
        *,
        input_id: Any = None,
        attrs: Any = None,
        window: Any = None,
        before: bool = False,
        exclude_links: Any = False,
        true_negatives: bool = False,
        seed: int | None = None,
        shard: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        workers: int | None = None,
        **kwargs: Any,
    ) -> None:
        if (edge_label_time is None) != (time_attr is None):
            raise InvalidError("edge_label_time and time_attr must be given together")
        if neg_sampling_ratio:
            neg_sampling = NegativeSampling("binary", neg_sampling_ratio)
        neg_sampling = NegativeSampling.cast(neg_sampling)
        if true_negatives and neg_sampling is None:
            raise InvalidError("true_negatives needs neg_sampling or neg_sampling_ratio")
        super().__init__(
            locals(),
            partial(
                LinkInputs,
                links=edge_label_index,
                labels=edge_label,
                times=edge_label_time,
                input_id=input_id,
                negatives=neg_sampling,
                stored=partial(_stored_by_edge, data),
            ),
        )
