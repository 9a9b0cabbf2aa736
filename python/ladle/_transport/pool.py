"""A process's connections to one service, and calls that outlast their loss."""

from __future__ import annotations

import threading
import time
from typing import Any, TypeAlias

from .._errors import (
    BusyError,
    LockedError,
    NotFoundError,
    ReplacedError,
    ServiceError,
    StalledError,
    TooLargeError,
)
from .._local import Local
from .._remote import Remote
from . import process
from .backlog import Backlog
from .connection import Call, CannotShare, Connection, Lost
from .losses import Losses
from .origin import REMEDY, Origin

Address: TypeAlias = Local | Remote

_MAX_IDLE = 16
_ATTEMPTS = 4


class Pool:
    """Each call borrows a connection, so threads never wait for each other."""

    def __init__(self, address: Address, origin: Origin | None = None) -> None:
        self.address = address
        self._expected = origin  # of an unpickled handle, until its file has been reached
        self.shares, self.closed = True, False
        # The service that was reached last, its file, and the newest version that was seen of that.
        self._service, self._file, self._version = "", "0", 0
        self.after_fork()
        process.watch(self)

    def after_fork(self) -> None:
        self._idle: list[Connection] = []
        # This one carries the snapshots, and keeps a service that was started on demand alive.
        self._anchor: Connection | None = None
        # No call through the pool waits for it: a signal handler's thread may have it, while the
        # handler waits for that call.
        self.anchor_lock = threading.RLock()
        self.breaks = self.probed = 0  # connections lost: so far, and by the last probe
        self.backlogs: dict[str, Backlog] = {}
        self.losses = Losses()

    def connect(self, address: Address | None = None) -> Connection:
        """Make a connection, to the same file as before, whose service has all buffered writes."""
        seen = self._version
        if (expected := self._expected) is None:
            connection = (address or self.address).connect(first=address is not None)
        else:
            connection = _connect_to(address or self.address, expected)
        try:
            other = self._file not in ("0", connection.file) or connection.version < seen
            if other and connection.service != self._service:
                raise ReplacedError(
                    f"{self.address} is no longer the file that this handle was opened on: it has"
                    " been replaced by another, or by an older copy; open it again to use that"
                )
            self._service, self._file = connection.service, connection.file
            self._version = max(self._version, connection.version)
            self._expected = None
            connection.when_silent = self.address.check_answers
            for backlog in list(self.backlogs.values()):
                backlog.catch_up(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def origin(self) -> Origin:
        """Return what tells its file from others."""
        return self._expected or Origin.here(self.address, self._file, self._version, self._service)

    def admit(self, origin: Origin) -> bool:
        """Report whether an unpickled handle can share it, since both have the same file."""
        if (expected := self._expected) is not None:
            if origin._replace(version=expected.version) != expected:
                return False
            self._expected = max(expected, origin)  # which is the one with the later version
            return True
        if origin.service == self._service:
            return True
        same = origin.file in ("0", self._file) and origin.version <= self._version
        return same and not origin.is_copy(self.address)

    def backlog(self, name: str) -> Backlog:
        found = self.backlogs.get(name)
        return found or self.backlogs.setdefault(name, Backlog(name, self.losses.add))

    def flush(self, name: str) -> Any:
        """Make a replay buffer's writes durable."""
        backlog = self.backlog(name)
        taken = backlog.taken()
        args = {"name": name, "writers": [*{call.retry_key.rpartition("/")[0] for call in taken}]}
        try:
            reply = self.call(Call("replay/flush", args, backlog=backlog))
        except NotFoundError:  # it has been removed since
            reply = None
        backlog.forget(taken)
        self.saw(reply or {})
        return reply

    def anchor(self) -> Connection:
        """A call on it needs the lock."""
        if self._anchor is None or self._anchor.closed:
            return self._offer(self.connect())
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
        try:
            connection = self.connect(address)
        except Lost as cause:
            raise ServiceError(f"{address}: {cause}") from None
        self.address = address  # with the latest timeout
        self._offer(connection)

    def hang_up(self) -> None:
        """Close the connections. A call that is still under way closes its own when it ends."""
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
            connection = self.connect()
        connection.shares &= self.shares
        return connection

    def give(self, connection: Connection) -> None:
        if not connection.closed and len(self._idle) < _MAX_IDLE:
            self._idle.append(connection)
        else:
            connection.close()
        if self.closed:
            self.hang_up()

    def lose(self) -> None:
        """Note that a connection has failed. The others are likely to have, too."""
        self.breaks += 1
        self._drop_idle()

    def probe(self) -> None:
        """Close the anchor if it has been lost with the others."""
        with self.anchor_lock:
            breaks, anchor = self.breaks, self._anchor
            if anchor is not None and not anchor.closed:
                if anchor.busy:
                    return
                try:
                    anchor.call(Call("version", {}))
                except (Lost, ServiceError):
                    self._drop_idle()
                    anchor.close()
            self.probed = breaks

    def call(self, call: Call) -> Any:
        connection, reply = self.keep(call)
        self.give(connection)
        if call.write:
            self.saw(reply)
        return reply

    def saw(self, reply: Any) -> None:
        """Note the version that a write has made, which the file must have from now on."""
        self._version = max(self._version, reply.get("version") or 0)

    def keep(self, call: Call) -> tuple[Connection, Any]:
        """Make a call, again if need be, and hand over the connection that it was made on."""
        failures, deadline = 0, 0.0
        while True:
            connection = None
            try:
                connection = self.take()
                if call.write and not call.retry_key:
                    call.retry_key = connection.keys.next()
                if call.backlog and call.backlog.service != connection.service:
                    call.backlog.catch_up(connection)
                return connection, connection.call(call)
            except CannotShare:
                self.shares = False
            except (BusyError, TooLargeError) as refusal:
                if connection is not None:
                    connection.close()  # as the service may have done
                deadline = deadline or time.monotonic() + self.address.timeout
                if isinstance(refusal, TooLargeError) or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
            except (Lost, ServiceError) as cause:
                if connection is None and not isinstance(cause, Lost):
                    raise
                if connection is not None:
                    connection.close()
                self.lose()
                doubt = "; log() shows whether this write was made" if call.write else ""
                if isinstance(cause, StalledError):
                    raise StalledError(f"{cause}{doubt}") from None
                if (failures := failures + 1) == _ATTEMPTS:
                    raise ServiceError(f"{self.address}: {cause}{doubt}") from None
            except Exception as cause:
                if connection is not None:
                    self.give(connection)
                # The service has dropped buffered writes, as on a full disk, which may be over.
                if getattr(cause, "reason", "") != "lost" or not call.backlog:
                    raise
                call.backlog.service, failures = "", failures + 1
                if failures > 1:
                    raise
            if call.sink is not None:
                call.sink.restart()


def _connect_to(address: Address, origin: Origin) -> Connection:
    """Make the first connection of an unpickled handle, which may be on another machine."""
    origin.check_path(address)
    try:
        connection = address.connect()
    except LockedError as cause:
        raise LockedError(f"{cause}; {REMEDY}") from None
    try:
        origin.check_service(address, connection)
    except BaseException:
        connection.close()
        raise
    return connection
