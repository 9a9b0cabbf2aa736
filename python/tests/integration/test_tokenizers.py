"""Today's tokenizers and their patterns, beside Python's tokenizers."""

# ruff: noqa: RUF001, SIM905

import json
import random
import runpy
from pathlib import Path

import pytest
from tokenizers import Regex, Tokenizer, models, normalizers
from tokenizers import pre_tokenizers as pre
from transformers import AutoTokenizer

import ladle

pytestmark = pytest.mark.filterwarnings("ignore:no record has a span")

ROOT = Path(__file__).parents[3]
RECIPES = runpy.run_path(str(ROOT / "bench" / "model_tokenizers.py"))
MODELS = RECIPES["MODELS"] | RECIPES["PATTERNS"]
PARTS = [
    *"abcstdABST    \n\n\t\r.,'-/!_[]0123\u00a0\u2028\x85\x0b\0é\u0323\u0301ſ\u212aİﬁǅʰßΣм½²٣Ⓐ$",
    *"张あ한\u1100\u1161👩\u200d▁Ġकि\U00010d50\U0002ebf0\u0378",
    *["'s", "'LL", "'Re", " the", "\r\n", "12345", "HTTPServer", "<think>", "<unused17>", "<bos>"],
]
SENTENCES = [
    "I'm sure they'll say it's 1,234,567.89, won't THEY'RE?",
    "Der Bär aß 12 Äpfel.  Où êtes-vous ? Tiếng Việt rất đẹp.",
    "В мире 7000 языков. Η γλώσσα ΕΙΝΑΙ ωραία. مرحبا بالعالم ١٢٣٤ שָׁלוֹם",
    "今天天气很好，我们去公园吧。東京タワーは333ｍです。 안녕하세요 สวัสดีครับ नमस्ते दुनिया",
    "👩‍👩‍👧 🇩🇪 ❤️ ∑x² ≤ ½",
]


def random_texts(n, seed):
    draw = random.Random(seed)
    texts = ("".join(draw.choices(PARTS, k=draw.randrange(1, 16))) for _ in range(n))
    return [text for text in texts if text.strip()]  # An import leaves out the others.


CODE = [(ROOT / name).read_text() for name in ("text/tokenizer/bpe.go", "bench/run.py", "Makefile")]
TEXTS = [*SENTENCES, *CODE, *random_texts(1000, 1)]


def encoded(db, given, texts):
    """Ladle's ids, offsets and word ids for each text that has any tokens."""
    records = [{"text": text} for text in texts]
    text = db.create_text("t", records, given, max_length=8192, overwrite=True)
    found, keys = [], ("input_ids", "offsets", "word_ids")
    for start in range(0, len(text), 200):
        batch = text.batch(range(start, min(start + 200, len(text))))
        for i, n in enumerate(batch["attention_mask"].sum(1)):
            found.append([batch[key][i][:n].tolist() for key in keys])
    return found


def compare(db, tokenizer, texts, what=""):
    found = encoded(db, tokenizer, texts)
    tokenizer.encode_special_tokens = True
    wanted = zip(texts, tokenizer.encode_batch(texts), strict=True)
    wanted = [(text, want) for text, want in wanted if 0 in want.special_tokens_mask]
    for got, (text, want) in zip(found, wanted, strict=True):
        words = [-1 if word is None else word for word in want.word_ids]
        assert got == [want.ids, list(map(list, want.offsets)), words], (what, text)


def from_hub(build):
    try:
        return build()
    except OSError as error:
        pytest.skip(f"the hub cannot be reached: {error}")


@pytest.mark.parametrize("model", MODELS)
def test_tokens_equal_those_of_todays_models(db, model):
    tokenizer = from_hub(MODELS[model])
    # SmolLM2 has no token for some control characters, after which Python's offsets are wrong.
    if model not in ("Gemma", "DeBERTa-v3"):
        tokenizer = with_every_byte(tokenizer)
    compare(db, tokenizer, TEXTS)


def test_the_vectors_of_the_go_tests_are_pythons():
    lines = (ROOT / "text/tokenizer/testdata/vectors.jsonl").read_text().split("\n")[:-1]
    assert lines
    for vector in map(json.loads, lines):
        tokenizer = Tokenizer.from_str(json.dumps(vector["tokenizer"]))
        want = tokenizer.encode(vector["text"], add_special_tokens=False)
        tokens = zip(want.ids, want.offsets, want.word_ids, strict=True)
        assert vector["tokens"] == [[i, *offsets, word] for i, offsets, word in tokens]


def with_every_byte(tokenizer):
    source = json.loads(tokenizer.to_str())
    vocabulary = source["model"]["vocab"]
    vocabulary |= {token["content"]: token["id"] for token in source["added_tokens"]}
    for byte in pre.ByteLevel.alphabet():
        vocabulary.setdefault(byte, len(vocabulary))
    return Tokenizer.from_str(json.dumps(source))


def of_bytes(*splitters, normalizer=None, after=()):
    """A tokenizer with a token for each byte, whose word ids show how a text was split."""
    alphabet = sorted(pre.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({byte: i for i, byte in enumerate(alphabet)}, []))
    spell = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre.Sequence([*splitters, spell, *after])
    tokenizer.normalizer = normalizer
    return tokenizer


SHORT = [*SENTENCES, *random_texts(150, 2)]


@pytest.mark.parametrize(
    "behavior", ["isolated", "removed", "contiguous", "merged_with_previous", "merged_with_next"]
)
def test_every_behavior(db, behavior):
    splitters = [pre.Punctuation(behavior)]
    for pattern in (
        " ",
        "'s",
        "",
        Regex(r"\s|\d"),
        Regex(r"a*"),
        Regex(r"\b"),
        Regex(RECIPES["QWEN"]),
    ):
        splitters += [pre.Split(pattern, behavior, invert) for invert in (False, True)]
    for splitter in splitters:
        compare(db, of_bytes(splitter), SHORT, splitter)
    compare(db, of_bytes(pre.Digits(), splitters[0], splitters[1]), SHORT)
    compare(db, of_bytes(after=[splitters[0], pre.Digits(True), splitters[7]]), SHORT)


UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
WORDS = [rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}{a}{LOWER}{b}" for a, b in ("*+", "+*")]
ENDING, SPACES = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?", r"\s*[\r\n]+|\s+(?!\S)|\s+"
SIGNS = r" ?[^\s\p{L}\p{N}]+[\r\n/]*"
PATTERNS = {
    "o200k": "|".join([*(word + ENDING for word in WORDS), r"\p{N}{1,3}", SIGNS, SPACES]),
    "Tekken": "|".join([*WORDS, r"\p{N}", SIGNS, SPACES]),
    "Qwen 3.5": RECIPES["QWEN"]
    .replace(r"?\p{L}+", r"?[\p{L}\p{M}]+")
    .replace(r"[^\s\p{L}", r"[^\s\p{L}\p{M}"),
    "DeepSeek": r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
    r"|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|" + SPACES,
    "tiktoken": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "Kimi": r"[\p{Han}]+|[\p{Lu}\p{Lo}\p{M}&&[^\p{Han}]]*[\p{Ll}\p{Lo}\p{M}&&[^\p{Han}]]+",
    "BLOOM": " ?[^(\\s|[.,!?…。，、।۔،])]+",
    "thousands": r"\d{1,3}(?=(?:\d{3})*\b)",
}


@pytest.mark.parametrize("name", PATTERNS)
def test_the_patterns_of_other_models(db, name):
    compare(db, of_bytes(pre.Split(Regex(PATTERNS[name]), "isolated")), TEXTS)


ATOMS = [
    *"abst '.^$é张1]{",
    *r"\s \S \d \D \w \W \h \b \B \A \z \Z \R \N \O \n \r \. \x20 \x{301} \u00e9".split(),
    *r"\p{L} \P{Ll} \p{^N} \p{Han} \p{Uppercase_Letter} \p{Lower} \p{Cn} \p{Punct}".split(),
    *r"[a-d] [^a-t\s] []a-] [\w-] [^\W\d] [[:punct:]] [[:^alpha:]k] [\p{L}&&[^a-s]]".split(),
]
GROUPS = ["(", "(?:", "(?:", "(?i:", "(?m:", "(?>", "(?=", "(?!", "(?<=", "(?<!", "(a(?i)"]
QUANTIFIERS = ["?", "*", "+", "??", "*?", "+?", "?+", "*+", "++", "{2}", "{2}?", "{,2}", "{2,}"]
QUANTIFIERS += ["{1,2}", "{1,3}?", "{1,2}+", *[""] * 24]


def random_pattern(draw, depth=2):
    def item():
        nested = depth and draw.random() < 0.25
        atom = f"{draw.choice(GROUPS)}{random_pattern(draw, depth - 1)})" if nested else None
        return (atom or draw.choice(ATOMS)) + draw.choice(QUANTIFIERS)

    lengths = draw.choices([1, 1, 2, 3], k=draw.choice([1, 1, 2, 3]))
    return "|".join("".join(item() for _ in range(n)) for n in lengths)


def test_a_random_pattern_matches_alike_or_is_refused(db):
    draw, patterns, compared = random.Random(3), 300, 0
    for i in range(patterns):
        source = random_pattern(draw)
        try:
            pattern = Regex(source)
        except Exception:  # Oniguruma refuses it, and so no file has it.
            continue
        if i % 4:
            tokenizer = of_bytes(pre.Split(pattern, "isolated"))
        else:
            tokenizer = of_bytes(normalizer=normalizers.Replace(pattern, "<é"))
        try:
            compare(db, tokenizer, SHORT[:60], source)
            compared += 1
        except ladle.InvalidError as error:
            assert "is not supported" in str(error)
    assert compared > patterns / 3


@pytest.mark.parametrize(
    "name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilbert-base-uncased"]
)
def test_a_name_or_a_folder_gives_the_ids_of_transformers(db, name):
    loaded = from_hub(lambda: AutoTokenizer.from_pretrained(name))
    loaded.save_pretrained("model")
    for given in name, "model", Path("model"):
        found = encoded(db, given, SENTENCES)
        assert [ids for ids, _, _ in found] == loaded(SENTENCES)["input_ids"]
        padded = db.text("t").batch(range(len(SENTENCES)))
        assert set(padded["input_ids"][padded["attention_mask"] == 0]) == {loaded.pad_token_id}


def test_a_folder_is_read_by_its_config(db):
    Path("model").mkdir()
    config = {"tokenizer_class": "BertTokenizer", "do_lower_case": False}
    Path("model/tokenizer_config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="model: the model has no vocabulary"):
        encoded(db, "model", ["Oslo"])
    Path("model/vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\noslo\nOslo\n")
    assert encoded(db, "model", ["Oslo"])[0][0] == [2, 6, 3]

    # The config has the last word, also beside a tokenizer.json that says otherwise.
    AutoTokenizer.from_pretrained("model").backend_tokenizer.save("model/tokenizer.json")
    Path("model/tokenizer_config.json").write_text(json.dumps(config | {"do_lower_case": True}))
    assert AutoTokenizer.from_pretrained("model")("Oslo")["input_ids"] == [2, 5, 3]
    assert encoded(db, "model", ["Oslo"])[0][0] == [2, 5, 3]
    assert encoded(db, "model/tokenizer.json", ["Oslo"])[0][0] == [2, 6, 3]
