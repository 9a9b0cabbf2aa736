"""Showing how far a long call has come."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

# It is given a phase, how much of that is done, and its total, which is 0 if that is not known.
Report: TypeAlias = Callable[[str, int, int], None]

_QUIET_SECONDS = 1.0
_SECONDS_A_LINE = 0.1
_ERASE = "\r\x1b[K"


@contextmanager
def on_terminal() -> Iterator[Report | None]:
    """Keep a line on stderr, as the command does, if that is a terminal and the call is long."""
    stream = sys.stderr
    if stream is None or not stream.isatty():
        yield None
        return
    due, shown = time.monotonic() + _QUIET_SECONDS, False

    def report(phase: str, done: int, total: int) -> None:
        nonlocal due, shown
        if time.monotonic() >= due:
            amount = f" {100 * done // total}%" if total > 0 else f" {done:,}" if done else ""
            print(_ERASE + phase + amount, end="", file=stream, flush=True)
            due, shown = time.monotonic() + _SECONDS_A_LINE, True

    try:
        yield report
    finally:
        if shown:
            print(_ERASE, end="", file=stream, flush=True)
