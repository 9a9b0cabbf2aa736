"""The package as users install it, in empty environments outside the checkout."""

import os
import platform
import shutil
import subprocess
import venv

import pytest

import ladle
from manual import ROOT, follow_the_quickstart, shell


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """What `make dist` builds for this platform."""
    folder = tmp_path_factory.mktemp("dist")
    here = "/".join(subprocess.check_output(["go", "env", "GOOS", "GOARCH"], text=True).split())
    subprocess.run(["make", "dist", f"DIST={folder}", f"PLATFORMS={here}"], cwd=ROOT, check=True)
    return folder


def install(what, folder, **settings):
    """Returns the variables of a new environment that has the package."""
    venv.create(folder / "env", with_pip=True)
    variables = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "LADLE_BINARY")}
    pip = [folder / "env/bin/pip", "install", "-q", what]
    subprocess.run(pip, cwd=folder, env=variables | settings, check=True)
    return variables | {"PATH": f"{folder / 'env/bin'}:/usr/bin:/bin"}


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


def test_the_wheel_runs_the_quickstart_without_go(dist, tmp_path):
    (wheel,) = dist.glob("*.whl")
    assert ("manylinux_2_17" if platform.system() == "Linux" else "macosx_12_0") in wheel.name
    env = install(wheel, tmp_path, PATH="")
    follow_the_quickstart(tmp_path, env)
    assert ladle.__version__ in shell("python -m ladle version", env=env)
    installed = shell("pip list --format freeze --exclude pip --exclude setuptools", env=env)
    assert [line.split("=")[0] for line in installed.split()] == ["ladle", "msgpack", "numpy"]
    completion = tmp_path / "env/share/bash-completion/completions/ladle"
    assert completion.read_text() == shell("ladle completion bash", env=env)


def test_the_source_distribution_runs_the_quickstart(dist, tmp_path):
    (archive,) = dist.glob("*.tar.gz")
    follow_the_quickstart(tmp_path, install(archive, tmp_path))


def test_a_git_url_runs_the_quickstart(source, tmp_path):
    follow_the_quickstart(tmp_path, install(f"git+file://{source}", tmp_path))


def test_the_bare_command_needs_nothing_else(dist):
    (binary,) = (path for path in dist.iterdir() if path.suffix not in (".whl", ".gz"))
    assert ladle.__version__ in subprocess.check_output([binary, "version"], env={}, text=True)
