"""The windows of a text as a torch dataset."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.utils.data import ConcatDataset, Subset

from .._arrays import NDArray, to_numpy
from .._errors import InvalidError, NotFoundError
from .._scope import Frozen
from .._text import Text
from .._text_predictions import output_request

_KEYS = "input_ids", "attention_mask", "labels"
_WINDOWS_PER_CALL = 64  # a batch may have that many, however long they are


class TokenDataset(torch.utils.data.Dataset):
    """The windows of a text, each as the tensors `input_ids`, `attention_mask` and `labels`.

    It reads the version that was newest when it was made, or that of the handle's snapshot, which
    must stay open. It pickles, and DataLoader's workers can share it, forked or spawned.

    Its batches come padded. Use `DataCollatorForTokenClassification` only for `pad_to_multiple_of`,
    or within a `ConcatDataset`.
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
        about = self._text._describe()
        self._length: int = about["windows"]
        self._labels: list[str] = about["labels"]
        # Those of the model that a Trainer last ran on it, which may have more.
        self._model_labels = self._labels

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

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        """Yield each window without padding, as a Trainer asks when it groups by length."""
        for batch in self._batches(range(self._length)):
            for row, length in enumerate(batch["attention_mask"].sum(1)):
                yield {key: torch.from_numpy(batch[key][row, :length].copy()) for key in _KEYS}

    def _batches(self, windows: Sequence[int]) -> Iterator[dict[str, NDArray]]:
        for start in range(0, len(windows), _WINDOWS_PER_CALL):
            yield self._text.batch(windows[start : start + _WINDOWS_PER_CALL])

    def _numbers(self, windows: Iterable[int]) -> list[int]:
        chosen = [operator.index(window) for window in windows]
        for window in chosen:
            if not -self._length <= window < self._length:
                raise NotFoundError(
                    f"{self._text.name!r} has {self._length} windows, so none is number {window}"
                )
        return [window % self._length for window in chosen]

    def _output(self, predictions: Any, windows: Iterable[int] | None) -> dict[str, Any]:
        chosen = None if windows is None else self._numbers(windows)
        return self._text._ref() | output_request(predictions, chosen, self._model_labels)

    def spans(
        self, predictions: Any, windows: Iterable[int] | None = None
    ) -> dict[int, list[dict[str, Any]]]:
        """Turn predictions into the spans of each document, by the document's number.

        `predictions` is what `Trainer.predict` returns or `compute_metrics` is given, or else
        logits or label ids with a row for each window, which may be padded on the right.
        `windows` says which those are if they are not all, as the `indices` of a Subset do.
        """
        reply = self._text._ask("text/predictions", **self._output(predictions, windows))
        return {document["document"]: document["spans"] for document in reply["documents"]}

    def score(self, predictions: Any, windows: Iterable[int] | None = None) -> dict[str, Any]:
        """Score what `spans` takes, as `Text.score` does stored predictions."""
        return self._text._score(self._output(predictions, windows))

    def store_predictions(
        self,
        name: str,
        predictions: Any,
        windows: Iterable[int] | None = None,
        *,
        append: bool = False,
        overwrite: bool = False,
        message: str = "",
    ) -> dict[str, Any]:
        """Store what `spans` takes under a name, for `Text.score` and `Text.disagreements`.

        They are written to the newest version, and are for the texts that this dataset reads.
        Only whole documents can be stored, so `windows` must have all the windows of each.
        """
        args = self._output(predictions, windows) | {"at": self._version, "predictions": name}
        args |= {"append": append, "overwrite": overwrite, "message": message}
        newest = self._text._within(self._text._scope.live)
        return dict(newest._write("text/store-predictions", **args))


def datasets_in(data: Any) -> list[TokenDataset]:
    """Return the TokenDatasets within what a Trainer takes as its data."""
    if isinstance(data, Subset):
        return datasets_in(data.dataset)
    if isinstance(data, ConcatDataset | Mapping):
        parts = data.values() if isinstance(data, Mapping) else data.datasets
        return [found for part in parts for found in datasets_in(part)]
    return [data] if isinstance(data, TokenDataset) else []


def windows_of(data: Any) -> tuple[TokenDataset, Sequence[int]] | None:
    """Return the TokenDataset that some data is or is a Subset of, and which windows it has."""
    if isinstance(data, TokenDataset):
        return data, range(len(data))
    if isinstance(data, Subset) and (found := windows_of(data.dataset)):
        whole, windows = found
        return whole, [windows[i] for i in data.indices]
    return None
