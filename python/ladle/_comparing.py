"""Comparing the data sets of two files."""

from __future__ import annotations

import hashlib
import io
from pathlib import Path
from typing import Any

from . import _database
from ._database import Database


class _Digest(io.RawIOBase):
    """An open file that keeps only the hash of what is written to it."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, data: Any, /) -> int:
        self.hash.update(data)
        return len(data)


def _digest(db: Database, name: str) -> bytes:
    out: Any = _Digest()
    kind = db.kind(name)
    if kind == "graph":
        for edge_type in (graph := db.graph(name)).edge_types:
            graph.export(out, type=edge_type, format="csv")
    elif kind in ("tensor", "group"):
        db[name].export(out, format="safetensors")
    elif kind == "text":
        db.text(name).export(out, format="jsonl")
    return bytes(out.hash.digest())


def _was_edited(db: Database, name: str) -> bool:
    changes = [change for commit in db.log(name, limit=1) for change in commit["changes"]]
    return any(c["name"] == name and c["action"] in ("changed", "restored") for c in changes)


def _is_data(db: Database, name: str, kind: str) -> bool:
    if kind == "group":
        return "number" not in db.group(name).describe()  # which only published weights have
    return kind in ("graph", "tensor", "text")


def data_that_differs(db: Database, path: Path, since: int) -> str | None:
    """Name some data that `path` has got after a version, and that `db` has stored otherwise."""
    with _database.open(path, read_only=True) as other:
        for one in other.ls():
            name = one["name"]
            is_new = one["changed"] > since and _is_data(other, name, one["kind"])
            comparable = is_new and name in db and not _was_edited(db, name)
            if comparable and _digest(db, name) != _digest(other, name):
                return str(name)
    return None
