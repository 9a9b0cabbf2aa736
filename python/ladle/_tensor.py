"""Tensors, and groups of them."""

from __future__ import annotations

import operator
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from . import _files, _inputs, _notebook, _tables, _values
from ._arrays import (
    Array,
    NDArray,
    dtype_name,
    given,
    ids,
    integers,
    is_torch,
    numbers,
    to_numpy,
    vector,
)
from ._errors import InvalidError, Note, NotFoundError
from ._inputs import File
from ._outputs import TensorSink
from ._replay_batch import Ragged
from ._scope import Handle, Object, version_of, warn_of


class FileOptions(TypedDict, total=False):
    """How to read a file. Each is the flag of `ladle tensor import` that has its name."""

    format: str
    key: str
    header: bool
    separator: str


def input_of(values: Any, dtype: object, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that bring a tensor from a file or from an array."""
    if unknown := options.keys() - FileOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    args = {**options, "dtype": None if dtype is None else dtype_name(dtype)}
    if _files.is_input(values) and (options or not _is_matrix(values)):
        return args | {"input": _files.input_of(values, "the table")}
    return args | _inputs.of_array("the array", given(values, "the array"))


def input_of_group(
    tensors: Mapping[str, Any] | File, metadata: Mapping[str, str] | None
) -> dict[str, Any]:
    """Return the arguments that bring a group from a file or from a dict."""
    if _inputs.is_file(tensors):
        return {"input": _inputs.of_file(tensors)}
    if not isinstance(tensors, Mapping):
        raise TypeError("the tensors must be a dict by name, such as a state_dict()")
    arrays = {_values.key(key): given(one, repr(key)) for key, one in tensors.items()}
    return _inputs.of_arrays("the tensors", arrays, metadata)


def input_of_integers(name: str, array: NDArray) -> _inputs.Part | dict[str, Any]:
    """Return an input of a request, which is streamed if it is large."""
    if array.nbytes > _inputs.INLINE_BYTES // 4:
        return _inputs.of_npy(name, array)
    return {"name": name, "array": array}


def _prefixes_of(prefixes: Any) -> tuple[dict[str, Any], tuple[int, ...]]:
    """Return the arguments that give some prefixes, and the shape of their batch."""
    if _is_ragged(prefixes):
        rows = [vector(prefix, "a prefix") for prefix in prefixes]
        values = np.concatenate([np.empty(0, np.int64), *rows])
        return {"values": values, "offsets": np.cumsum([0, *map(len, rows)])}, (len(rows),)
    array = np.atleast_1d(integers(prefixes, "the prefixes"))
    return {"prefixes": input_of_integers("the prefixes", array)}, array.shape[:-1]


def _is_ragged(rows: Any) -> bool:
    if not isinstance(rows, list | tuple):
        return isinstance(rows, Ragged)
    try:
        return len(set(map(len, rows))) > 1
    except TypeError:  # its items are numbers
        return False


def _is_matrix(values: Any) -> bool:
    """Report a pandas frame of only features, which is stored as NumPy sees it."""
    return _tables.is_a(values, "pandas", "DataFrame") and all(
        _is_feature(str(name), column) for name, column in values.items()
    )


def column_names(values: Any) -> list[str] | None:
    """Return the names of a pandas frame's columns, or the labels of one row, if they are text."""
    if not _tables.is_a(values, "pandas", "DataFrame", "Series"):
        return None
    names = [*values.keys()]
    return names if all(isinstance(name, str) for name in names) else None


def _is_feature(name: str, column: Any) -> bool:
    if not isinstance(column.dtype, np.dtype) or re.fullmatch(r"(?i)(id|key|item_?id)s?", name):
        return False
    if column.dtype.kind in "iu" and len(column):  # beside floats, a larger one would be rounded
        return bool(column.min() >= -(2**53) and column.max() <= 2**53)
    return column.dtype.kind in "biuf"


def _range(index: slice) -> dict[str, int]:
    ends = {"start": index.start, "end": index.stop}
    limit = (1 << 63) - 1
    return {k: max(-limit, min(operator.index(v), limit)) for k, v in ends.items() if v is not None}


def _is_range(index: object) -> bool:
    return isinstance(index, slice) and index.step in (None, 1)


class Tensor(Object):
    """An array that is read in place. Index it as in NumPy; only the rows chosen are read."""

    def __init__(self, parent: Handle, name: str, key: str = "") -> None:
        super().__init__(parent, name)
        self._key = key  # within a group

    def describe(self) -> dict[str, Any]:
        """Return its `dtype`, `shape`, `bytes`, whether it is `keyed`, any `by` and `columns`."""
        reply = self._ask("tensor/show", name=self.name, key=self._key)
        if "dtype" not in reply:
            raise InvalidError(f"{self.name!r} is a group of tensors")
        return {k: v for k, v in reply.items() if k not in ("shown", "values", "keys")}

    def _sizes(self) -> str:
        about = self.describe()
        member = f"[{self._key!r}]" if self._key else ""
        return f"{member} {about['dtype']} {about.get('shape', [])}"

    def _repr_html_(self) -> str:
        return _notebook.tensor_view(self)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.describe().get("shape", ()))

    @property
    def dtype(self) -> str:
        """Its name, such as "float32"."""
        return str(self.describe()["dtype"])

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise TypeError(f"{self.name!r} has no dimensions")
        return shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Array]:
        frozen = self._within(self._scope.freeze())
        rows = len(frozen)
        step = max(1, (4 << 20) * rows // max(frozen.describe()["bytes"], rows, 1))
        for start in range(0, rows, step):
            yield from frozen[start : start + step]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        sink = TensorSink()
        self._stream("tensor/export", sink, name=self.name, key=self._key, format="safetensors")
        (array,) = sink.arrays(to_numpy).values()
        return np.asarray(array, dtype)

    def read(self) -> Array:
        """Return all of it."""
        return self._slice(())

    def _slice(self, ranges: Sequence[slice]) -> Array:
        args = {"slice": [_range(one) for one in ranges] or None, "format": "safetensors"}
        self._stream("tensor/export", sink := TensorSink(), name=self.name, key=self._key, **args)
        (array,) = sink.arrays(self._convert).values()
        return array

    def __getitem__(self, index: Any) -> Array:
        index = (index or (...,)) if isinstance(index, tuple) else (index,)
        # NumPy would take a tensor of one element for a number.
        index = tuple(numbers(one, "the index") if is_torch(one) else one for one in index)
        first, *rest = index
        if first is None or first is ...:
            return self.read()[index]
        if _is_range(first):
            if all(map(_is_range, rest)):
                return self._slice([first, *rest])
            return self._slice([first])[:, *rest]
        rows = self._rows(first)
        found = self._gather(rows=rows.reshape(-1))
        if rest and not isinstance(first, slice):
            return found[np.arange(rows.size).reshape(rows.shape), *rest]
        if rest:
            return found[:, *rest]
        if rows.ndim == 1:
            return found
        return found.reshape((*rows.shape, *found.shape[1:])) if rows.ndim else found[0]

    def _rows(self, index: Any) -> NDArray:
        if isinstance(index, slice):
            return np.arange(*index.indices(len(self)))
        rows = numbers(index, "the index")
        if rows.dtype != bool or not rows.ndim:
            return integers(rows, "the index")
        if rows.shape != (count := len(self),):
            raise NotFoundError(f"a mask of shape {list(rows.shape)} does not fit {count} rows")
        return np.flatnonzero(rows)

    def _gather(self, **args: Any) -> Array:
        return self._read("tensor/gather", name=self.name, key=self._key, **args)["values"]

    def by_keys(self, keys: Any) -> Array:
        """Return the rows that have these keys, of a tensor that was merged with keys."""
        return self._gather(keys=ids(keys, "keys"))

    def keys(self, start: int = 0, stop: int | None = None) -> list[str]:
        """Return the keys of a range of rows, as text."""
        about = self.describe()
        if not about.get("keyed"):
            raise InvalidError(f"{self.name!r} has no keys")
        ranges = [_range(slice(start, stop)), {"end": 0}][: len(about["shape"])]
        return list(self._read("tensor/show", name=self.name, slice=ranges).get("keys", ()))

    def at_locations(self, locations: Any, dims: int | None = None) -> Array:
        """Use the first `dims` columns of integers [L, D] as indexes into the first dimensions."""
        array = {"name": "locations", "array": integers(locations, "locations")}
        return self._gather(locations=array, dims=dims)

    def _own(self) -> str:
        if self._key:
            raise InvalidError(f"the group {self.name!r} can only be replaced whole")
        return self.name

    def _dtype_for(self, values: Any) -> str | None:
        """Lists and numbers take the tensor's dtype, as does NumPy's stand-in for bfloat16."""
        if isinstance(values, list | tuple | int | float):
            return self.dtype
        widened = isinstance(values, np.ndarray | np.generic) and values.dtype == np.float32
        return "bfloat16" if widened and self.dtype == "bfloat16" else None

    def _in_column_order(self, values: Any) -> Any:
        """Order a frame's columns as the tensor's, since its names do not travel with an array."""
        names = column_names(values)
        stored = self.describe().get("columns") if names else None
        if not names or not stored or names == stored or len(names) != len(stored):
            return values
        if sorted(names) == sorted(stored):
            return values[stored]
        if any(name != own and name in stored for name, own in zip(names, stored, strict=True)):
            raise InvalidError(f"the table has the columns {names}, but {self.name!r} has {stored}")
        if values.ndim == 1 or _is_matrix(values):  # the service notes it for any other
            warnings.warn(f"took the columns {names} as the tensor's {stored}", Note, stacklevel=3)
        return values

    def _fitted(self, values: Any, dtype: object, options: Mapping[str, Any]) -> dict[str, Any]:
        values = values if "key" in options else self._in_column_order(values)
        return input_of(values, self._dtype_for(values) if dtype is None else dtype, options)

    def __setitem__(self, index: Any, values: Any) -> None:
        """Overwrite whole rows, as one version. The values are broadcast as in NumPy."""
        if isinstance(index, tuple):
            raise InvalidError("only whole rows can be overwritten")
        rows, shape = self._rows(slice(None) if index is ... else index), self.shape
        array = given(self._in_column_order(values), "the rows")
        try:
            bits = np.broadcast_to(array.bits, rows.shape + shape[1:])
        except ValueError:
            raise InvalidError(
                f"values of shape {list(array.bits.shape)} do not fit"
                f" {rows.size} rows of shape {list(shape[1:])}"
            ) from None
        array = type(array)(bits.reshape((rows.size, *shape[1:])), array.dtype)
        args = input_of(array, self._dtype_for(values), {})
        self._write("tensor/set", name=self._own(), rows=rows.reshape(-1), **args)

    def set_by_keys(
        self, keys: Any, values: Any, *, dtype: object = None, message: str = ""
    ) -> int | None:
        """Overwrite the rows that have these keys, and return the version."""
        args = self._fitted(values, dtype, {}) | {"keys": ids(keys, "keys"), "message": message}
        return version_of(self._write("tensor/set", name=self._own(), **args))

    def append(
        self,
        values: Any,
        *,
        dtype: object = None,
        message: str = "",
        **options: Unpack[FileOptions],
    ) -> range:
        """Add the rows of an array, a table or files, and return their numbers."""
        args = self._fitted(values, dtype, options) | {"append": True, "message": message}
        reply = self._write("tensor/import", name=self._own(), **args)
        warn_of(reply)
        first = reply.get("first_row", 0)
        return range(first, first + reply.get("added", 0))

    def _derive(self, route: str, name: str, **args: Any) -> dict[str, Any]:
        args["from"] = {"name": self.name, "key": self._key}
        reply = self._write(route, name=name, **args)
        warn_of(reply, 4)
        return dict(reply)

    def transpose(
        self, name: str, dim0: int = -2, dim1: int = -1, *, overwrite: bool = False
    ) -> Tensor:
        """Store it under a name with two dimensions swapped."""
        self._derive("tensor/transpose", name, dims=[dim0, dim1], overwrite=overwrite)
        return Tensor(self, name)

    def dedup(
        self,
        name: str,
        *,
        numbering: str = "collision",
        codebook_size: int | None = None,
        overwrite: bool = False,
    ) -> tuple[Tensor, dict[str, Any]]:
        """Store its rows of codes with a column that makes them unique. Also give statistics."""
        args = {"numbering": numbering, "codebook_size": codebook_size, "overwrite": overwrite}
        return Tensor(self, name), self._derive("tensor/dedup", name, **args)

    def lookup(self, prefix: Any, *, limit: int | None = None) -> dict[str, Any]:
        """Find the IDs that start so, after `dedup`: `total`, `rows`, `ids` and any `keys`.

        A batch of whole IDs, such as [batch, beams, L], gives `rows` of the shape [batch, beams],
        with -1 for an ID that no row has. Any `keys` are nested lists, with None for those. They
        are integers if the tensor's keys are, whereas those of one prefix are always text.
        """
        codes = integers(prefix, "the prefix")
        if codes.ndim < 2:
            args = {"prefix": codes.reshape(-1), "limit": limit}
            return dict(self._read("tensor/lookup", name=self.name, key=self._key, **args))
        if limit is not None:
            raise InvalidError("limit= goes with one prefix, not with a batch of IDs")
        batch = input_of_integers("the IDs", codes)
        reply = dict(self._read("tensor/lookup-ids", name=self.name, key=self._key, ids=batch))
        if reply.pop("integer_keys", False):
            reply["keys"] = [int(key or 0) for key in reply["keys"]]
        if "keys" in reply:
            keys = np.array(reply["keys"], object).reshape(codes.shape[:-1])
            keys[numbers(reply["rows"], "the rows") < 0] = None
            reply["keys"] = keys.tolist()
        return reply

    def next_codes(self, prefixes: Any) -> Ragged:
        """Return the codes that can follow each prefix of an ID, in rising order, after `dedup`.

        The prefixes are integers of the shape [..., D], where D may be 0, or lists of different
        lengths. The result has a row for each in turn, and is `values` and `offsets`.
        """
        args, _ = _prefixes_of(prefixes)
        reply = self._read("tensor/next-codes", name=self.name, key=self._key, **args)
        return Ragged(reply["values"], reply["offsets"])

    def next_code_mask(self, prefixes: Any, codebook_size: int) -> Array:
        """Return `next_codes` as bools of the shape [..., codebook_size], for masking logits."""
        args, shape = _prefixes_of(prefixes)
        size = operator.index(codebook_size)
        if size < 1:
            raise InvalidError(f"codebook_size is {size}; it must be positive")
        args |= {"name": self.name, "key": self._key, "codebook_size": size}
        return self._read("tensor/next-codes", **args)["mask"].reshape((*shape, size))

    def export(self, path: File, *, format: str | None = None, dtype: object = None) -> None:
        """Write it in the format that the file's name implies."""
        name = None if dtype is None else dtype_name(dtype)
        self._export("tensor/export", path, format, name=self.name, key=self._key, dtype=name)


class Group(Object, Mapping[str, Tensor]):
    """Tensors by name, such as a `state_dict`, which are stored and replaced as one."""

    def describe(self) -> dict[str, Any]:
        """Return its `tensors`, `bytes` and `metadata`, and its `number` if it was published."""
        reply = self._ask("tensor/show", name=self.name)
        if "tensors" not in reply:
            raise InvalidError(f"{self.name!r} is a tensor, not a group")
        return {"metadata": {}, **reply}

    def _sizes(self) -> str:
        return f" with {_notebook.count(len(self), 'tensor')}"

    def _repr_html_(self) -> str:
        return _notebook.group_view(self)

    def __iter__(self) -> Iterator[str]:
        return (member["name"] for member in self.describe()["tensors"])

    def __len__(self) -> int:
        return len(self.describe()["tensors"])

    def __getitem__(self, key: str) -> Tensor:
        tensor = Tensor(self, self.name, key)
        tensor.describe()
        return tensor

    def read(self) -> dict[str, Array]:
        """Return all of it, in order and from one version."""
        self._stream("tensor/export", sink := TensorSink(), name=self.name, format="safetensors")
        return sink.arrays(self._convert)

    def export(self, path: File, *, format: str | None = None, dtype: object = None) -> None:
        """Write it as `.npz`, safetensors or `.pt`. A float dtype leaves the integers alone."""
        name = None if dtype is None else dtype_name(dtype)
        self._export("tensor/export", path, format, name=self.name, dtype=name)
