"""PyG's neighbour loaders, on a stored graph."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from torch_geometric.sampler import EdgeSamplerInput, NegativeSampling, NodeSamplerInput

from .._arrays import NDArray, integers, numbers, vector
from .._errors import InvalidError
from .._graph_edges import type_of
from .._loader import Loader
from .._scope import Scope
from ._batches import Assembler
from ._sampler import Drawn, NeighborSampler, check_negatives, draw_seed, stored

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


def _copy(array: NDArray) -> Any:
    return torch.from_numpy(array.copy())


def _times(times: Any, count: int | None, what: str) -> Any:
    if times is None:
        return None
    if len(times := vector(times, what)) != count:
        raise InvalidError(f"{what} has {len(times)} times for {count} inputs")
    return _copy(times)


class _Loader(Loader[Any]):
    def __init__(
        self,
        drawer: NeighborSampler,
        transform: Callable[[Any], Any] | None,
        transform_sampler_output: Callable[[Any], Any] | None,
        *,
        num_workers: int = 0,
        pin_memory: bool = False,
        generator: Any = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        neighbor_sampler: Any = None,
        **options: Any,
    ) -> None:
        if batch_sampler is not None or neighbor_sampler is not None:
            raise InvalidError(
                "for a batch_sampler or a sampler of your own, use PyG's NodeLoader or LinkLoader"
            )
        options = {key: value for key, value in options.items() if key not in _UNUSED}
        if generator is not None and options.get("seed") is None:
            options["seed"] = draw_seed(generator)
        if sampler is not None:
            if options.get("shuffle"):
                raise InvalidError("a sampler cannot go with shuffle")
            options.setdefault("world_size", 1)  # it takes its own shard
        options.setdefault("workers", num_workers or None)
        super().__init__(drawer._data.graph, **options)
        self.data, self.sampler, self.num_workers = drawer._data, sampler, num_workers
        drawer._seed = self.seed
        self.transform, self.transform_sampler_output = transform, transform_sampler_output
        self.pin_memory = pin_memory and torch.cuda.is_available()
        self._drawer, self._assembler = drawer, Assembler(self.data, drawer.time_attr)
        self._order: Any = None  # the sampler's, for the epoch under way

    def _default_seed(self) -> int:
        return draw_seed()

    @abstractmethod
    def _inputs(self, view: Scope) -> int: ...

    @abstractmethod
    def _draw(self, view: Scope, items: Any, seed: int, **features: Any) -> Drawn: ...

    @abstractmethod
    def _label(self, batch: Any, metadata: Any) -> None: ...

    def _count(self, view: Scope) -> int:
        return self._inputs(view) if self.sampler is None else len(self.sampler)

    @property
    def dataset(self) -> range:
        """The places of the inputs."""
        return range(self._inputs(self._view or self._source._scope))

    def _begin(self) -> None:
        self.data._check_unchanged()
        if self.sampler is not None:
            self._order = _copy(vector(list(self.sampler), "the sampler"))

    def _load(self, view: Scope, items: NDArray, seed: int) -> Any:
        places = _copy(items) if self._order is None else self._order[items]
        if self.transform_sampler_output is not None:
            return view, self._draw(view, places, seed)
        drawn = self._draw(view, places, seed, **self._assembler.features())
        return self._assemble(view, drawn, drawn.reply)

    def _assemble(self, view: Scope, drawn: Drawn, reply: dict[str, Any] | None) -> Any:
        batch = self._assembler.assemble(view, drawn, reply)
        self._label(batch, drawn.output.metadata)
        return batch.pin_memory() if self.pin_memory else batch

    def _finish(self, batch: Any) -> Any:
        if self.transform_sampler_output is not None:
            view, drawn = batch
            drawn.output = self.transform_sampler_output(drawn.output)
            batch = self._assemble(view, drawn, None)
        return batch if self.transform is None else self.transform(batch)

    def _reads(self) -> list[str]:
        return [self._source.name, *(a.tensor for a in self.data._schema.attributes if a.tensor)]

    def __call__(self, index: Any) -> Any:
        """Make a batch of the inputs at some places."""
        view = self._source._scope.freeze()
        drawn = self._draw(view, _copy(vector(index, "the index")), self._drawer._next_seed())
        if self.transform_sampler_output is not None:
            return self._finish((view, drawn))
        return self._finish(self._assemble(view, drawn, None))


class NeighborLoader(_Loader):
    """PyG's loader, with its arguments and its batches, for data from `put_data` or `get_data`.

    It is also a `ladle.Loader`, and takes that one's `seed`, `rank` and `world_size`. The seed is
    by default drawn from torch's generator, once. `num_workers` counts threads.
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
        **kwargs: Any,
    ) -> None:
        if input_time is not None and time_attr is None:
            raise InvalidError("input_time needs a time_attr")
        how = subgraph_type, replace, disjoint, temporal_strategy, time_attr, weight_attr
        drawer = NeighborSampler(stored(data), num_neighbors, *how, directed=directed, seed=0)
        kwargs["neighbor_sampler"] = neighbor_sampler
        super().__init__(drawer, transform, transform_sampler_output, **kwargs)
        schema, given_type = self.data._schema, None
        if isinstance(input_nodes, str):
            given_type, input_nodes = input_nodes, None
        elif schema.hetero and isinstance(input_nodes, tuple | list) and len(input_nodes) == 2:
            given_type, input_nodes = input_nodes
        self._type = schema.node_type(given_type)
        self._nodes, count = None, schema.nodes[self._type]
        if input_nodes is not None and (array := numbers(input_nodes, "input_nodes")).dtype == bool:
            self._nodes = _copy(array).nonzero().view(-1)
            input_id = self._nodes if input_id is None else input_id
        elif input_nodes is not None or input_time is not None:
            self._nodes = _copy(
                vector(range(count) if input_nodes is None else array, "input_nodes")
            )
        count = count if self._nodes is None else len(self._nodes)
        self._times = _times(input_time, count, "input_time")
        self._ids = None if input_id is None else _copy(vector(input_id, "input_id"))

    def _inputs(self, view: Scope) -> int:
        if self._nodes is not None:
            return len(self._nodes)
        return int(self.data.graph._within(view).describe()["node_types"][self._type]["nodes"])

    def _draw(self, view: Scope, items: Any, seed: int, **features: Any) -> Drawn:
        index = NodeSamplerInput(
            items if self._ids is None else self._ids[items],
            items if self._nodes is None else self._nodes[items],
            None if self._times is None else self._times[items],
            self._type,
        )
        return self._drawer._around_nodes(view, index, seed, **features)

    def _label(self, batch: Any, metadata: Any) -> None:
        store = batch[self._type] if self.data._schema.hetero else batch
        store.input_id, store.seed_time = metadata[:2]
        store.batch_size = len(store.input_id)


class LinkNeighborLoader(_Loader):
    """PyG's loader for links. See `NeighborLoader`."""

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
        **kwargs: Any,
    ) -> None:
        if (edge_label_time is None) != (time_attr is None):
            raise InvalidError("edge_label_time and time_attr must be given together")
        how = subgraph_type, replace, disjoint, temporal_strategy, time_attr, weight_attr
        drawer = NeighborSampler(stored(data), num_neighbors, *how, directed=directed, seed=0)
        kwargs["neighbor_sampler"] = neighbor_sampler
        super().__init__(drawer, transform, transform_sampler_output, **kwargs)
        if neg_sampling_ratio:
            neg_sampling = NegativeSampling("binary", neg_sampling_ratio)
        self.neg_sampling = negatives = NegativeSampling.cast(neg_sampling)
        check_negatives(negatives)
        name, links = self._links(edge_label_index)
        labels = None if edge_label is None else torch.as_tensor(edge_label).cpu().clone()
        if labels is not None:
            if len(labels) != links.shape[1]:
                raise InvalidError(f"edge_label has {len(labels)} rows for {links.shape[1]} links")
            if negatives and negatives.is_triplet():
                raise InvalidError("triplet negatives go with no edge_label")
            if negatives and len(labels) and labels.min() == 0:
                labels = labels + 1  # 0 is for the negatives
        times = _times(edge_label_time, links.shape[1], "edge_label_time")
        ids = None if input_id is None else _copy(vector(input_id, "input_id"))
        self._input = EdgeSamplerInput(ids, links[0], links[1], labels, times, type_of(name))

    def _links(self, given: Any) -> tuple[str, Any]:
        schema, edge_type = self.data._schema, None
        if schema.hetero:
            if not isinstance(given, tuple | list) or len(given) < 2:
                raise InvalidError("edge_label_index must be an edge type, or that and an index")
            is_type = all(isinstance(word, str) for word in given)
            edge_type, given = (given, None) if is_type else given
        name = schema.edge_type(edge_type)
        if given is None:
            return name, self.data.graph.edge_index(name)
        if (links := integers(given, "edge_label_index")).shape[:-1] != (2,):
            raise InvalidError(f"edge_label_index has the shape {[*links.shape]}, not [2, E]")
        return name, _copy(links)

    def _inputs(self, view: Scope) -> int:
        return len(self._input.row)

    def _draw(self, view: Scope, items: Any, seed: int, **features: Any) -> Drawn:
        index = self._input[items]
        return self._drawer._around_links(view, index, self.neg_sampling, seed, **features)

    def _label(self, batch: Any, metadata: Any) -> None:
        kind = self._input.input_type
        hetero = self.data._schema.hetero
        edges, src, dst = (batch[kind], batch[kind[0]], batch[kind[2]]) if hetero else [batch] * 3
        edges.input_id = metadata[0]
        if self.neg_sampling is None or self.neg_sampling.is_binary():
            edges.edge_label_index, edges.edge_label, edges.edge_label_time = metadata[1:]
            return
        src.src_index, dst.dst_pos_index, dst.dst_neg_index, src.seed_time = metadata[1:]
        dst.seed_time, edges.edge_label_index, edges.edge_label_time = metadata[4], None, None
