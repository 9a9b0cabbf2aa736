"""Wrapping the methods of another library's class, where that has no hook for an adapter."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any


def wrap_methods(kind: type, wrappers: Mapping[str, Callable[..., Any]]) -> None:
    """Replace methods by name. A wrapper gets the original method, and then its arguments."""
    for name, wrapper in wrappers.items():
        setattr(kind, name, _wrapped(getattr(kind, name), wrapper))


def _wrapped(method: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(instance: Any, *args: Any, **kwargs: Any) -> Any:
        return wrapper(method, instance, *args, **kwargs)

    return call
