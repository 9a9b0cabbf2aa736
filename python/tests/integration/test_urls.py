"""Inputs and outputs in a real MinIO, through a proxy that misbehaves."""

import io
import os
import pty
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ladle
from ladle import _outputs

pytestmark = pytest.mark.filterwarnings("ignore::ladle.Note")

BIG = np.random.default_rng(0).integers(0, 256, (20, 1 << 20), np.uint8)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def upload(bucket, folder, prefix):
    for path in Path(folder).rglob("*"):
        if path.is_file():
            bucket.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())
    return f"{bucket.url}/{prefix}"


def misbehave(proxy):
    for fault in "503", "cut-request", "cut-reply", "drop-reply":
        proxy.fail(fault, None, chance=0.08)


@pytest.fixture(params=["command", "python"])
def front(request, cli):
    """Imports and exports the tensor x of run.ladle, and returns the message of a failure."""

    def run(verb, url, fails=False):
        if request.param == "command":
            return cli(f"tensor {verb} run.ladle x {url}", fails)
        with ladle.open("run.ladle") as db:
            try:
                db.create_tensor("x", url) if verb == "import" else db.tensor("x").export(url)
            except ladle.Error as error:
                assert fails, error
                return str(error)
        assert not fails
        return None

    return run


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_a_round_trip_survives_faults(bucket, front, scheme):
    bucket.put("in.npy", npy(BIG))
    for fault in "503", "cut-reply", "drop-reply":
        bucket.proxy.fail(fault, 2, "GET", skip=1)
        bucket.proxy.fail(fault.replace("cut-reply", "cut-request"), 1, "PUT")
    bucket.proxy.fail("drop-reply", 1, "POST", "uploadId")
    front("import", f"{scheme}://{bucket.name}/in.npy")
    front("export", f"{scheme}://{bucket.name}/out.npy")
    assert np.array_equal(np.load(io.BytesIO(bucket.get("out.npy"))), BIG)
    assert len(bucket.proxy.faults) == 10
    assert bucket.proxy.received < 1.1 * BIG.nbytes
    assert bucket.uploads("out.npy") == 0


def test_an_object_that_changes_is_refused(bucket, front, cli):
    url = bucket.put("in.npy", npy(BIG))
    once = threading.Lock()

    def replace(request):
        if not request.headers["range"].startswith("bytes=0-") and once.acquire(blocking=False):
            bucket.put("in.npy", npy(BIG[::-1]))

    bucket.proxy.before = replace
    assert "changed while it was being read" in front("import", url, fails=True)
    assert not Path("run.ladle").exists() or cli("ls run.ladle")["objects"] == []


def test_a_failed_output_leaves_the_old_one(bucket, front, monkeypatch):
    front("import", bucket.put("x.npy", npy(BIG)))
    url = bucket.put("out.npy", "old")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    bucket.proxy.fail("503", None, "PUT", "partNumber=2")
    assert f"cannot write {url}: the server answered 503" in front("export", url, fails=True)
    assert bucket.get("out.npy") == b"old"
    assert bucket.uploads("out.npy") == 0


def test_an_interrupted_upload_is_aborted(bucket, cli):
    cli(f"tensor import run.ladle x {bucket.put('x.npy', npy(BIG))}")
    command = [os.environ["LADLE_BINARY"], "tensor", "export", "run.ladle", "x"]
    sending, ended = threading.Event(), threading.Event()
    bucket.proxy.before = lambda r: r.method == "PUT" and (sending.set(), ended.wait(60))
    with subprocess.Popen([*command, f"{bucket.url}/out.npy"]) as export:
        assert sending.wait(60)
        export.send_signal(signal.SIGINT)
    ended.set()
    assert export.returncode == 1
    bucket.proxy.before = None

    with pytest.raises(KeyboardInterrupt), _outputs.whole_file(f"{bucket.url}/out.npy") as sink:
        sink.write(memoryview(BIG.tobytes()))
        raise KeyboardInterrupt
    assert [*bucket.sizes()] == ["x.npy"]
    assert bucket.uploads("out.npy") == 0

    with _outputs.whole_file(f"{bucket.url}/out.npy") as sink:
        sink.write(memoryview(BIG.tobytes()))
        sink.restart()  # as when the service has gone away
        sink.write(memoryview(b"again"))
    assert bucket.get("out.npy") == b"again"


def test_unused_columns_of_parquet_are_not_fetched(bucket, cli):
    draws = np.random.default_rng(0)
    columns = {f"noise{i}": draws.random(400_000) for i in range(10)}
    columns |= {end: draws.integers(0, 1000, 400_000) for end in ("src", "dst")}
    data = parquet(columns, row_group_size=50_000)
    url = bucket.put("e.parquet", data)
    assert cli(f"graph import run.ladle g {url} --src src --dst dst")["edges"] == 400_000
    # The first page of every column is read, to tell what the columns are.
    assert bucket.proxy.received < len(data) / 4
    assert len(bucket.proxy.requests) < 70


def test_a_listing_of_several_pages(bucket, db):
    for i in range(1010):
        bucket.put(f"e/.hidden-{i}", "")
    for day, part in (10, 1), (2, 10), (2, 2):
        bucket.put(f"e/day={day}/part {part}.csv", f"src,dst\n{day},{part}\n")
    misbehave(bucket.proxy)
    for source in "e", "e/", "e/day=*/*.csv":
        graph = db.create_graph("g", f"{bucket.url}/{source}", time="day", overwrite=True)
        graph.export(f"{bucket.url}/out.csv")
        assert bucket.get("out.csv").split()[1:] == [b"2,2,2", b"2,10,2", b"10,1,10"]
    with pytest.raises(FileNotFoundError, match="no file matches"):
        db.create_graph("h", f"{bucket.url}/e/*.tsv")
    with pytest.raises(FileNotFoundError, match="does not exist"):
        db.create_graph("h", f"{bucket.url}/none.csv")


def test_every_input_and_output_of_the_command(bucket, cli, root):
    """Each line must do the same with a folder as with the bucket."""
    Path("in/ogbn_arxiv/raw").mkdir(parents=True)
    sizes = {"num_nodes_list": [3], "num_edges_list": [2]}
    np.savez("in/ogbn_arxiv/raw/data.npz", edge_index=[[0, 1], [1, 2]], **sizes)
    np.savez("in/steps.npz", obs=np.ones((4, 2), np.float32))
    for name, text in {"e.csv": "0,1\n1,2\n", "t=1.txt": "5\n6\n", "n.txt": "1\n2\n3\n"}.items():
        Path("in", name).write_text(text)
    Path("in/d.json").write_text('{"a": 1}')
    for name in "notes.jsonl", "tokenizer.json":
        Path("in", name).write_bytes((root / "examples" / name).read_bytes())
    upload(bucket, "in", "in")
    shops = root / "examples" / "store", upload(bucket, root / "examples" / "store", "store")
    lines = """graph import {f} g {i}/e.csv --time-file {i}/t=1.txt --node-time {i}/n.txt
        graph import {f} ogb {i}/ogbn_arxiv --directed
        graph import-tables {f} shop {s}
        text import {f} notes {i}/notes.jsonl --tokenizer {i}
        dict import {f} d {i}/d.json
        replay create {f} r --capacity 9 --field obs:float32:2
        replay add {f} r {i}/steps.npz
        graph export {f} g {o}/g.csv.gz
        graph export {f} ogb {o}/ogb.npy
        graph export-nodes {f} g {o}/nodes.parquet
        graph sample {f} ogb --nodes 1 --fanout 2 --seed 1 -o {o}/sample.npz
        text export {f} notes {o}/notes.jsonl
        text sample {f} notes --batch-size 2 --seed 1 -o {o}/windows.npz
        dict export {f} d {o}/d.json
        replay export {f} r {o}/r.npz
        replay sample {f} r --batch-size 2 --seed 1 -o {o}/batch.npz"""
    Path("out").mkdir()
    misbehave(bucket.proxy)
    for line in lines.splitlines():
        cli(line.format(f="a.ladle", i="in", o=Path("out").resolve().as_uri(), s=shops[0]))
        cli(line.format(f="b.ladle", i=f"{bucket.url}/in", o=f"{bucket.url}/out", s=shops[1]))
    assert len(bucket.sizes("out/")) == 9
    for path in Path("out").iterdir():
        assert bucket.get(f"out/{path.name}") == path.read_bytes(), path

    with ladle.open("b.ladle") as db:
        graph = db.create_graph("again", f"{bucket.url}/in/ogbn_arxiv/raw", undirected=False)
        graph.export("again.npy")
        assert Path("again.npy").read_bytes() == Path("out/ogb.npy").read_bytes()
        assert db.import_tables("shop2", shops[1]).tables() == db.graph("shop").tables()
        text = db.create_text("t", f"{bucket.url}/in/notes.jsonl", f"{bucket.url}/in")
        assert len(text) == len(db.text("notes"))


def test_backups(bucket, db, cli):
    db.create_tensor("x", BIG)
    url = f"{bucket.url}/copy.ladle"
    version = db.backup(url)
    with pytest.raises(ladle.ExistsError):
        db.backup(url)
    assert "--overwrite replaces it" in cli(f"backup run.ladle {url}", fails=True)
    with pytest.raises(ladle.InvalidError, match="is a Ladle file"):
        db.tensor("x").export(url, format="npy")
    assert cli(f"backup run.ladle {url} --overwrite")["version"] == version
    assert not [*Path().glob(".ladle-*.tmp")]
    Path("copy.ladle").write_bytes(bucket.get("copy.ladle"))
    with ladle.open("copy.ladle") as copy:
        assert np.array_equal(copy.tensor("x").read(), BIG)

    # Another writer takes the name while the parts are on their way.
    bucket.proxy.before = lambda r: "partNumber=1" in r.path and bucket.put("race", "theirs")
    with pytest.raises(ladle.ExistsError):
        db.backup(f"{bucket.url}/race")
    assert bucket.get("race") == b"theirs"


def test_a_models_folder_gives_the_tokenizer_of_a_local_one(bucket, db, root):
    from transformers import PreTrainedTokenizerFast

    notes, file = root / "examples" / "notes.jsonl", root / "examples" / "tokenizer.json"
    PreTrainedTokenizerFast(tokenizer_file=str(file), pad_token="<pad>").save_pretrained("model")
    Path("model/model.safetensors").write_bytes(b"weights")
    remote = db.create_text("a", notes, upload(bucket, "model", "model"))
    assert remote.tokenizer_json() == db.create_text("b", notes, "model").tokenizer_json()
    assert not any("safetensors" in request.path for request in bucket.proxy.requests)


def test_task_files(bucket, db):
    from ladle.pyg import NeighborLoader, get_data

    db.create_graph("g", (["007", "b", "c"], ["b", "c", "007"]))
    data = get_data(db, "g")
    for label, key in enumerate(["c", "007"]):
        bucket.put(f"task/label={label}/0.parquet", parquet({"key": [key]}))
    bucket.put("task/_SUCCESS", "")
    csv = bucket.put("task.csv", "key,label\nc,0\n007,1\n")
    opened = io.BytesIO(parquet({"key": ["c", "007"], "label": [0, 1]}))
    for task in csv, f"{bucket.url}/task", opened:
        (batch,) = NeighborLoader(data, [1], input_nodes=task, batch_size=2)
        assert batch.n_id[:2].tolist() == db.graph("g").nodes_of(["c", "007"]).tolist()
        assert batch.y.tolist() == [0, 1]


def test_files_of_fsspec(db):
    with fsspec.open("memory://in.npy", "wb") as file:
        np.save(file, BIG[:2])
    with fsspec.open("memory://in.npy") as file:
        tensor = db.create_tensor("x", file)
    with fsspec.open("memory://out.npy", "wb") as file:
        tensor.export(file)
    with fsspec.open("memory://out.npy") as file:
        assert np.array_equal(np.load(file), BIG[:2])


def test_slow_transfers_show_progress(bucket, cli):
    url = bucket.put("x.npy", npy(BIG))
    bucket.proxy.before = lambda request: time.sleep(0.7 * (len(bucket.proxy.requests) < 3))
    screens = []
    for line in f"tensor import run.ladle x {url}", f"backup run.ladle {bucket.url}/copy":
        bucket.proxy.reset()
        screen, terminal = pty.openpty()
        command = [os.environ["LADLE_BINARY"], *line.split()]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal):
            os.close(terminal)
            screens.append(b"")
            with suppress(OSError):  # which is how Linux ends a terminal
                while data := os.read(screen, 1 << 16):
                    screens[-1] += data
        os.close(screen)
    assert b"downloading" in screens[0] and b"uploading" in screens[1]
