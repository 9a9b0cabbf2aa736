"""A stored graph as a Data or a HeteroData."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import torch
from torch_geometric.data import Data, HeteroData

from .._arrays import to_torch
from .._errors import InvalidError
from .._follower import Follower
from .._graph import Graph
from .._graph_edges import type_name
from .._reader import Reader
from .._scope import Handle
from ._entries import Own, Source
from ._schema import EDGE, pyg_type, read_schema
from ._stats import typed_stats
from ._storages import StoredEdges, StoredGlobals, StoredGraph, StoredNodes, entries_of, fill
from ._tables import add_frames


def get_data(
    db: Reader,
    name: str,
    *,
    by: Mapping[Any, str] | None = None,
    before: Any = None,
    col_stats: Mapping[Any, Any] | None = None,
    remove_columns: Iterable[tuple[str, str]] | None = None,
    text_embedder_cfg: Any = None,
) -> StoredData:
    """Return a graph of a database or a snapshot, with the tensors NAME/KEY or NAME/TYPE/KEY.

    `by` says what the rows are of a tensor that does not record it: "node", "edge" or "graph",
    under its key or under `(type, key)`. Otherwise a tensor with keys goes by node, and a scalar
    or one called `*_idx` or `*_index` by the graph. Any other goes by its number of rows. If there
    are as many nodes as edges, only PyG's own names, such as `x` and `edge_attr`, decide. A reverse
    relation has the attributes of the one that it reverses.

    An imported graph's times and weights appear as `edge_time`, `time` (of nodes) and
    `edge_weight`, and any `time_attr` of a loader selects the times. Dates and Unix times are
    nanoseconds since 1970, unless the graph counts seconds or their fractions from before 1973:
    it then shows that unit. Imported tables show dates as whole seconds, and take seed times and
    windows in seconds too.

    The other arguments are for a graph from `import_tables`, each of whose tables has a TensorFrame
    `tf`. `data.col_stats` describes the rows `before` a time, or is the `col_stats` that a saved
    model was built with; a category's code is its place there, or -1. `remove_columns` has pairs of
    a table and a column to leave out, and a reference takes its edges with it. Text is left out
    too, unless `text_embedder_cfg` has a TextEmbedderConfig, or a dict of them by column. Its
    vectors are then kept in the file, and only new and updated rows are embedded. A missing text is
    embedded as "". A table that was imported as edges has `edge_tf` in place of `tf`, on its edge
    type and on the reverse.
    """
    follower = Follower(db._scope, name).start()
    view = follower.view()
    source = Source(follower, read_schema(view, name, by=by))
    for_tables = before, col_stats, remove_columns, text_embedder_cfg
    if source.schema.from_tables:
        add_frames(db, source.reading(view), *for_tables)
    elif any(option is not None for option in for_tables):
        raise InvalidError(
            f"{name!r} was not imported from tables, so before, col_stats, remove_columns and"
            " text_embedder_cfg do not apply"
        )
    return data_of(source)


def data_of(source: Source) -> StoredData:
    return StoredHeteroData(source) if source.schema.hetero else StoredPlainData(source)


class StoredData:
    """A Data or a HeteroData whose attributes stay in the file until they are read.

    `data.train_mask` and `data["paper"].y` read that whole attribute; sizes read none. Assigning,
    changing or deleting an attribute changes this object and its batches, and never the file. So
    `copy.copy` and transforms of features work as usual. After `to(device)` the attributes stay in
    the file, and arrive on the device. A value of your own is refused once its nodes or edges have
    changed in the file.

    The data follows appends and deletes, with the attributes and types that there were when it was
    made. If the graph is replaced, the data and its loaders stay with the old one, and raise
    `DiscardedError` once gc has taken that.
    """

    _source: Source

    if TYPE_CHECKING:  # a Data or a HeteroData has these

        def __getattr__(self, key: str) -> Any: ...
        def __getitem__(self, key: Any) -> Any: ...

    @property
    def graph(self) -> Graph:
        """Ladle's own handle on it."""
        follower = self._source.follower
        return Graph(Handle(follower.scope, to_torch), follower.name)

    @property
    def col_stats(self) -> Any:
        """The statistics of its TensorFrames' columns, by table, as PyTorch Frame takes them."""
        schema = self._source.schema
        if schema.col_stats is None:
            return self.stores[0].col_stats
        return typed_stats(schema.col_stats, schema.hetero)

    def to_data(self) -> Data | HeteroData:
        """Read all of it into memory, from one version."""
        reading = self._source.reading()

        def values_of(store: Any) -> dict[str, Any]:
            entries = {k: e.settled() for k, e in entries_of(store, owner_of(store)).items()}
            stored_edges = any(
                not e.own for k, e in entries.items() if k in ("edge_index", "adj_t")
            )
            for entry in entries.values():
                if isinstance(entry, Own) and (stored_edges or entry.attribute.level != EDGE):
                    entry.check_extent(reading)
            return {
                key: copy.deepcopy(entry).value
                if isinstance(entry, Own)
                else entry.read_anew(reading)
                for key, entry in entries.items()
            }

        return self._plain(values_of)

    def _plain(self, values_of: Any) -> Data | HeteroData:
        data = HeteroData() if isinstance(self, HeteroData) else Data()
        for store in self.stores:
            (data[store._key] if store._key else data.stores[0]).update(values_of(store))
        return data

    def to(self, device: Any, *keys: str, non_blocking: bool = False) -> Self:
        """Have the attributes, or those named, on a device: in batches, and when they are read."""
        for store in self.stores:
            store.to(device, *keys, non_blocking=non_blocking)
        return self

    def cpu(self, *keys: str) -> Self:
        return self.to("cpu", *keys)

    def cuda(self, device: Any = None, *keys: str, non_blocking: bool = False) -> Self:
        return self.to("cuda" if device is None else device, *keys, non_blocking=non_blocking)

    @property
    def is_cuda(self) -> bool:
        entries = (entry for store in self.stores for entry in entries_of(store, "").values())
        devices = (getattr(e.value if isinstance(e, Own) else e, "device", None) for e in entries)
        return any(isinstance(one, torch.device) and one.type == "cuda" for one in devices)

    def clone(self, *keys: str) -> Self:
        return copy.deepcopy(self)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.stores[0]]

    def __repr__(self) -> str:
        def stand_ins(store: Any) -> Any:
            return store.stand_ins() if hasattr(type(store), "stand_ins") else store

        return f"Stored{self._plain(stand_ins)!r}"


class StoredPlainData(StoredData, Data):
    def __init__(self, source: Source | None = None) -> None:
        Data.__init__(self)
        if source is None:  # PyG makes an empty one of the same class to collate into
            return
        self.__dict__.update(_source=source, _store=fill(StoredGraph(_parent=self), source, ""))


class StoredHeteroData(StoredData, HeteroData):
    def __init__(self, source: Source | None = None) -> None:
        HeteroData.__init__(self)
        if source is None:
            return
        self.__dict__.update(_source=source)
        self.__dict__.update(_global_store=fill(StoredGlobals(_parent=self), source, ""))
        for owner in source.schema.owners:
            key = pyg_type(owner)
            kind, stores = (
                (StoredEdges, self._edge_store_dict)
                if isinstance(key, tuple)
                else (StoredNodes, self._node_store_dict)
            )
            stores[key] = fill(kind(_parent=self, _key=key), source, owner)


def owner_of(store: Any) -> str:
    return type_name(store._key)
