"""A stored graph, as far as a script reads a Data."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from .._arrays import to_torch, vector
from .._connection import Call
from .._errors import InvalidError
from .._graph import Graph
from .._graph_edges import EdgeType, type_of
from .._reader import Reader
from .._scope import Handle, Scope
from .._tensor import Tensor
from ._schema import NODE, WHOLE, Attribute, Schema, pyg_type, read_schema


def get_data(db: Reader, name: str) -> StoredData:
    """Return a graph of a database or a snapshot, with the tensors NAME/KEY or NAME/TYPE/KEY."""
    data = StoredData(db._scope, name)
    data._schema = read_schema(db._scope, name)
    return data


def oriented(attribute: Attribute, rows: Any) -> Any:
    return rows.movedim(0, -1).contiguous() if attribute.transposed else rows


def read_rows(graph: Graph, attribute: Attribute, rows: Any = None) -> Any:
    """Read an attribute, whole or for some nodes or edge ids."""
    if not attribute.tensor:
        return attribute.value if rows is None else [attribute.value[i] for i in rows.tolist()]
    tensor = Tensor(graph, attribute.tensor)
    if not attribute.keyed or attribute.level == WHOLE:
        return oriented(attribute, tensor.read() if rows is None else tensor[rows])
    rows = np.arange(_count(graph, attribute.owner, attribute.level)) if rows is None else rows
    if attribute.level != NODE:
        return tensor.by_keys(rows)
    names = {attribute.owner: [attribute.tensor]}  # only the graph knows its nodes' keys
    seeds = {attribute.owner: vector(rows, "the index")}
    timeless = {"node_features": names, "ignore_time": True, "keys": False}
    features = graph.sample(seeds, [], indexes=True, **timeless).node_features  # type: ignore[arg-type]
    return features.get(attribute.owner, features)[attribute.tensor]


def _count(graph: Graph, owner: str, level: str) -> int:
    about, noun = graph.describe(), level + "s"
    return int(about[level + "_types"][owner][noun] if owner else about[noun])


class _Store:
    """The attributes of one type. Each is read whole when it is first asked for."""

    def __init__(self, data: StoredData, owner: str) -> None:
        self.__dict__.update(_data=data, _owner=owner)

    _data: StoredData
    _owner: str

    def keys(self) -> list[str]:
        """The names of the attributes."""
        schema = self._data._schema
        has_edges = ":" in self._owner or not schema.hetero
        own = [a.key for a in schema.attributes if a.owner == self._owner]
        return ["edge_index", *own] if has_edges else own

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(key)
        return self._data._read(self._owner, key)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        if key not in self:
            if not self._data._schema.hetero and key in (
                "x",
                "y",
                "pos",
                "time",
                "edge_attr",
                "edge_weight",
            ):
                return None  # as in a Data
            raise AttributeError(
                f"{self._owner or self._data.graph.name!r} has no attribute {key!r};"
                " to_data() gives a whole Data"
            )
        return self[key]

    def __setattr__(self, key: str, value: Any) -> None:
        if not key.startswith("_"):
            raise AttributeError(f"set {key!r} on the Data, and store that with put_data")
        self.__dict__[key] = value

    @property
    def num_nodes(self) -> int:
        unlinked = self._data._schema.unlinked
        if self._owner in unlinked:
            return unlinked[self._owner]
        return _count(self._data.graph, self._owner, "node") + (not self._owner) * sum(
            unlinked.values()
        )

    @property
    def num_edges(self) -> int:
        return _count(self._data.graph, self._owner, "edge")

    def _width(self, key: str) -> int:
        attribute = self._data._schema.find(self._owner, key)
        return (1, *Tensor(self._data.graph, attribute.tensor).shape[1:])[-1] if attribute else 0

    @property
    def num_node_features(self) -> Any:
        if self._data._schema.hetero and not self._owner:
            return {name: self._data[name].num_features for name in self._data.node_types}
        return self._width("x")

    num_features = num_node_features

    @property
    def num_edge_features(self) -> Any:
        if self._data._schema.hetero and not self._owner:
            return {name: self._data[name].num_edge_features for name in self._data.edge_types}
        return self._width("edge_attr")


class StoredData(_Store):
    """A graph in a file, for the loaders. It is read as a Data or a HeteroData is, never changed.

    `data.train_mask` and `data["paper"].y` read that whole attribute; sizes read none.
    """

    def __init__(self, scope: Scope, name: str) -> None:
        self._owner, self._cache = "", {}
        self._graph = Graph(Handle(scope, to_torch), name)

    # The version at which each last changed, its value, and how often torch had written to that.
    _cache: dict[tuple[str, str], tuple[int, Any, int | None]]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cache": {}}

    @property
    def _data(self) -> StoredData:  # type: ignore[override]
        return self

    @property
    def graph(self) -> Graph:
        """Ladle's own handle on it."""
        return self._graph

    @cached_property
    def _schema(self) -> Schema:
        return read_schema(self._graph._scope, self._graph.name)

    def _read(self, owner: str, key: str) -> Any:
        attribute, graph = self._schema.find(owner, key), self._graph
        if attribute is not None and not attribute.tensor:
            return attribute.value
        name = attribute.tensor if attribute else graph.name
        changed = graph._scope.call(Call("stat", {"name": name})).get("changed")
        if self._cache.get((owner, key), (-1,))[0] != changed:
            with torch.inference_mode(False):
                value = read_rows(graph, attribute) if attribute else graph.edge_index(owner)
            shared = attribute is not None and attribute.level == WHOLE  # with each batch
            self._cache[owner, key] = changed, value, None if shared else value._version
        self._check_unchanged()
        return self._cache[owner, key][1]

    def _check_unchanged(self) -> None:
        for place, (_, value, writes) in list(self._cache.items()):
            if writes is not None and value._version != writes:
                del self._cache[place]
                raise InvalidError(
                    f"{place[1]!r} was changed in place, which no batch would show; clone it"
                    " first, or change the Data before put_data"
                )

    def to(self, device: Any, *keys: str, **_: Any) -> StoredData:
        """It stays in the file, so only the CPU is taken."""
        if torch.device(device).type != "cpu":
            raise InvalidError(f"stored data stays in its file; move each batch to {device}")
        return self

    def cpu(self) -> StoredData:
        return self

    def __getitem__(self, key: Any) -> Any:
        schema = self._schema
        if not schema.hetero or key in self:
            return super().__getitem__(key)
        is_node_type = key in schema.nodes or key in schema.unlinked
        return _Store(self, key if is_node_type else schema.edge_type(key))

    def __getattr__(self, key: str) -> Any:
        if key.endswith("_dict") and not key.startswith("_") and self._schema.hetero:
            stores = {name: self[name] for name in [*self.node_types, *self.edge_types]}
            own = key.removesuffix("_dict")
            if own in ("num_nodes", "num_edges"):
                types = self.node_types if own == "num_nodes" else self.edge_types
                return {name: getattr(stores[name], own) for name in types}
            if found := {name: store[own] for name, store in stores.items() if own in store}:
                return found
        return super().__getattr__(key)

    @property
    def node_types(self) -> list[str]:
        return [*self._schema.nodes, *self._schema.unlinked]

    @property
    def edge_types(self) -> list[EdgeType]:
        return [type_of(name) for name in self._schema.edges]

    def metadata(self) -> tuple[list[str], list[EdgeType]]:
        """Return what `to_hetero` takes."""
        return self.node_types, self.edge_types

    def to_data(self) -> Data | HeteroData:
        """Read all of it into memory, from one version."""
        frozen = StoredData(self._graph._scope.freeze(), self._graph.name)
        hetero = frozen._schema.hetero
        data = HeteroData() if hetero else Data()
        for owner in ["", *frozen.node_types, *frozen._schema.edges] if hetero else [""]:
            store, target = _Store(frozen, owner), data[pyg_type(owner)] if owner else data
            for key in store:
                target[key] = store[key]
            if (not hetero or owner in frozen.node_types) and "x" not in store:
                target.num_nodes = store.num_nodes
        return data

    def __repr__(self) -> str:
        return f"<ladle.pyg.StoredData {self._graph.name!r} in {self._graph._scope.live.address}>"
