"""OGB folders, which Python imports as the command does."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ladle

pytestmark = pytest.mark.filterwarnings("error::ladle.Note")

EDGES = np.array([[0, 2, 2], [1, 2, 0]])
BOTH_WAYS = [[0, 1, 2, 2, 2, 0], [1, 0, 2, 2, 0, 2]]
PLAIN = {
    "raw/edge": "0,1\n2,2\n2,0\n",
    "raw/num-node-list": "4\n",
    "raw/num-edge-list": "3\n",
    "raw/node-feat": "0.5,1\n2,3\n4,5\n6,7\n",
    "raw/node-label": '1.0\n""\n0.0\n2.0\n',
    "raw/species": "9\n9\n8\n7\n",
    "raw/edge_weight": "7\n8\n9\n",
    "raw/edge_year": "2001\n2003\n2002\n",
    "split/time/train": "3\n0\n",
}
TYPED = {
    "raw/num-node-dict": "author,paper,venue\n3,4,2\n",
    "raw/triplet-type-list": "paper,cites,paper\nauthor,writes,paper\n",
    "raw/relations/author___writes___paper/edge": PLAIN["raw/edge"],
    "raw/relations/author___writes___paper/edge_reltype": "1\n1\n1\n",
    "raw/relations/paper___cites___paper/edge": "3,0\n",
    "raw/node-feat/paper/node_year": "2001\n2002\n2003\n2004\n",
    "raw/node-feat/venue/node-feat": "1\n0\n",
}


def write(folder, tables):
    for name, text in tables.items():
        path = Path(folder, name + ".csv.gz")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()))
    return folder


def write_binary(folder):
    Path(folder, "raw").mkdir(parents=True)
    np.savez(
        f"{folder}/raw/data.npz",
        edge_index=EDGES,
        num_nodes_list=[4],
        num_edges_list=[3],
        node_feat=np.arange(8, dtype="float16").reshape(4, 2),
        node_year=[[2001], [2002], [2003], [2004]],
        edge_year=[2001, 2003, 2002],
    )
    np.savez_compressed(f"{folder}/raw/node-label.npz", node_label=np.arange(4.0)[:, None])
    return folder


def tensors(db, name):
    names = [item["name"] for item in db.ls() if item["name"].startswith(name + "/")]
    return {full.removeprefix(name + "/"): db.tensor(full) for full in names}


def content(db, name):
    """Return all that an import has stored, in a form that compares."""
    graph, stored = db.graph(name), {}
    for key, tensor in tensors(db, name).items():
        stored[key] = tensor.describe()["by"], tensor.dtype, tensor.shape, tensor.read().tobytes()
    for edge_type in graph.edge_types:
        graph.export("edges.csv", type=edge_type)
        stored[edge_type] = Path("edges.csv").read_text()
    return stored | graph.stats() | {"name": "", "version": 0}


def test_an_undirected_set_has_what_ogb_reads(db):
    graph = db.create_graph("g", write("ogbl_collab", PLAIN))
    assert (graph.num_nodes, graph.edge_index().tolist()) == (4, BOTH_WAYS)
    assert graph.edge_ids().tolist() == [0, 0, 1, 1, 2, 2]
    stored = tensors(db, "g")
    assert {key: (t.describe()["by"], t.dtype, t.shape) for key, t in stored.items()} == {
        "x": ("node", "float32", (4, 2)),
        "y": ("node", "float32", (4, 1)),
        "node_species": ("node", "int64", (4, 1)),
        "edge_weight": ("edge", "int64", (3, 1)),
        "edge_year": ("edge", "int64", (3, 1)),
        "split/time/train": ("graph", "int64", (2,)),
    }
    np.testing.assert_array_equal(stored["y"].read(), [[1], [np.nan], [0], [2]])
    assert db.version == 1


def test_a_binary_set_keeps_its_dtypes_but_for_whole_labels(db):
    assert db.create_graph("g", write_binary("set")).edge_index().tolist() == EDGES.tolist()
    assert {key: (t.dtype, t.shape) for key, t in tensors(db, "g").items()} == {
        "x": ("float16", (4, 2)),
        "y": ("int64", (4, 1)),
        "node_year": ("int64", (4, 1)),
        "edge_year": ("int64", (3,)),
    }


@pytest.mark.parametrize(
    ("folder", "flags", "options"),
    [
        ("ogbl_collab", "--undirected", {"undirected": True}),
        ("ogbl_collab", "--directed --num-nodes 9", {"undirected": False, "num_nodes": 9}),
        ("ogbl_collab", "--type a:r:a --reverse-name b", {"type": ("a", "r", "a"), "reverse": "b"}),
        ("ogbl_collab", "--time edge_year", {"time": Path("ogbl_collab/raw/edge_year.csv.gz")}),
        ("ogbl_collab/raw", "--weight edge_weight", {"weight": "edge_weight"}),
        ("ogbl_collab", "--weight-file weights.txt", {"weight": [3, 2, 1]}),
        ("typed", "--reverse", {"reverse": True}),
        ("typed", "--node-time node_year", {"node_time": {"paper": "node_year"}}),
        ("binary", "--time edge_year", {"time": "edge_year"}),
        ("binary", "--node-time binary/raw/data.npz", {"node_time": "node_year"}),
    ],
)
def test_python_stores_what_the_command_does(db, cli, folder, flags, options):
    write("ogbl_collab", PLAIN)
    write("typed", TYPED)
    write_binary("binary")
    Path("weights.txt").write_text("3\n2\n1\n")
    cli(f"graph import run.ladle command {folder} {flags}")
    db.create_graph("python", folder, **options)
    assert content(db, "python") == content(db, "command")


def test_the_name_comes_from_any_path(db, monkeypatch):
    folder = Path(write(os.fsdecode(b"-\xff/ogbl-ddi_pyg"), PLAIN))
    assert db.create_graph("odd", folder).num_edges == 6
    monkeypatch.chdir(folder)
    assert db.create_graph("here", ".").num_edges == 6
    monkeypatch.chdir("raw")
    db.create_graph("inside", ".")
    assert content(db, "inside") == content(db, "here")


def test_a_doubt_is_an_error_and_an_assumption_is_a_warning(db):
    write("set", {key: text for key, text in PLAIN.items() if key.startswith("raw")})
    with pytest.raises(ladle.InvalidError, match=r"cannot tell which.*undirected=False"):
        db.create_graph("g", "set")
    write("set", {"split/target/train": "0\n"})
    with pytest.warns(ladle.Note, match="took it for ogbl-ddi by its split") as notes:
        assert db.create_graph("g", "set").num_edges == 6
    assert [note.filename for note in notes] == [__file__]


def test_a_fault_leaves_nothing(db):
    write("typed", TYPED)
    with pytest.raises(ladle.InvalidError, match=r"edge types of its own.* do not apply$"):
        db.create_graph("g", "typed", type=("a", "r", "b"))
    with pytest.raises(ladle.NotFoundError, match="no file of edge values"):
        db.create_graph("g", "typed", time="edge_month")
    with pytest.raises(TypeError, match="'colour'"):
        db.create_graph("g", "typed", colour=1)
    write("typed", {"raw/node-feat/venue/node-feat": "1\nx\n"})
    with pytest.raises(ladle.InvalidError, match=r"venue/node-feat.csv.gz:2: .*not a number"):
        db.create_graph("g", "typed")
    archive = Path(write_binary("binary"), "raw/data.npz")
    features = np.arange(8, dtype="float16").tobytes()
    archive.write_bytes(archive.read_bytes().replace(features, features[::-1]))
    with pytest.raises(ladle.InvalidError, match=r"data.npz/node_feat.npy: .*damaged"):
        db.create_graph("g", "binary")
    assert (db.version, db.ls()) == (0, [])


def test_in_a_transaction(db):
    with db.transaction() as tx:
        tx.create_graph("a", write("typed", TYPED))
        tx.create_graph("b", write_binary("binary"))
        assert db.ls() == []
    assert (db.version, db.graph("a").node_types) == (1, ["author", "paper", "venue"])
    assert db.tensor("b/y").read().tolist() == [[0], [1], [2], [3]]


def test_a_remote_service_gets_the_files_from_the_client(db):
    Path("far").mkdir()  # where the relative paths lead nowhere
    command = [os.environ["LADLE_BINARY"], "serve", "far.ladle", "--listen", "127.0.0.1:0"]
    token = "t" * 32
    env = os.environ | {"LADLE_TOKEN": token}
    with subprocess.Popen(command, cwd="far", env=env, stderr=subprocess.PIPE) as service:
        try:
            url = "http://" + json.loads(service.stderr.readline())["tcp"]
            with ladle.connect(url, token=token) as far:
                for folder in write("ogbl_collab", PLAIN), write_binary("binary"):
                    for each in db, far:
                        each.create_graph(folder, folder, time="edge_year")
                    assert content(far, folder) == content(db, folder)
        finally:
            service.terminate()
