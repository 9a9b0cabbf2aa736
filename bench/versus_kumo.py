"""Importing tables, drawing temporal batches and appending a day, beside Kumo's diskgraph."""

from __future__ import annotations

import os
import shutil
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import ladle
from harness import ROUNDS, Bench, Figure, medians, peak_memory, warm
from shop import FIRST_SECOND, ROWS, Integers, cached_shop, ids_of, rows_at
from shop_batches import LAST, THREADS, time_batches
from workers import worker

GRAPH = "shop"
FEATURES = {table: f"{GRAPH}/{table}/tf/numerical" for table in ROWS}
# A node's neighbours are the sources of the edges to it, so a user's events come by f2p_user.
FANOUT = {
    ("events", "f2p_user", "users"): [LAST, 0, 0],
    ("items", "rev_f2p_item", "events"): [0, 1, 0],
    ("events", "f2p_item", "items"): [0, 0, LAST],
    None: [0, 0, 0],
}
SMALL_BATCH, LARGE_BATCH = 1024, 100_000
MIB = 2**20


def run(bench: Bench) -> None:
    shop = cached_shop(bench.cache, bench.scale)
    file, index = bench.scratch / "tables.ladle", bench.scratch / "diskgraph"
    seconds = _compare_imports(bench, shop, file, index)
    _append(bench, shop, file, seconds)
    _compare_batches(bench, file, index)
    file.unlink()
    shutil.rmtree(index)


def _compare_imports(bench: Bench, shop: Path, file: Path, index: Path) -> float:
    """Build the file and the index, and return the seconds that Ladle takes."""
    tables = shop / "base"
    peaks: dict[str, list[tuple[int, int]]] = {"diskgraph": [], "ladle": []}

    def theirs(with_statistics: bool) -> float:
        shutil.rmtree(index, ignore_errors=True)
        _settle(tables)
        # Each import gets a new process, so that the peak is its own.
        with ThreadPoolExecutor(1) as watcher, worker(sys.executable, "kumo_worker.py") as peer:
            peak = watcher.submit(peak_memory, peer("getpid"))
            seconds: float = peer("ingest", tables=tables, index=index, statistics=with_statistics)
        if with_statistics:
            peaks["diskgraph"].append(peak.result())
        return seconds

    def ours() -> float:
        file.unlink(missing_ok=True)
        _settle(tables)
        args = file, GRAPH, tables, "--schema", shop / "schema.json"
        done = bench.ladle("graph", "import-tables", *args, watch_memory=True)
        peaks["ladle"].append((done.peak_anonymous_bytes, done.peak_resident_bytes))
        return done.seconds

    # Ladle computes statistics only on request, so the target is against diskgraph without them.
    bare = "diskgraph without statistics"
    seconds = medians(
        {bare: partial(theirs, False), "diskgraph": partial(theirs, True), "ladle": ours}
    )
    for name, value in seconds.items():
        bench.report(Figure(f"tables, import: {name}", value, "s"))
    for name, most in (bare, 0.5), ("diskgraph", None):
        ratio = seconds["ladle"] / seconds[name]
        bench.report(Figure(f"tables, import: ladle / {name}", ratio, "x", at_most=most))
    for name, path in ("diskgraph", index), ("ladle", file):
        title = f"tables, import: {name}"
        anonymous, resident = np.max(peaks[name], axis=0).tolist()
        size = sum(one.stat().st_size for one in _files(path))
        bench.report(Figure(f"{title}, peak anonymous memory", anonymous / MIB, "MiB"))
        bench.report(Figure(f"{title}, peak resident memory", resident / MIB, "MiB"))
        bench.report(Figure(f"{title}, size on disk", size / MIB, "MiB"))
    return seconds["ladle"]


def _append(bench: Bench, shop: Path, file: Path, import_seconds: float) -> None:
    copy, rounds = bench.scratch / "appended.ladle", []
    for _ in range(ROUNDS):
        copy.unlink(missing_ok=True)
        shutil.copyfile(file, copy)
        _settle(copy, shop / "day")
        rounds.append(bench.ladle("graph", "import-tables", copy, GRAPH, shop / "day", "--append"))
    with ladle.open(copy, read_only=True) as db:
        nodes = db.graph(GRAPH).num_nodes
    copy.unlink()
    expected = sum(rows + rows // 100 for rows in rows_at(bench.scale).values())
    if nodes != expected:
        raise RuntimeError(f"after the append, the graph has {nodes} of {expected} nodes")
    seconds = statistics.median(done.seconds for done in rounds)
    bench.report(Figure("tables, append 1%", 1e3 * seconds, "ms"))
    bench.report(
        Figure("tables, append 1% / import", 100 * seconds / import_seconds, "%", at_most=3)
    )


def _compare_batches(bench: Bench, file: Path, index: Path) -> None:
    _settle(file, index)
    with ladle.open(file) as db, worker(sys.executable, "kumo_worker.py") as peer:
        peer("load", index=index, users=rows_at(bench.scale)["users"])
        draw = partial(_draw, db.graph(GRAPH))
        contenders: dict[str, Callable[..., dict[str, float]]] = {
            "diskgraph": partial(peer, "time_samples"),
            "ladle": partial(time_batches, draw, _count),
        }
        seeds, saved = _write_seeds(bench, SMALL_BATCH, batches=10), bench.scratch / "sample.npz"
        peer("save_sample", seeds=seeds, path=saved)
        _check_same(draw(*np.load(seeds)[0]), saved)
        _compare(bench, contenders, seeds, [SMALL_BATCH, SMALL_BATCH // THREADS, 128], least=20)

        # At full size, the large batch in one piece would pass Ladle's default limit on a reply.
        size = max(2 * THREADS * SMALL_BATCH, round(bench.scale * LARGE_BATCH))
        seeds = _write_seeds(bench, size, batches=1)
        _compare(bench, contenders, seeds, [size // THREADS, SMALL_BATCH, 128], least=5)


def _compare(
    bench: Bench,
    contenders: dict[str, Callable[..., dict[str, float]]],
    seeds: Path,
    pieces: list[int],
    least: float,
) -> None:
    """Time each contender with the size of piece that suits it best.

    One call of diskgraph keeps only one core busy, so it needs pieces to use both.
    """
    size = np.load(seeds).shape[2]
    title = f"tables, {size:,} seeds"
    work = set()

    def timed(name: str, piece: int) -> float:
        means = contenders[name](seeds=seeds, piece=piece)
        work.add((means["nodes"], means["edges"]))
        return 1e3 * means["seconds"]

    best = {}
    for name in contenders:
        timed(name, pieces[0])  # This maps the pages that the batches read.
        best[name] = min(pieces, key=partial(timed, name))
    ms = medians({name: partial(timed, name, piece) for name, piece in best.items()})
    if len(work) != 1:
        raise RuntimeError(f"{title}: the batches differ in their nodes and edges: {work}")
    bench.report(Figure(f"{title}: nodes in a batch", min(work)[0] / 1e3, "k"))
    for name, value in ms.items():
        bench.report(Figure(f"{title}: {name}, in pieces of {best[name]:,}", value, "ms"))
    ratio = ms["diskgraph"] / ms["ladle"]
    bench.report(Figure(f"{title}: diskgraph / ladle", ratio, "x", at_least=least))

    if size in pieces:
        ms = medians({name: partial(timed, name, size) for name in contenders})
        for name, value in ms.items():
            bench.report(Figure(f"{title}, in one call: {name}", value, "ms"))
        ratio = ms["diskgraph"] / ms["ladle"]
        bench.report(Figure(f"{title}, in one call: diskgraph / ladle", ratio, "x"))


def _write_seeds(bench: Bench, size: int, batches: int) -> Path:
    """Write batches of random users, each with a time in the last tenth of the events."""
    rng, rows = np.random.default_rng(0), rows_at(bench.scale)
    users = rng.integers(rows["users"], size=(batches, size))
    events = rng.integers(rows["events"] * 9 // 10, rows["events"], size=(batches, size))
    path = bench.scratch / "seeds.npy"
    np.save(path, np.stack([users, FIRST_SECOND + events], axis=1))
    return path


def _draw(graph: ladle.Graph, users: Integers, seconds: Integers) -> ladle.Sample:
    return graph.sample(
        {"users": users},
        FANOUT,
        indexes=True,
        keys=False,
        time=seconds * 10**9,
        strategy="last",
        node_features={table: [name] for table, name in FEATURES.items()},
        threads=THREADS,
    )


def _count(sample: ladle.Sample) -> tuple[int, int]:
    return sum(map(len, sample.node.values())), sum(map(len, sample.edge.values()))


def _check_same(sample: ladle.Sample, saved: Path) -> None:
    """Fail unless diskgraph gave each seed the same nodes, with the same floats."""

    def in_order(seed: Any, ids: Any, floats: Any) -> list[Any]:
        order = np.lexsort((ids, seed))
        return [seed[order], ids[order], floats[order]]

    with np.load(saved) as arrays:
        for table, name in FEATURES.items():
            ids, floats = ids_of(sample.node[table]), sample.node_features[table][name]
            ours = in_order(sample.batch[table], ids, floats)
            theirs = in_order(*(arrays[f"{table} {what}"] for what in ("seed", "id", "floats")))
            if not all(map(np.array_equal, ours, theirs)):
                raise RuntimeError(f"Ladle and diskgraph give different {table} for one batch")


def _files(path: Path) -> list[Path]:
    return [one for one in (path, *path.rglob("*")) if one.is_file()]


def _settle(*paths: Path) -> None:
    """Finish earlier writes, and bring some files and folders into the page cache."""
    os.sync()
    for path in paths:
        for file in _files(path):
            warm(file)
