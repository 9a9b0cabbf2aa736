"""PyG's storages, with attributes that stay in the file until they are read."""

from __future__ import annotations

import copy
from collections.abc import Iterator, MutableMapping
from typing import Any, Self

import numpy as np
import torch
from torch_geometric.data.data import size_repr
from torch_geometric.data.storage import BaseStorage, EdgeStorage, GlobalStorage, NodeStorage

from .._errors import InvalidError
from ._entries import Own, Source, Stored
from ._schema import COUNT, EDGE, ENDS, NODE, PLAIN, SIZED, WHOLE, Attribute, level_by_rows


class Attributes(MutableMapping[str, Any]):
    """A storage's mapping, which gives the values of its entries."""

    def __init__(self, source: Source, entries: dict[str, Own | Stored]) -> None:
        self.source, self.entries = source, entries

    def __getitem__(self, key: str) -> Any:
        entry = self.entries[key]
        value = entry.value if isinstance(entry, Own) else entry.read(self.source.reading())
        if (own := entry.own) and own.attribute.level == EDGE and self.has_stored_edges():
            own.check_extent(self.source.reading())
        return value

    def has_stored_edges(self) -> bool:
        entries = (self.entries.get(key) for key in ("edge_index", "adj_t"))
        return any(entry and not entry.own for entry in entries)

    def __setitem__(self, key: str, entry: Own | Stored) -> None:
        self.entries[key] = entry

    def __delitem__(self, key: str) -> None:
        del self.entries[key]

    def __contains__(self, key: object) -> bool:
        return key in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __copy__(self) -> Attributes:
        return Attributes(self.source, dict(self.entries))


def entries_of(store: Any, owner: str) -> dict[str, Own | Stored]:
    """Return the entries of any storage, without reading them."""
    if isinstance(store._mapping, Attributes):
        return dict(store._mapping.entries)
    return {key: Own(value, Attribute(owner, key, WHOLE)) for key, value in store.items()}


def rows_of(store: Any, key: str, value: Any) -> int | None:
    """Return how many rows PyG takes a value to have."""
    if isinstance(value, list | tuple) or hasattr(value, "num_rows"):
        return len(value)
    if not isinstance(value, torch.Tensor | np.ndarray) or not value.ndim:
        return None
    dim = store._parent().__cat_dim__(key, value, store)
    return int(value.shape[dim]) if isinstance(dim, int) else None


class _Lazy:
    """Answers from the file's description what PyG's storages work out from their values."""

    _mapping: Attributes
    _source: Source
    _owner: str

    def __setitem__(self, key: str, value: Any) -> None:
        """Note at once what the value has a row for, since the graph may change."""
        entry = self._mapping.entries.get(key)
        if key == "col_stats" and not self._owner and self._source.schema.col_stats is not None:
            raise InvalidError(
                "the frames' codes are places in the data's own col_stats; give others to"
                " put_data, or for imported tables to get_data"
            )
        if value is None:
            BaseStorage.__delitem__(self, key)
        if value is None or (isinstance(entry, Stored) and entry.holds(value)):
            return
        reading, schema = self._source.reading(), self._source.schema
        known = {*schema.nodes, *schema.unlinked, *schema.edges}
        types = {k: name for k, name in schema.types_of(self._owner).items() if name in known}
        counts = {level: reading.count(level, name) for level, name in types.items()}
        level = level_by_rows(key, rows_of(self, key, value), counts)
        extent = reading.extent(level, types[level]) if level in types else ()
        BaseStorage.__setitem__(self, key, Own(value, Attribute(self._owner, key, level), extent))

    def __contains__(self, key: object) -> bool:
        return key in self._mapping

    def _stored(self, key: str) -> Attribute | None:
        entry = self._mapping.entries.get(key)
        return entry.attribute if isinstance(entry, Stored) else None

    def _count(self, level: str) -> int:
        return self._source.reading().count(level, self._owner or PLAIN[level])

    def _width(self, key: str) -> int:
        if attribute := self._stored(key):
            shape = self._source.reading().shape(attribute)
        else:
            value = self._mapping.get(key)
            shape = getattr(value, "shape", [0, getattr(value, "num_cols", 0)])
        return int(shape[-1]) if len(shape) > 1 else 1

    def stand_ins(self) -> dict[str, Any]:
        reading, entries = self._source.reading(), self._mapping.entries.items()
        return {k: v.stand_in(reading) if isinstance(v, Stored) else v.value for k, v in entries}

    def to(self, device: Any, *keys: str, non_blocking: bool = False) -> Self:
        """Move the attributes, or those named. Stored ones move when they are read or gathered."""
        device = torch.empty(0, device=device).device  # which names the current GPU
        entries, assigned = self._mapping.entries, []
        for key in [key for key in keys or entries if key in entries]:
            if isinstance(entry := entries[key].settled(), Own):
                assigned.append(key)
            elif device != (entry.device or torch.device("cpu")):
                moved = None if device.type == "cpu" else device
                entries[key] = Stored(entry.source, entry.attribute, moved)
        if assigned:
            BaseStorage.to(self, device, *assigned, non_blocking=non_blocking)
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        other = copy.copy(self)
        other._mapping.entries = copy.deepcopy(self._mapping.entries, memo)
        return other

    def to_dict(self) -> dict[str, Any]:
        return dict(self._mapping)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._mapping]

    def __repr__(self) -> str:
        items = self.stand_ins().items()
        return "{" + ", ".join(size_repr(key, value) for key, value in items) + "}"


class _LazyNodes(_Lazy):
    @property
    def num_nodes(self) -> int:
        if "num_nodes" in self._mapping:
            return int(self._mapping["num_nodes"])
        if "x" in self._mapping and not self._stored("x"):
            return int(self._mapping["x"].shape[0])
        return self._count(NODE)

    @num_nodes.setter
    def num_nodes(self, count: int) -> None:
        self["num_nodes"] = count

    @property
    def num_node_features(self) -> int:
        return self._width("x" if "x" in self._mapping else "tf")

    def is_node_attr(self, key: str) -> bool:
        if attribute := self._stored(key):
            return attribute.level == NODE and attribute.column != COUNT
        return bool(super().is_node_attr(key))  # type: ignore[misc]


class _LazyEdges(_Lazy):
    @property
    def num_edges(self) -> int:
        if self._mapping.has_stored_edges():
            return self._count(EDGE)
        if "edge_index" in self._mapping:
            return int(self._mapping["edge_index"].shape[1])
        return int(super().num_edges) if "adj_t" in self._mapping else 0  # type: ignore[misc]

    @property
    def num_edge_features(self) -> int:
        return self._width("edge_attr")

    def is_edge_attr(self, key: str) -> bool:
        if attribute := self._stored(key):
            return attribute.level == EDGE and not (attribute.column == ENDS and attribute.layout)
        return bool(super().is_edge_attr(key))  # type: ignore[misc]


class StoredGlobals(_Lazy, BaseStorage):
    """The attributes of a HeteroData itself."""


class StoredNodes(_LazyNodes, NodeStorage):
    """The attributes of a node type."""


class StoredEdges(_LazyEdges, EdgeStorage):
    """The attributes of an edge type."""


class StoredGraph(_LazyNodes, _LazyEdges, GlobalStorage):
    """The attributes of a Data."""


def fill(store: Any, source: Source, owner: str) -> Any:
    """Give a new storage the stored attributes of a type."""
    attributes = [a for a in source.schema.attributes if a.owner == owner]
    if isinstance(store, NodeStorage) and not any(a.key in SIZED for a in attributes):
        attributes.append(Attribute(owner, "num_nodes", NODE, column=COUNT))
    entries: dict[str, Own | Stored] = {a.key: Stored(source, a) for a in attributes}
    vars(store).update(_mapping=Attributes(source, entries), _source=source, _owner=owner)
    return store
