"""Storing a Data or a HeteroData."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from .. import _values
from .._arrays import NDArray, given, numbers
from .._database import Database, Transaction
from .._errors import ExistsError, InvalidError
from .._graph_edges import type_name
from ._data import StoredData
from ._schema import EDGE, NODE, WHOLE, Attribute, Schema, read_schema, record_of, tensor_name


def put_data(
    db: Database | Transaction,
    name: str,
    data: Data | HeteroData,
    *,
    time_attr: str | None = "auto",
    weight_attr: str | None = "auto",
    message: str = "",
) -> StoredData:
    """Store a graph with all its attributes in one version, or replace the one of that name.

    Edges are indexed by time and weight now, so a loader can use only the attributes that are
    named here. "auto" takes integers called `time` or `edge_time`, and `edge_weight`.
    """
    if not isinstance(data, Data | HeteroData):
        raise TypeError(f"the data must be a Data or a HeteroData, not a {type(data).__name__}")
    if isinstance(db, Transaction):
        _put(db, name, data, time_attr, weight_attr)
    else:
        with db.transaction(message) as tx:
            _put(tx, name, data, time_attr, weight_attr)
    return StoredData(db._scope.live, name)


def _put(
    tx: Transaction, name: str, data: Any, time_attr: str | None, weight_attr: str | None
) -> None:
    schema, arrays = _take_apart(name, data)
    stores = {_owner(store): store for store in data.edge_stores}
    for owner, store in stores.items():
        if "edge_index" not in store:
            raise InvalidError(f"{owner or 'the data'} has no edge_index, which Ladle needs")
    if not stores:
        raise InvalidError("the data has no edge type")
    schema.time_attr, times = _indexed(schema, arrays, time_attr, ["time", "edge_time"], _is_time)
    schema.weight_attr, weights = _indexed(schema, arrays, weight_attr, ["edge_weight"], _is_weight)
    counts = {_owner(store): store.num_nodes or 0 for store in data.node_stores}
    linked = {end for owner in stores for end in owner.split(":")[::2]}
    schema.unlinked = {owner: count for owner, count in counts.items() if owner not in linked}

    if name in tx:
        if (kind := tx.kind(name)) != "graph":
            raise ExistsError(f"{name!r} is a {kind}, which put_data does not replace")
        old = read_schema(tx._scope, name, missing_ok=True).attributes
        if stale := [a.tensor for a in old if a.declared and a.tensor and a.tensor not in arrays]:
            tx.remove(*stale)
    tx.create_graph(
        name,
        {owner: store.edge_index for owner, store in stores.items()},
        num_nodes={owner: count for owner, count in counts.items() if owner in linked},
        node_time={
            owner: t for (owner, level), t in times.items() if level == NODE and owner in linked
        },
        time={owner: t for (owner, level), t in times.items() if level == EDGE},
        weight={owner: w for (owner, level), w in weights.items() if level == EDGE},
        overwrite=True,
    )
    for tensor, array in arrays.items():
        tx.create_tensor(tensor, array, overwrite=True)
    tx.create_dict(f"{name}/pyg", record_of(schema), overwrite=True)


def _owner(store: Any) -> str:
    return type_name(store._key)


def _take_apart(name: str, data: Any) -> tuple[Schema, dict[str, Any]]:
    schema, arrays = Schema(name, hetero=isinstance(data, HeteroData)), {}
    for store in data.stores:
        owner, is_global = _owner(store), schema.hetero and store._key is None
        for key, value in store.items():
            if key == "edge_index" and not is_global:
                continue
            what = f"the attribute {key!r}" + (f" of {owner}" if owner else "")
            if key == "pyg" or "/" in key:
                raise InvalidError(f"{what} needs another name")
            attribute = Attribute(owner, key, WHOLE)
            if not is_global and (store.is_node_attr(key) or store.is_edge_attr(key)):
                attribute.level = NODE if store.is_node_attr(key) else EDGE
            if torch.is_tensor(value) or (
                isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
            ):
                array = given(value, what)
                if attribute.level != WHOLE and data.__cat_dim__(key, value, store) == -1:
                    attribute.transposed = True
                    array = type(array)(np.moveaxis(array.bits, -1, 0), array.dtype)
                attribute.tensor = tensor_name(name, owner, key)
                arrays[attribute.tensor] = array
            else:
                try:
                    _values.encode(value)
                except TypeError as cause:
                    raise TypeError(f"{what} is no tensor, and {cause}") from None
                attribute.value = value
            schema.attributes.append(attribute)
    return schema, arrays


def _is_time(values: NDArray, level: str) -> bool:
    return values.ndim == 1 and values.dtype.kind in "iu" and level != WHOLE


def _is_weight(values: NDArray, level: str) -> bool:
    return values.ndim == 1 and level == EDGE and bool(((values >= 0) & (values < 3e38)).all())


def _indexed(
    schema: Schema,
    arrays: dict[str, Any],
    key: str | None,
    usual: list[str],
    fits: Callable[[NDArray, str], bool],
) -> tuple[str | None, dict[tuple[str, str], NDArray]]:
    """Return the attribute to index by, and its values by owner and level."""
    for candidate in usual if key == "auto" else [key] if key else []:
        found = {
            (a.owner, a.level): numbers(arrays[a.tensor], candidate)
            for a in schema.attributes
            if a.key == candidate and a.tensor
        }
        if found and all(fits(values, level) for (_, level), values in found.items()):
            return candidate, found
    if key and key != "auto":
        need = "an integer for each node or edge" if fits is _is_time else "a weight for each edge"
        raise InvalidError(f"the data must have an attribute {key!r} with {need}")
    return None, {}
