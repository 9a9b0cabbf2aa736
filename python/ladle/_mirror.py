"""Pushing a file to a remote and pulling it back, which the `ladle` command does."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterable
from typing import Any

from ._errors import InvalidError, Note, NotFoundError
from ._inputs import PathLike
from ._local import Local, run_command


def _run(command: str, *args: PathLike, **options: object) -> dict[str, Any]:
    progress = threading.current_thread() is threading.main_thread()
    flags = [
        f"--{key.replace('_', '-')}={value}" for key, value in options.items() if value is not None
    ]
    words = [command, "--json", "--keep-marks", *flags, "--", *[os.fspath(a) for a in args]]
    return run_command(*words, progress=progress)


def local(address: object) -> Local:
    """Return the address of a file that can be pushed or pulled into."""
    if not isinstance(address, Local):
        raise InvalidError(
            f"{address} is reached by TCP; push and pull on the machine that has the file"
        )
    return address


def push(address: object, url: PathLike, **options: object) -> dict[str, Any]:
    file = local(address)
    return _run("push", file.path, url, wait=f"{file.timeout}s", **options)


def pull(
    url: PathLike,
    path: PathLike,
    *,
    at: int | str | None = None,
    names: Iterable[str] = (),
    push: int | None = None,
    set_aside: PathLike | None = None,
    missing_ok: bool = False,
    timeout: float = 10,
) -> dict[str, Any]:
    """Fetch a file from a remote, or only what is new of it. The file may be open.

    `at` fetches only that version or tag, and `names` only those objects and the ones below them.
    `push` is the number of an older push. A file with another history is refused, unless
    `set_aside` says where to copy it before it is replaced. With `missing_ok`, a remote that has
    no push is no error. `timeout` is how many seconds to wait while another program has the file
    locked. The result has the keys of `ladle pull`.
    """
    chosen = [names] if isinstance(names, str) else names
    options = {"at": at, "push": push, "set_aside": set_aside, "missing_ok": missing_ok}
    reply = _run("pull", url, path, *chosen, **options, wait=f"{timeout}s")
    if at is not None and reply["at"] != reply["version"]:
        note = f"{at!r} is version {reply['at']}, which is not the newest of {path}; read it with"
        warnings.warn(f"{note} db.at({at!r}), or restore({at!r})", Note, stacklevel=2)
    return reply


def pushes(url: PathLike) -> list[dict[str, Any]]:
    """List a remote's pushes, newest first, each with its `push`, `time`, `version` and `bytes`."""
    return [*_run("pushes", url)["pushes"]]


def tags_at(url: PathLike) -> set[str]:
    """Return the tags of a remote's newest push."""
    return {one["tag"] for one in _run("tag", url)["tags"]}


def time_at(url: PathLike, version: int) -> str | None:
    """Return when a version of a remote's newest push was committed, if it has that one."""
    try:
        return str(_run("log", url, at=version, limit=1)["commits"][0]["time"])
    except NotFoundError:
        return None


def prune(url: PathLike, *, keep_last: int, dry_run: bool = False) -> dict[str, Any]:
    """Delete a remote's older pushes, and free what only they needed, as `ladle prune` does."""
    return _run("prune", url, keep_last=keep_last, dry_run=dry_run)
