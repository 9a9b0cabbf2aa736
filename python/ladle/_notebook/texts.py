"""The views of annotated text and of one document."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .handles import Parts, stored
from .markup import COLOURS, MAX_ROWS, RULE, Content, Markup, card, code, count, note, tag

if TYPE_CHECKING:
    from .._text import Text

_CHARACTERS, _SPANS = 3000, 200  # of a document
_FIRST_DOCUMENTS, _FIRST_CHARACTERS = 3, 300  # of a data set
_MAX_WINDOWS = 100  # documents that have more on average are not read

_Span = tuple[int, int, str]


@stored
def text_view(text: Text) -> Parts:
    about = text._describe()
    facts = [
        "a part" if text._part else None,
        count(about["documents"], "document"),
        f"{count(about['windows'], 'window')} of up to {about['max_length']} tokens",
    ]
    classes = sorted({label[2:] for label in about["labels"] if label != "O"})
    colours = _colours(classes)
    legend: list[Content] = [[_mark(code(name), colours[name]), " "] for name in classes[:MAX_ROWS]]
    if len(classes) > MAX_ROWS:
        legend.append(f"and {len(classes) - MAX_ROWS:,} more")
    body: list[Content] = [tag("div", legend, style="margin-top:4px")]
    if 0 < about["windows"] <= about["documents"] * _MAX_WINDOWS:
        for one in text._ask("text/show", **text._ref(), limit=_FIRST_DOCUMENTS)["documents"]:
            passage = _passage(one["text"], _spans_of(one), colours, _FIRST_CHARACTERS)
            shown = note("id ", code(one["id"])), passage
            body.append(tag("div", shown, style=f"border-top:{RULE};margin-top:6px"))
    return facts, body


def document_view(document: Mapping[str, Any]) -> str | None:
    """Return None, for the plain repr, if the dict has been changed into something else."""
    try:
        text, spans, predicted = document["text"], _spans_of(document), document.get("predicted")
        if not isinstance(text, str):
            return None
        guesses = _spans_of(predicted) if predicted else []
        colours = _colours(sorted({name for _, _, name in spans + guesses}))
        body: list[Content] = [_passage(text, spans, colours, _CHARACTERS)]
        if predicted and predicted["stale"]:
            body.append(note("The text has changed since its predictions were stored."))
        elif predicted:
            missed, spurious = (len(predicted[key] or ()) for key in ("missed", "spurious"))
            body.append(note(f"Predicted: {missed} missed, {spurious} spurious"))
            body.append(_passage(text, guesses, colours, _CHARACTERS))
        facts = [count(len(text), "character"), count(len(document["spans"] or ()), "span")]
        return card("Document", str(document.get("id", "")), facts, body)
    except (LookupError, TypeError, ValueError):
        return None


def _spans_of(holder: Mapping[str, Any]) -> list[_Span]:
    """Take spans as `document` or `documents` gives them, or as triples."""
    triples = (
        (span["start"], span["end"], span.get("class") or span["label"])
        if isinstance(span, Mapping)
        else span
        for span in holder["spans"] or ()
    )
    return [(int(start), int(end), str(name)) for start, end, name in triples]


def _colours(classes: Sequence[str]) -> dict[str, str]:
    return {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(classes)}


def _mark(content: Content, colour: str) -> Markup:
    style = f"background:{colour}44;color:inherit;border-bottom:2px solid {colour};padding:1px 2px"
    return tag("mark", content, style=style)


def _passage(text: str, spans: list[_Span], colours: Mapping[str, str], limit: int) -> Content:
    """Show the start of a text. Spans may overlap, and each has its class where it ends."""
    end = min(len(text), limit)
    within = sorted(span for span in spans if 0 <= span[0] < min(span[1], end))
    if len(within) > _SPANS:  # the text stops where its marks do
        end, within = within[_SPANS][0], within[:_SPANS]
    style = "white-space:pre-wrap;overflow-wrap:anywhere;line-height:1.9;max-width:80ch"
    pieces = _pieces(text[:end].replace("\r", " "), within, colours)
    rest = note(f"and {count(len(text) - end, 'more character')}") if end < len(text) else None
    return [tag("div", pieces, dir="auto", style=style), rest]


def _pieces(text: str, spans: list[_Span], colours: Mapping[str, str]) -> Iterator[Content]:
    spans = [(start, min(end, len(text)), name) for start, end, name in spans]
    cuts = sorted({0, len(text), *(edge for span in spans for edge in span[:2])})
    for start, end in itertools.pairwise(cuts):
        if not (over := [span for span in spans if span[0] <= start < span[1]]):
            yield text[start:end]
            continue
        style = "font-size:.75em;font-weight:600;vertical-align:baseline;position:static"
        ending = [name for _, stop, name in reversed(over) if stop == end]
        labels = (tag("sub", " ", code(name, 30), style=style) for name in ending)
        yield _mark([text[start:end], labels], colours.get(over[-1][2], COLOURS[-1]))
