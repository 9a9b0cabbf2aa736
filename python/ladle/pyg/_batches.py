"""Making a Data or a HeteroData of a draw."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.data.storage import BaseStorage, GlobalStorage, NodeStorage

from .._graph import Graph
from . import _sparse
from ._entries import Stored
from ._reading import Reading
from ._sampler import Drawn, NeighborSampler
from ._schema import EDGE, NODE, TIME, WEIGHT, pyg_type
from ._selection import Selection, select


class _Traced:
    """Gives a batch's storage `version` and `key`, unless the data has attributes of those names.

    They are not among its keys, so it is otherwise PyG's. Keys take longer than the sample, and are
    read only when they are asked for.
    """

    _mapping: dict[str, Any]
    _graph: Graph
    _keyed: str | None  # the node type, if it has keys
    _cached: tuple[Any, list[str]] | None

    @property
    def version(self) -> Any:
        return self._mapping.get("version", getattr(self._graph._scope, "version", None))

    @property
    def key(self) -> Any:
        if "key" in self._mapping or self._keyed is None:
            return BaseStorage.__getattr__(self, "key")
        nodes = self._mapping["n_id"]
        if self._cached is None or self._cached[0] is not nodes:
            self._cached = nodes, keys_of(self._graph, self._keyed, nodes)
        return self._cached[1]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it as PyG's own storage, which needs neither Ladle nor the file."""
        state = BaseStorage.__getstate__(self)
        added = {"key": self.key} if self._keyed else {}
        if isinstance(self, GlobalStorage) or not isinstance(self, NodeStorage):
            added["version"] = self.version
        for name in "_graph", "_keyed", "_cached":
            del state[name]
        return type(self).__bases__[0], (), state | {"_mapping": added | self._mapping}


class _TracedGlobals(BaseStorage, _Traced):
    pass


class _TracedNodes(NodeStorage, _Traced):
    pass


class _TracedGraph(GlobalStorage, _Traced):
    pass


_TRACED = {kind.__bases__[0]: kind for kind in (_TracedGlobals, _TracedNodes, _TracedGraph)}


def _trace(store: Any, graph: Graph, keyed: str | None) -> None:
    object.__setattr__(store, "__class__", _TRACED[type(store)])
    vars(store).update(_graph=graph, _keyed=keyed, _cached=None)


def keys_of(graph: Graph, node_type: str, nodes: Any) -> list[str]:
    args = {"name": graph.name, "type": node_type, "numbers": nodes.cpu().numpy()}
    return graph._read("graph/nodes", no_times=True, **args).get("key", [])  # type: ignore[no-any-return]


def _take(value: Any, rows: Any, dim: int) -> Any:
    """Index a value that is in memory."""
    if isinstance(value, list | tuple):
        return [value[i] for i in rows.tolist()]
    if isinstance(value, np.ndarray):
        taken = np.take(value, rows.numpy(), axis=dim)
        return torch.from_numpy(taken) if taken.dtype.kind in "biuf" else taken
    if not torch.is_tensor(value):
        return value[rows]
    if value.layout == torch.strided:
        return value.index_select(dim, rows.to(value.device))
    taken = value.to_sparse_coo().index_select(dim, rows.to(value.device))
    return taken.coalesce().to_sparse(layout=value.layout)


@dataclass
class Unfinished:
    """A batch that still lacks what the caller's thread must add."""

    batch: Any
    drawn: Drawn
    rows: list[Any]  # for each selection, its nodes or the places of its edges


class Assembler:
    """Makes the batches of one epoch."""

    def __init__(self, reading: Reading, sampler: NeighborSampler, attrs: Any) -> None:
        self._reading, self._hetero = reading, reading.schema.hetero
        self._selections, self._wholes = select(reading, sampler, attrs)
        self._columns: dict[Stored, Any] = {}  # whole times and weights, where a reply has none
        # What the user has read is gathered from that copy, so that any write to it shows.
        self._copies = {
            entry: value
            for part in self._selections
            for entry in part.stored.values()
            if torch.is_tensor(value := entry.in_memory(reading))
            and not (entry.attribute.column or entry.attribute.layout)
        }
        # These are the arguments that have a sample gather the attributes.
        self.request: dict[str, Any] = sampler._request() | {"node_order": True}
        for part in self._selections:
            if part.level == EDGE and sampler._without_ids(part.type):
                part.stored, part.assigned = {}, {}  # as in PyG
            if part.type not in reading.schema.unlinked:
                self._ask_for(part, sampler._args["subgraph"] == "bidirectional")

    def _ask_for(self, part: Selection, bidirectional: bool) -> None:
        entries = (part.stored | part.structure).values()
        attributes = [entry.attribute for entry in entries if entry not in self._copies]
        tensors = dict.fromkeys(name for a in attributes for name in a.by_row)
        if part.level == EDGE and bidirectional:
            edges = self._reading.schema.edges
            opposite = edges[part.type].get("opposite")
            if opposite and not edges[part.type].get("shares_ids"):
                tensors = {}
            # An added reverse has its edge's time and weight, which only a mirror has too.
            if opposite and not (edges[part.type]["reverse"] or edges[opposite]["reverse"]):
                own = [e for e in part.stored.values() if e.attribute.column]
                self._columns |= {e: self._reading.whole(e.attribute) for e in own}
        self.request.setdefault(part.level + "_features", {})[part.type] = [*tensors]
        columns = {a.column for a in attributes if not a.tensor}
        if TIME in columns:
            self.request |= {"node_times": True} if part.level == NODE else {"no_edge_times": False}
        if WEIGHT in columns:
            self.request["edge_weights"] = True

    def _store(self, batch: Any, owner: str) -> Any:
        return batch[pyg_type(owner)] if owner else batch.stores[0]

    def assemble(self, drawn: Drawn, reply: dict[str, Any] | None) -> Unfinished:
        """Without the reply the output may have been changed, and its attributes are read now."""
        batch, all_rows = HeteroData() if self._hetero else Data(), []
        stores = {owner: self._store(batch, owner) for owner in self._wholes}
        for owner, values in self._wholes.items():
            stores[owner]._mapping.update(values)
        if self._hetero:
            _trace(stores[""], self._reading.graph, None)
        for part in self._selections:
            values = stores[part.owner]._mapping
            rows = self._part(drawn, part.level, part.type)
            gathered = reply
            if part.level == NODE:
                rows = torch.empty(0, dtype=torch.long) if rows is None else rows
                self._add_nodes(stores[part.owner], part, rows)
            else:
                rows, gathered = self._add_edges(values, part, drawn, rows, reply)
            # As in PyG, edges without ids have no attributes.
            for key, entry in part.stored.items() if rows is not None else ():
                if entry.own is None:
                    values[key] = self._gather(entry, rows, gathered)
            counts = self._part(drawn, f"num_sampled_{part.level}s", part.type)
            if counts is not None:
                values[f"num_sampled_{part.level}s"] = counts
            all_rows.append(rows)
        return Unfinished(batch, drawn, all_rows)

    def _part(self, drawn: Drawn, key: str, name: str) -> Any:
        whole = getattr(drawn.output, key)
        return whole.get(pyg_type(name)) if self._hetero and whole is not None else whole

    def _add_nodes(self, store: Any, part: Selection, nodes: Any) -> None:
        values, graph = store._mapping, self._reading.graph
        values["n_id"] = nodes
        if part.counted:
            values["num_nodes"] = len(nodes)
        keyed = self._reading.schema.nodes.get(part.type, {}).get("keyed")
        if keyed and "n_id" in part.stored | part.assigned:  # which will hide the nodes' numbers
            values["key"] = keys_of(graph, part.type, nodes)
        _trace(store, graph, part.type if keyed else None)

    def _add_edges(
        self, values: dict[str, Any], part: Selection, drawn: Drawn, places: Any, reply: Any
    ) -> tuple[Any, Any]:
        """Add the edges, and return their places and the reply in the order that they now have."""
        if reply:
            ends = reply["edge_index"][part.type]
        else:
            ends = torch.stack([self._part(drawn, key, part.type) for key in ("row", "col")])
        if matrix := part.structure.get("adj_t"):
            a = matrix.attribute
            weights = None
            if a.tensor and places is not None:
                weights = self._gather(matrix, places, reply)
            elif a.layout != "torch_sparse":
                weights = torch.ones(ends.shape[1])
            src, _, dst = part.type.split(":")
            size = len(self._part(drawn, NODE, dst)), len(self._part(drawn, NODE, src))
            values["adj_t"] = _sparse.matrix_of(ends[1], ends[0], weights, size, a.layout)
            # The other attributes must be in the order of the matrix's entries.
            order = _sparse.order_of(ends[1], ends[0], a.layout)
            ends, places, reply = ends[:, order], None if places is None else places[order], None
        if "edge_index" in part.structure:
            values["edge_index"] = ends
        if places is not None:
            values["e_id"] = places
        return places, reply

    def _gather(self, entry: Stored, rows: Any, reply: dict[str, Any] | None) -> Any:
        a, reading = entry.attribute, self._reading
        if entry in self._copies:
            return _take(self._copies[entry], rows, -1 if a.transposed else 0)
        if a.column in (TIME, WEIGHT) and not a.tensor:
            found = reply and reply.get(f"{a.level}_{a.column}", {}).get(a.type)
            if found is not None and entry not in self._columns:
                return reading.shown(a, found)
            if entry not in self._columns:
                self._columns[entry] = reading.whole(a)
            return self._columns[entry][rows]
        features = (reply or {}).get(a.level + "_features", {}).get(a.type, {})
        if a.frame and all(name in features for name in a.by_row):
            return a.frame.build(reading, features, len(rows))
        if a.gathered in features:
            return reading.complete(a, features[a.gathered])
        ids = reading.edge_ids(a.type) if a.level == EDGE else None
        return reading.rows(a, rows if ids is None else ids[rows])

    def finish(self, unfinished: Unfinished) -> Any:
        """Add the user's own values as they are now, and move what belongs on a device."""
        batch, drawn = unfinished.batch, unfinished.drawn
        for part, rows in zip(self._selections, unfinished.rows, strict=True):
            store = self._store(batch, part.owner)
            values = store._mapping
            changed = {key: own.value for key, e in part.stored.items() if (own := e.own)}
            for key, entry in (part.stored | part.structure).items():
                if entry.device and key in values:
                    values[key] = entry.placed(values[key])
            for key, value in (part.assigned | changed).items() if rows is not None else ():
                values[key] = _take(value, rows, batch.__cat_dim__(key, value, store))
            if part.level == NODE and (groups := self._part(drawn, "batch", part.type)) is not None:
                values["batch"] = groups
        return batch
