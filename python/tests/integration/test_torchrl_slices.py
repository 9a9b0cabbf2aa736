"""Slices of trajectories, beside TorchRL's own samplers."""

import os
import pickle
from collections import Counter

import numpy as np
import pytest
import torch
from tensordict import TensorDict
from torchrl.collectors import Collector
from torchrl.data import (
    LazyTensorStorage,
    PrioritizedSliceSampler,
    SliceSampler,
    SliceSamplerWithoutReplacement,
    TensorDictReplayBuffer,
)
from torchrl.envs import GymEnv, SerialEnv, StepCounter

import ladle
from ladle.torchrl import ReplayBuffer

torch.set_num_threads(1)
pytestmark = pytest.mark.filterwarnings("ignore:SliceSampler returned a short")

IDS = ("collector", "traj_ids")


@pytest.fixture(autouse=True)
def seeds():
    torch.manual_seed(0)
    np.random.seed(0)


def make(db, capacity=100, ndim=1, kind=SliceSampler, **options):
    storage = LazyTensorStorage(capacity, ndim=ndim)
    return ReplayBuffer(db, "buffer", storage=storage, sampler=kind(**options))


def both(db, capacity=100, ndim=1, kind=SliceSampler, **options):
    storage = LazyTensorStorage(capacity, ndim=ndim)
    theirs = TensorDictReplayBuffer(storage=storage, sampler=kind(**options))
    return make(db, capacity, ndim, kind, **options), theirs


def steps(*lengths, first=0, key="episode"):
    """Returns trajectories of which the last is unfinished. "n" counts the steps from `first`."""
    ids = torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths))
    n = first + torch.arange(len(ids))
    done = (ids.diff(append=ids[-1:]) != 0)[:, None]
    obs = (n + 1000 * ids)[:, None].float()
    following = {"obs": obs + 1, "done": done, "terminated": done & (ids[:, None] % 2 == 0)}
    data = {"n": n, "obs": obs, "is_init": done.roll(1), "next": following, key: first + ids}
    return TensorDict(data, [len(n)])


def two_environments():
    return torch.stack([steps(5, 7, key=IDS), steps(2, 6, 4, first=100, key=IDS)])


def slices(buffer, length, count=400):
    return Counter(map(tuple, buffer.sample(count * length)["n"].reshape(-1, length).tolist()))


def contents(buffer, length, count):
    """Counts the slices of a sample by all that they hold, and gives each key's dtype and shape."""
    sample = buffer.sample(count * length)
    layout = {k: (v.dtype, v.shape[sample.ndim :]) for k, v in sample.items(True, True)}
    layout |= {"names": sample.names, "time": sample.shape[1:]}
    sample = sample.reshape(-1)
    starts = sample["is_init"].flatten().nonzero().flatten()
    if ("collector", "mask") in layout:
        starts = torch.arange(0, len(sample), length)
    keys = sorted(sample.exclude("priority_weight").keys(True, True), key=str)
    table = torch.cat([sample[key].reshape(len(sample), -1).double() for key in keys], 1)
    found = Counter(part.tobytes() for part in np.split(table.numpy(), starts[1:].numpy()))
    assert found.total() == count
    return found, layout


def assert_same_draws(ours, theirs, length=3, count=3000):
    (a, our_layout), (b, their_layout) = (contents(x, length, count) for x in (ours, theirs))
    assert our_layout == their_layout
    assert a.keys() == b.keys()
    assert max(abs(a[key] - b[key]) / (a[key] + b[key]) ** 0.5 for key in a) < 4


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"traj_key": "episode", "truncated_key": None},
        {"end_key": ("next", "done"), "truncated_key": ("next", "cut"), "cache_values": True},
        {"end_keys": [("next", "terminated"), ("next", "done"), ("next", "absent")]},
        {"strict_length": False},
        {"strict_length": False, "pad_output": True},
        {"output_layout": "batch_time"},
        {"output_layout": "batch_time", "strict_length": False},
        {"slice_len": None, "num_slices": 3000},
    ],
    ids=str,
)
def test_slices_are_torchrls(db, options):
    ours, theirs = both(db, **{"slice_len": 3} | options)
    data = steps(3, 2, 9, 1, 4)
    for buffer in ours, theirs:
        buffer.extend(data[:7].clone())
        buffer.add(data[7].clone())
        buffer.extend(data[8:].clone())
    assert_same_draws(ours, theirs)


def test_what_is_left_of_an_overwritten_trajectory_is_drawn(db):
    ours, theirs = both(db, 10, slice_len=3)
    for buffer in ours, theirs:
        for part in steps(8, 6).split(7):
            buffer.extend(part.clone())
    assert slices(ours, 3).keys() == slices(theirs, 3).keys()
    sample = ours.sample(30)
    assert torch.equal(ours[sample["index"][:, 0]]["n"], sample["n"])


@pytest.mark.parametrize("options", [{}, {"end_key": ("next", "done"), "strict_length": False}])
def test_a_storage_of_two_dimensions(db, options):
    ours, theirs = both(db, ndim=2, slice_len=3, **options)
    for part in two_environments().split(4, 1):
        assert torch.equal(ours.extend(part.clone()), theirs.extend(part.clone()))
    assert (len(ours), ours.write_count) == (len(theirs), theirs.write_count)
    assert_same_draws(ours, theirs)


@pytest.mark.parametrize("time", [1, 2, 4, 12])
@pytest.mark.parametrize("options", [{}, {"end_key": ("next", "done")}, {"traj_key": "same"}])
def test_flattened_batches_give_the_slices_of_two_dimensions(db, time, options):
    data = two_environments()
    data["same"] = torch.zeros(data.shape, dtype=torch.long)
    ours = make(db, slice_len=3, **options)
    theirs = TensorDictReplayBuffer(
        storage=LazyTensorStorage(100, ndim=2), sampler=SliceSampler(slice_len=3)
    )
    theirs.extend(data.clone())
    for part in data.split(time, 1):
        ours.extend(part.reshape(-1))
    assert slices(ours, 3).keys() == slices(theirs, 3).keys()


def test_without_ids_the_observations_tell_environments_apart(db):
    buffer = make(db, slice_len=2)
    data = two_environments().exclude("collector")
    for part in data.split(4, 1):
        buffer.extend(part.reshape(-1))
    assert {second - first for first, second in slices(buffer, 2)} == {1}
    buffer.empty()
    buffer.extend(data[:, 2])
    with pytest.raises(ladle.InvalidError, match="one step of as many environments"):
        buffer.extend(data[:, 3])


def test_observations_that_never_go_on_cut_nothing(db):
    ours, theirs = both(db, slice_len=3, end_key=("next", "done"))
    data = steps(5, 4).set(("next", "obs"), torch.rand(9, 1))
    for step in data:
        ours.add(step.clone()), theirs.add(step.clone())
    assert slices(ours, 3).keys() == slices(theirs, 3).keys()


@pytest.mark.parametrize("keys", [["n", "episode"], ["n", "episode", "obs", ("next", "obs")]])
def test_ids_that_come_again_start_trajectories(db, keys):
    buffer = make(db, slice_len=2)
    for first in 0, 50:
        buffer.extend(steps(3, 3).select(*keys).set("n", first + torch.arange(6)))
    assert {first for first, _ in slices(buffer, 2)} == {0, 1, 3, 4, 50, 51, 53, 54}


def test_a_reset_or_another_writer_starts_a_trajectory(db):
    buffer = make(db, slice_len=2)
    buffer.extend(steps(3))
    buffer.extend(steps(3).set("n", torch.arange(10, 13)))  # the environment was reset
    data = steps(12).set("n", torch.arange(17, 29))
    pickle.loads(pickle.dumps(buffer)).extend(data[3:6])
    make(db, slice_len=2).extend(data[3:6].set("n", torch.arange(30, 33)))
    if not (pid := os.fork()):
        try:
            buffer.extend(data[3:6].set("n", torch.arange(40, 43)))
        finally:
            os._exit(0)
    os.waitpid(pid, 0)
    assert slices(buffer, 2).keys() == {
        (n + i, n + i + 1) for n in range(0, 50, 10) for i in (0, 1)
    }


def test_steps_that_were_refused_leave_no_gap_in_a_trajectory(db):
    buffer, data = make(db, slice_len=2), steps(6)
    buffer.extend(data[:2])
    with pytest.raises(ladle.InvalidError):
        buffer.extend(data[2:4].exclude("n"))
    buffer.extend(data[4:])
    assert slices(buffer, 2).keys() == {(0, 1), (4, 5)}


@pytest.mark.parametrize("how", ["flattened", "two dimensions", "each step"])
def test_a_collectors_environments_are_not_chained(db, how):
    env = SerialEnv(2, lambda: GymEnv("CartPole-v1")).append_transform(StepCounter(7))
    env.set_seed(0)
    buffer = make(db, ndim=1 if how == "flattened" else 2, slice_len=5, end_key=("next", "done"))
    options = {} if how == "flattened" else {"extend_buffer": how != "each step"}
    options |= {"replay_buffer": buffer} if options else {}
    collector = Collector(env, frames_per_batch=6, total_frames=30, **options)
    for data in collector:
        if data is not None:
            buffer.extend(data.reshape(-1))
    collector.shutdown()
    sample = buffer.sample(1000).reshape(-1, 5)
    assert torch.equal(sample["observation"][:, 1:], sample["next", "observation"][:, :-1])
    assert len(sample["observation"].unique(dim=0)) == 2 * 2 * 3  # of two episodes each


@pytest.mark.parametrize("ndim", [1, 2])
def test_prioritized_slices_are_torchrls(db, ndim):
    options = {"max_capacity": 100, "alpha": 0.7, "beta": 0.5, "slice_len": 3}
    ours, theirs = both(db, ndim=ndim, kind=PrioritizedSliceSampler, **options)
    weights = []
    for buffer in ours, theirs:
        buffer.extend(steps(3, 2, 9, 1, 4) if ndim == 1 else two_environments())
        sample = buffer.sample(900)
        # The least priority is of a step that ends a trajectory, and so starts no slice.
        errors = (1 + sample["n"] % 5).where(~sample["next", "terminated"].flatten(), 0.1)
        buffer.update_tensordict_priority(sample.set("td_error", errors))
        sample = buffer.sample(900).reshape(-1, 3)
        found = zip(sample["n"][:, 0].tolist(), sample["priority_weight"].tolist(), strict=True)
        weights.append(torch.tensor([weight for _, weight in sorted(dict(found).items())]))
    torch.testing.assert_close(*weights)
    assert_same_draws(ours, theirs)


def test_a_trajectory_goes_on_after_a_checkpoint(db):
    buffer, data = make(db, slice_len=4), steps(6)
    buffer.extend(data[:3])
    assert not buffer.can_sample(4)
    ladle.Checkpoint(db, buffer=buffer).save()
    buffer.extend(data[3:])
    buffer = make(db, slice_len=4)
    ladle.Checkpoint(db, buffer=buffer).restore()
    buffer.extend(data[3:4])
    assert buffer.can_sample(4)
    assert slices(buffer, 4).keys() == {(0, 1, 2, 3)}


@pytest.mark.parametrize("source", ["slices", "uniform", "torchrl"])
def test_a_dump_keeps_the_trajectories(db, source):
    first = {
        "slices": lambda: ReplayBuffer(db, "first", 16, sampler=SliceSampler(slice_len=3)),
        "uniform": lambda: ReplayBuffer(db, "first", 16),
        "torchrl": lambda: TensorDictReplayBuffer(storage=LazyTensorStorage(16)),
    }[source]()
    for part in two_environments().split(4, 1):
        first.extend(part.reshape(-1))
    first.dumps("dump")
    buffer = make(db, 16, slice_len=3)
    buffer.loads("dump")
    assert {start for start, _, _ in slices(buffer, 3)} == {5, 6, 7, 8, 9, 104, 105, 108, 109}


def test_the_given_sampler_still_decides_the_length(db):
    sampler = SliceSampler(slice_len=2)
    buffer = ReplayBuffer(db, "buffer", 10, sampler=sampler)
    buffer.extend(steps(5))
    sampler.slice_len = 5
    assert buffer.sample(5)["n"].tolist() == [0, 1, 2, 3, 4]


def test_refusals(db):
    for options in {"span": True}, {"fragmented": True}:
        with pytest.raises(NotImplementedError, match=next(iter(options))):
            make(db, slice_len=2, **options)
    with pytest.raises(NotImplementedError, match="SliceSamplerWithoutReplacement"):
        make(db, kind=SliceSamplerWithoutReplacement, slice_len=2)
    buffer = make(db, slice_len=4)
    with pytest.raises(ladle.InvalidError, match=r"reshape\(-1\).*ndim=2"):
        buffer.extend(two_environments())
    with pytest.raises(ladle.InvalidError, match="tells trajectories apart"):
        buffer.extend(steps(3).select("n"))
    assert buffer.replay is None
    buffer.extend(steps(3))
    with pytest.raises(ladle.NotReadyError):
        buffer.sample(4)
    with pytest.raises(RuntimeError, match="divisible"):
        buffer.sample(5)
    with pytest.raises(ladle.ExistsError, match=r"needs trajectories that end by next\.done"):
        make(db, slice_len=4, end_key=("next", "done"))
    with pytest.raises(ladle.ExistsError, match="needs no trajectories"):
        ReplayBuffer(db, "buffer", 100)
