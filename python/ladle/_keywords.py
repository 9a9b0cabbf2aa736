"""The service marks an option in a message as ‹key› or ‹key=value›. Here it becomes a keyword."""

from __future__ import annotations

import json
import re
from typing import Any

# The user's own text is in double quotes, and holds no marks.
_QUOTED_OR_MARK = re.compile(r'"(?:[^"\\]|\\.)*"|‹([a-z][a-z0-9_]*)(?:=([^‹›]+))?›')

# The options that have another name in Python.
_KEYWORDS = {
    "exclude_in": "exclude_links",
    "link_type": "type",
    "seed_times": "time",
    "time_file": "time",
    "weight_file": "weight",
}

# What to show for some options when a mark suggests no value.
_FORMS = {
    "append": "append()",
    "exclude_in": "exclude_links=[(src, relation, dst), ...]",
    "link_type": "type=(src, relation, dst)",
    "node_features": "node_features={type: names}",
    "nodes": "nodes={type: ids}",
}


def _option(mark: re.Match[str]) -> tuple[str, Any]:
    """Return a mark's keyword and its value, which is None if the mark suggests none."""
    key, text = mark.groups()
    keyword = _KEYWORDS.get(key, key)
    if text in ("true", "false"):
        return keyword, text == "true"
    if text is not None and text.isascii() and text.isdigit():
        return keyword, int(text)
    return keyword, text


def _worded(found: re.Match[str]) -> str:
    if found[1] is None:
        return found[0]
    keyword, value = _option(found)
    if value is None:
        return _FORMS.get(found[1], f"{keyword}=")
    if isinstance(value, str):
        return f"{keyword}={json.dumps(value, ensure_ascii=False)}"
    return f"{keyword}={value}"


def with_keywords(message: str) -> str:
    """Return a message with each of its marks written as a keyword argument."""
    return _QUOTED_OR_MARK.sub(_worded, message)


def options_in(message: str) -> tuple[tuple[str, Any], ...]:
    """Return the keyword and the value of each option that a message marks."""
    marks = (found for found in _QUOTED_OR_MARK.finditer(message) if found[1])
    return tuple(dict.fromkeys(map(_option, marks)))
