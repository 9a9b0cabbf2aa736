"""Gathering, deduplicating and importing tensors, beside PyTorch and a plain copy."""

from __future__ import annotations

import os
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from harness import Bench, Figure, Run, medians, warm

ROWS, WIDTH, GATHERED, CALLS = 2_400_000, 100, 400_000, 5


@contextmanager
def one_thread() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def store(bench: Bench, file: Path, name: str, values: torch.Tensor) -> None:
    source = bench.scratch / "values.npy"
    np.save(source, values.numpy())
    bench.ladle("tensor", "import", file, name, source)
    source.unlink()


def gather(bench: Bench) -> None:
    generator = torch.Generator().manual_seed(0)
    x = torch.rand(ROWS, WIDTH, generator=generator)
    rows = torch.randint(ROWS, (CALLS, GATHERED), generator=generator)
    file = bench.scratch / "gather.ladle"
    for name, values in {"x": x, "patched": x, "rows": rows}.items():
        store(bench, file, name, values)
    # The rows get their own values again, so the result stays comparable.
    for some in torch.randperm(ROWS, generator=generator)[: ROWS // 10].chunk(100):
        np.save(where := bench.scratch / "where.npy", some.numpy())
        np.save(what := bench.scratch / "what.npy", x[some].numpy())
        bench.ladle("tensor", "set", file, "patched", what, "--rows-file", where)
    warm(file)
    out = torch.index_select(x, 0, rows[-1])
    want = zlib.crc32(out.numpy().tobytes())
    first: list[float] = []

    def peer() -> float:
        start = time.perf_counter()
        for index in rows:
            torch.index_select(x, 0, index, out=out)
        return (time.perf_counter() - start) / CALLS

    def ladle(name: str) -> float:
        reply = bench.drive("gather", file, name)
        if reply["crc"] != want:
            raise SystemExit(f"the rows gathered from {name} differ from PyTorch's")
        first.append(reply["first"])
        return reply["seconds"]

    with one_thread():
        t = medians({"peer": peer, "plain": lambda: ladle("x"), "set": lambda: ladle("patched")})
    for figure in [
        Figure("gather: torch.index_select", 1e3 * t["peer"], "ms"),
        Figure("gather: ladle", 1e3 * t["plain"], "ms"),
        Figure("gather: torch / ladle", t["peer"] / t["plain"], "x", at_least=1),
        Figure("gather: ladle, a tenth overwritten in 100 commits", 1e3 * t["set"], "ms"),
        Figure("gather: a tenth overwritten / fresh", t["set"] / t["plain"], "x", at_most=1.3),
        Figure("gather: ladle, first call of a process", 1e3 * float(np.median(first[::2])), "ms"),
    ]:
        bench.report(figure)
    file.unlink()


def overwrite(bench: Bench) -> None:
    """Gather and overwrite 1 MiB of an embedding table's rows in each step, keeping history."""
    file = bench.scratch / "overwrite.ladle"
    for mib, row_bytes in (4, 64), (32, 512), (512, 64), (512, 400), (512, 4096):
        got = bench.drive("overwrite", file, mib, row_bytes)
        file.unlink()
        what = f"overwrite: {mib} MiB, rows of {row_bytes} B:"
        for figure in [
            Figure(f"{what} growth / written", got["growth"], "x", at_most=2.5),
            Figure(f"{what} set", 1e3 * got["set"], "ms"),
            Figure(f"{what} open and gather, early", 1e3 * got["gather_early"], "ms"),
            Figure(f"{what} open and gather, late", 1e3 * got["gather_late"], "ms"),
            Figure(f"{what} live heap", got["heap"] / 2**20, "MiB", at_most=16),
        ]:
            bench.report(figure)


def dedup(bench: Bench) -> None:
    codes = torch.randint(256, (1_000_000, 3), generator=torch.Generator().manual_seed(0))
    clean, file = bench.scratch / "codes.ladle", bench.scratch / "dedup.ladle"
    store(bench, clean, "codes", codes)
    distinct: set[int] = set()

    def peer() -> float:
        start = time.perf_counter()
        distinct.add(len(torch.unique(codes, dim=0)))
        return time.perf_counter() - start

    def library() -> float:
        file.unlink(missing_ok=True)
        synced_copy(clean, file)
        reply = bench.drive("dedup", file)
        distinct.add(int(reply["distinct"]))
        return reply["seconds"]

    def command() -> float:
        file.unlink(missing_ok=True)
        synced_copy(clean, file)
        run = bench.ladle("tensor", "dedup", file, "codes", "ids", threads=1)
        distinct.add(run.reply["distinct"])
        return run.seconds

    with one_thread():
        t = medians({"peer": peer, "ladle": library, "command": command})
    if len(distinct) != 1:
        raise SystemExit(f"the counts of distinct rows differ: {distinct}")
    for figure in [
        Figure("dedup: torch.unique", 1e3 * t["peer"], "ms"),
        Figure("dedup: ladle, to durable IDs and their index", 1e3 * t["ladle"], "ms"),
        Figure("dedup: torch / ladle", t["peer"] / t["ladle"], "x", at_least=20),
        Figure("dedup: ladle, as a whole command", 1e3 * t["command"], "ms"),
    ]:
        bench.report(figure)


def synced_copy(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    with target.open("rb+") as file:
        os.fsync(file.fileno())


def importing(bench: Bench) -> None:
    source, target = bench.scratch / "large.npy", bench.scratch / "large.out"
    np.save(source, np.random.default_rng(0).random((1 << 22, 128), dtype=np.float32))
    runs: list[Run] = []

    def prepare() -> None:
        # A virtual machine hands memory back two seconds after it is freed, and then pays to
        # touch it again. So each run takes over the pages that the last one's output held.
        warm(source)
        time.sleep(3)
        target.unlink(missing_ok=True)
        os.sync()

    def copy() -> float:
        prepare()
        start = time.perf_counter()
        synced_copy(source, target)
        return time.perf_counter() - start

    def ladle() -> float:
        prepare()
        args = ["tensor", "import", target, "x", source]
        runs.append(bench.ladle(*args, watch_memory=True, threads=1))
        return runs[-1].seconds

    t = medians({"copy": copy, "ladle": ladle})
    for figure in [
        Figure("2 GiB .npy: synced copy", t["copy"], "s"),
        Figure("2 GiB .npy: ladle, to a durable file", t["ladle"], "s"),
        Figure("2 GiB .npy: copy / ladle", t["copy"] / t["ladle"], "x", at_least=0.5),
    ]:
        bench.report(figure)
    if peak := max(run.peak_anonymous_bytes for run in runs):
        bench.report(Figure("2 GiB .npy: peak anonymous memory", peak / 2**20, "MiB", at_most=512))
    source.unlink()
    target.unlink()
