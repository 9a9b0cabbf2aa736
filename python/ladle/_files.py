"""What stands where a command takes a file: paths, globs, folders of parts and tables in memory.

`ladle files` decides which files a glob or a folder stands for. This module only sends them.
"""

from __future__ import annotations

import base64
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _inputs, _local, _tables
from ._errors import InvalidError, NotFoundError
from ._inputs import Part, PathLike


def are_paths(value: object) -> bool:
    """Report whether a value is a path, or a list of some."""
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_inputs.is_path, value))
    return _inputs.is_path(value)


def is_input(value: object) -> bool:
    """Report whether `input_of` takes a value."""
    return are_paths(value) or _tables.is_table(value)


def input_of(value: Any, name: str) -> Part | dict[str, Any]:
    """Return an input of a request. Messages call a table by `name`."""
    if not are_paths(value):
        return _tables.of_table(name, value)
    paths = [value] if _inputs.is_path(value) else value
    parts = _parts(paths)
    if len(parts) == 1:
        return parts[0]
    name = os.fsencode(paths[0]).decode(errors="replace")
    return {"name": name if len(paths) == 1 else f"{name} with the other inputs", "files": parts}


def is_ogb(value: object) -> bool:
    return _inputs.is_path(value) and Path(value).is_dir() and _listing([value])["ogb"]


def path_of(file: Mapping[str, str]) -> str:
    """Return the path of a file that the command has listed."""
    if "path_bytes" in file:
        return os.fsdecode(base64.b64decode(file["path_bytes"]))
    return os.fsdecode(file["path"].encode())


def tables_in(folder: PathLike, others: Sequence[PathLike]) -> tuple[dict[str, str], str | None]:
    """Return the path of each table in a folder, but for some other files, and of any schema."""
    listing = _listing([folder, *others], "--tables")
    return {table["name"]: path_of(table) for table in listing["tables"]}, listing["schema"] or None


def _listing(paths: Sequence[PathLike], *flags: str) -> dict[str, Any]:
    names = [os.fspath(path) for path in paths]
    try:
        return _local.run_command("files", "--json", *flags, "--", *names)
    except NotFoundError as cause:
        raise FileNotFoundError(str(cause)) from None


def _is_plain(path: Path) -> bool:
    """Report a file that can be neither a partition nor a writer's marker."""
    return path.exists() and not (path.is_dir() or "=" in str(path) or path.name.startswith("_"))


def _parts(paths: Sequence[PathLike]) -> list[Part]:
    # Plain files need no process to list them, and may be more than its arguments can hold.
    if all(_is_plain(Path(path)) for path in paths):
        return [_inputs.of_path(path) for path in paths]
    listing = _listing(paths)
    if listing["ogb"]:
        raise InvalidError(f"{paths[0]} is an OGB data set, which only create_graph takes")
    return [_inputs.of_path(path_of(file), file["partitions"]) for file in listing["files"]]
