"""Saving and restoring everything that a training run needs to go on."""

from __future__ import annotations

import random
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._database import Database, Snapshot
from ._errors import InvalidError, NotFoundError
from ._loader import Loader
from ._nested import flatten, rebuild
from ._replay import Replay
from ._tensor import Group

_GLOBALS = "global-generators"  # which no keyword can be called


class _Part(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], object]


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
        thing.clear()
        thing.update(state)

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
        " load_state_dict, or be a random generator, a dict or a replay buffer"
    )


class Checkpoint:
    """Some things that are saved in one tagged commit, and restored in one call.

    Each keyword names one: a model, an optimizer, a loader or anything else with `state_dict`;
    a random generator; a dict, which is restored in place; or a replay buffer of this file or an
    adapter of one, which is rolled back. The global generators of Python, NumPy and torch are
    always included.

    They are stored as the dict `name` and a group `name/KEYWORD` for each that has arrays.
    """

    def __init__(self, db: Database, name: str = "checkpoint", /, **parts: Any) -> None:
        self._db, self.name = db, name
        self._parts = {_GLOBALS: _Part(_get_globals, _set_globals)}
        self._buffers: dict[str, Any] = {}
        self._loaders = [thing for thing in parts.values() if isinstance(thing, Loader)]
        for key, thing in parts.items():
            if isinstance(thing, Replay) or hasattr(thing, "_ladle_buffer"):
                self._buffers[key] = thing
            if key not in self._buffers or hasattr(thing, "state_dict"):
                self._parts[key] = _part(key, thing)

    def _buffer_names(self) -> list[str]:
        places = [
            (thing._scope.live.address, thing.name)
            if isinstance(thing, Replay)
            else thing._ladle_buffer()
            for thing in self._buffers.values()
        ]
        for address, name in places:
            if address != self._db._scope.address:
                raise InvalidError(f"the buffer {name!r} is in {address}, not in this file")
        return [name for _, name in places]

    def save(self, tag: str | None = None, *, message: str = "") -> int:
        """Commit it all, move the tag of its name and any other there, and return the version."""
        self._buffer_names()
        tags = sorted({self.name, tag or self.name})
        kept = self._keep_epochs(tags)
        version = self._commit(tags, message)
        for old in self._db.tags().keys() - kept:
            if re.fullmatch(rf"({'|'.join(map(re.escape, tags))})@epoch-at-\d+", old):
                self._db.delete_tag(old)
        return version

    def _keep_epochs(self, tags: list[str]) -> set[str]:
        """Tag the version of each epoch under way whose data has changed since it began."""
        kept, newest = set(), self._db._scope
        for loader in self._loaders:
            version, is_ours = loader.version, loader._source._scope.live.address == newest.address
            if version is not None and is_ours and loader._changed_since(version, newest):
                for name in (f"{tag}@epoch-at-{version}" for tag in tags):
                    self._db.tag(name, version, move=True)
                    kept.add(name)
        return kept

    def _commit(self, tags: list[str], message: str) -> int:
        flat = {key: flatten(part.get(), key) for key, part in self._parts.items()}
        with self._db.transaction(message, tags=tags) as tx:
            index = {key: [outline, bool(arrays)] for key, (outline, arrays) in flat.items()}
            if self.name in tx and _GLOBALS not in tx.dict(self.name):
                raise InvalidError(f"{self.name!r} is not a checkpoint; give this one another name")
            tx.create_dict(self.name, index, overwrite=True)
            for key, (_, arrays) in flat.items():
                if arrays:
                    tx.put_tensors(f"{self.name}/{key}", arrays)
            return tx.commit()

    def restore(self, tag: int | str | None = None) -> bool:
        """Bring it all back from a tag or a version.

        Without one it takes the tag of its own name, and returns False if there is none yet.
        """
        if tag is None and self.name not in self._db.tags():
            return False
        with self._db.at(self.name if tag is None else tag) as then:
            states = self._read(then)
            buffers = [name for name in self._buffer_names() if name in then or name in self._db]
            for key in reversed(self._parts):  # the global generators last
                self._parts[key].set(states[key])
            if buffers:
                self._db.rollback(then.version, *buffers, message=f"restore {self.name}")
        return True

    def _read(self, then: Snapshot) -> dict[str, Any]:
        """Read everything before anything is changed."""
        index, states = then.dict(self.name).read(), {}
        if _GLOBALS not in index:
            raise NotFoundError(f"version {then.version} has no checkpoint called {self.name!r}")
        for key in self._parts:
            if key not in index:
                saved = ", ".join(name for name in index if name != _GLOBALS)
                raise NotFoundError(f"the checkpoint {self.name!r} has no {key}; it has {saved}")
            (outline, has_arrays), group = index[key], Group(then, f"{self.name}/{key}")
            group._convert = lambda bits, dtype: (bits, dtype)
            states[key] = rebuild(outline, group.read() if has_arrays else {})
        return states
