"""What a replay buffer gives back."""

from __future__ import annotations

import itertools
import operator
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import fields as fields_of
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from . import _notebook
from ._arrays import Array, is_torch, raw
from ._errors import InvalidError
from ._graph_sample import shape_of
from ._scope import version_of

if TYPE_CHECKING:
    from ._rollouts import RolloutLayout

_LONG = 256  # from this length on, rows are padded more quickly one by one than through a mask


class Ragged(Sequence[Array]):
    """Rows of different lengths. Row i is `values[offsets[i]:offsets[i + 1]]`."""

    __slots__ = ("offsets", "values")

    def __init__(self, values: Array, offsets: Array) -> None:
        self.values, self.offsets = values, offsets

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, index: int) -> Array: ...
    @overload
    def __getitem__(self, index: slice) -> Ragged: ...
    def __getitem__(self, index: Any) -> Any:
        """Return one row as a view, or for a slice, a list or a mask a copy of those rows."""
        offsets = np.asarray(self.offsets)
        if not isinstance(index, slice) and np.ndim(index) == 0:
            i = range(len(self))[operator.index(index)]
            return self.values[offsets[i] : offsets[i + 1]]
        if not isinstance(index, slice):
            index = np.asarray(index) if len(index) else slice(0)
        starts, lengths = offsets[:-1][index], np.diff(offsets)[index]
        ends = np.concatenate([[0], lengths.cumsum()])
        picked = np.repeat(starts - ends[:-1], lengths) + np.arange(ends[-1])
        return Ragged(self.values[self._like(picked)], self._like(ends))

    def padded(
        self, fill: float = 0, *, side: str = "right", length: int | None = None
    ) -> tuple[Array, Array]:
        """Return an array with a row for each, and a bool mask of the values that are real.

        The rows are as long as the longest, or as `length`. `side` is where the padding goes.
        """
        lengths = np.asarray(self.lengths)
        longest = int(lengths.max(initial=0))
        width = longest if length is None else operator.index(length)
        if side not in ("left", "right"):
            raise InvalidError(f'side must be "left" or "right", not {side!r}')
        if width < longest:
            raise InvalidError(f"a row has the length {longest}, which does not fit in {width}")
        shape = (len(self), width, *self.values.shape[1:])
        if is_torch(self.values):
            out = self.values.new_full(shape, fill)
        elif fill == 0:
            out = np.zeros(shape, self.values.dtype)
        else:
            out = np.full(shape, np.array(fill, self.values.dtype))

        # Each row of the mask is a window on one run of True and one of False.
        run = np.empty(2 * width, bool)
        run[:width], run[width:] = side == "right", side == "left"
        windows = np.ndarray((width + 1, width), bool, run, strides=(1, 1))
        mask = windows[width - lengths if side == "right" else lengths]
        if longest < _LONG or is_torch(out):
            out[self._like(mask)] = self.values
            return out, self._like(mask)

        size = out.strides[1]
        target, source = raw(out, out.dtype), raw(self.values, out.dtype)
        firsts = np.arange(len(self)) * width + (0 if side == "right" else width - lengths)
        bounds = itertools.pairwise((self.offsets * size).tolist())
        for first, (start, end) in zip((firsts * size).tolist(), bounds, strict=True):
            target[first : first + end - start] = source[start:end]
        return out, mask

    def _like(self, array: Array) -> Array:
        return sys.modules["torch"].from_numpy(array) if is_torch(self.values) else array

    def __repr__(self) -> str:
        return f"Ragged({len(self)} rows, {len(self.values)} values of {self.values.dtype})"


@dataclass(slots=True, eq=False, repr=False)
class ReplayBatch(Mapping[str, Array]):
    """Each field's rows by its name. `version` is None if the draw saw unflushed writes.

    A field of any length is a Ragged, and text is a list.
    """

    fields: dict[str, Array]
    ids: Array
    weight: Array
    probability: Array
    seed: int
    version: int | None
    # For n steps. The target is reward + discount * value(next_obs).
    steps: Array = None
    discount: Array = None
    # For sequences, the id of every step.
    step_ids: Array = None
    # For a draw with a goal, the goal's fields.
    goal: dict[str, Array] | None = None
    # With `step_rewards`, each of the n steps' own reward, and zeros after an item's last.
    step_rewards: Array = None
    # From `get`, in the place of the weights and the probabilities.
    priority: Array = None
    # From `get`, which rows have each field that is filled in later.
    filled: dict[str, Array] | None = None

    def __getitem__(self, name: str) -> Array:
        return self.fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)

    def _repr_html_(self) -> str:
        return _notebook.batch_view(self)

    def __repr__(self) -> str:
        values = ((field.name, getattr(self, field.name)) for field in fields_of(self))
        return f"ReplayBatch({', '.join(f'{k}={shape_of(v)}' for k, v in values if v is not None)})"


_OPTIONAL = frozenset(["steps", "discount", "goal", "step_rewards", "priority", "filled"])


def batch_of(
    reply: dict[str, Any], rollouts: RolloutLayout | None, length: int | None = None
) -> ReplayBatch:
    fields = reply.get("fields", {})
    if rollouts:
        fields = dict(fields)  # a loader may use the reply again
        for name, offsets in reply.get("offsets", {}).items():
            fields[name] = Ragged(fields[name], offsets)
        fields |= reply.get("texts", {})
        fields = {name: fields[name] for name in rollouts.names if name in fields}
    weights = reply.get("weight"), reply.get("probability")
    batch = ReplayBatch(fields, reply["ids"], *weights, reply["seed"], version_of(reply))
    for key in _OPTIONAL.intersection(reply):
        setattr(batch, key, reply[key])
    if length:
        batch.step_ids = reply["step_ids"].reshape(-1, length)
    return batch
