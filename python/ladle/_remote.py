"""Reaching a service by TCP."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import socket
import ssl
import time
from dataclasses import dataclass, field
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ._errors import BusyError, InvalidError, ServiceError, StalledError, UnauthorizedError
from ._transport.connection import Connection, Lost

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


@dataclass(frozen=True)
class Remote:
    url: str
    token: str | None = field(repr=False)  # None for that of the environment
    ca_file: str | None
    timeout: float = field(compare=False)
    # A pickle brings the certificates of ca_file, for a machine that lacks that file.
    certificates: str | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        try:
            url = urlsplit(self.url)
            sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            sound = False
        if not sound or url.username or url.path.strip("/") or url.query:
            raise InvalidError("the URL must be http://HOST:PORT or https://HOST:PORT")

    def __str__(self) -> str:
        return self.url

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the token out, since a pickle may be saved and published."""
        return _unpickled, (self.url, self.ca_file, self.timeout, self._trusted())

    def _trusted(self) -> str | None:
        """Return the certificates of ca_file, without any private key that it has."""
        if self.ca_file is None or not Path(self.ca_file).is_file():
            return self.certificates
        text = Path(self.ca_file).read_text(errors="replace")
        return "\n".join(_CERTIFICATE.findall(text)) or None

    def _context(self) -> ssl.SSLContext:
        if self.ca_file and self.certificates and not Path(self.ca_file).exists():
            return ssl.create_default_context(cadata=self.certificates)
        return ssl.create_default_context(cafile=self.ca_file)

    def _open(self) -> Connection:
        token = (os.environ.get("LADLE_TOKEN", "") if self.token is None else self.token).strip()
        if not token or not token.isprintable():
            raise UnauthorizedError(
                f"{self.url} needs a token, in token= or LADLE_TOKEN; a pickled handle has none, so"
                " set LADLE_TOKEN on each machine that gets one"
            )
        secure = self.url.lower().startswith("https")
        return Connection(self._dial(self._context() if secure else None), token)

    def check_answers(self) -> None:
        """Raise if the service does not even take a new connection, or refuse one."""
        try:
            with contextlib.suppress(BusyError, UnauthorizedError, ConnectionRefusedError, Lost):
                self._open().close()
        except OSError:
            raise StalledError(f"{self.url} does not answer; it may be stopped") from None

    def connect(self, *, first: bool = False) -> Connection:
        """Wait for a service that is starting, or starting again."""
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                connection = self._open()
            except ServiceError as cause:
                raise type(cause)(f"{self.url}: {cause}") from None
            except UnauthorizedError:
                raise
            except (OSError, Lost) as cause:
                lasting = isinstance(cause, ssl.SSLError) or (first and isinstance(cause, Lost))
                if lasting or time.monotonic() > deadline:
                    raise ServiceError(f"cannot reach {self.url}: {cause}") from None
                time.sleep(0.1)
                continue
            if first and self.token is not None:
                os.environ[_variable(self.url)] = self.token.strip()
            return connection

    def _dial(self, context: ssl.SSLContext | None) -> socket.socket:
        url = urlsplit(self.url)
        port = url.port or (443 if context else 80)
        stream = socket.create_connection((url.hostname, port), max(self.timeout, 1) / 2)
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A machine that has vanished is noticed within two minutes.
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in ("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 15), ("TCP_KEEPCNT", 6):
            if hasattr(socket, name):
                stream.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        return context.wrap_socket(stream, server_hostname=url.hostname) if context else stream


def _variable(url: str) -> str:
    """Name the environment variable by which this process's children get the token of a URL."""
    return "LADLE_TOKEN_" + hashlib.sha256(url.encode()).hexdigest()[:16].upper()


def _unpickled(
    url: str, ca_file: str | None, timeout: float, certificates: str | None = None
) -> Remote:
    return Remote(url, os.environ.get(_variable(url)), ca_file, timeout, certificates)


# Workers that were started earlier have no such variable. What multiprocessing pickles goes only
# into its own pipes, so that may have the token.
ForkingPickler.register(
    Remote, lambda one: (Remote, (one.url, one.token, one.ca_file, one.timeout, one.certificates))
)
