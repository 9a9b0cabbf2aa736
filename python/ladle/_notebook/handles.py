"""What the views of all stored objects share: how they read, and what they say if they cannot."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeAlias, TypeVar

from .._arrays import to_numpy
from .._errors import DiscardedError, Error
from .._scope import Glance, Handle, Object
from .markup import Content, card, code, note

H = TypeVar("H", bound=Handle)
# The facts for a view's heading, and what follows that.
Parts: TypeAlias = "tuple[list[str | None], Content]"


def stored(describe: Callable[[H], Parts]) -> Callable[[H], str]:
    """Make a view of a function, which is given a handle that reads through a Glance."""

    def read(handle: H) -> Parts:
        quiet = handle._within(glance := Glance(handle._scope))
        quiet._convert = to_numpy
        facts, body = describe(quiet)
        return [*facts, None if glance.version is None else f"version {glance.version}"], body

    @functools.wraps(describe)
    def view(handle: H) -> str:
        scope = handle._scope
        try:
            try:
                facts, body = read(handle)
            except DiscardedError:  # a Glance pins nothing, so a run may free what it was reading
                facts, body = read(handle)
        except (Error, OSError) as cause:
            facts, body = [], note("Not shown: ", code(str(cause), 300))
        if not isinstance(handle, Object):
            return card(type(handle).__name__, str(scope.live.address), facts, body)
        if Glance(scope).misses_writes(handle.name):
            body = [body, note("Buffered writes that have yet to be sent are not shown.")]
        return card(type(handle).__name__, handle.name, facts, body)

    return view
