"""Graphs that were imported from tables, beside those that relbench builds from the same."""

import pickle
import uuid
import zlib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from relbench.base import Database, Table, TaskType
from relbench.modeling.graph import get_node_train_table_input, make_pkey_fkey_graph
from relbench.modeling.nn import HeteroEncoder, HeteroGraphSAGE, HeteroTemporalEncoder
from relbench.modeling.utils import get_stype_proposal
from torch_frame import stype
from torch_frame.config import TextEmbedderConfig
from torch_frame.data import StatType
from torch_frame.data.mapper import TimestampTensorMapper
from torch_geometric.sampler import NodeSamplerInput

import ladle
from ladle.pyg import NeighborLoader, NeighborSampler, _embedding, append_data, get_data, put_data
from ladle.pyg._calendar import NULL, parts_of

START = pd.Timestamp("2023-11-01")
MIDDLE = pd.Timestamp("2024-01-01")
USERS, ITEMS, ORDERS = 40, 12, 300
TYPES = {
    "users": {
        "zip": stype.categorical,
        "city": stype.categorical,
        "age": stype.numerical,
        "born": stype.timestamp,
        "tags": stype.multicategorical,
        "likes": stype.multicategorical,
    },
    "goods": {"shape": stype.embedding, "name": stype.text_embedded, "hue": stype.embedding},
    "orders": {"price": stype.numerical, "at": stype.timestamp, "way": stype.categorical},
    "pairs": {},
}


class Embedder:
    def __init__(self, salt=0):
        self.salt, self.seen = salt, []

    def __call__(self, texts):
        self.seen += [text for text in texts if text not in _embedding._PROBES]
        codes = [zlib.crc32(text.encode(), self.salt) for text in texts]
        return torch.tensor([[code % 97, code % 89, code % 83] for code in codes]) / 97


def config(embedder=None):
    return TextEmbedderConfig(embedder or Embedder(), batch_size=5)


def dates(seconds):
    """relbench's own conversion of times is right only for nanoseconds."""
    return (START + pd.to_timedelta(seconds, "s")).as_unit("ns")


def database():
    rng = np.random.default_rng(0)

    def words(choices, count):
        return [[*map(str, rng.choice(choices, n, False))] for n in rng.integers(4, size=count)]

    users = pd.DataFrame(
        {
            "id": np.arange(USERS),
            "zip": rng.choice([10, 20, 30], USERS),
            "city": pd.Series(rng.choice(["Oslo", "Rome", "Bern", None], USERS), dtype=object),
            "age": np.where(rng.random(USERS) < 0.2, np.nan, rng.integers(18, 80, USERS)),
            "born": pd.Series(dates(rng.integers(-2e9, -5e8, USERS))).mask(np.arange(USERS) == 3),
            "tags": [None, *words([*"abcde"], USERS - 1)],
            "likes": words([*"wxyz"], USERS),
        }
    )
    items = pd.DataFrame(
        {
            "id": np.arange(ITEMS),
            "shape": [*rng.random((ITEMS, 4), np.float32)],
            "name": [f"item number {i} é" for i in range(ITEMS)],
            "hue": [*rng.random((ITEMS, 2), np.float32)],
        }
    )
    orders = pd.DataFrame(
        {
            "id": np.arange(ORDERS),
            "user": pd.Series(rng.integers(USERS, size=ORDERS), dtype="Int64"),
            "item": rng.integers(ITEMS, size=ORDERS),
            "at": dates(rng.choice(10**7, ORDERS, False)),
            "price": rng.gamma(2, 5, ORDERS),
            "way": rng.choice(["post", "van"], ORDERS),
        }
    )
    orders.loc[::17, "user"] = None
    pairs = pd.DataFrame({"a": rng.permutation(ITEMS), "b": rng.permutation(ITEMS)})
    return Database(
        {
            "users": Table(users, {}, "id"),
            "goods": Table(items, {}, "id"),
            "orders": Table(orders, {"user": "users", "item": "goods"}, "id", "at"),
            "pairs": Table(pairs, {"a": "goods", "b": "goods"}),
        }
    )


def of_relbench(**options):
    types = {table: dict(columns) for table, columns in TYPES.items()}
    return make_pkey_fkey_graph(database(), types, config(), **options)


@pytest.fixture
def shop(db):
    return db.import_tables("shop", database(), {t: {"columns": c} for t, c in TYPES.items()})


def task(count=50):
    rng = np.random.default_rng(1)
    times = dates(rng.integers(10**7, size=count))
    columns = {"user": rng.integers(USERS, size=count), "when": times, "churn": rng.random(count)}
    return Table(pd.DataFrame(columns), {"user": "users"}, time_col="when")


def loader(data, inputs, fanout=(3, 3), **options):
    options = {"time_attr": "time", "temporal_strategy": "last", "batch_size": 16} | options
    return NeighborLoader(data, [*fanout], input_nodes=inputs, **options)


def cells(tf, column):
    """The order within a cell is that of a Python set in PyTorch Frame."""
    lists = tf.get_col_feat(column)
    return [sorted(lists[row, 0].tolist()) for row in range(len(tf))]


def assert_same_frames(got, wanted):
    assert (len(got), got.col_names_dict) == (len(wanted), wanted.col_names_dict)
    for kind, names in wanted.col_names_dict.items():
        ours, theirs = got.feat_dict[kind], wanted.feat_dict[kind]
        assert (type(ours), ours.dtype) == (type(theirs), theirs.dtype)
        if kind == stype.multicategorical:
            assert [cells(got, n) for n in names] == [cells(wanted, n) for n in names]
        elif kind == stype.embedding:
            assert ours.offset.equal(theirs.offset)
            assert not len(got) or ours.values.equal(theirs.values)
        else:
            torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)


def assert_same_stats(got, wanted):
    assert {name: one.keys() for name, one in got.items()} == {
        name: one.keys() for name, one in wanted.items()
    }
    for name, stats in wanted.items():
        for stat, value in stats.items():
            own = got[name][stat]
            if stat in (StatType.COUNT, StatType.MULTI_COUNT):
                assert dict(zip(*own, strict=True)) == dict(zip(*value, strict=True))
            else:
                assert np.asarray(own) == pytest.approx(np.asarray(value), rel=1e-6), (name, stat)


def forward(data, batch, stats=None):
    """Runs RelBench's three modules as its own model does."""
    torch.manual_seed(0)
    names = {table: data[table].tf.col_names_dict for table in data.node_types}
    small = {"channels": 8, "num_layers": 1}
    encoder = HeteroEncoder(8, names, stats or data.col_stats, torch_frame_model_kwargs=small)
    ages = HeteroTemporalEncoder([t for t in data.node_types if "time" in data[t]], 8)
    x = encoder.eval()(batch.tf_dict)
    for table, age in ages(batch["users"].seed_time, batch.time_dict, batch.batch_dict).items():
        x[table] = x[table] + age
    x = HeteroGraphSAGE(data.node_types, data.edge_types, 8)(x, batch.edge_index_dict)
    return x["users"][: batch["users"].batch_size]


def test_the_graph_and_its_statistics_are_relbenchs(db, shop):
    wanted, stats = of_relbench()
    data = get_data(db, "shop", text_embedder_cfg=config())
    assert {*data.node_types, *data.edge_types} == {*wanted.node_types, *wanted.edge_types}
    for kind in wanted.edge_types:
        assert sorted(data[kind].edge_index.T.tolist()) == sorted(
            wanted[kind].edge_index.T.tolist()
        )
    assert data.time_dict.keys() == {"orders"}
    assert data["orders"].time.equal(wanted["orders"].time)
    for table in wanted.node_types:
        assert_same_stats(data.col_stats[table], stats[table])
    # Categories with equal counts may be in another order, so the frames share their statistics.
    same = get_data(db, "shop", text_embedder_cfg=config(), col_stats=stats)
    for table in wanted.node_types:
        assert_same_frames(same[table].tf, wanted[table].tf)
    for table in "goods", "orders", "pairs":
        assert_same_frames(data[table].tf, wanted[table].tf)


def last_sample(graph, user, time, fanout):
    """Returns the nodes and the edges that PyG's strategy "last" takes from relbench's graph."""
    nodes, edges, frontier = {("users", user)}, set(), [("users", user)]
    for count in fanout:
        found = set()
        for kind in graph.edge_types:
            src, dst = graph[kind].edge_index
            for node in [node for table, node in frontier if table == kind[2]]:
                others = src[dst == node]
                if "time" in graph[kind[0]]:
                    times = graph[kind[0]].time[others]
                    others = others[times <= time][times[times <= time].argsort()][-count:]
                edges |= {(kind, other, node) for other in others.tolist()}
                found |= {(kind[0], other) for other in others.tolist()}
        frontier, nodes = found - nodes, nodes | found
    return nodes, edges


@pytest.mark.parametrize("way", ["import_tables", "put_data"])
def test_last_samples_are_those_of_relbenchs_graph(db, shop, way):
    wanted, stats = of_relbench()
    about = SimpleNamespace(entity_col="user", entity_table="users", target_col="churn")
    about.task_type = TaskType.REGRESSION
    inputs = get_node_train_table_input(task(), about)
    if way == "put_data":
        data = put_data(db, "stored", wanted, col_stats=stats)
    else:
        data = get_data(db, "shop", text_embedder_cfg=config(), col_stats=stats)
    options = {"input_time": inputs.time, "transform": inputs.transform}
    batches = list(loader(data, inputs.nodes, (3, 2, 2), **options))
    assert torch.cat([batch["users"].seed_time for batch in batches]).equal(inputs.time)
    assert torch.cat([batch["users"].y for batch in batches]).equal(inputs.target)
    for batch in batches:
        for i, place in enumerate(batch["users"].input_id.tolist()):
            nodes = {
                (table, node)
                for table in batch.node_types
                for node in batch[table].n_id[batch[table].batch == i].tolist()
            }
            edges = {
                (kind, int(batch[kind[0]].n_id[src]), int(batch[kind[2]].n_id[dst]))
                for kind in batch.edge_types
                for src, dst in batch[kind].edge_index.T
                if batch[kind[2]].batch[dst] == i
            }
            seed = int(inputs.nodes[1][place]), inputs.time[place]
            assert (nodes, edges) == last_sample(wanted, *seed, (3, 2, 2))
        assert batch["orders"].time.equal(wanted["orders"].time[batch["orders"].n_id])
        for table in wanted.node_types:
            assert_same_frames(batch[table].tf, wanted[table].tf[batch[table].n_id])
    assert forward(data, batches[0]).isfinite().all()


def test_removed_columns_are_as_in_relbench(db, shop):
    removed = [("users", name) for name in ("city", "likes", "born", "age")]
    removed += [("goods", "hue"), *(("orders", name) for name in TYPES["orders"])]
    wanted, stats = of_relbench(remove_columns=removed)
    options = {"remove_columns": removed, "text_embedder_cfg": config()}
    data, same = get_data(db, "shop", **options), get_data(db, "shop", col_stats=stats, **options)
    for table in wanted.node_types:
        assert_same_frames(same[table].tf, wanted[table].tf)
        assert_same_stats(data.col_stats[table], stats[table])
    db.import_tables("less", database(), {"users": {"columns": {"city": "ignore"}}})
    less = get_data(db, "less", remove_columns=[("users", "city"), ("users", "id")])
    assert "city" not in less.col_stats["users"]
    with pytest.raises(ladle.InvalidError, match="has 'cty', but users has only"):
        get_data(db, "shop", remove_columns=[("users", "cty")])
    with pytest.raises(ladle.InvalidError, match=r"pass remove_columns=\[\('users'"):
        get_data(db, "shop", col_stats=stats)


def test_the_types_that_relbench_proposes_can_be_passed_on(db):
    tables = database()
    tables.table_dict["goods"].df.drop(columns=["shape", "hue"], inplace=True)
    types = get_stype_proposal(tables)
    db.import_tables("g", tables, {table: {"columns": own} for table, own in types.items()})
    wanted, _ = make_pkey_fkey_graph(tables, types, config())
    data = get_data(db, "g", text_embedder_cfg=config())
    for table in wanted.node_types:
        assert data[table].tf.col_names_dict == wanted[table].tf.col_names_dict


def test_a_batch_has_the_right_rows_after_an_update_has_moved_an_edge(db, shop):
    moved = database().table_dict["orders"].df.iloc[[1]].assign(user=0, price=123.5)
    db.import_tables("shop", {"orders": moved}, append=True, changed="update")
    inputs = "users", pd.DataFrame({"user": [0], "at": [pd.Timestamp("2025-01-01")]})
    (batch,) = loader(get_data(db, "shop"), inputs, [-1])
    edges = pd.DataFrame(shop.rows(batch)["orders", "f2p_user", "users"]).set_index("id")
    assert edges["user"].eq(0).all()
    assert edges["_added"].eq(db.version).to_dict() == {key: key == 1 for key in edges.index}
    assert batch["orders"].tf.get_col_feat("price")[batch["orders"].n_id == 1].item() == 123.5


def test_statistics_before_a_time_are_those_of_the_earlier_rows(db, shop):
    earlier = database().upto(MIDDLE)
    earlier.table_dict["orders"].df.reset_index(drop=True, inplace=True)
    earlier.table_dict["orders"].pkey_col = None
    _, stats = make_pkey_fkey_graph(earlier, {t: dict(c) for t, c in TYPES.items()}, config())
    for before in MIDDLE, "2024-01-01", int(MIDDLE.timestamp()):
        assert_same_stats(get_data(db, "shop", before=before).col_stats["orders"], stats["orders"])


def new_user(key=USERS, **columns):
    user = {"id": key, "zip": 99, "city": "Kyiv", "age": 30.0, "born": pd.Timestamp("1901-05-05")}
    return {"users": pd.DataFrame([user | {"tags": ["new", "a"], "likes": ["new"]} | columns])}


def test_what_the_statistics_lack_reaches_no_other_columns_embedding(db, shop):
    data = get_data(db, "shop")
    stats = data.col_stats["users"]
    db.import_tables("shop", new_user(), append=True)
    inputs = "users", pd.DataFrame({"id": [USERS], "at": [MIDDLE]})
    for same in data, get_data(db, "shop", col_stats=data.col_stats):
        (batch,) = loader(same, inputs)
        tf = batch["users"].tf
        assert tf.feat_dict[stype.categorical].tolist() == [[-1, -1]]
        assert cells(tf, "tags") == [[stats["tags"][StatType.MULTI_COUNT][0].index("a")]]
        assert cells(tf, "likes") == [[]]
        year = stats["born"][StatType.YEAR_RANGE][0]
        assert tf.get_col_feat("born")[0, 0, :3].tolist() == [year, 4, 4]
        assert forward(same, batch).isfinite().all()
    fresh = get_data(db, "shop")
    assert fresh.col_stats["users"]["city"][StatType.COUNT][0][3:] == ["Kyiv"]
    assert fresh["users"].tf[USERS].get_col_feat("city").item() == 3


def test_a_code_follows_its_category_through_a_rollback(db, shop):
    version = db.version
    db.import_tables("shop", new_user(), append=True)
    data = get_data(db, "shop", col_stats=get_data(db, "shop").col_stats)
    assert data["users"].tf[USERS].get_col_feat("city").item() == 3
    db.rollback(version)
    db.import_tables("shop", new_user(city="Lima"), append=True)
    db.import_tables("shop", new_user(USERS + 1), append=True)
    assert data["users"].tf[USERS:].get_col_feat("city").tolist() == [[-1], [3]]


def test_a_model_runs_when_no_row_is_before_the_time(db, shop):
    data = get_data(db, "shop", before="2001-01-01")
    assert data.col_stats["orders"]["way"][StatType.COUNT] == ([], [])
    assert forward(data, next(iter(loader(data, task())))).isfinite().all()


def test_the_parts_of_a_timestamp_are_pytorch_frames():
    rng = np.random.default_rng(0)
    for low, high, count in (-6e16, 2e17, 500), (-1e12, 1e12, 500), (1.7e15, 1.71e15, 3):
        micros = rng.integers(int(low), int(high), count)
        micros[1] = NULL
        wanted = TimestampTensorMapper.to_tensor(pd.Series(micros.view("M8[us]")))
        assert parts_of(micros).tolist() == wanted.tolist()
    assert parts_of(np.array([[NULL]]), np.array([2000])).tolist() == [[[-1] * 7]]


def test_text_is_embedded_once_and_then_only_where_it_changes(db, shop, monkeypatch):
    monkeypatch.setattr(_embedding, "_ROWS", 5)
    assert get_data(db, "shop")["goods"].tf.col_names_dict == {stype.embedding: ["hue", "shape"]}
    embedder = Embedder()
    data, version = get_data(db, "shop", text_embedder_cfg=config(embedder)), db.version
    get_data(db, "shop", text_embedder_cfg={"name": config(embedder)})
    get_data(db.at(), "shop", text_embedder_cfg=config(embedder))
    assert (len(embedder.seen), db.version) == (ITEMS, version)

    items = database().table_dict["goods"].df.iloc[[6, 7, 8]]
    items = items.assign(id=[6, 7, ITEMS], name=["renamed", items["name"][7], None])
    db.import_tables("shop", {"goods": items}, append=True, changed="update")
    with pytest.raises(ladle.InvalidError, match="has text that is not embedded"):
        loader(data, task())
    with pytest.raises(ladle.ReadOnlyError, match="cannot be stored here"):
        get_data(db.at(), "shop", text_embedder_cfg=config(embedder))
    get_data(db, "shop", text_embedder_cfg=config(embedder))
    assert embedder.seen[ITEMS:] == ["renamed", ""]

    other = get_data(db, "shop", text_embedder_cfg=config(Embedder(1)))
    texts = [text or "" for text in shop.rows(table="goods", keys=range(ITEMS + 1))["name"]]
    for one, salt in (data, 0), (other, 1):
        assert one["goods"].tf.get_col_feat("name").values.equal(Embedder(salt)(texts))
    with pytest.raises(ladle.InvalidError, match="3 numbers for the text 'name'"):
        get_data(db, "shop", col_stats=data.col_stats)


def test_embedding_goes_on_where_it_was_stopped(db, shop, monkeypatch):
    monkeypatch.setattr(_embedding, "_ROWS", 5)
    embedder = Embedder()

    def failing(texts):
        if len(embedder.seen) == 10:
            raise KeyboardInterrupt
        return embedder(texts)

    with pytest.raises(KeyboardInterrupt):
        get_data(db, "shop", text_embedder_cfg=config(failing))
    data = get_data(db, "shop", text_embedder_cfg=config(embedder))
    assert len(embedder.seen) == ITEMS
    assert_same_frames(data["goods"].tf, of_relbench()[0]["goods"].tf)


def test_vectors_are_not_taken_over_by_other_text(db, shop):
    imported = db.version
    data = get_data(db, "shop", text_embedder_cfg=config())
    with pytest.raises(ladle.InvalidError, match="not embedded at this version"):
        loader(data, task()).load(0, 0, at=imported)
    tables = database()
    names = tables.table_dict["goods"].df["name"].str.replace("item", "ITEM")
    tables.table_dict["goods"].df["name"] = names
    db.import_tables("shop", tables, {"goods": {"columns": TYPES["goods"]}}, overwrite=True)
    data = get_data(db, "shop", text_embedder_cfg=config())
    assert data["goods"].tf.get_col_feat("name").values.equal(Embedder()(names.tolist()))


def test_a_transaction_imports_and_embeds_in_one_version(db):
    version, embedder = db.version, Embedder()
    with db.transaction() as tx:
        tx.import_tables("shop", database(), {"goods": {"columns": TYPES["goods"]}})
        inside = get_data(tx, "shop", text_embedder_cfg=config(embedder))["goods"].tf
    assert inside == get_data(db, "shop", text_embedder_cfg=config(embedder))["goods"].tf
    assert (db.version, len(embedder.seen)) == (version + 1, ITEMS)


def keyed_shop(db):
    """Has integer keys that are not the nodes' numbers, and a table of events as edges."""
    times = pd.to_datetime(["2024-01-01 01:00:00.5", "2024-01-02 01:00:00.0"]).tz_localize("CET")
    users = pd.DataFrame(
        {"plan": pd.Categorical(["free", "paid", None]), "n": pd.array([1, None, 3], "Int32")},
        pd.Index([2, 0, 50], name="id"),
    )
    tables = {
        "users": users,
        "goods": pl.DataFrame({"id": ["007", "x"], "tags": [["a", "b"], []]}),
        "orders": pa.table({"user": [0, 2], "at": pa.array(times)}),
        "views": pd.DataFrame({"user": [2, 50, 0], "item": "007", "at": times[0]}, [9, 4, 1]),
    }
    tables["views"]["seconds"] = [1.5, 2.5, 3.5]
    references = {"user": "users", "item": "goods"}
    schema = {
        "users": {"key": "id", "columns": {"n": "numerical"}},
        "goods": {"key": "id"},
        "orders": {"time": "at", "references": {"user": "users"}},
        "views": {"time": "at", "references": references, "edges": ["user", "item"]},
    }
    return db.import_tables("keyed", tables, schema)


def test_tables_of_each_library_and_events_as_edges(db):
    graph = keyed_shop(db)
    data = get_data(db, "keyed")
    assert graph.keys("users") == ["2", "0", "50"]
    assert data["users"].tf.get_col_feat("plan").tolist() == [[0], [1], [-1]]
    assert data["users"].tf.get_col_feat("n").nan_to_num(-9).tolist() == [[1], [-9], [3]]
    assert cells(data["goods"].tf, "tags") == [[0, 1], []]
    assert data["orders"].time.tolist() == [1704067200, 1704153600]
    assert data.col_stats["views"].keys() == {"at", "seconds"}

    inputs = "goods", pa.table({"item": ["007"], "at": [MIDDLE + pd.Timedelta(hours=1)]})
    (batch,) = loader(data, inputs, (3, 3))
    rows = graph.rows(batch)
    assert batch.time_dict.keys() == {"orders"}
    for kind in ("users", "views", "goods"), ("goods", "rev_views", "users"):
        seconds = batch[kind].edge_tf.get_col_feat("seconds").view(-1).tolist()
        assert sorted(seconds) == [1.5, 2.5, 3.5]
        assert pd.DataFrame(rows[kind])["seconds"].tolist() == seconds
        assert batch[kind].edge_time.tolist() == [1704067200] * 3
    assert [*map(str, pd.DataFrame(rows["users"])["id"])] == batch["users"].key
    assert len(pd.DataFrame(rows["orders", "f2p_user", "users"])) == 1
    assert graph.rows(pickle.loads(pickle.dumps(batch))) == rows
    task = pd.DataFrame({"user": [0, 2], "at": pd.Timestamp("2024-02-01")})
    assert forward(data, next(iter(loader(data, ("users", task))))).isfinite().all()


def test_rows_keep_their_values_in_a_dataframe(db):
    keys, times = [2**60 + 1, 2**60 + 3], pd.to_datetime(["2024-01-01 10:00:00.5"] * 3, utc=True)
    orders = pd.DataFrame({"id": range(3), "user": pd.array([keys[0], None, keys[1]], "Int64")})
    orders = orders.assign(at=times, due=times.where([True, False, True]))
    schema = {"users": {"key": "id"}}
    schema["orders"] = {"key": "id", "time": "at", "references": {"user": "users"}}
    graph = db.import_tables("g", {"users": pd.DataFrame({"id": keys}), "orders": orders}, schema)
    rows = graph.rows(table="orders", keys=range(3))
    got = pd.DataFrame(rows)
    assert got["user"].tolist() == pa.table(rows)["user"].to_pylist() == [keys[0], None, keys[1]]
    assert got[["at", "due"]].astype("M8[us, UTC]").equals(orders[["at", "due"]])
    assert {got[name].dtype.kind for name in ("at", "due", "_committed")} == {"M"}


def test_a_removed_reference_takes_its_edges_with_it(db, shop):
    data = get_data(db, "shop", remove_columns=[("orders", "item")])
    gone = {("orders", "f2p_item", "goods"), ("goods", "rev_f2p_item", "orders")}
    for same in data, pickle.loads(pickle.dumps(data)):
        batch = next(iter(loader(same, task())))
        assert {*batch.edge_types} == {*get_data(db, "shop").edge_types} - gone
        assert (len(batch["orders"].tf) > 0, len(batch["goods"].tf)) == (True, 0)
    keyed_shop(db)
    data = get_data(db, "keyed", remove_columns=[("views", "item"), ("views", "user")])
    assert {kind[1] for kind in data.edge_types} == {"f2p_user", "rev_f2p_user"}


@pytest.mark.parametrize("form", ["pandas", "polars", "arrow", "csv", "parquet", "relbench"])
def test_a_task_is_given_by_key(db, form):
    keyed_shop(db)
    times = pd.to_datetime(["2024-01-05", "2023-01-01", "2024-01-06"])
    frame = pd.DataFrame({"label": [0, 1, 2], "when": times, "user": [0, 2, 50]}, [5, 3, 8])
    frame.to_csv("task.csv", index=False)
    frame.to_parquet("task.parquet")
    inputs = {
        "pandas": ("users", frame.assign(when=times.tz_localize("UTC").tz_convert("Asia/Tokyo"))),
        "polars": ("users", pl.from_pandas(frame)),
        "arrow": ("users", pa.Table.from_pandas(frame, preserve_index=False)),
        "relbench": Table(frame, {"user": "users"}, time_col="when"),
    }.get(form, ("users", f"task.{form}"))
    (batch,) = loader(get_data(db, "keyed"), inputs, shuffle=True)
    users = batch["users"]
    assert users.y.equal(users.input_id)
    assert users.n_id[:3].tolist() == [[1, 0, 2][i] for i in users.y]
    assert users.seed_time.tolist() == [int(times[i].timestamp()) for i in users.y.tolist()]
    assert batch["orders"].n_id.tolist() == [0]


def test_a_task_that_is_not_clear_is_refused(db):
    keyed_shop(db)
    data, good = get_data(db, "keyed"), {"user": [0], "at": [MIDDLE], "y": [[0.5, 1]]}

    def batch_of(columns, **options):
        return next(iter(loader(data, ("users", pd.DataFrame(columns)), **options)))["users"]

    with pytest.raises(ladle.NotFoundError, match=r"the task's column 'user'.*\b1\b"):
        batch_of(good | {"user": [1]})
    for columns, options, message in [
        (good | {"z": [1]}, {}, "its label may be y or z"),
        ({"y": [0], "who": [2], "at": [MIDDLE]}, {}, "which has the keys is not clear"),
        ({"user": [0], "day": [1704067200]}, {}, "no column of the task's table is clearly its"),
        (good | {"at": [pd.NaT]}, {}, "row 0 of the task's table has no time"),
        (good | {"y": ["yes"]}, {}, "must be numbers"),
        (good, {"time_attr": None}, 'needs time_attr="time"'),
        (good, {"input_time": [5]}, "cannot go with input_time"),
    ]:
        with pytest.raises(ladle.InvalidError, match=message):
            batch_of(columns, **options)
    assert batch_of(good | {"z": [1]}, input_columns={"label": "y"}).y.tolist() == [[0.5, 1]]
    seconds = batch_of({"user": [0], "day": [1704067200]}, input_columns={"time": "day"})
    assert (seconds.seed_time.tolist(), "y" in seconds) == ([1704067200], False)


def test_numbers_are_seconds_whichever_unit_the_tables_came_in(db):
    orders = pd.DataFrame({"user": 1, "at": [1704067200_500, 1704067260_000, 1704067320_000]})
    schema = {"users": {"key": "id"}, "orders": {"time": "at", "references": {"user": "users"}}}
    tables = {"users": pd.DataFrame({"id": [1]}), "orders": orders}
    db.import_tables("g", tables, schema, time_unit="ms")
    (batch,) = loader(get_data(db, "g"), "users", input_time=[1704067270], window=30)
    assert batch["orders"].time.tolist() == [1704067260]
    assert batch["users"].seed_time.tolist() == [1704067270]


def test_loaders_with_one_seed_give_the_ends_of_links_together(db, shop):
    data, links = get_data(db, "shop"), database().table_dict["orders"].df.dropna()
    ends = [
        loader(data, (table, links[[column, "at"]]), shuffle=True, seed=3)
        for table, column in (("users", "user"), ("goods", "item"))
    ]
    for users, items in zip(*ends, strict=True):
        assert users["users"].input_id.equal(items["goods"].input_id)
        assert users["users"].seed_time.equal(items["goods"].seed_time)


def test_the_data_pickles_and_can_be_stored_under_another_name(db, shop):
    data = get_data(db, "shop", text_embedder_cfg=config())
    inputs = "users", torch.arange(5)
    times = {"input_time": torch.full((5,), int(MIDDLE.timestamp()))}
    (wanted,) = loader(data, inputs, **times)
    for other in pickle.loads(pickle.dumps(data)), put_data(db, "copy", data):
        (batch,) = loader(other, inputs, **times)
        assert batch.tf_dict == wanted.tf_dict
        assert batch["orders"].time.equal(wanted["orders"].time)
        assert forward(other, batch).equal(forward(data, wanted))
    with pytest.raises(ladle.ExistsError, match="was imported from tables"):
        put_data(db, "shop", data)
    with pytest.raises(ladle.InvalidError, match=r"import_tables\(\.\.\., append=True\)"):
        append_data(db, "shop", data.to_data())
    with pytest.raises(ladle.InvalidError, match="was not imported from tables"):
        get_data(db, "copy", before=MIDDLE)
    plain = data.to_data()
    db.remove("shop")
    put_data(db, "shop", plain)
    assert get_data(db, "shop").to_data().tf_dict == plain.tf_dict


def test_seed_times_on_another_scale_are_refused(db, shop):
    data, table = get_data(db, "shop"), task()
    table.df["when"] = table.df["when"].dt.as_unit("us")
    about = SimpleNamespace(entity_col="user", entity_table="users", target_col="churn")
    about.task_type = TaskType.REGRESSION
    inputs = get_node_train_table_input(table, about)
    with pytest.raises(ladle.InvalidError, match=r"another scale.*get_node_train_table_input"):
        loader(data, inputs.nodes, input_time=inputs.time)
    sampler = NeighborSampler(data, [2], time_attr="time")
    with pytest.raises(ladle.InvalidError, match="another scale"):
        sampler.sample_from_nodes(NodeSamplerInput(None, inputs.nodes[1], inputs.time, "users"))
    with pytest.raises(ladle.InvalidError, match="from 20240101 to 20240101"):
        loader(data, ("users", pd.DataFrame({"id": [0], "time": [20240101]})))
    with pytest.raises(ladle.InvalidError, match="another scale"):
        get_data(db, "shop", before=20240101)
    for times in [0, 1704067200], [1600000000] * 2, ["1970-01-02"] * 2:
        batch = next(iter(loader(data, ("users", [0, 1]), input_time=times, batch_size=1)))
        assert len(batch["orders"].tf) == 0


@pytest.mark.parametrize(("stored", "given"), [(1, 1000), (1000, 1)])
def test_plain_seed_times_in_another_unit_are_refused(db, stored, given):
    orders = pd.DataFrame({"user": 1, "at": np.array([1704067200, 1704067320]) * stored})
    schema = {"users": {"key": "id"}, "orders": {"time": "at", "references": {"user": "users"}}}
    graph = db.import_tables("g", {"users": pd.DataFrame({"id": [1]}), "orders": orders}, schema)
    data, times = get_data(db, "g"), [1704067250 * given, 1704067250 * stored]

    def own_loader(times):
        return list(graph.loader([1, 1], [-1], node_type="users", time=times, batch_size=1))

    for wrong in (
        lambda: loader(data, ("users", pd.DataFrame({"id": [1], "time": times[:1]}))),
        lambda: graph.sample({"users": [1]}, [-1], time=times[0]),
        lambda: own_loader(times[:1] * 2),
    ):
        with pytest.raises(ladle.InvalidError, match=r"another scale.*1,000 times too"):
            wrong()
    assert len(own_loader(times)[1].node["orders"]) == 1
    batches = list(loader(data, ("users", [0, 0]), input_time=times, batch_size=1))
    assert len(batches[1]["orders"].tf) == 1


def test_uuid_keys_go_in_and_out_as_they_are(db):
    keys = [uuid.UUID(bytes=bytes(range(i, i + 16))) for i in (10, 120, 200)]
    users, orders = pd.DataFrame({"id": keys}), pd.DataFrame({"user": keys[:2], "at": MIDDLE})
    schema = {"users": {"key": "id"}, "orders": {"time": "at", "references": {"user": "users"}}}
    graph = db.import_tables("g", {"users": users[:2], "orders": orders}, schema)
    day = {"users": pd.DataFrame({"id": [key.bytes for key in keys]})}
    day["orders"] = pd.DataFrame({"user": [str(keys[2]).upper()], "at": MIDDLE})
    db.import_tables("g", day, append=True)
    users.to_parquet("users.parquet")
    of = {"top": "users", "best": "users"}
    for some in keys, [key.bytes for key in keys], [*map(str, keys)]:
        (batch,) = loader(get_data(db, "g"), ("users", pd.DataFrame({"user": some, "at": MIDDLE})))
        assert (batch["users"].key, len(batch["orders"].tf)) == ([*map(str, keys)], 3)
        columns = {"top": [[1], [-1], [0]], "best": [1, -1, 0]}
        graph.export_nodes("p.parquet", columns, type="users", keys=some, keys_of=of)
        assert len(pd.read_parquet("users.parquet").merge(pd.read_parquet("p.parquet"))) == 3
    written = pq.read_table("p.parquet").to_pydict()
    assert (written["top"][0], written["best"]) == ([str(keys[1])], [keys[1], None, keys[0]])
    db.import_tables("g", {"users": pd.DataFrame({"id": ["guest"]})}, append=True)
    graph.export_nodes("p.parquet", type="users")
    assert pd.read_parquet("p.parquet")["id"].tolist() == [*map(str, keys), "guest"]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_an_export_merges_with_the_task_whose_times_it_has(db, shop, zone):
    frame = pd.DataFrame({"id": [3, 4], "time": pd.date_range("2024-02-01", periods=2, tz=zone)})
    for same in frame, pa.table(frame), pl.from_pandas(frame):
        shop.export_nodes("p.parquet", type="users", keys=frame["id"], time=same["time"])
        assert len(frame.merge(pd.read_parquet("p.parquet"))) == 2


def test_a_tasks_row_numbers_are_neither_keys_nor_labels(db):
    keyed_shop(db)
    data = get_data(db, "keyed")

    def batch_of(task, **options):
        return next(iter(loader(data, ("users", task), **options)))["users"]

    for key in "user", "customer":
        pd.DataFrame({key: [50, 0], "at": MIDDLE}, [7, 8]).to_csv("task.csv")
        for same in "task.csv", pd.read_csv("task.csv", parse_dates=["at"]):
            assert (batch_of(same).key[:2], "y" in batch_of(same)) == (["50", "0"], False)
    both = pd.DataFrame({"id": [0, 2], "customer": [50, 0], "at": MIDDLE})
    for frame, named, message in [
        (both, {}, "its key may be id or customer"),
        (both.assign(y=0.5), {"label": "y"}, "its key may be id or customer"),
        (both.rename(columns={"id": "n"})[["n", "at", "customer"]], {}, "may be n or customer"),
        (both, {"key": "customer"}, "id looks like an identifier"),
        (both[["id", "at"]].reset_index(), {}, "index looks like an identifier"),
    ]:
        with pytest.raises(ladle.InvalidError, match=message):
            batch_of(frame, input_columns=named)
    assert batch_of(both, input_columns={"key": "customer", "label": None}).key[:2] == ["50", "0"]
    for name, labels in ("churn", [0, 0]), ("y", [2, 0]), ("visits", [2, 7]):
        assert batch_of(both[["id", "at"]].assign(**{name: labels})).y.tolist() == labels
