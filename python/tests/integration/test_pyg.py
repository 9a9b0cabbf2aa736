import pickle

import numpy as np
import pytest
import torch
import torch_geometric.typing
from torch.utils.data import BatchSampler, RandomSampler
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import ImbalancedSampler, LinkLoader, NodeLoader
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.sampler import NegativeSampling, NumNeighbors
from torch_geometric.transforms import ToSparseTensor

import ladle
from ladle import pyg
from ladle._loader import Position

WRITES, CITES = ("author", "writes", "paper"), ("paper", "cites", "paper")
BY = ("paper", "rev_writes", "author")


def plain():
    torch.manual_seed(0)
    return Data(
        x=torch.randn(40, 3).bfloat16(),
        y=torch.arange(40) % 3,
        train_mask=torch.arange(40) % 2 == 1,
        edge_index=torch.randint(39, (2, 300)),
        edge_attr=torch.randn(300, 2),
        edge_weight=(torch.arange(300) % 2).float(),
        edge_time=torch.randperm(300),
        pair_index=torch.randint(9, (2, 300)),
        scale=torch.ones(5),
        title="a graph",
    )


def typed():
    torch.manual_seed(0)
    data = HeteroData(version=3)
    data["paper"].update({"x": torch.randn(30, 4), "time": torch.arange(30)})
    data["author"].num_nodes = 20
    data["venue"].x = torch.randn(2, 1)
    data[CITES].edge_index = torch.randint(30, (2, 100))
    data[WRITES].edge_index = torch.stack([torch.randint(20, (90,)), torch.randint(30, (90,))])
    data[WRITES].share = torch.rand(90)
    data[BY].edge_index = data[WRITES].edge_index.flip(0)
    data["author", "knows", "author"].edge_index = torch.empty(2, 0, dtype=torch.long)
    return data


def assert_same(got, want):
    """Ladle also says how many nodes a type without features has."""
    assert type(got) is type(want)
    for store in want.stores:
        ours = got[store._key] if store._key else got.stores[0]
        assert set(ours.keys()) - {"num_nodes"} == set(store.keys()) - {"num_nodes"}, store._key
        for key, value in store.items():
            if torch.is_tensor(value):
                torch.testing.assert_close(ours[key], value, rtol=0, atol=0, msg=key)
                assert ours[key].is_contiguous()
            else:
                assert ours[key] == value, key


class Replayed(pyg.NeighborSampler):
    """Gives PyG's own loader the draws of one of ours, so that it assembles the same batch."""

    def _next_seed(self):
        return next(self.seeds)


def through_pyg(kind, data, loader, fanout, how, **inputs):
    sampler = Replayed(loader.data, fanout, **how)
    sampler.seeds = (step.seed for step in loader._steps(loader.data.graph._scope, Position()))
    return kind(data, sampler, batch_size=loader.batch_size, **inputs)


def test_no_compiled_sampler_is_installed():
    assert not torch_geometric.typing.WITH_PYG_LIB
    assert not torch_geometric.typing.WITH_TORCH_SPARSE


@pytest.mark.parametrize("make", [plain, typed])
def test_data_comes_back(db, make):
    data = make()
    pyg.put_data(db, "g", Data(edge_index=torch.tensor([[0], [1]]), old=torch.ones(2), num_nodes=2))
    pyg.put_data(db, "g", data)
    assert (db.version, "g/old" in db) == (2, False)
    stored = pickle.loads(pickle.dumps(pyg.get_data(db, "g")))
    assert_same(stored.to_data(), data)
    for size in "num_nodes", "num_edges", "num_features", "num_edge_features":
        assert getattr(stored, size) == getattr(data, size)


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"replace": True, "disjoint": True},
        {"subgraph_type": "bidirectional"},
        {"directed": False},
        {"weight_attr": "edge_weight"},
        {"time_attr": "edge_time", "temporal_strategy": "last"},
    ],
)
def test_node_batches_are_pygs(db, how):
    data = plain()
    stored = pyg.put_data(db, "g", data)
    inputs = {"input_nodes": stored.train_mask}
    if "time_attr" in how:
        inputs["input_time"] = torch.arange(20) * 15
    loader = pyg.NeighborLoader(stored, [3, 2], batch_size=8, **how, **inputs)
    theirs = through_pyg(NodeLoader, data, loader, [3, 2], how, **inputs)
    for b, want in zip(loader, theirs, strict=True):
        assert_same(b, want)
        assert b.n_id[: b.batch_size].equal(b.input_id)
        if how.get("subgraph_type") != "bidirectional":
            assert b.n_id[b.edge_index].equal(data.edge_index[:, b.e_id])
        if "weight_attr" in how:
            assert b.edge_weight.min() == 1
        if "time_attr" in how:
            assert (b.edge_time <= b.seed_time[b.batch[b.edge_index[1]]]).all()
        if not how:
            assert sum(b.num_sampled_nodes) == b.num_nodes
            assert sum(b.num_sampled_edges) == b.num_edges


@pytest.mark.parametrize("how", [{}, {"time_attr": "time"}])
def test_typed_batches_are_pygs(db, how):
    data = typed()
    stored = pyg.put_data(db, "g", data)
    fanout = NumNeighbors({CITES: [2, 0]}, default=[3, 3])
    loader = pyg.NeighborLoader(stored, fanout, "paper", batch_size=16, **how)
    theirs = through_pyg(NodeLoader, data, loader, fanout, how, input_nodes="paper")
    for b, want in zip(loader, theirs, strict=True):
        assert_same(b, want)
        assert b[CITES].num_sampled_edges[1] == 0 < b[BY].num_sampled_edges[1]
        ends = b["author"].n_id[b[WRITES].edge_index[0]], b["paper"].n_id[b[WRITES].edge_index[1]]
        assert torch.stack(ends).equal(data[WRITES].edge_index[:, b[WRITES].e_id])
        if how:
            assert (b["paper"].time <= b["paper"].time[b["paper"].batch]).all()
    assert stored.num_nodes_dict == data.num_nodes_dict
    assert len(loader.dataset) == 30
    assert stored["paper"].x.equal(stored.x_dict["paper"])
    assert stored["writes"].share.equal(data[WRITES].share)


def test_a_model_takes_typed_batches(db):
    data = HeteroData()
    data["paper"].x, data[CITES].edge_index = torch.eye(3), torch.tensor([[0, 1], [1, 2]])
    stored = pyg.put_data(db, "g", data)
    model = to_hetero(GraphSAGE(stored["paper"].num_features, 4, 2), stored.metadata())
    (b,) = pyg.NeighborLoader(stored, [-1, -1], ("paper", [2]))
    whole = model(data.x_dict, data.edge_index_dict)["paper"]
    torch.testing.assert_close(model(b.x_dict, b.edge_index_dict)["paper"][0], whole[2])


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(
    "inputs",
    [
        {},
        {"neg_sampling_ratio": 1.5},
        {"neg_sampling": "binary", "edge_label": torch.arange(300) % 2},
        {"neg_sampling": "triplet"},
        {"neg_sampling": {"mode": "triplet", "amount": 3}},
    ],
)
def test_link_batches_are_pygs(db, inputs, timed):
    data, how = plain(), {"time_attr": "edge_time"} if timed else {}
    inputs = inputs | ({"edge_label_time": data.edge_time - 1} if timed else {})
    loader = pyg.LinkNeighborLoader(
        pyg.put_data(db, "g", data), [2], batch_size=128, **how, **inputs
    )
    for b, want in zip(
        loader, through_pyg(LinkLoader, data, loader, [2], how, **inputs), strict=True
    ):
        assert_same(b, want)
        n, negatives = len(b.input_id), loader.neg_sampling
        if "src_index" in b:
            links = torch.stack([b.src_index, b.dst_pos_index])
            assert b.dst_neg_index.shape == ((n,) if negatives.amount == 1 else (n, 3))
        else:
            links = b.edge_label_index[:, :n]
        assert b.n_id[links].equal(data.edge_index[:, b.input_id])
        if negatives and negatives.is_binary():
            labels = b.input_id % 2 + 1 if "edge_label" in inputs else torch.ones(n)
            assert b.edge_label.tolist() == labels.tolist() + [0] * int(n * negatives.amount)
        if timed:
            assert (b.edge_time < data.edge_time[b.input_id][b.batch[b.edge_index[1]]]).all()


@pytest.mark.parametrize("negatives", ["binary", "triplet"])
def test_typed_link_batches_are_pygs(db, negatives):
    data = typed()
    del data["venue"]
    inputs = {"edge_label_index": (WRITES, None), "neg_sampling": negatives}
    loader = pyg.LinkNeighborLoader(pyg.put_data(db, "g", data), [2, 2], batch_size=50, **inputs)
    for b, want in zip(
        loader, through_pyg(LinkLoader, data, loader, [2, 2], {}, **inputs), strict=True
    ):
        assert_same(b, want)


def test_the_seed_and_the_position(db):
    stored = pyg.put_data(db, "g", plain())

    def make(seed, **more):
        torch.manual_seed(seed)
        return pyg.NeighborLoader(stored, [2], batch_size=8, shuffle=True, **more)

    def drawn(batches):
        return [(b.e_id.tolist(), b.x.tolist()) for b in batches]

    want = drawn(make(1))
    assert want == drawn(make(1, num_workers=3, persistent_workers=True)) != drawn(make(2))
    assert want == drawn(make(1, transform_sampler_output=lambda out: out))
    own = stored.graph.loader(
        None, [2], batch_size=8, shuffle=True, seed=make(1).seed, ignore_time=True
    )
    assert [b.edge.tolist() for b in own] == [edges for edges, _ in want]
    assert make(1).seed != pyg.NeighborLoader(stored, [2]).seed
    loader, other = make(1), make(2)
    first = drawn([next(iter(loader))])
    db.tensor("g/x")[:] = 0
    other.load_state_dict(loader.state_dict())
    assert first + drawn(other) == want
    assert not next(iter(other)).x.any()
    assert not stored.x.any()


def test_a_sampler_and_a_transform(db):
    data = plain()
    loader = pyg.NeighborLoader(
        pyg.put_data(db, "g", data),
        [2],
        batch_size=10,
        sampler=ImbalancedSampler((data.y == 0).long(), num_samples=400),
        transform=lambda b: b.y[: b.batch_size],
    )
    assert 170 < (torch.cat(list(loader)) == 0).sum() < 230
    assert loader([4, 5]).tolist() == [1, 2]


def test_a_graph_that_was_imported_with_keys(db):
    db.create_graph("g", (["b", "c", "a"], ["a", "a", "c"]), time=[5, 9, 7])
    db.merge_tensor("g/x", [(["a", "b", "c"], np.array([[1.0], [2], [3]]))])
    db.create_tensor("g/split/train", [1])
    data = pyg.get_data(db, "g")
    assert data.x.tolist() == [[2], [1], [3]]
    (b,) = pyg.NeighborLoader(data, [-1], [1], input_time=[6], time_attr="t")
    assert (b.x.tolist(), b.t.tolist()) == ([[1], [2]], [5])


@pytest.mark.parametrize("workers", [0, 2])
def test_pygs_loader_on_the_stores(db, workers):
    data = typed()
    features, edges = pyg.FeatureStore(db, "g"), pyg.GraphStore(db, "g")
    features["paper", "x", None] = data["paper"].x
    edges.put_edge_index(tuple(data[CITES].edge_index), CITES, "coo", size=(30, 30))
    pointers, columns, _ = (part[WRITES] for part in data.csr([WRITES]))
    edges.put_edge_index((pointers, columns), WRITES, "csr", size=(20, 30))
    assert edges.get_edge_index(WRITES, "csr")[0].equal(pointers)
    features.update_tensor(torch.zeros(2, 4), "paper", "x", torch.tensor([3, 1]))
    data["paper"].x[[3, 1]] = 0
    assert features.get_tensor_size("paper", "x") == (30, 4)
    sampler = pyg.NeighborSampler((features, edges), [1, 1])
    loader = NodeLoader((features, edges), sampler, "paper", batch_size=15, num_workers=workers)
    epochs = [list(loader), list(loader)]
    for b in epochs[0]:
        assert b["paper"].x.equal(data["paper"].x[b["paper"].n_id])
        assert b["paper"].n_id[b[CITES].edge_index].equal(data[CITES].edge_index[:, b[CITES].e_id])
    assert not epochs[0][0][CITES].e_id.equal(epochs[1][0][CITES].e_id)
    assert edges.remove_edge_index(CITES, "coo") and features.remove_tensor("paper", "x", None)
    assert (features.get_all_tensor_attrs(), len(edges[CITES, "coo"][0])) == ([], 0)


def test_stores_without_types(db):
    data = plain()
    stored = pyg.put_data(db, "g", data)
    stores = pyg.FeatureStore(db.at(), "g"), pyg.GraphStore(db.at(), "g")
    b = next(iter(NodeLoader(stores, pyg.NeighborSampler(stored, [2]), torch.tensor([4]))))
    assert b.y.equal(data.y[b.n_id])
    assert stores[1].coo()[0].equal(data.edge_index[0])


def test_refusals(db):
    data = plain()
    stored = pyg.put_data(db, "g", data)
    for call, error, words in [
        (lambda: pyg.NeighborLoader(data, [1]), TypeError, "put_data"),
        (lambda: pyg.NeighborLoader(stored, [1], time_attr="y"), ValueError, "time_attr='y'"),
        (lambda: pyg.NeighborLoader(stored, [-2]), ValueError, "fan-out"),
        (lambda: pyg.NeighborLoader(stored, [1], bach_size=2), TypeError, "bach_size"),
        (lambda: list(pyg.NeighborLoader(stored, [1], [40])), IndexError, "40"),
        (lambda: pyg.NeighborLoader(stored, [1], attrs=["z"]), ValueError, "'z'"),
        (lambda: pyg.NeighborLoader(stored, [1], window=3), ValueError, "time_attr"),
        (lambda: pyg.NeighborLoader(stored, [1], world_size=2), ValueError, "needs a rank"),
        (lambda: pyg.put_data(db, "h", Data(x=data.x, adj=data.x)), ValueError, "adj_t"),
        (lambda: pyg.put_data(db, "h", Data(x=data.x, num_nodes=9)), ValueError, "40 rows for 9"),
        (lambda: pyg.put_data(db, "h", data, time_attr="scale"), ValueError, "'scale'"),
        (lambda: pyg.put_data(db, "h", data.clone().update({"f": len})), TypeError, "'f'"),
        (lambda: pyg.put_data(db, "g/x", data), ladle.ExistsError, "tensor"),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert db.version == 1


def test_weighted_negatives(db):
    weights = torch.zeros(40).index_fill(0, torch.tensor([3, 7]), 1)
    weights[7] = 3
    negatives = NegativeSampling("binary", 10, src_weight=torch.eye(40)[5], dst_weight=weights)
    (b,) = pyg.LinkNeighborLoader(
        pyg.put_data(db, "g", plain()), [1], neg_sampling=negatives, batch_size=300, seed=0
    )
    src, dst = b.n_id[b.edge_label_index[:, 300:]]
    assert (set(src.tolist()), set(dst.tolist())) == ({5}, {3, 7})
    assert 0.72 < (dst == 7).float().mean() < 0.78


def test_a_batch_sampler(db):
    batches = [[3, 1], [4], torch.tensor([0, 2, 5])]
    stored = pyg.put_data(db, "g", plain())
    loader = pyg.NeighborLoader(stored, [2], torch.arange(10, 20), batch_sampler=batches)
    assert [b.n_id[: b.batch_size].tolist() for b in loader] == [[13, 11], [14], [10, 12, 15]]
    assert len(loader) == 3
    with pytest.raises(ValueError, match="batch_size"):
        pyg.NeighborLoader(stored, [2], batch_sampler=batches, batch_size=2)


@pytest.mark.parametrize("kind", ["sampler", "batch_sampler"])
def test_a_random_sampler_resumes(db, kind):
    stored = pyg.put_data(db, "g", plain())

    def make():
        order = RandomSampler(range(40))
        if kind == "sampler":
            return pyg.NeighborLoader(stored, [2], sampler=order, batch_size=8)
        return pyg.NeighborLoader(stored, [2], batch_sampler=BatchSampler(order, 8, False))

    loader, other = make(), make()
    batches = iter(loader)
    next(batches)
    other.load_state_dict(loader.state_dict())
    assert [b.e_id.tolist() for b in other] == [b.e_id.tolist() for b in batches] != []


def test_a_relation_that_has_only_labels(db):
    data, rates = typed(), ("author", "rates", "venue")
    data[rates].edge_label_index = torch.tensor([[4, 9, 4], [1, 0, 0]])
    data[rates].edge_label = torch.tensor([5.0, 3, 1])
    stored = pyg.put_data(db, "g", data)
    assert stored.metadata() == data.metadata()
    assert_same(pyg.get_data(db, "g").to_data(), data)
    for kind in rates, ("author", "was_never_stored", "venue"):
        links = kind, stored[rates].edge_label_index
        (b,) = pyg.LinkNeighborLoader(stored, [2], links, stored[rates].edge_label, batch_size=3)
        src, dst = b[kind].edge_label_index
        assert (b["author"].n_id[src].tolist(), b[kind].edge_label.tolist()) == (
            [4, 9, 4],
            [5, 3, 1],
        )
        assert b["venue"].x[dst].equal(data["venue"].x[[1, 0, 0]])
        assert b[BY].num_edges > 0


def test_a_graph_without_edges(db):
    x = torch.randn(5, 2)
    (b,) = pyg.NeighborLoader(pyg.put_data(db, "g", Data(x=x)), [3], [4, 1], batch_size=2)
    assert b.x.equal(x[[4, 1]]) and b.edge_index.shape == (2, 0)
    (b,) = pyg.NeighborLoader(pyg.put_data(db, "h", HeteroData(a={"x": x})), [3], ("a", [2]))
    assert b["a"].x.equal(x[[2]]) and b.edge_types == []


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_sparse_attributes(db, layout):
    data = plain()
    dense = {"x": torch.randn(40, 9).relu(), "edge_attr": torch.randn(300, 4).relu()}
    dense["other"] = torch.eye(3)
    data.update({key: value.to_sparse(layout=layout) for key, value in dense.items()})
    stored = pyg.put_data(db, "g", data)
    assert stored.num_features == 9
    for b in stored.to_data(), next(iter(pyg.NeighborLoader(stored, [3], batch_size=8))):
        rows = {"x": b.get("n_id", ...), "edge_attr": b.get("e_id", ...), "other": ...}
        for key, value in dense.items():
            assert b[key].layout == layout and b[key].to_dense().equal(value[rows[key]])


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_adj_t(db, layout, keep):
    data = plain()
    data.edge_index = torch.stack(torch.unravel_index(torch.randperm(1600)[:300], (40, 40)))
    data.edge_weight, data.pair_index = torch.rand(300), None
    data = ToSparseTensor(layout=layout, remove_edge_index=not keep)(data)
    stored, dense = pyg.put_data(db, "g", data), data.adj_t.to_dense()
    assert stored.adj_t.layout == layout and stored.adj_t.to_dense().equal(dense)
    assert stored.num_edges == 300
    (b,) = pyg.NeighborLoader(stored, [-1], [7, 2], batch_size=2)
    assert b.adj_t.layout == layout and ("edge_index" in b) == keep
    torch.testing.assert_close(b.adj_t.to_dense()[:2] @ b.x.float(), dense[[7, 2]] @ data.x.float())
    assert b.adj_t.values().equal(data.adj_t.values()[b.e_id])
    assert b.edge_attr.equal(data.edge_attr[b.e_id])


def test_attrs(db):
    stored = pyg.put_data(db, "g", typed())
    for attrs, want in (
        (["x"], {"x"}),
        ({"paper": ["time"], "writes": ["share"]}, {"time", "share"}),
    ):
        b = next(iter(pyg.NeighborLoader(stored, [2], "paper", attrs=attrs, batch_size=4)))
        assert set(b.keys()) & {"x", "time", "share", "version"} == want
        assert b["paper"].num_nodes == len(b["paper"].n_id)
