"""A process's connections to one service, and calls that outlast their loss."""

from __future__ import annotations

import threading
import time
from typing import Any, TypeAlias

from ._connection import Call, CannotShare, Connection, Lost
from ._errors import BusyError, ServiceError, TooLargeError
from ._local import Local
from ._remote import Remote

Address: TypeAlias = Local | Remote

_MAX_IDLE = 16
_ATTEMPTS = 4


class Pool:
    """Each call borrows a connection, so threads never wait for each other."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._shares, self.closed = True, False
        self.reset()

    def reset(self) -> None:
        self._idle: list[Connection] = []
        # This one carries the snapshots, and keeps a service that was started on demand alive.
        self._anchor: Connection | None = None
        # No call through the pool waits for it: a signal handler's thread may have it, while the
        # handler waits for that call.
        self.anchor_lock = threading.RLock()
        self.losses = self.probed = 0  # connections lost: so far, and by the last probe
        # The buffers that have been sent writes since their last flush, and those of them whose
        # service has gone away since.
        self.unflushed: set[str] = set()
        self.doubted: set[str] = set()

    def anchor(self) -> Connection:
        """A call on it needs the lock."""
        if self._anchor is None or self._anchor.closed:
            return self._offer(self.address.connect())
        return self._anchor

    def _offer(self, connection: Connection) -> Connection:
        """Make a connection the anchor unless there is one by now, and return the anchor."""
        if self._anchor is None or self._anchor.closed:  # one step, since it calls nothing
            self._anchor = connection
        else:
            self.give(connection)
        return self._anchor

    def open(self, address: Address) -> None:
        """Connect afresh, which makes a service notice that its file has been replaced."""
        connection = address.connect(first=True)
        self.address = address  # with the latest timeout
        self._offer(connection)

    def close(self) -> None:
        """A call that is still under way, such as a loader's, hangs up when it ends."""
        self.closed = True
        self._hang_up()

    def _hang_up(self) -> None:
        with self.anchor_lock:
            if self.closed:  # a new handle may have come meanwhile
                self._drop_idle()
                if self._anchor is not None:
                    self._anchor.close()

    def _drop_idle(self) -> None:
        try:
            while True:
                self._idle.pop().close()
        except IndexError:
            return

    def take(self) -> Connection:
        try:
            connection = self._idle.pop()
        except IndexError:
            self.anchor()
            connection = self.address.connect()
        connection.shares &= self._shares
        return connection

    def give(self, connection: Connection) -> None:
        if not connection.closed and len(self._idle) < _MAX_IDLE:
            self._idle.append(connection)
        else:
            connection.close()
        if self.closed:
            self._hang_up()

    def lose(self) -> None:
        """Note that a connection has failed. The others are likely to have, too."""
        self.doubted, self.unflushed = self.doubted | self.unflushed, set()
        self.losses += 1
        self._drop_idle()

    def probe(self) -> None:
        """Close the anchor if it has been lost with the others."""
        with self.anchor_lock:
            losses, anchor = self.losses, self._anchor
            if anchor is not None and not anchor.closed:
                if anchor.busy:
                    return
                try:
                    anchor.call(Call("version", {}))
                except (Lost, ServiceError):
                    self._drop_idle()
                    anchor.close()
            self.probed = losses

    def report_doubts(self, more: str = "") -> None:
        """Raise, once, if buffered writes may have been lost."""
        names, self.doubted = sorted(self.doubted), set()
        if names:
            raise ServiceError(
                f"the service of {self.address} went away, so the last buffered writes"
                f" to {', '.join(map(repr, names))} may be lost{more}"
            ) from None

    def call(self, call: Call) -> Any:
        connection, reply = self.keep(call)
        self.give(connection)
        return reply

    def keep(self, call: Call) -> tuple[Connection, Any]:
        """Make a call, again if need be, and hand over the connection that it was made on."""
        failures, deadline = 0, 0.0
        while True:
            connection = None
            try:
                connection = self.take()
                if call.write and not call.retry_key:
                    call.retry_key = connection.keys.next()
                return connection, connection.call(call)
            except CannotShare:
                self._shares = False
            except (BusyError, TooLargeError) as refusal:
                if connection is not None:
                    connection.close()  # as the service may have done
                deadline = deadline or time.monotonic() + self.address.timeout
                if isinstance(refusal, TooLargeError) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
            except (Lost, ServiceError) as cause:
                if connection is None:
                    raise
                connection.close()
                self.lose()
                doubt = "; log() shows whether this write was made" if call.write else ""
                self.report_doubts(doubt)
                if (failures := failures + 1) == _ATTEMPTS:
                    raise ServiceError(f"{self.address}: {cause}{doubt}") from None
            except Exception:
                if connection is not None:
                    self.give(connection)
                raise
            if call.sink is not None:
                call.sink.restart()
