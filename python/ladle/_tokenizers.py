"""What users give as a tokenizer: a file, a model's name or folder, or one of Hugging Face's."""

from __future__ import annotations

import copy
import errno
import os
import re
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from . import _inputs, _urls
from ._errors import InvalidError
from ._inputs import File, PathLike, is_path
from ._transfers import Transfers

# A name on the Hub is OWNER/MODEL. Only its oldest models also go by a name without an owner.
_MODEL_NAME = re.compile(
    r"\w[\w-]*/\w[\w.-]*"
    r"|(distil)?gpt2(-medium|-large|-xl)?"
    r"|((al|camem|distil)?bert|(distil|xlm-)?roberta|t5|xlnet)-(small|base|x*large|3b|11b)[\w-]*",
    re.ASCII,
)
_FILE_ENDINGS = (".json", ".txt", ".model", ".gz", ".zst")
# With one of these, transformers may build another tokenizer than tokenizer.json describes.
_CONFIGS = ("tokenizer_config.json", "config.json")
# These are the files of a model's folder that transformers makes a tokenizer from.
_TOKENIZER_FILE = re.compile(
    r"(tokenizer|vocab|merges|special_tokens|added_tokens|config|spiece|sentencepiece|spm|bpe)"
    r".*\.(json|txt|model|codes)"
)


def json_of(tokenizer: Any) -> bytes | File:
    """Return the content of a tokenizer's tokenizer.json, or the file that has it."""
    if not is_path(tokenizer):
        return tokenizer if _inputs.is_file(tokenizer) else _serialized(tokenizer)
    if _urls.is_url(tokenizer):
        return _of_url(tokenizer)
    if _urls.local(tokenizer) != os.fspath(tokenizer):
        tokenizer = Path(_urls.local(tokenizer))
    path = Path(tokenizer)
    if _is_model_name(tokenizer) or any((path / name).exists() for name in _CONFIGS):
        return _serialized(_load(os.fspath(tokenizer)))
    if not path.exists():
        cause = "No such file or folder, and it is not taken for a model's name, OWNER/MODEL"
        raise FileNotFoundError(errno.ENOENT, cause, os.fspath(tokenizer))
    return path / "tokenizer.json" if path.is_dir() else path


def _of_url(url: str) -> bytes | str:
    """Treat a remote folder as a local one is treated."""
    with closing(Transfers()) as transfers:
        if (names := transfers.names_in(url)) is None:
            return url
        url = url.rstrip("/")
        if not any(name in _CONFIGS for name in names):
            return f"{url}/tokenizer.json"
        with tempfile.TemporaryDirectory() as folder:
            for name in filter(_TOKENIZER_FILE.fullmatch, names):
                transfers.download(f"{url}/{name}", Path(folder, name))
            return _serialized(_load(url, folder))


def _is_model_name(given: PathLike) -> bool:
    """Tell a name from a path, so that a mistyped path is not looked up on the Hub."""
    return (
        isinstance(given, str)
        and _MODEL_NAME.fullmatch(given) is not None
        and not given.lower().endswith(_FILE_ENDINGS)
        and not Path(given.partition("/")[0]).exists()
    )


def _load(model: str, folder: str | None = None) -> Any:
    try:
        from transformers import AutoTokenizer
    except ImportError as error:
        raise ImportError(
            f"the tokenizer of the model {model!r} needs transformers; "
            "install that, or give the path of a tokenizer.json"
        ) from error
    try:
        loaded = AutoTokenizer.from_pretrained(folder or model, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InvalidError(f"{model}: transformers cannot load its tokenizer: {error}") from error
    # From a folder without a vocabulary, transformers makes a tokenizer of special tokens alone.
    if not loaded.get_vocab().keys() - loaded.get_added_vocab().keys():
        raise InvalidError(f"{model}: the model has no vocabulary")
    return loaded


def _serialized(tokenizer: Any) -> bytes:
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not hasattr(backend, "to_str"):
        raise TypeError(
            "the tokenizer must be a tokenizer.json, a model's name or folder, "
            f"or a fast tokenizer of Hugging Face, not {type(tokenizer).__name__}"
        )
    if getattr(tokenizer, "pad_token", None) is not None:
        # Only transformers knows the pad token of a model such as Qwen, so it goes into the file.
        backend = copy.copy(backend)
        backend.enable_padding(pad_id=tokenizer.pad_token_id, pad_token=tokenizer.pad_token)
    return str(backend.to_str()).encode()
