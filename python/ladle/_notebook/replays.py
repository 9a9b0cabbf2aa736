"""The views of a replay buffer and of a batch from one."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from .._errors import NotFoundError
from .handles import Parts, stored
from .markup import COLOURS, MAX_ROWS, Content, card, code, count, picture, table, tag
from .values import brief, dtype_and_shape, first_values

if TYPE_CHECKING:
    from .._replay import Replay
    from .._replay_batch import ReplayBatch

_MAX_VALUES = 1 << 16  # a field with more in each row is not read


@stored
def replay_view(buffer: Replay) -> Parts:
    about = buffer._ask("replay/describe", name=buffer.name)
    size, capacity = about["size"], about["capacity"]
    facts = [
        f"{size:,} of {count(capacity, 'row')}",
        f"{about['added']:,} ever added",
        f"alpha {about['alpha']:g}",
        "episodes" if about["episodes"] is not None else None,
    ]
    bar = picture(
        f"{size / capacity:.0%} full",
        240,
        8,
        tag("rect", width=240, height=8, fill="#888", fill_opacity=0.3),
        tag("rect", width=240 * size / capacity, height=8, fill=COLOURS[0]),
    )
    newest = _newest_row(buffer, about)
    rows = (
        [
            code(field["name"]),
            f"{field['dtype']} {field['shape']}".replace("None", "any").replace("str []", "text"),
            code(first_values(newest[field["name"]])) if field["name"] in newest else None,
        ]
        for field in about["fields"]
    )
    head = ["field", "dtype and shape", "newest row" if newest else None]
    return facts, [tag("div", bar), table(head, rows, len(about["fields"]))]


def _newest_row(buffer: Replay, about: dict[str, Any]) -> dict[str, Any]:
    """Read the fields that are sure to be small and filled in. This is no draw."""
    later = (about["rollouts"] or {}).get("later", ())
    names = [
        field["name"]
        for field in about["fields"][:MAX_ROWS]
        if field["dtype"] != "str" and field["name"] not in later and None not in field["shape"]
        if math.prod(field["shape"]) <= _MAX_VALUES
    ]
    if not (names and about["size"]):
        return {}
    try:
        reply = buffer._read(
            "replay/get", name=buffer.name, index=[about["size"] - 1], fields=names
        )
    except NotFoundError:  # rows have retired meanwhile
        return {}
    return dict(reply["fields"])


def batch_view(batch: ReplayBatch) -> str:
    entries = [*_entries(batch)]
    rows = ([code(label), *_described(value)] for label, value in entries)
    facts = [
        count(len(batch.ids), "item"),
        None if batch.weight is None else f"seed {batch.seed}",
        None if batch.version is None else f"version {batch.version}",
    ]
    head = ["", "dtype and shape", "first values"]
    return card("ReplayBatch", None, facts, table(head, rows, len(entries)))


def _entries(batch: ReplayBatch) -> Iterator[tuple[str, Any]]:
    """Yield each array of a batch, with the Python that reaches it."""
    for field in fields(batch):
        value, label = getattr(batch, field.name), f".{field.name}"
        if isinstance(value, dict):
            prefix = "" if value is batch.fields else label
            yield from ((f"{prefix}[{key!r}]", one) for key, one in value.items())
        elif hasattr(value, "shape"):
            yield label, value


def _described(value: Any) -> list[Content]:
    if hasattr(value, "shape"):
        return [dtype_and_shape(value), code(first_values(value))]
    if hasattr(value, "offsets"):
        kind = f"{count(len(value), 'ragged row')}, {dtype_and_shape(value.values)} in all"
        return [kind, code(first_values(value.values))]
    return [count(len(value), "text") if isinstance(value, list) else None, code(brief(value))]
