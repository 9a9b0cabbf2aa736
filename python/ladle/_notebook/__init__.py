"""The HTML that objects show in a notebook.

A view has no script and fetches nothing. It is built with `markup.tag`, which escapes all text, and
it reads through a `Glance`, so that showing an object changes nothing in a run.
"""

from .files import file_view
from .graphs import graph_view, sample_view
from .markup import count
from .replays import batch_view, replay_view
from .states import dict_view, list_view
from .tensors import group_view, tensor_view
from .texts import document_view, text_view

__all__ = [
    "batch_view",
    "count",
    "dict_view",
    "document_view",
    "file_view",
    "graph_view",
    "group_view",
    "list_view",
    "replay_view",
    "sample_view",
    "tensor_view",
    "text_view",
]
