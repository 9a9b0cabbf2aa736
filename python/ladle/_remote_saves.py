"""Keeping a checkpoint's saves at a remote: pushing them in the background, and pulling them."""

from __future__ import annotations

import atexit
import contextlib
import os
import secrets
import threading
import time
import warnings
from pathlib import Path

from . import _mirror, _urls
from ._comparing import data_that_differs
from ._database import Database
from ._errors import ConflictError, Error, InvalidError, LockedError, Note
from ._inputs import PathLike
from ._saves import Saves
from ._transport.process import fail_at_exit


class RemoteSaves:
    def __init__(self, db: Database, saves: Saves, url: PathLike, keep: int | None) -> None:
        self._db, self._saves, self._keep = db, saves, keep
        self._file = _mirror.local(db._scope.address)
        if not (place := _urls.local(url)):
            raise InvalidError("push is empty; give a URL or a folder, or None")
        self._url = place if _urls.is_url(place) else str(Path(place).absolute())
        self._lock = threading.Lock()
        self._due = False  # a save has been made since the last push began
        self._thread: threading.Thread | None = None
        self._failure: Exception | None = None
        self._saver: int | None = None  # the process that has saved, and so owes a last push

    def push_soon(self) -> None:
        """Begin a push, or follow the one under way with another. Then report an earlier one."""
        with self._lock:
            failure, self._failure, self._due = self._failure, None, True
            if self._thread is None:
                self._thread = threading.Thread(target=self._push, name="ladle-push", daemon=False)
                self._thread.start()
            if self._saver is None:
                self._saver = os.getpid()
                self._db._scope.unfinished.add(self._finish)
                atexit.register(self._finish_at_exit)
        if failure:
            failure.add_note("This save was made in the file, and its push has begun.")
            raise failure

    def _push(self) -> None:
        while True:
            with self._lock:
                if not self._due:
                    self._thread = None
                    return
                self._due = False
            try:
                _mirror.push(self._file, self._url)
                self._prune()
            except Exception as failure:
                failure.args = (f"the push after a save of {self._saves.name!r} failed: {failure}",)
                self._failure = failure

    def _prune(self) -> None:
        try:
            if self._keep:  # one more, since another machine may be pulling the last but one
                _mirror.prune(self._url, keep_last=self._keep + 1)
        except Error as error:  # the save is safe, and the next prune frees this one's share too
            warnings.warn(f"the old pushes were not pruned: {error}", Note, stacklevel=1)

    def wait(self) -> None:
        if thread := self._thread:
            thread.join()
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _finish(self) -> None:
        """Push what has been stored since the last save too, such as the run's results."""
        atexit.unregister(self._finish_at_exit)
        if self._saver == os.getpid():
            with contextlib.suppress(Error):  # this push makes up for a failed one, or fails too
                self.wait()
            self._db.push(self._url)

    def _finish_at_exit(self) -> None:
        try:
            self._finish()
        except Error as error:
            fail_at_exit(f"the end of this run was not pushed: {error}")

    def pull(self) -> None:
        """Bring the file up to date with the remote, if anything has been pushed there."""
        self.wait()
        self._db.flush()
        path, name = self._file.path, self._saves.name
        try:
            _mirror.pull(self._url, path, missing_ok=True, timeout=self._file.timeout)
        except ConflictError as error:
            if not {name, f"{name}/{name}"} & _mirror.tags_at(self._url) or self._has_own_saves():
                error.add_note(
                    "To go on from the remote, call ladle.pull(url, path, set_aside=another_path)."
                    " To go on from the file, call db.push(url, force=True)."
                )
                raise
            self._replace()

    def _newest_saves(self) -> set[int]:
        """Return the version of each checkpoint's newest save."""
        tags = self._db.tags()
        versions = {self._saves.newest(), *(tags[other] for other in self._saves.of_others())}
        return {version for version in versions if version is not None}

    def _has_own_saves(self) -> bool:
        """Report whether the newest save of any checkpoint is missing from the remote."""
        for version in self._newest_saves():
            own = self._db._ask("log", at=version, limit=1)["commits"][0]["time"]
            if own != _mirror.time_at(self._url, version):
                return True
        return False

    def _replace(self) -> None:
        """Pull over commits that are no saves, such as what a script stores before it restores."""
        path, timeout = self._file.path, self._file.timeout
        aside = path.with_name(f"{path.stem}.before-pull-{secrets.token_hex(3)}{path.suffix}")
        before = {one["name"] for one in self._db.ls()}
        saved = max(self._newest_saves(), default=0)
        self._db._scope.client().pins.let_go()
        deadline = time.monotonic() + timeout
        while True:
            try:
                reply = _mirror.pull(self._url, path, set_aside=aside, timeout=timeout)
                break
            except LockedError:  # another rank has yet to let go
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
        if reply["set_aside"]:
            note = f"{path} now has the run from {self._url}, and what it held is in {aside}"
            if gone := sorted(before - {one["name"] for one in self._db.ls()}):
                note += f"; only that has {', '.join(map(repr, gone[:10]))}"
            if other := data_that_differs(self._db, aside, saved):
                raise ConflictError(
                    f"this script has stored other data as {other!r} than the run has. {note}. Run"
                    " the script again: what it stores then replaces the run's data, and the rest"
                    " stays"
                )
            warnings.warn(note, Note, stacklevel=5)
