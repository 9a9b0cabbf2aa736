"""Runs the manual's examples. A page is one sitting, in a folder with the files that it names."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download

INPUTS = {
    "edges.csv": "src,dst\n" + "".join(f"{i % 10},{i * 7 % 11}\n" for i in range(50)),
    "friends.tsv": "user\tfriend\n" + "".join(f"{i % 10}\t{i * 7 % 11}\n" for i in range(50)),
    "today.csv": "src,dst\n3,7\n",
    "unfollows.csv": "src,dst\n1,7\n",
    "messages.txt": "9 323 1082040961\n323 9 1082155839\n",
    "cites.csv": "src,dst\n1,0\n2,1\n",
    "years.csv": "node,year\n0,2001\n1,2004\n2,2019\n",
    "flights.csv": "origin,destination,count\nABE,ATL,853\nATL,ABE,852\n",
    "ogbn_mag/raw/num-node-dict.csv": "paper\n3\n",
    "ogbn_mag/raw/triplet-type-list.csv": "paper,cites,paper\n",
    "ogbn_mag/raw/relations/paper___cites___paper/edge.csv": "1,0\n2,0\n",
    "ogbn_mag/raw/relations/paper___cites___paper/num-edge-list.csv": "2\n",
}
FOLLOWS = "ladle graph import run.ladle follows examples/follows.csv\n"
# What a page takes to have been done before.
BEFORE = {
    "reference/state.md": "",
    "reference/store.md": FOLLOWS + "ladle tag run.ladle baseline\n",
    "internals/crashes.md": FOLLOWS,
    "reference/graph.md": "gzip <friends.tsv >edges.tsv.gz\n",
    "reference/graph-modes.md": FOLLOWS,
    "reference/tensor.md": "",
    "reference/tables.md": "",
    "reference/remotes.md": FOLLOWS + "ladle tag run.ladle baseline\n",
}
FEATURES = FOLLOWS + "".join(
    f"ladle tensor import run.ladle {n} {n}.npy\n" for n in ("y", "amount")
)
# A reader waits for a service's first line before typing the next command.
SERVING = """
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
listening() { until grep -q . "$1"; do sleep 0.05; done; }
"""


@pytest.fixture(autouse=True)
def folder(root, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(root / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(os.environ["LADLE_BINARY"]).parent), prepend=os.pathsep)


def blocks(page, language):
    found = re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    assert found
    return found


def shell(script):
    script = re.sub(r"(?m)^(ladle serve .*) &.*", r": >log; \1 2>log &\nlistening log", script)
    args = ["bash", "-c", "set -eo pipefail" + SERVING + script]
    done = subprocess.run(args, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "page",
    [
        "python.md",
        "pyg.md",
        "rl.md",
        "sb3.md",
        "tables.md",
        "text.md",
        "torchrl.md",
        "../reference/remotes.md",
        "../reference/rollouts.md",
        "../reference/tensor.md",
    ],
)
def test_the_python_of_a_page_runs_in_order(root, page):
    code = "".join(blocks(root / "docs/guide" / page, "python"))
    for model in re.findall(r'name = "(.+/.+)"', code):
        try:
            snapshot_download(model, allow_patterns=["config.json", "tok*", "model.safetensors"])
        except OSError as error:
            pytest.skip(f"the Hugging Face hub does not give {model}: {error}")
    subprocess.run([sys.executable, "-c", code], check=True, timeout=300)


def test_the_protocols_client_prints_what_it_says(root, db):
    (code,) = blocks(root / "docs/reference/protocol.md", "python")
    with db.transaction() as tx:
        tx.dict("config")["lr"] = 0.001
    path = shell("ladle serve run.ladle --print-socket").strip()
    printed = subprocess.check_output([sys.executable, "-c", code, path], text=True, timeout=60)
    assert code.endswith(f"# {printed}")


def test_the_readmes_commands_give_a_batch(root):
    assert '"node":[3,7,' in shell(blocks(root / "README.md", "sh")[-1])


@pytest.mark.parametrize("page", BEFORE)
def test_the_commands_of_a_page_succeed_in_order(root, page):
    for name, text in INPUTS.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    for name, rows in {"features": 30, "more": 10, "corrected": 2, "y": 40, "amount": 132}.items():
        np.save(name, np.ones((rows, 8), np.float32))
    for name in "model.pt", "model-2.pt":
        torch.save({"encoder.weight": torch.rand(4, 4)}, name)
    shown = [b for b in blocks(root / "docs" / page, "sh") if b.startswith("ladle ")]
    steps = [FEATURES * ("--node-features" in b) + b for b in shown]
    assert steps
    shell(BEFORE[page] + "".join(steps))


def test_curl_gets_the_replies_that_are_shown(root):
    plain = "".join(
        b for b in blocks(root / "docs/reference/service.md", "sh") if "--listen" not in b
    )
    printed = shell(re.sub(r'(?m)^(call .*)(\n# \{"error")', r"! \1\2", plain))
    shown = re.findall(r"(?m)^# (\{.*)", plain)
    assert shown
    for reply in shown:
        found = re.search(re.escape(reply).replace("…", ".*?").replace("4242", r"\d+"), printed)
        assert found, f"{reply} is not in {printed[:2000]}"
        printed = printed[found.end() :]


def test_curl_reaches_the_service_by_tls(root):
    (block,) = (b for b in blocks(root / "docs/reference/service.md", "sh") if "--listen" in b)
    with socket.create_server(("localhost", 0)) as free:
        port = free.getsockname()[1]
    certify = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
        " -out cert.pem -keyout key.pem\n"
        "export no_proxy=localhost\n"
    )
    assert '"ok":true' in shell(certify + block.replace("7433", str(port)))
