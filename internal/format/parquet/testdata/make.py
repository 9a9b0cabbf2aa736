"""Writes the fixtures beside it. They are synthetic. Needs pyarrow, pandas and datasets."""

import datetime
import uuid
from decimal import Decimal
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent


def write(name: str, table: pa.Table, **options: Any) -> None:
    pq.write_table(table, HERE / f"{name}.parquet", write_statistics=False, **options)


def types() -> None:
    columns = {"bool": pa.array([True, None, False])}
    for name in ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]:
        limits = np.iinfo(name)
        columns[name] = pa.array([limits.min, None, limits.max], name)
    for name in "float16", "float32", "float64":
        columns[name] = pa.array(np.array([1.5, 0, -2], name), mask=np.array([False, True, False]))
    for unit in "s", "ms", "us", "ns":
        columns[unit] = pa.array([-1, None, 1700000000], pa.timestamp(unit))
    columns |= {
        "date": pa.array([-1, None, 19000], pa.date32()),
        "id": pa.array([-(2**63), None, 2**53 + 1], pa.decimal128(38, 0)),
        "count": pa.array([-7, None, 300], pa.decimal128(5, 0)),
        "price": pa.array([Decimal("-0.07"), None, Decimal("19.99")], pa.decimal128(12, 2)),
        "wide": pa.array([Decimal("-1234.1"), None, Decimal("0.3")], pa.decimal256(60, 30)),
        "text": pa.array(["é", None, ""]),
        "category": pa.array(["b", None, "a"]).dictionary_encode(),
        "bytes": pa.array([b"ab", None, b"c"]),
        "fixed": pa.array([b"ab", None, b"cd"], pa.binary(2)),
        "uuid": pa.array([uuid.UUID(int=1).bytes, None, uuid.UUID(int=2**127).bytes], pa.uuid()),
        "nothing": pa.nulls(3),
        "clock": pa.array([1, None, 2], pa.time32("ms")),
    }
    write("types", pa.table(columns), store_schema=False, store_decimal_as_integer=True)
    write("huge-id", pa.table({"id": pa.array([Decimal(2**63)], pa.decimal128(38, 0))}))


def int96() -> None:
    options = {"use_deprecated_int96_timestamps": True}
    write(
        "int96",
        pa.table({"at": pa.array([-1, None, 1700000000123456789], "timestamp[ns]")}),
        **options,
    )
    far = pa.table(
        {"at": [datetime.datetime(9999, 12, 31), datetime.datetime(1970, 1, 1, 0, 0, 1)]}
    )
    write("int96-far", far, **options)
    spark = {"org.apache.spark.sql.parquet.row.metadata": "{}"}
    write("int96-spark", far.replace_schema_metadata(spark), **options)


def nested() -> None:
    cubes = pa.FixedShapeTensorArray.from_numpy_ndarray(
        np.arange(16, dtype="int8").reshape(4, 2, 2)
    )
    turned = pa.fixed_shape_tensor(pa.int8(), [2, 2], permutation=[1, 0])
    columns = {
        "floats": [[1.0, None, 3.0], None, [], [None]],
        "words": [["a", None, "bc"], None, [], ["d"]],
        "grid": [[[1, 2], [3, None]], [[], []], [None], [[1], [2, 3]]],
        "point": [{"x": 1, "tags": ["a"]}, None, {"x": None, "tags": None}, {"x": 4, "tags": []}],
        "spans": [[{"start": 1}, None, {"start": 3}], [], None, [{"start": None}]],
        "cube": cubes,
        "turned": pa.ExtensionArray.from_storage(turned, cubes.storage),
    }
    write("nested", pa.table(columns), row_group_size=3)


def described() -> None:
    frame = pd.DataFrame({"x": [1, 2, 3]})
    frame.set_axis(pd.RangeIndex(10, 4, -2, name="node")).to_parquet(HERE / "range.parquet")
    frame.set_axis(pd.Index(["a", "b", "c"], name="key")).to_parquet(HERE / "index.parquet")
    label = datasets.ClassLabel(names=["O", "PER"])
    features = datasets.Features(
        label=label, tags=datasets.Sequence(label), spans=[{"label": label}]
    )
    rows = {"label": [1], "tags": [[0, 1]], "spans": [[{"label": 1}]]}
    datasets.Dataset.from_dict(rows, features).to_parquet(HERE / "classes.parquet")


def encodings() -> None:
    """Writes the same 300 rows in each codec and encoding, in several pages and row groups."""
    rows = range(300)
    table = pa.table(
        {
            "n": [None if i % 50 == 7 else i * i - 99 for i in rows],
            "name": [f"node{i // 3}" for i in rows],
            "x": pa.array([[i % 8 / 2] * (i % 4) for i in rows], pa.list_(pa.float32())),
        }
    )
    delta = {
        "n": "DELTA_BINARY_PACKED",
        "name": "DELTA_BYTE_ARRAY",
        "x.list.element": "BYTE_STREAM_SPLIT",
    }
    lengths = {"n": "BYTE_STREAM_SPLIT", "name": "DELTA_LENGTH_BYTE_ARRAY"}
    for name, options in {
        "snappy": {"dictionary_pagesize_limit": 256},
        "checksums": {"compression": "none", "write_page_checksum": True},
        "gzip": {"compression": "gzip", "use_dictionary": False},
        "brotli": {"compression": "brotli", "version": "1.0"},
        "lz4": {"compression": "lz4", "data_page_version": "2.0"},
        "zstd": {"compression": "zstd", "use_dictionary": False, "column_encoding": lengths},
        "delta1": {"compression": "none", "use_dictionary": False, "column_encoding": delta},
        "delta2": {"data_page_version": "2.0", "use_dictionary": False, "column_encoding": delta},
    }.items():
        sizes = {
            "row_group_size": 200,
            "data_page_size": 256,
            "write_batch_size": 70,
            "data_page_version": "1.0",
        }
        write(f"rows-{name}", table, store_schema=False, **(sizes | options))


types()
int96()
nested()
described()
encodings()
