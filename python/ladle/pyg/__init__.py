"""PyTorch Geometric on a Ladle file. It needs neither pyg-lib nor torch_sparse."""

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
    "get_data",
    "put_data",
]
