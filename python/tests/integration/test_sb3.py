import shutil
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

torch.set_num_threads(1)

BOX, TWO = spaces.Box(-9, 9, (3,)), spaces.Discrete(2)
IMAGE = spaces.Box(0, 255, (1, 4, 4), np.uint8)
SPACES = {
    "box": (BOX, TWO),
    "doubles": (spaces.Box(-1, 1, (2, 2), np.float64), spaces.Box(-1, 1, (2, 3), np.float64)),
    "discrete": (spaces.Discrete(50), spaces.MultiDiscrete([3, 4])),
    "multi-discrete": (spaces.MultiDiscrete([5, 6]), spaces.MultiBinary(3)),
    "multi-binary": (spaces.MultiBinary([2, 3]), spaces.Box(-1, 1, (1,))),
    "dict": (spaces.Dict(ids=spaces.Discrete(9), image=IMAGE, x=BOX), TWO),
}


def steps(count, obs_space=BOX, action_space=TWO, n_envs=1, ending=0.15):
    """Yields the arguments of add, for episodes that end in both ways. No two rewards are alike."""
    rng = np.random.default_rng(0)
    obs_space.seed(1), action_space.seed(2)

    def stack(values):
        if isinstance(values[0], dict):
            return {key: np.stack([value[key] for value in values]) for key in values[0]}
        return np.stack(values)

    obs = [obs_space.sample() for _ in range(n_envs)]
    for _ in range(count):
        after = [obs_space.sample() for _ in range(n_envs)]
        actions = stack([action_space.sample() for _ in range(n_envs)])
        done = rng.random(n_envs) < 2 * ending
        infos = [{"TimeLimit.truncated": d and rng.random() < 0.5} for d in done]
        yield stack(obs), stack(after), actions, rng.random(n_envs, np.float32), done, infos
        obs = [obs_space.sample() if d else o for o, d in zip(after, done, strict=True)]


def fill(*targets, count, **options):
    first = targets[0]
    for step in steps(count, first.observation_space, first.action_space, first.n_envs, **options):
        for target in targets:
            target.add(*step)


def columns(samples):
    found = {}
    for name, value in samples._asdict().items():
        parts = value if isinstance(value, dict) else {"": value}
        found |= {(name, key): part for key, part in parts.items() if part is not None}
    return found


def distinct(samples):
    """Returns the different items of a batch, in order."""
    rows = torch.cat([c.double().flatten(1) for c in columns(samples).values()], 1)
    return rows.unique(dim=0)


def assert_same_items(ours, theirs, env=None):
    np.random.seed(0)
    a, b = ours.sample(2000, env), theirs.sample(2000, env)
    assert type(a) is type(b)
    layout = [{key: (c.shape, c.dtype) for key, c in columns(s).items()} for s in (a, b)]
    assert layout[0] == layout[1]
    torch.testing.assert_close(distinct(a), distinct(b), rtol=1e-5, atol=1e-6)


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
        assert (ours.size(), ours.pos, ours.full) == (theirs.size(), theirs.pos, theirs.full)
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
@pytest.mark.parametrize("clip", [None, 2.1])  # above each reward, but below some sums
def test_n_steps_and_normalization_are_sb3s(db, n_steps, clip):
    args, options = (60, BOX, TWO, "cpu", 2), {"n_steps": n_steps, "gamma": 0.9}
    ours = ReplayBuffer(*args, db=db, seed=0, **options)
    theirs = (
        buffers.NStepReplayBuffer(*args, **options) if n_steps > 1 else buffers.ReplayBuffer(*args)
    )
    fill(ours, theirs, count=40)
    fill(ours, theirs, count=1, ending=1)  # SB3 would draw the open ends with fewer steps
    assert_same_items(ours, theirs, clip and normalizer(clip))


def test_draws_are_shorter_until_there_are_n_steps(db):
    buffer = ReplayBuffer(10, BOX, TWO, db=db, n_steps=4, gamma=0.5)
    with pytest.raises(ladle.NotReadyError):
        buffer.sample(1)
    for count, step in enumerate(steps(5, ending=0), 1):
        buffer.add(*step)
        assert buffer.sample(20).discounts.unique().tolist() == [0.5 ** min(count, 4)]


def test_reopening_keeps_the_rows_and_starts_new_episodes(db):
    def reopen(n_envs=1, size=11):
        return ReplayBuffer(size, BOX, TWO, "cpu", n_envs, db=db, n_steps=2, gamma=0.5, seed=0)

    first, again, four = reopen(), reopen(), steps(4, ending=0)
    for buffer, step in zip([first, first, again, again], four, strict=True):
        buffer.add(*step)
    assert again.size() == 4
    assert sorted(distinct(again.sample(200))[:, -1].tolist()) == [0.25, 0.25, 0.5]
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
        buffer = ReplayBuffer(50, BOX, TWO, db=db, seed=seed)
        return [tuple(buffer.sample(16).rewards[:, 0].tolist()) for _ in range(3)]

    fill(ReplayBuffer(50, BOX, TWO, db=db), count=50)
    assert draws(1) == draws(1)
    assert len({*draws(1), *draws(2)}) == 6


def test_a_checkpoint_rolls_it_back(db):
    with ladle.open("run.ladle", timeout=20) as other:
        buffer = ReplayBuffer(50, BOX, TWO, db="run.ladle", seed=0)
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
    with pytest.raises(NotImplementedError, match="cannot be changed"):
        buffer.dones[0] = False
    assert buffer.size() == 0


def model_of(algorithm, env, db, policy="MlpPolicy", seed=0, buffer=None, **options):
    return algorithm(
        policy,
        env,
        buffer_size=1000,
        learning_starts=20,
        batch_size=8,
        train_freq=4,
        policy_kwargs={"net_arch": [8]},
        replay_buffer_class=ReplayBuffer,
        replay_buffer_kwargs={"db": db, **(buffer or {})},
        seed=seed,
        device="cpu",
        **options,
    )


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach()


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


@pytest.mark.parametrize("by_path", [False, True])
def test_saving_and_loading(db, tmp_path, monkeypatch, by_path):
    model = model_of(DQN, "CartPole-v1", tmp_path / "run.ladle" if by_path else db).learn(40)
    model.save("model")
    model.save_replay_buffer("buffer")
    want = model.replay_buffer.sample(16).observations
    monkeypatch.chdir(tmp_path.parent)
    loaded = DQN.load(tmp_path / "model", gym.make("CartPole-v1"))
    assert loaded.replay_buffer.size() == 40
    loaded.load_replay_buffer(tmp_path / "buffer")
    assert torch.equal(loaded.replay_buffer.sample(16).observations, want)
    loaded.learn(20, reset_num_timesteps=False)
    assert len(db.replay("buffer")) == 60


def test_a_model_predicts_without_its_file(tmp_path):
    (folder := tmp_path / "gone").mkdir()
    model = model_of(DQN, "CartPole-v1", folder / "run.ladle").learn(40)
    model.save(tmp_path / "model")
    model.replay_buffer.replay.flush()
    shutil.rmtree(folder)
    obs = np.ones(4, np.float32)
    want = model.predict(obs, deterministic=True)[0]
    assert DQN.load(tmp_path / "model").predict(obs, deterministic=True)[0] == want
