import json
import os
import subprocess
from pathlib import Path

import pytest

BINARY = Path(os.environ.get("LADLE_BINARY", Path(__file__).parents[3] / "bin" / "ladle")).resolve()


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder, and returns its reply or, if it must fail, its message."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails=False, stdin=None):
        done = subprocess.run([BINARY, *line.split(), "--json"], capture_output=True, input=stdin)
        assert done.returncode == int(fails), done.stderr.decode()
        return done.stderr.decode() if fails else json.loads(done.stdout)

    return run
