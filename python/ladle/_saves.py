"""Which versions of a file are a checkpoint's saves, what they are called, and what keeps them.

The newest save has a tag of the checkpoint's name. One that is named has the tag CHECKPOINT/NAME,
and also NAME unless another checkpoint has that. The others are kept by holds.
See docs/guide/python.md.
"""

from __future__ import annotations

import re
import secrets
from collections.abc import Mapping
from typing import Any

from ._database import Database
from ._errors import InvalidError, NotFoundError
from ._reader import Reader

# These are keys of a checkpoint's dict that no keyword can have.
GLOBALS, ABOUT = "global-generators", "about-this-save"
DEFAULT_NAME = "checkpoint"


def is_checkpoint(reader: Reader, name: str) -> bool:
    return name in reader and reader.kind(name) == "dict" and GLOBALS in reader.dict(name)


class Saves:
    def __init__(self, db: Database, name: str) -> None:
        self._db, self.name = db, name

    def saver(self, version: int) -> str | None:
        """Return the name of the checkpoint whose save a version is, if any."""
        with self._db.at(version) as then:
            changes = [c for commit in then.log(limit=1) for c in commit["changes"]]
            made = [c["name"] for c in changes if c["action"] in ("created", "replaced")]
            return next((name for name in made if is_checkpoint(then, name)), None)

    def _is_ours(self, tag: str, tags: Mapping[str, int]) -> bool:
        """Report whether a tag is free, or at least no other checkpoint's."""
        return tag not in tags or self.saver(tags[tag]) in (None, self.name)

    def tags_for(self, label: str | None) -> list[str]:
        """Return the tags of the next save."""
        tags, chosen = self._db.tags(), set()
        for word in {self.name, label or self.name}:
            ours = self._is_ours(word, tags)
            # Two checkpoints may find a name free at once, so each has a tag of its own too.
            if not ours or self.name not in (word, DEFAULT_NAME) or f"{self.name}/{word}" in tags:
                chosen.add(f"{self.name}/{word}")
            if ours:
                chosen.add(word)
        return sorted(chosen)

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
        try:
            commits = self._db.log(self.name)
        except NotFoundError:
            return []
        holds = [one for one in self._holds() if not self._is_epoch(one)]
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
        if self.name in tags and self._is_ours(self.name, tags):
            return tags[self.name]
        # A backup of one version has no tags.
        if is_checkpoint(self._db, self.name):
            return int(self._db._ask("stat", name=self.name)["changed"])
        return None

    def find(self, which: int | str | Mapping[str, Any]) -> tuple[str, int]:
        """Return the checkpoint and the version that a name, a version or a listed save means."""
        if isinstance(which, Mapping):
            return which["checkpoint"], which["version"]
        tags = self._db.tags()
        if (own := f"{self.name}/{which}") in tags:
            return self.name, tags[own]
        if isinstance(which, str) and which not in tags and (newest := self.newest()) is not None:
            with self._db.at(newest) as then:
                if then.dict(self.name).get(ABOUT, {}).get("name") == which:
                    return self.name, newest
        with self._db.at(which) as then:
            saver = self.saver(then.version) or self.name
            explicit = which == saver or str(which).startswith(saver + "/")
            if saver != self.name and not explicit and is_checkpoint(then, self.name):
                raise InvalidError(
                    f"{which!r} is a save of the checkpoint {saver!r}, not of {self.name!r}; pass"
                    " an item of the list() of the one that you mean"
                )
            return saver, then.version
