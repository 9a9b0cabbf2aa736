from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import DQN, SAC, her
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.vec_env import VecNormalize

import ladle
from ladle.sb3 import HerReplayBuffer
from sb3_helpers import BOX, TWO, assert_same_arrays, columns, model_of


class Counting(gym.Env):
    """No two of its achieved goals are alike, and a reward tells which two goals it is for."""

    number = spaces.Box(-1, 999, (1,))
    observation_space = spaces.Dict(observation=number, achieved_goal=number, desired_goal=number)
    action_space = TWO

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = self.count + 1 if seed is None else 100 * seed
        self.left = self.np_random.integers(1, 5)
        return self.observe(), {}

    def observe(self):
        values = {"observation": self.count, "achieved_goal": self.count, "desired_goal": -1}
        return {key: np.array([value], np.float32) for key, value in values.items()}

    def step(self, action):
        self.count, self.left = self.count + 1, self.left - 1
        over, odd = self.left == 0, self.count % 2 == 1
        return self.observe(), 0.5, over and odd, over and not odd, {}

    def compute_reward(self, achieved, desired, infos):
        assert len(infos) == len(achieved)
        return (achieved * 1000 + desired)[:, 0]


def her_model(db, env, algorithm=DQN, learning_starts=10**6, **buffer):
    options = {"replay_buffer_class": her.HerReplayBuffer, "replay_buffer_kwargs": buffer}
    if db is not None:
        options = {"replay_buffer_class": HerReplayBuffer, "buffer": buffer}
    options["learning_starts"] = learning_starts
    return model_of(algorithm, env, db, "MultiInputPolicy", **options)


def shares(buffer, env=None, count=40_000):
    """Returns how often each item is drawn."""
    rows = torch.cat(
        [c.double().flatten(1) for c in columns(buffer.sample(count, env)).values()], 1
    )
    return {row: n / count for row, n in Counter(map(tuple, rows.tolist())).items()}


def assert_same_shares(ours, theirs, env=None):
    np.random.seed(0)
    a, b = shares(ours, env), shares(theirs, env)
    assert a.keys() == b.keys()
    assert sum(abs(a[row] - b[row]) for row in a) / 2 < 0.03


@pytest.mark.parametrize(("strategy", "goals"), [("future", 4), ("final", 1), ("episode", 2)])
def test_it_draws_as_sb3s_does(db, strategy, goals):
    options = {"goal_selection_strategy": strategy, "n_sampled_goal": goals}
    models = [her_model(at, make_vec_env(Counting, 2), **options).learn(24) for at in (db, None)]
    ours, theirs = (model.replay_buffer for model in models)
    assert (theirs.ep_length[: theirs.pos] == 0).any()  # an episode is open
    assert_same_arrays(ours, theirs)
    assert_same_shares(ours, theirs, VecNormalize(models[0].env, clip_obs=50, clip_reward=1e5))
    relabelled = [b.sample(10).observations["desired_goal"] >= 0 for b in (ours, theirs)]
    assert torch.equal(*relabelled)


def test_sb3s_pickle_loads_and_its_open_episodes_end(db):
    theirs, ours = (her_model(where, make_vec_env(Counting, 2)) for where in (None, db))
    theirs.learn(24).save_replay_buffer("rows")
    ours.load_replay_buffer("rows")
    assert isinstance(ours.replay_buffer, HerReplayBuffer)
    assert_same_shares(ours.replay_buffer, theirs.replay_buffer)
    last = theirs.replay_buffer.observations["observation"][11, :, 0]
    drawn = ours.learn(8).replay_buffer.sample(2000).observations["observation"]
    assert np.isin(last, drawn).all()


@pytest.mark.parametrize("algorithm", [DQN, SAC])
def test_a_model_learns_is_saved_and_goes_on(db, algorithm):
    def env():
        return BitFlippingEnv(4, continuous=algorithm is SAC)

    model = her_model(db, env(), algorithm, learning_starts=12).learn(24)
    model.save("model")
    model.save_replay_buffer("rows")
    loaded = algorithm.load("model", env())
    loaded.load_replay_buffer("rows")
    loaded.set_env(env())
    loaded.learn(8, reset_num_timesteps=False)
    assert loaded.replay_buffer.env is loaded.env
    assert (loaded.replay_buffer.size(), loaded._n_updates) == (32, model._n_updates + 2)


def test_refusals(db):
    cases = {"copy_info_dict": True, "goal_selection_strategy": "past", "n_sampled_goal": -1}
    for option, value in cases.items():
        with pytest.raises(ladle.InvalidError, match=option):
            her_model(db, Counting(), **{option: value})
    with pytest.raises(ladle.InvalidError, match="n_steps must be 1"):
        model_of(
            DQN, Counting(), db, "MultiInputPolicy", replay_buffer_class=HerReplayBuffer, n_steps=2
        )
    with pytest.raises(ladle.InvalidError, match="achieved_goal"):
        HerReplayBuffer(9, BOX, TWO, None, db=db)
    with pytest.raises(ladle.NotReadyError, match="learning_starts"):
        her_model(db, BitFlippingEnv(40), learning_starts=0).learn(4)
