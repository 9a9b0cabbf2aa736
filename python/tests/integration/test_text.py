import json
import os
import random
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

EXAMPLES = Path(__file__).parents[3] / "examples"
PARTS = [
    *"abcdeXYZ  \n\t\r.,'-!019\u00a0é\u0323\u0307İﬁǅßΣ张한\u1100\u1161\u11a8👩\u200d\u200b\ufeff",
    *"\0\x01\x85▁Ġ™½\ufdfaｶﾞक्ि\ufe0f🇩\u2003\ufffd\u0600\u0344\u0f73\u2e43\U0001e944",
    *["'s", "'ll", " the", "\r\n", "e\u0301", "[SEP]", "<new>", "new york", "Foo"],
]
RANDOM = random.Random(1)
TEXTS = ["".join(RANDOM.choices(PARTS, k=RANDOM.randrange(1, 16))) for _ in range(3000)]


def exported(cli, name="t"):
    cli(f"text export f {name} out.jsonl")
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def compare(cli, tokenizer):
    tokenizer.save("tokenizer.json")
    tokenizer.encode_special_tokens = True
    lines = (json.dumps({"id": i, "text": text}) + "\n" for i, text in enumerate(TEXTS))
    Path("in.jsonl").write_text("".join(lines))
    cli("text import f t in.jsonl --tokenizer tokenizer.json")
    rows = exported(cli)
    assert len(rows) > 0.9 * len(TEXTS)
    for row in rows:
        want = tokenizer.encode(TEXTS[row["id"]])
        words = [-1 if word is None else word for word in want.word_ids]
        got = row["input_ids"], list(map(tuple, row["offsets"])), row["word_ids"]
        assert got == (want.ids, want.offsets, words), ascii(TEXTS[row["id"]])


SPACES = norm.Replace(Regex(r"\s{2,}|[\n\r\t]"), " ")
RECIPES = {
    "bert": ("WordPiece", norm.BertNormalizer(), pre.BertPreTokenizer()),
    "cased": ("WordPiece", norm.BertNormalizer(lowercase=False), pre.Whitespace()),
    "gpt": ("BPE", None, pre.ByteLevel(add_prefix_space=False)),
    "prefixed": ("BPE", norm.NFC(), pre.Sequence([pre.Digits(True), pre.ByteLevel()])),
    "characters": ("BPE", norm.Sequence([norm.NFKC(), norm.Prepend("▁")]), pre.Punctuation()),
    "unigram": ("Unigram", norm.Sequence([norm.Strip(), SPACES]), pre.Metaspace()),
    "albert": (
        "Unigram",
        norm.Sequence([norm.NFKD(), norm.StripAccents(), norm.Lowercase()]),
        pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace(prepend_scheme="first")]),
    ),
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_tokens_equal_those_of_a_tokenizer_trained_here(cli, recipe):
    kind, normalizer, splitter = RECIPES[recipe]
    unknown = {} if kind == "Unigram" else {"unk_token": "<unk>"}
    tokenizer = Tokenizer(getattr(models, kind)(**unknown))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, splitter
    options = {"unk_token": "<unk>"} if kind == "Unigram" else {}
    if recipe in ("gpt", "prefixed"):
        options["initial_alphabet"] = pre.ByteLevel.alphabet()
    trainer = getattr(trainers, f"{kind.replace('BPE', 'Bpe')}Trainer")
    special = ["<unk>", "<s>", "</s>"]
    tokenizer.train_from_iterator(
        TEXTS[:40], trainer(vocab_size=400, special_tokens=special, show_progress=False, **options)
    )
    tokenizer.add_tokens([AddedToken("<new>", lstrip=True, normalized=False)])
    tokenizer.add_tokens([AddedToken("new york", rstrip=True), AddedToken("Foo", single_word=True)])
    ends = ("</s>", 2), ("<s>", 1)
    tokenizer.post_processor = processors.BertProcessing(*ends)
    if kind == "BPE":
        tokenizer.post_processor = processors.RobertaProcessing(*ends, True, recipe == "prefixed")
    compare(cli, tokenizer)


@pytest.mark.parametrize("name", ["bert-base-uncased", "roberta-base", "t5-small"])
def test_tokens_equal_those_of_a_public_tokenizer(cli, name):
    if "LADLE_TESTDATA" not in os.environ:
        pytest.skip("LADLE_TESTDATA does not name a folder of public data sets")
    compare(cli, Tokenizer.from_file(f"{os.environ['LADLE_TESTDATA']}/data/tokenizers/{name}.json"))


@pytest.mark.parametrize("model", ["openai-community/gpt2", "FacebookAI/xlm-roberta-base"])
def test_tokens_equal_those_of_a_tokenizer_from_the_hub(cli, model):
    try:
        path = hf_hub_download(model, "tokenizer.json")
    except OSError as error:
        pytest.skip(f"the hub cannot be reached: {error}")
    compare(cli, Tokenizer.from_file(path))


@pytest.mark.parametrize("name", ["out.jsonl.gz", "out.parquet"])
def test_datasets_loads_an_export(cli, name):
    Path("in.jsonl").write_text((EXAMPLES / "notes.jsonl").read_text() * 9000)
    cli(f"text import f t in.jsonl --tokenizer {EXAMPLES} --max-length 16")
    cli(f"text export f t {name}")
    kind = "parquet" if name.endswith("parquet") else "json"
    loaded = datasets.load_dataset(kind, data_files=name, split="train", cache_dir="cache")
    assert loaded.to_list() == exported(cli)


def test_parquet_with_spans_or_class_labels(cli):
    records = [json.loads(line) for line in (EXAMPLES / "notes.jsonl").read_text().splitlines()]
    records += [{"text": None, "fragments": None}, {"text": 'a "b"\n', "fragments": None}]
    records[1]["fragments"][0]["value"] = "New York"
    Path("in.json").write_text(json.dumps(records))
    pq.write_table(pa.Table.from_pylist(records), "in.parquet", row_group_size=2)
    for name in "in.json", "in.parquet":
        assert cli(f"text import f {name} {name} --tokenizer {EXAMPLES}")["spans"] == 5
    assert exported(cli, "in.parquet") == exported(cli, "in.json")

    pq.write_table(pa.table({"tokens": [["a", "b"]], "tags": [["B-X", None]]}), "null.parquet")
    assert "null.parquet:1" in cli(
        f"text import f t null.parquet --tokenizer {EXAMPLES}", fails=True
    )

    words = {"id": ["a"], "tokens": [["to", "New", "York"]], "ner_tags": [[2, 1, 0]]}
    tags = datasets.List(datasets.ClassLabel(names=["I-LOC", "B-LOC", "O"]))
    datasets.Dataset.from_dict(words).cast_column("ner_tags", tags).to_parquet("words.parquet")
    assert cli(f"text import f t words.parquet --tokenizer {EXAMPLES}")["labels"][1] == "B-LOC"
    assert [(row["id"], row["labels"]) for row in exported(cli)] == [("a", [-100, 2, 1, 0, -100])]


def test_tokens_from_elsewhere_give_the_same_windows(cli):
    tokenizer = Tokenizer.from_file(str(EXAMPLES / "tokenizer.json"))
    tokenizer.enable_padding(length=32)
    records = [json.loads(line) for line in (EXAMPLES / "notes.jsonl").read_text().splitlines()]
    for record in records:
        e = tokenizer.encode(record["text"])
        record.update(input_ids=e.ids, offset_mapping=e.offsets)
        record.update(attention_mask=e.attention_mask, word_ids=e.word_ids)
    Path("in.json").write_text(json.dumps(records))
    cli("text import f t in.json --max-length 9 --first-piece")
    cli(f"text import f own in.json --max-length 9 --first-piece --tokenizer {EXAMPLES}")
    assert exported(cli) == exported(cli, "own")
