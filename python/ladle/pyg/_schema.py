"""Which attributes a graph has, and what each is to PyG.

An attribute is the tensor NAME/KEY or NAME/TYPE/KEY, a value in the dict NAME/pyg, or a column of
the graph itself. `put_data` declares its attributes in that dict.
See docs/internals/graph-format.md.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .._errors import InvalidError, NotFoundError
from .._graph_edges import type_name, type_of
from .._scope import Pending, Scope
from .._transport.connection import Call
from ._frames import Frame, GivenFrame
from ._stats import Stats

# An attribute's level says whether it has a row for each node or for each edge.
NODE, EDGE, WHOLE = "node", "edge", "whole"
LEVELS = {"node": NODE, "edge": EDGE, "graph": WHOLE}  # by the word that `by` takes

# The columns that a graph holds itself.
ENDS, TIME, WEIGHT, KEY, COUNT = "ends", "time", "weight", "key", "count"

# The types of a graph that has only one of each.
PLAIN = {NODE: "node", EDGE: "node:edge:node"}

# PyG counts a type's nodes by either of these attributes.
SIZED = {"x", "tf"}

_NODE_KEYS = {"x", "pos", "node_type", "n_id", "train_mask", "val_mask", "test_mask"}
_EDGE_KEYS = {"edge_attr", "edge_weight", "edge_type", "edge_time", "e_id"}


@dataclass(frozen=True, eq=False)
class Attribute:
    owner: str  # a node type, an edge type as SRC:REL:DST, or "" for the data itself
    key: str
    level: str
    tensor: str = ""  # with a TIME or WEIGHT column, the two must agree
    column: str = ""
    value: Any = None  # if it is neither
    dtype: str = ""  # of a column, as it was given
    transposed: bool = False  # PyG has the rows in its last dimension
    layout: str = ""  # of a sparse tensor, or of `adj_t`, whose column is ENDS
    width: int = 0  # of a sparse tensor
    frame: Frame | None = None  # of a TensorFrame, whose tensors are below `tensor`
    keyed: bool = False
    declared: bool = True
    doubt: str = ""  # why no batch can have it

    @property
    def type(self) -> str:
        """The node type or the edge type that its rows belong to."""
        return self.owner or PLAIN[self.level]

    @property
    def gathered(self) -> str:
        """The tensor that has a row for each node or edge, if there is one."""
        return f"{self.tensor}/rows" if self.layout and not self.column else self.tensor

    @property
    def by_row(self) -> list[str]:
        """The tensors that have a row for each node or edge. Only a frame has several."""
        if self.frame:
            return self.frame.by_row
        return [self.gathered] if self.tensor else []

    @property
    def tensors(self) -> list[str]:
        if self.frame:
            return self.frame.tensors
        if self.gathered != self.tensor:
            return [f"{self.tensor}/{part}" for part in ("rows", "indices", "values")]
        return [self.tensor] if self.tensor else []

    def __str__(self) -> str:
        return f"the attribute {self.key!r}" + (f" of {self.owner}" if self.owner else "")


def tensor_name(graph: str, owner: str, key: str) -> str:
    return f"{graph}/{owner}/{key}" if owner else f"{graph}/{key}"


def pyg_type(owner: str) -> Any:
    return type_of(owner) if ":" in owner else owner


def reserved_level(key: str) -> str | None:
    """Return the level of an attribute that PyG itself gives a meaning."""
    return NODE if key in _NODE_KEYS else EDGE if key in _EDGE_KEYS else None


def level_by_rows(key: str, rows: int | None, counts: Mapping[str, int]) -> str:
    """Decide as PyG does what a value in memory has a row for, given a count for each level."""
    if (reserved := reserved_level(key)) in counts:
        return str(reserved)
    fits = [level for level, count in counts.items() if count == rows]
    if len(fits) == 2:
        return EDGE if "edge" in key else NODE
    return fits[0] if fits else WHOLE


def level_in(by: Mapping[Any, str] | None, owner: str, key: str) -> str | None:
    """Return what the argument `by` says of an attribute, under its key or its type and key."""
    words = {
        name if isinstance(name, str) else (type_name(name[0]), name[1]): word
        for name, word in (by or {}).items()
    }
    word = words.get((owner, key), words.get(key))
    if word is not None and word not in LEVELS:
        raise InvalidError(f'by must have "node", "edge" or "graph" for {key!r}, not {word!r}')
    return None if word is None else LEVELS[word]


@dataclass
class Schema:
    name: str
    hetero: bool = False
    declared: bool = False
    from_tables: bool = False
    # These two are by type, as graph/describe has them.
    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    edges: dict[str, dict[str, Any]] = field(default_factory=dict)
    time_unit: str = ""  # if it has one, its times are stored as nanoseconds since 1970
    # Nanoseconds before 1973 could be taken for numbers in the unit, so a graph that has such times
    # shows all in its unit. This is how many nanoseconds that has.
    time_scale: int = 1
    fractional_times: bool = False
    whole_seconds: bool = False  # imported tables show their dates so, as RelBench does
    owners: list[str] = field(default_factory=list)  # in order, with edge types that have no edges
    unlinked: dict[str, int] = field(default_factory=dict)  # types that format 1 kept outside it
    time_attr: str | None = None
    weight_attr: str | None = None
    digest: str = ""  # of what put_data was given
    col_stats: Stats | None = None
    attributes: list[Attribute] = field(default_factory=list)

    def find(self, owner: str, key: str) -> Attribute | None:
        return next((a for a in self.attributes if (a.owner, a.key) == (owner, key)), None)

    def types_of(self, owner: str) -> dict[str, str]:
        """Return by level the types whose nodes or edges an owner's attributes may go by."""
        if owner:
            return {EDGE if ":" in owner else NODE: owner}
        return {} if self.hetero else PLAIN

    def edge_type(self, given: Any) -> str:
        """Complete an edge type as HeteroData does, from its name or its two ends."""
        if not self.hetero:
            return PLAIN[EDGE]
        words = (given,) if isinstance(given, str) else tuple(given or ())
        part = {1: slice(1, 2), 2: slice(0, 3, 2)}.get(len(words), slice(None))
        known = [name for name in self.owners if ":" in name]
        found = [name for name in known if tuple(name.split(":"))[part] == words]
        if not found and len(words) > 1 and {words[0], words[-1]} <= self.nodes.keys():
            found = [type_name((words[0], words[1] if len(words) == 3 else "to", words[-1]))]
        if len(found) != 1:
            raise InvalidError(f"{given!r} must be one of the edge types {', '.join(known)}")
        return found[0]

    def node_type(self, given: str | None) -> str:
        if not self.hetero:
            return PLAIN[NODE]
        if given in self.unlinked:
            raise InvalidError(f"to sample {given!r}, which has no edges, store the data again")
        if given is None or given not in self.nodes:
            raise InvalidError(f"{given!r} must be one of the node types {', '.join(self.nodes)}")
        return given


_RECORDED = "column", "value", "dtype", "transposed", "layout", "width"


def record_of(schema: Schema) -> dict[str, Any]:
    """Return the content of NAME/pyg."""
    attributes = [
        {"owner": a.owner, "key": a.key, "level": a.level, "is_tensor": bool(a.tensor)}
        | {name: getattr(a, name) for name in _RECORDED}
        | ({"frame": a.frame.record} if isinstance(a.frame, GivenFrame) else {})
        for a in schema.attributes
        if a.declared
    ]
    names = "hetero", "owners", "unlinked", "time_attr", "weight_attr", "digest"
    record = {name: getattr(schema, name) for name in names} | {"attributes": attributes}
    return record if schema.col_stats is None else record | {"col_stats": schema.col_stats}


def read_schema(
    view: Scope, name: str, *, by: Mapping[Any, str] | None = None, missing_ok: bool = False
) -> Schema:
    view, schema = view.freeze(), Schema(name)
    try:
        graph = view.call(Call("graph/describe", {"name": name}))
        schema.nodes, schema.edges = graph["node_types"], graph["edge_types"]
        schema.hetero = ([*schema.nodes], [*schema.edges]) != ([PLAIN[NODE]], [PLAIN[EDGE]])
        _add_clock(schema, graph.get("time", {}))
    except NotFoundError:
        if not missing_ok:
            raise
    if _kind(view, f"{name}/pyg") == "dict":
        _add_declared(schema, view)
    elif schema.nodes and _kind(view, f"{name}/tables") == "dict":
        schema.from_tables = schema.hetero = True
        if schema.time_unit == "date" or (schema.time_unit and schema.time_scale == 1):
            schema.time_scale, schema.whole_seconds = 10**9, True
    owners = [*schema.owners, *schema.nodes, *schema.unlinked, *schema.edges]
    schema.owners = [*dict.fromkeys(owners)] if schema.hetero else []
    _add_columns(schema)
    _add_tensors(schema, view, by)
    _add_inherited(schema)
    return schema


def _add_clock(schema: Schema, clock: Mapping[str, str]) -> None:
    schema.time_unit = clock.get("unit", "")
    scale = {"s": 10**9, "ms": 10**6, "us": 10**3}.get(schema.time_unit)
    if scale and float(clock["first"]) * scale < 1e17:
        schema.time_scale, schema.fractional_times = scale, "." in clock["first"] + clock["last"]


def _kind(view: Scope, name: str) -> str | None:
    try:
        return str(view.call(Call("stat", {"name": name}))["kind"])
    except NotFoundError:
        return None


def _add_declared(schema: Schema, view: Scope) -> None:
    record = view.call(Call("dict/get", {"name": f"{schema.name}/pyg"}))["value"]
    schema.declared, schema.unlinked = True, record["unlinked"]
    schema.hetero |= record["hetero"]
    schema.time_attr, schema.weight_attr = record["time_attr"], record["weight_attr"]
    schema.owners, schema.digest = record.get("owners", []), record.get("digest", "")
    schema.col_stats = record.get("col_stats")
    for one in record["attributes"]:
        attribute = Attribute(
            one["owner"],
            one["key"],
            one["level"],
            tensor_name(schema.name, one["owner"], one["key"]) if one["is_tensor"] else "",
            **{name: one[name] for name in _RECORDED if name in one},
        )
        if "frame" in one:
            attribute = replace(attribute, frame=GivenFrame(attribute.tensor, one["frame"]))
        present = all(_kind(view, tensor) == "tensor" for tensor in attribute.tensors)
        if present and attribute.key not in ("num_nodes", "num_edges"):
            schema.attributes.append(attribute)


def _add_columns(schema: Schema) -> None:
    """Give an attribute to each column that the graph has now, and to no other."""
    declared = {(a.owner, a.key): a for a in schema.attributes}
    columns: dict[tuple[str, str], Attribute] = {}

    def add(name: str, key: str, level: str, column: str) -> None:
        place = name if schema.hetero else "", key
        old = declared.get(place) or Attribute(*place, level, declared=False)
        columns[place] = replace(old, level=level, column=column)

    for name, about in schema.nodes.items():
        if about["keyed"]:
            add(name, "key", NODE, KEY)
        if about["timed"]:
            add(name, schema.time_attr or "time", NODE, TIME)
    for name, about in schema.edges.items():
        own = [a.key for a in declared.values() if a.column == ENDS and a.type == name]
        for key in own or ["edge_index"]:
            add(name, key, EDGE, ENDS)
        if about["timed"]:
            add(name, schema.time_attr or "edge_time", EDGE, TIME)
        if about["weighted"]:
            add(name, schema.weight_attr or "edge_weight", EDGE, WEIGHT)
    merged = declared | columns
    schema.attributes = [a for place, a in merged.items() if place in columns or not a.column]


def _add_tensors(schema: Schema, view: Scope, by: Mapping[Any, str] | None) -> None:
    """Add the tensors that are named as attributes and were not declared."""
    listing = view.live if isinstance(view, Pending) else view  # a transaction cannot list
    taken = {tensor for a in schema.attributes for tensor in a.tensors}
    for one in listing.call(Call("ls", {"prefix": schema.name + "/"}))["objects"]:
        tensor = one["name"]
        owner, _, key = tensor.removeprefix(schema.name + "/").rpartition("/")
        plain = not schema.hetero and bool(schema.nodes)
        known = PLAIN.values() if plain else schema.owners if schema.nodes else [owner]
        if tensor in taken or (owner and owner not in known) or _kind(view, tensor) != "tensor":
            continue
        about = view.call(Call("tensor/show", {"name": tensor}))
        said = level_in(by, owner, key) or LEVELS.get(about.get("by", ""))
        found = Attribute("" if plain else owner, key, WHOLE, tensor, declared=False)
        found = replace(found, keyed=about.get("keyed", False))
        if old := schema.find(found.owner, key):
            claims = old.column in (TIME, WEIGHT) and not old.tensor
            doubt = "" if claims else f"{schema.name!r} has {old} already; remove {tensor!r}"
            new = replace(old, tensor=tensor, keyed=found.keyed) if claims else old
            schema.attributes[schema.attributes.index(old)] = replace(new, doubt=doubt)
        else:
            schema.attributes.append(_placed(schema, found, owner, said, about.get("shape")))


def _placed(
    schema: Schema, found: Attribute, owner: str, said: str | None, shape: list[int] | None
) -> Attribute:
    """Find the level of an undeclared tensor, or else say why that cannot be done."""
    if not schema.nodes:  # the features have come first
        return replace(found, level=said or (EDGE if ":" in owner else NODE))
    names = schema.types_of(owner)
    counts = {}
    if names.get(NODE) in schema.nodes:
        counts[NODE] = schema.nodes[names[NODE]]["nodes"]
    if names.get(EDGE) in schema.edges:
        counts[EDGE] = schema.edges[names[EDGE]]["edge_ids"]
    reserved = reserved_level(found.key)
    if said == WHOLE or said in counts:
        return replace(found, level=said)
    if not counts and (said or reserved or found.keyed):
        proper = tensor_name(schema.name, "TYPE", found.key)
        return replace(
            found, doubt=f"{schema.name!r} has types, so {found.tensor!r} must be {proper}"
        )
    if not counts or not shape or found.key.endswith(("_idx", "_index")):
        return found
    fits = [level for level, count in counts.items() if found.keyed or count == shape[0]]
    if reserved in counts:
        fits = [level for level in fits if level == reserved]
    elif len(fits) > 1 and (found.keyed or found.key == "y"):
        fits = [NODE]
    remedy = (
        f'store it with create_tensor(..., by="node"), "edge" or "graph", or pass'
        f' get_data(..., by={{{found.key!r}: "node"}})'
    )
    sizes = " and ".join(f"{count} {level}s" for level, count in counts.items())
    if said or len(fits) != 1:
        doubt = f"{found.tensor!r} has {shape[0]} rows for {sizes}; to say what they are, {remedy}"
        return replace(found, doubt=doubt)
    found = replace(found, level=fits[0])
    if found.level == NODE and not found.keyed and schema.nodes[found.type]["keyed"]:
        doubt = (
            f"{found.tensor!r} has no keys, but the nodes do, and are numbered as their keys first"
            f" appeared; store it with merge_tensor, or if it is in node order, {remedy}"
        )
        return replace(found, doubt=doubt)
    return found


def _add_inherited(schema: Schema) -> None:
    """Give a reverse relation the undeclared attributes of the one that it reverses."""
    for name, about in schema.edges.items():
        if about["reverse"] and "opposite" in about:
            for a in [a for a in schema.attributes if a.owner == about["opposite"]]:
                if a.declared or a.column or schema.find(name, a.key):
                    continue
                if a.level == EDGE and about.get("shares_ids"):
                    schema.attributes.append(replace(a, owner=name))
