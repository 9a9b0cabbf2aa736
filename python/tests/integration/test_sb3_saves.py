"""Whose rows a model has: when it is new, when it is loaded, and after load_replay_buffer."""

import copy
import json
import multiprocessing
import os
import pickle
import shutil
import signal
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common import buffers
from stable_baselines3.common.env_util import make_vec_env

import ladle
from ladle.sb3 import ReplayBuffer, _chunks
from sb3_helpers import (
    BOX,
    SPACES,
    TWO,
    assert_same_arrays,
    assert_same_items,
    fill,
    model_of,
    paying,
    rewards_of,
)


def collector(reward, db="run.ladle", **options):
    return model_of(DQN, paying(reward), db, learning_starts=10**6, **options)


def go_on(path, reward, count, **options):
    return DQN.load(path, paying(reward), **options).learn(count, reset_num_timesteps=False)


def in_processes(work, *arguments):
    """Runs work on each argument at once, and returns the exit codes."""
    children = [
        multiprocessing.get_context("fork").Process(target=work, args=[a]) for a in arguments
    ]
    for child in children:
        child.start()
    for child in children:
        child.join(60)
    return [child.exitcode for child in children]


def buffers_of(db):
    """Returns the sorted rewards of each buffer of the file."""
    names = [one["name"] for one in db.ls() if one["kind"] == "replay"]
    return sorted(sorted(db.replay(name).get()["reward"].tolist()) for name in names)


def test_each_model_of_a_sweep_starts_empty(db):
    shared = {"db": "run.ladle", "n_steps": 1}
    models = []
    for reward in 1, 2, 3:  # with one seed, as when a script is run again
        models.append(collector(reward, replay_buffer_kwargs=shared))
        assert models[-1].replay_buffer.size() == 0
        models[-1].learn(20)
    assert [rewards_of(model) for model in models] == [{1: 20}, {2: 20}, {3: 20}]
    assert shared == {"db": "run.ladle", "n_steps": 1}


def test_a_sweep_in_several_processes(db):
    def run(reward):
        assert rewards_of(collector(reward).learn(20)) == {reward: 20}

    assert in_processes(run, 1, 2, 3) == [0, 0, 0]
    assert buffers_of(db) == [[1] * 20, [2] * 20, [3] * 20]


def test_a_named_buffer_goes_on(db):
    collector(1, buffer={"name": "b"}).learn(20).save("model")
    assert rewards_of(collector(2, buffer={"name": "b"}).learn(8)) == {1: 20, 2: 8}
    assert rewards_of(go_on("model", 3, 4)) == {1: 20, 2: 8, 3: 4}
    assert len(buffers_of(db)) == 1
    other = {"db": "run.ladle", "name": "c"}
    assert rewards_of(go_on("model", 4, 4, replay_buffer_kwargs=other)) == {4: 4}


def test_a_loaded_model_takes_over_the_buffer_of_a_run_that_was_killed(db):
    def run(_):
        model = collector(1, buffer={"buffered": False}).learn(20)
        model.save("model")
        model.learn(8, reset_num_timesteps=False)
        os.kill(os.getpid(), signal.SIGKILL)

    assert in_processes(run, None) == [-signal.SIGKILL]
    assert rewards_of(DQN.load("model")) == {1: 28}  # looking does not take it
    go_on("model", 2, 4).save("later")
    assert rewards_of(go_on("later", 3, 4)) == {1: 28, 2: 4, 3: 4}
    assert len(buffers_of(db)) == 1
    assert rewards_of(go_on("model", 4, 4)) == {1: 20, 4: 4}


def test_loading_leaves_a_living_model_its_rows(db):
    original = collector(1).learn(20)
    original.save("model")
    original.learn(8, reset_num_timesteps=False)
    first, second = go_on("model", 2, 4), go_on("model", 3, 4)
    DQN.load("model").replay_buffer.reset()
    assert in_processes(lambda reward: go_on("model", reward, 4), 4) == [0]
    assert [rewards_of(m) for m in (original, first, second)] == [
        {1: 28},
        {1: 20, 2: 4},
        {1: 20, 3: 4},
    ]


def test_one_save_is_loaded_by_several_processes_at_once(db):
    assert in_processes(lambda _: collector(1).learn(20).save("model"), None) == [0]
    assert in_processes(lambda reward: go_on("model", reward, 4), 2, 3, 4) == [0, 0, 0]
    assert buffers_of(db) == [[1] * 20 + [reward] * 4 for reward in (2, 3, 4)]


@pytest.mark.parametrize("by_path", [False, True])
def test_saved_rows_load_as_they_were_from_any_folder(db, monkeypatch, by_path):
    model = collector(1, "run.ladle" if by_path else db).learn(20)
    model.save("model")
    model.save_replay_buffer("rows")
    want = model.replay_buffer.sample(16).observations
    model.learn(40, reset_num_timesteps=False)
    db.gc(keep_last=1)
    Path("other").mkdir()
    monkeypatch.chdir("other")
    assert DQN.load("../model").replay_buffer.size() == 20
    DQN.load("../model").replay_buffer.reset()
    loaded = DQN.load("../model", paying(2))
    loaded.load_replay_buffer("../rows")
    assert torch.equal(loaded.replay_buffer.sample(16).observations, want)
    loaded.learn(4, reset_num_timesteps=False).save("../later")
    assert rewards_of(DQN.load("../later")) == rewards_of(loaded) == {1: 20, 2: 4}
    assert rewards_of(model) == {1: 60}
    assert list(Path().iterdir()) == []


def test_a_copied_folder_uses_its_own_file(db, monkeypatch):
    collector(1).learn(20).save("model")
    Path("copy").mkdir()
    db.backup("copy/run.ladle")
    monkeypatch.chdir("copy")
    assert rewards_of(go_on("../model", 2, 4)) == {1: 20, 2: 4}
    assert buffers_of(db) == [[1] * 20]


def test_saves_work_without_their_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gone").mkdir()
    model = collector(1, tmp_path / "gone/run.ladle").learn(20)
    model.save("model")
    model.save_replay_buffer("rows")
    shutil.rmtree("gone")
    obs = np.ones(4, np.float32)
    loaded = DQN.load("model", paying(2))
    assert loaded.predict(obs, deterministic=True) == model.predict(obs, deterministic=True)
    loaded.save("again")
    assert not list(tmp_path.glob("**/*.ladle"))
    loaded.load_replay_buffer("rows")
    assert rewards_of(loaded) == {1: 20}
    with pytest.warns(ladle.Note, match="starts with an empty one"):
        assert rewards_of(go_on("again", 2, 4)) == {2: 4}
    plain = collector(3, None)
    plain.load_replay_buffer("rows")
    assert rewards_of(plain.learn(4)) == {1: 20, 3: 4}


def test_a_model_is_saved_after_its_handle_is_closed(db):
    with ladle.open("run.ladle") as handle:
        model = collector(1, handle).learn(20)
    model.save("model")
    assert rewards_of(DQN.load("model")) == {1: 20}


def test_loaded_rows_take_a_name_only_if_it_has_none(db):
    collector(1).learn(20).save_replay_buffer("rows")
    for _ in range(2):
        model = collector(2, buffer={"name": "b"})
        model.load_replay_buffer("rows")
        assert rewards_of(model.learn(4)) == {1: 20, 2: 4}
        assert len(db.replay("b")) == 24


def test_a_pickle_is_a_compressed_copy(db, monkeypatch):
    monkeypatch.setattr(_chunks, "_CHUNK_BYTES", 50_000)
    dark = spaces.Box(0, 1, (4, 32, 32), np.uint8)
    buffer = ReplayBuffer(41, dark, TWO, n_envs=2, db=db)
    fill(buffer, count=27)
    pickled = pickle.dumps(buffer)
    assert len(pickled) < buffer.observations.nbytes
    for other in pickle.loads(pickled), copy.deepcopy(pickle.loads(pickled)):
        assert_same_arrays(other, buffer)
        other.reset()
    assert buffer.full


def load_into(db, theirs, **options):
    """Loads SB3's pickle through a model, whatever its spaces."""
    Path("rows.pkl").write_bytes(pickle.dumps(theirs))
    model = model_of(DQN, "CartPole-v1", db)
    args = 24, theirs.observation_space, theirs.action_space, "cpu", theirs.n_envs
    model.replay_buffer = ReplayBuffer(*args, db=db, **options)
    model.load_replay_buffer("rows.pkl")
    assert isinstance(model.replay_buffer, ReplayBuffer)
    return model.replay_buffer


@pytest.mark.parametrize("count", [0, 5, 19])
@pytest.mark.parametrize("kind", ["doubles", "discrete", "dict"])
def test_sb3s_own_pickle_loads(db, monkeypatch, kind, count):
    monkeypatch.setattr(_chunks, "_CHUNK_BYTES", 300)
    of_sb3 = buffers.DictReplayBuffer if kind == "dict" else buffers.ReplayBuffer
    theirs = of_sb3(24, *SPACES[kind], "cpu", 2)
    fill(theirs, count=count)
    ours = load_into(db, theirs)
    assert_same_arrays(ours, theirs)
    fill(ours, theirs, count=3)
    assert_same_arrays(ours, theirs)


@pytest.mark.parametrize("count", [5, 19])
def test_sb3s_other_layouts_load(db, count):
    options = {"n_steps": 3, "gamma": 0.9}
    stepped = buffers.NStepReplayBuffer(48, BOX, TWO, "cpu", 2, **options)
    shared = buffers.ReplayBuffer(24, BOX, TWO, "cpu", 2, True, False)
    fill(stepped, shared, count=count)
    assert_same_items(load_into(db, stepped, **options), stepped)
    assert_same_items(load_into(db, shared), shared)


def test_a_run_moves_from_sb3s_buffer_to_ladles(db):
    model = model_of(DQN, make_vec_env("CartPole-v1", 2), None, n_steps=3).learn(40)
    model.save("model")
    model.save_replay_buffer("rows")
    options = {"replay_buffer_class": ReplayBuffer, "replay_buffer_kwargs": {"db": "run.ladle"}}
    loaded = DQN.load("model", make_vec_env("CartPole-v1", 2), buffer_size=10, **options)
    loaded.load_replay_buffer("rows")
    assert_same_items(loaded.replay_buffer, model.replay_buffer)
    loaded.learn(8, reset_num_timesteps=False).save("later")
    assert rewards_of(DQN.load("later")) == {1: 48}


def test_a_pickle_that_does_not_fit_changes_nothing(db):
    model = collector(1).learn(8)
    wide = buffers.ReplayBuffer(9, model.observation_space, spaces.Box(-1, 1, (1,)))
    fill(wide, count=3)
    cases = {"shape": buffers.ReplayBuffer(9, BOX, TWO), "cannot hold": wide, "has a list": []}
    for message, thing in cases.items():
        Path("rows.pkl").write_bytes(pickle.dumps(thing))
        with pytest.raises(ladle.InvalidError, match=message):
            model.load_replay_buffer("rows.pkl")
    assert rewards_of(model) == {1: 8}
    assert buffers_of(db) == [[1] * 8]


class Released:
    """Pickles as the buffer of Ladle 0.1 did."""

    def __init__(self, buffer):
        public = {key: value for key, value in vars(buffer).items() if key[0] != "_"}
        private = {"_capacity": 1000, "_place": Path("run.ladle").resolve(), "_name": "buffer"}
        private |= {"_buffered": True, "_seed": 1, "_draws": 2, "_had_file": True}
        self.state = public | private | {"_opened": None, "_replay": None, "_new_episodes": True}

    def __reduce__(self):
        return object.__new__, (ReplayBuffer,), self.state


def test_saves_of_the_released_version_go_on(db):
    model = collector(1, buffer={"name": "buffer"}, gamma=0.9).learn(20)
    Path("rows.pkl").write_bytes(pickle.dumps(Released(model.replay_buffer)))
    model.replay_buffer_kwargs = {"db": "run.ladle"}
    model.save("model", exclude=["_ladle_saved_buffer"])
    assert "_ladle_saved_buffer" not in json.loads(zipfile.ZipFile("model.zip").read("data"))
    loaded = go_on("model", 2, 4)
    assert rewards_of(loaded) == {1: 20, 2: 4}
    loaded.load_replay_buffer("rows")
    assert rewards_of(loaded) == {1: 20, 2: 4}

    model.replay_buffer_kwargs = {"db": "run.ladle", "n_steps": 3, "gamma": 0.99}
    model.save("wrong", exclude=["_ladle_saved_buffer"])
    loaded = DQN.load("wrong", paying(1))
    with pytest.raises(ladle.InvalidError, match="gamma"):
        loaded.learn(4)


def test_a_plain_model_gets_the_rows_in_its_own_buffer(db):
    ours = model_of(DQN, make_vec_env("CartPole-v1", 2), "run.ladle").learn(64)
    ours.save_replay_buffer("rows")
    plain = DQN("MlpPolicy", make_vec_env("CartPole-v1", 2), buffer_size=100)
    own = plain.replay_buffer
    plain.load_replay_buffer("rows")
    assert (plain.replay_buffer, own.size()) == (own, 32)
    for name in "observations", "next_observations", "actions", "rewards", "dones":
        assert np.array_equal(getattr(own, name)[:32], getattr(ours.replay_buffer, name)[:32])
