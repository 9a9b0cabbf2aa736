"""HTML in which every string is text, and the parts that all views share.

Styles are inline and take the notebook's own text colour and background, so they suit any theme.
"""

from __future__ import annotations

import html
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

MAX_ROWS = 20
# These can be told apart on white and on black, also with the common kinds of colour blindness.
COLOURS = "#3b8fd9", "#e6932a", "#27a87c", "#cc6fa8", "#d9603b", "#8f7ae0", "#a8a030", "#8a949e"
RULE = "1px solid #8885"

# Control characters, lone surrogates, which UTF-8 cannot carry, and marks that reorder other text.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True, slots=True)
class Markup:
    """HTML that `tag` has made. It is no str, so text cannot be mistaken for it."""

    source: str


Content: TypeAlias = "Markup | str | Iterable[Content] | None"
Rows: TypeAlias = Iterable[Sequence[Content]]


def _source(content: Content) -> str:
    if content is None:
        return ""
    if isinstance(content, Markup):
        return content.source
    if isinstance(content, str):
        return html.escape(_UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], content))
    return "".join(map(_source, content))


def tag(name: str, /, *children: Content, **attributes: str | float) -> Markup:
    """Make an element. An underscore in an attribute's name stands for a hyphen."""
    opening = name
    for key, value in attributes.items():
        text = value if isinstance(value, str) else f"{round(value, 1):g}"
        opening += f' {key.rstrip("_").replace("_", "-")}="{_source(text)}"'
    return Markup(f"<{opening}>{_source(children)}</{name}>")


def clip(text: str, limit: int = 80) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def code(text: str, limit: int = 80) -> Markup:
    """Show a name or a value. No notebook takes the dollar signs in a code element for TeX."""
    style = "background:none;color:inherit;padding:0;white-space:pre-wrap;overflow-wrap:anywhere"
    return tag("code", tag("bdi", clip(text, limit)), style=style)


def note(*content: Content) -> Markup:
    return tag("div", tag("small", content), style="opacity:.75;margin-top:4px")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def table(head: Sequence[Content], rows: Rows, total: int = 0, right: str = "") -> Content:
    """Show the first rows of a `total`. `right` has an "r" for each column that holds numbers."""

    def line(kind: str, cells: Sequence[Content]) -> Markup:
        style = f"padding:2px 8px;border:0;border-bottom:{RULE};"
        style += "white-space:nowrap;vertical-align:middle;text-align:"
        sides = ("right" if right[i : i + 1] == "r" else "left" for i in range(len(cells)))
        made = (tag(kind, one, style=style + side) for one, side in zip(cells, sides, strict=True))
        return tag("tr", made, style="background:none")

    if not (lines := [line("td", row) for row in itertools.islice(rows, MAX_ROWS)]):
        return None
    style = "border-collapse:collapse;table-layout:auto;margin:6px 0 0;color:inherit;font-size:1em"
    whole = tag("table", tag("thead", line("th", head)), tag("tbody", lines), style=style)
    more = note(f"and {total - len(lines):,} more") if total > len(lines) else None
    return [tag("div", whole, style="overflow-x:auto"), more]


def picture(label: str, width: float, height: float, *shapes: Content) -> Markup:
    box, style = f"0 0 {width:g} {height:g}", "max-width:100%;height:auto;vertical-align:middle"
    size = {"width": width, "height": height}
    return tag("svg", shapes, role="img", aria_label=label, viewBox=box, style=style, **size)


def card(kind: str, name: str | None, facts: Iterable[str | None], *body: Content) -> str:
    """Return a whole view: a line that says what it shows, and the rest."""
    about = " · ".join(clip(fact, 200) for fact in facts if fact)
    heading: Content = [tag("strong", kind), " ", code(name, 200) if name else None, " "]
    return tag(
        "div",
        tag("div", heading, tag("span", about, style="opacity:.75;display:inline-block")),
        body,
        class_="ladle tex2jax_ignore mathjax_ignore",
        style=f"border:{RULE};border-radius:6px;padding:8px 12px;font-size:13px;line-height:1.5;"
        "width:fit-content;max-width:100%;box-sizing:border-box;overflow-wrap:break-word",
    ).source
