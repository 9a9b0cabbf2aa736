"""Timing the shop's temporal batches, in the same way for Ladle and for its peer."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from shop import Integers

THREADS = 2
LAST = 16  # A batch has this many of the newest events of each user and of each item.

Reply = TypeVar("Reply")


def time_batches(
    draw: Callable[[Integers, Integers], Reply],
    count: Callable[[Reply], tuple[int, int]],
    seeds: Path | str,
    piece: int,
) -> dict[str, float]:
    """Draw the batches of a .npy file, and return the mean seconds, nodes and edges of one.

    The file has the users' rows and their times in seconds, in the shape [batches, 2, seeds].
    Each seed has a subgraph of its own, so a batch can be drawn in pieces on several threads.
    All of its pieces are held until it is complete. `count` gives a piece's nodes and edges.
    """
    batches = np.load(seeds)
    totals = np.zeros(3)
    with ThreadPoolExecutor(THREADS) as pool:
        for batch in batches:
            pieces = np.split(batch, range(piece, batch.shape[1], piece), axis=1)
            start = time.perf_counter()
            replies = list(pool.map(lambda some: draw(*some), pieces))
            totals[0] += time.perf_counter() - start
            totals[1:] += np.sum([count(reply) for reply in replies], axis=0)
            del replies
    return dict(zip(("seconds", "nodes", "edges"), (totals / len(batches)).tolist(), strict=True))
