"""The time that a trainer spends on its buffer, around a training step of 1 ms."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import ladle
from buffers import ALPHA, BATCH, BETA, EPSILON, VECTORS, Cpprb, each
from harness import Bench, Figure, medians
from tensors import one_thread

STEP_SECONDS, STEPS = 0.001, 600
Step = Callable[[], object]


def hold_the_gil() -> None:
    end = time.perf_counter() + STEP_SECONDS
    while time.perf_counter() < end:
        pass


def torch_step() -> Step:
    """Return products of matrices that take about a step's time."""
    matrix = torch.rand(192, 192)
    seconds = min(each(20, lambda _: matrix @ matrix) for _ in range(5))
    count = max(round(STEP_SECONDS / seconds), 1)
    return lambda: each(count, lambda _: matrix @ matrix)


def beside(
    step: Step, draw: Callable[[], Any], update: Callable[[Any, Any], object], priorities: Any
) -> float:
    """Return the mean time of an iteration, less that of its training step."""
    training, start = 0.0, time.perf_counter()
    for i in range(STEPS):
        ids = draw()
        before = time.perf_counter()
        step()
        training += time.perf_counter() - before
        update(ids, priorities[i % len(priorities)])
    return (time.perf_counter() - start - training) / STEPS


def run(bench: Bench) -> None:
    file, peer = bench.scratch / "loader.ladle", Cpprb(VECTORS)
    with ladle.open(file) as db, one_thread():
        settings: dict[str, Any] = {"alpha": ALPHA, "epsilon": EPSILON, "buffered": True}
        buf = db.create_replay("buf", VECTORS.capacity, VECTORS.fields, **settings)
        rows = VECTORS.rows(4096)
        for _ in range(VECTORS.capacity // 4096):
            buf.add(rows)
        loader = buf.loader(BATCH, beta=BETA, seed=0)
        contenders: dict[str, Any] = {
            "cpprb": (
                lambda: peer.buffer.sample(BATCH, beta=BETA)["indexes"],
                peer.buffer.update_priorities,
            ),
            "loader": (lambda: next(loader).ids, buf.update_priorities),
            "loader, durable": (lambda: next(loader).ids, db.replay("buf").update_priorities),
        }
        steps: dict[str, Step] = {
            "sleeps": partial(time.sleep, STEP_SECONDS),
            "is in torch": torch_step(),
            "holds the GIL": hold_the_gil,
        }
        for how, step in steps.items():
            t = medians(
                {
                    name: partial(beside, step, draw, update, peer.priorities)
                    for name, (draw, update) in contenders.items()
                }
            )
            what = f"Python, around a step that {how}"
            for name, seconds in t.items():
                bench.report(Figure(f"{what}: {name}", 1e6 * seconds, "us"))
            share = t["loader"] / t["cpprb"]
            bench.report(Figure(f"{what}: loader / cpprb", share, "x", at_most=0.25))

        # The service may also slow the step itself, which only the whole iteration shows.
        def iteration(draw: Any, update: Any, i: int) -> None:
            ids = draw()
            steps["is in torch"]()
            update(ids, peer.priorities[i % 64])

        whole: dict[str, Any] = {"the step alone": lambda _: steps["is in torch"]()}
        whole |= {name: partial(iteration, *contenders[name]) for name in ("cpprb", "loader")}
        t = medians({name: partial(each, STEPS, call) for name, call in whole.items()})
        for name, seconds in t.items():
            bench.report(Figure(f"Python, a whole iteration in torch: {name}", 1e6 * seconds, "us"))
    file.unlink()
