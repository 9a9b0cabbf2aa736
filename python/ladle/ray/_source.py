"""The Datasource that all reads share: one version, cut into pages that tasks read."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

import pyarrow as pa
from ray.data import DataContext, Datasource, ReadTask
from ray.data.block import BlockMetadata

from .._arrays import to_numpy
from .._errors import InvalidError
from .._local import Local
from .._scope import Frozen, Object, Pending

Kind = TypeVar("Kind", bound=Object)

# A page is read by one call, so this bounds the memory that a task takes in the service.
_PAGE_BYTES = 16 << 20


class Pages(ABC, Generic[Kind]):
    """Reads the rows of an object, a page at a time. Each task gets a pickle of it.

    It keeps its version from gc and from expiring, also after its database has been closed.
    """

    rows: int
    row_bytes: int  # an estimate

    def __init__(self, handle: Kind, kind: type[Kind]) -> None:
        if not isinstance(handle, kind):
            raise TypeError(
                f"this reads a ladle.{kind.__name__}, such as db[name], not {type(handle).__name__}"
            )
        scope = handle._scope
        if isinstance(scope, Pending):
            raise InvalidError("Ray's tasks cannot read in a transaction; commit it first")
        scope.live.client().flush()
        version = scope.version if isinstance(scope, Frozen) else None
        self.handle = handle._within(Frozen(scope.live.reader(), version))
        self.handle._convert = to_numpy

    def cut(self, size: int) -> Sequence[Any]:
        """List the pages. Each but the last has so many rows."""
        return [range(first, min(first + size, self.rows)) for first in range(0, self.rows, size)]

    @abstractmethod
    def read(self, page: Any) -> Iterator[pa.Table]:
        """Yield the rows of a page."""

    def read_all(self, pages: Iterable[Any]) -> Iterator[pa.Table]:
        for page in pages:
            yield from self.read(page)


class LadleDatasource(Datasource):
    def __init__(self, pages: Pages[Any]) -> None:
        super().__init__()
        self._pages = pages

    def get_name(self) -> str:
        return f"Ladle{type(self._pages).__name__.removesuffix('Pages')}"

    @property
    def supports_distributed_reads(self) -> bool:
        """A path is read on the driver's node, as Ray reads local:// paths."""
        return not isinstance(self._pages.handle._scope.live.address, Local)

    def estimate_inmemory_data_size(self) -> int:
        return self._pages.rows * self._pages.row_bytes

    def get_read_tasks(
        self,
        parallelism: int,
        per_task_row_limit: int | None = None,
        data_context: DataContext | None = None,
    ) -> list[ReadTask]:
        rows, row_bytes = self._pages.rows, max(self._pages.row_bytes, 1)
        if not rows:
            return []
        block_bytes = (data_context or DataContext.get_current()).target_max_block_size
        most = max(min(block_bytes or _PAGE_BYTES, _PAGE_BYTES) // row_bytes, 1)
        size = max(min(most, rows // max(parallelism, 1)), 1)
        pages = self._pages.cut(size)
        count = min(max(parallelism, 1), len(pages))
        tasks = []
        for first, end in itertools.pairwise(len(pages) * i // count for i in range(count + 1)):
            own = min(end * size, rows) - first * size
            about = BlockMetadata(
                num_rows=own, size_bytes=own * row_bytes, exec_stats=None, input_files=None
            )
            read = partial(self._pages.read_all, pages[first:end])
            tasks.append(ReadTask(read, about, per_task_row_limit=per_task_row_limit))
        return tasks
