"""Requests and replies in msgpack, with their arrays outside. See docs/protocol.md."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import msgpack
import numpy as np

from . import _values
from ._arrays import BY_NUMBER, Convert, Given, NDArray, given, is_torch
from ._errors import InvalidError
from ._inputs import Part

_ARRAY, _JSON = 1, 2
_PADDING = memoryview(bytes(64))


@cache
def _words(count: int) -> struct.Struct:
    return struct.Struct(f"<{count}Q")


class Encoder:
    """Spells one request at a time."""

    def __init__(self) -> None:
        self._packer = msgpack.Packer(default=self._spell)
        self._outside: list[memoryview] = []
        self._size = 0
        self._parts: list[Part] = []

    def encode(self, message: object) -> tuple[bytes, list[memoryview], int, list[Part]]:
        """Return the message, the bytes outside it, their size, and the parts that it names."""
        try:
            return self._packer.pack(message), self._outside, self._size, self._parts
        except (UnicodeEncodeError, OverflowError) as cause:
            raise InvalidError(f"an argument cannot be sent: {cause}") from None
        finally:
            self._packer.reset()
            self._outside, self._size, self._parts = [], 0, []

    def _spell(self, value: Any) -> Any:
        if type(value) is Given or isinstance(value, np.ndarray):
            return self._place(given(value, "an argument"))
        if isinstance(value, Part):
            self._parts.append(value)
            return {"name": value.name, "part": str(len(self._parts) - 1)}
        if isinstance(value, np.generic) or is_torch(value):
            return value.tolist()
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, Sequence):
            return list(value)
        if isinstance(value, int):
            raise OverflowError(f"{value} does not fit 64 bits")
        raise TypeError(f"an argument cannot be of the type {type(value).__name__}")

    def _place(self, array: Given) -> Any:
        if gap := -self._size & 63:
            self._outside.append(_PADDING[:gap])
        offset, shape = self._size + gap, array.bits.shape
        self._outside.append(array.whole())
        self._size = offset + array.bits.nbytes
        words = _words(2 + len(shape)).pack(offset, array.dtype.number, *shape)
        return msgpack.ExtType(_ARRAY, words)


def decode(message: bytes | memoryview, outside: NDArray | None, convert: Convert) -> Any:
    """Read a reply. Its arrays are views of `outside`."""

    def extension(kind: int, data: bytes) -> Any:
        if kind == _JSON:
            return _values.decode(data)
        offset, number, *shape = _words(len(data) >> 3).unpack(data)
        dtype = BY_NUMBER[number]
        if 0 in shape:
            return convert(np.empty(shape, dtype.carrier), dtype)
        return convert(np.ndarray(shape, dtype.carrier, outside, offset), dtype)

    return msgpack.unpackb(message, ext_hook=extension, unicode_errors="surrogateescape")
