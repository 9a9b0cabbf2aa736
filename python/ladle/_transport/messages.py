"""Requests and replies in msgpack, with their arrays outside. See docs/reference/protocol.md."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgpack
import numpy as np

from .. import _values
from .._arrays import BFLOAT16, BY_NUMBER, Convert, DType, Given, NDArray, given, is_torch, to_numpy
from .._errors import InvalidError
from .._inputs import Part

HEADER = struct.Struct("<cxHIQ")
_ARRAY, _JSON = 1, 2
_PADDING = bytes(64)
_Frames = list[bytes | memoryview]


# Calls in a loop have the same arrays in the same places, so both ways are worth remembering.
@lru_cache(1024)
def placed(offset: int, number: int, shape: tuple[int, ...]) -> Any:
    """Return what stands in a message for an array of the outside bytes."""
    return msgpack.ExtType(_ARRAY, struct.pack(f"<{2 + len(shape)}Q", offset, number, *shape))


@lru_cache(1024)
def _placement(words: bytes) -> tuple[int, DType, tuple[int, ...]]:
    offset, number, *shape = struct.unpack(f"<{len(words) >> 3}Q", words)
    return offset, BY_NUMBER[number], tuple(shape)


class Packed(dict[str, Any]):
    """Arguments whose arrays have been `placed` already, in the bytes `outside`."""

    __slots__ = ("outside",)
    outside: bytes


class Encoder:
    """Spells one request at a time."""

    def __init__(self) -> None:
        self._packer = msgpack.Packer(default=self._spell)
        self._outside: _Frames = []
        self._size = 0
        self._parts: list[Part] = []

    def frame(self, route: str, options: object, args: object) -> tuple[_Frames, list[Part]]:
        """Return the bytes of a request, and the parts that it names."""
        try:
            message = self._packer.pack((route, options, args))
            if type(args) is Packed:
                head = HEADER.pack(b"Q", 0, len(message), len(args.outside))
                return [head, message, args.outside], []
            head = HEADER.pack(b"Q", 0, len(message), self._size) + message
            return [head, *self._outside], self._parts
        except (UnicodeEncodeError, OverflowError) as cause:
            raise InvalidError(f"an argument cannot be sent: {cause}") from None
        finally:
            self._outside, self._size, self._parts = [], 0, []

    def _spell(self, value: Any) -> Any:
        if type(value) is Given or isinstance(value, np.ndarray):
            return self._place(given(value, "an argument"))
        if isinstance(value, Part):
            self._parts.append(value)
            sent = {"name": value.name, "part": str(len(self._parts) - 1)}
            return {**sent, "partitions": value.partitions} if value.partitions else sent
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
        offset, data = self._size + gap, array.whole()
        self._outside.append(data)
        self._size = offset + len(data)
        return placed(offset, array.dtype.number, array.bits.shape)


def failure(text: str) -> bytes:
    """Return the message that ends a part which cannot be read."""
    return bytes(msgpack.packb({"code": "failed", "message": text}, unicode_errors="replace"))


def extent(message: memoryview) -> int:
    """Return where the last of a reply's arrays ends."""
    ends = [0]

    def extension(kind: int, data: bytes) -> None:
        if kind == _ARRAY:
            offset, dtype, shape = _placement(data)
            ends.append(offset + math.prod(shape) * np.dtype(dtype.carrier).itemsize)

    msgpack.unpackb(message, ext_hook=extension, unicode_errors="surrogateescape")
    return max(ends)


def decode(message: bytes | memoryview, outside: NDArray | None, convert: Convert) -> Any:
    """Read a reply. Its arrays are views of `outside`."""

    def extension(kind: int, data: bytes) -> Any:
        if kind == _JSON:
            return _values.decode(data)
        offset, dtype, shape = _placement(data)
        if 0 in shape:
            return convert(np.empty(shape, dtype.carrier), dtype)
        bits = np.ndarray(shape, dtype.carrier, outside, offset)
        return bits if convert is to_numpy and dtype is not BFLOAT16 else convert(bits, dtype)

    return msgpack.unpackb(message, ext_hook=extension, unicode_errors="surrogateescape")
