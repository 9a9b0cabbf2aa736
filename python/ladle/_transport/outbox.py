"""Buffered writes that this process has not yet sent, and the thread that sees them through."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias

from .._arrays import to_numpy
from .._errors import REFUSALS, Error
from . import process
from .backlog import Backlog
from .connection import Call, Keys
from .flight import Flight
from .pool import Pool

_TICK = 0.05  # seconds
_MAX_BYTES = 4 << 20
# What follows a flight's first write must fit in a socket's buffers. Otherwise each side could be
# waiting for the other to read.
_PIPELINED_BYTES = 64 << 10
_PIPELINED_WRITES = 8

Spell: TypeAlias = Callable[[list[Any]], tuple[str, dict[str, Any]]]

# Outboxes that have writes which are not durable, or a loss to report. They outlive their handles.
_unfinished: set[Outbox] = set()


class _Write:
    """Items for one object that go in one call, since they have the same `sort`."""

    def __init__(self, name: str, sort: object, spell: Spell, item: object) -> None:
        self.name, self.sort, self.spell, self.items = name, sort, spell, [item]
        self.size = 0
        self.fixed: dict[str, Any] = {}

    def join(self, sort: object, item: object) -> bool:
        """Add an item, unless it is of another sort or another thread is sending these."""
        if self.sort != sort:
            return False
        self.items.append(item)
        return self.sort is not None or any(one is item for one in self.seal())

    def seal(self) -> list[Any]:
        """Return the items that it has for good, so that it can be sent more than once."""
        self.sort = None
        sealed: list[Any] = self.fixed.setdefault("items", self.items[:])
        return sealed


def _can_pipeline(writes: list[_Write]) -> bool:
    later_bytes = sum(write.size for write in writes[1:])
    return len(writes) <= _PIPELINED_WRITES and later_bytes <= _PIPELINED_BYTES


class Outbox:
    """Each object's writes are sent in order, after `delay` seconds or when they are needed.

    With `resent`, the service only buffers them too, so they are kept until it has flushed them.

    A read can be launched behind an object's writes. It lands before anything else is sent about
    that object, so it sees exactly those writes, even if it has to be made again.
    """

    def __init__(self, pool: Pool, delay: float, *, resent: bool) -> None:
        self._pool, self._delay, self._resent = pool, delay, resent
        self.after_fork()
        process.watch(self)

    def after_fork(self) -> None:
        """The parent's writes are the parent's to send, and to report."""
        self.waiting: deque[_Write] = deque()
        self._latest: dict[str, _Write] = {}  # of each object
        self.flights: dict[str, tuple[Flight, list[_Write]]] = {}  # by object, until they land
        self._keys: dict[str, Keys] = {}
        self._bytes, self._ticking = 0, False
        self._launched = -math.inf  # when a launch last took all the waiting writes
        self._sending = threading.RLock()
        _unfinished.discard(self)

    def has(self, name: str) -> bool:
        return any(write.name == name for write in self.waiting.copy())

    def put(self, name: str, sort: object, spell: Spell, item: object, size: int) -> None:
        """Queue an item, with the object's last ones unless `sort` is None."""
        self._pool.losses.note_writer(name)
        if self._bytes > _MAX_BYTES:  # so the last try has failed
            self.send()
        write = None if sort is None else self._latest.get(name)
        if write is None or not write.join(sort, item):
            self._latest.pop(name, None)
            self.waiting.append(write := _Write(name, sort, spell, item))
            self._latest[name] = write
        write.size += size
        self._bytes += size + 64
        if not (self._ticking or self.see_through()):
            self.finish()
            self._pool.losses.report()
        elif self._bytes > _MAX_BYTES:
            with contextlib.suppress(Error):  # the item is queued, and the next call reports this
                self.send()

    def see_through(self) -> bool:
        """Have a thread send and flush the writes, if the process will wait for that."""
        if self._ticking:
            return True
        _unfinished.add(self)
        return process.start_awaited(self._tick, "ladle-outbox")

    def _pending(self) -> list[Backlog]:
        backlogs = list(self._pool.backlogs.values()) if self._resent else []
        return [backlog for backlog in backlogs if backlog.calls]

    def _tick(self) -> None:
        sent, pause = time.monotonic(), _TICK
        # After an error the writes stay, and the next call that needs them tries again.
        with contextlib.suppress(Error):
            while self.waiting or self._pending():
                self._ticking = True
                try:
                    time.sleep(pause)
                    ending, now, pause = process.exiting(), time.monotonic(), _TICK
                    if not ending and now - self._launched < _TICK:
                        # The next launch will probably take them along, at less cost.
                        pause = min(self._launched + _TICK - now, _TICK)
                    elif ending or now - sent >= self._delay:
                        self.send()
                        sent = time.monotonic()
                    for backlog in self._pending():
                        if ending or backlog.due():
                            self._pool.flush(backlog.name)
                finally:
                    self._ticking = False
            if not self._pool.losses.pending:
                _unfinished.discard(self)

    def finish(self) -> None:
        """Make all the writes durable."""
        self.send()
        for backlog in self._pending():
            self._pool.flush(backlog.name)

    def at_exit(self) -> None:
        """Python has waited for its threads by now, but not for any that have started since."""
        try:
            self.finish()
        except Error as cause:
            process.fail_at_exit(f"buffered writes were lost: {cause}")
        self._pool.losses.print_unreported()

    def send(self) -> None:
        with self._sending:
            for name in list(self.flights):
                self._land(name)
            for write in self.waiting.copy():
                self._send(write)

    def send_with(self, read: Call) -> Any:
        """Make a read that never waits, in one round trip with its object's waiting writes."""
        reply = self.land(self.launch(read))
        return self._pool.call(read) if reply is None else reply  # which raises its error

    def launch(self, read: Call) -> Flight:
        """Send an object's waiting writes and a read that never waits, and await no reply."""
        name = read.args["name"]
        with self._sending:
            if name in self.flights:
                self._land(name)
            now, waiting = time.monotonic(), [*self.waiting]
            writes = [write for write in waiting if write.name == name]
            if len(writes) == len(waiting):
                self._launched = now
            if len(writes) > 1 and not _can_pipeline(writes):
                for write in writes[:-1]:
                    self._send(write)
                writes = writes[-1:] if self._is_first(writes[-1]) else []
            read.backlog = self._pool.backlog(name)
            flight = Flight(self._pool, [self._call(write) for write in writes], read)
            self.flights[name] = flight, writes
            flight.send()
            return flight

    def land(self, flight: Flight) -> Any:
        """Return the reply to a read, or None if it has failed or was launched before a fork."""
        name = flight.read.args["name"]
        with self._sending:
            if (flying := self.flights.get(name)) and flying[0] is flight:
                self._land(name)
        return flight.reply

    def _land(self, name: str) -> None:
        if (flying := self.flights.get(name)) is None:
            return
        flight, writes = flying
        if (replies := flight.receive()) is None:
            reply = self._repeat(flight, writes)
        else:
            for write, call, outcome in zip(writes, flight.writes, replies, strict=False):
                call.outcome = outcome
                self._settle(write, call)
            reply = None if isinstance(replies[-1], Exception) else replies[-1]
        if not flight.landed:  # by a signal handler, which cannot run between these lines
            flight.reply, flight.landed = reply, True
            del self.flights[name]

    def _repeat(self, flight: Flight, writes: list[_Write]) -> Any:
        """Make a flight's calls again, one at a time. The writes' retry keys apply each once."""
        for write, call in zip(writes, flight.writes, strict=True):
            if write not in self.waiting.copy():  # a signal handler has sent it meanwhile
                call.outcome = True
        if backlog := flight.read.backlog:
            backlog.forget([call for call in flight.writes if call.outcome is None])
        for write in writes:
            self._send(write)
        with contextlib.suppress(Error, TypeError):
            return self._pool.call(flight.read)
        return None

    def _call(self, write: _Write) -> Call:
        if "call" not in write.fixed:
            keys = self._keys.get(write.name) or self._keys.setdefault(write.name, Keys())
            made = Call(*write.spell(write.seal()), to_numpy, True, retry_key=keys.next())
            made.backlog = self._pool.backlog(write.name) if self._resent else None
            write.fixed.setdefault("call", made)
        call: Call = write.fixed["call"]
        if call.backlog and not call.backlog.ends_with(call):
            call.backlog.keep(call, write.size)
        call.outcome = None
        return call

    def _is_first(self, write: _Write) -> bool:
        """Report whether a write is the next of its object's."""
        try:
            if self.waiting[0] is write:
                return True
        except IndexError:
            return False
        return write is next((one for one in self.waiting.copy() if one.name == write.name), None)

    def _send(self, write: _Write) -> None:
        if self._is_first(write):
            call = self._call(write)
            try:
                call.outcome = self._pool.call(call)
            except REFUSALS as refusal:
                call.outcome = refusal
            self._settle(write, call)

    def _settle(self, write: _Write, call: Call) -> None:
        outcome = call.outcome
        failed = isinstance(outcome, Error)
        if failed and not isinstance(outcome, REFUSALS):
            call.outcome = None
            if call.backlog:
                call.backlog.service = ""
            raise outcome
        if not self._is_first(write):  # a signal handler has sent it meanwhile
            return
        done = [write]
        if failed and outcome.reason != "superseded":
            # Its object's later writes go too, so that only a suffix is lost.
            done = [other for other in self.waiting.copy() if other.name == write.name]
            for other in done:
                other.seal()
            if call.backlog:
                call.backlog.forget([call])
            self._pool.losses.add(write.name, outcome)
        elif call.route == "replay/add" and isinstance(outcome, dict):
            call.note_ids(outcome)
        call.outcome, self._bytes = True, 0
        for other in done:
            try:  # noqa: SIM105 - suppress is slow, and this runs for every write
                self.waiting.remove(other)
            except ValueError:  # a signal handler has been first
                pass
            if self._latest.get(other.name) is other:
                self._latest.pop(other.name, None)
