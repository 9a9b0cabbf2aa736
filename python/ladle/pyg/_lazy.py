"""PyG's storages, with attributes that stay in the file until they are read."""

from __future__ import annotations

import copy
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch_geometric.data.data import size_repr
from torch_geometric.data.storage import BaseStorage, EdgeStorage, GlobalStorage, NodeStorage

from .._follower import Follower
from .._scope import Frozen, Scope
from ._reading import Reading
from ._schema import COUNT, EDGE, ENDS, NODE, PLAIN, TIME, WEIGHT, WHOLE, Attribute, Schema


@dataclass
class Source:
    """A stored graph, and the attributes that it had when it was opened."""

    follower: Follower
    schema: Schema
    _known: tuple[int, dict[Any, Any]] | None = None  # about the version that was read last

    def reading(self, view: Scope | None = None) -> Reading:
        """Read a given version, or else the newest that has this graph."""
        view = view or self.follower.view()
        if not isinstance(view, Frozen):
            return Reading(view, self.schema)
        known = self._known
        if known is None or known[0] != view.version:
            known = self._known = view.version, {}
        return Reading(view, self.schema, known[1])


class Stored:
    """An attribute in the file. Once it has been changed in place, it is the user's own."""

    def __init__(self, source: Source, attribute: Attribute, device: Any = None) -> None:
        self.source, self.attribute, self.device = source, attribute, device
        self._value: Any = None
        self._stamp: Any = None  # says which versions the value was read from
        self._writes: int | None = None  # how often torch had written to it then
        self._checked: Any = None  # the stamp under which it agreed with its column

    @property
    def own(self) -> Any:
        """Its value if that has been changed in place, or else None."""
        changed = self._writes is not None and self._value._version != self._writes
        return self._value if changed else None

    def _stamp_of(self, reading: Reading) -> Any:
        a = self.attribute
        graph = [] if a.level == WHOLE else [reading.schema.name]
        stamp = reading.changed(*graph, *a.tensors)
        return object() if None in stamp else stamp

    def check(self, reading: Reading) -> None:
        """Refuse it if it is a tensor that no longer repeats the graph's times or weights."""
        a = self.attribute
        if a.tensor and a.column in (TIME, WEIGHT):
            stamp = self._stamp_of(reading)
            if stamp != self._checked:
                reading.check_column(a)
                self._checked = stamp

    def read(self, reading: Reading | None = None) -> Any:
        """Return all of it, which is kept for as long as the file has the same."""
        if (own := self.own) is not None:
            return own
        reading = reading or self.source.reading()
        if self.attribute.column == COUNT:
            return reading.whole(self.attribute)
        if (stamp := self._stamp_of(reading)) != self._stamp:
            self.check(reading)
            with torch.inference_mode(False):
                value = self.placed(reading.whole(self.attribute))
            self._value, self._stamp = value, stamp
            self._writes = value._version if torch.is_tensor(value) else None
        return self._value

    def placed(self, value: Any) -> Any:
        return value.to(self.device) if self.device and hasattr(value, "to") else value

    def stand_in(self, reading: Reading) -> Any:
        """Return something that has its shape, at no cost."""
        a = self.attribute
        if self.own is not None or a.column == COUNT or not (a.tensor or a.column):
            return self.read(reading)
        shape = reading.shape(a)
        return torch.empty(shape, device="meta") if shape else self.read(reading)

    def __reduce__(self) -> tuple[Any, ...]:
        if (own := self.own) is not None:
            return copy.copy, (own,)
        return Stored, (self.source, self.attribute, self.device)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        own = self.own
        return Stored(self.source, self.attribute, self.device) if own is None else own.clone()


class Attributes(MutableMapping[str, Any]):
    """A storage's mapping. Each entry is a Stored, or else a value that the user has assigned."""

    def __init__(self, entries: dict[str, Any], levels: dict[str, Any] | None = None) -> None:
        self.entries = entries
        self.levels = levels or {}  # of assigned values, once a loader has worked them out

    def __getitem__(self, key: str) -> Any:
        entry = self.entries[key]
        return entry.read() if isinstance(entry, Stored) else entry

    def __setitem__(self, key: str, value: Any) -> None:
        entry = self.entries.get(key)
        if not (isinstance(entry, Stored) and entry._value is value):
            self.entries[key] = value
            self.levels.pop(key, None)

    def __delitem__(self, key: str) -> None:
        del self.entries[key]

    def __contains__(self, key: object) -> bool:
        return key in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __copy__(self) -> Attributes:
        return Attributes(dict(self.entries), dict(self.levels))


def entries_of(store: Any) -> dict[str, Any]:
    """Return the entries of any storage, without reading them."""
    mapping = store._mapping
    return mapping.entries if isinstance(mapping, Attributes) else mapping


class _Lazy:
    """Answers from the file's description what PyG's storages work out from their values."""

    _mapping: Attributes
    _source: Source
    _owner: str

    def _stored(self, key: str) -> Attribute | None:
        entry = self._mapping.entries.get(key)
        return entry.attribute if isinstance(entry, Stored) else None

    def _count(self, level: str) -> int:
        return self._source.reading().count(level, self._owner or PLAIN[level])

    def _width(self, key: str) -> int:
        if attribute := self._stored(key):
            shape = self._source.reading().shape(attribute)
        else:
            shape = getattr(self._mapping.get(key), "shape", [0, 0])
        return int(shape[-1]) if len(shape) > 1 else 1

    def stand_ins(self, reading: Reading) -> dict[str, Any]:
        entries = self._mapping.entries.items()
        return {k: v.stand_in(reading) if isinstance(v, Stored) else v for k, v in entries}

    def to(self, device: Any, *keys: str, non_blocking: bool = False) -> Self:
        """Move the attributes, or those named. Stored ones move when they are read or gathered."""
        device = torch.empty(0, device=device).device  # which names the current GPU
        entries, assigned = self._mapping.entries, []
        for key in [key for key in keys or entries if key in entries]:
            if not isinstance(entry := entries[key], Stored) or entry.own is not None:
                assigned.append(key)
            elif device != (entry.device or torch.device("cpu")):
                moved = None if device.type == "cpu" else device
                entries[key] = Stored(entry.source, entry.attribute, moved)
        if assigned:
            BaseStorage.to(self, device, *assigned, non_blocking=non_blocking)
        return self

    def to_dict(self) -> dict[str, Any]:
        return dict(self._mapping)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._mapping]

    def __repr__(self) -> str:
        items = self.stand_ins(self._source.reading()).items()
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
        BaseStorage.__setitem__(self, "num_nodes", count)

    @property
    def num_node_features(self) -> int:
        return self._width("x")

    def is_node_attr(self, key: str) -> bool:
        if attribute := self._stored(key):
            return attribute.level == NODE and attribute.column != COUNT
        return bool(super().is_node_attr(key))  # type: ignore[misc]


class _LazyEdges(_Lazy):
    @property
    def num_edges(self) -> int:
        if any((a := self._stored(key)) and a.column == ENDS for key in ("edge_index", "adj_t")):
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
    if isinstance(store, NodeStorage) and not source.schema.find(owner, "x"):
        attributes.append(Attribute(owner, "num_nodes", NODE, column=COUNT))
    entries = {a.key: Stored(source, a) for a in attributes}
    vars(store).update(_mapping=Attributes(entries), _source=source, _owner=owner)
    return store
