"""A read that is sent now, behind some writes, and whose reply is taken later."""

from __future__ import annotations

from typing import Any

from .._errors import Error
from .connection import Call, CannotShare, Connection, Lost
from .pool import Pool


class Flight:
    """It has a connection to itself until its replies have been received, and needs no thread.

    It makes one attempt. After a failure or an interrupt, its owner makes the calls again.
    """

    __slots__ = ("_connection", "_pool", "landed", "read", "reply", "writes")

    def __init__(self, pool: Pool, writes: list[Call], read: Call) -> None:
        self._pool, self.writes, self.read = pool, writes, read
        self._connection: Connection | None = None  # set while it has the replies to come
        self.landed = False
        self.reply: Any = None  # the read's, if that has succeeded

    def send(self) -> None:
        connection = None
        try:
            connection = self._pool.take()
            backlog = self.read.backlog
            if backlog and backlog.service != connection.service:
                backlog.catch_up(connection)
            connection.send_together(self.writes, self.read)
            self._connection = connection
        except (Lost, Error, TypeError) as cause:  # which the next attempt meets too, or mends
            if isinstance(cause, Lost):
                self._pool.lose()
            if connection is not None:
                connection.close()

    def receive(self) -> list[Any] | None:
        """Return the writes' replies and then the read's reply or error, or None if it failed."""
        connection, self._connection = self._connection, None
        if connection is None or connection.closed:
            return None
        try:
            replies = connection.receive_together(self.writes, self.read)
        except Lost:
            self._pool.lose()
            return None
        except CannotShare:
            self._pool.shares = False
            return None
        except Error:
            return None
        self._pool.give(connection)
        return replies
