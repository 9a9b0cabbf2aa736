"""Connects a model to its buffer.

SB3 tells a buffer of another class nothing of its model: not its gamma, nor that it is being saved
or loaded, nor that its environments are reset. So four methods of OffPolicyAlgorithm are wrapped.
Each wrapper only calls SB3's method unless the model's buffer is Ladle's.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from stable_baselines3.common import buffers, save_util
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from .._errors import InvalidError
from .._wrapping import wrap_methods
from . import _chunks
from ._buffer import ReplayBuffer
from ._her import HerReplayBuffer
from ._home import Saved, place_of
from ._run import given_callbacks

_SAVED = "_ladle_saved_buffer"  # an attribute that a model has only in its zip file


def install() -> None:
    wrappers: dict[str, Callable[..., Any]] = {
        "_setup_model": _setup_model,
        "_setup_learn": _setup_learn,
        "save": _save,
        "load_replay_buffer": _load_replay_buffer,
    }
    wrap_methods(OffPolicyAlgorithm, wrappers)


def _setup_model(method: Callable[..., Any], model: Any) -> None:
    """Make the buffer of a model that is new or is being loaded."""
    record = model.__dict__.pop(_SAVED, None)
    kind, options, n_steps = model.replay_buffer_class, model.replay_buffer_kwargs, model.n_steps
    if not (isinstance(kind, type) and issubclass(kind, ReplayBuffer)):
        method(model)
        return
    if "db" not in options:
        raise InvalidError(
            'name the buffer\'s file, as in replay_buffer_kwargs={"db": "run.ladle"}'
        )

    # SB3 would warn that it ignores n_steps. The dict may be shared, so it is not changed.
    is_new = model.replay_buffer is None
    model.n_steps = 1
    if "n_steps" in options:
        model.replay_buffer_kwargs = {"gamma": model.gamma, **options}
    try:
        method(model)
    finally:
        model.n_steps, model.replay_buffer_kwargs = n_steps, options

    if "n_steps" in options:
        model.replay_buffer._agreed = 0, None  # so even 1 counts as the buffer's own
    if is_new and (saved := _saved_buffer(model, record)):
        model.replay_buffer._home.inherit(saved)
    try:
        _agree(model)
    except InvalidError:
        if model.num_timesteps == 0:  # a loaded model can still predict, and learn will refuse
            raise


def _saved_buffer(model: Any, record: dict[str, Any] | None) -> Saved | None:
    """Return the buffer that a model had when it was saved, unless `load` has named another."""
    options = model.replay_buffer_kwargs
    if record is None:
        # Ladle 0.1 recorded nothing, and called a buffer without a name "buffer".
        return Saved("buffer") if model.num_timesteps and options.get("name") is None else None
    if options.get("name") != record["name"]:
        return None
    saved = Saved(**record["buffer"])
    return saved if place_of(options["db"]) == record["db"] else saved._replace(path=None)


def _agree(model: Any) -> None:
    """Give the buffer the model's n_steps and gamma, and refuse others that it has been given."""
    buffer, n_steps = model.replay_buffer, model.n_steps
    if buffer.n_steps != buffer._agreed[0]:
        if n_steps not in (1, buffer.n_steps):
            raise InvalidError(_disagreement("n_steps", n_steps, buffer.n_steps))
        n_steps = buffer.n_steps
    has_own_gamma = n_steps > 1 and buffer.gamma not in (None, buffer._agreed[1])
    if has_own_gamma and not math.isclose(buffer.gamma, model.gamma):
        raise InvalidError(_disagreement("gamma", model.gamma, buffer.gamma))
    buffer._check_steps(n_steps, model.gamma)
    buffer._agreed = n_steps, model.gamma
    buffer.n_steps, buffer.gamma = buffer._agreed
    # From here on the model alone has them, so that `load(..., gamma=)` changes the returns too.
    model.n_steps = n_steps
    options = model.replay_buffer_kwargs
    if "db" in options:  # or they are for one of SB3's buffers, which this one has replaced
        others = [key for key in options if key not in ("n_steps", "gamma")]
        model.replay_buffer_kwargs = {key: options[key] for key in others}


def _disagreement(name: str, of_model: float, of_buffer: float) -> str:
    return (
        f"the model has {name}={of_model}, but its buffer was given {name}={of_buffer}; give it"
        " only to the model, and not in replay_buffer_kwargs"
    )


def _setup_learn(method: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    buffer, last_obs = model.replay_buffer, model._last_obs
    if not isinstance(buffer, ReplayBuffer):
        return method(model, *args, **kwargs)
    _agree(model)
    if isinstance(buffer, HerReplayBuffer):
        buffer.env = model.env  # which set_env may have replaced
    given_callbacks[id(model)] = args[1] if len(args) > 1 else kwargs.get("callback")
    try:
        _, callback = method(model, *args, **kwargs)
    finally:
        del given_callbacks[id(model)]
    if model._last_obs is not last_obs:  # the environments have been reset
        buffer._new_episodes = True
    return model._total_timesteps, callback  # which a ResumeCallback may have changed


def _save(method: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> None:
    options = model.replay_buffer_kwargs
    if isinstance(model.replay_buffer, ReplayBuffer) and "db" in options:
        model.__dict__[_SAVED] = {
            "db": place_of(options["db"]),
            "name": options.get("name"),
            "buffer": model.replay_buffer._home.describe()._asdict(),
        }
    try:
        method(model, *args, **kwargs)
    finally:
        model.__dict__.pop(_SAVED, None)


def _load_replay_buffer(
    method: Callable[..., Any], model: Any, path: Any, truncate_last_traj: bool = True
) -> None:
    """Copy the rows of a pickle, SB3's or Ladle's, into a new buffer in the model's file.

    A model with one of SB3's buffers gets the rows of Ladle's pickle in that.
    """
    if not isinstance(own := model.replay_buffer, ReplayBuffer):
        method(model, path, truncate_last_traj)
        if isinstance(loaded := model.replay_buffer, ReplayBuffer) and loaded._packed is not None:
            model.replay_buffer = own  # a model that names no file must not write to one
            _chunks.to_arrays(_chunks.unpack(loaded._packed), loaded.n_envs, own)
        return
    loaded = save_util.load_from_pkl(path, model.verbose)
    if not isinstance(loaded, buffers.ReplayBuffer):
        raise InvalidError(f"{path} has a {type(loaded).__name__}, not a replay buffer")
    buffer = model.replay_buffer._with_rows_of(loaded)
    # Only HER ends open episodes here. A row that does not go on from the last ends one anyway.
    buffer._new_episodes = truncate_last_traj and isinstance(buffer, HerReplayBuffer)
    model.replay_buffer, model.buffer_size = buffer, buffer._capacity
