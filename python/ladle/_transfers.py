"""Fetching and uploading URLs, which the `ladle` command does on this process's behalf.

The command's `transfer` has the protocol. It reads its requests from a pipe, so that no signed URL
shows among its arguments.
"""

from __future__ import annotations

import base64
import io
import json
import os
import struct
import subprocess
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from ._errors import Error, NotFoundError, from_reply

_LENGTH = struct.Struct("<I")
_CHUNK = 1 << 20
_GRACE_SECONDS = 3


def _encoded(path: str) -> str:
    return base64.b64encode(os.fsencode(path)).decode()


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    """End the command, which first aborts any upload. A forked child leaves it to its parent."""
    if os.getpid() != owner:
        return
    for pipe in process.stdin, process.stdout:
        cast(io.BufferedReader, pipe).raw.close()  # a flush could block
    # A signal comes last, since after a Ctrl-C it would be the second, and cut the abort short.
    try:
        process.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.terminate()
        process.wait()


class Transfers:
    """One job's process, which starts when it is needed and ends when nothing refers to it.

    The job keeps its credentials, its connections and what it has seen of each folder and file.
    """

    def __init__(self) -> None:
        self._finalizer: weakref.finalize[..., Transfers] | None = None
        self._busy = False  # the last answer has not been read to its end

    def close(self) -> None:
        if self._finalizer is not None:
            self._finalizer()
        self._finalizer, self._busy = None, False

    def _ask(self, **request: Any) -> None:
        if self._busy:
            self.close()
        if self._finalizer is None:
            from ._local import binary  # which needs the modules that import this one

            # It shares this process's stderr, on which it shows progress if that is a terminal.
            command, pipe = [binary(), "transfer"], subprocess.PIPE
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe)
            self._finalizer = weakref.finalize(self, _stop, process, os.getpid())
            self._to, self._from = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        self._busy = True
        self.send(json.dumps(request).encode())
        self._end_message()

    def send(self, data: bytes | memoryview) -> None:
        """Add to the message that is being sent."""
        try:
            for start in range(0, len(data), _CHUNK):
                chunk = data[start : start + _CHUNK]
                self._to.write(_LENGTH.pack(len(chunk)))
                self._to.write(chunk)
        except BrokenPipeError:
            pass
        else:
            return
        self._reply()  # which raises the reason
        raise Error("the ladle command has stopped taking the file")

    def _end_message(self) -> None:
        with suppress(BrokenPipeError):  # the reply says why
            self._to.write(_LENGTH.pack(0))
            self._to.flush()

    def _exactly(self, size: int) -> bytes:
        if len(data := self._from.read(size)) < size:
            raise Error("the ladle command has stopped in the middle of a transfer")
        return data

    def _message(self) -> Iterator[bytes]:
        while size := _LENGTH.unpack(self._exactly(_LENGTH.size))[0]:
            yield self._exactly(size)

    def _outcome(self) -> dict[str, Any]:
        reply: dict[str, Any] = json.loads(b"".join(self._message()) or b"{}")
        self._busy = False
        if not (error := reply.get("error")):
            return reply
        if error["code"] == "usage":  # its message ends by pointing to the command's help
            error = {"code": "invalid", "message": error["message"].rpartition("; see ")[0]}
        if error["code"] == "canceled":  # which must not pass for a lost service, and be retried
            raise Error("the transfer was interrupted")
        raise from_reply(error)

    def _reply(self) -> dict[str, Any]:
        b"".join(self._message())
        return self._outcome()

    def run(self, *words: str) -> dict[str, Any]:
        """Run a command, whose options must include --json, and return its reply."""
        self._ask(run=[_encoded(word) for word in words])
        return self._reply()

    def names_in(self, url: str) -> list[str] | None:
        """Return the names in a folder, or None for anything else."""
        self._ask(list=_encoded(url))
        return cast(list[str] | None, self._reply()["names"])

    def fetch(self, url: str, member: str = "") -> Iterator[bytes]:
        """Yield the content of a file, or of one member of a zip file."""
        self._ask(get=_encoded(url), member=member)
        yield from self._message()
        try:
            self._outcome()
        except NotFoundError as cause:
            raise FileNotFoundError(str(cause)) from None

    def download(self, url: str, path: Path) -> None:
        with path.open("xb") as file:
            file.writelines(self.fetch(url))

    def begin_upload(self, url: str, *, overwrite: bool, backup: bool) -> None:
        """Begin a file, whose content goes to `send`. Closing before it is finished aborts it."""
        self._ask(put=_encoded(url), keep=not overwrite, backup=backup)
        self._reply()

    def finish_upload(self) -> None:
        self._end_message()
        self._reply()
