"""A pickled handle reaches the file that it was opened on, and no other."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ladle
from services import ask, eventually, kill

READ = "import pickle, sys; print(pickle.load(sys.stdin.buffer)['k'])"


def read_elsewhere(pickled, before=""):
    done = subprocess.run([sys.executable, "-c", before + READ], input=pickled, capture_output=True)
    return (done.stdout + done.stderr).decode()


@pytest.fixture
def pickled(tmp_path, monkeypatch):
    """A handle on a dict of run.ladle, whose service has gone. early.ladle is an older copy."""
    monkeypatch.chdir(tmp_path)
    with ladle.open("run.ladle") as db:
        db.dict("d")["k"] = "early"
        shutil.copy("run.ladle", "early.ladle")
        db.dict("d")["k"] = "late"
        db.compact()
        handle = pickle.dumps(db.dict("d"))
        kill()
    eventually(lambda: not has_service())
    return handle


def has_service():
    try:
        return ask("run.ladle", "/healthz") is not None
    except ConnectionError:  # it is stopping
        return True


def test_a_saved_handle_can_move_to_another_machine_with_a_copy(pickled):
    Path(shutil.copy("run.ladle", "copy.ladle")).replace("run.ladle")
    elsewhere = "import socket; socket.gethostname = lambda: 'elsewhere'; "
    assert read_elsewhere(pickled, elsewhere) == "late\n"


def test_it_makes_no_file_and_reads_no_other(pickled):
    Path("run.ladle").unlink()
    assert "run.ladle is missing" in read_elsewhere(pickled)
    assert not Path("run.ladle").exists()
    Path("early.ladle").rename("run.ladle")
    assert "an older copy" in read_elsewhere(pickled)
    Path("run.ladle").unlink()
    stranger = pickle.loads(pickled)
    with ladle.open("run.ladle") as db:
        for value in range(5):
            db.dict("d")["k"] = value
        assert "is another file" in read_elsewhere(pickled)
        for handle in stranger, pickle.loads(pickled):
            with pytest.raises(ladle.ServiceError, match=r"another"):
                handle["k"] = "lost"
        assert db.dict("d")["k"] == 4
