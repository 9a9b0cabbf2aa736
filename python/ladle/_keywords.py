"""The service's messages name the command's flags. Here they get Python's keywords instead."""

from __future__ import annotations

import re

# Flags that have a keyword of the same name, with underscores, and take a value.
_WITH_VALUE = """
    class-field date-order dst dtype end-field format id ids key labels node-time num-nodes
    offset-unit separator spans-field src start-field tag-names tags-field text-field time
    time-unit type weight words-field
""".split()  # noqa: SIM905
_KEYWORDS = {flag: flag.replace("-", "_") + "=" for flag in _WITH_VALUE} | {
    "append": "append=True",
    "directed": "undirected=False",
    "header": "header=True",
    "no-header": "header=False",
    "time-file": "time=",
    "undirected": "undirected=True",
    "weight-file": "weight=",
}
# The values that messages suggest after a flag.
_VALUES = r"[dm][md]y|[mun]?s|key|index|text|value|float\d\d|edge_\w+|'.'|\d+"
# The user's own text is in double quotes, or is a name that has no space before it.
_FLAG = re.compile(
    rf'"(?:[^"\\]|\\.)*"|(?<![^ (])--([a-z]+(?:-[a-z]+)*)(?: ({_VALUES}))?(?![\w./-]\w)'
)

_HINTS = {
    "no_seed_time": "pass time= or ignore_time=True",
    "which_node_type": "pass a node type, or give the nodes in a dict by type",
    "which_edge_type": "pass type=(src, relation, dst)",
    "no_edge": "ignore_missing=True skips what matches no edge",
    "which_tensor": "pass key=",
    "duplicate_key": 'duplicates="first" or "last" keeps one',
    "missing_key": "pass sparse=True or fill=",
    "offset_unit": "pass offset_unit=",
    "which_reverse": "pass them as exclude_links=[(src, relation, dst), ...]",
    "node_order": 'pass node_order=True, or store the tensor with by="node"',
}


def _keyword(match: re.Match[str]) -> str:
    flag, value = match.groups()
    if (keyword := _KEYWORDS.get(flag)) is None:
        return match[0]
    if value is None or not keyword.endswith("="):
        return keyword if value is None else f"{keyword} {value}"
    return keyword + (value if value.isdigit() or value[0] == "'" else f'"{value}"')


def with_keywords(message: str) -> str:
    return _FLAG.sub(_keyword, message) if "--" in message else message


def hint_for(reason: str) -> str:
    """Return what to add to a message, for a reason that has a remedy."""
    return f"; {_HINTS[reason]}" if reason in _HINTS else ""
