"""Batches with features from each contender, in a process whose memory is capped.

Each job imports only its own library, since that counts towards the cap. The peers hold the graph
in memory as int32, map the features, and get all the cores.
"""

from __future__ import annotations

import importlib
import mmap
import os
import subprocess
import time
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np

from workers import serve

Work = dict[str, Any]


def warmup(work: Work) -> int:
    """Return how many batches come before the timed ones. They fill the page cache."""
    return int(work["batches"]) // 2


def seeds(work: Work) -> Any:
    count = (warmup(work) + work["batches"], work["seeds"])
    return np.random.default_rng(0).choice(work["nodes"], count, replace=False)


def timed(work: Work, batches: Iterable[tuple[Any, Any]]) -> dict[str, float]:
    """Consume batches of nodes and their features, and return the means after the warm-up."""
    total, start = 0, 0.0
    for i, (nodes, x) in enumerate(batches, 1 - warmup(work)):
        if x is not None and not np.array_equal(np.asarray(x)[:, 0], np.asarray(nodes)):
            raise ValueError("a batch has the wrong features")
        if i == 0:
            start = time.perf_counter()
        total += len(nodes) * (i > 0)
        seconds = time.perf_counter() - start
    return {"seconds": seconds / work["batches"], "nodes": total / work["batches"]}


def mapped(path: str, random: bool) -> Any:
    """Map a .npy file. With random, also turn the kernel's read-ahead off, as an expert would."""
    import torch

    array = np.load(path, mmap_mode="r+")
    if random:
        array.base.madvise(mmap.MADV_RANDOM)
    return torch.from_numpy(array)


def with_ladle(work: Work, file: str, features: list[str]) -> dict[str, float]:
    import ladle

    # The service is a child of this process, and so shares its cap.
    command = [os.environ["LADLE_BINARY"], "serve", file, "--read-only"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as service, ExitStack() as cleanup:
        cleanup.callback(service.terminate)
        assert service.stderr is not None
        service.stderr.readline()
        graph = cleanup.enter_context(ladle.open(file)).graph("g")
        loader = graph.loader(
            seeds(work).ravel(), work["fanout"], batch_size=work["seeds"], node_features=features
        )
        return timed(work, ((b.node, b.node_features["x"] if features else None) for b in loader))


def with_pyg_lib(
    work: Work, indptr: str, indices: str, features: str, random: bool
) -> dict[str, float]:
    import pyg_lib
    import torch

    colptr, row = (torch.from_numpy(np.load(path)) for path in (indptr, indices))
    x = mapped(features, random)

    def batch(seed: Any) -> tuple[Any, Any]:
        nodes = pyg_lib.sampler.neighbor_sample(colptr, row, seed, work["fanout"], csc=True)[2]
        return nodes, x.index_select(0, nodes)

    return timed(work, map(batch, torch.from_numpy(seeds(work)).int()))


def with_graphbolt(
    work: Work, indptr: str, indices: str, features: str, random: bool
) -> dict[str, float]:
    import torch

    from graphbolt_worker import Sampler

    sampler = Sampler()
    sampler.load(indptr, indices, os.cpu_count() or 1)
    # This is what GraphBolt makes of a feature with in_memory=False.
    x = importlib.import_module("dgl.graphbolt").TorchBasedFeature(mapped(features, random))

    def batch(seed: Any) -> tuple[Any, Any]:
        nodes, _ = sampler.sample(seed, work["fanout"])
        return nodes, x.read(nodes)

    return timed(work, map(batch, torch.from_numpy(seeds(work)).int()))


if __name__ == "__main__":
    serve(with_ladle, with_pyg_lib, with_graphbolt)
