"""Prioritized replay from Python, beside Reverb. Each has its buffer in a second process."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

import ladle
from buffers import ALPHA, BATCH, BETA, EPSILON, VECTORS, each
from harness import Bench, Figure, medians
from workers import worker

CAPACITY = 1 << 16  # Reverb would take minutes to fill the usual 2^20 rows
# This runs a command in a new network namespace, which has only loopback.
LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net"]
LOOPBACK_ONLY += ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def run(bench: Bench) -> None:
    file, saved = bench.scratch / "reverb.ladle", bench.scratch / "rows.npz"
    rows = VECTORS.rows(CAPACITY)
    np.savez(saved, allow_pickle=False, **rows)
    row = {name: values[0] for name, values in rows.items()}
    priorities = np.random.default_rng(0).exponential(size=(64, BATCH))
    reverb = worker(bench.python("reverb"), "reverb_worker.py", LOOPBACK_ONLY)
    with ladle.open(file) as db, reverb as peer:
        peer("start", rows=saved, capacity=CAPACITY, alpha=ALPHA)
        buf = db.create_replay(
            "buf", CAPACITY, VECTORS.fields, alpha=ALPHA, epsilon=EPSILON, buffered=True
        )
        buf.add(rows)

        def step(i: int) -> None:
            buf.update_priorities(buf.sample(BATCH, beta=BETA).ids, priorities[i % 64])

        def flushed(calls: int, call: Callable[[int], object]) -> float:
            return each(calls, call) + each(1, lambda _: buf.flush()) / calls

        steps = partial(peer, "time_steps", calls=200, size=BATCH)
        _compare(bench, "sample and update 256", steps, partial(flushed, 3000, step))
        adds = partial(peer, "time_adds", calls=5000)
        _compare(bench, "single add", adds, partial(flushed, 50_000, lambda _: buf.add(**row)))
    file.unlink()


def _compare(
    bench: Bench, what: str, theirs: Callable[[], float], ours: Callable[[], float]
) -> None:
    seconds = medians({"Reverb": theirs, "ladle": ours})
    for name, value in seconds.items():
        bench.report(Figure(f"Served, {what}: {name}", 1e6 * value, "us"))
    ratio = seconds["Reverb"] / seconds["ladle"]
    bench.report(Figure(f"Served, {what}: Reverb / ladle", ratio, "x", at_least=3))
