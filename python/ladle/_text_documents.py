"""The documents of a text data set, which are read a page at a time."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ._outputs import FileSink
from ._scope import Handle, Pending


def documents(text: Handle, ref: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Go through the documents as they are now, whatever is written meanwhile."""
    pages: Iterable[io.BytesIO] = _pages(text._within(text._scope.freeze()), ref)
    # A transaction has no snapshots, and cannot read while an update is taking the records.
    if isinstance(text._scope, Pending):
        pages = list(pages)
    return (json.loads(line) for page in pages for line in page)


def _pages(text: Handle, ref: Mapping[str, Any]) -> Iterator[io.BytesIO]:
    first = 0
    while True:
        page = io.BytesIO()
        reply = text._stream("text/documents", FileSink(page), first=first, **ref)
        page.seek(0)
        yield page
        first = reply["next"]
        if first == reply["documents"]:
            return
