"""The options that settle how annotated text is read."""

from pathlib import Path

import pytest

import ladle

TOKENIZER = Path(__file__).parents[3] / "examples" / "tokenizer.json"


def test_line_ends_are_asked_for(db):
    records = [{"text": "Hello\r\nall\r\nand\r\nVisit Oslo now", "label": [[20, 24, "LOC"]]}]
    with pytest.raises(ladle.InvalidError, match='line_ends="exact" or line_ends="lf"'):
        db.create_text("t", records, tokenizer=TOKENIZER)
    text = db.create_text("t", records, tokenizer=TOKENIZER, line_ends="lf")
    window = text[0]
    assert window["offsets"][list(window["labels"]).index(1)][0] == 23


def test_an_annotator_is_asked_for(db):
    spans = [{"start": 0, "end": 2, "label": c, "user": user} for user, c in enumerate("PQ")]
    records = [{"text": "in Oslo", "annotations": spans}]
    with pytest.raises(ladle.InvalidError, match=r'disagree; pass annotator=.*annotator="first"'):
        db.create_text("t", records, tokenizer=TOKENIZER)
    text = db.create_text("t", records, tokenizer=TOKENIZER, annotator=1)
    assert text.labels == ["O", "B-Q", "I-Q"]
