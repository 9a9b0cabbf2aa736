"""One connection to a service, which carries one call at a time as frames."""

from __future__ import annotations

import contextlib
import itertools
import json
import secrets
import select
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Convert, to_list
from .._errors import Error, ServiceError, StalledError, from_reply
from .._inputs import Part
from .._outputs import Sink
from .._progress import Report
from . import process
from .messages import HEADER, Encoder, decode, failure
from .regions import Descriptor, Regions

if TYPE_CHECKING:
    from .backlog import Backlog

_BUFFER = 256 << 10
# A connection that is used at every step soon has its regions, which then pay for smaller replies.
_SHARE_FROM = 16 << 10
_SILENT = {"replay/update"}  # buffered writes whose replies say nothing that is needed
_LONGEST_POLL = (1 << 31) - 1  # milliseconds
_RIGHTS = socket.CMSG_SPACE(4)
_RECEIVE_FLAGS = getattr(socket, "MSG_CMSG_CLOEXEC", 0)


class Lost(Exception):
    """The connection has failed, and the call may or may not have been carried out."""


class CannotShare(Exception):
    """A reply came in shared memory that this process has no room to map."""


@dataclass(slots=True, eq=False)
class Call:
    route: str
    args: Mapping[str, Any]
    convert: Convert = to_list
    write: bool = False
    sink: Sink | None = None
    retry_key: str = ""
    transaction: int = 0
    outcome: Any = None  # of a buffered write, once a service has answered it
    backlog: Backlog | None = None  # that the service must have before this
    sent: bool = False  # so some service may have made it
    # Of a buffered add: the id that its first row has had from each service that has replied.
    first_ids: tuple[int, ...] = ()
    resent: bool = False
    progress: Report | None = None

    def note_ids(self, reply: Any) -> None:
        """Remember the first id that a reply to an add has."""
        ids = reply.get("ids")
        if ids is not None and len(ids) and (first := int(ids[0])) not in self.first_ids:
            self.first_ids += (first,)


class Keys:
    """Retry keys for writes that are made one after another."""

    def __init__(self) -> None:
        self._prefix, self._count = secrets.token_hex(10), itertools.count(1)

    def next(self) -> str:
        return f"{self._prefix}/{next(self._count)}"


class Connection:
    """Anything but an error from the service closes it, which also cancels its call."""

    busy = False  # which its own thread sees only from a signal handler

    def __init__(self, stream: socket.socket, token: str | None = None) -> None:
        """Open it, within the socket's timeout."""
        self._socket, self.closed = stream, False
        # This is called whenever the service has been silent for that long, and may raise.
        self.when_silent: Callable[[], object] | None = None
        # These say which run of the service it is, which file that has, and its newest version.
        self.service, self.file, self.version = "", "0", 0
        process.when_collected(self, stream.close)
        self._local = self.shares = stream.family == socket.AF_UNIX
        self._timeout = stream.gettimeout()
        if self._local:  # or Python would poll before each system call, even if that need not wait
            stream.setblocking(False)
        self._buffer = memoryview(bytearray(_BUFFER))
        self._start = self._end = 0  # of what is unread in it
        self._descriptors: list[Descriptor] = []
        self._regions, self._encoder, self.keys = Regions(), Encoder(), Keys()
        process.watch(self)
        try:
            self._upgrade(token)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.closed = True
        self._socket.close()
        self._regions.clear()
        self._descriptors.clear()

    def after_fork(self) -> None:
        """A child's copy would keep the parent's transactions open after the parent has died."""
        self.close()

    def _upgrade(self, token: str | None) -> None:
        lines = ["GET /v1/frames HTTP/1.1", "Host: ladle", "Connection: Upgrade"]
        lines += ["Upgrade: ladle/1"] + ([f"Authorization: Bearer {token}"] if token else [])
        self._send("\r\n".join([*lines, "", ""]).encode())
        while b"\r\n\r\n" not in (reply := bytes(self._buffer[: self._end])):
            if self._end > 1 << 16:
                break
            self._fill(self._end + 1)
        head, _, body = reply.partition(b"\r\n\r\n")
        if head.startswith(b"HTTP/1.1 101"):
            fields = dict(line.partition(": ")[::2] for line in head.decode().lower().split("\r\n"))
            self.service, self.file = fields["ladle-service"], fields["ladle-file"]
            self.version, self._end = int(fields["ladle-version"]), 0
            return
        for _ in range(8):
            with contextlib.suppress(ValueError, KeyError, TypeError):
                error = from_reply(json.loads(body)["error"])
                break
            with contextlib.suppress(Lost):
                self._fill(min(self._end + 1, _BUFFER))
            body = bytes(self._buffer[len(head) + 4 : self._end])
        else:
            error = ServiceError(f"this is no Ladle service: it answers {reply[:120]!r}")
        raise error

    def call(self, call: Call) -> Any:
        options: dict[str, object] = {}
        if call.retry_key:
            options["retry_key"] = call.retry_key
        if call.resent:
            options |= {"resent": True, "former_ids": call.first_ids}
        if call.progress:
            options["progress"] = True
        if call.transaction:
            options["transaction"] = call.transaction
        elif self.shares and not call.write:
            options["share"] = True
        try:
            self.busy = call.sent = True
            self._regions.give_back(options)
            reply = self._exchange(call, options)
            self.busy = False
        except BaseException:
            self.close()
            raise
        if isinstance(reply, BaseException):
            try:
                raise reply
            finally:
                del reply  # or its traceback would keep the caller's arrays in a cycle
        return reply

    def _exchange(self, call: Call, options: dict[str, object]) -> Any:
        """Return the reply, or an exception that has left the connection in step."""
        try:
            frames, parts = self._encoder.frame(call.route, options, call.args)
        except (Error, TypeError) as refusal:
            if "release" in options:  # which the service must still hear of
                self._exchange(Call("version", {}), options)
            return refusal
        try:
            self._send_frames(frames)
        except Lost:
            refused = self._receive(call, parts)  # as one that is too large is, half way
            self.close()
            return refused
        return self._receive(call, parts)

    def send_together(self, writes: list[Call], read: Call) -> None:
        """Send calls that have no parts. If a write fails, the service makes none after it."""
        options: dict[str, object] = {"share_from": _SHARE_FROM} if self.shares else {}
        frames: list[bytes | memoryview] = []
        try:
            for write in writes:
                write.sent = True
                if write.route in _SILENT:
                    own = {"retry_key": write.retry_key, "silent": True}
                else:
                    own = {"retry_key": write.retry_key, "more": True, "close_on_error": True}
                frames += self._encoder.frame(write.route, own, write.args)[0]
            self._regions.give_back(options)
            frames += self._encoder.frame(read.route, options, read.args)[0]
            self._send_frames(frames)
        except BaseException:
            self.close()
            raise

    def receive_together(self, writes: list[Call], read: Call) -> list[Any]:
        """Return their replies. The read's may be an error, but that of a write is raised."""
        try:
            replies = []
            for write in writes:
                reply = True if write.route in _SILENT else self._receive(write, [])
                if isinstance(reply, BaseException):
                    raise reply
                replies.append(reply)
            replies.append(self._receive(read, []))
        except BaseException:
            self.close()
            raise
        return replies

    def _send_frames(self, frames: list[bytes | memoryview]) -> None:
        for data in [b"".join(frames)] if sum(map(len, frames)) < _BUFFER else frames:
            self._send(data)

    def _receive(self, call: Call, parts: list[Part]) -> Any:
        unreadable = None
        while True:
            if self._end - self._start < HEADER.size:
                self._fill(HEADER.size)
            kind, region, size, outside = HEADER.unpack_from(self._buffer, self._start)
            self._start += HEADER.size
            message = self._take(size)
            if kind == b"R":
                if region:
                    return decode(message, self._shared(region, message), call.convert)
                return decode(
                    bytes(message), self._outside(outside) if outside else None, call.convert
                )
            if kind == b"E":
                return unreadable or from_reply(decode(message, None, to_list))
            if kind == b"W":
                unreadable = self._upload(parts[int(decode(message, None, to_list))])
            elif kind == b"P" and call.progress is not None:
                step = decode(message, None, to_list)
                call.progress(step["phase"], step["done"], step["total"])
            elif kind == b"D" and call.sink is not None:
                while outside:
                    self._fill(1)
                    data = self._take(min(outside, self._end - self._start))
                    call.sink.write(data)
                    outside -= len(data)
            else:
                raise ServiceError(f"the service has sent a frame of the type {kind!r}")

    def _shared(self, region: int, message: memoryview) -> Any:
        if self._descriptors:
            try:
                self._regions.add(region, self._descriptors.pop())
            except OSError as cause:
                raise CannotShare from cause
        try:
            return self._regions.lend(region, message)
        except KeyError:  # the process had no descriptor left to receive it with
            raise CannotShare from None

    def _outside(self, size: int) -> Any:
        array = np.empty(size, np.uint8)
        self._read_into(array.data)
        return array

    def _upload(self, part: Part) -> Exception | None:
        """Send a part, and return what kept it from being read, if anything."""
        try:
            if part.started and not part.repeatable:
                raise ServiceError(f"the service went away, and {part.name} cannot be read again")
            part.started = True
            for chunk in part.read():
                if chunk:
                    self._send(HEADER.pack(b"D", 0, 0, len(chunk)))
                    self._send(chunk)
        except Lost:
            return None  # the service's last frame may say why
        except Exception as cause:
            message = failure(repr(cause))
            self._send(HEADER.pack(b"E", 0, len(message), 0) + message)
            return cause
        self._send(HEADER.pack(b"D", 0, 0, 0))
        return None

    def _send(self, data: bytes | memoryview) -> None:
        while True:
            try:
                sent = self._socket.send(data)
            except BlockingIOError:
                self._wait(select.POLLOUT)
                continue
            except OSError as cause:
                self._survive(cause)
                continue
            if sent == len(data):
                return
            data = memoryview(data)[sent:]

    def _recv(self, into: memoryview) -> int:
        while True:
            try:
                if self._local:
                    n, extras, _, _ = self._socket.recvmsg_into([into], _RIGHTS, _RECEIVE_FLAGS)
                    for _, _, data in extras:
                        self._descriptors += map(Descriptor, memoryview(data).cast("i"))
                else:
                    n = self._socket.recv_into(into)
            except BlockingIOError:
                self._wait(select.POLLIN)
                continue
            except OSError as cause:
                self._survive(cause)
                continue
            if not n:
                raise Lost("the service has closed the connection")
            return n

    def _wait(self, event: int) -> None:
        """Wait until the socket is ready, or has been silent for its timeout."""
        if (descriptor := self._socket.fileno()) < 0:  # a signal handler has closed it
            return
        poll = select.poll()
        poll.register(descriptor, event)
        if not poll.poll(self._timeout and min(1000 * self._timeout, _LONGEST_POLL)):
            self._note_silence()

    def _survive(self, cause: OSError) -> None:
        """Raise what a socket's error means, unless it is only that a call takes long."""
        if cause.errno is not None:
            raise Lost(cause.strerror or str(cause)) from None
        if not str(cause).endswith("timed out"):
            raise cause  # which is not the socket's, but a signal handler's
        self._note_silence()

    def _note_silence(self) -> None:
        if self.when_silent is None:
            raise StalledError("the service does not answer; it may be stopped") from None
        self.when_silent()

    def _fill(self, size: int) -> None:
        """Have that many unread bytes in the buffer."""
        unread = self._end - self._start
        if unread < size:
            if unread:
                self._buffer[:unread] = self._buffer[self._start : self._end]
            self._start, self._end = 0, unread
            while self._end < size:
                self._end += self._recv(self._buffer[self._end :])

    def _take(self, size: int) -> memoryview:
        """Return the next bytes, which are valid until the next read."""
        if size > _BUFFER:
            self._read_into(large := memoryview(bytearray(size)))
            return large
        if self._end - self._start < size:
            self._fill(size)
        self._start += size
        return self._buffer[self._start - size : self._start]

    def _read_into(self, into: memoryview) -> None:
        done = min(len(into), self._end - self._start)
        into[:done] = self._take(done)
        while done < len(into):
            done += self._recv(into[done:])
