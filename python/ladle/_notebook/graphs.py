"""The views of a graph and of a sample from one."""

from __future__ import annotations

import itertools
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from .drawing import MAX_EDGES, MAX_NODES, by_type, colour_of, draw
from .handles import Parts, stored
from .markup import Content, card, clip, code, count, note, table, tag

if TYPE_CHECKING:
    from .._graph import Graph
    from .._graph_sample import Sample

_TRAITS = "keyed", "timed", "weighted", "undirected", "reverse"


@stored
def graph_view(graph: Graph) -> Parts:
    about = graph.describe()
    facts: list[str | None] = [count(about["nodes"], "node"), count(about["edges"], "edge")]
    if (times := about.get("time") or {}).get("first") is not None:
        facts.append(f"times from {times['first']} to {times['last']}")

    def types(noun: str) -> Content:
        found = about[f"{noun}_types"]
        rows = (
            [
                _type_name(tuple(name.split(":")) if noun == "edge" else name),
                f"{one[f'{noun}s']:,}",
                ", ".join(trait for trait in _TRAITS if one.get(trait)),
            ]
            for name, one in found.items()
        )
        return table([f"{noun} type", f"{noun}s", ""], rows, len(found), "lr")

    return facts, [types("node"), types("edge")]


def _type_name(name: str | tuple[str, ...]) -> Content:
    parts = name if isinstance(name, tuple) else (name,)
    return [[" → " if i else None, code(part, 40)] for i, part in enumerate(parts)]


def sample_view(sample: Sample) -> str | None:
    """Return None, for the plain repr, if its fields have been changed and no longer agree."""
    try:
        return _sample_view(sample)
    except (AttributeError, LookupError, TypeError, ValueError):
        return None


def _sample_view(sample: Sample) -> str:
    nodes = {name: len(some) for name, some in by_type(sample.node).items()}
    edges = {name: index.shape[1] for name, index in by_type(sample.edge_index).items()}
    num_nodes, num_edges = sum(nodes.values()), sum(edges.values())
    drawn = 0 < num_nodes <= MAX_NODES and num_edges <= MAX_EDGES
    body: list[Content] = []
    if drawn:
        body.append(tag("div", draw(sample), style="margin-top:4px"))
    elif num_nodes:
        body.append(note(f"A sample is drawn up to {MAX_NODES} nodes and {MAX_EDGES} edges."))

    def label(name: Any, colour: str | None) -> Content:
        dot = colour and tag("span", "● ", style=f"color:{colour}")
        return [dot, _type_name(name)]

    def row(what: Content, total: int, hops: Any) -> list[Content]:
        return [what, f"{total:,}", clip(" + ".join(f"{n:,}" for n in hops[:20].tolist()))]

    node_hops, edge_hops = by_type(sample.num_sampled_nodes), by_type(sample.num_sampled_edges)
    colours = colour_of(sample) if drawn else {}
    node_rows = (
        row(label(name, colours.get(name)) if name else "nodes", total, node_hops[name])
        for name, total in nodes.items()
        if total
    )
    edge_rows = (
        row(label(name, None) if name else "edges", total, edge_hops[name])
        for name, total in edges.items()
        if total
    )
    total = sum(map(bool, [*nodes.values(), *edges.values()]))
    body.append(table(["", "count", "by hop"], itertools.chain(node_rows, edge_rows), total, "lr"))
    optional = (field.name for field in fields(sample) if field.default is None)
    if others := [name for name in optional if getattr(sample, name) is not None]:
        body.append(note("Other fields: ", code(", ".join(others), 300)))
    facts = [count(num_nodes, "node"), count(num_edges, "edge")]
    return card("Sample", None, [*facts, f"seed {sample.seed}", f"version {sample.version}"], body)
