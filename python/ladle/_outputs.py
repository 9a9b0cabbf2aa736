"""Where the bytes of an export or a backup go."""

from __future__ import annotations

import errno
import fcntl
import gzip
import io
import json
import os
import secrets
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from . import _open_files, _urls
from ._arrays import DTYPES, Convert, DType, NDArray
from ._errors import Error, ExistsError, InvalidError, LockedError
from ._inputs import File, PathLike, is_path
from ._transfers import Transfers

_BY_SHORT_NAME = {dtype.safetensors: dtype for dtype in DTYPES.values()}
_ENDINGS = {"pth": "pt", "ckpt": "pt", "pq": "parquet", "ndjson": "jsonl", "json": "jsonl"}
_ENDINGS |= dict.fromkeys(["txt", "edges", "edgelist", "el"], "text")
_BOLT_MAGIC = slice(16, 20), struct.pack("<I", 0xED0CDAED)
_CLAIM_SECONDS = 10


class Sink(Protocol):
    def restart(self) -> None:
        """Forget what has been written, since the call is being made again."""

    def write(self, data: memoryview) -> None: ...


class FileSink:
    def __init__(self, file: io.BufferedIOBase) -> None:
        self.file = file

    def restart(self) -> None:
        self.file.seek(0)
        self.file.truncate()

    def write(self, data: memoryview) -> None:
        self.file.write(data)


class _OpenFileSink:
    """Writes to a user's file from where it is, and leaves it open."""

    def __init__(self, file: Any) -> None:
        self._file, self._start, self._used = file, _open_files.position_of(file), False

    def restart(self) -> None:
        if not self._used:
            return
        if self._start is None or isinstance(self._file, gzip.GzipFile):
            name = _open_files.name_of(self._file)
            raise Error(f"the service went away, and {name} cannot be written again")
        self._file.seek(self._start)
        self._file.truncate()

    def write(self, data: memoryview) -> None:
        self._used = True
        rest = bytes(data)  # the file may keep it, and the view is of a buffer that is reused
        while rest:
            written = self._file.write(rest)
            rest = rest[written:] if isinstance(self._file, io.RawIOBase) else b""


class _UploadSink:
    def __init__(self, url: str, *, overwrite: bool, backup: bool) -> None:
        self.transfers = Transfers()
        self._url, self._options = url, {"overwrite": overwrite, "backup": backup}

    def restart(self) -> None:
        self.transfers.close()
        self.transfers.begin_upload(self._url, **self._options)

    def write(self, data: memoryview) -> None:
        self.transfers.send(data)


def _lay_out(arrays: dict[str, tuple[NDArray, DType]]) -> Iterator[memoryview]:
    """Yield the places that a safetensors file's bytes go to, and make its arrays on the way."""
    yield memoryview(size := bytearray(8))
    yield memoryview(header := bytearray(int.from_bytes(size, "little")))
    fields = json.loads(header)
    fields.pop("__metadata__", None)
    for name, field in fields.items():
        dtype = _BY_SHORT_NAME[field["dtype"]]
        arrays[name] = np.empty(field["shape"], dtype.carrier), dtype
    for name in sorted(fields, key=lambda name: fields[name]["data_offsets"]):
        yield arrays[name][0].ravel().view(np.uint8).data
    yield memoryview(b"")


class TensorSink:
    """Reads the service's safetensors straight into an array for each."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._arrays: dict[str, tuple[NDArray, DType]] = {}
        # The generator must not refer to this object, or the two would keep the arrays in a cycle.
        self._places = _lay_out(self._arrays)
        self._room = next(self._places)

    def write(self, data: memoryview) -> None:
        while data:
            n = min(len(data), len(self._room))
            self._room[:n] = data[:n]
            if not (room := self._room[n:]):
                room = next(self._places)
            self._room, data = room, data[n:]

    def arrays(self, convert: Convert) -> dict[str, Any]:
        return {name: convert(*array) for name, array in self._arrays.items()}


def format_of(file: File, chosen: str | None) -> dict[str, Any]:
    """Return the keys of an export that the name of its file implies."""
    path = _urls.shown(_urls.local(file)) if is_path(file) else _open_files.name_of(file)
    name = Path(path).name.lower()
    ending = Path(name.removesuffix(".gz")).suffix[1:]
    if not (chosen or ending):
        raise InvalidError(f"{path} has no ending that tells its format; give format=")
    compress = name.endswith(".gz") and not isinstance(file, gzip.GzipFile)
    return {"format": chosen or _ENDINGS.get(ending, ending), "gzip": compress}


def _check_replaceable(path: Path, backup: bool) -> None:
    if not path.is_file():
        raise InvalidError(f"{path} is not a regular file")
    with path.open("rb") as file:
        if file.read(32)[_BOLT_MAGIC[0]] != _BOLT_MAGIC[1]:
            return
        if not backup:
            raise InvalidError(f"{path} is a Ladle file, which an export does not replace")
        in_use = LockedError(f"{path} is in use, so it cannot be replaced")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise in_use from None
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EBADF):
                raise
    # A writer on another machine shows only by its claim, which it touches every second.
    with suppress(FileNotFoundError):
        claim = path.with_name(f".ladle-{path.stat().st_ino}.lock")
        if time.time() - claim.stat().st_mtime < _CLAIM_SECONDS:
            raise in_use


def _create_unnamed(folder: int) -> int | None:
    """Create a file that a kill cannot leave behind, where the file system has such files."""
    if sys.platform == "linux" and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o666, dir_fd=folder)
    return None


@contextmanager
def whole_file(given: File, *, overwrite: bool = True, backup: bool = False) -> Iterator[Sink]:
    """Write a path or a URL whole or not at all, or write to an open file.

    Only a backup replaces a Ladle file.
    """
    if _urls.is_url(given):
        upload = _UploadSink(given, overwrite=overwrite, backup=backup)
        with closing(upload.transfers):
            upload.restart()
            yield upload
            upload.transfers.finish_upload()
    elif is_path(given):
        with _local_file(_urls.local(given), overwrite=overwrite, backup=backup) as sink:
            yield sink
    elif _open_files.is_open_file(given):
        yield _OpenFileSink(given)
    else:
        raise TypeError(f"an output is a path, a URL or an open file, not a {type(given).__name__}")


@contextmanager
def _local_file(given: PathLike, *, overwrite: bool, backup: bool) -> Iterator[Sink]:
    path = Path(given).resolve()
    if path.exists():
        if not overwrite:
            raise ExistsError(f"{given} exists; give overwrite=True to replace it")
        _check_replaceable(path, backup)
    try:
        folder = os.open(path.parent, os.O_RDONLY)
    except FileNotFoundError as missing:
        raise FileNotFoundError(missing.errno, missing.strerror, str(given)) from None
    partial = path.with_name(f".ladle-{secrets.token_hex(8)}.tmp")
    try:
        unnamed = _create_unnamed(folder)
        with partial.open("xb") if unnamed is None else os.fdopen(unnamed, "wb") as file:
            yield FileSink(file)
            file.flush()
            os.fsync(file.fileno())
            if unnamed is not None:
                os.link(f"/proc/self/fd/{unnamed}", partial.name, dst_dir_fd=folder)
        partial.replace(path)
        try:
            os.fsync(folder)
        except OSError as error:
            # Some network file systems cannot sync a folder, and have no need to.
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise
    finally:
        os.close(folder)
        partial.unlink(missing_ok=True)
