"""Deciding which columns of a task's table have its keys, its times and its labels."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .._errors import InvalidError, NotFoundError
from ._reading import Reading
from ._schema import NODE

ROLES = "key", "time", "label"
_REMEDY = 'name them with input_columns={"key": ..., "time": ..., "label": ...}'

# These are the names that pandas and R give to a saved index.
_INDEX = re.compile(r"|Unnamed: 0|__index_level_\d+__|\.\.\.1|#")
# A task may use these names for its own rows, as well as for the nodes.
_ANY_KEY = re.compile(r"(?i)id|key|index")
_IDENTIFIER = re.compile(r"(?i:(.*[_ ])?id|key|index|level_\d+|row_nr)|.*[a-z]I[dD]")
_LABEL = re.compile(r"(?i)y|(.*_)?(label|target|class)")
# Labels seldom have more distinct integers than this, and keys seldom have fewer.
_MANY = 100


def roles_of(
    reading: Reading, node_type: str, table: Any, named: Mapping[str, Any]
) -> dict[str, str | None]:
    """Find the column of each role that is not named, where only one can be meant."""
    import pyarrow as pa

    names = [n for n in table.column_names if n in named.values() or not _INDEX.fullmatch(n)]
    roles, key_names = dict(named), _key_names(reading, node_type)
    listed = f"the task's table has the columns {', '.join(names)}"
    if missing := [name for name in named.values() if name is not None and name not in names]:
        raise InvalidError(f"{listed}, and no {missing[0]!r}")

    def unclear(cause: str) -> InvalidError:
        return InvalidError(f"{listed}, and {cause}; {_REMEDY}")

    def settle(role: str, fitting: list[str]) -> None:
        free = [name for name in fitting if name in names and name not in roles.values()]
        if role not in roles and len(free) > 1:
            raise unclear(f"its {role} may be {' or '.join(free)}")
        if role not in roles and free:
            roles[role] = free[0]

    dates = [
        f.name for f in table.schema if pa.types.is_timestamp(f.type) or pa.types.is_date(f.type)
    ]
    settle("time", dates or ["time", "timestamp"])
    settle("key", [name for name in names if name in key_names])
    if len(names) == 1 or (len(names) <= 3 and roles.get("time") == names[1]):
        settle("key", names[:1])
    if (key := roles.get("key")) is None:
        raise unclear("which has the keys is not clear")
    if "key" not in named and (key not in key_names or _ANY_KEY.fullmatch(key)):
        others = [n for n in names if n not in roles.values() and not _LABEL.fullmatch(n)]
        if rivals := [name for name in others if _has_keys(reading, node_type, name, table[name])]:
            raise unclear(f"its key may be {' or '.join([key, *rivals])}")
    settle("label", names)
    if "label" not in named and _IDENTIFIER.fullmatch(roles.get("label", "")):
        raise unclear(
            f"{roles['label']} looks like an identifier, so the label may be that or None"
        )
    return dict.fromkeys(ROLES) | roles


def _key_names(reading: Reading, node_type: str) -> set[str]:
    """Return the names under which the graph's own tables have a type's keys."""
    names = {"key"}
    for table in reading.graph.tables() if reading.schema.from_tables else ():
        names |= {one["column"] for one in table["references"] if one["table"] == node_type}
        names |= {table["key"]} if table["name"] == node_type and table.get("key") else set()
    return names


def _has_keys(reading: Reading, node_type: str, name: str, column: Any) -> bool:
    """Report a column of a type's keys that is named after the type, or too varied for labels."""
    import pyarrow as pa

    if pa.types.is_nested(column.type):
        return False
    values = {*column[: 100 * _MANY].to_pylist()} - {None}
    count = reading.count(NODE, node_type)
    varied = 2 * len(values) > min(len(column), count, 2 * _MANY) and not values <= {0, 1}
    if not (varied or name.lower() in (node_type.lower(), node_type.lower().removesuffix("s"))):
        return False
    if not reading.schema.nodes[node_type]["keyed"]:
        return all(type(value) is int and 0 <= value < count for value in values)
    try:
        reading.graph.nodes_of([*values], node_type)
    except (InvalidError, NotFoundError):
        return False
    return True
