"""The views of a dict and of a list, with curves for their numbers."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._errors import NotFoundError
from .handles import Parts, stored
from .markup import COLOURS, Content, code, count, note, picture, table, tag
from .values import brief

if TYPE_CHECKING:
    from .._state import Dict, List

_POINTS = 200  # of a curve
_CURVES = 6  # of a list of dicts
_ENDS = 3  # how many items are shown from each end of a list
_WHOLE_KEYS = 200  # a dict with more is shown by its last changes
_SECONDS = 0.5  # for reading the points of a list
_EMPTY = "empty, or not in the file"

_Points = Sequence[tuple[int, Any]]


@stored
def list_view(items: List) -> Parts:
    try:
        about = items._get(length=True)
    except NotFoundError:
        return [_EMPTY], None
    length = about["value"]
    ends = sorted({*range(length)[:_ENDS], *range(length)[-_ENDS:]})
    known = {index: items._get(index=index)["value"] for index in ends}
    rows: list[list[Content]] = [[f"{i:,}", code(brief(known[i]), 120)] for i in ends]
    if length > len(ends):
        rows.insert(_ENDS, ["…", None])
    curves = _list_curves(items, length, known) if length > 1 else None
    facts: list[str | None] = [count(length, "item"), f"revision {about['revision']}"]
    return facts, [curves, table(["index", "item"], rows, right="r")]


def _list_curves(items: List, length: int, known: dict[int, Any]) -> Content:
    """Draw a list of numbers, or the numbers in a list of dicts, going by its last item."""
    last = known[length - 1]
    numeric = (key for key in last if _is_number(last[key])) if isinstance(last, dict) else ()
    if not ((keys := [*itertools.islice(numeric, _CURVES)]) or _is_number(last)):
        return None
    points = _spread(items, length, known)
    rows = [
        [code(key), *_curve([(i, one.get(key)) for i, one in points if isinstance(one, dict)])]
        for key in keys
    ]
    head = ["by index", "least", "most"]
    drawn = table(["key", *head], rows, right="llrr") or table(head, [_curve(points)], right="lrr")
    if len(points) == length:
        return drawn
    return [drawn, note(f"These are from {len(points)} of the {length:,} items, spread evenly.")]


def _spread(items: List, length: int, known: dict[int, Any]) -> _Points:
    """Read items from all over a list, coarsely first, so that there is a curve when time is up."""
    size = min(length, _POINTS)
    places = [i * (length - 1) // (size - 1) for i in range(size)]
    points, deadline = {length - 1: known[length - 1]}, time.monotonic() + _SECONDS
    for i in sorted(range(size), key=lambda i: f"{i:08b}"[::-1]):
        if time.monotonic() > deadline:
            break
        points[places[i]] = items._get(index=places[i])["value"]
    return sorted(points.items())


@stored
def dict_view(entries: Dict) -> Parts:
    try:
        about = entries._get(length=True)
    except NotFoundError:
        return [_EMPTY], None
    length = about["value"]
    facts: list[str | None] = [count(length, "key"), f"revision {about['revision']}"]
    if length > _WHOLE_KEYS:
        return facts, _last_changes(entries)
    content, changes = entries._get()["value"], dict[str, list[tuple[int, Any]]]()
    records = entries._history(limit=_POINTS) if any(map(_is_number, content.values())) else []
    for record in records:
        if "target" in record:  # a rollback, which may have undone the changes before it
            changes.clear()
        elif "value" in record:
            changes.setdefault(record["key"], []).append((record["revision"], record["value"]))
    drawn = {
        key: points
        for key, points in changes.items()
        if len(points) > 1 and _is_number(content.get(key))
    }
    rows = (
        [code(key), code(brief(value), 120), *(_curve(drawn.get(key, ())) if drawn else ())]
        for key, value in content.items()
    )
    head = ["key", "value", *(["by revision", "least", "most"] if drawn else [])]
    partial = drawn and about["revision"] > len(records)
    reach = note(f"The curves are from the last {len(records)} changes.") if partial else None
    return facts, [table(head, rows, length, "lllrr"), reach]


def _last_changes(entries: Dict) -> Content:
    rows = (
        [
            str(record["revision"]),
            record["op"].lower(),
            code(record.get("key", "")),
            code(brief(record["value"]), 120) if "value" in record else None,
        ]
        for record in entries._history(limit=2 * _ENDS)
    )
    changes = table(["revision", "change", "key", "value"], rows, right="r")
    return [
        note("It has too many keys to show.", changes and " These are its last changes."),
        changes,
    ]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _curve(points: _Points, width: int = 220, height: int = 36) -> list[Content]:
    """Return cells for a curve and its range. It has a gap at all that is not a finite number."""

    def is_finite(point: tuple[int, Any]) -> bool:
        return _is_number(point[1]) and math.isfinite(point[1])

    if not (values := [point[1] for point in points if is_finite(point)]):
        return [None, None, None]
    low, high, first, last = min(values), max(values), points[0][0], points[-1][0]
    half_range = high / 2 - low / 2  # the whole could overflow

    def place(x: int, y: float) -> str:
        up = (y / 2 - low / 2) / half_range if half_range else 0.5
        across = (x - first) / max(last - first, 1)
        return f"{2 + across * (width - 4):.1f} {2 + (1 - up) * (height - 4):.1f}"

    runs = (run for finite, run in itertools.groupby(points, is_finite) if finite)
    path = "".join("M" + "L".join(place(*point) for point in run) + "h0" for run in runs)
    line = tag(
        "path",
        d=path,
        fill="none",
        stroke=COLOURS[0],
        stroke_width=1.5,
        stroke_linecap="round",
        stroke_linejoin="round",
    )
    curve = picture(f"a curve between {brief(low)} and {brief(high)}", width, height, line)
    gaps = len(points) - len(values)
    return [
        [curve, note(f"{gaps} not finite or missing") if gaps else None],
        brief(low),
        brief(high),
    ]
