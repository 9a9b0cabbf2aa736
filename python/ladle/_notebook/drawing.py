"""A drawing of a small sample, with a column for each hop and the seeds on the left."""

from __future__ import annotations

import cmath
import itertools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .markup import COLOURS, Content, Markup, clip, picture, tag

if TYPE_CHECKING:
    from .._graph_sample import Sample

MAX_NODES, MAX_EDGES = 80, 200
_LABELLED = 30  # a column with more nodes has no room for their names
_COLUMN, _ROW, _TOP, _RADIUS = 170, 14, 20, 4.5
_LETTERS, _LETTER_WIDTH = 12, 6.1


@dataclass(eq=False)
class _Node:
    type: str
    name: str
    hop: int
    neighbours: list[_Node] = field(default_factory=list)
    place: complex = 0j
    label: str = ""

    @property
    def right(self) -> complex:
        """Where edges meet it from the right, which is after its label."""
        return self.place + (_RADIUS + 2 + len(self.label) * _LETTER_WIDTH if self.label else 0)


def by_type(value: Any) -> dict[Any, Any]:
    """Return a field of a sample as a dict, in which a graph's only type is ""."""
    return value if isinstance(value, dict) else {"": value}


def colour_of(sample: Sample) -> dict[str, str]:
    present = (name for name, nodes in by_type(sample.node).items() if len(nodes))
    return dict(zip(present, itertools.cycle(COLOURS)))


def draw(sample: Sample) -> Markup:
    nodes, edges = _nodes_and_edges(sample)
    hops = sorted({node.hop for node in nodes})
    columns = [[node for node in nodes if node.hop == hop] for hop in hops]
    height = min(max(map(len, columns)), _LABELLED) * _ROW + 24
    _lay_out(columns, height)
    colours = colour_of(sample)
    heads = (
        tag("text", f"hop {hop}" if hop else "seeds", x=column[0].place.real - 5, y=11)
        for hop, column in zip(hops, columns, strict=True)
    )
    lines, points = zip(*(_arrow(*edge) for edge in edges), strict=True) if edges else ((), ())
    return picture(
        "the sample's nodes by hop, and its edges",
        _COLUMN * (len(columns) - 1) + 130,
        _TOP + height,
        tag("g", heads, fill="currentColor", font_size=11, opacity=0.7),
        tag("path", d="".join(lines), fill="none", stroke="#888", stroke_opacity=0.6),
        tag("path", d="".join(points), fill="#888"),
        tag(
            "g",
            (_dot(node, colours[node.type]) for node in nodes),
            fill="currentColor",
            font_size=10,
            font_family="monospace",
        ),
    )


def _nodes_and_edges(sample: Sample) -> tuple[list[_Node], list[tuple[_Node, _Node]]]:
    keys, counts = by_type(sample.key), by_type(sample.num_sampled_nodes)
    nodes: dict[str, list[_Node]] = {}
    for kind, numbers in by_type(sample.node).items():
        hops = [hop for hop, size in enumerate(counts[kind].tolist()) for _ in range(size)]
        names = keys.get(kind) or numbers.tolist()
        nodes[kind] = [_Node(kind, str(n), hop) for n, hop in zip(names, hops, strict=True)]
    edges = []
    for kind, index in by_type(sample.edge_index).items():
        sources, targets = (nodes[kind[0]], nodes[kind[2]]) if kind else (nodes[""], nodes[""])
        for row, col in zip(*index.tolist(), strict=True):
            edges.append((sources[row], targets[col]))
            sources[row].neighbours.append(targets[col])
            targets[col].neighbours.append(sources[row])
    return [*itertools.chain(*nodes.values())], edges


def _lay_out(columns: list[list[_Node]], height: int) -> None:
    """Order each column by where its nodes' earlier neighbours are, so that few edges cross."""

    def pull(node: _Node) -> float:
        heights = [other.place.imag for other in node.neighbours if other.hop < node.hop]
        return sum(heights) / max(len(heights), 1)

    for i, column in enumerate(columns):
        for j, node in enumerate(sorted(column, key=pull)):
            node.place = complex(34 + i * _COLUMN, _TOP + height * (j + 0.5) / len(column))
            node.label = clip(node.name, _LETTERS) if len(column) <= _LABELLED else ""


def _arrow(source: _Node, target: _Node) -> tuple[str, str]:
    """Return the paths of an edge's line and of its point. Places are complex numbers."""
    if source.hop == target.hop:  # it bends to the left of the column, and may be a loop
        start, end = source.place - _RADIUS - 2j, target.place - _RADIUS + 2j
        reach = min(14 + abs(end - start) / 8, 34)
        bends = start - reach - 6j * (source is target), end - reach + 6j * (source is target)
    else:
        left, right = sorted((source, target), key=lambda node: node.hop)
        start, end = left.right + _RADIUS, right.place - _RADIUS
        if left is target:
            start, end = end, start
        bow = 16j * (right.hop - left.hop > 1)  # or it could seem to end at a node in between
        bends = start + (end - start) / 3 + bow, end - (end - start) / 3 + bow
    back = cmath.rect(6, cmath.phase(bends[1] - end))
    line = f"M{_at(start)}C{_at(bends[0])} {_at(bends[1])} {_at(end)}"
    return line, f"M{_at(end)}L{_at(end + back * (1 + 0.4j))} {_at(end + back * (1 - 0.4j))}z"


def _at(place: complex) -> str:
    return f"{place.real:.1f},{place.imag:.1f}"


def _dot(node: _Node, colour: str) -> Content:
    x, y = node.place.real, node.place.imag
    title = tag("title", clip(f"{node.type} {node.name}".strip()))
    label = tag("text", node.label, x=x + _RADIUS + 3, y=y + 3.5) if node.label else None
    return tag("g", title, tag("circle", cx=x, cy=y, r=_RADIUS, fill=colour), label)
