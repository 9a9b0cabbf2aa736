"""Folders of related tables, imported as a graph."""

import io
import json
import sys
from gzip import compress
from pathlib import Path

import pytest

import ladle
from ladle import _progress

SCHEMA = {
    "users": {"key": "id", "columns": {"city": "categorical"}},
    "items": {"key": "id", "columns": {"name": "text"}},
    "orders": {"key": "id", "time": "at", "references": {"user": "users", "item": "items"}},
    "views": {
        "time": "at",
        "references": {"user": "users", "item": "items"},
        "edges": ["user", "item"],
    },
}
ORDERS = "id,user,item,at,price\n"
FILES = {
    "users.csv.gz": "id,city\nann,Oslo\nbo,Rome\ncy,Rome\n",
    "items.jsonl": '{"id": 7, "name": "a pen"}\n{"id": 3, "name": null}\n',
    "orders/1.csv": ORDERS + "a,ann,7,2024-01-01,1.5\nb,bo,7,2024-01-02,\n",
    "orders/2.csv": ORDERS + "c,ann,3,2024-01-03,4.5\n",
    "views.csv": "user,item,at,seconds\nbo,3,2024-01-01,10.5\nann,3,2024-01-02,20.5\n",
}
NEXT_DAY = {"orders.csv": ORDERS + "d,ann,3,2024-01-04,9\n"}
VIEWS = "users", "views", "items"


def write(folder, files):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(compress(text.encode()) if name.endswith(".gz") else text.encode())
    return folder


@pytest.fixture
def shop(db):
    return db.import_tables("shop", write("shop", FILES), SCHEMA, message="the first days")


def sizes(graph):
    return {table["name"]: table["rows"] for table in graph.tables()}


def test_a_folder_gives_a_type_for_each_table_and_two_for_each_reference(db):
    others = ".hidden", "_SUCCESS", "README", "LICENSE.txt", "notes.md", "make.py", "schema.svg"
    graph = db.import_tables("g", write("shop", FILES | dict.fromkeys(others, "x")), SCHEMA)
    assert sizes(graph) == {"users": 3, "items": 2, "orders": 3, "views": 2}
    assert graph.keys("items") == ["7", "3"]
    assert graph.edge_index(("orders", "f2p_user", "users")).tolist() == [[0, 1, 2], [0, 1, 0]]
    assert len(graph.edge_types) == 6
    users = next(table for table in graph.tables(categories=True) if table["name"] == "users")
    assert users["columns"][0]["categories"] == ["Rome", "Oslo"]


@pytest.mark.parametrize("place", ["shop/schema.json", "shop/schema.yml", "shop/mine.json"])
def test_a_schema_may_be_a_file(db, place):
    write("shop", FILES)
    Path(place).write_text(json.dumps(SCHEMA))
    graph = db.import_tables("g", "shop", place if "mine" in place else None)
    assert sizes(graph).keys() == SCHEMA.keys()


def test_a_folder_of_relbench_is_read_as_it_is(db):
    manifest = """
name: shop
manifest_version: 1
val_timestamp: '2024-01-02'
test_timestamp: '2024-01-02 12:00:00'
tables:
  users: {pkey: id, time_col: null, fkeys: {}}
  orders: {pkey: id, time_col: at, fkeys: {user: users}}
"""
    files = {f"db/{name}": text for name, text in FILES.items() if name[0] in "uo"}
    write("rel", files | {"manifest.yaml": manifest, "tasks/churn/train.csv": "a\n1\n"})
    graph = db.import_tables("g", "rel")
    assert sizes(graph) == {"users": 3, "orders": 3}
    assert graph.column_stats("orders")["price"]["mean"] == 1.5


def test_without_a_schema_one_is_proposed_and_nothing_imported(db):
    write("shop", FILES | {"schema.json": ""})
    version = db.version
    with pytest.raises(ladle.InvalidError, match="nothing is imported without a schema") as caught:
        db.import_tables("g", "shop")
    proposed, message = db.propose_schema("shop"), str(caught.value)
    assert json.loads(message[message.index("\n{") :]) == proposed
    assert db.version == version
    assert proposed["orders"]["references"] == SCHEMA["orders"]["references"]
    assert sizes(db.import_tables("g", "shop", proposed))["orders"] == 3


def test_what_is_no_set_of_tables_is_refused(db):
    with pytest.raises(ladle.InvalidError, match='would both be the table "users"'):
        db.import_tables("g", write("twice", FILES | {"users.tsv": "id\n"}), SCHEMA)
    with pytest.raises(ladle.InvalidError, match="there is no table in empty"):
        db.import_tables("g", write("empty", {"README.md": "x"}), SCHEMA)
    with pytest.raises(FileNotFoundError):
        db.import_tables("g", "missing", SCHEMA)
    with pytest.raises(TypeError, match="the table 'users' must be a path"):
        db.import_tables("g", {"users": [1, 2]}, SCHEMA)
    with pytest.raises(TypeError, match="unexpected keyword argument 'dangle'"):
        db.import_tables("g", write("shop", FILES), SCHEMA, dangle="null")
    assert "g" not in db


def test_a_rule_is_named_as_a_keyword(db, shop):
    write("day", {"orders.csv": ORDERS + "d,nobody,3,2024-01-04,9\n"})
    with pytest.raises(ladle.InvalidError, match='dangling="null"'):
        db.import_tables("shop", "day", append=True)
    with pytest.warns(ladle.Note):
        db.import_tables("shop", "day", append=True, dangling="null")
    assert shop.rows(table="orders", keys=["d"])["user"] == [None]


def test_a_transaction_imports_and_appends_in_one_version(db):
    version = db.version
    with db.transaction() as tx:
        tx.import_tables("g", write("shop", FILES), SCHEMA)
        tx.import_tables("g", {"orders": write("day", NEXT_DAY) + "/orders.csv"}, append=True)
        assert "g" not in db
    assert (db.version, sizes(db.graph("g"))["orders"]) == (version + 1, 4)


def test_statistics_can_keep_to_the_rows_before_a_time(shop):
    whole = shop.column_stats()
    assert (whole["orders"]["price"]["mean"], whole["orders"]["price"]["nulls"]) == (3, 1)
    assert whole["users"]["city"]["counts"] == [2, 1]
    for before in "2024-01-03", 1704240000:
        assert shop.column_stats("orders", before)["price"]["mean"] == 1.5


def test_the_rows_behind_a_sample_are_those_of_its_version(db, shop):
    first = db.version
    old = shop.sample({"users": ["ann"]}, [-1, 1], time="2024-02-01")
    db.import_tables("shop", write("day", NEXT_DAY), append=True, message="a day")
    write("fix", {"orders.csv": ORDERS + "a,ann,7,2024-01-01,2.5\n"})
    db.import_tables("shop", "fix", append=True, changed="update")

    rows = shop.rows(old)
    assert rows["orders"]["id"] == old.key["orders"]
    assert rows["orders"]["_row"] == old.node["orders"].tolist()
    assert rows["orders"]["price"][rows["orders"]["id"].index("a")] == 1.5
    assert {*rows["orders"]["_added"], *rows["orders"]["_updated"]} == {first, None}
    assert rows[VIEWS[2], "rev_views", VIEWS[0]]["seconds"][0] == 20.5
    for columns in rows.values():
        assert len({len(values) for values in columns.values()}) == 1

    now = shop.rows(table="orders", keys=["d", "a"])
    assert (now["price"], now["_updated"]) == ([9, 2.5], [None, first + 2])
    assert (now["_added"], now["_message"]) == ([first + 1, first], ["a day", "the first days"])
    assert shop.rows(table="items", keys=[3, 7])["name"] == [None, "a pen"]
    with pytest.raises(ladle.NotFoundError, match="nobody"):
        shop.rows(table="users", keys=["nobody"])
    with pytest.raises(ladle.InvalidError, match="a batch, or else table= and keys="):
        shop.rows(table="users")


def test_one_table_without_references_has_samples_and_rows(db):
    write("one", {"users.csv": "id,_row\nann,1.5\nbo,2.5\n"})
    graph = db.import_tables("g", "one", {"users": {"key": "id"}})
    (users,) = graph.rows(graph.sample(["bo"], [1])).values()
    assert (users["id"], users["_row"], users["__row"]) == (["bo"], [2.5], [1])


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_on_a_terminal_only(db, monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    write("big", {"users.csv": "id,n\n" + "".join(f"u{i},{i}\n" for i in range(300_000))})
    db.import_tables("g", "big", {"users": {"key": "id"}})
    shown = stream.getvalue()
    assert (shown.endswith("\r\x1b[K") and len(shown) > 10) if terminal else shown == ""
