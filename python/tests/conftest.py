import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

import ladle

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("LADLE_BINARY", ROOT / "bin" / "ladle")).resolve()


@pytest.fixture(scope="session", autouse=True)
def environment():
    """The processes that tests start use this checkout too, and sockets of their own."""
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LADLE_BINARY", str(BINARY))
        patch.setenv("LADLE_SOCKET_DIR", sockets)
        patch.setenv("PYTHONPATH", str(ROOT / "python"))
        yield


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder, and returns its reply or, if it must fail, its message."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails=False, stdin=None):
        done = subprocess.run([BINARY, *line.split(), "--json"], capture_output=True, input=stdin)
        assert done.returncode == int(fails), done.stderr.decode()
        return done.stderr.decode() if fails else json.loads(done.stdout)

    return run


@pytest.fixture
def db(tmp_path, monkeypatch):
    """The file run.ladle in an empty folder, which is checked for damage afterwards."""
    monkeypatch.chdir(tmp_path)
    with ladle.open("run.ladle") as db:
        yield db
    with ladle.open(tmp_path / "run.ladle") as db:
        assert db.check()["problems"] == []


@pytest.fixture
def public():
    """Finds a file of the public data sets, or skips the test."""

    def find(name):
        path = Path(os.environ.get("LADLE_TESTDATA", "")).resolve() / "data" / name
        if not path.exists():
            pytest.skip(f"LADLE_TESTDATA has no data/{name}")
        return path

    return find
