"""What stands where a command takes a file: paths, URLs, globs, folders, open files and tables.

`ladle files` decides which files a glob or a folder stands for. This module only sends them.
"""

from __future__ import annotations

import base64
import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _inputs, _tables, _urls
from ._errors import InvalidError, NotFoundError
from ._inputs import Part, PathLike
from ._transfers import Transfers


def are_paths(value: object) -> bool:
    """Report whether a value is a path, a URL or an open file, or a list of some."""
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_inputs.is_file, value))
    return _inputs.is_file(value)


def is_input(value: object) -> bool:
    """Report whether `input_of` takes a value."""
    return are_paths(value) or _tables.is_table(value)


def input_of(value: Any, name: str, transfers: Transfers | None = None) -> Part | dict[str, Any]:
    """Return an input of a request. Messages call a table by `name`."""
    if not are_paths(value):
        return _tables.of_table(name, value)
    files = list(value) if isinstance(value, list | tuple) else [value]
    parts: list[Part] = []
    transfers = transfers or Transfers()
    for is_path, group in itertools.groupby(files, _inputs.is_path):
        run = list(group)
        parts += _parts(run, transfers) if is_path else map(_inputs.of_file, run)
    if len(parts) == 1:
        return parts[0]
    name = _urls.shown(files[0]) if _inputs.is_path(files[0]) else parts[0].name
    return {"name": name if len(files) == 1 else f"{name} with the other inputs", "files": parts}


def is_ogb(value: object) -> bool:
    if not _inputs.is_path(value) or _urls.is_web(value):
        return False
    may_be = _urls.is_url(value) or Path(_urls.local(value)).is_dir()
    return may_be and listing_of([value], Transfers())["ogb"]


def path_of(file: Mapping[str, str]) -> str:
    """Return the path of a file that the command has listed."""
    if "path_bytes" in file:
        return os.fsdecode(base64.b64decode(file["path_bytes"]))
    return os.fsdecode(file["path"].encode())


def tables_in(
    folder: PathLike, others: Sequence[PathLike], transfers: Transfers
) -> tuple[dict[str, str], str | None]:
    """Return the path of each table in a folder, but for some other files, and of any schema."""
    listing = listing_of([folder, *others], transfers, "--tables")
    return {table["name"]: path_of(table) for table in listing["tables"]}, listing["schema"] or None


def listing_of(paths: Sequence[PathLike], transfers: Transfers, *flags: str) -> dict[str, Any]:
    names = [os.fspath(path) for path in paths]
    try:
        return transfers.run("files", "--json", "--keep-marks", *flags, "--", *names)
    except NotFoundError as cause:
        raise FileNotFoundError(str(cause)) from None


def _is_plain(path: Path) -> bool:
    """Report a file that can be neither a partition nor a writer's marker."""
    return path.exists() and not (path.is_dir() or "=" in str(path) or path.name.startswith("_"))


def _parts(paths: Sequence[PathLike], transfers: Transfers) -> list[Part]:
    # Plain files need no process to list them.
    if all(not _urls.is_url(path) and _is_plain(Path(path)) for path in paths):
        return [_inputs.of_path(path) for path in paths]
    listing = listing_of(paths, transfers)
    if listing["ogb"]:
        raise InvalidError(f"{paths[0]} is an OGB data set, which only create_graph takes")
    return [
        _inputs.of_path(path_of(file), file["partitions"], transfers) for file in listing["files"]
    ]
