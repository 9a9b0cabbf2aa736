"""A `DatasetDict`, or any dict of splits, which is stored as a text data set for each split."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import _text_import
from ._errors import InvalidError
from ._scope import warn_of

# A dict that has one of these keys is a record or a table of columns.
_FIELDS = {"text", "tokens", "words", "spans", "ner_tags"}


def import_request(
    splits: Mapping[Any, Any], tokenizer: Any, options: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the arguments of text/import-splits."""
    if fields := _FIELDS & splits.keys():
        raise InvalidError(
            f"a dict stands for splits, and {min(fields)!r} is a field of a record; "
            "pass a list of records, or a table"
        )
    args = _text_import.import_request([], tokenizer, options)
    del args["inputs"], args["reading"]
    args["splits"] = []
    for split, records in splits.items():
        if isinstance(records, Mapping):
            raise InvalidError(f"the split {split!r} is a dict; pass a list of records, or a table")
        # Each split is read in its own way, since one may be a file and another a dataset.
        own = _text_import.import_request(records, None, options)
        args["splits"].append(
            {"name": str(split), "inputs": own["inputs"], "reading": own["reading"]}
        )
    return args


def warn_of_import(reply: Mapping[str, Any]) -> None:
    """Give the notes of each split, after the name of its data set."""
    for split in reply.get("splits", ()):
        warn_of({"notes": [f"{split['name']}: {note}" for note in _text_import.notes_of(split)]}, 4)
