"""A learner that publishes its weights, while actors read them and write to a buffer."""

from __future__ import annotations

import multiprocessing
import statistics
import time
from pathlib import Path

import numpy as np

import ladle
from harness import Bench, Figure

PUBLICATIONS, ACTORS, LAYERS, LAYER_BYTES = 1000, 2, 8, 512 << 10
MIB = 1 << 20


def act(file: Path) -> None:
    """Add rows until the last publication has come, and check that each is whole."""
    with ladle.open(file) as db:
        buffer, policy = db.replay("buf", buffered=True), db.subscribe("policy")
        while policy.number != PUBLICATIONS:
            for layer in (policy.poll() or {}).values():
                if not (layer == policy.number).all():
                    raise SystemExit(f"publication {policy.number} is torn")
            buffer.add(obs=np.zeros((16, 17), np.float32), policy=[policy.number] * 16)
            time.sleep(0.002)


def run(bench: Bench) -> None:
    file = bench.scratch / "publish.ladle"
    weights = {f"layer{i}": np.zeros(LAYER_BYTES // 4, np.float32) for i in range(LAYERS)}
    sizes, seconds = [], []
    with ladle.open(file) as db:
        db.create_replay("buf", 4096, {"obs": ("float32", (17,)), "policy": "int64"})
        db.publish("policy", weights)
        context = multiprocessing.get_context("spawn")
        actors = [context.Process(target=act, args=[file]) for _ in range(ACTORS)]
        for actor in actors:
            actor.start()
        for number in range(1, PUBLICATIONS + 1):
            for layer in weights.values():
                layer.fill(number)
            start = time.perf_counter()
            db.publish("policy", weights)
            seconds.append(time.perf_counter() - start)
            sizes.append(file.stat().st_size)
        for actor in actors:
            actor.join()
            if actor.exitcode:
                raise SystemExit("an actor has failed")
        policy = db.subscribe("policy")
        policy.wait()
        start = time.perf_counter()
        for _ in range(10_000):
            policy.poll()
        poll = (time.perf_counter() - start) / 10_000
    file.unlink()

    name, copies = "publish 4 MiB beside 2 actors", sizes[-1] / (LAYERS * LAYER_BYTES)
    bench.report(Figure(f"{name}: median", 1e3 * statistics.median(seconds), "ms"))
    for count in (100, PUBLICATIONS):
        bench.report(Figure(f"{name}: file after {count:,}", sizes[count - 1] / MIB, "MiB"))
    bench.report(Figure(f"{name}: file / weights", copies, "x", at_most=8))
    bench.report(Figure("a poll that finds nothing new", 1e6 * poll, "us"))
