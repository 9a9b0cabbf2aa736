"""Storing a Data or a HeteroData."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from torch_geometric.data import Data, HeteroData

from .._arrays import given, numbers
from .._database import Database, Transaction
from .._errors import ExistsError, Note
from .._follower import Follower
from .._graph import Graph
from .._graph_edges import nodes_request
from .._scope import Frozen
from ._data import StoredData, data_of
from ._entries import Source
from ._parts import Parts, move_to_column, take_apart
from ._reading import Reading
from ._schema import LEVELS, TIME, WEIGHT, Schema, read_schema, record_of
from ._stats import plain_stats


def put_data(
    db: Database | Transaction,
    name: str,
    data: Data | HeteroData,
    *,
    time_attr: str | None = "auto",
    weight_attr: str | None = "auto",
    by: Mapping[Any, str] | None = None,
    keys: Any = None,
    col_stats: Mapping[Any, Any] | None = None,
    message: str = "",
) -> StoredData:
    """Store a graph with all its attributes in one version, or replace the one of that name.

    If the file has the same data already, nothing is written. Several ranks may call it at once.

    Edges are indexed by time and weight now, so a loader can use only the attributes that are
    named here. "auto" takes integers called `time` or `edge_time`, and `edge_weight`.

    `by` overrules PyG on what an attribute's rows are: "node", "edge" or "graph", under its key or
    under `(type, key)`. `keys` has a key for each node, in a list or in a dict of lists by type.
    `col_stats` has the statistics of the data's TensorFrames, and comes back as `data.col_stats`.

    A sparse matrix (COO, CSR or CSC) becomes three tensors below its name, and a TensorFrame one or
    two for each stype. What is not a tensor goes in the dict NAME/pyg, and must be JSON. The graph
    may have no edges, and an edge type may have only labels. An edge type that reverses another is
    stored as its pair. Within one node type `T.ToUndirected` makes no second edge type, so there
    each direction is an edge of its own.
    """
    check_data(data)
    in_file = "_source" in vars(data)
    stats = data._source.schema.col_stats if in_file else None
    if col_stats is not None:
        stats = plain_stats(col_stats, isinstance(data, HeteroData))
    parts = take_apart(name, data.to_data() if in_file else data, by, keys, stats)
    if in_file:
        old = data._source.schema
        time_attr = old.time_attr or "auto" if time_attr == "auto" else time_attr
        weight_attr = old.weight_attr or "auto" if weight_attr == "auto" else weight_attr
        own_times = time_attr in ("auto", *(a.key for a in old.attributes if a.column == TIME))
        if own_times and not old.whole_seconds:
            _keep_unit(parts, data._source.reading())
    parts.schema.time_attr = move_to_column(parts, TIME, time_attr)
    parts.schema.weight_attr = move_to_column(parts, WEIGHT, weight_attr)
    parts.schema.digest = parts.digest()
    follower = Follower(db._scope.live, name)
    with turn_to_write(db, name, message) as tx:
        old = _existing(tx, name)
        if tx is db or not _is_unchanged(tx, old, parts):
            if old.digest == parts.schema.digest and tx is not db:
                note = f"put_data has undone the changes to {name!r} since this data was stored"
                kept = f"version {tx._scope.base} has them, and get_data would have kept them"
                warnings.warn(f"{note}; {kept}", Note, stacklevel=2)
            _replace(tx, old, parts)
        schema = read_schema(tx._scope, name)
        tx._after_commit.append(follower.start)
    return data_of(Source(follower, schema))


def _keep_unit(parts: Parts, reading: Reading) -> None:
    """Have the times of data that comes from a graph of dates stay dates."""
    parts.schema.time_unit = reading.schema.time_unit
    for old in reading.schema.attributes if reading.schema.time_unit else ():
        if old.column == TIME and (a := parts.schema.find(old.owner, old.key)) and a.tensor:
            stored = reading.seed_times(numbers(parts.tensors[a.tensor], str(a)))
            parts.tensors[a.tensor] = given(stored, str(a))


def check_data(data: Any) -> None:
    if not isinstance(data, Data | HeteroData):
        raise TypeError(f"the data must be a Data or a HeteroData, not a {type(data).__name__}")


@contextmanager
def turn_to_write(db: Database | Transaction, name: str, message: str) -> Iterator[Transaction]:
    """Use the caller's transaction, or wait for others who write this data and begin one."""
    if isinstance(db, Transaction):
        yield db
    else:
        with Transaction(db, message, (), f"pyg/{name}") as tx:
            yield tx


def _existing(tx: Transaction, name: str) -> Schema:
    if name in tx and (kind := tx.kind(name)) != "graph":
        raise ExistsError(f"{name!r} is a {kind}, which put_data does not replace")
    schema = read_schema(tx._scope, name, missing_ok=True)
    if schema.from_tables:
        raise ExistsError(f"{name!r} was imported from tables, which put_data does not replace")
    return schema


def _is_unchanged(tx: Transaction, old: Schema, parts: Parts) -> bool:
    """Report whether this data was stored last, and none of it has been touched since."""
    tensors = {tensor for a in old.attributes if a.declared for tensor in a.tensors}
    if old.digest != parts.schema.digest or not old.nodes or tensors != parts.tensors.keys():
        return False
    reading = Reading(Frozen(tx._scope.live, tx._scope.base), old)
    return len({*reading.changed(old.name, f"{old.name}/pyg", *tensors)}) == 1


def _replace(tx: Transaction, old: Schema, parts: Parts) -> None:
    name = parts.schema.name
    declared = [tensor for a in old.attributes if a.declared for tensor in a.tensors]
    if stale := [tensor for tensor in declared if tensor not in parts.tensors]:
        tx.remove(*stale)
    unit = parts.schema.time_unit
    columns = {
        place: values.view("M8[ns]") if unit and place[1] == TIME else values
        for place, values in parts.columns.items()
    }
    options: dict[str, Any] = {"time_unit": unit} if unit not in ("", "date") else {}
    for i, (node_type, nodes) in enumerate(parts.nodes.items()):
        args = nodes_request(nodes, columns.get((node_type, TIME))) | options
        tx._write("graph/add-nodes", name=name, type=node_type, new=i == 0, overwrite=True, **args)
    append_edges(Graph(tx, name), parts.edges, columns, **options)
    words = {level: word for word, level in LEVELS.items()}
    for a in parts.schema.attributes:
        for tensor in a.tensors:
            by = words[a.level] if tensor in a.by_row else None
            tx.create_tensor(tensor, parts.tensors[tensor], by=by, overwrite=True)
    tx.create_dict(f"{name}/pyg", record_of(parts.schema), overwrite=True)


def append_edges(
    graph: Graph, edges: Mapping[str, Any], columns: Mapping[Any, Any], **options: Any
) -> None:
    """Add edges between nodes that the graph has, with their times and weights."""
    if edges:
        time, weight = (
            {name: columns[name, column] for name in edges if (name, column) in columns}
            for column in (TIME, WEIGHT)
        )
        graph.append(edges, ids="node", time=time, weight=weight, **options)
