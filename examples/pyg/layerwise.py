"""Train on sampled neighbourhoods, then infer layer by layer, as PyG's reddit example does."""

from __future__ import annotations

import copy

import torch
from torch.nn.functional import cross_entropy
from torch_geometric.nn import SAGEConv
from toy_graphs import CLASSES, forum

import ladle
from ladle.pyg import NeighborLoader, put_data

torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
data = put_data(ladle.open("run.ladle"), "forum", forum())
data = data.to(device, "x", "y")

train = NeighborLoader(
    data, [10, 5], input_nodes=data.train_mask, batch_size=64, shuffle=True, num_workers=2
)
# Inference brings its own features, so this loader gathers none.
every = NeighborLoader(copy.copy(data), [-1], input_nodes=None, batch_size=256)
del every.data.x, every.data.y
every.data.num_nodes = data.num_nodes
every.data.n_id = torch.arange(data.num_nodes)

layers = torch.nn.ModuleList([SAGEConv(data.num_features, 32), SAGEConv(32, CLASSES)]).to(device)
optimizer = torch.optim.Adam(layers.parameters(), lr=0.02)

for _ in range(3):
    for batch in train:
        edge_index = batch.edge_index.to(device)
        scores = layers[1](layers[0](batch.x, edge_index).relu(), edge_index)
        optimizer.zero_grad()
        cross_entropy(scores[: batch.batch_size], batch.y[: batch.batch_size]).backward()
        optimizer.step()

with torch.no_grad():
    hidden = data.x
    for layer in layers:
        parts = [
            layer(hidden[batch.n_id.to(device)], batch.edge_index.to(device))[: batch.batch_size]
            for batch in every
        ]
        hidden = torch.cat(parts).relu() if layer is layers[0] else torch.cat(parts)
right = hidden.argmax(-1) == data.y
print(f"score {right[data.test_mask.to(device)].float().mean():.3f}")
