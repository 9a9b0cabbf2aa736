"""Cleaning up after objects without running any Python code.

Python discards what a finalizer or a weak reference's callback raises. A Ctrl-C that came during a
`__del__` method, or the upkeep of a `WeakSet`, would be lost, so the package uses these instead.
"""

from __future__ import annotations

import os
import weakref
from collections.abc import Hashable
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


class WeakValues(Generic[Value]):
    """Values by key, which it does not keep alive."""

    def __init__(self) -> None:
        self._references: dict[Hashable, weakref.ref[Value]] = {}

    def setdefault(self, key: Hashable, value: Value) -> Value:
        reference = self._references.get(key)
        if reference is not None and (known := reference()) is not None:
            return known
        self._references[key] = weakref.ref(value, partial(self._references.pop, key))
        return value

    def add(self, value: Value) -> None:
        """Put in a value that needs no key."""
        self.setdefault(id(value), value)

    def discard(self, value: Value) -> None:
        """Take out a value that `add` has put in."""
        self._references.pop(id(value), None)

    def values(self) -> list[Value]:
        found = [reference() for reference in self._references.copy().values()]
        return [value for value in found if value is not None]
