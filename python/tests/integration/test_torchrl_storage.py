"""Uniform draws, reading by index, dumps and state dicts, beside TorchRL's own buffers."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from tensordict import TensorDict, assert_close
from torchrl.data import (
    LazyMemmapStorage,
    LazyTensorStorage,
    PrioritizedSampler,
    RandomSampler,
    SamplerWithoutReplacement,
    TensorDictMaxValueWriter,
    TensorDictReplayBuffer,
)

import ladle
from ladle.torchrl import PrioritizedReplayBuffer, ReplayBuffer, _saves

torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def seeds():
    torch.manual_seed(0)
    np.random.seed(0)


def items(first, last, ndim=1):
    n = torch.arange(first, last)
    n = n if ndim == 1 else torch.stack([n, 100 + n])
    following = {"obs": n[..., None] * torch.ones(3, dtype=torch.bfloat16), "done": n % 3 == 0}
    return TensorDict({"n": n, "next": following}, n.shape)


def make(db, ndim=1, sampler=RandomSampler, name="buffer", **options):
    """Returns a buffer of 8 steps, which is TorchRL's own if there is no file."""
    options |= {"storage": LazyTensorStorage(8 * ndim, ndim=ndim), "sampler": sampler}
    return ReplayBuffer(db, name, **options) if db else TensorDictReplayBuffer(**options)


def prioritized():
    return PrioritizedSampler(16, alpha=0.7, beta=0.5, eps=1e-3)


def fill(buffer, count):
    for first in range(0, count, 3):
        buffer.extend(items(first, min(first + 3, count), buffer.storage.ndim))
    return buffer


def assert_same(ours, theirs):
    assert ours.shape == theirs.shape
    assert_close(ours.exclude("index"), theirs.exclude("index"), rtol=0, atol=0)


def weights(buffer):
    sample = buffer.sample(2000)
    return dict(zip(sample["n"].tolist(), sample["priority_weight"].tolist(), strict=True))


@pytest.mark.parametrize("ndim", [1, 2])
def test_uniform_draws_are_torchrls(db, ndim):
    ours, theirs = fill(make(db, ndim, prefetch=2), 6), fill(make(None, ndim), 6)
    a, b = ours.sample(20_000), theirs.sample(20_000)
    layouts = [{k: (v.shape, v.dtype) for k, v in td.items(True)} for td in (a, b)]
    assert layouts[0] == layouts[1]
    torch.testing.assert_close(*(td["n"].bincount() / 20_000 for td in (a, b)), rtol=0, atol=0.012)
    index = a["index"] if ndim == 1 else a["index"].unbind(1)
    assert_same(a, theirs.storage[index])
    ours.update_tensordict_priority(a)  # which does nothing, as in TorchRL
    draws = [(torch.manual_seed(seed), ours.sample(50)["n"].tolist())[1] for seed in (1, 1, 2)]
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.parametrize("ndim", [1, 2])
@pytest.mark.parametrize("drop_last", [False, True])
def test_epochs_without_replacement_are_torchrls(db, ndim, drop_last):
    epochs = []
    for file in db, None:
        torch.manual_seed(0)
        buffer = fill(make(file, ndim, SamplerWithoutReplacement(drop_last), batch_size=3), 11)
        epochs.append([*buffer, *buffer])
    for ours, theirs in zip(*epochs, strict=True):
        assert_same(ours, theirs)
        assert torch.equal(ours["index"], theirs["index"])


@pytest.mark.parametrize("count", [5, 8, 11, 21])
def test_reading_by_index_is_torchrls(db, count):
    ours, theirs = fill(make(db), count), fill(make(None), count)
    mask = torch.arange(len(ours)) % 2 == 0
    indices = [3, -1, np.int64(0), slice(None), slice(1, 99, 2), slice(-2, None), slice(0), [4, 0]]
    indices += [torch.tensor(2), torch.tensor([[0, 1], [-2, 1]]), np.arange(3), mask, range(2)]
    for index in indices:
        assert_same(ours[index], theirs[index])
    assert_same(ours["next"], theirs["next"])
    for key in "n", ("next", "obs"):
        assert torch.equal(ours[key], theirs[key])
    assert [int(item["n"]) for item in ours.storage] == theirs["n"].tolist()
    for index in -9, 99, min(count, 7) if count < 8 else -99:
        with pytest.raises(IndexError):
            ours[index]
    with pytest.raises(KeyError):
        ours["absent"]


@pytest.mark.parametrize("count", [5, 11])
def test_reading_two_dimensions(db, count):
    ours, theirs = fill(make(db, 2), count), fill(make(None, 2), count)
    for index in slice(None), slice(1, 2), torch.tensor([1, 0]), (slice(None), 3), (1, -1):
        assert_same(ours[index], theirs[index])
    assert_same(ours[1], theirs[:][1])
    assert torch.equal(make(db, 2)["n"], theirs["n"])
    with pytest.raises(ladle.InvalidError, match="2 environments, not 1"):
        ours.extend(items(0, 3, 2)[:1])
    with pytest.raises(ladle.ExistsError, match="ndim=2"):
        ReplayBuffer(db, "buffer", 16)


@pytest.mark.parametrize("ndim", [1, 2])
@pytest.mark.parametrize("gap", ["none", "empty", "rollback", "load"])
def test_an_index_names_its_row_whatever_the_ids(db, ndim, gap):
    buffer = fill(make(db, ndim, prioritized), 2)
    checkpoint = ladle.Checkpoint(db, buffer=buffer)
    checkpoint.save()
    fill(buffer, 1)
    match gap:
        case "empty":
            buffer.empty()
        case "rollback":
            checkpoint.restore()
        case "load":
            buffer.load_state_dict(fill(make(db, ndim, prioritized, "other"), 11).state_dict())
    for first in range(20, 38, 3):
        data = items(first, first + 3, ndim)
        buffer.extend(data)
        assert_same(buffer[data["index"]], data)
        sample = buffer.sample(30).exclude("priority_weight")
        assert_same(buffer[sample["index"]], sample)
        assert_same(buffer.storage[torch.arange(len(buffer) // ndim)], buffer.storage[:])
        buffer.update_tensordict_priority(data.set("td_error", data["n"].double()))
        held = buffer.replay.get()
        assert torch.equal(held.priority[-3 * ndim :], held["n"][-3 * ndim :].double())


def test_queries_find_torchrls_trajectories(db):
    ours, theirs = fill(make(db), 11), fill(make(None), 11)
    with pytest.warns(UserWarning):
        found = [[part["n"].tolist() for part in buffer.query()] for buffer in (ours, theirs)]
    assert found[0] == found[1]


@pytest.mark.parametrize(("ndim", "count"), [(1, 5), (1, 8), (1, 21), (2, 5), (2, 11)])
@pytest.mark.parametrize("source", ["ladle", "torchrl"])
@pytest.mark.parametrize("way", ["dumps", "state_dict"])
def test_saved_rows_come_back_anywhere(db, monkeypatch, ndim, count, source, way):
    monkeypatch.setattr(_saves, "_CHUNK_BYTES", 100)
    first = fill(make(db if source == "ladle" else None, ndim, prioritized, batch_size=2000), count)
    sample = first.sample()
    first.update_tensordict_priority(sample.clone().set("td_error", sample["n"] + 500.0))
    first.update_tensordict_priority(sample.set("td_error", sample["n"] % 7 + 1.0))
    first.sampler.beta = 0.9
    Path("saved").mkdir()
    if way == "dumps":
        first.dumps("saved/it")
    else:
        torch.save(first.state_dict(), "saved/it")
    rows = first[:].clone()
    first.extend(items(50, 52, ndim))

    shutil.move("saved", "elsewhere")
    monkeypatch.chdir("elsewhere")
    with ladle.open("other.ladle") as other:
        second = fill(make(other, ndim, prioritized), 1)
        if way == "dumps":
            second.loads("it")
        else:
            second.load_state_dict(torch.load("it", weights_only=source == "ladle"))
        assert_same(second[:], rows)
        assert (second.write_count, second.batch_size) == (count, 2000)
        second.extend(items(50, 52, ndim))  # in the same slots, with the same priority
        assert_same(second[:], first[:])
        assert weights(second) == pytest.approx(weights(first), rel=1e-4)
        assert [found["name"] for found in other.ls()] == ["buffer"]


def test_an_empty_dump_empties(db):
    buffer = make(db)
    buffer.dumps("dump")
    state = buffer.state_dict()
    fill(buffer, 3).loads("dump")
    assert len(buffer) == 0
    fill(buffer, 3).load_state_dict(state)
    assert len(buffer) == 0


def test_a_load_that_fails_changes_nothing(db, monkeypatch):
    fill(ReplayBuffer(db, "larger", 20), 9).dumps("larger")
    fill(make(None, 2), 3).dumps("wider")
    state = fill(make(db, sampler=prioritized, name="other"), 8).state_dict()
    state["_storage"]["priority"][-1] = -1
    monkeypatch.setattr(_saves, "_CHUNK_BYTES", 100)
    buffer = fill(make(db, sampler=prioritized), 2)
    for folder, words in {"larger": "do not fit", "wider": "ndim=1", ".": "not a dump"}.items():
        with pytest.raises(ladle.InvalidError, match=words):
            buffer.loads(folder)
    with pytest.raises(ladle.InvalidError, match="-1"):
        buffer.load_state_dict(state)
    assert buffer["n"].tolist() == [0, 1]
    assert {found["name"] for found in db.ls()} == {"buffer", "larger", "other"}


def test_a_checkpoint_copies_no_rows(db):
    ladle.Checkpoint(db, buffer=fill(make(db), 3)).save()
    assert "checkpoint/buffer" not in db


def test_a_new_row_gets_a_priority_of_at_least_one(db):
    ours, theirs = make(db, sampler=prioritized), make(None, sampler=prioritized)
    for buffer in ours, theirs:
        buffer.extend(items(0, 2).set("td_error", torch.tensor([0.1, 0.2])))
        buffer.extend(items(2, 3).set("td_error", torch.zeros(1)), update_priority=False)
    assert weights(ours) == pytest.approx(weights(theirs))


def test_a_storage_gives_its_size_and_device(db):
    storage = LazyMemmapStorage(5)
    assert len(fill(PrioritizedReplayBuffer(db, "a", storage=storage, alpha=1, beta=1), 9)) == 5
    buffer = ReplayBuffer(db, "b", storage=LazyTensorStorage(5, device="meta"))
    assert fill(buffer, 3).sample(2)["n"].is_meta
    with pytest.raises(ladle.InvalidError, match="the storage's 5"):
        ReplayBuffer(db, "c", 6, storage=storage)
    with pytest.raises(TypeError, match="is empty"):
        ReplayBuffer(db, "c", storage=fill(make(None), 1).storage)
    with pytest.raises(TypeError, match="does not support writer"):
        ReplayBuffer(db, "c", 5, writer=TensorDictMaxValueWriter(rank_key="n"))
