import copy
import json
import math
import pickle
import random
import threading
from xml.etree import ElementTree

import numpy as np
import pytest

import ladle

HOSTILE = "<img src=x onerror=alert(1)>\"'&$x$</script>"
TAGS = "div span strong small code bdi mark sub table thead tbody tr th td"
SHAPES = "svg g title text path circle rect"


def view(thing):
    """Parses a view, which must be small and have only harmless elements."""
    source = thing._repr_html_()
    assert len(source.encode()) < 100_000
    root = ElementTree.fromstring(source)
    for element in root.iter():
        assert element.tag in f"{TAGS} {SHAPES}".split()
        assert not any(key.startswith("on") or key in ("src", "href") for key in element.attrib)
    return root


def words(thing):
    return "".join(view(thing).itertext())


def rows(thing):
    return [["".join(cell.itertext()) for cell in row] for row in view(thing).iter("tr")]


@pytest.fixture
def text(db, root):
    record = {"id": HOSTILE, "text": f"😀 new york {HOSTILE}", "spans": [[2, 10, HOSTILE]]}
    return db.create_text(f"t{HOSTILE}", [record], root / "examples/tokenizer.json")


@pytest.fixture
def handles(db, text):
    db.put_tensors(f"w{HOSTILE}", {HOSTILE: np.ones(3)})
    buffer = db.create_replay(f"r{HOSTILE}", 10, {"x": ("float32", (2,))})
    buffer.add(x=[1, 2])
    return [
        text,
        buffer,
        db[f"w{HOSTILE}"],
        db[f"w{HOSTILE}"][HOSTILE],
        db.create_graph(f"g{HOSTILE}", ([HOSTILE], ["b"])),
        db.create_tensor(f"x{HOSTILE}", np.ones((2, 2))),
        db.create_dict(f"d{HOSTILE}", {HOSTILE: HOSTILE}),
        db.create_list(f"l{HOSTILE}", [{HOSTILE: 1}, {HOSTILE: 2}]),
    ]


def test_names_stay_text(db, handles, text):
    for thing in db, db.at(), *handles, text.document(0), handles[4].sample(["b"], [1]):
        assert HOSTILE in words(thing) and "Not shown" not in words(thing)
    document = text.document(0)
    document["text"] = "a\0\ud800\u202eb"
    assert r"a\x00" in words(document) and r"\ud800\u202eb" in words(document)


def test_what_is_gone_or_closed_says_so(db, handles):
    (then := db.at()).close()
    assert "is closed" in words(then)
    for name in {handle.name for handle in handles}:
        db.remove(name)
    for handle in handles:
        assert "Not shown" in words(handle) or "not in the file" in words(handle)
        assert repr(handle.name) in repr(handle)
    db.close()
    for thing in db, *handles:
        assert "is closed" in words(thing) and "run.ladle" in repr(thing)


def test_a_database_lists_its_first_objects(db):
    assert "0 objects" in words(db)
    with db.transaction() as tx:
        for i in range(25):
            tx.create_list(f"l{i:02}", [i])
    then = db.at()
    db.remove("l00")
    assert rows(then)[1] == ["l00", "list", "1 item, revision 0", "1"]
    assert "25 objects · version 1" in words(then) and "and 5 more" in words(then)
    assert "24 objects · version 2" in words(db)


def test_a_tensor_shows_a_corner(db):
    cube = db.create_tensor("x", np.arange(100 * 3 * 50).reshape(100, 3, 50))
    assert rows(cube)[2] == ["1", *map(str, range(150, 158))] and len(rows(cube)) == 7
    assert "[:6, 0, :8]" in words(cube)
    assert rows(db.create_tensor("v", np.array([np.nan, 2])))[1:] == [["0", "nan"], ["1", "2.0"]]
    assert rows(db.create_tensor("big", np.array([2**63 + 1], np.uint64)))[1][1] == str(2**63 + 1)
    assert "float32 []" in words(db.create_tensor("one", np.float32(2.5)))
    assert "2.5" in words(db["one"])
    keyed = db.merge_tensor("codes", [(["a", HOSTILE], [[3, 1], [0, 2]])])
    assert [HOSTILE, "0", "2"] in [row[1:] for row in rows(keyed)]
    assert "[0, 3]" in words(db.create_tensor("none", np.ones((0, 3))))


def test_only_a_small_sample_is_drawn(db):
    star = db.create_graph("g", [np.arange(500), np.zeros(500, int)])
    small = star.sample([0], [5], seed=1)
    assert [e.text for e in view(small).iter("title")] == [str(n) for n in small.node]
    large = star.sample([0], [-1])
    assert view(large).find(".//svg") is None and ["nodes", "500", "1 + 499"] in rows(large)
    typed = db.create_graph("h", {("user", "buys", "item"): (["a", "b"], ["x", "x"])})
    assert ["user → buys → item", "2", ""] in rows(typed)
    for options in {}, {"subgraph": "induced"}, {"subgraph": "bidirectional"}, {"disjoint": True}:
        assert len(view(typed.sample({"item": ["x"]}, [2, 2], **options)).findall(".//circle")) == 3
    assert "0 nodes" in words(star.sample([], [1]))
    small.node = None
    assert small._repr_html_() is None


def test_a_buffer_and_its_batches(db):
    fields = {"x": ("int32", (9,)), "ids_": ("int32", (None,)), "say": ("str", ())}
    buffer = db.create_replay("r", 8, fields | {"score": ("float32", ())}, later="score")
    assert "0 of 8 rows" in words(buffer)
    for i in range(2):
        buffer.add(x=np.arange(9) + i, ids_=[i, 7], say="hello")
    assert rows(buffer)[1:] == [
        ["x", "int32 [9]", "1, 2, 3, 4, 5, 6, …"],
        ["ids_", "int32 [any]", ""],
        ["say", "text", ""],
        ["score", "float32 []", ""],
    ]
    batch = buffer.get()
    assert ["['ids_']", "2 ragged rows, int32 [4] in all", "0, 7, 1, 7"] in rows(batch)
    assert repr(batch).startswith("ReplayBatch(fields={'x': <shape (2, 9)>, 'ids_': Ragged(2 rows")
    assert "with 2 of 8 rows (x, ids_, say, score)" in repr(buffer)


def test_curves(db):
    long = db.create_list("long", range(50_000))
    assert rows(long)[1][1:] == ["0", "49999"]
    assert rows(long)[-1] == ["49,999", "49999"] and "with 50,000 items" in repr(long)
    broken = db.create_list("broken", [1e308, math.nan, -1e308, "a", 0.0])
    assert view(broken).find(".//path").get("d") == "M2 2.0h0M110 34.0L218 18.0h0"
    assert view(db.create_list("words", ["a", "b"])).find(".//svg") is None
    assert rows(broken)[3:5] == [["0", "1e+308"], ["1", "nan"]]
    assert rows(broken.at_revision(0))[2] == ["1", "nan"]

    state = db.dict("state")
    for loss in 9, 5, 3:
        state["loss"] = loss
    assert rows(state)[1] == ["loss", "3"] and rows(state)[3] == ["loss", "", "3", "9"]
    assert rows(state.at_revision(2))[1:] == [["loss", "5"]]
    state.rollback(1)
    assert rows(state)[1] == ["loss", "9"] and "a rollback has undone" in words(state)
    wide = db.create_dict("wide", {"long": "x" * 10**6} | {str(i): i for i in range(1000)})
    assert rows(wide)[1][1].endswith("xx…") and "and 981 more" in words(wide)


def test_every_field_of_a_list_is_drawn_or_named(db):
    items = []
    for step in range(1, 5001):
        items.append({"step": step, "loss": {1234: 50.0, 3333: math.nan}.get(step, 1 / step)})
        if step % 100 == 0:
            items.append({"step": step, "val_acc": step / 5000})
    assert rows(db.create_list("metrics", items))[1:4] == [
        ["step", "", "1", "5000"],
        ["loss", "1 not finite", "0.0002", "50"],
        ["val_acc", "", "0.02", "1"],
    ]
    noisy = [{f"f{i}": math.sin(step * i) for i in range(14)} for step in range(2500)]
    assert "Not drawn: f12, f13." in words(db.create_list("noisy", noisy))
    assert "further fields" in words(db.create_list("many", [{f"f{i}": i} for i in range(70)]))


def test_a_long_list_is_read_in_parts_and_says_where_it_stopped(db, monkeypatch):
    losses = db.create_list("losses", [5, 4, 3, 2])
    real = type(losses)._ask

    def ask(self, route, **args):
        reply = real(self, route, **args)
        if route == "list/curves" and not args["first"]:
            reply["next"] = 2
            reply["curves"][0].update(x=[0, 1], y=[5, 4], count=2)
        return reply

    monkeypatch.setattr(type(losses), "_ask", ask)
    assert rows(losses)[1] == ["", "2", "5"] and "only the first" not in words(losses)
    monkeypatch.setattr("ladle._notebook.curves._SECONDS", -1)
    assert "only the first 2 of 4 items" in words(losses)


def test_a_checkpoint_shows_the_saved_values_of_each_part(db):
    model = {f"w{i}": np.ones(3) for i in range(1100)}
    ladle.Checkpoint(db, "run", model=model, progress={"step": 40}).save()
    assert ["progress.step", "40"] in rows(db.dict("run"))


def test_a_shape_in_a_repr_does_not_look_like_values(db):
    text = repr(db.create_graph("g", (["a", "b"], ["c", "c"])).sample(["c"], [2]))
    assert "node=<shape (3,)>" in text and "key=<3 items>" in text


def test_a_document_is_still_a_dict(text):
    for document in text.document(0), next(text.documents()):
        plain = dict(document)
        assert document == plain == json.loads(json.dumps(document))
        assert repr(document) == repr(plain) and b"ladle" not in pickle.dumps(document)
        for other in pickle.loads(pickle.dumps(document)), copy.deepcopy(document):
            assert type(other) is dict and other == plain
        assert view(document).find(".//mark").text == "new york"
    document["spans"] = [[2, 10, "CITY"], [6, 10, "STATE"]]
    marks = ["".join(mark.itertext()) for mark in view(document).iter("mark")]
    assert marks == ["new ", "york STATE CITY"]
    document["spans"] = [[2, 5, HOSTILE]]
    text.update(document)
    text.store_predictions("p", document | {"spans": [[6, 10, HOSTILE]]})
    assert "1 missed, 1 spurious" in words(text.document(0, predictions="p"))
    document.update(text="ab " * 10**5, spans=[[i, i + 2, "X"] for i in range(0, 3 * 10**5, 3)])
    assert "100,000 spans" in words(document) and "more characters" in words(document)
    document.clear()
    assert document._repr_html_() is None


def test_showing_changes_no_run(db, handles):
    once = db.create_replay("once", 4, {"x": ("int32", ())}, max_draws=1)
    once.add(x=[1, 2])
    loader, draws = handles[4].loader(None, [1], seed=3), handles[1].loader(1, seed=4)
    checkpoint = ladle.Checkpoint(db, keep=2, loader=loader, buffer=once)

    def state():
        generators = random.getstate(), np.random.get_state()[1].tolist()
        return db.version, len(once), loader.state_dict(), draws.state_dict(), generators

    before = state()
    for thing in db, once, *handles:
        assert thing._repr_html_() and repr(thing)
    assert repr(loader).endswith("batch_size=1, shuffle=False, seed=3, epoch=0, batches_taken=0)")
    assert repr(draws).endswith("batch_size=1, seed=4, taken=0)")
    assert repr(checkpoint).startswith("<ladle.Checkpoint 'checkpoint' of (loader, buffer), keep=2")
    assert state() == before


def test_showing_sends_no_buffered_write(db):
    losses = db.list("losses", buffered=True)
    with db._scope.client().metrics._sending:  # so that only this thread can send them
        losses.append(1)
        assert "yet to be sent" in words(losses) and "0 objects" in words(db)
        assert "0 items (and buffered writes)" in repr(losses)
    assert losses.read() == [1] and "1 item ·" in words(losses)


def test_showing_leaves_a_loss_to_be_reported(db):
    losses = db.list("losses", buffered=True)
    db.create_dict("losses")
    losses.append(1)
    (sender := threading.Thread(target=db._scope.client().metrics.send)).start()
    sender.join()
    assert words(db) and words(losses) and repr(losses)
    with pytest.raises(ladle.Error, match="were dropped"):
        db.ls()


def test_showing_makes_no_transaction_conflict(db):
    db.create_list("l", [1])
    with db.transaction() as tx:
        assert "a transaction" in words(tx.list("l")) and "a transaction" in repr(tx.list("l"))
        db.list("l").append(2)
        tx.create_list("other")
    assert repr(tx).endswith("committed as version 3>")
