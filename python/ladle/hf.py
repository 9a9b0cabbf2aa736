"""Annotated text as a dataset for the Trainer of Hugging Face's transformers."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
import torch

from ._arrays import NDArray, integers, numbers, to_numpy
from ._errors import InvalidError, NotFoundError
from ._scope import Frozen
from ._text import Text

__all__ = ["TokenDataset"]

_KEYS = "input_ids", "attention_mask", "labels"
_MASKED = -100
_WINDOWS_PER_CALL = 64  # a batch may have that many, however long they are


class TokenDataset(torch.utils.data.Dataset):
    """The windows of a text, each as the tensors `input_ids`, `attention_mask` and `labels`.

    It reads the version that was newest when it was made, or that of the handle's snapshot, which
    must stay open. It pickles, and DataLoader's workers can share it.
    """

    def __init__(self, text: Text) -> None:
        if not isinstance(text, Text):
            raise TypeError(f"a TokenDataset takes a ladle.Text, not a {type(text).__name__}")
        view = text._scope.freeze()
        if not isinstance(view, Frozen):
            raise InvalidError(
                f"{text.name!r} is from a transaction; commit, and ask the database for it"
            )
        self._text, self._version = text._within(view), view.version
        self._text._convert = to_numpy
        stats = self._text.stats()
        self._length: int = stats["windows"]
        self._labels: list[str] = stats["labels"]

    @property
    def version(self) -> int:
        """The version that it reads, which gc spares for as long as the dataset lives."""
        return self._version

    @property
    def labels(self) -> list[str]:
        """The names of the labels, in order of id."""
        return list(self._labels)

    @property
    def id2label(self) -> dict[int, str]:
        """The names by id, for a model's configuration."""
        return dict(enumerate(self._labels))

    @property
    def label2id(self) -> dict[str, int]:
        """The ids by name, for a model's configuration."""
        return {name: i for i, name in enumerate(self._labels)}

    def __repr__(self) -> str:
        return f"<ladle.hf.TokenDataset of {self._text!r} at version {self._version}>"

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, window: int) -> dict[str, torch.Tensor]:
        """Return one window, without padding."""
        return self.__getitems__([window])[0]

    def __getitems__(self, windows: Iterable[int]) -> list[dict[str, torch.Tensor]]:
        """Return some windows from one call, padded on the right so that they can be stacked."""
        if not (chosen := self._numbers(windows)):
            return []
        batch = self._text.batch(chosen)
        columns = [torch.from_numpy(batch[key]).unbind() for key in _KEYS]
        return [dict(zip(_KEYS, row, strict=True)) for row in zip(*columns, strict=True)]

    def _numbers(self, windows: Iterable[int]) -> list[int]:
        chosen = [operator.index(window) for window in windows]
        for window in chosen:
            if not -self._length <= window < self._length:
                raise NotFoundError(
                    f"{self._text.name!r} has {self._length} windows, so none is number {window}"
                )
        return [window % self._length for window in chosen]

    def spans(
        self, predictions: Any, windows: Iterable[int] | None = None
    ) -> dict[int, list[dict[str, Any]]]:
        """Turn predictions into the spans of each document, by the document's number.

        `predictions` is what `Trainer.predict` returns or `compute_metrics` is given, or else
        logits or label ids with a row for each window, which may be padded on the right.
        `windows` says which those are if they are not all, as the `indices` of a Subset do.

        A Trainer that groups by length shuffles its predictions. Give its whole output rather than
        the logits: it is refused if its labels are not those of the windows.
        """
        chosen = self._numbers(range(self._length) if windows is None else windows)
        truth = getattr(predictions, "label_ids", None)
        if hasattr(predictions, "predictions"):
            predictions = predictions.predictions
            if isinstance(predictions, tuple):  # hidden states or attentions follow the logits
                predictions = predictions[0]
        rows = self._rows(predictions, len(chosen))
        known = None if truth is None else self._rows(truth, len(chosen))

        documents: dict[int, dict[int, NDArray]] = defaultdict(dict)
        for i, (document, labels) in enumerate(self._stored(chosen)):
            if known is not None and not np.array_equal(_unpadded(known[i]), _unpadded(labels)):
                raise InvalidError(
                    f"row {i} of the predictions has other labels than window {chosen[i]}; give"
                    " the windows that were predicted, and predict without grouping by length"
                )
            documents[document][chosen[i]] = rows[i]
        return {number: self._stitch(documents[number]) for number in sorted(documents)}

    def _rows(self, predictions: Any, count: int) -> list[NDArray]:
        """Return each window's label ids, from rows or from batches of them."""
        rows: list[NDArray] = []
        for part in predictions:
            array = numbers(part, "the predictions")
            if array.dtype.kind == "f" and array.ndim > 1:
                if array.shape[-1] != len(self._labels):
                    raise InvalidError(
                        f"the logits are for {array.shape[-1]} labels,"
                        f" but {self._text.name!r} has {len(self._labels)}"
                    )
                array = array.argmax(-1)
            array = integers(array, "the predicted labels")
            if array.ndim not in (1, 2):
                raise InvalidError("the predictions must have a row for each window")
            rows.extend(np.atleast_2d(array))
        if len(rows) != count:
            raise InvalidError(
                f"there are predictions for {len(rows)} windows, not {count};"
                " for a Subset, give its indices as the windows"
            )
        return rows

    def _stored(self, windows: list[int]) -> Iterator[tuple[int, NDArray]]:
        """Yield each window's document and labels."""
        for start in range(0, len(windows), _WINDOWS_PER_CALL):
            batch = self._text.batch(windows[start : start + _WINDOWS_PER_CALL])
            yield from zip(batch["document"].tolist(), batch["labels"], strict=True)

    def _stitch(self, rows: dict[int, NDArray]) -> list[dict[str, Any]]:
        """Return a document's spans. Windows on both sides of a missing one may share some."""
        found = {}
        for _, pairs in groupby(enumerate(sorted(rows)), lambda pair: pair[1] - pair[0]):
            run = [window for _, window in pairs]
            for span in self._text.spans(run[0], [rows[window] for window in run]):
                found[span["start"], span["end"], span["class"]] = span
        return [found[key] for key in sorted(found)]


def _unpadded(labels: NDArray) -> NDArray:
    (places,) = np.nonzero(labels != _MASKED)
    return labels[: places[-1] + 1 if len(places) else 0]
