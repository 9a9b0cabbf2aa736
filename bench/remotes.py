"""A first push and a full pull, beside s5cmd's multipart copy of the same file to one MinIO."""

from __future__ import annotations

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from unittest import mock

from harness import Bench, Figure, Run, medians, warm
from service import served

FILE_MIB = 2048
MIB = 1 << 20


def _s5cmd(bench: Bench, *words: object) -> float:
    program = bench.cache.parent / "s5cmd" / "bin" / "s5cmd"
    command = [str(word) for word in (program, "--log", "error", *words)]
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return time.perf_counter() - start


@contextmanager
def _minio(bench: Bench) -> Iterator[None]:
    """Run a server on loopback, with an environment that leads to it and nowhere else."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    settings |= dict.fromkeys(["AWS_ACCESS_KEY_ID", "MINIO_ROOT_USER"], "dummykey")
    settings |= dict.fromkeys(["AWS_SECRET_ACCESS_KEY", "MINIO_ROOT_PASSWORD"], "dummysecret")
    settings |= dict.fromkeys(["AWS_ENDPOINT_URL", "S3_ENDPOINT_URL"], f"http://{address}")
    settings |= dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull)
    settings |= {"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
    settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CI_CD": "on"}
    program = bench.cache.parent / "minio" / "bin" / "minio"
    command = [str(program), "server", "--quiet", "--address", address, f"{bench.scratch}/minio"]
    with mock.patch.dict(os.environ, settings, clear=True), subprocess.Popen(command) as server:
        try:
            _s5cmd(bench, "mb", "s3://bench")  # which retries until the server is up
            yield
        finally:
            server.kill()


def run(bench: Bench) -> None:
    file, copy = bench.scratch / "pushed.ladle", bench.scratch / "pulled.ladle"
    bench.drive("fill", file, FILE_MIB)
    bench.ladle("compact", file)  # so that the plain copy carries no free pages
    runs: dict[str, list[Run]] = {}

    def ladle(label: str, *words: object) -> float:
        runs.setdefault(label, []).append(bench.ladle(*words, watch_memory=True))
        return runs[label][-1].seconds

    def upload(send: Callable[[], float], is_served: bool = False) -> float:
        _s5cmd(bench, "cp", __file__, "s3://bench/first")  # since rm needs something to match
        _s5cmd(bench, "rm", "s3://bench/*")
        warm(file)
        os.sync()
        with served(bench, file) if is_served else nullcontext():
            return send()

    def download(fetch: Callable[[], float]) -> float:
        copy.unlink(missing_ok=True)
        os.sync()
        return fetch()

    def copy_down() -> float:
        """A pulled file is durable, so the plain copy is synced too."""
        start = time.perf_counter()
        _s5cmd(bench, "cp", plain, copy)
        with copy.open("rb") as written:
            os.fsync(written.fileno())
        return time.perf_counter() - start

    remote, plain = "s3://bench/remote", "s3://bench/plain"
    with _minio(bench):
        up = {
            "s5cmd": lambda: upload(lambda: _s5cmd(bench, "cp", file, plain)),
            "push": lambda: upload(lambda: ladle("push", "push", file, remote)),
            "served push": lambda: upload(lambda: ladle("served push", "push", file, remote), True),
        }
        _report(bench, "up", medians(up), runs)
        _s5cmd(bench, "cp", file, plain)
        down = {
            "s5cmd": lambda: download(copy_down),
            "pull": lambda: download(lambda: ladle("pull", "pull", remote, copy)),
        }
        _report(bench, "down", medians(down), runs)

        bench.ladle("dict", "set", file, "progress", "step", 1)
        bench.ladle("compact", file)
        for later in bench.ladle("push", file, remote), bench.ladle("pull", remote, copy):
            way = "sent" if "sent" in later.reply else "fetched"
            share = 100 * later.reply[way] / runs["push"][0].reply["sent"]
            name = f"after a small commit and a compaction: {way}"
            bench.report(Figure(name, later.reply[way] / 1024, "KiB"))
            bench.report(Figure(f"{name}, of the first push", share, "%", at_most=1))
            bench.report(Figure(f"{name} in", later.seconds, "s"))
    file.unlink()
    copy.unlink()


def _report(bench: Bench, way: str, seconds: dict[str, float], runs: dict[str, list[Run]]) -> None:
    for name, time_taken in seconds.items():
        bench.report(Figure(f"{FILE_MIB} MiB {way}: {name}", FILE_MIB / time_taken, "MiB/s"))
        if name in runs:
            ratio = seconds["s5cmd"] / time_taken
            peak = max(one.peak_anonymous_bytes for one in runs[name]) / MIB
            bench.report(Figure(f"{name}: speed / s5cmd's", ratio, "x", at_least=0.7))
            bench.report(Figure(f"{name}: peak anonymous memory", peak, "MiB", at_most=256))
