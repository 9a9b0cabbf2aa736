"""The request that writes values for nodes beside the nodes' keys."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from . import _inputs
from ._arrays import Given, NDArray, given, has_text, ids, numbers, vector
from ._errors import InvalidError
from ._graph_sample import sendable, times_of
from ._scope import Object
from ._tensor import input_of_integers


class ExportOptions(TypedDict, total=False):
    """Each is the flag of `ladle graph export-nodes` that has its name."""

    type: str | None
    nodes: Any
    keys: Any
    time: Any
    date_order: str | None
    tensors: str | Sequence[str]
    node_order: bool
    keys_of: Mapping[str, str]
    key_column: str | None
    time_column: str | None


def request_of(columns: Mapping[str, Any] | None, options: ExportOptions) -> dict[str, Any]:
    """Return the arguments of graph/export-nodes, but for the graph's name and the format."""
    if unknown := options.keys() - ExportOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    args: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    if "nodes" in args:
        args["nodes"] = input_of_integers("nodes", _numbers_of(args["nodes"]))
    if "keys" in args:
        args["keys"] = ids(args["keys"], "keys")
    if "time" in args:
        args["times"] = sendable(_times_of(args.pop("time")))
    if isinstance(args.get("tensors"), str):
        args["tensors"] = [args["tensors"]]
    if columns is not None and not isinstance(columns, Mapping):
        raise TypeError('the columns must be a dict by name, such as {"score": scores}')
    if columns:
        arrays = {name: _column(name, values) for name, values in columns.items()}
        args["arrays"] = _inputs.of_arrays("the columns", arrays)["input"]
    return args


def _times_of(value: Any) -> NDArray:
    """Keep the sign of a time zone, which NumPy drops from the columns of Arrow and Polars."""
    times = times_of(value)
    of_arrow = getattr(getattr(value, "type", None), "tz", None)
    of_polars = getattr(getattr(value, "dtype", None), "time_zone", None)
    return np.char.add(times, "Z") if of_arrow or of_polars else times


def _numbers_of(nodes: Any) -> NDArray:
    if has_text(nodes):
        raise InvalidError("nodes= takes the numbers of nodes; give their keys as keys=")
    array = numbers(nodes, "nodes")
    if array.dtype == bool:
        raise InvalidError("nodes= takes numbers, not a mask; np.flatnonzero(mask) gives them")
    return vector(array, "nodes")


def _column(name: object, values: Any) -> Given:
    if not isinstance(name, str):
        raise TypeError(f"the name of a column must be text, not {name!r}")
    if isinstance(values, Object):
        raise InvalidError(f"the column {name!r} is stored; give it as tensors=[{values.name!r}]")
    return given(values, f"the column {name!r}")
