"""Making a Data or a HeteroData of a draw."""

from __future__ import annotations

from typing import Any

import torch
from torch_geometric.data import Data, HeteroData

from .._scope import Scope
from ._data import StoredData, oriented, read_rows
from ._sampler import Drawn
from ._schema import EDGE, NODE, WHOLE, pyg_type


class Assembler:
    def __init__(self, data: StoredData, time_attr: str | None) -> None:
        self._data, self._schema, self._time_attr = data, data._schema, time_attr
        self._wholes = [
            (a, data._read(a.owner, a.key))
            for a in self._schema.attributes
            if a.level == WHOLE and a.declared
        ]

    def features(self) -> dict[str, Any]:
        """Return the arguments that have a sample gather the tensors."""
        args: dict[str, Any] = {"node_features": {}, "edge_features": {}}
        for a in self._schema.attributes:
            if a.tensor and a.level != WHOLE and a.owner not in self._schema.unlinked:
                args[a.level + "_features"].setdefault(a.owner, []).append(a.tensor)
        return args

    def assemble(self, view: Scope, drawn: Drawn, reply: dict[str, Any] | None) -> Any:
        """Without the reply the output may have been changed, and its features are read now."""
        schema, out, graph = self._schema, drawn.output, self._data.graph._within(view)
        batch = HeteroData() if schema.hetero else Data()
        for attribute, value in self._wholes:
            (batch[pyg_type(attribute.owner)] if attribute.owner else batch)[attribute.key] = value

        def part(key: str, name: str) -> Any:
            whole = getattr(out, key)
            return whole.get(pyg_type(name)) if schema.hetero and whole is not None else whole

        for level, names in (NODE, [*schema.nodes, *schema.unlinked]), (EDGE, [*schema.edges]):
            for name in names:
                store, owner = (batch[pyg_type(name)], name) if schema.hetero else (batch, "")
                if (rows := part(level, name)) is None:
                    rows = torch.empty(0, dtype=torch.long)
                gathered = (reply or {}).get(level + "_features", {}).get(name, {})
                for a in schema.attributes:
                    if (a.owner, a.level) == (owner, level):
                        found = gathered.get(a.tensor)
                        store[a.key] = (
                            read_rows(graph, a, rows) if found is None else oriented(a, found)
                        )
                if level == NODE:
                    if "num_nodes" in store or "x" not in store:
                        store.num_nodes = len(rows)
                    own = {"n_id": rows, "batch": part("batch", name)}
                else:
                    ends = part("row", name), part("col", name)
                    store.edge_index = reply["edge_index"][name] if reply else torch.stack(ends)
                    own = {"e_id": rows}
                    if reply and self._time_attr and self._time_attr not in store:
                        own[self._time_attr] = reply.get("edge_time", {}).get(name)
                own[f"num_sampled_{level}s"] = part(f"num_sampled_{level}s", name)
                for key, value in own.items():
                    if key not in store or not key.endswith("_id"):  # the user's own ids stay
                        setattr(store, key, value)
        return batch
