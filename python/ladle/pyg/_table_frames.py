"""The TensorFrames of a graph that was imported from tables, as RelBench makes them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .._arrays import NDArray
from .._tensor import Tensor
from ._calendar import parts_of
from ._frames import Frame, cells_of, embedding, library, nested
from ._stats import COUNTS

if TYPE_CHECKING:
    from ._embedding import Embedded
    from ._reading import Reading

# A table without features has this one, which is 1 in every row.
CONSTANT = "__const__"


class TableFrame(Frame):
    """Gives a table's columns as the statistics in use describe them.

    A category becomes its place in those statistics, or -1, since an encoder keeps all columns in
    one embedding table and would take a larger code for another column's. A year before their range
    becomes its first year, since an encoder fails on an earlier one.
    """

    def __init__(
        self,
        graph: str,
        table: Mapping[str, Any],
        stats: Mapping[str, Mapping[str, Any]],
        embedded: list[Embedded],
    ) -> None:
        """`table` is as graph/tables has it. Only the columns in `stats` are given."""
        self._table, self._prefix = table["name"], f"{graph}/{table['name']}/tf/"
        self._stats, self._embedded = stats, embedded
        self.columns = {}
        self._kept: dict[str, list[int] | None] = {}  # places in a stype's tensor, or None for all
        self._dims: list[int] = []
        for stype in dict.fromkeys(column["type"] for column in table["columns"]):
            if stype not in ("text", "ignore"):
                self._add(stype, [one for one in table["columns"] if one["type"] == stype])
        self.by_row = [self._prefix + stype for stype in self.columns]
        self.by_row += [one.vectors for one in embedded]
        self.tensors = [*self.by_row]
        if "multicategorical" in self.columns:
            self.tensors.append(self._prefix + "multicategorical_values")
        for one in embedded:
            self.columns.setdefault("embedding", []).append(one.column)
            self._dims.append(one.dim)
            self.tensors += [one.ranges]
        self.columns = self.columns or {"numerical": [CONSTANT]}
        self._codes: tuple[Any, dict[str, NDArray]] | None = None

    def _add(self, stype: str, stored: list[Mapping[str, Any]]) -> None:
        names, kept, width = [], list[int](), 0
        for column in sorted(stored, key=lambda column: column["name"]):
            size = column["dim"] if stype == "embedding" else 1
            if column["name"] in self._stats:
                names.append(column["name"])
                kept += range(width, width + size)
                self._dims += [size] if stype == "embedding" else []
            width += size
        if names:
            self.columns[stype], self._kept[stype] = names, kept if len(kept) < width else None

    def check(self, reading: Reading) -> None:
        for one in self._embedded:
            one.check(reading)
        self._places(reading)

    def _places(self, reading: Reading) -> dict[str, NDArray]:
        """Return for each column the place of each code's category, with -1 last for a null.

        A rollback can give a code to another category, so these are found again after any change.
        """
        stypes = [stype for stype in COUNTS if stype in self._kept]
        if not stypes:
            return {}
        stamp = reading.changed(*self.tensors)
        if (known := self._codes) and known[0] == stamp and None not in stamp:
            return known[1]
        categories, places = reading.categories(self._table), {}
        for stype in stypes:
            for name in self.columns[stype]:
                in_use = {_text(c): i for i, c in enumerate(self._stats[name][COUNTS[stype]][0])}
                found = [in_use.get(_text(category), -1) for category in categories[name]]
                places[name] = np.array([*found, -1], np.int64)
        self._codes = stamp, places
        return places

    def build(self, reading: Reading, gathered: Mapping[str, Any], count: int) -> Any:
        features = {}
        for stype, kept in self._kept.items():
            value = gathered[self._prefix + stype]
            features[stype] = value if kept is None else value[:, kept]
        if "categorical" in features:
            features["categorical"] = self._categories(reading, features["categorical"].numpy())
        if "multicategorical" in features:
            features["multicategorical"] = self._lists(reading, features["multicategorical"])
        if "timestamp" in features:
            years = [self._stats[name]["YEAR_RANGE"][0] for name in self.columns["timestamp"]]
            parts = parts_of(features["timestamp"].numpy(), np.array(years))
            features["timestamp"] = torch.from_numpy(parts)
        if self._dims:
            blocks = [features["embedding"]] if "embedding" in features else []
            blocks += [gathered[one.vectors] for one in self._embedded]
            values = blocks[0] if len(blocks) == 1 else torch.cat(blocks, 1)
            features["embedding"] = embedding(values, self._dims)
        features = features or {"numerical": torch.ones(count, 1)}
        names = self.names()
        return library().TensorFrame({stype: features[stype.value] for stype in names}, names)

    def _categories(self, reading: Reading, codes: NDArray) -> Any:
        places, result = self._places(reading), np.empty(codes.shape, np.int64)
        for i, name in enumerate(self.columns["categorical"]):
            result[:, i] = places[name].take(codes[:, i])
        return torch.from_numpy(result)

    def _lists(self, reading: Reading, ranges: Any) -> Any:
        stored = Tensor(reading.graph, self._prefix + "multicategorical_values")
        codes, offsets = (part.numpy() for part in cells_of(stored, ranges))
        places, names = self._places(reading), self.columns["multicategorical"]
        columns = np.tile(np.arange(len(names)), len(ranges)).repeat(np.diff(offsets))
        values = np.empty(len(codes), np.int64)
        for i, name in enumerate(names):
            own = columns == i if len(names) > 1 else slice(None)
            values[own] = places[name].take(codes[own])
        # A null cell keeps its one -1, and an unseen category is left out.
        if not (kept := (values >= 0) | (codes < 0)).all():
            values, offsets = values[kept], np.concatenate([[0], kept.cumsum()])[offsets]
        return nested(ranges.shape, torch.from_numpy(values), torch.from_numpy(offsets))


def _text(category: Any) -> str:
    """Write a category so that it matches whichever type pandas or a file has given it."""
    if isinstance(category, bool):
        return str(category).lower()
    return str(int(category) if isinstance(category, float) and category.is_integer() else category)
