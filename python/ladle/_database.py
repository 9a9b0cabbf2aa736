"""A file, its snapshots and its transactions."""

from __future__ import annotations

import builtins
import datetime
import errno
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self, TypeAlias

from . import _notebook, _urls
from ._errors import InvalidError, ReplacedError
from ._inputs import File, PathLike
from ._local import Local, run_command
from ._mirror import push
from ._outputs import whole_file
from ._reader import Reader
from ._remote import Remote
from ._scope import Frozen, Live, Pending, warn_of
from ._subscription import Subscription
from ._tensor import input_of_group
from ._transport.client import retire
from ._transport.pool import Address
from ._writer import Writer

Reply: TypeAlias = dict[str, Any]
Replies: TypeAlias = list[dict[str, Any]]


class _Version(Reader):
    """What can be asked of a whole version."""

    def ls(self) -> Replies:
        """List the objects, each with its `name`, `kind`, `changed` and `summary`."""
        return [*self._ask("ls")["objects"]]

    def log(self, name: str | None = None, *, limit: int | None = None) -> Replies:
        """List the commits, or those that changed one object, newest first."""
        return [*self._ask("log", name=name, limit=limit)["commits"]]

    def inspect(self, name: str | None = None) -> Reply:
        """Say how the objects are stored, as `ladle inspect` does."""
        return {**self._ask("inspect", name=name)}

    def backup(self, path: File, *, overwrite: bool = False) -> int:
        """Copy the file, or a snapshot's one version, and return the copy's newest version."""
        with whole_file(path, overwrite=overwrite, backup=True) as sink:
            return int(self._stream("backup", sink)["version"])

    def _repr_html_(self) -> str:
        return _notebook.file_view(self)


class Snapshot(_Version):
    """One version, which gc spares until the snapshot is closed or nothing refers to it."""

    _scope: Frozen

    @property
    def version(self) -> int:
        return self._scope.version

    def close(self) -> None:
        self._scope.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<ladle.Snapshot of {self._scope.live.address} at version {self.version}>"


class Transaction(Writer):
    """Changes that become one version, or none. It reads its own writes, but for buffers'.

    Leaving its `with` block commits it, or with an exception aborts it. It holds up no other
    writer: the commit raises ConflictError if an object that it has read has changed since.
    Handles that come from it end with it, and do not pickle.
    """

    _scope: Pending

    def __init__(self, db: Database, message: str, tags: Iterable[str], lock: str = "") -> None:
        super().__init__(Pending(db._scope, lock), db._convert)
        self.message = message
        self._tags = [tags] if isinstance(tags, str) else [*tags]
        # The version that it has made, once it has committed.
        self.version: int | None = None
        self._holds: list[dict[str, Any]] = []
        self._after_commit: list[Callable[[int], object]] = []

    def tag(self, tag: str) -> None:
        """Have the commit set or move a tag, in the same step."""
        self._tags.append(tag)

    def commit(self) -> int:
        """End it, and return its version."""
        self.version = version = int(
            self._scope.commit(self.message, self._tags, self._holds)["version"]
        )
        for callback in self._after_commit:
            callback(version)
        return version

    def abort(self) -> None:
        """End it, and discard its writes."""
        self._scope.abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None and self._scope.open:
                self.commit()
        finally:
            self.abort()

    def __repr__(self) -> str:
        state = "open" if self._scope.open else "not committed"
        if self.version is not None:
            state = f"committed as version {self.version}"
        return f"<ladle.Transaction on {self._scope.live.address}, {state}>"


class Database(Writer, _Version):
    """A file, through its service. Each call reads the newest version, or makes one."""

    _scope: Live

    @property
    def version(self) -> int:
        """The newest version."""
        return int(self._ask("log", limit=1)["version"])

    def at(self, version: int | str | None = None) -> Snapshot:
        """Return a snapshot of a version or a tag, or else of the newest version."""
        self._scope.client().send_state()
        return Snapshot(Frozen(self._scope, version), self._convert)

    def backup(self, path: File, *, at: int | str | None = None, overwrite: bool = False) -> int:
        """Copy the file, or only the version or tag `at`, and return the copy's newest version."""
        if at is None:
            return super().backup(path, overwrite=overwrite)
        with self.at(at) as then:
            return then.backup(path, overwrite=overwrite)

    def push(self, url: PathLike, *, force: bool = False, fresh: bool = False) -> Reply:
        """Send a remote what it lacks of the file, and publish that all at once.

        `url` is s3://, gs://, file:// or a folder. The result has the keys of `ladle push`.
        """
        self.flush()
        return push(self._scope.address, url, force=force, fresh=fresh)

    def transaction(self, message: str = "", *, tags: Iterable[str] = ()) -> Transaction:
        """Begin a transaction, whose commit sets or moves the tags too."""
        return Transaction(self, message, tags)

    def publish(
        self,
        name: str,
        tensors: Mapping[str, Any] | File,
        *,
        number: int | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> int:
        """Replace a group as `put_tensors` does, free its earlier states, and return its number.

        Only tags, checkpoints and readers keep earlier states, so the file does not grow.
        Publications count from 0, unless `number` gives another, such as the learner's step.
        """
        args = input_of_group(tensors, metadata)
        reply = self._write("tensor/publish", name=name, number=number, **args)
        warn_of(reply)
        if "number" not in reply:  # the service that made the write died before it could reply
            reply = self._ask("tensor/show", name=name, at=reply["version"])
        return int(reply["number"])

    def subscribe(self, name: str) -> Subscription:
        """Follow what `publish` stores under a name, which need not exist yet."""
        return Subscription(self, name)

    def tag(
        self, tag: str, at: int | str | None = None, *, move: bool = False, message: str = ""
    ) -> int:
        """Name a version, the newest by default, and return it. gc spares a tagged version.

        A tag that names another version is refused, unless `move` is given.
        """
        return int(self._write("tag/set", tag=tag, at=at, move=move, message=message)["version"])

    def delete_tag(self, tag: str) -> None:
        self._write("tag/delete", tag=tag)

    def tags(self) -> builtins.dict[str, int]:
        """Return the version of each tag."""
        return {tag["tag"]: tag["version"] for tag in self._ask("tag/list")["tags"]}

    def rollback(self, to: int | str, *names: str, message: str = "") -> int:
        """Make a version in which the objects named, or all, are as at an older one."""
        return int(self._write("rollback", to=to, names=names, message=message)["version"])

    def diff(
        self, before: int | str | None = None, after: int | str | None = None, *names: str
    ) -> Reply:
        """Compare two versions, by default the last two: `added`, `removed` and `changed`."""
        return {**self._ask("diff", **{"from": before}, to=after, names=names)}

    def gc(
        self,
        *,
        keep_last: int | None = None,
        keep_since: str | datetime.datetime | datetime.timedelta | None = None,
        dry_run: bool = False,
    ) -> Reply:
        """Discard all versions but the last so many, those since a date or age, and tagged ones."""
        if isinstance(keep_since, datetime.timedelta):
            keep_since = f"{keep_since // datetime.timedelta(microseconds=1)}us"
        elif isinstance(keep_since, datetime.datetime):
            keep_since = keep_since.astimezone().isoformat()
        self._ask("version")  # if the service has gone, snapshots are renewed after this
        call = self._ask if dry_run else self._write
        return {**call("gc", keep_last=keep_last, keep_since=keep_since, dry_run=dry_run)}

    def compact(self) -> Reply:
        """Shrink the file, and return its `bytes_before` and `bytes_after`."""
        return {**self._write("compact")}

    def check(self) -> Reply:
        """Read the whole file for damage, and return `ok`, the `problems` and what is `lost`."""
        return {**self._ask("check")}

    def flush(self) -> None:
        """Make this process's buffered writes durable."""
        self._scope.client().flush()

    def close(self) -> None:
        """Flush, and end this handle and those that came from it."""
        self._scope.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = ", closed" if self._scope.closed else ", read-only" * self._scope.read_only
        return f"<ladle.Database {self._scope.address}{state}>"


def _open(address: Address, read_only: bool) -> Database:
    live = Live(address, read_only)
    try:
        live.client().pool.open(address)
    except ReplacedError:
        retire(live.client())
        live = Live(address, read_only)
        live.client().pool.open(address)
    return Database(live)


def open(path: PathLike, *, read_only: bool = False, timeout: float = 10) -> Database:
    """Open a file, creating it if need be. This joins its service, or starts one.

    A `read_only` handle refuses writes, needs the file to exist, and shares it with readers on
    other machines. `timeout` is how many seconds to wait while another program has the file locked,
    or the service is busy or does not answer.
    """
    path = _urls.local(path)
    if _urls.is_url(path):
        call = "ladle.connect" if _urls.is_web(path) else "ladle.pull, which makes a file of it"
        raise InvalidError(f"{_urls.shown(path)} is a URL, for {call}")
    real = Path(path).resolve()
    if not (real if read_only else real.parent).exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    return _open(Local(real, timeout, read_only), read_only)


def connect(
    url: str,
    *,
    token: str | None = None,
    ca_file: PathLike | None = None,
    read_only: bool = False,
    timeout: float = 10,
) -> Database:
    """Reach `ladle serve --listen` at `http://HOST:PORT` or `https://HOST:PORT`.

    The token is LADLE_TOKEN by default; one that is given here reaches this process's workers,
    and through the environment any process that this one starts. It goes into no pickle that could
    be saved, but the certificates of `ca_file` do.
    `ca_file` has the certificates to trust in place of the system's. `timeout` is how many seconds
    to wait for a service that is away or busy.
    """
    certificates = None if ca_file is None else str(Path(ca_file).resolve(strict=True))
    return _open(Remote(url, token, certificates, timeout), read_only)


def salvage(path: PathLike, out: PathLike, *, overwrite: bool = False) -> Reply:
    """Write what can still be read of a damaged file to a new one, and say what was lost.

    The result has the keys of `ladle backup --salvage`. Its `notes` are also raised as warnings.
    """
    flags = ["--salvage", "--json", *["--overwrite"] * overwrite]
    reply = run_command("backup", *flags, "--", os.fspath(path), os.fspath(out))
    warn_of(reply)
    return reply
