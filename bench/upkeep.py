"""What gc and compaction cost the calls that come after them or run beside them."""

from __future__ import annotations

import json
import os
import subprocess

import numpy as np

from harness import Bench, Figure
from service import served

FREED_MIB = 1536
COMPACTED_MIB = int(os.environ.get("LADLE_BENCH_COMPACT_MIB", 5120))  # it needs twice that on disk
LARGE_WRITERS = 2
# A dict's get is not among these, since its snapshot first flushes the buffer.
UNWAITING = {"draw and update"}


def freed(bench: Bench) -> None:
    file = bench.scratch / "freed.ladle"
    bench.drive("fill", file, FREED_MIB)
    before = bench.drive("small-commits", file)
    bench.ladle("rm", file, "filling")
    bench.ladle("gc", file, "--keep-last", 1)
    after = bench.drive("small-commits", file)
    for when, figures in (("before", before), ("after", after)):
        name = f"a small commit {when} gc frees {FREED_MIB} MiB"
        bench.report(Figure(f"{name}: written", figures["bytes"] / 1024, "KiB"))
        bench.report(Figure(name, 1e3 * figures["seconds"], "ms"))
    ratio = after["bytes"] / before["bytes"]
    bench.report(Figure("a small commit: written after gc / before", ratio, "x", at_most=1.05))

    size = file.stat().st_size
    bench.drive("fill", file, FREED_MIB)
    ratio = file.stat().st_size / size
    bench.report(Figure("the file's size, filled again / before", ratio, "x", at_most=1.01))
    file.unlink()


def compacting(bench: Bench) -> None:
    file, rows = bench.scratch / "compacted.ladle", bench.scratch / "rows.npz"
    capacity = 1 << 20
    np.savez(rows, obs=np.random.default_rng(0).random((capacity, 42), dtype=np.float32))
    bench.ladle("replay", "create", file, "b", "--capacity", capacity, "--field", "obs:float32:42")
    bench.ladle("replay", "add", file, "b", rows)
    bench.ladle("dict", "set", file, "d", "0", "1")
    rows.unlink()
    bench.drive("fill", file, COMPACTED_MIB)

    def run(label: str, *job: object) -> None:
        command = [str(word) for word in (bench.driver, *job)]
        _report(bench, label, json.loads(subprocess.check_output(command)))

    with served(bench, file):
        run("served", "served-compacting", file)
    run(f"{LARGE_WRITERS} large writers", "compacting", file, LARGE_WRITERS)
    file.unlink()


def _report(bench: Bench, label: str, seconds: dict[str, float]) -> None:
    """Report the longest call of each kind. A draw's bound allows for sharing the cores."""
    bench.report(Figure(f"{label}: compacting {COMPACTED_MIB} MiB", seconds["compacting"], "s"))
    for call in (key.removeprefix("alone: ") for key in seconds if key.startswith("alone: ")):
        name, bound = f"{label}: longest {call}", 100 if call in UNWAITING else 1000
        bench.report(Figure(f"{name}, alone", 1e3 * seconds[f"alone: {call}"], "ms"))
        longest = 1e3 * seconds[f"compacting: {call}"]
        bench.report(Figure(f"{name}, compacting", longest, "ms", at_most=bound))
