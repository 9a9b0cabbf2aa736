"""Ladle's arrays as columns of Ray's blocks, and those columns as the service reads them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from ray.data.extensions import ArrowTensorArray

from .._arrays import NDArray
from .._errors import InvalidError
from .._replay_batch import Ragged


def column_of(values: NDArray | Ragged | Sequence[str]) -> pa.Array:
    """Return a column whose rows Ray gives back as numbers, arrays or text."""
    if isinstance(values, Ragged):
        items = _nested(pa.array(values.values.reshape(-1)), values.values.shape[1:])
        return pa.LargeListArray.from_arrays(values.offsets, items)
    if not isinstance(values, np.ndarray):
        return pa.array(values, pa.large_string())
    return pa.array(values) if values.ndim == 1 else ArrowTensorArray.from_numpy(values)


def only(names: Sequence[str], table: pa.Table) -> pa.Table:
    """Drop the other columns. A table that lacks one is left whole, for the driver to report."""
    return table.select(names) if {*names} <= {*table.column_names} else table


def blank_ray_types(but: Sequence[str], table: pa.Table) -> pa.Table:
    """Empty the columns of tensors and Python objects, so that the others keep their places."""
    for i, field in enumerate(table.schema):
        if _ray_type(field.type) and not {field.name.lower(), str(i + 1)} & {*map(str.lower, but)}:
            table = table.set_column(i, field.name, pa.nulls(len(table)))
    return table


def _ray_type(kind: pa.DataType) -> str:
    """Return the name of a type that Ray defines, and for any other nothing."""
    name = getattr(kind, "extension_name", "")
    return name if name.startswith("ray.data.") else ""


def without_ray_types(table: pa.Table) -> pa.Table:
    """Turn Ray's own types of tensors into nested lists, which mean the same in Parquet."""
    columns = [_plain(name, table[name]) for name in table.column_names]
    return pa.table(columns, names=table.column_names)


def _plain(name: str, column: pa.ChunkedArray) -> Any:
    if not (kind := _ray_type(column.type)):
        return column
    if not kind.startswith("ray.data.arrow_tensor") or column.null_count:
        raise InvalidError(
            f"the column {name!r} has Python objects, missing rows, or arrays of several shapes"
        )
    shape = tuple(column.type.shape)
    return pa.chunked_array([_nested(chunk.storage.flatten(), shape) for chunk in column.chunks])


def _nested(items: pa.Array, row: tuple[int, ...]) -> pa.Array:
    """Group a flat array into rows of a shape."""
    if 0 in row:
        raise InvalidError(f"rows of the shape {list(row)} have no values")
    for size in reversed(row):
        items = pa.FixedSizeListArray.from_arrays(items, size)
    return items
