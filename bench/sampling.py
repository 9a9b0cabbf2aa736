"""Neighbour sampling on one-type graphs, beside pyg-lib and torch_sparse."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.sampler.utils import to_csc

from contenders import Contest, fanout_flag
from graphs import NODES, cached_graph
from harness import Bench, Figure, public_file


def run(bench: Bench) -> None:
    large = cached_graph(bench.cache, NODES)
    _compare(bench, "large", large, torch.from_numpy(np.load(large)), 20, floors=(5, 3))


def wiki_vote(bench: Bench) -> None:
    if (wiki := public_file("graphs/Wiki-Vote.txt")) is None:
        return
    edges = torch.from_numpy(np.loadtxt(wiki, dtype=np.int64).T.copy())
    _compare(bench, "Wiki-Vote", wiki, edges, 200, floors=(3, 2))


def _compare(
    bench: Bench,
    name: str,
    source: Path,
    edge_index: torch.Tensor,
    batches: int,
    floors: tuple[float, float],
) -> None:
    file = bench.scratch / "sampling.ladle"
    nodes = bench.ladle("graph", "import", file, "g", source, "--ids", "index").reply["nodes"]
    colptr, row, _ = to_csc(Data(edge_index=edge_index, num_nodes=nodes))

    def pyg_lib(fanout: list[int], seeds: torch.Tensor) -> int:
        return len(torch.ops.pyg.neighbor_sample(colptr, row, seeds, fanout, csc=True)[3])

    def torch_sparse(fanout: list[int], seeds: torch.Tensor) -> int:
        out = torch.ops.torch_sparse.neighbor_sample(colptr, row, seeds, fanout, False, True)
        return len(out[3])

    for fanout, floor in zip(([15, 10, 5], [25, 10]), floors, strict=True):
        # Smaller batches run more often, so that each run lasts about as long.
        runs = batches * (1 if len(fanout) == 3 else 4)
        contest = Contest(bench, f"{name} {fanout_flag(fanout)}", nodes, runs)
        flags = ["--fanout", fanout_flag(fanout)]
        entries: dict[str, Callable[[], float]] = {
            "pyg-lib": contest.peer(partial(pyg_lib, fanout)),
            "torch_sparse": contest.peer(partial(torch_sparse, fanout)),
            "ladle": contest.ladle(file, *flags),
            "ladle, 2 threads": contest.ladle(file, *flags, threads=2),
        }
        ms = contest.run(entries)
        scaling = ms["ladle"] / ms["ladle, 2 threads"]
        for label, ratio, least in [
            ("pyg-lib / ladle", ms["pyg-lib"] / ms["ladle"], floor),
            ("torch_sparse / ladle", ms["torch_sparse"] / ms["ladle"], None),
            ("1 thread / 2 threads", scaling, 1.7 if name == "large" else None),
        ]:
            bench.report(Figure(f"{contest.name}: {label}", ratio, "x", at_least=least))
    file.unlink()
