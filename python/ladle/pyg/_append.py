"""Adding nodes and edges, with their attributes, to stored data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from torch_geometric.data import Data, HeteroData

from .._arrays import NDArray, has_text, ids, numbers
from .._database import Database, Transaction
from .._errors import InvalidError
from .._graph_edges import is_keyed, type_of
from .._tensor import Tensor
from ._data import owner_of
from ._frames import GivenFrame
from ._parts import arrays_of, edges_of
from ._put import append_edges, check_data, turn_to_write
from ._reading import Reading
from ._schema import (
    EDGE,
    ENDS,
    KEY,
    NODE,
    TIME,
    WEIGHT,
    WHOLE,
    Attribute,
    read_schema,
    record_of,
)
from ._stats import check_codes


def append_data(
    db: Database | Transaction, name: str, data: Data | HeteroData, *, message: str = ""
) -> None:
    """Add nodes and edges to stored data, in one version.

    `data` has a row of every node attribute for each new node, and of every edge attribute for each
    new edge. The new nodes get the next numbers. A type without attributes gives their number as
    `num_nodes`, and one with keys gives those as `key`. `edge_index` has the numbers of old and new
    nodes, or is a pair of lists of their keys. A reverse relation follows by itself.

    Give each edge of an undirected relation once. Data that has `adj_t` takes its new edges as an
    `adj_t`. A TensorFrame needs the stored one's columns, and codes from the stored statistics.
    """
    check_data(data)
    with turn_to_write(db, name, message) as tx:
        addition = _Addition(tx, name, data)
        addition.check_keys()
        for node_type in addition.schema.nodes:
            addition.add_nodes(node_type)
        addition.add_edges()
        addition.finish()


class _Addition:
    def __init__(self, tx: Transaction, name: str, data: Any) -> None:
        self.tx, self.schema = tx, read_schema(tx._scope, name)
        if self.schema.from_tables:
            raise InvalidError(
                f"{name!r} was imported from tables; add to it with import_tables(..., append=True)"
            )
        self.before = Reading(tx._scope, self.schema)
        # A reading keeps its first description, which must come before any change.
        self.before.about  # noqa: B018
        self.given = {owner_of(store): dict(store.items()) for store in data.stores}
        if isinstance(data, HeteroData) != self.schema.hetero:
            kind = "HeteroData" if self.schema.hetero else "Data"
            raise InvalidError(f"{name!r} is a {kind}, so what is added must be one too")
        self.columns: dict[tuple[str, str], Any] = {}
        self.rows: dict[Attribute, tuple[Any, Any]] = {}  # the new rows, and their keys

    def _of(self, name: str) -> dict[str, Any]:
        return self.given.setdefault(name if self.schema.hetero else "", {})

    def _attributes(self, level: str, name: str) -> list[Attribute]:
        return [a for a in self.schema.attributes if a.level == level and a.type == name]

    def check_keys(self) -> None:
        """Refuse what would be dropped, and what is in doubt."""
        for a in self.schema.attributes:
            if a.doubt:
                raise InvalidError(a.doubt)
        types = {"", *self.schema.nodes, *self.schema.edges}
        for owner, values in self.given.items():
            if values and owner not in types:
                raise InvalidError(f"{self.schema.name!r} has no type {owner} to add to")
            for key in values.keys() - {"num_nodes", "edge_index"}:
                if (own := self.schema.find(owner, key)) is None or own.level == WHOLE:
                    raise InvalidError(
                        f"{Attribute(owner, key, WHOLE)} is not one that {self.schema.name!r} has"
                        " for each node or edge; put_data stores the data anew"
                    )

    def add_nodes(self, name: str) -> None:
        given, attributes = self._of(name), self._attributes(NODE, name)
        counts = [_rows(a, given[a.key]) for a in attributes if a.key in given]
        if not (count := max([given.get("num_nodes", 0), *counts])):
            return
        if given.get("num_nodes", count) != count:
            raise InvalidError(f"num_nodes is {given['num_nodes']}, but {count} nodes are new")
        first = self.before.count(NODE, name)
        if not counts and 0 < first <= count:
            raise InvalidError(
                f"num_nodes={count} could count the new nodes of the type {name!r}, or those and"
                f" the {first} old ones; leave it out, and add any with the graph's add_nodes"
            )
        keyed = self.schema.nodes[name]["keyed"] and "key" in given
        keys = ids(given["key"], "key") if keyed else np.arange(first, first + count)
        self._take(attributes, given, count, keys)
        time = self.columns.get((name, TIME))
        self.before.graph.add_nodes(keys if keyed else count, name, time=time)

    def add_edges(self) -> None:
        edges = {}
        for name in self.schema.edges:
            if (ends := self._ends(name)) is not None and ends.size:
                edges[name] = ends
        counts = {name: ends.shape[1] for name, ends in edges.items()}
        for name, about in self.schema.edges.items():
            if about["reverse"] and name not in edges and about["opposite"] in edges:
                self.given[name] = self._of(about["opposite"]) | self._of(name)
                counts[name] = counts[about["opposite"]]
        for name in self.schema.edges:
            given, count = self._of(name), counts.get(name, 0)
            attributes = [a for a in self._attributes(EDGE, name) if a.column != ENDS or a.tensor]
            first = self.before.rows_needed(EDGE, name)
            self._take(attributes, given, count, np.arange(first, first + count))
        own = {name: ends for name, ends in edges.items() if not self._follows(name, edges)}
        append_edges(self.before.graph, own, self.columns)

    def _follows(self, name: str, edges: dict[str, Any]) -> bool:
        """Report whether a reverse would get the same by itself, which spares reading the pair."""
        about = self.schema.edges[name]
        if not about["reverse"] or (other := about["opposite"]) not in edges:
            return False
        return np.array_equal(edges[name], edges[other][::-1]) and all(
            np.array_equal(self.columns.get((name, one), ()), self.columns.get((other, one), ()))
            for one in (TIME, WEIGHT)
        )

    def _ends(self, name: str) -> Any:
        given, types = self._of(name), type_of(name)[::2]
        what = f"the edge_index of {name}" if self.schema.hetero else "edge_index"
        index = given.get("edge_index")
        if is_keyed(index):
            pairs = zip(given["edge_index"], types, strict=True)
            given["edge_index"] = [self.before.graph.nodes_of(*pair).tolist() for pair in pairs]
        elif (
            isinstance(index, list | tuple)
            and any(map(len, index))
            and any(self.schema.nodes[t]["keyed"] for t in types)
        ):
            raise InvalidError(
                f"{what} has lists of integers, which could be keys or node numbers; give keys as"
                " text, or numbers as a tensor"
            )
        ends, values = edges_of(given, what)
        if values is not None:
            given["adj_t"] = values
        if ends is not None and ends.size:
            self._check_ends(name, ends, what)
        return ends

    def _check_ends(self, name: str, ends: NDArray, what: str) -> None:
        nodes = self.before.graph.describe()["node_types"]
        for side, node_type in zip(ends, type_of(name)[::2], strict=True):
            if side.max() >= (count := nodes[node_type]["nodes"]):
                raise InvalidError(f"{what} has the node {side.max()}, but there are only {count}")
        between = ends[:, ends[0] != ends[1]]
        both_ways = between.size and np.array_equal(
            between[:, np.lexsort(between)], between[::-1, np.lexsort(between[::-1])]
        )
        if both_ways and self.schema.edges[name]["undirected"]:
            raise InvalidError(
                f"{what} has each edge both ways, but these edges are undirected and get their"
                " reverses by themselves; give each once, and parallel ones the same way round"
            )

    def _take(
        self, attributes: list[Attribute], given: dict[str, Any], count: int, keys: Any
    ) -> None:
        """Check that each attribute has its new rows, and note where they go."""
        for a in attributes:
            rows = _rows(a, given[a.key]) if a.key in given else 0
            if rows != count:
                raise InvalidError(f"{a} has {rows} rows for {count} new {a.level}s")
            if not count:
                continue
            value = given[a.key]
            if isinstance(a.frame, GivenFrame):
                a.frame.check_fits(value, str(a))
                check_codes(value, (self.schema.col_stats or {}).get(a.owner, {}), str(a))
            if a.column in (TIME, WEIGHT):
                self.before.check_column(a)
                self.columns[a.type, a.column] = self._column(a, value)
            if a.column != KEY and (a.tensor or not a.column):
                self._check_length(a)
                self.rows[a] = value, keys

    def _column(self, a: Attribute, value: Any) -> Any:
        if a.column == WEIGHT:
            return numbers(value, str(a)).astype(np.float32)
        try:
            times = self.before.seed_times(value).numpy()
        except InvalidError as cause:
            raise InvalidError(str(cause).replace("the seed time", str(a), 1)) from None
        return times.view("M8[ns]") if self.schema.time_unit else times

    def _check_length(self, a: Attribute) -> None:
        needed = self.before.rows_needed(a.level, a.type)
        for stored in [Tensor(self.tx, name) for name in a.by_row] if a.tensor else [a.value]:
            if not a.keyed and (rows := len(stored)) != needed:
                raise InvalidError(
                    f"{a} has {rows} rows for {needed} {a.level}s, so new ones would be out of line"
                )

    def finish(self) -> None:
        """Append the rows. A reverse relation may share a tensor, which gets them once."""
        attributes = self.schema.attributes
        for a, (value, keys) in {a.tensor or a: (a, new) for a, new in self.rows.items()}.values():
            if a.keyed:
                self.tx.merge_tensor(a.tensor, [(keys, value)], append=True)
            elif a.tensor:
                ragged = [name for name in a.tensors if name not in a.by_row]
                stored = {name: len(Tensor(self.tx, name)) for name in ragged}
                for tensor, array in arrays_of(a, value, stored).items():
                    Tensor(self.tx, tensor).append(value if isinstance(value, list) else array)
            else:
                attributes[attributes.index(a)] = replace(a, value=[*a.value, *value])
        if self.schema.declared:
            record = self.tx.dict(f"{self.schema.name}/pyg")
            record["digest"] = ""
            if any(not a.tensor for a in self.rows):
                record["attributes"] = record_of(self.schema)["attributes"]


def _rows(a: Attribute, value: Any) -> int:
    if a.frame or has_text(value) or not hasattr(value, "shape"):
        return len(value)
    if a.layout and not a.column and value.shape[1] != a.width:
        raise InvalidError(f"{a} has {a.width} columns, not {value.shape[1]}")
    return int(value.shape[-1 if a.transposed else 0]) if len(value.shape) else 0
