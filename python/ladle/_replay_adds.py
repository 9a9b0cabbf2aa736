"""The ways in which rows reach a replay buffer: at once, queued, or as a file."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _files, _inputs
from ._arrays import DTYPES, Array, Given
from ._errors import Error
from ._inputs import File
from ._replay_rows import Layout
from ._rollouts import RolloutLayout, is_rollouts
from ._scope import Handle, Live, Object, Pending, warn_of
from ._transport.connection import Call
from ._transport.outbox import Outbox

_SETTINGS = [
    "capacity",
    "fields",
    "alpha",
    "epsilon",
    "largest_held",
    "episodes",
    "rollouts",
    "min_size",
    "samples_per_insert",
    "slack",
]
_REQUEST_BYTES = 128 << 20  # more rows than this are streamed as a file
_LAUNCH_BYTES = 1792 << 10  # twice this fits in the outbox, which else would wait for the service


class ReplayAdds(Object):
    """The part of a Replay that knows its settings and adds rows."""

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
        self._rollouts = RolloutLayout(name, spec) if is_rollouts(spec) else None
        self._layout = self._rollouts.fixed if self._rollouts else Layout(name, spec)
        self._max_draws: int = (spec["rollouts"] or {}).get("max_draws", 0)
        self._queued_bytes = 0  # queued since they were last launched
        self._one_stream = spec["episodes"] is not None and "stream" not in spec["episodes"]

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
        There are no ids in a transaction, nor from a buffered handle unless it has `later` fields.

        For several rows, a field of any length takes a list of arrays, a 2-D array, a nested tensor
        or a Ragged.
        """
        if rows is not None:
            fields = {**rows, **fields}
        layout, scope = self._layout, self._scope
        if self._rollouts:
            return self._add_rollouts(self._rollouts, fields, priority)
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
            outbox = scope.client(True).outbox
            if layout.cutters:
                size = layout.kept_bytes(count)
            outbox.put(self.name, sort, self._spell_rows, item, size)
            if layout.cutters:
                self._send_ahead(outbox, size)
        return None

    def _send_ahead(self, outbox: Outbox, size: int) -> None:
        """Count large rows that were queued, and let the service store them while this goes on."""
        self._queued_bytes += size
        if self._queued_bytes > _LAUNCH_BYTES:
            self._queued_bytes = 0
            with contextlib.suppress(Error):  # they stay queued, and the next call reports this
                outbox.launch(Call("replay/describe", {"name": self.name}))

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

    def _add_rollouts(
        self, layout: RolloutLayout, fields: Mapping[str, Any], priority: Any
    ) -> Array | None:
        scope, rows = self._scope, layout.rows(fields)
        if priority is not None:
            rows.priorities = self._layout.priorities(priority, rows.count)
        if not isinstance(scope, Live):
            self._write("replay/add", **layout.add_request([rows]))
            return None
        # The ids are needed only to fill in fields later. A paced add must hold up only its caller.
        gives_ids = not self.buffered or layout.has_later
        if rows.size > _REQUEST_BYTES:
            file = _inputs.of_safetensors("rows.safetensors", layout.arrays(rows))
            call = Call("replay/add", {"name": self.name, "input": file}, self._convert, True)
        elif gives_ids or self._layout.paced:
            args = layout.add_request([rows]) | {"buffered": self.buffered}
            call = Call("replay/add", args, self._convert, True)
        else:
            outbox = scope.client(True).outbox
            outbox.put(self.name, (layout, priority is None), layout.spell_adds, rows, rows.size)
            self._send_ahead(outbox, rows.size)
            return None
        if call.args.get("buffered"):
            reply = scope.client(True).call_buffered(call, rows.size)
        else:
            reply = scope.call(call)
        return reply["ids"] if gives_ids else None

    def _spell_rows(self, items: list[Any]) -> tuple[str, dict[str, Any]]:
        counts, copies, priorities, new_episodes = zip(*items, strict=True)
        return "replay/add", {
            "name": self.name,
            "buffered": True,
            **self._layout.joined(sum(counts), list(copies)),
            "priorities": None if priorities[0] is None else np.concatenate(priorities),
            "new_episodes": new_episodes[0],
            "consecutive": True,
        }

    def add_file(
        self, path: File | Sequence[File], *, cast: bool = False, new_episodes: bool = False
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
