"""Train on two processes with Lightning, as PyG's Lightning examples do."""

from __future__ import annotations

from typing import Any

import pytorch_lightning as pl
import torch
from torch.nn.functional import cross_entropy
from torch_geometric.nn import GraphSAGE
from toy_graphs import CLASSES, forum

import ladle
from ladle.pyg import LightningNodeData, put_data


class Classifier(pl.LightningModule):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.sage = GraphSAGE(features, 32, 2, CLASSES)

    def forward(self, batch: Any) -> tuple[torch.Tensor, torch.Tensor]:
        return self.sage(batch.x, batch.edge_index)[: batch.batch_size], batch.y[: batch.batch_size]

    def training_step(self, batch: Any) -> torch.Tensor:
        return cross_entropy(*self(batch))

    def validation_step(self, batch: Any) -> None:
        scores, y = self(batch)
        self.log(
            "score", (scores.argmax(-1) == y).float().mean(), batch_size=len(y), sync_dist=True
        )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.02)


pl.seed_everything(0)
data = put_data(ladle.open("run.ladle"), "forum", forum())
module = LightningNodeData(data, loader="neighbor", num_neighbors=[10, 5], batch_size=32)
trainer = pl.Trainer(
    accelerator="cpu",
    devices=2,
    strategy="ddp",
    max_epochs=3,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
)
trainer.fit(Classifier(data.num_features), module)
if trainer.is_global_zero:
    print(f"score {trainer.callback_metrics['score']:.3f}")
