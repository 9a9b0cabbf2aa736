"""Temporal link prediction on SNAP's CollegeMsg: will one student write to another now?

    python examples/links_collegemsg.py run.ladle CollegeMsg.txt

Each link's subgraph has only what was sent before it. The last 15% of the messages are the test.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch_geometric.data import Data
from torch_geometric.utils import scatter

import ladle
from ladle.pyg import LinkNeighborLoader, put_data

WIDTH = 32


class Model(torch.nn.Module):  # type: ignore[misc]
    """Describes each end by the ages of its latest messages, and notes those between the two."""

    def __init__(self) -> None:
        super().__init__()
        self.message = torch.nn.Sequential(torch.nn.Linear(3, WIDTH), torch.nn.ReLU())
        self.score = torch.nn.Sequential(
            torch.nn.Linear(2 * WIDTH, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, 1)
        )

    def forward(self, batch: Data) -> torch.Tensor:
        (neighbour, end), ends = batch.edge_index, batch.edge_label_index
        partner = torch.zeros_like(batch.n_id)
        partner[ends] = batch.n_id[ends.flip(0)]
        age = batch.edge_label_time[batch.batch[end]] - batch.edge_time
        traits = age.log1p() / 10 - 1, batch.n_id[neighbour] == partner[end], batch.received
        messages = self.message(torch.stack(traits, 1))
        nodes = scatter(messages, end, dim_size=batch.num_nodes) / 4
        return self.score(torch.cat([nodes[ends[0]], nodes[ends[1]]], 1)).squeeze(1)


def area_under_roc(scores: torch.Tensor, labels: torch.Tensor) -> float:
    true, false = scores[labels == 1], scores[labels == 0].sort().values
    below = torch.searchsorted(false, true) + torch.searchsorted(false, true, right=True)
    return float(below.double().mean() / 2 / len(false))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("messages", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    torch.manual_seed(0)

    rows = torch.from_numpy(np.loadtxt(args.messages, dtype=np.int64))
    links, times = rows[:, :2].T, rows[:, 2]
    both_ways = Data(
        edge_index=torch.cat([links, links.flip(0)], 1),
        edge_time=times.repeat(2),
        received=torch.arange(2 * len(times)) < len(times),
        num_nodes=int(links.max()) + 1,
    )
    with ladle.open(args.file) as db:
        data = put_data(db, "messages", both_ways)

        def loader(some: torch.Tensor) -> LinkNeighborLoader:
            return LinkNeighborLoader(
                data,
                [10],
                edge_label_index=links[:, some],
                edge_label_time=times[some] - 1,  # so that a link does not see itself
                time_attr="edge_time",
                temporal_strategy="last",
                neg_sampling="binary",
                batch_size=256,
                shuffle=True,
            )

        past = times <= times.double().quantile(0.85)
        train, model = loader(past), Model()
        optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
        for _ in range(args.epochs):
            for batch in train:
                optimizer.zero_grad()
                F.binary_cross_entropy_with_logits(model(batch), batch.edge_label).backward()
                optimizer.step()
        with torch.no_grad():
            scores, labels = zip(*((model(b), b.edge_label) for b in loader(~past)), strict=True)
        print(f"test AUC {area_under_roc(torch.cat(scores), torch.cat(labels)):.4f}")


if __name__ == "__main__":
    main()
