"""Dicts and lists that record their changes."""

from __future__ import annotations

import itertools
import operator
from collections.abc import (
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    MutableMapping,
    MutableSequence,
    ValuesView,
)
from typing import Any, ClassVar, Self

from . import _values
from ._arrays import vector
from ._errors import NotFoundError, ReadOnlyError
from ._scope import Handle, Object, version_of


class _State(Object):
    _kind: ClassVar[str]

    def __init__(self, parent: Handle, name: str) -> None:
        super().__init__(parent, name)
        self._revision: int | None = None

    def _get(self, **args: Any) -> Any:
        return self._ask(f"{self._kind}/get", name=self.name, revision=self._revision, **args)

    def _whole(self, missing: Any, **args: Any) -> Any:
        """One that does not exist yet reads as empty."""
        try:
            return self._get(**args)["value"]
        except NotFoundError:
            if self._revision is not None:
                raise
            return missing

    def _edit(self, edits: Iterable[dict[str, Any]], message: str = "") -> int | None:
        if self._revision is not None:
            raise ReadOnlyError(f"revision {self._revision} of {self.name!r} cannot be changed")
        if not (edits := list(edits)):
            return None
        reply = self._write(f"{self._kind}/edit", name=self.name, edits=edits, message=message)
        return version_of(reply)

    def __len__(self) -> int:
        return int(self._whole(0, length=True))

    @property
    def revision(self) -> int:
        """How many records it has. Revision 0 is the content that it was created with."""
        return int(self._get(length=True)["revision"])

    def at_revision(self, revision: int) -> Self:
        """Return a handle that reads it as it was at a revision."""
        other = self._within(self._scope)
        other._revision = operator.index(revision)
        other._get(length=True)
        return other

    def rollback(self, revision: int, *, message: str = "") -> int | None:
        """Bring back a revision's content, as one more record, and return the version."""
        return self._edit([{"op": "rollback", "revision": revision}], message)

    def _history(self, **args: Any) -> list[dict[str, Any]]:
        reply = self._ask(f"{self._kind}/history", name=self.name, revision=self._revision, **args)
        return list(reply["records"])

    def _source(self) -> dict[str, Any]:
        """Say where one that is derived from this starts."""
        at = getattr(self._scope, "version", None)
        return {"name": self.name, "at": at, "revision": self._revision}


class Dict(_State, MutableMapping[str, Any]):
    """Text keys with JSON values or bytes. Each change is a version; the first creates it.

    A value is a copy, so `d["a"].append(1)` changes nothing. Tuples and arrays come back as lists.
    """

    _kind = "dict"

    def read(self) -> dict[str, Any]:
        """Return all of it, from one version."""
        return dict(self._whole({}))

    def __getitem__(self, key: str) -> Any:
        return self._get(key=_values.key(key))["value"]

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and super().__contains__(key)

    def __setitem__(self, key: str, value: Any) -> None:
        self.update({key: value})

    def __delitem__(self, key: str) -> None:
        self._edit([{"op": "del", "key": _values.key(key)}])

    def __iter__(self) -> Iterator[str]:
        return iter(self.read())

    def keys(self) -> KeysView[str]:
        return self.read().keys()

    def items(self) -> ItemsView[str, Any]:
        return self.read().items()

    def values(self) -> ValuesView[Any]:
        return self.read().values()

    def update(self, other: Any = (), /, **more: Any) -> None:
        """Set several keys in one version."""
        self._edit(
            {"op": "set", "key": _values.key(key), "value": _values.encode(value)}
            for key, value in dict(other, **more).items()
        )

    def clear(self) -> None:
        self._edit({"op": "del", "key": key} for key in self)

    def history(self, key: str | None = None, *, limit: int | None = None) -> list[dict[str, Any]]:
        """Return the records, or those of one key, oldest first."""
        return self._history(key=key, limit=limit)


class List(_State, MutableSequence[Any]):
    """JSON values or bytes in order. Each change is a version; the first append creates it."""

    _kind = "list"

    def read(self) -> list[Any]:
        """Return all of it, from one version."""
        return list(self._whole([]))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.read()[index]
        return self._get(index=operator.index(index))["value"]

    def __setitem__(self, index: Any, value: Any) -> None:
        if not isinstance(index, slice):
            self._edit([_put("set", operator.index(index), value)])
            return
        places, values = range(len(self))[index], list(value)
        if places.step == 1:
            inserts = (_put("insert", i, item) for i, item in enumerate(values, places.start))
            self._edit(itertools.chain(_deletes(places), inserts))
        else:
            self._edit(_put("set", i, item) for i, item in zip(places, values, strict=True))

    def __delitem__(self, index: Any) -> None:
        places = range(len(self))[index] if isinstance(index, slice) else [operator.index(index)]
        self._edit(_deletes(places))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.read())

    def __reversed__(self) -> Iterator[Any]:
        return iter(self.read()[::-1])

    def __eq__(self, other: object) -> bool:
        return self.read() == (other.read() if isinstance(other, List) else other)

    def insert(self, index: int, value: Any) -> None:
        self._edit([_put("insert", operator.index(index), value)])

    def append(self, value: Any) -> None:
        """Add an item. Concurrent appends never conflict."""
        self.extend([value])

    def extend(self, values: Iterable[Any]) -> None:
        """Add several items in one version."""
        self._edit(_put("append", None, value) for value in values)

    def clear(self) -> None:
        del self[:]

    def permute(self, order: Any) -> None:
        """Make item i the one that was at `order[i]`."""
        self._edit([{"op": "permute", "order": vector(order, "the order")}])

    def reverse(self) -> None:
        if count := len(self):
            self.permute(range(count)[::-1])

    def history(self, *, limit: int | None = None) -> list[dict[str, Any]]:
        """Return the records, oldest first."""
        return self._history(limit=limit)


def _put(op: str, index: int | None, value: Any) -> dict[str, Any]:
    return {"op": op, "index": index, "value": _values.encode(value)}


def _deletes(places: Iterable[int]) -> Iterator[dict[str, Any]]:
    return ({"op": "del", "index": i} for i in sorted(places, reverse=True))
