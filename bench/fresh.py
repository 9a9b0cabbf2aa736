"""The first sample after a small change, beside the steady one, through the service."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import ladle
from harness import Bench, Figure, anonymous_bytes
from service import served

NODES = 1_000_000
EDGES = 17_000_000  # a sixteenth of them may stay unfolded
UNFOLDED = 1_000_000
APPENDS = 100
STEPS = 100
SEEDS = 512
FANOUT = [10, 10]
HUB = 0  # a tenth of the appended edges lead to it
TIMES = 1 << 30

rng = np.random.default_rng(0)


def run(bench: Bench) -> None:
    file = bench.scratch / "fresh.ladle"
    with ladle.open(file) as db:
        _build(db, "plain", lambda _: {})
        _build(db, "timed", _times_and_weights)
    with served(bench, file) as (pid, _), ladle.open(file) as db:
        plain, timed = db.graph("plain"), db.graph("timed")

        def seeds() -> Any:
            return np.append(rng.integers(NODES, size=SEEDS - 1), HUB)

        def sample() -> object:
            return plain.sample(seeds(), FANOUT)

        def sample_timed() -> object:
            return timed.sample(seeds(), FANOUT, weighted=True, time=TIMES * 9 // 10)

        def append(step: int) -> object:
            return plain.append([[step], [step + 1]])

        def delete(step: int) -> object:
            return plain.delete_edges([[step], [step + 1]])

        def new_node(step: int) -> object:
            return plain.append([[NODES + step], [step]])

        def grow_hub(step: int) -> object:
            return timed.append([[step], [HUB]], **_times_and_weights(1))

        _compare(bench, pid, "an append", append, sample)
        _compare(bench, pid, "a delete", delete, sample)
        _compare(bench, pid, "a new node", new_node, sample)
        _compare(bench, pid, "a timed, weighted edge to a hub", grow_hub, sample_timed)
    file.unlink()


def _times_and_weights(n: int) -> dict[str, Any]:
    return {"time": rng.integers(TIMES, size=n), "weight": rng.random(n, dtype=np.float32)}


def _build(db: ladle.Database, name: str, values: Callable[[int], dict[str, Any]]) -> None:
    edges = rng.integers(NODES, size=(2, EDGES), dtype=np.int32)
    graph = db.create_graph(name, edges, num_nodes=NODES, **values(EDGES))
    each = UNFOLDED // APPENDS
    for _ in range(APPENDS):
        edges = rng.integers(NODES, size=(2, each), dtype=np.int32)
        edges[1, ::10] = HUB
        graph.append(edges, **values(each))


def _compare(
    bench: Bench, pid: int, what: str, change: Callable[[int], object], sample: Callable[[], object]
) -> None:
    """Make a change and then four samples, of which the last counts as steady."""

    def seconds() -> float:
        start = time.perf_counter()
        sample()
        return time.perf_counter() - start

    for _ in range(100):
        sample()
    first, steady, memory = [], [], []
    for step in range(STEPS):
        change(step)
        times = [seconds() for _ in range(4)]
        first.append(times[0])
        steady.append(times[-1])
        memory.append(anonymous_bytes(pid) / 2**20)
    ratio = statistics.median(first) / statistics.median(steady)
    growth = max(memory[-STEPS // 4 :]) / max(memory[: STEPS // 4])
    for figure in [
        Figure(f"after {what}: steady sample", 1e3 * statistics.median(steady), "ms"),
        Figure(f"after {what}: first / steady", ratio, "x", at_most=2),
        Figure(f"after {what}: peak memory", max(memory), "MiB"),
        Figure(f"after {what}: late / early memory", growth, "x", at_most=1.5),
    ]:
        bench.report(figure)
