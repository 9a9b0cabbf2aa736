"""What a Python program gets, through the service, beside the peers in the same process."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.sampler.utils import to_csc

import graphsage_cora as cora
import ladle
import ladle.pyg
from buffers import ALPHA, BATCH, BETA, EPSILON, VECTORS, Cpprb, each
from contenders import BATCH_SIZE, Contest
from graphs import NODES, cached_graph
from harness import Bench, Figure, medians, public_file
from tensors import one_thread

FANOUT = [15, 10, 5]
WARMUP = 6


def graphs(bench: Bench) -> None:
    edge_index = torch.from_numpy(np.load(cached_graph(bench.cache, NODES)))
    data = Data(torch.rand(NODES, 100), edge_index)
    file = bench.scratch / "python.ladle"
    with ladle.open(file) as db:
        stored = ladle.pyg.put_data(db, "g", data)
        _samples(bench, data, db.graph("g"))
        _loaders(bench, data, stored)
    file.unlink()


def _samples(bench: Bench, data: Data, graph: ladle.Graph) -> None:
    colptr, row, _ = to_csc(data)
    contest = Contest(bench, "Python, sample 15,10,5", NODES, 20)

    def pyg_lib(seeds: torch.Tensor) -> int:
        return len(torch.ops.pyg.neighbor_sample(colptr, row, seeds, FANOUT, csc=True)[3])

    own = contest.peer(lambda seeds: len(graph.sample(seeds, FANOUT, threads=1).edge))
    ms = contest.run({"pyg-lib": contest.peer(pyg_lib), "ladle": own})
    ratio = ms["pyg-lib"] / ms["ladle"]
    bench.report(Figure(f"{contest.name}: pyg-lib / ladle", ratio, "x", at_least=3.5))


def _loaders(bench: Bench, data: Data, stored: ladle.pyg.StoredData) -> None:
    contest = Contest(bench, "Python, loader with 100 features", NODES, 18)

    def timed(kind: Any, source: Any, batches: int, **more: Any) -> float:
        """Time an epoch, but for its first batches, during which any workers start."""
        seeds = torch.randperm(NODES)[: (WARMUP + batches) * BATCH_SIZE]
        loader, edges, start = kind(source, FANOUT, seeds, batch_size=BATCH_SIZE, **more), 0, 0.0
        for i, batch in enumerate(loader, 1 - WARMUP):
            if i == 0:
                start = time.perf_counter()
            edges += batch.num_edges * (i > 0)
            float(batch.x[-1, -1])
            seconds = time.perf_counter() - start
        contest.edges.append(edges / batches)
        return 1e3 * seconds / batches

    sampler = NeighborLoader(data, FANOUT, num_workers=1).node_sampler
    theirs = partial(timed, NeighborLoader, data, contest.batches, neighbor_sampler=sampler)
    entries: dict[str, Callable[[], float]] = {
        f"PyG, {workers} workers": partial(theirs, num_workers=workers)
        for workers in range(min(os.cpu_count() or 1, 8) + 2)
    }
    ours = partial(timed, ladle.pyg.NeighborLoader, stored, 5 * contest.batches)
    ms = contest.run(entries | {"ladle": ours})
    ratio = min(ms[name] for name in entries) / ms["ladle"]
    bench.report(Figure(f"{contest.name}: PyG's best / ladle", ratio, "x", at_least=3))


def replay(bench: Bench) -> None:
    file, peer = bench.scratch / "python-replay.ladle", Cpprb(VECTORS)
    with ladle.open(file) as db, one_thread():
        settings: dict[str, Any] = {"alpha": ALPHA, "epsilon": EPSILON, "buffered": True}
        buf, rows = (
            db.create_replay("buf", VECTORS.capacity, VECTORS.fields, **settings),
            VECTORS.rows(4096),
        )
        for _ in range(VECTORS.capacity // 4096):
            buf.add(rows)

        def step(i: int) -> None:
            buf.update_priorities(buf.sample(BATCH, beta=BETA).ids, peer.priorities[i % 64])

        def flushed(calls: int, call: Callable[[int], object]) -> float:
            seconds = each(calls, call)
            return seconds + each(1, lambda _: buf.flush()) / calls

        for what, calls, theirs, ours, least in [
            ("sample and update 256", 5000, peer.step, step, 1.5),
            ("single add", 100_000, peer.add, lambda _: buf.add(**peer.row), 1),
        ]:
            t = medians(
                {"cpprb": partial(each, calls, theirs), "ladle": partial(flushed, calls, ours)}
            )
            for name, seconds in t.items():
                bench.report(Figure(f"Python, {what}: {name}", 1e6 * seconds, "us"))
            bench.report(
                Figure(f"Python, {what}: cpprb / ladle", t["cpprb"] / t["ladle"], "x", least)
            )
        _metrics(bench, db)
    file.unlink()


def _metrics(bench: Bench, db: ladle.Database) -> None:
    losses, latest = db.list("loss", buffered=True), db.dict("latest", buffered=True)

    def flushed(call: Callable[[int], object]) -> float:
        return each(100_000, call) + each(1, lambda _: db.flush()) / 100_000

    calls: dict[str, Callable[[int], object]] = {
        "append": lambda i: losses.append(1 / (i + 1)),
        "set": lambda i: latest.__setitem__("loss", 1 / (i + 1)),
    }
    for name, seconds in medians({k: partial(flushed, call) for k, call in calls.items()}).items():
        bench.report(Figure(f"Python, a buffered metric: {name}", 1e6 * seconds, "us", at_most=20))


def accuracy(bench: Bench) -> None:
    """Train the GraphSAGE example's model with each loader."""
    if (path := public_file("graphs/cora.npz")) is None:
        return

    def train(kind: Any, data: Any, seed: int) -> float:
        torch.manual_seed(seed)
        loader = kind(data, cora.FANOUT, data.train_mask, batch_size=64, shuffle=True)
        model, optimizer = cora.make_model(data)
        for _ in range(10):
            for batch in loader:
                cora.step(model, optimizer, batch)
        return 100 * cora.accuracy(model, kind(data, cora.FANOUT, data.test_mask, batch_size=512))

    data, means = cora.read_cora(path), {}
    with ladle.open(bench.scratch / "cora.ladle") as db, one_thread():
        for name, kind, source in [
            ("PyG", NeighborLoader, data),
            ("ladle", ladle.pyg.NeighborLoader, ladle.pyg.put_data(db, "cora", data)),
        ]:
            means[name] = statistics.mean(train(kind, source, seed) for seed in range(5))
            bench.report(Figure(f"Cora, mean test accuracy: {name}", means[name], "%"))
    bench.report(
        Figure("Cora: the difference", abs(means["PyG"] - means["ladle"]), "points", at_most=2)
    )
