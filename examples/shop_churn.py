"""Churn in a small shop: from tables to a temporal graph, with a model made of RelBench's modules.

    python examples/shop_churn.py run.ladle churn.parquet

It makes up the shop's tables, learns who will order nothing in the next 30 days, and writes the
predictions by customer. It then appends a day, and makes a batch from before that day again.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from relbench.metrics import roc_auc
from relbench.modeling.nn import HeteroEncoder, HeteroGraphSAGE, HeteroTemporalEncoder

import ladle
from ladle.pyg import NeighborLoader, get_data

WIDTH = 32
START, DAY = pd.Timestamp("2024-01-01"), pd.Timedelta(days=1)
TRAIN_DAYS, TEST_DAY, LAST_DAY = (90, 120, 150), 180, 210
SCHEMA = {
    "customers": {"key": "id"},
    "products": {"key": "id"},
    "orders": {
        "key": "id",
        "time": "at",
        "references": {"customer": "customers", "product": "products"},
    },
}


def make_shop(customers: int = 800, products: int = 40) -> dict[str, pd.DataFrame]:
    """Each customer orders about once a week, until a day that no table tells."""
    rng, count = np.random.default_rng(0), 30 * customers
    buyer, day = rng.integers(customers, size=count), np.sort(rng.uniform(0, LAST_DAY + 1, count))
    stays = day < rng.exponential(250, customers)[buyer]
    orders = {
        "id": np.arange(count),
        "customer": [f"c{i}" for i in buyer],
        "product": [f"p{i}" for i in rng.integers(products, size=count)],
        "at": (START + pd.to_timedelta(day, "D")).floor("s"),
        "quantity": rng.gamma(2, 1, count).round(1),
    }
    people = {"id": [f"c{i}" for i in range(customers)], "region": rng.choice([*"NESW"], customers)}
    goods = {"id": [f"p{i}" for i in range(products)], "price": rng.uniform(1, 50, products)}
    return {
        "customers": pd.DataFrame(people),
        "products": pd.DataFrame(goods),
        "orders": pd.DataFrame(orders)[stays],
    }


def churn(orders: pd.DataFrame, day: int) -> pd.DataFrame:
    """Say for each customer of the 60 days before a day whether the next 30 have no order."""
    now = START + day * DAY
    recent = orders["customer"][orders["at"].between(now - 60 * DAY, now)].unique()
    later = orders["customer"][orders["at"].between(now, now + 30 * DAY, "right")]
    return pd.DataFrame({"customer": recent, "at": now, "churn": ~pd.Index(recent).isin(later)})


class Model(torch.nn.Module):
    def __init__(self, data: Any) -> None:
        super().__init__()
        self.encoder = HeteroEncoder(
            WIDTH,
            {table: data[table].tf.col_names_dict for table in data.node_types},
            data.col_stats,
            torch_frame_model_kwargs={"channels": WIDTH, "num_layers": 1},
        )
        timed = [table for table in data.node_types if "time" in data[table]]
        self.ages = HeteroTemporalEncoder(timed, WIDTH)
        self.gnn = HeteroGraphSAGE(data.node_types, data.edge_types, WIDTH)
        self.head = torch.nn.Linear(WIDTH, 1)

    def forward(self, batch: Any) -> torch.Tensor:
        seed_time, x = batch["customers"].seed_time, self.encoder(batch.tf_dict)
        for table, age in self.ages(seed_time, batch.time_dict, batch.batch_dict).items():
            x[table] = x[table] + age
        x = self.gnn(x, batch.edge_index_dict)
        return self.head(x["customers"][: len(seed_time)]).squeeze(1)


def loader_of(data: Any, task: pd.DataFrame, shuffle: bool) -> NeighborLoader:
    return NeighborLoader(
        data,
        [4, 4],
        input_nodes=("customers", task),
        time_attr="time",
        temporal_strategy="last",
        batch_size=128,
        shuffle=shuffle,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("predictions", type=Path)
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()
    torch.manual_seed(0)

    shop = make_shop()
    orders, is_new = shop["orders"], shop["orders"]["at"] >= START + LAST_DAY * DAY
    with ladle.open(args.file) as db:
        graph = db.import_tables("shop", shop | {"orders": orders[~is_new]}, SCHEMA, overwrite=True)
        data = get_data(db, "shop", before=START + TEST_DAY * DAY)

        train = loader_of(data, pd.concat([churn(orders, day) for day in TRAIN_DAYS]), True)
        model = Model(data)
        optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
        for _ in range(args.epochs):
            for batch in train:
                optimizer.zero_grad()
                labels = batch["customers"].y.float()
                F.binary_cross_entropy_with_logits(model(batch), labels).backward()
                optimizer.step()

        model.eval()
        test = churn(orders, TEST_DAY)
        with torch.no_grad():
            risk = torch.cat([model(batch).sigmoid() for batch in loader_of(data, test, False)])
        graph.export_nodes(
            args.predictions,
            {"risk": risk},
            type="customers",
            keys=test["customer"],
            time=test["at"],
        )

        # A loader follows the new day, and can still make any batch of an earlier version.
        today = loader_of(data, test.assign(at=START + (LAST_DAY + 1) * DAY), False)
        first = today.load(0, 0)
        db.import_tables("shop", {"orders": orders[is_new]}, append=True, message="one more day")
        now, again = today.load(0, 0), today.load(0, 0, at=first.version)
        added = pd.DataFrame(graph.rows(now)["orders"]).query("_added > @first.version")
        print(f"the new day has put {len(added)} orders into the first batch")
        print(f"the batch from before it is the same: {again.tf_dict == first.tf_dict}")
        print(f"test AUC {roc_auc(test['churn'].to_numpy(), risk.numpy()):.4f}")


if __name__ == "__main__":
    main()
