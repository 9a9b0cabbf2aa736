"""A buffer's fields as SB3's arrays, of which only what is indexed is read."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .._arrays import NDArray

if TYPE_CHECKING:
    from ._buffer import ReplayBuffer

_READ_BYTES = 16 << 20


class View(NDArrayOperatorsMixin):
    """A read-only array of shape [buffer_size, n_envs, ...], with zeros where no step is yet.

    It is true where any of its fields is, if it has several.
    """

    def __init__(
        self, buffer: ReplayBuffer, fields: list[str], dtype: Any, shape: tuple[int, ...] = ()
    ) -> None:
        self._buffer, self._fields = buffer, fields
        self.dtype = np.dtype(dtype)
        self.shape = (buffer.buffer_size, buffer.n_envs, *shape)
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return int(self.shape[0])

    def __repr__(self) -> str:
        return f"<read-only {self.dtype} array of shape {self.shape}, in a Ladle file>"

    def __getitem__(self, key: Any) -> Any:
        first, *rest = key if isinstance(key, tuple) and key else (key,)
        if isinstance(first, slice):
            return self._read(np.arange(*first.indices(len(self))))[:, *rest]
        index = np.asarray(first)
        if index.dtype == bool and index.ndim and index.shape == self.shape[: index.ndim]:
            return self[*index.nonzero(), *rest]
        if index.dtype.kind not in "iu":
            return np.asarray(self)[key]
        if ((index < -len(self)) | (index >= len(self))).any():
            raise IndexError(f"index {first} is out of bounds for {len(self)} positions")
        positions, places = np.unique(index % len(self), return_inverse=True)
        return _read_only(self._read(positions)[places.reshape(index.shape), *rest])

    def __setitem__(self, key: Any, value: Any) -> None:
        raise ValueError("the arrays of a Ladle buffer are read-only")

    def __iter__(self) -> Iterator[NDArray]:
        for start in range(0, len(self), self._steps_per_read):
            yield from self[start : start + self._steps_per_read]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.array(self[:], dtype) if copy else np.asarray(self[:], dtype)

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, View) for out in options.get("out", ())):
            raise ValueError("the arrays of a Ladle buffer are read-only")
        arrays = [one[:] if isinstance(one, View) else one for one in inputs]
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        """Read it all for the rest of an array's methods, such as `mean` and `reshape`."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self[:], name)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self[:],)

    @property
    def _steps_per_read(self) -> int:
        return int(_READ_BYTES * len(self) // max(self.nbytes, 1) + 1)

    def _read(self, positions: NDArray) -> NDArray:
        """Return all the environments' steps at some positions."""
        buffer, envs = self._buffer, np.arange(self.shape[1])
        steps = np.zeros((len(positions), *self.shape[1:]), self.dtype)
        index, held = buffer._index_of(positions)
        places = np.flatnonzero(held)
        for start in range(0, len(places), self._steps_per_read):
            some = places[start : start + self._steps_per_read]
            batch = buffer.replay.get(index=(index[some, None] + envs).ravel(), fields=self._fields)
            values = batch[self._fields[0]]
            for field in self._fields[1:]:
                values = values | batch[field]
            steps[some] = values.reshape(len(some), *self.shape[1:])
        steps.flags.writeable = False
        return steps


class Dones(View):
    def __setitem__(self, key: Any, value: Any) -> None:
        """With `optimize_memory_usage`, SB3 marks the last step done when it resets its envs."""
        last = (self._buffer.pos - 1) % len(self)
        if value is not True or not isinstance(key, int) or key != last:
            super().__setitem__(key, value)
        self._buffer._new_episodes = True


def _read_only(result: Any) -> Any:
    if isinstance(result, np.ndarray):
        result.flags.writeable = False
    return result
