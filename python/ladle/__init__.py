"""One crash-safe, versioned file for an experiment's graphs, buffers, tensors, text and state.

`ladle.open` gives a `Database`. The adapters are `ladle.pyg`, `ladle.sb3`, `ladle.torchrl`,
`ladle.hf` and `ladle.ray`, each of which needs its framework.
"""

from ._checkpoint import Checkpoint
from ._database import Database, Snapshot, Transaction, connect, open, salvage
from ._draws import Draws
from ._errors import (
    BusyError,
    ConflictError,
    DamagedError,
    DiscardedError,
    Error,
    ExistsError,
    FormatError,
    InvalidError,
    LockedError,
    Note,
    NotFoundError,
    NotReadyError,
    ReadOnlyError,
    ServiceError,
    TooLargeError,
    UnauthorizedError,
)
from ._graph import Graph
from ._graph_sample import Sample
from ._loader import Loader
from ._mirror import prune, pull, pushes
from ._replay import Replay
from ._replay_batch import Ragged, ReplayBatch
from ._replay_loader import ReplayLoader
from ._state import Dict, List
from ._subscription import Subscription
from ._tensor import Group, Tensor
from ._text import Text

__version__ = "0.2.0"
__all__ = [
    "BusyError",
    "Checkpoint",
    "ConflictError",
    "DamagedError",
    "Database",
    "Dict",
    "DiscardedError",
    "Draws",
    "Error",
    "ExistsError",
    "FormatError",
    "Graph",
    "Group",
    "InvalidError",
    "List",
    "Loader",
    "LockedError",
    "NotFoundError",
    "NotReadyError",
    "Note",
    "Ragged",
    "ReadOnlyError",
    "Replay",
    "ReplayBatch",
    "ReplayLoader",
    "Sample",
    "ServiceError",
    "Snapshot",
    "Subscription",
    "Tensor",
    "Text",
    "TooLargeError",
    "Transaction",
    "UnauthorizedError",
    "connect",
    "open",
    "prune",
    "pull",
    "pushes",
    "salvage",
]
