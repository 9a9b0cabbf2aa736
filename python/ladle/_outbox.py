"""Buffered writes to replay buffers that this process has not yet sent."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ._arrays import to_numpy
from ._connection import Call, Keys
from ._errors import Error
from ._pool import Pool

_INTERVAL = 0.05  # seconds for which a write may wait here
_MAX_BYTES = 1 << 20


@dataclass(slots=True)
class _Write:
    """Items that go in one call, since they have the same `sort`."""

    sort: object
    spell: Callable[[list[Any]], tuple[str, dict[str, Any]]]
    items: list[Any] = field(default_factory=list)
    # Once it has a key it takes no more items, and can be sent again after an interrupt.
    key: str = ""


class Outbox:
    """They are sent in order: before the process's next other call, or after an interval."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.reset()

    def reset(self) -> None:
        self.waiting: deque[_Write] = deque()
        self.failure: Error | None = None
        self._bytes, self._keys = 0, Keys()
        self._lock = threading.Lock()  # guards the end of waiting, and _timer
        self._sending = threading.Lock()
        self._timer: threading.Thread | None = None

    def put(
        self,
        sort: object,
        spell: Callable[[list[Any]], tuple[str, dict[str, Any]]],
        item: object,
        size: int,
    ) -> None:
        """Queue an item, with those before it unless `sort` is None."""
        if self.failure is not None:
            self.report()
        with self._lock:
            last = self.waiting[-1] if self.waiting else None
            if last is not None and sort is not None and last.sort == sort and not last.key:
                last.items.append(item)
            else:
                self.waiting.append(_Write(sort, spell, [item]))
            self._bytes += size + 64
            if self._timer is None:
                # It is no daemon, so that the process waits for it before exiting.
                timer = threading.Thread(target=self._tick, name="ladle-outbox", daemon=False)
                timer.start()
                self._timer = timer
        if self._bytes > _MAX_BYTES:
            self.send()

    def _tick(self) -> None:
        while True:
            time.sleep(_INTERVAL)
            with self._lock:
                if not self.waiting:
                    self._timer = None
                    return
            self._drain()

    def send(self) -> None:
        """Send what is waiting, and raise what has gone wrong since the last call."""
        self._drain()
        if self.failure is not None:
            self.report()

    def report(self) -> None:
        failure, self.failure = self.failure, None
        if failure is not None:
            raise failure

    def send_with(self, read: Call) -> Any:
        """Make a read that never waits in one round trip with the last waiting write."""
        with self._sending:
            if len(self.waiting) > 1 or self.failure is not None:
                self._drain_locked(spare=1)
                self.report()
            if len(self.waiting) != 1:  # another thread has been quicker, either way
                self._drain_locked()
                self.report()
                return self._pool.call(read)
            if self._pool.doubted:
                self._pool.report_doubts()
            read.ahead = write = self._first()
            try:
                return self._pool.call(read)
            finally:
                if isinstance(write.outcome, Error):
                    self._fail(write.outcome)
                elif write.outcome is not None:
                    self._sent(write)
                self.report()

    def _drain(self) -> None:
        with self._sending:
            self._drain_locked()

    def _drain_locked(self, spare: int = 0) -> None:
        self._bytes = 0
        for _ in range(len(self.waiting) - spare):
            write = self._first()
            try:
                self._pool.report_doubts()
                self._pool.call(write)
            except Error as cause:
                self._fail(cause)
                return
            self._sent(write)

    def _first(self) -> Call:
        with self._lock:
            write = self.waiting[0]
            write.key = write.key or self._keys.next()
        return Call(*write.spell(write.items), to_numpy, True, retry_key=write.key)

    def _sent(self, write: Call) -> None:
        self._bytes = 0
        self._pool.unflushed.add(write.args["name"])
        self.waiting.popleft()

    def _fail(self, cause: Error) -> None:
        with self._lock:
            self.waiting.clear()  # so that only a suffix is lost
        cause.args = (f"buffered writes were dropped: {cause}",)
        self.failure = self.failure or cause
