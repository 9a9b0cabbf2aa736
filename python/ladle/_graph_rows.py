"""Finding the table rows behind a batch."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import NDArray, ids, numbers, vector
from ._errors import InvalidError
from ._graph_edges import type_name, type_of
from ._graph_sample import Sample
from ._scope import Frozen
from ._tables import is_a

if TYPE_CHECKING:
    from ._graph import Graph


class _NullableIntegers(list[int | None]):
    """A list that pandas and NumPy take as objects. They would round a plain one to floats."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.array([*self], dtype or object)


def rows_of_keys(graph: Graph, table: str, keys: Any) -> dict[Any, Any]:
    wanted = ids(keys, "keys")
    texts = wanted if isinstance(wanted, list) else [*map(str, wanted.tolist())]
    return _tables_of(graph._ask("graph/rows", name=graph.name, keys={table: texts}))


def rows_of_batch(graph: Graph, batch: Any) -> dict[Any, Any]:
    from_pyg = is_a(batch, "torch_geometric.data", "HeteroData")
    if not from_pyg and not isinstance(batch, Sample):
        raise TypeError(
            f"a batch is a Sample, or a HeteroData from a loader, not a {type(batch).__name__}"
        )
    if from_pyg and not hasattr(batch, "version"):
        raise InvalidError("the batch has no version, so it is not from one of Ladle's loaders")
    if batch.version:  # a batch that was made in a transaction has none
        graph = graph._within(Frozen(graph._scope.live, int(batch.version)))
    nodes, ends, edges = (_parts_of_pyg if from_pyg else _parts_of_sample)(graph, batch)
    request = {
        "node": {name: vector(some, "the nodes") for name, some in nodes.items()},
        "row": {type_name(kind): vector(ends[kind][0], "the edges") for kind in edges},
        "col": {type_name(kind): vector(ends[kind][1], "the edges") for kind in edges},
        "edge": {type_name(kind): vector(some, "the edges") for kind, some in edges.items()},
    }
    return _tables_of(graph._ask("graph/rows", name=graph.name, **request))


def _parts_of_sample(graph: Graph, sample: Sample) -> tuple[Any, Any, Any]:
    """Return the nodes, the edges' ends and the edges' ids, each by type."""
    if isinstance(sample.node, dict):
        return sample.node, sample.edge_index, sample.edge
    kinds = graph.edge_types
    nodes = {graph.node_types[0]: sample.node}
    return nodes, dict.fromkeys(kinds, sample.edge_index), dict.fromkeys(kinds, sample.edge)


def _parts_of_pyg(graph: Graph, batch: Any) -> tuple[Any, Any, Any]:
    about, edges = graph.describe()["edge_types"], {}
    for kind, places in batch.collect("e_id", allow_empty=True).items():
        edges[kind], sizes = vector(places, "e_id"), about.get(type_name(kind))
        if sizes and sizes["edges"] != sizes["edge_ids"]:  # PyG's places close up after a delete
            edges[kind] = numbers(graph.edge_ids(kind), "the edges")[edges[kind]]
    return batch.collect("n_id"), batch.collect("edge_index", allow_empty=True), edges


def _tables_of(reply: Mapping[str, Any]) -> dict[Any, Any]:
    commits = {commit["version"]: commit for commit in reply.get("commits") or ()}
    tables = {one["type"]: _columns_of(one, commits) for one in reply.get("nodes") or ()}
    return tables | {type_of(e["type"]): _columns_of(e, commits) for e in reply.get("edges") or ()}


def _date_of(value: Any) -> Any:
    """Leave a null, a plain integer, and the text of a year that Python lacks, as they are."""
    try:
        return datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        return value


def _values_of(column: Mapping[str, Any]) -> list[Any]:
    values = column["values"] or []
    if column["type"] in ("time", "timestamp"):
        return [*map(_date_of, values)]
    return _NullableIntegers(values) if {*map(type, values)} == {int, type(None)} else values


def _columns_of(found: Mapping[str, Any], commits: Mapping[int, Any]) -> dict[str, list[Any]]:
    columns = {column["name"]: _values_of(column) for column in found["columns"] or ()}
    added = found["added"] or []
    history = {
        "_row": found["row"] or [],
        "_added": added,
        "_updated": [version or None for version in found["updated"] or ()],
        "_committed": [_date_of(commits.get(version, {}).get("time")) for version in added],
        "_message": [commits.get(version, {}).get("message") for version in added],
    }
    for name, values in history.items():
        while name in columns:  # the table has a column of that name
            name = f"_{name}"
        columns[name] = values
    return columns
