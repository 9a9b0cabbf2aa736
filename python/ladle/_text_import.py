"""The options of an import of annotated text, its request and its notes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from . import _files, _inputs, _tables, _tokenizers
from ._errors import ExistsError
from ._inputs import PathLike
from ._scope import warn_of
from ._text_predictions import ReadingOptions

if TYPE_CHECKING:
    from ._text import Text


class WindowOptions(TypedDict, total=False):
    """Each is the flag of `ladle text import` that has its name.

    `labels` may be a file. `labels=[]` starts a new map, whatever other datasets the file has.
    """

    max_length: int
    overlap: int
    overlap_frequency: int
    bilou: bool
    first_piece: bool
    ignore: Sequence[str]
    mask_ignored: bool
    labels: Sequence[str] | PathLike
    labels_from: str
    pad_id: int
    threads: int


class TextOptions(WindowOptions, ReadingOptions, total=False):
    """All the options of an import."""

    offset_unit: str
    line_ends: str
    skip_bad: bool


def _record(record: Any) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return dict(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        raise TypeError(f"a record must be JSON, not hold a {type(value).__name__}")

    return json.dumps(record, default=plain)


def _tag_names(records: Any, field: str | None) -> list[str] | None:
    """Return what the integer tags of a Hugging Face `Dataset` stand for."""
    features = getattr(records, "features", None) or {}
    for key in [field] if field else ["ner_tags", "ner", "tags", "labels"]:
        if key in features:
            return getattr(getattr(features[key], "feature", None), "names", None)
    return None


def import_request(records: Any, tokenizer: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of text/import."""
    args = windowing(tokenizer, options, TextOptions)
    args["reading"] = {
        key.removesuffix("_field"): args.pop(key)
        for key in options
        if key.endswith("_field") or key in ("format", "tag_names")
    }
    if (annotator := args.pop("annotator", None)) is not None:
        args["reading"]["annotator"] = str(annotator)
    # In columns, a dataset's tags have the names of its ClassLabel, whatever tag_names says.
    by_record = _tables.is_dataset(records) and (
        "tag_names" in options or _tables.is_opaque(records)
    )
    if _files.is_input(records) and not by_record:
        args["inputs"] = [_files.input_of(records, "records")]
    else:
        args["inputs"] = [_inputs.of_lines("records", records, _record)]
        args["reading"]["format"] = "json"
        if names := _tag_names(records, options.get("tags_field")):
            args["reading"].setdefault("tag_names", names)
    return args


def windowing(tokenizer: Any, options: Mapping[str, Any], known: type) -> dict[str, Any]:
    """Return some options as arguments, with the tokenizer and any file of labels as inputs."""
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    args = dict(options)
    if _inputs.is_file(args.get("labels")):
        args["labels_file"] = _inputs.of_file(args.pop("labels"))
    if isinstance(args.get("ignore"), str):
        args["ignore"] = [args["ignore"]]
    if tokenizer is not None:
        found = _tokenizers.json_of(tokenizer)
        if isinstance(found, bytes):
            args["tokenizer"] = _inputs.of_bytes("tokenizer", found)
        else:
            args["tokenizer"] = _inputs.of_file(found)
    return args


def notes_of(reply: Mapping[str, Any]) -> list[str]:
    """Return the notes of an import, and the first of the records that it has skipped."""
    skipped = reply.get("bad_records") or ()
    notes = [f"skipped {bad['file']}:{bad['line']}: {bad['message']}" for bad in skipped]
    return [*reply.get("notes", ()), *notes[:10]]


def warn_of_import(reply: Mapping[str, Any]) -> None:
    warn_of({"notes": notes_of(reply)}, 4)


def tokenizer_digest(source: bytes | None) -> str:
    """Return a hash of the parts of a tokenizer.json that decide its ids."""
    parts = json.loads(source or "{}")
    deciding = [parts.get(key) for key in ("normalizer", "pre_tokenizer", "model")]
    return hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()[:16]


def check_made_with(text: Text, tokenizer: Any, options: Mapping[str, Any]) -> None:
    """Refuse stored text that has another tokenizer or other settings than those given."""
    advice = "; text.rewindow changes that, and keeps the corrections"
    settings = text._describe()
    for key in options.keys() & settings.keys():
        have, want = settings[key], options[key]
        if key == "ignore":
            want = sorted({want} if isinstance(want, str) else set(want))
        elif key == "labels":  # appends may have added more
            want = have if _inputs.is_file(want) or list(want) == have[: len(want)] else want
        if have != want:
            raise ExistsError(f"{text.name!r} exists with {key}={have}, not {want}{advice}")
    if tokenizer is not None:
        found = _tokenizers.json_of(tokenizer)
        source = found if isinstance(found, bytes) else _inputs.content_of(found)
        if tokenizer_digest(source) != tokenizer_digest(text.tokenizer_json()):
            raise ExistsError(f"{text.name!r} exists with another tokenizer{advice}")
