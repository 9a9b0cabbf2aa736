"""Finding objects, in a database, a snapshot or a transaction."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ._arrays import Array
from ._errors import InvalidError, NotFoundError
from ._graph import Graph
from ._replay import Replay
from ._scope import Handle, Object
from ._state import Dict, List
from ._tensor import Group, Tensor
from ._text import Text

_KINDS: dict[str, Callable[[Handle, str], Object]] = {
    "graph": Graph,
    "tensor": Tensor,
    "group": Group,
    "replay": Replay,
    "text": Text,
    "dict": Dict,
    "list": List,
}
_Arrays = dict[str, Array]


class Reader(Handle):
    def kind(self, name: str) -> str:
        """Return "graph", "tensor", "group", "replay", "text", "dict" or "list"."""
        return str(self._ask("stat", name=name)["kind"])

    def __contains__(self, name: str) -> bool:
        try:
            self.kind(name)
        except NotFoundError:
            return False
        return True

    def __getitem__(self, name: str) -> Any:
        """Return a handle on an object of any kind."""
        return _KINDS[self.kind(name)](self, name)

    __iter__ = None  # or Python would try self[0]

    def _expect(self, name: str, kind: str) -> str:
        if (found := self.kind(name)) != kind:
            raise InvalidError(f"{name!r} in {self._scope.live.address} is a {found}, not a {kind}")
        return name

    def graph(self, name: str) -> Graph:
        """Return a handle on a graph."""
        return Graph(self, self._expect(name, "graph"))

    def tensor(self, name: str) -> Tensor:
        """Return a handle on a tensor."""
        try:
            return Tensor(self, self._expect(name, "tensor"))
        except NotFoundError as missing:
            graph, key = name.partition("/")[0], name.rpartition("/")[2]
            if key in ("time", "edge_time", "edge_weight") and graph in self:
                raise NotFoundError(
                    f"{missing}; a graph holds its own times and weights, which"
                    " ladle.pyg.get_data reads and put_data replaces"
                ) from None
            raise

    def group(self, name: str) -> Group:
        """Return a handle on a group of tensors."""
        return Group(self, self._expect(name, "group"))

    def get_tensors(self, name: str) -> _Arrays:
        """Return what `put_tensors` has stored. For `load_state_dict`, call `as_torch` first."""
        return self.group(name).read()

    def replay(self, name: str, *, buffered: bool = False) -> Replay:
        """Return a handle on a replay buffer."""
        return Replay(self, name, buffered=buffered)

    def text(self, name: str) -> Text:
        """Return a handle on annotated text."""
        return Text(self, self._expect(name, "text"))

    def dict(self, name: str, *, buffered: bool = False) -> Dict:
        """Return a handle on a dict, which need not exist yet."""
        return Dict(self, name, buffered=buffered)

    def list(self, name: str, *, buffered: bool = False) -> List:
        """Return a handle on a list, which need not exist yet."""
        return List(self, name, buffered=buffered)
