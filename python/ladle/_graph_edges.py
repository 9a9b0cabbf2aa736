"""Edges as callers give them, turned into the requests that import or delete them."""

from __future__ import annotations

import json
import operator
from collections.abc import Mapping
from itertools import chain
from typing import Any, TypeAlias, TypedDict

import numpy as np

from . import _files, _inputs, _tables
from ._arrays import has_text, ids, integers, numbers
from ._errors import InvalidError

EdgeType: TypeAlias = tuple[str, str, str]


class EdgeOptions(TypedDict, total=False):
    """How to take edges. Each is the flag of `ladle graph import` that has its name.

    `time` and `weight` have a value for each edge, or name a table's column. `node_time` has one
    for each node, or is a file. These and `num_nodes` and `ids` may be dicts by type. `reverse`
    may be the name of the reverse relation.
    """

    type: EdgeType | str | None
    num_nodes: int | Mapping[str, int] | None
    time: Any
    weight: Any
    node_time: Any
    undirected: bool
    reverse: bool | str
    ids: str | Mapping[str, str] | None
    time_unit: str | None
    format: str
    src: str
    dst: str
    header: bool
    separator: str
    date_order: str


_READING = "format", "src", "dst", "header", "separator", "date_order"


def type_name(edge_type: EdgeType | str | None) -> str:
    if edge_type is None or isinstance(edge_type, str):
        return edge_type or ""
    if len(edge_type) != 3 or any(":" in name for name in edge_type):
        raise InvalidError(f"an edge type is three names without colons, not {edge_type!r}")
    return ":".join(edge_type)


def type_of(name: str) -> EdgeType:
    src, relation, dst = name.split(":")
    return src, relation, dst


def _quoted(key: object) -> str:
    return '"' + str(key).replace('"', '""') + '"'


def is_keyed(edges: Any) -> bool:
    return has_text(edges) or (isinstance(edges, list | tuple) and any(map(has_text, edges)))


def _has_rows(edges: Any) -> bool:
    """Report files or a table, which have a row for each edge, rather than an edge index."""
    if _tables.is_a(edges, "pandas", "DataFrame") and len(edges) == 2 < len(edges.columns):
        return bool(edges.columns.dtype.kind != "i")  # pd.DataFrame(edge_index) has no names
    return _files.is_input(edges)


def _edge_list(edges: Any, what: str) -> dict[str, Any]:
    if _has_rows(edges):
        return {"edges": _files.input_of(edges, what)}
    if not is_keyed(edges):
        index = integers(edges, what)
        if index.ndim != 2 or len(index) != 2:
            raise InvalidError(f"{what} must have the shape [2, E], not {list(index.shape)}")
        return {"edges": _inputs.of_npy(what, index)}
    if len(edges) != 2 or any(isinstance(end, str) or len(end) != len(edges[0]) for end in edges):
        raise InvalidError(f"{what} must be a list of sources and as long a list of destinations")
    ends = ids(edges[0], what), ids(edges[1], what)
    part = _inputs.of_keys(what, lambda: chain.from_iterable(zip(*ends, strict=True)))
    return {"edges": part, "format": "keys"}


def values_file(values: Any, what: str) -> _inputs.Part | dict[str, Any]:
    """Return a file with a time or a weight for each edge or node."""
    # A list of strings has dates, not paths.
    if _files.is_input(values) and not (isinstance(values, list | tuple) and has_text(values)):
        return _files.input_of(values, what)
    if _tables.is_a(getattr(values, "dtype", None), "pandas", "DatetimeTZDtype"):
        values = np.asarray(values, values.dtype.base)  # which is in UTC
    array = np.asarray(values) if isinstance(values, list | tuple) else values
    kind = getattr(getattr(array, "dtype", None), "kind", "")
    if kind in ("U", "O"):
        return _inputs.of_lines(what, ["time", *array], _quoted)
    return _inputs.of_npy(what, np.asarray(array) if kind == "M" else numbers(array, what))


def _by_edge_type(value: Any, names: list[str], what: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        if len(names) > 1 and not (value is None or isinstance(value, str)):
            raise InvalidError(f"with several edge types, {what} must be a dict by type")
        return dict.fromkeys(names, value)
    by_name = {type_name(key): item for key, item in value.items()}
    if unknown := by_name.keys() - set(names):
        raise InvalidError(f"{what} is given for {min(unknown)}, which has no edges here")
    return by_name


def relations(edges: Any, options: EdgeOptions) -> list[dict[str, Any]]:
    """Return the edge lists of a request."""
    if unknown := options.keys() - EdgeOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    lists = edges if isinstance(edges, Mapping) else {options.get("type"): edges}
    names = [type_name(key) for key in lists]
    sides = {what: _by_edge_type(options.get(what), names, what) for what in ("time", "weight")}
    result = []
    for name, one in zip(names, lists.values(), strict=True):
        suffix = f"[{json.dumps(name, ensure_ascii=False)}]" if len(names) > 1 else ""
        relation = {key: options.get(key) for key in _READING} | {"type": name}
        relation |= _edge_list(one, "edges" + suffix)
        for what, by_name in sides.items():
            if isinstance(side := by_name.get(name), str):
                relation[what] = side
            elif side is not None:
                relation[what + "_file"] = values_file(side, what + suffix)
        result.append(relation)
    return result


def import_request(edges: Any, options: EdgeOptions, *, new: bool) -> dict[str, Any]:
    """Return the arguments of graph/import. A new graph's integers are indexes by default."""
    nodes: dict[str, dict[str, Any]] = {}
    lists = edges.values() if isinstance(edges, Mapping) else [edges]
    if not has_files(edges) and new:
        keyed = {is_keyed(one) for one in lists}
        nodes[""] = {"ids": "auto" if len(keyed) > 1 else "key" if True in keyed else "index"}
    for option, key in ("num_nodes", "count"), ("ids", "ids"), ("node_time", "times"):
        value = options.get(option)
        for name, item in (value if isinstance(value, Mapping) else {"": value}).items():
            if item is not None:
                nodes.setdefault(name, {})[key] = (
                    values_file(item, option) if key == "times" else item
                )
    flags: dict[str, Any] = {key: options.get(key) for key in ("undirected", "time_unit")}
    reverse = options.get("reverse")
    flags["reverse_name" if isinstance(reverse, str) else "reverse"] = reverse
    return {"relations": relations(edges, options), "nodes": nodes, **flags}


def nodes_request(keys_or_count: Any, time: Any) -> dict[str, Any]:
    """Return the arguments of graph/add-nodes that say which nodes are new."""
    args: dict[str, Any] = {"times": None if time is None else values_file(time, "time")}
    if isinstance(keys_or_count, int | np.integer) or getattr(keys_or_count, "ndim", 1) == 0:
        return args | {"count": operator.index(keys_or_count)}
    keys = ids(keys_or_count, "keys")
    return args | {"key_list": _inputs.of_keys("keys", lambda: keys)}


def has_files(edges: Any) -> bool:
    return _has_rows(edges) or (isinstance(edges, Mapping) and any(map(_has_rows, edges.values())))
