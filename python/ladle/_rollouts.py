"""Checking rollouts against a buffer's settings, and putting their values end to end."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._arrays import DTYPES, Given, NDArray, given, is_torch, vector
from ._errors import InvalidError
from ._replay_batch import Ragged
from ._replay_rows import Field, Layout


def rules_of(
    group: str | None,
    group_size: int,
    max_draws: int | None,
    later: str | Sequence[str],
    same_length: Sequence[str] | Sequence[Sequence[str]],
) -> dict[str, Any] | None:
    """Spell the rules for rollouts as the service does."""
    if max_draws is not None and max_draws < 1:
        raise InvalidError(f"max_draws must be at least 1, not {max_draws}")
    one_set = any(isinstance(names, str) for names in same_length)
    rules = {
        "group": group,
        "group_size": group_size,
        "max_draws": max_draws,
        "later": [later] if isinstance(later, str) else list(later),
        "same_length": [list(names) for names in ([same_length] if one_set else same_length)],
    }
    return {key: value for key, value in rules.items() if value} or None


def is_rollouts(spec: Mapping[str, Any]) -> bool:
    return spec["rollouts"] is not None or any(map(_is_ragged, spec["fields"]))


def _is_ragged(spec: Mapping[str, Any]) -> bool:
    return bool(spec["dtype"] == "str" or spec["shape"][:1] == [None])


@dataclass(slots=True)
class Rollouts:
    """Some rows' values. They share no memory with the caller's, so they can be sent again."""

    count: int = 0
    size: int = 0  # in bytes
    values: dict[str, Given] = field(default_factory=dict)
    offsets: dict[str, list[int]] = field(default_factory=dict)
    texts: dict[str, list[str]] = field(default_factory=dict)

    def request(self) -> dict[str, Any]:
        return {"rows": self.values, "offsets": self.offsets, "texts": self.texts}

    def arrays(self, priorities: NDArray | None) -> dict[str, Given]:
        """Return the arrays of a file that has these rows."""
        arrays, offsets = dict(self.values), dict(self.offsets)
        for name, texts in self.texts.items():
            encoded = [text.encode() for text in texts]
            arrays[name] = Given(np.frombuffer(b"".join(encoded), np.uint8), DTYPES["uint8"])
            offsets[name] = _offsets(encoded)
        for name, ends in offsets.items():
            arrays[f"{name}.offsets"] = Given(np.array(ends, np.int64), DTYPES["int64"])
        if priorities is not None:
            arrays["priority"] = Given(priorities, DTYPES["float64"])
        return arrays


class RolloutLayout:
    """The settings of a buffer of rollouts, as they were when its handle was made."""

    def __init__(self, name: str, spec: Mapping[str, Any]) -> None:
        self.name, self.names = name, [f["name"] for f in spec["fields"]]
        self.fixed = Layout(
            name, {**spec, "fields": [f for f in spec["fields"] if not _is_ragged(f)]}
        )
        self._fixed = {f.name: f for f in self.fixed.fields}
        # A ragged field's elements are checked as the rows of a field of one size are.
        self._ragged = {
            f["name"]: Field(f["name"], f["dtype"], f["shape"][1:])
            for f in spec["fields"]
            if f["shape"][:1] == [None]
        }
        self._required = set(self.names).difference((spec["rollouts"] or {}).get("later", ()))

    def rows(self, values: Mapping[str, Any], *, partly: bool = False) -> Rollouts:
        """Take one row or several. With `partly`, any field may be left out."""
        out, counts = Rollouts(), {}
        for name, value in values.items():
            if one := self._fixed.get(name):
                array = one.rows(value).astype(one.dtype.carrier)
                counts[name] = len(array)
            elif one := self._ragged.get(name):
                array, out.offsets[name] = _flat(one, value)
                counts[name] = len(out.offsets[name]) - 1
            elif name in self.names:
                out.texts[name] = texts = _texts(name, value)
                counts[name] = len(texts)
                out.size += sum(map(len, texts))
                continue
            else:
                known = ", ".join(self.names)
                raise InvalidError(f"{self.name!r} has no field {name!r}; it has {known}")
            out.values[name] = Given(array, one.dtype)
            out.size += array.nbytes
        if not partly and not self._required <= counts.keys():
            missing = next(n for n in self.names if n in self._required and n not in counts)
            raise InvalidError(f"the field {missing!r} is missing")

        # An empty list is one row without values, unless another field says that there is no row.
        if 0 in counts.values():
            for name in (name for name, ends in out.offsets.items() if ends == [0, 0]):
                out.offsets[name], counts[name] = [0], 0
        first, out.count = next(iter(counts.items()), ("", 0))
        for name, count in counts.items():
            if count != out.count:
                raise InvalidError(
                    f"the field {name!r} has {count} rows, but {first!r} has {out.count}"
                )
        return out


def _offsets(rows: Sequence[Any]) -> list[int]:
    return [*itertools.accumulate(map(len, rows), initial=0)]


def _flat(element: Field, value: Any) -> tuple[NDArray, list[int]]:
    """Return a copy of the values of one row or several, end to end, and their offsets."""
    carrier = element.dtype.carrier
    if isinstance(value, Ragged):
        offsets = vector(value.offsets, "the offsets").tolist()
        return _elements(element, value.values).astype(carrier), offsets
    if is_torch(value) and value.is_nested:
        value = value.unbind()
    if _depth(value) <= len(element.shape) + 1:
        row = _elements(element, value).astype(carrier)
        return row, [0, len(row)]
    rows = [_elements(element, row) for row in value]
    return np.concatenate([np.empty((0, *element.shape), carrier), *rows]), _offsets(rows)


def _depth(value: Any) -> int:
    """Count the dimensions of an array, or of lists of arrays that may differ in length."""
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object):
        rows = iter(value)
        first = next(rows, None)
        depth = _depth(first)
        # An empty row says nothing of the dimensions of its elements.
        if depth == 1 and len(first) == 0:  # type: ignore[arg-type]
            return 1 + max(map(_depth, rows), default=1)
        return 1 + depth
    return int(getattr(value, "ndim", 0))


def _elements(element: Field, row: Any) -> NDArray:
    if type(row) is not np.ndarray or row.dtype is not element.exact:
        row = element.converted(given(row, f"the field {element.name!r}"))
    if row.shape[1:] == element.shape and row.ndim:
        return row  # type: ignore[no-any-return]
    if row.shape == (0,):
        return np.empty((0, *element.shape), row.dtype)
    shape = ", ".join(["any", *map(str, element.shape)])
    raise InvalidError(
        f"the field {element.name!r} has the shape [{shape}] in each row, not {list(row.shape)}"
    )


def _texts(name: str, value: Any) -> list[str]:
    several = hasattr(value, "__iter__") and not isinstance(value, str | bytes)
    texts = list(value) if several else [value]
    for text in texts:
        if not isinstance(text, str):
            raise InvalidError(f"the field {name!r} is text, but was given {type(text).__name__}")
    return [str(text) for text in texts]
