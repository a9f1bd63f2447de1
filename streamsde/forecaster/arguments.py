"""What callers hand to `Forecaster`, from plain Python, NumPy or pandas, as the engine's numbers."""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any

import msgspec
import numpy as np

from streamsde.arrays import Vector
from streamsde.errors import UsageError


def listed(items: Any) -> list[Any]:
    """One name or duration stands for a list of one."""
    if items is None:
        return []
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def named(inputs: Mapping[str, Any] | None) -> Iterable[tuple[str, Any]]:
    try:
        return () if inputs is None else inputs.items()
    except AttributeError:
        raise UsageError('give the inputs by name, as in inputs={"pump": 2.5}') from None


def indexed(times: Any, values: Any, optional: bool = False) -> tuple[Any, Any]:
    """A pandas Series or DataFrame that is given alone stands for its index and itself."""
    if values is None and hasattr(times, "iloc") and (times.ndim == 2 or not optional):
        return times.index, times
    if values is None and not optional:
        raise UsageError("give times and values, or a pandas Series that is indexed by time")
    return times, values


def plain(setting: Any) -> Any:
    """A setting as a config would hold it."""
    if isinstance(setting, timedelta):
        return setting.total_seconds()
    if isinstance(setting, np.generic):
        return setting.item()
    if isinstance(setting, dict):
        return {key: plain(each) for key, each in setting.items()}
    if isinstance(setting, list):
        return list(map(plain, setting))
    return msgspec.to_builtins(setting, enc_hook=lambda value: np.asarray(value).tolist())


def as_number(value: Any) -> float:
    """NaN for None and for pandas's NA."""
    try:
        return float(value)
    except (TypeError, ValueError):
        if value is None or type(value).__name__ == "NAType":
            return math.nan
        raise UsageError(f"{value!r:.60} is not a number") from None


def as_column(what: str, values: Any, length: int) -> Vector:
    """A masked value is missing."""
    try:
        column = np.asarray(values, float)
    except (TypeError, ValueError):
        column = np.vectorize(as_number, [float])(np.asarray(values, object))
    if column.shape not in ((), (length,)):
        raise UsageError(f"there are {length} times, but {what} has the shape {column.shape}")
    return np.broadcast_to(np.where(values.mask, math.nan, column) if np.ma.isMaskedArray(values) else column, length)


def as_seconds(times: Any) -> Vector:
    """Seconds from numbers, durations, dates or ISO texts. A date without a zone is taken as UTC."""
    if getattr(getattr(times, "dtype", None), "tz", None):  # a pandas column, which then gives UTC
        times = times.to_numpy(f"datetime64[{times.dtype.unit}]")
    stamps = np.asarray(times)
    if stamps.ndim != 1:
        raise UsageError("times must be a flat sequence")
    if stamps.dtype.kind in "OU":
        return np.array([_seconds(stamp) for stamp in stamps.tolist()], float)
    if stamps.dtype.kind in "mM":
        stamps = (stamps - np.zeros((), stamps.dtype)) / np.timedelta64(1, "s")
    return stamps.astype(float)


def _seconds(stamp: Any) -> float:
    if type(stamp).__name__ == "NaTType":
        return math.nan
    if isinstance(stamp, timedelta):
        return stamp.total_seconds()
    if not isinstance(stamp, date | str):
        return as_number(stamp)
    try:
        when = stamp if isinstance(stamp, datetime) else datetime.fromisoformat(str(stamp))
    except ValueError:
        raise UsageError(f"{stamp!r:.60} is not a time; give seconds, a datetime or ISO text") from None
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()
