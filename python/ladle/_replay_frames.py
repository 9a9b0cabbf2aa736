"""Cutting images into frames, so that a request has each frame once.

A step of Atari has eight frames, of which one is new. The service stores frames by their content
whatever it is sent, so a repeat that is missed here costs only time.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ._arrays import NDArray

_MIN_FRAME_BYTES = 1024  # below this, looking for repeats takes longer than sending them
_MAX_ENVIRONMENTS = 256  # whose last images are remembered

# An image is the tuple of its frames. A repeat of it is the same tuple, and an image that has moved
# on by a frame has the same `bytes` for all but its last.
Image: TypeAlias = tuple[bytes, ...]
# An image, its bytes, and its bytes as they lay in memory if it was transposed.
_Seen: TypeAlias = tuple[Image, bytes, bytes | None]


def is_image(dtype: str, shape: tuple[int, ...]) -> bool:
    return dtype == "uint8" and len(shape) >= 2 and math.prod(shape) >= _MIN_FRAME_BYTES


class Cutter:
    """Cuts the images of all the fields that have one shape.

    An image is compared with the last few in the same row of an add, which are those of its
    environment, and with those of the row before, which are its last step's if the rows are steps.
    """

    def __init__(self, shape: tuple[int, ...], fields: int) -> None:
        self._shape, self._fields = shape, fields
        size = math.prod(shape)
        self._frame_bytes = size // shape[0] if size // shape[0] >= _MIN_FRAME_BYTES else size
        self._first_to_last = (*range(1, len(shape)), 0)
        # By row, the newest first. Threads share it, so its values are replaced and never changed.
        self._recent: dict[int, tuple[_Seen, ...]] = {}
        self.new_bytes = 0  # counts the frames that were not repeats

    def cut(self, value: NDArray, row: int = 0) -> Image:
        """Return a copy of one value. It may have a first dimension of one."""
        if row:
            row = min(row, _MAX_ENVIRONMENTS)
            recent = self._recent.get(row, ())
            candidates = recent + self._recent.get(row - 1, ())
        else:
            recent = candidates = self._recent.get(0, ())

        # SB3 transposes its images. Such a one is ten times as quick to copy as it lies.
        lying = None
        if not value.flags.c_contiguous:
            moved = value.reshape(self._shape).transpose(self._first_to_last)
            if moved.flags.c_contiguous:
                lying = moved.tobytes()
                for image, _, other in candidates:
                    if other == lying:
                        return image

        data, size = value.tobytes(), self._frame_bytes
        for image, other, _ in candidates:
            if other == data:
                return image
            if len(image) > 1 and data.startswith(memoryview(other)[size:]):
                image = (*image[1:], data[-size:])
                self.new_bytes += size
                break
        else:
            image = tuple(data[start : start + size] for start in range(0, len(data), size))
            self.new_bytes += len(data)
        self._recent[row] = ((image, data, lying), *recent[: self._fields - 1])
        return image


def lay_out(fields: Mapping[str, Iterable[Image]]) -> dict[str, Any]:
    """Return the `frames` and the `starts` of a request, for the images of some fields.

    The frames of one episode lie end to end in a run, so its images overlap.
    """
    runs: list[list[bytes]] = []
    run_ending: dict[int, int] = {}  # by the id of its last frame
    places: dict[int, tuple[int, int]] = {}  # by an image's id: its run, and the bytes before it
    images = list(itertools.chain.from_iterable(zip(*fields.values(), strict=True)))
    for image in images:
        if id(image) in places:
            continue
        run = run_ending.pop(id(image[-2]), None) if len(image) > 1 else None
        if run is None:
            run = len(runs)
            runs.append(list(image))
        else:
            runs[run].append(image[-1])
        run_ending[id(image[-1])] = run
        places[id(image)] = run, (len(runs[run]) - len(image)) * len(image[0])

    run_starts = [0, *itertools.accumulate(len(frames) * len(frames[0]) for frames in runs)]
    start_of = {key: run_starts[run] + before for key, (run, before) in places.items()}
    starts = np.array([start_of[id(image)] for image in images], np.int64)
    return {
        "frames": np.frombuffer(b"".join(itertools.chain.from_iterable(runs)), np.uint8),
        "starts": {name: starts[i :: len(fields)] for i, name in enumerate(fields)},
    }
