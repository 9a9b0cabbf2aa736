"""Tables in memory and folders of parts give what one file gives."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ladle
from ladle import _tables

pytestmark = pytest.mark.filterwarnings("ignore::ladle.Note")

TOKENIZER = Path(__file__).parents[3] / "examples" / "tokenizer.json"
BIG = 2**53 + 1  # which a float cannot hold

FORMS = {
    "pandas": lambda table: table.to_pandas(),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda table: pytest.importorskip("polars").from_arrow(table),
    "table": lambda table: table,
    "batch": lambda table: table.combine_chunks().to_batches()[0],
    "reader": lambda table: table.to_reader(max_chunksize=2),
    "dataset": datasets.Dataset,
    "iterable dataset": lambda table: datasets.Dataset(table).to_iterable_dataset(),
}


@pytest.fixture(params=FORMS)
def form(request, monkeypatch):
    """Turns an Arrow table into another library's, which is then sent in several pieces."""
    monkeypatch.setattr(_tables, "_GROUP_BYTES", 64)
    monkeypatch.setattr(_tables, "_SAMPLE_ROWS", 1)
    return FORMS[request.param]


def rows_of(thing, name="out.csv"):
    thing.export(name)
    return Path(name).read_text().splitlines()


def test_edges_keep_their_ids_times_and_weights(db, form):
    instants = np.array(["2024-03-31T00:30:00.000000001", "2024-03-31T01:30", "2025"], "M8[ns]")
    edges = pa.table(
        {
            "at": pa.array(instants).cast(pa.timestamp("ns", "Europe/Oslo")),
            "dst": ["a,b", ' "x"', "NA"],
            "src": [BIG, BIG + 2, 7],
            "w": np.float32([0.5, 2, 3]),
        }
    )
    options = {"type": ("user", "saw", "item"), "ids": "key", "time": "at"}
    g = db.create_graph("g", form(edges), weight="w", **options)
    assert sorted(g.keys("user")) == sorted(map(str, [BIG, BIG + 2, 7]))
    assert sorted(g.keys("item")) == [' "x"', "NA", "a,b"]
    assert [row.split(",")[-2:] for row in rows_of(g)[1:]] == [
        ["2024-03-31T00:30:00.000000001Z", "0.5"],
        ["2024-03-31T01:30:00Z", "2"],
        ["2025-01-01", "3"],
    ]
    assert g.append(form(edges), weight="w", **options) == range(3, 6)
    g.delete_edges(form(edges.slice(1)), **options)
    assert g.num_edges == 2


def test_tensors_keep_their_bits(db, form):
    bits = np.uint32([[0x7FC00000, 0x80000000], [1, 0x7F800000], [0x3DCCCCCD, 0x7FC00000]])
    values = bits.view(np.float32)
    columns = pa.table({"id": [2, 0, 1], "a": values[:, 0], "b": values[:, 1]})
    lists = pa.table({"id": [BIG, 5, BIG + 2], "v": list(values)})
    for i, table in enumerate([columns, lists]):
        x = db.create_tensor(f"x{i}", form(table))
        assert x.append(form(table)) == range(3, 6)
        assert x.read().view(np.uint32).tolist() == bits.tolist() * 2
    assert (db.merge_tensor("m", form(columns)).read().view(np.uint32) == bits[[1, 2, 0]]).all()
    keyed = db.merge_tensor("k", [form(lists.slice(1)), form(lists.slice(0, 1))], sparse=True)
    assert (keyed.by_keys([BIG, 5, BIG + 2]).view(np.uint32) == bits).all()


def test_text_is_as_from_records(db, form):
    records = [
        {"id": BIG, "text": "to New York", "spans": []},
        {"id": 2, "text": 'a "b"\nOslo', "spans": [{"start": 6, "end": 10, "label": "LOC"}]},
        {"id": 3, "text": "Ada", "spans": [{"start": 0, "end": 3, "label": "PER"}]},
    ]
    want = rows_of(db.create_text("want", records, TOKENIZER), "out.jsonl")
    got = db.create_text("got", form(pa.Table.from_pylist(records)), TOKENIZER)
    assert rows_of(got, "out.jsonl") == want


def test_a_frame_has_its_index_and_its_categories(db):
    frame = pd.DataFrame({"buyer": ["b", "a", "b"], "good": ["x", "y", "y"], "n": [1.0, 2, 3]})
    want = rows_of(db.create_graph("want", frame[["buyer", "good"]]))
    assert want[1:] == ["b,x", "a,y", "b,y"]
    for same in (
        frame.astype("category"),
        frame.set_index(["buyer", "good"]),
        frame.set_axis([7, 8, 9]),
    ):
        assert rows_of(db.create_graph("g", same, overwrite=True)) == want

    rows = pd.DataFrame({"v": [[1, 2], [3.5, 4]]}, index=pd.Index(["y", "x"], name="word"))
    assert db.merge_tensor("m", rows).by_keys(["x", "y"]).tolist() == [[3.5, 4], [1, 2]]
    assert db.create_tensor("x", rows).read().tolist() == [[1, 2], [3.5, 4]]
    backwards = pd.DataFrame({"v": [1.5, 0.5]}, index=[1, 0])
    assert db.merge_tensor("r", backwards).read().tolist() == [0.5, 1.5]


def test_a_nan_in_a_frame_keeps_its_payload(db):
    values = np.uint64([0xFFF8000000000123, 0]).view(np.float64)
    x = db.create_tensor("x", pd.DataFrame({"id": [0, 1], "v": values}))
    assert x.read().tobytes() == values.tobytes()


def test_times_may_be_a_series_with_a_zone_or_a_table(db):
    times = pd.Series(pd.to_datetime(["2024-01-01 01:30", "2024-06-01 02:30"])).dt.tz_localize(
        "CET"
    )
    g = db.create_graph("g", [[0, 1], [1, 0]], time=times)
    assert rows_of(g)[1:] == ["0,1,2024-01-01T00:30:00Z", "1,0,2024-06-01T00:30:00Z"]
    nodes = pd.DataFrame({"id": [1, 0], "time": [20, 10]})
    g = db.create_graph("n", [[0, 1], [1, 0]], node_time=nodes)
    assert [len(g.sample([0], [-1], time=[at]).node) for at in (19, 20)] == [1, 2]


def test_a_frame_of_plain_numbers_is_an_array_and_needs_no_pyarrow(db, monkeypatch):
    monkeypatch.setattr(_tables, "find_spec", lambda _: None)
    frame = pd.DataFrame({"age": [30, 40], "income": [1.5, 2.5]})
    assert db.create_tensor("x", frame).read().tolist() == [[30, 1.5], [40, 2.5]]
    assert db.create_tensor("y", frame[["age"]]).shape == (2, 1)
    index = [[0, 1, 2], [1, 2, 0]]
    assert db.create_graph("g", pd.DataFrame(index)).edge_index().tolist() == index
    with pytest.raises(ImportError, match="pip install pyarrow"):
        db.merge_tensor("m", frame)


def test_what_is_no_table_is_refused_with_the_cause(db):
    with pytest.raises(ladle.InvalidError, match="edges: the column 'dst' fits no type"):
        db.create_graph("g", pd.DataFrame({"src": [0, 1], "dst": [1, "a"]}))
    splits = datasets.DatasetDict(train=datasets.Dataset.from_dict({"text": ["a"]}))
    for create in db.create_graph, db.create_tensor, db.merge_tensor:
        with pytest.raises(ladle.InvalidError, match=r"pass one of \['train'\]"):
            create("x", splits)
    assert db.ls() == []


def test_a_dataset_has_its_own_rows_columns_and_order(db):
    whole = datasets.Dataset.from_dict({"a": range(3000), "b": range(1, 3001), "c": [0] * 3000})
    some = whole.shuffle(seed=1).filter(lambda row: row["a"] % 3).select(range(5, 1500))
    want = [[row["a"], row["b"]] for row in some]
    some = some.with_format("numpy", columns=["a", "b"])
    assert db.create_tensor("x", some).read().tolist() == want
    assert db.create_graph("g", some, ids="index").edge_index().T.tolist() == want
    doubled = whole.with_transform(lambda rows: {"v": 2 * np.float32([rows["a"], rows["b"]]).T})
    assert db.create_tensor("d", doubled)[-1].tolist() == [5998, 6000]
    mapped = whole.to_iterable_dataset().map(lambda row: {"c": -row["a"]}).take(3)
    assert db.create_tensor("m", mapped).read().tolist() == [[0, 1, 0], [1, 2, -1], [2, 3, -2]]


def test_class_labels_have_their_names(db):
    words = {"tokens": [["Ada"], ["to", "New", "York"]], "ner_tags": [[2], [2, 1, 0]]}
    tags = datasets.List(datasets.ClassLabel(names=["I-LOC", "B-LOC", "O"]))
    data = datasets.Dataset.from_dict(words).cast_column("ner_tags", tags).select([1])
    for records in data, data.to_iterable_dataset():
        text = db.create_text("t", records, TOKENIZER, overwrite=True)
        assert [text.labels[i] for i in text[0]["labels"][1:-1]] == ["O", "B-LOC", "I-LOC"]
    text = db.create_text("own", data, TOKENIZER, tag_names=["I-CITY", "B-CITY", "O"])
    assert "B-CITY" in text.labels


LABELLED = {"type": "labels", "value": {"start": 0, "end": 3, "labels": ["PER"]}}
TOKENS = {"input_ids": [1, 5, 2], "offset_mapping": [[0, 0], [0, 3], [0, 0]]}


@pytest.mark.parametrize(
    "record",
    [
        {"text": "Ada", "meta": {}},
        {"data": {"text": "Ada"}, "annotations": [{"result": [LABELLED]}]},
        {"text": "Ada", "word_ids": [None, 0, None], **TOKENS},
    ],
)
def test_a_dataset_that_is_not_read_from_parquet_goes_as_records(db, record):
    tokenizer = None if "input_ids" in record else TOKENIZER
    want = rows_of(db.create_text("want", [record], tokenizer), "out.jsonl")
    got = db.create_text("got", datasets.Dataset.from_list([record]), tokenizer)
    assert rows_of(got, "out.jsonl") == want


def test_a_large_frame_is_converted_a_piece_at_a_time():
    frame = pd.DataFrame({"id": range(20_000), "v": [np.zeros(1024)] * 20_000})  # 160 MiB
    before = pa.total_allocated_bytes()
    sizes = [
        (len(chunk), pa.total_allocated_bytes() - before)
        for chunk in _tables.of_table("frame", frame).read()
    ]
    assert sum(sent for sent, _ in sizes) > 160e6
    assert max(max(pair) for pair in sizes) < 64 << 20


def test_a_hive_folder_is_its_table(db, cli):
    cities = ["São Paulo/SP", "a=b%20", "x y"]
    table = pa.table(
        {
            "day": [day for day in (2, 9, 10) for _ in cities],
            "src": cities * 3,
            "dst": list("abcdefghi"),
        }
    )
    pq.write_to_dataset(table, "edges", partition_cols=["day", "src"])
    pq.write_metadata(table.schema, "edges/_common_metadata")
    want = rows_of(db.create_graph("want", table, time="day"))
    for edges in (
        "edges",
        Path("edges"),
        "edges/**/*.parquet",
        [f"edges/day={d}" for d in (2, 9, 10)],
    ):
        assert rows_of(db.create_graph("g", edges, time="day", overwrite=True)) == want
    cli("graph import run.ladle command edges --time day")
    assert rows_of(db.graph("command")) == want

    unknown = pa.table({"src": ["a", None], "dst": ["b", "c"]})
    pq.write_to_dataset(unknown, "nulls", partition_cols=["src"])
    with pytest.raises(ladle.InvalidError, match="nulls/src=__HIVE_DEFAULT_PARTITION__/"):
        db.create_graph("nulls", "nulls")
    with pytest.raises(FileNotFoundError, match=r"no file matches edges/\*\.csv"):
        db.create_graph("none", "edges/*.csv")


def test_partitions_are_keys_of_rows_and_fields_of_records(db):
    rows = pa.table({"id": [10, 2], "v": [[1.5, 2], [3, 4]]})
    pq.write_to_dataset(rows, "rows", partition_cols=["id"])
    merged = db.merge_tensor("m", "rows", sparse=True)
    assert merged.by_keys([10, 2]).tolist() == [[1.5, 2], [3, 4]]
    assert db.create_tensor("x", "rows").read().tolist() == [[3, 4], [1.5, 2]]

    pq.write_to_dataset(pa.table({"id": ["a/1", "b"], "text": ["x", "y"]}), "texts", ["id"])
    text = db.create_text("t", "texts", TOKENIZER)
    assert [text.document(i)["id"] for i in range(2)] == ["a/1", "b"]


def test_the_shards_of_a_dataset_and_of_a_buffer(db):
    data = datasets.Dataset.from_dict({"text": [f"text {i}" for i in range(12)]})
    for i in range(3):
        data.shard(3, i).to_parquet(f"repo/data/train-{i:05}-of-00003.parquet")
    Path("repo/README.md").write_text("A data set.")
    text = db.create_text("t", "repo", TOKENIZER)
    assert [text.document(i)["text"] for i in range(12)] == list(data["text"])
    data.save_to_disk("saved")
    with pytest.raises(ladle.InvalidError, match="load_from_disk"):
        db.create_text("s", "saved", TOKENIZER)

    buffer = db.create_replay("b", 10, {"a": "int64", "b": "int64"})
    np.savez("steps-9.npz", a=[1, 2], b=[5, 6])
    np.savez("steps-10.npz", b=[7], a=[3])
    assert buffer.add_file("steps-*.npz").tolist() == [0, 1, 2]
    buffer.export("all.npz")
    assert [np.load("all.npz")[key].tolist() for key in "ab"] == [[1, 2, 3], [5, 6, 7]]
    np.savez("uneven-0.npz", a=[1, 2], b=[5])
    np.savez("uneven-1.npz", a=[3], b=[6, 7])
    with pytest.raises(ladle.InvalidError, match=r"uneven-0\.npz has 1 rows of"):
        buffer.add_file("uneven-*")


MANY = """
import json, ladle
with ladle.open("many.ladle") as db:
    x = db.create_tensor("x", "parts")
    merged = db.merge_tensor("m", "parts", id="src")
    g = db.create_graph("g", "parts")
    columns = [x[:, 0], merged[:], g.edge_index()[0]]
    print(json.dumps([*(column.tolist() for column in columns), db.version]))
"""


def test_more_parts_than_files_can_be_open(cli):
    count = 1500
    Path("parts").mkdir()
    for i in range(count):
        Path(f"parts/part-{i}.csv").write_text(f"src,dst\n{i},{i}\n")
    done = subprocess.run(
        [sys.executable, "-c", MANY],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
        stdout=subprocess.PIPE,
        check=True,
    )
    assert json.loads(done.stdout) == [[*range(count)]] * 3 + [3]


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table])
def test_rows_for_a_tensor_go_by_the_names_of_their_columns(db, form):
    x = db.create_tensor("x", form({"age": [30.0], "income": [5e4]}))
    x.append(form({"income": [6e4], "age": [40.0]}))
    x[[0]] = pd.DataFrame({"income": [7e4], "age": [50.0]})
    assert x[:].tolist() == [[50, 7e4], [40, 6e4]]
    x[1] = pd.Series({"income": 8e4, "age": 60.0})
    x.append(form({"income": [9], "age": [1]}), dtype="float64")
    with pytest.warns(ladle.Note, match="took the columns"):
        x.append(form({"years": [2.0], "pay": [3.0]}))
    assert x[1:].tolist() == [[60, 8e4], [1, 9], [2, 3]]
    assert x.describe()["columns"] == ["age", "income"]
    with pytest.raises(ladle.InvalidError, match="has the columns"):
        x.append(form({"income": [1.0], "height": [2.0]}))
