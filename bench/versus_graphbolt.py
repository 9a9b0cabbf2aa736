"""Sampling from Python, beside GraphBolt. Each gets two threads."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import ladle
from contenders import BATCH_SIZE, WARMUP, fanout_flag
from graphs import NODES, cached_csc, cached_graph
from harness import Bench, Figure, medians
from workers import worker

THREADS = 2


def run(bench: Bench) -> None:
    file = bench.scratch / "graphbolt.ladle"
    bench.ladle("graph", "import", file, "g", cached_graph(bench.cache, NODES), "--ids", "index")
    indptr, indices = cached_csc(bench.cache, NODES)
    with ladle.open(file) as db, worker(bench.python("graphbolt"), "graphbolt_worker.py") as peer:
        peer("load", indptr=indptr, indices=indices, threads=THREADS)
        contenders: dict[str, Callable[..., dict[str, float]]] = {
            "GraphBolt": partial(peer, "time_samples"),
            "ladle": partial(_time_samples, db.graph("g")),
        }
        _compare(bench, contenders, [25, 10], batches=100, least=5)
        _compare(bench, contenders, [15, 10, 5], batches=25, least=5)
    file.unlink()


def _compare(
    bench: Bench,
    contenders: dict[str, Callable[..., dict[str, float]]],
    fanout: list[int],
    batches: int,
    least: float,
) -> None:
    title = f"Python, 2 threads, {fanout_flag(fanout)}"
    seeds = bench.scratch / "seeds.npy"
    order = np.random.default_rng(0).permutation(NODES)
    np.save(seeds, order[: (WARMUP + batches) * BATCH_SIZE].reshape(-1, BATCH_SIZE))
    means = {}

    def timed(name: str) -> float:
        means[name] = contenders[name](seeds=seeds, fanout=fanout, warmup=WARMUP)
        return 1e3 * means[name]["seconds"]

    ms = medians({name: partial(timed, name) for name in contenders})
    # The ratio means nothing unless both did the same work.
    for what in "nodes", "edges":
        ours, theirs = means["ladle"][what], means["GraphBolt"][what]
        bench.report(Figure(f"{title}: {what} in a batch", ours / 1e3, "k"))
        spread = 100 * abs(ours - theirs) / ours
        bench.report(Figure(f"{title}: spread of the {what}", spread, "%", at_most=1))
    for name, value in ms.items():
        bench.report(Figure(f"{title}: {name}", value, "ms"))
    ratio = ms["GraphBolt"] / ms["ladle"]
    bench.report(Figure(f"{title}: GraphBolt / ladle", ratio, "x", at_least=least))


def _time_samples(
    graph: ladle.Graph, seeds: Path, fanout: list[int], warmup: int
) -> dict[str, float]:
    """Do what the worker's job of this name does."""
    batches = np.load(seeds)
    for batch in batches[:warmup]:
        graph.sample(batch, fanout, threads=THREADS)
    totals = {"nodes": 0.0, "edges": 0.0}
    start = time.perf_counter()
    for batch in batches[warmup:]:
        sample = graph.sample(batch, fanout, threads=THREADS)
        totals["nodes"] += len(sample.node)
        totals["edges"] += len(sample.edge)
    totals["seconds"] = time.perf_counter() - start
    return {name: total / (len(batches) - warmup) for name, total in totals.items()}
