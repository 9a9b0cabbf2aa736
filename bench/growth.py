"""What appending to the large graph costs, in writes and in sampling speed."""

from __future__ import annotations

import statistics
from pathlib import Path

import numpy as np
import numpy.typing as npt

from contenders import Contest
from graphs import NODES, cached_graph
from harness import Bench, Figure, Run

COMMITS = 100
SMALL_CHANGE = 10_000
MIB = 2**20


def run(bench: Bench) -> None:
    source = cached_graph(bench.cache, NODES)
    edges = np.load(source, mmap_mode="r")
    whole, grown = bench.scratch / "whole.ladle", bench.scratch / "grown.ladle"
    part = bench.scratch / "part.npy"

    def command(verb: str, file: Path, some: npt.NDArray[np.int64], *flags: object) -> Run:
        np.save(part, some)
        return bench.ladle("graph", verb, file, "g", part, *flags)

    bench.ladle("graph", "import", whole, "g", source, "--num-nodes", NODES)
    first = edges.shape[1] * 99 // 100
    command("import", grown, edges[:, :first], "--num-nodes", NODES)
    parts = np.array_split(edges[:, first:], COMMITS, axis=1)
    appends = [command("import", grown, some, "--append") for some in parts]
    seconds = statistics.median(append.seconds for append in appends)
    most = max(append.written_bytes for append in appends)
    bench.report(Figure(f"1% in {COMMITS} commits: median command", 1e3 * seconds, "ms"))
    bench.report(Figure(f"1% in {COMMITS} commits: most written by one", most / MIB, "MiB"))

    # Both files now hold the same graph.
    contest = Contest(bench, "15,10,5", NODES, 20)
    flags = ["--fanout", "15,10,5"]
    ms = contest.run({f.stem: contest.ladle(f, *flags) for f in (whole, grown)})
    kept = 100 * ms["whole"] / ms["grown"]
    bench.report(Figure(f"1% in {COMMITS} commits: speed kept", kept, "%", at_least=70))

    # The lower bound shows that the kernel counts writes to this file system.
    some = np.random.default_rng(5).integers(0, NODES, (2, SMALL_CHANGE))
    for name, done in (
        ("append", command("import", whole, some, "--append")),
        ("delete", command("delete-edges", whole, edges[:, :SMALL_CHANGE])),
    ):
        label = f"{name} {SMALL_CHANGE:,} edges"
        bench.report(Figure(label, 1e3 * done.seconds, "ms"))
        written = done.written_bytes / MIB
        bench.report(Figure(f"{label}: written", written, "MiB", at_least=0.01, at_most=5))
    whole.unlink()
    grown.unlink()
