"""The HTML that objects show in a notebook.

A view has no script and fetches nothing. It is built with `markup.tag`, which escapes all text, and
it reads through a `Glance`, so that showing an object changes nothing in a run. Neither a view nor
a `repr` draws from a buffer, moves a generator, or sends or flushes a buffered write. A handle from
a transaction shows only its name, since a read could make the commit conflict.

Views take the notebook's light or dark theme. The constants of each module bound what it shows.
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
