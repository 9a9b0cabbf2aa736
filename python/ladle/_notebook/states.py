"""The views of a dict and of a list."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _values
from .._errors import NotFoundError
from .curves import curves
from .handles import Parts, stored
from .markup import MAX_ROWS, Content, code, count, note, table
from .values import brief

if TYPE_CHECKING:
    from .._state import Dict, List

_ENDS = 3  # how many items are shown from each end of a list
_WIDTH = 2000  # a value with more characters of JSON is shown by the start of that
_WHOLE_KEYS = 200  # a dict at a revision is read whole, so it is shown only up to this size
_PAGE, _SAVED_VALUES = 1000, 10_000  # how many values of a checkpoint are read at once, and in all
_EMPTY = "empty, or not in the file"

# The routes `items` and `curves` take no revision, so a handle at one is read with `get`.
_NO_CURVES = note("A handle at a revision shows no curves.")


@stored
def list_view(items: List) -> Parts:
    try:
        about = items._get(length=True)
    except NotFoundError:
        return [_EMPTY], None
    length = about["value"]

    def page(indexes: range) -> list[list[Content]]:
        if items._revision is not None or not indexes:
            texts = [brief(items._get(index=index)["value"]) for index in indexes]
        else:
            texts = [*map(_text, _page(items, indexes.start, len(indexes))["items"])]
        return [[f"{i:,}", code(text, 120)] for i, text in zip(indexes, texts, strict=True)]

    rows: list[list[Content]]
    if length > 2 * _ENDS:
        rows = [*page(range(_ENDS)), ["…", None], *page(range(length - _ENDS, length))]
    else:
        rows = page(range(length))
    drawn = None if length < 2 else curves(items) if items._revision is None else _NO_CURVES
    facts: list[str | None] = [count(length, "item"), f"revision {about['revision']}"]
    return facts, [drawn, table(["index", "item"], rows, right="r")]


@stored
def dict_view(entries: Dict) -> Parts:
    if entries._revision is not None:
        return _dict_at_revision(entries)
    try:
        page = _page(entries, 0, MAX_ROWS)
    except NotFoundError:
        return [_EMPTY], None
    total, items = page["total"], page["items"]
    if page["checkpoint"]:
        return ["a checkpoint", count(total, "saved value")], _saved_values(entries, total)
    rows = ([code(item["key"]), code(_text(item), 120)] for item in items)
    facts: list[str | None] = [count(total, "key"), f"revision {page['revision']}"]
    drawn = curves(entries) if page["revision"] else None
    return facts, [table(["key", "value"], rows, total), drawn]


def _saved_values(entries: Dict, total: int) -> Content:
    """Show the first values of each part, so that a large model does not crowd out the step."""
    starts = range(0, min(total, _SAVED_VALUES), _PAGE)
    items = [item for first in starts for item in _page(entries, first, _PAGE)["items"]]
    parts: dict[str, list[dict[str, Any]]] = {}
    for item in items:
        parts.setdefault(item["key"].replace("[", ".").partition(".")[0], []).append(item)
    ranked = sorted((i, item["index"]) for part in parts.values() for i, item in enumerate(part))
    shown = (items[index] for index in sorted(index for _, index in ranked[:MAX_ROWS]))
    rows = ([code(item["key"]), code(item["text"], 120)] for item in shown)
    return table(["path", "value"], rows, total)


def _dict_at_revision(entries: Dict) -> Parts:
    length = entries._get(length=True)["value"]
    facts: list[str | None] = [count(length, "key"), f"revision {entries._revision}"]
    if length > _WHOLE_KEYS:
        return facts, note("It has too many keys to show at a revision.")
    rows = ([code(key), code(brief(value), 120)] for key, value in entries._get()["value"].items())
    return facts, [table(["key", "value"], rows, length), _NO_CURVES]


def _page(state: Dict | List, first: int, limit: int) -> Any:
    route = f"{state._kind}/items"
    return state._ask(route, name=state.name, first=first, limit=limit, width=_WIDTH)


def _text(item: dict[str, Any]) -> str:
    return str(item["text"]) if item.get("cut") else brief(_values.decode(item["text"].encode()))
