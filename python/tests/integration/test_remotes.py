"""Push and pull against a real MinIO, through a proxy that misbehaves."""

import os
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from stable_baselines3 import DQN

import ladle
from ladle.sb3 import ReplayBuffer, ResumeCallback

pytestmark = pytest.mark.filterwarnings("ignore::ladle.Note")

MIB = 1 << 20


def noise(mib, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (mib, MIB), np.uint8)


def misbehave(proxy):
    for fault in "503", "cut-request", "cut-reply", "drop-reply":
        proxy.fail(fault, None, chance=0.08)


def test_push_and_pull_outlast_a_bad_network(db, bucket, cli):
    url, x = bucket.url + "/runs/1", noise(70)
    db.create_tensor("x", x)
    misbehave(bucket.proxy)
    bucket.proxy.fail("drop-reply", method="PUT", path="pushes/")
    first = db.push(url)["sent"]
    ladle.pull(url, "copy.ladle")
    assert len(set(bucket.proxy.faults)) > 1
    db.dict("config")["lr"] = 1
    db.compact()
    bucket.proxy.reset()
    assert db.push(url)["push"] == ladle.pull(url, "copy.ladle")["push"] == 2
    assert cli(f"ls {url}") == cli("ls run.ladle")
    assert cli(f"log {url}") == cli("log copy.ladle")
    assert bucket.proxy.sent + bucket.proxy.received < first / 100
    with ladle.open("copy.ladle") as copy:
        assert np.array_equal(copy.tensor("x")[:], x)

    db.remove("x")
    db.gc(keep_last=1)
    db.push(url)
    misbehave(bucket.proxy)
    assert ladle.prune(url, keep_last=1)["pushes"] == 2
    assert sum(bucket.sizes().values()) < MIB


def test_a_killed_push_leaves_the_last_whole_and_the_next_goes_on(db, bucket):
    db.dict("config")["lr"] = 1
    db.push(bucket.url)
    db.create_tensor("x", noise(100))
    stalled, go, packs = threading.Event(), threading.Event(), iter(range(99))

    def stall(request):
        if request.method == "PUT" and "packs/" in request.path and next(packs) >= 5:
            stalled.set()
            go.wait()

    bucket.proxy.before = stall
    with subprocess.Popen([os.environ["LADLE_BINARY"], "push", "run.ladle", bucket.url]) as pusher:
        assert stalled.wait(60)
        db.dict("config")["lr"] = 2  # the file is not held up meanwhile
        pusher.kill()
    bucket.proxy.before = None
    go.set()
    assert ladle.pull(bucket.url, "copy.ladle")["version"] == 1
    assert db.push(bucket.url)["sent"] < 90 * MIB
    assert ladle.pull(bucket.url, "copy.ladle")["version"] == db.version


def test_a_second_pusher_is_refused(db, bucket):
    db.dict("d")["by"] = "nobody"
    db.push(bucket.url)
    ladle.pull(bucket.url, "rival.ladle")
    db.dict("d")["by"] = "me"
    with ladle.open("rival.ladle") as rival:
        rival.dict("d")["by"] = "rival"

        def overtake(request):
            if request.method == "PUT" and "pushes/" in request.path:
                bucket.proxy.before = None
                rival.push(bucket.url)

        bucket.proxy.before = overtake
        with pytest.raises(ladle.ConflictError, match="at the same moment"):
            db.push(bucket.url)
    with pytest.raises(ladle.ConflictError, match="force=True"):
        db.push(bucket.url)
    ladle.pull(bucket.url, "copy.ladle")
    with ladle.open("copy.ladle") as copy:
        assert copy.dict("d")["by"] == "rival"


def test_a_server_that_ignores_the_condition_is_refused(db, bucket):
    bucket.proxy.fail("strip-condition", None)
    with pytest.raises(ladle.InvalidError, match="ignores the condition"):
        db.push(bucket.url)
    assert bucket.sizes("p") == {}


def test_a_missing_bucket_is_not_an_empty_remote(db, bucket):
    with pytest.raises(ladle.NotFoundError, match="bucket does not exist"):
        ladle.Checkpoint(db, push=bucket.url + "-typo/run").restore()
    assert not ladle.Checkpoint(db, push=bucket.url + "/run").restore()


TRAIN = """
import os, sys, torch, ladle
os.makedirs("disk", exist_ok=True)
torch.manual_seed(0)
db = ladle.open("disk/run.ladle")
buffer = db.create_replay("buf", 500, {"x": ("float32", (8,))}, exist_ok=True).as_torch()
model = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.Dropout(), torch.nn.Linear(64, 1))
optimizer, progress = torch.optim.Adam(model.parameters()), {"step": 0}
parts = dict(model=model, optimizer=optimizer, progress=progress, buffer=buffer)
checkpoint = ladle.Checkpoint(db, keep=1, push=sys.argv[1], **parts)
checkpoint.restore()
print(progress["step"], flush=True)
while progress["step"] < 200:
    buffer.add(x=torch.randn(4, 8))
    x = buffer.sample(16, seed=progress["step"])["x"]
    optimizer.zero_grad()
    (model(x)[:, 0] - x.sum(1)).square().mean().backward()
    optimizer.step()
    progress["step"] += 1
    if progress["step"] % 20 == 0:
        checkpoint.save()
    if progress["step"] == 40:
        checkpoint.wait()
    if progress["step"] == int(sys.argv[2]):
        os.killpg(0, 9)  # with the push that is under way
checkpoint.wait()
print([p.tolist() for p in model.parameters()])
"""


def test_a_run_whose_folder_is_deleted_resumes_to_the_same_weights(db, bucket):
    def train(url, dies_at=0):
        command = [sys.executable, "-W", "ignore", "-c", TRAIN, url, str(dies_at)]
        done = subprocess.run(command, capture_output=True, text=True, start_new_session=True)
        assert done.returncode == (-signal.SIGKILL if dies_at else 0), done.stderr
        shutil.rmtree("disk")
        return done.stdout.splitlines()

    _, weights = train(bucket.url + "/unbroken")
    misbehave(bucket.proxy)
    assert train(bucket.url + "/run", 125) == ["0"]
    resumed_at, resumed = train(bucket.url + "/run")
    assert 40 <= int(resumed_at) <= 120
    assert resumed == weights


def test_an_sb3_run_resumes_from_the_bucket(db, bucket):
    def learn(path, timesteps):
        with ladle.open(path) as file:
            options = {"replay_buffer_class": ReplayBuffer, "replay_buffer_kwargs": {"db": file}}
            model = DQN("MlpPolicy", "CartPole-v1", buffer_size=500, seed=1, **options)
            model.learn(timesteps, callback=ResumeCallback(100, name="dqn", push=bucket.url))
            return model.policy.parameters(), model.replay_buffer.size()

    (weights, _), (resumed, size) = learn("a.ladle", 200), learn("b.ladle", 100)
    assert size == 200
    assert all(map(torch.equal, weights, resumed))
    assert learn("c.ladle", 300)[1] == 300
