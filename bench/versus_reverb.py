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
ROLLOUTS, GROUP, ROLLOUT_BATCH = 8192, 8, 64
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


def rollouts(bench: Bench) -> None:
    """Add rollouts one at a time and in groups, and draw batches of them."""
    file, saved = bench.scratch / "rollouts.ladle", bench.scratch / "rollouts.npz"
    random = np.random.default_rng(0)
    ends = np.ceil(random.lognormal(np.log(400), 0.8, ROLLOUTS)).astype(int).cumsum()
    tokens = random.integers(0, 128_000, ends[-1], np.int32)
    logprobs = -random.exponential(size=ends[-1]).astype(np.float32)
    np.savez(saved, tokens=tokens, logprobs=logprobs, ends=ends)
    np.savez(bench.scratch / "row.npz", x=np.zeros(1))
    each_tokens, each_logprobs = np.split(tokens, ends[:-1]), np.split(logprobs, ends[:-1])
    fields = {"tokens": ("int32", (None,)), "logprobs": ("float32", (None,)), "reward": "float32"}
    reverb = worker(bench.python("reverb"), "reverb_worker.py", LOOPBACK_ONLY)
    with ladle.open(file) as db, reverb as peer:
        peer("start", rows=bench.scratch / "row.npz", capacity=ROLLOUTS, alpha=ALPHA)
        peer("load_rollouts", path=saved)
        buf = db.create_replay("buf", ROLLOUTS, fields, alpha=0, buffered=True)

        def add_singly() -> float:
            def add(i: int) -> None:
                buf.add(tokens=each_tokens[i], logprobs=each_logprobs[i], reward=1.0)

            return each(ROLLOUTS, add) + each(1, lambda _: buf.flush()) / ROLLOUTS

        def add_groups() -> float:
            def add(i: int) -> None:
                some = slice(GROUP * i, GROUP * (i + 1))
                buf.add(tokens=each_tokens[some], logprobs=each_logprobs[some], reward=rewards)

            rewards = np.ones(GROUP, np.float32)
            return each(ROLLOUTS // GROUP, add) / GROUP + each(1, lambda _: buf.flush()) / ROLLOUTS

        def draw_padded(_: int) -> None:
            batch = buf.sample(ROLLOUT_BATCH)
            batch["tokens"].padded()
            batch["logprobs"].padded()

        their_draws = partial(peer, "time_rollout_draws", calls=30, size=ROLLOUT_BATCH)
        their_adds = partial(peer, "time_rollout_adds")
        _compare(bench, "add a rollout", their_adds, add_singly, 5)
        _compare(bench, f"add a rollout, {GROUP} to a call", their_adds, add_groups, 5)
        for what, dataset, draw in [
            ("flat", False, lambda _: buf.sample(ROLLOUT_BATCH)),
            ("padded", True, draw_padded),
        ]:
            theirs, ours = partial(their_draws, dataset=dataset), partial(each, 500, draw)
            _compare(bench, f"draw {ROLLOUT_BATCH} rollouts, {what}", theirs, ours, 5)
    file.unlink()


def _compare(
    bench: Bench,
    what: str,
    theirs: Callable[[], float],
    ours: Callable[[], float],
    floor: float = 3,
) -> None:
    seconds = medians({"Reverb": theirs, "ladle": ours})
    for name, value in seconds.items():
        bench.report(Figure(f"Served, {what}: {name}", 1e6 * value, "us"))
    ratio = seconds["Reverb"] / seconds["ladle"]
    bench.report(Figure(f"Served, {what}: Reverb / ladle", ratio, "x", at_least=floor))
