"""Minimum, mean and maximum over intervals. Summaries of summaries equal those of the readings."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.store.history.rows import INPUT, Mark, Rows, changes, length

SECOND, MINUTE, HOUR, DAY = WIDTHS = (1, 60, 3600, 86_400)  # of the stored summaries

_PLACES = 6
_ROUNDING_ERROR = 1e-14  # of a sum, relative to it


def singly(readings: Rows) -> Rows:
    """Each reading as a summary of itself."""
    marks = readings["mark"]
    usable = marks <= Mark.OUTLIER
    values = np.where(usable, readings["value"], math.nan)
    return {
        "time": readings["time"],
        **dict.fromkeys(("min", "mean", "max"), values),
        "count": usable.astype(float),
        "outliers": (marks == Mark.OUTLIER).astype(float),
        "unusable": (~usable).astype(float),
        **{name: column for name, column in readings.items() if name.startswith(INPUT)},
    }


def every(summaries: Rows, width: float) -> Rows:
    """Combine sorted summaries into intervals that start at multiples of `width`."""
    return combined(summaries, np.floor(summaries["time"] / width) * width)


def combined(summaries: Rows, starts: Vector) -> Rows:
    """One row for each run of summaries with the same start. An input has its mean."""
    if not length(summaries):
        return summaries
    firsts = np.flatnonzero(changes(starts))

    def mean(column: Vector) -> Vector:
        weights = np.where(np.isfinite(column), summaries["count"], 0.0)
        with np.errstate(invalid="ignore", over="ignore"):
            total = np.add.reduceat(np.where(weights > 0, column * weights, 0.0), firsts)
            return np.asarray(total / np.add.reduceat(weights, firsts))

    lowest, highest = np.fmin.reduceat(summaries["min"], firsts), np.fmax.reduceat(summaries["max"], firsts)
    return {
        "time": starts[firsts],
        "min": lowest,
        "mean": np.clip(mean(summaries["mean"]), lowest, highest),  # which rounding may have left
        "max": highest,
        **{name: np.add.reduceat(summaries[name], firsts) for name in ("count", "outliers", "unusable")},
        **{name: mean(column) for name, column in summaries.items() if name.startswith(INPUT)},
    }


def with_totals(rows: Rows) -> Rows:
    """The stored form. A total of decimal readings is decimal too, and so compresses far better than their mean."""
    if "count" not in rows:
        return rows
    total = rows["mean"] * rows["count"]
    decimal = np.round(total, _PLACES)
    total = np.where(np.abs(decimal - total) <= _ROUNDING_ERROR * np.abs(total), decimal, total)
    return {"total" if name == "mean" else name: column for name, column in (rows | {"mean": total}).items()}


def with_means(rows: Rows) -> Rows:
    if "total" not in rows:
        return rows
    mean = np.clip(rows["total"] / np.maximum(rows["count"], 1), rows["min"], rows["max"])
    return {"mean" if name == "total" else name: column for name, column in (rows | {"total": mean}).items()}
