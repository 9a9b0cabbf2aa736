"""A callback that saves a whole run, and resumes it when the script is run again."""

from __future__ import annotations

import hashlib
import inspect
import operator
import re
import secrets
import warnings
import weakref
from collections import Counter
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from .._checkpoint import Checkpoint
from .._errors import ConflictError, InvalidError, Note
from .._saves import ABOUT, is_checkpoint
from ._buffer import ReplayBuffer
from ._home import OWNERS
from ._run import Run

# These arguments of a model do not change what it learns.
_UNLEARNED = {"policy", "env", "verbose", "tensorboard_log", "stats_window_size", "device"}


class _History:
    """What this process has done with one model, whichever callback objects it was given."""

    def __init__(self, model: Any) -> None:
        self.settings = self.default_name = _default_name(model)
        # Without a seed, each model of a loop is a new repeat, unless the last one was stopped.
        if model.seed is None and (repeats := _ended[_place(model), self.settings]):
            self.default_name += f"-{repeats + 1}"
        self.has_ended = False
        self.token = secrets.token_hex(8)
        self.calls: Counter[str] = Counter()  # of learn, by the name of the checkpoint
        self.saved_call: dict[str, int] = {}  # the call that the save found at the start was in


_histories: weakref.WeakKeyDictionary[Any, _History] = weakref.WeakKeyDictionary()
# How many models of this process have ended a run, by their file and their settings.
_ended: Counter[tuple[str, str]] = Counter()


def _place(model: Any) -> str:
    return str(model.replay_buffer._home.db._scope.address)


class ResumeCallback(BaseCallback):
    """Saves the run in its buffer's file `every` so many timesteps, and when `learn` ends.

    If the run has been saved before, `learn` goes on from there and ends where it would have. The
    environments start new episodes. Without a `name`, a run is known by the model's settings. A
    named run may go on with other settings, but not with another seed. If two models begin one
    run, the first stops with ConflictError.

    SB3's own callbacks, such as EvalCallback, keep their counts and results. If the script calls
    `learn` several times, pass the callback to each. The calls that had finished return at once.

    `keep`, `push` and any other parts are as for `ladle.Checkpoint`, which is `checkpoint` once
    `learn` has begun.
    """

    def __init__(
        self, every: int = 10_000, *, name: str | None = None, keep: int = 1, **parts: Any
    ) -> None:
        super().__init__()
        self.every = operator.index(every)
        if self.every < 1:
            raise InvalidError(f"every is {every}; it must be at least 1")
        if taken := parts.keys() & {"buffer", "policy", "run"}:
            raise InvalidError(f"the callback saves its own {min(taken)}; use another keyword")
        self.checkpoint: Checkpoint
        self._name, self._keep, self._parts = name, keep, parts
        self._saved_at = 0  # in timesteps

    def _init_callback(self) -> None:
        """Restore here, so that other callbacks see the restored model when training starts."""
        model = self.model
        buffer = getattr(model, "replay_buffer", None)
        if not isinstance(buffer, ReplayBuffer):
            raise InvalidError("ResumeCallback needs a model with a replay_buffer_class of Ladle's")
        if model not in _histories:
            _histories[model] = _History(model)
        history, db = _histories[model], buffer._home.db
        name = self._name or history.default_name
        call = history.calls[name]
        run = Run(model, call)
        parts = {"buffer": buffer, "policy": model.policy, "run": run, **self._parts}
        self.checkpoint = Checkpoint(db, name, keep=self._keep, **parts)
        if call == 0:
            self.checkpoint._pull()
        began_as = self._check_seed() if call == 0 else history.settings
        if call == 0:
            db.dict(OWNERS)[f"run {name}"] = history.token
        self._check_owner()

        # The script may call learn several times. The first call restores the run. Those that
        # were over at the save then do nothing, and the one that was under way goes on.
        wanted = model._total_timesteps - model.num_timesteps
        if call == 0 and is_checkpoint(db, name):
            self._restore(buffer)
            history.saved_call[name] = run.call
        elif call == history.saved_call.get(name):
            self._restore(buffer)
        saved_call = history.saved_call.get(name, -1)
        if call < saved_call:
            model._total_timesteps = model.num_timesteps
        elif call == saved_call:
            model._total_timesteps = run.start + wanted
            run.restart_environments()
            self._announce(began_as)
        else:
            self._save()
        self._saved_at = model.num_timesteps
        history.calls[name] += 1

    def _restore(self, buffer: ReplayBuffer) -> None:
        home, name = buffer._home, self.checkpoint.name
        objects = home.db.dict(name).read()[ABOUT]["objects"]
        if "buffer" not in objects:
            raise InvalidError(f"the checkpoint {name!r} is not of an SB3 run; give another name")
        if not home.named:
            home.move_to(objects["buffer"])
            buffer._replay, buffer._packed = None, None
        self.checkpoint.restore()

    def _check_seed(self) -> str:
        """Refuse to resume a run that had another seed, and return its settings' digest."""
        model, name = self.model, self.checkpoint.name
        db, mine = model.replay_buffer._home.db, [model.seed, _histories[model].settings]
        key = f"settings {name}"
        seed, settings = db.dict(OWNERS).get(key, mine) if is_checkpoint(db, name) else mine
        if seed != model.seed:
            raise InvalidError(
                f"the run {name!r} has seed={seed}, but this model has seed={model.seed}; give each"
                " run of a sweep a name of its own, or give none"
            )
        db.dict(OWNERS)[key] = [seed, settings]
        return str(settings)

    def _announce(self, began_as: str) -> None:
        name, done = self.checkpoint.name, self.model.num_timesteps
        if done >= self.model._total_timesteps:
            ended = f"the run {name!r} has already ended, after {done} timesteps"
            if began_as != _histories[self.model].settings:
                raise InvalidError(
                    f"{ended}, and began with other settings; give this run a name of its own, or"
                    " more timesteps to go on with that one"
                )
            note = f"{ended}, and is restored; for a new one, give ResumeCallback another name"
            warnings.warn(note, Note, stacklevel=2)
        elif self.model.verbose:
            print(f"Resuming the run {name!r} after {done} timesteps")

    def _check_owner(self) -> None:
        """Stop if another model has since begun the same run, which it took for a dead one."""
        name, token = self.checkpoint.name, _histories[self.model].token
        if self.model.replay_buffer._home.db.dict(OWNERS).get(f"run {name}", token) != token:
            raise ConflictError(
                f"another model has begun the run {name!r} too; give each run a seed of its own,"
                " or give ResumeCallback a name"
            )

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        """Here the last step has been stored and learned from, which in `_on_step` it has not."""
        if self.model.num_timesteps - self._saved_at >= self.every:
            self._save()

    def _on_training_end(self) -> None:
        if self.model.num_timesteps != self._saved_at:
            self._save()
        self.checkpoint.wait()
        history = _histories[self.model]
        if not history.has_ended:
            history.has_ended = True
            _ended[_place(self.model), history.settings] += 1

    def _save(self) -> None:
        self._check_owner()
        self.checkpoint.save(message=f"{self.model.num_timesteps} timesteps")
        self._saved_at = self.model.num_timesteps


def _default_name(model: Any) -> str:
    """Return a name that the same script gives again, and another run of a sweep does not."""
    names = {name for kind in type(model).__mro__ for name in inspect.signature(kind).parameters}
    settings = {name: getattr(model, name, None) for name in names - _UNLEARNED}
    settings["learning_rate"] = [model.lr_schedule(left) for left in (1, 0.5, 0.1, 0)]
    options = model.replay_buffer_kwargs
    settings["replay_buffer_kwargs"] = {k: options[k] for k in options if k != "db"}
    settings["policy"] = model.policy_class
    settings["spaces"] = model.observation_space, model.action_space, model.n_envs
    settings["env"] = _environment(model.env.unwrapped)
    settings["start"] = model.num_timesteps, model._n_updates
    digest = hashlib.sha256(_text(settings).encode()).hexdigest()[:8]
    seed = "" if model.seed is None else f"-seed{model.seed}"
    return f"{type(model).__name__}{seed}-{digest}"


def _environment(envs: Any) -> Any:
    """Return what can be known of an environment: its class, id and wrappers, and its arguments."""
    if isinstance(envs, DummyVecEnv):
        spec = envs.envs[0].spec
        return str(envs.envs[0]), spec and (spec.kwargs, spec.max_episode_steps)
    if isinstance(envs, SubprocVecEnv):  # a worker would die of a spec that cannot be pickled
        return envs.env_method("__str__", indices=0)
    return type(envs)


def _text(value: Any) -> str:
    """Describe a setting in a way that does not depend on the process."""
    if isinstance(value, np.ndarray | np.generic):
        return _text(value.tolist())
    if isinstance(value, dict):
        return _text({f"{_text(key)}: {_text(item)}" for key, item in value.items()})
    if isinstance(value, set | frozenset):
        return str(sorted(map(_text, value)))
    if isinstance(value, list | tuple):
        return str([_text(item) for item in value])
    if inspect.isclass(value) or inspect.isfunction(value):
        return value.__qualname__
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))
