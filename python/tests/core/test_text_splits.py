"""Dicts of splits, and the documents of a data set as records."""

import json
from pathlib import Path

import pytest

import ladle

TOKENIZER = Path(__file__).parents[3] / "examples" / "tokenizer.json"
PLAIN = {"text": "the depot"}


def record(label):
    return {"text": "new york", "spans": [[0, 8, label]]}


def labels(*classes):
    return ["O", *[f"{prefix}-{name}" for name in classes for prefix in "BI"]]


def test_splits_have_one_map_whatever_classes_each_has(db):
    Path("test.jsonl").write_text(json.dumps(record("A")))
    splits = {"test": "test.jsonl", "plain": [PLAIN], "train": iter([record("Z")])}
    with pytest.warns(ladle.Note, match="t/plain: no record has a span"):
        texts = db.create_text("t", splits, TOKENIZER, message="all three")
    assert list(texts) == list(splits)
    assert [text.labels for text in texts.values()] == [labels("Z", "A")] * 3
    assert texts["test"][0]["labels"].tolist() == [-100, 3, 4, -100]
    assert texts["train"][0]["labels"].tolist() == [-100, 1, 2, -100]
    assert (db.version, db.log()[0]["message"]) == (1, "all three")


def test_splits_are_stored_together_or_not_at_all(db):
    splits = {"train": [record("A")], "test": [record("A"), {"text": "a", "spans": [[0, 9, "A"]]}]}
    with pytest.raises(ladle.InvalidError, match=r"t/test: records:2: .*past the text"):
        db.create_text("t", splits, TOKENIZER)
    with db.transaction() as tx:
        with pytest.raises(ladle.InvalidError):
            tx.create_text("t", splits, TOKENIZER)
        with pytest.raises(ladle.InvalidError, match="must be aborted"):
            tx.commit()
    assert db.ls() == []
    with pytest.warns(ladle.Note, match="t/test: skipped records:2"):
        texts = db.create_text("t", splits, TOKENIZER, skip_bad=True)
    assert len(texts["test"]) == 1


def test_overwriting_splits_keeps_their_ids_and_settings(db):
    db.create_text("t", {"train": [record("Z")], "test": [record("M")]}, TOKENIZER, max_length=9)
    splits = {"train": [record("A")], "test": [record("Z")], "dev": [record("B")]}
    with pytest.raises(ladle.ExistsError, match="t/train"):
        db.create_text("t", splits, TOKENIZER)
    for text in db.create_text("t", splits, TOKENIZER, overwrite=True).values():
        assert (text.labels, text.stats()["max_length"]) == (labels("Z", "M", "A", "B"), 9)


def test_overwriting_splits_keeps_the_longest_of_their_maps(db):
    texts = db.create_text("t", {"train": [record("Z")], "test": [record("Z")]}, TOKENIZER)
    texts["test"].append([record("M")])
    splits = {"train": [record("A")], "test": [record("M")]}
    for text in db.create_text("t", splits, TOKENIZER, overwrite=True).values():
        assert text.labels == labels("Z", "M", "A")


def test_splits_whose_old_maps_differ_need_a_choice(db):
    db.create_text("t/train", [record("A")], TOKENIZER, labels=labels("A", "B"))
    with pytest.warns(ladle.Note, match="other ids"):
        db.create_text("t/test", [record("A")], TOKENIZER, labels=labels("B", "A"))
    splits = {"train": [record("A")], "test": [record("B")]}
    with pytest.raises(ladle.InvalidError, match="labels_from="):
        db.create_text("t", splits, TOKENIZER, overwrite=True)
    texts = db.create_text("t", splits, TOKENIZER, overwrite=True, labels_from="t/train")
    assert [text.labels for text in texts.values()] == [labels("A", "B")] * 2


@pytest.mark.parametrize(
    ("splits", "cause"),
    [
        ({}, "no splits"),
        ({"": [PLAIN]}, "name of a split"),
        ({"a/b": [PLAIN]}, "name of a split"),
        ({1: [PLAIN], "1": [PLAIN]}, "twice"),
        (PLAIN, "'text' is a field of a record"),
        ({"train": {"text": ["a"]}}, "'train' is a dict"),
    ],
)
def test_what_is_no_dict_of_splits_is_refused(db, splits, cause):
    with pytest.raises(ladle.InvalidError, match=cause):
        db.create_text("t", splits, TOKENIZER)


def test_documents_are_the_records_of_an_export(db, cli):
    records = [{"tokens": ["to", "new york"], "ner_tags": ["O", "B-PLACE"]}, record("CITY")]
    text = db.create_text("t", records, TOKENIZER)
    assert cli("text export run.ladle t out.jsonl --documents")["documents"] == 2
    exported = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert json.loads(exported[0].pop("ladle_settings"))["labels"] == text.labels
    assert list(text.documents()) == exported
    span = {"start": 3, "end": 11, "label": "PLACE", "text": "new york"}
    words = ["to", "new york"]
    assert exported[0] == {"id": 0, "text": "to new york", "spans": [span], "words": words}


def test_documents_come_in_pages_of_one_version(db):
    count = 40_000  # enough for two pages
    text = db.create_text("t", [record("A")] * count, TOKENIZER)
    documents = text.documents()
    text.delete([0, count - 1])
    assert [document["id"] for document in documents] == list(range(count))
    parts = [[document["id"] for document in part.documents()] for part in text.split(0.5)]
    assert sorted(parts[0] + parts[1]) == list(range(1, count - 1))


def test_documents_can_be_corrected_while_they_are_read(db):
    def renamed(documents, label):
        for document in documents:
            document["spans"][0]["label"] = label
            yield document

    text = db.create_text("t", [record("A")] * 3, TOKENIZER)
    text.update(renamed(text.documents(), "B"))
    assert text.stats()["classes"] == {"B": 3}
    with db.transaction() as tx:
        tx.text("t").update(renamed(tx.text("t").documents(), "C"))
    assert text.stats()["classes"] == {"C": 3}


def test_an_iterator_that_uses_its_transaction_is_refused_and_does_not_hang(db):
    def documents(text):
        yield from text.documents()

    db.create_text("t", [record("A")], TOKENIZER)
    with pytest.raises(ladle.InvalidError, match="make a list of it"), db.transaction() as tx:
        tx.text("t").update(documents(tx.text("t")))


def test_the_command_imports_splits(db, cli):
    for name, label in ("a", "Z"), ("b", "Y"), ("c", "A"):
        Path(f"{name}.jsonl").write_text(json.dumps(record(label)))
    command = f"text import-splits run.ladle t --tokenizer {TOKENIZER}"
    reply = cli(f"{command} test=c.jsonl train=a.jsonl train=b.jsonl")
    stored = [(split["name"], split["documents"]) for split in reply["splits"]]
    assert (reply["version"], stored) == (1, [("t/test", 1), ("t/train", 2)])
    assert db.text("t/test").labels == db.text("t/train").labels == labels("Y", "Z", "A")
