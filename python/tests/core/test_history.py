import collections
import datetime
import gc
import itertools
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest

import ladle
from services import kill


def test_a_transaction_is_one_version_or_none(db):
    with db.transaction("step", tags=["best"]) as tx:
        state = tx.dict("state")
        state["step"] = 1
        tx.put_tensors("model", {"w": np.ones(2)})
        assert (state["step"], "model" in tx, "model" in db) == (1, True, False)
    assert (tx.version, db.tags(), db.log()[0]["message"]) == (1, {"best": 1}, "step")
    with pytest.raises(ladle.InvalidError, match="ended"):
        state["step"]
    with pytest.raises(ZeroDivisionError), db.transaction() as tx:
        tx.remove("model")
        tx.dict("state")["step"] = 1 / 0
    with pytest.raises(ladle.ConflictError), db.transaction() as tx:
        tx.dict("state")["step"] += 1
        db.dict("state")["step"] = 7
    assert (db.version, db.dict("state")["step"]) == (2, 7)


def test_snapshots_tags_rollback_and_upkeep(db):
    d = db.dict("d")
    for i in range(1, 6):
        d["i"] = i
    db.tag("two", 2)
    kept = db.at(3)
    assert db.gc(keep_last=1)["spared"] == [2, 3]
    assert pickle.loads(pickle.dumps(kept.dict("d")))["i"] == 3
    with pytest.raises(PermissionError):
        kept.dict("d")["i"] = 0
    with pytest.raises(ladle.DiscardedError):
        db.at(4)
    kept.backup("three.ladle")
    kept.close()
    assert db.gc(keep_since=datetime.timedelta(microseconds=1))["discarded"] == 1
    assert db.rollback("two", "d") == 6
    assert db.diff(5, 6)["changed"][0]["detail"]["changed"] == ["i"]
    assert db.compact()["bytes_after"] == Path("run.ladle").stat().st_size
    assert (d["i"], db.inspect()["objects"][0]["name"]) == (2, "d")
    with pytest.raises(ladle.LockedError):
        db.backup("run.ladle", overwrite=True)
    with ladle.open("three.ladle", read_only=True) as copy:
        assert (copy.version, copy.dict("d")["i"]) == (3, 3)
        with pytest.raises(ladle.ReadOnlyError):
            copy.remove("d")


def test_a_snapshot_that_is_opened_as_its_twin_is_collected_outlasts_a_kill(db):
    db.dict("d")["i"] = 1
    cycle, opened = collections.UserList(), []
    watch = weakref.ref(cycle, lambda _: opened.append(db.at()))
    cycle += [cycle, db.at()]
    del cycle
    gc.collect()
    kill()
    db.dict("d")["i"] = 2
    assert (watch(), db.gc(keep_last=1)["spared"]) == (None, [opened[0].version])


def test_a_text_loader_shards_when_it_is_asked(db, root, monkeypatch):
    tokenizer = root / "examples/tokenizer.json"
    text = db.create_text("t", root / "examples/notes.jsonl", tokenizer, max_length=16, overlap=4)
    for name, value in {"TORCHELASTIC_RUN_ID": "x", "RANK": "1", "WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    count, whole = len(text), text.loader()
    seen = [int(b["window"][0]) for b in itertools.islice(whole, count - 1)]
    shards = [text.loader(rank=0, world_size=2), text.loader(shard=True)]
    assert (seen, len(shards[1])) == (list(range(count - 1)), count // 2)
    for shard in shards:
        shard.load_state_dict(whole.state_dict())
    assert [b["window"].tolist() for shard in shards for b in shard] == [[count - 1], []]


def test_text(db, root, cli):
    tokenizer = root / "examples/tokenizer.json"
    text = db.create_text("t", root / "examples/notes.jsonl", tokenizer, max_length=16, overlap=4)
    want = cli("text sample run.ladle t --batch-size 3 --seed 1 --epoch 2")
    got = text.loader(batch_size=3, shuffle=True, seed=1).load(2, 0)
    assert {key: rows.tolist() for key, rows in got.items()} == {key: want[key] for key in got}
    records = ({"body": "to New York", "spans": [[3, end, "PLACE"]]} for end in [np.int8(11)])
    assert text.append(records, text_field="body")["documents"] == 1
    assert text.spans(4, [text[-1]["labels"]]) == text.document(3)["spans"]
    with pytest.raises(ValueError, match="records:2"):
        text.append([{"text": "a"}, {"text": "b", "spans": [[0, 9, "X"]]}])
    with pytest.raises(TypeError, match="set"):
        text.append([{"text": {1}}])
    assert len(list(text)) == len(text) == 5
