"""Shared memory that holds large replies, and when the service may use it again."""

from __future__ import annotations

import ctypes
import mmap
import os
import weakref

import numpy as np

from .._arrays import NDArray
from . import process

_MAP_FIXED = 0x10  # on Linux and macOS
_mmap = ctypes.CDLL(None, use_errno=True).mmap
_mmap.restype = ctypes.c_void_p
_mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]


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

    def before_fork(self) -> None:
        """Keep this process's writes from the other side of a fork, and that one's from it."""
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

    def lend(self, number: int) -> NDArray:
        with process.fork_lock:  # or a fork could meet a region half lent
            region = self._mapped[number]
            loan = np.frombuffer(region, np.uint8)
            region.loan = weakref.ref(loan)
            return loan

    def give_back(self, options: dict[str, object]) -> None:
        """Tell a request which regions are free again, and which never will be."""
        if not self._mapped:
            return
        release, forget = [], []
        for number, region in list(self._mapped.items()):
            # In this order it needs no lock: once the loan has ended, no fork makes it private.
            ended = region.loan is not None and region.loan() is None
            if region.private:
                forget.append(number)
                del self._mapped[number]
            elif ended:
                release.append(number)
                region.loan = None
        if release or forget:
            options.update(release=release, forget=forget)

    def clear(self) -> None:
        """Let go of them. One that is lent stays mapped until its last array has gone."""
        self._mapped = {}
