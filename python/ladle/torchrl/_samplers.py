"""TorchRL's samplers, as draws of the service."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict
from torchrl.data.replay_buffers import (
    PrioritizedSampler,
    PrioritizedSliceSampler,
    RandomSampler,
    Sampler,
    SamplerWithoutReplacement,
    SliceSampler,
)

from .._errors import InvalidError, NotReadyError
from .._replay import Replay
from .._replay_batch import ReplayBatch
from ._indices import ids_of
from ._storage import INDEX, FileStorage

WEIGHT = "priority_weight"
_REDUCTIONS: dict[str, Callable[[Any], Any]] = {
    "max": lambda rows: rows.amax(1),
    "min": lambda rows: rows.amin(1),
    "mean": lambda rows: rows.mean(1),
    "median": lambda rows: rows.median(1).values,
    "sum": lambda rows: rows.sum(1),
}
# What a pickle leaves out: the trees of TorchRL's own sampler, and a compiled method.
_NOT_PICKLED = ("_sum_tree", "_min_tree", "_get_index")


def adapt(sampler: Any) -> Any:
    """Return the sampler that stands in for one of TorchRL's."""
    if callable(sampler):
        sampler = sampler()
    if sampler is None:
        return Uniform({})
    # An epoch is a state of the sampler, which needs no more of the storage than rows by index.
    if isinstance(sampler, Uniform) or type(sampler) is SamplerWithoutReplacement:
        return sampler
    if (ours := _STAND_INS.get(type(sampler))) is None:
        names = ", ".join(kind.__name__ for kind in _STAND_INS)
        raise NotImplementedError(
            f"a Ladle buffer cannot draw as {type(sampler).__name__} does; it takes {names}"
            " and SamplerWithoutReplacement"
        )
    return ours(vars(sampler))


class Uniform(Sampler):
    """Draws as RandomSampler does.

    It shares its attributes with the sampler that it stands in for, so that a script which has
    kept that one can go on changing its `beta` or `slice_len`.
    """

    requires_shared_state = False

    def __init__(self, attributes: dict[str, Any]) -> None:
        self.__dict__ = attributes

    def _seed(self) -> int:
        device = None if self._rng is None else self._rng.device
        return int(torch.randint(1 << 62, (), generator=self._rng, device=device))

    def _draw(self, replay: Replay, count: int, **how: Any) -> ReplayBatch:
        return replay.sample(count, uniform=True, **how)

    def sample(self, storage: FileStorage, batch_size: int) -> tuple[Any, dict[str, Any]]:
        batch = self._draw(storage.opened(), batch_size, seed=self._seed())
        storage.drawn = data = storage.tensordict(batch, batch.ids)
        index = data.get(INDEX).reshape(batch_size, -1)
        info = {WEIGHT: batch.weight.float()} if isinstance(self, Prioritized) else {}
        return index[:, 0] if storage.ndim == 1 else index[:, :2].unbind(1), info

    def _empty(self) -> None:
        pass

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        pass

    def dumps(self, path: Path) -> None:
        pass

    def loads(self, path: Path) -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        kept = {key: value for key, value in vars(self).items() if key not in _NOT_PICKLED}
        return kept | {"_rng": None}


class Prioritized(Uniform):
    """Draws as PrioritizedSampler does, and has `beta` where TorchRL's schedulers look for it."""

    _alpha: float
    _beta: float

    def __init__(self, attributes: dict[str, Any]) -> None:
        super().__init__(attributes)
        if self.reduction not in _REDUCTIONS:
            names = ", ".join(_REDUCTIONS)
            raise InvalidError(f"reduction must be one of {names}: {self.reduction!r}")
        for key, number in {"alpha": self._alpha, "beta": self._beta, "eps": self._eps}.items():
            if not number >= 0:
                raise InvalidError(f"{key} must be 0 or more, not {number}")

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords of `create_replay` that give these probabilities."""
        return {
            "alpha": float(self._alpha),
            "epsilon": float(self._eps),
            "largest_held": bool(self._max_priority_within_buffer),
        }

    @property
    def alpha(self) -> float:
        return float(self._alpha)

    @alpha.setter
    def alpha(self, value: float) -> None:
        if value != self.alpha:
            raise NotImplementedError("a Ladle buffer cannot change its alpha")

    @property
    def beta(self) -> float:
        return self._beta

    @beta.setter
    def beta(self, value: float) -> None:
        self._beta = value

    def _seed(self) -> int:
        if self._rng is None:  # TorchRL's own sampler then uses NumPy's global generator too
            return int(np.random.randint(1 << 62))
        return super()._seed()

    def _draw(self, replay: Replay, count: int, **how: Any) -> ReplayBatch:
        self.alpha = replay.settings["alpha"]  # which fails if TorchRL's sampler has been changed
        return replay.sample(count, beta=float(self.beta), **how)

    def reduce(self, priority: Any, count: int) -> Any:
        """Return one priority for each item, or one for all."""
        priority = torch.as_tensor(priority).detach().cpu().double()
        if priority.numel() == 1:
            return priority.reshape(())
        if count > 1 and len(priority) != count:
            raise InvalidError(f"priorities of shape {[*priority.shape]} do not fit {count} items")
        return _REDUCTIONS[self.reduction](priority.reshape(count, -1))

    def update_priority(self, index: Any, priority: Any, *, storage: FileStorage) -> None:
        if not torch.as_tensor(index).numel() or (replay := storage.find()) is None:
            return
        index = torch.atleast_1d(storage.flat(index))
        priority = torch.as_tensor(priority)
        is_grid = storage.ndim == 2 and index.ndim > 1 and priority.shape[:2] == index.shape[:2]
        if is_grid and (index != index[:, :1]).any():  # [environments, time], as it was added
            index = index.flatten(0, 1)
            priority = priority.flatten(0, 1)
        # An item with batch dimensions of its own has its index repeated along them. In a batch
        # of shape [slices, time], each slice's priority goes to its first step, as in TorchRL.
        index = index.reshape(len(index), -1)
        if not isinstance(self, Slices) and (index != index[:, :1]).any():
            raise InvalidError("each row of the index must be of one item; flatten the sample")
        replay.update_priorities(ids_of(index[:, 0]), self.reduce(priority, len(index)))

    def state_dict(self) -> dict[str, Any]:
        return {"beta": float(self.beta)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.beta = state.get("beta", state.get("_beta", self.beta))  # the second is TorchRL's

    def dumps(self, path: Path) -> None:
        path.mkdir(exist_ok=True)
        (path / "sampler_metadata.json").write_text(json.dumps(self.state_dict()))

    def loads(self, path: Path) -> None:
        if (file := path / "sampler_metadata.json").exists():
            self.load_state_dict(json.loads(file.read_text()))

    def __repr__(self) -> str:
        return f"<prioritized, alpha={self.alpha}, beta={self.beta}>"


class Slices(Uniform, SliceSampler):
    """Draws as SliceSampler does, and leaves the flags and the layout of a batch to its code."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        super().__init__(attributes)
        given = {
            "span": any(self.span),
            "fragmented": self.fragmented,
            "ends or trajectories": "static-stop-and-length" in self._cache,
        }
        for option in filter(given.get, given):
            raise NotImplementedError(f"a Ladle buffer cannot draw slices with {option}")

    def _draw_slices(self, replay: Replay, count: int, length: int, seed: int) -> ReplayBatch:
        partial = not self.strict_length
        return self._draw(replay, count, length=length, partial=partial, by_episode=True, seed=seed)

    def sample(self, storage: FileStorage, batch_size: int) -> tuple[Any, dict[str, Any]]:
        batch_size *= self._batch_size_multiplier or 1
        length, count = self._adjusted_batch_size(batch_size)
        batch = self._draw_slices(storage.opened(), count, length, self._seed())
        fields = {name: value.flatten(0, 1) for name, value in batch.items()}
        data = storage.tensordict(fields, batch.step_ids.flatten())

        # The service pads a short slice with its last step, as TorchRL does if it is asked to.
        lengths, padded_length, mask = length, None, None
        if not self.strict_length:
            lengths = batch.steps
            is_real = (torch.arange(length) < lengths[:, None]).flatten()
            if self.pad_output or self.output_layout == "batch_time":
                padded_length, mask = length, is_real
            else:
                data = data[is_real]
        (places,), info = self._finalize_index(
            index=torch.arange(len(data))[:, None],
            num_slices=count,
            seq_length=lengths,
            target_seq_length=padded_length,
            mask_flat=mask,
            storage=self._flags(data),
        )
        if isinstance(self, Prioritized):
            info[WEIGHT] = batch.weight.float().repeat_interleave(lengths)
        self._warn_if_short_batch(places, batch_size)
        storage.drawn = data.reshape(places.shape)
        return storage.drawn.get(INDEX).reshape(*places.shape, -1).unbind(-1), info

    def _flags(self, data: Any) -> Any:
        """Return the keys that TorchRL reads, so that it does not copy the observations."""
        keys = [key for key in data.keys(True, True) if _last(key) in ("done", "terminated")]
        keys += [] if self.init_key is None else [self.init_key]
        return TensorDict(data.select(*keys, strict=False), data.shape)

    def can_sample(self, storage: FileStorage, batch_size: int) -> bool:
        try:
            self._draw_slices(storage.opened(), 1, self._adjusted_batch_size(batch_size)[0], 0)
        except NotReadyError:
            return False
        return True


class PrioritizedSlices(Prioritized, Slices):
    """Draws as PrioritizedSliceSampler does: a slice by the priority of its first step."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        super().__init__(attributes)
        if not self.strict_length:
            raise NotImplementedError(
                "a Ladle buffer cannot draw prioritized slices with strict_length=False"
            )

    def _draw_slices(self, replay: Replay, count: int, length: int, seed: int) -> ReplayBatch:
        batch = self._draw(replay, count, length=length, seed=seed)
        # The service's weights are relative to the least likely slice, and TorchRL's to the least
        # likely step, even if no slice starts there. Any step's own weight gives that scale.
        step = self._draw(replay, 1, seed=seed)
        held = replay.get(torch.cat([batch.ids, step.ids]), fields=[]).priority + self._eps
        batch.weight = step.weight * (held[:-1] / held[-1]) ** (-self.alpha * float(self.beta))
        return batch


def _last(key: str | tuple[str, ...]) -> str:
    return key if isinstance(key, str) else key[-1]


_STAND_INS: dict[type, type[Uniform]] = {
    RandomSampler: Uniform,
    PrioritizedSampler: Prioritized,
    SliceSampler: Slices,
    PrioritizedSliceSampler: PrioritizedSlices,
}
