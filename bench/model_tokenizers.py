"""The pipelines of today's tokenizers, over vocabularies that anyone may download.

The byte-level ones have SmolLM2's vocabulary, whose own pipeline is StarCoder's. Gemma's has the
same, spelled as SentencePiece does, and DeBERTa-v3's has XLM-R's.
The integration tests use these too.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download  # type: ignore[import-not-found]
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors
from tokenizers import pre_tokenizers as pre

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN = LLAMA.replace("{1,3}", "")


def download(model: str) -> str:
    return Path(hf_hub_download(model, "tokenizer.json")).read_text(encoding="utf-8")


def starcoder() -> Any:
    return Tokenizer.from_str(download(SMOL))


def split_by(*patterns: str) -> Any:
    tokenizer = starcoder()
    splits = [pre.Split(Regex(pattern), "isolated") for pattern in patterns]
    spell = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre.Sequence([*splits, spell])
    return tokenizer


def llama(pattern: str = LLAMA) -> Any:
    tokenizer = split_by(pattern)
    tokenizer.model.ignore_merges = True
    tokenizer.add_special_tokens([f"<|reserved_special_token_{i}|>" for i in range(250)])
    template = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    spaces = processors.ByteLevel(trim_offsets=False)
    tokenizer.post_processor = processors.Sequence([spaces, template])
    return tokenizer


def qwen() -> Any:
    tokenizer = split_by(QWEN)
    tokenizer.normalizer = normalizers.NFC()
    tags = ["<tool_call>", "</tool_call>", "<think>", "</think>"]
    tokenizer.add_tokens([AddedToken(tag, normalized=False) for tag in tags])
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=False)
    return tokenizer


def falcon() -> Any:
    tokenizer = starcoder()
    words = [pre.Punctuation("contiguous"), pre.ByteLevel(add_prefix_space=False)]
    digits = [pre.Digits(), pre.Split(Regex("[0-9][0-9][0-9]"), "isolated")]
    tokenizer.pre_tokenizer = pre.Sequence(words + digits)
    return tokenizer


def gemma() -> Any:
    source, decode = json.loads(download(SMOL))["model"], decoders.ByteLevel().decode
    spelled = {token: decode([token]).replace(" ", "▁") for token in source["vocab"]}
    # Tokens that hold a part of a character are left out.
    whole = {token: text for token, text in spelled.items() if "\ufffd" not in text}
    pairs = (merge.split(" ") for merge in source["merges"])
    merges = [(whole[a], whole[b]) for a, b in pairs if {a, b, a + b} <= whole.keys()]
    special = ["<pad>", "<eos>", "<bos>", "<unk>"]
    tokens = dict.fromkeys([*special, *(f"<0x{b:02X}>" for b in range(256)), *whole.values()])
    vocabulary = {token: i for i, token in enumerate(tokens)}
    options = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, **options))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre.Split(" ", "merged_with_previous")
    tokenizer.add_special_tokens(special)
    runs = [blank * n for blank in ("\n", "\t", "▁") for n in range(1 + (blank == "▁"), 32)]
    added = [*runs, "<table>", "<b>", *(f"<unused{i}>" for i in range(6000))]
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in added])
    template = processors.TemplateProcessing("<bos> $A", special_tokens=[("<bos>", 2)])
    tokenizer.post_processor = template
    return tokenizer


def deberta() -> Any:
    source = json.loads(download("FacebookAI/xlm-roberta-base"))
    strip = {"type": "Strip", "strip_left": True, "strip_right": True}
    spaces = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}
    steps = [strip, source["normalizer"], spaces]
    source["normalizer"] = {"type": "Sequence", "normalizers": steps}
    tokenizer = Tokenizer.from_str(json.dumps(source))
    tokenizer.pre_tokenizer = pre.Sequence([pre.Metaspace()])
    return tokenizer


MODELS: dict[str, Callable[[], Any]] = {
    "Llama 3": llama,
    "Qwen": qwen,
    "Gemma": gemma,
    "StarCoder": starcoder,
    "Falcon": falcon,
    "DeBERTa-v3": deberta,
}
# With a group around it, Llama 3's pattern takes no fast path.
PATTERNS: dict[str, Callable[[], Any]] = {"any pattern": lambda: llama(f"(?:{LLAMA})")}
