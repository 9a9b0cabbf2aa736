"""Tokenizing and importing text, beside Hugging Face's tokenizers."""

from __future__ import annotations

import json
import os
import random
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

import model_tokenizers
from harness import Bench, Figure, medians, public_file

Records = list[dict[str, Any]]
TOKENIZERS = {"BERT": "bert-base-cased.json", "RoBERTa": "roberta-base.json"}


def go_sources(size: int) -> Records:
    """Distinct files of the Go toolchain, with a span on every tenth long word."""
    root = subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()
    paths, draw = sorted(Path(root, "src").rglob("*.go")), random.Random(0)
    draw.shuffle(paths)
    records: dict[str, dict[str, Any]] = {}
    for path in paths:
        text = path.read_text(errors="replace") if path.is_file() else ""
        if 0 < len(text) < 200_000 and text not in records and size > 0:
            words = list(re.finditer(r"[A-Za-z]{4,}", text))[::10]
            spans = [{"category": f"C{draw.randrange(8)}", "position": w.span()} for w in words]
            records[text] = {"text": text, "fragments": spans}
            size -= len(text.encode())
    return list(records.values())


def prose(bench: Bench, data: Path) -> Records:
    """The documents of the public files, with their spans."""
    file, tokenizer = bench.scratch / "prose.ladle", data / "tokenizers" / TOKENIZERS["BERT"]
    file.unlink(missing_ok=True)
    inputs = [path for path in sorted((data / "text").iterdir()) if "emerging" not in path.name]
    bench.ladle("text", "import", file, "all", *inputs, "--tokenizer", tokenizer)
    documents = bench.ladle("text", "show", file, "all", "--limit", 10**6).reply["documents"]
    return [{"text": d["text"], "spans": d["spans"]} for d in documents]


def encoders(
    bench: Bench, records: Records, tokenizer: Path, counts: set[int]
) -> dict[str, Callable[[], float]]:
    """Return both libraries as contenders. Each adds its number of tokens to counts."""
    texts: list[str] = [record["text"] for record in records]
    plain = bench.scratch / "texts.json"
    plain.write_text(json.dumps(texts))
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    loaded = Tokenizer.from_file(str(tokenizer))
    loaded.encode_special_tokens = True

    def peer() -> float:
        start, tokens = time.perf_counter(), 0
        for i in range(0, len(texts), 64):
            tokens += sum(
                map(len, loaded.encode_batch(texts[i : i + 64], add_special_tokens=False))
            )
        counts.add(tokens)
        return time.perf_counter() - start

    def library() -> float:
        reply = bench.drive("tokenize", tokenizer, plain)
        counts.add(int(reply["tokens"]))
        return reply["seconds"]

    return {"tokenizers": peer, "ladle": library}


def report(
    bench: Bench, what: str, records: Records, t: dict[str, float], targets: dict[str, int | None]
) -> None:
    megabytes = sum(len(record["text"].encode()) for record in records) / 1e6
    what = f"{what}, {megabytes:.1f} MB"
    for name, seconds in t.items():
        bench.report(Figure(f"{what}: {name}", megabytes / seconds, "MB/s"))
    for name, target in targets.items():
        bench.report(Figure(f"{what}: {name} / tokenizers", t["tokenizers"] / t[name], "x", target))


def require_one_count(what: str, counts: set[int]) -> None:
    if len(counts) != 1:
        raise SystemExit(f"{what}: the counts of tokens differ: {counts}")


def compare(bench: Bench, what: str, records: Records, tokenizer: Path) -> None:
    source, file = bench.scratch / "in.jsonl", bench.scratch / "text.ladle"
    source.write_text("".join(json.dumps(record) + "\n" for record in records))
    counts: set[int] = set()

    def command() -> float:
        file.unlink(missing_ok=True)
        args = ["text", "import", file, "t", source, "--tokenizer", tokenizer, "--overlap", 64]
        run = bench.ladle(*args, threads=1)
        counts.add(run.reply["tokens"])
        return run.seconds

    t = medians(encoders(bench, records, tokenizer, counts) | {"ladle's import": command})
    require_one_count(what, counts)
    report(bench, what, records, t, {"ladle": 5, "ladle's import": 3})


def compare_models(bench: Bench, recipes: dict[str, Callable[[], Any]], target: int | None) -> None:
    corpora = {"Go source": go_sources(1_500_000)}
    if text := public_file("text"):
        corpora["prose"] = prose(bench, text.parent)
    tokenizer = bench.scratch / "tokenizer.json"
    for model, build in recipes.items():
        build().save(str(tokenizer))
        for corpus, records in corpora.items():
            what = f"{model}, {corpus}"
            counts: set[int] = set()
            t = medians(encoders(bench, records, tokenizer, counts))
            require_one_count(what, counts)
            report(bench, what, records, t, {"ladle": target})


def models(bench: Bench) -> None:
    compare_models(bench, model_tokenizers.MODELS, 8)


def patterns(bench: Bench) -> None:
    compare_models(bench, model_tokenizers.PATTERNS, None)


def memory(bench: Bench, records: Records, tokenizer: Path) -> None:
    source, file = bench.scratch / "in.jsonl", bench.scratch / "text.ladle"
    source.write_text("".join(json.dumps(record) + "\n" for record in records))
    for times in 3, 30:
        file.unlink(missing_ok=True)
        args = ["text", "import", file, "t", *[source] * times, "--tokenizer", tokenizer]
        peak = bench.ladle(*args, watch_memory=True).peak_anonymous_bytes
        bench.report(Figure(f"text import, peak memory for {times} copies", peak / 2**20, "MiB"))
    file.unlink()


def run(bench: Bench) -> None:
    if "LADLE_TESTDATA" not in os.environ:
        print("text: skipped, since LADLE_TESTDATA does not name a folder of public data sets")
        return
    data = Path(os.environ["LADLE_TESTDATA"], "data")
    corpora = {"Go source": go_sources(21_000_000), "prose": prose(bench, data)}
    for corpus, records in corpora.items():
        for model, name in TOKENIZERS.items():
            compare(bench, f"{model}, {corpus}", records, data / "tokenizers" / name)
    memory(bench, corpora["Go source"], data / "tokenizers" / TOKENIZERS["BERT"])
