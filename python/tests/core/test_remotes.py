"""Push and pull through a folder."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ladle

# It sets up as a real script does, with a seed that the restored run must replace.
TRAIN = """
import os, sys, numpy as np, ladle
path, remote, dies_at = sys.argv[1], sys.argv[2], int(sys.argv[3])
os.makedirs(os.path.dirname(path), exist_ok=True)
np.random.seed(0)
db = ladle.open(path)
if "g" not in db:
    db.create_graph("g", np.random.default_rng(1).integers(0, 50, (2, 400)))
    db.dict("config")["pid"] = os.getpid()
pinned = db.at()
buffer = db.create_replay("buf", 64, {"x": "float64"}, alpha=0.6, buffered=True, exist_ok=True)
loader = db.graph("g").loader(None, [3], batch_size=4, shuffle=True, seed=2)
model, losses = {"step": 0, "w": np.zeros(50)}, db.list("losses", buffered=True)
parts = dict(model=model, loader=loader, buffer=buffer, losses=losses)
checkpoint = ladle.Checkpoint(db, keep=2, push=remote, **parts)
checkpoint.restore()
print(model["step"], len(pinned.graph("g").sample([0], [1]).node) > 0)
while model["step"] < 60:
    for batch in loader:
        buffer.add(x=np.random.rand())
        drawn = buffer.sample(4, seed=model["step"])
        buffer.update_priorities(drawn.ids, np.random.rand(4))
        model["w"][batch.node] += drawn["x"].sum()
        model["step"] += 1
        losses.append(model["w"].sum())
        if model["step"] % 10 == 0:
            checkpoint.save()
        if model["step"] == dies_at:
            checkpoint.wait()
            sys.stdout.flush()
            os._exit(0)
print(model["w"].tolist(), losses.read())
"""


def train(path, remote, dies_at=0):
    command = [sys.executable, "-c", TRAIN, path, remote, str(dies_at)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_run_resumes_on_an_empty_disk_to_the_same_weights(db):
    whole = train("whole/run.ladle", "unbroken")
    assert train("a/run.ladle", "remote", 25) == ["0 True"]
    shutil.rmtree("a")
    assert train("b/run.ladle", "remote", 47) == ["20 True"]
    assert train("b/run.ladle", "remote") == ["40 True", whole[1]]
    assert train("c/run.ladle", "remote")[0] == "60 True"  # the last push outlived its script
    assert len(ladle.pushes("remote")) <= 3
    [aside] = Path("b").glob("run.before-pull-*.ladle")
    with ladle.open(aside) as before, ladle.open("b/run.ladle") as after:
        assert before.dict("config")["pid"] != after.dict("config")["pid"]
        assert after.check()["problems"] == []


def test_restore_replaces_no_file_that_has_saves_or_by_another_projects(db):
    with ladle.open("other.ladle") as other:
        checkpoint = ladle.Checkpoint(other, "a", push="remote", state={"step": 1})
        checkpoint.save()
        checkpoint.wait()
    db.dict("config")["lr"] = 1
    with pytest.raises(ladle.ConflictError, match=r"never drops a commit.*set_aside="):
        ladle.Checkpoint(db, "b", push="remote", state={}).restore()
    ladle.Checkpoint(db, "c", state={}).save()
    with pytest.raises(ladle.ConflictError):
        ladle.Checkpoint(db, "a", push="remote", state={}).restore()
    assert db.dict("config")["lr"] == 1
    assert ladle.pull("remote", "run.ladle", set_aside="old.ladle")["set_aside"]
    assert "config" not in db


def test_a_failed_push_is_reported_by_the_next_call(db):
    Path("blocked").touch()
    checkpoint = ladle.Checkpoint(db, push="blocked/remote", state={"step": 1})
    checkpoint.save()
    with pytest.raises(ladle.Error, match="blocked"):
        checkpoint.wait()
    checkpoint.wait()
    with pytest.raises(ladle.Error, match=r"(?s)blocked.*was made in the file"):
        while checkpoint.save():
            pass
    with pytest.raises(ladle.Error, match="blocked"):
        checkpoint.restore()
    Path("blocked").unlink()
    version = checkpoint.save()
    checkpoint.wait()
    assert ladle.pushes("blocked/remote")[0]["version"] == version


def test_a_push_that_fails_after_the_last_call_is_reported_at_exit(db):
    Path("blocked").touch()
    script = "import ladle; ladle.Checkpoint(ladle.open('run.ladle'), push='blocked/x').save()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 1
    assert "blocked" in done.stderr
    assert "the end of this run was not pushed" in done.stderr


def test_closing_the_file_waits_for_the_push(db):
    Path("blocked").touch()
    with pytest.raises(ladle.Error, match="blocked"), ladle.open("run.ladle") as other:
        ladle.Checkpoint(other, push="blocked/x").save()
    with ladle.open("run.ladle") as other:
        ladle.Checkpoint(other, push="remote").save()
        other.create_tensor("predictions", np.arange(3))
    assert ladle.pushes("remote")[0]["version"] == db.version


def test_an_old_disk_goes_on_from_the_newer_run(db):
    def run(path, steps):
        with ladle.open(path) as file:
            state, log = {"step": 0}, file.list("log")
            checkpoint = ladle.Checkpoint(file, push="remote", state=state, log=log)
            checkpoint.restore()
            for _ in range(steps):
                state["step"] += 1
                log.append(state["step"])
                checkpoint.save()
            return log.read()

    run("old.ladle", 2)
    with ladle.open("old.ladle") as old:
        old.list("log").append(3)
        old.dict("scratch")["x"] = 1
    assert run("new.ladle", 2) == [1, 2, 3, 4]
    with pytest.warns(ladle.Note, match="only that has 'scratch'"):
        assert run("old.ladle", 1) == [1, 2, 3, 4, 5]
    with pytest.warns(ladle.Note, match="not the newest"):
        ladle.pull("remote", "new.ladle", at=2)


@pytest.mark.filterwarnings("ignore::ladle.Note")
@pytest.mark.parametrize("changed", ["g", "x", "parts"])
def test_a_new_disk_never_swaps_the_scripts_data_for_the_runs(db, changed):
    def run(path, **values):
        with ladle.open(path) as file:
            file.create_graph("g", [[values.get("g", 1)], [9]], overwrite=True)
            file.create_tensor("x", [values.get("x", 1)], overwrite=True)
            file.put_tensors("parts", {"a": np.array([values.get("parts", 1)])})
            file.publish("policy", {"w": np.random.rand(2)})
            if "learned" not in file:
                file.create_tensor("learned", [0])
            state = {"step": 0, "w": np.zeros(1)}
            checkpoint = ladle.Checkpoint(file, push="remote", state=state)
            checkpoint.restore()
            state["step"] += 1
            state["w"] += 1
            file.tensor("learned")[[0]] = state["step"]
            checkpoint.save()
            read = {"g": file["g"].edge_index()[0], "x": file["x"], "parts": file["parts"]["a"]}
            return state["step"], read[changed][0]

    assert [run("first.ladle"), run("same.ladle")] == [(1, 1), (2, 1)]
    with pytest.raises(ladle.ConflictError, match=f"other data as '{changed}'"):
        run("newer.ladle", **{changed: 2})
    assert run("newer.ladle", **{changed: 2}) == (3, 2)
    assert run("first.ladle", **{changed: 2}) == (4, 2)


def test_a_url_that_has_become_a_path_is_refused(db):
    for call in (
        lambda place: ladle.Checkpoint(db, push=place),
        lambda place: db.create_tensor("t", place),
        db.backup,
        db.push,
        ladle.open,
    ):
        with pytest.raises(ladle.InvalidError, match="s3://BUCKET") as caught:
            call(Path("s3://user:secret@lab/x.npy"))
        assert "secret" not in str(caught.value)
    with pytest.raises(ladle.InvalidError, match=r"^s3://lab/x is a URL, for ladle\.pull"):
        ladle.open("s3://user:secret@lab/x")
    with pytest.raises(ladle.InvalidError, match="empty"):
        ladle.Checkpoint(db, push="")


def test_open_handles_see_a_pull(db):
    buffer = db.create_replay("buf", 8, {"x": "int64"}, buffered=True)
    buffer.add(x=[1, 2])
    db.create_tensor("t", np.arange(4))
    assert ladle.pull("remote", "copy.ladle", missing_ok=True)["push"] == 0
    assert not Path("copy.ladle").exists()
    db.push("remote")
    ladle.pull(Path("remote"), "copy.ladle")
    with ladle.open("copy.ladle") as copy:
        theirs, t, then = copy.replay("buf"), copy.tensor("t"), copy.at()
        assert (len(theirs), t[3]) == (2, 3)
        buffer.add(x=[3])
        db.tensor("t")[[3]] = [9]
        db.push("remote")
        ladle.pull("remote", "copy.ladle")
        assert (len(theirs), t[3], then.tensor("t")[3]) == (3, 9, 3)
        assert theirs.sample(20, seed=1)["x"].tolist() == buffer.sample(20, seed=1)["x"].tolist()
        theirs.add(x=[4])
        copy.push("remote")
    ladle.pull("remote", "run.ladle")
    buffer.add(x=[5])
    assert set(buffer.sample(99, seed=1)["x"]) == {1, 2, 3, 4, 5}


def test_the_workers_of_a_machine_push_and_pull_at_once(db):
    db.create_tensor("t", np.arange(1 << 20))

    def push(worker):
        db.dict("d")[str(worker)] = 1
        return db.push("remote")

    with ThreadPoolExecutor(4) as pool:
        assert max(r["version"] for r in pool.map(push, range(4))) == db.version
        pulls = list(pool.map(lambda _: ladle.pull("remote", "copy.ladle"), range(4)))
    assert sorted(r["up_to_date"] for r in pulls) == [False, True, True, True]


def test_the_command_refuses_what_a_remote_cannot_do(db, cli):
    db.create_tensor("t", np.arange(4))
    cli("push run.ladle remote")
    assert [o["name"] for o in cli("ls remote")["objects"]] == ["t"]
    assert "ladle pull" in cli("tensor show remote t", fails=True)
    assert "ladle pull" in cli("rm remote t", fails=True)
    message = cli("push run.ladle https://user:secret@127.0.0.1:1/x?token=secret", fails=True)
    assert "s3://" in message
    assert "secret" not in message
