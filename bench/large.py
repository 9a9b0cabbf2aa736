"""Graphs of billions of edges: their import, a new process's first batches, and capped memory."""

from __future__ import annotations

import os
import shutil
import statistics
import sys
import threading
import time
from pathlib import Path

import numpy as np
import numpy.typing as npt

import ladle
from graphs import MEAN_DEGREE, log_normal_degrees
from harness import ROUNDS, Bench, Figure
from page_cache import cached, evict, memory_cap
from service import served
from workers import worker

FANOUT = [15, 10, 5]
SEEDS = 1024
BATCHES = 20
SETTLING = 200  # batches after which a process counts as steady
DISK_PER_EDGE = 35  # bytes of the spooled edges, the sorted runs and the file together


def billion(bench: Bench) -> None:
    _measure(bench, "billion", 39_400_000, MEAN_DEGREE, most_first=1.5)


def papers(bench: Bench) -> None:
    """Measure a graph of ogbn-papers100M's shape, without its features."""
    _measure(bench, "papers", 111_000_000, 14.55, most_first=None)


def _measure(bench: Bench, title: str, nodes: int, mean: float, most_first: float | None) -> None:
    fits = int(shutil.disk_usage(bench.scratch).free / DISK_PER_EDGE / mean)
    if fits < nodes:
        print(f"{title}: the disk holds only {fits:,} of {nodes:,} nodes")
        nodes = fits
    file = bench.scratch / "large.ladle"
    build(bench, title, file, nodes, mean)

    with cached(file):
        rounds = [first_and_steady(bench, file, nodes, seed) for seed in range(ROUNDS)]
    first, steady = map(statistics.median, zip(*rounds, strict=True))
    bench.report(Figure(f"{title}: a cached batch, of a process's first {BATCHES}", first, "ms"))
    bench.report(Figure(f"{title}: a cached batch, steady", steady, "ms"))
    bench.report(Figure(f"{title}: first / steady", first / steady, "x", at_most=most_first))

    evict(file)
    with served(bench, file, "--read-only"), ladle.open(file) as db:
        ms = _time(db.graph("g"), np.random.default_rng(0), nodes, 1)
    bench.report(Figure(f"{title}: a cold batch", ms, "ms"))

    evict(file)
    work = {"nodes": nodes, "seeds": SEEDS, "fanout": FANOUT, "batches": BATCHES}
    with (
        memory_cap(file.stat().st_size // 4) as (cap, under),
        worker(sys.executable, "capped_worker.py", under) as call,
    ):
        seconds = call("with_ladle", work=work, file=file, features=[])["seconds"]
    bench.report(Figure(f"{title}: a loader's batch in {cap}", 1e3 * seconds, "ms"))
    file.unlink()


def build(bench: Bench, title: str, file: Path, nodes: int, mean: float) -> None:
    """Import a graph through a pipe, which spares the disk a copy of the edges."""
    rng = np.random.default_rng(0)
    ends = np.repeat(np.arange(nodes, dtype=np.int32), log_normal_degrees(rng, nodes, mean))
    rng.shuffle(ends)
    pipe = bench.scratch / "large.npy"
    os.mkfifo(pipe)
    threading.Thread(target=_write_edges, args=(pipe, ends), daemon=True).start()
    flags = "--ids", "index", "--num-nodes", nodes
    run = bench.ladle("graph", "import", file, "g", pipe, *flags, watch_memory=True)
    pipe.unlink()
    bench.report(Figure(f"{title}: nodes", nodes / 1e6, "M"))
    bench.report(Figure(f"{title}: edges", len(ends) / 1e6, "M"))
    bench.report(Figure(f"{title}: import", run.seconds, "s"))
    bench.report(Figure(f"{title}: import's peak memory", run.peak_anonymous_bytes / 2**20, "MiB"))
    bench.report(Figure(f"{title}: the file", file.stat().st_size / 2**30, "GiB"))


def _write_edges(path: Path, ends: npt.NDArray[np.int32]) -> None:
    """Write an [E, 2] array that pairs each end with the one a third of the list before it."""
    step = 1 << 20
    with path.open("wb") as out:
        header = {"descr": "<i4", "fortran_order": False, "shape": (len(ends), 2)}
        np.lib.format.write_array_header_1_0(out, header)
        for first in range(0, len(ends), step):
            places = np.arange(first, min(first + step, len(ends)))
            out.write(np.stack([ends[places], ends[places - len(ends) // 3]], axis=1).data)


def first_and_steady(bench: Bench, file: Path, nodes: int, seed: int) -> tuple[float, float]:
    """Return the mean time of a new service's first batches, and of as many later ones."""
    rng = np.random.default_rng(seed)
    with served(bench, file, "--read-only"), ladle.open(file) as db:
        graph = db.graph("g")
        first = _time(graph, rng, nodes, BATCHES)
        _time(graph, rng, nodes, SETTLING)
        return first, _time(graph, rng, nodes, BATCHES)


def _time(graph: ladle.Graph, rng: np.random.Generator, nodes: int, batches: int) -> float:
    seeds = rng.integers(nodes, size=(batches, SEEDS))
    start = time.perf_counter()
    for batch in seeds:
        graph.sample(batch, FANOUT)
    return 1e3 * (time.perf_counter() - start) / batches
