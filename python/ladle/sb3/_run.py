"""The state of an SB3 run that is neither its networks nor its buffer."""

from __future__ import annotations

import json
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.save_util import recursive_getattr

# Schedules are functions of these. Only DQN has the last two.
_COUNTERS = [
    "num_timesteps",
    "_episode_num",
    "_n_updates",
    "_current_progress_remaining",
    "_n_calls",
    "exploration_rate",
]
_LOGS = ["ep_info_buffer", "ep_success_buffer"]
# What SB3's own callbacks have gathered. Without it, EvalCallback would overwrite its best model.
_GATHERED = [
    "n_calls",
    "best_mean_reward",
    "last_mean_reward",
    "evaluations_results",
    "evaluations_timesteps",
    "evaluations_length",
    "evaluations_successes",
    "last_time_trigger",
    "last_best_mean_reward",
    "no_improvement_evals",
    "n_episodes",
]

# What each model's call of learn was given as `callback`, while that is being set up.
given_callbacks: dict[int, Any] = {}


class Run:
    """A part of a checkpoint."""

    def __init__(self, model: Any, call: int) -> None:
        self._model = model
        self._callbacks = dict(_named(given_callbacks.get(id(model))))
        # Which call of learn is under way, and the timesteps that it began with.
        self.call, self.start = call, model.num_timesteps

    def state_dict(self) -> dict[str, Any]:
        model = self._model
        variables = {name: recursive_getattr(model, name) for name in self._variable_names()}
        # As text, the logs do not become an array for each of their numbers.
        logs = json.dumps({name: list(getattr(model, name)) for name in _LOGS}, default=_plain)
        gathered = {
            name: {key: vars(one)[key] for key in _GATHERED if key in vars(one)}
            for name, one in self._callbacks.items()
        }
        return {
            "callbacks": json.dumps(gathered, default=_plain),
            "call": self.call,
            "start": self.start,
            "counters": {name: getattr(model, name) for name in _COUNTERS if hasattr(model, name)},
            "optimizers": {k: v for k, v in model.get_parameters().items() if k != "policy"},
            "variables": {k: v.detach() for k, v in variables.items() if v is not None},
            "logs": logs,
            "actions": model.action_space.np_random.bit_generator.state,
            "objects": {name: _numbers_of(one) for name, one in self._objects().items()},
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        model = self._model
        self.call, self.start = state["call"], state["start"]
        model.__dict__.update(state["counters"])
        model._num_timesteps_at_start = model.num_timesteps  # for the steps a second in the log
        model.set_parameters(state["optimizers"], exact_match=False)
        with torch.no_grad():
            for name, value in state["variables"].items():
                recursive_getattr(model, name).copy_(value)
        for name, entries in json.loads(state["logs"]).items():
            setattr(model, name, deque(entries, getattr(model, name).maxlen))
        for name, gathered in json.loads(state["callbacks"]).items():
            if name in self._callbacks:
                vars(self._callbacks[name]).update(gathered)
        model.action_space.np_random.bit_generator.state = state["actions"]
        for name, one in self._objects().items():
            vars(one).update(state["objects"].get(name, {}))

    def restart_environments(self) -> None:
        """Start new episodes after a restore, since the environments' own state is not saved."""
        model = self._model
        if model.num_timesteps == 0:  # learn has just reset them as it did the first time
            return
        # The model's seed would give the run's first episodes again.
        model.env.seed(int(np.random.randint(1 << 31)))
        if model.action_noise is not None:
            model.action_noise.reset()
        if model.num_timesteps >= model._total_timesteps:
            model._last_obs = None  # a reset changes VecNormalize, so leave it to a later learn
            return
        model._last_obs = model.env.reset()
        if (normalizer := model.get_vec_normalize_env()) is not None:
            model._last_original_obs = normalizer.get_original_obs()

    def _variable_names(self) -> list[str]:
        """Name the tensors outside the networks, such as SAC's entropy coefficient."""
        return list(self._model._get_torch_save_params()[1])

    def _objects(self) -> dict[str, Any]:
        """Return the objects whose state is the numbers among their attributes."""
        objects: dict[str, Any] = {}
        if (noise := self._model.action_noise) is not None:
            objects |= {f"noise.{i}": n for i, n in enumerate(getattr(noise, "noises", [noise]))}
        if (normalizer := self._model.get_vec_normalize_env()) is not None:
            objects["ret_rms"] = normalizer.ret_rms
            moments = vars(normalizer).get("obs_rms")
            if isinstance(moments, dict):
                objects |= {f"obs_rms.{key}": one for key, one in moments.items()}
            elif moments is not None:
                objects["obs_rms"] = moments
        return objects


def _named(callback: Any) -> Iterator[tuple[str, BaseCallback]]:
    """Yield the callbacks within one or a list, each named by its class and its number in that."""
    counts: Counter[str] = Counter()
    waiting = deque([callback])
    while waiting:
        one = waiting.popleft()
        if isinstance(one, list):
            waiting += one
        elif isinstance(one, BaseCallback):
            waiting += [vars(one).get(k) for k in ("callbacks", "callback", "callback_on_new_best")]
            counts[kind := type(one).__name__] += 1
            yield f"{kind} {counts[kind]}", one


def _numbers_of(thing: Any) -> dict[str, Any]:
    numeric = np.ndarray | np.number | int | float
    return {name: value for name, value in vars(thing).items() if isinstance(value, numeric)}


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
