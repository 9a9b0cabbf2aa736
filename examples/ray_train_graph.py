"""GraphSAGE under Ray Train, on machines that share nothing but a bucket.

    python examples/ray_train_graph.py s3://BUCKET/forum

Each node pulls the graph once, and samples from its own copy. Rank 0 pushes the checkpoints. When a
worker is lost, Ray starts them all again, and the run ends with the weights that it would have had.
Every node needs the bucket's credentials in its environment.
"""

from __future__ import annotations

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any

import ray.train
import torch
import torch.distributed as dist
from ray.train.torch import TorchTrainer, prepare_model
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE
from torch_geometric.utils import to_undirected

import ladle
from ladle.pyg import NeighborLoader, get_data, put_data

POSTS, TOPICS, FEATURES = 2000, 4, 16
SAVE_EVERY = 10  # steps


def forum() -> Data:
    """Return posts that link to others of their topic, with noisy features."""
    random = torch.Generator().manual_seed(0)
    y = torch.arange(POSTS) % TOPICS
    src = torch.arange(POSTS).repeat(5)
    dst = torch.randint(POSTS // TOPICS, src.shape, generator=random) * TOPICS + y[src]
    x = torch.eye(TOPICS, FEATURES)[y] + torch.randn(POSTS, FEATURES, generator=random)
    return Data(x, to_undirected(torch.stack([src, dst])), y=y)


def push_the_graph(url: str, path: Path) -> None:
    """Put the graph into the bucket, unless an earlier run has."""
    ladle.pull(url, path, missing_ok=True)
    with ladle.open(path) as db:
        if "forum" not in db:
            put_data(db, "forum", forum())
            db.push(url)


def take_rank_0s(parts: dict[str, Any]) -> None:
    """Give every rank the state that rank 0 has restored."""
    states = [{name: part.state_dict() for name, part in parts.items()}]
    dist.broadcast_object_list(states)
    if dist.get_rank() != 0:
        for name, part in parts.items():
            part.load_state_dict(states[0][name])


def train(config: dict[str, Any]) -> None:
    """Run on each worker, from the start again after a failure."""
    rank = dist.get_rank()
    # The workers of a node share its copy, and after a restart there is nothing new to fetch.
    copy = Path(config["cache"], ray.get_runtime_context().get_node_id(), "graph.ladle")
    copy.parent.mkdir(parents=True, exist_ok=True)
    ladle.pull(config["graph"], copy)
    data = get_data(ladle.open(copy, read_only=True), "forum")
    loader = NeighborLoader(data, [10, 5], batch_size=64, shuffle=True, shard=True, seed=0)

    torch.manual_seed(0)
    model = GraphSAGE(FEATURES, 32, 2, TOPICS)
    shared, device = prepare_model(model), ray.train.torch.get_device()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    progress = {"step": 0}

    # Rank 0 may have moved to another node, so each attempt restores into an empty folder.
    with tempfile.TemporaryDirectory(dir=copy.parent) as folder:
        if rank == 0:
            db = ladle.open(Path(folder, "run.ladle"))
            checkpoint = ladle.Checkpoint(
                db, keep=2, push=config["run"], progress=progress, **parts
            )
            checkpoint.restore()
            print(f"starting from step {progress['step']}")
        take_rank_0s(parts)
        print(f"rank {rank} is process {os.getpid()}, and samples {copy}")

        while loader.epoch < config["epochs"]:
            for batch in loader:
                batch = batch.to(device)
                optimizer.zero_grad()
                out = shared(batch.x, batch.edge_index)[: batch.batch_size]
                torch.nn.functional.cross_entropy(out, batch.y[: batch.batch_size]).backward()
                optimizer.step()
                progress["step"] += 1
                if rank == 0 and progress["step"] % SAVE_EVERY == 0:
                    checkpoint.save()
        if rank == 0:
            checkpoint.save("final")
            checkpoint.wait()
            db.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="where the graph and the runs are kept")
    parser.add_argument("--run", default="run", help="its name; a run that was stopped goes on")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--cache", default="/tmp/ladle-forum", help="a folder on each node's disk")
    args = parser.parse_args()
    config = {"graph": f"{args.url}/graph", "run": f"{args.url}/runs/{args.run}"}
    config |= {"epochs": args.epochs, "cache": args.cache}

    with tempfile.TemporaryDirectory() as folder:
        push_the_graph(config["graph"], Path(folder, "graph.ladle"))
        TorchTrainer(
            train,
            train_loop_config=config,
            scaling_config=ray.train.ScalingConfig(
                num_workers=args.workers, placement_strategy="SPREAD"
            ),
            run_config=ray.train.RunConfig(
                storage_path=folder, failure_config=ray.train.FailureConfig(max_failures=3)
            ),
        ).fit()

        ladle.pull(config["run"], Path(folder, "run.ladle"))
        model, data = GraphSAGE(FEATURES, 32, 2, TOPICS), forum()
        with ladle.open(Path(folder, "run.ladle"), read_only=True) as db:
            ladle.Checkpoint(db, model=model).restore("final")
    accuracy = (model(data.x, data.edge_index).argmax(1) == data.y).float().mean()
    print(f"training accuracy {accuracy:.3f}")


if __name__ == "__main__":
    main()
