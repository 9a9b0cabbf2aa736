"""Short text for values and arrays, whose cost does not grow with them."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from .markup import clip

_SHOWN = 6  # items of a list, a dict or an array


def brief(value: Any, depth: int = 0) -> str:
    """Spell a value as Python does, with floats rounded and anything long cut short."""
    if isinstance(value, float):
        text = f"{value:.6g}"
        return text + ".0" if text.lstrip("-").isdigit() else text
    if isinstance(value, str | bytes):
        return repr(value[:60]) + "…" * (len(value) > 60)
    if not isinstance(value, dict | list):
        return clip(repr(value))
    first = [*itertools.islice(value, _SHOWN if depth < 2 else 0)]
    if isinstance(value, dict):
        items = [f"{brief(key)}: {brief(value[key], depth + 1)}" for key in first]
    else:
        items = [brief(item, depth + 1) for item in first]
    inner = ", ".join(items + ["…"] * (len(value) > len(first)))
    return f"{{{inner}}}" if isinstance(value, dict) else f"[{inner}]"


def first_values(array: Any) -> str:
    """Spell the first values of a NumPy array or a torch tensor, in row-major order."""
    shape = tuple(array.shape)
    size = math.prod(shape)
    places = (tuple(map(int, np.unravel_index(i, shape))) for i in range(min(size, _SHOWN)))
    return ", ".join([brief(array[place].item()) for place in places] + ["…"] * (size > _SHOWN))


def dtype_and_shape(array: Any) -> str:
    return f"{str(array.dtype).removeprefix('torch.')} {list(array.shape)}"


def byte_size(size: int) -> str:
    power = min((size.bit_length() - 1) // 10, 5)
    return f"{size / 1024**power:.1f} {'KMGTP'[power - 1]}iB" if power > 0 else f"{size} B"
