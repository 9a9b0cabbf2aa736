"""The real libraries read what Ladle writes, and write what it reads."""

import argparse
import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.torch
import torch

NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
DTYPES = NAMES.split()
SHAPES = [(), (0, 3), (4, 0), (9,), (5, 1), (7, 3), (3, 2, 4)]


def noise(name, shape):
    """Random bits, so floats include subnormals and NaNs with payloads."""
    dtype = getattr(torch, name)
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.random.default_rng(size).integers(0, 2 if name == "bool" else 256, size, np.uint8)
    if size == 0:
        return torch.empty(shape, dtype=dtype)
    return torch.from_numpy(raw).view(dtype).reshape(shape)


def facts(t):
    t = torch.from_numpy(np.array(t, order="C")) if isinstance(t, np.ndarray) else t.detach()
    flat = t.reshape(-1).clone(memory_format=torch.contiguous_format)
    return t.dtype, tuple(t.shape), flat.view(torch.uint8).tolist() if t.numel() else []


def all_facts(tensors):
    return {name: facts(t) for name, t in tensors.items()}


def stored(cli, name="t"):
    cli(f"tensor export f {name} out.pt")
    return torch.load("out.pt", weights_only=True)


def read(cli, arguments):
    cli(f"tensor import f t {arguments} --overwrite")
    return stored(cli)


def test_a_group_of_every_dtype_and_shape_goes_both_ways(cli):
    group = {f"{name}.é{i}": noise(name, s) for name in DTYPES for i, s in enumerate(SHAPES)}
    want = all_facts(group)
    safetensors.torch.save_file(group, "in.safetensors", {"format": "pt"})
    assert all_facts(read(cli, "in.safetensors")) == want
    cli("tensor export f t out.safetensors")
    assert all_facts(safetensors.torch.load_file("out.safetensors")) == want
    assert safetensors.safe_open("out.safetensors", "pt").metadata() == {"format": "pt"}

    for options in {}, {"pickle_protocol": 4}, {"_use_new_zipfile_serialization": False}:
        torch.save(group, "in.pt", **options)
        got = read(cli, "in.pt")
        assert list(got) == list(group)
        assert all_facts(got) == want
    mapped = torch.load("out.pt", weights_only=True, mmap=True)
    assert all_facts(mapped) == want
    assert all(t.data_ptr() % 64 == 0 for t in mapped.values())

    assert "NumPy has no bfloat16" in cli("tensor export f t out.npz", fails=True)
    arrays = {name: t.numpy() for name, t in group.items() if t.dtype != torch.bfloat16}
    for save in np.savez, np.savez_compressed:
        save("in.npz", **arrays)
        cli("tensor import f t in.npz --overwrite")
        cli("tensor export f t out.npz")
        assert all_facts(np.load("out.npz")) == all_facts(arrays)


@pytest.mark.parametrize("name", [name for name in DTYPES if name != "bfloat16"])
def test_npy_and_parquet_keep_every_bit(cli, name):
    for shape in SHAPES:
        a = noise(name, shape).numpy()
        np.save("in.npy", np.array(a, order="F").byteswap().view(a.dtype.newbyteorder(">")))
        cli("tensor import f t in.npy --overwrite")
        cli("tensor export f t out.npy")
        assert facts(np.load("out.npy")) == facts(a)

        cli("tensor export f t out.parquet")
        column = pq.read_table("out.parquet", page_checksum_verification=True)["value"]
        rows, values = np.atleast_1d(a), column.combine_chunks()
        for size in rows.shape[1:]:
            assert set(values.value_lengths().to_pylist()) <= {size}
            values = values.flatten()
        assert facts(values.to_numpy(zero_copy_only=False).reshape(rows.shape)) == facts(rows)
        assert facts(read(cli, "out.parquet")) == facts(rows)


@pytest.mark.parametrize("name", DTYPES)
def test_text_keeps_every_value(cli, name):
    t = noise(name, (200, 3))
    torch.save(t, "in.pt")
    cli("tensor import f x in.pt")
    want = t.float().numpy() if name == "bfloat16" else t.numpy()
    for out in "out.csv", "out.tsv.gz", "out.jsonl":
        cli(f"tensor export f x {out}")
        got = read(cli, f"{out} --dtype {name}")
        np.testing.assert_array_equal(got.float() if name == "bfloat16" else got, want, strict=True)
    frame = pd.read_csv("out.csv", header=None, dtype=None if name == "bool" else str)
    np.testing.assert_array_equal(frame.to_numpy(want.dtype), want)
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [r["id"] for r in records] == list(range(200))
    np.testing.assert_array_equal(np.array([r["value"] for r in records], want.dtype), want)


def test_a_checkpoint_is_flattened(cli):
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(2, 3)).sum().backward()
    optimizer.step()
    base = torch.arange(120).reshape(4, 5, 6)
    extra = {
        "permuted": base.permute(2, 0, 1)[1:, ::2],
        "expanded": base[0, 0].expand(3, 6),
        "tail": base[2:],
        "parameter": model[0].weight,
        "array": np.arange(200, 206, dtype=np.uint8).reshape(2, 3).T,
        "empty": np.zeros((0, 2)),
    }
    settings = {"args": argparse.Namespace(lr=0.1), "best": np.float64(0.5), "tags": {"a"}}
    checkpoint = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "extra": extra}
    torch.save(checkpoint | settings, "in.pt")
    assert '"optimizer.param_groups", "args"' in cli("tensor import f t in.pt")["notes"][0]
    assert torch.equal(
        stored(cli)["optimizer.state.0.exp_avg"], optimizer.state_dict()["state"][0]["exp_avg"]
    )
    model.load_state_dict(read(cli, "in.pt --key model"), strict=True)
    assert all_facts(read(cli, "in.pt --key extra")) == all_facts(extra)

    with (
        zipfile.ZipFile("in.pt") as z,
        zipfile.ZipFile("again.pt", "w", zipfile.ZIP_DEFLATED) as to,
    ):
        for member in z.namelist():
            to.writestr(member, z.read(member))
    assert all_facts(read(cli, "again.pt --key extra")) == all_facts(extra)
    cli(
        "tensor import f t - --key extra --overwrite",
        stdin=gzip.compress(Path("in.pt").read_bytes()),
    )
    assert all_facts(stored(cli)) == all_facts(extra)

    torch.serialization.set_crc32_options(False)
    try:
        torch.save(base, "unsummed.pt")
    finally:
        torch.serialization.set_crc32_options(True)
    assert torch.equal(read(cli, "unsummed.pt"), base)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (torch.nn.Linear(2, 2), "torch.nn.modules.linear.Linear"),
        (torch.eye(2).to_sparse(), "_rebuild_sparse_tensor"),
        (torch.ones(2, dtype=torch.complex64), "ComplexFloatStorage"),
        (torch.empty(2, device="meta"), "_rebuild_meta_tensor"),
        (torch.ones(2)._neg_view(), "resolve_neg"),
        (torch.ones(1).expand(1 << 35), "repeat the file's data"),
        ({"a.b": torch.ones(1), "a": {"b": torch.ones(1)}}, "two tensors"),
        ({"epoch": 3}, "no tensor"),
    ],
    ids=range(8),
)
def test_what_a_pt_cannot_give_is_named(cli, value, cause):
    torch.save(value, "in.pt")
    assert cause in cli("tensor import f t in.pt", fails=True)


PARQUET_OPTIONS = [
    *({"compression": c} for c in ["none", "snappy", "gzip", "zstd", "brotli", "lz4"]),
    {"data_page_version": "2.0", "data_page_size": 300, "write_batch_size": 17},
    {"row_group_size": 333, "dictionary_pagesize_limit": 500, "write_page_checksum": True},
    {"use_compliant_nested_type": False, "use_dictionary": False, "store_schema": False},
    *(
        {"use_dictionary": False, "column_encoding": dict(zip(columns, encodings, strict=True))}
        for columns in [["id", "name", "x.list.element"]]
        for encodings in [
            ["DELTA_BINARY_PACKED", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"],
            ["BYTE_STREAM_SPLIT", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN"],
        ]
    ),
]


@pytest.mark.parametrize("options", PARQUET_OPTIONS)
def test_parquet_as_pyarrow_can_write_it(cli, options):
    rng = np.random.default_rng(0)
    ids, x = rng.permutation(2000), rng.normal(size=(2000, 5)).astype(np.float32)
    lists = pa.FixedSizeListArray.from_arrays(x.ravel(), 5)
    table = pa.table({"id": ids, "name": [f"item {i:04}" for i in ids], "x": lists})
    pq.write_table(table, "in.parquet", **options)
    assert facts(read(cli, "in.parquet")) == facts(x)
    for arguments in "", "--id name --key x":
        cli(f"tensor merge f t in.parquet --overwrite {arguments}")
        assert facts(stored(cli)) == facts(x[ids.argsort()])
    cli("tensor export f t out.parquet")
    assert pq.read_table("out.parquet")["id"].to_pylist() == sorted(table["name"].to_pylist())


def test_frames_and_tensor_columns(cli):
    x = np.arange(24, dtype=np.float64).reshape(4, 6) / 4
    frame = pd.DataFrame(x, index=[3, 1, 2, 0])
    frame.to_parquet("in.parquet")
    frame.to_csv("in.csv")
    frame.to_csv("german.csv", sep=";", decimal=",")
    for name in "in.parquet", "in.csv", "german.csv":
        assert facts(read(cli, name)) == facts(x)
        cli(f"tensor merge f t {name} --overwrite")
        assert facts(stored(cli)) == facts(frame.sort_index().to_numpy())
    frame.to_csv("in.csv", index=False)
    np.savetxt("in.txt", x, header="a b c d e f")
    assert facts(read(cli, "in.csv")) == facts(read(cli, "in.txt")) == facts(x)

    cubes = x.reshape(4, 2, 3)
    pq.write_table(
        pa.table({"x": pa.FixedShapeTensorArray.from_numpy_ndarray(cubes)}), "in.parquet"
    )
    assert facts(read(cli, "in.parquet")) == facts(cubes)
    for rows, cause in ([[1, 2], [3]], "ragged"), ([[1], None], "null"), ([[1], [None]], "null"):
        pq.write_table(pa.table({"x": rows}), "in.parquet")
        message = cli("tensor import f bad in.parquet", fails=True)
        assert "in.parquet:2: " in message
        assert cause in message


def test_shards_of_arrays(cli):
    np.savez("a.npz", ids=np.array(["b", "é"]), codes=np.array([[1, 2], [3, 4]], np.int16))
    torch.save({"id": torch.tensor([7]), "x": torch.tensor([[5, 6]], dtype=torch.int16)}, "b.pt")
    cli("tensor merge f t a.npz b.pt")
    reply = cli("tensor show f t")
    assert (reply["keys"], reply["values"]) == (["7", "b", "é"], [[5, 6], [1, 2], [3, 4]])


def test_a_binary_ogb_set_and_its_sample(cli):
    Path("set/raw").mkdir(parents=True)
    Path("set/split/time").mkdir(parents=True)
    x, y, edges = noise("float32", (4, 3)).numpy(), np.arange(4.0), np.array([[1, 3], [0, 0]])
    np.savez("set/raw/data.npz", edge_index=edges, num_nodes_list=[4], node_feat=x)
    np.savez("set/raw/node-label.npz", node_label=y)
    torch.save({"edge": edges.T, "year": np.array([2001, 2002])}, "set/split/time/train.pt")
    cli("graph import f g set")
    assert stored(cli, "g/split/time/train")["edge"].tolist() == [[1, 0], [3, 0]]
    cli("graph sample f g --nodes 0 --fanout -1 --node-features g/x,g/y -o out.npz")
    sample = np.load("out.npz")
    assert facts(sample["node_features.g%2Fx"]) == facts(x[[0, 1, 3]])
    assert sample["node_features.g%2Fy"].tolist() == [0, 1, 3]


def test_integer_keys_saved_as_text_or_as_a_range(cli):
    ids, values = [str(i) for i in range(12)], list(range(12))
    pq.write_table(pa.table({"id": ids, "v": values}), "text.parquet")
    np.savez("text.npz", id=np.array(ids), v=values)
    index = {"kind": "range", "name": "item", "start": 11, "stop": -1, "step": -1}
    metadata = {"pandas": json.dumps({"index_columns": [index]})}
    pq.write_table(pa.table({"v": values[::-1]}, metadata=metadata), "range.parquet")
    for name in "text.parquet", "text.npz", "range.parquet":
        cli(f"tensor merge f t {name} --overwrite")
        assert stored(cli, "t").tolist() == values
    np.savez("two.npz", id=values, item_id=values, v=values)
    assert "--id names one" in cli("tensor merge f u two.npz --key v", fails=True)


def test_a_float_dtype_leaves_the_only_integer_of_a_group(cli):
    torch.save({"step": torch.tensor([16777217])}, "in.pt")
    cli("tensor import f g in.pt --dtype bfloat16")
    assert stored(cli, "g")["step"].tolist() == [16777217]
    torch.save({"z": torch.zeros(2, dtype=torch.complex64)}, "in.pt")
    assert "not one of Ladle's dtypes" in cli("tensor import f z in.pt", fails=True)


def test_one_column_and_no_columns_in_tables(cli):
    np.save("y.npy", [[1], [2]])
    cli("tensor import f y y.npy")
    cli("tensor export f y y.csv")
    assert cli("tensor import f y y.csv --append")["shape"] == [4, 1]
    np.save("none.npy", np.empty((2**40, 0), "u1"))
    cli("tensor import f none none.npy")
    assert "without values" in cli("tensor export f none none.jsonl", fails=True)


def test_rows_that_may_be_numbered_by_the_keys_of_nodes(cli):
    Path("e.csv").write_text("src,dst\n2,0\n0,1\n")
    Path("x.csv").write_text("id,v\n0,100\n1,101\n2,102\n")
    cli("graph import f g e.csv --ids key")
    cli("tensor merge f x x.csv")
    sample = "graph sample f g --nodes 2 --fanout 5 --node-features x"
    assert "as sparse ones" in cli(sample, fails=True)
    cli("tensor merge f x x.csv --sparse --overwrite")
    assert cli(sample)["node_features"] == {"x": [102]}
