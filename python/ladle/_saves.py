"""Which versions of a file are a checkpoint's saves, what they are called, and what keeps them.

The newest save has a tag of the checkpoint's name. One that is named has the tag CHECKPOINT/NAME,
and also NAME unless another checkpoint or the user has that. The others are kept by holds.
See docs/reference/python.md.
"""

from __future__ import annotations

import re
import secrets
from collections.abc import Collection, Mapping
from typing import Any

from ._database import Database, Snapshot
from ._errors import DiscardedError, ExistsError, InvalidError, NotFoundError
from ._reader import Reader
from ._starts import stat

# These are keys of a checkpoint's dict that no keyword can have.
GLOBALS, ABOUT = "global-generators", "about-this-save"
DEFAULT_NAME = "checkpoint"
_LISTING_TRIES = 20


def is_checkpoint(reader: Reader, name: str) -> bool:
    return name in reader and reader.kind(name) == "dict" and GLOBALS in reader.dict(name)


def _changes(then: Snapshot) -> list[dict[str, Any]]:
    """Return what the commit of a snapshot's own version changed."""
    commits = [commit for commit in then.log(limit=1) if commit["version"] == then.version]
    return commits[0]["changes"] if commits else []


def _saver(then: Snapshot) -> str | None:
    """Return the name of the checkpoint whose save a version is, if any."""
    made = [c["name"] for c in _changes(then) if c["action"] in ("created", "replaced")]
    return next((name for name in made if is_checkpoint(then, name)), None)


class Saves:
    def __init__(self, db: Database, name: str) -> None:
        self._db, self.name = db, name

    def _owner(self, tag: str, version: int) -> str | None:
        """Return the checkpoint that a tag belongs to, or None if it is the user's own."""
        with self._db.at(version) as then:
            if saver := _saver(then):
                return saver
            if tag == self.name and is_checkpoint(then, self.name):
                return self.name
            # A salvage turns a save whose dict it has lost into a removal.
            lost = {"name": self.name, "kind": "dict", "action": "removed"}
            return self.name if lost in _changes(then) else None

    def tags_for(self, label: str | None) -> list[str]:
        """Return the tags of the next save."""
        tags, chosen = self._db.tags(), set()

        def owner(tag: str) -> str | None:
            return self._owner(tag, tags[tag]) if tag in tags else self.name

        for word in {self.name, label or self.name}:
            own, holder = f"{self.name}/{word}", owner(word)
            if holder is None and word == self.name:
                raise self._foreign_tag(word)
            if holder == self.name:
                chosen.add(word)
            # Two checkpoints may find a name free at once, so each has a tag of its own too.
            if holder != self.name or self.name not in (word, DEFAULT_NAME) or own in tags:
                if owner(own) != self.name:
                    raise self._foreign_tag(own)
                chosen.add(own)
        return sorted(chosen)

    def _foreign_tag(self, tag: str) -> ExistsError:
        what = "the checkpoint" if tag == self.name else "the save"
        return ExistsError(
            f"the tag {tag!r} does not name a save of the checkpoint {self.name!r}, which would"
            f" move it; give {what} another name, or delete the tag"
        )

    def groups_for(self, keys: Collection[str]) -> list[str]:
        """Return the keywords whose groups are this checkpoint's, once it has saved these too."""
        with self._db.at() as now:
            if self.name in now and not is_checkpoint(now, self.name):
                raise ExistsError(f"{self.name!r} is not a checkpoint; give this one another name")
            index = now.dict(self.name).read()
            listed = {*index.pop(ABOUT, {}).get("groups", ())}
            listed |= {key for key, (_, has_arrays) in index.items() if has_arrays}
            ours = {key for key in {*listed, *keys} if self._made(now, key, key in listed)}
        if foreign := {*keys} - ours:
            raise ExistsError(
                f"the checkpoint {self.name!r} would replace '{self.name}/{min(foreign)}', which it"
                " did not make; give the checkpoint or that part another name"
            )
        return sorted(ours)

    def _made(self, now: Snapshot, key: str, listed: bool) -> bool:
        """Report whether the name of a part's group is free, or was last written by a save."""
        name = f"{self.name}/{key}"
        if (group := stat(now, name)) is None:
            return True
        commits = [c for c in now.log(name, limit=1) if c["version"] == group["changed"]]
        if not commits or "rolled_back_to" in commits[0]:  # so the commit does not tell
            return listed
        return any(change["name"] == self.name for change in commits[0]["changes"])

    def of_others(self, after: int = -1) -> dict[str, dict[str, str]]:
        """Return the objects of each other checkpoint that has saved after a version."""
        tags = self._db.tags()
        with self._db.at() as now:
            return {
                tag: now.dict(tag).get(ABOUT, {}).get("objects", {})
                for tag, version in tags.items()
                if version > after and tag != self.name and is_checkpoint(now, tag)
            }

    def new_hold(self) -> str:
        return f"{self.name}@save-{secrets.token_hex(6)}"

    def _holds(self) -> list[dict[str, Any]]:
        """List the holds of the saves and of their epochs, oldest first."""
        holds = self._db._ask("tag/list", holds=True, prefix=f"{self.name}@save-")["tags"]
        return sorted((one for one in holds if one.get("hold")), key=lambda one: one["version"])

    def _is_epoch(self, hold: Mapping[str, Any]) -> bool:
        return "@" in hold["tag"].removeprefix(self.name + "@")

    def keep_last(self, count: int, objects: list[str]) -> None:
        """Let go of all but the last saves and the named ones, and free what only they had."""
        holds = self._holds()
        kept = tuple([one["tag"] for one in holds if not self._is_epoch(one)][-count:])
        for hold in holds:
            if not hold["tag"].startswith(kept):
                self._db._write("tag/delete", tag=hold["tag"])
        self._db._write("expire", names=objects)

    def drop_epoch_tags(self, tags: list[str], kept: set[str]) -> None:
        """Delete the tags that kept the epochs of the saves which had these tags before."""
        for old in self._db.tags().keys() - kept:
            if re.fullmatch(rf"({'|'.join(map(re.escape, tags))})@epoch-at-\d+", old):
                self._db.delete_tag(old)

    def listing(self) -> list[dict[str, Any]]:
        # Another process may save between these calls. The holds are read before the log, so that
        # the newest save is listed even if the tries run out.
        for _ in range(_LISTING_TRIES):
            before = self._db.tags()
            holds = [one for one in self._holds() if not self._is_epoch(one)]
            try:
                commits = self._db.log(self.name)
            except NotFoundError:
                return []
            if self._db.tags() == before:
                break
        # With keep, a save that is no longer held may linger on under another checkpoint's hold.
        bounded = any(not one.get("weak") for one in holds)
        oldest = min((one["version"] for one in holds), default=0) if bounded else 0
        saves = []
        for commit in reversed(commits):
            tags = [tag for tag in commit.get("tags") or () if "@epoch-at-" not in tag]
            names = {tag.removeprefix(self.name + "/") for tag in tags}
            actions = {c["action"] for c in commit["changes"] if c["name"] == self.name}
            if actions & {"created", "replaced"} and (names or commit["version"] >= oldest):
                about = {key: commit.get(key, "") for key in ("version", "time", "message")}
                saves.append(
                    about | {"names": sorted(names - {self.name}), "checkpoint": self.name}
                )
        return saves

    def newest(self) -> int | None:
        """Return the version of the newest save, if there is one."""
        tags = self._db.tags()
        if (own := f"{self.name}/{self.name}") in tags:
            return tags[own]
        if self.name in tags and self._owner(self.name, tags[self.name]) in (None, self.name):
            return tags[self.name]
        # A backup of one version has no tags.
        with self._db.at() as now:
            if not is_checkpoint(now, self.name):
                return None
            saved = int(now._ask("stat", name=self.name)["changed"])
            if self.is_kept(saved):
                return saved
            # It is a backup of a later version than the save's.
            later = [commit["version"] for commit in now.log() if commit["version"] > saved]
            return int(min(later, default=now.version))

    def is_kept(self, version: int) -> bool:
        try:
            self._db.at(version).close()
        except DiscardedError:
            return False
        return True

    def find(self, which: int | str | Mapping[str, Any]) -> tuple[str, int]:
        """Return the checkpoint and the version that a name, a version or a listed save means."""
        if isinstance(which, Mapping):
            return which["checkpoint"], which["version"]
        if isinstance(which, str):
            return self._find_named(which)
        with self._db.at(which) as then:
            saver = _saver(then) or self.name
            if saver != self.name and is_checkpoint(then, self.name):
                raise InvalidError(
                    f"{which!r} is a save of the checkpoint {saver!r}, not of {self.name!r}; pass"
                    " an item of the list() of the one that you mean"
                )
            return saver, then.version

    def _find_named(self, which: str) -> tuple[str, int]:
        tags = self._db.tags()
        if (own := f"{self.name}/{which}") in tags:
            return self.name, tags[own]
        if which not in tags:
            # The default checkpoint's names, and those that users add, have no prefix as tags.
            for name, label in _splits(which):
                if label in tags and self._owner(label, tags[label]) == name:
                    return name, tags[label]
            # A backup of one version has no tags.
            if (newest := self.newest()) is not None:
                with self._db.at(newest) as then:
                    if then.dict(self.name).get(ABOUT, {}).get("name") == which:
                        return self.name, newest
        with self._db.at(which) as then:
            saver = _saver(then) or self.name
            if saver not in (self.name, which) and not which.startswith(saver + "/"):
                raise NotFoundError(
                    f"the checkpoint {self.name!r} has no save called {which!r}; to branch from"
                    f" that of the checkpoint {saver!r}, restore '{saver}/{which}'"
                )
            return saver, then.version


def _splits(text: str) -> list[tuple[str, str]]:
    """Return what lies before and after each slash."""
    return [(text[:i], text[i + 1 :]) for i, letter in enumerate(text) if letter == "/"]
