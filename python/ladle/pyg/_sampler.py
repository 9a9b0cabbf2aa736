"""PyG's sampler inputs as Ladle's requests, and the replies as PyG's sampler outputs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import torch
from torch_geometric.sampler import (
    BaseSampler,
    EdgeSamplerInput,
    HeteroSamplerOutput,
    NegativeSampling,
    NodeSamplerInput,
    NumNeighbors,
    SamplerOutput,
)

from .._arrays import numbers, to_torch, vector
from .._errors import InvalidError
from .._graph_edges import type_of
from .._graph_sample import exclusion_of, window_of
from .._reader import Reader
from .._scope import Scope
from .._seeds import draw, mix
from .._transport.connection import Call
from ._data import StoredData, get_data, owner_of
from ._reading import in_unit
from ._schema import EDGE, NODE, PLAIN
from ._stores import GraphStore

_BY_NODE_TYPE = "node", "batch", "num_sampled_nodes", "node_features", "node_time"
_BY_EDGE_TYPE = (
    "edge_index",
    "edge",
    "num_sampled_edges",
    "edge_features",
    "edge_time",
    "edge_weight",
)


@dataclass
class Drawn:
    output: SamplerOutput | HeteroSamplerOutput
    reply: dict[str, Any]  # with each array by its type's name, even if there is one type


def stored(data: Any) -> StoredData:
    if isinstance(data, tuple) and len(data) == 2 and isinstance(data[1], GraphStore):
        return get_data(Reader(data[1]._graph._scope), data[1]._graph.name)
    if not isinstance(data, StoredData) or "_source" not in vars(data):
        raise TypeError(
            f"the data is a {type(data).__name__}; store it first, with ladle.pyg.put_data"
        )
    return data


class NeighborSampler(BaseSampler):
    """A sampler for PyG's own `NodeLoader` and `LinkLoader`, with `NeighborSampler`'s arguments.

    Those loaders have no position to draw by, so each call's draws come from `seed`, the number
    of calls so far, and in a worker that worker's seed. `LinkNeighborLoader` explains the rest.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        subgraph_type: Any = "directional",
        replace: bool = False,
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        is_sorted: bool = False,
        share_memory: bool = False,
        directed: bool = True,
        *,
        seed: int | None = None,
        window: Any = None,
        before: bool = False,
        exclude_links: Any = False,
        true_negatives: bool = False,
    ) -> None:
        self._data = stored(data)
        self._source = source = self._data._source
        self._schema = source.schema
        self._seed, self._calls = draw() if seed is None else seed, 0
        self.time_attr, self.weight_attr = time_attr, weight_attr
        self._check_indexed("time_attr", time_attr, "timed")
        self._check_indexed("weight_attr", weight_attr, "weighted")
        if time_attr is None and (window is not None or before):
            raise InvalidError("window and before need a time_attr")
        if self._schema.whole_seconds and isinstance(window, Integral):
            window = f"{window}s"
        self._fanouts, self._fanout = self._parse_fanout(num_neighbors)
        self._links = exclusion_of(exclude_links, self._schema.edge_type) | {
            "checked": true_negatives
        }
        self._args: dict[str, Any] = {
            "name": source.schema.name,
            "replace": replace,
            "disjoint": disjoint,
            "subgraph": getattr(subgraph_type, "value", subgraph_type) if directed else "induced",
            "strategy": temporal_strategy if time_attr else None,
            "ignore_time": time_attr is None,
            "window": window_of(window),
            "before": before,
            "weighted": weight_attr is not None,
            "edge_index": True,
            "edge_places": True,
            "no_keys": True,
            "no_edge_times": True,
        }
        self._draw(source.follower.view(), 0, nodes=[], **self._request())  # so a fault shows now

    def _check_indexed(self, what: str, key: str | None, flag: str) -> None:
        schema = self._schema
        types = [*schema.nodes.values(), *schema.edges.values()]
        named = getattr(schema, what)
        if key and (not any(about.get(flag) for about in types) or named not in (None, key)):
            raise InvalidError(
                f"{schema.name!r} is not indexed by {key!r}; store it with"
                f" put_data(..., {what}={key!r})" + ", as integers" * (flag == "timed")
            )

    def _parse_fanout(self, given: Any) -> tuple[dict[str, list[int]], list[int] | None]:
        values, default = given, None
        if isinstance(given, NumNeighbors):
            values, default = given.values, given.default
        if not isinstance(values, dict):
            return {}, vector(values, "num_neighbors").tolist()
        by_type = {}
        for key, fanout in values.items():
            name = self._schema.edge_type(key.to_tuple() if hasattr(key, "to_tuple") else key)
            if name not in self._schema.edges and name not in self._schema.owners:
                raise InvalidError(f"num_neighbors names {name}, which is no edge type")
            by_type[name] = vector(fanout, "num_neighbors").tolist()
        return by_type, None if default is None else vector(default, "num_neighbors").tolist()

    def _relations(self) -> list[str]:
        """Name the edge types that the graph has, and that the data has not deleted."""
        stores = self._data.edge_stores
        names = [owner_of(s) or PLAIN[EDGE] for s in stores if "edge_index" in s or "adj_t" in s]
        return [name for name in names if name in self._schema.edges]

    def _request(self) -> dict[str, Any]:
        """Return the fan-outs. An edge type that the data lacks gets none."""
        fanouts = {name: self._fanouts.get(name, self._fanout) for name in self._relations()}
        for name in [name for name, fanout in fanouts.items() if fanout is None]:
            raise InvalidError(f"num_neighbors has nothing for {name}")
        hops = len(next(iter(fanouts.values()), None) or self._fanout or [])
        return {"fanouts": fanouts, "fanout": [0] * hops}

    def _without_ids(self, name: str) -> bool:
        """Report whether a sample adds edges to a type for which it has no id."""
        about = self._schema.edges[name]
        apart = "opposite" in about and not about.get("shares_ids")
        return apart and self._args["subgraph"] == "bidirectional"

    def _next_seed(self) -> int:
        worker = torch.utils.data.get_worker_info()
        self._calls += 1
        return mix(self._seed, self._calls, worker and worker.seed)

    def _prepare(self, index: Any) -> tuple[Scope, Any]:
        """PyG's loader reads the features itself, so it cannot stay with a replaced graph."""
        view = self._source.follower.view()
        if self._source.follower.replaced:
            raise InvalidError(f"{self._schema.name!r} has been replaced; make the sampler again")
        if index.time is not None:
            reading = self._source.reading(view)
            reading.check_scale(index.time, whole=False)
            index = replace(index, time=reading.seed_times(index.time))
        return view, index

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> Any:
        """Draw around some nodes."""
        view, index = self._prepare(index)
        return self._around_nodes(view, index, self._next_seed(), **self._request()).output

    def sample_from_edges(
        self, index: EdgeSamplerInput, neg_sampling: NegativeSampling | None = None
    ) -> Any:
        """Draw around the ends of some links, and of their negatives."""
        view, index = self._prepare(index)
        seed = self._next_seed()
        return self._around_links(view, index, neg_sampling, seed, **self._request()).output

    def _around_nodes(self, view: Scope, index: NodeSamplerInput, seed: int, **more: Any) -> Drawn:
        node_type = self._schema.node_type(index.input_type)
        nodes = [{"type": node_type, "indexes": vector(index.node, "input_nodes")}]
        times = None if index.time is None else vector(index.time, "input_time")
        drawn = self._draw(view, seed, nodes=nodes, seed_time=times, **more)
        drawn.output.metadata = index.input_id, in_unit(index.time, self._schema)
        return drawn

    def _around_links(
        self,
        view: Scope,
        index: EdgeSamplerInput,
        negatives: NegativeSampling | None,
        seed: int,
        **more: Any,
    ) -> Drawn:
        amount, triplet = (negatives.amount, negatives.is_triplet()) if negatives else (0, False)
        name = self._schema.edge_type(index.input_type)
        links = self._links | {
            "type": name,
            "label_only": name not in self._schema.edges,
            "src_indexes": vector(index.row, "edge_label_index"),
            "dst_indexes": vector(index.col, "edge_label_index"),
            "negatives": amount,
            "triplet": triplet,
        }
        for end in "src_weight", "dst_weight":
            if (weights := getattr(negatives, end, None)) is not None:
                links[end + "s"] = numbers(weights, end)
        times = None if index.time is None else vector(index.time, "edge_label_time")
        drawn = self._draw(view, seed, links=links, seed_time=times, **more)
        reply, labels, times = drawn.reply, index.label, in_unit(index.time, self._schema)
        if triplet:
            places = reply["src_index"], reply["dst_pos_index"], reply["dst_neg_index"].squeeze(-1)
            drawn.output.metadata = index.input_id, *places, times
            return drawn
        if negatives is not None:
            count = len(reply["edge_label"])
            labels = torch.ones(len(index.row)) if labels is None else labels
            labels = torch.cat([labels, labels.new_zeros(count - len(labels), *labels.shape[1:])])
            times = None if times is None else times.repeat(1 + math.ceil(amount))[:count]
        drawn.output.metadata = index.input_id, reply["edge_label_index"], labels, times
        return drawn

    def _draw(self, view: Scope, seed: int, **args: Any) -> Drawn:
        reply = view.call(Call("graph/sample", self._args | args | {"seed": seed}, to_torch))
        if not isinstance(reply["node"], dict):
            for keys, types in (
                (_BY_NODE_TYPE, self._schema.nodes),
                (_BY_EDGE_TYPE, args["fanouts"]),
            ):
                reply |= {key: dict.fromkeys(types, reply[key]) for key in keys if key in reply}
        # As in PyG, a reverse for which the data has no type is left out.
        edges = {name: reply["edge_index"][name] for name in args["fanouts"]}
        parts = {
            "node": reply["node"],
            "batch": reply.get("batch"),
            "row": {name: one[0] for name, one in edges.items()},
            "col": {name: one[1] for name, one in edges.items()},
            "edge": {n: None if self._without_ids(n) else reply["edge"][n] for n in edges},
        }
        if self._args["subgraph"] == "directional":
            for key, names in ("num_sampled_nodes", reply["node"]), ("num_sampled_edges", edges):
                parts[key] = {name: reply[key][name].tolist() for name in names}
        if not self._schema.hetero:
            none = torch.empty(0, dtype=torch.long)
            flat = {"row": none, "col": none, "edge": none}
            for key, by_type in parts.items():
                name = PLAIN[NODE if key in _BY_NODE_TYPE else EDGE]
                flat |= {key: by_type[name]} if by_type else {}
            return Drawn(SamplerOutput(**flat), reply)
        for key in parts.keys() & {"row", "col", "edge", "num_sampled_edges"}:
            parts[key] = {type_of(name): one for name, one in parts[key].items()}
        return Drawn(HeteroSamplerOutput(**parts), reply)
