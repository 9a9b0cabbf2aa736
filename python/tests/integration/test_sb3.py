import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import DQN, SAC, TD3
from stable_baselines3.common import buffers
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import ladle
from ladle.sb3 import ReplayBuffer
from sb3_helpers import (
    BOX,
    IMAGE,
    SPACES,
    TWO,
    assert_same_arrays,
    assert_same_items,
    columns,
    distinct,
    fill,
    model_of,
    steps,
    weights,
)


@pytest.mark.parametrize("n_envs", [1, 3])
@pytest.mark.parametrize("kind", SPACES)
def test_it_holds_what_sb3s_buffer_holds(db, kind, n_envs):
    args = (24, *SPACES[kind], "cpu", n_envs)
    theirs = (buffers.DictReplayBuffer if kind == "dict" else buffers.ReplayBuffer)(*args)
    ours = ReplayBuffer(*args, db=db.as_torch(), seed=0, optimize_memory_usage=n_envs == 3)
    assert isinstance(ours, buffers.ReplayBuffer)
    assert ours.replay.settings["episodes"].get("derive_next", False) == (n_envs == 3)
    for count in 5, 30, 2:
        fill(ours, theirs, count=count)
        assert_same_arrays(ours, theirs)
        assert_same_items(ours, theirs)
        if count == 30:
            ours.reset(), theirs.reset()
    fill(ours, theirs, count=27)
    assert (ours.pos, ours.full) == (theirs.pos, True)


def test_time_limits_can_count_as_ends(db):
    args = (50, BOX, TWO, "cpu", 2, False, False)
    ours, theirs = ReplayBuffer(*args, db=db, seed=0), buffers.ReplayBuffer(*args)
    fill(ours, theirs, count=20)
    assert_same_items(ours, theirs)


def normalizer(clip):
    env = VecNormalize(make_vec_env("Pendulum-v1"), clip_reward=clip)
    env.obs_rms.mean += 1
    env.ret_rms.var *= 0.25
    return env


@pytest.mark.parametrize("n_steps", [1, 3])
@pytest.mark.parametrize("clip", [None, 1.0, 2.1])  # below some rewards, and below some sums
def test_n_steps_and_normalization_are_sb3s(db, n_steps, clip):
    args, options = (60, BOX, TWO, "cpu", 2), {"n_steps": n_steps, "gamma": 0.9}
    ours = ReplayBuffer(*args, db=db, seed=0, **options)
    theirs = (
        buffers.NStepReplayBuffer(*args, **options) if n_steps > 1 else buffers.ReplayBuffer(*args)
    )
    fill(ours, theirs, count=40)
    env = clip and normalizer(clip)
    assert_same_items(ours, theirs, env)
    by_position = []
    for buffer in ours, theirs:
        np.random.seed(1)
        by_position.append(columns(buffer._get_samples(np.arange(90) % 30, env)))
    torch.testing.assert_close(*by_position)


def test_the_newest_steps_are_drawn_with_fewer_than_n(db):
    buffer = ReplayBuffer(10, BOX, TWO, db=db, n_steps=4, gamma=0.5)
    with pytest.raises(ladle.NotReadyError):
        buffer.sample(1)
    for count, step in enumerate(steps(5, ending=0), 1):
        buffer.add(*step)
        want = [0.5**n for n in range(min(count, 4), 0, -1)]
        assert buffer.sample(200).discounts.unique().tolist() == want


def test_reopening_keeps_the_rows_and_starts_new_episodes(db):
    def reopen(n_envs=1, size=11):
        options = {"db": db, "name": "b", "n_steps": 2, "gamma": 0.5, "seed": 0}
        return ReplayBuffer(size, BOX, TWO, "cpu", n_envs, **options)

    first, again, four = reopen(), reopen(), steps(4, ending=0)
    for buffer, step in zip([first, first, again, again], four, strict=True):
        buffer.add(*step)
    assert again.size() == 4
    assert sorted(distinct(again.sample(200))[:, -1].tolist()) == [0.25, 0.25, 0.5, 0.5]
    assert reopen(n_envs=2).size() == 2
    with pytest.raises(ladle.ExistsError, match="capacity=11"):
        reopen(size=12).size()


def test_it_allocates_nothing_for_its_capacity(db):
    tracemalloc.start()
    fill(buffer := ReplayBuffer(10_000_000, IMAGE, TWO, db=db), count=3)
    buffer.sample(4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


def test_seeds(db):
    def draws(seed):
        buffer = ReplayBuffer(50, BOX, TWO, db=db, name="b", seed=seed)
        return [tuple(buffer.sample(16).rewards[:, 0].tolist()) for _ in range(3)]

    fill(ReplayBuffer(50, BOX, TWO, db=db, name="b"), count=50)
    assert draws(1) == draws(1)
    assert len({*draws(1), *draws(2)}) == 6


def test_a_checkpoint_rolls_it_back(db):
    with ladle.open("run.ladle", timeout=20) as other:
        buffer = ReplayBuffer(50, BOX, TWO, db="run.ladle", name="buffer", seed=0)
        checkpoint = ladle.Checkpoint(other, buffer=buffer)
        checkpoint.save("before")
        fill(buffer, count=10)
        checkpoint.save()
        want = buffer.sample(16).rewards
        fill(buffer, count=20)
        checkpoint.restore()
        assert buffer.size() == 10
        assert torch.equal(buffer.sample(16).rewards, want)
        checkpoint.restore("before")
        assert "buffer" not in db
        fill(buffer, count=2)
        assert buffer.size() == 2


def test_refusals(db):
    with pytest.raises(ladle.InvalidError, match="gamma"):
        ReplayBuffer(9, BOX, TWO, db=db, n_steps=3)
    with pytest.raises(ladle.InvalidError, match="n_steps"):
        ReplayBuffer(9, BOX, TWO, db=db, n_steps=0)
    buffer = ReplayBuffer(9, BOX, TWO, n_envs=2, db=db)
    obs, *rest = next(steps(1, n_envs=2))
    with pytest.raises(ladle.InvalidError, match=r"\[2, 3\], not \[3, 2\]"):
        buffer.add(obs.T, *rest)
    with pytest.raises(ladle.InvalidError, match="no step at position 2"):
        buffer._get_samples(np.array([2]))
    with pytest.raises(ladle.InvalidError, match="name the buffer's file"):
        DQN("MlpPolicy", "CartPole-v1", replay_buffer_class=ReplayBuffer)
    assert buffer.size() == 0


@pytest.mark.parametrize("algorithm", [DQN, SAC, TD3])
def test_training_follows_the_models_seed(db, algorithm):
    def train(name, **buffer):
        env = VecNormalize(make_vec_env("CartPole-v1" if algorithm is DQN else "Pendulum-v1", 2))
        buffer |= {"name": name, "n_steps": 3, "gamma": 0.99}
        return weights(model_of(algorithm, env, db, buffer=buffer).learn(64))

    first = train("a")
    assert len(db.replay("a")) == 64
    assert torch.equal(first, train("b"))
    assert not torch.equal(first, train("c", seed=5))


def test_a_time_limit_keeps_the_last_observation_and_bootstraps(db):
    env = gym.wrappers.TimeAwareObservation(
        gym.make("Pendulum-v1", max_episode_steps=5), flatten=False
    )
    model = model_of(SAC, env, db, "MultiInputPolicy", optimize_memory_usage=True).learn(40)
    batch = model.replay_buffer.sample(200)
    assert batch.next_observations["time"].unique().tolist() == [1, 2, 3, 4, 5]
    assert not batch.dones.any()
    with pytest.warns(UserWarning, match="will be truncated"):
        model.learn(8)
    assert model.replay_buffer.size() == 48


def test_a_checkpoint_gives_a_new_buffer_the_saved_rows(db):
    first, again = (ReplayBuffer(50, BOX, TWO, db=db) for _ in range(2))
    fill(first, count=10)
    ladle.Checkpoint(db, buffer=first).save()
    assert again.size() == 0
    assert ladle.Checkpoint(db, buffer=again).restore()
    assert_same_arrays(again, first)


@pytest.mark.parametrize("count", [7, 23])
def test_arrays_are_indexed_as_numpys(db, count):
    args = (30, BOX, TWO, "cpu", 3)
    ours, theirs = ReplayBuffer(*args, db=db), buffers.ReplayBuffer(*args)
    fill(ours, theirs, count=count)
    view, array = ours.observations, theirs.observations
    keys = np.s_[3, -1, 2:9:3, ::-1, 5:2, [4, 1, 4], np.int64(2), ..., None, (), []]
    keys += np.s_[(..., 0), (1, 2), (1, 2, 0), ([[1], [8]], [0, 2]), ([1, 8], slice(None), [0, 2])]
    keys += (array[:, 0, 0] > 0, theirs.dones > 0, np.s_[2:, 1, :2], np.s_[4, :, [0, 1]])
    for key in keys:
        np.testing.assert_array_equal(view[key], array[key], strict=True)
    np.testing.assert_array_equal(list(view), array)
    np.testing.assert_array_equal(ours.dones * (1 - ours.timeouts), theirs.dones - theirs.timeouts)
    assert ours.rewards.mean() == np.mean(ours.rewards) == theirs.rewards.mean()
    with pytest.raises(IndexError):
        view[10]
    for target in view, view[0], view[[0, 1]], view[:2], ours.dones:
        with pytest.raises(ValueError, match="read-only"):
            target[0] = 0
    with pytest.raises(ValueError, match="read-only"):
        view += 1


def test_only_the_images_that_are_indexed_are_read(db):
    buffer = ReplayBuffer(1_000_000, spaces.Box(0, 255, (4, 84, 84), np.uint8), TWO, db=db)
    added = list(steps(3, buffer.observation_space))
    for obs, *rest in added:  # as VecTransposeImage gives them
        buffer.add(np.ascontiguousarray(obs.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2), *rest)
    tracemalloc.start()
    assert buffer.observations.nbytes > 28e9
    np.testing.assert_array_equal(buffer.observations[1], added[1][0])
    np.testing.assert_array_equal(buffer.next_observations[:3, 0], [s[1][0] for s in added])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


def three_steps(model):
    """Returns the largest return and the least discount of a buffer whose rewards are all 1."""
    batch = model.replay_buffer.sample(256)
    return pytest.approx((batch.rewards.max().item(), batch.discounts.min().item()))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("of_model", "of_buffer"),
    [({"n_steps": 3}, {}), ({}, {"n_steps": 3}), ({"n_steps": 3}, {"n_steps": 3, "gamma": 0.9})],
)
def test_n_steps_and_gamma_are_the_models(db, of_model, of_buffer):
    model = model_of(DQN, "CartPole-v1", db, buffer=of_buffer, gamma=0.9, **of_model).learn(16)
    assert three_steps(model) == (2.71, 0.729)
    model.save("model")
    model.save_replay_buffer("rows")
    assert three_steps(DQN.load("model")) == (2.71, 0.729)
    loaded = DQN.load("model", gamma=0.5)
    assert three_steps(loaded) == (1.75, 0.125)
    loaded.load_replay_buffer("rows")
    assert three_steps(loaded) == (1.75, 0.125)
    assert DQN.load("model", n_steps=1).replay_buffer.sample(1).discounts is None
    model.gamma, model.n_steps = 0.5, 2
    assert three_steps(model.learn(4)) == (1.5, 0.25)


def test_a_buffer_that_disagrees_with_its_model_is_refused(db):
    with pytest.raises(ladle.InvalidError, match=r"gamma=0\.9, but its buffer .* gamma=0\.99"):
        model_of(DQN, "CartPole-v1", db, buffer={"n_steps": 3, "gamma": 0.99}, gamma=0.9)
    for other in 1, 3:
        with pytest.raises(ladle.InvalidError, match=f"n_steps=2, but its .* n_steps={other}"):
            model_of(DQN, "CartPole-v1", db, buffer={"n_steps": other}, n_steps=2)
    model = model_of(DQN, "CartPole-v1", None, gamma=0.9)
    model.replay_buffer = ReplayBuffer(9, model.observation_space, TWO, db=db, n_steps=3, gamma=0.5)
    with pytest.raises(ladle.InvalidError, match=r"gamma=0\.5"):
        model.learn(4)


class Constant(gym.Env):
    """Its observation hides a reset, and its reward is how many there have been."""

    observation_space, action_space = spaces.Discrete(1), TWO
    resets = 0

    def reset(self, *, seed=None, options=None):
        self.resets += 1
        return 0, {}

    def step(self, action):
        return 0, self.resets, False, False, {}


def test_no_return_spans_a_reset(db):
    env = Constant()
    model = model_of(DQN, env, db, n_steps=2, gamma=1.0).learn(4).learn(4)
    model.set_env(env)
    model.learn(4, reset_num_timesteps=False).learn(4, reset_num_timesteps=False)
    batch = model.replay_buffer.replay.get()
    drawn = model.replay_buffer.replay.sample(500, n_step=2, gamma=1.0, partial=True, seed=0)
    assert batch["reward"].tolist() == [1] * 4 + [2] * 4 + [3] * 8
    assert {*drawn.ids[drawn.steps == 1]} == {*batch.ids[[3, 7, 15]]}
    assert model.replay_buffer.sample(500).rewards.unique().tolist() == [1, 2, 3, 4, 6]
