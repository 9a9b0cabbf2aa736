"""Checking rollouts against a buffer's settings, and putting their values end to end."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import DTYPES, Given, NDArray, given, is_torch
from ._errors import InvalidError
from ._replay_batch import Ragged
from ._replay_rows import Field, Layout

_MAX_ROW_BYTES = 64 << 20
_NUMBERS = {
    name: struct.Struct(code)
    for name, code in {"int32": "<i", "int64": "<q", "float32": "<f", "float64": "<d"}.items()
}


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
    """The bytes of some rows, which are copies, so that they can be sent later and again."""

    count: int
    size: int
    # A ragged field has each row's bytes, and another has one item for all its rows.
    parts: dict[str, list[bytes]]
    priorities: NDArray | None = None


class RolloutLayout:
    """The settings of a buffer of rollouts, as they were when its handle was made."""

    def __init__(self, name: str, spec: Mapping[str, Any]) -> None:
        fields, rules = spec["fields"], spec["rollouts"] or {}
        self.name, self.names = name, [f["name"] for f in fields]
        self.fixed = Layout(name, {**spec, "fields": [f for f in fields if not _is_ragged(f)]})
        self.has_later = "later" in rules
        self._fixed = {f.name: f for f in self.fixed.fields}
        # A ragged field's elements are checked as the rows of a field of one size are.
        self._ragged = {
            f["name"]: Field(f["name"], f["dtype"].replace("str", "uint8"), f["shape"][1:])
            for f in fields
            if _is_ragged(f)
        }
        self._texts = {f["name"] for f in fields if f["dtype"] == "str"}
        self._required = set(self.names).difference(rules.get("later", ()))
        self._same_length: list[list[str]] = rules.get("same_length", [])
        # What a row's ragged values may take. Each also has 12 bytes in the row.
        self._room = _MAX_ROW_BYTES - self.fixed.row_bytes - 12 * len(self._ragged)
        self._grouped = "group" in rules

    def rows(self, values: Mapping[str, Any], *, partly: bool = False) -> Rollouts:
        """Take one row or several. With `partly`, any field may be left out."""
        parts, counts, size = {}, {}, 0
        for name, value in values.items():
            if one := self._fixed.get(name):
                data = _fixed_bytes(one, value)
                parts[name], counts[name] = [data], len(data) // one.size
                size += len(data)
            elif one := self._ragged.get(name):
                rows = (
                    _text_bytes(name, value) if name in self._texts else _ragged_bytes(one, value)
                )
                parts[name], counts[name] = rows, len(rows)
                size += sum(map(len, rows))
            else:
                known = ", ".join(self.names)
                raise InvalidError(f"{self.name!r} has no field {name!r}; it has {known}")
        if not (partly or self._required <= counts.keys()):
            missing = next(n for n in self.names if n in self._required and n not in counts)
            raise InvalidError(f"the field {missing!r} is missing")
        distinct = set(counts.values())
        rollouts = Rollouts(distinct.pop() if distinct else 0, size, parts)
        if distinct:
            self._settle_count(rollouts, counts)
        if self._same_length or size > self._room:
            self._check_lengths(rollouts)
        return rollouts

    def _settle_count(self, rollouts: Rollouts, counts: dict[str, int]) -> None:
        """Refuse fields with different numbers of rows. An empty list may stand for no row."""
        if 0 in counts.values():
            for name in [name for name, rows in rollouts.parts.items() if rows == [b""]]:
                rollouts.parts[name], counts[name] = [], 0
        first, rollouts.count = next(iter(counts.items()))
        for name, count in counts.items():
            if count != rollouts.count:
                raise InvalidError(
                    f"the field {name!r} has {count} rows, but {first!r} has {rollouts.count}"
                )

    def _check_lengths(self, rollouts: Rollouts) -> None:
        """Refuse here what the service would, since a buffered add reaches it only later."""
        ragged = {name: rows for name, rows in rollouts.parts.items() if name in self._ragged}
        for names in self._same_length:
            first, expected = "", []
            for name in filter(ragged.__contains__, names):
                lengths = [len(row) // self._ragged[name].size for row in ragged[name]]
                if not first:
                    first, expected = name, lengths
                elif lengths != expected:
                    i = next(i for i, length in enumerate(lengths) if length != expected[i])
                    raise InvalidError(
                        f'in row {i}, "{first}" has the length {expected[i]} and "{name}" has'
                        f" {lengths[i]}, but they must be equally long"
                    )
        if rollouts.size <= self._room:
            return
        for i, row in enumerate(zip(*ragged.values(), strict=True)):
            if sum(map(len, row)) > self._room:
                raise InvalidError(f"row {i} passes the limit of {_MAX_ROW_BYTES >> 20} MiB")

    def request(self, items: Sequence[Rollouts]) -> dict[str, Any]:
        """Put the rows of some calls, which have the same fields, end to end."""
        arrays, offsets = {}, {}
        for name in items[0].parts:
            parts = [part for item in items for part in item.parts[name]]
            one = self._fixed.get(name) or self._ragged[name]
            values = np.frombuffer(b"".join(parts), one.dtype.carrier)
            arrays[name] = Given(values.reshape(-1, *one.shape), one.dtype)
            if name in self._ragged:
                ends = itertools.accumulate(map(len, parts), initial=0)
                offsets[name] = [end // one.size for end in ends]
        return {"name": self.name, "rows": arrays, "offsets": offsets}

    def add_request(self, items: Sequence[Rollouts]) -> dict[str, Any]:
        args = self.request(items)
        if priorities := [item.priorities for item in items if item.priorities is not None]:
            args["priorities"] = np.concatenate(priorities)
        if self._grouped and len(items) > 1:
            args["ends"] = [*itertools.accumulate(item.count for item in items)]
        return args

    def spell_adds(self, items: list[Rollouts]) -> tuple[str, dict[str, Any]]:
        return "replay/add", self.add_request(items) | {"buffered": True}

    def arrays(self, rollouts: Rollouts) -> dict[str, Given]:
        """Return the arrays of a file that has some rows."""
        args = self.request([rollouts])
        arrays: dict[str, Given] = args["rows"]
        for name, offsets in args["offsets"].items():
            arrays[f"{name}.offsets"] = Given(np.array(offsets, np.int64), DTYPES["int64"])
        if rollouts.priorities is not None:
            arrays["priority"] = Given(rollouts.priorities, DTYPES["float64"])
        return arrays


def _fixed_bytes(field: Field, value: Any) -> bytes:
    if type(value) is np.ndarray and value.dtype is field.exact and value.shape[1:] == field.shape:
        return value.tobytes()
    if type(value) in (int, float) and field.shape == () and field.dtype.name in _NUMBERS:
        try:
            return _NUMBERS[field.dtype.name].pack(value)
        except (struct.error, OverflowError):  # the general way converts it, or says what is wrong
            pass
    return field.rows(value).astype(field.dtype.carrier, copy=False).tobytes()


def _ragged_bytes(element: Field, value: Any) -> list[bytes]:
    """Return the bytes of each of one row or several."""
    exact = element.exact if element.shape == () else None  # what needs no checks as a vector
    if type(value) is np.ndarray and value.dtype is exact and value.ndim == 1:
        return [value.tobytes()]
    if is_torch(value) and value.is_nested:
        value = value.unbind()
    if not isinstance(value, Ragged) and _depth(value) <= len(element.shape) + 1:
        return [_row_bytes(element, value)]
    return [
        row.tobytes()
        if type(row) is np.ndarray and row.dtype is exact and row.ndim == 1
        else _row_bytes(element, row)
        for row in value
    ]


def _depth(value: Any) -> int:
    """Count the dimensions of an array, or of lists of arrays that may differ in length."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value.ndim
    if isinstance(value, list | tuple | np.ndarray):
        rows = iter(value)
        first = next(rows, None)
        depth = _depth(first)
        # An empty row says nothing of the dimensions of its elements.
        if depth == 1 and len(first) == 0:  # type: ignore[arg-type]
            return 1 + max(map(_depth, rows), default=1)
        return 1 + depth
    return int(getattr(value, "ndim", 0))


def _row_bytes(element: Field, row: Any) -> bytes:
    row = element.converted(given(row, f"the field {element.name!r}"))
    if (row.shape[1:] == element.shape and row.ndim) or row.shape == (0,):
        return bytes(row.astype(element.dtype.carrier, copy=False).tobytes())
    shape = ", ".join(["any", *map(str, element.shape)])
    raise InvalidError(
        f"the field {element.name!r} has the shape [{shape}] in each row, not {list(row.shape)}"
    )


def _text_bytes(name: str, value: Any) -> list[bytes]:
    several = hasattr(value, "__iter__") and not isinstance(value, str | bytes)
    texts = list(value) if several else [value]
    for text in texts:
        if not isinstance(text, str):
            raise InvalidError(f"the field {name!r} is text, but was given {type(text).__name__}")
    try:
        return [text.encode() for text in texts]
    except UnicodeEncodeError as cause:
        raise InvalidError(f"the field {name!r} is not valid text: {cause}") from None
