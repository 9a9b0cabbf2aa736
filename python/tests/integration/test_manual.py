"""Runs the manual's examples. A page is one sitting, in a folder that has only the examples."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

from manual import ROOT, blocks, shell

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/*/*.md"))]
# These have tests of their own: in test_package.py, on the Ray cluster, and below.
APART = [
    "guide/quickstart.md",
    "guide/clusters.md",
    "reference/protocol.md",
    "reference/service.md",
]
PLAIN = [page for page in PAGES if page.removeprefix("docs/") not in APART]


@pytest.fixture(autouse=True)
def folder(root, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(root / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(os.environ["LADLE_BINARY"]).parent), prepend=os.pathsep)


def commands(page):
    """Leaves out the blocks that build and test Ladle itself."""
    return [block for block in blocks(page, "sh") if not block.startswith(("make ", "pip ", "go "))]


@pytest.mark.parametrize("page", [page for page in PLAIN if blocks(page, "python")])
def test_the_python_of_a_page_runs_in_order(page):
    code = "".join(blocks(page, "python"))
    for model in re.findall(r'name = "(.+/.+)"', code):
        try:
            snapshot_download(model, allow_patterns=["config.json", "tok*", "model.safetensors"])
        except OSError as error:
            pytest.skip(f"the Hugging Face hub does not give {model}: {error}")
    again = f"for _ in range(2): exec({code!r}, {{}})"  # as a reader who runs it once more
    subprocess.run([sys.executable, "-c", again], check=True, timeout=300)


@pytest.mark.parametrize("page", [page for page in PLAIN if commands(page)])
def test_the_commands_of_a_page_succeed_in_order(page):
    if page.endswith("crashes.md"):
        shell("ladle graph import run.ladle follows examples/follows.csv")
    assert shell("".join(commands(page)))


def test_the_schema_that_is_shown_fits_the_example():
    (schema,) = blocks("docs/reference/tables.md", "yaml")
    Path("schema.yaml").write_text(schema)
    shell("ladle graph import-tables run.ladle store examples/store --schema schema.yaml")
    assert "users:orders:products" in shell("ladle graph stats run.ladle store")


def test_the_protocols_client_prints_what_it_says(db):
    (code,) = blocks("docs/reference/protocol.md", "python")
    with db.transaction() as tx:
        tx.dict("config")["lr"] = 0.001
    path = shell("ladle serve run.ladle --print-socket").strip()
    printed = subprocess.check_output([sys.executable, "-c", code, path], text=True, timeout=60)
    assert code.endswith(f"# {printed}")


def test_curl_gets_the_replies_that_are_shown():
    plain = "".join(b for b in blocks("docs/reference/service.md", "sh") if "--listen" not in b)
    printed = shell(re.sub(r'(?m)^(call .*)(\n# \{"error")', r"! \1\2", plain))
    shown = re.findall(r"(?m)^# (\{.*)", plain)
    assert shown
    for reply in shown:
        found = re.search(re.escape(reply).replace("…", ".*?"), printed)
        assert found, f"{reply} is not in {printed[:2000]}"
        printed = printed[found.end() :]


def test_curl_reaches_the_service_by_tls():
    (block,) = (b for b in blocks("docs/reference/service.md", "sh") if "--listen" in b)
    with socket.create_server(("localhost", 0)) as free:
        port = free.getsockname()[1]
    certify = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
        " -out cert.pem -keyout key.pem\n"
        "export no_proxy=localhost\n"
    )
    assert '"ok":true' in shell(certify + block.replace("7433", str(port)))


def test_bash_completes_commands_and_flags():
    script = """eval "$(ladle completion bash)"
        tab() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _ladle; echo "${COMPREPLY[@]}"; }
        tab ladle graph sam
        tab ladle tensor merge f --duplicates ""
    """
    assert shell(script) == "sample\nerror first last\n"
