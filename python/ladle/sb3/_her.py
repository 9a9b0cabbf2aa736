"""Hindsight experience replay."""

from __future__ import annotations

from typing import Any

from stable_baselines3.her import her_replay_buffer
from stable_baselines3.her.goal_selection_strategy import (
    KEY_TO_GOAL_STRATEGY,
    GoalSelectionStrategy,
)

from .._database import Database
from .._errors import InvalidError, NotReadyError
from .._inputs import PathLike
from ._buffer import ReplayBuffer

_ACHIEVED = "next_obs.achieved_goal"
_STRATEGY_NAMES = {strategy: name for name, strategy in KEY_TO_GOAL_STRATEGY.items()}


class HerReplayBuffer(ReplayBuffer, her_replay_buffer.HerReplayBuffer):
    """SB3's HerReplayBuffer, with its rows in `db`. It keeps no info dicts."""

    def __init__(
        self,
        buffer_size: int,
        observation_space: Any,
        action_space: Any,
        env: Any,
        device: Any = "auto",
        n_envs: int = 1,
        optimize_memory_usage: bool = False,
        handle_timeout_termination: bool = True,
        n_sampled_goal: int = 4,
        goal_selection_strategy: GoalSelectionStrategy | str = "future",
        copy_info_dict: bool = False,
        *,
        db: Database | PathLike,
        name: str | None = None,
        buffered: bool = True,
        seed: int | None = None,
    ) -> None:
        if not {"achieved_goal", "desired_goal"} <= {*getattr(observation_space, "spaces", ())}:
            raise InvalidError("HER needs Dict observations with achieved_goal and desired_goal")
        if copy_info_dict:
            raise InvalidError(
                "copy_info_dict is not supported, since the file keeps no info dicts; put what"
                " compute_reward needs into achieved_goal"
            )
        if n_sampled_goal < 0:
            raise InvalidError(f"n_sampled_goal must be 0 or more, not {n_sampled_goal}")
        strategy = goal_selection_strategy
        if isinstance(strategy, str):
            strategy = KEY_TO_GOAL_STRATEGY.get(strategy.lower(), strategy)
        if strategy not in _STRATEGY_NAMES:
            raise InvalidError(
                f'goal_selection_strategy must be "future", "final" or "episode", not {strategy!r}'
            )
        super().__init__(
            buffer_size,
            observation_space,
            action_space,
            device,
            n_envs,
            optimize_memory_usage,
            handle_timeout_termination,
            db=db,
            name=name,
            buffered=buffered,
            seed=seed,
        )
        self.env = env
        self.copy_info_dict = False
        self.goal_selection_strategy = strategy
        self.n_sampled_goal = n_sampled_goal
        self.her_ratio = 1 - 1 / (n_sampled_goal + 1)

    def _check_steps(self, n_steps: int, gamma: float | None) -> None:
        if n_steps != 1:
            raise InvalidError(f"HER relabels single steps, so n_steps must be 1, not {n_steps}")

    def sample(self, batch_size: int, env: Any = None) -> Any:
        """Draw from the episodes that are over. The last `her_ratio` of a batch have new goals."""
        if self.env is None:
            raise InvalidError("the buffer needs an environment for compute_reward; call set_env")
        strategy = _STRATEGY_NAMES[self.goal_selection_strategy]
        try:
            batch = self._draw(batch_size, goal=strategy, goal_fields=[_ACHIEVED])
        except NotReadyError:
            raise NotReadyError(
                "HER cannot draw before an episode is over; make learning_starts larger than the"
                " longest episode times the number of environments"
            ) from None
        rows = batch.fields
        count = int(self.her_ratio * batch_size)
        if count:
            assert batch.goal is not None
            goals = batch.goal[_ACHIEVED][-count:]
            infos: list[dict[str, Any]] = [{} for _ in range(count)]
            achieved = rows[_ACHIEVED][-count:]
            (rewards,) = self.env.env_method("compute_reward", achieved, goals, infos, indices=[0])
            rows["obs.desired_goal"][-count:] = goals
            rows["next_obs.desired_goal"][-count:] = goals
            rows["reward"][-count:] = rewards.reshape(count)
        return self._samples(rows, env)

    def truncate_last_trajectory(self) -> None:
        """End the open episodes. They can be drawn once the next step has been added."""
        self._new_episodes = True

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"env": None}
