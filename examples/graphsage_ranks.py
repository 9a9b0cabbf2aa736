"""The GraphSAGE of graphsage_cora.py on several ranks, which share one file's service.

    torchrun --standalone --nproc-per-node 2 examples/graphsage_ranks.py run.ladle cora.npz

On several machines, run `ladle serve FILE --listen` on one, and give its URL in place of the file.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import ladle
from graphsage_cora import FANOUT, accuracy, make_model, read_cora, step
from ladle.pyg import NeighborLoader, put_data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a path or a URL")
    parser.add_argument("cora", type=Path)
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    torch.manual_seed(rank)

    with (ladle.connect if "://" in args.file else ladle.open)(args.file) as db:
        data = put_data(db, "cora", read_cora(args.cora))  # which only the first rank writes
        loader = NeighborLoader(
            data, FANOUT, data.train_mask, batch_size=32, shuffle=True, shard=True
        )
        model, optimizer = make_model(data)
        shared = DistributedDataParallel(model)
        for _ in range(args.epochs):
            papers = []
            for batch in loader:
                step(shared, optimizer, batch)
                papers.append(batch.input_id)
            db.dict("last-epoch")[f"rank {rank}"] = papers
        if rank == 0:
            db.put_tensors("model", model.state_dict())
            test = NeighborLoader(data, FANOUT, data.test_mask, batch_size=512)
            print(f"test accuracy {accuracy(model, test):.4f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
