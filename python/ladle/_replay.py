"""Prioritized replay buffers."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Unpack

import numpy as np

from . import _notebook
from ._arrays import DTYPES, vector
from ._draws import Draws, RolloutOptions
from ._errors import InvalidError, NotFoundError
from ._inputs import File
from ._replay_adds import ReplayAdds
from ._replay_batch import ReplayBatch, batch_of
from ._replay_loader import ReplayLoader
from ._scope import Frozen, Live
from ._transport.connection import Call
from ._transport.messages import Packed, placed


class Replay(ReplayAdds):
    """A buffer of fixed capacity. Writes are durable on return, unless it is `buffered`.

    Buffered writes are checked and copied at once, and every later call of this process sees
    them. They are durable after `flush`, a tag, a transaction or closing, or within about 300 ms.
    This process keeps them until then, and sends them again if the service dies.
    """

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

    def _sizes(self) -> str:
        about = self._ask("replay/describe", name=self.name)
        names = ", ".join(field["name"] for field in about["fields"])
        return f" with {about['size']} of {about['capacity']} rows ({names})"

    def _repr_html_(self) -> str:
        return _notebook.replay_view(self)

    def stats(self, top: int = 10) -> dict[str, Any]:
        """Flush, and return what `ladle replay stats` does, for which it reads every priority."""
        return dict(self._ask("replay/stats", name=self.name, top=top))

    def update_priorities(self, ids: Any, priorities: Any) -> int | None:
        """Set priorities, and return how many ids were skipped because their rows are gone.

        That is None if the handle is buffered or in a transaction.
        """
        ids, scope = vector(ids, "ids"), self._scope
        is_live = type(scope) is Live
        args = Packed(_update_args(self.name, len(ids), self.buffered and is_live))
        args.outside = ids.tobytes() + self._layout.priority_bytes(priorities, len(ids))
        if args["buffered"]:
            outbox = scope.live.client(True).outbox
            outbox.put(self.name, None, _spell_update, args, len(args.outside))
            return None
        reply = scope.call(Call("replay/update", args, write=True))
        return reply.get("skipped") if is_live else None

    def update(
        self, ids: Any, rows: Mapping[str, Any] | None = None, /, **fields: Any
    ) -> int | None:
        """Fill in or replace fields of rollouts durably, with a row of values for each id.

        Return how many ids were skipped because their rows are gone, or None in a transaction.
        The field that forms the groups cannot be changed.
        """
        if not self._rollouts:
            raise InvalidError(
                f"the rows of {self.name!r} cannot be changed; create it with the fields to fill in"
                " listed in later=, or for priorities call update_priorities"
            )
        values = self._rollouts.rows({**(rows or {}), **fields}, partly=True)
        args = self._rollouts.request([values])
        reply = self._write("replay/set", ids=vector(ids, "ids"), **args)
        return reply.get("skipped") if isinstance(self._scope, Live) else None

    def delete(self, ids: Any) -> int | None:
        """Delete rows durably, and return what `update` does. Steps of episodes are refused."""
        reply = self._write("replay/delete", name=self.name, ids=vector(ids, "ids"))
        return reply.get("skipped") if isinstance(self._scope, Live) else None

    def sample(
        self,
        batch_size: int | None = None,
        *,
        beta: float = 0.4,
        seed: int | None = None,
        replace: bool | None = None,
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
        groups: bool = False,
        at_least: Mapping[str, int] | None = None,
        max_tokens: int | None = None,
        token_fields: Sequence[str] = (),
        peek: bool = False,
        uncounted: Any = None,
        wait: bool = False,
        timeout: float | None = None,
    ) -> ReplayBatch:
        """Draw rows, n-step transitions or sequences of `length`; see docs/reference/replay.md.

        Weights are normalised by the largest of the "buffer" or of the "batch". With too few rows
        it raises NotReadyError, or with `wait` waits for them, for up to `timeout` seconds. Items
        are drawn with replacement, unless `replace` is False, they are groups, or the buffer has
        `max_draws`. Without replacement, `probability` and `weight` are as for the first pick.

        `at_least` has one integer field, and the least value that a row or a whole group must have.
        `max_tokens` ends the batch before the first item with which any one array of any length,
        or those in `token_fields` together, would pass that many values. The batch size is then
        optional, and a first item that is too long by itself is an error.

        A draw is counted towards `max_draws` on disk before it returns, unless it has `peek` or
        reads a snapshot. `uncounted` has a row's id for each earlier draw of it that is yet to be
        counted, and leaves out the rows that those draws would delete.
        """
        if normalize not in ("buffer", "batch"):
            raise InvalidError(f'normalize must be "buffer" or "batch", not {normalize!r}')
        args: dict[str, Any] = {
            "name": self.name,
            "batch_size": batch_size,
            "beta": beta,
            "seed": seed,
        }
        if normalize == "batch" or uniform or stratified or wait:
            args |= {"normalize_by_batch": normalize == "batch", "uniform": uniform}
            args |= {"stratified": stratified, "wait": wait}
        if n_step is not None or length is not None or gamma is not None:
            args |= {"steps": n_step, "gamma": gamma, "length": length}
        if partial or by_episode or goal or goal_fields or step_rewards:
            args |= {"partial": partial, "by_episode": by_episode, "step_rewards": step_rewards}
            args |= {"goal": goal, "goal_fields": _names(goal_fields)}
        if replace is not None or groups or at_least or max_tokens is not None or token_fields:
            if replace and (groups or self._max_draws):
                raise InvalidError("groups, and rows that retire, are drawn without replacement")
            args |= {"distinct": replace is not None and not replace, "groups": groups}
            args |= {"at_least": at_least, "max_tokens": max_tokens}
            args["token_fields"] = _names(token_fields)
        if timeout is not None:
            args["timeout"] = timeout
        if uncounted is not None:
            args["uncounted"] = vector(uncounted, "uncounted")
        if self._max_draws and not peek and not isinstance(self._scope, Frozen):
            return batch_of(self._take(args), self._rollouts)
        if peek:
            args["peek"] = True
        call, scope = Call("replay/sample", args, self._convert), self._scope
        outbox = scope.client().outbox if isinstance(scope, Live) else None
        if outbox and outbox.waiting and not (wait or self._layout.paced):
            try:
                r = outbox.send_with(call)
            finally:
                scope.live.client().pool.losses.report()
        else:
            r = scope.call(call)
        return batch_of(r, self._rollouts, length)

    def _take(self, args: dict[str, Any]) -> Any:
        """Make a draw that counts. If its reply is lost, draw the same again from its version."""
        if not isinstance(self._scope, Live):
            raise InvalidError(
                "a draw in a transaction cannot count towards max_draws; draw with peek=True, or"
                " from buf.draws() as a part of a Checkpoint"
            )
        if args["seed"] is None:
            args["seed"] = secrets.randbits(53)
        reply = self._scope.call(Call("replay/take", args, self._convert, True))
        if reply.get("repeated"):
            again = args | {"at": reply["version"], "wait": False}
            return self._scope.call(Call("replay/sample", again, self._convert))
        return reply

    def sample_groups(
        self, n: int | None = None, *, peek: bool = False, **options: Unpack[RolloutOptions]
    ) -> ReplayBatch:
        """Draw n different complete groups, by the mean of their priorities. See `sample`.

        Each one's rows are together, so `batch["reward"].reshape(n, -1)` has a group in each row.
        """
        return self.sample(n, groups=True, peek=peek, **options)

    def draws(self) -> Draws:
        """Return a way to draw in which the draws count only when a Checkpoint is saved."""
        if not self._max_draws:
            raise InvalidError(f"{self.name!r} has no max_draws, so it counts no draws")
        return Draws(self)

    def get(
        self,
        ids: Any = None,
        *,
        index: Any = None,
        lacking: str | None = None,
        fields: Sequence[str] | None = None,
    ) -> ReplayBatch:
        """Read the rows that have some ids, or that stand at an `index` from the oldest, or all.

        `lacking` chooses the rollouts that have yet to be given that field. An id whose row is
        gone raises NotFoundError. `fields` names those that are wanted. A value that has not been
        filled in reads as NaN, 0 or empty, and the batch's `filled` tells which those are.
        """
        args = {
            "name": self.name,
            "ids": None if ids is None else vector(ids, "ids"),
            "index": None if index is None else vector(index, "index"),
            "lacking": lacking,
            "fields": None if fields is None else _names(fields),
        }
        r = self._scope.call(Call("replay/get", args, self._convert))
        r.setdefault("priority", self._convert(np.empty(0), DTYPES["float64"]))
        return batch_of(r, self._rollouts)

    def loader(
        self,
        batch_size: int | None = None,
        *,
        beta: float | Callable[[int], float] = 0.4,
        seed: int | None = None,
        **options: Any,
    ) -> ReplayLoader:
        """Return an endless iterator of batches, which draws each while the one before is in use.

        The options are those of `sample`. `beta` and `at_least` may be functions of the batch's
        number, which counts from 0. Update priorities through a `buffered` handle, or each step
        still waits for the disk.
        """
        return ReplayLoader(self, batch_size, seed, {"beta": beta, **options})

    def flush(self) -> int:
        """Make every write so far durable, and return a version that has them."""
        if not isinstance(self._scope, Live):
            raise InvalidError("a buffer cannot be flushed in a snapshot or a transaction")
        if (reply := self._scope.client(True).flush(self.name)) is None:
            raise NotFoundError(f"the buffer {self.name!r} has been removed")
        return int(reply["version"])

    def export(self, path: File, *, format: str | None = None) -> None:
        """Write every row with its `priority` and `ids`, as `.npz`, safetensors or `.pt`."""
        self._export("replay/export", path, format, name=self.name)


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


@lru_cache(256)
def _update_args(name: str, count: int, buffered: bool) -> dict[str, Any]:
    """Return the arguments of an update whose outside bytes are the ids and then the priorities."""
    ids = placed(0, DTYPES["int64"].number, (count,))
    priorities = placed(8 * count, DTYPES["float64"].number, (count,))
    return {"name": name, "ids": ids, "priorities": priorities, "buffered": buffered}


def _spell_update(items: list[Any]) -> tuple[str, dict[str, Any]]:
    return "replay/update", items[0]
