import fcntl
import json
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ladle
from services import ask, eventually, kill, pid_of

ROWS = np.arange(1 << 17).reshape(4, -1)  # each comes through shared memory
TOKEN = "sixteen characters"


def shared_bytes():
    lines = ask("run.ladle", "/metrics").splitlines()
    return next(float(x.split()[1]) for x in lines if x.startswith("ladle_shared_bytes"))


def is_free(path):
    with Path(path).open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_racing_processes_share_one_service_which_then_exits(cli):
    script = "import ladle, sys; print(); input(); ladle.open('run.ladle').list('l').append(1)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    racers = [subprocess.Popen([sys.executable, "-uc", script], **pipes) for _ in range(6)]
    [racer.stdout.readline() for racer in racers]
    [os.write(racer.stdin.fileno(), b"\n") for racer in racers]
    [racer.communicate() for racer in racers]
    assert [racer.returncode for racer in racers] == [0] * 6
    eventually(lambda: is_free("run.ladle"))
    assert cli("list get run.ladle l")["value"] == [1] * 6


def test_a_call_that_outlasts_its_handle_lets_go_of_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    db = ladle.open("run.ladle")
    buf = db.create_replay("buf", 10, {"x": "int64"})
    pool = db._scope.client().pool
    with ThreadPoolExecutor(1) as thread:
        drawn = thread.submit(buf.sample, 1, wait=True)
        eventually(lambda: not pool._idle)
        db.close()
        add = "import ladle; ladle.open('run.ladle').replay('buf').add(x=5)"
        subprocess.run([sys.executable, "-c", add], check=True)
    assert drawn.result()["x"].tolist() == [5]
    eventually(lambda: is_free("run.ladle"))


def test_buffered_writes_of_exit_handlers_are_sent(db):
    buf = db.create_replay("buf", 10, {"x": "int64"})
    script = """if True:
        import atexit, threading
        def add():
            import ladle
            ladle.open("run.ladle").replay("buf", buffered=True).add(x=1)
        """
    endings = "import ladle; atexit.register(add)", "atexit.register(add); import ladle"
    for count, ending in enumerate([*endings, "atexit.register(add)"], 1):
        subprocess.run([sys.executable, "-c", script + ending], check=True, timeout=60)
        assert len(buf) == count


def test_a_child_leaves_the_writes_of_a_dropped_handle_to_its_parent(db):
    db.create_replay("buf", 10, {"x": "int64"}).add(x=1)
    script = """if True:
        import ladle, os, sys
        ladle._transport.outbox._TICK = 0.3
        ladle.open("run.ladle").replay("buf", buffered=True).update_priorities([0], 5)
        if child := os.fork():
            os.waitpid(child, 0)
        else:
            sys.addaudithook(lambda event, _: event == "socket.connect" and print(event))"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60) == b""


def test_writes_that_are_dropped_after_the_last_call_are_reported_at_exit(db):
    db.create_replay("buf", 10, {"x": "int64"})
    script = """if True:
        import gc, ladle, threading
        db = ladle.open("run.ladle")
        buf = db.replay("buf", buffered=True)
        db.remove("buf")
        buf.add(x=1)
        del db, buf
        [one.join() for one in threading.enumerate() if one.name == "ladle-outbox"]
        gc.collect()"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert ended.returncode == 1
    assert ended.stderr.startswith(b"ladle: buffered writes to 'buf' were dropped")


def test_what_cannot_be_opened(tmp_path):
    (tmp_path / "notes.txt").write_text("not a Ladle file\n" * 1000)
    with pytest.raises(ladle.FormatError, match=r"notes\.txt"):
        ladle.open(tmp_path / "notes.txt")
    for path, read_only in ("no/run.ladle", False), ("run.ladle", True):
        with pytest.raises(FileNotFoundError):
            ladle.open(tmp_path / path, read_only=read_only)
    with (tmp_path / "notes.txt").open() as file, pytest.raises(ladle.LockedError):
        fcntl.flock(file, fcntl.LOCK_EX)
        ladle.open(file.name, timeout=0.1)


def test_a_file_that_was_deleted_starts_afresh(db):
    db.dict("d")["k"] = 1
    Path("link").symlink_to("run.ladle")
    assert ladle.open("link").version == 1
    Path("run.ladle").unlink()
    assert ladle.open("run.ladle").ls() == []


@pytest.mark.parametrize("by", ["a backup", "an older copy"])
def test_a_handle_never_rejoins_another_file(tmp_path, monkeypatch, by):
    monkeypatch.chdir(tmp_path)
    db = ladle.open("run.ladle")
    db.list("l").append(1)
    db.backup("copy") if by == "a backup" else shutil.copy("run.ladle", "copy")
    if by == "an older copy":
        db.list("l").append(2)
    db.compact()
    kill()
    assert db.list("l")[0] == 1
    Path("copy").replace("run.ladle")
    for _ in range(3):
        with pytest.raises(ladle.Error, match="replaced"):
            db.list("l").append(3)
    assert ladle.open("run.ladle").list("l") == [1]
    with pytest.raises(ladle.ServiceError, match="replaced"):
        db.ls()


def test_a_stopped_service_does_not_hold_a_call_for_ever(db):
    impatient, pid = ladle.open("run.ladle", timeout=0.2), pid_of()
    buf = impatient.create_replay("buf", 10, {"x": "int64"})
    actor = threading.Timer(1.2, buf.add, kwargs={"x": 5})
    actor.start()
    assert buf.sample(1, wait=True)["x"].tolist() == [5], "a call may take longer than that"
    actor.join()
    os.kill(pid, signal.SIGSTOP)
    try:
        # The service can still answer until the signal has been delivered.
        eventually(lambda: b"T" in subprocess.check_output(["ps", "-o", "stat=", "-p", str(pid)]))
        for call in impatient.ls, lambda: ladle.open("run.ladle", timeout=0.2):
            with pytest.raises(ladle.ServiceError, match="does not answer"):
                call()
    finally:
        os.kill(pid, signal.SIGCONT)
    assert len(buf) == 1


@pytest.mark.parametrize("how", ["add()", "p = mp.Process(target=add); p.start(); p.join()"])
def test_a_clean_exit_makes_buffered_writes_durable(db, how):
    """The service is killed as the process ends, as it is when that is a container's first."""
    db.create_replay("buf", 1000, {"x": "int64"})
    script = f"""if True:
        import atexit, multiprocessing as mp, os
        atexit.register(os.kill, {pid_of()}, 9)
        import ladle
        def add():
            db = ladle.open("run.ladle")
            buf, log = db.replay("buf", buffered=True), db.list("log", buffered=True)
            for i in range(1000):
                buf.add(x=i), log.append(i)
        mp = mp.get_context("fork")
        {how}"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
    assert len(db.replay("buf")) == len(db.list("log")) == 1000


def test_readers_share_a_file_and_let_a_writer_in(cli):
    cli("dict set run.ladle d k 1")
    before = Path("run.ladle").read_bytes()
    reader = ladle.open("run.ladle", read_only=True)
    then = reader.at()
    with tempfile.TemporaryDirectory(dir="/tmp") as elsewhere:
        script = "import ladle; assert ladle.open('run.ladle', read_only=True).dict('d')['k'] == 1"
        env = os.environ | {"LADLE_SOCKET_DIR": elsewhere}
        subprocess.run([sys.executable, "-c", script], env=env, check=True)
        eventually(lambda: not any(Path(elsewhere).glob("*.sock")))
    assert Path("run.ladle").read_bytes() == before
    cli("dict set run.ladle d k 2")
    ladle.open("run.ladle").dict("d")["k"] += 1
    assert (reader.dict("d")["k"], then.dict("d")["k"]) == (3, 1)


def test_salvage(cli):
    np.save("x.npy", ROWS)
    cli("dict set run.ladle d k 1")
    cli("tensor import run.ladle x x.npy")
    data = bytearray(Path("run.ladle").read_bytes())
    data[data.index(ROWS[2, :99].tobytes())] ^= 1
    Path("run.ladle").write_bytes(data)
    with warnings.catch_warnings(action="ignore"):
        assert [one["name"] for one in ladle.salvage("run.ladle", "saved.ladle")["lost"]] == ["x"]
    assert ladle.open("saved.ladle").dict("d")["k"] == 1
    with pytest.raises(ladle.Error, match="exists"):
        ladle.salvage("run.ladle", "saved.ladle")


def work(task):
    x, buf, i = task
    buf.add(x=i)
    return x[i].sum()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_handles_work_in_workers(db, method):
    x = db.create_tensor("x", ROWS)
    buf = db.create_replay("buf", 10, {"x": "int64"}, buffered=True)
    old = db.at().tensor("x")
    x[0] = 0
    buf.add(x=9)
    with multiprocessing.get_context(method).Pool(2) as pool:  # which ends by terminating them
        assert pool.map(work, [(old, buf, i) for i in range(4)]) == ROWS.sum(1).tolist()
    assert len(buf) == 5
    with db.transaction() as tx, pytest.raises(TypeError, match="transaction"):
        pickle.dumps(tx.dict("d"))


def test_threads_share_a_handle(db):
    x = db.create_tensor("x", ROWS)
    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(lambda i: (x[i % 4] == ROWS[i % 4]).all(), range(400)))


def test_an_array_never_changes_under_its_owner(db):
    x = db.create_tensor("x", ROWS)
    for _ in range(50):
        x[0]
    assert shared_bytes() == ROWS[0].nbytes, "memory that was let go is used again"
    views = [(i % 4, memoryview(x[i % 4][5:])) for i in range(40)]  # more than there are regions
    db.close()
    assert all((np.asarray(view) == ROWS[i, 5:]).all() for i, view in views)


def test_nor_across_a_fork(db):
    x = db.create_tensor("x", ROWS)
    theirs, ours = x[0], x[1]
    context = multiprocessing.get_context("fork")
    step = context.Barrier(2)

    def child(theirs, ours):
        ours[:] = -1
        step.wait(30)
        step.wait(30)
        sys.exit(int(not ((theirs == ROWS[0]).all() and (x[2] == ROWS[2]).all())))

    process = context.Process(target=child, args=(theirs, ours))
    process.start()
    step.wait(30)
    theirs[0] = -1
    del theirs
    for _ in range(20):
        x[3]
    step.wait(30)
    process.join()
    assert process.exitcode == 0
    assert (ours == ROWS[1]).all()


def test_replies_are_copied_where_they_cannot_be_mapped(db):
    db.create_tensor("x", ROWS)
    script = """if True:
        import ladle, resource
        x = ladle.open("run.ladle").tensor("x")
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 29),) * 2)
        print(x[1].sum())"""
    if sys.platform != "linux":
        pytest.skip("it needs Linux's limit on address space")
    assert int(subprocess.check_output([sys.executable, "-c", script])) == ROWS[1].sum()


def test_calls_outlast_kills_and_are_applied_once(db):
    items, stop = db.create_list("l"), threading.Event()
    first = db.at()

    def append():
        count = 0
        while not stop.is_set():
            items.append(count := count + 1)
        return count

    with ThreadPoolExecutor(1) as thread:
        appended = thread.submit(append)
        try:
            for _ in range(8):
                goal = len(items) + 5
                eventually(lambda goal=goal: appended.done() or len(items) > goal)
                kill()
        finally:
            stop.set()
    assert items == list(range(1, appended.result() + 1))
    kill()
    assert db.gc(keep_last=1)["spared"] == [first.version]
    assert len(first.list("l")) == 0


def test_a_transaction_ends_with_its_service(db):
    with pytest.raises(ladle.ServiceError, match="before the commit"), db.transaction() as tx:
        tx.dict("d")["k"] = 1
        pid = pid_of()
        kill()
        eventually(lambda: is_free("run.ladle"))
    assert (db.version, pid_of() != pid) == (0, True)


@pytest.fixture
def url(tmp_path):
    command = [os.environ["LADLE_BINARY"], "serve", tmp_path / "far.ladle", "--max-request", "1"]
    env = os.environ | {"LADLE_TOKEN": TOKEN}
    with subprocess.Popen(
        [*command, "--listen", "127.0.0.1:0"], env=env, stderr=subprocess.PIPE
    ) as service:
        try:
            yield "http://" + json.loads(service.stderr.readline())["tcp"]
        finally:
            service.terminate()


def test_a_remote_service(url, monkeypatch):
    with pytest.raises(PermissionError):
        ladle.connect(url, token="wrong")
    with pytest.raises(ConnectionError):
        ladle.connect(url.replace("http", "https"), token=TOKEN)
    with pytest.raises(ValueError, match="HOST:PORT"):
        ladle.connect("run.ladle")
    monkeypatch.setenv("LADLE_TOKEN", TOKEN)
    with ladle.connect(url) as db:
        pickled = pickle.dumps(db.create_tensor("x", ROWS[:2]))
        assert TOKEN.encode() not in pickled
        with pytest.raises(ladle.TooLargeError):
            db.create_tensor("y", np.zeros(3 << 20))
        assert (pickle.loads(pickled)[[1, 0]] == ROWS[[1, 0]]).all()
    with pytest.raises(ladle.InvalidError, match="closed"):
        db.ls()


def first_row(x):
    return x[0].sum()


def test_a_token_reaches_workers_but_no_pickle(url):
    with multiprocessing.get_context("spawn").Pool(1) as started_earlier:
        x = ladle.connect(url, token=TOKEN).create_tensor("x", ROWS[:1])
        assert started_earlier.map(first_row, [x]) == [ROWS[0].sum()]
    pickled = pickle.dumps(x)
    assert TOKEN.encode() not in pickled
    load = [sys.executable, "-c", "import pickle, sys; pickle.load(sys.stdin.buffer)[0]"]
    subprocess.run(load, input=pickled, check=True)
    stranger = {key: value for key, value in os.environ.items() if "LADLE_TOKEN" not in key}
    assert (
        b"needs a token"
        in subprocess.run(
            load, input=pickled, env=stranger, capture_output=True, check=False
        ).stderr
    )
