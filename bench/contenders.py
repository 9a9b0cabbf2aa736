"""Timing samplers against each other on the same work."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch

from harness import Bench, Figure, medians

BATCH_SIZE = 1024
WARMUP = 5
# Ladle draws this many times as many batches, so that it runs about as long.
LADLE_FACTOR = 10


def fanout_flag(fanout: list[int]) -> str:
    return ",".join(map(str, fanout))


@dataclass
class Contest:
    """Samplers that each draw batches of distinct, uniformly random seeds."""

    bench: Bench
    name: str
    nodes: int
    batches: int
    edges: list[float] = field(default_factory=list)  # for a batch, in each run

    def peer(self, sample: Callable[[torch.Tensor], int]) -> Callable[[], float]:
        """Time a function from seeds to the number of edges that it drew."""

        def run() -> float:
            seeds: list[torch.Tensor] = []
            while len(seeds) < WARMUP + self.batches:
                order = torch.randperm(self.nodes)
                seeds += order[: self.nodes // BATCH_SIZE * BATCH_SIZE].split(BATCH_SIZE)
            threads = torch.get_num_threads()
            torch.set_num_threads(1)
            for batch in seeds[:WARMUP]:
                sample(batch)
            start = time.perf_counter()
            edges = sum(sample(batch) for batch in seeds[WARMUP : WARMUP + self.batches])
            seconds = time.perf_counter() - start
            torch.set_num_threads(threads)
            self.edges.append(edges / self.batches)
            return 1e3 * seconds / self.batches

        return run

    def ladle(self, file: Path, *flags: object, threads: int = 1) -> Callable[[], float]:
        """Time "ladle graph bench" on the graph g."""
        batches = LADLE_FACTOR * self.batches
        sizes = ["--batch-size", BATCH_SIZE, "--batches", batches, "--threads", threads]

        def run() -> float:
            warmup = ["--warmup", LADLE_FACTOR * WARMUP]
            reply = self.bench.ladle("graph", "bench", file, "g", *flags, *sizes, *warmup).reply
            self.edges.append(reply["edges"] / batches)
            return 1e3 * float(reply["seconds"]) / batches

        return run

    def run(self, entries: Mapping[str, Callable[[], float]]) -> dict[str, float]:
        """Report and return each entry's milliseconds for a batch."""
        ms = medians(entries)
        least, most = min(self.edges), max(self.edges)
        self.bench.report(Figure(f"{self.name}: edges in a batch", (least + most) / 2e3, "k"))
        # The ratios mean nothing unless everyone did the same work.
        spread = 100 * (most - least) / most
        self.bench.report(Figure(f"{self.name}: spread of that count", spread, "%", at_most=5))
        for name, value in ms.items():
            self.bench.report(Figure(f"{self.name}: {name}", value, "ms"))
        return ms
