"""Threads whose caller can be interrupted at any moment.

`Thread.start` and `concurrent.futures` take locks in Python code. A Ctrl-C there can leave one
held, and so a thread that keeps the process from exiting. These wait on built-in queues only, and
with no timeout: before Python 3.13, one that several threads share can then wait for ever.
"""

from __future__ import annotations

import _thread
import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from ._finalizers import Finalizer

Item = TypeVar("Item")

exiting = False  # once it is set, nothing would wait for a new thread


class Job:
    """A call that another thread makes."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function, self._pid = function, os.getpid()
        self._results: list[Any] = []
        self._ending: SimpleQueue[BaseException | None] = SimpleQueue()

    def run(self) -> None:
        try:
            self._results.append(self._function())
        except BaseException as failure:
            self._ending.put(failure)
            del self  # or a failure that nobody collects would keep its job in a cycle
        else:
            self._ending.put(None)

    def result(self) -> Any:
        """Wait for it, and hand over what it has returned or raised. This works once."""
        if self._pid != os.getpid():  # a fork has left its thread behind
            return self._function()
        if (failure := self._ending.get()) is not None:
            try:
                raise failure
            finally:
                del failure  # or its traceback would keep the caller's arrays in a cycle
        return self._results.pop()


def _in_exit_handler() -> bool:
    # The public way, the main thread's is_alive, marks that thread as ended if it is interrupted.
    ending = getattr(threading, "_SHUTTING_DOWN", False)
    return ending and threading.get_ident() == threading.main_thread().ident


def start(make: Callable[[], threading.Thread]) -> bool:
    """Make and start a thread, from another that handles no signals, unless it is too late."""
    if exiting or _in_exit_handler():
        return False
    job = Job(lambda: make().start())
    try:
        _thread.start_new_thread(job.run, ())
        job.result()
    except RuntimeError as refusal:
        if "interpreter shutdown" not in str(refusal):  # Python 3.12's, once main has ended
            raise
        return False
    return True


class _Worker(threading.Thread):
    """Runs a queue's jobs up to a None, which it leaves there for the next worker."""

    def __init__(self, jobs: SimpleQueue[Job | None], name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.jobs = jobs

    def run(self) -> None:
        while (job := self.jobs.get()) is not None:
            job.run()
            del job
        self.jobs.put(None)


class Workers:
    """Up to so many threads, which end when nothing refers to this.

    Where there can be none, at exit or after a fork, a job is run as it is submitted.
    """

    def __init__(self, count: int, name: str) -> None:
        self._count, self._started, self._name, self._pid = count, 0, name, os.getpid()
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._closer = Finalizer(self._jobs.put, None)

    def submit(self, function: Callable[..., Any], *args: Any) -> Job:
        job = Job(partial(function, *args))
        usable = not exiting and self._pid == os.getpid()
        if usable and self._started < self._count:
            self._started += start(partial(_Worker, self._jobs, self._name))
        if usable and self._started:
            self._jobs.put(job)
        else:
            job.run()
        return job


def map_ahead(
    function: Callable[[Item], Any], items: Iterable[Item], workers: int
) -> Iterator[tuple[Item, Any]]:
    """Yield each item with its result, in order. So many threads work ahead of the caller."""
    if not workers:
        yield from ((item, function(item)) for item in items)
        return
    threads = Workers(workers, "ladle-loader")
    coming: deque[tuple[Item, Job]] = deque()
    try:
        for item in items:
            coming.append((item, threads.submit(function, item)))
            if len(coming) > workers:
                yield coming[0][0], coming.popleft()[1].result()
        while coming:
            yield coming[0][0], coming.popleft()[1].result()
    finally:
        del threads, coming  # or an exception that is kept would keep them


@atexit.register
def _end_workers() -> None:
    """A daemon thread that is inside PyTorch when Python ends would abort the process."""
    global exiting
    exiting = True
    for thread in threading.enumerate():
        if isinstance(thread, _Worker) and thread.is_alive():
            thread.jobs.put(None)
            thread.join()
