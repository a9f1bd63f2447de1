"""Gaps in a record: silences that are long for that sensor at that time."""

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.store.history.catalog import Description

_INTERVALS = 3.5  # so three readings in a row must be missing
_SHORTEST = 10.0  # seconds; a network delays messages by less
_SHORTEST_ON_CHANGE = 86_400.0  # for a sensor that is silent whenever its value holds
_WINDOW = 32  # steps
_RANK = 4  # the interval is the fourth longest step of a window, which suits bursts and passes over a few gaps
CONTEXT = 2 * _WINDOW  # readings on either side that bear on whether a step is a gap


def find_gaps(times: Vector, counts: Vector, width: float, description: Description) -> Matrix:
    """The start and end of each gap between sorted rows, each of which holds `counts` readings in `width` seconds."""
    steps = np.diff(times)
    moved = np.flatnonzero(steps > 0)
    if not len(moved):
        return np.empty((0, 2))
    longest = description.stale_after or np.maximum(
        _INTERVALS * _usual(steps[moved] / counts[moved]), _SHORTEST_ON_CHANGE if description.on_change else _SHORTEST
    )
    before = moved[steps[moved] - width > longest]
    return np.column_stack([times[before] + width, times[before + 1]])


def _usual(intervals: Vector) -> Vector:
    """At each step, the longest usual interval of its window and the next on either side. So a rate may change."""
    count = len(intervals)
    if count < _WINDOW:
        return np.full(count, np.sort(intervals)[max((count - 1) // 2, count - _RANK)])
    starts = np.minimum(np.arange(0, count, _WINDOW), count - _WINDOW)
    windows = np.pad(np.partition(intervals[starts[:, None] + np.arange(_WINDOW)], -_RANK)[:, -_RANK], 1)
    return np.repeat(np.max([windows[:-2], windows[1:-1], windows[2:]], axis=0), _WINDOW)[:count]
