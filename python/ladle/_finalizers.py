"""Cleaning up after objects without running any Python code.

Python discards what a finalizer or a weak reference's callback raises. A Ctrl-C that came during a
`__del__` method, or the upkeep of a `weakref.WeakSet`, would be lost.
"""

from __future__ import annotations

import os
import weakref
from functools import partial
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Finalizer(partial[object]):
    """Calls a built-in function with its arguments once nothing refers to this."""

    __del__ = partial.__call__


class Descriptor:
    """Owns an open file descriptor."""

    def __init__(self, number: int) -> None:
        self.number, self._closer = number, Finalizer(os.close, number)


class WeakSet(Generic[Value]):
    """Objects that it does not keep alive. They must compare by identity."""

    def __init__(self) -> None:
        self._references: set[weakref.ref[Value]] = set()

    def add(self, value: Value) -> None:
        self._references.add(weakref.ref(value, self._references.discard))

    def discard(self, value: Value) -> None:
        self._references.discard(weakref.ref(value))

    def members(self) -> list[Value]:
        return [value for one in self._references.copy() if (value := one()) is not None]
