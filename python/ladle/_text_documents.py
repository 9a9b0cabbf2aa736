"""The documents of a text data set, and reading them a page at a time."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from . import _notebook
from ._outputs import FileSink
from ._scope import Handle, Pending


class Document(dict[str, Any]):
    """A dict that shows its spans in a notebook. Its pickles and copies are plain dicts.

    Pass `dict(document)` to a library that takes only the exact type, such as `yaml.safe_dump`.
    """

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())

    def _repr_html_(self) -> str | None:
        return _notebook.document_view(self)


def documents(text: Handle, ref: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Go through the documents as they are now, whatever is written meanwhile."""
    pages: Iterable[io.BytesIO] = _pages(text._within(text._scope.freeze()), ref)
    # A transaction has no snapshots, and cannot read while an update is taking the records.
    if isinstance(text._scope, Pending):
        pages = list(pages)
    return (Document(json.loads(line)) for page in pages for line in page)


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
