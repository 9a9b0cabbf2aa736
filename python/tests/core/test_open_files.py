"""Open files, file:// URLs and web addresses, where a path would do."""

import contextlib
import functools
import gzip
import http.server
import io
import random
import subprocess
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest

import ladle
from ladle import _urls

pytestmark = pytest.mark.filterwarnings("ignore::ladle.Note")

EDGES = b"src,dst\n0,1\n1,2\n"


class Pipe(io.RawIOBase):
    """Cannot seek, and takes three bytes at a time."""

    def __init__(self, data=b""):
        self.data = data

    def readinto(self, room):
        chunk = self.data[:3]
        room[: len(chunk)] = chunk
        self.data = self.data[3:]
        return len(chunk)

    def write(self, data):
        self.data += data[:3]
        return len(data[:3])


def exported(graph):
    graph.export(out := io.BytesIO(), format="csv")
    return out.getvalue()


@pytest.fixture
def web(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://me:secret@127.0.0.1:{server.server_port}"
        server.shutdown()


def test_open_files_as_inputs(db, root):
    Path("rest.csv").write_bytes(b"src,dst\n1,2\n")
    moved = io.BytesIO(b"junk" + EDGES)
    moved.seek(4)
    mixed = [io.BytesIO(b"src,dst\n0,1\n"), "rest.csv"]
    with tempfile.NamedTemporaryFile() as temporary:
        temporary.write(gzip.compress(EDGES))
        temporary.seek(0)
        for source in moved, Pipe(EDGES), temporary, mixed:
            assert exported(db.create_graph("g", source, overwrite=True)) == EDGES
    assert not moved.closed
    with pytest.raises(TypeError, match="binary mode"):
        db.create_graph("h", io.StringIO("0,1\n"))

    examples = root / "examples"
    with (examples / "notes.jsonl").open("rb") as notes:
        tokenizer = io.BytesIO((examples / "tokenizer.json").read_bytes())
        text = db.create_text("t", notes, tokenizer)
    assert text.tokenizer_json() == tokenizer.getvalue()
    schema = io.BytesIO(b'{"users": {"key": "id"}, "orders": {"references": {"by": "users"}}}')
    tables = {"users": io.BytesIO(b"id,age\n1,5\n"), "orders": io.BytesIO(b"by,n\n1,2\n1,3\n")}
    assert len(db.import_tables("shop", tables, schema=schema).tables()) == 2


def test_open_files_as_outputs(db):
    graph = db.create_graph("g", io.BytesIO(EDGES))
    graph.export(pipe := Pipe(), format="csv")
    assert pipe.data == EDGES
    for opener in open, gzip.open:
        with opener("e.csv.gz", "wb") as file:
            graph.export(file)
        assert gzip.decompress(Path("e.csv.gz").read_bytes()) == EDGES
    with pytest.raises(ladle.InvalidError, match="format="):
        graph.export(io.BytesIO())
    with Path("copy.ladle").open("wb") as file:
        db.backup(file)
    with ladle.open("copy.ladle") as copy:
        assert exported(copy.graph("g")) == EDGES


def test_file_urls(db, tmp_path):
    (folder := tmp_path / "a b").mkdir()
    db.create_tensor("x", np.arange(4)).export((folder / "x.npy").as_uri())
    for url in (folder / "x.npy").as_uri(), folder.as_uri(), folder.as_uri() + "/?.npy":
        assert db.create_tensor("y", url, overwrite=True).read().tolist() == [0, 1, 2, 3]
    with pytest.raises(ladle.InvalidError, match="three slashes"):
        db.tensor("x").export("file://x.npy")


def test_a_web_address_keeps_its_secrets(db, web, monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1]
    )
    Path("e.csv").write_bytes(EDGES)
    Path("bad.csv").write_bytes(EDGES + b"3\n")
    graph = db.create_graph("g", f"{web}/e.csv?sig=secret&as=.npy")
    assert exported(graph) == EDGES
    assert started and all(process.returncode is not None for process in started)
    with pytest.raises(ladle.InvalidError, match=r"/bad\.csv:4") as bad:
        db.create_graph("h", f"{web}/bad.csv?sig=secret")
    with pytest.raises(FileNotFoundError, match=r"/none\.csv does not exist") as missing:
        db.create_graph("h", f"{web}/none.csv?sig=secret")
    with pytest.raises(ladle.InvalidError, match="can only be read") as output:
        graph.export(f"{web}/out.csv?sig=secret")
    arguments = [process.args for process in started]
    assert "secret" not in str([bad.value, missing.value, output.value, db.log(), arguments])
    assert b"secret" not in Path("run.ladle").read_bytes()


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("a?b@c", "a?b@c"),
        ("https://me:secret@[::1]:80/a@b.csv?x=secret", "https://[::1]:80/a@b.csv"),
        ("https://me:sec?ret@host/a", "https://"),
        ("s3://id:sec/ret@bucket/key", "s3://"),
        ("s3://bucket/part-?.csv", "s3://bucket/part-?.csv"),
        ("s3://bucket/key?X-Amz-Signature=secret", "s3://bucket/key"),
        ("hf://datasets/o/n@v1/a", "hf://datasets/o/n@v1/a"),
    ],
)
def test_what_is_shown_of_a_url(given, shown):
    assert _urls.shown(given) == shown


def test_fuzzing_urls_shows_no_secret_and_raises_only_our_error():
    draw = random.Random(0)
    pieces = [
        *"/:@?#%&=[]. \n\udcffé",
        "s3",
        "file",
        "https",
        "://",
        "%2",
        "%41",
        "localhost",
        "80",
    ]

    def noise(most, without=""):
        chosen = draw.choices(pieces, k=draw.randrange(most))
        return "".join(piece for piece in chosen if not {*piece} & {*without})

    for _ in range(20_000):
        anything = noise(12)
        assert len(_urls.shown(anything)) <= len(anything)
        with contextlib.suppress(ladle.InvalidError):
            assert _urls.local(anything) == anything or anything.startswith("file://")
        scheme, path = draw.choice(["http", "HTTPS", "s3", "gs"]), noise(5, "?#@")
        password = f"secret{noise(5, '@')}secret"
        assert "secret" not in _urls.shown(f"{scheme}://user:{password}@host/{path}")
        assert "secret" not in _urls.shown(f"{scheme}://host/{path}?Signature={noise(5)}secret")
