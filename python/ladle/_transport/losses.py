"""Buffered writes that the service has refused, and who must still hear of that."""

from __future__ import annotations

import copy
import threading
from dataclasses import dataclass, field

from .._errors import Error
from .process import fail_at_exit


@dataclass(eq=False)
class _Loss:
    error: Error
    owed: set[threading.Thread]  # the writers that have not been told
    told: set[threading.Thread] = field(default_factory=set)


class Losses:
    """A thread that has written to the object is told at its next call, any other at a flush."""

    def __init__(self) -> None:
        self.pending: list[_Loss] = []
        self._writers: dict[str, set[threading.Thread]] = {}

    def note_writer(self, name: str) -> None:
        if self.pending:
            self.report()
        me = threading.current_thread()
        if me not in self._writers.get(name, ()):
            writers = self._writers.setdefault(name, set())
            writers -= {thread for thread in writers.copy() if not thread.is_alive()}
            writers.add(me)

    def add(self, name: str, cause: Error) -> None:
        cause.args = (f"buffered writes to {name!r} were dropped: {cause}",)
        self.pending.append(_Loss(cause.with_traceback(None), self._writers.pop(name, set())))

    def add_own(self, name: str, cause: Error) -> None:
        """Note that this thread's change within a value could not be stored."""
        cause.args = (f"a change within a value of {name!r} was dropped: {cause}",)
        self.pending.append(_Loss(cause.with_traceback(None), {threading.current_thread()}))

    def report(self, *, flushing: bool = False) -> None:
        me = threading.current_thread()
        for loss in self.pending[:]:
            if me in loss.owed or (flushing and me not in loss.told):
                loss.told.add(me)
                loss.owed = {thread for thread in loss.owed - {me} if thread.is_alive()}
                self.pending = [one for one in self.pending if one.owed or one is not loss]
                raise copy.copy(loss.error)

    def print_unreported(self) -> None:
        pending, self.pending = self.pending, []
        for loss in pending:
            if not loss.told:
                fail_at_exit(str(loss.error))
