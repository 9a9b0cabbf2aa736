"""Connects a Trainer to its TokenDatasets.

A Trainer tells a dataset nothing of its model or its tokenizer, and tells `compute_metrics`
nothing of the dataset. So five of its methods are wrapped. Each wrapper only calls the Trainer's
method unless the data is Ladle's.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from transformers import Trainer
from transformers.trainer_utils import get_last_checkpoint

from .._wrapping import wrap_methods
from . import _checks
from ._dataset import datasets_in
from ._metrics import Evaluation, under_way

_TRAINED = "_ladle_trained"  # an attribute of a Trainer: what its model is trained with


def install() -> None:
    wrappers: dict[str, Callable[..., Any]] = {
        "train": _train,
        "call_model_init": _call_model_init,
        "save_model": _save_model,
        "evaluation_loop": _evaluation_loop,
        "_get_eval_sampler": _get_eval_sampler,
    }
    wrap_methods(Trainer, wrappers)


def _train(
    method: Callable[..., Any],
    trainer: Any,
    resume_from_checkpoint: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    if training := datasets_in(trainer.train_dataset):
        folder = resume_from_checkpoint
        if folder is True:
            folder = get_last_checkpoint(trainer.args.output_dir)
        if folder:
            _checks.check_checkpoint(Path(folder), training)
        _checks.note_shared_documents(trainer.train_dataset, trainer.eval_dataset)
        _begin(trainer, trainer.model)
    return method(trainer, resume_from_checkpoint, *args, **kwargs)


def _call_model_init(method: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    model = method(trainer, *args, **kwargs)
    if hasattr(trainer, _TRAINED) and datasets_in(trainer.train_dataset):  # `train` has a new model
        _begin(trainer, model)
    return model


def _begin(trainer: Any, model: Any) -> None:
    """Check a model that is about to be trained, and record what with."""
    sets = datasets_in(trainer.train_dataset) + datasets_in(trainer.eval_dataset)
    _checks.check_trainer(trainer, model, sets)
    setattr(trainer, _TRAINED, _checks.record_training(model, sets))


def _save_model(
    method: Callable[..., Any], trainer: Any, output_dir: Any = None, *args: Any, **kwargs: Any
) -> None:
    method(trainer, output_dir, *args, **kwargs)
    if hasattr(trainer, _TRAINED) and trainer.args.should_save:
        _checks.save_record(Path(output_dir or trainer.args.output_dir), getattr(trainer, _TRAINED))


def _evaluation_loop(
    method: Callable[..., Any], trainer: Any, dataloader: Any, *args: Any, **kwargs: Any
) -> Any:
    data = getattr(dataloader, "dataset", None)
    if sets := datasets_in(data):
        _checks.check_trainer(trainer, trainer.model, datasets_in(trainer.train_dataset) + sets)
        if hasattr(trainer, _TRAINED) and kwargs.get("description") == "Evaluation":
            _checks.note_shared_documents(trainer.train_dataset, data)
    token = under_way.set(Evaluation(data, trainer.args.dataloader_drop_last))
    try:
        return method(trainer, dataloader, *args, **kwargs)
    finally:
        under_way.reset(token)


def _get_eval_sampler(method: Callable[..., Any], trainer: Any, eval_dataset: Any) -> Any:
    """Keep predictions in the order of their windows, which grouping by length would shuffle."""
    return None if datasets_in(eval_dataset) else method(trainer, eval_dataset)
