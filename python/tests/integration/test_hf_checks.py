"""A Trainer that is given nothing but a TokenDataset refuses what gives its ids another meaning."""

import json
import shutil
import warnings
from pathlib import Path

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer
from torch.utils.data import Subset

import hf_helpers
import ladle
from hf_helpers import LABELS, RECORDS, TOKENIZER, VOCAB_SIZE, arguments_of, model_of
from ladle.hf import TokenDataset, compute_metrics

data, one_thread, text, tokenizer = (
    hf_helpers.data,
    hf_helpers.one_thread,
    hf_helpers.text,
    hf_helpers.tokenizer,
)

SWAPPED = ["O", "B-PLACE", "I-PLACE", "B-DATE", "I-DATE"]
SHOP = {"id": "shop", "text": "the depot", "spans": [[4, 9, "SHOP"]]}


def train(model, data, resume=None, steps=1, **options):
    arguments = arguments_of({"max_steps": steps, "save_strategy": "steps", "save_steps": 1})
    trainer = transformers.Trainer(model, arguments, train_dataset=data, **options)
    trainer.train(resume)
    return trainer


def refused(message):
    return pytest.raises(ladle.InvalidError, match=message)


def variant(kind):
    """Write a tokenizer of the same size that gives other ids, and return its path."""
    parts = json.loads(TOKENIZER.read_text())
    vocab = parts["model"]["vocab"]
    if kind == "swapped":
        vocab["send"], vocab["depot"] = vocab["depot"], vocab["send"]
    else:
        parts["normalizer"]["lowercase"] = False
    Path(f"{kind}.json").write_text(json.dumps(parts))
    return f"{kind}.json"


def fast(path):
    return transformers.PreTrainedTokenizerFast(tokenizer_file=str(path), pad_token="[PAD]")


def imported(db, name, tokenizer=TOKENIZER, records=RECORDS, **options):
    return TokenDataset(db.create_text(name, records, tokenizer, **options))


class Bare(torch.nn.Module):
    """A model without a config."""

    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(VOCAB_SIZE, len(LABELS))

    def forward(self, input_ids, attention_mask, labels):
        logits = self.table(input_ids)
        return {"loss": torch.nn.functional.cross_entropy(logits.mT, labels), "logits": logits}


def test_the_models_labels_must_be_the_datas(data):
    message = "label 1 is 'B-DATE' in 't', but 'B-PLACE' in the model"
    for given in data, Subset(Subset(data, range(9)), range(3)), data + data:
        with refused(message):
            train(model_of(SWAPPED), given)
    with refused(message):
        transformers.Trainer(model_of(SWAPPED), arguments_of()).predict(data)
    with refused("uses label [34], .* but the model has only 3"):
        train(model_of(LABELS[:3]), data)
    for count in 2, 7:
        with refused(f"the model has {count} labels, but 't' has 5"):
            train(model_of(count), data)


def test_generic_labels_get_their_names(data):
    for model, options in (model_of(5), {}), (None, {"model_init": lambda: model_of(5)}):
        train(model, data, **options).save_model("saved")
        config = transformers.AutoConfig.from_pretrained("saved")
        assert (config.id2label, config.label2id) == (data.id2label, data.label2id)


def test_either_map_may_go_on_while_the_data_does_not_need_it(db, text, data):
    longer = [*LABELS, "B-SHOP", "I-SHOP"]
    trainer = train(model_of(longer), data, compute_metrics=compute_metrics)
    trainer.model.classifier.bias.data[5] = 100
    output = trainer.predict(data)
    assert output.metrics["test_SHOP_precision"] == 0
    assert {span["class"] for span in data.spans(output)[0]} == {"SHOP"}

    train(model_of(LABELS), imported(db, "unused", labels=longer))
    text.append([SHOP])
    with refused("uses label 5, 'B-SHOP'"):
        train(model_of(LABELS), data, eval_dataset=TokenDataset(text))
    assert train(model_of(7), data, eval_dataset=TokenDataset(text)).model.config.id2label[6]


def test_a_model_with_another_head_has_no_labels_to_check(data, tokenizer):
    model = model_of(2, transformers.BertForMaskedLM)
    train(model, data)
    assert model.config.id2label == {0: "LABEL_0", 1: "LABEL_1"}


def test_the_sets_must_agree(db, data):
    with refused("label 1 is 'B-PLACE' in 'other', but 'B-DATE' in 't'"):
        train(Bare(), data, eval_dataset={"a": data, "b": imported(db, "other", labels=SWAPPED)})
    trainer = train(Bare(), data)
    for kind in "swapped", "cased":
        with refused(f"'{kind}' was imported with another tokenizer than 't' has"):
            trainer.evaluate(imported(db, kind, variant(kind), labels=LABELS))
    trainer.evaluate(imported(db, "same", fast(TOKENIZER), labels=LABELS, max_length=9))


def test_the_ids_must_fit_the_model(db, data):
    with refused(f"gives the id {VOCAB_SIZE - 1}, but the model has only {VOCAB_SIZE - 1}"):
        train(model_of(LABELS, vocab_size=VOCAB_SIZE - 1), data)
    train(model_of(LABELS, vocab_size=VOCAB_SIZE + 24), data)
    grown = Tokenizer.from_file(str(TOKENIZER))
    grown.add_tokens(["unheard"])
    train(model_of(LABELS), imported(db, "unused", grown))
    grown.add_tokens(["New York"])
    with refused(f"gives the id {VOCAB_SIZE + 1}"):
        train(model_of(LABELS), imported(db, "used", grown))

    record = {"text": "a", "spans": [[0, 1, "A"]], "input_ids": [99], "offsets": [[0, 1]]}
    with refused("gives the id 99"):
        train(model_of(3), imported(db, "ids", None, [record]))
    train(model_of(3, vocab_size=100), TokenDataset(db.text("ids")))


@pytest.mark.parametrize(("kind", "message"), [("swapped", "the id"), ("cased", "other ids for")])
def test_the_trainers_and_the_collators_tokenizer(data, kind, message):
    other = fast(variant(kind))
    with refused(f"another tokenizer than the Trainer has.*{message}"):
        train(model_of(LABELS), data, processing_class=other)
    collator = transformers.DataCollatorForTokenClassification(other)
    with refused(f"another tokenizer than the collator has.*{message}"):
        train(model_of(LABELS), data, data_collator=collator)


def test_only_what_decides_the_datas_ids_counts(data, tokenizer):
    tokenizer(["send"], padding="max_length", truncation=True, max_length=4)  # which it remembers
    tokenizer.add_tokens(["unheard"])
    train(model_of(LABELS), data, processing_class=tokenizer)
    tokenizer.add_tokens(["New York"])
    with refused("other ids for"):
        train(model_of(LABELS), data, processing_class=tokenizer)


def test_the_tokenizer_in_the_models_folder(db, data):
    def load():
        return transformers.AutoModelForTokenClassification.from_pretrained("base")

    model_of(LABELS).save_pretrained("base")
    train(load(), data)
    shutil.copy(variant("swapped"), "base/tokenizer.json")
    model = load()
    with refused("than the model base has: the id .* ladle_tokenizer = None|config.ladle_tok"):
        train(model, data)
    model.config.ladle_tokenizer = None
    train(model, data)

    shutil.copy(TOKENIZER, "base/tokenizer.json")
    grown = fast(TOKENIZER)
    grown.add_tokens(["New York"])
    model = load()
    model.resize_token_embeddings(len(grown), mean_resizing=False)
    train(model, imported(db, "grown", grown), processing_class=grown)

    Path("base/tokenizer.json").unlink()
    Path("base/vocab.txt").write_text("".join(f"word{i}\n" for i in range(VOCAB_SIZE)))
    model = load()
    with refused("is '.CLS.' in its windows, but 'word2' there"):
        train(model, data)
    model.config.name_or_path = "/a/folder/that/has/gone"
    train(model, data)


def test_the_tokenizer_of_a_cached_model(db, data):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    try:
        folder = snapshot_download(name, allow_patterns=["config.json", "tok*"])
    except OSError as error:
        pytest.skip(f"the Hugging Face hub does not give {name}: {error}")
    model = model_of(LABELS, vocab_size=30522, name_or_path=name)
    with refused(f"another tokenizer than the model {name} has"):
        train(model, data)
    # transformers builds this one anew, so its JSON is not the file's.
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    by_file = imported(db, "file", Path(folder, "tokenizer.json"))
    by_object = imported(db, "object", tokenizer)
    train(model, by_file, eval_dataset=by_object, processing_class=tokenizer)


def test_a_trained_model_remembers_its_tokenizer(db, data):
    train(model_of(LABELS), data).model.save_pretrained("trained")
    model = transformers.AutoModelForTokenClassification.from_pretrained("trained")
    with refused("another tokenizer than the model has"):
        transformers.Trainer(model, arguments_of()).predict(imported(db, "c", variant("cased")))
    train(model, data)


@pytest.mark.parametrize("make", [Bare, lambda: model_of(5)], ids=["bare", "generic"])
def test_a_resumed_checkpoint(db, text, data, make):
    train(make(), data)
    with refused("'B-PLACE' in 'other', but 'B-DATE' in the checkpoint out/checkpoint-1"):
        train(make(), imported(db, "other", labels=SWAPPED), True, 2)
    with refused("another tokenizer than the checkpoint out/checkpoint-1 has"):
        train(make(), imported(db, "c", variant("cased"), labels=LABELS), "out/checkpoint-1", 2)

    text.update([{"id": 0, "text": "call New York", "spans": [[5, 13, "PLACE"]]}])
    text.delete([1])
    text.rewindow(max_length=20)
    assert train(make(), TokenDataset(text), True, 2).state.global_step == 2


def test_a_checkpoint_that_was_made_without_ladle(db, data, tokenizer):
    train(model_of(LABELS), [data[0]], processing_class=tokenizer)
    assert not Path("out/checkpoint-1/ladle.json").exists()
    assert "ladle" not in Path("out/checkpoint-1/config.json").read_text()
    with refused("but 'B-DATE' in the checkpoint"):
        train(model_of(SWAPPED), imported(db, "other", labels=SWAPPED), True, 2)
    with refused("another tokenizer than the checkpoint"):
        train(model_of(LABELS), imported(db, "s", variant("swapped"), labels=LABELS), True, 2)
    train(model_of(LABELS), data, True, 2)


def test_added_tokens_keep_their_ids_in_a_checkpoint(db):
    def with_added(name, tokens):
        tokenizer = Tokenizer.from_file(str(TOKENIZER))
        tokenizer.add_tokens(tokens)
        return model_of(LABELS, vocab_size=VOCAB_SIZE + 2), imported(db, name, tokenizer)

    train(*with_added("first", ["New York", "unheard"]))
    with refused("is 'New York' in its windows, but 'unheard' there"):
        train(*with_added("moved", ["unheard", "New York"]), True, 2)
    train(*with_added("kept", ["New York", "unsaid"]), True, 2)


def test_a_split_by_document_draws_no_note(text, data):
    cut = text.document(40)["first_window"]
    with warnings.catch_warnings(action="error", category=ladle.Note):
        held_out = Subset(data, range(cut, len(data)))
        train(model_of(LABELS), Subset(data, range(cut)), eval_dataset=held_out)


def test_a_trained_head_is_not_renumbered(db, data):
    train(model_of(LABELS), data).save_model("saved")
    other = TokenDataset(db.text(data._text.name).rewindow(name="other", labels=SWAPPED))
    load = transformers.AutoModelForTokenClassification.from_pretrained
    with refused("was trained with 'B-DATE' as label 1"):
        train(load("saved", id2label=other.id2label), other)


def test_parts_that_share_documents_are_noted(db):
    many = [{"text": "the depot", "spans": [[4, 9, "PLACE"]]}] * 30
    text = db.create_text("many", many, TOKENIZER, labels=LABELS)
    rest, held = map(TokenDataset, text.split(0.3))
    with warnings.catch_warnings():
        warnings.simplefilter("error", ladle.Note)
        trainer = train(model_of(LABELS), rest, eval_dataset=held)
    with pytest.warns(ladle.Note, match="in both the training and the evaluation set"):
        trainer.evaluate(TokenDataset(text.split(0.3, seed=1)[1]))
    with pytest.warns(ladle.Note, match="in both the training and the evaluation set"):
        train(model_of(LABELS), TokenDataset(text), eval_dataset=held)
