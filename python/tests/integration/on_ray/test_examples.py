"""Runs the guide and the examples as drivers of their own, on the cluster."""

import json
import os
import queue
import re
import signal
import subprocess
import sys
import threading

import ladle
from manual import blocks


def test_the_guide_runs(tmp_path):
    code = "".join(blocks("docs/guide/clusters.md", "python"))
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, timeout=200)
    with ladle.open(tmp_path / "run.ladle") as db:
        assert db["scores"].shape == (1000,)


def test_actors_feed_one_buffer(root, serve):
    url = f"http://{serve()}"
    command = [sys.executable, root / "examples/ray_replay.py", url]
    printed = subprocess.check_output(command, text=True, timeout=200)
    assert "6200 steps from 2 actors; the policy is >>>>>>>>" in printed
    with ladle.connect(url) as db:
        rows = db["steps"].get()
        assert (rows["actor"] == 0).sum() == (rows["actor"] == 1).sum() == 3100
        assert len({*rows.priority}) > 1


def test_training_survives_the_loss_of_a_worker(root, bucket, tmp_path):
    # The nodes were started before the bucket, so they get its dummy keys with the job.
    settings = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    job = json.dumps({"runtime_env": {"env_vars": settings}})
    env = os.environ | {"RAY_JOB_CONFIG_JSON_ENV_VAR": job, "RAY_DEDUP_LOGS": "0"}
    command = [sys.executable, root / "examples/ray_train_graph.py", bucket.url, "--epochs", "6"]
    command += ["--cache", tmp_path / "nodes", "--run"]

    def weights(run):
        ladle.pull(f"{bucket.url}/runs/{run}", tmp_path / f"{run}.ladle")
        with ladle.open(tmp_path / f"{run}.ladle") as db, db.at("final") as final:
            return {
                key: one.tobytes() for key, one in final.get_tensors("checkpoint/model").items()
            }

    printed = subprocess.check_output([*command, "calm"], env=env, text=True, timeout=200)
    assert float(re.search(r"training accuracy (.*)", printed)[1]) > 0.9
    assert len([*tmp_path.glob("nodes/*/graph.ladle")]) == 2

    # Rank 0 dies as its first push is published, and its folder is not used again.
    leaders, killed, printed = queue.Queue(), threading.Event(), ""

    def kill_rank_0(request):
        if request.method == "PUT" and "/runs/hurt/pushes/" in request.path and not killed.is_set():
            killed.set()
            os.kill(leaders.get(timeout=60), signal.SIGKILL)

    bucket.proxy.before = kill_rank_0
    with subprocess.Popen([*command, "hurt"], env=env, text=True, stdout=subprocess.PIPE) as run:
        for line in run.stdout:
            printed += line
            if found := re.search(r"rank 0 is process (\d+)", line):
                leaders.put(int(found[1]))
    first, *later = map(int, re.findall(r"starting from step (\d+)", printed))
    assert (run.returncode, first) == (0, 0) and later[0] > 0, printed
    assert weights("hurt") == weights("calm") != {}
