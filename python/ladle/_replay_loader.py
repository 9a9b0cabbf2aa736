"""Drawing a replay buffer's next batch while the model trains on this one."""

from __future__ import annotations

import copy
import inspect
import operator
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from . import _seeds
from ._errors import InvalidError
from ._scope import Live, Scope
from ._transport.connection import Call
from ._transport.flight import Flight

if TYPE_CHECKING:
    from ._replay import Replay
    from ._replay_batch import ReplayBatch

# The options that may be functions of the batch's number. A request has them under the same keys.
_SCHEDULED = "beta", "at_least"


@dataclass(slots=True)
class _Ahead:
    """A draw that has been asked for early. It has a flight until its reply has been taken."""

    args: Mapping[str, Any]
    varying: dict[str, Any]  # those of them that differ from batch to batch
    reply: Any = None
    flight: Flight | None = None


class _Draws(Scope):
    """Answers a draw with the one that was made ahead, and asks for the next.

    Since it stands below `Replay.sample`, a loader has all of that method's options.
    """

    def __init__(self, live: Live) -> None:
        self.live = live
        self.ahead: _Ahead | None = None  # for the draw that comes next
        self.following: _Ahead | None = None  # for the one after that, once it has been asked for
        self.varying: tuple[dict[str, Any], dict[str, Any]] = {}, {}  # of those two

    def __getstate__(self) -> dict[str, Any]:
        reply = self.reply()
        ahead = self.ahead and replace(self.ahead, reply=reply)
        return {**vars(self), "ahead": ahead, "following": None}

    def reply(self) -> Any:
        """Return the reply to the draw ahead, or None if there is none or it has failed."""
        if (ahead := self.ahead) is None:
            return None
        if (flight := ahead.flight) is not None:
            ahead.reply, ahead.flight = self.live.client().outbox.land(flight), None
        return ahead.reply

    def call(self, call: Call) -> Any:
        client, reply = self.live.client(), self.reply()
        own, following = self.varying
        if reply is None or self.ahead is None or self.ahead.args != call.args:
            reply = client.call(call)
            self.ahead = _Ahead(call.args, own, reply)  # so that an interrupt does not lose it
        client.tidy()
        args = {**call.args, **following}
        # A draw ahead must not wait for rows, since this process's own adds wait for it.
        early = Call(call.route, {**args, "wait": False} if "wait" in args else args, call.convert)
        self.following = _Ahead(args, following, None, client.outbox.launch(early))
        return reply


class ReplayLoader:
    """An endless iterator of batches, each of which is drawn while the one before is in use.

    Batch k + 1 is drawn when batch k is taken, after every write that this process has made by
    then and before any later one. Its seed depends only on the loader's and on k. So a program
    gets the same batches however fast it runs. If that draw fails, as it does from too few rows,
    it is made again when its batch is taken, and raises or waits then. The batches are also the
    same after Ctrl-C or the death of the service. Other processes' writes count as they arrive.

    A buffer that is paced, or whose items retire, counts its draws. So it is not drawn from ahead.

    `taken` counts the batches so far. Use a loader from one thread at a time.
    """

    def __init__(
        self, buffer: Replay, batch_size: int | None, seed: int | None, options: Mapping[str, Any]
    ) -> None:
        inspect.signature(buffer.sample).bind(batch_size, **options)  # so that a typo fails here
        self._schedules = {key: options[key] for key in _SCHEDULED if callable(options.get(key))}
        fixed = {key: value for key, value in options.items() if key not in self._schedules}
        self._options = copy.deepcopy({"batch_size": batch_size, **fixed})
        if seed is None:
            drawn = _seeds.draw()
            seed = drawn.value if drawn else secrets.randbits(32)
        self._start(operator.index(seed), 0)
        self._buffer, self._draws = buffer, None
        counts_draws = buffer._layout.paced or buffer._max_draws
        if isinstance(buffer._scope, Live) and not counts_draws:
            self._draws = _Draws(buffer._scope)
            self._buffer = buffer._within(self._draws)

    def _start(self, seed: int, taken: int) -> None:
        self.seed, self.taken = seed, taken
        self._first_seed = _seeds.mix(seed)  # or the seeds 0 and 1 would share their batches

    def _varying(self, k: int) -> dict[str, Any]:
        """Return the options that are a batch's own."""
        options = {"seed": self._first_seed + k}
        for key, schedule in self._schedules.items():
            options[key] = copy.copy(schedule(k))
        return options

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> ReplayBatch:
        k, draws = self.taken, self._draws
        own = draws.ahead.varying if draws and draws.ahead else self._varying(k)
        if draws:
            draws.varying = own, self._varying(k + 1)
        batch = self._buffer.sample(**self._options, **own)
        # Python looks for signals only at calls, so these steps are made together.
        if draws:
            draws.ahead = draws.following
        self.taken = k + 1
        return batch

    def state_dict(self) -> dict[str, Any]:
        """Return its position, and the batch drawn ahead, which could not be drawn again."""
        state: dict[str, Any] = {"seed": self.seed, "taken": self.taken, "ahead": None}
        draws = self._draws
        if draws and (reply := draws.reply()) is not None and draws.ahead:
            ahead = {"args": draws.ahead.args, "reply": reply, "arrays": self._array_type()}
            state["ahead"] = copy.deepcopy(ahead)
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a state. Its batch is used only with the same buffer name and options."""
        if missing := {"seed", "taken", "ahead"} - state.keys():
            raise InvalidError(f"this is no state of a replay loader: it has no {min(missing)!r}")
        self._start(state["seed"], state["taken"])
        if self._draws:
            self._draws.ahead = None
            if (ahead := state["ahead"]) and ahead["arrays"] == self._array_type():
                args, own = ahead["args"], self._varying(self.taken)
                own |= {key: args[key] for key in own.keys() & args.keys()}
                self._draws.ahead = _Ahead(args, own, copy.deepcopy(ahead["reply"]))

    def __repr__(self) -> str:
        options = f"batch_size={self._options['batch_size']}, seed={self.seed}"
        return f"ReplayLoader({self._buffer.name!r}, {options}, taken={self.taken})"

    def _array_type(self) -> str:
        return self._buffer._convert.__name__.removeprefix("to_")
