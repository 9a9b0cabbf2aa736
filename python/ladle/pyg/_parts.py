"""Taking a Data or a HeteroData apart into what a graph holds, tensors and plain values."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch_geometric.data import HeteroData
from torch_geometric.typing import TensorFrame

from .. import _values
from .._arrays import Given, NDArray, given, integers, numbers
from .._errors import InvalidError
from .._graph_edges import type_of
from . import _sparse
from ._data import owner_of
from ._frames import GivenFrame
from ._reading import Keys
from ._schema import (
    EDGE,
    ENDS,
    NODE,
    PLAIN,
    TIME,
    WEIGHT,
    WHOLE,
    Attribute,
    Schema,
    level_by_rows,
    level_in,
    record_of,
    tensor_name,
)
from ._stats import Stats, check_codes


@dataclass
class Parts:
    schema: Schema
    # These three are by type. A node type has its keys, or else its number of nodes.
    nodes: dict[str, int | list[str]] = field(default_factory=dict)
    edges: dict[str, NDArray] = field(default_factory=dict)
    columns: dict[tuple[str, str], NDArray] = field(default_factory=dict)  # and TIME or WEIGHT
    tensors: dict[str, Given] = field(default_factory=dict)  # by name

    def digest(self) -> str:
        """Return a hash of everything that is to be stored."""
        arrays = [*self.edges.items(), *self.columns.items(), *self.tensors.items()]
        described = {str(name): given(array, "an array") for name, array in arrays}
        shapes = {name: [a.dtype.name, a.bits.shape] for name, a in described.items()}
        total = hashlib.sha256(
            _values.encode(
                [record_of(self.schema), self.schema.time_unit, self.nodes, shapes]
            ).encode()
        )
        for array in described.values():
            for chunk in array.chunks():
                total.update(chunk)
        return total.hexdigest()


def arrays_of(a: Attribute, value: Any, stored: Mapping[str, int]) -> dict[str, Given]:
    """Return the tensors that hold an attribute's value, given how many rows each has already."""
    if isinstance(a.frame, GivenFrame):
        return a.frame.arrays(value, str(a), stored)
    if a.gathered != a.tensor:
        parts = _sparse.by_rows(value, str(a), stored.get(a.tensors[1], 0))
        return {name: given(part, str(a)) for name, part in zip(a.tensors, parts, strict=True)}
    array = given(value, str(a))
    bits = np.moveaxis(array.bits, -1, 0) if a.transposed else array.bits
    return {a.tensor: Given(bits, array.dtype)}


def edges_of(store: Mapping[str, Any], what: str) -> tuple[NDArray | None, Any]:
    """Return a storage's edges as [2, E], and the value that `adj_t` has for each."""
    ends, values = store.get("edge_index"), None
    if ends is not None:
        ends = integers(ends.as_tensor() if hasattr(ends, "as_tensor") else ends, what)
        if ends.shape[:-1] != (2,):
            raise InvalidError(f"{what} must have the shape [2, E], not {[*ends.shape]}")
    if "adj_t" in store:
        dst, src, values = _sparse.entries(store["adj_t"], "adj_t")
        own = torch.stack([src, dst]).numpy()
        if ends is None:
            return own, values
        order, wanted = np.lexsort(own), np.lexsort(ends)
        if not np.array_equal(own[:, order], ends[:, wanted]):
            raise InvalidError(f"{what} and adj_t have different edges; delete one of them")
        values = None if values is None else values[order[np.argsort(wanted)]]
    elif ends is None and "adj" in store:
        raise InvalidError("the edges must be in edge_index or adj_t, not in adj")
    return ends, values


def take_apart(
    name: str, data: Any, by: Mapping[Any, str] | None, keys: Any, col_stats: Stats | None
) -> Parts:
    parts = Parts(Schema(name, hetero=isinstance(data, HeteroData), col_stats=col_stats))
    parts.schema.owners = [owner_of(store) for store in data.stores if store._key]
    for store in data.edge_stores:
        _add_edges(parts, store)
    for store in data.node_stores:
        owner = owner_of(store)
        own = keys.get(owner) if isinstance(keys, Mapping) else keys
        _add_nodes(parts, store, store.get("key") if own is None else Keys(map(str, own)))
    for end in [end for relation in parts.edges for end in type_of(relation)[::2]]:
        if end not in parts.nodes:
            parts.nodes[end] = _nodes_linked(parts, end)
    if unknown := keys.keys() - parts.nodes.keys() if isinstance(keys, Mapping) else None:
        raise InvalidError(f"keys is given for {min(unknown)!r}, which is no node type")
    if not parts.nodes:
        raise InvalidError("the data has no nodes")
    for store in data.stores:
        for key, value in store.items():
            taken = parts.schema.find(owner_of(store), key) or isinstance(value, Keys)
            if not taken and key not in ("num_nodes", "num_edges"):
                _add_attribute(parts, data, store, key, by)
    return parts


def _add_edges(parts: Parts, store: Any) -> None:
    owner, schema = owner_of(store), parts.schema
    ends, values = edges_of(store, f"the edge_index of {owner}" if owner else "edge_index")
    if ends is None and schema.hetero:
        return  # the type has labels only
    parts.edges[owner or PLAIN[EDGE]] = np.empty((2, 0), np.int64) if ends is None else ends
    if "edge_index" in store:
        schema.attributes.append(Attribute(owner, "edge_index", EDGE, column=ENDS))
    if "adj_t" in store:
        tensor = "" if values is None else tensor_name(schema.name, owner, "adj_t")
        layout = _sparse.layout_of(store["adj_t"])
        schema.attributes.append(Attribute(owner, "adj_t", EDGE, tensor, ENDS, layout=layout))
        if tensor:
            parts.tensors[tensor] = given(values, "adj_t")


def _nodes_linked(parts: Parts, node_type: str) -> int:
    """Return how many nodes of a type the edges imply."""
    ends = [
        index[side]
        for name, index in parts.edges.items()
        for side, end in enumerate(type_of(name)[::2])
        if end == node_type
    ]
    return max((int(some.max()) + 1 for some in ends if some.size), default=0)


def _add_nodes(parts: Parts, store: Any, keys: Any) -> None:
    name = owner_of(store) or PLAIN[NODE]
    if not isinstance(keys, Keys):
        count = store.num_nodes
        parts.nodes[name] = _nodes_linked(parts, name) if count is None else int(count)
        return
    if any(key in store for key in ("x", "tf", "num_nodes")) and store.num_nodes != len(keys):
        raise InvalidError(f"there are {len(keys)} keys for {store.num_nodes} nodes of {name!r}")
    if "key" in store and not isinstance(store["key"], Keys):
        raise InvalidError("the attribute 'key' needs another name, since the nodes have keys")
    parts.nodes[name] = keys


def _level_of(parts: Parts, a: Attribute, rows: int | None, said: str | None) -> str:
    """Decide as PyG does what has a row for each node or edge, unless the user has said."""
    counts = {}
    for level, name in parts.schema.types_of(a.owner).items():
        if level == NODE:
            counts[NODE] = nodes if isinstance(nodes := parts.nodes[name], int) else len(nodes)
        elif name in parts.edges:
            counts[EDGE] = parts.edges[name].shape[1]
    level = said or level_by_rows(a.key, rows, counts)
    if level != WHOLE and counts.get(level, -1) != rows:
        raise InvalidError(
            f"{a} has {rows or 0} rows for {counts.get(level, 0)} {level}s; if it belongs to the"
            f' graph as a whole, pass by={{{a.key!r}: "graph"}}'
        )
    return level


def _add_attribute(parts: Parts, data: Any, store: Any, key: str, by: Any) -> None:
    owner, value = owner_of(store), store[key]
    a = Attribute(owner, key, WHOLE)
    if key == "pyg" or "/" in key:
        raise InvalidError(f"{a} needs another name")
    layout, said = _sparse.layout_of(value), level_in(by, owner, key)
    if isinstance(value, TensorFrame):
        tensor = tensor_name(parts.schema.name, owner, key)
        level = _level_of(parts, a, len(value), said)
        a = replace(a, level=level, tensor=tensor, frame=GivenFrame.of(tensor, value))
        check_codes(value, (parts.schema.col_stats or {}).get(owner, {}), str(a))
        parts.tensors |= arrays_of(a, value, {})
    elif layout or torch.is_tensor(value) or _is_numeric(value):
        a = replace(a, tensor=tensor_name(parts.schema.name, owner, key))
        dim = data.__cat_dim__(key, value, store)
        shape = value.sizes() if hasattr(value, "sizes") else value.shape
        level = _level_of(parts, a, shape[dim] if isinstance(dim, int) and shape else None, said)
        if layout:
            a = replace(a, level=level, layout=layout, width=shape[:2][-1])
        else:
            a = replace(a, level=level, transposed=level != WHOLE and dim == -1)
        parts.tensors |= arrays_of(a, value, {})
    else:
        try:
            _values.encode(value)
        except TypeError as cause:
            raise TypeError(f"{a} is no tensor, and {cause}") from None
        rows = len(value) if isinstance(value, list | tuple | np.ndarray) else None
        a = replace(a, value=value, level=_level_of(parts, a, rows, said))
    parts.schema.attributes.append(a)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _fits(column: str, values: NDArray, level: str) -> bool:
    if column == TIME:
        return values.ndim == 1 and values.dtype.kind in "iu" and level != WHOLE
    return values.ndim == 1 and level == EDGE and bool(((values >= 0) & (values < 3e38)).all())


def move_to_column(parts: Parts, column: str, key: str | None) -> str | None:
    """Have the graph hold an attribute as its times or weights, and return the attribute's key."""
    usual = ["time", "edge_time"] if column == TIME else ["edge_weight"]
    attributes = parts.schema.attributes
    for candidate in usual if key == "auto" else [key] if key else []:
        dense = [a for a in attributes if a.key == candidate and a.tensors == [a.tensor]]
        dense = [a for a in dense if not a.layout]
        found = {a: numbers(parts.tensors[a.tensor], str(a)) for a in dense}
        if not found or not all(_fits(column, values, a.level) for a, values in found.items()):
            continue
        for a, values in found.items():
            stored = integers(values, str(a)) if column == TIME else values.astype(np.float32)
            parts.columns[a.type, column] = stored
            moved = replace(a, column=column, dtype=parts.tensors[a.tensor].dtype.name)
            # Weights are rounded to float32, so more exact ones keep their tensor too.
            if column != WEIGHT or np.array_equal(stored, values):
                del parts.tensors[a.tensor]
                moved = replace(moved, tensor="", transposed=False)
            attributes[attributes.index(a)] = moved
        return candidate
    if key and key != "auto":
        need = "an integer for each node or edge" if column == TIME else "a weight for each edge"
        raise InvalidError(f"the data must have an attribute {key!r} with {need}")
    return None
