"""A replay buffer for the off-policy algorithms of Stable-Baselines3; see docs/guide/rl.md."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common import buffers, preprocessing, type_aliases, utils

from . import _database
from ._arrays import NDArray
from ._database import Database
from ._errors import InvalidError, NotReadyError
from ._inputs import PathLike
from ._replay import Replay, ReplayBatch
from ._transport.pool import Address

__all__ = ["ReplayBuffer"]

_STRIDE = 0x9E3779B97F4A7C15  # between the seeds of draws, so that near seeds share none


class ReplayBuffer(buffers.ReplayBuffer):
    """A `replay_buffer_class` whose rows are the buffer `name` of `db`, a database or a path.

    A buffer that is there is kept with its rows. The file is not touched until the first use, so a
    saved model can be loaded to predict without it. A pickle refers to the rows, and has none.

    With `n_steps` above 1, give the model's `gamma` too. Draws depend on `seed` and on how many
    have been made; without a seed one is taken from NumPy's global generator, which SB3 seeds.
    """

    def __init__(
        self,
        buffer_size: int,
        observation_space: Any,
        action_space: Any,
        device: Any = "auto",
        n_envs: int = 1,
        optimize_memory_usage: bool = False,
        handle_timeout_termination: bool = True,
        *,
        db: Database | PathLike,
        name: str = "buffer",
        buffered: bool = True,
        n_steps: int = 1,
        gamma: float | None = None,
        seed: int | None = None,
    ) -> None:
        if operator.index(n_steps) < 1:
            raise InvalidError(f"n_steps must be 1 or more, not {n_steps}")
        if n_steps > 1 and gamma is None:
            raise InvalidError("n_steps needs the model's gamma in replay_buffer_kwargs too")
        # The base classes' constructors would allocate the arrays, and assign pos and full.
        self.observation_space, self.action_space = observation_space, action_space
        self.obs_shape = preprocessing.get_obs_shape(observation_space)
        self.action_dim = preprocessing.get_action_dim(action_space)
        self.device, self.n_envs = utils.get_device(device), n_envs
        self.optimize_memory_usage = optimize_memory_usage
        self.handle_timeout_termination = handle_timeout_termination
        self.n_steps, self.gamma = n_steps, gamma
        # The capacity is not rounded, so that another number of environments can go on with it.
        self._capacity = max(int(buffer_size), n_envs)
        self.buffer_size = self._capacity // n_envs

        self._place = db if isinstance(db, Database) else Path(db).resolve()
        self._name, self._buffered = name, buffered
        self._seed = int(np.random.randint(1 << 63)) if seed is None else operator.index(seed)
        self._draws = 0
        self._opened: Database | None = None
        self._had_file = False
        self._replay: Replay | None = None
        self._new_episodes = True

    @property
    def replay(self) -> Replay:
        """The buffer's own handle. The buffer is created if it is not there."""
        if self._replay is None:
            self._replay = self._create(exist_ok=True)
        return self._replay

    @property
    def _db(self) -> Database:
        if self._opened is None:
            place = self._place  # which may be a handle that gives torch tensors
            if isinstance(place, Path) and self._had_file:
                place.stat()  # a copy must not start afresh where its rows have been moved from
            self._had_file = True
            self._opened = (
                _database.open(place) if isinstance(place, Path) else Database(place._scope)
            )
        return self._opened

    def _create(self, **how: Any) -> Replay:
        spaces = self._by_field("obs", self.observation_space)
        shapes = self._by_field("obs", self.obs_shape)
        observed = {field: (spaces[field].dtype, shapes[field]) for field in spaces}
        fields = {
            **observed,
            **{f"next_{field}": layout for field, layout in observed.items()},
            "action": (self._maybe_cast_dtype(self.action_space.dtype), self.action_dim),
            "reward": "float32",
            "terminated": "bool",
            "truncated": "bool",
            "env": "int32",
        }
        return self._db.create_replay(
            self._name,
            self._capacity,
            fields,
            alpha=0,
            stream="env",
            terminated="terminated",
            truncated="truncated",
            reward="reward",
            next={f"next_{field}": field for field in observed},
            derive_next=self.optimize_memory_usage,
            buffered=self._buffered,
            **how,
        )

    def _by_field(self, prefix: str, thing: Any) -> dict[str, Any]:
        """Name the parts of an observation, or of its space or shape."""
        if isinstance(self.obs_shape, dict):
            return {f"{prefix}.{key}": thing[key] for key in self.obs_shape}
        return {prefix: thing}

    def size(self) -> int:
        """Return how many steps it holds of each environment."""
        return len(self.replay) // int(self.n_envs)

    @property
    def full(self) -> bool:
        return bool(self.size() == self.buffer_size)

    @property
    def pos(self) -> int:
        """Where SB3's own buffer would write next. Once it is full, this reads every priority."""
        steps = self.size()
        if steps == self.buffer_size:
            steps = self.replay.stats(top=0)["added"] // self.n_envs
        return int(steps % self.buffer_size)

    @property
    def dones(self) -> _Dones:
        """Not an array: it is here for the one assignment that `learn` makes to it."""
        return _Dones(self)

    def reset(self) -> None:
        """Replace the buffer with an empty one."""
        self._replay = self._create(overwrite=True)

    def add(
        self,
        obs: Any,
        next_obs: Any,
        action: NDArray,
        reward: NDArray,
        done: NDArray,
        infos: Sequence[Mapping[str, Any]],
    ) -> None:
        """Add one step of each environment."""
        count, rows = self.n_envs, {}
        for prefix, value in ("obs", obs), ("next_obs", next_obs):
            shapes = self._by_field(prefix, self.obs_shape)
            for field, part in self._by_field(prefix, value).items():
                rows[field] = _shaped(part, count, shapes[field])
        truncated = np.zeros(count, bool)
        if self.handle_timeout_termination:
            truncated[:] = [info.get("TimeLimit.truncated", False) for info in infos]
        self.replay.add(
            rows,
            action=np.reshape(action, (count, self.action_dim)),
            reward=reward,
            terminated=np.logical_and(done, ~truncated),
            truncated=truncated,
            env=np.arange(count, dtype=np.int32),
            new_episodes=self._new_episodes,
        )
        self._new_episodes = False

    def sample(self, batch_size: int, env: Any = None) -> Any:
        """Draw uniformly. With a VecNormalize as `env`, observations and rewards are normalised."""
        batch = self._draw(batch_size)
        rewards, discounts = batch["reward"][:, None], None
        if self.n_steps == 1:
            rewards = self._normalize_reward(rewards, env)
        else:
            powers = np.power(self.gamma or 0.0, np.arange(self.n_steps + 1))
            steps = batch.steps[:, None]
            discounts = self._tensor(powers[steps].astype(np.float32))
            if env is not None:
                # The clip is meant for one reward, so it is applied to their weighted mean.
                weight = powers.cumsum()[steps - 1].astype(np.float32)
                rewards = self._normalize_reward(rewards / weight, env) * weight
        keyed = isinstance(self.obs_shape, dict)
        kind = type_aliases.DictReplayBufferSamples if keyed else type_aliases.ReplayBufferSamples
        return kind(
            observations=self._observations(batch, "obs", env),
            actions=self._tensor(batch["action"]),
            next_observations=self._observations(batch, "next_obs", env),
            dones=self._tensor(batch["terminated"][:, None].astype(np.float32)),
            rewards=self._tensor(rewards),
            discounts=discounts,
        )

    def _draw(self, batch_size: int) -> ReplayBatch:
        seed = (self._seed + self._draws * _STRIDE) % (1 << 64)
        steps = self.n_steps
        while True:
            options: dict[str, Any] = {"n_step": steps, "gamma": self.gamma}
            try:
                batch = self.replay.sample(
                    batch_size, seed=seed, uniform=True, **options if self.n_steps > 1 else {}
                )
            except NotReadyError:
                # SB3 may start to learn before any environment has made n steps.
                if (steps := steps - 1) == 0:
                    raise
            else:
                self._draws += 1
                return batch

    def _observations(self, batch: ReplayBatch, prefix: str, env: Any) -> Any:
        if not isinstance(self.obs_shape, dict):
            return self._tensor(self._normalize_obs(batch[prefix], env))
        parts = {key: batch[f"{prefix}.{key}"] for key in self.obs_shape}
        return {key: self._tensor(part) for key, part in self._normalize_obs(parts, env).items()}

    def _tensor(self, array: NDArray) -> Any:
        return self.to_torch(array, copy=False)

    def _get_samples(self, batch_inds: NDArray, env: Any = None) -> Any:
        raise NotImplementedError("a Ladle buffer cannot be read by position; call sample")

    def state_dict(self) -> dict[str, int]:
        """Flush, and return what the next draws depend on besides the rows."""
        self._flush()
        return {"seed": self._seed, "draws": self._draws}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Go on with those draws. The next rows start new episodes."""
        self._flush()
        self._seed, self._draws = state["seed"], state["draws"]
        self._replay, self._new_episodes = None, True  # a rollback may follow, and remove it

    def _flush(self) -> None:
        if self._replay is not None:
            self._db.flush()

    def _ladle_buffer(self) -> tuple[Address, str]:
        return self._db._scope.address, self._name

    def __getstate__(self) -> dict[str, Any]:
        self._flush()
        return self.__dict__ | {"_opened": None, "_replay": None, "_new_episodes": True}


class _Dones:
    """With `optimize_memory_usage`, SB3 marks the last step as done when it resets its envs."""

    def __init__(self, buffer: ReplayBuffer) -> None:
        self._buffer = buffer

    def __setitem__(self, position: int, done: bool) -> None:
        buffer = self._buffer
        if done is not True or position != (buffer.pos - 1) % buffer.buffer_size:
            raise NotImplementedError("the rows of a Ladle buffer cannot be changed")
        buffer._new_episodes = True

    def __getitem__(self, position: object) -> None:
        raise NotImplementedError("a Ladle buffer cannot be read by position; call sample")


def _shaped(observations: Any, count: int, shape: tuple[int, ...]) -> NDArray:
    """Add the dimensions of size 1 that a Discrete space, or a lone environment, leaves out."""
    array = np.asarray(observations)
    if [n for n in array.shape if n != 1] != [n for n in (count, *shape) if n != 1]:
        raise InvalidError(
            f"observations must have the shape {[count, *shape]}, not {[*array.shape]}"
        )
    return array.reshape(count, *shape)
