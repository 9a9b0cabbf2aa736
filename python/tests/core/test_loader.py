import gc
import itertools
import json
import multiprocessing
import pickle
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import ladle
from services import eventually

EDGES = np.random.default_rng(0).integers(0, 50, (2, 600))


@pytest.fixture
def make(db):
    g = db.create_graph("g", EDGES)
    return lambda **more: g.loader(None, [3, 2], **{"batch_size": 8, "shuffle": True} | more)


def drawn(batches):
    return [(b.input_id.tolist(), b.edge.tolist()) for b in batches]


def test_batches_depend_on_the_seed_and_the_epoch_alone(make):
    loader = make(seed=1)
    first, second = drawn(loader), drawn(loader)
    assert len(first) == len(loader) == 7
    assert sorted(i for ids, _ in first for i in ids) == list(range(50))
    assert first != second
    assert drawn(make(seed=1, workers=0)) == first != drawn(make(seed=2))
    assert drawn([loader.load(1, 3)]) == [second[3]]
    assert len(drawn(make(drop_last=True))) == 6


@pytest.mark.parametrize("taken", [0, 3, 7])
def test_resuming(db, make, taken):
    loader, whole = make(seed=1), make(seed=1)
    epochs = [drawn(whole), drawn(whole)]
    batches = iter(loader)
    seen = drawn(next(batches) for _ in range(taken))
    db.dict("d")["loader"] = loader.state_dict()
    copy, other = pickle.loads(pickle.dumps(loader)), make()
    other.load_state_dict(db.dict("d")["loader"])
    other.set_epoch(0)
    assert [seen + drawn(other), drawn(other)] == epochs
    assert seen + drawn(copy) == epochs[0]


def test_an_epoch_that_is_left_is_followed_by_a_whole_one(make):
    loader = make()
    next(iter(loader))
    assert len(drawn(loader)) == 7
    assert loader.epoch == 2


@pytest.mark.parametrize("taken", [0, 3, 6])
@pytest.mark.parametrize("sets_epoch", [False, True])
def test_a_peek_at_a_restored_loader_loses_no_batch(make, taken, sets_epoch):
    whole, loader, other = make(seed=1), make(seed=1), make()
    epochs = [drawn(whole), drawn(whole)]
    seen = drawn(itertools.islice(loader, taken))
    other.load_state_dict(loader.state_dict())
    assert drawn([next(iter(other))]) == epochs[0][taken : taken + 1]
    if sets_epoch:
        other.set_epoch(0)
    assert [seen + drawn(other), drawn(other)] == epochs


def test_a_peek_costs_no_epoch_of_a_loop_that_counts_them(make):
    whole, loader, epochs = make(seed=1), make(seed=1), []
    next(iter(loader))
    while loader.epoch < 2:
        epochs.append([])
        for batch in loader:
            assert loader.epoch == len(epochs) - 1
            epochs[-1] += drawn([batch])
    assert epochs == [drawn(whole), drawn(whole)]


def test_a_restored_epoch_that_is_cut_short_is_followed_by_the_next(make):
    whole, loader = make(seed=1), make(seed=1)
    second = [drawn(whole), drawn(whole)][1]
    next(iter(loader))
    state = loader.state_dict()
    for taken, saves in (2, False), (1, True):
        loader.load_state_dict(state)
        drawn(itertools.islice(loader, taken))
        if saves:
            loader.state_dict()
        assert drawn(loader) == second


def test_an_epoch_reads_one_version(db, make):
    loader, want = make(seed=1, workers=0), drawn(make(seed=1))
    batches = iter(loader)
    seen = drawn([next(batches)])
    db.graph("g").append(EDGES + 30)
    db.gc(keep_last=1)
    assert seen + drawn(batches) == want
    assert len(drawn(loader)) == 10


def test_a_failed_epoch_lets_go_of_its_version(db, make):
    gc.disable()
    try:
        with pytest.raises(KeyError, match="missing"):
            list(make(workers=2, node_features=["missing"]))
        db.remove("g")
        eventually(lambda: db.gc(keep_last=1)["spared"] == [])
    finally:
        gc.enable()


def test_an_error_that_is_kept_keeps_no_workers(make):
    before = set(threading.enumerate())
    with pytest.raises(KeyError) as kept:
        list(make(workers=2, node_features=["missing"]))
    eventually(lambda: set(threading.enumerate()) <= before)
    assert kept.match("missing")


def test_an_epoch_goes_on_at_both_sides_of_a_fork(make):
    want, batches = drawn(make(seed=1))[1:], iter(make(seed=1, workers=2))
    next(batches)
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=lambda: sys.exit(drawn(batches) != want), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert drawn(batches) == want


def test_a_slow_loop_keeps_its_workers_until_it_is_left(make):
    before, seen = set(threading.enumerate()), set()
    for i, _ in enumerate(make(workers=2)):
        seen |= set(threading.enumerate()) - before
        time.sleep(0.1)
        if i == 3:
            break
    assert len(seen) == 2
    eventually(lambda: not any(thread.is_alive() for thread in seen))


@pytest.mark.parametrize(
    "ending",
    [
        "batches = iter(loader); next(batches)",
        "threading.Thread(target=train, daemon=True).start(); begun.wait()",
        "late.append(iter(loader)); next(late[0]); want = 6",
        "atexit.register(lambda: late.append(list(loader))); want = 7",
    ],
    ids=["half way", "in a daemon thread", "in an exit handler", "begun in an exit handler"],
)
def test_an_epoch_under_way_lets_the_process_exit(make, ending):
    script = """if True:
        import atexit, threading
        late, want, begun = [], 0, threading.Event()
        @atexit.register
        def after_ladle():
            left = [one for one in threading.enumerate() if one.name == "ladle-loader"]
            print(sum(len(list(one)) for one in late) == want and (begun.is_set() or not left))
        import ladle
        loader = ladle.open("run.ladle").graph("g").loader(None, [3], batch_size=8, workers=2)
        def train():
            while True:
                for _ in loader:
                    begun.set()
        """
    assert subprocess.check_output([sys.executable, "-c", script + ending], timeout=60) == b"True\n"


def test_resuming_after_gc(db, make):
    loader, want = make(seed=1, workers=0), drawn(make(seed=1))
    seen, state = drawn([next(iter(loader))]), loader.state_dict()
    del loader
    db.dict("d")["k"] = 1
    assert db.gc(keep_last=1)["spared"] == []
    loader = make(workers=0)
    loader.load_state_dict(state)
    assert seen + drawn(loader) == want
    db.graph("g").append([[0], [1]])
    with pytest.raises(ladle.DiscardedError):
        loader.load_state_dict(state)
    with pytest.raises(ValueError, match="batch_size=8"):
        make(batch_size=9).load_state_dict(state | {"version": db.version})


def test_ranks(make, monkeypatch):
    shards = [drawn(make(rank=rank, world_size=3)) for rank in range(3)]
    assert [len(shard) for shard in shards] == [3, 3, 3]
    assert sorted(i for shard in shards for ids, _ in shard for i in ids) == list(range(50))
    for name, value in {"TORCHELASTIC_RUN_ID": "x", "RANK": "2", "WORLD_SIZE": "3"}.items():
        monkeypatch.setenv(name, value)
    assert drawn(make(shard=True)) == shards[2] == drawn(make(world_size=3))
    assert len(make()) == 7


@pytest.mark.parametrize("counts", [(3, 2, 4), (1, 5, 1), (2, 1, 3)])
def test_resuming_on_other_numbers_of_ranks(make, counts):
    state, seen = None, []
    for ranks, steps in zip(counts, (1, 2, 99), strict=True):
        loaders = [make(batch_size=3, seed=1, rank=rank, world_size=ranks) for rank in range(ranks)]
        for loader in loaders if state else ():
            loader.load_state_dict(state)
        shares = [drawn(itertools.islice(loader, steps)) for loader in loaders]
        assert len({len(share) for share in shares}) == 1
        seen += [i for share in shares for ids, _ in share for i in ids]
        state = json.loads(json.dumps(loaders[-1].state_dict()))
    assert sorted(seen) == list(range(50))


def test_a_state_that_was_saved_with_format_1(db, make):
    want = drawn(make(seed=1))
    state = {"epoch": 0, "batch": 2, "version": db.version, "seed": 1, "batch_size": 8}
    state |= {"shuffle": True, "drop_last": False, "world_size": 1, "items": 50}
    one, *two = loaders = [make(), make(rank=0, world_size=2), make(rank=1, world_size=2)]
    for loader in loaders:
        loader.load_state_dict(state)
    assert drawn(one) == want[2:]
    left = [i for loader in two for ids, _ in drawn(loader) for i in ids]
    assert sorted(left) == sorted(i for ids, _ in want[2:] for i in ids)


def test_a_state_of_other_options_is_refused(db):
    g = db.create_graph("g", EDGES)
    loader = g.loader(range(20), [3], batch_size=8)
    batches = iter(loader)
    next(batches)
    others = {
        "fanout": g.loader(range(20), [4], batch_size=8),
        "replace": g.loader(range(20), [3], batch_size=8, replace=True),
        "seeds": g.loader(range(1, 21), [3], batch_size=8),
    }
    for word, other in others.items():
        with pytest.raises(ValueError, match=f"with {word}="):
            other.load_state_dict(loader.state_dict())
    next(batches), next(batches)
    others["fanout"].load_state_dict(loader.state_dict())  # nothing is left of that epoch
    assert [len(drawn(others["fanout"])) for _ in range(2)] == [0, 3]


@pytest.mark.parametrize("whole", [True, False])
def test_a_loader_stays_with_a_graph_that_is_replaced(db, cli, make, whole):
    loader, want = make(seed=1), make(seed=1)
    epochs = [drawn(want), drawn(want)]
    db.compact()
    assert drawn(loader) == epochs[0]
    if whole:
        db.create_graph("g", EDGES[::-1], overwrite=True)
    else:
        np.save("e.npy", EDGES[::-1])
        cli("graph import run.ladle g e.npy --type node:edge:node --overwrite")
    assert drawn(loader) == epochs[1]
    db.gc(keep_last=1)
    with pytest.raises(ladle.DiscardedError, match="replaced"):
        drawn(loader)


def test_links_with_times(db):
    g = db.create_graph("g", EDGES, time=np.arange(600))
    for b in g.link_loader(*EDGES, [5], time=np.arange(600), before=True, batch_size=100):
        assert (b.node[b.edge_label_index] == EDGES[:, b.input_id]).all()
        assert (b.edge_time < b.input_id[b.batch[b.col]]).all()
