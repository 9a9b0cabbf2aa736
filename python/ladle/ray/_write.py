"""Datasets as tensors and edges. Each write is one request, and so one commit or nothing.

The Dataset is first computed into Ray's object store, so a task that is retried counts once. The
driver then sends it a block at a time. `db` may be a transaction.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Unpack

import pyarrow as pa
from ray.data import Dataset

from .. import _graph_edges
from .._arrays import dtype_name
from .._errors import ExistsError, InvalidError
from .._graph import Graph
from .._graph_edges import EdgeOptions, EdgeType, type_name
from .._scope import warn_of
from .._tensor import Tensor
from .._writer import Writer
from ._blocks import Blocks
from ._columns import blank_ray_types, only


def _check_target(db: Writer, name: str, kind: str, append: bool, overwrite: bool) -> None:
    """Refuse what the service would, before the Dataset is computed for nothing."""
    if not isinstance(db, Writer):
        raise TypeError(f"this writes to a ladle.Database or Transaction, not {type(db).__name__}")
    db._scope.live.client(write=True)
    if append and overwrite:
        raise InvalidError("a write cannot both append and overwrite")
    if overwrite or name not in db:
        return
    if not append:
        raise ExistsError(f"{name!r} exists; pass append=True or overwrite=True")
    db._expect(name, kind)


def _check_dataset(dataset: object) -> None:
    if not isinstance(dataset, Dataset):
        raise TypeError(f"this writes a Dataset of Ray Data, not {type(dataset).__name__}")


def write_tensor(
    dataset: Dataset,
    db: Writer,
    name: str,
    column: str | Sequence[str],
    *,
    id: str | None = None,
    duplicates: str = "error",
    fill: float | None = None,
    sparse: bool = False,
    num_rows: int | None = None,
    dtype: object = None,
    by: str | None = None,
    append: bool = False,
    overwrite: bool = False,
    message: str = "",
) -> Tensor:
    """Store a column of numbers or arrays, or several columns of numbers, as a tensor.

    The rows keep the Dataset's order. If `id` names a column of keys, they are merged by those
    instead, as `merge_tensor` does with the same options. `by` is as in `create_tensor`.
    """
    _check_dataset(dataset)
    _check_target(db, name, "tensor", append, overwrite)
    values = [column] if isinstance(column, str) else [*column]
    columns = values if id is None else [*values, id]
    if not values or len({*columns}) < len(columns):
        raise InvalidError("column= must name one column or more, each once, and not that of id=")
    if id is None and (duplicates != "error" or fill is not None or sparse or num_rows is not None):
        raise InvalidError("duplicates, fill, sparse and num_rows need a column of keys, in id=")
    if id is not None and by is not None:
        raise InvalidError("rows that are merged by id= go by their keys, and take no by=")
    if duplicates not in ("error", "first", "last"):
        raise InvalidError(f'duplicates must be "error", "first" or "last", not {duplicates!r}')
    # The values are chosen by their places, since a name may have a comma in it.
    args: dict[str, Any] = {"name": name, "key": f"1-{len(values)}", "message": message}
    args |= {"dtype": None if dtype is None else dtype_name(dtype)}
    args |= {"append": append, "overwrite": overwrite}

    blocks = Blocks(dataset, "the Dataset", partial(only, columns), columns)
    if append and not blocks and name in db:
        return Tensor(db, name)
    if id is None:
        warn_of(db._write("tensor/import", input=blocks.input(), by=by, **args))
    else:
        args |= {"id": id, "duplicates": duplicates, "fill": fill, "sparse": sparse}
        warn_of(db._write("tensor/merge", inputs=[blocks.input()], rows=num_rows, **args))
    return Tensor(db, name)


def write_edges(
    dataset: Dataset | Mapping[EdgeType, Dataset],
    db: Writer,
    name: str,
    *,
    append: bool = False,
    overwrite: bool = False,
    message: str = "",
    **options: Unpack[EdgeOptions],
) -> Graph:
    """Store a Dataset with a row for each edge as a graph, or a dict of those by edge type.

    The options are those of `create_graph` for a table: `src`, `dst`, `time` and `weight` name
    columns. The edges get their ids in the Dataset's order.
    """
    by_type: Mapping[Any, Dataset]
    by_type = dataset if isinstance(dataset, Mapping) else {options.get("type"): dataset}
    for one in by_type.values():
        _check_dataset(one)
    _check_target(db, name, "graph", append, overwrite)
    # The request is made for empty tables, whose places the blocks then take.
    tables = dict.fromkeys(by_type, pa.table({}))
    args = _graph_edges.import_request(tables, options, new=not append)

    relations = []
    for relation, (edge_type, one) in zip(args["relations"], by_type.items(), strict=True):
        called = f"the Dataset of {type_name(edge_type)}" if len(by_type) > 1 else "the Dataset"
        named = [relation[key] for key in ("src", "dst", "time", "weight") if relation.get(key)]
        blocks = Blocks(one, called, partial(blank_ray_types, named))
        if blocks or not (append and name in db):
            relations.append(relation | {"edges": blocks.input()})
    if append and by_type and not relations:
        return Graph(db, name)
    args |= {"relations": relations, "new": not append, "append": append, "overwrite": overwrite}
    warn_of(db._write("graph/import", name=name, message=message, **args))
    return Graph(db, name)
