"""Which buffer of which file an adapter uses.

A buffer that the user names is shared by all who name it. Any other has one owner, which alone
writes to it. A saved model records its buffer and the owner. A model loaded from that save takes
the buffer over if the owner has ended and nobody has taken it over since; otherwise it needs a
copy. Each takeover is noted in the dict OWNERS, as is the model that has each ResumeCallback's run.
"""

from __future__ import annotations

import gc
import os
import secrets
import socket
import warnings
import weakref
from pathlib import Path
from typing import Any, NamedTuple

from .. import _database
from .._database import Database
from .._errors import ConflictError, Error, Note
from .._inputs import PathLike
from .._reader import Reader

OWNERS = "sb3-owners"

# The homes of this process, by their `owner`.
_living: weakref.WeakValueDictionary[str, Home] = weakref.WeakValueDictionary()


class Saved(NamedTuple):
    """What a saved model records about its buffer."""

    name: str
    named: bool = False
    path: str | None = None  # absolute
    owner: str | None = None
    newest_id: int | None = None  # -1 if it had no rows, and None if that is not known


class Home:
    """The file is not touched until `db` is read."""

    def __init__(self, db: Database | PathLike, name: str | None) -> None:
        self.place = db if isinstance(db, Database) else Path(db).resolve()
        self.named = name is not None
        self.name = _new_name() if name is None else name
        self.owner = f"{socket.gethostname()} {os.getpid()} {secrets.token_hex(6)}"
        # A loaded model's buffer, until it has been taken over or left for another.
        self.inherited: Saved | None = None
        self.private = not self.named  # nothing but this object refers to the buffer
        self._moved = False  # it has come from a save, perhaps made in another folder
        self._opened: Database | None = None
        _living[self.owner] = self

    @classmethod
    def unpickled(cls, db: Database | PathLike) -> Home:
        """Return a new home in the file that a pickle has come from."""
        home = cls(db, None)
        home._moved = True
        return home

    @property
    def db(self) -> Database:
        if self._opened is not None:
            return self._opened
        self.place = self._located()
        if isinstance(self.place, Database):
            self._opened = Database(self.place._scope)  # the user's handle may give torch tensors
        else:
            self._opened = _database.open(self.place)
        return self._opened

    def _located(self) -> Database | Path:
        if self._moved and self._opened is None and isinstance(self.place, Path):
            return _locate(self.place, self.inherited)
        return self.place

    def beside(self) -> Home:
        """Return a home for other rows in this file. It keeps a name that has no rows yet."""
        db = self.db
        if self.named and not (self.name in db and len(db.replay(self.name))):
            return Home(self.place, self.name)
        return Home(self.place, None)

    def inherit(self, saved: Saved) -> None:
        self.name, self.named, self.inherited = saved.name, saved.named, saved
        self.private, self._moved = False, True

    def leave(self) -> None:
        """Give up an inherited buffer for a new one in the same file."""
        self.place = self._located()
        if not self.named:
            self.name, self.private = _new_name(), True
        self.inherited = None

    def may_use(self, saved: Saved, *, writing: bool) -> bool:
        """Report whether the inherited buffer is free. With `writing`, take it over if it is."""
        if saved.name not in self.db:
            if saved.newest_id not in (None, -1):
                note = f"{self.db._scope.address} has no buffer {saved.name!r}, so the loaded model"
                note += " starts with an empty one; to name the file, load with"
                note += ' replay_buffer_kwargs={"db": PATH}'
                warnings.warn(note, Note, stacklevel=2)
            self.leave()
            return True
        if self.named:
            self.inherited = None
            return True
        if saved.owner is not None and _is_alive(saved.owner):
            return False
        return self._take_over(saved) if writing else _still_owns(self.db, saved)

    def _take_over(self, saved: Saved) -> bool:
        while True:
            try:
                with self.db.transaction(f"take over {saved.name}") as tx:
                    if not _still_owns(tx, saved):
                        tx.abort()
                        return False
                    tx.dict(OWNERS)[saved.name] = self.owner
            except ConflictError:  # another model has taken over this buffer or another
                continue
            self.inherited = None
            return True

    def move_to(self, name: str) -> None:
        """Become the owner of a resumed run's buffer, and drop the one that was made meanwhile."""
        db = self.db
        if self.private and self.name != name and self.name in db:
            db.flush()
            db.remove(self.name)
        db.dict(OWNERS)[name] = self.owner
        self.name, self.inherited, self.private = name, None, False

    def describe(self) -> Saved:
        """Flush, and return what a saved model needs to find the buffer."""
        if self.inherited is not None:
            return self.inherited
        self.private = False
        path = str(self.place) if isinstance(self.place, Path) else None
        return Saved(self.name, self.named, path, self.owner, self._newest_id())

    def _newest_id(self) -> int | None:
        if self._opened is None:
            return None if self.named else -1
        try:
            self._opened.flush()
            with self._opened.at() as now:
                if self.name not in now or not len(replay := now.replay(self.name)):
                    return -1
                return int(replay.get(index=[-1], fields=[]).ids[0])
        except Error:  # the weights must be saved even if the file is closed or gone
            return None


def _new_name() -> str:
    return f"buffer-{secrets.token_hex(6)}"  # not from a generator that the model seeds


def _locate(path: Path, saved: Saved | None) -> Path:
    """Choose between a path as it reads from this folder, and as it read when it was saved."""
    if saved is not None and saved.path is not None and saved.path != str(path):
        if path.exists():
            with _database.open(path) as db:
                if saved.name in db:
                    return path
        if Path(saved.path).exists():
            return Path(saved.path)
    return path if path.parent.exists() else Path(path.name).resolve()


def _still_owns(reader: Reader, saved: Saved) -> bool:
    return bool(reader.dict(OWNERS).get(saved.name, saved.owner) == saved.owner)


def _is_alive(owner: str) -> bool:
    """Report whether an owner may still write. One on another machine always may."""
    host, pid, _ = owner.rsplit(" ", 2)
    if host != socket.gethostname():
        return True
    if int(pid) == os.getpid():
        if owner in _living:
            gc.collect()  # a model that has learned is in a cycle with its callback
        return owner in _living
    try:
        os.kill(int(pid), 0)
    except OSError:  # there is no such process, or it is another user's by now
        return False
    return True


def place_of(db: Any) -> str:
    """Return text that tells whether two values of the option `db` are the same."""
    return str(db._scope.address) if isinstance(db, Database) else os.fspath(db)
