"""The memory of importing, appending to and exporting a graph whose keys do not fit in it."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harness import Bench, Figure, Run

SIZES = (4_000_000, 12_000_000)  # of nodes, and of edges
BLOCK = 1_000_000
MIB = 2**20


def run(bench: Bench) -> None:
    file, source = bench.scratch / "keys.ladle", bench.scratch / "keys.csv"

    def report(name: str, done: Run) -> None:
        bench.report(Figure(name, done.seconds, "s"))
        peak = done.peak_anonymous_bytes / MIB
        bench.report(Figure(f"{name}: peak anonymous memory", peak, "MiB", at_most=512))

    peaks = []
    for nodes in SIZES:
        file.unlink(missing_ok=True)
        _write_edges(source, 0, nodes)
        done = bench.ladle("graph", "import", file, "g", source, watch_memory=True)
        if done.reply["nodes"] != nodes:
            raise RuntimeError(f"the graph has {done.reply['nodes']} of {nodes} nodes")
        report(f"import {nodes // BLOCK}M text keys", done)
        peaks.append(done.peak_anonymous_bytes)
    bench.report(
        Figure("memory for the more keys / the fewer", peaks[1] / peaks[0], "x", at_most=1.3)
    )

    _write_edges(source, SIZES[1], SIZES[1] + SIZES[0])
    done = bench.ladle("graph", "import", file, "g", source, "--append", watch_memory=True)
    report(f"append {SIZES[0] // BLOCK}M text keys", done)
    source.unlink()
    report("export them all", bench.ladle("graph", "export", file, "g", source, watch_memory=True))
    source.unlink()
    file.unlink()


def _write_edges(path: Path, first: int, end: int) -> None:
    """Write an edge from each of some nodes to any node below end."""
    rng = np.random.default_rng(0)
    schema = pa.schema({"src": pa.string(), "dst": pa.string()})
    with pyarrow.csv.CSVWriter(path, schema) as writer:
        for start in range(first, end, BLOCK):
            ends = np.arange(start, start + BLOCK), rng.integers(end, size=BLOCK)
            keys = [pc.binary_join_element_wise("user", pc.cast(e, "string"), "-") for e in ends]
            writer.write_table(pa.table(keys, schema=schema))
