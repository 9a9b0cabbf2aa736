import json
import pickle
import random
import re
import runpy
import sys
from pathlib import Path

import datasets
import numpy as np
import pytest
import torch
import transformers
from torch.utils.data import DataLoader, Subset, random_split

import ladle
from ladle.hf import TokenDataset

EXAMPLES = Path(__file__).parents[3] / "examples"
TOKENIZER = EXAMPLES / "tokenizer.json"
KEYS = ["input_ids", "attention_mask", "labels"]
LABELS = ["O", "B-DATE", "I-DATE", "B-PLACE", "I-PLACE"]
ENTITIES = {"New York": "PLACE", "Friday": "DATE"}


def record(draw):
    choices = ["send", "the", "parcel", "to", "depot", "call", *ENTITIES]
    text = " ".join(draw.choices(choices, k=draw.randrange(1, 16)))
    found = re.finditer("|".join(ENTITIES), text)
    spans = [
        {"start": m.start(), "end": m.end(), "class": ENTITIES[m[0]], "text": m[0]} for m in found
    ]
    return {"text": text, "spans": spans}


RECORDS = [record(random.Random(seed)) for seed in range(48)]
SPANS = {number: one["spans"] for number, one in enumerate(RECORDS)}


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def text(db):
    """Its windows differ in length, are more than one call of `spans` reads, and overlap."""
    text = db.create_text("t", RECORDS, TOKENIZER, max_length=12, overlap=4)
    assert len(text) > 64
    return text


@pytest.fixture
def data(text):
    return TokenDataset(text)


@pytest.fixture
def tokenizer():
    return transformers.PreTrainedTokenizerFast(tokenizer_file=str(TOKENIZER), pad_token="[PAD]")


def trainer_of(data, settings=(), **options):
    transformers.set_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(json.loads(TOKENIZER.read_text())["model"]["vocab"]),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        id2label=data.id2label,
        label2id=data.label2id,
    )
    usual = {"max_steps": 60, "learning_rate": 1e-2, "save_strategy": "no", "use_cpu": True}
    usual |= {"disable_tqdm": True, "dataloader_pin_memory": False}
    arguments = transformers.TrainingArguments("out", **usual | dict(settings))
    model = transformers.BertForTokenClassification(config)
    return transformers.Trainer(model, arguments, **options)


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
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < before / 10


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
    grouped = trainer_of(data, {"train_sampling_strategy": "group_by_length"}).predict(data)
    count = len(data)
    for predictions, message in [
        (grouped, "without grouping by length"),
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


def test_the_example(db, public, monkeypatch, capsys):
    """The held-out sentences repeat the others, so that a short run can find entities."""
    sentences = re.split(r"\n\s*\n", public("text/wnut17train.conll").read_text())
    Path("few.conll").write_text("\n\n".join(sentences[:32] * 2))

    def run(tokenizer, epochs):
        line = ["example", "run.ladle", "few.conll", "--held-out", "32", "--epochs", str(epochs)]
        monkeypatch.setattr(sys, "argv", [*line, "--tokenizer", str(tokenizer)])
        runpy.run_path(str(EXAMPLES / "token_classifier.py"), run_name="__main__")
        printed = capsys.readouterr().out
        entities = sum(sentence.count("\tB-") for sentence in sentences[:32])
        assert f"32 held-out documents: {entities} entities" in printed
        return float(re.search(r"^F1 (.*)", printed, re.MULTILINE)[1])

    bert = public("tokenizers/bert-base-cased.json")
    assert run(bert, 1) < 0.1
    assert run(bert, 80) > 0.7
    assert db.version == 1
    run(TOKENIZER, 1)
    assert len(db.ls()) == 2
