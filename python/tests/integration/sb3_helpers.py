"""What the tests of the SB3 adapter share."""

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces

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


def model_of(algorithm, env, db, policy="MlpPolicy", buffer=None, **options):
    """Returns a small model. Without a db it has SB3's own buffer."""
    if db is not None:
        options = {"replay_buffer_class": ReplayBuffer, **options}
        options.setdefault("replay_buffer_kwargs", {"db": db, **(buffer or {})})
    defaults = {"buffer_size": 1000, "learning_starts": 20, "batch_size": 8, "train_freq": 4}
    defaults |= {"policy_kwargs": {"net_arch": [8]}, "seed": 0, "device": "cpu"}
    return algorithm(policy, env, **defaults | options)


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach()


def paying(reward):
    """Returns an environment whose reward tells which run a row has come from."""
    return gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda _: float(reward))


def rewards_of(model):
    """Returns how many rows of each reward the model's buffer has."""
    buffer = model.replay_buffer
    values, counts = np.unique(buffer.rewards[: buffer.size()], return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


def assert_same_arrays(ours, theirs):
    assert (ours.size(), ours.pos, ours.full) == (theirs.size(), theirs.pos, theirs.full)
    for name in "observations", "next_observations", "actions", "rewards", "dones", "timeouts":
        a, b = getattr(ours, name), getattr(theirs, name)
        pairs = [(a[key], b[key]) for key in b] if isinstance(b, dict) else [(a, b)]
        for mine, other in pairs:
            assert (mine.shape, mine.dtype) == (other.shape, other.dtype)
            np.testing.assert_array_equal(mine[: ours.size()], other[: ours.size()], strict=True)
