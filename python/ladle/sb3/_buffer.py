"""SB3's replay buffer, with its rows in a file."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from stable_baselines3.common import buffers, preprocessing, type_aliases, utils

from .._arrays import NDArray
from .._database import Database
from .._errors import Error, InvalidError
from .._inputs import PathLike
from .._replay import Replay
from .._replay_batch import ReplayBatch
from .._transport.pool import Address
from . import _chunks
from ._chunks import Chunk, by_field
from ._home import Home
from ._views import Dones, View

_CPU = torch.device("cpu")
_STRIDE = 0x9E3779B97F4A7C15  # between the seeds of draws, so that near seeds share none


class ReplayBuffer(buffers.ReplayBuffer):
    """A `replay_buffer_class` whose rows are in `db`, a database or a path.

    Without a `name` it is a new, empty buffer. With one, it goes on with the rows that are there.
    The file is not touched until the first use, so a saved model can be loaded to predict without
    it. A pickle has a copy of the rows.

    In a model, `n_steps` and `gamma` are the model's. Draws depend on `seed` and on how many have
    been made; without a seed one is taken from NumPy's global generator, which SB3 seeds. An
    `n_steps` or `gamma` that disagrees with the model's raises InvalidError.

    `observations`, `next_observations`, `actions`, `rewards`, `dones` and `timeouts` are read-only
    arrays in SB3's layout, of which only what is indexed is read.

    A model's `load_replay_buffer` fills a new buffer in the model's file. That keeps the `name`
    only if the buffer of that name has no rows yet.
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
        name: str | None = None,
        buffered: bool = True,
        n_steps: int = 1,
        gamma: float | None = None,
        seed: int | None = None,
    ) -> None:
        self._check_steps(n_steps, gamma)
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
        self._buffered = buffered
        self._seed = int(np.random.randint(1 << 63)) if seed is None else operator.index(seed)
        self._draws = 0
        self._start(Home(db, name))

    def _check_steps(self, n_steps: int, gamma: float | None) -> None:
        if operator.index(n_steps) < 1:
            raise InvalidError(f"n_steps must be 1 or more, not {n_steps}")
        if n_steps > 1 and gamma is None:
            raise InvalidError("outside a model, n_steps needs gamma too")

    def _start(self, home: Home) -> None:
        """Set what a pickle leaves out."""
        self._home = home
        self._replay: Replay | None = None  # set once the buffer is this object's to write to
        self._packed: list[dict[str, Any]] | None = None  # a pickle's rows, until they are stored
        self._new_episodes = True
        # The steps that were overwritten before the rows were copied here, which `pos` counts.
        self._skipped = 0
        # The n_steps and gamma that a model has last given it.
        self._agreed: tuple[int, float | None] = (1, None)
        # For each part of an observation: its key, its two fields, and the shape of one step.
        shapes = self.obs_shape if isinstance(self.obs_shape, dict) else {None: self.obs_shape}
        fields = by_field("obs", self.obs_shape, self.obs_shape)
        self._parts = [
            (key, field, f"next_{field}", (self.n_envs, *shape))
            for key, (field, shape) in zip(shapes, fields.items(), strict=True)
        ]
        self._envs = np.arange(self.n_envs, dtype=np.int32)
        self._no_timeouts = np.zeros(self.n_envs, bool)

    @property
    def replay(self) -> Replay:
        """The buffer's own handle. The buffer is created if it is not there."""
        return self._replay or self._open(writing=False)

    def _open(self, *, writing: bool) -> Replay:
        self._settle(writing=writing)
        home = self._home
        if home.inherited is not None:  # it is only being looked at, so another may yet take it
            return home.db.replay(home.name, buffered=self._buffered)
        self._replay = self._create(exist_ok=True)
        return self._replay

    def _settle(self, *, writing: bool) -> None:
        """Store a pickle's rows, or decide whether a loaded model needs a copy of its buffer."""
        home, saved = self._home, self._home.inherited
        if self._packed is not None:
            self._fill(_chunks.unpack(self._packed))
            self._packed = None
        elif saved is not None and not home.may_use(saved, writing=writing):
            home.leave()
            try:
                self._fill(_chunks.of_file(home.db, saved.name, saved.newest_id))
            except BaseException:
                home.inherit(saved)
                raise

    def _fill(self, chunks: Iterable[Chunk]) -> None:
        """Make the buffer with these rows, or leave none."""
        db, replay = self._home.db, self._create(overwrite=True)
        try:
            for chunk in chunks:
                replay.add(chunk)
            db.flush()
        except BaseException:
            with contextlib.suppress(Error):
                db.flush()
                db.remove(replay.name)
            raise

    def _create(self, **how: Any) -> Replay:
        spaces = by_field("obs", self.observation_space, self.obs_shape)
        observed = {field: (spaces[field].dtype, shape[1:]) for _, field, _, shape in self._parts}
        fields = {
            **observed,
            **{f"next_{field}": layout for field, layout in observed.items()},
            "action": (self._maybe_cast_dtype(self.action_space.dtype), self.action_dim),
            "reward": "float32",
            "terminated": "bool",
            "truncated": "bool",
            "env": "int32",
        }
        return self._home.db.create_replay(
            self._home.name,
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

    def reset(self) -> None:
        """Replace the buffer with an empty one."""
        if self._home.inherited is not None:
            self._home.leave()
        self._replay = self._create(overwrite=True)
        self._packed, self._skipped = None, 0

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
        rows = {}
        for key, field, next_field, shape in self._parts:
            rows[field] = _shaped(obs if key is None else obs[key], shape)
            rows[next_field] = _shaped(next_obs if key is None else next_obs[key], shape)
        terminated, truncated = np.asarray(done, bool), self._no_timeouts
        if self.handle_timeout_termination:
            timeouts = [info.get("TimeLimit.truncated", False) for info in infos]
            if any(timeouts):
                truncated = np.array(timeouts, bool)
                terminated = terminated & ~truncated
        rows["action"] = np.asarray(action).reshape(self.n_envs, self.action_dim)
        rows["reward"] = reward
        rows["terminated"] = terminated
        rows["truncated"] = truncated
        rows["env"] = self._envs
        replay = self._replay or self._open(writing=True)
        replay.add(rows, new_episodes=self._new_episodes)
        self._new_episodes = False

    def sample(self, batch_size: int, env: Any = None) -> Any:
        """Draw uniformly. With a VecNormalize as `env`, observations and rewards are normalised."""
        if self.n_steps == 1:
            return self._samples(self._draw(batch_size).fields, env)
        clips = env is not None  # each reward, and not their sum
        options = {"n_step": self.n_steps, "gamma": self.gamma, "step_rewards": clips}
        batch = self._draw(batch_size, partial=True, **options)
        returns = batch["reward"]
        if clips:
            returns = self._returns(batch.step_rewards, batch.steps, env)
        return self._samples(batch.fields, env, returns, batch.steps)

    def _draw(self, batch_size: int, **options: Any) -> ReplayBatch:
        seed = (self._seed + self._draws * _STRIDE) % (1 << 64)
        batch = self.replay.sample(batch_size, seed=seed, uniform=True, **options)
        self._draws += 1
        return batch

    def _get_samples(self, batch_inds: NDArray, env: Any = None) -> Any:
        """Return the steps at some positions, each of a random environment."""
        index, held = self._index_of(np.asarray(batch_inds) % self.buffer_size)
        if not held.all():
            raise InvalidError(f"there is no step at position {np.asarray(batch_inds)[~held][0]}")
        index += np.random.randint(0, self.n_envs, len(index))
        rows = self.replay.get(index=index).fields
        if self.n_steps == 1:
            return self._samples(rows, env)

        # Follow each episode for as long as its environment's next row goes on with it.
        rows = {field: values.copy() for field, values in rows.items()}
        steps, going = np.ones(len(index), np.int64), np.arange(len(index))
        rewards = np.zeros((len(index), self.n_steps), np.float32)
        rewards[:, 0] = rows["reward"]
        for step in range(1, self.n_steps):
            index += self.n_envs
            ended = rows["terminated"] | rows["truncated"] | (index >= 0)
            going = going[~ended[going]]
            if not len(going):
                break
            later = self.replay.get(index=index[going])
            follows = np.ones(len(going), bool)
            for _, field, next_field, _ in self._parts:
                same = later[field] == rows[next_field][going]
                follows &= same.reshape(len(going), -1).all(1)
            going = going[follows]
            for field in "terminated", "truncated", *(part[2] for part in self._parts):
                rows[field][going] = later[field][follows]
            rewards[going, step] = later["reward"][follows]
            steps[going] += 1
        return self._samples(rows, env, self._returns(rewards, steps, env), steps)

    def _returns(self, rewards: NDArray, steps: NDArray, env: Any) -> NDArray:
        """Normalise each step's reward, and sum the first `steps` of each item."""
        ages = np.arange(self.n_steps)
        weights = np.where(ages < steps[:, None], np.power(self.gamma or 0.0, ages), 0)
        returns: NDArray = (self._normalize_reward(rewards, env) * weights).sum(1)
        return returns.astype(np.float32)

    def _samples(
        self,
        rows: Mapping[str, NDArray],
        env: Any,
        returns: NDArray | None = None,
        steps: NDArray | None = None,
    ) -> Any:
        if returns is None:
            returns = self._normalize_reward(rows["reward"], env)
        discounts = None
        if steps is not None:
            powers = np.power(self.gamma or 0.0, steps[:, None])
            discounts = self._tensor(powers.astype(np.float32))
        keyed = isinstance(self.obs_shape, dict)
        kind = type_aliases.DictReplayBufferSamples if keyed else type_aliases.ReplayBufferSamples
        return kind(
            observations=self._observations(rows, "obs", env),
            actions=self._tensor(rows["action"]),
            next_observations=self._observations(rows, "next_obs", env),
            dones=self._tensor(rows["terminated"][:, None].astype(np.float32)),
            rewards=self._tensor(returns[:, None]),
            discounts=discounts,
        )

    def _observations(self, rows: Mapping[str, NDArray], prefix: str, env: Any) -> Any:
        if not isinstance(self.obs_shape, dict):
            return self._tensor(self._normalize_obs(rows[prefix], env))
        parts = {key: rows[f"{prefix}.{key}"] for key in self.obs_shape}
        return {key: self._tensor(part) for key, part in self._normalize_obs(parts, env).items()}

    def _tensor(self, array: NDArray) -> Any:
        tensor = torch.from_numpy(array)  # which takes a quarter of the time of to_torch
        return tensor if self.device == _CPU else tensor.to(self.device)

    def size(self) -> int:
        """Return how many steps it holds of each environment."""
        return self._extent()[0]

    @property
    def full(self) -> bool:
        return bool(self.size() == self.buffer_size)

    @property
    def pos(self) -> int:
        """Where SB3's own buffer would write next."""
        return self._extent()[1]

    def _extent(self) -> tuple[int, int]:
        """Return `size()` and `pos`."""
        counts = self.replay.counts()
        size = counts["size"] // self.n_envs
        if size < self.buffer_size:
            return size, size
        return size, (counts["added"] // self.n_envs + self._skipped) % self.buffer_size

    def _index_of(self, positions: NDArray) -> tuple[NDArray, NDArray]:
        """Return the negative index of each position's first row, and whether it has one."""
        size, pos = self._extent()
        age = (pos - 1 - positions.astype(np.int64)) % self.buffer_size
        return -(age + 1) * self.n_envs, age < size

    @property
    def observations(self) -> Any:
        """A read-only array, or a dict of them, laid out as SB3's. What is indexed is read."""
        return self._observed("obs")

    @property
    def next_observations(self) -> Any:
        return self._observed("next_obs")

    def _observed(self, prefix: str) -> View | dict[str, View]:
        spaces, shapes = self.observation_space, self.obs_shape
        if not isinstance(shapes, dict):
            return View(self, [prefix], spaces.dtype, shapes)
        return {k: View(self, [f"{prefix}.{k}"], spaces[k].dtype, shapes[k]) for k in shapes}

    @property
    def actions(self) -> Any:
        dtype = self._maybe_cast_dtype(self.action_space.dtype)
        return View(self, ["action"], dtype, (self.action_dim,))

    @property
    def rewards(self) -> Any:
        return View(self, ["reward"], np.float32)

    @property
    def dones(self) -> Any:
        return Dones(self, ["terminated", "truncated"], np.float32)

    @property
    def timeouts(self) -> Any:
        return View(self, ["truncated"], np.float32)

    def state_dict(self) -> dict[str, int]:
        """Flush, and return what the next draws and `pos` depend on besides the rows."""
        self._flush()
        return {"seed": self._seed, "draws": self._draws, "skipped": self._skipped}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Go on with those draws. The next rows start new episodes."""
        self._flush()
        self._seed, self._draws = state["seed"], state["draws"]
        self._skipped = state.get("skipped", 0)
        self._replay, self._new_episodes = None, True  # a rollback may follow, and remove it

    def _flush(self) -> None:
        if self._replay is not None:
            self._home.db.flush()

    def _ladle_buffer(self) -> tuple[Address, str]:
        self._settle(writing=True)
        self._home.private = False
        return self._home.db._scope.address, self._home.name

    def _chunks(self) -> Iterator[Chunk]:
        if self._packed is not None:
            return _chunks.unpack(self._packed)
        name = self.replay.name
        self._flush()
        return _chunks.of_file(self._home.db, name)

    def _with_rows_of(self, other: Any) -> Self:
        """Return a buffer like this one and in its file, with the rows of SB3's or of Ladle's."""
        mine, theirs = (self.obs_shape, self.action_dim), (other.obs_shape, other.action_dim)
        if mine != theirs:
            raise InvalidError(
                f"the saved buffer has observations of shape {theirs[0]} and actions of"
                f" {theirs[1]} values, but the model has {mine[0]} and {mine[1]}"
            )
        new = object.__new__(type(self))
        new.__dict__.update(self.__dict__)
        new._start(self._home.beside())
        new._agreed = self._agreed
        is_ours = isinstance(other, ReplayBuffer)
        room = other._capacity if is_ours else other.buffer_size * other.n_envs
        new._capacity = max(self._capacity, room)
        new.buffer_size = new._capacity // new.n_envs
        new._fill(other._chunks() if is_ours else _chunks.of_arrays(other))
        if is_ours:
            new._seed, new._draws = other._seed, other._draws
        if new.full:
            new._skipped = other._skipped if is_ours else other.pos - new.pos
        return new

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in self.__dict__.items() if key != "_home"}
        state |= {"_replay": None, "_packed": self._packed}
        if self._packed is None:
            state["_packed"] = _chunks.pack(self._chunks())
            counts = self.replay.counts()
            overwritten = counts["added"] // self.n_envs - counts["size"] // self.n_envs
            state["_skipped"] = self._skipped + overwritten
        return state | {"_place": self._home.place}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        place = self.__dict__.pop("_place")
        if "_packed" in state:
            self._start(Home.unpickled(place))
            self._packed, self._skipped = state["_packed"], state["_skipped"]
        else:  # a pickle of Ladle 0.1 has no rows, and names the buffer that has them
            if isinstance(place, Path) and state["_had_file"]:
                place.stat()
            self._start(Home(place, state["_name"]))
        self._agreed = self.n_steps, self.gamma


def _shaped(observations: Any, shape: tuple[int, ...]) -> NDArray:
    """Add the dimensions of size 1 that a Discrete space, or a lone environment, leaves out."""
    array = np.asarray(observations)
    if array.shape == shape:
        return array
    if [n for n in array.shape if n != 1] != [n for n in shape if n != 1]:
        raise InvalidError(f"observations must have the shape {[*shape]}, not {[*array.shape]}")
    return array.reshape(shape)
