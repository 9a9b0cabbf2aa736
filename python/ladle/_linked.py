"""The dicts and lists within a stored value, which store that value again when they are changed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, SupportsIndex

from . import _values


class _Root:
    """A whole value, as it is in memory and as it was last stored."""

    def __init__(self, store: Callable[[str, str], None], text: str) -> None:
        self.store, self.text = store, text
        self.value: Any = None


class _Linked:
    _root: _Root

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """A copy or a pickle is a plain value."""
        plain = unlink(self)
        return type(plain), (plain,)


def _storing(kind: type, name: str) -> Callable[..., Any]:
    def change(self: Any, *args: Any, **more: Any) -> Any:
        root, before = self._root, kind(self)
        try:
            result = getattr(kind, name)(self, *args, **more)
            if (text := _values.encode(root.value)) != root.text:
                root.store(root.text, text)
                root.text = text
        except BaseException:
            _refill(self, before)
            raise
        _refill(self, self)
        # What setdefault has put in is linked by now.
        return self[args[0]] if name == "setdefault" else result

    return change


def _refill(container: Any, items: Any) -> None:
    """Give a container some items, which are linked to its root, without storing anything."""
    root = container._root
    if isinstance(container, dict):
        linked = {key: _attach(item, root) for key, item in items.items()}
        dict.clear(container)
        dict.update(container, linked)
    else:
        list.__setitem__(container, slice(None), [_attach(item, root) for item in items])


class LinkedDict(_Linked, dict[str, Any]):
    """A dict within a stored value."""


class LinkedList(_Linked, list[Any]):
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
    linked._root = root
    _refill(linked, value)
    return linked


def link(value: Any, store: Callable[[str, str], None]) -> Any:
    """Return a dict or a list that calls `store` with its old and its new JSON at each change."""
    root = _Root(store, _values.encode(value))
    root.value = _attach(value, root)
    return root.value


def unlink(value: Any) -> Any:
    """Return a plain copy."""
    if isinstance(value, dict):
        return {key: unlink(item) for key, item in value.items()}
    return [unlink(item) for item in value] if isinstance(value, list) else value
