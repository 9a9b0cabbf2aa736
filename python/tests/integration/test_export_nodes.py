"""What `export_nodes` writes, as pyarrow reads it."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import ladle


@pytest.fixture
def shop(db: ladle.Database, cli: Any) -> ladle.Graph:
    Path("buys.csv").write_text(
        "user,item,at\nann,tea,2024-01-01\nbo,jam,2024-01-02\n007,tea,2024-01-03\n"
    )
    cli("graph import run.ladle shop buys.csv --type user:buys:item --time at")
    return db.graph("shop")


def test_predictions_go_out_by_key(shop: ladle.Graph) -> None:
    seed_time = shop.sample({"item": ["tea", "jam"]}, [1], time=["2024-02-01", "2024-03-01"])
    columns = {
        "score": torch.tensor([0.25, 0.5], requires_grad=True) * 2,
        "embedding": torch.tensor([[1, 2], [3, 4.5]], dtype=torch.bfloat16).T,
        "top": torch.tensor([[1, 0], [0, -1]]),
        "best": np.array([-1, 1], np.int32),
    }
    shop.export_nodes(
        "out.parquet",
        columns,
        type="user",
        nodes=torch.tensor([2, 0]),
        time=seed_time.seed_time,
        keys_of={"top": "item", "best": "item"},
    )
    table = pq.read_table("out.parquet")
    assert table.column_names == ["key", "time", *columns]
    assert table.schema.field("time").type == pa.timestamp("ns")
    assert table.schema.field("embedding").type.value_type == pa.float32()
    assert (table["time"].to_numpy() == np.array(["2024-02-01", "2024-03-01"], "M8[ns]")).all()
    assert table.drop(["time"]).to_pydict() == {
        "key": ["007", "ann"],
        "score": [0.5, 1.0],
        "embedding": [[1, 3], [2, 4.5]],
        "top": [["jam", "tea"], ["tea", None]],
        "best": [None, "jam"],
    }


def test_no_nodes_give_an_empty_table(shop: ladle.Graph) -> None:
    for choice in ({"nodes": []}, {"keys": []}):
        shop.export_nodes("out.parquet", {"x": np.zeros((0, 3))}, type="user", time=[], **choice)
        table = pq.read_table("out.parquet")
        assert (table.num_rows, table.column_names) == (0, ["key", "time", "x"])


def test_large_arrays_stream_in_row_groups(db: ladle.Database, cli: Any) -> None:
    count, rng = 1_100_000, np.random.default_rng(1)
    graph = db.create_graph("g", np.array([[0], [1]]), num_nodes=count)
    stored = rng.integers(0, 100, count).astype(np.uint8)
    db.create_tensor("label", stored)
    nodes, x = rng.permutation(count), rng.random((count, 6), np.float32)
    top = rng.integers(-1, 3, (count, 2))
    graph.export_nodes(
        "a.parquet", {"x": x, "top": top}, nodes=nodes, tensors="label", keys_of={"top": "node"}
    )
    assert pq.ParquetFile("a.parquet").num_row_groups > 1
    table = pq.read_table("a.parquet")
    assert np.array_equal(table["key"], nodes)
    assert np.array_equal(table["label"], stored[nodes])
    assert np.array_equal(table["x"].combine_chunks().flatten(), x.ravel())
    assert np.array_equal(table["top"].combine_chunks().flatten().fill_null(-1), top.ravel())
    assert table["top"].combine_chunks().flatten().null_count == (top == -1).sum()

    np.savez_compressed("some.npz", x=x[:200_000], top=top[:200_000])
    np.save("nodes.npy", nodes[:200_000])
    cli(
        "graph export-nodes run.ladle g b.parquet --arrays some.npz --nodes-file nodes.npy"
        " --tensors label --keys-of top=node"
    )
    assert pq.read_table("b.parquet").equals(table.slice(0, 200_000))


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"x": [1, 2]}, {}, r'"x" has the shape \[2\], but it needs a row for each of 3 nodes'),
        ({"x": 1.5}, {}, "needs a row for each"),
        ({"key": [1, 2, 3]}, {}, 'two columns would have the name "key"'),
        ({}, {"time": ["2024-01-01"] * 2}, "2 times for 3 nodes"),
        ({}, {"nodes": ["ann"]}, "keys="),
        ({}, {"nodes": [True, False]}, "mask"),
        ({}, {"nodes": [3]}, 'no "user" node 3'),
        ({}, {"nodes": [0], "keys": ["ann"]}, "not both"),
        ({}, {"type": None}, "type="),
        ({}, {"keys_of": {"x": "item"}}, "keys_of= names"),
        ({"x": [0.5, 1, 1]}, {"keys_of": {"x": "item"}}, "integers"),
        ({"x": [0, 1, 2]}, {"keys_of": {"x": "item"}}, 'column "x".*no "item" node 2'),
        ({}, {"format": "npy"}, "one of parquet"),
    ],
)
def test_a_refusal_leaves_the_old_file(
    shop: ladle.Graph, columns: Any, options: Any, message: str
) -> None:
    Path("out.parquet").write_text("old")
    with pytest.raises(ladle.Error, match=message):
        shop.export_nodes("out.parquet", columns, **{"type": "user", **options})
    assert Path("out.parquet").read_text() == "old"
