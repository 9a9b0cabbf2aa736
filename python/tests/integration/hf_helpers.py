"""What the tests of ladle.hf share."""

import json
import random
import re
from pathlib import Path

import pytest
import torch
import transformers

from ladle.hf import TokenDataset

TOKENIZER = Path(__file__).parents[3] / "examples" / "tokenizer.json"
VOCAB_SIZE = len(json.loads(TOKENIZER.read_text())["model"]["vocab"])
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
    """Its windows differ in length, are more than one call reads, and overlap."""
    text = db.create_text("t", RECORDS, TOKENIZER, max_length=12, overlap=4)
    assert len(text) > 64
    return text


@pytest.fixture
def data(text):
    return TokenDataset(text)


@pytest.fixture
def tokenizer():
    return transformers.PreTrainedTokenizerFast(tokenizer_file=str(TOKENIZER), pad_token="[PAD]")


def model_of(labels, kind=transformers.BertForTokenClassification, **options):
    """`labels` may be their number."""
    transformers.set_seed(0)
    if isinstance(labels, int):
        options["num_labels"] = labels
    else:
        options["id2label"] = dict(enumerate(labels))
    sizes = {"vocab_size": VOCAB_SIZE, "hidden_size": 32, "intermediate_size": 32}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    return kind(transformers.BertConfig(**sizes | options))


def arguments_of(settings=()):
    usual = {"max_steps": 60, "learning_rate": 1e-2, "save_strategy": "no", "use_cpu": True}
    usual |= {"disable_tqdm": True, "dataloader_pin_memory": False}
    return transformers.TrainingArguments("out", **usual | dict(settings))


def trainer_of(data, settings=(), **options):
    return transformers.Trainer(model_of(data.labels), arguments_of(settings), **options)
