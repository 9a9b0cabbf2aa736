"""PyTorch Frame's TensorFrame as tensors that have a row for each node or edge.

PyTorch Frame is imported only once there is a frame to make.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import torch

from .._arrays import Given, given
from .._errors import InvalidError
from .._tensor import Tensor

if TYPE_CHECKING:
    from ._reading import Reading

# A block is what a frame has for one stype, for one key of tokenized text, or as its target.
DENSE, NESTED, EMBEDDING = "dense", "nested", "embedding"
_TARGET = "y"

_PLACES_A_CALL = 1 << 22


def library() -> Any:
    """Import PyTorch Frame."""
    try:
        import torch_frame
    except ModuleNotFoundError as cause:
        raise ImportError("the data has TensorFrames; pip install pytorch-frame") from cause
    return torch_frame


class Frame(ABC):
    """Says which tensors hold a TensorFrame, and makes one of their rows."""

    columns: dict[str, list[str]]  # by the name of their stype
    by_row: list[str]  # the tensors that have a row for each node or edge
    tensors: list[str]  # those, and the ones that they point into
    has_target = False

    @abstractmethod
    def build(self, reading: Reading, gathered: Mapping[str, Any], count: int) -> Any:
        """Make a TensorFrame of `count` rows of each tensor in `by_row`."""

    def check(self, reading: Reading) -> None:
        """Refuse a version from which the frame cannot be made."""
        return None

    def names(self) -> dict[Any, list[str]]:
        """Return a new `col_names_dict`."""
        stype = library().stype
        return {stype(kind): [*names] for kind, names in self.columns.items()}


def cells_of(values: Tensor, ranges: Any) -> tuple[Any, Any]:
    """Read the values between each start and end, and return them with each cell's offset."""
    starts, ends = ranges.reshape(-1, 2).unbind(1)
    counts = ends - starts
    offsets = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
    if not (total := int(offsets[-1])):
        return values[:0], offsets
    if starts[1:].equal(ends[:-1]):
        return values[int(starts[0]) : int(ends[-1])], offsets
    places = (starts - offsets[:-1]).repeat_interleave(counts, output_size=total)
    places += torch.arange(total)
    parts = [values[some] for some in places.split(_PLACES_A_CALL)]
    return parts[0] if len(parts) == 1 else torch.cat(parts), offsets


def nested(shape: Any, values: Any, offsets: Any) -> Any:
    return library().data.MultiNestedTensor(shape[0], shape[1], values, offsets)


def embedding(values: Any, dims: list[int]) -> Any:
    offsets = torch.tensor([0, *dims]).cumsum(0)
    return library().data.MultiEmbeddingTensor(len(values), len(dims), values, offsets)


def blocks_of(frame: Any) -> Iterator[tuple[str, str, Any]]:
    """Yield the stype, any key and the value of each block."""
    for stype, value in frame.feat_dict.items():
        for key, one in value.items() if isinstance(value, dict) else [("", value)]:
            yield stype.value, key, one
    if frame.y is not None:
        yield _TARGET, "", frame.y


def _describe(stype: str, key: str, value: Any) -> dict[str, Any]:
    block: dict[str, Any] = {"stype": stype, "key": key, "form": DENSE}
    if isinstance(value, library().data.MultiEmbeddingTensor):
        return block | {"form": EMBEDDING, "dims": value.offset.diff().tolist()}
    return block if torch.is_tensor(value) else block | {"form": NESTED}


class GivenFrame(Frame):
    """A frame that `put_data` has stored, which comes back bit for bit."""

    def __init__(self, prefix: str, record: Mapping[str, Any]) -> None:
        self.record = record
        self.columns = dict(record["columns"])
        self._blocks = {
            "/".join(filter(None, [prefix, block["stype"], block["key"]])): block
            for block in record["blocks"]
        }
        self.by_row = [*self._blocks]
        ragged = [name for name, block in self._blocks.items() if block["form"] == NESTED]
        self.tensors = self.by_row + [f"{name}_values" for name in ragged]
        self.has_target = any(block["stype"] == _TARGET for block in record["blocks"])

    @classmethod
    def of(cls, prefix: str, frame: Any) -> GivenFrame:
        columns = [[stype.value, [*names]] for stype, names in frame.col_names_dict.items()]
        blocks = [_describe(*block) for block in blocks_of(frame)]
        return cls(prefix, {"columns": columns, "blocks": blocks, "rows": len(frame)})

    def check_fits(self, frame: Any, what: str) -> None:
        """Refuse new rows that do not have this frame's columns."""
        if not isinstance(frame, library().TensorFrame):
            raise InvalidError(f"{what} must be a TensorFrame, not a {type(frame).__name__}")
        other = GivenFrame.of("", frame)
        if other.columns != self.columns:
            raise InvalidError(f"{what} has the columns {self.columns}, not {other.columns}")
        own, new = (sorted(map(_summary, one.record["blocks"])) for one in (self, other))
        if own != new:
            raise InvalidError(f"{what} has {', '.join(own)}, but the new rows {', '.join(new)}")

    def arrays(self, frame: Any, what: str, stored: Mapping[str, int]) -> dict[str, Given]:
        """Return the tensors that hold a frame, given how many rows each has already."""
        values = {(stype, key): value for stype, key, value in blocks_of(frame)}
        arrays = {}
        for name, block in self._blocks.items():
            value = values[block["stype"], block["key"]]
            if block["form"] == DENSE:
                arrays[name] = value
            elif block["form"] == EMBEDDING:
                arrays[name] = value.values.reshape(len(value), sum(block["dims"]))
            else:
                offsets = value.offset.long() + stored.get(f"{name}_values", 0)
                ranges = torch.stack([offsets[:-1], offsets[1:]], 1)
                arrays[name] = ranges.view(value.num_rows, value.num_cols, 2)
                arrays[f"{name}_values"] = value.values
        return {name: given(array, what) for name, array in arrays.items()}

    def build(self, reading: Reading, gathered: Mapping[str, Any], count: int) -> Any:
        features: dict[str, Any] = {}
        for name, block in self._blocks.items():
            value = gathered[name]
            if block["form"] == EMBEDDING:
                value = embedding(value, block["dims"])
            elif block["form"] == NESTED:
                cells = cells_of(Tensor(reading.graph, f"{name}_values"), value)
                value = nested(value.shape, *cells)
            if block["key"]:
                features.setdefault(block["stype"], {})[block["key"]] = value
            else:
                features[block["stype"]] = value
        target, frames = features.pop(_TARGET, None), library()
        by_stype = {frames.stype(kind): value for kind, value in features.items()}
        return frames.TensorFrame(by_stype, self.names(), target, None if features else count)


def _summary(block: Mapping[str, Any]) -> str:
    return " ".join(str(part) for part in (block["stype"], block["key"], block.get("dims")) if part)
