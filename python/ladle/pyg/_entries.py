"""What stored data has under each key: an attribute in the file, or a value of the user's own."""

from __future__ import annotations

import copy
import zlib
from dataclasses import dataclass, replace
from typing import Any

import torch

from .._arrays import given
from .._errors import InvalidError
from .._follower import Follower
from .._scope import Frozen, Scope
from ._lazy_frame import StoredFrame
from ._reading import Reading
from ._schema import COUNT, EDGE, NODE, PLAIN, TIME, WEIGHT, WHOLE, Attribute, Schema


@dataclass
class Source:
    """A stored graph, and the attributes that it had when it was opened."""

    follower: Follower
    schema: Schema
    _known: tuple[int, dict[Any, Any]] | None = None  # about the version that was read last

    def __deepcopy__(self, memo: dict[int, Any]) -> Source:
        return self

    def reading(self, view: Scope | None = None) -> Reading:
        """Read a given version, or else the newest that has this graph."""
        view = view or self.follower.view()
        if not isinstance(view, Frozen):
            return Reading(view, self.schema)
        known = self._known
        if known is None or known[0] != view.version:
            known = self._known = view.version, {}
        return Reading(view, self.schema, known[1])


@dataclass(frozen=True, eq=False)
class Own:
    """A value that the user has assigned, or has changed in place."""

    value: Any
    attribute: Attribute
    extent: tuple[int, ...] = ()  # of the nodes or the edges that its rows belong to

    @property
    def own(self) -> Own:
        return self

    def check_extent(self, reading: Reading) -> None:
        """Refuse it if nodes or edges have come or gone, which puts its rows out of line."""
        a = self.attribute
        if self.extent and self.extent != reading.extent(a.level, a.owner or PLAIN[a.level]):
            raise InvalidError(
                f"{a} was assigned or changed in memory before the graph's {a.level}s changed, so"
                " its rows no longer belong to them; assign it again, or use get_data"
            )

    def settled(self) -> Own:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Own:
        value = self.value
        return replace(
            self, value=value.clone() if torch.is_tensor(value) else copy.deepcopy(value)
        )


def _checksum(value: Any) -> int | None:
    if not torch.is_tensor(value) or not value.is_cpu or value.layout != torch.strided:
        return None
    return zlib.crc32(given(value, "an attribute").whole())


class Stored:
    """An attribute in the file, with what was last read of it."""

    def __init__(self, source: Source, attribute: Attribute, device: Any = None) -> None:
        self.source, self.attribute, self.device = source, attribute, device
        self._read: Own | None = None
        self._stamp: Any = None  # says which versions that was read from
        self._writes: int | None = None  # how often torch had written to it then
        self._checksum: int | None = None
        self._checked: Any = None  # the stamp under which it agreed with its column

    @property
    def own(self) -> Own | None:
        """What was read, if the user has changed that in place since."""
        if self._read and isinstance(self._read.value, StoredFrame):
            return self._read if self._read.value._is_changed() else None
        if self._read is None or self._writes is None:
            return None
        return self._read if self._read.value._version != self._writes else None

    def settled(self) -> Own | Stored:
        """Look also for writes that torch does not count, such as those through NumPy."""
        if self._read and isinstance(self._read.value, StoredFrame):
            self._read.value._is_changed(thorough=True)
        elif self._read and not self.own and _checksum(self._read.value) != self._checksum:
            self._writes = -1
        return self.own or self

    def holds(self, value: Any) -> bool:
        return self._read is not None and self._read.value is value

    def _stamp_of(self, reading: Reading) -> Any:
        a = self.attribute
        of_graph = a.level == EDGE or a.column or (a.level == NODE and not a.tensor)
        stamp = reading.changed(*[reading.schema.name] * bool(of_graph), *a.tensors)
        return object() if None in stamp else (stamp, self._extent(reading))

    def _extent(self, reading: Reading) -> tuple[int, ...]:
        a = self.attribute
        return () if a.level == WHOLE else reading.extent(a.level, a.type)

    def check(self, reading: Reading) -> None:
        """Refuse it if it is a tensor that no longer repeats the graph's times or weights."""
        a = self.attribute
        if a.tensor and a.column in (TIME, WEIGHT):
            stamp = self._stamp_of(reading)
            if stamp != self._checked:
                reading.check_column(a)
                self._checked = stamp

    def in_memory(self, reading: Reading) -> Any:
        """Return the value that the user has been given, if it is that of this version."""
        return self._read.value if self._read and self._stamp_of(reading) == self._stamp else None

    def read(self, reading: Reading) -> Any:
        """Return all of it, which is kept for as long as the file has the same."""
        if self.attribute.column == COUNT:
            return reading.whole(self.attribute)
        stamp = self._stamp_of(reading)
        if self._read is None or (stamp != self._stamp and self.settled() is self):
            if (value := self._unread_frame(reading, stamp)) is None:
                with torch.inference_mode(False):
                    value = self.read_anew(reading)
            self._read, self._stamp = Own(value, self.attribute, self._extent(reading)), stamp
            self._writes = value._version if torch.is_tensor(value) else None
            self._checksum = _checksum(value)
        return self._read.value

    def _unread_frame(self, reading: Reading, stamp: Any) -> Any:
        """Return a frame that will read this version's rows, but does not keep it from gc."""
        a, view = self.attribute, reading.view
        if not a.frame or not isinstance(view, Frozen):
            return None
        live, version = view.live, view.version

        def read(places: Any) -> Any:
            now = self.source.reading()
            if self._stamp_of(now) != stamp:
                now = self.source.reading(Frozen(live, version))
            return self.placed(now.frame(a, places))

        return StoredFrame(a.frame, reading.shape(a)[0], read, self.device)

    def read_anew(self, reading: Reading) -> Any:
        self.check(reading)
        value = reading.whole(self.attribute)
        return self.placed(value if torch.is_tensor(value) else copy.copy(value))

    def placed(self, value: Any) -> Any:
        return value.to(self.device) if self.device and hasattr(value, "to") else value

    def stand_in(self, reading: Reading) -> Any:
        """Return something that has its shape, at no cost."""
        a = self.attribute
        if self.own or a.frame or a.column == COUNT or not (a.tensor or a.column):
            return self.read(reading)
        shape = reading.shape(a)
        return torch.empty(shape, device="meta") if shape else self.read(reading)

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(own := self.settled(), Own):
            return Own, (own.value, own.attribute, own.extent)
        return Stored, (self.source, self.attribute, self.device)

    def __deepcopy__(self, memo: dict[int, Any]) -> Own | Stored:
        if isinstance(own := self.settled(), Own):
            return copy.deepcopy(own)
        return Stored(self.source, self.attribute, self.device)
