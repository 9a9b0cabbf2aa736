"""Small random graphs that can be learned, so that these examples download nothing."""

from __future__ import annotations

import torch
import torch_geometric.transforms as transforms
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import to_undirected

CLASSES = 4


def _partners(kind: torch.Tensor, kinds: int, count: int, random: torch.Generator) -> torch.Tensor:
    """Draw one of so many nodes for each kind given. Node i has the kind i % kinds."""
    return torch.randint(count // kinds, kind.shape, generator=random) * kinds + kind


def forum(posts: int = 1000) -> Data:
    """Return posts that link to others of their topic, with noisy features."""
    random = torch.Generator().manual_seed(0)
    y = torch.arange(posts) % CLASSES
    src = torch.arange(posts).repeat(5)
    edge_index = to_undirected(torch.stack([src, _partners(y[src], CLASSES, posts, random)]))
    x = torch.eye(CLASSES, 16)[y] + torch.randn(posts, 16, generator=random)
    part = torch.randperm(posts, generator=random) % 5
    masks = {"train_mask": part < 3, "val_mask": part == 3, "test_mask": part == 4}
    return Data(x=x, y=y, edge_index=edge_index, **masks)


def shop(users: int = 200, items: int = 120) -> HeteroData:
    """Return users who buy items of the kind that they like."""
    random = torch.Generator().manual_seed(0)
    data = HeteroData(user={"num_nodes": users}, item={"num_nodes": items})
    buyers = torch.arange(users).repeat(12)
    bought = _partners(buyers % CLASSES, CLASSES, items, random)
    data["user", "buys", "item"].edge_index = torch.stack([buyers, bought])
    return transforms.ToUndirected()(data)
