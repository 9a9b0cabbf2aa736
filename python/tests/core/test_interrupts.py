import contextlib
import gc
import inspect
import itertools
import multiprocessing
import os
import re
import signal
import socket
import sys
import threading
import traceback

import numpy as np
import pytest

import ladle
from services import eventually

ROWS = np.arange(1 << 17).reshape(4, -1)  # each comes through shared memory


def in_standard_library(frame):
    files = (one.f_code.co_filename for one, _ in traceback.walk_stack(frame))
    return any(
        re.search(r"/(threading|weakref|_weakrefset|futures/\w+)\.py$", name) for name in files
    )


def at_place(place, handler, work):
    """Do the work as if a signal came at one place, and return its stack, if the work got there.

    The places are where Python looks for signals: at a function's start, and after a built-in.
    Those within the standard library's threads and weak references are its own concern.
    """
    places, stack = itertools.count(), []

    def watch(frame, event, _):
        starts = event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR
        if (
            (starts or event == "c_return")
            and not in_standard_library(frame)
            and next(places) == place
        ):
            stack.extend(traceback.format_stack(frame, 4))
            handler()

    gc.disable()  # or it would run the finalizers of other code's garbage
    try:
        sys.setprofile(watch)
        work()
    finally:
        sys.setprofile(None)
        gc.enable()
    return "".join(stack)


def interrupt_everywhere(work, between=lambda: None):
    """Repeat the work with a Ctrl-C at each place in turn, which must reach the caller."""
    work()
    for place in itertools.count():
        between()
        try:
            stack = at_place(place, lambda: signal.default_int_handler(signal.SIGINT, None), work)
        except KeyboardInterrupt:
            continue
        assert not stack, f"a Ctrl-C was lost at\n{stack}"
        assert place > 10
        gc.collect()
        return threads_end("ladle")


def threads_end(name="ladle-outbox"):
    """The process could not exit otherwise."""
    eventually(lambda: not any(one.name.startswith(name) for one in threading.enumerate()))


@pytest.fixture(autouse=True)
def flush_soon(monkeypatch):
    monkeypatch.setattr("ladle._transport.backlog._MAX_AGE", 0)


def test_ctrl_c_cancels_a_call_that_waits(db):
    buf = db.create_replay("buf", 10, {"x": "int64"})
    # A shell's background job inherits an ignored SIGINT, and Python leaves it so.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        buf.sample(1, wait=True)
    signal.signal(signal.SIGINT, before)
    buf.add(x=5)
    assert buf.sample(1)["x"].tolist() == [5]


@pytest.mark.parametrize("then", ["nothing", "a read", "a draw"])
def test_ctrl_c_neither_drops_nor_repeats_a_row(db, then):
    x = db.create_tensor("x", ROWS)
    buf = db.create_replay("buf", 1 << 16, {"x": "int64"}, buffered=True)
    numbers, added = itertools.count(), set()

    def work():
        buf.add(x=(i := next(numbers)))
        added.add(i)
        if then == "a read":
            assert (x[i % 4] == ROWS[i % 4]).all()
        elif then == "a draw":
            buf.sample(1)

    interrupt_everywhere(work, threads_end if then == "nothing" else work)
    buf.export("rows.npz")
    rows = np.load("rows.npz")["x"]
    assert (np.diff(rows) > 0).all()
    assert added <= set(rows)


def test_ctrl_c_while_handles_come_and_go(db):
    db.create_tensor("x", ROWS)

    def work():
        other = ladle.open("run.ladle")
        assert other.at().tensor("x")[1][0] == ROWS[1, 0]
        other.transaction()  # which takes the connection with it

    interrupt_everywhere(work, db.ls)
    db.remove("x")
    eventually(lambda: db.gc(keep_last=1)["spared"] == [])


def test_ctrl_c_in_an_epoch(db):
    g = db.create_graph("g", [range(3), range(3)])

    def work():
        assert [b.input_id.tolist() for b in g.loader(None, [1], workers=2)] == [[0], [1], [2]]

    interrupt_everywhere(work)


def interrupt_forks(x):
    parent = os.getpid()

    def interrupt():
        if os.getpid() == parent:
            raise KeyboardInterrupt

    def fork():
        if child := os.fork():
            os.waitpid(child, 0)
        else:
            os._exit(0)

    for place in itertools.count():
        with contextlib.suppress(KeyboardInterrupt):
            if not at_place(place, interrupt, fork):
                break
        reader = threading.Thread(target=lambda: x[0], daemon=True)
        reader.start()
        reader.join(60)
        assert not reader.is_alive()
    assert place > 3


def test_ctrl_c_in_a_fork_holds_up_no_other_thread(db):
    """It has a process of its own, since other modules' fork hooks do leave locks held."""
    x = db.create_tensor("x", ROWS)
    process = multiprocessing.get_context("fork").Process(target=interrupt_forks, args=[x])
    process.start()
    process.join()
    assert process.exitcode == 0


def test_a_signal_handler_can_use_the_handle(db):
    buf = db.create_replay("buf", 1 << 16, {"x": "int64"}, buffered=True)
    checkpoint, saved, added = ladle.Checkpoint(db, buffer=buf), [], 0

    def save(*_):
        with db.at():
            saved.append(checkpoint.save())
        signal.setitimer(signal.ITIMER_REAL, 0.001 * (len(saved) < 100))

    before = signal.signal(signal.SIGALRM, save)
    signal.setitimer(signal.ITIMER_REAL, 0.001)
    while len(saved) < 100:
        buf.add(x=added)
        buf.add(x=added + 1)
        buf.update_priorities(buf.sample(4).ids, 1)
        if (added := added + 2) % 10 == 0:
            db.at().close()
    signal.signal(signal.SIGALRM, before)
    buf.export("rows.npz")
    assert np.load("rows.npz")["x"].tolist() == list(range(added))


def test_a_handler_that_sends_a_flights_writes_first_leaves_none_pending(db, monkeypatch):
    buf = db.create_replay("buf", 100, {"x": "int64"}, buffered=True)
    outbox = db._scope.client().outbox
    make_call = outbox._call

    def interrupted(write):
        monkeypatch.setattr(outbox, "_call", make_call)
        outbox.send()
        return make_call(write)

    with outbox._sending:
        buf.add(x=0)
        buf.update_priorities([0], 2)
        monkeypatch.setattr(outbox, "_call", interrupted)
        assert buf.sample(1)["x"] == [0]
    threads_end()
    assert len(buf) == 1


@pytest.mark.parametrize("connection", ["a new one", "one with shared memory", "a lost one"])
def test_buffered_writes_leave_whatever_a_signal_handler_holds_up(db, monkeypatch, connection):
    """Or the handler's next call, which waits for them, would wait for ever."""
    monkeypatch.setattr("ladle._transport.outbox._TICK", 0)
    x = db.create_tensor("x", ROWS)
    buf = db.create_replay("buf", 1 << 16, {"x": "int64"}, buffered=True)
    transactions = []

    def handler():
        x[0]
        if connection == "a new one":
            transactions[:] = [db.transaction(), db.transaction()]  # which take the idle ones
        elif connection == "a lost one":
            db.flush()
            db._scope.client().pool._idle[-1]._socket.shutdown(socket.SHUT_RDWR)
        buf.add(x=1)
        threads_end()

    place = 0
    while at_place(place, handler, lambda: db.at().tensor("x")[1]):
        place += 1
    assert len(buf) == place > 10
