"""Importing and opening the large graph, beside PyG's to_csc."""

from __future__ import annotations

import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import torch
from torch_geometric.data import Data
from torch_geometric.sampler.utils import to_csc

from graphs import NODES, cached_graph
from harness import Bench, Figure, Run, medians, warm


def run(bench: Bench) -> None:
    large, small = cached_graph(bench.cache, NODES), cached_graph(bench.cache, NODES // 10)
    file = bench.scratch / "import.ladle"
    data = Data(edge_index=torch.from_numpy(np.load(large)), num_nodes=NODES)
    runs: list[Run] = []

    def peer() -> float:
        start = time.perf_counter()
        to_csc(data)
        return time.perf_counter() - start

    def ladle(source: Path) -> float:
        file.unlink(missing_ok=True)
        warm(source)
        runs.append(bench.ladle("graph", "import", file, "g", source, watch_memory=True))
        return runs[-1].seconds

    def one_seed() -> float:
        flags = ["--nodes", NODES // 2, "--fanout", "15,10,5", "--seed", 0]
        return bench.ladle("graph", "sample", file, "g", *flags).seconds

    seconds = medians(
        {
            "peer": peer,
            "small": lambda: ladle(small),
            "large": lambda: ladle(large),
            "one seed": one_seed,
        }
    )
    edges, peak = runs[-1].reply["edges"], max(r.peak_anonymous_bytes for r in runs)
    for figure in [
        Figure("import: edges", edges / 1e6, "M"),
        Figure(
            f"import: to_csc in memory, {torch.get_num_threads()} threads", seconds["peer"], "s"
        ),
        Figure("import: ladle, .npy to durable file", seconds["large"], "s"),
        Figure("import: ladle / to_csc", seconds["large"] / seconds["peer"], "x", at_most=2),
        Figure("import: a tenth of the graph", seconds["small"], "s"),
        Figure("import: whole / tenth", seconds["large"] / seconds["small"], "x", at_most=12),
        Figure("import: file size for each edge", file.stat().st_size / edges, "bytes", at_most=10),
        Figure("open and draw one seed", 1e3 * seconds["one seed"], "ms", at_most=100),
    ]:
        bench.report(figure)
    if peak > 0:
        bench.report(Figure("import: peak anonymous memory", peak / 2**20, "MiB", at_most=512))
    file.unlink()


def formats(bench: Bench) -> None:
    """Import the large graph from the CSV and the Parquet that pyarrow writes by default."""
    src, dst = np.load(cached_graph(bench.cache, NODES))
    sources = {kind: bench.scratch / f"edges.{kind}" for kind in ("csv", "parquet")}
    pyarrow.csv.write_csv(pa.table({"src": src, "dst": dst}), sources["csv"])
    pyarrow.parquet.write_table(pa.table({"src": src, "dst": dst}), sources["parquet"])
    file = bench.scratch / "import.ladle"
    peaks = dict.fromkeys(sources, 0)

    def ladle(kind: str) -> float:
        file.unlink(missing_ok=True)
        warm(sources[kind])
        run = bench.ladle("graph", "import", file, "g", sources[kind], watch_memory=True)
        if run.reply["edges"] != len(src):
            raise RuntimeError(f"the {kind} file gave {run.reply['edges']} of {len(src)} edges")
        peaks[kind] = max(peaks[kind], run.peak_anonymous_bytes)
        return run.seconds

    seconds = medians({kind: partial(ladle, kind) for kind in sources})
    for kind, source in sources.items():
        bench.report(Figure(f"import from {kind}", seconds[kind], "s"))
        if peaks[kind] > 0:
            name = f"import from {kind}: peak anonymous memory"
            bench.report(Figure(name, peaks[kind] / 2**20, "MiB", at_most=512))
        source.unlink()
    ratio = seconds["csv"] / seconds["parquet"]
    bench.report(Figure("import: csv / parquet", ratio, "x", at_least=1))
    file.unlink()
