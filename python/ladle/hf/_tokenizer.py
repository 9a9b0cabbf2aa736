"""Compares tokenizers by the ids that they give.

Their files will not do: transformers rebuilds a tokenizer when it loads one, and writes into it the
truncation and padding of the last call.
"""

from __future__ import annotations

import functools
import hashlib
import json
import weakref
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache  # type: ignore[import-not-found]
from huggingface_hub.errors import HFValidationError  # type: ignore[import-not-found]
from tokenizers import Tokenizer

from ._dataset import TokenDataset

# Text on which normalizers and rules for splitting differ.
_PROBE = (
    "The Café's  12345.67 naïve e\u0301 \ufb01 \uff21 co-op?!\r\n\tx_y(z) 東京 Привет 🙂 I'LL go "
)


class Pipeline:
    """A tokenizer.json, without what does not decide a text's ids."""

    def __init__(self, source: str | bytes) -> None:
        parts = json.loads(source) | {"truncation": None, "padding": None, "decoder": None}
        if "dropout" in parts["model"]:
            parts["model"]["dropout"] = None
        self._tokenizer = Tokenizer.from_str(json.dumps(parts))
        self.tokens = _by_id(self._tokenizer.get_vocab())
        self.own = _by_id(self._tokenizer.get_vocab(with_added_tokens=False))
        self.added = {i: token for i, token in self.tokens.items() if i not in self.own}
        # The datasets whose own tokenizer has been found to give the same ids.
        self.agrees_on: weakref.WeakSet[TokenDataset] = weakref.WeakSet()

    def encode(self, texts: list[str]) -> list[list[int]]:
        # encode_batch would start threads, which makes tokenizers warn in a DataLoader's workers.
        return [self._tokenizer.encode(text).ids for text in texts]

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the vocabulary and of the ids of some texts. Added tokens do not change it."""
        parts = json.loads(self._tokenizer.to_str()) | {"added_tokens": []}
        plain = Tokenizer.from_str(json.dumps(parts))
        vocabulary = sorted(self.own.items())
        words = " ".join(token for _, token in vocabulary[:: len(vocabulary) // 500 + 1])
        ids = [plain.encode(text).ids for text in (_PROBE, words, words.upper())]
        return hashlib.sha256(json.dumps([vocabulary, ids]).encode()).hexdigest()[:24]


def _by_id(vocabulary: dict[str, int]) -> dict[int, str]:
    return {i: token for token, i in vocabulary.items()}


pipeline_of = functools.lru_cache(maxsize=4)(Pipeline)
_imported: weakref.WeakKeyDictionary[TokenDataset, Pipeline | None] = weakref.WeakKeyDictionary()


def imported_with(data: TokenDataset) -> Pipeline | None:
    """Return the tokenizer of a dataset, or None if its records brought their tokens."""
    if data not in _imported:
        source = data._text.tokenizer_json()
        _imported[data] = pipeline_of(source) if source else None
    return _imported[data]


def tokens_at(name: str, revision: str | None = None) -> dict[int, str]:
    """Return the tokens of a model's folder or of its cached files, by id. Nothing is fetched."""
    if path := _find(name, "tokenizer.json", revision):
        return pipeline_of(path.read_bytes()).tokens
    if path := _find(name, "vocab.txt", revision):
        return dict(enumerate(path.read_text("utf-8").removesuffix("\n").split("\n")))
    return {}


def config_at(name: str, revision: str | None = None) -> dict[str, Any]:
    """Return the config.json of a model's folder or of its cached files. Nothing is fetched."""
    path = _find(name, "config.json", revision)
    return dict(json.loads(path.read_bytes())) if path else {}


def _find(name: str, file: str, revision: str | None) -> Path | None:
    if not name:
        return None
    path: Any = Path(name, file)
    if not Path(name).is_dir():
        try:
            path = try_to_load_from_cache(name, file, revision=revision)
        except HFValidationError:  # it is a folder that has gone
            return None
    return Path(path) if isinstance(path, str | Path) and Path(path).is_file() else None
