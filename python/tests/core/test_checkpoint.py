import collections
import enum
import gc
import random
import subprocess
import sys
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
@pytest.mark.parametrize("at", ["second", "soon after"])
def test_a_backup_at_a_save_resumes_from_it(db, which, at):
    run = Run(db)
    for name in "first", "second", "third":
        run.go().checkpoint.save(name)
        if name == "second":
            db.dict("config")["lr"] = 1
            db.tag("soon after")
    db.backup("fork.ladle", at=at)
    with ladle.open("fork.ladle") as fork:
        run = Run(fork)
        for _ in range(2):
            assert run.checkpoint.restore(which) and run.step() == 2
            run.go(9)
        assert run.checkpoint.save()


def test_a_backup_from_between_saves_does_not_mix_them(db):
    run = Run(db)
    run.go().checkpoint.save()
    run.go()
    db.flush()
    db.backup("fork.ladle", at=db.version)
    with ladle.open("fork.ladle") as fork:
        run = Run(fork)
        with pytest.raises(ladle.DiscardedError, match="'buf' has changed since the save"):
            run.checkpoint.restore()
        assert run.checkpoint.restore(parts=["state"]) and run.state["step"] == 1


def test_a_restart_before_the_first_save_begins_again(db):
    db.create_replay("buf", 2000, {"x": ("int64", (64,))}).add(x=np.full((5, 64), -1))
    for attempt in range(3):
        run = Run(db)
        assert not run.checkpoint.restore()
        assert (len(run.buffer), run.log.read()) == (5, [])
        assert set(run.buffer.sample(99)["x"].flat) == {-1}
        run.go(9)
        db.list("other").append(attempt)
        db.gc(keep_last=1)
        assert (run.checkpoint.list(), db.tags()) == ([], {})
    with ladle.open("run.ladle", read_only=True) as reader:
        assert not ladle.Checkpoint(reader, log=reader.list("log")).restore()
    assert not run.checkpoint.restore(parts=["state"])
    assert (len(run.log), db.list("other").read()) == (9, [0, 1, 2])
    run.checkpoint.save()
    assert db._ask("tag/list", holds=True, prefix="checkpoint@start")["tags"] == []


@pytest.mark.parametrize("other_saves", [False, True])
def test_a_restart_leaves_what_is_not_its_own(db, other_saves):
    shared, own = db.list("shared"), db.create_list("own", ["old"])
    mine, other = ladle.Checkpoint(db, "a", s=shared, own=own), ladle.Checkpoint(db, "b", s=shared)
    assert not mine.restore() and not other.restore()
    shared.append("theirs")
    if other_saves:
        other.save()
    db.create_list("own", ["made afresh"], overwrite=True)
    for _ in range(2):
        assert not mine.restore()
        assert (shared.read(), own.read()) == (["theirs"], ["made afresh"])
        own.append("of a dead attempt")


@pytest.mark.parametrize("first", ["checkpoint", "a"])
@pytest.mark.parametrize("has_saved", [False, True])
def test_a_name_never_means_another_runs_save(db, first, has_saved):
    a, b = Run(db, first, "a/"), Run(db, "b", "b/").go(3)
    a.go().checkpoint.save("best")
    if has_saved:
        b.checkpoint.save()
    with pytest.raises(ladle.NotFoundError, match=f"to branch .* restore '{first}/best'"):
        b.checkpoint.restore("best")
    assert b.step() == 3
    assert b.checkpoint.restore(f"{first}/best") and b.step() == 1


@pytest.mark.filterwarnings("ignore::ladle.Note")
@pytest.mark.parametrize("lost", ["log", "buffer", "arrays", "outline"])
def test_a_save_that_a_salvage_has_lost_part_of_is_refused(cli, lost):
    marks = {part: f"<{part}>".encode() * 9000 for part in ("log", "buffer", "arrays", "outline")}

    def job(db, state):
        fields = {"x": ("uint8", len(marks["buffer"]))}
        buffer = db.create_replay("buf", 1, fields, exist_ok=True)
        return buffer, ladle.Checkpoint(db, state=state, log=db.list("log"), buffer=buffer)

    with ladle.open("run.ladle") as db:
        buffer, checkpoint = job(db, state := {"step": 1})
        db.list("log").append(1)
        checkpoint.save()
        db.create_list("log", [marks["log"].decode()], overwrite=True)
        buffer.add(x=np.frombuffer(marks["buffer"], np.uint8))
        state.update(step=2, w=np.frombuffer(marks["arrays"], np.uint8))
        state["text"] = marks["outline"].decode()
        checkpoint.save()
        db.backup("damaged.ladle")
    content = Path("damaged.ladle").read_bytes()
    Path("damaged.ladle").write_bytes(content.replace(marks[lost][:900], bytes(900)))
    assert ladle.salvage("damaged.ladle", "saved.ladle")["lost"]

    with ladle.open("saved.ladle") as db:
        _, checkpoint = job(db, state := {})
        with pytest.raises(ladle.NotFoundError, match=r"earlier save from list\(\)"):
            checkpoint.restore()
        assert state == {}
        assert checkpoint.restore(checkpoint.list()[0])
        assert (state, db.list("log").read()) == ({"step": 1}, [1])
        state["w"] = np.ones(1)
        assert checkpoint.save() and checkpoint.restore()


def test_what_a_checkpoint_did_not_make_is_left_alone(db):
    db.put_tensors("a/model", {"mine": np.ones(1)})
    db.put_tensors("b/state", {"mine": np.ones(1)})
    early = db.version
    db.put_tensors("b/state", {"mine": np.ones(2)})
    for tag in "baseline", "c/best":
        db.tag(tag)
    tags, version = db.tags(), db.version
    for name, label in ("a", None), ("baseline", None), ("c", "best"):
        with pytest.raises(ladle.ExistsError, match="another name"):
            ladle.Checkpoint(db, name, keep=1, model={"w": np.zeros(1)}).save(label)
    assert (db.tags(), db.version) == (tags, version)

    checkpoint = ladle.Checkpoint(db, "b", keep=1, model={"w": np.zeros(1)}, state={"step": 1})
    named = checkpoint.save("baseline")
    assert checkpoint.save() and checkpoint.restore("baseline")
    assert (db.tags()["baseline"], db.tags()["b/baseline"]) == (version, named)
    assert db.at(early).get_tensors("b/state")["mine"].tolist() == [1]
    db.put_tensors("b/model", {"mine": np.ones(1)})
    with pytest.raises(ladle.ExistsError, match="'b/model'"):
        checkpoint.save()


def test_a_checkpoint_knows_its_own_groups(db):
    model = {"w": np.zeros(1)}
    checkpoint = ladle.Checkpoint(db, model=model)
    first = checkpoint.save()
    model.clear()
    checkpoint.save()
    db.gc(keep_last=1)
    model["w"] = np.ones(1)
    second = checkpoint.save()
    model["w"] = np.ones(2)
    checkpoint.save()
    db.rollback(second)
    checkpoint.save()
    db.delete_tag("checkpoint")
    db.remove("checkpoint")
    assert not checkpoint.restore() and checkpoint.save() > first


def test_values_keep_their_types(db):
    class Options(dict):
        pass

    phase = enum.IntEnum("Phase", "WARM MAIN")
    state = {"recent": collections.OrderedDict(a=1), "all": [Options(phase=phase.MAIN)]}
    checkpoint = ladle.Checkpoint(db, state=state)
    checkpoint.save()
    state.update(recent=None, all=[Options(phase=phase.WARM, more=1), 2])
    checkpoint.restore()
    assert state == {"recent": {"a": 1}, "all": [{"phase": 2}]}
    assert (type(state["recent"]), type(state["all"][0])) == (collections.OrderedDict, Options)
    assert state["all"][0]["phase"] is phase.MAIN


def test_an_evaluator_keeps_up_with_a_trainer(db):
    script = """if True:
        import ladle, numpy as np
        checkpoint = ladle.Checkpoint(ladle.open("run.ladle"), keep=1, model=(model := {}))
        for i in range(150):
            model.update(i=i, w=np.full(9, i))
            checkpoint.save(None if i % 2 else "best")"""
    with ladle.open("run.ladle", read_only=True) as reader:
        checkpoint = ladle.Checkpoint(reader, model=(model := {}))
        with subprocess.Popen([sys.executable, "-c", script]) as trainer:
            while trainer.poll() is None:
                if checkpoint.restore() or model:
                    assert checkpoint.list()
                    assert checkpoint.restore("best") and model["i"] % 2 == 0
                    assert model["w"][0] == model["i"]
        assert checkpoint.restore() and model["i"] == 149


def test_a_save_that_goes_while_it_is_being_found(db, monkeypatch):
    trainer, model = ladle.Checkpoint(db, keep=1, model=(saved := {"i": 0})), {}
    reader = ladle.open("run.ladle", read_only=True)
    evaluator, call = ladle.Checkpoint(reader, model=model), reader._scope.call

    def save_after_a_call(request):
        reply = call(request)
        del countdown[-1:]
        if countdown == ["save"]:
            saved["i"] += 1
            trainer.save("best")
        return reply

    trainer.save("best")
    monkeypatch.setattr(reader._scope, "call", save_after_a_call)
    for calls in range(1, 5):
        for which in None, "best":
            countdown = ["save", *range(calls)]
            assert evaluator.restore(which) and model["i"] >= saved["i"] - 1
        countdown = ["save", *range(calls)]
        assert [save["names"] for save in evaluator.list()] == [["best"]]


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
