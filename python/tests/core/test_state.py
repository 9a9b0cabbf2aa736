import math
import random

import numpy as np
import pytest

import ladle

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
