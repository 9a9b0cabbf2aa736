"""Buffered writes that the service has taken, and that are kept here until they are durable."""

from __future__ import annotations

import contextlib
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._errors import REFUSALS, Error, StalledError
from .connection import Call, Connection, Keys

_MAX_AGE = 0.5  # seconds, by when the service has flushed them anyway
_MAX_BYTES = 32 << 20


class Backlog:
    """Those of one replay buffer.

    A service that has not seen them gets them again before anything else. Each has a retry key, so
    it is applied once however often it comes, and two threads may send them at the same time.
    An add says which ids its rows had, so that updates still find those, and is not paced again.
    """

    def __init__(self, name: str, drop: Callable[[str, Error], None]) -> None:
        self.name, self._drop = name, drop
        self.calls: deque[Call] = deque()
        self.service = ""  # that has all of them
        self.spare_keys: list[Keys] = []  # for writes that are sent from several threads
        self._since, self._bytes = 0.0, 0

    def keep(self, call: Call, size: int) -> None:
        """Note a write that is about to be sent."""
        if not self.calls:
            self._since, self._bytes = time.monotonic(), 0
        self._bytes += size
        self.calls.append(call)

    def ends_with(self, call: Call) -> bool:
        try:
            return self.calls[-1] is call
        except IndexError:
            return False

    def forget(self, calls: list[Call]) -> None:
        for call in calls:
            try:  # noqa: SIM105 - suppress is slow, and this runs for every write
                self.calls.remove(call)
            except ValueError:  # another thread has been first
                pass
        self._since, self._bytes = time.monotonic(), 0

    def due(self) -> bool:
        age = time.monotonic() - self._since
        return bool(self.calls) and (age > _MAX_AGE or self._bytes > _MAX_BYTES)

    def taken(self) -> list[Call]:
        """Return those that a service has replied to."""
        return [call for call in self.calls.copy() if call.outcome is not None]

    def catch_up(self, connection: Connection) -> None:
        """Send them again, unless the connection's service has them."""
        if connection.service == self.service:
            return
        calls = [call for call in self.calls.copy() if call.sent]
        if calls:
            with contextlib.suppress(Error):  # a service that has dropped some says so once
                connection.call(Call("replay/flush", {"name": self.name}))
            if connection.closed:
                raise StalledError("the service does not answer; it may be stopped")
        for call in calls:
            outcome: Any = None
            try:
                call.note_ids(connection.call(replace(call, resent=True)))
            except REFUSALS as refusal:
                outcome = refusal
            # A write whose sender is still waiting gets its own refusal.
            if outcome and outcome.reason != "superseded" and call.outcome is not None:
                self.forget(list(self.calls.copy()))
                self._drop(self.name, outcome)
                break
        self.service = connection.service
