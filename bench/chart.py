"""Draw the README's chart from the results of a benchmark run."""

from __future__ import annotations

import argparse
import json
import math
import re
from html import escape
from pathlib import Path

# What is measured, its peer, and a pattern for its ratios. The lowest of them is drawn.
BARS = [
    ("neighbour sampling", "pyg-lib", r"large 15,10,5: pyg-lib / ladle"),
    ("the same, from Python", "pyg-lib", r"Python, sample 15,10,5: pyg-lib / ladle"),
    ("a loader with features, from Python", "PyG", r"Python, loader .*: PyG's best / ladle"),
    ("a loader, in a quarter of the memory", "tuned mmap", r"capped .* MADV_RANDOM / ladle"),
    ("temporal batches of tables", "diskgraph", r"tables, [\d,]+ seeds: diskgraph / ladle"),
    ("gathering rows", "PyTorch", r"gather: torch / ladle"),
    ("deduplicating IDs", "PyTorch", r"dedup: torch / ladle"),
    ("a prioritized replay step, buffered", "cpprb", r"replay, sample.*: cpprb / buffered"),
    ("the same, from Python", "cpprb", r"Python, sample and update 256: cpprb / ladle"),
    ("adding a row, buffered", "cpprb", r"replay, single add: cpprb / buffered"),
    ("the same, from Python", "cpprb", r"Python, single add: cpprb / ladle"),
    ("adding an Atari step from SB3", "cpprb", r"MsPacman, add: cpprb / ladle.sb3"),
    ("tokenizing", "tokenizers", r"(?!any pattern).* MB: ladle / tokenizers"),
]
WIDTH, LEFT, RIGHT, TOP, ROW = 720, 250, 130, 34, 26


def ratio(figures: dict[str, float], pattern: str) -> float:
    found = [value for name, value in figures.items() if re.fullmatch(pattern, name)]
    if not found:
        raise LookupError(f"has no figure like {pattern!r}; run the part that measures it")
    return min(found)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(figures: dict[str, float]) -> str:
    ratios = [ratio(figures, pattern) for _, _, pattern in BARS]
    bottom = TOP + ROW * len(BARS)
    scale = (WIDTH - LEFT - RIGHT) / math.ceil(max(ratios))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 26}"'
        f' width="{WIDTH}" font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(LEFT, 20, "Times as fast as the peer"),
    ]
    for i, ((what, peer, _), value) in enumerate(zip(BARS, ratios, strict=True)):
        y, length = TOP + ROW * i, value * scale
        label = f"{value:.{int(value < 10)}f}\u00d7 {peer}"
        parts += [
            text(LEFT - 8, y + 14, what, "end"),
            f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="18" fill="#3b76af"/>',
            text(LEFT + max(length, scale) + 6, y + 14, label),
        ]
    parts += [
        f'<path d="M{LEFT + scale:.1f} {TOP - 4}V{bottom}" stroke="#222" stroke-dasharray="2"/>',
        text(LEFT + scale, bottom + 16, "the peer", "middle"),
    ]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the folder with each part's latest results")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    args = parser.parse_args()
    try:
        parts = [json.loads(path.read_text()) for path in sorted(args.results.glob("*.json"))]
        figures = {f["name"]: f["value"] for part in parts for f in part["figures"]}
        args.chart.write_text(draw(figures))
    except (OSError, ValueError, LookupError) as error:
        parser.exit(1, f"{args.results}: {error}\n")


if __name__ == "__main__":
    main()
