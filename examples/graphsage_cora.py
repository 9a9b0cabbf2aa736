"""GraphSAGE on Cora. Kill it at any moment and run it again: it ends with the same weights.

    python examples/graphsage_cora.py run.ladle cora.npz

cora.npz is that of github.com/shchur/gnn-benchmark.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE
from torch_geometric.utils import to_undirected

import ladle
from ladle.pyg import NeighborLoader, get_data, put_data

FANOUT = [10, 10]


def read_cora(path: Path) -> Data:
    """Read the two sparse matrices, and keep 60% of the papers for testing."""
    file = np.load(path)

    def entries(matrix: str) -> torch.Tensor:
        counts = np.diff(file[f"{matrix}_indptr"])
        rows = np.repeat(np.arange(len(counts)), counts)
        return torch.from_numpy(np.stack([rows, file[f"{matrix}_indices"]]))

    x = torch.zeros(*file["attr_shape"])
    x[*entries("attr")] = 1
    train = torch.from_numpy(np.random.default_rng(0).permutation(len(x)) < 0.4 * len(x))
    y = torch.from_numpy(file["labels"]).long()
    return Data(x, to_undirected(entries("adj")), y=y, train_mask=train, test_mask=~train)


def make_model(data: Any) -> tuple[torch.nn.Module, torch.optim.Optimizer]:
    model = GraphSAGE(data.num_features, 32, 2, int(data.y.max()) + 1, dropout=0.5)
    return model, torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)


def step(model: torch.nn.Module, optimizer: torch.optim.Optimizer, batch: Data) -> None:
    optimizer.zero_grad()
    out = model(batch.x, batch.edge_index)[: batch.batch_size]
    F.cross_entropy(out, batch.y[: batch.batch_size]).backward()
    optimizer.step()


def accuracy(model: torch.nn.Module, loader: Any) -> float:
    model.eval()
    with torch.no_grad():
        right = [(model(b.x, b.edge_index).argmax(1) == b.y)[: b.batch_size] for b in loader]
    return float(torch.cat(right).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("cora", type=Path)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)  # so that sums are made in one order
    torch.manual_seed(args.seed)

    with ladle.open(args.file) as db:
        data = get_data(db, "cora") if "cora" in db else put_data(db, "cora", read_cora(args.cora))
        loader = NeighborLoader(data, FANOUT, data.train_mask, batch_size=64, shuffle=True)
        model, optimizer = make_model(data)
        checkpoint = ladle.Checkpoint(db, model=model, optimizer=optimizer, loader=loader)
        if checkpoint.restore():
            print("resumed at epoch {epoch}, batch {batch}".format(**loader.state_dict()))
        while loader.epoch < args.epochs:
            for i, batch in enumerate(loader):
                step(model, optimizer, batch)
                if i % 5 == 4:
                    checkpoint.save()
            print(f"epoch {loader.epoch} is done", flush=True)
        checkpoint.save()
        test = NeighborLoader(data, FANOUT, data.test_mask, batch_size=512)
        print(f"test accuracy {accuracy(model, test):.4f}")


if __name__ == "__main__":
    main()
