"""Deciding, for one epoch, what a batch takes from each attribute of the data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .._errors import InvalidError
from .._graph_edges import type_name
from ._data import owner_of
from ._entries import Own, Source, Stored
from ._reading import Reading
from ._sampler import NeighborSampler
from ._schema import EDGE, ENDS, KEY, NODE, SIZED, TIME, WEIGHT, WHOLE, Attribute
from ._storages import entries_of, rows_of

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
        owner = owner_of(store)
        entries = {key: entry.own or entry for key, entry in entries_of(store, owner).items()}
        if vars(store).get("_owner", owner) != owner:
            raise InvalidError(f"the type {owner} has been renamed; store that data with put_data")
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
            a = entry.attribute
            if isinstance(entry, Own) and a.level in parts:
                _check_own(reading, store, entry, parts[a.level].type)
                parts[a.level].assigned[key] = entry.value
            elif isinstance(entry, Own):
                wholes[owner][key] = entry.value
            elif a.level == WHOLE:
                reading.check_rows(a)
                wholes[owner][key] = entry.read(reading)
            elif a.level in parts and a.column != KEY:
                reading.check_rows(a)
                entry.check(reading)
                parts[a.level].stored[key] = entry
        if NODE in parts:
            nodes = parts[NODE]
            sized = SIZED & (nodes.stored | nodes.assigned).keys()
            nodes.counted = "num_nodes" in entries or not sized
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
        if owner is not None and owner not in map(owner_of, data.stores):
            raise InvalidError(f"attrs names the type {kind!r}, which the data does not have")
        for key in [keys] if isinstance(keys, str) else keys:
            found = {place for place in present if place[1] == key and owner in (None, place[0])}
            if not found:
                known = sorted({name for of, name in present if owner in (None, of)})
                raise InvalidError(f"attrs names {key!r}, but there are only {', '.join(known)}")
            wanted |= found
    return wanted


def _take_structure(
    source: Source,
    reading: Reading,
    entries: dict[str, Any],
    parts: dict[str, Selection],
    owner: str,
) -> None:
    """Refuse a change to the nodes or the edges, since samples are drawn in the file."""
    for key in entries.keys() & {*_STRUCTURE}:
        entry = entries[key]
        value: Any = entry.value if isinstance(entry, Own) else None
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
    # A RelBench model takes every `time` in a batch for a node type's.
    hidden = schema.from_tables and key == "time"
    if key not in entries and own and own.key in entries and not (schema.declared or hidden):
        entries[key] = entries[own.key]  # an imported graph has no name for them, so any will do
    if (entry := entries.get(key)) is None or all(name in schema.unlinked for _, name in places):
        return
    if own is None:
        raise InvalidError(
            f"{schema.name!r} is not indexed by the {key!r} of {min(places)[1]}; store it with"
            f" put_data(..., {column}_attr={key!r})"
        )
    if isinstance(entry, Stored) and entry.attribute.column == column:
        entry.check(reading)
    else:
        value = entry.read(reading) if isinstance(entry, Stored) else entry.value
        reading.check_column(replace(own, key=key), value)


def _check_own(reading: Reading, store: Any, own: Own, name: str) -> None:
    own.check_extent(reading)
    a = own.attribute
    rows, count = rows_of(store, a.key, own.value), reading.count(a.level, name)
    if rows != count:
        raise InvalidError(f"{a} has {rows or 0} rows for {count} {a.level}s")


def _check_ends(selections: list[Selection]) -> None:
    present = {part.type for part in selections}
    for part in selections:
        if part.level == EDGE and (missing := {*part.type.split(":")[::2]} - present):
            raise InvalidError(f"the data has the edge type {part.type}, but no {min(missing)!r}")
