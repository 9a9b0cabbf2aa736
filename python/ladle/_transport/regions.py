"""Shared memory that holds large replies, and when the service may use it again."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import weakref
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np

from .._arrays import NDArray
from . import cuda, process
from .messages import extent

_MAP_FIXED = 0x10  # on Linux and macOS
_mmap = ctypes.CDLL(None, use_errno=True).mmap
_mmap.restype = ctypes.c_void_p
_mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]

# A wait for the devices stalls training, so one is made for this many dropped batches together.
_WAIT_EVERY = 4
_pinning: ContextVar[int | None] = ContextVar("pinning", default=None)
_registered: weakref.WeakValueDictionary[int, _Region] = weakref.WeakValueDictionary()


@contextlib.contextmanager
def pinning(device: int | None) -> Iterator[None]:
    """Register the regions of this thread's replies through a CUDA device, unless that is None."""
    token = _pinning.set(device)
    try:
        yield
    finally:
        _pinning.reset(token)


def reclaim_pinned() -> None:
    """Let registered regions be used again, if several batches have been dropped.

    Call it between a trainer's steps, on its thread. A wait on another thread would break a CUDA
    graph that the trainer is capturing.
    """
    # List them first: the wait covers only the copies that were queued before it.
    held = [(region, region.loan) for region in process.alive(_registered)]
    held = [(region, loan) for region, loan in held if region.awaits_devices(loan)]
    if len(held) >= _WAIT_EVERY:
        cuda.wait_for_devices()
        for region, loan in held:
            region.waited_for = loan


class Descriptor:
    """Owns an open file descriptor."""

    def __init__(self, number: int) -> None:
        self.number = number
        process.when_collected(self, os.close, number)


class _Region(mmap.mmap):
    """A mapping. Every array of a reply is a view of one loan, and so keeps that alive."""

    descriptor: Descriptor
    loan: weakref.ref[NDArray] | None = None
    private = False
    registration: cuda.Registration | None = None
    waited_for: weakref.ref[NDArray] | None = None  # a loan that no device reads any more

    def awaits_devices(self, loan: weakref.ref[NDArray] | None) -> bool:
        """Report whether a loan has ended, but a device may still be copying from it."""
        if self.registration is None or not self.registration.size:
            return False
        return loan is not None and loan() is None and loan is not self.waited_for

    def register(self, address: int, size: int, device: int | None) -> None:
        """Once it is registered it must cover every reply: CUDA cannot copy what is half pinned."""
        if self.registration is None and device is not None:
            self.registration = cuda.Registration(address, len(self), device)
            # The mapping's own callbacks run after it is unmapped, but its attributes go before.
            process.when_collected(self.descriptor, self.registration.end)
            _registered[id(self)] = self
        if self.registration is not None:
            self.registration.cover(size, self)

    def at_exit(self) -> None:
        if self.registration is not None:
            self.registration.end()

    def before_fork(self) -> None:
        """Keep this process's writes from the other side of a fork, and that one's from it."""
        if self.registration is not None:  # a device would go on reading the pages that were there
            self.registration.end()
        if self.private or (lent := self.loan) is None or (loan := lent()) is None:
            return
        self.private = True
        access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | _MAP_FIXED
        flags |= getattr(mmap, "MAP_NORESERVE", 0x4000 if hasattr(os, "memfd_create") else 0)
        start = loan.ctypes.data
        if _mmap(start, len(self), access, flags, self.descriptor.number, 0) != start:
            raise OSError(ctypes.get_errno(), "cannot keep a batch apart from a forked process")


class Regions:
    """Those of one connection, by their numbers."""

    def __init__(self) -> None:
        self._mapped: dict[int, _Region] = {}

    def add(self, number: int, descriptor: Descriptor) -> None:
        region = _Region(descriptor.number, 0)
        region.descriptor, self._mapped[number] = descriptor, region
        process.watch(region)

    def lend(self, number: int, message: memoryview) -> NDArray:
        """Return the memory of the arrays that a message describes."""
        with process.fork_lock:  # or a fork could meet a region half lent
            region = self._mapped[number]
            loan = np.frombuffer(region, np.uint8)
            region.loan = weakref.ref(loan)
            device = _pinning.get()
            if device is not None or (region.registration and region.registration.size):
                region.register(loan.ctypes.data, extent(message), device)
            return loan

    def give_back(self, options: dict[str, object]) -> None:
        """Tell a request which regions are free again, and which never will be."""
        if not self._mapped:
            return
        release, forget, waiting = [], [], 0
        for number, region in list(self._mapped.items()):
            # In this order it needs no lock: once the loan has ended, no fork makes it private.
            ended = region.loan is not None and region.loan() is None
            awaits = ended and region.awaits_devices(region.loan)
            waiting += awaits
            # If no loader reclaims them, they must not take all of the connection's regions.
            if region.private or (awaits and waiting > 2 * _WAIT_EVERY):
                forget.append(number)
                del self._mapped[number]
            elif ended and not awaits:
                release.append(number)
                region.loan = None
        if release or forget:
            options.update(release=release, forget=forget)

    def clear(self) -> None:
        """Let go of them. One that is lent stays mapped until its last array has gone."""
        self._mapped = {}
