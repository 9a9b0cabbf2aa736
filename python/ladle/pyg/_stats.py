"""PyTorch Frame's column statistics, and the plain form in which they are kept."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, TypeAlias

import torch

from .. import _values
from .._errors import InvalidError
from .._graph_edges import type_name, type_of
from ._frames import blocks_of, library

# These go by table, column and the name of a StatType. A Data's one table is called "".
Stats: TypeAlias = dict[str, dict[str, dict[str, Any]]]

# The statistic that lists a column's categories, by stype.
COUNTS = {"categorical": "COUNT", "multicategorical": "MULTI_COUNT"}


def plain_stats(given: Any, hetero: bool) -> Stats:
    """Take `col_stats`, whose innermost keys may be StatTypes or their names."""
    known = {stat.name for stat in library().data.StatType}
    form = "{table: {column: {StatType: value}}}" if hetero else "{column: {StatType: value}}"

    def items(value: Any) -> Any:
        if not isinstance(value, Mapping):
            raise InvalidError(f"col_stats must have the form {form}")
        return value.items()

    def of_column(stats: Any) -> dict[str, Any]:
        named = {getattr(stat, "name", stat): value for stat, value in items(stats)}
        if not named.keys() <= known:
            raise InvalidError(f"col_stats must have the form {form}")
        return named

    stats = {
        type_name(table): {name: of_column(one) for name, one in items(columns)}
        for table, columns in items(given if hetero else {"": given})
    }
    try:
        return dict(_values.decode(_values.encode(stats).encode()))
    except TypeError as cause:
        raise TypeError(f"col_stats: {cause}") from None


def typed_stats(stats: Stats, hetero: bool) -> Any:
    """Return new dicts, with the keys and the types of value that PyTorch Frame has."""
    stat_type = library().data.StatType

    def typed(stat: str, value: Any) -> Any:
        if stat in COUNTS.values():
            return tuple(map(list, value))
        return torch.tensor(value) if stat.endswith("_TIME") else copy.copy(value)

    tables = {
        type_of(table) if ":" in table else table: {
            name: {stat_type[stat]: typed(stat, value) for stat, value in one.items()}
            for name, one in columns.items()
        }
        for table, columns in stats.items()
    }
    return tables if hetero else tables[""]


def check_codes(frame: Any, stats: Mapping[str, Any], what: str) -> None:
    """Refuse a code beyond its column's categories, which an encoder takes for another column's."""
    for stype, _, value in blocks_of(frame):
        names = frame.col_names_dict[library().stype(stype)] if stype in COUNTS else []
        for i, name in enumerate(names if len(frame) else []):
            if (counts := stats.get(name, {}).get(COUNTS[stype])) is None:
                continue
            codes = value[:, i] if torch.is_tensor(value) else value[:, i].values
            if len(codes) and codes.max() >= len(counts[0]):
                raise InvalidError(
                    f"{what} has the code {int(codes.max())} in the column {name!r}, for which"
                    f" col_stats has {len(counts[0])} categories; make the frame with those"
                    " statistics"
                )
