"""Keeping a checkpoint's saves at a remote: pushing them in the background, and pulling them."""

from __future__ import annotations

import atexit
import os
import secrets
import threading
import time
import warnings
from pathlib import Path

from . import _mirror
from ._database import Database
from ._errors import ConflictError, Error, LockedError, Note
from ._inputs import PathLike
from ._saves import Saves


class RemoteSaves:
    def __init__(self, db: Database, saves: Saves, url: PathLike, keep: int | None) -> None:
        self._db, self._saves, self._keep = db, saves, keep
        self._file = _mirror.local(db._scope.address)
        url = os.fspath(url)
        self._url = url if "://" in url else Path(url).absolute().as_uri()
        self._lock = threading.Lock()
        self._due = False  # a save has been made since the last push began
        self._thread: threading.Thread | None = None
        self._failure: Exception | None = None

    def push_soon(self) -> None:
        """Begin a push, or follow the one under way with another. Then report an earlier one."""
        with self._lock:
            failure, self._failure, self._due = self._failure, None, True
            if self._thread is None:
                # The interpreter waits for it, and then reports what no call has.
                self._thread = threading.Thread(target=self._push, name="ladle-push", daemon=False)
                self._thread.start()
                atexit.unregister(self._report)
                atexit.register(self._report)
                self._db._scope.unfinished.add(self.wait)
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

    def _report(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def wait(self) -> None:
        if thread := self._thread:
            thread.join()
        atexit.unregister(self._report)
        self._db._scope.unfinished.discard(self.wait)
        self._report()

    def pull(self) -> None:
        """Bring the file up to date with the remote, if anything has been pushed there."""
        self.wait()
        self._db.flush()
        try:
            _mirror.pull(self._url, self._file.path, missing_ok=True, timeout=self._file.timeout)
        except ConflictError:
            names = {self._saves.name, f"{self._saves.name}/{self._saves.name}"}
            has_saves = self._saves.newest() is not None or self._saves.of_others()
            if has_saves or not names & _mirror.tags_at(self._url):
                raise
            self._replace_set_up()

    def _replace_set_up(self) -> None:
        """Pull over what the script has stored in a new file on its way to the first restore."""
        path, timeout = self._file.path, self._file.timeout
        aside = path.with_name(f"{path.stem}.before-pull-{secrets.token_hex(3)}{path.suffix}")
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
            message = f"{path} now has the run from {self._url}; what it held before is in {aside}"
            warnings.warn(message, Note, stacklevel=5)
