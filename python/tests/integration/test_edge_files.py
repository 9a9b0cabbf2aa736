"""Edges come out of what pandas and pyarrow write as they come out of CSV."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ladle

pytestmark = pytest.mark.filterwarnings("ignore::ladle.Note")

ROWS = 10_000
WRITERS = {
    "e.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=3_000),
    "e.jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "e.json": lambda frame, path: frame.to_json(path, orient="records", date_format="iso"),
}


def exported(db, tmp_path, path, **options):
    db.create_graph(path.name, path, **options).export(tmp_path / "out.csv")
    return (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("ids", ["int32", "uint64", "float64", "str", "category"])
@pytest.mark.parametrize("timed", [False, True])
def test_a_table_gives_the_edges_of_its_csv(db, tmp_path, name, ids, timed):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 500, (ROWS, 2)), columns=["dst", "src"])
    if ids in ("str", "category"):
        frame = frame.map("n{}".format)
    frame = frame.astype(ids)
    frame["at"] = pd.to_datetime(rng.integers(0, 2**40, ROWS), unit="ms", utc=True)
    frame["at"] = frame["at"].dt.tz_convert("Europe/Oslo")
    frame["w"] = rng.integers(0, 8000, ROWS) / 8
    frame.to_csv(tmp_path / "e.csv")
    WRITERS[name](frame, tmp_path / name)
    options = {"time": "at", "weight": "w"} if timed else {}
    want = exported(db, tmp_path, tmp_path / "e.csv", **options)
    assert want.count("\n") == ROWS + 1
    assert exported(db, tmp_path, tmp_path / name, **options) == want


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (pa.array([1] * 2999 + [None]), r":3000: the id in column 2 .* is missing"),
        (pa.array([1] * 2999 + [-4]), r':3000: the id "-4" is negative'),
        (pa.array([1] * 2999 + [2**24], pa.float32()), r":3000: .* too large for float32"),
        (pa.array([[1]] * 3000), r":1: column 2 .* not one value"),
    ],
)
def test_a_faulty_id_in_parquet_names_its_row(db, tmp_path, bad, cause):
    pq.write_table(pa.table({"src": range(3000), "dst": bad}), tmp_path / "e.parquet")
    with pytest.raises(ladle.InvalidError, match=cause):
        db.create_graph("g", tmp_path / "e.parquet")


@pytest.mark.parametrize("name", [*WRITERS, "e.csv"])
def test_nan_comes_back_from_what_pandas_writes_for_it(db, tmp_path, name):
    frame = pd.DataFrame({"a": [0.5, np.nan, 2.0], "b": [np.nan, 1.5, 3.0]})
    WRITERS.get(name, pd.DataFrame.to_csv)(frame, tmp_path / name)
    np.testing.assert_array_equal(db.create_tensor("x", tmp_path / name)[:], frame.to_numpy())
