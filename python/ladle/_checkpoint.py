"""Saving and restoring everything that a training run needs to go on."""

from __future__ import annotations

import builtins
import operator
import random
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._database import Database, Snapshot
from ._draws import Draws
from ._errors import AbortedError, DiscardedError, InvalidError, NotFoundError
from ._inputs import PathLike
from ._loader import Loader
from ._nested import flatten, rebuild, retype
from ._remote_saves import RemoteSaves
from ._replay import Replay
from ._saves import ABOUT, GLOBALS, Saves, is_checkpoint
from ._starts import Starts, stat
from ._state import Dict, List
from ._tensor import Group

_EARLIER = "restore an earlier save from list()"


class _Part(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], object]


class _Loaded(NamedTuple):
    """A save that has been read and checked."""

    then: Snapshot
    states: dict[str, Any]
    origins: dict[str, str]  # for each object to restore, the one that it gets its content from


def _get_globals() -> dict[str, Any]:
    states = {"random": random.getstate(), "numpy": np.random.get_state()}
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state()
        if torch.cuda.is_initialized():
            states["cuda"] = torch.cuda.get_rng_state_all()
    return states


def _set_globals(states: dict[str, Any]) -> None:
    random.setstate(states["random"])
    np.random.set_state(states["numpy"])
    if "torch" in states:
        torch = sys.modules["torch"]  # which reading the state has imported
        torch.set_rng_state(states["torch"])
        for device, state in enumerate(states.get("cuda", [])[: torch.cuda.device_count()]):
            torch.cuda.set_rng_state(state, device)


def _part(name: str, thing: Any) -> _Part:
    def refill(state: dict[Any, Any]) -> None:
        state = {key: retype(value, thing.get(key)) for key, value in state.items()}
        thing.clear()
        thing.update(state)

    if isinstance(thing, Draws):
        return _Part(dict, lambda _: thing.forget())
    if hasattr(thing, "_ladle_state"):  # an adapter whose state_dict would copy its rows
        return _Part(thing._ladle_state, thing.load_state_dict)
    if hasattr(thing, "state_dict") and hasattr(thing, "load_state_dict"):
        return _Part(thing.state_dict, thing.load_state_dict)
    if isinstance(thing, np.random.Generator):
        bits = thing.bit_generator
        return _Part(lambda: bits.state, lambda state: setattr(bits, "state", state))
    if isinstance(thing, random.Random):
        return _Part(thing.getstate, thing.setstate)
    if hasattr(thing, "get_state") and hasattr(thing, "set_state"):
        return _Part(thing.get_state, thing.set_state)
    if isinstance(thing, dict):
        return _Part(lambda: thing, refill)
    raise TypeError(
        f"{name} is a {type(thing).__name__}; a part of a checkpoint must have state_dict and"
        " load_state_dict, or be a random generator, a dict, or a buffer, dict or list of the file"
    )


class Checkpoint:
    """Some things that are saved in one commit, and restored in one call.

    Each keyword names one: a model, an optimizer, a loader or anything else with `state_dict`;
    a random generator; a dict, which is restored in place; or a replay buffer, a dict or a list of
    this file, which is rolled back. The global generators of Python, NumPy and torch are included,
    CUDA's too. A state may have tensors, arrays, numbers, text and bytes, in dicts, lists, tuples,
    sets and deques. Nothing is pickled.

    `keep=N` keeps the last N saves and the named ones, and frees the rest. Without it, every save
    stays until a gc.

    `push=URL` pushes the file to a remote in the background after each save. `restore` first pulls
    from there, so a run goes on from an empty disk.

    They are stored as the dict `name` and a group `name/KEYWORD` for each that has arrays.
    """

    def __init__(
        self,
        db: Database,
        name: str = "checkpoint",
        /,
        *,
        keep: int | None = None,
        push: PathLike | None = None,
        **parts: Any,
    ) -> None:
        self._db, self.name, self._saves = db, name, Saves(db, name)
        self._starts = Starts(db, name)
        self.keep = None if keep is None else operator.index(keep)
        if self.keep is not None and self.keep < 1:
            raise InvalidError(f"keep is {keep}; it must be at least 1")
        self._remote = None if push is None else RemoteSaves(db, self._saves, push, self.keep)
        self._parts = {GLOBALS: _Part(_get_globals, _set_globals)}
        self._objects: dict[str, Any] = {}  # the parts that are in the file themselves
        self._loaders = [thing for thing in parts.values() if isinstance(thing, Loader)]
        self._draws = [thing for thing in parts.values() if isinstance(thing, Draws)]
        for key, thing in parts.items():
            if isinstance(thing, Replay | Dict | List) or hasattr(thing, "_ladle_buffer"):
                self._objects[key] = thing
            if key not in self._objects or hasattr(thing, "state_dict"):
                self._parts[key] = _part(key, thing)

    def __repr__(self) -> str:
        parts = ", ".join(key for key in self._parts | self._objects if key != GLOBALS)
        keep = "" if self.keep is None else f", keep={self.keep}"
        return f"<ladle.Checkpoint {self.name!r} of ({parts}){keep} in {self._db._scope.address}>"

    def _object_names(self) -> dict[str, str]:
        names = {}
        for key, thing in self._objects.items():
            adapted = hasattr(thing, "_ladle_buffer")
            address, names[key] = (
                thing._ladle_buffer() if adapted else (thing._scope.live.address, thing.name)
            )
            if address != self._db._scope.address:
                raise InvalidError(f"{names[key]!r} is in {address}, not in this file")
        return names

    def save(self, tag: str | None = None, *, message: str = "") -> int:
        """Commit it all, under a name if one is given, and return the version.

        It raises ExistsError rather than replace an object of your own. With `push`, saves that are
        made during a push share the next one. If an earlier push has failed, this raises its error,
        but the save has still been made and its own push begun.
        """
        objects = self._object_names()
        tags, hold = self._saves.tags_for(tag), self._saves.new_hold()
        flat = {key: flatten(part.get(), key) for key, part in self._parts.items()}
        groups = self._saves.groups_for([key for key, (_, arrays) in flat.items() if arrays])
        # A list that is not there yet is empty, but one that was there and is missing is lost.
        absent = [key for key, name in objects.items() if name not in self._db]
        about = {"objects": objects, "name": tag, "groups": groups, "absent": absent}
        kept = self._keep_epochs(tags, hold)
        # Only a buffer's states expire by themselves, and a hold keeps those of every buffer.
        has_buffer = any(not isinstance(thing, Dict | List) for thing in self._objects.values())
        holds = [{"tag": hold, "weak": not self.keep}] if self.keep or has_buffer else []
        try:
            version = self._commit(flat, about, tags, holds, message)
        except AbortedError:  # the service has died meanwhile, and nothing was saved
            version = self._commit(flat, about, tags, holds, message)
        self._saves.drop_epoch_tags(tags, kept)
        self._starts.forget()
        if self.keep:
            self._saves.keep_last(self.keep, [self.name, *(f"{self.name}/{k}" for k in groups)])
        if self._remote:
            self._remote.push_soon()
        return version

    def wait(self) -> None:
        """Wait until the last save has been pushed, and raise if a push has failed."""
        if self._remote:
            self._remote.wait()

    def _keep_epochs(self, tags: builtins.list[str], hold: str) -> set[str]:
        """Keep the version of each epoch under way whose data has changed since it began."""
        kept, newest = set(), self._db._scope
        for loader in self._loaders:
            version, is_ours = loader.version, loader._source._scope.live.address == newest.address
            if version is not None and is_ours and loader._changed_since(version, newest):
                for name in (f"{tag}@epoch-at-{version}" for tag in tags):
                    self._db.tag(name, version, move=True)
                    kept.add(name)
                if self.keep:
                    name = f"{hold}@epoch-at-{version}"
                    self._db._write("tag/set", tag=name, at=version, hold=True, move=True)
        return kept

    def _commit(
        self, flat: Any, about: Any, tags: builtins.list[str], holds: Any, message: str
    ) -> int:
        with self._db.transaction(message, tags=tags) as tx:
            tx._holds = holds
            index = {key: [outline, bool(arrays)] for key, (outline, arrays) in flat.items()}
            tx.create_dict(self.name, index | {ABOUT: about}, overwrite=True)
            for key, (_, arrays) in flat.items():
                if arrays:
                    tx.put_tensors(f"{self.name}/{key}", arrays)
            for draws in self._draws:
                draws._count_in(tx)
            version = tx.commit()
        for draws in self._draws:
            draws.forget()
        return version

    def list(self) -> builtins.list[dict[str, Any]]:
        """List the saves, oldest first, each with its `version`, `time`, `names` and `message`."""
        return self._saves.listing()

    def restore(
        self,
        which: int | str | Mapping[str, Any] | None = None,
        *,
        parts: Iterable[str] | None = None,
    ) -> bool:
        """Bring back the newest save, and return False if there is none yet.

        `which` is instead a save's name, its version, or an item of `list()`. It may be another
        checkpoint's, as "a/best", to branch from that. `parts` names the only parts to restore.

        Without a save, the parts that are in the file go back to what they were at the first call.
        An object that you have replaced since, or that another checkpoint has too, is left alone.

        It reads everything first, so if a salvage has lost a part, it raises NotFoundError and
        changes nothing. With `push`, it pulls first, unless the file was opened read-only.
        """
        keys = self._chosen(parts)
        self._pull()
        if (loaded := self._load(which, keys)) is None:
            self._begin(keys)
            return False
        with loaded.then as then:
            untagged = loaded.origins and self.name not in self._db.tags()
            if untagged and then.version == self._saves.newest():
                self._db.tag(self.name, then.version)  # or in a backup, its buffers could expire
            for key in reversed(loaded.states):  # the global generators last
                self._parts[key].set(loaded.states[key])
            self._restore_objects(then, loaded.origins)
        return True

    def _pull(self) -> None:
        if self._remote and not self._db._scope.read_only:
            self._remote.pull()

    def _load(self, which: int | str | Mapping[str, Any] | None, keys: set[str]) -> _Loaded | None:
        """Find a save and read it, again if another process has let it go in between."""
        while True:
            tags = self._db.tags()
            try:
                if which is not None:
                    return self._load_version(*self._saves.find(which), keys)
                newest = self._saves.newest()
                return None if newest is None else self._load_version(self.name, newest, keys)
            except DiscardedError:
                if not isinstance(which, str | None) or self._db.tags() == tags:
                    raise

    def _load_version(self, source: str, version: int, keys: set[str]) -> _Loaded:
        then = self._db.at(version)
        try:
            if not is_checkpoint(then, source):
                raise NotFoundError(
                    f"version {version} has no checkpoint called {source!r}; if only some objects"
                    f" were pulled, pull that one too, and if the save was lost, {_EARLIER}"
                )
            index = then.dict(source).read()
            states = {k: _read(then, source, index, k) for k in self._parts if k in keys}
            return _Loaded(then, states, self._origins(then, source, index, keys))
        except BaseException:
            then.close()
            raise

    def _begin(self, keys: set[str]) -> None:
        """Take back what an attempt that died before its first save has added to the objects."""
        names = self._chosen_objects(keys)
        if not names or self._db._scope.read_only:
            return
        changed = self._starts.begin(names)
        shared = self._starts.of_others()
        shared.update(*(theirs.values() for theirs in self._saves.of_others().values()))
        for key, version in changed.items():
            if names[key] in shared:
                continue
            if adapter := self._parts.get(key):
                adapter.set(adapter.get())  # which makes it open its buffer again
            self._db.rollback(version, names[key], message=f"restart {self.name}")

    def _chosen_objects(self, keys: set[str]) -> dict[str, str]:
        return {key: name for key, name in self._object_names().items() if key in keys}

    def _chosen(self, parts: Iterable[str] | None) -> set[str]:
        known = {*self._parts, *self._objects}
        chosen = known if parts is None else {parts} if isinstance(parts, str) else {*parts}
        if unknown := chosen - known:
            names = ", ".join(sorted(known - {GLOBALS}))
            raise InvalidError(f"parts names {min(unknown)!r}, but this checkpoint has {names}")
        return chosen

    def _origins(
        self, then: Snapshot, source: str, index: Mapping[str, Any], keys: set[str]
    ) -> dict[str, str]:
        """Return, for each object to restore, the one that it gets its content from."""
        names = self._chosen_objects(keys)
        if not names:
            return {}
        self._db._scope.client(write=True)
        about = index.get(ABOUT, {})
        saved = about.get("objects", {})
        if source != self.name and (missing := names.keys() - saved.keys()):
            raise NotFoundError(f"the checkpoint {source!r} has no {min(missing)}")
        existed = saved.keys() - about.get("absent", ())
        version = then._ask("stat", name=source)["changed"]
        for key, name in names.items():
            origin = saved.get(key, name)
            found = stat(then, origin)
            if found is None and (key in existed or isinstance(self._objects[key], Replay)):
                raise _lost(then, origin, key)
            if found and found["changed"] > version and not self._saves.is_kept(version):
                raise DiscardedError(
                    f"{origin!r} has changed since the save at version {version}, which this file"
                    f" does not keep; back up that version instead, or leave {key} out with parts="
                )
        others = self._saves.of_others(then.version)
        if source != self.name:
            others[source] = saved
        for other, theirs in others.items():
            for key in [key for key, name in names.items() if name in theirs.values()]:
                raise InvalidError(
                    f"{names[key]!r} is also a part of the checkpoint {other!r}, whose run would"
                    f" lose what it has added; give this run an object of its own, or leave"
                    f" {key} out with parts="
                )
        return {name: saved.get(key, name) for key, name in names.items()}

    def _restore_objects(self, then: Snapshot, origins: Mapping[str, str]) -> None:
        db, message = self._db, f"restore {self.name}"
        own = [name for name, origin in origins.items() if name == origin]
        if own := [name for name in own if name in then or name in db]:
            db.rollback(then.version, *own, message=message)
        for name, origin in origins.items():
            if name != origin and origin in then:
                kind, at = then.kind(origin), {"name": origin, "at": then.version}
                route = "replay/copy" if kind == "replay" else f"{kind}/create"
                db._write(route, name=name, overwrite=True, message=message, **{"from": at})
            elif name != origin and name in db:
                db.remove(name, message=message)


def _read(then: Snapshot, name: str, index: Mapping[str, Any], key: str) -> Any:
    if key not in index:
        saved = ", ".join(part for part in index if part not in (GLOBALS, ABOUT))
        raise NotFoundError(f"the checkpoint {name!r} has no {key}; it has {saved}")
    (outline, has_arrays), group = index[key], Group(then, f"{name}/{key}")
    if has_arrays and group.name not in then:
        raise _lost(then, group.name, key)
    group._convert = lambda bits, dtype: (bits, dtype)
    return rebuild(outline, group.read() if has_arrays else {})


def _lost(then: Snapshot, name: str, key: str) -> NotFoundError:
    return NotFoundError(
        f"{name!r} is missing from the save at version {then.version}, as it is when a salvage has"
        f" lost it; leave {key} out with parts=, or {_EARLIER}"
    )
