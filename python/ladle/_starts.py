"""Where a run began, so that one which dies before its first save can begin there again.

Each part that is in the file has a hold CHECKPOINT@start-KEYWORD, whose message is the object's
name. The first save deletes them.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from ._database import Database
from ._errors import ExistsError, NotFoundError
from ._reader import Reader

_MARK = "@start-"


def stat(reader: Reader, name: str) -> dict[str, Any] | None:
    """Return an object's `kind`, the version that `changed` it and its `object` number."""
    try:
        return dict(reader._ask("stat", name=name))
    except NotFoundError:
        return None


class Starts:
    def __init__(self, db: Database, name: str) -> None:
        self._db, self._prefix = db, name + _MARK

    def _holds(self, prefix: str = "") -> dict[str, dict[str, Any]]:
        tags = self._db._ask("tag/list", holds=True, prefix=prefix)["tags"]
        return {one["tag"]: one for one in tags if one.get("hold") and _MARK in one["tag"]}

    def of_others(self) -> set[str]:
        """Return the objects that other checkpoints have begun with."""
        holds = self._holds()
        return {holds[tag]["message"] for tag in holds if not tag.startswith(self._prefix)}

    def begin(self, objects: Mapping[str, str]) -> dict[str, int]:
        """Note where new parts begin, and return that version for each which has changed since."""
        holds, changed = self._holds(self._prefix), {}
        for key, name in objects.items():
            hold = holds.get(self._prefix + key)
            if hold is None or hold["message"] != name:
                self._hold(key, name, move=hold is not None)
                continue
            with self._db.at(hold["version"]) as start:
                then = stat(start, name)
            now = stat(self._db, name)
            if then and (now is None or now["object"] != then["object"]):
                self._hold(key, name, move=True)  # the user has made it afresh
            elif now and now["changed"] > hold["version"]:
                changed[key] = hold["version"]
        return changed

    def _hold(self, key: str, name: str, *, move: bool) -> None:
        with contextlib.suppress(ExistsError):  # another rank has been first
            self._db._write("tag/set", tag=self._prefix + key, message=name, hold=True, move=move)

    def forget(self) -> None:
        for tag in self._holds(self._prefix):
            with contextlib.suppress(NotFoundError):  # another rank has been first
                self._db.delete_tag(tag)
