"""Data that has TensorFrames of PyTorch Frame, stored with put_data."""

import copy
import pickle
import subprocess
import sys

import pytest
import torch
from torch_frame import TensorFrame, stype
from torch_frame.data import MultiEmbeddingTensor, MultiNestedTensor, StatType
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import NodeLoader

import ladle
from ladle.pyg import (
    FeatureStore,
    GraphStore,
    NeighborLoader,
    NeighborSampler,
    append_data,
    get_data,
    put_data,
)
from ladle.pyg._reading import Reading

BUYS = "user", "buys", "item"


def ragged(rows, columns, dtype=torch.long):
    cells = [[torch.randint(4, (int(n),)).to(dtype) for n in row] for row in sizes(rows, columns)]
    return MultiNestedTensor.from_tensor_mat(cells)


def sizes(rows, columns):
    return torch.randint(4, (rows, columns))


def vectors(rows, *dims):
    return MultiEmbeddingTensor.from_tensor_list([torch.randn(rows, dim) for dim in dims])


def frame(rows):
    """Has every stype, and a target."""
    features = {
        stype.numerical: torch.randn(rows, 2).masked_fill(sizes(rows, 2) == 0, torch.nan),
        stype.categorical: sizes(rows, 2) - 1,
        stype.multicategorical: ragged(rows, 2),
        stype.sequence_numerical: ragged(rows, 2, torch.float32),
        stype.timestamp: torch.randint(7, (rows, 2, 7)),
        stype.embedding: vectors(rows, 3, 5),
        stype.text_embedded: vectors(rows, 2, 2),
        stype.image_embedded: vectors(rows, 4, 1),
        stype.text_tokenized: {"input_ids": ragged(rows, 2), "mask": ragged(rows, 2, torch.bool)},
    }
    assert features.keys() == set(stype)
    names = {kind: [f"{kind}_b", f"{kind}_a"] for kind in features}
    return TensorFrame(features, names, y=torch.randn(rows))


def shop(users=30, items=20, edges=90):
    torch.manual_seed(users)
    data = HeteroData()
    data["user"].tf, data["item"].tf = frame(users), frame(items)
    data[BUYS].edge_index = torch.stack([torch.randint(n, (edges,)) for n in (users, items)])
    data[BUYS].tf = frame(edges)
    return data


STATS = {
    "user": {
        "numerical_a": {StatType.MEAN: 0.5, StatType.QUANTILES: [0.0, 1.0, 2.0, 3.0, 4.0]},
        "categorical_a": {StatType.COUNT: (["x", 7, True], [9, 3, 1])},
    },
    BUYS: {"embedding_a": {StatType.EMB_DIM: 5}},
}


def test_every_stype_comes_back_whole_and_in_batches(db):
    data = shop()
    put_data(db, "g", data)
    stored = get_data(db, "g")
    batches = list(NeighborLoader(stored, [3], input_nodes="item", batch_size=7))
    assert len(batches) == 3
    for batch in batches:
        assert batch.tf_dict.keys() == {"user", "item", BUYS}
        assert "num_nodes" not in batch["user"]
        for kind, rows in ("user", "n_id"), ("item", "n_id"), (BUYS, "e_id"):
            assert type(batch[kind].tf) is TensorFrame
            assert batch[kind].tf == data[kind].tf[batch[kind][rows]]
    for kind in "user", "item", BUYS:
        assert stored[kind].tf == data[kind].tf
        assert stored.to_data()[kind].tf == data[kind].tf
    assert stored["user"].num_features == 18


def test_a_type_that_a_batch_does_not_reach_has_an_empty_frame(db):
    stored = put_data(db, "g", shop())
    batch = next(iter(NeighborLoader(stored, [3], input_nodes="user")))
    assert (len(batch["item"].tf), batch["item"].tf.num_cols) == (0, 18)


def test_names_sizes_and_batches_read_no_whole_table(db, monkeypatch):
    data, read = shop(), Reading.frame
    stored = put_data(db, "g", data)

    def some_rows(self, attribute, places):
        assert places is not None
        return read(self, attribute, places)

    monkeypatch.setattr(Reading, "frame", some_rows)
    tf = stored["user"].tf
    assert tf.col_names_dict == data["user"].tf.col_names_dict
    assert (len(tf), tf.stypes, tf.device.type) == (30, list(stype), "cpu")
    assert "[30, 18]" in repr(stored)
    for index in 3, [-1, 4], slice(2, 9, 3), torch.arange(30) < 4:
        assert tf[index] == data["user"].tf[index]
    with pytest.raises(IndexError):
        tf[30]
    assert len(next(iter(NeighborLoader(stored, [2], input_nodes="item")))["item"].tf) == 1


def test_statistics_are_kept_and_the_same_data_is_not_stored_again(db):
    oldest = torch.tensor([2020, 0, 0, 2, 0, 0, 0])
    put_data(db, "g", shop(), col_stats=STATS | {"item": {"at": {StatType.OLDEST_TIME: oldest}}})
    stats = get_data(db, "g").col_stats
    assert stats["item"]["at"][StatType.OLDEST_TIME].equal(oldest)
    assert {kind: stats[kind] for kind in STATS} == STATS

    stored, version = put_data(db, "g", shop(), col_stats=STATS), db.version
    put_data(db, "g", shop(), col_stats=STATS)
    assert db.version == version
    assert put_data(db, "copy", stored).col_stats == STATS
    with pytest.raises(ladle.InvalidError, match="give others to put_data"):
        stored.col_stats = {}
    assert not hasattr(put_data(db, "g", shop()), "col_stats")
    with pytest.raises(ladle.InvalidError, match="must have the form"):
        put_data(db, "g", shop(), col_stats=STATS["user"])


def test_appended_rows_follow_the_old_ones(db):
    data, more = shop(), shop(4, 3, 5)
    stored = put_data(db, "g", data, col_stats=STATS)
    earlier = stored["user"].tf
    append_data(db, "g", more)
    db.graph("g").delete_edges(edge_ids=[0], type=BUYS)
    assert stored["user"].tf[30:] == more["user"].tf
    assert stored["user"].tf[:30] == earlier == data["user"].tf
    assert stored[BUYS].tf[89:] == more[BUYS].tf
    batch = next(iter(NeighborLoader(stored, [-1], input_nodes="item", batch_size=23)))
    assert batch[BUYS].tf == stored.to_data()[BUYS].tf[batch[BUYS].e_id]


def test_rows_that_do_not_fit_are_refused(db):
    put_data(db, "g", shop(), col_stats=STATS)
    version = db.version

    def refused(tf, message):
        with pytest.raises(ladle.InvalidError, match=message):
            append_data(db, "g", HeteroData(user={"tf": tf}))

    tf = frame(2)
    tf.col_names_dict[stype.numerical].reverse()
    refused(tf, "has the columns")
    tf = frame(2)
    tf.feat_dict[stype.embedding] = vectors(2, 5, 3)
    refused(tf, r"embedding \[3, 5\].*embedding \[5, 3\]")
    tf = frame(2)
    tf.feat_dict[stype.categorical][0, 1] = 3
    refused(tf, "the code 3 in the column 'categorical_a', for which col_stats has 3")
    refused(torch.ones(2, 3), "must be a TensorFrame")
    assert db.version == version


@pytest.mark.parametrize("change", ["in place", "numpy", "replaced", "target"])
def test_a_change_in_memory_shows_in_batches(db, change):
    stored = put_data(db, "g", shop())
    tf = stored["item"].tf
    if change == "in place":
        tf.feat_dict[stype.numerical].fill_(7)
    elif change == "numpy":
        tf.feat_dict[stype.numerical].numpy()[:] = 7
    elif change == "replaced":
        tf.feat_dict[stype.numerical] = torch.full((20, 2), 7.0)
    else:
        tf.y = torch.full((20,), 7.0)
    got = next(iter(NeighborLoader(stored, [2], input_nodes="item", batch_size=5)))["item"].tf
    assert (got.y if change == "target" else got.feat_dict[stype.numerical]).eq(7).all()
    assert get_data(db, "g")["item"].tf == shop()["item"].tf


def test_copies_are_plain_frames(db):
    stored = put_data(db, "g", shop())
    tf = stored["user"].tf
    for other in copy.copy(tf), copy.deepcopy(tf), pickle.loads(pickle.dumps(tf)), tf.to("cpu"):
        assert type(other) is TensorFrame
        assert other == shop()["user"].tf
    assert pickle.loads(pickle.dumps(stored))["user"].tf == tf


def test_a_plain_graph_with_frames_by_node_by_edge_and_whole(db):
    data = Data(tf=frame(9), edge_attr=frame(20), edge_index=torch.randint(9, (2, 20)))
    data.extra, data.bare = frame(4), TensorFrame({}, {}, num_rows=9)
    stored = put_data(db, "g", data, col_stats=STATS["user"])
    assert stored.col_stats == STATS["user"]
    batch = next(iter(NeighborLoader(stored, [2], batch_size=3)))
    assert batch.tf == data.tf[batch.n_id]
    assert batch.edge_attr == data.edge_attr[batch.e_id]
    assert batch.extra == data.extra
    assert len(batch.bare) == batch.num_nodes

    stores = FeatureStore(db, "g"), GraphStore(db, "g")
    sampler = NeighborSampler(stores, [2])
    batch = next(iter(NodeLoader(stores, sampler, torch.arange(9), batch_size=3)))
    assert batch.tf == data.tf[batch.n_id]


def test_other_data_needs_no_pytorch_frame(db):
    put_data(db, "frames", shop())
    script = """
import sys
sys.modules["torch_frame"] = None
import ladle, ladle.pyg, pytest, torch, torch_geometric
db = ladle.open("run.ladle")
data = torch_geometric.data.Data(x=torch.ones(3, 2), edge_index=torch.tensor([[0], [1]]))
assert len(list(ladle.pyg.NeighborLoader(ladle.pyg.put_data(db, "g", data), [1]))) == 3
with pytest.raises(ImportError, match="pip install pytorch-frame"):
    ladle.pyg.get_data(db, "frames")["user"].tf
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0
