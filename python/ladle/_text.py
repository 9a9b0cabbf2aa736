"""Annotated text, as labelled windows."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from . import _files, _inputs, _tables
from ._arrays import Array, NDArray, integers, vector
from ._inputs import PathLike
from ._loader import Loader, LoaderOptions
from ._scope import Object, Scope, warn_of

_ARRAYS = [
    "input_ids",
    "attention_mask",
    "labels",
    "word_ids",
    "offsets",
    "window",
    "document",
    "chunk_id",
]


class TextOptions(TypedDict, total=False):
    """Each is the flag of `ladle text import` that has its name; `labels` may be a file."""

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
    offset_unit: str
    line_ends: str
    annotator: str | int
    skip_bad: bool
    threads: int
    format: str
    tag_names: Sequence[str]
    text_field: str
    id_field: str
    spans_field: str
    words_field: str
    tags_field: str
    start_field: str
    end_field: str
    class_field: str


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
    if unknown := options.keys() - TextOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    args = dict(options)
    args["reading"] = {
        key.removesuffix("_field"): args.pop(key)
        for key in options
        if key.endswith("_field") or key in ("format", "tag_names")
    }
    if (annotator := args.pop("annotator", None)) is not None:
        args["reading"]["annotator"] = str(annotator)
    if _inputs.is_path(args.get("labels")):
        args["labels_file"] = _inputs.of_path(args.pop("labels"))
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
    if _inputs.is_path(tokenizer):
        args["tokenizer"] = _inputs.of_path(tokenizer)
    elif tokenizer is not None:
        backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
        if not hasattr(backend, "to_str"):
            raise TypeError("the tokenizer must be a tokenizer.json, or a fast Hugging Face one")
        args["tokenizer"] = _inputs.of_bytes("tokenizer", backend.to_str().encode())
    return args


class Text(Object):
    """Documents and their windows. Its length and its indexes count windows."""

    def stats(self) -> dict[str, Any]:
        """Return its counts and settings, as `ladle text stats` does."""
        return dict(self._ask("text/stats", name=self.name))

    @property
    def labels(self) -> list[str]:
        """The names of the labels, in order of id."""
        return list(self.stats()["labels"])

    def __len__(self) -> int:
        return int(self.stats()["windows"])

    def __getitem__(self, window: int) -> dict[str, Array]:
        """Return one window, as a row of `batch`."""
        number = window + len(self) if window < 0 else window
        return {key: rows[0] for key, rows in self.batch([number]).items()}

    def batch(self, windows: Any, *, pad_to_multiple: int | None = None) -> dict[str, Array]:
        """Return some windows, padded on the right to the longest.

        The keys are `input_ids`, `attention_mask`, `labels`, `word_ids` and `offsets`, and
        `window`, `document` and `chunk_id`, which have a number for each.
        """
        args = {"windows": vector(windows, "windows"), "pad_to_multiple": pad_to_multiple}
        reply = self._read("text/sample", name=self.name, **args)
        return {key: reply[key] for key in _ARRAYS}

    def loader(
        self, *, pad_to_multiple: int | None = None, **options: Unpack[LoaderOptions]
    ) -> Loader[dict[str, Array]]:
        """Go through the windows in batches."""
        return _TextLoader(self, pad_to_multiple, options)

    def document(self, number: int, *, tokens: bool = False) -> dict[str, Any]:
        """Return a document's `id`, `text`, `spans`, `first_window` and `num_windows`."""
        reply = self._ask("text/show", name=self.name, documents=[number], tokens=tokens)
        return dict(reply["documents"][0])

    def spans(self, first_window: int, predicted: Iterable[Any]) -> list[dict[str, Any]]:
        """Turn the label ids predicted for some consecutive windows of a document into spans."""
        rows = [integers(row, "the predictions") for row in predicted]
        reply = self._ask("text/spans", name=self.name, first_window=first_window, predicted=rows)
        return list(reply["spans"])

    def append(
        self, records: Any, *, message: str = "", **options: Unpack[TextOptions]
    ) -> dict[str, Any]:
        """Add documents with the same tokenizer and settings, and return the import's counts."""
        args = import_request(records, None, options)
        reply = self._write("text/import", name=self.name, append=True, message=message, **args)
        warn_of(reply)
        return dict(reply)

    def export(self, path: PathLike, *, format: str | None = None) -> None:
        """Write every window as JSON Lines or Parquet."""
        self._export("text/export", path, format, name=self.name)


class _TextLoader(Loader[dict[str, Array]]):
    _source: Text

    def __init__(self, text: Text, pad_to_multiple: int | None, options: LoaderOptions) -> None:
        super().__init__(text, **options)
        self._multiple = pad_to_multiple

    def _count(self, view: Scope) -> int:
        return len(self._source._within(view))

    def _maker(self, view: Scope) -> Callable[[NDArray, int], Any]:
        text = self._source._within(view)
        return lambda items, _: text.batch(items, pad_to_multiple=self._multiple)

    def _options(self) -> dict[str, Any]:
        return {"pad_to_multiple": self._multiple}
