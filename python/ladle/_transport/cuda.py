"""Registering shared regions with CUDA, so that a batch is pinned where it arrives.

PyTorch asks CUDA whether a tensor is pinned, so `pin_memory` then copies nothing. But PyTorch
tracks `non_blocking` copies only from memory that it has allocated. Only a wait for whole devices
shows that such a copy, on whatever stream, has stopped reading a region.
"""

from __future__ import annotations

import contextlib
import os
import threading

_PORTABLE = 1  # cudaHostRegisterPortable: the memory is pinned for every device
_STEP = 2 << 20


def wait_for_devices() -> None:
    """Wait for all that has been queued, on each device that this process has used."""
    import torch

    for device in range(torch.cuda.device_count()):
        if torch._C._cuda_hasPrimaryContext(device):
            torch.cuda.synchronize(device)


class Registration:
    """The start of one mapping. All of it would take as much memory as the largest reply."""

    def __init__(self, address: int, limit: int, device: int) -> None:
        self._address, self._limit, self._device = address, limit, device
        self._process = os.getpid()
        self._refused = False
        self.size = 0

    def cover(self, size: int, mapping: object) -> None:
        """Register at least so many bytes, or else none. No device may be reading them."""
        if size <= self.size or self._refused:
            return
        # CUDA keeps a thread's last error, and PyTorch would raise that at its next kernel. So a
        # thread of its own takes the risk. It keeps the mapping alive, even after a Ctrl-C.
        thread = threading.Thread(target=self._grow, args=(size, mapping), name="ladle-pin")
        try:
            thread.start()
        except RuntimeError:  # the interpreter is shutting down, or has too many threads
            self._unregister()
            return
        thread.join()

    def _grow(self, size: int, _mapping: object) -> None:
        import torch

        size = min((size + size // 4 + _STEP - 1) // _STEP * _STEP, self._limit)  # batches vary
        self._refused = True
        torch.cuda.set_device(self._device)  # or it would make a context on the first
        self._unregister()
        if not int(torch.cuda.cudart().cudaHostRegister(self._address, size, _PORTABLE)):
            self.size, self._refused = size, False

    def _unregister(self) -> None:
        import torch

        if self.size:
            self.size = 0
            torch.cuda.cudart().cudaHostUnregister(self._address)

    def end(self) -> None:
        """Unregister it once no device reads it. A forked child cannot use CUDA."""
        if self.size and self._process == os.getpid():
            with contextlib.suppress(RuntimeError):  # a device that has failed reads nothing
                wait_for_devices()
            self._unregister()
