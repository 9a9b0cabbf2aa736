"""Small curves of the numbers in a list's items, or of those that a dict's keys have had."""

from __future__ import annotations

import itertools
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .markup import COLOURS, Content, code, count, note, picture, table, tag
from .values import brief

if TYPE_CHECKING:
    from .._state import Dict, List

_DRAWN, _NAMED = 12, 64  # how many curves are drawn, and how many are at least named
_SECONDS = 0.7  # no further part is asked for after this time
_WIDTH, _HEIGHT, _MARGIN = 220, 36, 2


@dataclass
class _Curve:
    """A thinned curve, which keeps its extremes. A point's y is None where it is not finite."""

    points: list[tuple[float, float | None]] = field(default_factory=list)
    count: int = 0
    non_finite: int = 0


def curves(state: Dict | List) -> Content:
    """Return a table of curves, and notes on all that it leaves out."""
    found, reply = _read(state)
    is_list = state._kind == "list"
    if not is_list:  # a key that has had one value has no curve
        found = {name: curve for name, curve in found.items() if curve.count > 1}
    places = [x for curve in found.values() for x, _ in curve.points]
    span = min(places, default=0), max(places, default=0)
    rows = [[code(name), *_cells(found[name], *span)] for name in [*found][:_DRAWN]]
    head = ["field", "by index" if is_list else "by revision", "least", "most"]
    if [*found] == [""]:
        parts = [table(head[1:], [rows[0][1:]], right="lrr")]
    else:
        parts = [table(head, rows, right="llrr")]

    if others := [*found][_DRAWN:_NAMED]:
        names = ([", " if i else None, code(name, 40)] for i, name in enumerate(others))
        parts.append(note("Not drawn: ", names, "."))
    if reply["more_curves"] or len(found) > _NAMED:
        parts.append(note("It has numbers in further fields, too many to look at for curves."))
    if reply["next"] < reply["end"]:
        whole = count(reply["end"], "item" if is_list else "revision")
        parts.append(note(f"Curves and ranges cover only the first {reply['next']:,} of {whole}."))
    if found and reply["rollbacks"]:
        parts.append(note("The curves include values that a rollback has undone."))
    return parts


def _read(state: Dict | List) -> tuple[dict[str, _Curve], dict[str, Any]]:
    """Return the curves by field, and a reply that stands for all the parts that were read."""
    found: dict[str, _Curve] = {}
    whole: dict[str, Any] = {"next": 0, "more_curves": False, "rollbacks": 0}
    deadline = time.monotonic() + _SECONDS
    while True:
        reply = state._ask(f"{state._kind}/curves", name=state.name, first=whole["next"])
        for part in reply["curves"]:
            curve = found.setdefault(part["field"], _Curve())
            curve.points += zip(part["x"], part["y"], strict=True)
            curve.points += ((x, None) for x in part["gaps"])
            curve.count += part["count"]
            curve.non_finite += part["non_finite"]
        whole.update(next=reply["next"], end=reply["end"])
        whole["more_curves"] |= reply["more_curves"]
        whole["rollbacks"] += reply["rollbacks"]
        if reply["next"] >= reply["end"] or time.monotonic() > deadline:
            return found, whole


def _cells(curve: _Curve, first: float, last: float) -> list[Content]:
    """Return cells for a curve's picture, its least value and its greatest."""
    gaps = note(f"{curve.non_finite:,} not finite") if curve.non_finite else None
    if not (values := [y for _, y in curve.points if y is not None]):
        return [gaps, None, None]
    low, high = min(values), max(values)
    half_range = high / 2 - low / 2  # the whole could overflow

    def across(point: tuple[float, float | None]) -> int:
        return _MARGIN + round((point[0] - first) / max(last - first, 1) * (_WIDTH - 2 * _MARGIN))

    def down(y: float) -> float:
        up = (y / 2 - low / 2) / half_range if half_range else 0.5
        return _MARGIN + (1 - up) * (_HEIGHT - 2 * _MARGIN)

    # Each column of pixels keeps its extremes, and the line breaks after one that has a gap.
    runs: list[list[str]] = [[]]
    for x, points in itertools.groupby(sorted(curve.points, key=lambda point: point[0]), across):
        column = [y for _, y in points]
        if finite := [y for y in column if y is not None]:
            extremes = sorted({min(finite), max(finite)}, key=finite.index)
            runs[-1] += (f"{x} {down(y):.1f}" for y in extremes)
        if None in column:
            runs.append([])
    line = tag(
        "path",
        d="".join(f"M{'L'.join(run)}h0" for run in runs if run),
        fill="none",
        stroke=COLOURS[0],
        stroke_width=1.5,
        stroke_linecap="round",
        stroke_linejoin="round",
    )
    least, most = _figure(low), _figure(high)
    drawn = picture(f"a curve between {least} and {most}", _WIDTH, _HEIGHT, line)
    return [[drawn, gaps], least, most]


def _figure(value: float) -> str:
    """Spell a whole number as an integer, since a curve has only floats."""
    return brief(int(value) if value % 1 == 0 and abs(value) < 2**53 else float(value))
