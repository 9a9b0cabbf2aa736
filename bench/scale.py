"""Each kind at a usual size and at ten times that, and a graph larger than the memory allowed."""

from __future__ import annotations

import json
import random
import shutil
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from graphs import NODES, cached_graph
from harness import Bench, Figure, Run, warm
from page_cache import evict, memory_cap
from shop import cached_shop

ROUNDS = 3
CAP = 96 << 20
# Ten times the job may take twice its share: it sorts, and outgrows the CPU's caches.
MOST_CPU, MOST_MEMORY = 20, 12
# These stream, so ten times the job must still fit in this many MiB.
FLAT = {"dict import": 160, "list import": 160}
EXAMPLES = Path(__file__).parent.parent / "examples"

# A kind writes its inputs to a folder, at 1 or 10 times the usual size, and names its commands.
# They run in order, and the first makes the file.
Commands = dict[str, list[object]]
Kind = Callable[[Bench, Path, int], Commands]


def graph(bench: Bench, file: Path, times: int) -> Commands:
    source = cached_graph(bench.cache, NODES // 10 * times)
    warm(source)
    flags = ["--fanout", "15,10", "--batches", 50 * times, "--threads", 1, "--seed", 0]
    return {
        "graph import": ["graph", "import", file, "g", source],
        "graph sampling": ["graph", "bench", file, "g", *flags],
    }


def tensor(_: Bench, file: Path, times: int) -> Commands:
    rng, rows = np.random.default_rng(0), 240_000 * times
    source, chosen, out = (file.with_name(name) for name in ("x.npy", "rows.npy", "out.npy"))
    np.save(source, rng.random((rows, 100), dtype=np.float32))
    np.save(chosen, rng.integers(0, rows, rows // 6))
    return {
        "tensor import": ["tensor", "import", file, "x", source],
        "tensor gather": ["tensor", "gather", file, "x", "--rows-file", chosen, "-o", out],
    }


def replay(_: Bench, file: Path, times: int) -> Commands:
    rows, source, out = 200_000 * times, file.with_name("rows.npz"), file.with_name("out.npz")
    np.savez(source, obs=np.random.default_rng(0).random((rows, 42), dtype=np.float32))
    flags = ["--batch-size", rows // 10, "--seed", 0, "-o", out]
    return {
        "": ["replay", "create", file, "b", "--capacity", rows, "--field", "obs:float32:42"],
        "replay add": ["replay", "add", file, "b", source],
        "replay sample": ["replay", "sample", file, "b", *flags],
    }


def text(_: Bench, file: Path, times: int) -> Commands:
    draw, source = random.Random(0), file.with_name("notes.jsonl")
    words = (EXAMPLES / "notes.jsonl").read_text().replace('"', " ").split()
    bodies = [" ".join(draw.choices(words, k=150)) for _ in range(1000)]
    spans = [{"category": "PLACE", "position": [0, 5]}]
    with source.open("w") as out:
        for i in range(10_000 * times):
            print(json.dumps({"text": f"depot {i} {bodies[i % 1000]}", "spans": spans}), file=out)
    tokenizer = EXAMPLES / "tokenizer.json"
    flags = ["--batch-size", 1000 * times, "--seed", 0, "-o", file.with_name("out.npz")]
    return {
        "text import": ["text", "import", file, "t", source, "--tokenizer", tokenizer],
        "text sample": ["text", "sample", file, "t", *flags],
    }


def tables(bench: Bench, file: Path, times: int) -> Commands:
    shop = cached_shop(bench.cache, 1 if times == 10 else 0.1)
    importing = ["graph", "import-tables", file, "shop"]
    return {
        "tables import": [*importing, shop / "base", "--schema", shop / "schema.json"],
        "tables append": [*importing, shop / "day", "--append"],
        "tables statistics": ["graph", "column-stats", file, "shop"],
    }


def frames(_: Bench, file: Path, times: int) -> Commands:
    rows, source, out = 4000 * times, file.with_name("rows.npz"), file.with_name("out.npz")
    screens = np.random.default_rng(0).integers(0, 256, (rows + 3, 12, 12), np.uint8)
    screens = screens.repeat(7, 1).repeat(7, 2)
    np.savez(source, obs=np.stack([screens[i : i + rows] for i in range(4)], axis=1))
    flags = ["--batch-size", rows // 10, "--seed", 0, "-o", out]
    return {
        "": ["replay", "create", file, "b", "--capacity", rows, "--field", "obs:uint8:4x84x84"],
        "frames add": ["replay", "add", file, "b", source],
        "frames sample": ["replay", "sample", file, "b", *flags],
    }


def rollouts(_: Bench, file: Path, times: int) -> Commands:
    rows, source, out = 20_000 * times, file.with_name("rows.npz"), file.with_name("out.npz")
    rng = np.random.default_rng(0)
    offsets = np.cumsum([0, *rng.integers(1, 800, rows)])
    tokens = rng.integers(0, 50_000, offsets[-1], np.int32)
    arrays: dict[str, Any] = {"tokens": tokens, "tokens.offsets": offsets}
    np.savez(source, prompt=np.arange(rows) // 4, **arrays)
    fields = ["--field", "tokens:int32:any", "--field", "prompt:int64"]
    groups = ["--group", "prompt", "--group-size", 4]
    flags = ["--groups", "--batch-size", rows // 40, "--seed", 0, "-o", out]
    return {
        "": ["replay", "create", file, "b", "--capacity", rows, *fields, *groups],
        "rollouts add": ["replay", "add", file, "b", source],
        "rollouts sample": ["replay", "sample", file, "b", *flags],
    }


def remote(bench: Bench, file: Path, times: int) -> Commands:
    folder = file.with_name("remote")
    return {
        "": tensor(bench, file, times)["tensor import"],
        "push": ["push", file, folder],
        "pull": ["pull", folder, file.with_name("pulled.ladle")],
    }


def dicts(_: Bench, file: Path, times: int) -> Commands:
    keys, source = list(range(200_000 * times)), file.with_name("dict.json")
    random.Random(0).shuffle(keys)
    source.write_text(json.dumps({f"key-{key}": key / 7 for key in keys}))
    return {
        "dict import": ["dict", "import", file, "d", source],
        "dict get, one key": ["dict", "get", file, "d", "key-12345"],
        "dict get, all": ["dict", "get", file, "d"],
    }


def lists(_: Bench, file: Path, times: int) -> Commands:
    source = file.with_name("list.json")
    source.write_text(json.dumps([f"item-{i}" for i in range(500_000 * times)]))
    return {
        "list import": ["list", "import", file, "l", source],
        "list get, one item": ["list", "get", file, "l", 12345],
        "list get, all": ["list", "get", file, "l"],
    }


def measure(bench: Bench, kind: Kind, times: int) -> dict[str, list[Run]]:
    folder = bench.scratch / "scale"
    folder.mkdir()
    file = folder / "scale.ladle"
    commands = kind(bench, file, times)
    runs: dict[str, list[Run]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for made in folder.glob("*.ladle"):
            made.unlink()
        shutil.rmtree(folder / "remote", ignore_errors=True)
        for name, args in commands.items():
            runs[name].append(bench.ladle_unread(*args))
    if kind is graph and times == 10:
        larger_than_memory(bench, file)
    shutil.rmtree(folder)
    return {name: rounds for name, rounds in runs.items() if name}


def compare(bench: Bench, name: str, usual: list[Run], large: list[Run]) -> None:
    measures: list[tuple[str, str, Callable[[Run], float], float | None]] = [
        ("CPU time", "s", lambda run: run.cpu_seconds, MOST_CPU),
        ("wall time", "s", lambda run: run.seconds, None),
        ("peak anonymous memory", "MiB", lambda run: run.peak_anonymous_bytes / 2**20, MOST_MEMORY),
    ]
    for what, unit, value, most in measures:
        one, ten = (statistics.median(map(value, runs)) for runs in (usual, large))
        bench.report(Figure(f"scale: {name}: {what}, usual", one, unit))
        cap = FLAT.get(name) if unit == "MiB" else None
        bench.report(Figure(f"scale: {name}: {what}, ten times", ten, unit, at_most=cap))
        # Memory is polled, which misses the peak of a command that ends at once.
        if unit == "s" or one >= 8:
            bench.report(Figure(f"scale: {name}: {what}, ratio", ten / one, "x", at_most=most))


def larger_than_memory(bench: Bench, file: Path) -> None:
    seeds = ",".join(map(str, random.Random(0).sample(range(NODES), 1024)))
    args = ["graph", "sample", file, "g", "--nodes", seeds, "--fanout", "15,10,5", "--seed", 0]
    free, capped = file.with_name("free.npz"), file.with_name("capped.npz")
    evict(file)
    runs = {"no cap": bench.ladle_unread(*args, "-o", free)}
    evict(file)
    with memory_cap(CAP) as (cap, under):
        runs[cap] = bench.ladle_unread(*args, "-o", capped, under=under)
    with np.load(free) as a, np.load(capped) as b:
        same = a.files == b.files and all(np.array_equal(a[key], b[key]) for key in a.files)
    bench.report(Figure("scale: the graph's file", file.stat().st_size / 2**20, "MiB"))
    for name, run in runs.items():
        what = f"scale: a cold batch, {name}"
        bench.report(Figure(f"{what}: CPU time", run.cpu_seconds, "s"))
        bench.report(Figure(f"{what}: wall time", run.seconds, "s"))
        bench.report(Figure(f"{what}: peak anonymous", run.peak_anonymous_bytes / 2**20, "MiB"))
    bench.report(Figure("scale: the capped batch equals the other", same, "", at_least=1))


def at_both_sizes(bench: Bench, *kinds: Kind) -> None:
    for kind in kinds:
        usual, large = measure(bench, kind, 1), measure(bench, kind, 10)
        for name in usual:
            compare(bench, name, usual[name], large[name])


def run(bench: Bench) -> None:
    at_both_sizes(bench, graph, tables, tensor, replay, frames, rollouts, text, remote)


def state(bench: Bench) -> None:
    at_both_sizes(bench, dicts, lists)
