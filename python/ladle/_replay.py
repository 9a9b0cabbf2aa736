"""Prioritized replay buffers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _files, _inputs
from ._arrays import DTYPES, Array, Given, vector
from ._errors import InvalidError, NotFoundError
from ._inputs import PathLike
from ._replay_rows import Layout
from ._scope import Handle, Live, Object, Pending, version_of, warn_of
from ._transport.connection import Call

_SETTINGS = [
    "capacity",
    "fields",
    "alpha",
    "epsilon",
    "largest_held",
    "episodes",
    "min_size",
    "samples_per_insert",
    "slack",
]
_REQUEST_BYTES = 128 << 20  # more rows than this are streamed as a file


@dataclass(slots=True, eq=False)
class ReplayBatch(Mapping[str, Array]):
    """Each field's rows by its name. `version` is None if the draw saw unflushed writes."""

    fields: dict[str, Array]
    ids: Array
    weight: Array
    probability: Array
    seed: int
    version: int | None
    # For n steps. The target is reward + discount * value(next_obs).
    steps: Array = None
    discount: Array = None
    # For sequences, the id of every step.
    step_ids: Array = None
    # For a draw with a goal, the goal's fields.
    goal: dict[str, Array] | None = None
    # With `step_rewards`, each of the n steps' own reward, and zeros after an item's last.
    step_rewards: Array = None
    # From `get`, in the place of the weights and the probabilities.
    priority: Array = None

    def __getitem__(self, name: str) -> Array:
        return self.fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)


class Replay(Object):
    """A buffer of fixed capacity. Writes are durable on return, unless it is `buffered`.

    Buffered writes are checked and copied at once, and every later call of this process sees
    them. They are durable after `flush`, a tag, a transaction or closing, or within about 300 ms.
    This process keeps them until then, and sends them again if the service dies.
    """

    def __init__(
        self,
        parent: Handle,
        name: str,
        *,
        buffered: bool = False,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(parent, name)
        self.buffered = buffered
        # Asking within a transaction would make it conflict with every other writer.
        scope = self._scope.live if isinstance(self._scope, Pending) else self._scope
        spec = settings or scope.call(Call("replay/describe", {"name": name}))
        # What it was created with: `capacity`, `fields`, `alpha` and so on.
        self.settings: dict[str, Any] = {key: spec[key] for key in _SETTINGS}
        self._layout = Layout(name, spec)
        self._one_stream = spec["episodes"] is not None and "stream" not in spec["episodes"]

    @property
    def capacity(self) -> int:
        return int(self.settings["capacity"])

    def __len__(self) -> int:
        return int(self._ask("replay/describe", name=self.name)["size"])

    def counts(self) -> dict[str, int]:
        """Return the `size`, and how many rows were ever `added`."""
        reply = self._ask("replay/describe", name=self.name)
        return {"size": reply["size"], "added": reply["added"]}

    def __bool__(self) -> bool:
        return True

    def stats(self, top: int = 10) -> dict[str, Any]:
        """Flush, and return what `ladle replay stats` does, for which it reads every priority."""
        return dict(self._ask("replay/stats", name=self.name, top=top))

    def add(
        self,
        rows: Mapping[str, Any] | None = None,
        /,
        *,
        priority: Any = None,
        new_episodes: bool = False,
        consecutive: bool = False,
        **fields: Any,
    ) -> Array | None:
        """Add one row or several, as keywords or in a dict, and return their ids.

        Values are converted to their field's dtype if that holds them. A row without a priority
        gets the largest so far. `new_episodes` keeps the rows from going on with open episodes.
        `consecutive` tells a buffer without a `stream` that they are steps of one environment.
        There are no ids if the handle is buffered or in a transaction.
        """
        if rows is not None:
            fields = {**rows, **fields}
        layout, scope = self._layout, self._scope
        if not (self.buffered and isinstance(scope, Live)):
            return self._add_now(fields, priority, new_episodes, consecutive)
        count, copies = layout.copies(fields)
        size = count * layout.row_bytes
        # A paced add must hold up only its caller, and one that may be refused must fail here.
        doubtful = count > 1 and self._one_stream and not consecutive
        if layout.paced or doubtful or size > _REQUEST_BYTES:
            self._add_now(fields, priority, new_episodes, consecutive)
        elif count:
            priorities = None if priority is None else layout.priorities(priority, count)
            sort = None if new_episodes else (layout, priorities is None)
            item = count, copies, priorities, new_episodes
            scope.client(True).outbox.put(self.name, sort, self._spell_rows, item, size)
        return None

    def _add_now(
        self,
        fields: Mapping[str, Any],
        priority: Any,
        new_episodes: bool = False,
        consecutive: bool = False,
    ) -> Array | None:
        """Send rows at once, and so learn their ids even if they are buffered."""
        layout, scope = self._layout, self._scope
        arrays = layout.arrays(fields)
        named, count = layout.named(arrays), len(arrays[0])
        priorities = None if priority is None else layout.priorities(priority, count)
        args: dict[str, Any] = {"rows": named, "priorities": priorities}
        if count * layout.row_bytes > _REQUEST_BYTES and isinstance(scope, Live):
            if priorities is not None:
                named["priority"] = Given(priorities, DTYPES["float64"])
            args = {"input": _inputs.of_safetensors("rows.safetensors", named)}
        buffered = self.buffered and isinstance(scope, Live) and "rows" in args
        args |= {"name": self.name, "new_episodes": new_episodes, "buffered": buffered}
        args["consecutive"] = consecutive
        call = Call("replay/add", args, self._convert, True)
        if buffered:
            # The call may be sent again later, by when the caller may have changed its arrays.
            args["rows"] = {key: Given(one.bits.copy(), one.dtype) for key, one in named.items()}
            args["priorities"] = None if priorities is None else priorities.copy()
            client, size = scope.live.client(True), count * layout.row_bytes
            reply = client.call_buffered(call, size)
        else:
            reply = scope.call(call)
        return reply.get("ids") if isinstance(scope, Live) else None

    def _spell_rows(self, items: list[Any]) -> tuple[str, dict[str, Any]]:
        counts, copies, priorities, new_episodes = zip(*items, strict=True)
        return "replay/add", {
            "name": self.name,
            "buffered": True,
            "rows": self._layout.joined(sum(counts), list(copies)),
            "priorities": None if priorities[0] is None else np.concatenate(priorities),
            "new_episodes": new_episodes[0],
            "consecutive": True,
        }

    def add_file(
        self, path: PathLike | Sequence[PathLike], *, cast: bool = False, new_episodes: bool = False
    ) -> Array:
        """Add the rows of `.npz`, safetensors or `.pt` files durably, and return their ids."""
        args = {
            "input": _files.input_of(path, "the rows"),
            "cast": cast,
            "new_episodes": new_episodes,
        }
        reply = self._scope.call(
            Call("replay/add", {"name": self.name, **args}, self._convert, True)
        )
        warn_of(reply)
        return reply.get("ids")

    def update_priorities(self, ids: Any, priorities: Any) -> int | None:
        """Set priorities, and return how many ids were skipped because their rows are gone.

        That is None if the handle is buffered or in a transaction.
        """
        ids = vector(ids, "ids").copy()
        priorities = self._layout.priorities(priorities, len(ids))
        args = {"name": self.name, "ids": ids, "priorities": priorities}
        if self.buffered and isinstance(self._scope, Live):
            self._scope.client(True).outbox.put(self.name, None, _spell_update, args, 16 * len(ids))
            return None
        reply = self._write("replay/update", **args)
        return reply.get("skipped") if isinstance(self._scope, Live) else None

    def sample(
        self,
        batch_size: int,
        *,
        beta: float = 0.4,
        seed: int | None = None,
        normalize: str = "buffer",
        uniform: bool = False,
        stratified: bool = False,
        n_step: int | None = None,
        gamma: float | None = None,
        step_rewards: bool = False,
        length: int | None = None,
        partial: bool = False,
        by_episode: bool = False,
        goal: str | None = None,
        goal_fields: Sequence[str] = (),
        wait: bool = False,
    ) -> ReplayBatch:
        """Draw rows, n-step transitions or sequences of `length`; see docs/reference/replay.md.

        Weights are normalised by the largest of the "buffer" or of the "batch". With too few rows
        it raises NotReadyError, or with `wait` waits for them.
        """
        if normalize not in ("buffer", "batch"):
            raise InvalidError(f'normalize must be "buffer" or "batch", not {normalize!r}')
        args = {"name": self.name, "batch_size": batch_size, "beta": beta, "seed": seed}
        if normalize == "batch" or uniform or stratified or wait:
            args |= {"normalize_by_batch": normalize == "batch", "uniform": uniform}
            args |= {"stratified": stratified, "wait": wait}
        if n_step is not None or length is not None or gamma is not None:
            args |= {"steps": n_step, "gamma": gamma, "length": length}
        if partial or by_episode or goal or goal_fields or step_rewards:
            args |= {"partial": partial, "by_episode": by_episode, "step_rewards": step_rewards}
            args |= {"goal": goal, "goal_fields": _names(goal_fields)}
        call, scope = Call("replay/sample", args, self._convert), self._scope
        outbox = scope.client().outbox if isinstance(scope, Live) else None
        if outbox and outbox.waiting and not (wait or self._layout.paced):
            try:
                r = outbox.send_with(call)
            finally:
                scope.live.client().pool.losses.report()
        else:
            r = scope.call(call)
        drawn = r["fields"], r["ids"], r["weight"], r["probability"], r["seed"], version_of(r)
        batch = ReplayBatch(*drawn, r.get("steps"), r.get("discount"), None, r.get("goal"))
        if step_rewards:
            batch.step_rewards = r["step_rewards"]
        if length:
            batch.step_ids = r["step_ids"].reshape(-1, length)
        return batch

    def get(
        self, ids: Any = None, *, index: Any = None, fields: Sequence[str] | None = None
    ) -> ReplayBatch:
        """Read the rows that have some ids, or that stand at an `index` from the oldest, or all.

        An id whose row is gone raises NotFoundError. `fields` names those that are wanted.
        """
        args = {
            "name": self.name,
            "ids": None if ids is None else vector(ids, "ids"),
            "index": None if index is None else vector(index, "index"),
            "fields": None if fields is None else _names(fields),
        }
        r = self._scope.call(Call("replay/get", args, self._convert))
        priority = r.get("priority", self._convert(np.empty(0), DTYPES["float64"]))
        return ReplayBatch(
            r.get("fields", {}), r["ids"], None, None, 0, version_of(r), priority=priority
        )

    def flush(self) -> int:
        """Make every write so far durable, and return a version that has them."""
        if not isinstance(self._scope, Live):
            raise InvalidError("a buffer cannot be flushed in a snapshot or a transaction")
        if (reply := self._scope.client(True).flush(self.name)) is None:
            raise NotFoundError(f"the buffer {self.name!r} has been removed")
        return int(reply["version"])

    def export(self, path: PathLike, *, format: str | None = None) -> None:
        """Write every row with its `priority` and `ids`, as `.npz`, safetensors or `.pt`."""
        self._export("replay/export", path, format, name=self.name)


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _spell_update(items: list[Any]) -> tuple[str, dict[str, Any]]:
    return "replay/update", {**items[0], "buffered": True}
