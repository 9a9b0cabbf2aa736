"""Refuses a model, a tokenizer or a checkpoint that gives the data's ids another meaning."""

from __future__ import annotations

import json
import warnings
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from .._errors import InvalidError, Note
from .._text import Text
from ._dataset import TokenDataset, windows_of
from ._tokenizer import config_at, imported_with, pipeline_of, tokens_at

_STAMP = "ladle_tokenizer"  # the attribute of a model's config that says what it was trained with
_RECORD = "ladle.json"  # in a checkpoint, which has no config if its model is an adapter
_SAMPLED_DOCUMENTS = 1000
_SAMPLED_CHARACTERS = 2000  # of each
_REWINDOW = "text.rewindow(tokenizer) makes the windows again with another"

# What each dataset's windows have been searched for in vain, so that no evaluation searches again.
_unused: weakref.WeakKeyDictionary[TokenDataset, set[Any]] = weakref.WeakKeyDictionary()


def check_trainer(trainer: Any, model: Any, sets: list[TokenDataset]) -> None:
    """Check some datasets against each other, a model and a Trainer's tokenizers."""
    longest = max(sets, key=lambda data: len(data.labels))
    tokenized = next((data for data in sets if imported_with(data)), None)
    for data in sets:
        _check_labels(data, longest.labels, _name(longest))
        if tokenized is not None:
            _check_stamp(data, _stamp_of(tokenized), _name(tokenized), _REWINDOW)

    config = _config_of(model)
    labels = _labels_of(model, sets) or longest.labels
    holders = {"the Trainer": trainer.processing_class}
    holders["the collator"] = getattr(trainer.data_collator, "tokenizer", None)
    for data in sets:
        _check_labels(data, labels, "the model")
        if config is not None:
            _check_head(data, labels, config)
            _check_config(data, config)
        for whose, holder in holders.items():
            tokenizer = getattr(holder, "tokenizer", holder)  # a processor has one
            if isinstance(tokenizer, PreTrainedTokenizerBase):
                _check_tokenizer(data, tokenizer, whose)
    for data in sets:
        data._model_labels = labels


def record_training(model: Any, sets: list[TokenDataset]) -> dict[str, Any]:
    """Write into a model's config what it is trained with, and return that for its checkpoints."""
    labels = sets[0]._model_labels
    stamp = next(filter(None, map(_stamp_of, sets)), None)
    if (config := _config_of(model)) is not None:
        if _labels_of(model, sets):
            config.id2label = dict(enumerate(labels))
            config.label2id = {name: i for i, name in enumerate(labels)}
        if stamp:
            setattr(config, _STAMP, stamp)
    return {"labels": labels, "tokenizer": stamp}


def save_record(folder: Path, record: dict[str, Any]) -> None:
    (folder / _RECORD).write_text(json.dumps(record, indent=2) + "\n")


def check_checkpoint(folder: Path, sets: list[TokenDataset]) -> None:
    """Check what a Trainer is about to resume. One made without Ladle has only its usual files."""
    whose = f"the checkpoint {folder}"
    record, config = _read(folder / _RECORD), _read(folder / "config.json")
    labels = record.get("labels") or _in_order(config.get("id2label", {}))
    for data in sets:
        if not _are_generic(labels):
            _check_labels(data, labels, whose)
        if record.get("tokenizer"):
            _check_stamp(data, record["tokenizer"], whose, _REWINDOW)
        elif folder.is_dir():
            _check_tokens(data, tokens_at(str(folder)), whose, _REWINDOW)


def note_shared_documents(training: Any, evaluation: Any) -> None:
    """Warn of an evaluation set that has some of the training set's documents."""
    if (found := windows_of(training)) is None:
        return
    data, trained = found[0], set(found[1])
    for one in evaluation.values() if isinstance(evaluation, Mapping) else [evaluation]:
        if isinstance(one, TokenDataset) and training is data and _overlap(data._text, one._text):
            _note_leak(data, "documents", "take both from one call of text.split")
        if (other := windows_of(one)) is None or other[0] is not data:
            continue
        held_out = set(other[1]) - trained
        seams = [w for w in held_out if w - 1 in trained]
        seams += [w + 1 for w in held_out if w + 1 in trained]
        if any(batch["chunk_id"].any() for batch in data._batches(seams)):
            _note_leak(data, "documents with windows", "text.split parts it by document")


def _overlap(training: Text, evaluation: Text) -> bool:
    """Report whether a part that is held out shares ids with another of its text, or with all."""
    places = [(text._scope.live.address, text.name) for text in (training, evaluation)]
    ours, theirs = training._part, evaluation._part
    if places[0] != places[1] or ours == theirs:  # the same documents are scored on purpose
        return False
    if ours is None or theirs is None or ours["seed"] != theirs["seed"]:
        return True
    return bool(ours["from"] < theirs["to"] and theirs["from"] < ours["to"])


def _note_leak(data: TokenDataset, what: str, advice: str) -> None:
    message = (
        f"{_name(data)} has {what} in both the training and the evaluation set, so the scores"
        f" will be too high; {advice}"
    )
    warnings.warn(message, Note, stacklevel=5)


def _name(data: TokenDataset) -> str:
    return repr(data._text.name)


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _config_of(model: Any) -> Any:
    config = getattr(model, "config", None)
    return config if isinstance(config, PreTrainedConfig) else None


def _first_used(data: TokenDataset, key: str, ids: range | tuple[int, ...]) -> int | None:
    """Return one of some ids that the windows have as `input_ids` or as `labels`."""
    unused = _unused.setdefault(data, set())
    if not ids or (key, ids) in unused:
        return None
    for batch in data._batches(range(len(data))):
        values = batch[key][batch["attention_mask"] == 1]
        if isinstance(ids, range):
            used = values[(values >= ids.start) & (values < ids.stop)]
        else:
            used = values[np.isin(values, ids)]
        if used.size:
            return int(used[0])
    unused.add((key, ids))
    return None


def _in_order(id2label: Mapping[Any, str]) -> list[str]:
    return [id2label[key] for key in sorted(id2label, key=int)]


def _are_generic(labels: list[str]) -> bool:
    return labels == [f"LABEL_{i}" for i in range(len(labels))]


def _labels_of(model: Any, sets: list[TokenDataset]) -> list[str] | None:
    """Return the names of a model's labels. Generic ones take those of a map of the same length."""
    config = _config_of(model)
    if config is None or not config.id2label:
        return None
    labels = _in_order(config.id2label)
    if not _are_generic(labels):
        return labels
    # Every config has two by default, also that of a language model or of a head of the user's own.
    kinds = {kind for module in model.modules() for kind in type(module).__mro__}
    if len(labels) == 2 and not any("TokenClassification" in kind.__name__ for kind in kinds):
        return None
    for data in sets:
        if len(data.labels) == len(labels):
            return data.labels
    raise InvalidError(
        f"the model has {len(labels)} labels, but {_name(sets[0])} has {len(sets[0].labels)};"
        " make it with id2label=data.id2label and label2id=data.label2id"
    )


def _check_labels(data: TokenDataset, labels: list[str], whose: str) -> None:
    """Either map may go on after the other ends, unless the windows need what `labels` lacks."""
    own = data.labels
    for i, (name, other) in enumerate(zip(own, labels, strict=False)):
        if name != other:
            raise InvalidError(
                f"label {i} is {name!r} in {_name(data)}, but {other!r} in {whose}; give the text"
                " those with text.rewindow(labels=...), or start from a model that has no head"
            )
    if (used := _first_used(data, "labels", range(len(labels), len(own)))) is not None:
        raise InvalidError(
            f"{_name(data)} uses label {used}, {own[used]!r}, but {whose} has only"
            f" {len(labels)} labels; start a model with this dataset's id2label"
        )


def _check_head(data: TokenDataset, labels: list[str], config: Any) -> None:
    """Refuse a trained head whose labels `from_pretrained(..., id2label=)` has only renumbered."""
    saved = config_at(config.name_or_path, getattr(config, "_commit_hash", None))
    trained = _in_order(saved.get("id2label", {}))
    if len(trained) != len(labels):  # the head is a new one
        return
    for i, name in enumerate(trained):
        if name != labels[i] and name in labels:
            raise InvalidError(
                f"the model {config.name_or_path} was trained with {name!r} as label {i}, but"
                f" {_name(data)} has it as {labels.index(name)}; give the text the model's labels"
                " with text.rewindow(labels=...), or to train the head anew, set"
                ' model.config.name_or_path = ""'
            )


def _check_config(data: TokenDataset, config: Any) -> None:
    if size := getattr(config.get_text_config(), "vocab_size", None):
        _check_vocab_size(data, size)
    advice = (
        f"{_REWINDOW}. If the model is meant to learn this one, set model.config.{_STAMP} = None"
    )
    if hasattr(config, _STAMP):
        _check_stamp(data, getattr(config, _STAMP), "the model", advice)
    else:
        # Only the vocabulary must agree, since options such as add_prefix_space are a free choice.
        tokens = tokens_at(config.name_or_path, getattr(config, "_commit_hash", None))
        _check_tokens(data, tokens, f"the model {config.name_or_path}", advice)


def _check_vocab_size(data: TokenDataset, size: int) -> None:
    imported = imported_with(data)
    if imported is None:
        beyond = _first_used(data, "input_ids", range(size, 1 << 31))
    elif max(imported.own) < size:  # added tokens may lie beyond, as long as no window has them
        beyond = _first_used(data, "input_ids", range(size, max(imported.tokens) + 1))
    else:
        beyond = max(imported.own)
    if beyond is not None:
        raise InvalidError(
            f"the tokenizer of {_name(data)} gives the id {beyond}, but the model has only {size}"
            f" tokens; {_REWINDOW}, and model.resize_token_embeddings makes room for added tokens"
        )


def _stamp_of(data: TokenDataset) -> dict[str, Any] | None:
    if (imported := imported_with(data)) is None:
        return None
    added = {str(i): token for i, token in sorted(imported.added.items())}
    return {"fingerprint": imported.fingerprint, "added": added}


def _check_stamp(data: TokenDataset, stamp: dict[str, Any] | None, whose: str, advice: str) -> None:
    if stamp is None or (imported := imported_with(data)) is None:
        return
    if imported.fingerprint != stamp["fingerprint"]:
        raise InvalidError(
            f"{_name(data)} was imported with another tokenizer than {whose} has; {advice}"
        )
    _check_tokens(data, {int(i): token for i, token in stamp["added"].items()}, whose, advice)


def _check_tokens(data: TokenDataset, tokens: dict[int, str], whose: str, advice: str) -> None:
    """Refuse an id that the windows use, if it stands for another token elsewhere."""
    if (imported := imported_with(data)) is None or tokens is imported.tokens:
        return
    differing = tuple(i for i, token in tokens.items() if imported.tokens.get(i, token) != token)
    if (used := _first_used(data, "input_ids", differing)) is not None:
        raise InvalidError(
            f"{_name(data)} was imported with another tokenizer than {whose} has: the id {used}"
            f" is {imported.tokens[used]!r} in its windows, but {tokens[used]!r} there; {advice}"
        )


def _check_tokenizer(data: TokenDataset, tokenizer: Any, whose: str) -> None:
    """Refuse a tokenizer that would give other ids, since it is saved to be used with the model."""
    if (imported := imported_with(data)) is None:
        return
    if not hasattr(tokenizer, "backend_tokenizer"):
        tokens = {i: token for token, i in tokenizer.get_vocab().items()}
        _check_tokens(data, tokens, whose, _REWINDOW)
        return
    other = pipeline_of(tokenizer.backend_tokenizer.to_str())
    if data in other.agrees_on:
        return
    _check_tokens(data, other.tokens, whose, _REWINDOW)
    texts = _sample(data)
    for text, ours, theirs in zip(texts, imported.encode(texts), other.encode(texts), strict=True):
        if ours != theirs:
            raise InvalidError(
                f"{_name(data)} was imported with another tokenizer than {whose} has, which gives"
                f" other ids for {text[:60]!r}; {_REWINDOW}"
            )
    other.agrees_on.add(data)


def _sample(data: TokenDataset) -> list[str]:
    """Return the starts of some documents, evenly spaced."""
    count = data._text._describe()["documents"]
    numbers = range(0, count, count // _SAMPLED_DOCUMENTS + 1)
    texts = []
    for start in range(0, len(numbers), 16):  # so many fit in a reply, however long they are
        some = list(numbers[start : start + 16])
        reply = data._text._ask("text/show", **data._text._ref(), documents=some)
        texts += [document["text"][:_SAMPLED_CHARACTERS] for document in reply["documents"]]
    return texts
