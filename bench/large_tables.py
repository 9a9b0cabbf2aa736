"""The time and the memory of importing tables whose text keys do not fit in memory."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

import ladle
from harness import Bench, Figure
from shop import Integers, ids_of, times_of

EVENTS, USERS = 100_000_000, 5_000_000
PART = 1_000_000  # Each file has this many rows.
SCHEMA = {
    "events": {"key": "id", "time": "at", "references": {"user": "users"}},
    "users": {"key": "id"},
}
MIB = 2**20


def run(bench: Bench) -> None:
    events, users = (max(1, round(bench.scale * rows)) for rows in (EVENTS, USERS))
    folder = bench.scratch / "large-tables"
    tables, schema, file = folder / "tables", folder / "schema.json", folder / "tables.ladle"
    rng = np.random.default_rng(0)

    def event_columns(rows: Integers) -> dict[str, Any]:
        return {
            "id": _keys("event", rows),
            "at": times_of(rows),
            "user": _keys("user", rng.integers(users, size=len(rows))),
            "amount": rng.random(len(rows), np.float32),
        }

    _write_parts(tables / "users", users, lambda rows: {"id": _keys("user", rows)})
    _write_parts(tables / "events", events, event_columns)
    schema.write_text(json.dumps(SCHEMA))
    os.sync()

    args = file, "shop", tables, "--schema", schema
    done = bench.ladle("graph", "import-tables", *args, watch_memory=True)
    with ladle.open(file, read_only=True) as db:
        nodes = db.graph("shop").num_nodes
    if nodes != events + users:
        raise RuntimeError(f"the graph has {nodes} of {events + users} nodes")
    title = f"tables, {events / 1e6:g}M events with text keys"
    bench.report(Figure(f"{title}: import", done.seconds, "s"))
    bench.report(Figure(f"{title}: size on disk", file.stat().st_size / MIB, "MiB"))
    peaks = {"anonymous": done.peak_anonymous_bytes, "resident": done.peak_resident_bytes}
    for kind, peak in peaks.items():
        bench.report(Figure(f"{title}: peak {kind} memory", peak / MIB, "MiB", at_most=1024))
    shutil.rmtree(folder)


def _keys(prefix: str, rows: Integers) -> Any:
    """Return the text key of each row. The keys are distinct and in no order."""
    return pc.binary_join_element_wise(prefix, pc.cast(ids_of(rows), "string"), "-")


def _write_parts(folder: Path, count: int, columns: Callable[[Integers], dict[str, Any]]) -> None:
    """Write a table as a folder of parts, with only one part in memory at a time."""
    folder.mkdir(parents=True)
    for number, first in enumerate(range(0, count, PART)):
        part = pa.table(columns(np.arange(first, min(first + PART, count))))
        pyarrow.parquet.write_table(part, folder / f"part-{number:05}.parquet")
