import numpy as np
import pytest

import ladle


def test_a_diff_says_which_values_are_no_longer_finite(db):
    ones = np.ones((3, 2), np.float32)
    broken = np.array([[np.nan, np.nan], [np.inf, 1], [1, 3]], np.float32)
    db.create_tensor("x", ones)
    db.put_tensors("model", {"bad": ones, "good": ones, "step": np.array([1])})
    before = db.version
    db.remove("x")
    db.create_tensor("x", ones * 1.25)
    db.remove("model")
    db.put_tensors("model", {"bad": broken, "good": ones * 1.5, "step": np.array([2])})
    model, x = db.diff(before)["changed"]
    assert model["summary"] == "tensors +0 -0, 3 changed, 1 with new NaN or infinite values"
    assert model["lines"] == [
        "~ bad: 3 rows changed; 2 values became NaN; 1 value became infinite;"
        " largest finite change 2",
        "~ good: 3 rows changed; largest change 0.5",
        "~ step: 1 row changed",
    ]
    assert x["lines"][-1] == "largest change 0.25" and x["detail"]["largest_change"] == 0.25


def test_a_diff_with_an_expired_object_names_the_others(db):
    checkpoint = ladle.Checkpoint(db, keep=1, model={"w": np.ones(3)})
    versions = []
    for step in range(5):
        db.list("losses").append(step)
        checkpoint.save()
        versions.append(db.version)
    with pytest.raises(ladle.DiscardedError, match=r'has expired.*give their names.*: "losses"$'):
        db.diff(versions[0])
