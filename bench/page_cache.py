"""Controlling what the page cache holds, and counting what is read from disk. Needs Linux."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from harness import warm


@contextlib.contextmanager
def memory_cap(size: int) -> Iterator[tuple[str, list[str]]]:
    """Give the name of a cap, and the words that run a command under it.

    A cgroup also bounds the page cache. It is made inside this process's own, whose limits
    therefore still hold.
    """
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    own = {name: path for _, name, path in (line.split(":", 2) for line in lines)}
    if "memory" in own:
        parent, limit = f"/sys/fs/cgroup/memory{own['memory']}", "memory.limit_in_bytes"
    else:
        parent, limit = f"/sys/fs/cgroup{own.get('', '')}", "memory.max"
    group = Path(parent, f"ladle-bench-{os.getpid()}")
    with contextlib.ExitStack() as cleanup:
        try:
            group.mkdir()
            cleanup.callback(_remove, group)
            with (group / limit).open("r+") as setting:
                setting.write(str(size))
            cap = "a cgroup", ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(group)]
        except OSError as error:
            # Go's runtime maps more than it touches, and that counts here.
            size += 160 << 20
            print(f"no cgroup ({error.strerror}): RLIMIT_DATA does not bound the page cache")
            cap = "RLIMIT_DATA", ["sh", "-c", f'ulimit -d {size >> 10} && exec "$@"', "sh"]
        yield f"{cap[0]} of {size >> 20} MiB", cap[1]


def _remove(group: Path) -> None:
    """Remove a cgroup. If its command ran out of memory, that may have left a child behind."""
    while members := (group / "cgroup.procs").read_text().split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(members[0]), signal.SIGKILL)
    group.rmdir()


def evict(path: Path) -> None:
    """Drop a file from the page cache, so that its next reader is charged for the pages."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_bytes(pid: int) -> int:
    """Return how much a process has read from disk."""
    lines = Path(f"/proc/{pid}/io").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("read_bytes:"))


@contextlib.contextmanager
def cached(path: Path) -> Iterator[None]:
    """Read a file into the page cache afresh, and lock it there if that is allowed.

    Some machines reclaim idle pages even when memory is free.
    """
    evict(path)
    warm(path)
    data = np.memmap(path, mode="r")
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mlock(ctypes.c_void_p(data.ctypes.data), ctypes.c_size_t(data.size)):
        print(f"{path.name} is not locked in memory: {os.strerror(ctypes.get_errno())}")
    yield
    del data  # unmapping it unlocks it
