"""What all of a process's handles on one file share."""

from __future__ import annotations

import weakref
from typing import Any

from .._linked import LinkedValues
from . import process
from .connection import Call, Keys
from .origin import Origin
from .outbox import Outbox
from .pins import Pins
from .pool import Address, Pool

# A training step makes these calls, which need not wait for buffered metrics.
_APART_FROM_METRICS = "graph/", "tensor/", "replay/", "text/", "loader/"


class Client:
    def __init__(self, address: Address, origin: Origin | None = None) -> None:
        self.pool = Pool(address, origin)
        self.pins = Pins(self.pool)
        self.outbox = Outbox(self.pool, 0, resent=True)  # for replay buffers
        self.metrics = Outbox(self.pool, 1, resent=False)  # for dicts and lists
        self.values = LinkedValues(self.pool)
        self.users: weakref.WeakSet[object] = weakref.WeakSet()  # those not yet closed

    def settle(self) -> None:
        """Do what must come before any other call."""
        if self.outbox.waiting or self.outbox.flights:
            self.outbox.send()
        self.tidy()

    def tidy(self) -> None:
        """Do the part of that which sends no buffered write."""
        if self.pool.breaks != self.pool.probed:
            self.pool.probe()
        if self.pins.carrier is not None and self.pins.carrier.closed:
            self.pins.renew_all()
        if self.pins.dropped:
            self.pins.release()
        if self.pool.losses.pending:
            self.pool.losses.report()

    def send_state(self) -> None:
        """Send the changes of dicts and lists that this process still has."""
        self.values.store()
        self.metrics.send()

    def call(self, call: Call) -> Any:
        if self.values.places and "name" not in call.args and self._needs_metrics(call):
            self.values.store()
        if self.metrics.waiting and self._needs_metrics(call):
            self.metrics.send()
        self.settle()
        return self.pool.call(call)

    def _needs_metrics(self, call: Call) -> bool:
        if call.route.startswith(_APART_FROM_METRICS) or (call.args.get("at") and not call.write):
            return False
        name = call.args.get("name")
        return not name or "from" in call.args or self.metrics.has(name)

    def call_buffered(self, call: Call, size: int) -> Any:
        """Send a buffered write to a replay buffer at once, and keep it until it is durable."""
        name = call.args["name"]
        self.pool.losses.note_writer(name)
        self.settle()
        backlog = call.backlog = self.pool.backlog(name)
        try:
            keys = backlog.spare_keys.pop()
        except IndexError:
            keys = Keys()
        call.retry_key = keys.next()
        try:
            backlog.keep(call, size)
            reply = self.pool.call(call)
        except BaseException:
            backlog.forget([call])
            raise
        call.note_ids(reply)
        call.outcome = True
        backlog.spare_keys.append(keys)
        if not self.outbox.see_through():
            self.outbox.finish()
        return reply

    def flush(self, name: str | None = None) -> Any:
        """Make this process's buffered writes durable, to one replay buffer or else to all."""
        if name is None:
            self.values.store()
            self.metrics.finish()
            self.outbox.finish()
        self.settle()
        reply = None if name is None else self.pool.flush(name)
        self.pool.losses.report(flushing=True)
        return reply

    def leave(self, user: object) -> None:
        with process.fork_lock:
            self.users.discard(user)
            closing = not self.users
            self.pool.closed |= closing
        if closing:
            self.pool.hang_up()


_clients: weakref.WeakValueDictionary[Address, Client] = weakref.WeakValueDictionary()
# These serve unpickled handles whose file may not be the one that their address leads to here.
_guests: weakref.WeakValueDictionary[tuple[Address, Origin], Client] = weakref.WeakValueDictionary()


def _client_of(address: Address, origin: Origin | None) -> Client:
    client = _clients.get(address) or _clients.setdefault(address, Client(address, origin))
    if origin is None or client.pool.admit(origin):
        return client
    key = address, origin
    return _guests.get(key) or _guests.setdefault(key, Client(address, origin))


def join(address: Address, user: object, origin: Origin | None = None) -> Client:
    """Return the client of an address. That of an unpickled handle reaches no other file."""
    with process.fork_lock:
        client = _client_of(address, origin)
        client.users.add(user)
        client.pool.closed = False
        return client


def retire(client: Client) -> None:
    """Leave a client to the handles that it has, since their file has been replaced."""
    with process.fork_lock:
        if _clients.get(client.pool.address) is client:
            del _clients[client.pool.address]
