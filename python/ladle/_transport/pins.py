"""Keeping versions from gc and from expiring while a handle reads them."""

from __future__ import annotations

import contextlib
import weakref
from collections import deque
from typing import Any

from .._errors import DiscardedError, ServiceError
from . import process
from .connection import Call, Connection, Lost
from .pool import Pool


class _Snapshot:
    """Stands for a snapshot that is open on a connection."""


class Pin:
    """Keeps a version for as long as anything refers to it."""

    def __init__(self, version: int) -> None:
        self.version = version
        self.connection: Connection | None = None
        self.snapshot: _Snapshot | None = None


class Pins:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._held: weakref.WeakValueDictionary[int, Pin] = weakref.WeakValueDictionary()
        self.dropped: deque[tuple[Connection, int]] = deque()
        self.carrier: Connection | None = None  # if it closes, all need renewing

    def _open(self, at: int | str | None) -> tuple[Connection, Any]:
        for _ in range(3):
            try:
                if (anchor := self._pool.anchor()).busy:
                    anchor = self._pool.connect()
                return anchor, anchor.call(Call("snapshot/open", {"at": at}))
            except Lost:
                self._pool.lose()
        raise ServiceError(f"the connection to {self._pool.address} keeps failing")

    def pin(self, at: int | str | None) -> Pin:
        with self._pool.anchor_lock:
            connection, reply = self._open(at)
            # It can be let go in the middle of any call, so a later one closes the snapshot.
            snapshot = _Snapshot()
            process.when_collected(snapshot, self.dropped.append, (connection, reply["snapshot"]))
            pin = self._held.setdefault(reply["version"], Pin(reply["version"]))
            if pin.connection is not connection:
                pin.connection, pin.snapshot = connection, snapshot
            if self.carrier is None:
                self.carrier = connection
            return pin

    def pin_later(self, version: int) -> Pin:
        """Return a pin that takes hold when it is first renewed."""
        return self._held.setdefault(version, Pin(version))

    def renew(self, pin: Pin) -> None:
        """Pin again after a fork, an interrupt or a restart of the service."""
        if pin.connection is None or pin.connection.closed:
            self.pin(pin.version)

    def renew_all(self) -> None:
        for pin in process.alive(self._held):
            with contextlib.suppress(DiscardedError):  # which its next read reports
                self.renew(pin)
        carriers = [pin.connection for pin in process.alive(self._held) if pin.connection]
        self.carrier = next((one for one in carriers if not one.closed), None)

    def let_go(self) -> None:
        """Close every snapshot. The next call pins the same version numbers again."""
        with self._pool.anchor_lock:
            for pin in process.alive(self._held):
                if pin.connection is not None:
                    pin.connection.close()

    def release(self) -> None:
        with self._pool.anchor_lock:
            while self.dropped and (self.dropped[0][0].closed or not self.dropped[0][0].busy):
                connection, number = self.dropped.popleft()
                if not connection.closed:
                    with contextlib.suppress(Lost):
                        connection.call(Call("snapshot/close", {"snapshot": number}))
