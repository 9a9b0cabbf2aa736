"""A task's table of keys, times and labels, as the inputs of a loader."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import torch

from .. import _files, _inputs, _tables, _urls
from .._arrays import NDArray
from .._errors import InvalidError, NotFoundError
from .._transfers import Transfers
from ._reading import Reading
from ._schema import NODE
from ._task_roles import ROLES, roles_of

_FILE = re.compile(r"(?i)\.(parquet|pq|csv|tsv|jsonl|ndjson)(\.gz|\.zst)?$")


@dataclass
class Task:
    type: str
    nodes: Any
    times: Any  # in a form that `Reading.seed_times` takes
    labels: Any


def is_task(value: Any) -> bool:
    """Text is a key, unless it names a table's file, or is the URL of a bucket or the Hub."""
    if _urls.is_url(value):
        is_storage = value.lower().startswith(("s3:", "gs:", "hf:"))
        return is_storage or bool(_FILE.search(_urls.shown(value)))
    if isinstance(value, str):
        return value.startswith("file://") or (bool(_FILE.search(value)) and Path(value).exists())
    return _inputs.is_file(value) or _is_relbench(value) or _tables.is_table(value)


def _is_relbench(value: Any) -> bool:
    return _tables.is_a(value, "relbench.base", "Table")


def read_task(reading: Reading, node_type: str | None, source: Any, columns: Any) -> Task:
    named = dict(columns or {})
    if unknown := named.keys() - {*ROLES}:
        raise InvalidError(f"input_columns has {min(unknown)!r}, not key, time or label")
    if _is_relbench(source):
        references = source.fkey_col_to_pkey_table
        keys = [name for name, table in references.items() if node_type in (None, table)]
        if "key" not in named and len(keys) != 1:
            raise InvalidError(
                f"the task's table refers to {', '.join(references.values()) or 'no table'}; give"
                ' its one key as input_columns={"key": ...}'
            )
        named = {"key": next(iter(keys), None), "time": source.time_col} | named
        node_type, source = node_type or references.get(named["key"]), source.df
    if node_type is None and reading.schema.hetero:
        raise InvalidError("input_nodes must be a node type and the task's table")
    node_type = reading.schema.node_type(node_type)
    with _on_disk(source) as copy:
        table = _read(copy, None)
        roles = roles_of(reading, node_type, table, named)
        if _is_delimited(copy):  # a key such as 007 must stay as it is written
            table = _read(copy, roles["key"])
    key, time, label = (None if roles[r] is None else table[roles[r]] for r in ROLES)
    for role, column in ("key", key), ("time", time):
        if column is not None and column.null_count:
            row = column.is_null().index(True).as_py()
            raise InvalidError(f"row {row} of the task's table has no {role} in {roles[role]!r}")
    return Task(
        node_type,
        _nodes(reading, node_type, _values(key), str(roles["key"])),
        None if time is None else _values(time),
        None if label is None else _labels(label, str(roles["label"])),
    )


@contextmanager
def _on_disk(source: Any) -> Iterator[Any]:
    """Give the path of a temporary copy of a URL or an open file, since pyarrow reads it twice."""
    if not _inputs.is_file(source):
        yield source
        return
    if _inputs.is_path(source) and not _urls.is_url(source):
        yield _urls.local(source)
        return
    with tempfile.TemporaryDirectory() as folder, closing(Transfers()) as transfers:
        found = _files.input_of(source, "the task", transfers)
        parts = found["files"] if isinstance(found, dict) else [found]
        for number, part in enumerate(parts):
            ending = _FILE.search(part.name)
            path = Path(folder, *map(_partition_folder, part.partitions))
            path.mkdir(parents=True, exist_ok=True)
            path /= f"{number:09}{ending[0] if ending else ''}"
            with path.open("wb") as file:
                file.writelines(part.read())
        copy = folder if len(parts) > 1 or parts[0].partitions else str(path)
        try:
            yield copy
        except InvalidError as cause:
            name = found["name"] if isinstance(found, dict) else found.name
            raise InvalidError(str(cause).replace(copy, name)) from None


def _partition_folder(partition: Mapping[str, Any]) -> str:
    value = "__HIVE_DEFAULT_PARTITION__" if partition["null"] else quote(partition["value"], "")
    return f"{quote(partition['name'], '')}={value}"


def _is_delimited(source: Any) -> bool:
    found = isinstance(source, str | os.PathLike) and _FILE.search(os.fspath(source))
    return bool(found and found[1].lower() in ("csv", "tsv"))


def _read(source: Any, text_column: str | None) -> Any:
    import pyarrow as pa
    from pyarrow import csv, json, parquet

    if not isinstance(source, str | os.PathLike):
        return _tables.to_arrow(_tables.without_unnamed_index(source))
    path, found = os.fspath(source), _FILE.search(os.fspath(source))
    try:
        if Path(path).is_dir() or not found or found[1].lower() in ("parquet", "pq"):
            return parquet.read_table(path)
        if not _is_delimited(source):
            return json.read_json(path)
        parsing = csv.ParseOptions(delimiter="\t" if found[1].lower() == "tsv" else ",")
        types = csv.ConvertOptions(column_types={text_column: pa.string()} if text_column else {})
        return csv.read_csv(path, parse_options=parsing, convert_options=types)
    except pa.ArrowInvalid as cause:
        raise InvalidError(f"{path}: {cause}") from None


def _values(column: Any) -> NDArray:
    """Return a column as an array, with any times in UTC."""
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return np.asarray(column.to_numpy())


def _nodes(reading: Reading, node_type: str, keys: NDArray, name: str) -> Any:
    if keys.dtype.kind == "f" and (keys == np.round(keys)).all() and (abs(keys) < 2**53).all():
        keys = keys.astype(np.int64)  # pandas makes floats of a column that once had a null
    if keys.dtype.kind not in "iuO":
        raise InvalidError(f"the task's keys in {name!r} are {keys.dtype}, not text or integers")
    if reading.schema.nodes[node_type]["keyed"]:
        try:
            return reading.graph.nodes_of(keys, node_type)
        except NotFoundError as cause:
            raise NotFoundError(f"the task's column {name!r}: {cause}") from None
    count = reading.count(NODE, node_type)
    try:
        nodes = keys.astype(np.int64)
    except (ValueError, OverflowError):
        raise InvalidError(f"{node_type} has no keys, so {name!r} must have its numbers") from None
    if len(outside := nodes[(nodes < 0) | (nodes >= count)]):
        raise NotFoundError(
            f"the task's column {name!r} has {outside[0]}, but {node_type} has {count} nodes"
        )
    return torch.from_numpy(nodes)


def _labels(column: Any, name: str) -> Any:
    """Return numbers, or lists of one length as a matrix. A null among numbers becomes NaN."""
    import pyarrow as pa

    if pa.types.is_decimal(column.type) or (pa.types.is_boolean(column.type) and column.null_count):
        column = column.cast(pa.float64())
    labels = _values(column)
    rows = labels.dtype == object and all(isinstance(row, np.ndarray) for row in labels)
    if rows and len({len(row) for row in labels}) == 1:
        labels = np.stack(labels.tolist())
    if labels.dtype.kind not in "biuf":
        raise InvalidError(
            f"the task's labels in {name!r} must be numbers, or lists of them of one length; to go"
            ' without, pass input_columns={"label": None}'
        )
    return torch.from_numpy(labels.astype(np.int64 if labels.dtype.kind in "iu" else labels.dtype))
