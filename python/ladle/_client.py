"""What all of a process's handles on one file share."""

from __future__ import annotations

import os
import threading
from typing import Any

from ._connection import Call
from ._errors import NotFoundError
from ._finalizers import WeakSet
from ._outbox import Outbox
from ._pins import Pins
from ._pool import Address, Pool


class Client:
    def __init__(self, address: Address) -> None:
        self.pool = Pool(address)
        self.outbox, self.pins = Outbox(self.pool), Pins(self.pool)
        self.users: WeakSet[object] = WeakSet()  # those not yet closed

    def settle(self) -> None:
        """Do what must come before any other call."""
        outbox = self.outbox
        if outbox.waiting or outbox.failure is not None:
            outbox.send()
        if self.pool.losses != self.pool.probed:
            self.pool.probe()
        if self.pins.carrier is not None and self.pins.carrier.closed:
            self.pins.renew_all()
        if self.pins.dropped:
            self.pins.release()
        if self.pool.doubted:
            self.pool.report_doubts()

    def call(self, call: Call) -> Any:
        self.settle()
        return self.pool.call(call)

    def flush(self, *names: str) -> Any:
        """Make this process's buffered writes durable, to the buffers named or else to all."""
        self.settle()
        reply = None
        for name in names or list(self.pool.unflushed):
            try:
                reply = self.pool.call(Call("replay/flush", {"name": name}))
            except NotFoundError:  # it has been removed since
                if names:
                    raise
            self.pool.unflushed.discard(name)
        return reply

    def leave(self, user: object) -> None:
        with _lock:
            self.users.discard(user)
            if not self.users.members():
                self.pool.close()


_lock = threading.RLock()
_clients: WeakSet[Client] = WeakSet()


def join(address: Address, user: object) -> Client:
    with _lock:
        for client in _clients.members():
            if client.pool.address == address:
                break
        else:
            _clients.add(client := Client(address))
        client.users.add(user)
        client.pool.closed = False
        return client


def _start_afresh() -> None:
    """After a fork the locks may be held, and the connections are the parent's."""
    global _lock
    _lock = threading.RLock()
    for client in _clients.members():
        client.pool.reset()


os.register_at_fork(after_in_child=_start_afresh)
