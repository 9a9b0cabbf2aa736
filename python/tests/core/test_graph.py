import datetime
from pathlib import Path

import numpy as np
import pytest

import ladle

EDGES = np.random.default_rng(0).integers(0, 50, (2, 600))
BUYS, SOLD = ("user", "buys", "item"), ("item", "rev_buys", "user")


def test_a_sample_is_the_commands(db, cli):
    g = db.create_graph("g", EDGES)
    db.create_tensor("x", np.arange(100, dtype=np.float32).reshape(50, 2))
    s = g.sample([3, 7], [4, 3], seed=5, node_features=["x"])
    want = cli("graph sample run.ladle g --nodes 3,7 --fanout 4,3 --seed 5 --node-features x")
    for key in "node", "row", "col", "edge", "num_sampled_nodes", "num_sampled_edges":
        assert getattr(s, key).dtype == np.int64
        assert getattr(s, key).tolist() == want[key]
    assert s.node_features["x"].tolist() == want["node_features"]["x"]
    assert (s.node[s.edge_index] == EDGES[:, s.edge]).all()
    chosen = g.sample(np.array([3, 7], np.uint8), [4, 3])
    assert (g.sample([3, 7], [4, 3], seed=chosen.seed).edge == chosen.edge).all()


@pytest.mark.parametrize(
    "edges",
    [EDGES.astype(">i4"), np.asfortranarray(EDGES), EDGES.tolist(), EDGES[:, :2], EDGES[:, :0]],
)
def test_edges_come_back_whatever_their_layout(db, edges):
    g = db.create_graph("g", edges, num_nodes=60)
    assert g.edge_index().tolist() == np.asarray(edges).tolist()
    assert g.num_nodes == 60
    assert g.sample([59], [5]).edge_index.shape == (2, 0)
    assert len(g.sample([], [5]).node) == 0


def test_sparse_integers_stay_indexes(db):
    assert db.create_graph("g", [[0], [1000]]).num_nodes == 1001


def test_keys(db):
    keys = ["ann", 'a,"b"', "=1+1", "007", "#x", "Total", "line\nbreak", " é "]
    g = db.create_graph("g", (keys, ["hub"] * len(keys)))
    s = g.sample(["hub"], [-1])
    assert s.key == ["hub", *keys]
    assert g.sample(s.node[:1], [-1], indexes=True).key == s.key
    assert g.sample("hub", [-1], keys=False).key is None
    assert [b.key[0] for b in g.loader(["007", "ann"], [1])] == ["007", "ann"]
    with pytest.raises(KeyError, match="bob"):
        g.sample(["bob"], [1])


def test_types(db):
    edges = {BUYS: [[0, 1, 1], [2, 2, 0]]}
    g = db.create_graph("shop", edges, reverse=True, num_nodes={"user": 4})
    assert g.edge_types == [BUYS, SOLD]
    s = g.sample({"user": [1]}, {None: [-1, -1], BUYS: [0, 0]})
    assert sorted(s.node["item"]) == [0, 2]
    assert len(s.row[SOLD]) == 2
    assert len(s.row[BUYS]) == 0
    other = {("a", "r", "b"): [[0], [0]]}
    with pytest.raises(ladle.ExistsError):
        db.create_graph("shop", other)
    assert db.create_graph("shop", other, overwrite=True).node_types == ["a", "b"]


@pytest.mark.parametrize(
    "spell", [np.datetime64, str, datetime.datetime.fromisoformat, datetime.date.fromisoformat]
)
def test_dates(db, spell):
    days = [spell(f"2024-01-0{day}") for day in (1, 9, 2, 3)]
    g = db.create_graph("g", [[1, 2, 3, 4], [0, 0, 0, 0]], time=days)
    assert g.sample([0], [-1], time=spell("2024-01-05")).edge.tolist() == [0, 2, 3]
    window = datetime.timedelta(days=2)
    assert g.sample([0], [-1], time=spell("2024-01-05"), window=window).edge.tolist() == [3]


def test_weights_and_links(db):
    g = db.create_graph("g", [[1, 2, 3], [0, 0, 0]], weight=[0, 2.5, 0])
    assert g.sample([0], [3], weighted=True).edge.tolist() == [1]
    s = g.sample_links([1], [0], [-1], negatives=2, exclude_links=True, seed=1)
    assert s.edge_label.tolist() == [1, 0, 0]
    assert s.node[s.edge_label_index[:, 0]].tolist() == [1, 0]
    assert 0 not in s.edge
    s = g.sample_links([1, 2], [0, 0], [1], negatives=3, triplet=True)
    assert s.dst_neg_index.shape == (2, 3)


def test_growth_and_files(db, root):
    orders = db.create_graph("orders", root / "examples/orders.csv", time="date")
    assert orders.describe()["time"]["unit"] == "date"
    g = db.create_graph("g", EDGES)
    before = db.at()
    assert g.append([[50], [0]]) == range(600, 601)
    g.delete_edges(edge_ids=[0, 1])
    g.delete_edges([[50], [0]])
    assert (g.num_edges, before.graph("g").num_edges) == (598, 600)
    g.export("g.csv.gz")
    with pytest.warns(ladle.Note, match="header"):
        assert (db.create_graph("again", "g.csv.gz").edge_index() == EDGES[:, 2:]).all()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda db, g: db.create_graph("h", EDGES.T), ValueError, r"\[2, E\]"),
        (lambda db, g: db.create_graph("h", EDGES / 2), ValueError, "integers"),
        (lambda db, g: db.create_graph("h", [[0], [-1]]), ValueError, "-1"),
        (lambda db, g: db.create_graph("h", [[0, 1], [1]]), ValueError, "edges"),
        (lambda db, g: db.create_graph("h", EDGES, time=[1]), ValueError, "time"),
        (lambda db, g: db.create_graph("h", EDGES, nodes=1), TypeError, "nodes"),
        (lambda db, g: db.create_graph("h", "missing.csv"), FileNotFoundError, "missing"),
        (lambda db, g: db.create_graph("g", EDGES), ladle.ExistsError, '"g"'),
        (lambda db, g: g.sample([50], [1]), IndexError, "50"),
        (lambda db, g: g.sample([1.5], [1]), ValueError, "integers"),
        (lambda db, g: g.sample([1], [-2]), ValueError, "fan-out"),
        (lambda db, g: g.sample([1], [1], seed=1 << 64), ValueError, "64 bits"),
        (lambda db, g: g.sample([1], [1], repalce=True), TypeError, "repalce"),
        (lambda db, g: db.graph("h"), KeyError, '"h"'),
        (lambda db, g: db.tensor("g"), ValueError, "graph"),
    ],
)
def test_refusals(db, call, error, words):
    g = db.create_graph("g", EDGES)
    with pytest.raises(error, match=words):
        call(db, g)
    assert db.version == 1


def test_keys_arrive_byte_for_byte(db):
    keys = [
        "'@x",
        "@x",
        "''@x",
        " a",
        "a ",
        "#a",
        '"a"',
        "a\r\nb",
        "\ufeffa",
        "7.0",
        "a\0",
        "a",
        "NaN",
    ]
    g = db.create_graph("g", (keys[:6], keys[6:12]))
    assert g.add_nodes(keys[12:]) == range(12, 13)
    assert sorted(g.keys()) == sorted(keys) == sorted(g.sample(keys, [0]).key)
    assert [g.keys()[node] for node in g.nodes_of(keys)] == keys
    rows = db.merge_tensor("x", [(keys, np.arange(13))], sparse=True)
    assert g.sample(keys, [0], node_features=["x"]).node_features["x"].tolist() == list(range(13))
    assert sorted(rows.keys()) == sorted(keys)
    g.delete_edges((keys[:1], keys[6:7]))
    assert g.edge_ids().tolist() == [1, 2, 3, 4, 5]


def test_adding_nodes(db):
    g = db.create_graph("g", [[0], [1]], node_time=[3, 4])
    assert g.add_nodes(2, time=[5, 6]) == range(2, 4)
    assert g.add_nodes([7, 5], "tag") == range(2)
    assert (g.keys("tag"), g.nodes_of([5], "tag").tolist(), g.num_nodes) == (["7", "5"], [1], 6)
    for call, error, words in [
        (lambda: g.add_nodes(1, "node"), ValueError, "time"),
        (lambda: g.add_nodes(["5"], "tag"), ladle.ExistsError, "taken"),
        (lambda: g.keys("node"), ValueError, "no keys"),
        (lambda: g.keys(), ValueError, "node type"),
        (lambda: g.nodes_of(["6"], "tag"), KeyError, "6"),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_rows_without_keys_need_an_order(db):
    g = db.create_graph("g", (["c", "a"], ["a", "b"]))
    db.create_tensor("x", [0, 1, 2])
    db.create_tensor("y", [0, 1, 2], by="node")
    with pytest.raises(ValueError, match="node_order=True"):
        g.sample(["a"], [0], node_features=["x"])
    assert g.sample(["a"], [0], node_features=["x"], node_order=True).node_features["x"] == [1]
    assert g.sample(["a"], [0], node_features=["y"]).node_features["y"] == [1]


def test_messages_name_keywords(db):
    Path("e.csv").write_text("src,dst,t\n--ids key,b,01/02/2024\n")
    with pytest.raises(ValueError, match='date_order="dmy" or date_order="mdy"'):
        db.create_graph("g", "e.csv", time="t", header=True)
    g = db.create_graph("g", (["a"], ["b"]), time=[1])
    with pytest.raises(ValueError, match="ignore_time=True"):
        g.sample(["a"], [1])
    with pytest.raises(KeyError, match='"x --ids key"'):
        g.nodes_of(["x --ids key"])


def test_reprs_show_shapes(db):
    g = db.create_graph("g", [[1, 2], [0, 0]])
    assert "3 nodes and 2 edges" in repr(g)
    assert "node=<shape (3,)>, edge_index=<shape (2, 2)>" in repr(g.sample([0], [5]))
    assert "float64 [4, 2]" in repr(db.create_tensor("x", np.ones((4, 2))))
    db.remove("g")
    assert repr(g).startswith("<ladle.Graph 'g' in ")
