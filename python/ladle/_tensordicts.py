"""A tensordict as the flat fields of a replay buffer, and back."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

import torch
from tensordict import TensorDict, is_tensor_collection, unravel_key
from tensordict.utils import is_non_tensor

from ._errors import InvalidError

# A field's name is the keys of its path, joined by dots. A tensordict with N batch dimensions more
# than its parent has "[N]" after its key, and items with N of their own start with that alone:
# "next.agents[1].reward", "[1].obs". Characters that would be ambiguous or refused are %-escaped.
_ESCAPED = re.compile(r"[%.\[\x00-\x1f\x7f-\x9f]|^(?:p(?=riority$)|i(?=ds$))")
_STEP = re.compile(r"(.*?)(?:\[(\d+)\])?")
# No escaped key starts like this. Such fields are the adapter's own, and are in no tensordict.
OWN = "%%"


def field_name(key: str | tuple[str, ...]) -> str:
    """Return the field of a key whose tensordicts all have one batch dimension."""
    key = unravel_key(key)
    return ".".join(map(_escaped, [key] if isinstance(key, str) else key))


def _escaped(key: str) -> str:
    return _ESCAPED.sub(lambda c: "%" + c[0].encode().hex("%").upper(), key)


def to_fields(data: Any) -> dict[str, Any]:
    return dict(_leaves(data, f"[{data.ndim - 1}]." if data.ndim > 1 else ""))


def _leaves(data: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if not key:
            raise InvalidError("a key of the tensordict is empty")
        name = prefix + _escaped(key)
        if isinstance(value, torch.Tensor) and not value.is_nested:
            yield name, value
        elif is_tensor_collection(value) and not is_non_tensor(value):
            more = value.ndim - data.ndim
            yield from _leaves(value, f"{name}[{more}]." if more else f"{name}.")
        else:
            raise InvalidError(f"{name!r} is not a plain tensor; exclude it before adding")


def from_fields(fields: Mapping[str, Any]) -> Any:
    root = None
    for name, value in fields.items():
        if name.startswith(OWN):
            continue
        *path, leaf = name.split(".")
        steps = [(m[1], int(m[2] or 0)) for step in path if (m := _STEP.fullmatch(step))]
        own = steps.pop(0)[1] if steps and not steps[0][0] else 0
        if root is None:
            root = TensorDict(batch_size=value.shape[: 1 + own], device="cpu")
        node = root
        for key, more in steps:
            if node.get(key := unquote(key), None) is None:
                node.set(key, TensorDict(batch_size=value.shape[: node.ndim + more], device="cpu"))
            node = node.get(key)
        node.set(unquote(leaf), value)
    return root
