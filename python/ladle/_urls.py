"""Telling URLs from paths, and showing them without their secrets."""

from __future__ import annotations

import os
import re
from typing import TypeGuard
from urllib.parse import unquote

from ._errors import InvalidError

_URL = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*)://(.*)", re.DOTALL)
_MANGLED = re.compile(r"\s*((s3|gs|hf|https?|file):/|(s3|gs)//)", re.IGNORECASE)


def _scheme(value: object) -> str:
    found = _URL.match(value) if isinstance(value, str) else None
    return found[1].lower() if found else ""


def is_url(value: object) -> TypeGuard[str]:
    """Report a URL other than file://."""
    return _scheme(value) not in ("", "file")


def is_web(value: object) -> bool:
    return _scheme(value) in ("http", "https")


def local(given: str | os.PathLike[str]) -> str:
    """Return the path that a file:// URL stands for, and any other path or URL as it is."""
    text = os.fspath(given)
    if not _scheme(text) and _MANGLED.match(text):
        raise InvalidError(
            "a URL must be a str that starts exactly as s3://BUCKET does, and a Path drops one of"
            " those slashes; start a path like that with ./"
        )
    if _scheme(text) != "file":
        return text
    host, slash, path = text.partition("://")[2].partition("/")
    if host not in ("", "localhost") or re.search("%(?![0-9a-fA-F]{2})", path):
        raise InvalidError(
            "a file URL must be file:///PATH, with three slashes and with % written as %25"
        )
    return slash + unquote(path, errors="surrogateescape")


def shown(given: str | os.PathLike[str]) -> str:
    """Return what may be shown or stored of a path or a URL: no user, password or query."""
    text = os.fsencode(given).decode(errors="replace")
    if not is_url(text):
        return text
    scheme, _, rest = text.partition("://")
    # In a bucket or on the Hub, a question mark is a wildcard unless a signature follows.
    query = "[?#]" if is_web(text) else r"(?is)\?(?=.*(?:signature|credential)=)"
    rest = re.sub("^[^/]*@", "", re.split(query, rest)[0])
    # What is left may be the start of a password that has a slash or a question mark in it.
    has_host = re.match(r"(\[[^]/]*]|[^:/]*)(:\d*)?(/|$)", rest)
    return f"{scheme}://{rest if has_host else ''}"
