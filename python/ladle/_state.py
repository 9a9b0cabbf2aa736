"""Dicts and lists that record their changes."""

from __future__ import annotations

import contextlib
import functools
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

from . import _notebook, _values
from ._arrays import vector
from ._errors import ConflictError, NotFoundError, ReadOnlyError
from ._linked import unlink
from ._scope import Handle, Live, Object, version_of


class _State(Object):
    _kind: ClassVar[str]
    _unit: ClassVar[str]  # what its length counts

    def __init__(self, parent: Handle, name: str, *, buffered: bool = False) -> None:
        super().__init__(parent, name)
        self.buffered = buffered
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
        self._store_edited(edits)
        reply = self._write(f"{self._kind}/edit", name=self.name, edits=edits, message=message)
        return version_of(reply)

    def _add(self, edits: Iterable[dict[str, Any]]) -> None:
        """Make edits that read nothing and that the content cannot refuse, and so can wait."""
        if not (self.buffered and self._revision is None and isinstance(self._scope, Live)):
            self._edit(edits)
        elif edits := list(edits):
            size = sum([len(edit["value"]) for edit in edits])
            client = self._scope.client(True)
            if client.values.places:
                self._store_edited(edits)
            client.metrics.put(self.name, self._kind, self._spell, edits, size)

    def _spell(self, items: list[Any]) -> tuple[str, dict[str, Any]]:
        return f"{self._kind}/edit", {"name": self.name, "edits": [*itertools.chain(*items)]}

    def _linked(self, place: dict[str, Any], value: Any) -> Any:
        """Return a value of the key or the index in `place`, whose changes are stored."""
        if not isinstance(value, dict | list):
            return value
        values, (where,) = self._scope.live.client().values, place.values()
        return values.link(value, self.name, where, functools.partial(self._replace, place))

    def _store_linked(self, where: str | int | None = None) -> None:
        """Store what C code has changed in the values that were read from one place, or any."""
        self._scope.live.client().values.store(self.name, where)

    def _store_edited(self, edits: list[dict[str, Any]]) -> None:
        """Store those changes before edits that would put them out of date."""
        for key in {edit.get("key") for edit in edits if edit["op"] != "append"}:
            self._store_linked(key)

    def _replace(self, place: dict[str, Any], old: str, new: str) -> None:
        """Store a value that was changed in place, if the one that was read is still there."""
        while self._revision is None:
            reply = self._get(**place)
            if _values.encode(reply["value"]) != old:
                raise ConflictError(
                    f"the value of {self.name!r} at {next(iter(place.values()))!r} has changed"
                    " since it was read; read it again, or change a copy"
                )
            since = reply["version"] if isinstance(self._scope, Live) else None
            edits = [{"op": "set", "value": new, **place}]
            with contextlib.suppress(ConflictError):  # another key or item has changed
                self._write(
                    f"{self._kind}/edit", name=self.name, edits=edits, unchanged_since=since
                )
                return
        raise ReadOnlyError(f"revision {self._revision} of {self.name!r} cannot be changed")

    def __len__(self) -> int:
        return int(self._whole(0, length=True))

    def _sizes(self) -> str:
        revision = "" if self._revision is None else f" at revision {self._revision}"
        return f" with {_notebook.count(len(self), self._unit)}{revision}"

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

    A change within a value, such as `d["a"].append(1)`, is stored too; `read` gives plain copies.
    Tuples and arrays come back as lists. A `buffered` handle gathers sets for up to a second.
    """

    _kind, _unit = "dict", "key"

    def _repr_html_(self) -> str:
        return _notebook.dict_view(self)

    def read(self) -> dict[str, Any]:
        """Return all of it, from one version."""
        self._store_linked()
        return dict(self._whole({}))

    def __getitem__(self, key: str) -> Any:
        self._store_linked(_values.key(key))
        return self._linked({"key": key}, self._get(key=key)["value"])

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key: str, *default: Any) -> Any:
        return unlink(super().pop(key, *default))

    def popitem(self) -> tuple[str, Any]:
        key, value = super().popitem()
        return key, unlink(value)

    def _read_linked(self) -> dict[str, Any]:
        return {key: self._linked({"key": key}, value) for key, value in self.read().items()}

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
        return self._read_linked().items()

    def values(self) -> ValuesView[Any]:
        return self._read_linked().values()

    def update(self, other: Any = (), /, **more: Any) -> None:
        """Set several keys in one version."""
        self._add(
            {"op": "set", "key": _values.key(key), "value": _values.encode(value)}
            for key, value in dict(other, **more).items()
        )

    def clear(self) -> None:
        self._edit({"op": "del", "key": key} for key in self)

    def history(self, key: str | None = None, *, limit: int | None = None) -> list[dict[str, Any]]:
        """Return the records, or those of one key, oldest first."""
        return self._history(key=key, limit=limit)


class List(_State, MutableSequence[Any]):
    """JSON values or bytes in order. Each change is a version; the first append creates it.

    A change within an item is stored too. A `buffered` handle gathers appends for up to a second.
    """

    _kind, _unit = "list", "item"

    def _repr_html_(self) -> str:
        return _notebook.list_view(self)

    def read(self) -> list[Any]:
        """Return all of it, from one version."""
        self._store_linked()
        return list(self._whole([]))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [*self.__iter__()][index]
        place = operator.index(index)
        self._store_linked(place if place >= 0 else None)
        value = self._get(index=place)["value"]
        if place < 0 and isinstance(value, dict | list):  # it must still be found after an append
            place += len(self)
        return self._linked({"index": place}, value)

    def pop(self, index: int = -1) -> Any:
        return unlink(super().pop(index))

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
        return (self._linked({"index": i}, item) for i, item in enumerate(self.read()))

    def __reversed__(self) -> Iterator[Any]:
        return iter([*self.__iter__()][::-1])

    def __eq__(self, other: object) -> bool:
        return self.read() == (other.read() if isinstance(other, List) else other)

    def insert(self, index: int, value: Any) -> None:
        self._edit([_put("insert", operator.index(index), value)])

    def append(self, value: Any) -> None:
        """Add an item. Concurrent appends never conflict."""
        self.extend([value])

    def extend(self, values: Iterable[Any]) -> None:
        """Add several items in one version."""
        self._add(_put("append", None, value) for value in values)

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
