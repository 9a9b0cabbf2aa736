"""Which file a handle was opened on, which its pickle carries to other processes and machines."""

from __future__ import annotations

import contextlib
import socket
from typing import NamedTuple

from .._errors import ReplacedError
from .._local import Local
from .._remote import Remote
from . import process
from .connection import Connection

REMEDY = (
    "a path reaches only the machine that has the file, so run `ladle serve FILE --listen"
    " HOST:PORT` there and pass handles from ladle.connect, or have each machine open a copy of"
    " its own"
)


class Origin(NamedTuple):
    """What the process that first pickled a handle knew of its file. Pickles name this class."""

    file: str  # its id, or "0" if it has none yet
    version: int  # one that it has had
    service: str
    host: str
    # A plain copy has the file's id, and only its inode tells it from a shared disk. Within a Ray
    # job it must not stand in for the file. A saved pickle may well be moved with a copy.
    inode: int | None

    @classmethod
    def here(cls, address: Local | Remote, file: str, version: int, service: str) -> Origin:
        inode = _inode(address) if process.in_ray_job() else None
        return cls(file, version, service, socket.gethostname(), inode)

    def is_far(self, address: Local | Remote) -> bool:
        """Report whether a path has come from another machine."""
        return isinstance(address, Local) and self.host != socket.gethostname()

    def is_copy(self, address: Local | Remote) -> bool:
        """Report whether the path leads to another inode here than on the machine it came from."""
        return self.is_far(address) and self.inode not in (None, _inode(address))

    def check_path(self, address: Local | Remote) -> None:
        """Raise before a service is started on a path that cannot be the file."""
        if isinstance(address, Local) and not (
            address.path.is_file() and address.path.stat().st_size
        ):
            raise self._refusal(address, "is missing")
        if self.is_copy(address):
            raise self._refusal(address, "is another file, or a copy,")

    def check_service(self, address: Local | Remote, connection: Connection) -> None:
        """Raise if a service has another file."""
        other = self.file not in ("0", connection.file) or connection.version < self.version
        if other and connection.service != self.service:
            raise self._refusal(address, "is another file, or an older copy,")

    def _refusal(self, address: Local | Remote, fault: str) -> ReplacedError:
        if isinstance(address, Remote):
            remedy = "connect by an address that every machine reaches, or connect again"
        elif self.is_far(address):
            remedy = REMEDY
        else:
            remedy = f"if it has been moved or replaced, open it again; otherwise, {REMEDY}"
        return ReplacedError(
            f"{address} {fault} on {socket.gethostname()}, and this handle was opened on"
            f" {self.host}; {remedy}"
        )


def _inode(address: Local | Remote) -> int | None:
    if isinstance(address, Local):
        with contextlib.suppress(OSError):
            return address.path.stat().st_ino
    return None
