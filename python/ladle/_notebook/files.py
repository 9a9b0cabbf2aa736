"""The view of a database or a snapshot."""

from __future__ import annotations

from .._scope import Handle
from .handles import Parts, stored
from .markup import clip, code, count, table


@stored
def file_view(db: Handle) -> Parts:
    objects = db._ask("ls")["objects"]
    rows = (
        [code(one["name"]), one["kind"], clip(one["summary"]), str(one["changed"])]
        for one in objects
    )
    facts: list[str | None] = [count(len(objects), "object")]
    return facts, table(["name", "kind", "content", "changed at"], rows, len(objects), "lllr")
