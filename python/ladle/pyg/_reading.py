"""Reading a graph's attributes at one version."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from .._arrays import to_torch, vector
from .._errors import InvalidError
from .._graph import Graph
from .._graph_edges import type_of
from .._graph_sample import sendable, times_of
from .._scope import Handle, Scope
from .._tensor import Tensor
from .._transport.connection import Call
from . import _sparse
from ._frames import GivenFrame
from ._schema import COUNT, EDGE, ENDS, KEY, NODE, TIME, WEIGHT, WHOLE, Attribute, Schema

_TIMES_A_CALL = 1 << 18
_MAX_SECONDS = (1 << 63) // 10**9
# Unix seconds that were divided by 1,000 stay below this, as do years and dates such as 20240131.
_SMALL_TIME = 3 * 10**7


class Keys(list[str]):
    """The keys of a type's nodes. `put_data` stores these as keys, and other lists as values."""


def in_unit(times: Any, schema: Schema) -> Any:
    """Turn stored times into those that the data shows."""
    if times is None or schema.time_scale == 1:
        return times
    if schema.whole_seconds:
        return torch.from_numpy(times.numpy() // schema.time_scale)  # torch divides far slower
    whole, rest = times // schema.time_scale, times % schema.time_scale
    if schema.fractional_times or rest.any():
        return whole.double() + rest.double() / schema.time_scale
    return whole


class Reading:
    """`known` has earlier answers about that version, which spare a short epoch many calls."""

    def __init__(self, view: Scope, schema: Schema, known: dict[Any, Any] | None = None) -> None:
        self.view, self.schema, self._known = view, schema, {} if known is None else known
        self.graph = Graph(Handle(view, to_torch), schema.name)
        self._ids: dict[str, Any] = {}

    def _ask(self, route: str, name: str) -> Any:
        if (route, name) not in self._known:
            self._known[route, name] = self.view.call(Call(route, {"name": name}))
        return self._known[route, name]

    @property
    def about(self) -> Any:
        return self._ask("graph/describe", self.schema.name)

    def stored_shape(self, tensor: str) -> list[int]:
        return [*self._ask("tensor/show", tensor).get("shape", ())]

    def content(self, name: str) -> Any:
        """Return what a dict has."""
        return self._ask("dict/get", name)["value"]

    def categories(self, table: str) -> dict[str, list[Any]]:
        """Return the categories of each column of an imported table, in order of code."""
        if "categories" not in self._known:
            self._known["categories"] = {
                one["name"]: {c["name"]: c.get("categories") or [] for c in one["columns"]}
                for one in self.graph.tables(categories=True)
            }
        return dict(self._known["categories"][table])

    def values(self, a: Attribute) -> Any:
        """Return a list that has an item for each node or edge id, and so grows with the graph."""
        record = self.content(f"{self.schema.name}/pyg")["attributes"]
        return next(
            one["value"] for one in record if (one["owner"], one["key"]) == (a.owner, a.key)
        )

    def count(self, level: str, name: str) -> int:
        """Return how many nodes or edges a type has."""
        if name in self.schema.unlinked:
            return self.schema.unlinked[name]
        return int(self.about[level + "_types"][name][level + "s"])

    def rows_needed(self, level: str, name: str) -> int:
        """Return how many rows a tensor needs. A deleted edge keeps its row."""
        if level == EDGE:
            return int(self.about["edge_types"][name]["edge_ids"])
        return self.count(level, name)

    def extent(self, level: str, name: str) -> tuple[int, int]:
        """Return two numbers that change whenever a type gains or loses a node or an edge."""
        return self.count(level, name), self.rows_needed(level, name)

    def edge_ids(self, name: str) -> Any:
        """Return the id of each edge of `edge_index`, or None if that is its place."""
        about = self.about["edge_types"][name]
        if not about["undirected"] and about["edges"] == about["edge_ids"]:
            return None
        if name not in self._ids:
            self._ids[name] = self.graph.edge_ids(name)
        return self._ids[name]

    def changed(self, *names: str) -> list[int | None]:
        """Return the version that last changed each object. In a transaction that is not known."""
        return [self._ask("stat", name).get("changed") for name in names]

    def shape(self, a: Attribute) -> list[int]:
        """Return the shape of an attribute that is a tensor or a column, without reading it."""
        if a.frame:
            return [self._frame_rows(a), sum(map(len, a.frame.columns.values()))]
        if a.column == ENDS and a.layout:
            src, _, dst = type_of(a.type)
            return [self.count(NODE, dst), self.count(NODE, src)]
        if a.column == ENDS:
            return [2, self.count(EDGE, a.type)]
        shape = self.stored_shape(a.gathered) if a.tensor else [0]
        if a.layout:
            shape[1:] = a.width, *self.stored_shape(a.tensors[2])[1:]
        if a.level != WHOLE:
            shape[0] = self.count(a.level, a.type)
        return shape[1:] + shape[:1] if a.transposed else shape

    def _frame_rows(self, a: Attribute) -> int:
        if a.level == WHOLE and isinstance(a.frame, GivenFrame):
            return int(a.frame.record["rows"])
        return self.count(a.level, a.type)

    def frame(self, a: Attribute, places: Any) -> Any:
        """Read a TensorFrame for some nodes or places in `edge_index`, or for all given None."""
        assert a.frame is not None
        self.check_rows(a)
        ids = self.edge_ids(a.type) if a.level == EDGE else None
        if ids is not None:
            return self.rows(a, ids if places is None else ids[places])
        if places is not None:
            return self.rows(a, places)
        count = self._frame_rows(a)
        gathered = {name: Tensor(self.graph, name)[:count] for name in a.by_row}
        return a.frame.build(self, gathered, count)

    def whole(self, a: Attribute) -> Any:
        """Read an attribute for all nodes, or for the edges in the order of `edge_index`."""
        if a.frame:
            return self.frame(a, None)
        if a.column == COUNT:
            return self.count(NODE, a.type)
        if a.column == KEY:
            return Keys(self.graph.keys(a.type))
        if a.column == ENDS:
            return self._edges(a)
        if a.column and not a.tensor:
            return self.shown(a, self.column(a))
        if a.level == WHOLE:
            return self.complete(a, Tensor(self.graph, a.gathered).read()) if a.tensor else a.value
        self.check_rows(a)
        ids = self.edge_ids(a.type) if a.level == EDGE else None
        count = self.count(a.level, a.type)
        if ids is None and a.tensor and not a.keyed:
            return self.complete(a, Tensor(self.graph, a.gathered)[:count])
        return self.rows(a, torch.arange(count) if ids is None else ids)

    def _edges(self, a: Attribute) -> Any:
        ends = self.graph.edge_index(a.type)
        if not a.layout:
            return ends
        values = self.whole(replace(a, column="", layout="")) if a.tensor else None
        rows, columns = self.shape(a)
        return _sparse.matrix_of(ends[1], ends[0], values, (rows, columns), a.layout)

    def column(self, a: Attribute) -> Any:
        """Read the graph's own times or weights."""
        if a.level == EDGE:
            return self.graph._column(a.type, a.column)
        args = {"name": self.schema.name, "type": a.type, "limit": _TIMES_A_CALL, "no_keys": True}
        starts = range(0, self.count(NODE, a.type), _TIMES_A_CALL)
        parts = [self.graph._read("graph/nodes", first=i, **args)["time"].clone() for i in starts]
        return torch.cat(parts) if parts else torch.empty(0, dtype=torch.long)

    def shown(self, a: Attribute, values: Any) -> Any:
        """Give times or weights the dtype that they came in, unless later ones do not fit it."""
        values = in_unit(values, self.schema) if a.column == TIME else values
        if not a.dtype or values.dtype == getattr(torch, a.dtype):
            return values
        cast = values.to(getattr(torch, a.dtype))
        return cast if cast.to(values.dtype).equal(values) else values

    def check_rows(self, a: Attribute) -> None:
        """Refuse an attribute that lacks a row for some node or edge."""
        if a.doubt:
            raise InvalidError(a.doubt)
        if a.keyed or a.level == WHOLE or (a.column and not a.tensor):
            return
        if a.frame:
            a.frame.check(self)
        needed = self.rows_needed(a.level, a.type)
        lengths = [[*self.stored_shape(name), 0][0] for name in a.by_row]
        rows = min(lengths, default=needed) if a.tensor else len(self.values(a))
        if rows < needed:
            raise InvalidError(
                f"{a} has {rows} rows, but {self.schema.name!r} has had {needed} such {a.level}s;"
                " ladle.pyg.append_data adds nodes and edges together with their attributes"
            )

    def rows(self, a: Attribute, rows: Any) -> Any:
        """Read a tensor, a frame or a list for some nodes or edge ids."""
        if a.frame:
            gathered = {name: Tensor(self.graph, name)[rows] for name in a.by_row}
            return a.frame.build(self, gathered, len(rows))
        if not a.tensor:
            values = self.values(a)
            return [values[i] for i in rows.tolist()]
        if not a.keyed:
            return self.complete(a, Tensor(self.graph, a.gathered)[rows])
        if a.level != NODE:
            return Tensor(self.graph, a.tensor).by_keys(rows)
        seeds = {a.type: vector(rows, "the index")}  # only the graph knows its nodes' keys
        names = {a.type: [a.tensor]}
        features = self.graph.sample(
            seeds, [], indexes=True, node_features=names, ignore_time=True, keys=False
        ).node_features
        return features.get(a.type, features)[a.tensor]

    def complete(self, a: Attribute, gathered: Any) -> Any:
        """Turn some rows of `a.gathered` into those of the attribute."""
        if a.gathered == a.tensor:
            return gathered.movedim(0, -1).contiguous() if a.transposed else gathered
        rows, places = _sparse.places(gathered)
        columns, values = (Tensor(self.graph, name)[places] for name in a.tensors[1:])
        return _sparse.matrix_of(rows, columns, values, (len(gathered), a.width), a.layout)

    def check_column(self, a: Attribute, values: Any = None) -> None:
        """Refuse a tensor, or some values, that should repeat the graph's times or weights."""
        if values is None:
            if not a.tensor:
                return
            record = [f"{self.schema.name}/pyg"] if a.declared else []
            versions = set(self.changed(a.tensor, self.schema.name, *record))
            if a.declared and len(versions) == 1 and None not in versions:
                return  # they were stored together
            values = self.whole(replace(a, column=""))
        own, values = self.column(a), torch.as_tensor(values).detach().cpu()
        own, values = (own, values.float()) if a.column == WEIGHT else (self.shown(a, own), values)
        if values.numel() != len(own) or not bool((values.reshape(-1) == own).all()):
            noun = "times" if a.column == TIME else "weights"
            raise InvalidError(
                f"{a} differs from the {noun} that {self.schema.name!r} is sampled by; to change"
                " those, store the data again with put_data"
            )

    def seed_times(self, given: Any) -> Any:
        """Read times as `Graph.sample` does, and return them as the graph stores them."""
        if isinstance(given, np.ndarray) and given.dtype.kind == "M" and given.size:
            dates, places = np.unique(given, return_inverse=True)  # since text is slow to make
            return self.seed_times(times_of(dates))[torch.from_numpy(places.reshape(-1))]
        times = times_of(given)
        if times.dtype.kind in "iu" and not self.schema.time_unit:
            return torch.from_numpy(vector(times, "the times").copy())
        if self.schema.whole_seconds and times.dtype.kind in "iu":
            seconds = vector(times, "the times")
            if (abs(seconds) < _MAX_SECONDS).all():  # whichever unit the tables came in
                return torch.from_numpy(seconds * 10**9)
        distinct, places = np.unique(times, return_inverse=True)
        stored = np.empty(len(distinct), np.int64)
        for first in range(0, len(distinct), _TIMES_A_CALL):
            some = slice(first, first + _TIMES_A_CALL)
            args = {"name": self.schema.name, "times": sendable(distinct[some])}
            stored[some] = self.graph._ask("graph/times", **args)["times"]
        return torch.from_numpy(stored[places])

    def check_scale(self, given: Any, *, whole: bool = True) -> None:
        """Refuse integer seed times that are all on another scale than the graph's times.

        Unless they are the `whole` of a loader's seeds, they may be any of its earliest ones.
        """
        if getattr(getattr(given, "dtype", None), "kind", "i") not in "iuO":
            return
        times, clock = times_of(given), self.about.get("time")
        if times.dtype.kind not in "iu" or not times.size or not clock:
            return
        low, high = int(times.min()), int(times.max())
        if not self.schema.time_unit and (whole or self.schema.from_tables):
            self.graph._ask("graph/times", name=self.schema.name, times=[low, high])
        if not self.schema.whole_seconds or max(-low, high) >= _SMALL_TIME:
            return
        edge = self.seed_times(clock["last" if whole else "first"])
        if int(edge) > 10 * _SMALL_TIME * 10**9:
            raise InvalidError(
                f"the times given, from {low} to {high}, are on another scale than the graph's: as"
                f" Unix seconds they are around 1970, and the graph goes on to {clock['last']}."
                " Give dates, or the task's table as input_nodes. With pandas 3, RelBench's"
                " get_node_train_table_input gives times that are 1,000 or more times too small"
            )
