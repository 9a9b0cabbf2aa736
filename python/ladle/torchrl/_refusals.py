"""Methods of TorchRL's classes that a buffer in a file does not have."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn


def refuse(what: str, advice: str = "") -> Callable[..., NoReturn]:
    def method(*_: object, **__: object) -> NoReturn:
        raise NotImplementedError(f"a Ladle buffer cannot {what}{advice and '; '}{advice}")

    return method
