"""What users give as a tokenizer: a file, a model's name or folder, or one of Hugging Face's."""

from __future__ import annotations

import copy
import errno
import os
import re
from pathlib import Path
from typing import Any

from ._errors import InvalidError
from ._inputs import PathLike, is_path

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


def json_of(tokenizer: Any) -> bytes | PathLike:
    """Return the content of a tokenizer's tokenizer.json, or its path."""
    if not is_path(tokenizer):
        return _serialized(tokenizer)
    path = Path(tokenizer)
    if _is_model_name(tokenizer) or any((path / name).exists() for name in _CONFIGS):
        return _serialized(_load(os.fspath(tokenizer)))
    if not path.exists():
        cause = "No such file or folder, and it is not taken for a model's name, OWNER/MODEL"
        raise FileNotFoundError(errno.ENOENT, cause, os.fspath(tokenizer))
    return path / "tokenizer.json" if path.is_dir() else path


def _is_model_name(given: PathLike) -> bool:
    """Tell a name from a path, so that a mistyped path is not looked up on the Hub."""
    return (
        isinstance(given, str)
        and _MODEL_NAME.fullmatch(given) is not None
        and not given.lower().endswith(_FILE_ENDINGS)
        and not Path(given.partition("/")[0]).exists()
    )


def _load(model: str) -> Any:
    try:
        from transformers import AutoTokenizer
    except ImportError as error:
        raise ImportError(
            f"the tokenizer of the model {model!r} needs transformers; "
            "install that, or give the path of a tokenizer.json"
        ) from error
    try:
        loaded = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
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
