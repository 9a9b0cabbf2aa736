"""Timestamps as the seven parts that PyTorch Frame encodes."""

from __future__ import annotations

from functools import cache

import numpy as np

from .._arrays import NDArray

NULL = np.iinfo(np.int64).min

_DAY = 86_400
# Each table's rows have eight small numbers, so that one is copied in a single step.
_WIDTH = 8


def parts_of(microseconds: NDArray, first_years: NDArray | None = None) -> NDArray:
    """Give each its year, month, day, weekday, hour, minute and second in UTC, or -1s for a null.

    All but the year count from 0, and the week starts on Monday. `first_years` has the least year
    to give for each column.
    """
    flat = microseconds.reshape(-1)
    if not len(flat):
        return np.empty((*microseconds.shape, 7), np.int64)
    nulls = np.flatnonzero(flat == NULL) if flat.min() == NULL else None
    seconds = flat // 1_000_000
    if nulls is not None:
        seconds[nulls] = seconds.max()
    days = seconds // _DAY
    seconds -= days * _DAY
    first, last = days.min(), days.max()
    if last - first < len(days):  # the calendar is slow, so it is asked once for each day
        parts = _dates(np.arange(first, last + 1)).take(days - first, axis=0)
    else:
        parts = _dates(days)
    parts += _times_of_day().take(seconds, axis=0)
    if first_years is not None:
        years = parts[:, 0].reshape(microseconds.shape)
        np.maximum(years, first_years.astype(years.dtype), out=years)
    if nulls is not None:
        parts[nulls] = -1
    return np.ascontiguousarray(parts[:, :7], np.int64).reshape(*microseconds.shape, 7)


def _dates(days: NDArray) -> NDArray:
    months = days.view("M8[D]").astype("M8[M]")
    years, month = np.divmod(months.view(np.int64), 12)
    parts = np.zeros((len(days), _WIDTH), np.int16 if abs(years).max() < 30_000 else np.int32)
    parts[:, 0], parts[:, 1] = years + 1970, month
    parts[:, 2] = days - months.astype("M8[D]").view(np.int64)
    parts[:, 3] = (days + 3) % 7  # 1970 began on a Thursday
    return parts


@cache
def _times_of_day() -> NDArray:
    parts, seconds = np.zeros((_DAY, _WIDTH), np.int16), np.arange(_DAY)
    parts[:, 4], parts[:, 5], parts[:, 6] = seconds // 3600, seconds // 60 % 60, seconds % 60
    return parts
