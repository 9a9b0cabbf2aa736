"""Which tensors belong to a graph, and what each is to PyG.

An attribute is the tensor NAME/KEY, or NAME/TYPE/KEY. `put_data` declares them in the dict
NAME/pyg. Other tensors that are named so are told by their names and lengths.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._connection import Call
from .._errors import InvalidError, NotFoundError
from .._graph_edges import type_of
from .._scope import Pending, Scope

NODE, EDGE, WHOLE = "node", "edge", "whole"


@dataclass
class Attribute:
    owner: str  # a node type, an edge type as SRC:REL:DST, or "" for the data itself
    key: str
    level: str  # whether it has a row for each node or edge
    tensor: str = ""
    value: Any = None  # if it is no tensor
    transposed: bool = False  # PyG has the rows in its last dimension
    keyed: bool = False
    declared: bool = True


def tensor_name(graph: str, owner: str, key: str) -> str:
    return f"{graph}/{owner}/{key}" if owner else f"{graph}/{key}"


def pyg_type(owner: str) -> Any:
    return type_of(owner) if ":" in owner else owner


@dataclass
class Schema:
    name: str
    hetero: bool = False
    declared: bool = False
    nodes: dict[str, int] = field(default_factory=dict)  # by type
    unlinked: dict[str, int] = field(default_factory=dict)  # types that no edge type has
    edges: dict[str, dict[str, Any]] = field(default_factory=dict)  # as graph/describe has them
    time_attr: str | None = None
    weight_attr: str | None = None
    attributes: list[Attribute] = field(default_factory=list)

    def find(self, owner: str, key: str) -> Attribute | None:
        return next((a for a in self.attributes if (a.owner, a.key) == (owner, key)), None)

    def edge_type(self, given: Any) -> str:
        """Complete an edge type as HeteroData does, from its name or its two ends."""
        if not self.hetero:
            return next(iter(self.edges))
        words = (given,) if isinstance(given, str) else tuple(given or ())
        part = {1: slice(1, 2), 2: slice(0, 3, 2)}.get(len(words), slice(None))
        found = [name for name in self.edges if tuple(name.split(":"))[part] == words]
        if len(found) != 1:
            raise InvalidError(f"{given!r} must be one of the edge types {', '.join(self.edges)}")
        return found[0]

    def node_type(self, given: str | None) -> str:
        if not self.hetero:
            return next(iter(self.nodes))
        if given not in self.nodes:
            raise InvalidError(
                f"{given!r} must be one of the node types that edges have: {', '.join(self.nodes)}"
            )
        return given

    def _guess(self, owner: str, key: str, tensor: dict[str, Any]) -> str:
        rows = (tensor.get("shape") or [-1])[0]
        if not self.edges:  # the features have come first
            return EDGE if ":" in owner else NODE
        own = [owner] if self.hetero else [*self.nodes, *self.edges]
        edges = [self.edges[name]["edges"] for name in own if name in self.edges]
        nodes = [self.nodes[name] for name in own if name in self.nodes]
        if edges and ("edge" in key or not nodes):
            return EDGE
        if nodes and (tensor.get("keyed") or rows in nodes):
            return NODE
        return EDGE if rows in edges else WHOLE


def read_schema(scope: Scope, name: str, *, missing_ok: bool = False) -> Schema:
    view = (scope.live if isinstance(scope, Pending) else scope).freeze()
    schema = Schema(name)
    try:
        graph = view.call(Call("graph/describe", {"name": name}))
        schema.nodes = {key: about["nodes"] for key, about in graph["node_types"].items()}
        schema.edges = graph["edge_types"]
        schema.hetero = [*schema.edges] != ["node:edge:node"]
    except NotFoundError:
        if not missing_ok:
            raise
    objects = view.call(Call("ls", {}))["objects"]
    kinds = {one["name"]: one["kind"] for one in objects if one["name"].startswith(name + "/")}
    if kinds.get(f"{name}/pyg") == "dict":
        record = view.call(Call("dict/get", {"name": f"{name}/pyg"}))["value"]
        schema.declared, schema.unlinked = True, record["unlinked"]
        schema.hetero |= record["hetero"]
        schema.time_attr, schema.weight_attr = record["time_attr"], record["weight_attr"]
        for one in record["attributes"]:
            attribute = Attribute(one["owner"], one["key"], one["level"], value=one["value"])
            attribute.transposed = one["transposed"]
            if one["is_tensor"]:
                attribute.tensor = tensor_name(name, attribute.owner, attribute.key)
            if not attribute.tensor or kinds.pop(attribute.tensor, None) == "tensor":
                schema.attributes.append(attribute)
    for tensor in (tensor for tensor, kind in kinds.items() if kind == "tensor"):
        owner, _, key = tensor.removeprefix(name + "/").rpartition("/")
        known = schema.hetero and (owner in schema.nodes or owner in schema.edges)
        if not owner or known or not schema.edges:
            about = view.call(Call("tensor/show", {"name": tensor}))
            level, keyed = schema._guess(owner, key, about), about.get("keyed", False)
            schema.attributes.append(
                Attribute(owner, key, level, tensor, keyed=keyed, declared=False)
            )
    return schema


def record_of(schema: Schema) -> dict[str, Any]:
    """Return the content of NAME/pyg."""
    attributes = [
        {"owner": a.owner, "key": a.key, "level": a.level, "is_tensor": bool(a.tensor)}
        | {"value": a.value, "transposed": a.transposed}
        for a in schema.attributes
    ]
    names = "hetero", "unlinked", "time_attr", "weight_attr"
    return {name: getattr(schema, name) for name in names} | {"attributes": attributes}
