"""Files and large arrays, which are streamed beside a request."""

from __future__ import annotations

import errno
import io
import itertools
import json
import os
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeAlias, TypeGuard, cast

import numpy as np

from . import _open_files, _urls
from ._arrays import Given, NDArray, chunks
from ._transfers import Transfers

PathLike: TypeAlias = str | os.PathLike[str]
File: TypeAlias = PathLike | _open_files.OpenFile  # a str may be a URL
Chunks: TypeAlias = Iterable[bytes | memoryview]

# Larger arrays are streamed, which the service pays for with a temporary file.
INLINE_BYTES = 32 << 20


@dataclass
class Part:
    """An input. Its name is for messages, and its ending tells the format."""

    name: str
    read: Callable[[], Chunks]
    repeatable: bool = True  # whether it can be read a second time
    started: bool = False
    partitions: Sequence[
        Mapping[str, Any]
    ] = ()  # columns with one value, as `ladle files` has them


def is_path(value: object) -> TypeGuard[PathLike]:
    return isinstance(value, str | os.PathLike)


def is_file(value: object) -> TypeGuard[File]:
    """Report a path, a URL or an open file."""
    return is_path(value) or _open_files.is_open_file(value)


def of_file(given: File) -> Part:
    return of_path(given) if is_path(given) else _of_open_file(given)


def content_of(given: File) -> bytes:
    """Read a small file, and leave an open one where it was if that is possible."""
    start = _open_files.position_of(given)
    content = b"".join(of_file(given).read())
    if start is not None:
        cast(IO[bytes], given).seek(start)
    return content


def _of_open_file(file: Any) -> Part:
    """Read from where the file is to its end, and leave it open."""
    name, start = _open_files.name_of(file), _open_files.position_of(file)

    def read() -> Iterator[bytes]:
        if start is not None and file.tell() != start:
            file.seek(start)
        while isinstance(chunk := file.read(1 << 20), bytes | bytearray) and chunk:
            yield bytes(chunk)
        if chunk != b"":
            raise TypeError(f"{name} must be a blocking file that is opened in binary mode")

    return Part(name, read, start is not None)


def of_path(
    given: PathLike,
    partitions: Sequence[Mapping[str, Any]] = (),
    transfers: Transfers | None = None,
) -> Part:
    """Read a path or a URL. The parts of one job may share its transfers."""
    if _urls.is_url(given):
        url, job = given, transfers or Transfers()
        return Part(_urls.shown(url), lambda: job.fetch(url), partitions=partitions)
    path = Path(_urls.local(given))
    path.stat()  # so that a missing file fails before the call
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))

    def read() -> Iterator[bytes]:
        with path.open("rb", buffering=0) as file:
            while chunk := file.read(1 << 20):
                yield chunk

    name = os.fsencode(path).decode(errors="replace")
    return Part(name, read, path.is_file(), partitions=partitions)


def of_bytes(name: str, data: bytes) -> Part:
    return Part(name, lambda: [data])


def of_lines(name: str, items: Iterable[Any], spell: Callable[[Any], str]) -> Part:
    """Write a line for each item."""

    def read() -> Iterator[bytes]:
        text = io.StringIO()
        for item in items:
            text.write(spell(item) + "\n")
            if text.tell() > 1 << 20:
                yield text.getvalue().encode(errors="surrogatepass")
                text = io.StringIO()
        yield text.getvalue().encode(errors="surrogatepass")

    return Part(name, read, not isinstance(items, Iterator))


def of_keys(name: str, keys: Callable[[], Iterable[object]]) -> Part:
    """Write a list of keys, in which nothing is quoted or trimmed."""

    def read() -> Iterator[bytes]:
        left = iter(keys())
        while some := list(itertools.islice(left, 1 << 14)):
            yield b"".join([str(key).encode(errors="surrogatepass") + b"\xff" for key in some])

    return Part(name, read)


def of_npy(name: str, array: NDArray) -> Part:
    def read() -> Iterator[bytes | memoryview]:
        header = io.BytesIO()
        fields = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
        np.lib.format.write_array_header_1_0(header, fields)
        yield header.getvalue()
        yield from chunks(array, array.dtype)

    return Part(name, read)


def of_safetensors(
    name: str, arrays: Mapping[str, Given], metadata: Mapping[str, str] | None = None
) -> Part:
    def read() -> Iterator[bytes | memoryview]:
        fields: dict[str, Any] = {"__metadata__": dict(metadata)} if metadata else {}
        end = 0
        for key, array in arrays.items():
            start, end = end, end + array.bits.nbytes
            kind, shape = array.dtype.safetensors, array.bits.shape
            fields[key] = {"dtype": kind, "shape": shape, "data_offsets": [start, end]}
        header = json.dumps(fields).encode()
        yield struct.pack("<Q", len(header)) + header
        for array in arrays.values():
            yield from array.chunks()

    return Part(name, read)


def of_array(name: str, array: Given) -> dict[str, Any]:
    """Return the `input` of a request for one tensor, with what else is needed to read it."""
    if array.bits.nbytes <= INLINE_BYTES:
        return {"input": {"name": name, "array": array}}
    return {"input": of_safetensors(name, {"0": array}), "format": "safetensors", "key": "0"}


def of_arrays(
    name: str, arrays: Mapping[str, Given], metadata: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Do the same for a group."""
    if sum(array.bits.nbytes for array in arrays.values()) <= INLINE_BYTES:
        return {"input": {"name": name, "arrays": arrays, "metadata": metadata}}
    return {"input": of_safetensors(name, arrays, metadata), "format": "safetensors"}
