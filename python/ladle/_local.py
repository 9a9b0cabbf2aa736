"""Finding the service of a file on this machine, and starting one if there is none.

Saved models hold pickles that name this module and `_remote`, so both keep their paths.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.metadata
import json
import os
import select
import shutil
import socket
import stat
import subprocess
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ._errors import BusyError, Error, LockedError, ServiceError, StalledError, from_reply
from ._transport.connection import Connection, Lost

_IDLE = "1s"  # a service that was started here exits this long after its last client


@cache
def _installed() -> Path | None:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("ladle") or []:
            if file.name == "ladle" and (path := Path(file.locate())).is_file():
                return path.resolve()
    beside = Path(__file__).parents[1] / "bin" / "ladle"  # where "pip install --target" puts it
    return beside if beside.is_file() else None


def binary() -> str:
    """Return the path of the `ladle` command."""
    found = os.environ.get("LADLE_BINARY") or _installed() or shutil.which("ladle")
    if not found or not os.access(found, os.X_OK):
        where = f"{found} cannot be run" if found else "the ladle command is not installed"
        raise ServiceError(f"{where}; install the package with pip, or set LADLE_BINARY")
    return str(Path(found).absolute())


def run_command(*words: str, progress: bool = False) -> dict[str, Any]:
    """Run a `ladle` command, whose options must include --json, and return its reply.

    With `progress` it may draw a bar, if this process has a terminal.
    """
    done = subprocess.run(
        [binary(), *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=None if progress and os.isatty(2) else subprocess.PIPE,
        check=False,
    )
    try:
        reply: dict[str, Any] = json.loads(done.stdout)
    except ValueError:
        cause = (done.stderr or b"").decode(errors="replace").strip() or f"status {done.returncode}"
        raise ServiceError(f"the ladle command has failed: {cause}") from None
    if error := reply.get("error"):
        if error["code"] == "usage":  # its message ends by pointing to the command's help
            error = {"code": "invalid", "message": error["message"].rpartition("; see ")[0]}
        raise from_reply(error)
    return reply


@dataclass(frozen=True)
class Local:
    """A file, by its absolute path without links."""

    path: Path
    timeout: float = field(compare=False)
    read_only: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return str(self.path)

    def _socket(self) -> Path:
        folder = os.environ.get("LADLE_SOCKET_DIR") or f"/tmp/ladle-{os.geteuid()}"
        return Path(folder, hashlib.sha256(os.fsencode(self.path)).hexdigest()[:32] + ".sock")

    def _join(self) -> Connection | None:
        path = self._socket()
        try:
            folder = path.parent.lstat()
        except FileNotFoundError:
            return None
        if not stat.S_ISDIR(folder.st_mode) or folder.st_uid != os.geteuid() or folder.st_mode & 63:
            raise ServiceError(
                f"{path.parent} must be a folder that only you can use;"
                " fix it, or set LADLE_SOCKET_DIR to another"
            )
        stream = socket.socket(socket.AF_UNIX)
        try:
            # A call that is silent for half the timeout has the other half to check on the service.
            stream.settimeout(max(self.timeout, 1) / 2)
            stream.connect(str(path))
            return Connection(stream)
        except (FileNotFoundError, ConnectionRefusedError, BlockingIOError, Lost):
            stream.close()
            return None
        except (StalledError, TimeoutError):
            stream.close()
            raise StalledError(
                f"the service of {self} does not answer; it may be stopped"
            ) from None
        except BaseException:
            stream.close()
            raise

    def check_answers(self) -> None:
        """Raise if the service is there and does not even take a new connection."""
        with contextlib.suppress(BusyError):
            if connection := self._join():
                connection.close()

    def connect(self, *, first: bool = False) -> Connection:
        """Join the service. Of several processes that start one at once, the file's lock picks."""
        if connection := self._join():
            return connection
        if not first and not self.path.exists():
            raise ServiceError(f"{self.path} has been moved or deleted while it was open")
        deadline, pause = time.monotonic() + self.timeout, 0.01
        while True:
            outcome = self._start()
            if isinstance(outcome, Connection):
                return outcome
            if not isinstance(outcome, LockedError) or time.monotonic() > deadline:
                raise outcome
            time.sleep(pause := min(2 * pause, 0.25))
            if connection := self._join():
                return connection

    def _start(self) -> Connection | Error:
        # The shell leaves the service an orphan in a session of its own, so that it outlives
        # this process, hears no Ctrl-C, and is not left a zombie.
        command = ["/bin/sh", "-c", '"$@" &', "sh", binary(), "serve", str(self.path), "--json"]
        command += ["--exit-when-idle", _IDLE, "--wait", "0s"]
        if self.path.exists() and not os.access(self.path, os.W_OK):
            command.append("--read-only")
        elif self.read_only:
            command.append("--write-on-demand")
        with (
            Path(os.environ.get("LADLE_LOG") or os.devnull).open("ab") as log,
            subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            ) as shell,
        ):
            assert shell.stdout is not None
            ending = select.poll()
            ending.register(shell.stdout, select.POLLIN)
            while not ending.poll(3):
                if connection := self._join():
                    return connection
            last_words = shell.stdout.readline()
        try:
            return from_reply(json.loads(last_words)["error"])
        except (ValueError, KeyError):
            return ServiceError(
                f"the service of {self.path} has stopped while starting;"
                " set LADLE_LOG to a file to see why"
            )
