"""NumPy arrays and torch tensors as they are sent, and as they come back."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias
from uuid import UUID

import numpy as np
import numpy.typing as npt

from ._errors import InvalidError

NDArray: TypeAlias = npt.NDArray[Any]
# A result: a NumPy array, or a torch tensor if it is read through `as_torch()`.
Array: TypeAlias = Any


class DType(NamedTuple):
    number: int  # in the protocol
    name: str
    safetensors: str
    carrier: np.dtype[Any]  # NumPy lacks bfloat16, whose bits go as int16


_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
_SHORT = "BOOL I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64"
DTYPES = {
    name: DType(i, name, short, np.dtype("int16" if name == "bfloat16" else name))
    for i, (name, short) in enumerate(zip(_NAMES.split(), _SHORT.split(), strict=True), 1)
}
BFLOAT16 = DTYPES["bfloat16"]
_INT64 = DTYPES["int64"].carrier
BY_NUMBER = {dtype.number: dtype for dtype in DTYPES.values()}
_BY_NUMPY = {dtype.carrier: dtype for dtype in DTYPES.values() if dtype is not BFLOAT16}

# Makes a result of an array that holds a dtype's bits.
Convert: TypeAlias = Callable[[NDArray, DType], Any]


def to_numpy(bits: NDArray, dtype: DType) -> NDArray:
    """Widen bfloat16 to float32, which is exact."""
    if dtype is BFLOAT16:
        return np.asarray(bits.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return bits


def to_torch(bits: NDArray, dtype: DType) -> Any:
    import torch

    tensor = torch.from_numpy(bits)
    return tensor.view(torch.bfloat16) if dtype is BFLOAT16 else tensor


def to_list(bits: NDArray, dtype: DType) -> Any:
    return to_numpy(bits, dtype).tolist()


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def dtype_name(dtype: object) -> str:
    """Spell a NumPy, torch or Python type, or a name, as the service does."""
    name = str(dtype).removeprefix("torch.")
    if name not in DTYPES and dtype is not None:
        try:
            name = np.dtype(dtype).name  # type: ignore[call-overload]
        except TypeError:
            name = repr(dtype)
    if name not in DTYPES:
        raise InvalidError(f"the dtype {name} is not one of {', '.join(DTYPES)}")
    return name


class Given:
    """An array that a caller has given, in any layout. It is not copied."""

    __slots__ = ("bits", "dtype")

    def __init__(self, bits: NDArray, dtype: DType) -> None:
        self.bits, self.dtype = bits, dtype

    def whole(self) -> bytes | memoryview:
        if self.bits.nbytes < 1 << 16 and self.bits.dtype is self.dtype.carrier:
            return self.bits.tobytes()  # which is quicker
        return raw(self.bits, self.dtype.carrier)

    def chunks(self) -> Iterator[memoryview]:
        return chunks(self.bits, self.dtype.carrier)


def raw(array: NDArray, dtype: np.dtype[Any]) -> memoryview:
    """Return the bytes in row-major order, copied only if they are not so already."""
    return np.ascontiguousarray(array, dtype).ravel().view(np.uint8).data


def chunks(array: NDArray, dtype: np.dtype[Any], size: int = 4 << 20) -> Iterator[memoryview]:
    """Yield `raw` in parts, so that a large view or memory map is never copied whole."""
    if array.nbytes <= size:
        yield raw(array, dtype)
    elif rows := size // (array.nbytes // len(array)):
        for start in range(0, len(array), rows):
            yield raw(array[start : start + rows], dtype)
    else:
        for row in array:
            yield from chunks(row, dtype, size)


def given(value: Any, what: str) -> Given:
    """Take an array, a tensor on any device, nested lists or a number."""
    if type(value) is np.ndarray and (dtype := _BY_NUMPY.get(value.dtype)):
        return Given(value, dtype)
    if isinstance(value, Given):
        return value
    try:
        if not is_torch(value):
            bits = np.asarray(value)
            if bits.dtype.hasobject and any(item is None for item in bits.flat):
                raise InvalidError("None is not a number")
            dtype = DTYPES[dtype_name(bits.dtype)]
            return Given(bits.view(np.int16) if dtype is BFLOAT16 else bits, dtype)
        torch, dtype = sys.modules["torch"], DTYPES[dtype_name(value.dtype)]
        if value.is_nested:
            raise InvalidError("it is nested; pad it first")
        if value.layout != torch.strided:
            raise InvalidError("it is sparse; call to_dense() first")
        tensor = value.detach().cpu().resolve_neg().as_subclass(torch.Tensor)
        return Given((tensor.view(torch.int16) if dtype is BFLOAT16 else tensor).numpy(), dtype)
    except (ValueError, TypeError, RuntimeError) as cause:
        raise InvalidError(f"{what}: {cause}") from None


def numbers(value: Any, what: str) -> NDArray:
    """Return what `given` takes as a NumPy array."""
    if type(value) is np.ndarray and value.dtype in _BY_NUMPY:
        return value
    array = given(value, what)
    return to_numpy(array.bits, array.dtype)


def integers(value: Any, what: str) -> NDArray:
    """Return int64 of any shape. An empty list passes, though NumPy makes floats of it."""
    array = numbers(value, what)
    if array.dtype is _INT64:
        return array
    if array.size and array.dtype.kind not in "iu":
        raise InvalidError(f"{what} must be integers, not {array.dtype}")
    if array.size and array.dtype.name == "uint64" and array.max() >= 1 << 63:
        raise InvalidError(f"{what}: {array.max()} is out of range")
    return array.astype(np.int64, copy=False)


def vector(value: Any, what: str) -> NDArray:
    """Return a list of integers, or one, as int64 in one dimension."""
    if type(value) is np.ndarray and value.dtype is _INT64 and value.ndim == 1:
        return value
    array = integers(value, what)
    if array.ndim > 1:
        raise InvalidError(f"{what} must have one dimension, not the shape {list(array.shape)}")
    return array.reshape(-1)


_SPELLED = str, UUID, bytes


def has_text(value: Any) -> bool:
    """Report whether ids are spelled out, rather than numbers."""
    if isinstance(value, list | tuple):
        return any(isinstance(item, _SPELLED) for item in value)
    kind = getattr(getattr(value, "dtype", None), "kind", 0)
    return isinstance(value, _SPELLED) or kind in ("U", "O")


def ids(value: Any, what: str) -> NDArray | list[str]:
    """Return keys in a form that the service takes as text. A UUID may be its 16 bytes."""
    if not has_text(value):
        return vector(value, what)
    keys: list[Any] = [value] if isinstance(value, _SPELLED) else list(value)
    for i, key in enumerate(keys):
        if isinstance(key, bytes) and len(key) == 16:
            keys[i] = UUID(bytes=key)
        elif not isinstance(key, str | int | np.integer | UUID):
            raise InvalidError(f"{what}: item {i} is {key!r}, not text or an integer, nor a UUID")
    return [str(key) for key in keys]
