"""Open binary files, such as fsspec's, which stand where a path does."""

from __future__ import annotations

import io
import os
from typing import IO, Any, TypeAlias, TypeGuard

from . import _urls

OpenFile: TypeAlias = IO[bytes] | io.IOBase


def is_open_file(value: object) -> TypeGuard[Any]:
    """Report a file object. Some, such as tempfile's, have a file's methods and not its class."""
    if isinstance(value, io.TextIOBase):
        raise TypeError('a file must be opened in binary mode, with "rb" or "wb"')
    return isinstance(value, io.IOBase) or (
        isinstance(getattr(value, "closed", None), bool)
        and any(callable(getattr(value, method, None)) for method in ("read", "write"))
    )


def name_of(file: Any) -> str:
    """Return a name for messages, whose ending tells the format if the file has one."""
    for attribute in "name", "path":
        if (name := getattr(file, attribute, None)) and isinstance(name, str | os.PathLike):
            return _urls.shown(name)
    return "the open file"


def position_of(file: Any) -> int | None:
    """Return where a file is, if it may be possible to go back there."""
    try:
        return int(file.tell()) if file.seekable() else None
    except (AttributeError, OSError):
        return None
