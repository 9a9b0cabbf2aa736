"""Graphs."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Unpack

import numpy as np

from . import _graph_edges, _graph_rows, _node_export, _notebook
from ._arrays import DTYPES, Array, NDArray, ids, numbers, vector
from ._errors import InvalidError
from ._graph_edges import EdgeOptions, EdgeType, type_name, type_of
from ._graph_sample import (
    Fanout,
    LinkOptions,
    Sample,
    SampleOptions,
    feature_names,
    request_of,
    sample_of,
    sendable,
    times_of,
)
from ._graph_tables import one_time
from ._inputs import File
from ._loader import Loader, LoaderOptions
from ._outputs import FileSink
from ._scope import Object, Scope, version_of, warn_of

_NODES_A_CALL = 1 << 16


class NodeLoaderOptions(SampleOptions, LoaderOptions, total=False):
    """The options of a sample and of a loader."""


class LinkLoaderOptions(LinkOptions, LoaderOptions, total=False):
    """The options of a sample around links and of a loader."""


def _seeds(nodes: Any, indexes: bool) -> dict[str, Any]:
    if "bool" in str(getattr(nodes, "dtype", "")):
        return {"indexes": np.flatnonzero(numbers(nodes, "nodes"))}
    return {"indexes": vector(nodes, "nodes")} if indexes else {"ids": ids(nodes, "nodes")}


class Graph(Object):
    """A graph, sampled in place. A node's neighbours are the sources of the edges to it.

    Nodes are given by their keys if the graph has any, and otherwise by their numbers. With
    `indexes=True` they are numbers even so. A sample's `node` always has numbers.
    """

    def describe(self) -> dict[str, Any]:
        """Return its sizes and types, with the keys of `ladle graph import --json`."""
        return dict(self._ask("graph/describe", name=self.name))

    def stats(self) -> dict[str, Any]:
        """Return those and its degrees, for which it reads every node."""
        return dict(self._ask("graph/stats", name=self.name))

    @property
    def num_nodes(self) -> int:
        return int(self.describe()["nodes"])

    @property
    def num_edges(self) -> int:
        return int(self.describe()["edges"])

    @property
    def node_types(self) -> list[str]:
        return list(self.describe()["node_types"])

    @property
    def edge_types(self) -> list[EdgeType]:
        return [type_of(name) for name in self.describe()["edge_types"]]

    def _sizes(self) -> str:
        about = self.describe()
        return f" with {about['nodes']} nodes and {about['edges']} edges"

    def _repr_html_(self) -> str:
        return _notebook.graph_view(self)

    def keys(self, type: str | None = None) -> list[str]:
        """Return the key of each node of a type, in order of number."""
        graph, keys = self._within(self._scope.freeze()), list[str]()
        args = {"name": self.name, "type": type, "limit": _NODES_A_CALL, "no_times": True}
        while len((reply := graph._read("graph/nodes", first=len(keys), **args))["node"]):
            if "key" not in reply:
                raise InvalidError(f"the nodes of {self.name!r} have numbers, and no keys")
            keys += reply["key"]
        return keys

    def nodes_of(self, keys: Any, type: str | None = None) -> Array:
        """Return the number of the node that has each key, as int64."""
        graph, wanted = self._within(self._scope.freeze()), ids(keys, "keys")
        args = {"name": self.name, "type": type, "no_keys": True, "no_times": True}
        nodes = np.empty(len(wanted), np.int64)
        for first in range(0, len(wanted), _NODES_A_CALL):
            some = slice(first, first + _NODES_A_CALL)
            nodes[some] = graph._read("graph/nodes", keys=wanted[some], **args)["node"]
        return self._convert(nodes, DTYPES["int64"])

    def tables(self, *, categories: bool = False) -> list[dict[str, Any]]:
        """Describe the tables that it was imported from, with any categories in order of code."""
        return [*self._ask("graph/tables", name=self.name, categories=categories)["tables"]]

    def column_stats(self, table: str | None = None, before: Any = None) -> dict[str, Any]:
        """Return the statistics of each column of a table, or those of every table by its name.

        `before` keeps to the rows before a time, in the tables that have times.
        """
        args = {"tables": None if table is None else [table], "before": one_time(before, "before")}
        stats = {
            one["name"]: {column.pop("name"): column for column in one["columns"] or ()}
            for one in self._ask("graph/column-stats", name=self.name, **args)["tables"]
        }
        return stats if table is None else stats[table]

    def rows(
        self, batch: Any = None, *, table: str | None = None, keys: Any = None
    ) -> dict[Any, Any]:
        """Return the table rows behind a sample or a PyG batch, as they were at its version.

        For each node type and edge type there is a dict of columns, which `pandas.DataFrame` takes,
        in the batch's order. `_row` has each row's number, and `_added` and `_updated` the versions
        that added and last changed it. `_committed` and `_message` describe the one that added it.
        Dates are `datetime`s in UTC. Integers among nulls reach pandas as objects, so that a large
        key keeps every digit.

        Given a table and some keys in place of a batch, it returns the columns of those rows.
        """
        if batch is not None and table is None and keys is None:
            return _graph_rows.rows_of_batch(self, batch)
        if batch is not None or table is None or keys is None:
            raise InvalidError("rows takes a batch, or else table= and keys=")
        return dict(_graph_rows.rows_of_keys(self, table, keys)[table])

    def add_nodes(
        self,
        keys_or_count: Any,
        type: str | None = None,
        *,
        time: Any = None,
        time_unit: str | None = None,
        date_order: str | None = None,
        message: str = "",
    ) -> range:
        """Add nodes without edges, by their new keys or so many, and return their numbers.

        A type that the graph lacks is added. One that has times needs a `time` for each node.
        """
        args = _graph_edges.nodes_request(keys_or_count, time)
        args |= {"type": type, "time_unit": time_unit, "date_order": date_order}
        reply = self._write("graph/add-nodes", name=self.name, message=message, **args)
        return range(reply["first_node"], reply["first_node"] + reply["added"])

    def sample(
        self,
        nodes: Any,
        fanout: Fanout,
        *,
        seed: int | None = None,
        indexes: bool = False,
        **options: Unpack[SampleOptions],
    ) -> Sample:
        """Draw the neighbourhood of some nodes, given as a list or a mask, or a dict by type.

        `fanout` has how many edges to draw for a node at each hop, -1 for all. It may be a dict
        by edge type, with the default under None. Without a seed, one is chosen and reported.
        """
        by_type = nodes if isinstance(nodes, Mapping) else {"": nodes}
        seeds = [{"type": name, **_seeds(some, indexes)} for name, some in by_type.items()]
        args = request_of(fanout, options, SampleOptions) | {"nodes": seeds}
        return self._sample(args, seed, options.get("time"))

    def sample_links(
        self,
        src: Any,
        dst: Any,
        fanout: Fanout,
        *,
        seed: int | None = None,
        indexes: bool = False,
        **options: Unpack[LinkOptions],
    ) -> Sample:
        """Draw around the ends of some links, which need not be edges, and of their negatives."""
        args = request_of(fanout, options, LinkOptions)
        suffix, read = ("_indexes", vector) if indexes else ("", ids)
        args["links"] |= {"src" + suffix: read(src, "src"), "dst" + suffix: read(dst, "dst")}
        return self._sample(args, seed, options.get("time"))

    def _sample(self, args: dict[str, Any], seed: int | None, time: Any = None) -> Sample:
        times = None if time is None else sendable(times_of(time))
        return sample_of(self._read("graph/sample", name=self.name, seed=seed, times=times, **args))

    def loader(
        self,
        nodes: Any,
        fanout: Fanout,
        *,
        node_type: str = "",
        indexes: bool = False,
        **options: Unpack[NodeLoaderOptions],
    ) -> Loader[Sample]:
        """Go through some nodes in batches: a list, a mask, or None for all of the type."""
        ends = {} if nodes is None else _seeds(nodes, indexes)
        return _GraphLoader(self, fanout, ends, node_type, dict(options))

    def link_loader(
        self,
        src: Any,
        dst: Any,
        fanout: Fanout,
        *,
        indexes: bool = False,
        **options: Unpack[LinkLoaderOptions],
    ) -> Loader[Sample]:
        """Go through some links in batches."""
        suffix, read = ("_indexes", vector) if indexes else ("", ids)
        ends = {"src" + suffix: read(src, "src"), "dst" + suffix: read(dst, "dst")}
        return _GraphLoader(self, fanout, ends, None, dict(options))

    def append(self, edges: Any, *, message: str = "", **options: Unpack[EdgeOptions]) -> range:
        """Add edges, given as to `create_graph`, and return their ids (of the last type given)."""
        args = _graph_edges.import_request(edges, options, new=False)
        reply = self._write("graph/import", name=self.name, append=True, message=message, **args)
        if _graph_edges.has_files(edges):
            warn_of(reply)
        first = reply.get("first_edge", 0)
        return range(first, first + reply.get("added", 0))

    def delete_edges(
        self,
        edges: Any = None,
        *,
        edge_ids: Any = None,
        ignore_missing: bool = False,
        message: str = "",
        **options: Unpack[EdgeOptions],
    ) -> int | None:
        """Delete edges of one type by their ends or by their ids, and return the version."""
        args: dict[str, Any] = {key: options.get(key) for key in ("ids", "time_unit")}
        args |= {"type": type_name(options.get("type")), "ignore_missing": ignore_missing}
        if edge_ids is not None:
            args["edge_ids"] = vector(edge_ids, "edge_ids")
            if edges is None and not len(args["edge_ids"]):
                return None
        if edges is not None:
            relation, *others = _graph_edges.relations(edges, options)
            if others:
                raise InvalidError("one call deletes the edges of one type")
            args |= relation
        reply = self._write("graph/delete-edges", name=self.name, message=message, **args)
        return version_of(reply)

    def edge_index(self, type: EdgeType | str | None = None) -> Array:
        """Return the edges of one type as int64 [2, E]: in order of id, then any added reverses."""
        return self._column(type, None)

    def edge_ids(self, type: EdgeType | str | None = None) -> Array:
        """Return the id of each edge of `edge_index`, which is its row in an edge tensor."""
        return self._column(type, "id")

    def _column(self, type: EdgeType | str | None, column: str | None) -> Array:
        file = io.BytesIO()
        args = {"name": self.name, "type": type_name(type), "format": "npy", "column": column}
        self._stream("graph/export", FileSink(file), **args)
        file.seek(0)
        values = np.ascontiguousarray(np.load(file))
        return self._convert(values, DTYPES[values.dtype.name])

    def export(
        self, path: File, *, type: EdgeType | str | None = None, format: str | None = None
    ) -> None:
        """Write the edges of one type, in the format that the file's name implies."""
        self._export("graph/export", path, format, name=self.name, type=type_name(type))

    def export_nodes(
        self,
        path: File,
        columns: Mapping[str, Any] | None = None,
        *,
        format: str | None = None,
        **options: Unpack[_node_export.ExportOptions],
    ) -> None:
        """Write a table with a row for each node: its key, any `time`, and a row of each array.

        `nodes` has numbers, such as a batch's `n_id`, or `keys` has keys; the default is every
        node. `tensors` adds stored ones. `keys_of={"top": "item"}` writes a column of node
        numbers as those nodes' keys.
        """
        args = _node_export.request_of(columns, options)
        self._export("graph/export-nodes", path, format, name=self.name, **args)


# A resumed loader must agree with its state in these.
_COMPARED = sorted({"fanout", *LinkOptions.__annotations__} - {"time", "threads", "keys"})


class _GraphLoader(Loader[Sample]):
    _source: Graph

    def __init__(
        self,
        graph: Graph,
        fanout: Fanout,
        ends: Mapping[str, Any],
        node_type: str | None,  # None for links
        options: dict[str, Any],
    ) -> None:
        own = options.keys() & LoaderOptions.__annotations__.keys()
        super().__init__(graph, **{key: options.pop(key) for key in own})
        self._args = request_of(
            fanout, options, LinkOptions if node_type is None else SampleOptions
        )
        self._given = {key: value for key, value in options.items() if key != "time"}
        self._given["fanout"] = fanout if isinstance(fanout, Mapping) else [*map(int, fanout)]
        self._node_type = node_type
        self._ends = {
            key: np.array(some, object if isinstance(some, list) else None)
            for key, some in ends.items()
        }
        self._times = None if options.get("time") is None else times_of(options["time"]).copy()
        sizes = {len(some) for some in self._ends.values()}
        if self._times is not None and len(self._times) != 1:
            sizes.add(len(self._times))
        if len(sizes) > 1:
            raise InvalidError(f"the seeds and their times differ in length: {sorted(sizes)}")

    def _count(self, view: Scope) -> int:
        for some in self._ends.values():
            return len(some)
        types = self._source._within(view).describe()["node_types"]
        name = self._node_type or (next(iter(types)) if len(types) == 1 else "")
        if name not in types:
            raise InvalidError(f"node_type must be one of {', '.join(types)}")
        if self._times is not None and len(self._times) not in (1, types[name]["nodes"]):
            raise InvalidError(
                f"there are {len(self._times)} times for {types[name]['nodes']} nodes"
            )
        return int(types[name]["nodes"])

    def _options(self) -> dict[str, Any]:
        options = {key: self._given.get(key) or None for key in _COMPARED}
        return options | {"seeds": self._ends, "node_type": self._node_type, "time": self._times}

    def _maker(self, view: Scope) -> Callable[[NDArray, int], Any]:
        graph, times, plain = self._source._within(view), self._times, False
        if times is not None and times.dtype.kind == "i" and len(times) > 1:
            clock = graph.describe().get("time")
            plain = bool(clock and not clock["unit"])
            if plain:  # their scale is judged once for all, since one batch may have only outliers
                graph._ask(
                    "graph/times", name=graph.name, times=np.array([times.min(), times.max()])
                )
        return partial(self._load, view, plain)

    def _load(self, view: Scope, plain: bool, items: NDArray, seed: int) -> Sample:
        ends = {
            key: some[items].tolist() if some.dtype == object else some[items]
            for key, some in self._ends.items()
        }
        if self._node_type is None:
            seeds: dict[str, Any] = {"links": self._args["links"] | ends}
        else:
            seeds = {"nodes": [{"type": self._node_type, **(ends or {"indexes": items})}]}
        times = self._times if self._times is None or len(self._times) == 1 else self._times[items]
        if plain:
            seeds["seed_time"], times = vector(times, "time"), None
        sample = self._source._within(view)._sample(self._args | seeds, seed, times)
        sample.input_id = self._source._convert(items, DTYPES["int64"])
        return sample

    def _reads(self) -> list[str]:
        return [self._source.name, *feature_names(self._args)]
