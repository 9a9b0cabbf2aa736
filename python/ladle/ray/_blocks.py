"""A Dataset as the input of one request.

The Dataset is computed first, and its blocks wait in Ray's object store, which spills to disk. So
no call is open while tasks run, and only the result of a task's last attempt is seen. The driver
then sends one block at a time, each as a Parquet part, and can send them again if the service dies.

A Datasink could not do this. Its tasks would each need a commit, and it cannot ask for the order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import ray
from ray.data import Dataset
from ray.data.block import BlockAccessor

from .. import _tables
from .._errors import InvalidError
from .._inputs import Part
from ._columns import without_ray_types


class Blocks:
    """The blocks of a Dataset that have rows, in order.

    `trim` runs in Ray's tasks, and drops from each block what need not be kept and sent.
    """

    def __init__(
        self,
        dataset: Dataset,
        name: str,
        trim: Callable[[pa.Table], pa.Table],
        required: Sequence[str] = (),
    ) -> None:
        self._name, self._required = name, required
        ordered = Dataset.copy(dataset, _deep_copy=True)  # which has settings of its own
        ordered.context.execution_options.preserve_order = True
        ordered = ordered.map_batches(
            trim, batch_size=None, batch_format="pyarrow", zero_copy_batch=True
        )
        self._computed = ordered.materialize()  # which keeps the blocks from being freed
        self._refs = [
            ref
            for bundle in self._computed.iter_internal_ref_bundles()
            for ref, about in zip(bundle.block_refs, bundle.metadata, strict=True)
            if about.num_rows != 0
        ]

    def __bool__(self) -> bool:
        return bool(self._refs)

    def input(self) -> Part | dict[str, Any]:
        """Return what stands in a request for all of them."""
        if not self._refs:
            raise InvalidError(f"{self._name} has no rows")
        names = [f"block {i} of {self._name}" for i in range(len(self._refs))]
        parts = [
            Part(name, partial(self._parquet, name, ref))
            for name, ref in zip(names, self._refs, strict=True)
        ]
        return parts[0] if len(parts) == 1 else {"name": self._name, "files": parts}

    def _parquet(self, name: str, ref: Any) -> Iterator[bytes | memoryview]:
        table = BlockAccessor.for_block(ray.get(ref)).to_arrow()
        if missing := [one for one in self._required if one not in table.column_names]:
            raise InvalidError(f"{name} has no column {missing[0]!r}; it has {table.column_names}")
        yield from _tables.of_table(name, without_ray_types(table)).read()
