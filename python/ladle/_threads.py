"""Threads whose caller can be interrupted at any moment.

`Thread.start` and `concurrent.futures` take locks in Python code. A Ctrl-C there can leave one
held, and so a thread that keeps the process from exiting. These wait on built-in queues only.
"""

from __future__ import annotations

import _thread
import contextlib
import threading
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

_LINGER = 0.05  # seconds for which an idle worker stays


class Job:
    """A call that another thread makes."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function
        self._results: list[Any] = []
        self._ending: SimpleQueue[BaseException | None] = SimpleQueue()

    def run(self) -> None:
        try:
            self._results.append(self._function())
        except BaseException as failure:
            self._ending.put(failure)
        else:
            self._ending.put(None)

    def result(self) -> Any:
        """Wait for it, and hand over what it has returned or raised. This works once."""
        if (failure := self._ending.get()) is not None:
            try:
                raise failure
            finally:
                del failure  # or its traceback would keep the caller's arrays in a cycle
        return self._results.pop()


def start(target: Callable[[], object], name: str) -> None:
    """Start a thread that the process waits for before exiting."""
    job = Job(lambda: threading.Thread(target=target, name=name, daemon=False).start())
    _thread.start_new_thread(job.run, ())  # signals are handled on the main thread only
    job.result()


class Workers:
    """Up to so many threads. They need no closing, since they end when they have no jobs."""

    def __init__(self, count: int, name: str) -> None:
        self._name = name
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._vacancies = [None] * count

    def submit(self, function: Callable[..., Any], *args: Any) -> Job:
        self._jobs.put(job := Job(partial(function, *args)))
        if self._vacancies:
            start(self._work, self._name)
        return job

    def _work(self) -> None:
        while not self._jobs.empty():  # one may have come just as this thread was leaving
            try:
                self._vacancies.pop()
            except IndexError:
                return
            with contextlib.suppress(Empty):
                while True:
                    self._jobs.get(timeout=_LINGER).run()
            self._vacancies.append(None)
