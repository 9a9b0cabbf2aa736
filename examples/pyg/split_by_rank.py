"""Split the seeds among processes by hand, as PyG's distributed_sampling example does."""

from __future__ import annotations

import tempfile

import torch
import torch.distributed as dist
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel
from torch_geometric.nn import GraphSAGE
from toy_graphs import CLASSES, forum

import ladle
from ladle.pyg import NeighborLoader, put_data

RANKS = 2


def run(rank: int, meeting_place: str) -> None:
    dist.init_process_group("gloo", meeting_place, rank=rank, world_size=RANKS)
    data = put_data(ladle.open("run.ladle"), "forum", forum())
    own = data.train_mask.nonzero().view(-1).chunk(RANKS)[rank]
    train = NeighborLoader(data, [10, 5], own, batch_size=30, shuffle=True, drop_last=True)

    torch.manual_seed(1)
    model = GraphSAGE(data.num_features, 32, 2, CLASSES)
    shared = DistributedDataParallel(model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(3):
        for batch in train:
            scores = shared(batch.x, batch.edge_index)[: batch.batch_size]
            optimizer.zero_grad()
            cross_entropy(scores, batch.y[: batch.batch_size]).backward()
            optimizer.step()

    if rank == 0:
        right = 0
        for batch in NeighborLoader(data, [10, 5], data.test_mask, batch_size=64):
            guesses = model(batch.x, batch.edge_index).argmax(-1)
            right += int((guesses == batch.y)[: batch.batch_size].sum())
        print(f"score {right / int(data.test_mask.sum()):.3f}")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(run, (f"file://{folder}/ranks",), RANKS)
