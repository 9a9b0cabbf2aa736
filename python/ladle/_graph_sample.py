"""The options of a graph's sample, and its result."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeAlias, TypedDict

import numpy as np

from . import _notebook
from ._arrays import Array, NDArray, is_torch
from ._graph_edges import EdgeType, type_name, type_of

Fanout: TypeAlias = Sequence[int] | Mapping[Any, Sequence[int]]


class SampleOptions(TypedDict, total=False):
    """Each is the flag of `ladle graph sample` that has its name.

    `time` has one for each seed, or one for all: numbers in the graph's unit, dates or text.
    `node_features` and `edge_features` name tensors, in a list or in a dict of lists by type.
    `keys=False` leaves out a keyed graph's keys, which take longer than the sample.
    `node_order=True` says that row i of a tensor without keys belongs to node number i.
    """

    replace: bool
    weighted: bool
    disjoint: bool
    subgraph: str
    time: Any
    strategy: str
    before: bool
    window: int | str | datetime.timedelta
    ignore_time: bool
    date_order: str
    node_features: Sequence[str] | Mapping[str, Sequence[str]]
    edge_features: Sequence[str] | Mapping[EdgeType, Sequence[str]]
    node_order: bool
    keys: bool
    threads: int


class LinkOptions(SampleOptions, total=False):
    """`negatives` is how many false links to draw for each; see docs/reference/graph.md.

    `exclude_links` may list more edge types to keep the links out of.
    """

    type: EdgeType | str
    negatives: float
    triplet: bool
    true_negatives: bool
    exclude_links: bool | Sequence[EdgeType]


@dataclass(slots=True, eq=False, repr=False)
class Sample:
    """A subgraph in PyG's layout. What does not apply is None.

    Edge i runs from `node[row[i]]`, the neighbour, to `node[col[i]]`, and has the id `edge[i]`.
    In a graph of several types each is a dict, by node type or by `(src, relation, dst)`.
    """

    version: int
    seed: int
    node: Any
    edge_index: Any
    edge: Any
    num_sampled_nodes: Any
    num_sampled_edges: Any
    key: Any = None
    batch: Any = None
    node_features: Any = None
    edge_features: Any = None
    seed_time: Array = None
    edge_time: Any = None
    time_unit: str | None = None
    edge_label_index: Array = None
    edge_label: Array = None
    src_index: Array = None
    dst_pos_index: Array = None
    dst_neg_index: Array = None
    # From a loader: the place of each seed or link among the loader's.
    input_id: Array = None

    @property
    def row(self) -> Any:
        return _part(self.edge_index, 0)

    @property
    def col(self) -> Any:
        return _part(self.edge_index, 1)

    def _repr_html_(self) -> str | None:
        return _notebook.sample_view(self)

    def __repr__(self) -> str:
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        return f"Sample({', '.join(f'{k}={shape_of(v)}' for k, v in values if v is not None)})"


def shape_of(value: Any) -> str:
    """Show an array or a list by its size, in a form that cannot be taken for its values."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {shape_of(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return f"<{_notebook.count(len(value), 'item')}>"
    return f"<shape {tuple(value.shape)}>" if hasattr(value, "shape") else repr(value)


def _part(index: Any, i: int) -> Any:
    return {key: one[i] for key, one in index.items()} if isinstance(index, dict) else index[i]


_FIELDS = {field.name for field in fields(Sample)}
_BY_EDGE_TYPE = "edge_index", "edge", "num_sampled_edges", "edge_features", "edge_time"


def sample_of(reply: dict[str, Any]) -> Sample:
    reply.setdefault("edge_index", {})  # a graph may have no edge type
    if isinstance(reply["node"], dict):
        for key in reply.keys() & _BY_EDGE_TYPE:
            reply[key] = {type_of(name): value for name, value in reply[key].items()}
    return Sample(**{key: value for key, value in reply.items() if key in _FIELDS})


def times_of(value: Any) -> NDArray:
    """Return times in a form that the service reads as it would a file's."""
    times = np.atleast_1d(value.detach().cpu().numpy() if is_torch(value) else value)
    if times.dtype.kind == "M":
        return np.datetime_as_string(times, "ns" if times.dtype == "M8[ns]" else "us")
    return times if times.dtype.kind in "iu" else times.astype(str)


def window_of(value: Any) -> Any:
    """Return a length of time in a form that the service reads."""
    if isinstance(value, datetime.timedelta):
        return f"{value // datetime.timedelta(microseconds=1)}us"
    return value


def exclusion_of(given: Any, name_of: Callable[[Any], str]) -> dict[str, Any]:
    """Return the arguments that `exclude_links` stands for."""
    if isinstance(given, list | tuple):
        return {"exclude": True, "exclude_in": [name_of(one) for one in given]}
    return {"exclude": given}


def request_of(fanout: Fanout, options: Mapping[str, Any], known: type) -> dict[str, Any]:
    """Return the arguments of graph/sample, but for its seeds and their times."""
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    args = {key: options[key] for key in options.keys() & SampleOptions.__annotations__.keys()}
    args.pop("time", None)
    args |= {"edge_index": True, "no_keys": not args.pop("keys", True)}
    if isinstance(fanout, Mapping):
        args["fanouts"] = {type_name(key): value for key, value in fanout.items() if key}
        args["fanout"] = fanout.get(None)
    else:
        args["fanout"] = fanout
    args["window"] = window_of(args.get("window"))
    for key in "node_features", "edge_features":
        if names := args.get(key):
            by_type = names if isinstance(names, Mapping) else {"": names}
            args[key] = {type_name(t): [n] if isinstance(n, str) else n for t, n in by_type.items()}
        else:
            args.pop(key, None)
    if known is LinkOptions:
        args["links"] = {
            "type": type_name(options.get("type")),
            "negatives": options.get("negatives"),
            "triplet": options.get("triplet"),
            "checked": options.get("true_negatives"),
        } | exclusion_of(options.get("exclude_links"), type_name)
    return args


def sendable(values: NDArray | list[str]) -> Any:
    return (
        values.tolist() if isinstance(values, np.ndarray) and values.dtype.kind == "U" else values
    )


def feature_names(args: Mapping[str, Any]) -> list[str]:
    by_type = [*args.get("node_features", {}).values(), *args.get("edge_features", {}).values()]
    return [name for names in by_type for name in names]
