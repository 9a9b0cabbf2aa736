"""Annotated text for the Trainer of Hugging Face's transformers; see docs/guide/text.md.

Importing this wraps some methods of `Trainer`. They act only on a `TokenDataset`, which may be
within a `Subset`, a `ConcatDataset` or a dict. Training, evaluating and predicting then raise
`InvalidError` unless all of these agree with the data:

- The model's `id2label` has the same name for each id. Either map may be the longer, if the model
  has every label in use. Generic `LABEL_n` names need only be the right number.
- A head that was kept from the model's `name_or_path` had no other id for any of the labels.
- Its `vocab_size` has room for the vocabulary, and for the added tokens in use.
- The tokenizer at its `name_or_path`, if on disk or cached, has the same token for each id in use.
- So do the `processing_class` and the collator's tokenizer. They must also give the same ids for
  the first 2,000 characters of up to 1,000 documents.
- The other datasets, a model that was trained before, and a resumed checkpoint have the same labels
  and tokenizer, apart from added tokens that are not in use.

Text that was imported without a tokenizer is checked only for its labels and the range of its ids.

Training records a fingerprint of the tokenizer as `ladle_tokenizer` in the model's config, and with
the labels as `ladle.json` in each saved folder. Predictions keep the order of the windows, even
where training groups them by length.
"""

from . import _trainer
from ._dataset import TokenDataset
from ._metrics import compute_metrics

__all__ = ["TokenDataset", "compute_metrics"]

_trainer.install()
