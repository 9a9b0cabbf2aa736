"""The exceptions, and which of the service's codes each stands for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._keywords import options_in, with_keywords


class Error(Exception):
    """Any failure that Ladle reports. `code` is stable, and `reason`, if any, is a finer one.

    `options` has a `(keyword, value)` for each argument that the message names. The value is None
    if the message suggests none.
    """

    code = "failed"
    reason = ""
    options: tuple[tuple[str, Any], ...] = ()

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""  # KeyError would quote it


class InvalidError(Error, ValueError):
    """An argument or an input is refused, and nothing has changed."""

    code = "invalid"


class NotFoundError(Error, KeyError, IndexError):
    """There is no such object, version, tag, key, row or node."""

    code = "not_found"


class DiscardedError(Error, LookupError):
    """The version has been discarded by gc, or a buffer's state at it has expired."""

    code, reason = "not_found", "discarded"


class NotReadyError(InvalidError):
    """The buffer has too few rows to draw from."""

    reason = "not_ready"


class ExistsError(Error, ValueError):
    """The name or tag is taken."""

    code = "exists"


class ConflictError(Error):
    """Another commit has changed what a transaction read. Run the transaction again."""

    code = "conflict"


class LockedError(Error, TimeoutError):
    """A process that is not a service of this user holds the file."""

    code = "locked"


class FormatError(Error):
    """The file is not Ladle's, or is of a newer format."""

    code = "format"


class DamagedError(Error):
    """The file is damaged where it was read."""

    code = "damaged"


class ReadOnlyError(Error, PermissionError):
    """A write went to a snapshot, or to a read-only handle or service."""

    code = "read_only"


class UnauthorizedError(Error, PermissionError):
    """The token is missing or wrong."""

    code = "unauthorized"


class TooLargeError(Error, ValueError):
    """The call passes a limit of the service."""

    code = "too_large"


class BusyError(Error):
    """The service has had no connection or memory to spare for as long as the timeout."""

    code = "busy"


class ServiceError(Error, ConnectionError):
    """The service cannot be reached, or has taken a transaction with it."""

    code = "canceled"


class AbortedError(ServiceError):
    """The service has gone away and taken a transaction with it, of which nothing was stored."""


class StalledError(ServiceError):
    """The service is there, but has not answered for as long as the timeout."""


class ReplacedError(ServiceError):
    """The path or the URL now leads to another file than the handle was opened on."""


# The errors that mean that a write will never be taken, however often it is sent.
REFUSALS = InvalidError, NotFoundError, ExistsError, ConflictError, ReadOnlyError, TooLargeError


class Note(UserWarning):
    """Says how an input was read, where that had to be chosen."""


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__() if not kind.reason}
_BY_REASON = {kind.reason: kind for kind in (DiscardedError, NotReadyError)}


def from_reply(reply: Mapping[str, Any]) -> Error:
    """Return the exception for an error as the service sends it."""
    code, reason = reply["code"], reply.get("reason", "")
    message = with_keywords(reply["message"])
    error = (_BY_REASON.get(reason) or _BY_CODE.get(code, Error))(message)
    error.code, error.reason = code, reason
    error.options = options_in(reply["message"])
    return error
