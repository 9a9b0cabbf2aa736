"""Annotated text for the Trainer of Hugging Face's transformers; see docs/guide/text.md."""

from . import _trainer
from ._dataset import TokenDataset
from ._metrics import compute_metrics

__all__ = ["TokenDataset", "compute_metrics"]

_trainer.install()
