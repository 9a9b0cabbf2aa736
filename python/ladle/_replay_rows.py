"""Checking rows and priorities against a buffer's settings, before any of them is sent."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arrays import BFLOAT16, DTYPES, Given, NDArray, given, numbers, to_numpy
from ._errors import InvalidError
from ._replay_frames import Cutter, is_image, lay_out

_MAX_PRIORITY = 1e290
_FLOAT64 = DTYPES["float64"].carrier


class Field:
    def __init__(self, name: str, dtype: str, shape: list[int] | None) -> None:
        self.name, self.dtype, self.shape = name, DTYPES[dtype], tuple(shape or ())
        # An array of this dtype needs no conversion.
        self.exact = None if self.dtype is BFLOAT16 else self.dtype.carrier
        self.size = math.prod(self.shape) * self.dtype.carrier.itemsize
        self.one_row = self.shape, (1, *self.shape)
        self.cutter: Cutter | None = None  # for an image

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
        # The fields of one shape share their frames.
        images = [field for field in self.fields if is_image(field.dtype.name, field.shape)]
        shapes = [field.shape for field in images]
        cutters = {shape: Cutter(shape, shapes.count(shape)) for shape in shapes}
        for field in images:
            field.cutter = cutters[field.shape]
        self.cutters = list(cutters.values())
        # Even repeats count a little, since the service limits what one request's images come to.
        self._least_bytes = self.row_bytes - sum(field.size for field in images) * 31 // 32
        self.paced = bool(spec["samples_per_insert"])
        self._largest = _MAX_PRIORITY ** (1 / max(spec["alpha"], 1))
        self._largest_bits = np.float64(self._largest).view(np.uint64)
        # A float64 whose top byte is one of these is neither negative, nor NaN, nor too large.
        self._safe_top_bytes = bytes(range(int(self._largest_bits) >> 56))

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

    def copies(self, values: Mapping[str, Any]) -> tuple[int, list[Any]]:
        """Return how many rows there are, and each field's bytes or images.

        One row of exact arrays is quickest.
        """
        row: list[Any] = []
        for field in self.fields if len(values) == len(self.fields) else ():
            value = values.get(field.name)
            if not (
                type(value) is np.ndarray
                and value.dtype is field.exact
                and value.shape in field.one_row
            ):
                if value is None or len(value := field.rows(value)) != 1:
                    break
                value = value.astype(field.dtype.carrier, copy=False)
            row.append(value.tobytes() if field.cutter is None else (field.cutter.cut(value),))
        else:
            if row:
                return 1, row
        return self._copies_of_rows(self.arrays(values))

    def _copies_of_rows(self, arrays: list[NDArray]) -> tuple[int, list[Any]]:
        copies: list[Any] = []
        images = []
        for field, array in zip(self.fields, arrays, strict=True):
            if field.cutter is None:
                copies.append(array.astype(field.dtype.carrier, copy=False).tobytes())
            else:
                copies.append([])
                images.append((field.cutter, array, copies[-1]))
        for row in range(len(arrays[0])) if images else ():
            for cutter, array, cut in images:
                cut.append(cutter.cut(array[row], row))
        return len(arrays[0]), copies

    def kept_bytes(self, count: int) -> int:
        """Return about how much memory the rows that were last copied take."""
        size = count * self._least_bytes
        for cutter in self.cutters:
            size += cutter.new_bytes
            cutter.new_bytes = 0
        return size

    def named(self, arrays: list[NDArray]) -> dict[str, Given]:
        return {f.name: Given(a, f.dtype) for f, a in zip(self.fields, arrays, strict=True)}

    def joined(self, count: int, copies: list[list[Any]]) -> dict[str, Any]:
        """Put the copies of several calls end to end, as the arguments of one request."""
        rows, images = {}, {}
        for field, parts in zip(self.fields, zip(*copies, strict=True), strict=True):
            if field.cutter is None:
                values = np.frombuffer(b"".join(parts), field.dtype.carrier)
                rows[field.name] = Given(values.reshape(count, *field.shape), field.dtype)
            else:
                images[field.name] = itertools.chain.from_iterable(parts)
        return {"rows": rows, **lay_out(images)} if images else {"rows": rows}

    def priority_bytes(self, values: Any, count: int) -> bytes:
        """Return the bytes of `priorities`. Those of a training step are checked without NumPy."""
        if type(values) is np.ndarray and values.shape == (count,) and values.dtype.kind == "f":
            data = (values if values.dtype is _FLOAT64 else values.astype(_FLOAT64)).tobytes()
            if not data[7::8].translate(None, self._safe_top_bytes):
                return data
        return self.priorities(values, count).tobytes()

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
