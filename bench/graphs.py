"""The synthetic graph that the benchmarks run on."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import numpy.typing as npt

NODES = 2_400_000
MEAN_DEGREE = 25.4
SIGMA = 1.1


def log_normal_degrees(
    rng: np.random.Generator, nodes: int, mean: float = MEAN_DEGREE
) -> npt.NDArray[np.int64]:
    """Return a degree of at least one for each node."""
    mu = np.log(mean) - SIGMA**2 / 2
    return np.maximum(1, np.rint(rng.lognormal(mu, SIGMA, nodes))).astype(np.int64)


def log_normal_graph(nodes: int, seed: int = 0, mean: float = MEAN_DEGREE) -> npt.NDArray[np.int64]:
    """Return a [2, E] edge index in random order.

    In-degrees are log-normal, and sources are drawn in proportion to degree.
    """
    rng = np.random.default_rng(seed)
    dst = np.repeat(np.arange(nodes, dtype=np.int64), log_normal_degrees(rng, nodes, mean))
    rng.shuffle(dst)
    src = dst[rng.integers(0, len(dst), len(dst))]
    return np.stack([src, dst])


def cached_graph(folder: Path, nodes: int) -> Path:
    """Return the .npy file of the graph with this many nodes, making it once."""
    path = folder / f"log-normal-{nodes}.npy"
    if not path.exists():
        partial = path.with_suffix(".partial.npy")
        np.save(partial, log_normal_graph(nodes))
        partial.rename(path)
    return path


def cached_csc(folder: Path, nodes: int) -> tuple[Path, Path]:
    """Return the .npy files of that graph's column starts and sources, making them once.

    They are int32, which is what GraphBolt makes of a graph of this size.
    """
    indptr = folder / f"log-normal-{nodes}-indptr.npy"
    indices = folder / f"log-normal-{nodes}-indices.npy"
    if not indices.exists():
        src, dst = np.load(cached_graph(folder, nodes))
        degrees = np.bincount(dst, minlength=nodes)
        np.save(indptr, np.concatenate([[0], degrees.cumsum()]).astype(np.int32))
        partial = indices.with_suffix(".partial.npy")
        np.save(partial, (np.sort(dst << 32 | src) & 0xFFFFFFFF).astype(np.int32))
        partial.rename(indices)
    return indptr, indices
