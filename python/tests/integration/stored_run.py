"""A run that uses each layout of the Python package. As a script, it freezes one in stored/.

It keeps to calls that every release has, apart from those under `newer`.
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from tensordict import TensorDict
from torch_geometric.data import HeteroData

import ladle
from ladle import pyg, sb3, torchrl

STORED = Path(__file__).with_name("stored")
BUYS = "user", "buys", "item"


def graph(newer):
    data = HeteroData(title="shop")
    data["user"].x = torch.arange(24.0).reshape(12, 2)
    data["item"].num_nodes = 5
    data["idle"].x = torch.ones(2, 1)
    data[BUYS].edge_index = torch.stack([torch.arange(30) * 7 % 12, torch.arange(30) % 5])
    data[BUYS].edge_attr = torch.arange(30.0).to(torch.bfloat16)
    if newer:
        from torch_frame import TensorFrame, stype

        data["item"].words = torch.eye(5).to_sparse_csr()
        columns = {stype.numerical: ["price"]}
        data["item"].tf = TensorFrame({stype.numerical: torch.arange(5.0)[:, None]}, columns)
    return data


def parts(db, newer):
    data = pyg.get_data(db, "g")
    box = gym.spaces.Box(0, 99, (2,))
    found = {
        "loader": pyg.NeighborLoader(
            data, [2], input_nodes="item", batch_size=2, shuffle=True, seed=3
        ),
        "model": torch.nn.Linear(2, 1),
        "rng": np.random.default_rng(0),
        "progress": {"step": 0},
        "steps": sb3.ReplayBuffer(20, box, box, "cpu", db=db, name="steps", seed=1),
        "ranked": torchrl.PrioritizedReplayBuffer(
            db, "ranked", 20, alpha=0.6, beta=0.4, generator=torch.Generator().manual_seed(1)
        ),
    }
    return found | ({"losses": db.list("losses"), "keep": 2} if newer else {})


def begin(db, newer):
    pyg.put_data(db, "g", graph(newer))
    run = parts(db, newer)
    next(iter(run["loader"]))
    run["rng"].random(3)
    run["progress"].update(step=7, seen={1, 2}, best=(0.5, b"x"))
    for t in range(6):
        obs = np.full((1, 2), t, np.float32)
        run["steps"].add(obs, obs + 1, obs, np.array([t]), np.array([t == 3]), [{}])
    run["ranked"].extend(TensorDict({"next": {"obs": torch.arange(6.0)}}, [6]))
    if newer:
        run["losses"].append(0.25)
    ladle.Checkpoint(db, **run).save("best")


def go_on(db, newer):
    """Returns what the run gives once it is restored."""
    run = parts(db, newer)
    assert ladle.Checkpoint(db, **run).restore("best")
    batches = list(run["loader"])
    found = {
        "items": [batch["item"].n_id for batch in batches],
        "users": [batch["user"].x for batch in batches],
        "edges": [batch[BUYS].edge_attr for batch in batches],
        "idle": pyg.get_data(db, "g")["idle"].x,
        "title": pyg.get_data(db, "g").title,
        "weight": run["model"].weight,
        "random": [run["rng"].random(), np.random.rand()],
        "progress": repr(run["progress"]),
        "steps": run["steps"].sample(5)[:5],
        "ranked": run["ranked"].sample(5)["next", "obs"],
    }
    if newer:
        found["words"] = batches[0]["item"].words.to_dense()
        found["frame"] = list(batches[0]["item"].tf.feat_dict.values())
        found["losses"] = run["losses"].read()
    return json.loads(json.dumps(found, default=lambda array: array.tolist()))


if __name__ == "__main__":
    number = int(sys.argv[1])  # of the format that this package writes
    with tempfile.TemporaryDirectory() as folder, ladle.open(f"{folder}/run.ladle") as db:
        begin(db, number > 1)
        db.backup(f"{folder}/copy.ladle")
        packed = gzip.compress(Path(folder, "copy.ladle").read_bytes())
        answers = json.dumps(go_on(db, number > 1))
    with (STORED / f"format-{number}.ladle.gz").open("xb") as file:
        file.write(packed)
    (STORED / f"format-{number}.json").write_text(answers + "\n")
