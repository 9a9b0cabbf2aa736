"""Annotated text, as labelled windows."""

from __future__ import annotations

import copy
import io
import itertools
import operator
import sys
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, Unpack

from . import _arrays, _notebook, _text_documents
from ._arrays import Array, integers, vector
from ._errors import InvalidError
from ._inputs import File
from ._loader import Loader, LoaderOptions
from ._outputs import FileSink
from ._scope import Frozen, Handle, Object, warn_of
from ._text_import import TextOptions, WindowOptions, import_request, warn_of_import, windowing
from ._text_loader import TextLoader
from ._text_predictions import ReadingOptions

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


class Text(Object):
    """Documents and their windows. Its length and its indexes count windows."""

    # Which documents it has, if it is a part of a split.
    _part: dict[str, Any] | None = None

    def _ref(self) -> dict[str, Any]:
        """Return what names it in a request."""
        return {"name": self.name, "part": self._part} if self._part else {"name": self.name}

    def _describe(self) -> dict[str, Any]:
        return dict(self._ask("text/describe", **self._ref()))

    def _sizes(self) -> str:
        about = self._describe()
        part = " (a part)" if self._part else ""
        return f"{part}, {about['documents']} documents, {about['windows']} windows"

    def _repr_html_(self) -> str:
        return _notebook.text_view(self)

    def stats(self) -> dict[str, Any]:
        """Return its counts and settings, as `ladle text stats` does."""
        return dict(self._ask("text/stats", **self._ref()))

    @property
    def labels(self) -> list[str]:
        """The names of the labels, in order of id."""
        return list(self._ask("text/describe", name=self.name)["labels"])

    def tokenizer_json(self) -> bytes | None:
        """Return its tokenizer.json, or None if its records brought their tokens."""
        out = io.BytesIO()
        self._stream("text/tokenizer", FileSink(out), name=self.name)
        return out.getvalue() or None

    def __len__(self) -> int:
        return int(self._describe()["windows"])

    def split(self, *fractions: float, seed: int = 0) -> tuple[Text, ...]:
        """Hold out about those fractions of the documents, and return the rest and then each.

        Without any it holds out a tenth. The parts are views. A document's part depends only on its
        id and the seed, so it stays there through updates, deletions and appends.
        """
        fractions = fractions or (0.1,)
        if not (all(fraction > 0 for fraction in fractions) and sum(fractions) < 1):
            raise InvalidError(
                f"the fractions to hold out must be above 0 and leave some, not {list(fractions)}"
            )
        seed = operator.index(seed) % (1 << 64)
        whole = self._part or {"seed": seed, "from": 0.0, "to": 1.0}
        if whole["seed"] != seed:
            raise InvalidError(f"a part can be split further only with its seed, {whole['seed']}")
        low, size = whole["from"], whole["to"] - whole["from"]
        cuts = [low + size * share for share in itertools.accumulate(fractions, initial=0)]
        parts = []
        for start, end in (cuts[-1], whole["to"]), *itertools.pairwise(cuts):
            parts.append(part := copy.copy(self))
            part._part = {"seed": seed, "from": start, "to": end}
            if len(part) == 0:
                raise InvalidError(
                    f"{self.name!r} has {self._describe()['documents']} documents, and with this"
                    " seed one part would have none; choose other fractions or another seed"
                )
        return tuple(parts)

    def __getitem__(self, window: int) -> dict[str, Array]:
        """Return one window, as a row of `batch`."""
        number = window + len(self) if window < 0 else window
        return {key: rows[0] for key, rows in self.batch([number]).items()}

    def batch(self, windows: Any, *, pad_to_multiple: int | None = None) -> dict[str, Array]:
        """Return some windows, padded on the right to the longest.

        The keys are `input_ids`, `attention_mask`, `labels`, `word_ids` and `offsets`, and
        `window`, `document` and `chunk_id`, which have a number for each. Offsets count the code
        points of the document's text. A special token has the offsets 0, 0 and the word id -1.
        """
        args = {"windows": vector(windows, "windows"), "pad_to_multiple": pad_to_multiple}
        reply = self._read("text/sample", **self._ref(), **args)
        return {key: reply[key] for key in _ARRAYS}

    def loader(
        self, *, pad_to_multiple: int | None = None, **options: Unpack[LoaderOptions]
    ) -> Loader[dict[str, Array]]:
        """Go through the windows in batches, which have the keys of `batch`.

        `pad_to_multiple` rounds each batch's length up. A checkpoint resumes the loader in the
        middle of an epoch, and refuses to if the tokenizer or a label's id has changed.
        """
        return TextLoader(self, pad_to_multiple, options)

    def document(
        self,
        number: int | None = None,
        *,
        id: str | int | None = None,
        tokens: bool = False,
        predictions: str | None = None,
    ) -> dict[str, Any]:
        """Return a document's `id`, `text`, `spans`, `first_window` and `num_windows`.

        It is chosen by its number or by its `id`. Changed, it can be given to `update`. With the
        name of stored `predictions`, it has what those say of it as `predicted`.
        """
        if (number is None) == (id is None) or isinstance(number, str):
            raise TypeError("give a document's number, or its id as id=")
        which = {"documents": [number]} if id is None else {"ids": [str(id)]}
        reply = self._ask(
            "text/show", **self._ref(), **which, tokens=tokens, predictions=predictions
        )
        return _text_documents.Document(reply["documents"][0])

    def documents(self) -> Iterator[dict[str, Any]]:
        """Go through the documents as they are now, as records that `update` takes.

        Each has its `id`, `text` and `spans`, and any `words` and tokens that it came with.
        """
        return _text_documents.documents(self, self._ref())

    def spans(self, first_window: int, predicted: Iterable[Any]) -> list[dict[str, Any]]:
        """Turn the label ids predicted for some consecutive windows of a document into spans.

        Each span has its `start`, `end`, `class` and `text`.
        """
        rows = [integers(row, "the predictions") for row in predicted]
        reply = self._ask("text/spans", **self._ref(), first_window=first_window, predicted=rows)
        return list(reply["spans"])

    def store_predictions(
        self,
        name: str,
        records: Any,
        *,
        append: bool = False,
        overwrite: bool = False,
        message: str = "",
        **options: Unpack[ReadingOptions],
    ) -> dict[str, Any]:
        """Store the spans or tags of some records as predictions, and return the counts.

        Each record has the id and the text of its document. For a model's output, see
        `ladle.hf.TokenDataset.store_predictions`.
        """
        args = import_request([records] if isinstance(records, Mapping) else records, None, options)
        args |= {"predictions": name, "append": append, "overwrite": overwrite, "message": message}
        reply = self._write("text/store-predictions", **self._ref(), **args)
        warn_of(reply)
        return dict(reply)

    def predictions(self, name: str) -> dict[str, list[dict[str, Any]]]:
        """Return stored predictions by document id, but none for a text that has changed since."""
        reply = self._ask("text/predictions", **self._ref(), predictions=name)
        warn_of(reply)
        return {document["id"]: document["spans"] for document in reply["documents"]}

    def score(self, name: str) -> dict[str, Any]:
        """Return the `precision`, `recall` and `f1` of stored predictions, and by class."""
        return self._score(self._ref() | {"predictions": name})

    def _score(self, request: dict[str, Any]) -> dict[str, Any]:
        reply = self._ask("text/score", **request)
        warn_of(reply, 4)
        return {key: reply[key] for key in reply if key not in ("disagreements", "notes")}

    def disagreements(
        self, name: str, *, limit: int = sys.maxsize, offset: int = 0
    ) -> list[dict[str, Any]]:
        """List the documents that have `missed` or `spurious` spans in stored predictions."""
        reply = self._ask("text/score", **self._ref(), predictions=name, limit=limit, offset=offset)
        warn_of(reply)
        return list(reply["disagreements"])

    def append(
        self, records: Any, *, message: str = "", **options: Unpack[TextOptions]
    ) -> dict[str, Any]:
        """Add documents with the same tokenizer and settings, and return the import's counts."""
        if self._part:
            raise InvalidError("append to the whole data set, which gives each document its part")
        args = import_request(records, None, options)
        reply = self._write("text/import", name=self.name, append=True, message=message, **args)
        warn_of_import(reply)
        return dict(reply)

    def update(
        self, records: Any, *, message: str = "", **options: Unpack[TextOptions]
    ) -> dict[str, Any]:
        """Put one record, or each of several, in the place of the document that has its id.

        Return the counts of the new documents. A part passes them on to its whole data set.
        """
        args = import_request([records] if isinstance(records, Mapping) else records, None, options)
        reply = self._write("text/update", name=self.name, message=message, **args)
        warn_of_import(reply)
        return dict(reply)

    def delete(self, ids: Any, *, message: str = "") -> int:
        """Delete the documents that have one id or several, all or none, and count them."""
        keys = _arrays.ids(list(ids) if isinstance(ids, Set | Iterator) else ids, "ids")
        return int(self._write("text/delete", name=self.name, ids=keys, message=message)["deleted"])

    def rewindow(
        self,
        tokenizer: Any = None,
        *,
        name: str | None = None,
        overwrite: bool = False,
        message: str = "",
        **options: Unpack[WindowOptions],
    ) -> Text:
        """Cut the documents again with another tokenizer or other settings, and return the result.

        That takes this data set's place, or is stored under a `name`. The rest stays as it was.
        """
        args = windowing(tokenizer, options, WindowOptions) | {"from": self._ref()}
        target = Handle(self._scope, self._convert)
        if isinstance(self._scope, Frozen):
            args["from"]["at"], target._scope = self._scope.version, self._scope.live
        args |= {"name": name, "overwrite": overwrite, "message": message}
        warn_of_import(target._write("text/rewindow", **args))
        return Text(target, name or self.name)

    def export(self, path: File, *, format: str | None = None, documents: bool = False) -> None:
        """Write every window as JSON Lines or Parquet.

        With `documents`, write those and the settings instead, which `create_text` reads again.
        """
        self._export("text/export", path, format, documents=documents, **self._ref())
