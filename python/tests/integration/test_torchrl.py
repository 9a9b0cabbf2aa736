import os
import pickle
import signal
from itertools import islice

import numpy as np
import pytest
import torch
from tensordict import TensorDict, assert_close, lazy_stack
from torchrl.collectors import Collector
from torchrl.data import LazyTensorStorage, ReplayBuffer, TensorDictPrioritizedReplayBuffer
from torchrl.data.replay_buffers.scheduler import LinearScheduler
from torchrl.envs import GymEnv, RenameTransform, SerialEnv
from torchrl.modules import QValueActor
from torchrl.objectives import DQNLoss, SoftUpdate

import ladle
from ladle.torchrl import PrioritizedReplayBuffer

torch.set_num_threads(1)

OPTIONS = {"alpha": 0.7, "beta": 0.5, "eps": 1e-3}


@pytest.fixture(autouse=True)
def seeds():
    torch.manual_seed(0)
    np.random.seed(0)


def make(db, capacity=8, **options):
    return PrioritizedReplayBuffer(db, "buffer", capacity, **OPTIONS | options)


def both(db, capacity=8, **options):
    storage = LazyTensorStorage(capacity)
    theirs = TensorDictPrioritizedReplayBuffer(storage=storage, **OPTIONS | options)
    return make(db, capacity, **options), theirs


def items(first, last, **more):
    n = torch.arange(first, last)
    return TensorDict({"n": n, "next": {"obs": n[:, None] * torch.ones(3)}, **more}, [len(n)])


def priorities(buffer):
    buffer.replay.export("rows.npz")
    return np.load("rows.npz")["priority"].tolist()


def distinct(sample):
    """Returns each item of a sample once, in the order of their indices."""
    index = sample["index"].reshape(len(sample), -1)[:, 0]
    return sample[torch.as_tensor(np.unique(index.numpy(), return_index=True)[1])]


def assert_same_items(ours, theirs):
    a, b = distinct(ours.sample(1000)), distinct(theirs.sample(1000))
    layouts = [{k: (v.shape, v.dtype) for k, v in td.items(True)} for td in (a, b)]
    assert layouts[0] == layouts[1]
    assert a.batch_size == b.batch_size
    assert_close(a, b, rtol=1e-5, atol=0)


@pytest.mark.parametrize("buffered", [False, True])
def test_weights_and_probabilities_are_torchrls(db, buffered):
    ours, theirs = make(db, buffered=buffered), both(db)[1]
    assert isinstance(ours, ReplayBuffer)
    for buffer in ours, theirs:
        assert buffer.extend(items(0, 5)).tolist() == [0, 1, 2, 3, 4]
        buffer.update_priority(torch.tensor([0, 1, 2]), torch.tensor([4.0, 0.1, 2.0]))
        assert buffer.add(items(5, 6)[0]) == 5  # with the largest, 4
        buffer.update_priority(3, 0.5)
        assert len(buffer) == buffer.write_count == 6
    assert_same_items(ours, theirs)
    (a, info), (b, their_info) = ours.sample(40_000, True), theirs.sample(40_000, True)
    assert info.keys() == their_info.keys()
    assert all(torch.equal(info[key], a[key]) for key in info)
    shares = [sample["n"].bincount() / 40_000 for sample in (a, b)]
    torch.testing.assert_close(*shares, rtol=0, atol=0.012)


@pytest.mark.parametrize("reduction", ["max", "min", "mean", "median", "sum"])
def test_items_with_batch_dimensions(db, reduction):
    agents = TensorDict({"obs": torch.rand(4, 5, 2, 3)}, [4, 5, 2])
    data = TensorDict({"agents": agents, "done": torch.rand(4, 5, 1) < 0.5}, [4, 5])
    errors = torch.rand(4, 5, 1) + 0.1
    ours, theirs = both(db, reduction=reduction)
    for buffer in ours, theirs:
        buffer.extend(data.clone())
        sample = buffer.sample(100)
        buffer.update_tensordict_priority(sample.set("td_error", errors[sample["index"][:, 0]]))
    assert_same_items(make(db), theirs)


def test_any_keys_and_dtypes_come_back(db):
    keys = ["priority", "ids", "a.b", ("a", "b"), ("a", "ids"), "%69ds", ("x[1]", "é\n\x85"), "[1]"]
    dtypes = [torch.bfloat16, torch.bool, torch.uint8, torch.float64] * 2
    data = TensorDict(batch_size=[1])
    for i, (key, dtype) in enumerate(zip(keys, dtypes, strict=True)):
        data[key] = torch.full((1, 2), i + 1).to(dtype)
    make(db).extend(lazy_stack([data[0].clone()]))
    got = make(db).sample(1).exclude("index", "priority_weight")
    assert set(got.keys(True, True)) == set(keys)
    for key in keys:
        torch.testing.assert_close(got[key], data[key], rtol=0, atol=0)


def test_priorities_come_with_the_rows(db):
    buffer = make(db, priority_key=("next", "error"))
    buffer.extend(items(0, 1))
    version, data = db.version, items(1, 3).set(("next", "error"), torch.tensor([[2.0], [3.0]]))
    buffer.extend(data)
    assert db.version == version + 1
    buffer.add(data[0])
    buffer.extend(data[:1], update_priority=False)
    assert priorities(buffer) == [1, 2, 3, 2, 3]
    buffer.extend(buffer.sample(2))
    assert len(buffer) == 7


def test_updates_of_overwritten_items_are_skipped(db):
    buffer = make(db, 4)
    old = buffer.extend(items(0, 4))
    buffer.extend(items(4, 6))
    buffer.update_priority(old, torch.tensor([5.0, 6.0, 7.0, 8.0]))
    assert priorities(buffer) == [7, 8, 1, 1]
    buffer.empty()
    assert (len(buffer), buffer.write_count) == (0, 0)
    buffer.extend(items(0, 4))
    buffer.update_priority(old, 9.0)
    assert priorities(buffer) == [1, 1, 1, 1]


def test_priorities_survive_a_kill(db):
    if not (pid := os.fork()):
        try:
            buffer = make("run.ladle")
            buffer.update_priority(buffer.extend(items(0, 3)), torch.tensor([1.0, 5.0, 2.0]))
        finally:
            os.kill(os.getpid(), signal.SIGKILL)
    os.waitpid(pid, 0)
    ours, theirs = both(db)
    theirs.update_priority(theirs.extend(items(0, 3)), torch.tensor([1.0, 5.0, 2.0]))
    assert_same_items(ours, theirs)
    assert ours.write_count == 3
    with pytest.raises(ladle.ExistsError, match=r"alpha=0\.7"):
        make(db, alpha=0.6)


def test_transforms_iteration_and_schedulers(db):
    buffer = make(db, batch_size=5, transform=RenameTransform(["m"], ["n"], ["m"], ["n"]))
    buffer.append_transform(lambda td: td.set("twice", td["n"] + td["index"]))
    buffer.extend(items(0, 2, td_error=torch.tensor([0.999, 3.999])))
    assert "m" in [field["name"] for field in buffer.replay.settings["fields"]]
    batches = list(islice(buffer, 3))
    assert [b.shape for b in batches] == [(5,)] * 3
    assert all(torch.equal(b["twice"], 2 * b["index"]) for b in batches)
    LinearScheduler(buffer, "beta", 1.0, 1).step()
    weights = torch.cat([b["priority_weight"] for b in islice(buffer, 5)])
    assert weights.min() == pytest.approx(4**-0.7)


def test_a_pickle_shares_the_rows_and_repeats_the_draws(db):
    buffer = make(db, generator=torch.Generator().manual_seed(1), buffered=True)
    early = pickle.loads(pickle.dumps(buffer))
    assert early.replay is None
    buffer.extend(items(0, 6))
    early.extend(items(6, 8))
    copy = pickle.loads(pickle.dumps(buffer))
    first, second = buffer.sample(200)["n"], buffer.sample(200)["n"]
    assert first.unique().tolist() == list(range(8))
    assert torch.equal(copy.sample(200)["n"], first)
    assert not torch.equal(first, second)


@pytest.mark.parametrize("own_generator", [False, True])
def test_a_checkpoint_rolls_it_back(db, own_generator):
    buffer = make(
        "run.ladle", buffered=True, generator=torch.Generator() if own_generator else None
    )
    checkpoint = ladle.Checkpoint(db, buffer=buffer)
    checkpoint.save("before")
    index = buffer.extend(items(0, 3))
    buffer.update_priority(index, torch.tensor([1.0, 2.0, 3.0]))
    checkpoint.save()
    want = buffer.sample(32)
    buffer.extend(items(3, 9))
    buffer.update_priority(index, 9.0)
    checkpoint.restore()
    assert (priorities(buffer), buffer.write_count) == ([1, 2, 3], 3)
    assert (buffer.sample(32) == want).all()
    checkpoint.restore("before")
    assert (len(buffer), buffer.replay) == (0, None)
    buffer.add(TensorDict(other=torch.ones(2)))
    assert buffer.sample(1)["other"].tolist() == [[1, 1]]


@pytest.mark.parametrize("n_envs", [None, 2])
def test_dqn_on_a_collectors_output(db, n_envs):
    env = SerialEnv(n_envs, lambda: GymEnv("CartPole-v1")) if n_envs else GymEnv("CartPole-v1")
    env.set_seed(0)
    actor = QValueActor(torch.nn.Linear(4, 2), spec=env.action_spec_unbatched)
    loss = DQNLoss(actor, action_space="one_hot")
    SoftUpdate(loss, eps=0.9)
    ours, theirs = both(db, 100)
    collector = Collector(env, actor, frames_per_batch=10, total_frames=20)
    for data in collector:
        ours.extend(data.clone()), theirs.extend(data.clone())
    collector.shutdown()
    losses = []
    for buffer in ours, theirs:
        sample = distinct(buffer.sample(500))
        losses.append(loss(sample)["loss"])
        buffer.update_tensordict_priority(sample)
    torch.testing.assert_close(*losses)
    assert len(set(priorities(ours))) > 2
    assert_same_items(ours, theirs)


@pytest.mark.parametrize("extend", [False, True])
def test_a_collector_writes_to_it(db, extend):
    buffer = make(db, 100)
    options = {"frames_per_batch": 5, "total_frames": 10, "extend_buffer": extend}
    collector = Collector(GymEnv("CartPole-v1"), replay_buffer=buffer, **options)
    assert list(collector) == [None, None]
    collector.shutdown()
    assert len(buffer) == 10
    assert buffer.sample(3)["next", "observation"].shape == (3, 4)


def test_unsupported_arguments(db):
    make(db, prefetch=None, shared=False)
    for key, value in {"compilable": True, "dim_extend": 1, "alhpa": 1}.items():
        with pytest.raises(TypeError, match=f"does not support {key}"):
            make(db, **{key: value})
    for key, value in {"reduction": "mode", "beta": -1, "capacity": 0}.items():
        with pytest.raises(ladle.InvalidError, match=key):
            make(db, **{key: value})
    with pytest.raises(ladle.NotReadyError):
        make(db).sample(1)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda b: b.extend(items(0, 2, more=torch.ones(2))), ValueError, "no field 'more'"),
        (lambda b: b.extend(items(0, 2).exclude("n")), ValueError, "'n' is missing"),
        (lambda b: b.extend(items(0, 2, n=torch.ones(2, 1))), ValueError, r"\[\], not \[1\]"),
        (lambda b: b.extend(items(0, 2, note="hi")), ValueError, "'note' is not a plain tensor"),
        (lambda b: b.extend(items(0, 2, td_error=-torch.ones(2))), ValueError, "-1"),
        (lambda b: b.extend(items(0, 2)[0]), ValueError, "call add"),
        (lambda b: b.extend([1, 2]), TypeError, "not a list"),
        (lambda b: b.update_priority([0, 1], torch.ones(4)), ValueError, "do not fit"),
        (lambda b: b.update_priority([[0, 1]], torch.ones(1, 2)), ValueError, "flatten"),
        (lambda b: b.update_tensordict_priority(b.sample(1)), ValueError, "no 'td_error'"),
        (lambda b: b[torch.ones(1)], ValueError, "integers"),
        (lambda b: b.__setitem__("n", torch.ones(2)), NotImplementedError, "change its rows"),
        (lambda b: b.set_at_("n", 5, 0), NotImplementedError, "change its rows"),
        (lambda b: b.__setitem__(0, items(0, 1)[0]), NotImplementedError, "change its rows"),
        (lambda b: b.set_sampler(None), NotImplementedError, "sampler"),
        (lambda b: setattr(b.sampler, "alpha", 1), NotImplementedError, "alpha"),
    ],
)
def test_refusals(db, call, error, words):
    buffer = make(db)
    buffer.extend(items(0, 2))
    with pytest.raises(error, match=words):
        call(buffer)
    assert priorities(buffer) == [1, 1]
