"""The synthetic tables of a shop that the benchmarks import: users, items and events."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet

ROWS = {"users": 500_000, "items": 100_000, "events": 10_000_000}
FLOATS = [f"f{column}" for column in range(8)]
FIRST_SECOND = 1_700_000_000  # This is the time of the first event, and one follows each second.
SCHEMA = {
    "events": {"key": "id", "time": "at", "references": {"user": "users", "item": "items"}},
    "users": {"key": "id"},
    "items": {"key": "id"},
}

Integers = npt.NDArray[np.int64]


def rows_at(scale: float) -> dict[str, int]:
    """Return the number of rows in each table before the day is appended."""
    return {table: max(100, round(scale * rows)) for table, rows in ROWS.items()}


def ids_of(rows: Integers) -> Integers:
    """Return the id of each row. Ids are distinct, sparse and in no order."""
    # Each step maps the 40-bit integers one to one onto themselves.
    ids, mask = rows.astype(np.uint64) + np.uint64(1), np.uint64(2**40 - 1)
    for odd in 0x9E3779B97F, 0xBF58476D1D:
        ids = ids * np.uint64(odd) & mask
        ids ^= ids >> np.uint64(20)
    return ids.astype(np.int64)


def times_of(rows: Integers) -> Any:
    """Return the time of each event. No two are equal, so the last events of a node are defined."""
    return pa.array((FIRST_SECOND + rows) * 10**6, pa.timestamp("us"))


def cached_shop(cache: Path, scale: float) -> Path:
    """Return a folder with schema.json, the tables in base and the next 1% in day, made once."""
    folder = cache / ("tables" if scale == 1 else f"tables-{scale:g}")
    if not folder.exists():
        partial = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        rng, base = np.random.default_rng(0), rows_at(scale)
        day = {table: range(rows, rows + rows // 100) for table, rows in base.items()}
        _write_tables(partial / "base", {table: range(rows) for table, rows in base.items()}, rng)
        _write_tables(partial / "day", day, rng)
        (partial / "schema.json").write_text(json.dumps(SCHEMA, indent=1))
        partial.rename(folder)
    return folder


def _write_tables(folder: Path, spans: dict[str, range], rng: np.random.Generator) -> None:
    """Write some rows of each table. An event refers to any user and any item so far."""
    folder.mkdir(parents=True)
    for table, span in spans.items():
        rows = np.arange(span.start, span.stop, dtype=np.int64)
        columns: dict[str, Any] = {"id": ids_of(rows)}
        if table == "events":
            columns["at"] = times_of(rows)
            columns["user"] = ids_of(rng.integers(spans["users"].stop, size=len(rows)))
            columns["item"] = ids_of(rng.integers(spans["items"].stop, size=len(rows)))
        columns |= {name: rng.standard_normal(len(rows), np.float32) for name in FLOATS}
        pyarrow.parquet.write_table(pa.table(columns), folder / f"{table}.parquet")
