"""A learner publishes weights, and actors follow them."""

import os
import pickle
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import ladle
from services import kill, pid_of

SIZE = 1 << 14


def weights(n):
    return {"first": np.full(SIZE, n), "last": np.full(SIZE, n)}


def value_of(tensors):
    (value,) = {*tensors["first"].tolist(), *tensors["last"].tolist()}
    return value


def test_a_subscription_gives_the_newest_once(db):
    policy = db.subscribe("policy")
    assert (policy.poll(), policy.number) == (None, None)
    assert [db.publish("policy", weights(n)) for n in range(3)] == [0, 1, 2]
    assert (value_of(policy.poll()), policy.number) == (2, 2)
    db.dict("other")["x"] = 1
    assert (policy.poll(), policy.number) == (None, 2)
    assert pickle.loads(pickle.dumps(policy)).poll() is None
    assert value_of(db.get_tensors("policy")) == db.group("policy").describe()["number"] == 2
    db.remove("policy")
    assert policy.poll() is None


def test_a_learner_that_goes_back_is_followed(db):
    policy = db.subscribe("policy")
    db.publish("policy", weights(130), number=130)
    policy.wait()
    for value in (1, 2):
        assert db.publish("policy", weights(value), number=100) == 100
        assert (value_of(policy.poll()), policy.number) == (value, 100)
    assert db.publish("policy", weights(0)) == 101


def test_waiting_outlasts_the_service(db):
    policy = db.subscribe("policy")
    with pytest.raises(TimeoutError, match="nothing new"):
        policy.wait(0.01)
    with pytest.raises(ladle.InvalidError, match="timeout"):
        policy.wait(float("nan"))
    got = []
    actor = threading.Thread(target=lambda: got.append(policy.wait(60)))
    actor.start()
    time.sleep(0.05)
    kill()
    db.publish("policy", weights(7))
    actor.join()
    assert value_of(got[0]) == 7


def test_a_poll_flushes_nothing(db):
    buffer = db.create_replay("buf", 1000, {"x": "int64"}, buffered=True)
    policy, before = db.subscribe("policy"), db.version
    for x in range(200):
        buffer.add(x=x)
        policy.poll()
    assert db.version - before < 100


def test_history_is_kept_where_it_was_promised(db):
    db.put_tensors("model", weights(0))
    with pytest.raises(ladle.ExistsError, match="was not published"):
        db.publish("model", weights(1))
    with pytest.raises(ladle.InvalidError, match="not stored by publish"):
        db.subscribe("model").poll()
    with pytest.raises(ladle.InvalidError, match="number="):
        db.publish("policy", weights(0), number=-1)
    db.publish("policy", weights(0))
    db.tag("best")
    db.publish("policy", weights(1))
    untagged = db.version
    db.publish("policy", weights(2))
    assert value_of(db.at("best").get_tensors("policy")) == 0
    assert value_of(db.at(untagged).get_tensors("model")) == 0
    with pytest.raises(ladle.DiscardedError):
        db.at(untagged).get_tensors("policy")


def test_the_command_publishes_a_file(cli):
    np.savez("w.npz", **weights(5))
    np.save("w.npy", np.zeros(3))
    assert cli("tensor publish f policy w.npz")["number"] == 0
    assert cli("tensor publish f policy w.npz --number 40")["number"] == 40
    assert "only a group" in cli("tensor publish f policy w.npy", fails=True)
    assert cli("tensor export f policy out.npz")["number"] == 40
    assert value_of(np.load("out.npz")) == 5
    assert len(cli("log f policy")["commits"]) == 1


LEARNER = f"""if True:
    import numpy as np
    import ladle

    db = ladle.open("run.ladle", timeout=60)
    buffer = db.create_replay("buf", 100, {{"x": "int64"}}, buffered=True, exist_ok=True)
    n = db.group("policy").describe()["number"]
    while True:
        n += 1
        buffer.add(x=n)
        assert db.publish("policy", dict.fromkeys(["first", "last"], np.full({SIZE}, n))) == n
        print(n, flush=True)
    """


def test_kills_tear_nothing_and_leave_nothing_behind(db):
    chance, policy = random.Random(0), db.subscribe("policy")
    acknowledged = db.publish("policy", weights(0))
    for _ in range(6):
        command = [sys.executable, "-c", LEARNER]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as learner:
            try:
                for _ in range(2):  # the learner outlasts the first service
                    service = pid_of()
                    for _ in range(20):
                        acknowledged = int(learner.stdout.readline())
                        if tensors := policy.poll():
                            assert value_of(tensors) == policy.number
                        assert policy.number >= acknowledged
                    time.sleep(chance.uniform(0, 0.005))
                    os.kill(service, 9)
                    policy.poll()
            finally:
                learner.kill()
        assert value_of(db.get_tensors("policy")) >= acknowledged
    assert acknowledged >= 240
    assert Path("run.ladle").stat().st_size < 20 * 2 * 8 * SIZE
