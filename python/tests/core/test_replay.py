import os
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ladle
from ladle._transport.client import retire
from services import eventually, kill, pid_of

FIELDS = {"obs": ("float32", (3,)), "act": np.int8, "rew": ("float32", 1), "done": bool}


def row(i):
    return {"obs": np.full(3, i, np.float32), "act": i % 100, "rew": i / 2, "done": False}


@pytest.fixture(params=[False, True], ids=["durable", "buffered"])
def buf(db, request):
    return db.create_replay("buf", 1000, FIELDS, buffered=request.param)


def test_a_draw_is_the_commands(buf, cli):
    for i in range(20):
        ids = buf.add(**row(i), priority=1 + i if i % 3 else None)
        assert ids is None if buf.buffered else ids.tolist() == [i]
    buf.add({key: [value, value] for key, value in row(20).items()})
    buf.update_priorities([0, 1], np.array([[50], [0]], np.float32))
    b = buf.sample(16, beta=0.7, seed=3, stratified=True)
    want = cli("replay sample run.ladle buf --batch-size 16 --beta 0.7 --seed 3 --stratified")
    assert {key: rows.tolist() for key, rows in b.items()} == want["fields"]
    assert (b.ids.tolist(), b.weight.tolist()) == (want["ids"], want["weight"])
    assert (b["obs"][:, 0] == np.minimum(b.ids, 20)).all()
    assert len(buf) == 22
    assert buf.stats(top=1)["top"][0]["priority"] == 50


def test_rows_are_copied_at_once(buf):
    one = row(1)
    buf.add(one)
    one["obs"][:] = 9
    assert buf.sample(1)["obs"].tolist() == [[1, 1, 1]]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"obs": np.zeros(4)}, r"'obs' has the shape \[3\]"),
        ({"obs": np.zeros((2, 3))}, "'act' has 1 rows"),
        ({"obs": np.full(3, 1e300)}, "cannot hold"),
        ({"act": 1.5}, "cannot hold 1.5"),
        ({"act": 128}, "cannot hold 128"),
        ({"done": 2}, "cannot hold 2"),
        ({"act": "up"}, "'act'"),
        ({"act": None}, "'act'"),
        ({"other": 1}, "no field 'other'"),
        ({"priority": np.nan}, "nan"),
        ({"priority": -1}, "-1"),
        ({"priority": np.inf}, "inf"),
        ({"priority": [1, 2]}, "do not fit"),
    ],
)
def test_a_bad_row_is_refused_at_its_own_call(buf, change, words):
    buf.add(row(0))
    with pytest.raises(ladle.InvalidError, match=words):
        buf.add(**row(1) | change)
    with pytest.raises(ladle.InvalidError, match="'act' is missing"):
        buf.add(obs=np.zeros(3))
    assert len(buf) == 1


def test_episodes(db):
    fields = {"obs": "int64", "next_obs": "int64", "rew": "float64", "done": "bool"}
    roles = {"terminated": "done", "reward": "rew", "next": {"next_obs": "obs"}}
    buf = db.create_replay("buf", 10, fields, **roles, derive_next=True, buffered=True)
    with pytest.raises(ladle.NotReadyError):
        buf.sample(1)
    for i in range(4):
        buf.add(obs=i, next_obs=i + 1, rew=1, done=False, new_episodes=i == 1)
    b = buf.sample(64, n_step=3, gamma=0.5, seed=0)
    drawn = zip(b["obs"], b["next_obs"], b["rew"], b.discount, strict=True)
    assert set(drawn) == {(0, 1, 1, 0.5), (1, 4, 1.75, 0.125)}
    assert buf.sample(1, length=3)["obs"].tolist() == [[1, 2, 3]]
    assert len(db.create_replay("buf", 10, fields, **roles, derive_next=True, exist_ok=True)) == 4
    with pytest.raises(ladle.ExistsError, match="capacity=10"):
        db.create_replay("buf", 11, fields, exist_ok=True)


def test_one_commit_with_other_objects(db, buf):
    with db.transaction() as tx:
        assert tx.replay("buf").add(row(1)) is None
        tx.dict("state")["step"] = 1
        buf.add(row(0))
    assert [c["name"] for c in db.log(limit=1)[0]["changes"]] == ["buf", "state"]
    buf.export("rows.npz")
    assert np.load("rows.npz")["act"].tolist() == [0, 1]
    assert len(buf.add_file("rows.npz")) == 2


def test_buffered_writes_arrive_without_another_call(db, cli):
    db.create_replay("buf", 10, FIELDS, buffered=True).add(row(0))
    eventually(lambda: cli("replay stats run.ladle buf")["size"] == 1)
    script = "import ladle; ladle.open('run.ladle').replay('buf', buffered=True)"
    script += ".add(obs=[1, 2, 3], act=1, rew=1, done=True)"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(db.replay("buf")) == 2


def test_threads_lose_no_row(buf):
    def act(first):
        for i in range(first, first + 100):
            buf.add(row(i))
            if i % 7 == 0:
                buf.sample(4)

    threads = [threading.Thread(target=act, args=[100 * i]) for i in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    buf.export("rows.npz")
    assert sorted(np.load("rows.npz")["obs"][:, 0]) == list(range(400))


@pytest.mark.parametrize("paced", [False, True])
def test_buffered_writes_outlast_their_service(db, paced):
    pace = {"min_size": 1, "samples_per_insert": 1, "slack": 1000} if paced else {}
    buf = db.create_replay("buf", 1000, {"x": "int64"}, buffered=True, **pace)
    other = db.create_replay("other", 1000, {"x": "int64"}, buffered=True)
    for i in range(200):
        buf.add(x=(reused := np.array([i])))
        reused[0] = -1
        other.add(x=i)
        if i % 7 == 0:
            buf.sample(1)
        if i % 31 == 0:
            other.flush()
        if i % 40 == 39:
            kill()
            with ThreadPoolExecutor(1) as monitor:
                monitor.submit(db.ls).result()
    db.flush()
    kill()
    for one in buf, other:
        one.export("rows.npz")
        assert np.load("rows.npz")["x"].tolist() == list(range(200))


@pytest.mark.parametrize("pace", [{}, {"samples_per_insert": 1, "slack": 1000}])
def test_a_run_ends_as_if_its_service_had_lived(db, pace):
    def run(name, kills):
        buf = db.create_replay(name, 50, {"x": "int64"}, buffered=True, **pace)
        drawn = []
        for step in range(40):
            buf.add(x=[2 * step, 2 * step + 1])
            batch = buf.sample(8, seed=step)
            if step in kills:  # between a draw and its update
                kill()
            buf.update_priorities(batch.ids, batch["x"] + 10.0 * step)
            drawn.append((batch["x"].tolist(), batch.weight.tolist()))
        buf.export("rows.npz")
        return drawn, np.load("rows.npz")["priority"].tolist()

    assert run("killed", {3, 4, 17, 39}) == run("spared", ())


def test_updates_reach_the_resent_rows_of_other_writers(db, monkeypatch):
    monkeypatch.setattr("ladle._transport.backlog._MAX_AGE", 3600)
    learner = db.create_replay("buf", 100, {"x": "int64"}, buffered=True)
    actors = []
    for _ in range(2):
        retire(db._scope.client())  # so each has connections of its own, like another process
        actors.append(ladle.open("run.ladle"))
        retire(actors[-1]._scope.client())
    service = pid_of()
    for x in range(6):
        buf = actors[x % 2].replay("buf", buffered=True)
        buf.add(x=x)
        buf.sample(1)
    batch = learner.sample(200, seed=0)
    os.kill(service, signal.SIGKILL)
    learner.update_priorities(batch.ids, batch["x"] + 10.0)
    db.flush()
    for actor in actors:
        actor.close()
    learner.export("rows.npz")
    rows = np.load("rows.npz")
    assert sorted(zip(rows["x"], rows["priority"], strict=True)) == [(x, x + 10) for x in range(6)]


@pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit")
def test_buffered_writes_outlast_a_full_disk(db):
    buf = db.create_replay("buf", 1000, {"x": "int64"}, buffered=True)
    for i in range(20):
        buf.add(x=i)
    buf.flush()
    service = pid_of()
    limits = resource.prlimit(service, resource.RLIMIT_FSIZE)
    resource.prlimit(service, resource.RLIMIT_FSIZE, (8192, limits[1]))
    buf.add(x=20)
    with pytest.raises(ladle.Error, match="too large"):
        buf.flush()
    buf.add(x=21)
    resource.prlimit(service, resource.RLIMIT_FSIZE, limits)
    buf.flush()
    kill()
    buf.export("rows.npz")
    assert np.load("rows.npz")["x"].tolist() == list(range(22))


def test_a_writer_hears_of_its_dropped_writes_whatever_other_threads_do(db):
    buf = db.create_replay("buf", 10, FIELDS, buffered=True)
    other = db.create_replay("other", 10, FIELDS, buffered=True)
    db.remove("buf")
    other.add(row(3))
    buf.add(row(3))
    with ThreadPoolExecutor(1) as monitor:
        assert len(monitor.submit(db.ls).result()) == 1
        with pytest.raises(KeyError, match="'buf' were dropped"):
            monitor.submit(db.flush).result()
        monitor.submit(db.flush).result()
    with pytest.raises(KeyError, match="'buf' were dropped"):
        db.flush()
    assert len(other) == 1


def test_an_actor_and_a_learner_pace_each_other(db):
    pace = {"min_size": 4, "samples_per_insert": 4, "slack": 8}
    buf = db.create_replay("buf", 1000, FIELDS, buffered=True, **pace)
    actor = threading.Thread(target=lambda: [buf.add(row(i)) for i in range(104)])
    actor.start()
    for drawn in range(100):
        buf.update_priorities(buf.sample(4, wait=True).ids, 1)
        assert len(buf) <= drawn + 9
    actor.join()
    assert len(buf) == 104


def test_one_stacked_field_needs_no_list(db):
    fields = {"obs": ("uint8", (4, 2)), "done": bool}
    db.create_replay("buf", 10, fields, terminated="done", stacked="obs")
    with pytest.raises(ladle.Error):
        db.create_replay("buf", 10, fields, terminated="done", exist_ok=True)
    db.create_replay("buf", 10, fields, terminated="done", stacked=["obs"], exist_ok=True)
