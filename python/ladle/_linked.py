"""The dicts and lists within a stored value, which store that value again when they are changed.

They are real dicts and lists, so that `json` and the like take them. Their methods store at once.
But C code, such as `heapq`, changes them without calling a method. So each remembers its items, and
is compared with those when it is let go of, when its place is read again, and before anything that
takes in the whole file.
"""

from __future__ import annotations

import operator
import sys
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, SupportsIndex

from . import _values
from ._errors import Error, InvalidError
from ._transport import process

if TYPE_CHECKING:
    from ._transport.pool import Pool


class _Place:
    """The containers that were read from one key or index of an object, by their ids."""

    def __init__(self, name: str, values: LinkedValues) -> None:
        self.name, self.values = name, values
        self.containers: dict[int, weakref.ref[Linked]] = {}


class _Root:
    """A whole value, as plain containers and as it was last stored.

    It refers to no linked container, so that one is finalized as soon as its user lets go of it.
    """

    def __init__(self, place: _Place, store: Callable[[str, str], None], text: str) -> None:
        self.place, self.store, self.text = place, store, text
        self.plain: Any = None
        self.changing = 0  # how many methods are under way


class Linked:
    _root: _Root
    _plain: Any  # its counterpart within the root's plain value
    _stored: Any  # a shallow copy from when it was last stored

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """A copy or a pickle is a plain value."""
        plain = unlink(self)
        return type(plain), (plain,)

    def __del__(self) -> None:
        root = self.__dict__.get("_root")
        if root is not None and not sys.is_finalizing():
            root.place.containers.pop(id(self), None)
            _store_if_changed(self)


def _is_changed(container: Any) -> bool:
    stored = container._stored
    if len(container) != len(stored) or not all(map(operator.is_, container, stored)):
        return True
    return isinstance(stored, dict) and not all(
        map(operator.is_, container.values(), stored.values())
    )


def _store_if_changed(container: Any) -> None:
    """Store a change that no method has made. The thread's next call raises any failure."""
    root = container._root
    try:
        if not root.changing and _is_changed(container):
            _change(container, lambda: None)
    except (Error, TypeError) as cause:
        error = cause if isinstance(cause, Error) else InvalidError(str(cause))
        root.place.values.pool.losses.add_own(root.place.name, error)


def _change(container: Any, make: Callable[[], Any]) -> Any:
    """Make a change and store it, or else take it back."""
    root, before = container._root, container._stored
    root.changing += 1
    try:
        result = make()
        for item in container.values() if isinstance(container, dict) else container:
            if isinstance(item, dict | list) and getattr(item, "_root", None) is not root:
                _values.encode(item)  # which refuses one that contains itself
        _refill(container, container)
        if (text := _values.encode(root.plain)) != root.text:
            root.store(root.text, text)
            root.text = text
    except BaseException:
        _refill(container, before)
        raise
    finally:
        root.changing -= 1
    return result


def _storing(kind: type, name: str) -> Callable[..., Any]:
    def change(self: Any, *args: Any, **more: Any) -> Any:
        result = _change(self, lambda: getattr(kind, name)(self, *args, **more))
        # What setdefault has put in is linked by now.
        return self[args[0]] if name == "setdefault" else result

    return change


def _refill(container: Any, items: Any) -> None:
    """Give a container some items, which are linked to its root, without storing anything."""
    root = container._root
    if isinstance(items, dict):
        container._stored = linked = {key: _attach(item, root) for key, item in items.items()}
        dict.clear(container)
        dict.update(container, linked)
        container._plain.clear()
        container._plain.update({key: _plain_of(item) for key, item in linked.items()})
    else:
        container._stored = [_attach(item, root) for item in items]
        list.__setitem__(container, slice(None), container._stored)
        container._plain[:] = map(_plain_of, container._stored)


def _plain_of(item: Any) -> Any:
    return item._plain if isinstance(item, Linked) else item


class LinkedDict(Linked, dict[str, Any]):
    """A dict within a stored value."""


class LinkedList(Linked, list[Any]):
    """A list within a stored value."""


for _name in "__setitem__", "__delitem__", "clear", "pop":
    setattr(LinkedDict, _name, _storing(dict, _name))
    setattr(LinkedList, _name, _storing(list, _name))
for _name in "__ior__", "popitem", "setdefault", "update":
    setattr(LinkedDict, _name, _storing(dict, _name))
for _name in "__iadd__", "__imul__", "append", "extend", "insert", "remove", "reverse", "sort":
    setattr(LinkedList, _name, _storing(list, _name))


def _attach(value: Any, root: _Root) -> Any:
    if not isinstance(value, dict | list) or getattr(value, "_root", None) is root:
        return value
    linked = LinkedDict() if isinstance(value, dict) else LinkedList()
    linked._plain = {} if isinstance(value, dict) else []
    linked._stored, linked._root = linked._plain.copy(), root
    _refill(linked, value)
    root.place.containers[id(linked)] = weakref.ref(linked)
    return linked


class LinkedValues:
    """Those of one file that this process still has."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.places: weakref.WeakValueDictionary[tuple[str, str | int], _Place]
        self.places = weakref.WeakValueDictionary()
        process.watch(self)

    def link(
        self, value: Any, name: str, where: str | int, store: Callable[[str, str], None]
    ) -> Any:
        """Return a dict or a list that calls `store` with its old and new JSON at each change."""
        place = self.places.setdefault((name, where), _Place(name, self))
        root = _Root(place, store, _values.encode(value))
        linked = _attach(value, root)
        root.plain = linked._plain
        return linked

    def store(self, name: str | None = None, where: str | int | None = None) -> None:
        """Store the changes that no method has made: all, an object's, or those of one place."""
        if name is None or where is None:
            places = [place for place in process.alive(self.places) if name in (None, place.name)]
        else:
            places = [place] if (place := self.places.get((name, where))) else []
        for place in places:
            for reference in list(place.containers.values()):
                if (container := reference()) is not None:
                    _store_if_changed(container)

    def at_exit(self) -> None:
        self.store()
        self.pool.losses.print_unreported()


def unlink(value: Any) -> Any:
    """Return a plain copy."""
    if isinstance(value, dict):
        return {key: unlink(item) for key, item in value.items()}
    return [unlink(item) for item in value] if isinstance(value, list) else value
