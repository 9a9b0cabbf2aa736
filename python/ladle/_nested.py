"""Nested state, such as an optimizer's, as plain values and a flat group of arrays."""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np

from ._arrays import DType, Given, NDArray, given, is_torch, to_numpy, to_torch
from ._errors import FormatError
from ._linked import Linked

Bits = tuple[NDArray, DType]


def flatten(value: Any, what: str) -> tuple[Any, dict[str, Given]]:
    """Return a value's outline and its arrays, which are named by their paths.

    In the outline anything but a plain value is a list that starts with its sort.
    """
    arrays: dict[str, Given] = {}
    return _outline(value, "", what, arrays), arrays


def _outline(value: Any, path: str, what: str, arrays: dict[str, Given]) -> Any:
    def within(key: object, item: Any) -> Any:
        return _outline(item, f"{path}.{key}" if path else str(key), what, arrays)

    if is_torch(value) or isinstance(value, np.ndarray | np.generic):
        name = path or "value"
        while name in arrays or name == "__metadata__":
            name += "'"
        arrays[name] = given(value, f"{what}: {name}")
        sort = "numpy" if isinstance(value, np.ndarray) else "number"
        return ["torch" if is_torch(value) else sort, name]
    if isinstance(value, int) and not -(1 << 63) <= value < 1 << 64:
        return ["int", hex(value)]
    if value is None or isinstance(value, str | bytes | int | float):
        return value
    if path and (isinstance(value, defaultdict) or hasattr(value, "_fields")):
        raise TypeError(f"{what}: {path} would not come back as a {type(value).__name__}")
    if isinstance(value, deque):
        return ["deque", [within(i, item) for i, item in enumerate(value)], value.maxlen]
    if isinstance(value, Mapping):
        pairs = [
            [_outline(key, path, what, arrays), within(key, item)] for key, item in value.items()
        ]
        if hasattr(value, "_metadata"):  # the versions of a module's layers
            return ["module", pairs, _outline(value._metadata, path, what, arrays)]
        if isinstance(value, OrderedDict):
            return ["ordered", pairs]
        return ["counter" if isinstance(value, Counter) else "dict", pairs]
    for kind in list, tuple, set:
        if isinstance(value, kind):
            return [kind.__name__, [within(i, item) for i, item in enumerate(value)]]
    raise TypeError(f"{what}: {path or 'it'} is a {type(value).__name__}, which cannot be saved")


def rebuild(outline: Any, arrays: Mapping[str, Bits]) -> Any:
    """Undo `flatten`. It runs nothing that the file names."""
    if not isinstance(outline, list):
        return outline
    sort, content, *rest = outline
    match sort:
        case "torch":
            return to_torch(*arrays[content])
        case "numpy":
            return to_numpy(*arrays[content])
        case "number":
            return to_numpy(*arrays[content])[()]
        case "deque":
            return deque((rebuild(item, arrays) for item in content), rest[0])
        case "int":
            return int(content, 16)
        case "list" | "tuple" | "set":
            kind = {"list": list, "tuple": tuple, "set": set}[sort]
            return kind(rebuild(item, arrays) for item in content)
        case "dict" | "counter" | "ordered" | "module":
            items = {rebuild(key, arrays): rebuild(item, arrays) for key, item in content}
            if sort != "module":
                return {"dict": dict, "counter": Counter, "ordered": OrderedDict}[sort](items)
            module = OrderedDict(items)
            module._metadata = rebuild(rest[0], arrays)  # type: ignore[attr-defined]
            return module
    raise FormatError(f"the checkpoint has a value of the unknown sort {sort!r}")


def retype(value: Any, live: Any) -> Any:
    """Give a rebuilt value the types of the one that it replaces, where the outline lacks them."""
    if isinstance(live, Enum) and isinstance(value, str | int) and isinstance(live, type(value)):
        return type(live)(value)
    if isinstance(value, dict) and isinstance(live, dict):
        value = _refilled(value, {key: retype(item, live.get(key)) for key, item in value.items()})
    elif type(value) is list and isinstance(live, list):
        value[: len(live)] = [retype(item, old) for item, old in zip(value, live, strict=False)]
    else:
        return value
    # A subclass may take any arguments, so the live one is refilled rather than made again.
    is_subclass = isinstance(live, type(value)) and type(live) is not type(value)
    return _refilled(live, value) if is_subclass and not isinstance(live, Linked) else value


def _refilled(container: Any, items: Any) -> Any:
    container.clear()
    if isinstance(container, dict):
        container.update(items)
    else:
        container.extend(items)
    return container
