"""A job is disturbed at random, and must end as one that was not."""

import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ladle
from services import pid_of

JOB = """if True:
    import signal, sys
    import numpy as np
    import ladle

    ending = []
    signal.signal(signal.SIGTERM, lambda *_: ending.append(True))
    db = ladle.open("run.ladle", timeout=60)
    buffer = db.create_replay("buf", 10_000, {"x": "int64"}, buffered=True, exist_ok=True)
    log, state = db.list("log", buffered=True), {"step": 0}
    checkpoint = ladle.Checkpoint(db, keep=2, state=state, buffer=buffer, log=log)
    checkpoint.restore()
    print("resumed", state["step"], flush=True)
    while not ending and sys.stdin.readline():
        for step in range(state["step"], state["step"] + 10):
            buffer.add(x=step)
            buffer.sample(1)
            log.append(step)
        state.update(step=step + 1, w=np.full(1 << 16, step))
        if state["step"] % 30 == 0:
            checkpoint.save()
            print("saved", state["step"], flush=True)
    checkpoint.save()
    print("saved", state["step"], flush=True)
    """


class Job:
    """It makes ten steps for each line that it is given."""

    def __init__(self):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen([sys.executable, "-c", JOB], text=True, **pipes)
        line = self.process.stdout.readline()
        assert line, self.process.communicate()[1]
        self.resumed = self.saved = int(line.split()[1])

    def feed(self, lines):
        self.process.stdin.write("\n" * lines)
        self.process.stdin.flush()

    def await_save(self):
        self.saved = int(self.process.stdout.readline().split()[1])

    def end(self):
        """Return its errors, and note the last save that it acknowledged."""
        self.process.stdin.close()
        with self.process:
            self.saved = int([self.saved, *self.process.stdout.read().split()][-1])
            return self.process.stderr.read()


def check(step):
    """The file is sound, and has exactly the steps up to the save that it resumes from."""
    with ladle.open("run.ladle", timeout=60) as db:
        state, buffer, log = {}, db.replay("buf"), db.list("log")
        checkpoint = ladle.Checkpoint(db, keep=2, state=state, buffer=buffer, log=log)
        saves = checkpoint.list()
        for save in saves:
            assert checkpoint.restore(save)
            buffer.export("rows.npz")
            assert np.load("rows.npz")["x"].tolist() == log.read() == list(range(state["step"]))
        assert state["step"] >= step and len(saves) <= 3 and db.check()["ok"]
        return state["step"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("LADLE_KILL_SEEDS", "2"))))
def test_a_disturbed_job_loses_nothing(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    rng, step = random.Random(seed), 0
    events = ["job", "service", "both", "term", "replace"] * 2
    for event in rng.sample(events, len(events)):
        job = Job()
        assert job.resumed == step
        job.feed(lines := rng.randint(8, 20))
        job.await_save()
        if event == "replace":
            with ladle.open("run.ladle") as db:
                db.backup("copy.ladle")
            Path("copy.ladle").replace("run.ladle")
            assert "replaced" in job.end()
            step = check(job.resumed)
            continue
        how = signal.SIGTERM if event == "term" else signal.SIGKILL
        targets = {"job": [job.process.pid], "service": [pid_of()]}
        for pid in targets.get(event) or rng.sample([job.process.pid, pid_of()], 2):
            os.kill(pid, how)
        errors = job.end()
        if event in ("term", "service"):
            assert (job.process.returncode, errors) == (0, "")
        if event == "service":
            assert job.saved == job.resumed + 10 * lines
        step = check(job.saved)
    assert Path("run.ladle").stat().st_size < 16 << 20
    assert [path.name for path in Path().glob(".*.tmp")] == []
