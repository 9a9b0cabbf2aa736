"""A loader's batches follow its rule, whatever disturbs it."""

import contextlib
import itertools
import multiprocessing
import pickle
import random
import threading
import time

import numpy as np
import pytest

import ladle
from services import kill
from test_interrupts import at_place

FIELDS = {"x": "int64", "obs": ("float32", (256,))}  # 32 rows come through shared memory


def rows(start, count):
    x = np.arange(start, start + count)
    return {"x": x, "obs": np.repeat(x[:, None], 256, axis=1).astype(np.float32)}


def filled(db, name="buf", **settings):
    buf = db.create_replay(name, 64, FIELDS, **{"buffered": True, **settings})
    buf.add(rows(0, 40))
    return buf


def beta(k):
    return min(0.4 + 0.01 * k, 1)


def train(buf, batch, k):
    """Make writes that change the next draws, in several orders and sizes."""
    assert (batch["obs"] == batch["x"][:, None]).all()
    if k % 3 == 0:
        buf.add(rows(100 * k + 40, 90 if k % 9 == 0 else 1))
    buf.update_priorities(batch.ids, (batch["x"] * 7 + k) % 11)
    if k % 4 == 0:
        buf.add(rows(100 * k + 40, 90 if k % 8 == 0 else 2))


def content(batch):
    return batch["x"].tolist(), batch.weight.tolist(), batch.seed


def by_the_rule(db, seeds, **options):
    """Return the batches that plain draws give when they are made one step early."""
    buf, seen = filled(db, "model", buffered=False), []
    ahead = buf.sample(32, beta=beta(0), seed=seeds[0], **options)
    for k in range(len(seeds)):
        batch = ahead
        ahead = buf.sample(32, beta=beta(k + 1), seed=seeds[(k + 1) % len(seeds)], **options)
        seen.append(content(batch))
        train(buf, batch, k)
    return seen


def expect_rule(db, seen, **options):
    seeds = [seed for _, _, seed in seen]
    assert len({*seeds}) == len(seeds)
    assert seen == by_the_rule(db, seeds, **options)


DISTURBANCES = {
    "nothing": lambda _: None,
    "a pause": lambda _: time.sleep(0.07),
    "a read": len,
    "a flush": lambda buf: buf.flush(),
    "another draw": lambda buf: buf.sample(1),
    "another loader": lambda buf: next(buf.loader(3)),
    "a dead service": lambda buf: (len(buf), kill()),
    "a service that dies in a draw": None,
}


@pytest.mark.parametrize("buffered", [True, False])
@pytest.mark.parametrize("disturbance", DISTURBANCES)
def test_the_batches_follow_the_rule(db, buffered, disturbance):
    buf, seen, chance = filled(db, buffered=buffered), [], random.Random(0)
    disturb = DISTURBANCES[disturbance] or (lambda _: kill())
    loader = buf.loader(32, beta=beta, seed=1, stratified=True)
    for k, batch in enumerate(itertools.islice(loader, 30)):
        seen.append(content(batch))
        if chance.random() < 0.1:
            disturb(buf)
        train(buf, batch, k)
        if chance.random() < 0.1:
            disturb(buf)
    assert loader.taken == 30
    expect_rule(db, seen, stratified=True)


def test_loaders_of_two_buffers_keep_apart(db):
    buffers, seen = [filled(db, "a"), filled(db, "b")], [[], []]
    loaders = [buf.loader(32, beta=beta, seed=1) for buf in buffers]
    for k in range(30):
        batches = [next(loader) for loader in loaders]
        for buf, batch, own in zip(buffers, batches, seen, strict=True):
            own.append(content(batch))
            train(buf, batch, k)
    assert seen[0] == seen[1]
    expect_rule(db, seen[0])


def test_seeds_and_held_batches(db):
    buf = filled(db)
    held = list(itertools.islice(buf.loader(32, seed=0), 40))  # more than there are regions
    again = itertools.islice(buf.loader(32, seed=0), 40)
    assert [content(batch) for batch in again] == [content(batch) for batch in held]
    assert next(buf.loader(32, seed=1)).seed not in {batch.seed for batch in held}
    assert next(buf.loader(32)).seed != next(buf.loader(32)).seed
    with db.at() as then:
        buf.add(rows(500, 64))
        assert content(next(then.replay("buf").loader(32, seed=0))) == content(held[0])


@pytest.mark.parametrize("event", ["Ctrl-C", "a handler's calls"])
def test_a_signal_anywhere_changes_no_batch(db, event):
    buf, seen = filled(db), []
    loader = buf.loader(32, beta=beta, seed=1)

    def handler():
        if event == "Ctrl-C":
            raise KeyboardInterrupt
        buf.sample(1)
        buf.flush()

    # How many places there are depends on the step, so it ends after several that had too few.
    missed, batches = 0, []
    for k in itertools.count():
        with contextlib.suppress(KeyboardInterrupt):
            missed += not at_place(k // 2, handler, lambda: batches.append(loader.__next__()))
        if loader.taken == k:
            batches.append(next(loader))
        assert len(batches) == loader.taken == k + 1
        seen.append(content(batches[k]))
        train(buf, batches[k], k)
        batches[k] = None
        if missed == 30:
            break
    assert len(seen) > 100
    expect_rule(db, seen)


@pytest.mark.parametrize("saved_after", ["taking", "training"])
def test_a_checkpoint_resumes_exactly(db, saved_after):
    buf, seen = filled(db), []
    loader = buf.loader(32, beta=beta)
    checkpoint = ladle.Checkpoint(db, buffer=buf, loader=loader)
    for k in range(20):
        batch = next(loader)
        seen.append(content(batch))
        if (k, saved_after) == (9, "taking"):
            checkpoint.save()
            taken = batch
        train(buf, batch, k)
        if (k, saved_after) == (9, "training"):
            checkpoint.save()
    expect_rule(db, seen)
    kill()
    for resumed in loader, buf.loader(32, beta=beta):
        assert ladle.Checkpoint(db, buffer=buf, loader=resumed).restore()
        if saved_after == "taking":
            train(buf, taken, 9)
        for k in range(10, 20):
            batch = next(resumed)
            assert content(batch) == seen[k]
            train(buf, batch, k)


def test_a_saved_batch_is_not_used_for_other_draws(db):
    loader = filled(db).loader(32, seed=1)
    next(loader)
    state = loader.state_dict()
    other = db.create_replay("other", 64, FIELDS)
    other.add(rows(500, 1))
    for resumed, size, largest in (db.replay("buf").loader(5), 5, 39), (other.loader(32), 32, 500):
        resumed.load_state_dict(state)
        batch = next(resumed)
        assert (len(batch.ids), resumed.taken) == (size, 2)
        assert largest - 40 < batch["x"].max() <= largest
    with pytest.raises(ladle.InvalidError, match="no state of a replay loader"):
        loader.load_state_dict({"epoch": 1})


def test_errors_come_when_a_batch_is_taken(db):
    buf = db.create_replay("buf", 64, FIELDS, buffered=True, min_size=10)
    with pytest.raises(TypeError, match="n_steps"):
        buf.loader(32, n_steps=3)
    loader, empty = buf.loader(32, beta=lambda k: -1 if k == 3 else 1), db.version
    with pytest.raises(ladle.NotReadyError):
        next(loader)
    buf.add(rows(0, 10))
    next(loader)
    db.rollback(empty)
    assert next(loader)["x"].max() < 10  # and the draw after it fails
    with pytest.raises(ladle.NotReadyError):
        next(loader)
    buf.add(rows(500, 10))
    assert next(loader)["x"].min() >= 500
    with pytest.raises(ladle.InvalidError, match="beta"):
        next(loader)
    assert loader.taken == 3


def test_a_draw_ahead_waits_for_no_rows(db):
    buf = db.create_replay("buf", 64, FIELDS, buffered=True)
    loader, empty = buf.loader(4, wait=True), db.version
    buf.add(rows(0, 1))
    next(loader)
    db.rollback(empty)
    next(loader)
    threading.Timer(0.05, buf.add, [rows(500, 1)]).start()
    assert next(loader)["x"].tolist() == [500] * 4


def test_a_paced_buffer_is_drawn_from_only_when_asked(db):
    buf = db.create_replay("buf", 64, FIELDS, buffered=True, samples_per_insert=4, min_size=0)
    loader = buf.loader(4)
    for x in range(10):
        buf.add(rows(x, 1))
        assert next(loader)["x"].max() <= x
    assert loader.state_dict()["ahead"] is None


def test_writes_behind_a_refused_one_are_dropped_too(db):
    buf = filled(db)
    loader = buf.loader(1)
    next(loader)
    other = db.create_replay("buf", 64, {"y": "int64"}, overwrite=True, buffered=True)
    other.add(y=0)
    other.flush()
    buf.add(rows(0, 1))
    other.add(y=1)
    with pytest.raises(ladle.InvalidError, match="were dropped"):
        for _ in range(2):
            next(loader)
    assert len(other) == 1


def go_on(loader, results):
    results.put([next(loader).seed for _ in range(3)])


def test_forks_and_pickles(db):
    buf, seen = filled(db), []
    loader = buf.loader(32, beta=beta, seed=1)
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    for k in range(12):
        batch = next(loader)
        seen.append(content(batch))
        if k == 4:
            child = context.Process(target=go_on, args=[loader, results])
            child.start()
            child.join()
            assert child.exitcode == 0
        train(buf, batch, k)
        if k == 7:
            loader = pickle.loads(pickle.dumps(loader))
    assert results.get() == [seed for _, _, seed in seen[5:8]]
    expect_rule(db, seen)


def test_threads_that_add_meanwhile_lose_nothing(db):
    buf = db.create_replay("buf", 10_000, {"x": "int64"}, buffered=True)
    buf.add(x=0)

    def add(start):
        for x in range(start, start + 1000):
            buf.add(x=x)
            time.sleep(0)

    threads = [threading.Thread(target=add, args=[start]) for start in (1, 1001)]
    for thread in threads:
        thread.start()
    loader = buf.loader(8)
    while any(thread.is_alive() for thread in threads):
        buf.update_priorities(next(loader).ids, 2)
    assert sorted(buf.get()["x"].tolist()) == list(range(2001))


ROLLOUTS = {"tokens": ("int32", (None,)), "text": "str", "policy": "int64"}


def rollouts(db, **settings):
    buf = db.create_replay("buf", 64, ROLLOUTS, **settings)
    for i in range(12):
        buf.add(tokens=[i] * (i + 1), text=str(i), policy=i)
    return buf


def test_rollouts_with_a_rising_limit_resume(db):
    buf = rollouts(db)
    loader = buf.loader(3, replace=False, at_least=lambda k: {"policy": k})
    checkpoint = ladle.Checkpoint(db, loader=loader)

    def take():
        batch = next(loader)
        assert batch["policy"].min() >= loader.taken - 1
        return batch["text"], batch["tokens"].values.tolist()

    take()
    checkpoint.save()
    seen = [take() for _ in range(9)]
    checkpoint.restore()
    assert [take() for _ in range(9)] == seen


def test_items_that_retire_are_not_drawn_ahead(db):
    buf = rollouts(db, max_draws=1)
    first = next(buf.loader(4))["policy"].tolist()
    assert sorted(first + buf.sample(8)["policy"].tolist()) == list(range(12))
