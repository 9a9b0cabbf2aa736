"""Deciding, for one epoch, what a batch takes from each attribute of the data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from .._errors import InvalidError
from .._graph_edges import type_name
from ._data import owner_of
from ._lazy import Source, Stored, entries_of
from ._reading import Reading
from ._sampler import NeighborSampler
from ._schema import EDGE, ENDS, KEY, NODE, TIME, WEIGHT, WHOLE, Attribute, level_by_rows

_STRUCTURE = "edge_index", "adj_t", "num_nodes"


@dataclass
class Selection:
    """The attributes that go by the nodes or by the edges of one type."""

    level: str
    type: str
    owner: str
    stored: dict[str, Stored] = field(default_factory=dict)
    assigned: dict[str, Any] = field(default_factory=dict)
    structure: dict[str, Stored] = field(default_factory=dict)  # edge_index and adj_t
    counted: bool = False  # its batches say num_nodes


def select(
    reading: Reading, sampler: NeighborSampler, attrs: Any
) -> tuple[list[Selection], dict[str, dict[str, Any]]]:
    """Return what is gathered, and by owner the values that each batch gets whole."""
    data, schema = sampler._data, reading.schema
    known, wanted = {*schema.nodes, *schema.unlinked, *sampler._relations()}, _wanted(data, attrs)
    selections: list[Selection] = []
    wholes: dict[str, dict[str, Any]] = {}
    for store in data.stores:
        owner, entries = owner_of(store), dict(entries_of(store))
        types = schema.types_of(owner).items()
        parts = {level: Selection(level, name, owner) for level, name in types if name in known}
        _take_structure(data._source, reading, entries, parts, owner)
        for column, name in (TIME, sampler.time_attr), (WEIGHT, sampler.weight_attr):
            if name is not None:
                _take_column(reading, column, name, entries, parts)
        wholes[owner] = {}
        for key, entry in entries.items():
            if key in _STRUCTURE or not (wanted is None or (owner, key) in wanted):
                continue
            if not isinstance(entry, Stored):
                level = _level_of(reading, store, key, parts)
                (wholes[owner] if level == WHOLE else parts[level].assigned)[key] = entry
            elif (a := entry.attribute).level in parts and a.column != KEY:
                if entry.own is None:
                    reading.check_rows(a)
                    entry.check(reading)
                parts[a.level].stored[key] = entry
            elif a.level == WHOLE:
                reading.check_rows(a)
                wholes[owner][key] = entry.read(reading)
        if NODE in parts:
            nodes = parts[NODE]
            nodes.counted = "num_nodes" in entries or "x" not in nodes.stored | nodes.assigned
        selections += parts.values()
    _check_ends(selections)
    return selections, wholes


def _wanted(data: Any, attrs: Any) -> set[tuple[str, str]] | None:
    """Return the owner and the key of each attribute that `attrs` names."""
    if attrs is None:
        return None
    present = {(owner_of(store), key) for store in data.stores for key in store}
    wanted = set()
    for kind, keys in attrs.items() if isinstance(attrs, Mapping) else [(None, attrs)]:
        owner = None if kind is None else type_name(data._to_canonical(kind))
        for key in [keys] if isinstance(keys, str) else keys:
            found = {place for place in present if place[1] == key and owner in (None, place[0])}
            if not found:
                known = sorted({name for of, name in present if owner in (None, of)})
                raise InvalidError(f"attrs names {key!r}, but there are only {', '.join(known)}")
            wanted |= found
    return wanted


def _own_value(entry: Any) -> Any:
    return entry.own if isinstance(entry, Stored) else entry


def _take_structure(
    source: Source,
    reading: Reading,
    entries: dict[str, Any],
    parts: dict[str, Selection],
    owner: str,
) -> None:
    """Refuse a change to the nodes or the edges, since samples are drawn in the file."""
    for key in entries.keys() & {*_STRUCTURE}:
        entry, value = entries[key], _own_value(entries[key])
        same = value is None
        if key == "num_nodes":
            same = same or NODE not in parts or value == reading.count(NODE, parts[NODE].type)
        elif key == "edge_index" and not same and EDGE in parts:
            entry = Stored(source, Attribute(owner, key, EDGE, column=ENDS), value.device)
            same = reading.whole(entry.attribute).equal(value.cpu())
        if not same:
            raise InvalidError(
                f"{Attribute(owner, key, WHOLE)} has been changed, but samples are drawn from the"
                " file; store the changed data with put_data"
            )
        if key != "num_nodes":
            parts[EDGE].structure[key] = entry


def _take_column(
    reading: Reading, column: str, key: str, entries: dict[str, Any], parts: dict[str, Selection]
) -> None:
    """Check that a `time_attr` or a `weight_attr` stands for what the graph is sampled by."""
    schema = reading.schema
    places = {(part.level, part.type) for part in parts.values()}
    held = [a for a in schema.attributes if a.column == column and (a.level, a.type) in places]
    # If both the nodes and the edges have times, an unknown name stands for the edges'.
    own = min(held, key=lambda a: (a.key != key, a.level != EDGE), default=None)
    if key not in entries and own and own.key in entries and not schema.declared:
        entries[key] = entries[own.key]  # an imported graph has no name for them, so any will do
    if (entry := entries.get(key)) is None or all(name in schema.unlinked for _, name in places):
        return
    if own is None:
        raise InvalidError(
            f"{schema.name!r} is not indexed by the {key!r} of {min(places)[1]}; store it with"
            f" put_data(..., {column}_attr={key!r})"
        )
    if _own_value(entry) is None and entry.attribute.column == column:
        entry.check(reading)
    else:
        value = entry.read(reading) if isinstance(entry, Stored) else entry
        reading.check_column(replace(own, key=key), value)


def _level_of(reading: Reading, store: Any, key: str, parts: dict[str, Selection]) -> str:
    """Decide as PyG does whether an assigned value has a row for each node or edge."""
    value, levels = entries_of(store)[key], getattr(store._mapping, "levels", {})
    dim, rows = store._parent().__cat_dim__(key, value, store), None
    if isinstance(value, list | tuple) or hasattr(value, "num_rows"):
        rows = len(value)
    elif isinstance(value, torch.Tensor | np.ndarray) and value.ndim and isinstance(dim, int):
        rows = value.shape[dim]
    counts = {level: reading.count(level, part.type) for level, part in parts.items()}
    known = levels.get(key)
    expected = known[0] if known else level_by_rows(key, rows, counts)
    # Deletes move the edges, so the values hold only while the same ones are there.
    extent = None
    if expected == EDGE and EDGE in parts:
        extent = counts[EDGE], reading.rows_needed(EDGE, parts[EDGE].type)
    if expected in counts and (counts[expected] != rows or known not in (None, (expected, extent))):
        raise InvalidError(
            f"{Attribute(owner_of(store), key, WHOLE)} was assigned {rows or 0} rows, which are"
            f" not those of the {counts[expected]} {expected}s that the graph has now"
        )
    levels[key] = expected, extent
    return str(expected) if expected in parts else WHOLE


def _check_ends(selections: list[Selection]) -> None:
    present = {part.type for part in selections}
    for part in selections:
        if part.level == EDGE and (missing := {*part.type.split(":")[::2]} - present):
            raise InvalidError(f"the data has the edge type {part.type}, but no {min(missing)!r}")
