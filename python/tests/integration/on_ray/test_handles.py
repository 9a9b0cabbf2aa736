import os
import shutil
import subprocess

import numpy as np
import pytest
import ray
import torch
from torch_geometric.data import Data

import ladle
from ladle import pyg

ROWS = np.arange(12, dtype=np.float32).reshape(4, 3)
EDGES = [[1, 2, 3, 0], [0, 0, 1, 2]]


def on(node, function, *args):
    return ray.get(ray.remote(function).options(resources={node: 1}).remote(*args))


@pytest.mark.parametrize(("which", "node"), [("db", "near"), ("served", "far")])
def test_every_handle_works_in_a_task(request, root, which, node):
    db = request.getfixturevalue(which)
    graph, x = db.create_graph("g", EDGES), db.create_tensor("x", ROWS)
    then = db.at()
    x[0] = -1
    buffer = db.create_replay("buffer", 10, {"obs": ("float32", (3,))})
    text = db.create_text("t", root / "examples/notes.jsonl", root / "examples/tokenizer.json")
    data = pyg.put_data(db, "data", Data(torch.tensor(ROWS), torch.tensor(EDGES)))
    loaders = (
        graph.loader(None, [1], batch_size=2, shuffle=True, seed=1),
        pyg.NeighborLoader(data, [1], batch_size=2, shuffle=True, seed=1),
    )

    def read(db, then, graph, x, text, data, loaders):
        return [
            [[one["name"] for one in db.ls()], then["x"][0].tolist(), x[0].tolist()],
            [graph.sample([0], [1], seed=3).node.tolist(), text[0]["input_ids"].tolist()],
            [data.x[:].tolist(), [batch.node.tolist() for batch in loaders[0]]],
            [batch.x.tolist() for batch in loaders[1]],
        ]

    def write(buffer, config):
        config["lr"] = 0.1
        return buffer.add(obs=np.ones((2, 3))).tolist(), buffer

    handles = db, then, graph, x, text, data, loaders
    assert on(node, read, *handles) == read(*handles)
    ids, returned = on(node, write, buffer, db.dict("config"))
    assert (ids, len(returned), db.dict("config")["lr"]) == ([0, 1], 2, 0.1)


def test_an_actors_buffered_writes_outlast_it(served):
    @ray.remote(resources={"far": 1})
    class Player:
        def __init__(self, buffer, returns):
            self.buffer, self.returns = buffer, returns

        def play(self):
            self.buffer.add(reward=[1, 2])
            self.returns.append(3)

    buffer = served.create_replay("buffer", 10, {"reward": "float32"}, buffered=True)
    player = Player.remote(buffer, served.list("returns", buffered=True))
    ray.get(player.play.remote())
    ray.kill(player)
    assert (len(buffer), served.list("returns").read()) == (2, [3])


@pytest.mark.parametrize("there", ["nothing", "another file", "a copy"])
def test_a_path_that_is_not_the_file_on_another_machine_is_refused(tmp_path, there):
    path = tmp_path / "run.ladle"
    with ladle.open(path) as db:
        db.create_tensor("x", ROWS)
        sent = ray.cloudpickle.dumps((db, db["x"], db.at()["x"]))
    # The path now leads to what the other machine has.
    path.rename(tmp_path / "first.ladle")
    if there == "a copy":
        shutil.copy(tmp_path / "first.ladle", path)

    def use():
        own = ladle.open(path) if there == "another file" else None
        if own:
            own.create_tensor("x", -ROWS)
        db, x, frozen = ray.cloudpickle.loads(sent)
        refusals = []
        for call in db.ls, x.read, frozen.read, lambda: db.create_dict("d"):
            try:
                call()
            except ladle.ServiceError as error:
                refusals.append(str(error))
        return refusals, own and own.version

    refusals, version = on("far", use)
    assert len(refusals) == 4 and all(
        "--listen" in one and "ladle.connect" in one for one in refusals
    )
    assert path.exists() == (there != "nothing") and version in (None, 1)


def test_a_shared_disk_serves_readers_but_no_second_writer(tmp_path):
    with ladle.open(tmp_path / "run.ladle", timeout=0.2) as db:
        x = db.create_tensor("x", ROWS)
        with pytest.raises(ladle.LockedError, match=r"--listen.*ladle\.connect"):
            on("far", lambda x: x[0], x)
        db.backup(tmp_path / "shared.ladle")
    with ladle.open(tmp_path / "shared.ladle", read_only=True) as db:
        assert (on("far", lambda x: x[:], db["x"]) == ROWS).all()


def test_a_token_is_in_no_pickle_and_no_log(serve, cluster):
    token = os.environ["LADLE_TOKEN"]
    with ladle.connect(f"http://{serve()}", token=token) as db:
        x = db.create_tensor("x", ROWS)

        def without_token(sent):
            kept = os.environ.pop("LADLE_TOKEN")
            try:
                return ray.cloudpickle.loads(sent)[0]
            finally:
                os.environ["LADLE_TOKEN"] = kept

        sent = ray.cloudpickle.dumps(x)
        with pytest.raises(ladle.UnauthorizedError, match="LADLE_TOKEN on each machine"):
            on("far", without_token, sent)
        assert token.encode() not in sent and (on("far", lambda x: x[:], x) == ROWS).all()
    logs = [path for path in cluster.rglob("*") if path.is_file()]
    assert logs and not [path.name for path in logs if token.encode() in path.read_bytes()]


def test_a_certificate_travels_with_a_handle_and_its_key_does_not(serve, tmp_path):
    pem = tmp_path / "both.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=ladle -addext"
    made = subprocess.run(
        [*request.split(), "subjectAltName=IP:127.0.0.1"], capture_output=True, check=True
    )
    pem.write_bytes(made.stdout)
    address = serve("--tls-cert", pem, "--tls-key", pem)
    with ladle.connect(f"https://{address}", ca_file=pem) as db:
        sent = ray.cloudpickle.dumps(db.create_tensor("x", ROWS))
    pem.unlink()
    assert b"PRIVATE" not in sent
    assert (on("far", lambda: ray.cloudpickle.loads(sent)[:]) == ROWS).all()
