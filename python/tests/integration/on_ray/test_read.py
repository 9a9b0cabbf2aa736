import gc
import os
import time

import numpy as np
import pandas as pd
import pytest
import ray
import torch

import ladle
from ladle.ray import read_documents, read_edges, read_replay, read_tensor, read_windows

ROWS = np.arange(6000, dtype=np.float32).reshape(1000, 2, 3)
FEW = {"override_num_blocks": 3}


def whole(dataset):
    (batch,) = dataset.iter_batches(batch_size=1 << 30)
    return batch


def test_a_tensor_comes_in_order_from_both_nodes(served):
    x = served.create_tensor("x", ROWS)
    for node in "near", "far":
        dataset = read_tensor(x, resources={node: 1}, **FEW)
        assert dataset.count() == 1000
        batch = whole(dataset)
        assert batch["value"].dtype == np.float32
        assert (batch["value"] == ROWS).all() and batch["id"].tolist() == [*range(1000)]
    assert len(read_tensor(x, **FEW).limit(5).take_all()) == 5


def test_a_path_is_read_on_the_drivers_node_even_once_closed(tmp_path):
    with ladle.open(tmp_path / "closed.ladle") as db:
        dataset = read_tensor(db.create_tensor("x", ROWS).as_torch(), override_num_blocks=12)
    assert (whole(dataset)["value"] == ROWS).all()


def test_blocks_are_bounded(db, monkeypatch):
    monkeypatch.setattr(ray.data.DataContext.get_current(), "target_max_block_size", 1 << 16)
    dataset = read_tensor(db.create_tensor("x", np.ones((4000, 32))), override_num_blocks=2)
    sizes = [batch["value"].nbytes for batch in dataset.iter_batches(batch_size=None)]
    assert sum(sizes) == 4000 * 32 * 8 and max(sizes) <= 1 << 17


def test_keys_dtypes_and_groups(db):
    words = db.merge_tensor("words", [(["b", "007", "é"], ROWS[:3])], dtype="bfloat16")
    batch = whole(read_tensor(words, **FEW))
    assert (batch["id"].tolist(), batch["row"].tolist()) == (["007", "b", "é"], [0, 1, 2])
    assert (batch["value"] == ROWS[[1, 0, 2]]).all()
    sparse = db.merge_tensor("sparse", [([90, 5], [True, False])], sparse=True)
    assert read_tensor(sparse).take_all() == [
        {"id": 5, "row": 0, "value": False},
        {"id": 90, "row": 1, "value": True},
    ]
    mask = torch.eye(9, dtype=torch.bool)
    group = db.put_tensors("model", {"w": torch.ones(2), "mask": mask})
    assert (whole(read_tensor(group["mask"], **FEW))["value"] == mask.numpy()).all()
    assert read_tensor(db.create_tensor("none", ROWS[:0])).take_all() == []


def test_a_retried_read_has_its_version_after_writes_expiry_and_gc(served, tmp_path):
    x = served.create_tensor("x", ROWS)
    buffer = served.create_replay("buffer", 1000, {"obs": ("float32", (2, 3))}, buffered=True)
    buffer.add(obs=ROWS)
    datasets = {"value": read_tensor(x, **FEW), "obs": read_replay(buffer, **FEW)}
    x[:] = -1
    for _ in range(10):
        buffer.add(obs=-ROWS)
        buffer.flush()
    served.remove("x")
    served._write("expire", names=["x", "buffer"])
    served.gc(keep_last=1)
    served.compact()

    def die_once(batch):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return batch

    for column, dataset in datasets.items():
        assert (whole(dataset.map_batches(die_once))[column] == ROWS).all()
    assert (tmp_path / "died").exists()


def test_a_dataset_keeps_its_version_for_as_long_as_it_lives(db):
    x = db.create_tensor("x", ROWS)
    x[:] = 0
    with db.at(1) as then:
        dataset = read_tensor(then["x"], **FEW)
    db.gc(keep_last=1)
    assert (whole(dataset)["value"] == ROWS).all()
    del dataset
    deadline = time.monotonic() + 30
    while len(db.log()) > 1:
        assert time.monotonic() < deadline, "the version is still kept"
        gc.collect()
        db.gc(keep_last=1)


def test_edges_have_their_ids_after_changes(served):
    edges = np.random.default_rng(0).integers(0, [[50], [3]], (2, 500))
    graph = served.create_graph("g", edges, time=np.arange(500), weight=np.arange(500) / 2)
    graph.append([[1], [49]], time=[500], weight=[250])
    graph.delete_edges(edge_ids=[3, 4])
    dataset, index, ids = (
        read_edges(graph, override_num_blocks=7),
        graph.edge_index(),
        graph.edge_ids(),
    )
    graph.delete_edges(edge_ids=[9])
    frame = pd.DataFrame(whole(dataset)).sort_values("edge_id")
    assert [*frame] == ["src", "dst", "edge_id", "time", "weight"]
    assert (index == frame[["src", "dst"]].to_numpy().T).all()
    assert (ids == frame[["edge_id", "time"]].to_numpy().T).all() and (
        frame.weight == ids / 2
    ).all()


def test_edges_have_keys_and_dates(db):
    days = pd.to_datetime(["2024-01-31", "2024-02-01"])
    orders = pd.DataFrame({"user": ["ann", "bo"], "item": [1, 0], "at": days})
    graph = db.create_graph("shop", orders, type="user:buys:item", time="at", reverse="sold")
    assert read_edges(graph, ("user", "buys", "item"), **FEW).take_all() == [
        {"src": "bo", "dst": 0, "edge_id": 1, "time": days[1]},
        {"src": "ann", "dst": 1, "edge_id": 0, "time": days[0]},
    ]
    assert whole(read_edges(graph, "item:sold:user", indexes=True))["dst"].tolist() == [0, 1]
    with pytest.raises(ladle.Error, match="user:buys:item"):
        read_edges(graph, "user:likes:item")


def test_documents_and_windows(served, root):
    records = [
        {"id": f"d{i}", "text": "Ann met Bo. " * (1 + i % 7), "spans": [[0, 3, "PER"]] * (i % 2)}
        for i in range(60)
    ]
    text = served.create_text(
        "t", records, root / "examples/tokenizer.json", max_length=16, overlap=2
    )
    text.delete("d5")
    for part in text, text.split(0.3)[1]:
        rows = read_documents(part, **FEW).take_all()
        assert [row.pop("document") for row in rows] == [*range(len(rows))]
        assert [{k: v for k, v in row.items() if v is not None} for row in rows] == [
            *part.documents()
        ]
        windows = read_windows(part, **FEW).take_all()
        assert len(windows) == len(part) > len(rows)
        for i, window in enumerate(windows):
            assert window == {name: row.tolist() for name, row in part[i].items()}


def test_replay_rows_are_oldest_first(db):
    buffer = db.create_replay("buffer", 100, {"obs": ("float32", (2, 3)), "act": "int8"})
    for first in 0, 75:
        buffer.add(obs=ROWS[first : first + 75], act=[1] * 75, priority=np.arange(75) + 1)
    buffer.delete([60])
    batch, want = whole(read_replay(buffer, fields="obs", **FEW)), buffer.get()
    assert [*batch] == ["obs", "ids", "priority"] and len(want.ids) == 99
    assert (batch["ids"] == want.ids).all() and (batch["priority"] == want.priority).all()
    assert (batch["obs"] == ROWS[want.ids]).all()


def test_rollouts_keep_their_lengths(db):
    fields = {"tokens": ("int32", (None,)), "answer": "str", "reward": "float32"}
    buffer = db.create_replay("rollouts", 10, fields, later="reward")
    buffer.add(tokens=[[1, 2, 3], []], answer=["é", ""])
    buffer.update([1], reward=[0.5])
    rows = read_replay(buffer).take_all()
    assert [(row["tokens"], row["answer"], row["reward.filled"]) for row in rows] == [
        ([1, 2, 3], "é", False),
        ([], "", True),
    ]
    assert rows[1]["reward"] == 0.5


def test_what_cannot_be_read_is_refused_at_once(db):
    x = db.create_tensor("x", ROWS)
    with pytest.raises(TypeError, match=r"ladle\.Graph"):
        read_edges(x)
    with pytest.raises(TypeError, match="'at'"):
        read_tensor(x, at=1)
    with pytest.raises(ladle.InvalidError, match="no rows"):
        read_tensor(db.create_tensor("one", 1.5))
    with pytest.raises(ladle.NotFoundError, match="'b'"):
        read_replay(db.create_replay("buffer", 5, {"a": "int8"}), fields=["b"])
    with db.transaction() as tx, pytest.raises(ladle.InvalidError, match="transaction"):
        read_tensor(tx["x"])
