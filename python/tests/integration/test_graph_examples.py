import os
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd

import ladle


def run(*words):
    return subprocess.check_output([sys.executable, *words], text=True, timeout=300)


def figure(output):
    return float(output.split()[-1])


def weights(path):
    with ladle.open(path) as db:
        return {key: one.tobytes() for key, one in db.get_tensors("checkpoint/model").items()}


def test_graphsage_ends_the_same_after_kills(root, public, tmp_path):
    def command(name):
        script = root / "examples/graphsage_cora.py"
        return script, tmp_path / name, public("graphs/cora.npz"), "--epochs", "6"

    assert figure(run(*command("whole.ladle"))) > 0.8
    resumed = []
    for _ in range(2):
        with subprocess.Popen(
            [sys.executable, *command("killed.ladle")], stdout=subprocess.PIPE, text=True
        ) as process:
            while not (line := process.stdout.readline()).endswith("is done\n"):
                assert line.startswith("resumed")
                resumed.append(line)
            process.kill()
        assert process.returncode == -signal.SIGKILL
    resumed.append(run(*command("killed.ladle")).splitlines()[0])
    assert len(resumed) == 2
    assert all(int(line.split()[-1]) > 0 for line in resumed), "each was in mid-epoch"
    assert weights(tmp_path / "killed.ladle") == weights(tmp_path / "whole.ladle")


def test_two_ranks_share_an_epoch(root, public, db, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if os.uname().sysname == "Linux" else "lo0")
    launch = "-m torch.distributed.run --nproc-per-node 2 --local-addr 127.0.0.1"
    launch += " --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    script, cora = root / "examples/graphsage_ranks.py", public("graphs/cora.npz")
    assert figure(run(*launch.split(), script, "run.ladle", cora, "--epochs", "2")) > 0.75
    first, second = db.dict("last-epoch").values()
    assert len(first) == len(second) == 17
    papers = np.sort(np.concatenate(first + second))
    assert papers.tolist() == np.flatnonzero(db.tensor("cora/train_mask")).tolist()


def test_temporal_links(root, public, tmp_path):
    script, messages = root / "examples/links_collegemsg.py", public("graphs/CollegeMsg.txt")
    assert figure(run(script, tmp_path / "run.ladle", messages, "--epochs", "1")) > 0.9


def test_churn_in_a_shop(root, tmp_path):
    out = tmp_path / "churn.parquet"
    printed = run(root / "examples/shop_churn.py", tmp_path / "run.ladle", out)
    assert figure(printed) > 0.8
    assert int(re.search(r"has put (\d+) orders", printed)[1]) > 0
    assert "the batch from before it is the same: True" in printed
    predictions = pd.read_parquet(out)
    assert predictions.iloc[:, 0].str.fullmatch(r"c\d+").all()
    assert len(predictions) > 300
    assert predictions["risk"].between(0, 1).all()
