"""PyTorch Geometric on a Ladle file. It needs neither pyg-lib nor torch_sparse."""

from typing import Any

from ._append import append_data
from ._data import StoredData, get_data
from ._loaders import LinkNeighborLoader, NeighborLoader
from ._put import put_data
from ._sampler import NeighborSampler
from ._stores import FeatureStore, GraphStore

__all__ = [
    "FeatureStore",
    "GraphStore",
    "LinkNeighborLoader",
    "NeighborLoader",
    "NeighborSampler",
    "StoredData",
    "append_data",
    "get_data",
    "put_data",
]


def __getattr__(name: str) -> Any:
    """Import the modules for Lightning only when they are asked for, since that takes seconds."""
    if name not in ("LightningLinkData", "LightningNodeData"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import lightning

    return getattr(lightning, name)
