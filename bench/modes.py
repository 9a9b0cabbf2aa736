"""Heterogeneous, temporal and weighted sampling, beside pyg-lib."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from torch_geometric.data import Data
from torch_geometric.sampler.utils import to_csc

from contenders import Contest, fanout_flag
from graphs import cached_graph, log_normal_graph
from harness import Bench, Figure

NODES = 1_000_000  # 25 million edges
PAPERS = 400_000  # 10 million edges in each of three relations
FANOUT = [15, 10]
LAST_TIME = 10**8
FLOOR = 3


def _save(bench: Bench, name: str, array: npt.NDArray[Any]) -> Path:
    path = bench.scratch / f"{name}.npy"
    np.save(path, array)
    return path


def _race(
    contest: Contest, file: Path, peer: Callable[[torch.Tensor], int], *flags: object
) -> None:
    ladle = contest.ladle(file, "--fanout", fanout_flag(FANOUT), *flags)
    ms = contest.run({"pyg-lib": contest.peer(peer), "ladle": ladle})
    ratio = ms["pyg-lib"] / ms["ladle"]
    contest.bench.report(Figure(f"{contest.name}: pyg-lib / ladle", ratio, "x", at_least=FLOOR))


def hetero(bench: Bench) -> None:
    file = bench.scratch / "hetero.ladle"
    cites, writes = log_normal_graph(PAPERS, seed=1), log_normal_graph(PAPERS, seed=2)
    add = partial(bench.ladle, "graph", "import", file, "g", "--num-nodes", PAPERS)
    add(_save(bench, "cites", cites), "--type", "paper:cites:paper")
    reply = add(_save(bench, "writes", writes), "--type", "author:writes:paper", "--reverse").reply
    bench.report(Figure("hetero: edges", reply["edges"] / 1e6, "M", at_least=20))

    # For CSC, pyg-lib takes each type as PyG names it.
    relations = {
        ("paper", "cites", "paper"): cites,
        ("author", "writes", "paper"): writes,
        ("paper", "rev_writes", "author"): writes[::-1].copy(),
    }
    colptr, row = {}, {}
    for edge_type, edges in relations.items():
        name = "__".join(edge_type)
        data = Data(edge_index=torch.from_numpy(edges), num_nodes=PAPERS)
        colptr[name], row[name], _ = to_csc(data)
    fanouts = dict.fromkeys(row, FANOUT)

    def peer(seeds: torch.Tensor) -> int:
        out = torch.ops.pyg.hetero_neighbor_sample(
            ["paper", "author"], list(relations), colptr, row, {"paper": seeds}, fanouts, csc=True
        )
        return sum(map(len, out[3].values()))

    _race(Contest(bench, "hetero", PAPERS, 20), file, peer, "--node-type", "paper")
    file.unlink()


def temporal(bench: Bench) -> None:
    _temporal(bench, "edge")
    _temporal(bench, "node")


def _temporal(bench: Bench, owner: str) -> None:
    """Race with times on the edges, and random seed times, or on the nodes."""
    file, source = bench.scratch / "temporal.ladle", cached_graph(bench.cache, NODES)
    data = Data(edge_index=torch.from_numpy(np.load(source)), num_nodes=NODES)
    count = data.num_edges if owner == "edge" else NODES
    times = torch.from_numpy(np.random.default_rng(3).integers(0, LAST_TIME, count))
    flag = "--time-file" if owner == "edge" else "--node-time"
    path = _save(bench, "times", times.numpy())
    built = bench.ladle("graph", "import", file, "g", source, "--num-nodes", NODES, flag, path)
    bench.report(Figure(f"{owner} times: edges", built.reply["edges"] / 1e6, "M", at_least=20))
    bench.report(Figure(f"{owner} times: import", built.seconds, "s"))

    sort_by = "edge_time" if owner == "edge" else "src_node_time"
    colptr, row, order = to_csc(data, **{sort_by: times})
    given = {f"{owner}_time": times[order] if owner == "edge" else times}

    def peer(strategy: str, seeds: torch.Tensor) -> int:
        out = torch.ops.pyg.neighbor_sample(
            colptr,
            row,
            seeds,
            FANOUT,
            seed_time=torch.randint(LAST_TIME, seeds.shape) if owner == "edge" else None,
            csc=True,
            disjoint=True,
            temporal_strategy=strategy,
            **given,
        )
        return len(out[3])

    for strategy in ("uniform", "last"):
        contest = Contest(bench, f"{owner} times, {strategy}", NODES, 60)
        _race(contest, file, partial(peer, strategy), "--strategy", strategy)
    file.unlink()


def weighted(bench: Bench) -> None:
    file, source = bench.scratch / "weighted.ladle", cached_graph(bench.cache, NODES)
    data = Data(edge_index=torch.from_numpy(np.load(source)), num_nodes=NODES)
    weights = np.random.default_rng(4).lognormal(size=data.num_edges).astype(np.float32)
    flags = ["--num-nodes", NODES, "--weight-file", _save(bench, "weights", weights)]
    built = bench.ladle("graph", "import", file, "g", source, *flags)
    bench.report(Figure("weighted: edges", built.reply["edges"] / 1e6, "M", at_least=20))
    bench.report(Figure("weighted: import", built.seconds, "s"))

    colptr, row, order = to_csc(data)
    edge_weight = torch.from_numpy(weights)[order]

    def peer(replace: bool, seeds: torch.Tensor) -> int:
        out = torch.ops.pyg.neighbor_sample(
            colptr, row, seeds, FANOUT, edge_weight=edge_weight, csc=True, replace=replace
        )
        return len(out[3])

    for name, replace in (("weighted", False), ("weighted, with replacement", True)):
        flags = ["--weighted", "--replace"] if replace else ["--weighted"]
        _race(Contest(bench, name, NODES, 15), file, partial(peer, replace), *flags)
    file.unlink()
