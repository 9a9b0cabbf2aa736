"""The service: graph batches beside the library's, many writers, and a minute of mixed load."""

from __future__ import annotations

import json
import socket
import statistics
import struct
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from graphs import NODES, cached_graph
from harness import Bench, Figure, anonymous_bytes, medians


def run(bench: Bench) -> None:
    file, features = bench.scratch / "served.ladle", bench.scratch / "x.npy"
    np.save(features, np.random.default_rng(0).random((NODES, 100), dtype=np.float32))
    bench.ladle("graph", "import", file, "g", cached_graph(bench.cache, NODES), "--ids", "index")
    bench.ladle("tensor", "import", file, "x", features)
    bench.ladle("replay", "create", file, "b", "--capacity", 1 << 14, "--field", "obs:float32:42")
    bench.ladle("dict", "set", file, "d", "0", "1")
    features.unlink()
    with served(bench, file, "--read-only") as (_, path):
        for feature in ("", "x"):
            _batches(bench, file, feature)
        _small_calls(bench, path)
    with served(bench, file):
        _writers(bench, file)
    with served(bench, file) as (pid, _):
        _mixed(bench, file, pid)
    file.unlink()


@contextmanager
def served(bench: Bench, file: Path, *flags: str) -> Iterator[tuple[int, str]]:
    """Yield the process id and the socket of a service."""
    with subprocess.Popen([bench.binary, "serve", file, *flags], stderr=subprocess.PIPE) as process:
        assert process.stderr is not None
        try:
            yield process.pid, json.loads(process.stderr.readline())["socket"]
        finally:
            process.terminate()


def _batches(bench: Bench, file: Path, feature: str) -> None:
    edges = set()

    def batch(way: str) -> float:
        figures = bench.drive("served-graph", file, way, feature)
        edges.add(figures["edges"])
        return 1e3 * figures["seconds"]

    ms = medians({way: partial(batch, way) for way in ("library", "service")})
    if len(edges) != 1:
        raise SystemExit("the service and the library drew different batches")
    name = "graph batch with features" if feature else "graph batch"
    for way, value in ms.items():
        bench.report(Figure(f"{name}: {way}", value, "ms"))
    bench.report(Figure(f"{name}: served rate", ms["library"] / ms["service"], "x", at_least=0.75))


def _small_calls(bench: Bench, path: str) -> None:
    message = b"\x93\xa8dict/get\x80\x82\xa4name\xa1d\xa3key\xa10"  # msgpack
    frame = struct.pack("<cxHIQ", b"Q", 0, len(message), 0) + message
    with socket.socket(socket.AF_UNIX) as conn:
        conn.connect(path)
        conn.sendall(b"GET /v1/frames HTTP/1.1\r\nHost: ladle\r\nUpgrade: ladle/1\r\n\r\n")
        conn.recv(4096)
        times = []
        for _ in range(20_000):
            start = time.perf_counter()
            conn.sendall(frame)
            reply = conn.recv(4096)
            times.append(time.perf_counter() - start)
            if not reply.startswith(b"R"):
                raise SystemExit(f"dict/get gave {reply!r}")
    bench.report(Figure("dict get from Python, as a frame", 1e6 * statistics.median(times), "µs"))


def _writers(bench: Bench, file: Path) -> None:
    def rate(clients: int) -> float:
        return bench.drive("served-adds", file, clients)["rate"]

    rates = medians({"1 client": partial(rate, 1), "64 clients": partial(rate, 64)})
    for name, value in rates.items():
        bench.report(Figure(f"durable adds: {name}", value, "/s"))
    gain = rates["64 clients"] / rates["1 client"]
    bench.report(Figure("durable adds: 64 clients / 1", gain, "x", at_least=10))


def _mixed(bench: Bench, file: Path, pid: int) -> None:
    memory = []
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(bench.drive, "served-mixed", file)
        while not load.done():
            memory.append(anonymous_bytes(pid) / 2**20)
            time.sleep(0.1)
    for name, value in load.result().items():
        scale, unit = (1, "") if name.endswith("calls") else (1e3, "ms")
        bench.report(Figure(f"mixed load: {name}", scale * value, unit))
    _, second, _, last = (float(np.median(part)) for part in np.array_split(memory, 4))
    bench.report(Figure("mixed load: memory in the second quarter", second, "MiB"))
    bench.report(Figure("mixed load: the last quarter's / that", last / second, "x", at_most=1.1))
