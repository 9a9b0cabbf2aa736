import errno
import os
import stat

import numpy as np
import pytest

import ladle
from ladle import _inputs

X = np.arange(120, dtype=np.float32).reshape(6, 5, 4)
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"


@pytest.fixture(params=["inline", "streamed"])
def sending(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(_inputs, "INLINE_BYTES", -1)


@pytest.mark.usefixtures("sending")
def test_bits_are_kept_in_any_layout(db):
    noise = np.random.default_rng(0).integers(0, 256, 960, np.uint8)
    group = {"scalar": np.float32(1.5), "empty": np.zeros((0, 3)), "swapped": X.astype(">f4")}
    for name in DTYPES.split():
        array = (noise % 2 if name == "bool" else noise).view(name).reshape(6, -1)
        group |= {name: array, name + ".T": array.T, name + ".step": array[::-2, 1::3]}
    db.put_tensors("group", group, metadata={"by": "me"})
    read = db.get_tensors("group")
    assert list(read) == list(group) == list(db.group("group"))
    assert db.group("group").describe()["metadata"] == {"by": "me"}
    for name, want in group.items():
        for got in read[name], db.create_tensor(name, want).read(), db["group"][name][...]:
            assert (got.shape, got.dtype.name) == (want.shape, want.dtype.name)
            assert got.tobytes() == want.astype(got.dtype).tobytes()
            assert got.flags.writeable and got.flags.aligned


def test_an_array_larger_than_a_request(db):
    rows = np.broadcast_to(np.arange(1 << 20, dtype=np.float64), (40, 1 << 20))
    x = db.create_tensor("x", rows)
    assert x.shape == rows.shape
    assert np.array_equal(x[-2:], rows[-2:])


def test_indexing_is_numpys(db):
    x, i = db.create_tensor("x", X), np.s_
    indexes = [2, -1, [], [5, 0, -2], [[0, 1], [2, 3]], X[:, 0, 0] > 30, np.int8(3), (), ...]
    indexes += [i[1:4], i[4:1], i[-100:100], i[::-2], i[1:3, :2], i[:, 1], i[1, 2, 3], i[..., 0]]
    indexes += [i[[0, 1], [2, 3]], i[[0, 1], :, [2, 3]], i[::2, [1, 1]], i[2, :, [0, 1]], i[None]]
    for index in indexes:
        assert x[index].shape == X[index].shape, index
        assert (x[index] == X[index]).all(), index
    assert (len(x), x.dtype) == (6, "float32")
    assert (np.asarray(x) == X).all() and (np.stack(list(x)) == X).all()
    assert (x.at_locations([[0, 1, 9], [3, -1, 9]], 2) == X[[0, 3], [1, -1]]).all()
    for index in 6, [0, -7], [True]:
        with pytest.raises(IndexError):
            x[index]


def test_writing(db):
    x, want = db.create_tensor("x", X), X.copy()
    for index, values in (1, 0), ([0, -1], X[2:4]), (np.s_[2:4], [1, 2, 3, 4]):
        x[index] = want[index] = values
    assert x.append(X[:2]) == range(6, 8)
    assert (x[:6] == want).all()
    assert (db.at(1).tensor("x")[:] == X).all()
    for values in X.astype(np.float64), X[:, 0]:
        with pytest.raises(ValueError, match=r"float64|shape"):
            x.append(values)
    with pytest.raises(ValueError, match="complex"):
        db.create_tensor("c", X * 1j)


def test_bfloat16_is_widened_for_numpy(db):
    x = db.create_tensor("x", [1.5, -3.0], dtype="bfloat16")
    assert x.dtype == "bfloat16"
    assert x[[1, 0]].tolist() == x[:][::-1].tolist() == [-3.0, 1.5]


def test_semantic_ids(db):
    shards = [(["b", "c"], [[7, 1], [7, 2]]), (["a"], [[7, 1]])]
    codes = db.merge_tensor("codes", shards)
    assert codes.keys() == ["a", "b", "c"]
    assert codes.by_keys(["c"]).tolist() == [[7, 2]]
    ids, statistics = codes.dedup("ids")
    assert statistics["colliding_rows"] == 2
    assert ids.lookup([7, 1])["keys"] == ["a", "b"]
    with pytest.warns(ladle.Note, match="no keys"):
        ids.transpose("by-level").export("ids.npy")
    assert np.load("ids.npy").tolist() == [[7, 7, 7], [1, 1, 2], [1, 2, 0]]
    assert db.merge_tensor("filled", [([2], [[1.5]])], fill=0)[:].tolist() == [[0], [0], [1.5]]
    with pytest.raises(ValueError, match="shard 0") as refusal:
        db.merge_tensor("twice", [([0, 0], [1, 2])])
    assert refusal.value.reason == "duplicate_key"


def test_an_export_is_whole_or_absent(db, tmp_path):
    x = db.create_tensor("x", X)
    for path, more in ("run.ladle", {"format": "npy"}), ("x.what", {}), ("x", {}):
        with pytest.raises(ladle.InvalidError):
            x.export(path, **more)
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".lock"] == ["run.ladle"]


@pytest.mark.parametrize("unnamed", [True, False])
def test_an_export_succeeds_where_a_folder_cannot_be_synced(db, tmp_path, monkeypatch, unnamed):
    def fsync(fd, real=os.fsync):
        if stat.S_ISDIR(os.fstat(fd).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")
        real(fd)

    monkeypatch.setattr(os, "fsync", fsync)
    if not unnamed:
        monkeypatch.setattr(ladle._outputs, "_create_unnamed", lambda folder: None)
    db.create_tensor("x", X).export(tmp_path / "x.npy")
    assert np.array_equal(np.load(tmp_path / "x.npy"), X)
    assert not list(tmp_path.glob("*.tmp"))
