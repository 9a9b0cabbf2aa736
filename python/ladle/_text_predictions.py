"""A model's predictions for annotated text, in the form that the service takes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

import numpy as np

from ._arrays import NDArray, integers, numbers, vector
from ._errors import InvalidError


class ReadingOptions(TypedDict, total=False):
    """The options of an import that say how to read records."""

    format: str
    annotator: str | int
    tag_names: Sequence[str]
    text_field: str
    id_field: str
    spans_field: str
    words_field: str
    tags_field: str
    start_field: str
    end_field: str
    class_field: str


def output_request(
    output: Any, windows: Iterable[int] | None, labels: Sequence[str]
) -> dict[str, Any]:
    """Return the arguments that bring a model's output, given the names of the model's labels.

    `output` is what `Trainer.predict` returns or `compute_metrics` is given, or else logits or
    label ids with a row for each window.
    """
    truth = getattr(output, "label_ids", None)
    if hasattr(output, "predictions"):
        output = output.predictions
        if isinstance(output, tuple):  # hidden states or attentions follow the logits
            output = output[0]
    args: dict[str, Any] = {"predicted": _rows(output, len(labels)), "label_names": list(labels)}
    if truth is not None:
        args["labels"] = _rows(truth, len(labels))
    if windows is not None:
        args["windows"] = vector(list(windows), "windows")
    return args


def _rows(output: Any, num_labels: int) -> list[NDArray]:
    """Return each window's label ids, from rows or from batches of them."""
    rows: list[NDArray] = []
    for part in output:
        array = numbers(part, "the predictions")
        if array.dtype.kind == "f" and array.ndim > 1:
            if array.shape[-1] != num_labels:
                raise InvalidError(
                    f"the logits are for {array.shape[-1]} labels, but there are {num_labels}"
                )
            array = array.argmax(-1)
        array = integers(array, "the predicted labels")
        if array.ndim not in (1, 2):
            raise InvalidError("the predictions must have a row for each window")
        # One request has all the rows, so they go in a byte for each token where they fit.
        narrow = array.astype(np.int8)
        rows.extend(np.atleast_2d(narrow if np.array_equal(narrow, array) else array))
    return rows
