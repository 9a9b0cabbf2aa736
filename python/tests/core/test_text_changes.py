import numpy as np
import pytest

import ladle

pytestmark = pytest.mark.filterwarnings("error::ladle.Note")


@pytest.fixture
def tokenizer(root):
    return root / "examples/tokenizer.json"


def records(count, name="PLACE"):
    return [
        {"id": f"d{i}", "text": "new york opens", "spans": [[0, 8, name]]} for i in range(count)
    ]


def ids_of(text):
    return {text.document(n)["id"] for n in range(text.stats()["documents"])}


def test_overwriting_keeps_the_ids_and_the_settings(db, tokenizer):
    both = [*records(1, "AGE"), {"text": "new", "spans": [[0, 3, "NAME"]]}]
    before = db.create_text("train", both, tokenizer, max_length=64, overlap=0, first_piece=True)
    labels = before.labels
    assert db.create_text("val", records(1, "NAME"), tokenizer).labels == labels
    stats = db.create_text("train", records(1, "NAME"), tokenizer, overwrite=True).stats()
    assert (stats["labels"], stats["max_length"], stats["overlap"]) == (labels, 64, 0)
    assert stats["first_piece"]
    again = db.create_text("train", both, tokenizer, overwrite=True, first_piece=False)
    assert not again.stats()["first_piece"]


def test_ids_that_cannot_be_shared_and_dropped_spans_are_noted(db, tokenizer):
    db.create_text("train", records(1), tokenizer)
    with pytest.warns(ladle.Note, match='"PLACE" has other ids in "train"'):
        db.create_text("val", records(1), tokenizer, labels=["B-PLACE", "I-PLACE", "O"])
    nested = [{"text": "new york", "spans": [[0, 8, "CITY"], [4, 8, "STATE"]]}]
    with pytest.warns(ladle.Note, match="dropped 1 span"):
        db.create_text("nested", nested, tokenizer)
    with pytest.warns(ladle.Note, match="2 records repeated an earlier id"):
        db.create_text("twice", records(2, "TOWN") * 2, tokenizer)


def test_text_that_is_there_keeps_its_corrections(db, tokenizer):
    db.create_text("t", records(3), tokenizer, max_length=16, ignore="PLACE").delete("d1")
    again = db.create_text("t", records(3), tokenizer, max_length=16, ignore="PLACE", exist_ok=True)
    assert ids_of(again) == {"d0", "d2"}
    with pytest.raises(ladle.ExistsError, match="max_length=16, not 8"):
        db.create_text("t", records(3), tokenizer, max_length=8, exist_ok=True)


def test_a_gc_erases_deleted_and_replaced_text(db, tokenizer, tmp_path):
    secrets = [{"id": i, "text": f"new SECRET{i}", "spans": [[4, 11, "KEY"]]} for i in range(2)]
    text = db.create_text("t", records(50) + secrets, tokenizer)
    text.store_predictions("p", secrets)
    text.delete(0)
    text.update({"id": 1, "text": "new york", "spans": [[0, 3, "KEY"]]})
    before = list(text.documents())
    assert b"SECRET" in (tmp_path / "run.ladle").read_bytes()
    db.gc(keep_last=1)
    db.compact()
    assert b"SECRET" not in (tmp_path / "run.ladle").read_bytes()
    assert list(text.documents()) == before


def test_a_document_is_corrected_and_the_diff_shows_how(db, tokenizer):
    text = db.create_text("t", records(3), tokenizer)
    db.tag("before")
    document = text.document(id="d1")
    document["spans"] = [{"start": 4, "end": 8, "class": "CITY"}]
    with pytest.warns(ladle.Note, match="now end with .*B-CITY"):
        text.update(document)
    assert text.delete({"d0"}) == 1
    assert text.labels == ["O", "B-PLACE", "I-PLACE", "B-CITY", "I-CITY"]
    assert text[0]["labels"].tolist() == [-100, 0, 3, 0, 0, -100]
    with pytest.raises(ladle.InvalidError, match='already has a document with the id "d2"'):
        text.append(records(3)[2:])
    with pytest.raises(ladle.NotFoundError, match='no document with the id "d0"'):
        text.delete(["d1", "d0"])
    assert ids_of(text) == {"d1", "d2"}
    shown = str(db.diff("before"))
    assert "'added_spans': [{'start': 4, 'end': 8, 'class': 'CITY', 'text': 'york'}]" in shown
    assert "'id': 'd0', 'change': 'removed'" in shown


def test_a_document_stays_on_its_side_of_a_split(db, tokenizer):
    text = db.create_text("t", records(200), tokenizer)
    train, validation, test = text.split(0.2, 0.1, seed=3)
    held = ids_of(validation)
    assert 25 < len(held) < 55
    assert sorted([*ids_of(train), *held, *ids_of(test)]) == sorted(ids_of(text))
    assert ids_of(text.split(0.2)[1]) != held

    gone, fixed = sorted(held)[:2]
    text.delete(gone)
    validation.update({"id": fixed, "text": "friday", "spans": [[0, 6, "PLACE"]]})
    text.append(records(300)[200:])
    assert ids_of(validation) & {f"d{i}" for i in range(200)} == held - {gone}
    assert validation.document(id=fixed)["text"] == "friday"
    with pytest.raises(ladle.NotFoundError):
        train.document(id=fixed)
    documents = np.concatenate([batch["document"] for batch in validation.loader(batch_size=8)])
    assert documents.tolist() == list(range(len(validation)))
    with pytest.raises(ladle.InvalidError, match="one part would have none"):
        text.split(1e-9)


def test_rewindowing_needs_no_source(db, tokenizer):
    text = db.create_text("t", records(2), tokenizer, bilou=True)
    db.tag("long")
    short = text.rewindow(max_length=4, name="short")
    assert (len(text), len(short), short.labels) == (2, 6, text.labels)
    assert len(text.rewindow(max_length=4, overlap=0)) == 4
    assert len(db.at("long").text("t").rewindow(name="back")) == 2


def test_a_loader_refuses_the_state_of_other_ids(db, tokenizer):
    state = db.create_text("t", records(2), tokenizer).loader().state_dict()
    db.text("t").append([{"text": "new", "spans": [[0, 3, "AGE"]]}])
    db.text("t").loader().load_state_dict(state)
    swapped = db.create_text("t", records(2, "AGE"), tokenizer, overwrite=True, labels=[])
    with pytest.raises(ladle.InvalidError, match="label 1 of 't' was 'B-PLACE', not 'B-AGE'"):
        swapped.loader().load_state_dict(state)
