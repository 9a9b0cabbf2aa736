"""PyG's data modules for Lightning, on a stored graph."""

from __future__ import annotations

from typing import Any

from torch_geometric.data import lightning

from ._loaders import LinkNeighborLoader, NeighborLoader
from ._sampler import stored


class _NoSampler:
    """Keeps PyG from indexing the graph in memory, and leaves all arguments to the loaders."""


def _arguments(kwargs: dict[str, Any], sampler: str) -> dict[str, Any]:
    if kwargs.get("loader") == "full" or kwargs.get(sampler) is not None:
        return kwargs
    return kwargs | {sampler: _NoSampler()}


class LightningNodeData(lightning.LightningNodeData):
    """PyG's module, with its arguments and those of Ladle's `NeighborLoader`."""

    def __init__(self, data: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(stored(data), *args, **_arguments(kwargs, "node_sampler"))

    def dataloader(
        self,
        input_nodes: Any,
        input_time: Any = None,
        input_id: Any = None,
        node_sampler: Any = None,
        **kwargs: Any,
    ) -> Any:
        if not isinstance(node_sampler, _NoSampler):
            return super().dataloader(input_nodes, input_time, input_id, node_sampler, **kwargs)
        inputs = {"input_nodes": input_nodes, "input_time": input_time, "input_id": input_id}
        return NeighborLoader(self.data, **inputs, **kwargs)


class LightningLinkData(lightning.LightningLinkData):
    """PyG's module, with its arguments and those of Ladle's `LinkNeighborLoader`."""

    def __init__(self, data: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(stored(data), *args, **_arguments(kwargs, "link_sampler"))

    def dataloader(
        self,
        input_edges: Any,
        input_labels: Any = None,
        input_time: Any = None,
        input_id: Any = None,
        link_sampler: Any = None,
        **kwargs: Any,
    ) -> Any:
        if not isinstance(link_sampler, _NoSampler):
            inputs = input_edges, input_labels, input_time, input_id
            return super().dataloader(*inputs, link_sampler, **kwargs)
        return LinkNeighborLoader(
            self.data,
            edge_label_index=input_edges,
            edge_label=input_labels,
            edge_label_time=input_time,
            input_id=input_id,
            **kwargs,
        )
