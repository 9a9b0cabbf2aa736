"""The package as users install it, in empty environments outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import venv

import pytest


@pytest.fixture
def run(tmp_path):
    """Runs a program of a new environment."""
    venv.create(tmp_path / "env", with_pip=True)
    env = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "LADLE_BINARY")}

    def run(program, *words, **more):
        command = [tmp_path / "env/bin" / program, *words]
        return subprocess.check_output(command, cwd=tmp_path, env=env | more, text=True)

    return run


@pytest.fixture
def source(root, tmp_path):
    """A repository of the files that git would commit."""
    names = subprocess.check_output(["git", "ls-files", "-zco", "--exclude-standard"], cwd=root)
    for name in map(os.fsdecode, names.split(b"\0")):
        if (root / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / name, tmp_path / "source" / name)
    for words in (
        "init -q",
        "add -A",
        "-c user.name=test -c user.email=test@example.org commit -qmall",
    ):
        subprocess.run(["git", *words.split()], cwd=tmp_path / "source", check=True)
    return tmp_path / "source"


def test_the_wheel_runs_the_readme_without_go(root, source, tmp_path, run):
    build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, source]
    subprocess.run(build, check=True)
    (wheel,) = tmp_path.glob("ladle-*.whl")
    run("pip", "install", "-q", wheel, PATH="")
    (example,) = re.findall(r"```python\n(.*?)```", (root / "README.md").read_text(), re.DOTALL)
    run("python", "-c", example, PATH="")
    assert "best" in run("ladle", "tag", "run.ladle", PATH="")
    assert wheel.name.split("-")[1] in run("python", "-m", "ladle", "version", PATH="")
    installed = {line.split("=")[0].split()[0] for line in run("pip", "freeze").splitlines()}
    assert installed == {"ladle", "msgpack", "numpy"}


def test_installing_from_git(source, run):
    run("pip", "install", "-q", f"git+file://{source}")
    run("ladle", "dict", "set", "run.ladle", "config", "lr", "0.5")
    script = "import ladle; print(ladle.open('run.ladle').dict('config')['lr'])"
    assert run("python", "-c", script) == "0.5\n"
