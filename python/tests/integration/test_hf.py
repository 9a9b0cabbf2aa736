import json
import pickle
import random
from pathlib import Path

import datasets
import numpy as np
import pytest
import torch
import transformers
from torch.utils.data import DataLoader, Subset, random_split

import hf_helpers
import ladle
from hf_helpers import LABELS, RECORDS, SPANS, TOKENIZER, trainer_of
from ladle.hf import TokenDataset

KEYS = ["input_ids", "attention_mask", "labels"]

data, one_thread, text, tokenizer = (
    hf_helpers.data,
    hf_helpers.one_thread,
    hf_helpers.text,
    hf_helpers.tokenizer,
)


def plain(items):
    return [{key: value.tolist() for key, value in item.items()} for item in items]


def windows_of(text):
    text.export("windows.jsonl")
    rows = map(json.loads, Path("windows.jsonl").read_text().splitlines())
    return [{key: row[key] for key in KEYS} for row in rows]


def test_items_are_the_windows(db, text, data):
    want = windows_of(text)
    assert plain(data) == want
    assert plain([data[-1], data[np.int64(3)], data[torch.tensor(5)]]) == [want[-1], *want[3:6:2]]
    assert {value.dtype for value in data[0].values()} == {torch.int64}
    assert plain(TokenDataset(text.as_torch())) == want
    assert (len(data), data.version, data.labels) == (len(want), db.version, LABELS)
    assert data.id2label == dict(enumerate(LABELS))
    assert data.label2id == {name: LABELS.index(name) for name in LABELS}
    for beyond in len(data), -len(data) - 1:
        with pytest.raises(IndexError, match=f"none is number {beyond}"):
            data[beyond]


def test_a_batch_is_one_call_and_padded_to_its_longest(text, data, monkeypatch):
    want, calls, batch = windows_of(text), [], ladle.Text.batch
    monkeypatch.setattr(ladle.Text, "batch", lambda *args: calls.append(args) or batch(*args))
    short = [i for i, row in enumerate(want) if len(row["labels"]) < 9]
    (got,) = DataLoader(Subset(data, short), batch_size=len(short))
    assert len(calls) == 1
    for key, padding in zip(KEYS, [0, 0, -100], strict=True):
        assert got[key].tolist() == [(want[i][key] + [padding] * 8)[:8] for i in short]
    assert data.__getitems__([]) == []


def test_one_version_outlasts_changes_and_gc(db, text, data):
    want = windows_of(text)
    text.append([{"text": "the depot", "spans": [[4, 9, "SHOP"]]}])
    assert TokenDataset(text).labels == [*LABELS, "B-SHOP", "I-SHOP"]
    assert TokenDataset(db.at(data.version).text("t")).labels == LABELS
    db.remove("t")
    db.gc(keep_last=1)
    for one in data, pickle.loads(pickle.dumps(data)):
        assert (plain(one), one.labels, one.version) == (want, LABELS, 1)


def test_what_has_no_version_is_refused(db, text):
    with db.transaction() as tx, pytest.raises(ladle.InvalidError, match="transaction"):
        TokenDataset(tx.text("t"))
    with pytest.raises(TypeError, match="not a str"):
        TokenDataset("t")


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_read_the_same_version(db, data, start):
    want = plain(DataLoader(data, batch_size=8))
    db.create_text("t", RECORDS[::-1], TOKENIZER, overwrite=True)
    loader = DataLoader(data, batch_size=8, num_workers=1, multiprocessing_context=start)
    assert plain(loader) == want


def test_trainer_learns_the_spans_with_any_collator(data, tokenizer):
    collator = transformers.DataCollatorForTokenClassification(tokenizer)
    weights = []
    for options in {}, {"processing_class": tokenizer}, {"data_collator": collator}:
        trainer = trainer_of(data, train_dataset=data, **options)
        assert data.spans(trainer.predict(data)) != SPANS
        trainer.train()
        assert data.spans(trainer.predict(data)) == SPANS
        weights.append(trainer.model.classifier.weight)
    assert torch.equal(weights[0], weights[1]) and torch.equal(weights[0], weights[2])


@pytest.mark.parametrize(
    "settings",
    [
        {"train_sampling_strategy": "group_by_length"},
        {"dataloader_num_workers": 1, "dataloader_persistent_workers": True},
    ],
    ids=["grouped", "worker"],
)
def test_trainer_takes_a_random_split(data, settings):
    train, held_out = random_split(data, [0.8, 0.2], torch.Generator().manual_seed(0))
    trainer = trainer_of(data, settings, train_dataset=train, eval_dataset=held_out)
    before = trainer.evaluate()["eval_loss"]
    with pytest.warns(ladle.Note, match="windows in both .* text.split"):
        trainer.train()
    assert trainer.evaluate()["eval_loss"] < before / 10


def test_grouping_by_length_reads_in_batches_and_keeps_predictions_in_order(data, monkeypatch):
    calls, batch = [], ladle.Text.batch
    monkeypatch.setattr(ladle.Text, "batch", lambda *args: calls.append(args) or batch(*args))
    trainer = trainer_of(data, {"train_sampling_strategy": "group_by_length"}, train_dataset=data)
    trainer.get_train_dataloader()
    assert len(calls) <= 4  # the sampler also looks at the first window
    assert data.spans(trainer.predict(data).label_ids) == SPANS


def test_joined_datasets_need_a_collator_that_pads(data, tokenizer):
    collator = transformers.DataCollatorForTokenClassification(tokenizer, pad_to_multiple_of=8)
    output = trainer_of(data, data_collator=collator).predict(data + data)
    assert output.label_ids.shape == (2 * len(data), 16)
    assert data.spans(output.label_ids[len(data) :]) == SPANS


def test_spans_of_whatever_the_trainer_gives(data):
    trainer = trainer_of(data, train_dataset=data, eval_dataset=data)
    trainer.train()
    logits = trainer.predict(data).predictions
    ids = logits.argmax(-1)
    ragged = [row[: len(item["labels"])].tolist() for row, item in zip(ids, data, strict=True)]
    for predictions in logits, ids, ragged, torch.from_numpy(logits).bfloat16():
        assert data.spans(predictions) == SPANS

    trainer.model.config.output_hidden_states = True
    output = trainer.predict(data)
    assert isinstance(output.predictions, tuple) and data.spans(output) == SPANS
    trainer.model.config.output_hidden_states = False

    trainer.args.eval_do_concat_batches = False
    output = trainer.predict(data)
    assert isinstance(output.predictions, list) and data.spans(output) == SPANS

    trainer.preprocess_logits_for_metrics = lambda logits, labels: logits.argmax(-1)
    trainer.compute_metrics = lambda output: {"right": data.spans(output) == SPANS}
    assert trainer.evaluate()["eval_right"]


def test_spans_of_some_windows(text, data):
    labels = text.batch(range(len(data)))["labels"]
    order = random.Random(0).sample(range(len(data)), len(data))
    assert data.spans(labels[order], order) == SPANS
    cut = text.document(40)["first_window"]
    assert data.spans(labels[cut:], range(cut, len(data))) == {n: SPANS[n] for n in range(40, 48)}
    assert data.spans([], []) == {}


def test_spans_on_both_sides_of_a_missing_window(db):
    one = {"text": "to to to depot to to call", "spans": [[9, 14, "A"], [21, 25, "B"]]}
    text = db.create_text("t", [one], TOKENIZER, max_length=7, overlap=4)
    labels = text.batch([2, 0])["labels"]
    assert (labels == 1).sum() == 2  # each has the first span
    assert TokenDataset(text).spans(labels, [2, 0]) == {0: text.document(0)["spans"]}


def test_predictions_that_do_not_fit_are_refused(data):
    count = len(data)
    backwards = trainer_of(data).predict(Subset(data, range(count)[::-1]))
    for predictions, message in [
        (backwards, "other labels than window 0"),
        (np.zeros((5, 12), int), f"for 5 windows, not {count}"),
        (np.zeros((count, 12, 4)), "logits are for 4 labels"),
        (np.zeros((count, 12)), "must be integers"),
        (np.zeros(count, int), "a row for each window"),
        (np.zeros((count, 2), int), "but 2 labels were predicted"),
        (np.full((count, 12), 5), "but 5 was predicted"),
    ]:
        with pytest.raises(ladle.InvalidError, match=message):
            data.spans(predictions)


def test_import_with_a_tokenizer_of_transformers(db, tokenizer):
    texts = [one["text"] for one in RECORDS]
    want = tokenizer(texts)["input_ids"]
    tokenizer(texts, padding="max_length", truncation=True, max_length=5)  # which it remembers
    text = db.create_text("t", RECORDS, tokenizer)
    assert [row["input_ids"] for row in windows_of(text)] == want


@pytest.mark.parametrize("form", [None, "numpy", "torch"])
def test_import_of_a_dataset_of_records(db, text, form):
    records = datasets.Dataset.from_list(RECORDS).with_format(form)
    other = db.create_text("other", records, TOKENIZER, max_length=12, overlap=4)
    assert windows_of(other) == windows_of(text)


def test_import_of_a_dataset_with_class_labels(db):
    names = ["I-LOC", "B-LOC", "O"]
    words = datasets.Dataset.from_dict({"tokens": [["to", "New", "York"]], "ner_tags": [[2, 1, 0]]})
    words = words.cast_column("ner_tags", datasets.List(datasets.ClassLabel(names=names)))
    text = db.create_text("t", words, TOKENIZER, labels=words.features["ner_tags"].feature.names)
    assert text.labels == names
    assert db.create_text("own", words, TOKENIZER).document(0) == text.document(0)
    assert text.document(0)["spans"] == [
        {"start": 3, "end": 11, "class": "LOC", "text": "New York"}
    ]
