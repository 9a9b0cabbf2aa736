"""Prioritized replay, beside cpprb and TorchRL."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cpprb
import numpy as np
import torch
from tensordict import TensorDict
from torchrl.data import LazyTensorStorage, TensorDictPrioritizedReplayBuffer

from harness import Bench, Figure, medians, warm
from tensors import one_thread

BATCH, ALPHA, BETA, EPSILON = 256, 0.6, 0.4, 1e-6
Arrays = dict[str, np.ndarray[Any, Any]]


@dataclass
class Setting:
    """A buffer's rows, and how many calls to time."""

    name: str
    capacity: int
    obs: tuple[str, tuple[int, ...]]
    steps: int
    adds: int

    @property
    def fields(self) -> dict[str, tuple[str, tuple[int, ...]]]:
        number = ("float32", (1,))
        act = ("float32", (6,))
        return {"obs": self.obs, "act": act, "rew": number, "next_obs": self.obs, "done": number}

    def rows(self, n: int) -> Arrays:
        random = np.random.default_rng(0)
        return {
            name: random.integers(0, 255, (n, *shape), np.uint8).astype(dtype)
            for name, (dtype, shape) in self.fields.items()
        }

    def create(self, bench: Bench, file: Path) -> None:
        fields = [f"--field={k}:{dtype}:{shape}" for k, (dtype, shape) in self.fields.items()]
        bench.ladle("replay", "create", file, "buf", "--capacity", self.capacity, *fields)


VECTORS = Setting("replay", 1 << 20, ("float32", (17,)), 20_000, 1 << 20)


def each(calls: int, call: Callable[[int], object]) -> float:
    start = time.perf_counter()
    for i in range(calls):
        call(i)
    return (time.perf_counter() - start) / calls


class Cpprb:
    def __init__(self, setting: Setting) -> None:
        fields = {k: {"dtype": np.dtype(d), "shape": s} for k, (d, s) in setting.fields.items()}
        self.buffer = cpprb.PrioritizedReplayBuffer(
            setting.capacity, fields, alpha=ALPHA, eps=EPSILON
        )
        rows = setting.rows(4096)
        for _ in range(setting.capacity // 4096):
            self.buffer.add(**rows)
        self.row = {name: values[0] for name, values in rows.items()}
        self.priorities = np.random.default_rng(0).exponential(size=(64, BATCH))

    def step(self, i: int) -> None:
        batch = self.buffer.sample(BATCH, beta=BETA)
        self.buffer.update_priorities(batch["indexes"], self.priorities[i % 64])

    def add(self, _: int) -> None:
        self.buffer.add(**self.row)


class TorchRL:
    def __init__(self, setting: Setting) -> None:
        self.buffer = TensorDictPrioritizedReplayBuffer(
            alpha=ALPHA, beta=BETA, eps=EPSILON, storage=LazyTensorStorage(setting.capacity)
        )
        rows = TensorDict({k: torch.from_numpy(v) for k, v in setting.rows(4096).items()}, [4096])
        for _ in range(setting.capacity // 4096):
            self.buffer.extend(rows)
        self.row = rows[0]
        self.priorities = torch.empty(64, BATCH).exponential_()

    def step(self, i: int) -> None:
        self.buffer.update_priority(self.buffer.sample(BATCH)["index"], self.priorities[i % 64])

    def add(self, _: int) -> None:
        self.buffer.add(self.row)


def compare(bench: Bench, setting: Setting) -> None:
    file = bench.scratch / "replay.ladle"
    setting.create(bench, file)
    bench.drive("replay-add", file, "buffered", setting.capacity)
    peers: dict[str, Cpprb | TorchRL] = {"cpprb": Cpprb(setting), "TorchRL": TorchRL(setting)}
    heaps = []

    def ladle(job: str, mode: str, calls: int) -> float:
        warm(file)
        reply = bench.drive(f"replay-{job}", file, mode, calls)
        heaps.append(reply["heap"])
        return reply["seconds"]

    def race(job: str, what: str, calls: int, target: float) -> None:
        t = medians(
            {
                "cpprb": lambda: each(calls // 10, getattr(peers["cpprb"], job)),
                "TorchRL": lambda: each(min(calls, 500), getattr(peers["TorchRL"], job)),
                "ladle, buffered": lambda: ladle(job, "buffered", calls),
                "ladle, durable": lambda: ladle(job, "durable", min(calls, 3000)),
            }
        )
        for name, seconds in t.items():
            bench.report(Figure(f"{setting.name}, {what}: {name}", 1e6 * seconds, "us"))
        ratio = t["cpprb"] / t["ladle, buffered"]
        bench.report(Figure(f"{setting.name}, {what}: cpprb / buffered", ratio, "x", target))

    with one_thread():
        race("step", "sample and update 256", setting.steps, 4)
        race("add", "single add", setting.adds, 5)
    ladle("step", "durable", 1000)  # leaves distinct priorities, and a log
    reopen(bench, f"{setting.name}, reopen to the first batch", file)
    rows = sum(math.prod(s) * np.dtype(d).itemsize for d, s in setting.fields.values())
    size = file.stat().st_size / (rows * setting.capacity)
    bench.report(Figure(f"{setting.name}, file / live rows", size, "x", at_most=3))
    bench.report(Figure(f"{setting.name}, heap a slot", max(heaps), "bytes", at_most=100))
    file.unlink()


def reopen(bench: Bench, name: str, file: Path) -> None:
    warm(file)
    t = medians({"ladle": lambda: bench.drive("replay-reopen", file)["seconds"]})
    bench.report(Figure(name, 1e3 * t["ladle"], "ms", at_most=200))


def vectors(bench: Bench) -> None:
    compare(bench, VECTORS)


def row_by_row(bench: Bench) -> None:
    file = bench.scratch / "commits.ladle"
    VECTORS.create(bench, file)
    bench.drive("replay-add", file, "durable", VECTORS.capacity)
    reopen(bench, "replay, reopen after a commit for each row", file)
    bench.report(
        Figure("replay, file after a commit for each row", file.stat().st_size / 2**20, "MiB")
    )
    file.unlink()
