"""How soon each view of ladle ui appears in a browser, on a file that is large in every way."""

from __future__ import annotations

import shutil
import statistics
import subprocess
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

import ladle
from graphs import NODES, cached_graph
from harness import ROUNDS, Bench, Figure, warm
from scale import text
from service import served

COMMITS = 200_000
ROWS = 1_000_000
VIEWS = [
    "overview",
    "history",
    f"history?at={COMMITS // 2}",
    f"diff?from=10&to={COMMITS}",
    "list?name=losses",
    "dict?name=progress",
    'curves?curve=["losses",""]',
    "graph?name=g",
    "tensor?name=x",
    "tensor?name=codes",
    "replay?name=buffer",
    "text?name=t",
]
# Only loopback resolves, and the browser's own services are off.
FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
]
LOADED = "document.querySelector('main section') && !document.querySelector('[aria-busy]')"


def large_file(bench: Bench) -> Path:
    """Return the file, making it once."""
    path, partial = bench.cache / "page.ladle", bench.scratch / "page.ladle"
    if path.exists():
        return path
    rng = np.random.default_rng(0)
    bench.ladle("graph", "import", partial, "g", cached_graph(bench.cache, NODES))
    bench.ladle(*text(bench, partial, 10)["text import"])
    with ladle.open(partial) as db:
        db.create_tensor("x", rng.random((NODES, 32), np.float32))
        db.create_tensor("codes", rng.integers(0, 256, (ROWS, 3), np.int32))
        buffer = db.create_replay("buffer", ROWS, {"obs": ("float32", (42,))}, alpha=0.6)
        buffer.add(obs=rng.random((ROWS, 42), np.float32))
        losses, progress = db.list("losses"), db.dict("progress")
        for step in range(COMMITS // 2):
            losses.append(1 / (1 + step / 1000) + 0.05 * rng.random())
            progress["step"] = step
    return partial.rename(path)


def _seconds(page: Page, address: str) -> float:
    page.goto("about:blank")
    start = time.perf_counter()
    page.goto(address)
    page.wait_for_function(f"() => {LOADED}")
    seconds = time.perf_counter() - start
    if failures := page.get_by_role("alert").all_inner_texts():
        raise SystemExit(f"a view has failed: {failures}")
    return seconds


def run(bench: Bench) -> None:
    warm(file := large_file(bench))
    command = [str(bench.binary), "ui", str(file), "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui, sync_playwright() as p:
        try:
            assert ui.stdout is not None
            address = ui.stdout.readline().strip()
            page = p.chromium.launch(
                executable_path=shutil.which("chromium"), args=FLAGS
            ).new_page()
            for label in "alone", "served":
                with served(bench, file) if label == "served" else nullcontext():
                    for view in VIEWS:
                        times = [_seconds(page, f"{address}#{view}") for _ in range(ROUNDS)]
                        bench.report(
                            Figure(f"{view}, {label}", statistics.median(times), "s", at_most=1)
                        )
        finally:
            ui.terminate()
