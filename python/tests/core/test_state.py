import copy
import heapq
import json
import math
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest

import ladle
from services import eventually

VALUES = [None, True, -(1 << 63), (1 << 64) - 1, 1.0, -0.0, 1e300, math.inf, "é\0\x1b", b"\xff"]
VALUES += [{"$bytes": 1}, {"$map": {"$float": "NaN"}}, {"b": [{}], "a": [b""]}, "$float"]


def test_values_come_back_exactly(db):
    d = db.create_dict("d", {"all": VALUES})
    d.update({str(i): value for i, value in enumerate(VALUES)}, nan=math.nan)
    assert repr(d["all"]) == repr(list(d.values())[1:-1]) == repr(VALUES)
    assert math.isnan(d["nan"])
    assert db.version == 2
    d["numpy"] = (np.float32(0.5), np.arange(2), np.bool_(True))
    assert d["numpy"] == [0.5, [0, 1], True]


def test_refused_values(db):
    loop = []
    loop.append(loop)
    for value, error in ({1: 2}, TypeError), ({3}, TypeError), (loop, ValueError):
        with pytest.raises(error):
            db.dict("d")["k"] = value
    for value in 1 << 64, "\ud800":
        with pytest.raises(ladle.InvalidError):
            db.dict("d")["k"] = value
    assert db.version == 0


def test_a_dict(db):
    d = db.dict("d")
    assert (len(d), d.get("lr"), "lr" in d) == (0, None, False)
    d["lr"] = 0.1
    d["lr"] /= 2
    trial = db.create_dict("trial", d)
    assert d.pop("lr") == 0.05
    with pytest.raises(KeyError):
        del d["lr"]
    assert (d, trial, d.at_revision(1)) == ({}, {"lr": 0.05}, {"lr": 0.1})
    d.rollback(1)
    assert [(r["revision"], r.get("value")) for r in d.history("lr")][-1] == (4, 0.1)
    db.create_list("l")
    with pytest.raises(ValueError, match="list"):
        len(db.dict("l"))


def test_a_list_is_pythons(db):
    stored, model, r = db.create_list("l", range(5)), list(range(5)), random.Random(1)
    changes = [
        lambda x, i, s: x.append(i),
        lambda x, i, s: x.extend([i, i]),
        lambda x, i, s: x.insert(i, "new"),
        lambda x, i, s: x.pop(i),
        lambda x, i, s: x.reverse(),
        lambda x, i, s: x.__setitem__(i, None),
        lambda x, i, s: x.__setitem__(s, [1, 2]),
        lambda x, i, s: x.__delitem__(s),
    ]
    for _ in range(200):
        change, i = r.choice(changes), r.randint(-8, 8)
        s = slice(r.randint(-8, 8), r.randint(-8, 8), r.choice([1, 2, -1]))
        try:
            want = change(model, i, s)
        except (IndexError, ValueError) as refusal:
            with pytest.raises(type(refusal)):
                change(stored, i, s)
        else:
            assert change(stored, i, s) == want
        assert stored == model


def test_changes_within_a_value_are_stored(db):
    def change(d, items):
        d.setdefault("loss", []).append(0.7)
        d.setdefault("loss", []).extend([0.6, 0.5])
        d["opt"] = {"lr": 1, "groups": [{"decay": 0}]}
        d["opt"]["lr"] = 2
        opt = d["opt"]
        opt["groups"][0]["decay"] += 1
        opt.setdefault("betas", []).append({"a": []})
        opt["betas"][0]["a"] += [1]
        d["loss"].sort()
        for value in d.values():
            value.pop("lr" if isinstance(value, dict) else 0)
        items.extend([[1], {"k": 1}])
        last = items[-1]
        items.append([])
        last["k"] = 2
        for item in items[::2]:
            item.append(9)
        items.pop().append("detached")
        copy.deepcopy(d["loss"]).clear()
        return d, items

    d, items = change(db.dict("d"), db.list("l"))
    assert (d.read(), items.read()) == change({}, [])
    assert (
        json.dumps(d["loss"]) == "[0.6, 0.7]" and type(pickle.loads(pickle.dumps(d["opt"]))) is dict
    )


def test_a_change_within_a_value_that_cannot_be_stored_raises(db):
    d = db.create_dict("d", {"a": [1]})
    stale, old = d["a"], db.at().dict("d")["a"]
    d["a"].append(2)
    for value, item, error in (
        (stale, 3, ladle.ConflictError),
        (old, 3, PermissionError),
        (d["a"], {1}, TypeError),
    ):
        before = list(value)
        with pytest.raises(error):
            value.append(item)
        assert value == before
    assert d["a"] == [1, 2]


def test_changes_that_c_code_makes_are_stored(db, cli):
    d = db.create_dict("d", {"top": [3], "deep": {"a": [[5]]}})
    heapq.heappush(d["top"], 1)
    heapq.heappush(d["deep"]["a"][0], 4)
    dict.update(d["deep"], b=1)
    assert cli("dict get run.ladle d")["value"] == {"top": [1, 3], "deep": {"a": [[4, 5]], "b": 1}}

    for handle in d, db.dict("d", buffered=True):
        held = handle["top"]
        heapq.heappush(held, 6)
        handle["top"] = held
        held.pop()
    assert d["top"] == [1, 3]

    held = d["top"]
    readers = [
        lambda: d["top"],
        lambda: d.read()["top"],
        lambda: db.at().dict("d")["top"],
        lambda: db.at(db.tag("t")).dict("d")["top"],
        lambda: db.flush() or cli("dict get run.ladle d top")["value"],
    ]
    for i, read in enumerate(readers):
        heapq.heappush(held, -i)
        assert read() == held and len(held) == 3 + i
    with db.transaction() as tx:
        within = tx.dict("d")["top"]
        assert heapq.heappop(within) == -4
    assert d["top"] == within

    script = "import heapq, ladle; top = ladle.open('run.ladle').dict('d')['top']"
    subprocess.run([sys.executable, "-c", script + "; heapq.heappush(top, -9)"], check=True)
    assert d["top"][0] == -9
    heapq.heappush(held, 7)
    with pytest.raises(ladle.ConflictError, match="within a value of 'd' was dropped"):
        db.flush()
    heapq.heappush(db.at().dict("d")["top"], 7)
    with pytest.raises(ladle.ReadOnlyError):
        d.read()
    assert 7 not in d["top"] and 7 not in held


def test_buffered_metrics_share_versions(db, cli, monkeypatch):
    x = db.create_tensor("x", [1])
    monkeypatch.setattr(db._scope.client().metrics, "_delay", 3600)
    loss, latest = db.list("loss", buffered=True), db.dict("latest", buffered=True)
    for step in range(500):
        loss.append(step)
        latest["step"] = step
        x[0]
    assert (db.list("loss")[-1], latest["step"], db.version) == (499, 499, 3)
    monkeypatch.undo()
    loss.append("by itself")
    eventually(lambda: cli(f"list get {db._scope.address} loss")["value"][-1] == "by itself")
