"""Following the weights that a learner publishes."""

from __future__ import annotations

import math
import time

from ._arrays import Array
from ._errors import InvalidError, NotFoundError
from ._outputs import TensorSink
from ._scope import Handle, Object

_LONGEST_CALL = 60.0  # seconds


class Subscription(Object):
    """Gives the newest publication of a group, whole and once. It skips those in between.

    `number` is that of the tensors that it gave last, or None before the first.
    """

    def __init__(self, parent: Handle, name: str) -> None:
        super().__init__(parent, name)
        self.number: int | None = None
        # Numbers may repeat when a learner resumes, so what is new is told by the file's version.
        self._version = 0

    def poll(self) -> dict[str, Array] | None:
        """Return the newest tensors, or None at once if there are no new ones."""
        return self._receive(0)

    def wait(self, timeout: float | None = None) -> dict[str, Array]:
        """Return the newest tensors as soon as there are new ones, or raise TimeoutError."""
        if timeout is not None and not timeout >= 0:
            raise InvalidError(f"timeout is {timeout}; it must be at least 0")
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            left = max(deadline - time.monotonic(), 0)
            if (tensors := self._receive(min(left, _LONGEST_CALL))) is not None:
                return tensors
            if time.monotonic() >= deadline:
                raise TimeoutError(f"nothing new was published as {self.name!r} in {timeout} s")

    def _receive(self, timeout: float) -> dict[str, Array] | None:
        news = self._ask("watch", name=self.name, since=self._version, timeout=timeout)
        if "changed" not in news:
            return None
        sink = TensorSink()
        try:
            reply = self._stream("tensor/export", sink, name=self.name, format="safetensors")
        except NotFoundError:  # it has been removed meanwhile
            return None
        if "number" not in reply:
            raise InvalidError(f"{self.name!r} was not stored by publish, so it has no number")
        tensors = sink.arrays(self._convert)
        self.number, self._version = reply["number"], reply["version"]
        return tensors
