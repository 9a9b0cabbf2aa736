"""Kumo Engine's diskgraph as a worker. It runs in the environment of the other peers."""

from __future__ import annotations

import json
import os
import time
from typing import Any

import numpy as np
import pyarrow as pa

from shop import FLOATS, ROWS, Integers, ids_of
from shop_batches import LAST, THREADS, time_batches
from workers import serve

# The library links the AWS SDK for tables in S3. This keeps it from asking a metadata address.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

import diskgraph  # type: ignore[import-not-found]

HOPS = [
    ("events_user_to_users_id_reverse", LAST),
    ("events_item_to_items_id", 1),
    ("events_item_to_items_id_reverse", LAST),
]
NEWEST = {"mode": "temporal_most_recent", "absent_key_policy": "uniform_fallback"}
PLAN = json.dumps({"layers": [{"fanouts": {name: {"fanout": k, **NEWEST}}} for name, k in HOPS]})

Messages = list[dict[str, Any]]


def ingest(tables: str, index: str, statistics: bool) -> float:
    """Index a folder of the shop's tables, and return the seconds that it took."""
    config = diskgraph.DiskgraphConfigConverter(
        {"name": "shop", "tables": [_definition(table) for table in ROWS]},
        tables,
        dict.fromkeys(ROWS, "1"),
        source_paths={table: f"{tables}/{table}.parquet" for table in ROWS},
    ).convert()
    start = time.perf_counter()
    diskgraph.ingest(json.dumps(config), index, col_stats=statistics)
    return time.perf_counter() - start


def _definition(table: str) -> dict[str, Any]:
    key = {"dtype": "int", "stype": "ID"}
    definition: dict[str, Any] = {
        "table_name": table,
        "data_source": table,
        "source_name": table,
        "pkey": {"name": "id", **key},
        "cols": [{"name": name, "dtype": "float32", "stype": "numerical"} for name in FLOATS],
        "fkeys": [],
    }
    if table == "events":
        definition["time_col"] = {"name": "at", "dtype": "date", "stype": "timestamp"}
        definition["fkeys"] = [
            {"name": name, "dst_table": target, "dst_key": "id", **key}
            for name, target in (("user", "users"), ("item", "items"))
        ]
    return definition


class Sampler:
    engine: Any
    user_nodes: Integers  # This has the node of each row of the users.

    def load(self, index: str, users: int) -> None:
        """Open an index. Its nodes need not be in the order of the rows, so find each user's."""
        self.engine = diskgraph.SamplerEngine(index, num_threads=THREADS)
        request = {"node_type": "users", "node_ids": list(range(users)), "feature_names": ["id"]}
        messages = self.engine.fetch_features([request])
        ids = np.concatenate([m["batch"]["id"] for m in messages if m["type"] == "feature"])
        order = np.argsort(ids)
        self.user_nodes = order[np.searchsorted(ids[order], ids_of(np.arange(users)))]

    def draw(self, users: Integers, seconds: Integers) -> Messages:
        """Return a sample with its features, which stay in the Arrow columns that they come in."""
        messages = self.engine.sample(
            {"users": self.user_nodes[users]},
            PLAN,
            fused=True,
            seed_timestamps={"users": seconds},
            seed_timestamp_unit=diskgraph.TimeUnit.Seconds,
        )
        return list(messages)

    def time_samples(self, seeds: str, piece: int) -> dict[str, float]:
        return time_batches(self.draw, _count, seeds, piece)

    def save_sample(self, seeds: str, path: str) -> None:
        """Draw a file's first batch, and save the seed, id and floats of each node in a .npz."""
        messages = self.draw(*np.load(seeds)[0])
        arrays: dict[str, Any] = {}
        for number, table in enumerate(json.loads(self.engine.get_type_mapping())["node_types"]):
            own = [message for message in messages if message.get("type_id") == number]
            nodes, rows = (
                pa.Table.from_batches(m["batch"] for m in own if m["type"] == kind)
                for kind in ("node", "feature")
            )
            arrays[f"{table} seed"] = nodes["id_a"].to_numpy()
            arrays[f"{table} id"] = rows["id"].to_numpy()
            arrays[f"{table} floats"] = np.stack([rows[name].to_numpy() for name in FLOATS], 1)
        np.savez(path, **arrays)


def _count(messages: Messages) -> tuple[int, int]:
    nodes, edges = (
        sum(len(m["batch"]) for m in messages if m["type"] == kind) for kind in ("node", "edge")
    )
    return nodes, edges


if __name__ == "__main__":
    sampler = Sampler()
    serve(os.getpid, ingest, sampler.load, sampler.time_samples, sampler.save_sample)
