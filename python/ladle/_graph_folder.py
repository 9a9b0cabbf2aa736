"""Folders of the Open Graph Benchmark, turned into the request that imports them.

`ladle graph layout` decides what each file means. This module only sends the files that it names.
"""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, cast

from . import _graph_edges, _inputs, _urls
from ._errors import InvalidError
from ._files import path_of
from ._graph_edges import EdgeOptions
from ._scope import warn_of
from ._transfers import Transfers


def _flags(options: EdgeOptions) -> tuple[list[str], EdgeOptions]:
    """Return the flags for the options that change the plan, and the options that it leaves."""
    rest: dict[str, Any] = dict(options)
    flags = []
    if (undirected := rest.get("undirected")) is not None:
        flags.append("--undirected" if undirected else "--directed")
    if rest.get("reverse"):
        flags.append("--reverse")
    if edge_type := _graph_edges.type_name(rest.pop("type", None)):
        flags.append(f"--type={edge_type}")
    for what in "time", "weight":
        if isinstance(rest.get(what), str):
            flags.append(f"--{what}={rest.pop(what)}")
        elif _inputs.is_path(rest.get(what)):
            flags.append(f"--{what}-file={os.fspath(rest.pop(what))}")
    node_time = rest.get("node_time")
    by_type = node_time if isinstance(node_time, Mapping) else {"": node_time}
    rest["node_time"] = {}
    for name, times in by_type.items():
        if _inputs.is_path(times):
            flags.append(f"--node-time={name}{'=' if name else ''}{os.fspath(times)}")
        else:
            rest["node_time"][name] = times
    return flags, cast(EdgeOptions, rest)


def _part(file: Mapping[str, str], transfers: Transfers) -> _inputs.Part:
    """Return a file of the plan, or the one member that it names of a zip file."""
    if "member" not in file:
        return _inputs.of_path(path_of(file), transfers=transfers)
    name = f"{file['path']}/{file['member']}"
    if _urls.is_url(file["path"]):
        return _inputs.Part(name, lambda: transfers.fetch(path_of(file), file["member"]))

    def read() -> Iterator[bytes]:
        try:
            with zipfile.ZipFile(path_of(file)) as archive, archive.open(file["member"]) as member:
                while chunk := member.read(1 << 20):
                    yield chunk
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError) as cause:
            raise InvalidError(f"{name}: the zip file is truncated or damaged: {cause}") from None

    return _inputs.Part(name, read)


def _with_parts(planned: Mapping[str, Any], transfers: Transfers) -> dict[str, Any]:
    return {
        key: _part(item, transfers) if isinstance(item, dict) else item
        for key, item in planned.items()
    }


def import_request(folder: _inputs.PathLike, options: EdgeOptions) -> dict[str, Any]:
    """Return the arguments of graph/import, and warn of what had to be assumed or left out."""
    flags, rest = _flags(options)
    transfers = Transfers()
    plan = transfers.run(
        "graph", "layout", "--json", "--keep-marks", *flags, "--", os.fspath(folder)
    )
    # The other options apply as they do to any edge lists.
    lists = {planned["type"]: path_of(planned["edges"]) for planned in plan["relations"]}
    request = _graph_edges.import_request(lists, rest, new=False)
    for relation, planned in zip(request["relations"], plan["relations"], strict=True):
        relation.update(_with_parts(planned, transfers), header=planned.get("header"))
    for name, planned in plan["nodes"].items():
        request["nodes"][name] = _with_parts(planned, transfers) | request["nodes"].get(name, {})
    request["tensors"] = [_with_parts(planned, transfers) for planned in plan["tensors"]]
    request |= {key: plan[key] for key in ("interleave", "superseded")}
    warn_of(plan, 4)
    return request
