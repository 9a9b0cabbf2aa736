"""The values of dicts and lists, in the JSON that the service reads and writes."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._arrays import is_torch
from ._errors import InvalidError

_TAGS = ("$float", "$bytes", "$map")
_MAX_DEPTH = 100
_ENCODER = json.JSONEncoder(separators=(",", ":"))


def encode(value: Any) -> str:
    """Spell a value. Tuples and arrays become lists."""
    return _ENCODER.encode(_plain(value, 0))


def _plain(value: Any, depth: int) -> Any:
    if isinstance(value, int) and not -(1 << 63) <= value < 1 << 64:
        raise InvalidError("an integer must fit 64 bits")
    if value is None or isinstance(value, str | int | float):
        return value
    if depth > _MAX_DEPTH:
        raise InvalidError(f"the value is nested more than {_MAX_DEPTH} deep, or contains itself")
    if isinstance(value, bytes | bytearray | memoryview):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, np.ndarray | np.generic) or is_torch(value):
        return _plain(value.tolist(), depth + 1)
    if isinstance(value, Mapping):
        plain = {key(name): _plain(item, depth + 1) for name, item in value.items()}
        return {"$map": plain} if len(plain) == 1 and next(iter(plain)) in _TAGS else plain
    if isinstance(value, Sequence):
        return [_plain(item, depth + 1) for item in value]
    raise TypeError(f"a value must be JSON or bytes, not {type(value).__name__}")


def key(name: object) -> str:
    """Refuse a key that JSON would silently turn to text."""
    if not isinstance(name, str):
        raise TypeError(f"a key must be text, not the {type(name).__name__} {name!r}")
    return name


def decode(text: bytes) -> Any:
    value = json.loads(text)
    return _untagged(value) if b'"$' in text else value


def _untagged(value: Any) -> Any:
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1:
        if "$float" in value:
            return float(value["$float"])
        if "$bytes" in value:
            return base64.b64decode(value["$bytes"])
        value = value.get("$map", value)
    return {name: _untagged(item) for name, item in value.items()}
