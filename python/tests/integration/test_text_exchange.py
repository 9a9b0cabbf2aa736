"""Exports of documents as other libraries read them, and the splits and labels of `datasets`."""

import json
from pathlib import Path

import datasets
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

import ladle

TOKENIZER = Path(__file__).parents[3] / "examples" / "tokenizer.json"
NAMES = ["O", "B-PER", "I-PER", "B-ORG", "I-ORG", "B-LOC", "I-LOC"]
PLACE = {"start": 6, "end": 14, "label": "PLACE", "text": "new york"}
DATE = {"start": 3, "end": 9, "label": "DATE", "text": "monday"}
RECORDS = [
    {"id": "007", "text": " the depot", "spans": []},
    {"id": "a", "text": "👩 to\r\nnew york", "spans": [PLACE]},
    {"id": "1e3", "text": "on monday", "spans": [DATE]},
]


def tagged(*rows, names=NAMES):
    columns = {"tokens": [row[0].split() for row in rows], "ner_tags": [row[1] for row in rows]}
    tags = datasets.List(datasets.ClassLabel(names=names))
    return datasets.Dataset.from_dict(columns).cast_column("ner_tags", tags)


def labels_of(text, window=0):
    return text[window]["labels"][1:-1].tolist()


def load(path):
    kind = "parquet" if path.endswith("parquet") else "json"
    return datasets.load_dataset(kind, data_files=path, split="train", cache_dir="cache")


@pytest.mark.parametrize("path", ["out.jsonl", "out.parquet"])
def test_other_libraries_read_documents_and_give_them_back(db, path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    labels = ["O", "B-PLACE", "I-PLACE", "B-DATE", "I-DATE"]
    db.create_text("t", RECORDS, TOKENIZER, labels=labels).export(path, documents=True)
    if path.endswith("parquet"):
        tables = [pq.read_table(path), pd.read_parquet(path), pl.read_parquet(path), load(path)]
    else:
        tables = [pd.read_json(path, lines=True), pl.read_ndjson(path), load(path)]
    for column in "id", "text", "spans":
        assert list(tables[-1][column]) == [record[column] for record in RECORDS]
    for i, table in enumerate(tables):
        with ladle.open(f"{i}.ladle") as other:
            text = other.create_text("t", table, TOKENIZER)
            assert list(text.documents()) == RECORDS
            # Only pyarrow keeps the metadata of a Parquet file.
            if i == 0 or path.endswith("jsonl"):
                assert text.labels == labels


def test_a_class_label_keeps_its_ids(db):
    data = tagged(("to new york", [0, 5, 6]))
    forms = [data, data.to_iterable_dataset(), data.with_transform(lambda rows: rows)]
    data.to_parquet("data.parquet")
    for i, records in enumerate([*forms, "data.parquet"]):
        with ladle.open(f"{i}.ladle") as other:
            text = other.create_text("t", records, TOKENIZER)
            assert (text.labels, labels_of(text)) == (NAMES, [0, 5, 6])
            text.append([{"id": "new", "text": "monday", "spans": [[0, 6, "DATE"]]}])
            assert text.labels == [*NAMES, "B-DATE", "I-DATE"]


@pytest.mark.parametrize(
    ("names", "options", "labels", "ids"),
    [
        (["O", "B-DATE"], {}, ["O", "B-DATE", "I-DATE"], [1, 2]),
        (["O", "DATE"], {}, ["O", "DATE"], [1, 1]),
        (["VERB", "NOUN"], {}, ["VERB", "NOUN", "O"], [1, 1]),
        (NAMES[:3], {"bilou": True}, [*NAMES[:3], "L-PER", "U-PER"], [1, 3]),
        (["O", "S-PER", "B-PER", "E-PER"], {}, ["O", "S-PER", "B-PER", "E-PER", "I-PER"], [2, 3]),
        (["0", "B-PER", "I-PER"], {}, ["O", "B-PER", "I-PER"], [1, 2]),
    ],
)
def test_a_class_label_gains_the_labels_that_it_lacks(db, names, options, labels, ids):
    text = db.create_text("t", tagged(("monday", [1]), names=names), TOKENIZER, **options)
    assert (text.labels, labels_of(text)) == (labels, ids)


def test_a_class_label_moves_no_id_that_the_file_has(db):
    old = db.create_text("old", [{"tokens": ["york"], "ner_tags": ["B-LOC"]}], TOKENIZER)
    with pytest.warns(ladle.Note, match="other ids"):
        new = db.create_text("new", tagged(("to new york", [0, 5, 6])), TOKENIZER)
    assert new.labels[:3] == old.labels == ["O", "B-LOC", "I-LOC"]
    assert labels_of(new) == [0, 1, 2]


@pytest.mark.parametrize("iterable", [False, True])
def test_a_dataset_dict_is_a_data_set_for_each_split(db, iterable):
    splits = datasets.DatasetDict(
        train=tagged(("to new york", [0, 5, 6])),
        validation=tagged(("the depot", [0, 3])),
        test=tagged(("the parcel", [-1, -1])),
    )
    if iterable:
        splits = datasets.IterableDatasetDict(
            {split: data.to_iterable_dataset() for split, data in splits.items()}
        )
    with pytest.warns(ladle.Note, match="ner/test: .*hidden") as notes:
        texts = db.create_text("ner", splits, TOKENIZER, max_length=16)
    assert len(notes) == 1
    assert db.version == 1
    assert {split: text.name for split, text in texts.items()} == {s: f"ner/{s}" for s in splits}
    assert [text.labels for text in texts.values()] == [NAMES] * 3
    assert [labels_of(text) for text in texts.values()] == [[0, 5, 6], [0, 3], [0, 0]]


def test_hidden_tags_are_not_mixed_with_real_ones(db):
    with pytest.raises(ladle.InvalidError, match="hidden"):
        db.create_text("t", tagged(("york", [5]), ("depot", [-1])), TOKENIZER)
    with pytest.raises(ladle.InvalidError, match="records:1"):
        db.create_text("t", tagged(("new york", [5, -1])), TOKENIZER)
    assert db.ls() == []


def test_the_folders_of_splits_are_never_merged(db, cli):
    splits = datasets.DatasetDict(train=tagged(("york", [5])), test=tagged(("depot", [3])))
    splits.save_to_disk("saved")
    for split, data in splits.items():
        data.to_parquet(f"hub/data/{split}-00000-of-00001.parquet")
        data.to_parquet(f"nested/{split}/0000.parquet")
        data.to_parquet(f"hive/split={split}/0.parquet")
    Path("conll").mkdir()
    for name in "train", "testa":
        Path(f"conll/{name}.json").write_text(json.dumps(RECORDS))
    causes = {"saved": "load_from_disk", "nested": "different folders"}
    for folder in "saved", "hub", "nested", "hive", "conll":
        cause = causes.get(folder, "different splits")
        with pytest.raises(ladle.InvalidError, match=cause):
            db.create_text("t", folder, TOKENIZER)
        assert cause in cli(f"text import run.ladle t {folder} --tokenizer {TOKENIZER}", fails=True)
    assert db.ls() == []

    for i, glob in enumerate(["hub/data/*", "nested/*/*"]):
        with pytest.warns(ladle.Note, match="different splits"):
            db.create_text(f"chosen{i}", glob, TOKENIZER)
    texts = db.create_text("t", datasets.load_from_disk("saved"), TOKENIZER)
    assert [labels_of(text) for text in texts.values()] == [[5], [3]]
