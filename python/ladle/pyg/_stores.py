"""PyG's interfaces for remote backends."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch_geometric import data as pyg

from .._arrays import to_torch, vector
from .._errors import InvalidError
from .._graph import Graph
from .._graph_edges import EdgeOptions, import_request, type_name, type_of
from .._reader import Reader
from .._scope import Handle
from .._tensor import Tensor
from .._writer import Writer
from ._reading import Reading
from ._schema import NODE, TIME, WEIGHT, WHOLE, Attribute, Schema, read_schema, tensor_name


def _is_tensor(attribute: Attribute) -> bool:
    return attribute.column in (TIME, WEIGHT) or bool(attribute.tensor and not attribute.column)


class FeatureStore(pyg.FeatureStore):
    """A graph's node attributes, in a database or, to read one version, a snapshot.

    The group is a node type, or None if the graph has no types.
    """

    def __init__(self, db: Reader, name: str) -> None:
        super().__init__()
        self._db, self._graph = Writer(db._scope), Graph(Handle(db._scope, to_torch), name)
        self._refresh()

    def _refresh(self) -> None:
        self._schema = read_schema(self._db._scope, self._graph.name, missing_ok=True)

    def _find(self, attr: pyg.TensorAttr) -> Attribute | None:
        place = type_name(attr.group_name), attr.attr_name
        if self._schema.find(*place) is None:
            self._refresh()
        found = self._schema.find(*place)
        return found if found and _is_tensor(found) else None

    def _reading(self) -> Reading:
        return Reading(self._db._scope.freeze(), self._schema)

    def _put_tensor(self, tensor: Any, attr: pyg.TensorAttr) -> bool:
        found, rows = self._find(attr), attr.index
        if found and (found.column or found.layout or found.frame):
            raise InvalidError(f"{found} can be changed only by storing the data with put_data")
        if found and found.keyed:
            raise InvalidError(f"{found.tensor!r} has keys; change it with set_by_keys")
        if found and found.transposed:
            tensor = torch.as_tensor(tensor).movedim(-1, 0)
        if found and rows is not None:
            Tensor(self._db, found.tensor)[rows] = tensor
            return True
        name = tensor_name(self._graph.name, type_name(attr.group_name), attr.attr_name)
        if rows is not None:
            every = np.arange(len(tensor))
            rows = every[rows] if isinstance(rows, slice) else vector(rows, "the index")
            if not np.array_equal(rows, every):
                raise InvalidError(f"{name!r} is new, so the index must be None or every row")
        by = "edge" if isinstance(attr.group_name, tuple) else "node"
        if found and not found.doubt:
            by = "graph" if found.level == WHOLE else found.level
        self._db.create_tensor(name, tensor, by=by, overwrite=found is not None)
        self._refresh()
        return True

    def update_tensor(self, tensor: Any, *args: Any, **kwargs: Any) -> bool:
        """Overwrite the rows of the index, and keep the others."""
        return bool(self.put_tensor(tensor, *args, **kwargs))

    def _get_tensor(self, attr: pyg.TensorAttr) -> Any:
        if (found := self._find(attr)) is None:
            return None
        reading, index = self._reading(), attr.index
        if found.doubt:
            raise InvalidError(found.doubt)
        if index is None:
            return reading.whole(found) if self._schema.nodes else reading.rows(found, slice(None))
        if found.frame and isinstance(index, slice | int):
            index = torch.arange(reading.shape(found)[0])[index].reshape(-1)
        if found.column or (found.keyed and isinstance(index, slice | int)):
            return reading.whole(found)[index]
        return reading.rows(found, index)

    def _remove_tensor(self, attr: pyg.TensorAttr) -> bool:
        if (found := self._find(attr)) is None or not found.tensor:
            return False
        self._db.remove(*found.tensors)
        self._refresh()
        return True

    def _get_tensor_size(self, attr: pyg.TensorAttr) -> tuple[int, ...] | None:
        if (found := self._find(attr)) is None:
            return None
        if found.frame:
            rows, columns = self._reading().shape(found)
            return rows if attr.index is None else len(self._get_tensor(attr)), columns
        if attr.index is None and not (
            found.keyed or found.transposed or found.column or found.layout
        ):
            return Tensor(self._db, found.tensor).shape
        return tuple(self._get_tensor(attr).shape)

    def get_all_tensor_attrs(self) -> list[pyg.TensorAttr]:
        """List the node attributes, as they were at this store's last change."""
        attributes = self._schema.attributes
        found = (a for a in attributes if _is_tensor(a) and (a.level == NODE or a.doubt))
        return [pyg.TensorAttr(a.owner or None, a.key) for a in found]


class GraphStore(pyg.GraphStore):
    """A graph's edges. It takes any layout, and lists each type as COO.

    It keeps one list of edges for each type, so putting another layout of it renumbers the edges.
    """

    def __init__(self, db: Reader, name: str) -> None:
        super().__init__()
        self._graph = Graph(Handle(db._scope, to_torch), name)
        self._refresh()

    def _refresh(self) -> None:
        self._schema: Schema = read_schema(self._graph._scope, self._graph.name, missing_ok=True)

    def _name(self, attr: pyg.EdgeAttr) -> str:
        return type_name(attr.edge_type) or "node:edge:node"

    def _put_edge_index(self, edge_index: Any, edge_attr: pyg.EdgeAttr) -> bool:
        ends = [vector(end, "the edge index") for end in edge_index]
        for i, layout in enumerate([pyg.EdgeLayout.CSR, pyg.EdgeLayout.CSC]):
            if edge_attr.layout == layout:
                ends[i] = np.repeat(np.arange(len(ends[i]) - 1), np.diff(ends[i]))
        name, options = self._name(edge_attr), EdgeOptions()
        if edge_attr.size is not None:
            options["num_nodes"] = dict(zip(type_of(name)[::2], edge_attr.size, strict=True))
        args = import_request({name: np.stack(ends)}, options, new=True)
        self._graph._write("graph/import", name=self._graph.name, overwrite=True, **args)
        self._refresh()
        return True

    def _get_edge_index(self, edge_attr: pyg.EdgeAttr) -> Any:
        if self._name(edge_attr) not in self._schema.edges:
            self._refresh()
        if self._name(edge_attr) not in self._schema.edges:
            return None
        if edge_attr.layout == pyg.EdgeLayout.COO:
            return tuple(self._graph.edge_index(self._name(edge_attr)))
        (listed,) = (a for a in self.get_all_edge_attrs() if self._name(a) == self._name(edge_attr))
        return self._edge_to_layout(listed, edge_attr.layout)[:2]

    def _remove_edge_index(self, edge_attr: pyg.EdgeAttr) -> bool:
        """The type stays, without edges."""
        self._refresh()
        if not self._schema.edges.get(self._name(edge_attr), {}).get("edges"):
            return False
        return self._put_edge_index([[], []], pyg.EdgeAttr(edge_attr.edge_type, "coo"))

    def get_all_edge_attrs(self) -> list[pyg.EdgeAttr]:
        """List the edge types, as they were at this store's last change."""
        nodes = {name: about["nodes"] for name, about in self._schema.nodes.items()}
        hetero = self._schema.hetero
        return [
            pyg.EdgeAttr(kind if hetero else None, "coo", size=(nodes[kind[0]], nodes[kind[2]]))
            for kind in map(type_of, self._schema.edges)
        ]
