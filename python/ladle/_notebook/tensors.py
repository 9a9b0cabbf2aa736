"""The views of a tensor and of a group."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .handles import Parts, stored
from .markup import Content, Rows, code, count, note, table
from .values import brief, byte_size

if TYPE_CHECKING:
    from .._tensor import Group, Tensor

_ROWS, _COLUMNS = 6, 8


@stored
def tensor_view(tensor: Tensor) -> Parts:
    about = tensor.describe()
    shape = about.get("shape", [])
    facts = [
        f"member {tensor._key!r}" if tensor._key else None,
        f"{about['dtype']} {shape}",
        byte_size(about["bytes"]),
        "keyed" if about.get("keyed") else None,
    ]
    return facts, None if 0 in shape else _corner(tensor, shape)


def _corner(tensor: Tensor, shape: list[int]) -> Content:
    """Show the start of the first and the last dimension, at index 0 of those between."""
    ends = [_ROWS, *[1] * (len(shape) - 2), _COLUMNS][: len(shape)]
    ranges = [{"end": end} for end in ends] or None
    reply = tensor._read("tensor/show", name=tensor.name, key=tensor._key, slice=ranges)
    if not shape:
        return note(code(brief(reply["values"].item())))
    values = reply["values"].reshape(len(reply["values"]), -1).tolist()
    keys = reply.get("keys") or []
    columns = [str(i) for i in range(len(values[0]))] if len(shape) > 1 else ["value"]
    rows: Rows = [
        [str(i), *map(code, keys[i : i + 1]), *map(brief, row)] for i, row in enumerate(values)
    ]
    head = ["row", *["key"] * bool(keys), *columns]
    corner = table(head, rows, right="r" + "l" * bool(keys) + "r" * len(columns))
    if len(shape) < 3 and all(size <= end for size, end in zip(shape, ends, strict=True)):
        return corner
    index = (
        "0" if end == 1 else f":{end}" if size > end else ":"
        for size, end in zip(shape, ends, strict=True)
    )
    return [corner, note("This is ", code(f"[{', '.join(index)}]"), ".")]


@stored
def group_view(group: Group) -> Parts:
    about = group.describe()
    members = about["tensors"]
    rows: Rows = (
        [code(one["name"]), f"{one['dtype']} {one.get('shape', [])}", byte_size(one["bytes"])]
        for one in members
    )
    number = f"publication {about['number']}" if "number" in about else None
    facts = [count(len(members), "tensor"), byte_size(about["bytes"]), number]
    return facts, table(["name", "dtype and shape", "size"], rows, len(members), "llr")
