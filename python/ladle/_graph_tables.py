"""Related tables as callers give them, turned into the request that imports them as a graph."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, TypedDict

from . import _files, _inputs, _tables
from ._errors import InvalidError
from ._graph_sample import times_of
from ._transfers import Transfers


class TableOptions(TypedDict, total=False):
    """Each is the flag of `ladle graph import-tables` that has its name."""

    dangling: str
    duplicates: str
    changed: str
    repeats: str
    missing_time: str
    until: Any
    time_unit: str
    date_order: str
    separator: str


def one_time(value: Any, what: str) -> str | None:
    """Return a date, a number or text as the service reads a seed's time."""
    if value is None:
        return None
    if len(times := times_of(value)) != 1:
        raise InvalidError(f"{what} must be one time, not {len(times)}")
    return str(times[0])


def import_request(source: Any, schema: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of graph/import-tables. Its schema is None if there is none."""
    if unknown := options.keys() - TableOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if schema is not None and not isinstance(schema, Mapping) and not _inputs.is_file(schema):
        raise TypeError(f"a schema is a dict or a path, not a {type(schema).__name__}")
    tables: Mapping[str, Any]
    transfers = Transfers()
    if _inputs.is_path(source):
        tables, own = _files.tables_in(
            source, [schema] if _inputs.is_path(schema) else [], transfers
        )
        schema = own if schema is None else schema
    elif _tables.is_a(source, "relbench.base", "Database"):
        tables = {name: table.df for name, table in source.table_dict.items()}
        if schema is None or isinstance(schema, Mapping):
            schema = _relbench_schema(source, schema or {})
    elif isinstance(source, Mapping):
        tables = source
    else:
        raise TypeError(
            "the tables must be a folder, a dict by name or a Database of relbench, not a"
            f" {type(source).__name__}"
        )
    inputs = [
        {"name": name, "input": _input_of(name, table, transfers)} for name, table in tables.items()
    ]
    until = one_time(options.get("until"), "until")
    return {**options, "tables": inputs, "schema": _text_of(schema), "until": until}


def _input_of(name: str, table: Any, transfers: Transfers) -> Any:
    if not _files.is_input(table):
        raise TypeError(
            f"the table {name!r} must be a path, a DataFrame or an Arrow table, not a"
            f" {type(table).__name__}"
        )
    return _files.input_of(_tables.without_unnamed_index(table), name, transfers)


def _text_of(schema: Any) -> str | None:
    if _inputs.is_file(schema):
        part = _inputs.of_file(schema)
        try:
            return b"".join(part.read()).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InvalidError(f"the schema {part.name} is not UTF-8 text") from None
    # PyTorch Frame's stypes are written as their names.
    return None if schema is None else json.dumps(schema, default=str, ensure_ascii=False)


def _relbench_schema(database: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Take the keys, times and references from the tables, and anything more from `given`."""
    schema = dict(given)
    for name, table in database.table_dict.items():
        roles = {"key": table.pkey_col, "time": table.time_col}
        own = {role: column for role, column in roles.items() if column is not None}
        if table.fkey_col_to_pkey_table:
            own["references"] = dict(table.fkey_col_to_pkey_table)
        schema[name] = own | dict(given.get(name, {}))
    return schema
