"""Objects as Datasets.

Each Dataset reads the version of its handle, or the one that is newest when it is made. That stays
for as long as the Dataset does, so a task that runs again reads the same rows. Tasks read about
16 MiB at a time, and Ray's `preserve_order` is turned on.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import ray.data
from ray.data import Dataset

from .._graph import Graph
from .._graph_edges import EdgeType
from .._replay import Replay
from .._tensor import Tensor
from .._text import Text
from ._pages import DocumentPages, EdgePages, ReplayPages, TensorPages, WindowPages
from ._source import LadleDatasource, Pages


class ReadOptions(TypedDict, total=False):
    """How Ray runs the tasks. Each is the argument of `ray.data.read_datasource` of its name."""

    override_num_blocks: int | None
    concurrency: int | None
    num_cpus: float | None
    memory: float | None
    resources: dict[str, float] | None
    label_selector: dict[str, str] | None


def _dataset(pages: Pages[Any], options: ReadOptions) -> Dataset:
    # Ray would take an unknown argument for one of the Datasource, and ignore it.
    if unknown := options.keys() - ReadOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    dataset = ray.data.read_datasource(LadleDatasource(pages), **options)
    # Otherwise results that were materialized and then written would land in other rows.
    dataset.context.execution_options.preserve_order = True
    return dataset


def read_tensor(tensor: Tensor, **options: Unpack[ReadOptions]) -> Dataset:
    """Read a tensor's rows as `value`, with bfloat16 as float32.

    `id` is the row's key, or without keys its number. With keys, `row` is its number.
    """
    return _dataset(TensorPages(tensor), options)


def read_edges(
    graph: Graph,
    type: EdgeType | str | None = None,
    *,
    indexes: bool = False,
    **options: Unpack[ReadOptions],
) -> Dataset:
    """Read the edges of one type, by destination: `src`, `dst`, `edge_id`, any `time` and `weight`.

    The ends are keys if their nodes have any, unless `indexes` asks for numbers. Dates are
    timestamps in UTC. An undirected edge comes in both directions, with one id.
    """
    return _dataset(EdgePages(graph, type, indexes), options)


def read_documents(text: Text, **options: Unpack[ReadOptions]) -> Dataset:
    """Read the records of `text.documents()`, each with its number as `document`."""
    return _dataset(DocumentPages(text), options)


def read_windows(text: Text, **options: Unpack[ReadOptions]) -> Dataset:
    """Read the windows, with the columns of `text.batch` and without padding."""
    return _dataset(WindowPages(text), options)


def read_replay(
    buffer: Replay, *, fields: str | Sequence[str] | None = None, **options: Unpack[ReadOptions]
) -> Dataset:
    """Read a buffer's rows, oldest first: its fields, `ids` and `priority`.

    For each field that is filled in later, `FIELD.filled` says which rows have it.
    """
    return _dataset(ReplayPages(buffer, fields), options)
