"""Reading objects as Datasets of Ray Data, and writing Datasets; see docs/guide/clusters.md."""

from ._read import read_documents, read_edges, read_replay, read_tensor, read_windows
from ._write import write_edges, write_tensor

__all__ = [
    "read_documents",
    "read_edges",
    "read_replay",
    "read_tensor",
    "read_windows",
    "write_edges",
    "write_tensor",
]
