"""Checking rows and priorities against a buffer's settings, before any of them is sent."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arrays import BFLOAT16, DTYPES, Given, NDArray, given, numbers, to_numpy
from ._errors import InvalidError

_MAX_PRIORITY = 1e290


class Field:
    def __init__(self, name: str, dtype: str, shape: list[int] | None) -> None:
        self.name, self.dtype, self.shape = name, DTYPES[dtype], tuple(shape or ())
        # An array of this dtype needs no conversion.
        self.exact = None if self.dtype is BFLOAT16 else self.dtype.carrier
        self.size = math.prod(self.shape) * self.dtype.carrier.itemsize

    def rows(self, value: Any) -> NDArray:
        """Return one row or several with a first dimension that counts them."""
        array = self.converted(given(value, f"the field {self.name!r}"))
        if array.shape == self.shape:
            return array[np.newaxis]
        if array.shape[1:] == self.shape and array.ndim:
            return array
        if self.shape == (1,) and array.ndim < 2:  # numbers, for rows of one
            return array.reshape(-1, 1)
        raise InvalidError(
            f"the field {self.name!r} has the shape {list(self.shape)}, so values of shape"
            f" {list(array.shape)} are neither one row nor several"
        )

    def converted(self, array: Given) -> NDArray:
        """Round floats, but never to an infinity. An integer dtype must hold each value."""
        if array.dtype is self.dtype:
            return array.bits
        values = to_numpy(array.bits, array.dtype)
        if self.exact is not None and np.can_cast(values.dtype, self.exact):
            return values.astype(self.exact)
        with np.errstate(all="ignore"):
            bits = _to_bfloat16(values) if self.exact is None else values.astype(self.exact)
        result = to_numpy(bits, self.dtype)
        wrong = (
            np.isinf(result) & np.isfinite(values) if result.dtype.kind == "f" else result != values
        )
        if wrong.any():
            raise InvalidError(
                f"the field {self.name!r} is {self.dtype.name},"
                f" which cannot hold {values[wrong][0]}"
            )
        return bits


def _to_bfloat16(values: NDArray) -> NDArray:
    floats = values.astype(np.float32)
    words = floats.view(np.uint32)
    rounded = (words + (0x7FFF + (words >> 16 & 1))) >> 16  # to the nearest, ties to even
    return np.where(np.isnan(floats), 0x7FC0, rounded).astype(np.uint16).view(np.int16)


class Layout:
    """A buffer's settings, as they were when its handle was made."""

    def __init__(self, name: str, spec: Mapping[str, Any]) -> None:
        self.name = name
        self.fields = [Field(f["name"], f["dtype"], f["shape"]) for f in spec["fields"]]
        self.row_bytes = sum(field.size for field in self.fields)
        self.paced = bool(spec["samples_per_insert"])
        self._largest = _MAX_PRIORITY ** (1 / max(spec["alpha"], 1))
        self._largest_bits = np.float64(self._largest).view(np.uint64)

    def arrays(self, values: Mapping[str, Any]) -> list[NDArray]:
        """Return each field's rows, of which there are equally many."""
        names = [field.name for field in self.fields]
        if values.keys() != set(names):
            for name in values.keys() - names:
                raise InvalidError(
                    f"{self.name!r} has no field {name!r}; it has {', '.join(names)}"
                )
            raise InvalidError(
                f"the field {next(n for n in names if n not in values)!r} is missing"
            )
        arrays = [field.rows(values[field.name]) for field in self.fields]
        for name, array in zip(names, arrays, strict=True):
            if len(array) != len(arrays[0]):
                raise InvalidError(
                    f"the field {name!r} has {len(array)} rows,"
                    f" but {names[0]!r} has {len(arrays[0])}"
                )
        return arrays

    def copies(self, values: Mapping[str, Any]) -> tuple[int, list[bytes]]:
        """Return how many rows there are, and each field's bytes. One exact row is quickest."""
        row = []
        for field in self.fields if len(values) == len(self.fields) else ():
            value = values.get(field.name)
            if (
                type(value) is np.ndarray
                and value.dtype is field.exact
                and value.shape == field.shape
            ):
                row.append(value.tobytes())
            elif value is not None and len(rows := field.rows(value)) == 1:
                row.append(rows.astype(field.dtype.carrier, copy=False).tobytes())
            else:
                break
        if len(row) == len(self.fields):
            return 1, row
        arrays = self.arrays(values)
        pairs = zip(self.fields, arrays, strict=True)
        return len(arrays[0]), [a.astype(f.dtype.carrier, copy=False).tobytes() for f, a in pairs]

    def named(self, arrays: list[NDArray]) -> dict[str, Given]:
        return {f.name: Given(a, f.dtype) for f, a in zip(self.fields, arrays, strict=True)}

    def joined(self, count: int, copies: list[list[bytes]]) -> dict[str, Given]:
        """Put the copies of several calls end to end."""
        return self.named(
            [
                np.frombuffer(b"".join(parts), f.dtype.carrier).reshape(count, *f.shape)
                for f, parts in zip(self.fields, zip(*copies, strict=True), strict=True)
            ]
        )

    def priorities(self, values: Any, count: int) -> NDArray:
        """Return a copy as float64. One number stands for all."""
        array = numbers(values, "the priorities").astype(np.float64)
        if array.ndim == 0:
            array = np.full(count, array)
        if array.size != count or len(array) != count:
            raise InvalidError(f"priorities of shape {list(array.shape)} do not fit {count} items")
        array = array.ravel()
        # As bits, NaN and the negative numbers are larger than any other.
        if not count or np.maximum.reduce(array.view(np.uint64)) <= self._largest_bits:
            return array
        for i in np.flatnonzero(~((array >= 0) & (array <= self._largest))):
            raise InvalidError(
                f"priority {i} is {array[i]}; it must be from 0 to {self._largest:.3g}"
            )
        return array
