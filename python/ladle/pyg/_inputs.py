"""The nodes or the links that a loader goes through."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch_geometric.sampler import EdgeSamplerInput, NegativeSampling, NodeSamplerInput

from .._arrays import NDArray, has_text, integers, numbers, vector
from .._errors import InvalidError
from .._graph_edges import is_keyed, type_of
from ._entries import Stored
from ._reading import Reading
from ._sampler import Drawn, NeighborSampler
from ._schema import EDGE, NODE, PLAIN
from ._tasks import Task, is_task, read_task

# It draws around the inputs at some places, given a seed and more arguments for the sample.
Draw: TypeAlias = Callable[[Any, int, dict[str, Any]], Drawn]


def copied(array: NDArray) -> Any:
    return torch.from_numpy(array.copy())


def _times(reading: Reading, given: Any, count: int, what: str) -> Any:
    if given is None:
        return None
    reading.check_scale(given)
    times = reading.seed_times(given)
    if getattr(given, "ndim", isinstance(given, list | tuple | range)) == 0:  # one for all
        return times.repeat(count)
    if times.shape != (count,):
        raise InvalidError(f"{what} has {times.numel()} times for {count} inputs")
    return times


def _ids(given: Any, count: int) -> Any:
    if given is None:
        return None
    if len(ids := vector(given, "input_id")) != count:
        raise InvalidError(f"input_id has {len(ids)} ids for {count} inputs")
    return copied(ids)


def _check_task(task: Task, times: Any, timed: bool, columns: Any) -> None:
    """Refuse what would let a sample see later rows than the task allows."""
    if task.times is not None and times is not None:
        raise InvalidError("the task's table has times, so it cannot go with input_time")
    if task.times is not None and not timed:
        raise InvalidError('the task\'s table has times, so it needs time_attr="time"')
    if task.times is None and times is None and timed and "time" not in columns:
        raise InvalidError(
            "no column of the task's table is clearly its time; name one with"
            ' input_columns={"time": ...}, or None for the nodes\' own times'
        )


class NodeInputs:
    def __init__(
        self, reading: Reading, nodes: Any, times: Any, input_id: Any, columns: Any, timed: bool
    ) -> None:
        """`nodes` may have a task's table, whose `columns` may be named."""
        schema, given_type = reading.schema, None
        if isinstance(nodes, str) and (schema.hetero or nodes == PLAIN[NODE]):
            given_type, nodes = nodes, None
        elif schema.hetero and isinstance(nodes, tuple | list) and len(nodes) == 2:
            given_type, nodes = nodes
        self._labels = None
        if is_task(nodes):
            task = read_task(reading, given_type, nodes, columns)
            _check_task(task, times, timed, columns or {})
            given_type, nodes, self._labels = task.type, task.nodes, task.labels
            times = times if task.times is None else task.times
        elif columns is not None:
            raise InvalidError("input_columns needs a task's table in input_nodes")
        self._hetero, self._type = schema.hetero, schema.node_type(given_type)
        if has_text(nodes):
            nodes = reading.graph.nodes_of(nodes, self._type)
        elif nodes is None and (times is not None or input_id is not None):
            nodes = torch.arange(reading.count(NODE, self._type))
        self._nodes = None  # which stands for all that there are at each epoch
        if nodes is not None and (array := numbers(nodes, "input_nodes")).dtype == bool:
            self._nodes = copied(array).nonzero().view(-1)
            input_id = self._nodes if input_id is None else input_id
        elif nodes is not None:
            self._nodes = copied(vector(array, "input_nodes"))
        count = self.count(reading)
        self._times, self._ids = _times(reading, times, count, "input_time"), _ids(input_id, count)

    def count(self, reading: Reading) -> int:
        return reading.count(NODE, self._type) if self._nodes is None else len(self._nodes)

    def options(self) -> dict[str, Any]:
        nodes = self._type, self._nodes
        options = {"input_nodes": nodes, "input_time": self._times, "input_id": self._ids}
        return options if self._labels is None else options | {"labels": self._labels}

    def drawer(self, reading: Reading, sampler: NeighborSampler) -> Draw:
        def draw(places: Any, seed: int, more: dict[str, Any]) -> Drawn:
            index = NodeSamplerInput(
                places if self._ids is None else self._ids[places],
                places if self._nodes is None else self._nodes[places],
                None if self._times is None else self._times[places],
                self._type,
            )
            drawn = sampler._around_nodes(reading.view, index, seed, **more)
            if self._labels is not None:
                drawn.output.metadata += (self._labels[places],)
            return drawn

        return draw

    def label(self, batch: Any, metadata: Any) -> None:
        store = batch[self._type] if self._hetero else batch
        store.input_id, store.seed_time = metadata[:2]
        store.batch_size = len(metadata[0])
        if self._labels is not None:
            store.y = metadata[2]


class LinkInputs:
    def __init__(
        self,
        reading: Reading,
        links: Any,
        labels: Any,
        times: Any,
        input_id: Any,
        negatives: NegativeSampling | None,
        stored: Callable[[str, Any], Stored | None],
    ) -> None:
        """`stored` finds the attribute of an edge type that a value was read from."""
        self._hetero, self._negatives = reading.schema.hetero, negatives
        self._type, self._links = self._parse(reading, links)
        self._all = self._links is None
        self._extent: tuple[int, int] | None = None  # of the edges, when all were read
        # All the edges of a type are read again as they change, with any labels and times that are
        # the data's own attributes. Other inputs cannot follow.
        self._given = [one if one is None else stored(self._type, one) for one in (labels, times)]
        self._live = (
            self._all
            and input_id is None
            and all(
                (entry is None) == (one is None)
                for entry, one in zip(self._given, (labels, times), strict=True)
            )
        )
        self._take(reading, labels, times)
        self._ids = _ids(input_id, self.count(reading))

    def _take(self, reading: Reading, labels: Any, times: Any) -> None:
        if self._all:
            self._links = reading.graph.edge_index(self._type)
            self._extent = reading.extent(EDGE, self._type)
        count = self._links.shape[1]
        self._labels = None if labels is None else self._parse_labels(labels, count)
        self._times = _times(reading, times, count, "edge_label_time")

    def _follow(self, reading: Reading) -> None:
        """Keep the links in line with `edge_index`."""
        if self._extent is None or reading.extent(EDGE, self._type) == self._extent:
            return
        if self._live:
            for own in [entry.own for entry in self._given if entry and entry.own]:
                own.check_extent(reading)
            self._take(reading, *(entry and entry.read_anew(reading) for entry in self._given))
        elif not reading.graph.edge_index(self._type)[:, : self._extent[0]].equal(self._links):
            raise InvalidError(
                f"the {self._type} edges have moved since this loader was given its labels or times"
                " for them; make it again"
            )

    def _parse(self, reading: Reading, given: Any) -> tuple[str, Any]:
        schema, edge_type = reading.schema, None
        if schema.hetero:
            if not isinstance(given, tuple | list) or len(given) < 2:
                raise InvalidError("edge_label_index must be an edge type, or that and an index")
            is_type = all(isinstance(word, str) for word in given)
            edge_type, given = (given, None) if is_type else given
        name = schema.edge_type(edge_type)
        if given is None:
            if name not in schema.edges:
                raise InvalidError(f"{name} has no edges, so edge_label_index must give the links")
            return name, None
        if is_keyed(given):
            if len(given) != 2 or len(given[0]) != len(given[1]):
                raise InvalidError("edge_label_index must be two lists of keys of the same length")
            pairs = zip(given, type_of(name)[::2], strict=True)
            return name, torch.stack([reading.graph.nodes_of(*pair) for pair in pairs])
        if (links := integers(given, "edge_label_index")).shape[:-1] != (2,):
            raise InvalidError(f"edge_label_index has the shape {[*links.shape]}, not [2, E]")
        return name, copied(links)

    def _parse_labels(self, given: Any, count: int) -> Any:
        labels = torch.as_tensor(given).clone()
        if len(labels) != count:
            raise InvalidError(f"edge_label has {len(labels)} rows for {count} links")
        if self._negatives and self._negatives.is_triplet():
            raise InvalidError("triplet negatives go with no edge_label")
        if self._negatives and len(labels) and labels.min() == 0:
            return labels + 1  # 0 is for the negatives
        return labels

    def count(self, reading: Reading) -> int:
        return reading.count(EDGE, self._type) if self._live else int(self._links.shape[1])

    def options(self) -> dict[str, Any]:
        names = "mode", "amount", "src_weight", "dst_weight"
        keys = [entry and entry.attribute.key for entry in self._given]
        return {
            "edge_label_index": (self._type, None if self._live else self._links),
            "edge_label": keys[0] if self._live else self._labels,
            "edge_label_time": keys[1] if self._live else self._times,
            "input_id": self._ids,
            "neg_sampling": self._negatives and [getattr(self._negatives, n) for n in names],
        }

    def drawer(self, reading: Reading, sampler: NeighborSampler) -> Draw:
        self._follow(reading)
        ends = self._links[0], self._links[1]
        inputs = EdgeSamplerInput(self._ids, *ends, self._labels, self._times, type_of(self._type))

        def draw(places: Any, seed: int, more: dict[str, Any]) -> Drawn:
            index = inputs[places]
            return sampler._around_links(reading.view, index, self._negatives, seed, **more)

        return draw

    def label(self, batch: Any, metadata: Any) -> None:
        kind = type_of(self._type)
        edges, src, dst = (
            (batch[kind], batch[kind[0]], batch[kind[2]]) if self._hetero else [batch] * 3
        )
        edges.input_id = metadata[0]
        if self._negatives is None or self._negatives.is_binary():
            edges.edge_label_index, edges.edge_label, edges.edge_label_time = metadata[1:]
            return
        src.src_index, dst.dst_pos_index, dst.dst_neg_index, src.seed_time = metadata[1:]
        dst.seed_time, edges.edge_label_index, edges.edge_label_time = metadata[4], None, None
