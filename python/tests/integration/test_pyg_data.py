"""Stored data as a script uses it, and data that was imported or that changes."""

import copy
import datetime
import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_geometric.transforms as T
from torch_geometric.data import Batch, Data, HeteroData

import ladle
from ladle.pyg import LinkNeighborLoader, NeighborLoader, append_data, get_data, put_data
from ladle.pyg._reading import Reading
from test_pyg import BY, CITES, WRITES, assert_same, plain, typed

BUYS, BOUGHT = ("user", "buys", "item"), ("item", "rev_buys", "user")


def first(data, fanout=(-1,), *inputs, kind=NeighborLoader, **options):
    return next(iter(kind(data, list(fanout), *inputs, **{"batch_size": 100} | options)))


def shop():
    data = HeteroData(user={"x": torch.arange(3.0)[:, None]}, item={"num_nodes": 3})
    data[BUYS].edge_index = torch.tensor([[0, 1], [0, 2]])
    data[BUYS].price, data[BUYS].time = torch.tensor([5.0, 6]), torch.tensor([77, 78])
    return T.ToUndirected()(data)


def test_a_copy_changes_its_batches_and_nothing_else(db):
    data = plain()
    stored = put_data(db, "g", data)
    loader = NeighborLoader(copy.copy(stored), [2], batch_size=8)
    del loader.data.x, loader.data.edge_attr
    loader.data.num_nodes, loader.data.n_id = 40, torch.arange(40) + 100
    loader.data.y, loader.data.mark, loader.data.note = data.y + 7, -torch.arange(300), "mine"
    b = next(iter(loader))
    assert (b.x, b.edge_attr, b.note, b.num_nodes) == (None, None, "mine", len(b.n_id))
    assert b.y.equal(data.y[b.n_id - 100] + 7) and b.mark.equal(-b.e_id)
    assert_same(stored.to_data(), data)
    assert db.version == 1


def test_a_change_in_place_shows_in_the_next_batch(db):
    stored = put_data(db, "g", plain())
    other, batches = stored.clone(), iter(NeighborLoader(stored, [0], batch_size=8))
    assert next(batches).y.min() == 0
    stored.y[:] = -1
    assert next(batches).y.max() == -1 == pickle.loads(pickle.dumps(stored)).y.max()
    assert other.y.min() == 0 == db.tensor("g/y").read().min()


def test_a_write_through_numpy_shows_too(db):
    stored = put_data(db, "g", plain())
    loader, y = NeighborLoader(stored, [0], batch_size=40), stored.y
    y.numpy()[:] = -1
    assert next(iter(loader)).y.max() == -1 == put_data(db, "h", stored).y.max()
    stored.edge_index.numpy()[:] = 0
    with pytest.raises(ValueError, match="'edge_index' has been changed"):
        first(stored)


@pytest.mark.parametrize("change", [lambda w: w.mul_(10), lambda w: w * 10])
def test_own_values_never_get_out_of_line(db, change):
    stored = put_data(db, "g", shop())
    stored[BUYS].price = change(stored[BUYS].price)
    assert sorted(first(stored, [-1], "item")[BUYS].price.tolist()) == [50, 60]
    stored.graph.delete_edges(edge_ids=[0], type=BUYS)
    append_data(
        db, "g", HeteroData({BUYS: {"edge_index": [[2], [1]], "price": [7.0], "time": [9]}})
    )
    for use in lambda: first(stored, [1], "item"), stored.to_data, lambda: stored[BUYS].price:
        with pytest.raises(ValueError, match="before the graph's edges changed"):
            use()


def test_stored_data_goes_where_a_data_does(db):
    data = Data(x=torch.rand(9, 3), edge_index=torch.randint(9, (2, 30)))
    stored = put_data(db, "g", data)
    assert Batch.from_data_list([stored, stored]).x.equal(data.x.repeat(2, 1))
    want = T.ToSparseTensor()(data).adj_t.to_dense()
    assert put_data(db, "h", T.ToSparseTensor()(stored)).adj_t.to_dense().equal(want)
    with pytest.raises(ValueError, match="renamed"):
        first(put_data(db, "s", shop()).rename("item", "thing"), [1], "user")


def test_transforms_of_features_apply(db):
    data = Data(x=torch.rand(9, 3), edge_index=torch.randint(9, (2, 30)))
    b = first(T.NormalizeFeatures()(put_data(db, "g", data)))
    assert b.x.equal(T.NormalizeFeatures()(data).x)


@pytest.mark.parametrize(
    "change",
    [
        T.AddSelfLoops(),
        lambda data: T.ToSparseTensor()(data.update({"pair_index": None})),
        lambda data: data.subgraph(torch.arange(9)),
        lambda data: data.update({"num_nodes": 41}),
        lambda data: data.edge_index.fill_(0) is None or data,
        lambda data: data.edge_time.add_(1) is None or data,
        lambda data: data.update({"edge_time": data.edge_time + 1}),
    ],
)
def test_a_change_that_sampling_would_miss_is_refused(db, change):
    changed = change(put_data(db, "g", plain()))
    with pytest.raises(ValueError, match="put_data"):
        first(changed, [1], [0], input_time=[5], time_attr="edge_time")


def test_a_deleted_edge_type_is_not_sampled(db):
    stored = put_data(db, "g", typed())
    del stored[WRITES]
    b = first(stored, [-1], "paper")
    assert WRITES not in b.edge_types and b["author"].num_nodes == 0 < b[CITES].num_edges


def test_moving_to_a_device(db):
    stored = put_data(db, "g", plain())
    assert stored.to("meta", "x", "y") is stored
    b = first(stored)
    assert [t.device.type for t in (b.x, b.y, b.edge_index, stored.x)] == ["meta"] * 2 + [
        "cpu",
        "meta",
    ]
    assert first(stored.to("meta")).edge_index.is_meta
    assert first(stored.cpu()).x.equal(plain().x)


@pytest.mark.parametrize(("make", "inputs"), [(plain, None), (typed, "paper")])
def test_loaders_and_sizes_read_no_attribute_whole(db, monkeypatch, make, inputs):
    read, whole = [], Reading.whole
    monkeypatch.setattr(Reading, "whole", lambda self, a: read.append(a.key) or whole(self, a))
    stored = copy.copy(put_data(db, "g", make())).clone().to("cpu")
    assert "x" in stored and stored.num_features and stored.num_edges and repr(stored)
    assert 0 < first(stored, [2], inputs).num_nodes <= stored.num_nodes
    assert set(read) <= {"num_nodes", "title", "scale", "version"}  # which go by no node or edge


def test_repr_and_dir(db):
    stored, with_types = put_data(db, "g", plain()), put_data(db, "h", typed())
    assert repr(stored).startswith("StoredData(edge_index=[2, 300], x=[40, 3], edge_attr=[300, 2],")
    assert repr(with_types) == "Stored" + repr(with_types.to_data())
    assert repr(with_types[WRITES]) == "{edge_index=[2, 90], share=[90]}"
    assert {"x", "edge_time", "to_data"} <= set(dir(stored)) and "share" in dir(with_types[WRITES])


def test_the_same_data_is_stored_once(db):
    data = Data(x=torch.randn(20000, 50), edge_index=torch.randint(20000, (2, 300000)))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: put_data(ladle.open("run.ladle"), "g", data), range(4)))
    assert db.version == 1 and all(one.x.equal(data.x) for one in results)
    db.tensor("g/x")[0] = 0
    db.compact()
    size = Path("run.ladle").stat().st_size
    with pytest.warns(ladle.Note, match="has undone the changes to 'g'.*version 2 has them"):
        assert put_data(db, "g", data).x.equal(data.x)
    data.y = torch.zeros(20000, dtype=torch.bool)
    put_data(db, "g", data)
    db.compact()
    assert Path("run.ladle").stat().st_size < 1.1 * size


def test_storing_in_a_transaction(db):
    with db.transaction() as tx:
        stored = put_data(tx, "g", shop())
        more = HeteroData(user={"x": torch.tensor([[3.0]])})
        append_data(tx, "g", more)
    assert (db.version, first(stored, [1], "user")["user"].x.flatten().tolist()) == (
        1,
        [0, 1, 2, 3],
    )


def test_a_replaced_graph_is_not_followed(db):
    def fold(y):
        return Data(y=torch.full((9,), y), edge_index=torch.randint(9, (2, 30)))

    stored = put_data(db, "g", fold(0))
    loader = NeighborLoader(stored, [1], batch_size=20)
    append_data(db, "g", Data(y=torch.tensor([0])))
    assert [b.y.tolist() for b in loader] == [[0] * 10]
    assert put_data(db, "g", fold(1)).y.all()
    assert [b.y.tolist() for b in loader] == [[0] * 10] == [stored.y.tolist()]
    db.gc(keep_last=1)
    with pytest.raises(ladle.DiscardedError, match="replaced"):
        list(loader)


def test_a_link_loader_follows_its_edges(db):
    stored = put_data(db, "g", shop())
    loader = LinkNeighborLoader(stored, [0], BUYS, batch_size=9)
    for change in lambda g: g.delete_edges(edge_ids=[0], type=BUYS), lambda g: None:
        change(stored.graph)
        (b,) = loader
        assert b["item"].n_id[b[BUYS].edge_label_index[1]].tolist() == [2]
    append_data(
        db, "g", HeteroData({BUYS: {"edge_index": [[2], [1]], "price": [7.0], "time": [9]}})
    )
    (b,) = loader
    assert stored[BUYS].price[b[BUYS].input_id].tolist() == [6, 7] == stored[BOUGHT].price.tolist()


def test_labels_follow_their_edges_or_are_refused(db):
    stored = put_data(db, "g", shop())
    price = stored[BUYS].price
    own, other = (
        LinkNeighborLoader(stored, [0], BUYS, y, batch_size=9) for y in (price, price + 1)
    )
    append_data(
        db, "g", HeteroData({BUYS: {"edge_index": [[2], [1]], "price": [7.0], "time": [9]}})
    )
    assert [b[BUYS].edge_label.tolist() for b in (*own, *other)] == [[5, 6, 7], [6, 7]]
    stored.graph.delete_edges(edge_ids=[0], type=BUYS)
    assert [b[BUYS].edge_label.tolist() for b in own] == [[6, 7]]
    with pytest.raises(ValueError, match="make it again"):
        list(other)


def test_a_reverse_that_is_no_pair_must_be_named(db):
    back = "item", "sold_to", "user"
    data = HeteroData({BUYS: {"edge_index": torch.tensor([[0], [0]])}}, user={"num_nodes": 2})
    data["item"].num_nodes, data[back].edge_index = 2, torch.tensor([[0, 1], [0, 0]])
    stored = put_data(db, "g", data)

    def edges(exclude):
        return first(stored, [-1], BUYS, kind=LinkNeighborLoader, exclude_links=exclude).num_edges

    assert (edges(False), edges([BUYS]), edges(["sold_to"])) == (3, 2, 1)
    with pytest.raises(ValueError, match=r"sold_to.*exclude_links=\["):
        edges(True)


@pytest.mark.parametrize(("times", "unit"), [([0.5, 1.5, 2.5], None), ([0, 1, 2], "ms")])
def test_small_times_keep_their_meaning(db, times, unit):
    db.create_graph("g", [[0, 1, 2], [3, 3, 3]], time=times, time_unit=unit)
    for stored in get_data(db, "g"), put_data(db, "h", get_data(db, "g")):
        assert stored.edge_time.tolist() == times
        b = first(stored, [-1], [3], input_time=stored.edge_time[1:2], time_attr="edge_time")
        assert (b.edge_time.tolist(), b.seed_time.tolist()) == (times[:2], times[1:2])


def test_appends_that_could_mean_two_things_are_refused(db):
    put_data(db, "g", Data(num_nodes=3), keys=[2, 0, 1])
    with pytest.raises(ValueError, match="keys or node numbers"):
        append_data(db, "g", Data(edge_index=([2], [1])))
    db.create_graph("h", [[0, 0], [1, 2]], undirected=True)
    with pytest.raises(ValueError, match="both ways"):
        append_data(db, "h", Data(edge_index=torch.tensor([[1, 2], [2, 1]])))


@pytest.mark.parametrize("price", [7.0, 8.0])
def test_appending_both_halves_of_a_pair(db, price):
    stored, more = put_data(db, "g", shop()), HeteroData(item={"num_nodes": 1})
    more[BUYS].update({"edge_index": [[2], [3]], "price": [7.0], "time": [9]})
    more[BOUGHT].update({"edge_index": [[3], [2]], "price": [price], "time": [9]})
    append_data(db, "g", more)
    assert stored[BOUGHT].edge_index.equal(stored[BUYS].edge_index.flip(0))
    assert stored[BOUGHT].price.tolist() == [5, 6, price]
    more[BOUGHT].edge_index = [[3], [1]]
    with pytest.raises(ValueError, match="each other's reverses"):
        append_data(db, "g", more)


def test_lists_and_sparse_rows_grow_too(db):
    def part(x, names, ends):
        return Data(x=torch.tensor(x).to_sparse_csr(), name=names, edge_index=torch.tensor(ends))

    stored = put_data(db, "g", part([[1.0, 0], [0, 2]], ["a", "b"], [[0], [1]]))
    loader = NeighborLoader(stored, [-1], batch_size=99)
    for i in range(2, 70):  # which is enough to have the graph's log folded
        append_data(db, "g", part([[0.0, i]], [str(i)], [[i], [0]]))
    (b,) = loader
    assert (b.name[-2:], b.x.to_dense()[-1].tolist(), b.num_edges) == (["68", "69"], [0, 69], 69)
    assert stored.name == b.name


def test_an_append_is_whole_or_refused(db):
    put_data(db, "g", shop())
    edge = {
        "edge_index": torch.tensor([[3], [0]]),
        "price": torch.ones(1),
        "time": torch.tensor([1]),
    }
    user = {"x": torch.ones(1, 1)}
    for more, words in [
        ({"user": user, BUYS: {"edge_index": edge["edge_index"]}}, "'price' .* 0 rows for 1 new"),
        ({"user": user | {"y": torch.ones(1)}, BUYS: edge}, "'y' of user"),
        ({"item": {"num_nodes": 4}}, "could count"),
        ({"user": {"num_nodes": 1}, BUYS: edge}, "'x' of user"),
        ({"user": {"x": torch.ones(1, 2)}, BUYS: edge}, "shape"),
        ({BUYS: edge}, "3"),
        ({"shop": user}, "no type shop"),
    ]:
        with pytest.raises(ValueError, match=words):
            append_data(db, "g", HeteroData(more))
    assert db.version == 1
    db.graph("g").append([[0], [1]], type=BUYS, time=[5])
    with pytest.raises(ValueError, match=r"'price' .*append_data"):
        first(get_data(db, "g"), [1], "user")
    assert first(get_data(db, "g"), [-1], "user", attrs=["time"]).num_edges == 3


def test_times_and_weights_have_one_truth(db):
    data = Data(
        num_nodes=3, edge_index=torch.tensor([[1, 2], [0, 0]]), edge_time=torch.tensor([1, 2])
    )
    data.edge_weight = torch.tensor([0.1, 0], dtype=torch.float64)
    stored = put_data(db, "g", data)
    assert first(stored, [1], [0], weight_attr="edge_weight").edge_weight.tolist() == [0.1]
    with pytest.raises(KeyError, match="holds its own times"):
        db.tensor("g/edge_time")
    db.tensor("g/edge_weight")[:] = [0, 1]
    with pytest.raises(ValueError, match="differs from the weights"):
        first(stored, [1], [0], weight_attr="edge_weight", attrs=[])
    db.create_tensor("g/edge_time", [100, 2])
    with pytest.raises(ValueError, match="differs from the times"):
        get_data(db, "g").edge_time  # noqa: B018


def test_data_that_was_stored_in_format_1(db):
    """The record and the tensors are those that format 1 has for this data."""
    db.create_graph("g", [[1, 0], [0, 1]], type=BUYS, time=[4, 5])
    db.create_tensor("g/user:buys:item/time", np.array([4, 5], np.int32))
    db.create_tensor("g/shop/x", np.ones((2, 1)))
    attributes = [("user:buys:item", "time", "edge", True, None), ("shop", "x", "node", True, None)]
    attributes += [("user", "num_nodes", "whole", False, 2), ("", "title", "whole", False, "old")]
    names = "owner", "key", "level", "is_tensor", "value"
    record = [dict(zip(names, one, strict=True), transposed=False) for one in attributes]
    db.create_dict("g/pyg", {"attributes": record, "hetero": True, "unlinked": {"shop": 2}})
    db.dict("g/pyg").update(time_attr="time", weight_attr=None)
    stored = get_data(db, "g")
    assert stored.num_nodes_dict == {"user": 2, "item": 2, "shop": 2}
    assert stored.to_data()["shop"].x.shape == (2, 1)
    b = first(stored, [-1], "item", input_time=[4, 4], time_attr="time")
    assert (b[BUYS].time.tolist(), b.title, b["shop"].x.shape) == ([4], "old", (0, 1))
    db.tensor("g/user:buys:item/time")[0] = 100
    with pytest.raises(ValueError, match="differs from the times"):
        first(stored, [-1], "item", input_time=[4, 4], time_attr="time")


def test_an_imported_graph_shows_its_times_and_weights(db):
    db.create_graph("g", [[0, 1], [1, 2]], weight=[2, 3], time=[4, 5], node_time=[1, 2, 3])
    stored = get_data(db, "g")
    for one in stored, stored.to_data(), first(stored), pickle.loads(pickle.dumps(first(stored))):
        got = [one[key].tolist() for key in ("edge_weight", "edge_time", "time")]
        assert got == [[2, 3], [4, 5], [1, 2, 3]]
    db.create_graph("h", [[0], [1]])
    with pytest.raises(ValueError, match="not indexed by 't'"):
        first(get_data(db, "h"), input_time=[1, 1], time_attr="t")


def test_a_seeds_time_means_what_it_does_in_a_sample(db):
    days = np.array(["2026-03-01", "2026-03-05"], "datetime64[s]")
    g = db.create_graph("g", [[1, 2], [0, 0]], time=days)
    stored, noon = get_data(db, "g"), np.datetime64("2026-03-02T12:00:00")
    for time in int(noon.astype(int)), noon, str(noon), noon.item(), stored.edge_time[0].item():
        b = first(stored, [5], [0], input_time=[time], time_attr="edge_time")
        assert b.e_id.tolist() == g.sample([0], [5], time=[time]).edge.tolist() == [0]
        assert b.edge_time <= b.seed_time
    recent = {"input_time": days[1:], "time_attr": "edge_time", "window": datetime.timedelta(1)}
    assert first(stored, [5], [0], **recent).e_id.tolist() == [1]
    again = put_data(db, "h", stored)
    assert first(
        again, [5], [0], input_time=[int(noon.astype(int))], time_attr="edge_time"
    ).num_edges
    append_data(db, "g", Data(edge_index=[[2], [1]], edge_time=stored.edge_time[:1]))
    assert stored.edge_time[2] == stored.edge_time[0]


def test_what_a_tensors_rows_are_is_known_or_asked(db):
    db.create_graph("g", [[0, 1, 2], [1, 2, 0]])
    db.create_tensor("g/knowledge", [10, 11, 12])
    db.create_tensor("g/train_idx", [0, 2])
    with pytest.raises(ValueError, match="3 rows for 3 nodes and 3 edges"):
        first(get_data(db, "g"))
    b = first(get_data(db, "g", by={"knowledge": "node"}), [1], [1])
    assert (b.knowledge.tolist(), b.train_idx.tolist()) == ([11, 10], [0, 2])
    db.create_tensor("g/knowledge", [10, 11, 12], by="edge", overwrite=True)
    assert first(get_data(db, "g"), [1], [1]).knowledge.tolist() == [10]
    db.create_tensor("g/x", np.ones((4, 2)))
    with pytest.raises(ValueError, match="'g/x' has 4 rows"):
        first(get_data(db, "g"))
    db.graph("g").add_nodes(1)
    assert first(get_data(db, "g")).x.shape == (4, 2)
    data = Data(edge_index=torch.tensor([[0, 1], [1, 0]]), num_nodes=2, cost=torch.tensor([5, 6]))
    assert first(put_data(db, "h", data, by={"cost": "edge"}), [1], [0]).cost.tolist() == [6]


def test_a_reverse_has_the_attributes_of_its_relation(db):
    db.create_graph("g", [[0, 1], [1, 0]], type=BUYS, reverse="sold_to")
    db.create_tensor("g/user:buys:item/edge_attr", [10.0, 11.0])
    append_data(db, "g", HeteroData({BUYS: {"edge_index": [[0], [0]], "edge_attr": [12.0]}}))
    b = first(get_data(db, "g"), [-1], ("user", [0]))
    assert sorted(b["sold_to"].edge_attr.tolist()) == [10, 12]


def test_bidirectional_batches_invent_nothing(db):
    b = first(put_data(db, "g", shop()), [1], ("item", [2]), subgraph_type="bidirectional")
    assert [b[BOUGHT][key].tolist() for key in ("price", "time", "e_id")] == [[6], [78], [1]]
    data = typed()
    data[BY].edge_index, data[BY].own = data[BY].edge_index[:, :50], torch.ones(50)
    b = first(put_data(db, "h", data), [2], "paper", subgraph_type="bidirectional")
    assert b[BY].num_edges > 50 and set(b[BY]) == set(b[WRITES]) == {"edge_index"}


def test_keys(db):
    db.create_graph("g", (["c", "a"], ["a", "b"]))
    db.create_tensor("g/x", [0.0, 1, 2])
    with pytest.raises(ValueError, match="has no keys"):
        get_data(db, "g").x  # noqa: B018
    db.merge_tensor("g/x", [(["a", "b", "c"], np.arange(3.0))], overwrite=True)
    append_data(db, "g", Data(key=["'@d"], x=np.array([3.0]), edge_index=(["'@d"], ["b"])))
    for stored in get_data(db, "g"), put_data(db, "h", get_data(db, "g")):
        b = first(stored, [-1], ["b"])
        assert (b.key, b.x.tolist(), b.version) == (["b", "a", "'@d"], [1, 0, 3], db.version)
        assert b.subgraph(torch.tensor([2])).key == ["'@d"]
        b = first(stored, [0], (["c"], ["b"]), kind=LinkNeighborLoader)
        assert [b.key[i] for i in b.edge_label_index[:, 0]] == ["c", "b"]
    torch.save(b, file := io.BytesIO())
    assert b"ladle" not in file.getvalue()
    stored = put_data(db, "s", shop(), keys={"user": ["ann", "bob", "cy"]})
    b = first(stored, [1], ("user", ["bob"]))
    assert (b.key_dict, b["item"].n_id.tolist(), b.version) == ({"user": ["bob"]}, [2], db.version)
    with pytest.raises(KeyError, match="dee"):
        first(stored, [1], ("user", ["dee"]))
