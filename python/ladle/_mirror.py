"""Pushing a file to a remote and pulling it back, which the `ladle` command does."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from ._errors import InvalidError
from ._inputs import PathLike
from ._local import Local, run_command


def _run(command: str, *args: PathLike, progress: bool = True, **options: object) -> dict[str, Any]:
    flags = [
        f"--{key.replace('_', '-')}={value}" for key, value in options.items() if value is not None
    ]
    words = [command, "--json", "--keep-marks", *flags, "--", *map(os.fspath, args)]
    return run_command(*words, progress=progress)


def local(address: object) -> Local:
    """Return the address of a file that can be pushed or pulled into."""
    if not isinstance(address, Local):
        raise InvalidError(
            f"{address} is reached by TCP; push and pull on the machine that has the file"
        )
    return address


def push(address: object, url: PathLike, **options: Any) -> dict[str, Any]:
    file = local(address)
    return _run("push", file.path, url, wait=f"{file.timeout}s", **options)


def pull(
    url: PathLike,
    path: PathLike,
    *,
    at: int | str | None = None,
    names: Iterable[str] = (),
    push: int | None = None,
    timeout: float = 10,
) -> dict[str, Any]:
    """Fetch a file from a remote, or only what is new of it. The file may be open.

    `at` fetches only that version or tag, and `names` only those objects and the ones below them.
    `push` is the number of an older push. `timeout` is how many seconds to wait while another
    program has the file locked. The result has the keys of `ladle pull`.
    """
    chosen = [names] if isinstance(names, str) else names
    return _run("pull", url, path, *chosen, at=at, push=push, wait=f"{timeout}s")


def pushes(url: PathLike) -> list[dict[str, Any]]:
    """List a remote's pushes, newest first, each with its `push`, `time`, `version` and `bytes`."""
    return [*_run("pushes", url)["pushes"]]


def prune(url: PathLike, *, keep_last: int, dry_run: bool = False) -> dict[str, Any]:
    """Delete a remote's older pushes, and free what only they needed, as `ladle prune` does."""
    return _run("prune", url, keep_last=keep_last, dry_run=dry_run)
