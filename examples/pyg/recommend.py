"""Predict what users buy from ids alone, as PyG's bipartite_sage_unsup example does."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric import seed_everything
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.transforms import RandomLinkSplit
from toy_graphs import shop

import ladle
from ladle.pyg import LinkNeighborLoader, put_data

BUYS, BOUGHT = ("user", "buys", "item"), ("item", "rev_buys", "user")

seed_everything(0)
split = RandomLinkSplit(
    0, 0.2, add_negative_train_samples=False, edge_types=BUYS, rev_edge_types=BOUGHT
)
data, _, held_out = split(shop())
data = put_data(ladle.open("run.ladle"), "shop", data)
for kind in data.node_types:
    data[kind].x = torch.arange(data[kind].num_nodes)
    del data[kind].num_nodes

train = LinkNeighborLoader(
    data, [8, 4], edge_label_index=BUYS, neg_sampling="binary", batch_size=128, shuffle=True
)
test = LinkNeighborLoader(
    data,
    [8, 4],
    edge_label_index=(BUYS, held_out[BUYS].edge_label_index),
    edge_label=held_out[BUYS].edge_label,
    batch_size=256,
)

tables = torch.nn.ModuleDict(
    {kind: torch.nn.Embedding(data[kind].num_nodes, 16) for kind in data.node_types}
)
encoder = to_hetero(GraphSAGE(16, 16, 2), data.metadata())
optimizer = torch.optim.Adam([*tables.parameters(), *encoder.parameters()], lr=0.02)


def predict(batch: Any) -> torch.Tensor:
    z = encoder({kind: tables[kind](x) for kind, x in batch.x_dict.items()}, batch.edge_index_dict)
    users, items = batch[BUYS].edge_label_index
    return (z["user"][users] * z["item"][items]).sum(-1)


for _ in range(4):
    for batch in train:
        optimizer.zero_grad()
        binary_cross_entropy_with_logits(predict(batch), batch[BUYS].edge_label).backward()
        optimizer.step()

right = torch.cat([(predict(batch) > 0) == batch[BUYS].edge_label for batch in test])
print(f"score {right.float().mean():.3f}")
