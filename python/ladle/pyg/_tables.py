"""Giving each table of an imported graph its TensorFrame and its statistics."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._errors import InvalidError
from .._graph_edges import type_name
from .._graph_tables import one_time
from .._reader import Reader
from .._transport.connection import Call
from ._calendar import parts_of
from ._embedding import embed_column
from ._frames import library
from ._reading import Reading
from ._schema import EDGE, NODE, Attribute, Schema
from ._stats import COUNTS, Stats, plain_stats
from ._table_frames import CONSTANT, TableFrame

_OF_CONSTANT = {"MEAN": 1.0, "STD": 0.0, "QUANTILES": [1.0] * 5}


def add_frames(
    db: Reader,
    reading: Reading,
    before: Any,
    col_stats: Any,
    remove_columns: Iterable[Any] | None,
    embedders: Any,
) -> None:
    """Add the TensorFrames and the statistics to the schema that is being read."""
    library()
    schema = reading.schema
    if before is not None and col_stats is not None:
        raise InvalidError(
            "before limits the statistics to compute, so it cannot go with col_stats"
        )
    tables = {t["name"]: t for t in reading.graph.tables()}
    removed = _removed(tables, remove_columns or ())
    given = None if col_stats is None else plain_stats(col_stats, hetero=True)
    found = _computed(reading, before) if given is None else given
    _check_embedders(tables, embedders)
    schema.col_stats = {}
    for name, table in tables.items():
        columns = [c for c in table["columns"] if (name, c["name"]) not in removed]
        stats = {
            column["name"]: _checked(found, name, column)
            for column in columns
            if column["type"] not in ("text", "ignore")
        }
        embedded = []
        for column in sorted(c["name"] for c in columns if c["type"] == "text"):
            config = embedders.get(column) if isinstance(embedders, Mapping) else embedders
            if config is not None:
                embedded.append(embed_column(db, schema.name, table, column, config))
                stats[column] = {"EMB_DIM": embedded[-1].dim}
            if given is not None:
                _check_text(given.get(name, {}).get(column), stats.get(column), name, column)
        schema.col_stats[name] = stats or {CONSTANT: _OF_CONSTANT}
        _attach(schema, table, TableFrame(schema.name, table, stats, embedded))
        for reference in table["references"]:
            if (name, reference["column"]) in removed:
                _detach(schema, type_name(reference["edge_type"]))


def _detach(schema: Schema, relation: str) -> None:
    """Leave a relation and its reverse out of the data, so that no sample follows them."""
    both = relation, schema.edges[relation]["opposite"]
    schema.owners = [owner for owner in schema.owners if owner not in both]
    schema.attributes = [a for a in schema.attributes if a.owner not in both]


def _attach(schema: Schema, table: Mapping[str, Any], frame: TableFrame) -> None:
    # A RelBench model takes every `tf` in a batch for a node type's.
    owners, level, key = [table["name"]], NODE, "tf"
    if relation := type_name(table.get("edge_type")):
        owners, level, key = [relation, schema.edges[relation]["opposite"]], EDGE, "edge_tf"
    for owner in owners:
        if old := schema.find(owner, key):
            raise InvalidError(
                f"the tensor {old.tensor!r} has the name of a TensorFrame; remove it"
            )
        tensor = f"{schema.name}/{table['name']}/tf"
        schema.attributes.append(Attribute(owner, key, level, tensor, frame=frame, declared=False))


def _removed(tables: Mapping[str, Any], pairs: Iterable[Any]) -> set[tuple[str, str]]:
    """Refuse a name that is not there, since a misspelt one would leave a label in the features."""
    removed = set()
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2 or pair[0] not in tables:
            raise InvalidError(
                f"remove_columns has {pair!r}, not a pair of a table and a column; the tables are"
                f" {', '.join(tables)}"
            )
        table = tables[pair[0]]
        known = [column["name"] for column in table["columns"]]
        others = [table["key"], *(one["column"] for one in table["references"])]
        others += table.get("ignored") or []
        if pair[1] not in known + others:
            raise InvalidError(
                f"remove_columns has {pair[1]!r}, but {pair[0]} has only {', '.join(known)}"
            )
        removed.add((pair[0], pair[1]))
    return removed


def _check_embedders(tables: Mapping[str, Any], embedders: Any) -> None:
    texts = {c["name"] for t in tables.values() for c in t["columns"] if c["type"] == "text"}
    if isinstance(embedders, Mapping) and (unknown := embedders.keys() - texts):
        raise InvalidError(f"text_embedder_cfg names {min(unknown)!r}, which is no column of text")


def _checked(stats: Stats, table: str, column: Mapping[str, Any]) -> dict[str, Any]:
    frames, name = library(), column["name"]
    own = stats.get(table, {}).get(name)
    if own is None:
        raise InvalidError(
            f"col_stats has nothing for {name!r} of {table}; if the model was built without it,"
            f" pass remove_columns=[{(table, name)!r}]"
        )
    needed = frames.data.StatType.stats_for_stype(frames.stype(column["type"]))
    fits = all(stat.name in own for stat in needed)
    if not fits or own.get("EMB_DIM", column.get("dim")) != column.get("dim"):
        raise InvalidError(
            f"col_stats does not fit the {column['type']} column {name!r} of {table}"
        )
    return own


def _check_text(given: Any, own: Any, table: str, column: str) -> None:
    if given != own:
        saved, now = (f"{one.get('EMB_DIM')} numbers" if one else "nothing" for one in (given, own))
        raise InvalidError(
            f"col_stats has {saved} for the text {column!r} of {table}, but text_embedder_cfg gives"
            f" {now}"
        )


def _computed(reading: Reading, before: Any) -> Stats:
    if before is not None and reading.schema.time_unit:
        # A number is in the unit that the data shows.
        reading.check_scale(before)
        before = reading.seed_times(before).numpy().view("M8[ns]")
    args = {"name": reading.schema.name, "before": one_time(before, "before")}
    tables = reading.view.call(Call("graph/column-stats", args))["tables"]
    return {t["name"]: {c["name"]: _of_column(c) for c in t["columns"] or ()} for t in tables}


def _of_column(column: Mapping[str, Any]) -> dict[str, Any]:
    """Turn the service's statistics into PyTorch Frame's."""
    stype = column["type"]
    if stype in COUNTS:
        return {COUNTS[stype]: [column.get("categories") or [], column.get("counts") or []]}
    if stype == "numerical" and not column.get("quantiles"):
        return {"MEAN": math.nan, "STD": math.nan, "QUANTILES": [math.nan] * 5}
    if stype == "numerical":
        mean, std = float(column.get("mean", 0)), float(column.get("std", 0))
        return {"MEAN": mean, "STD": std, "QUANTILES": [*map(float, column["quantiles"])]}
    if stype == "timestamp":
        # A column without values gets the start of 1970, since an encoder fails on PyTorch Frame's
        # own stand-in.
        times = [column.get(key) or 0 for key in ("oldest", "median", "newest")]
        oldest, median, newest = parts_of(np.array(times)).tolist()
        stats = {"NEWEST_TIME": newest, "OLDEST_TIME": oldest, "MEDIAN_TIME": median}
        return {"YEAR_RANGE": [oldest[0], newest[0]]} | stats
    return {"EMB_DIM": column.get("dim")} if stype == "embedding" else {}
