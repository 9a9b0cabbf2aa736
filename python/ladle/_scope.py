"""Where a handle's calls go: to the newest version, to an older one, or into a transaction."""

from __future__ import annotations

import copy
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

from ._arrays import Convert, to_list, to_numpy, to_torch
from ._errors import (
    AbortedError,
    Error,
    InvalidError,
    LockedError,
    Note,
    NotFoundError,
    ReadOnlyError,
    ReplacedError,
    ServiceError,
    UnauthorizedError,
)
from ._inputs import File
from ._keywords import with_keywords
from ._outputs import Sink, format_of, whole_file
from ._transport.client import Client, join
from ._transport.connection import Call, Connection, Lost
from ._transport.origin import Origin
from ._transport.pins import Pin
from ._transport.pool import Address


class Scope(ABC):
    live: Live

    @abstractmethod
    def call(self, call: Call) -> Any: ...

    def freeze(self) -> Scope:
        """Return a scope whose reads do not change."""
        return self


class Live(Scope):
    def __init__(self, address: Address, read_only: bool, origin: Origin | None = None) -> None:
        self.address, self.read_only, self.closed = address, read_only, False
        self._client = join(address, self, origin)
        self.unfinished: set[Callable[[], None]] = set()  # each waits for some background work

    @property
    def live(self) -> Live:  # type: ignore[override]
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Live, (self.address, self.read_only, self._client.pool.origin())

    def client(self, write: bool = False) -> Client:
        if self.closed:
            raise InvalidError(f"the handle on {self.address} is closed")
        if write and self.read_only:
            raise ReadOnlyError(f"{self.address} was opened read-only")
        return self._client

    def call(self, call: Call) -> Any:
        return self.client(call.write).call(call)

    def freeze(self) -> Scope:
        return Frozen(self, None)

    def reader(self) -> Live:
        """Return a read-only scope on the same file, which stays open when this one is closed."""
        return Live(self.address, True, self.client().pool.origin())

    def close(self) -> None:
        if not self.closed:
            try:
                self._client.flush()
                for wait in [*self.unfinished]:
                    wait()
            finally:
                self.closed = True
                self._client.leave(self)


class Frozen(Scope):
    def __init__(self, live: Live, at: int | str | None) -> None:
        self.live, client = live, live.client()
        client.settle()
        self._pin: Pin | None = client.pins.pin(at)
        self.version: int = self._pin.version

    def __reduce__(self) -> tuple[Any, ...]:
        return Frozen._unpickled, (self.live, self.version)

    @staticmethod
    def _unpickled(live: Live, version: int) -> Frozen:
        """Leave it to the first read to report that this process cannot reach the file."""
        try:
            return Frozen(live, version)
        except (LockedError, ReplacedError, UnauthorizedError):
            frozen = Frozen.__new__(Frozen)
            frozen.live, frozen.version = live, version
            frozen._pin = live.client().pins.pin_later(version)
            return frozen

    def call(self, call: Call) -> Any:
        if call.write:
            raise ReadOnlyError(f"version {self.version} of {self.live.address} cannot be changed")
        if (pin := self._pin) is None:
            raise InvalidError(f"the snapshot of version {self.version} is closed")
        client = self.live.client()
        client.pins.renew(pin)
        call.args = {"at": self.version, **call.args}
        return client.call(call)

    def close(self) -> None:
        self._pin = None
        if not self.live.closed:
            self.live.client().pins.release()


class Pending(Scope):
    """A transaction, on a connection of its own."""

    def __init__(self, live: Live, lock: str = "") -> None:
        """Begin it, once no other that has named the same lock is open."""
        self.live, self._client = live, live.client(write=True)
        self._client.send_state()
        self._client.settle()
        self._client.pool.losses.report(flushing=True)
        connection, reply = self._client.pool.keep(Call("transaction/begin", {"lock": lock}))
        self._connection: Connection | None = connection
        self._number: int = reply["transaction"]
        self.base: int = reply["version"]
        self._lock = threading.Lock()
        self._caller: int | None = None  # the thread that is in a call

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a transaction, and a handle made in one, cannot be pickled")

    @property
    def open(self) -> bool:
        return self._connection is not None

    def _usable(self) -> Connection:
        if self._connection is None:
            raise InvalidError("the transaction has ended; ask the database for a new handle")
        if self._connection.closed:
            raise ServiceError("an interrupt, a fork or a lost connection aborted the transaction")
        return self._connection

    def call(self, call: Call) -> Any:
        # This thread holds the lock, and would wait for itself.
        if self._caller == threading.get_ident():
            raise InvalidError(
                "an iterator cannot use the transaction that is reading it; make a list of it first"
            )
        with self._lock:
            connection, call.transaction = self._usable(), self._number
            self._caller = threading.get_ident()
            try:
                return connection.call(call)
            except Lost as cause:
                self._client.pool.lose()
                raise AbortedError(f"the transaction is aborted: {cause}") from None
            finally:
                self._caller = None

    def commit(self, message: str, tags: list[str], holds: list[dict[str, Any]]) -> Any:
        self._client.values.store()
        with self._lock:
            connection, pool = self._usable(), self._client.pool
            args = {"transaction": self._number, "message": message, "tags": tags}
            args["holds"] = holds
            call = Call("transaction/commit", args, write=True, retry_key=connection.keys.next())
            self._connection = None
            try:
                self._client.settle()
                reply = connection.call(call)
            except Lost:
                pool.lose()
            except BaseException:
                connection.close()
                raise
            else:
                pool.give(connection)
                pool.saw(reply)
                return reply
            try:
                return pool.call(call)  # which finds its receipt, if it was made
            except NotFoundError:
                raise AbortedError("the service went away before the commit was made") from None

    def abort(self) -> None:
        with self._lock:
            connection, self._connection = self._connection, None
            if connection is not None:
                connection.close()


class Glance(Scope):
    """Reads what another scope has, for showing it, in a way that a run cannot notice.

    It sends and flushes no buffered write, takes no report of a lost one from the thread that is
    owed it, and pins nothing. All its reads are of one version, but for those of a live buffer.
    """

    def __init__(self, scope: Scope) -> None:
        self.live, self._scope = scope.live, scope
        self.version = scope.version if isinstance(scope, Frozen) else None

    def call(self, call: Call) -> Any:
        pool = self.live.client().pool
        if isinstance(self._scope, Pending):
            raise InvalidError("its handle belongs to a transaction, which a read could make fail")
        if isinstance(self._scope, Frozen) and self._scope._pin is None:
            raise InvalidError(f"the snapshot of version {self.version} is closed")
        if self.version is None and call.route.startswith("replay/"):
            return pool.call(call)
        call.args = {"at": self.find_version(), **call.args}
        return pool.call(call)

    def find_version(self) -> int:
        """Learn the newest version from a connection's greeting, since asking for it flushes."""
        if self.version is None:
            try:
                connection = self.live.client().pool.connect()
            except Lost as cause:
                raise ServiceError(f"{self.live.address}: {cause}") from None
            connection.close()
            self.version = connection.version
        return self.version

    def misses_writes(self, name: str) -> bool:
        """Report whether this process has buffered writes to an object that it does not see."""
        if self.live.closed or not isinstance(self._scope, Live):
            return False
        client = self.live.client()
        return client.metrics.has(name) or client.outbox.has(name)


class Handle:
    """Anything that reads through a scope. It pickles, and threads and forks can share it."""

    def __init__(self, scope: Scope, convert: Convert = to_numpy) -> None:
        self._scope, self._convert = scope, convert

    def as_torch(self) -> Self:
        """Return a handle that gives torch tensors in place of NumPy arrays, without copying."""
        other = copy.copy(self)
        other._convert = to_torch
        return other

    def _within(self, scope: Scope) -> Self:
        other = copy.copy(self)
        other._scope = scope
        return other

    def _ask(self, route: str, /, **args: Any) -> Any:
        """Read something that is given as plain lists and dicts."""
        return self._scope.call(Call(route, args))

    def _read(self, route: str, /, **args: Any) -> Any:
        return self._scope.call(Call(route, args, self._convert))

    def _write(self, route: str, /, **args: Any) -> Any:
        return self._scope.call(Call(route, args, to_list, True))

    def _stream(self, route: str, sink: Sink, /, **args: Any) -> Any:
        return self._scope.call(Call(route, args, sink=sink))

    def _export(self, route: str, path: File, format: str | None, /, **args: Any) -> None:
        args |= format_of(path, format)
        with whole_file(path) as sink:
            reply = self._stream(route, sink, **args)
        warn_of(reply, 4)


class Object(Handle):
    """A handle on a named object."""

    def __init__(self, parent: Handle, name: str) -> None:
        super().__init__(parent._scope, parent._convert)
        self.name = name

    def __repr__(self) -> str:
        try:
            sizes = self._within(Glance(self._scope))._sizes()
        except (Error, OSError):  # it has been removed, or the handle is closed
            sizes = ""
        scope, where = self._scope, str(self._scope.live.address)
        if isinstance(scope, Frozen):
            where += f" at version {scope.version}"
        elif isinstance(scope, Pending):
            where = f"a transaction on {where}"
        elif Glance(scope).misses_writes(self.name):
            sizes += " (and buffered writes)"
        return f"<ladle.{type(self).__name__} {self.name!r}{sizes} in {where}>"

    def _sizes(self) -> str:
        return ""


def warn_of(reply: dict[str, Any], stacklevel: int = 3) -> None:
    for note in reply.get("notes") or ():
        warnings.warn(with_keywords(note), Note, stacklevel=stacklevel)


def version_of(reply: dict[str, Any]) -> int | None:
    """Return the version that a write has made, which one in a transaction has not."""
    return reply.get("version") or None
