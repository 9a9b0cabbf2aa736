"""The TensorFrame that stored data gives, which reads its rows only when they are asked for."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Callable
from typing import Any

import torch
from torch_geometric.typing import TensorFrame

from .._arrays import given
from ._frames import Frame, blocks_of, library


class StoredFrame(TensorFrame):
    """Its names and sizes read nothing, and indexing reads only those rows.

    A model takes `col_names_dict` from each table of the data, which may be larger than memory.
    `feat_dict` and `y` read the whole table.
    """

    def __init__(self, frame: Frame, rows: int, read: Callable[[Any], Any], device: Any) -> None:
        """`read` makes a plain TensorFrame of some rows, or of all if it is given None."""
        self._frame, self._read, self._device = frame, read, device
        self._num_rows, self.col_names_dict = rows, frame.names()
        self._col_to_stype_idx = {
            name: (stype, i)
            for stype, names in self.col_names_dict.items()
            for i, name in enumerate(names)
        }
        self._whole: Any = None  # as it was read, which also keeps its tensors' ids in use
        self._writes: list[tuple[int, int]] = []
        self._checksums: list[int] = []
        self._written = False

    def __getattr__(self, name: str) -> Any:
        if name == "y" and not self._frame.has_target:
            return None
        if name not in ("feat_dict", "y"):
            raise AttributeError(f"a TensorFrame has no attribute {name!r}")
        with torch.inference_mode(False):
            self._whole = whole = self._read(None)
        self._writes, self._checksums = _writes(whole), _checksums(whole)
        features = {k: dict(v) if isinstance(v, dict) else v for k, v in whole.feat_dict.items()}
        self.__dict__.setdefault("feat_dict", features)
        self.__dict__.setdefault("y", whole.y)
        return vars(self)[name]

    def _is_unread(self) -> bool:
        return not vars(self).keys() & {"feat_dict", "y"}

    def _is_changed(self, *, thorough: bool = False) -> bool:
        """Report a change in place. A thorough look also finds writes that torch does not count."""
        renamed = self.col_names_dict != self._frame.names()
        if self._is_unread() or renamed:
            return bool(renamed)
        self._written |= _writes(self) != self._writes
        self._written |= thorough and _checksums(self) != self._checksums
        return self._written

    @property
    def stypes(self) -> list[Any]:
        return [stype for stype in library().stype if stype in self.col_names_dict]

    @property
    def is_empty(self) -> bool:
        return not self.col_names_dict

    @property
    def device(self) -> Any:
        if self._is_unread() and not self.is_empty:
            return self._device or torch.device("cpu")
        return super().device

    def __getitem__(self, index: Any) -> Any:
        if not self._is_unread() or self._is_changed():
            return copy.copy(self)[index]
        if isinstance(index, slice):
            return self._read(torch.tensor(range(len(self))[index], dtype=torch.long))
        rows = torch.as_tensor(index).cpu().reshape(-1)
        if rows.dtype == torch.bool:
            return self._read(torch.arange(len(self))[rows])
        if len(rows) and not -len(self) <= rows.min() <= rows.max() < len(self):
            raise IndexError(f"the index is out of range for {len(self)} rows")
        return self._read(rows.long() % max(len(self), 1))

    def __copy__(self) -> Any:
        make, arguments = self.__reduce__()
        return make(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy and pickle it as PyTorch Frame's own class."""
        rows = len(self) if self.is_empty else None
        return TensorFrame, (dict(self.feat_dict), dict(self.col_names_dict), self.y, rows)


def _tensors(frame: Any) -> list[Any]:
    values = [value for _, _, value in blocks_of(frame)]
    return [t for v in values for t in ([v] if torch.is_tensor(v) else [v.values, v.offset])]


def _writes(frame: Any) -> list[tuple[int, int]]:
    return [(id(one), 0 if one.is_inference() else one._version) for one in _tensors(frame)]


def _checksums(frame: Any) -> list[int]:
    return [zlib.crc32(given(one, "a frame").whole()) for one in _tensors(frame) if one.is_cpu]
