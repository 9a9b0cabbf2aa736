"""Embedding a table's column of text once, and keeping the result in the file.

Each embedder of a column has three objects below NAME/TABLE/embedded/COLUMN/EMBEDDER, where both
are numbers. `vectors` has a row for each of the table's, and `hashes` says from which text that was
made. The dict `about` recognises the embedder, and says how much text there was when it finished.
"""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from .. import _progress
from .._arrays import NDArray, to_torch
from .._database import Database, Transaction
from .._errors import InvalidError, NotFoundError, ReadOnlyError
from .._reader import Reader
from .._scope import Handle, Scope
from .._tensor import Tensor
from ._frames import cells_of
from ._reading import Reading
from ._schema import Schema

# An embedder is known by what it gives for these, since a function has no name that lasts.
_PROBES = ["The quick brown fox jumps over the lazy dog.", "2 red apples", "good", "Über München"]
_NULL = b"\xff"
# One commit has at most so many bytes of vectors, rows and bytes of text.
_VECTOR_BYTES, _ROWS, _TEXT_BYTES = 64 << 20, 1 << 18, 8 << 20
_TEXTS_A_CALL = 1024


@dataclass(frozen=True)
class Embedded:
    """A column of text, and where its vectors are."""

    table: str
    column: str
    place: int  # among the table's columns of text
    ranges: str  # the tensor that has each cell's start and end
    home: str
    dim: int

    @property
    def vectors(self) -> str:
        return f"{self.home}/vectors"

    @property
    def about(self) -> str:
        return f"{self.home}/about"

    def extent(self, reading: Reading) -> list[int]:
        """Return how many rows and bytes of text there are. An update adds bytes."""
        return [reading.stored_shape(name)[0] for name in (self.ranges, f"{self.ranges}_values")]

    def is_current(self, reading: Reading) -> bool:
        try:
            text, done, _ = reading.changed(self.ranges, self.about, self.vectors)
        except NotFoundError:
            return False
        in_order = text is None or done is None or text <= done
        return in_order and reading.content(self.about)["done"] == self.extent(reading)

    def check(self, reading: Reading) -> None:
        if not self.is_current(reading):
            raise InvalidError(
                f"{self.column!r} of {self.table} has text that is not embedded at this version;"
                " get_data(..., text_embedder_cfg=) embeds what is new"
            )


def embed_column(
    db: Reader, graph: str, table: Mapping[str, Any], column: str, config: Any
) -> Embedded:
    """Embed the rows that this embedder has not yet seen as they are now."""
    if not callable(getattr(config, "text_embedder", None)):
        raise TypeError(
            "text_embedder_cfg must be a TextEmbedderConfig, or a dict of them by column"
        )
    probe, prefix = _embed(config, _PROBES), f"{graph}/{table['name']}"
    place = sorted(one["name"] for one in table["columns"] if one["type"] == "text").index(column)
    home = f"{prefix}/embedded/{place}"
    unplaced = Embedded(table["name"], column, place, f"{prefix}/tf/text", home, probe.shape[1])

    def look() -> tuple[Embedded, Reading]:
        reading = Reading(db._scope.freeze(), Schema(graph))
        return _find(unplaced, reading, probe), reading

    embedded, reading = look()
    if embedded.is_current(reading):
        return embedded
    if not isinstance(db, Database | Transaction) or db._scope.live.read_only:
        raise ReadOnlyError(
            f"{column!r} of {table['name']} has text that this embedder has not embedded, and the"
            " vectors cannot be stored here; call get_data on a database that can be written to"
        )
    with _alone(db, graph):
        embedded, reading = look()
        while not embedded.is_current(reading):  # an import may come meanwhile
            _catch_up(db, embedded, reading, config, probe)
            embedded, reading = look()
    return embedded


def _embed(config: Any, texts: list[str]) -> NDArray:
    step, parts = config.batch_size or _TEXTS_A_CALL, []
    for first in range(0, len(texts), step):
        some = texts[first : first + step]
        with torch.no_grad():
            vectors = torch.as_tensor(config.text_embedder(some)).detach().cpu().float()
        if vectors.ndim != 2 or len(vectors) != len(some):
            raise InvalidError(f"the embedder gives {[*vectors.shape]} for {len(some)} texts")
        parts.append(vectors.numpy())
    return np.concatenate(parts)


def _find(unplaced: Embedded, reading: Reading, probe: NDArray) -> Embedded:
    """Find this embedder's objects, or else the first free place for them."""
    number = 0
    while True:
        embedded = replace(unplaced, home=f"{unplaced.home}/{number}")
        try:
            known = np.array(reading.content(embedded.about)["probe"], np.float32)
        except NotFoundError:
            return embedded
        # Another device rounds differently.
        if known.shape == probe.shape and np.allclose(
            known, probe, 0, 2e-3 * np.abs(np.nan_to_num(probe)).max(), equal_nan=True
        ):
            return embedded
        number += 1


@contextmanager
def _alone(db: Database | Transaction, graph: str) -> Iterator[None]:
    """Have other ranks wait, so that each text is embedded by one."""
    lock = Transaction(db, "", (), f"embed/{graph}") if isinstance(db, Database) else None
    try:
        yield
    finally:
        if lock is not None:
            lock.abort()


@contextmanager
def _commit(db: Database | Transaction, message: str) -> Iterator[Transaction]:
    if isinstance(db, Transaction):
        yield db
    else:
        with db.transaction(message) as tx:
            yield tx


def _catch_up(
    db: Database | Transaction, embedded: Embedded, reading: Reading, config: Any, probe: NDArray
) -> None:
    """Commit a part at a time, so that a job that is killed goes on where it was."""
    message = f"embed {embedded.column} of {embedded.table}"
    names = embedded.vectors, f"{embedded.home}/hashes"
    extent, text_version = embedded.extent(reading), reading.changed(embedded.ranges)
    about = {"probe": probe.tolist(), "done": None}
    with _commit(db, message) as tx:
        if not all(name in tx for name in (*names, embedded.about)):
            tx.create_tensor(names[0], np.empty((0, embedded.dim), np.float32), overwrite=True)
            tx.create_tensor(names[1], np.empty(0, np.int64), overwrite=True)
        tx.create_dict(embedded.about, about, overwrite=True)
    with _progress.on_terminal() as report:
        for first, cells in _cells(reading.view, embedded, extent[0]):
            digests = b"".join([hashlib.blake2b(cell, digest_size=8).digest() for cell in cells])
            hashes = np.frombuffer(digests, np.int64)
            old = np.asarray(Tensor(db, names[1])[first : first + len(cells)])
            updated = np.flatnonzero(old != hashes[: len(old)])
            rows = np.concatenate([updated, np.arange(len(old), len(cells))])
            if len(rows):
                texts = ["" if cells[i] == _NULL else cells[i].decode() for i in rows]
                values = _embed(config, texts), hashes[rows]
                with _commit(db, message) as tx:
                    for name, some in zip(names, values, strict=True):
                        _store(Tensor(tx, name), first + updated, some)
            if report:
                report(f"embedding {embedded.column}", first + len(cells), extent[0])
    with _commit(db, message) as tx:
        # Having read the text, this commit fails if an import comes before it.
        len(Tensor(tx, embedded.ranges))
        if Reading(db._scope.freeze(), reading.schema).changed(embedded.ranges) == text_version:
            tx.create_dict(embedded.about, about | {"done": extent}, overwrite=True)


def _store(tensor: Tensor, updated: NDArray, values: NDArray) -> None:
    """Overwrite some rows with the first values, and append the rest."""
    if len(updated):
        tensor[updated] = values[: len(updated)]
    if len(values) > len(updated):
        tensor.append(values[len(updated) :])


def _cells(view: Scope, embedded: Embedded, count: int) -> Iterator[tuple[int, list[bytes]]]:
    """Yield the column's cells in parts, each with the number of its first row."""
    handle, first = Handle(view, to_torch), 0
    step = max(1, min(_ROWS, _VECTOR_BYTES // (4 * max(embedded.dim, 1))))
    while first < count:
        ranges = Tensor(handle, embedded.ranges)[first : first + step][:, embedded.place]
        fitting = int(((ranges[:, 1] - ranges[:, 0]).cumsum(0) <= _TEXT_BYTES).sum())
        values = Tensor(handle, f"{embedded.ranges}_values")
        text, offsets = cells_of(values, ranges[: max(fitting, 1)])
        whole = text.numpy().tobytes()
        cells = [whole[start:end] for start, end in itertools.pairwise(offsets.tolist())]
        yield first, cells
        first += len(cells)
