"""DGL's GraphBolt as a worker. It runs in the environment graphbolt."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workers import serve

# Without this, importing DGL writes a file of settings in the home folder.
os.environ["DGLBACKEND"] = "pytorch"

import dgl.graphbolt as gb


class Sampler:
    graph: Any

    def load(self, indptr: str, indices: str, threads: int) -> None:
        """Read a graph in CSC form from two .npy files."""
        torch.set_num_threads(threads)
        arrays = (torch.from_numpy(np.load(Path(path))) for path in (indptr, indices))
        self.graph = gb.fused_csc_sampling_graph(*arrays)

    def sample(self, seeds: torch.Tensor, fanout: list[int]) -> tuple[torch.Tensor, int]:
        """Return a sample's nodes and its number of edges.

        These are the two operators behind GraphBolt's NeighborSampler. That expands all the nodes
        again at each hop. Here only the new ones are expanded, as in Ladle and PyG.
        """
        nodes, frontier, edges = seeds, seeds, 0
        for count in fanout:
            drawn = self.graph.sample_neighbors(frontier, torch.tensor([count])).sampled_csc.indices
            known = len(nodes)
            nodes, _, _ = torch.ops.graphbolt.unique_and_compact(drawn, seeds[:0], nodes)
            frontier = nodes[known:]
            edges += len(drawn)
        return nodes, edges

    def time_samples(self, seeds: str, fanout: list[int], warmup: int) -> dict[str, float]:
        """Draw a batch for each row of a .npy file, and return the means after the warm-up."""
        batches = torch.from_numpy(np.load(seeds)).to(self.graph.indices.dtype)
        for batch in batches[:warmup]:
            self.sample(batch, fanout)
        totals = {"nodes": 0.0, "edges": 0.0}
        start = time.perf_counter()
        for batch in batches[warmup:]:
            nodes, edges = self.sample(batch, fanout)
            totals["nodes"] += len(nodes)
            totals["edges"] += edges
        totals["seconds"] = time.perf_counter() - start
        return {name: total / (len(batches) - warmup) for name, total in totals.items()}


if __name__ == "__main__":
    sampler = Sampler()
    serve(sampler.load, sampler.time_samples)
