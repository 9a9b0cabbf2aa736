"""PyG's sampler inputs as Ladle's requests, and the replies as PyG's sampler outputs."""

from __future__ import annotations

import hashlib
import itertools
import math
from dataclasses import dataclass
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

from .._arrays import to_torch, vector
from .._connection import Call
from .._errors import InvalidError
from .._graph_edges import type_of
from .._scope import Scope
from ._data import StoredData
from ._stores import GraphStore

_BY_NODE_TYPE = "node", "batch", "num_sampled_nodes", "node_features"
_BY_EDGE_TYPE = "edge_index", "edge", "num_sampled_edges", "edge_features", "edge_time"


@dataclass
class Drawn:
    output: SamplerOutput | HeteroSamplerOutput
    reply: dict[str, Any]  # with each array by its type's name, even if there is one type


def draw_seed(generator: Any = None) -> int:
    """Take one number from torch, so that `manual_seed` repeats it and no two loaders share it."""
    return int(torch.randint(1 << 53, (), generator=generator, device="cpu"))


def stored(data: Any) -> StoredData:
    if isinstance(data, tuple) and len(data) == 2 and isinstance(data[1], GraphStore):
        return StoredData(data[1]._graph._scope, data[1]._graph.name)
    if not isinstance(data, StoredData):
        raise TypeError(
            f"the data is a {type(data).__name__}; store it first, with ladle.pyg.put_data"
        )
    return data


class NeighborSampler(BaseSampler):
    """A sampler for PyG's own `NodeLoader` and `LinkLoader`, with `NeighborSampler`'s arguments.

    Those loaders have no position to draw by, so each call's draws come from `seed`, the number
    of calls so far, and in a worker that worker's seed.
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
    ) -> None:
        self._data = stored(data)
        self._schema = schema = self._data._schema
        self._seed, self._calls = draw_seed() if seed is None else seed, 0
        self.time_attr = time_attr
        for what, key in ("time_attr", time_attr), ("weight_attr", weight_attr):
            if key and schema.declared and key != getattr(schema, what):
                raise InvalidError(
                    f"{schema.name!r} is not indexed by {key!r}; store it with"
                    f" put_data(..., {what}={key!r})"
                )
        self._args: dict[str, Any] = {
            "name": schema.name,
            "replace": replace,
            "disjoint": disjoint,
            "subgraph": getattr(subgraph_type, "value", subgraph_type) if directed else "induced",
            "strategy": temporal_strategy if time_attr else None,
            "ignore_time": time_attr is None,
            "weighted": weight_attr is not None,
            "edge_index": True,
            "no_keys": True,
            "no_edge_times": time_attr is None or schema.declared,
            **self._fanout(num_neighbors),
        }
        self._draw(self._data.graph._scope, 0, nodes=[])  # so that a fault shows now

    def _fanout(self, given: Any) -> dict[str, Any]:
        if isinstance(given, NumNeighbors):
            by_type, default = given.values, given.default
        else:
            by_type, default = given, None
        if not isinstance(by_type, dict):
            return {"fanout": vector(by_type, "num_neighbors")}
        types = (key.to_tuple() if hasattr(key, "to_tuple") else key for key in by_type)
        names = map(self._schema.edge_type, types)
        return {"fanouts": dict(zip(names, by_type.values(), strict=True)), "fanout": default}

    def _next_seed(self) -> int:
        worker = torch.utils.data.get_worker_info()
        self._calls += 1
        words = self._seed, self._calls, worker and worker.seed
        return int.from_bytes(hashlib.sha256(repr(words).encode()).digest()[:8])

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> Any:
        """Draw around some nodes."""
        return self._around_nodes(self._data.graph._scope, index, self._next_seed()).output

    def sample_from_edges(
        self, index: EdgeSamplerInput, neg_sampling: NegativeSampling | None = None
    ) -> Any:
        """Draw around the ends of some links, and of their negatives."""
        scope = self._data.graph._scope
        return self._around_links(scope, index, neg_sampling, self._next_seed()).output

    def _around_nodes(self, view: Scope, index: NodeSamplerInput, seed: int, **more: Any) -> Drawn:
        node_type = self._schema.node_type(index.input_type)
        nodes = [{"type": node_type, "indexes": vector(index.node, "input_nodes")}]
        times = None if index.time is None else vector(index.time, "input_time")
        drawn = self._draw(view, seed, nodes=nodes, seed_time=times, **more)
        drawn.output.metadata = index.input_id, index.time
        return drawn

    def _around_links(
        self,
        view: Scope,
        index: EdgeSamplerInput,
        negatives: NegativeSampling | None,
        seed: int,
        **more: Any,
    ) -> Drawn:
        check_negatives(negatives)
        amount, triplet = (negatives.amount, negatives.is_triplet()) if negatives else (0, False)
        links = {
            "type": self._schema.edge_type(index.input_type),
            "src_indexes": vector(index.row, "edge_label_index"),
            "dst_indexes": vector(index.col, "edge_label_index"),
            "negatives": amount,
            "triplet": triplet,
        }
        times = None if index.time is None else vector(index.time, "edge_label_time")
        drawn = self._draw(view, seed, links=links, seed_time=times, **more)
        reply, labels, times = drawn.reply, index.label, index.time
        if triplet:
            places = reply["src_index"], reply["dst_pos_index"], reply["dst_neg_index"].squeeze(-1)
            drawn.output.metadata = index.input_id, *places, times
            return drawn
        if negatives is not None:
            count = len(reply["edge_label"])
            labels = torch.ones(len(index.row)) if labels is None else labels
            labels = torch.cat([labels, labels.new_zeros(count - len(labels), *labels.shape[1:])])
            times = None if index.time is None else index.time.repeat(1 + math.ceil(amount))[:count]
        drawn.output.metadata = index.input_id, reply["edge_label_index"], labels, times
        return drawn

    def _draw(self, view: Scope, seed: int, **args: Any) -> Drawn:
        reply = view.call(Call("graph/sample", self._args | args | {"seed": seed}, to_torch))
        if not isinstance(reply["node"], dict):
            only = itertools.chain(
                ((key, *self._schema.nodes) for key in _BY_NODE_TYPE),
                ((key, *self._schema.edges) for key in _BY_EDGE_TYPE),
            )
            reply |= {key: {name: reply[key]} for key, name in only if key in reply}
        # As in PyG, a reverse for which the graph has no type is left out.
        edges = {
            name: one for name, one in reply["edge_index"].items() if name in self._schema.edges
        }
        parts = {
            "node": reply["node"],
            "batch": reply.get("batch"),
            "row": {name: one[0] for name, one in edges.items()},
            "col": {name: one[1] for name, one in edges.items()},
            "edge": {name: reply["edge"][name] for name in edges},
        }
        if self._args["subgraph"] == "directional":
            for key in "num_sampled_nodes", "num_sampled_edges":
                parts[key] = {name: counts.tolist() for name, counts in reply[key].items()}
        if not self._schema.hetero:
            flat = {key: next(iter(by_type.values())) for key, by_type in parts.items() if by_type}
            return Drawn(SamplerOutput(**flat), reply)
        for key in parts.keys() & {"row", "col", "edge", "num_sampled_edges"}:
            parts[key] = {type_of(name): one for name, one in parts[key].items()}
        return Drawn(HeteroSamplerOutput(**parts), reply)


def check_negatives(negatives: NegativeSampling | None) -> None:
    if negatives and (negatives.src_weight is not None or negatives.dst_weight is not None):
        raise InvalidError(
            "negatives are drawn uniformly, so they take no src_weight or dst_weight"
        )
