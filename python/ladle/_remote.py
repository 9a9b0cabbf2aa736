"""Reaching a service by TCP."""

from __future__ import annotations

import os
import socket
import ssl
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ._connection import Connection, Lost
from ._errors import InvalidError, ServiceError, UnauthorizedError


@dataclass(frozen=True)
class Remote:
    url: str
    token: str | None = field(repr=False)  # None for that of the environment
    ca_file: str | None
    timeout: float = field(compare=False)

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

    def connect(self, *, first: bool = False) -> Connection:
        """Wait for a service that is starting, or starting again."""
        token = (os.environ.get("LADLE_TOKEN", "") if self.token is None else self.token).strip()
        if not token or not token.isprintable():
            raise UnauthorizedError(f"{self.url} needs a token, in token= or LADLE_TOKEN")
        secure = self.url.lower().startswith("https")
        context = ssl.create_default_context(cafile=self.ca_file) if secure else None
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                return Connection(self._dial(context), token)
            except ServiceError as cause:
                raise ServiceError(f"{self.url}: {cause}") from None
            except UnauthorizedError:
                raise
            except (OSError, Lost) as cause:
                lasting = isinstance(cause, ssl.SSLError) or (first and isinstance(cause, Lost))
                if lasting or time.monotonic() > deadline:
                    raise ServiceError(f"cannot reach {self.url}: {cause}") from None
            time.sleep(0.1)

    def _dial(self, context: ssl.SSLContext | None) -> socket.socket:
        url = urlsplit(self.url)
        port = url.port or (443 if context else 80)
        stream = socket.create_connection((url.hostname, port), max(self.timeout, 1))
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A machine that has vanished is noticed within two minutes.
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in ("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 15), ("TCP_KEEPCNT", 6):
            if hasattr(socket, name):
                stream.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        return context.wrap_socket(stream, server_hostname=url.hostname) if context else stream
