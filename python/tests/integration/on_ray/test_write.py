import json
import os
import signal
import subprocess
import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import ray

import ladle
from ladle.ray import read_edges, read_tensor, write_edges, write_tensor

ROWS = np.arange(6000, dtype=np.float32).reshape(1000, 2, 3)


def numbers(count, blocks=4):
    return ray.data.range(count, override_num_blocks=blocks)


def blocks_of(*columns):
    return ray.data.from_pandas([pd.DataFrame(one) for one in columns])


def pid_of_service():
    command = [os.environ["LADLE_BINARY"], "serve", "run.ladle", "--print-socket"]
    path = subprocess.check_output(command, text=True).strip()
    health = subprocess.check_output(
        ["curl", "-s", "--noproxy", "*", "--unix-socket", path, "ladle/healthz"]
    )
    return json.loads(health)["pid"]


def test_rows_keep_their_order_and_a_retried_task_counts_once(db, tmp_path):
    def first_block_last(batch):
        if batch["id"][0] == 0 and not (tmp_path / "died").exists():
            time.sleep(0.5)
            (tmp_path / "died").touch()
            os._exit(1)
        return {"y": ROWS[batch["id"]], "unused": [object()] * len(batch["id"])}

    dataset = numbers(1000).map_batches(first_block_last, batch_size=None)
    y = write_tensor(dataset, db, "y", "y", by="node", message="predict")
    assert (y[:] == ROWS).all() and (y.dtype, y.describe()["by"]) == ("float32", "node")
    assert (tmp_path / "died").exists()
    assert [commit["message"] for commit in db.log()] == ["predict"]
    assert not dataset.context.execution_options.preserve_order


def test_a_failure_leaves_nothing(db):
    def fail_at_the_end(batch):
        return {"y": batch["id"] * (1 // int(batch["id"][-1] != 99))}

    with pytest.raises(Exception, match="by zero"):
        write_tensor(numbers(100).map_batches(fail_at_the_end), db, "y", "y")
    uneven = ray.data.from_numpy([ROWS[:2], ROWS[:2, :1]])
    with pytest.raises(ladle.InvalidError, match="block 1 of the Dataset has rows of the shape"):
        write_tensor(uneven, db, "y", "data")
    ragged = numbers(3, 1).map(lambda row: {"y": np.ones((row["id"] + 1, 2))})
    with pytest.raises(ladle.InvalidError, match="several shapes"):
        write_tensor(ragged, db, "y", "y")
    with pytest.raises(ladle.InvalidError, match=r"no column 'z'; it has \['id'\]"):
        write_tensor(numbers(10), db, "y", "z")
    with pytest.raises(ladle.InvalidError, match="block 0 of the Dataset"):
        write_tensor(blocks_of({"a": [1.0], "b": ["word"]}), db, "y", ["a", "b"])
    assert db.version == 0


def test_keyed_predictions_are_merged(served):
    keys = [f"k{i:03}" for i in range(1000)]
    x = served.merge_tensor("x", [(keys, ROWS)])
    scored = read_tensor(x, override_num_blocks=4).map_batches(
        lambda batch: {"id": batch["id"][::-1], "score": batch["value"][::-1].sum(1)}
    )
    y = write_tensor(scored, served, "y", "score", id="id")
    assert y.keys() == keys and (y[:] == ROWS.sum(1)).all() and served.version == 2


def test_merging_follows_the_rules_of_merge_tensor(db):
    dataset = blocks_of({"k": [3, 0], "a,b": [1.0, 2.0]}, {"k": [3], "a,b": [5.0]})
    with pytest.raises(ladle.InvalidError, match=r"block 0 of the Dataset.*duplicates="):
        write_tensor(dataset, db, "y", "a,b", id="k", fill=0)
    options = {"id": "k", "duplicates": "last"}
    y = write_tensor(dataset, db, "y", "a,b", fill=-1, num_rows=5, dtype="float16", **options)
    assert (y[:].tolist(), y.dtype) == ([2, -1, -1, 5, -1], "float16")
    more = blocks_of({"k": [5, 0], "v": [7.0, 8.0]})
    write_tensor(more, db, "y", "v", append=True, dtype="float16", **options)
    assert y[:].tolist() == [8, -1, -1, 5, -1, 7]


def test_columns_appends_and_transactions(db):
    dataset = blocks_of({"id": [1, 2], "b": [3, 4]}, {}, {"id": [5], "b": [6]})
    with db.transaction() as tx:
        write_tensor(dataset, tx, "x", ["b", "id"])
        write_tensor(dataset, tx, "x", ["id", "b"], append=True)
    assert db["x"][:].tolist() == [[3, 1], [4, 2], [6, 5], [1, 3], [2, 4], [5, 6]]
    nothing = numbers(4, 1).map_batches(lambda batch: {"id": batch["id"][:0]})
    assert len(write_tensor(nothing, db, "x", "id", append=True)) == 6 and db.version == 1
    with pytest.raises(ladle.InvalidError, match="no rows"):
        write_tensor(nothing, db, "x", "id", overwrite=True)
    masks = ROWS[:9] % 4 == 0
    assert (
        write_tensor(ray.data.from_numpy(masks), db, "x", "data", overwrite=True)[:] == masks
    ).all()


def test_mistakes_are_refused_before_any_task_runs(db):
    db.create_tensor("x", ROWS)
    never = numbers(1).map(lambda row: 1 / 0)
    for error, name, options in [
        (ladle.ExistsError, "x", {}),
        (ladle.InvalidError, "x", {"append": True, "overwrite": True}),
        (ladle.InvalidError, "y", {"sparse": True}),
        (ladle.InvalidError, "y", {"id": "v"}),
        (ladle.InvalidError, "y", {"id": "k", "duplicates": "any"}),
    ]:
        with pytest.raises(error):
            write_tensor(never, db, name, "v", **options)
    with pytest.raises(ladle.InvalidError, match="not a graph"):
        write_edges(never, db, "x", append=True)
    with pytest.raises(TypeError, match="'wieght'"):
        write_edges(never, db, "g", wieght="w")
    with ladle.open("run.ladle", read_only=True) as reader, pytest.raises(ladle.ReadOnlyError):
        write_tensor(never, reader, "y", "v")


def test_the_driver_holds_a_block_at_a_time_and_outlasts_the_service(db, monkeypatch):
    dataset = ray.data.range_tensor(4096, shape=(2048,), override_num_blocks=32)  # 64 MiB
    get, fetched = ray.get, []

    def kill_the_service_half_way(ref, **options):
        block = get(ref, **options)
        if getattr(block, "column_names", None) == ["data"]:
            fetched.append(len(block))
            if len(fetched) == 16:
                os.kill(service, signal.SIGKILL)
        return block

    service = pid_of_service()
    monkeypatch.setattr(ray, "get", kill_the_service_half_way)
    tracemalloc.start()
    try:
        x = write_tensor(dataset, db, "x", "data")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 24 << 20 and len(fetched) > 32
    assert (x[:, -1] == np.arange(4096)).all() and db.version == 1


@pytest.mark.filterwarnings("ignore::ladle.Note")
def test_edges_with_types_times_and_weights(served):
    days = pd.date_range("2024-01-01", periods=3)
    buys = blocks_of(
        {"item": ["pen", "ink"], "user": ["ann", "bo"], "at": days[:2], "n": [1, 2]},
        {"item": ["pen"], "user": ["bo"], "at": days[2:], "n": [3]},
    )
    knows = blocks_of({"src": ["ann"], "dst": ["cy"], "at": days[:1], "n": [9]})
    by_type = {("user", "buys", "item"): buys, ("user", "knows", "user"): knows}
    graph = write_edges(by_type, served, "shop", time="at", weight="n")
    assert served.version == 1 and graph.keys("user") == ["ann", "bo", "cy"]
    write_edges(
        buys.limit(1), served, "shop", type="user:buys:item", time="at", weight="n", append=True
    )
    rows = sorted(read_edges(graph, "user:buys:item").take_all(), key=lambda row: row["edge_id"])
    assert [(row["src"], row["dst"], row["time"], row["weight"]) for row in rows] == [
        ("ann", "pen", days[0], 1),
        ("bo", "ink", days[1], 2),
        ("bo", "pen", days[2], 3),
        ("ann", "pen", days[0], 1),
    ]


def test_edges_get_their_ids_in_order_or_none_is_stored(db):
    def link(batch):
        nodes = batch["id"]
        return {"x": ROWS[nodes], "a": nodes, "b": (nodes + 1) % 400, "o": [object()] * len(nodes)}

    ring = numbers(400).map_batches(link)
    graph = write_edges(ring, db, "ring", src="a", dst="b")
    assert graph.edge_index().tolist() == [[*range(400)], [*range(1, 400), 0]]
    spoiled = blocks_of({"src": [1], "dst": [2]}, {"src": [1], "dst": [None]})
    with pytest.raises(ladle.InvalidError, match="block 1 of the Dataset"):
        write_edges(spoiled, db, "ring", append=True)
    assert (graph.num_edges, db.version) == (400, 1)
