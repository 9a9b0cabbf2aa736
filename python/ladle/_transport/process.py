"""All that the package does about forks, threads, signals and the end of the process.

It installs no signal handler. But the user's may call into the package between any two lines, so no
code waits for a lock that its own thread may hold, and each step of sending can be made twice.
"""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import Any, TypeVar

Item = TypeVar("Item")

# A fork waits for this, so that it never meets what is done under it half way.
fork_lock = threading.RLock()

_watched: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def alive(things: weakref.WeakValueDictionary[Any, Item]) -> list[Item]:
    """List the values of a weak dict, which other threads may change meanwhile."""
    return [thing for reference in things.valuerefs() if (thing := reference()) is not None]


def watch(thing: object) -> None:
    """Call an object's `before_fork`, `after_fork` and `at_exit`, for as long as it lives.

    It needs only those that it has a use for. `after_fork` is called in the child.
    """
    _watched[id(thing)] = thing


def _tell(event: str) -> None:
    for thing in alive(_watched):
        if method := getattr(thing, event, None):
            method()


os.register_at_fork(before=lambda: _tell("before_fork"), after_in_child=lambda: _tell("after_fork"))
# These are registered later, so the lock is taken first. A Ctrl-C cannot cut a built-in hook short.
os.register_at_fork(
    before=fork_lock.acquire, after_in_parent=fork_lock.release, after_in_child=fork_lock.release
)
atexit.register(_tell, "at_exit")


def fail_at_exit(message: str) -> None:
    """Report a loss from an exit handler, and have the process end with the status 1.

    Python ignores what its exit handlers raise. The C library's handlers run after all of them.
    """
    print(f"ladle: {message}", file=sys.stderr)
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(1), None)


def when_collected(thing: object, function: Callable[..., object], *args: Any) -> None:
    """Call a function once nothing refers to an object. At exit the system cleans up instead."""
    weakref.finalize(thing, function, *args).atexit = False


def exiting() -> bool:
    """Report whether the main thread has ended, so that nothing would wait for a new thread."""
    return not threading.main_thread().is_alive()


def in_ray_job() -> bool:
    """Report whether this process is the driver or a worker of a Ray job."""
    ray = sys.modules.get("ray")  # a user's own module may have that name
    return ray is not None and hasattr(ray, "is_initialized") and bool(ray.is_initialized())


def _is_terminated_unasked() -> bool:
    """Report a daemon process, such as a Pool's worker, or a worker of Ray."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.current_process().daemon:
        return True
    if not in_ray_job():
        return False
    ray = sys.modules["ray"]
    worker = ray.get_runtime_context().worker  # which has no mode in a driver that uses Ray Client
    return bool(getattr(worker, "mode", None) == ray.WORKER_MODE)


def start_awaited(function: Callable[[], None], name: str) -> bool:
    """Run a function on a thread that the process waits for, unless it would not.

    A process that will be terminated waits for nothing.
    """
    if exiting() or _is_terminated_unasked():
        return False
    try:
        threading.Thread(target=function, name=name, daemon=False).start()
    except RuntimeError:  # the interpreter is shutting down, or has too many threads
        return False
    return True


def map_ahead(
    function: Callable[[Item], Any], items: Iterable[Item], workers: int
) -> Iterator[tuple[Item, Any]]:
    """Yield each item with its result, in order, while so many threads work ahead of the caller.

    Where there can be no threads, at exit or after a fork, the caller does the work.
    """
    executor = (
        futures.ThreadPoolExecutor(workers, "ladle-loader") if workers and not exiting() else None
    )
    coming: deque[tuple[Item, futures.Future[Any] | None]] = deque()
    process = os.getpid()

    def submit(item: Item) -> futures.Future[Any] | None:
        try:
            return executor.submit(function, item) if executor and process == os.getpid() else None
        except RuntimeError:
            return None

    def take() -> tuple[Item, Any]:
        item, future = coming.popleft()
        try:
            return item, future.result() if future and process == os.getpid() else function(item)
        finally:
            del future  # or a failure would keep it, and so itself, in a cycle

    try:
        for item in items:
            coming.append((item, submit(item)))
            if len(coming) > workers:
                yield take()
        while coming:
            yield take()
    finally:
        coming.clear()
        if executor and process == os.getpid():
            executor.shutdown(wait=False, cancel_futures=True)
