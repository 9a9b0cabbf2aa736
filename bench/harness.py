"""Running the ladle command, and collecting what the benchmarks measure."""

from __future__ import annotations

import json
import os
import resource
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROUNDS = 5


@dataclass
class Run:
    """One finished ladle command."""

    reply: dict[str, Any]
    seconds: float
    cpu_seconds: float  # user and system, on all threads
    peak_anonymous_bytes: int
    peak_resident_bytes: int  # includes the pages of mapped files
    written_bytes: int  # to the disk, as the kernel counts them


@dataclass
class Figure:
    """One measured value, and the target that it must meet if it has one."""

    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return too_low or (self.at_most is not None and self.value > self.at_most)

    def __str__(self) -> str:
        target = ""
        if self.at_least is not None:
            target = f"at least {self.at_least:g}"
        if self.at_most is not None:
            target = f"at most {self.at_most:g}"
        if target:
            target += ": MISSED" if self.missed else ": met"
        return f"{self.name:<62} {self.value:>9.2f} {self.unit:<6} {target}".rstrip()


@dataclass
class Bench:
    """Where the benchmarks run, and their figures so far."""

    binary: Path
    driver: Path  # built from bench/driver
    cache: Path  # inputs, kept between runs
    scratch: Path  # Ladle files, removed after each part
    scale: float = 1  # multiplies the rows of generated tables, for a quick run
    figures: list[Figure] = field(default_factory=list)

    def report(self, figure: Figure) -> None:
        self.figures.append(figure)
        print(figure, flush=True)

    def python(self, environment: str) -> Path:
        """Return the Python of a peer that the Makefile installs beside the cache."""
        return self.cache.parent / environment / "bin" / "python"

    def ladle(self, *args: object, watch_memory: bool = False, threads: int = 0) -> Run:
        """Run a command. Its time includes starting the process."""
        return self._run([self.binary, *args, "--json"], watch_memory, threads)

    def ladle_unread(self, *args: object, under: Sequence[str] = ()) -> Run:
        """Run a command without --json, perhaps under one that execs it, and watch its memory."""
        return self._run([*under, self.binary, *args], True, 0, read=False)

    def drive(self, *args: object) -> dict[str, float]:
        """Run a job of the driver on one thread, and return its figures."""
        return self._run([self.driver, *args], False, 1).reply

    def _run(self, words: list[object], watch_memory: bool, threads: int, read: bool = True) -> Run:
        command, pipe = list(map(str, words)), subprocess.PIPE
        env = os.environ | ({"GOMAXPROCS": str(threads)} if threads else {})
        peaks = [(0, 0)]
        written, cpu = _written_by_children(), _cpu_of_children()
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=pipe, stderr=pipe, env=env) as process:
            watcher = threading.Thread(target=lambda: peaks.append(peak_memory(process.pid)))
            if watch_memory:
                watcher.start()
            output, errors = process.communicate()
        seconds = time.perf_counter() - start
        if watch_memory:
            watcher.join()
        if process.returncode != 0:
            raise SystemExit(
                f"{' '.join(command):.500} gave {process.returncode}: {errors.decode()}"
            )
        written, cpu = _written_by_children() - written, _cpu_of_children() - cpu
        return Run(json.loads(output) if read else {}, seconds, cpu, *peaks[-1], written)


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _written_by_children() -> int:
    return 512 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock


def anonymous_bytes(pid: int) -> int:
    """Return a process's anonymous memory. Needs Linux, and raises OSError once it is gone."""
    return _memory(pid).get("RssAnon", 0)


def _memory(pid: int) -> dict[str, int]:
    """Return the sizes in a process's status, in bytes. A process that has exited has none."""
    lines = map(str.split, Path(f"/proc/{pid}/status").read_text().splitlines())
    return {words[0].rstrip(":"): 1024 * int(words[1]) for words in lines if words[-1] == "kB"}


def peak_memory(pid: int) -> tuple[int, int]:
    """Poll a process until it ends, and return its peak anonymous and peak resident bytes."""
    anonymous = resident = 0
    while True:
        try:
            sizes = _memory(pid)
        except OSError:
            return anonymous, resident
        anonymous = max(anonymous, sizes.get("RssAnon", 0))
        resident = max(resident, sizes.get("VmHWM", 0))
        time.sleep(0.005)


def medians(contenders: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """Run the contenders in turn, ROUNDS times, so that drift hits all alike."""
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in contenders}


def public_file(name: str) -> Path | None:
    """Find a public data set, or say that it is left out."""
    path = Path(os.environ.get("LADLE_TESTDATA", "")) / "data" / name
    if not path.exists():
        print(f"{path.name} is left out: LADLE_TESTDATA has no data/{name}")
        return None
    return path


def warm(path: Path) -> None:
    """Bring a file into the page cache."""
    with path.open("rb", buffering=0) as file:
        while file.read(1 << 24):
            pass
