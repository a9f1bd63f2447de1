"""Rows of readings, summaries or forecasts, held as named columns of equal length. The first column is `time`."""

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamsde.arrays import Vector

Rows: TypeAlias = dict[str, Vector]

READINGS = ("time", "value", "mark")
SUMMARIES = ("time", "min", "mean", "max", "count", "outliers", "unusable")
FORECASTS = ("time", "horizon", "mean", "lo", "hi")
INPUT = "input:"  # before an input's name, it names that input's column


class Mark(IntEnum):
    """What is special about a reading. Summaries take in outliers, which may be true peaks, and no later mark."""

    NONE = 0
    OUTLIER = 1
    MISSING = 2
    OUT_OF_RANGE = 3
    ERROR_CODE = 4  # an outlier with a value that probes send when they fail, such as −127
    PAUSED = 5
    LATE = 6  # it came with no time, after a wait of unknown length
    BAD_TIME = 7


def no_rows(names: Iterable[str]) -> Rows:
    return {name: np.empty(0) for name in names}


def length(rows: Rows) -> int:
    return len(rows["time"])


def select(rows: Rows, which: slice | NDArray[Any]) -> Rows:
    return {name: column[which] for name, column in rows.items()}


def between(rows: Rows, since: float, until: float) -> Rows:
    """Those of the sorted rows with `since <= time < until`."""
    return select(rows, slice(*np.searchsorted(rows["time"], (since, until))))


def usable(readings: Rows) -> Rows:
    return select(readings, readings["mark"] <= Mark.OUTLIER)


def dated(readings: Rows) -> Vector:
    """The times that can be true."""
    return np.asarray(readings["time"][readings["mark"] != Mark.BAD_TIME])


def without_corrected(readings: Rows) -> Rows:
    """A reading that seemed to be from the future comes again as usable, once the host's clock has been put right."""
    if not (doubted := readings["mark"] == Mark.BAD_TIME).any():
        return readings
    pairs = np.column_stack([readings["time"], readings["value"]]).view(complex).ravel()
    return select(readings, ~(doubted & np.isin(pairs, pairs[~doubted])))


def joined(*parts: Rows) -> Rows:
    """All the rows in order of time, and otherwise in the order given. A column that a part lacks is NaN there."""
    names = dict.fromkeys(name for part in parts for name in part)
    rows = {
        name: np.concatenate([part[name] if name in part else np.full(length(part), math.nan) for part in parts])
        for name in names
    }
    time = rows["time"]
    return select(rows, np.argsort(time, kind="stable")) if (time[1:] < time[:-1]).any() else rows


def input_names(rows: Rows) -> list[str]:
    return [name.removeprefix(INPUT) for name in rows if name.startswith(INPUT)]


def changes(column: Vector) -> NDArray[np.bool_]:
    """True at the first row, and at each that differs from the one before."""
    changed = np.ones(len(column), bool)
    changed[1:] = column[1:] != column[:-1]
    return changed
