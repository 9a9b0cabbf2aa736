import runpy
import signal
import subprocess
import sys
import time

import numpy as np

import ladle

STEPS = 1300


def test_a_killed_run_ends_as_one_that_was_not(db, root, capsys, monkeypatch):
    script = str(root / "examples" / "dqn_cartpole.py")

    def run(file):
        monkeypatch.setattr(sys, "argv", [script, file, "--steps", str(STEPS)])
        runpy.run_path(script, run_name="__main__")
        return capsys.readouterr().out

    command = [sys.executable, script, "run.ladle", "--steps", str(STEPS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            saved = int(child.stdout.readline().split(";")[0].removeprefix("saved step "))
            # The kill must leave rows and priorities that are newer than the checkpoint.
            while len(db.replay("buffer")) < saved + 50 and child.poll() is None:
                time.sleep(0.005)
        finally:
            child.kill()
    assert child.returncode == -signal.SIGKILL

    resumed, whole = run("run.ladle"), run("whole.ladle")
    assert 0 < int(resumed.splitlines()[0].removeprefix("resumed at step ")) < STEPS
    assert resumed.splitlines()[-2:] == whole.splitlines()[-2:]
    assert whole.splitlines()[-1].startswith("mean return over 100 episodes")
    with ladle.open("whole.ladle") as other:
        for file, name in (db, "a.npz"), (other, "b.npz"):
            file.replay("buffer").export(name)
        pairs = [(db.get_tensors("checkpoint/net"), other.get_tensors("checkpoint/net"))]
    pairs.append((np.load("a.npz"), np.load("b.npz")))
    assert len(set(pairs[1][0]["priority"])) > STEPS / 2  # it has been learning
    for ours, theirs in pairs:
        for key in ours.keys() - {"ids"}:
            assert ours[key].tobytes() == theirs[key].tobytes(), key
