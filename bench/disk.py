"""Reading from disk: a cold gather, and a loader with less memory than its file."""

from __future__ import annotations

import mmap
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import ladle
from graphs import log_normal_graph
from harness import ROUNDS, Bench, Figure
from page_cache import evict, memory_cap, read_bytes
from service import served
from workers import worker

NODES, WIDTH = 8_000_000, 128  # rows of 512 bytes, 3.8 GiB in all
MEAN_DEGREE = 7.6  # which makes 61M edges
GATHERED = 8192
FANOUT = [15, 10]
SEEDS = 1024

Rows = npt.NDArray[np.int64]


def inputs(bench: Bench) -> tuple[Path, Path]:
    """Return a Ladle file with the features, and their .npy. Each row starts with its number."""
    file, features = bench.scratch / "disk.ladle", bench.scratch / "disk-x.npy"
    if not file.exists():
        block = np.random.default_rng(0).random((100_000, WIDTH), np.float32)
        header = {"descr": "<f4", "fortran_order": False, "shape": (NODES, WIDTH)}
        with features.open("wb") as out:
            np.lib.format.write_array_header_1_0(out, header)
            for first in range(0, NODES, len(block)):
                block[:, 0] = np.arange(first, first + len(block))
                out.write(block.data)
        bench.ladle("tensor", "import", file, "x", features)
    return file, features


def cold_gather(bench: Bench) -> None:
    file, features = inputs(bench)
    rng = np.random.default_rng(1)
    rounds = []
    for _ in range(2 * ROUNDS + 1):
        rows = rng.integers(NODES, size=GATHERED)
        rounds.append((*_gather_plain(features, rows), *_gather_ladle(bench, file, rows)))
    plain_ms, plain_mib, ms, mib = map(statistics.median, zip(*rounds, strict=True))
    bench.report(Figure("cold gather: a plain file", plain_ms, "ms"))
    bench.report(Figure("cold gather: ladle", ms, "ms"))
    bench.report(Figure("cold gather: read from a plain file", plain_mib, "MiB"))
    bench.report(Figure("cold gather: read by ladle", mib, "MiB"))
    bench.report(Figure("cold gather: time, ladle / plain", ms / plain_ms, "x", at_most=1.5))
    bench.report(Figure("cold gather: bytes, ladle / plain", mib / plain_mib, "x", at_most=1.5))


def _gather_plain(features: Path, rows: Rows) -> tuple[float, float]:
    """Advise every page of the rows, in order, and then copy them."""
    evict(features)
    size = 4 * WIDTH
    with features.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        data.madvise(mmap.MADV_RANDOM)
        first = len(data) - NODES * size
        before, start = read_bytes(os.getpid()), time.perf_counter()
        for offset in np.sort(first + rows * size).tolist():
            within = offset % mmap.PAGESIZE
            data.madvise(mmap.MADV_WILLNEED, offset - within, within + size)
        got = np.frombuffer(data, np.float32, offset=first).reshape(NODES, WIDTH)[rows]
        return _checked(got, rows, start, read_bytes(os.getpid()) - before)


def _gather_ladle(bench: Bench, file: Path, rows: Rows) -> tuple[float, float]:
    """Gather from Python as the first read of a new service."""
    evict(file)
    with served(bench, file, "--read-only") as (pid, _), ladle.open(file) as db:
        x = db.tensor("x")
        before, start = read_bytes(pid), time.perf_counter()
        return _checked(x[rows], rows, start, read_bytes(pid) - before)


def _checked(got: Any, rows: Rows, start: float, read: int) -> tuple[float, float]:
    ms = 1e3 * (time.perf_counter() - start)
    if not np.array_equal(got[:, 0], rows):
        raise SystemExit("a cold gather gave wrong rows")
    return ms, read / 2**20


def capped_loader(bench: Bench) -> None:
    file, features = inputs(bench)
    edges, indptr, indices = (bench.scratch / f"disk-{name}.npy" for name in "epi")
    src, dst = graph = log_normal_graph(NODES, mean=MEAN_DEGREE)
    np.save(edges, graph)
    np.save(indptr, np.append(0, np.bincount(dst, minlength=NODES).cumsum()).astype(np.int32))
    np.save(indices, (np.sort(dst << 32 | src) & 0xFFFFFFFF).astype(np.int32))
    del graph, src, dst
    bench.ladle("graph", "import", file, "g", edges, "--ids", "index")
    cap = file.stat().st_size // 4

    def run(python: Path | str, job: str, batches: int, **more: object) -> dict[str, float]:
        for path in file, features, indptr, indices:
            evict(path)
        work = {"nodes": NODES, "seeds": SEEDS, "fanout": FANOUT, "batches": batches}
        with memory_cap(cap) as (_, under), worker(python, "capped_worker.py", under) as call:
            means: dict[str, float] = call(job, work=work, **more)
        return means

    arrays: dict[str, Any] = {"indptr": indptr, "indices": indices, "features": features}
    peers = {"pyg-lib": Path(sys.executable), "GraphBolt": bench.python("graphbolt")}
    results = {"ladle": run(sys.executable, "with_ladle", 40, file=file, features=["x"])}
    for name, python in peers.items():
        job = "with_" + name.lower().replace("-", "_")
        results[name] = run(python, job, 2, **arrays, random=False)
        results[f"{name} with MADV_RANDOM"] = run(python, job, 10, **arrays, random=True)

    title = "capped loader"
    bench.report(Figure(f"{title}: the file", file.stat().st_size / 2**20, "MiB"))
    for name, means in results.items():
        bench.report(Figure(f"{title}: {name}", 1e3 * means["seconds"], "ms"))
    nodes = [means["nodes"] for means in results.values()]
    bench.report(Figure(f"{title}: nodes in a batch", nodes[0] / 1e3, "k"))
    spread = 100 * (max(nodes) / min(nodes) - 1)
    bench.report(Figure(f"{title}: spread of the nodes", spread, "%", at_most=10))
    for suffix, least in ("", 5), (" with MADV_RANDOM", None):
        best = min(results[name + suffix]["seconds"] for name in peers)
        ratio = best / results["ladle"]["seconds"]
        bench.report(Figure(f"{title}: the better peer{suffix} / ladle", ratio, "x", least))
    for path in file, features, edges, indptr, indices:
        path.unlink()
