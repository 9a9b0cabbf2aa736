"""Following an object as it changes, for as long as it is the same object."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ._errors import DiscardedError, InvalidError, NotFoundError
from ._scope import Frozen, Live, Scope
from ._transport.connection import Call


class Follower:
    """Finds the newest version of an object, until another takes its name.

    Appends and deletes are followed. After the object is replaced or removed, the follower stays at
    the last version that it has read. It pins nothing, so gc may then discard that version.
    """

    def __init__(self, scope: Scope, name: str) -> None:
        self.scope, self.name = scope, name
        self.replaced = False
        self._identity: tuple[int, int] | None = None
        self._version = 0
        self._overwrites = 0, 0  # the version that last changed a graph, and its count then

    def start(self, version: int | None = None) -> Follower:
        """Follow the object that has the name at a version, or else now."""
        if isinstance(self.scope, Live):
            view = Frozen(self.scope, version)
            self._identity, self._version = self._identify(view), view.version
        return self

    def _identify(self, view: Scope) -> tuple[int, int]:
        stat = view.call(Call("stat", {"name": self.name}))
        changed, overwrites = self._overwrites
        if stat["kind"] == "graph" and stat["changed"] != changed:
            overwrites = view.call(Call("graph/describe", {"name": self.name})).get("overwrites", 0)
            self._overwrites = stat["changed"], overwrites
        return stat["object"], overwrites

    def view(self) -> Scope:
        """Return a scope in which the name stands for the object that is followed."""
        if not isinstance(self.scope, Live):
            return self.scope
        if self._identity is None:
            raise InvalidError(f"{self.name!r} cannot be read until its transaction has committed")
        newest = Frozen(self.scope, None)
        if newest.version == self._version:
            return newest
        try:
            self.replaced = self._identify(newest) != self._identity
        except NotFoundError:
            self.replaced = True
        if not self.replaced:
            self._version = newest.version
            return newest
        try:
            return Frozen(self.scope, self._version)
        except DiscardedError:
            raise DiscardedError(
                f"{self.name!r} has been replaced or removed since version {self._version}, which"
                " gc has discarded; open it again, and make new loaders, to use the new one"
            ) from None


def changed_since(version: int, view: Scope, names: Iterable[str]) -> bool:
    """Report whether any of some objects differs in a view from what it was at a version."""
    try:
        stats: list[Any] = [view.call(Call("stat", {"name": name})) for name in names]
    except NotFoundError:
        return True
    return any(stat.get("changed", 0) > version for stat in stats)
