"""The seed of a loader that was given none.

PyG's loaders draw from torch's generator at each epoch, so `torch.manual_seed` decides their
batches whether it is called before they are made or after. Ladle's must also resume from their own
state, where that generator has not been restored. So one seed serves all the epochs, and a number
is drawn at the start of each only to see whether the generator has been seeded anew.
"""

from __future__ import annotations

import hashlib
import itertools
import secrets
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _ranks
from ._errors import InvalidError

# Torch seeds itself with up to 64 random bits. The seeds that people choose have fewer.
_CHOSEN_BELOW = 1 << 32


class Draw(NamedTuple):
    initial: int  # what the generator was seeded with
    value: int


def mix(*words: object) -> int:
    """Return a seed that depends on each of some numbers, and that any JSON reader keeps."""
    return int.from_bytes(hashlib.sha256(repr(words).encode()).digest()[:8]) >> 11


def draw(generator: Any = None) -> Draw | None:
    """Take one number from a generator of torch or from its own, if torch is in use."""
    if (torch := sys.modules.get("torch")) is None:
        return None
    generator = torch.default_generator if generator is None else generator
    value = torch.randint(1 << 53, (), generator=generator, device=generator.device)
    return Draw(generator.initial_seed(), int(value))


def _is_first(drawn: Draw) -> bool:
    return drawn == draw(sys.modules["torch"].Generator().manual_seed(drawn.initial))


def _chosen(drawn: Draw | None) -> int | None:
    return drawn.initial if drawn and drawn.initial < _CHOSEN_BELOW else None


@dataclass
class _Rounds:
    """Numbers the sharded loaders that are made under one seed, for one number of ranks."""

    numbers: dict[Draw, int] = field(default_factory=dict)  # by what each drew
    last: tuple[int, int] = (-2, 0)  # the rank and the number of the latest


_rounds: defaultdict[tuple[int | None, int], _Rounds] = defaultdict(_Rounds)
_channels = itertools.count()
_latest: Draw | None = None  # the draw of the loader that was made last


def _shared_seed(drawn: Draw, rank: int, world_size: int) -> int:
    """Return a seed on which ranks that were seeded alike agree without a message.

    It is another for each loader that a rank makes, unless the generator has been set back.
    """
    rounds = _rounds[_chosen(drawn), world_size]
    previous, number = rounds.last
    if rank != previous + 1:  # one process may also make each rank's loader in turn
        number = rounds.numbers.get(drawn, len(rounds.numbers))
    rounds.numbers.setdefault(drawn, number)
    rounds.last = rank, number
    return mix(_chosen(drawn), number)


class Seeds:
    """A loader's seed, and the epoch from which it counts."""

    def __init__(self, seed: int | None, generator: Any, place: tuple[int, int]) -> None:
        global _latest
        self._given, self._generator = seed is not None, generator
        self.seed, self._origin = seed or 0, 0
        self._drawn: Draw | None = None
        self._initials: set[int] = set()  # under which the seed holds
        self._seen: dict[int, tuple[int, int]] = {}  # the seed and the turn that each draw got
        self._past: dict[int, tuple[int, int]] = {}  # the seed and the origin of each epoch
        self._restored = self._grouped = False
        self._channel: int | None = None
        self._messages = 0
        if seed is None:
            self._drawn = _latest = draw(generator)
            self._initials = {self._drawn.initial} if self._drawn else set()
            self.seed = self._fresh(self._drawn, place)

    @staticmethod
    def _fresh(drawn: Draw | None, place: tuple[int, int]) -> int:
        if place[1] > 1:
            return _shared_seed(drawn, *place) if drawn else 0
        return drawn.value if drawn else secrets.randbits(32)

    @property
    def from_torch(self) -> bool:
        """Whether the seed comes from a generator, which each rank may have seeded differently."""
        return self._drawn is not None

    def of(self, epoch: int) -> tuple[int, int]:
        """Return an epoch's seed, and its turn: the number that it has under that seed."""
        seed, origin = self._past.get(epoch, (self.seed, self._origin))
        return seed, (epoch - origin) % (1 << 62)

    def begin(self, epoch: int, place: tuple[int, int]) -> None:
        """Settle the seed of an epoch that is about to start."""
        if self._given or (drawn := draw(self._generator)) is None:
            return
        if drawn.value in self._seen:
            self.seed, turn = self._seen[drawn.value]
            self._origin = epoch - turn
        elif self._is_seeded_anew(drawn):
            self.seed, self._origin = self._fresh(drawn, place), epoch
        self._drawn, self._initials, self._restored = drawn, {drawn.initial}, False
        self._seen[drawn.value] = self.seed, epoch - self._origin
        self._past[epoch] = self.seed, self._origin

    def _is_seeded_anew(self, drawn: Draw) -> bool:
        if _is_first(drawn) and not self._restored:
            return True
        # A seed that was set for a later loader leaves alone one that had a chosen seed already.
        for_another = _latest is not None and _latest.initial == drawn.initial
        return drawn.initial not in self._initials and not (
            for_another and _chosen(self._drawn) is not None
        )

    def agree(self, epoch: int, place: tuple[int, int]) -> None:
        """In a process group, take rank 0's seed. Loaders are matched by order of first use."""
        self._grouped = _ranks.in_group(*place)
        if not self._grouped:
            return
        if self._channel is None:
            self._channel = next(_channels)
        self._messages += 1
        key = f"ladle/loader/{self._channel}/{self._messages}"
        words = _ranks.from_rank_zero(key, f"{self.seed} {self._origin}").split()
        self.seed, self._origin = self._past[epoch] = int(words[0]), int(words[1])

    def state(self) -> dict[str, Any]:
        initial = self._drawn.initial if self._drawn else None
        agreed = self._grouped or _chosen(self._drawn) is None
        return {"seed": self.seed, "origin": self._origin, "initial": initial, "agreed": agreed}

    def check_shared(self, state: Mapping[str, Any]) -> None:
        """Refuse one rank's position if the others may have had another order."""
        seen = {initial for initial, _ in _rounds} | self._initials
        if not state.get("agreed", True) and state["initial"] not in seen:
            raise InvalidError(
                f"the state is from the middle of an epoch under manual_seed({state['initial']}),"
                " which this rank does not have, and no process group made the ranks agree on an"
                " order; seed all ranks alike, or give seed= to the loader"
            )

    def restore(self, state: Mapping[str, Any]) -> None:
        self.seed, self._origin = state["seed"], state.get("origin", 0)
        self._seen, self._past, self._restored = {}, {}, True
        if (torch := sys.modules.get("torch")) and not self._given:
            own = (self._generator or torch.default_generator).initial_seed()
            self._initials = {own, state.get("initial", own)}
