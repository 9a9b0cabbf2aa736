"""Measure Ladle beside its peers in one run. docs/reference/benchmarks.md has the method."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import importlib.metadata
import json
import os
import pkgutil
import platform
import sys
import tempfile
from pathlib import Path

from harness import Bench

PEERS = [
    "torch",
    "torch_geometric",
    "pyg_lib",
    "torch_sparse",
    "cpprb",
    "torchrl",
    "tokenizers",
    "kumo-engine",
]
# A part is imported when it is to run, so it needs only its own peers.
PARTS = {
    "import": "importing:run",
    "formats": "importing:formats",
    "keys": "keys:run",
    "sampling": "sampling:run",
    "wiki-vote": "sampling:wiki_vote",
    "hetero": "modes:hetero",
    "temporal": "modes:temporal",
    "weighted": "modes:weighted",
    "growth": "growth:run",
    "fresh": "fresh:run",
    "gather": "tensors:gather",
    "overwrite": "tensors:overwrite",
    "dedup": "tensors:dedup",
    "npy": "tensors:importing",
    "replay": "buffers:vectors",
    "atari": "frames:run",
    "loader": "replay_loader:run",
    "publish": "publishing:run",
    "text": "texts:run",
    "models": "texts:models",
    "patterns": "texts:patterns",
    "scale": "scale:run",
    "scale-state": "scale:state",
    "cold": "disk:cold_gather",
    "capped": "disk:capped_loader",
    "billion": "large:billion",
    "serve": "service:run",
    "freed": "upkeep:freed",
    "compact": "upkeep:compacting",
    "remote": "remotes:run",
    "page": "page:run",
    "python-graphs": "python_client:graphs",
    "python-replay": "python_client:replay",
    "graphbolt": "versus_graphbolt:run",
    "tables": "versus_kumo:run",
    "tables-large": "large_tables:run",
    "reverb": "versus_reverb:run",
    "rollouts": "versus_reverb:rollouts",
    "cora": "python_client:accuracy",
    "commits": "buffers:row_by_row",
    "papers": "large:papers",
}
SLOW = {"commits", "papers"}  # run only if they are named


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ladle", type=Path, required=True, help="the ladle binary")
    parser.add_argument("--driver", type=Path, required=True, help="bench/driver, built")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for inputs and results")
    parser.add_argument(
        "--scale", type=float, default=1, help="scales the rows of tables and tables-large"
    )
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)} (default most)")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")

    names = args.parts or [name for name in PARTS if name not in SLOW]
    parts = [pkgutil.resolve_name(PARTS[name]) for name in names]
    versions = {}
    for peer in PEERS:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[peer] = importlib.metadata.version(peer)
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {versions}")
    os.environ["LADLE_BINARY"] = str(args.ladle.resolve())
    results = args.cache / "results"
    results.mkdir(parents=True, exist_ok=True)
    missed = False
    for name, part in zip(names, parts, strict=True):
        # A service that is still ending may touch its lock file.
        with tempfile.TemporaryDirectory(dir=args.cache, ignore_cleanup_errors=True) as scratch:
            bench = Bench(
                args.ladle.resolve(), args.driver.resolve(), args.cache, Path(scratch), args.scale
            )
            part(bench)
        figures = [dataclasses.asdict(figure) for figure in bench.figures]
        result = json.dumps({"versions": versions, "figures": figures}, indent=1)
        (results / f"{name}.json").write_text(result)
        missed = missed or any(figure.missed for figure in bench.figures)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
