"""Buffered writes to replay buffers that this process has not yet sent.

A signal handler can call in between any two lines of this, so nothing here waits for a lock that
its own thread may hold, and each step can be made twice.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias

from . import _threads
from ._arrays import to_numpy
from ._connection import Call, Keys
from ._errors import Error, ServiceError
from ._finalizers import WeakSet
from ._pool import Pool

_INTERVAL = 0.05  # seconds for which a write may wait here
_MAX_BYTES = 1 << 20

Spell: TypeAlias = Callable[[list[Any]], tuple[str, dict[str, Any]]]

_all: WeakSet[Outbox] = WeakSet()
_unreported: dict[Keys, str] = {}  # each outbox's failure, which may outlive it


class _Write:
    """Items that go in one call, since they have the same `sort`."""

    def __init__(self, name: str, sort: object, spell: Spell, item: object) -> None:
        self.name, self.sort, self.spell, self.items = name, sort, spell, [item]
        self.fixed: dict[str, Any] = {}

    def seal(self) -> list[Any]:
        """Return the items that it has for good, so that it can be sent more than once."""
        self.sort = None
        sealed: list[Any] = self.fixed.setdefault("items", self.items[:])
        return sealed

    def call(self, keys: Keys) -> Call:
        key = self.fixed.setdefault("key", keys.next())
        return Call(*self.spell(self.seal()), to_numpy, True, retry_key=key)


def _may_be_terminated() -> bool:
    """Report whether this is a daemon process, such as a Pool's worker. None exits in order."""
    module = sys.modules.get("multiprocessing")
    return module is not None and bool(module.current_process().daemon)


class Outbox:
    """They are sent in order: before the process's next other call, or after an interval."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.reset()
        _all.add(self)

    def reset(self) -> None:
        self.waiting: deque[_Write] = deque()
        self.failure: Error | None = None
        self._bytes, self._keys, self._ticking = 0, Keys(), False
        self._sending = threading.RLock()

    def put(self, name: str, sort: object, spell: Spell, item: object, size: int) -> None:
        """Queue an item, with those before it unless `sort` is None."""
        if self.failure is not None:
            self.report()
        if sort is None or not self._join_last(sort, item):
            self.waiting.append(_Write(name, sort, spell, item))
        self._bytes += size + 64
        if self._bytes > _MAX_BYTES or _threads.exiting or not (self._ticking or self._defer()):
            self.send()

    def _defer(self) -> bool:
        """Start a thread that sends them, if the process will wait for it before exiting."""
        return not _may_be_terminated() and _threads.start(
            lambda: threading.Thread(target=self._tick, name="ladle-outbox", daemon=False)
        )

    def _join_last(self, sort: object, item: object) -> bool:
        try:
            last = self.waiting[-1]
        except IndexError:
            return False
        if last.sort != sort:
            return False
        last.items.append(item)
        return last.sort is not None or any(one is item for one in last.seal())

    def _tick(self) -> None:
        while self.waiting:
            self._ticking = True
            try:
                time.sleep(_INTERVAL)
                self._drain()
            finally:
                self._ticking = False

    def send(self) -> None:
        """Send what is waiting, and raise what has gone wrong since the last call."""
        self._drain()
        self.report()

    def report(self) -> None:
        failure, self.failure = self.failure, None
        if failure is not None:
            _unreported.pop(self._keys, None)
            raise failure

    def send_with(self, read: Call) -> Any:
        """Make a read that never waits in one round trip with the last waiting write."""
        with self._sending:
            writes = list(self.waiting.copy())
            for write in writes[:-1]:
                self._send(write)
            self.report()
            self._pool.report_doubts()
            if not writes or not self._is_first(writes[-1]):
                return self._pool.call(read)
            read.ahead = ahead = writes[-1].call(self._keys)
            try:
                return self._pool.call(read)
            finally:
                if ahead.outcome is not None:
                    self._settle(writes[-1], ahead.outcome)
                self.report()

    def _drain(self) -> None:
        with self._sending:
            for write in self.waiting.copy():
                self._send(write)

    def _is_first(self, write: _Write) -> bool:
        try:
            return self.waiting[0] is write
        except IndexError:
            return False

    def _send(self, write: _Write) -> None:
        if self._is_first(write):
            try:
                self._pool.report_doubts()
                outcome = self._pool.call(write.call(self._keys))
            except Error as cause:
                outcome = cause
            self._settle(write, outcome)

    def _settle(self, write: _Write, outcome: object) -> None:
        if not self._is_first(write):  # a signal handler has sent it meanwhile
            return
        self._bytes, done = 0, [write]
        if isinstance(outcome, Error):
            # Its buffer's later writes go too, so that only a suffix is lost.
            every = isinstance(outcome, ServiceError)
            done = [other for other in self.waiting.copy() if every or other.name == write.name]
            outcome.args = (f"buffered writes were dropped: {outcome}",)
            _unreported.setdefault(self._keys, str(outcome))
            self.failure = self.failure or outcome
        else:
            self._pool.unflushed.add(write.name)
        for other in done:
            other.seal()
            with contextlib.suppress(ValueError):
                self.waiting.remove(other)


@atexit.register
def _send_at_exit() -> None:
    """Python has waited for its threads by now, but not for any that have started since."""
    for outbox in _all.members():
        if outbox.waiting:
            outbox._drain()
    for message in _unreported.copy().values():
        print(f"ladle: {message}", file=sys.stderr)


def _start_afresh() -> None:
    """After a fork the waiting writes are the parent's to send, and to report."""
    _unreported.clear()
    for outbox in _all.members():
        outbox.reset()


os.register_at_fork(after_in_child=_start_afresh)
