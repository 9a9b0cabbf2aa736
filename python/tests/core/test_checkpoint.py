import collections
import gc
import random
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import ladle


class Run:
    """A run with weights, a buffer and a log, whose step i adds i to each."""

    def __init__(self, db, name="checkpoint", prefix="", **options):
        self.state = {"step": 0, "w": np.zeros(1 << 17)}
        fields = {"x": ("int64", (64,))}
        self.buffer = db.create_replay(prefix + "buf", 2000, fields, buffered=True, exist_ok=True)
        self.log = db.list(prefix + "log", buffered=True)
        parts = {"state": self.state, "buffer": self.buffer, "log": self.log}
        self.checkpoint = ladle.Checkpoint(db, name, **options, **parts)

    def go(self, steps=1):
        for _ in range(steps):
            self.state["step"] = step = self.state["step"] + 1
            self.state["w"] = np.random.rand(1 << 17)
            self.buffer.add(x=np.full((1000, 64), step))
            self.log.append(step)
        return self

    def step(self):
        """Return its step, which all the parts must agree on."""
        step = self.state["step"]
        assert self.log.read() == list(range(1, step + 1))
        assert set(self.buffer.sample(99)["x"].flat) == {step - 1, step} - {0}
        return step


def test_a_checkpoint(db):
    buf = db.create_replay("buf", 10, {"x": "int64"}, buffered=True)
    loader = db.create_graph("g", [range(9), range(9)]).loader(None, [1], shuffle=True)
    progress = {"step": 1, 2: (np.float16(3), 1 << 100, {b"4"}), "w": [np.eye(2)]}
    own, saved = np.random.default_rng(), repr(progress)
    checkpoint = ladle.Checkpoint(db, progress=progress, own=own, loader=loader, buffer=buf)

    def go_on():
        buf.add(x=own.integers(1000))
        drawn = buf.sample(9, seed=1)["x"].tolist(), [b.node[0] for b in loader]
        return drawn, random.random(), np.random.rand()

    assert not checkpoint.restore()
    buf.add(x=1)
    version = checkpoint.save()
    assert db.tags() == {"checkpoint": version}
    first = go_on()
    progress.update(step=2, more=3)
    assert checkpoint.restore()
    assert (repr(progress), len(buf), go_on()) == (saved, 1, first)

    with pytest.raises(KeyError, match="has no other"):
        ladle.Checkpoint(db, other={}).restore()
    with pytest.raises(KeyError, match="best"):
        checkpoint.restore("best")
    with pytest.raises(TypeError, match="odd: a is a function"):
        ladle.Checkpoint(db, odd={"a": go_on}).save()
    with pytest.raises(ValueError, match="g"):
        ladle.Checkpoint(db, "g").save()


def test_gc_spares_the_epoch_that_a_checkpoint_is_in(db):
    g = db.create_graph("g", [range(9), range(9)])
    recent = {"returns": collections.deque([1.5], 3)}
    for grows_first in True, False:
        loader = g.loader(None, [1], workers=0)
        checkpoint, batches = ladle.Checkpoint(db, loader=loader, recent=recent), iter(loader)
        next(batches)
        if grows_first:
            g.append([[g.num_nodes], [0]])
        checkpoint.save("best")
        g.append([[g.num_nodes], [0]])
        rest = len(list(batches))
        db.gc(keep_last=1)
        assert checkpoint.restore()
        assert (len(list(loader)), recent["returns"].maxlen) == (rest, 3)
    assert list(db.tags()) == ["best", "checkpoint"]
    with pytest.raises(ladle.ExistsError, match="graph"):
        db.put_tensors("g", {"w": [1]})


def test_every_save_restores_until_a_gc(db):
    run = Run(db)
    versions = [run.go().checkpoint.save() for _ in range(8)]
    assert [save["version"] for save in run.checkpoint.list()] == versions
    assert [run.checkpoint.restore(v) and run.step() for v in versions] == list(range(1, 9))
    db.gc(keep_last=1)
    assert [save["version"] for save in run.checkpoint.list()] == versions[-1:]


def test_keep_frees_the_rest_and_nothing_else(db):
    run, sizes = Run(db, keep=3), []
    db.dict("config")["lr"] = 1
    early = db.version
    for step in range(1, 41):
        db.list("metric").append(step)
        run.go().checkpoint.save("best" if step in (2, 5) else None, message=f"step {step}")
        sizes.append(Path("run.ladle").stat().st_size)
    assert sizes[-1] < 1.5 * sizes[14]
    assert db.at(early).dict("config")["lr"] == 1 and len(db.log("metric")) == 40
    db.gc(keep_last=1)
    saves = run.checkpoint.list()
    assert [(save["message"], save["names"]) for save in saves[:2]] == [
        ("step 5", ["best"]),
        ("step 38", []),
    ]
    assert [save["time"] for save in saves] == sorted(save["time"] for save in saves)
    assert [run.checkpoint.restore(save) and run.step() for save in saves] == [5, 38, 39, 40]


def test_restoring_some_parts(db):
    run = Run(db)
    run.go().checkpoint.save()
    drawn = random.random()
    assert run.go().checkpoint.restore(parts=["state"])
    assert (run.state["step"], run.log.read()) == (1, [1, 2]) and random.random() != drawn
    with pytest.raises(ValueError, match="'model', but this checkpoint has buffer, log, state"):
        run.checkpoint.restore(parts=["model"])


@pytest.mark.parametrize("first", ["checkpoint", "a"])
def test_two_checkpoints_leave_each_other_alone(db, first):
    a, b = Run(db, first, "a/", keep=1), Run(db, "b", "b/", keep=1)
    a.go().checkpoint.save("best")
    a.go().checkpoint.save()
    theirs = b.go(5).checkpoint.save("best")
    b.go().checkpoint.save(first)
    db.gc(keep_last=1)
    assert [run.checkpoint.restore("best") and run.step() for run in (a, b)] == [1, 5]
    assert [run.checkpoint.restore() and run.step() for run in (a, b)] == [2, 6]
    assert db.at("best").list("a/log") == [1]
    with pytest.raises(ValueError, match="a save of the checkpoint 'b'"):
        a.checkpoint.restore(theirs)


def test_a_run_branches_from_another(db):
    a = Run(db, "a", "a/")
    a.go(2).checkpoint.save("best")
    a.go(3).checkpoint.save()
    b = Run(db, "b", "b/")
    assert not b.checkpoint.restore() and b.checkpoint.restore("a/best")
    assert (b.step(), b.go().step(), a.go().step()) == (2, 3, 6)
    b.checkpoint.save()
    assert [run.checkpoint.restore() and run.step() for run in (a, b)] == [5, 3]
    with pytest.raises(ValueError, match="also a part of the checkpoint 'a'"):
        Run(db, "c", "a/").checkpoint.restore("a/best")
    assert a.step() == 5


@pytest.mark.parametrize("which", [None, "second"])
def test_a_backup_at_a_save_resumes_from_it(db, which):
    run = Run(db)
    for name in "first", "second", "third":
        run.go().checkpoint.save(name)
    db.at("second").backup("fork.ladle")
    with ladle.open("fork.ladle") as fork:
        run = Run(fork)
        for _ in range(2):
            assert run.checkpoint.restore(which) and run.step() == 2
            run.go(9)


def test_saving_and_restoring_free_their_arrays_at_once(db):
    class Copied:
        def state_dict(self):
            return {"layers": [{"w": np.ones(1 << 20)}]}

        def load_state_dict(self, state):
            assert state["layers"][0]["w"].all()

    checkpoint = ladle.Checkpoint(db, model=Copied())
    gc.disable()
    tracemalloc.start()
    try:
        assert checkpoint.save() and checkpoint.restore()
        assert tracemalloc.get_traced_memory()[0] < 4 << 20
    finally:
        tracemalloc.stop()
        gc.enable()
