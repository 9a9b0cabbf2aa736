"""Entity scores for a Trainer, which does not tell `compute_metrics` what data it has evaluated."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from .._errors import InvalidError
from ._dataset import windows_of


@dataclass
class Evaluation:
    """One pass of a Trainer over some data."""

    data: Any
    drops_last: bool
    # With batch_eval_metrics, what `compute_metrics` has been given so far.
    rows: dict[str, list[Any]] = field(default_factory=lambda: {"predicted": [], "labels": []})


under_way: ContextVar[Evaluation] = ContextVar("evaluation")


def compute_metrics(prediction: Any, compute_result: bool = True) -> dict[str, float]:
    """Give a Trainer the `precision`, `recall` and `f1` of whole entities, over documents.

    Each class has them too, as in `PLACE_f1`. Pass this as the Trainer's `compute_metrics`, or
    call it from a function of your own. It scores whichever dataset the Trainer is evaluating.
    """
    evaluation = under_way.get(None)
    found = windows_of(evaluation.data) if evaluation else None
    if evaluation is None or found is None:
        raise InvalidError(
            "compute_metrics is for a Trainer that is evaluating a TokenDataset or a Subset of one;"
            " give it several as a dict, and elsewhere call TokenDataset.score"
        )
    data, windows = found
    request = data._output(prediction, None)
    for key, rows in evaluation.rows.items():
        rows.extend(request.get(key, []))
    if not compute_result:
        return {}
    request |= {key: rows or None for key, rows in evaluation.rows.items()}
    evaluation.rows = {key: [] for key in evaluation.rows}
    count = len(request["predicted"]) if evaluation.drops_last else len(windows)
    scores = data._text._score(request | {"windows": list(windows[:count])})

    names = "precision", "recall", "f1"
    metrics = {name: scores[name] for name in names}
    for label, of_class in sorted(scores["classes"].items()):
        metrics |= {f"{label}_{name}": of_class[name] for name in names}
    return metrics
