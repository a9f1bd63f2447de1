"""A record of any length in a bounded number of rows, which keep its shape, its extremes and its gaps."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamsde.arrays import Matrix, Vector
from streamsde.engine.messages import Forecast, Prediction
from streamsde.store.history.catalog import Description
from streamsde.store.history.gaps import CONTEXT, find_gaps

# A row is one reading, with what was expected of it and its forecast at the longest horizon. It also stands for the
# readings that were dropped just before it: the first four columns take those in. A column for each input follows.
COLUMNS = (
    *("count", "min", "max", "outliers", "time", "value", "expected", "lo", "hi"),
    *("horizon", "far", "far_lo", "far_hi"),
)
COUNT, MIN, MAX, OUTLIERS, TIME, VALUE = range(6)

BUFFER_ROWS = 50_000  # gathered before they are thinned
_NO_FORECAST = Forecast(*[math.nan] * 6)


class Outline:
    def __init__(self, most: int, inputs: int) -> None:
        self._most = most
        self._fresh: list[tuple[float, ...]] = []
        self._rows = np.empty((0, len(COLUMNS) + inputs))
        self._gaps = np.empty((0, 2))
        self._last_times = np.empty(0)

    def add(self, p: Prediction, inputs: Sequence[float]) -> None:
        far = p.forecast[-1] if p.forecast else _NO_FORECAST
        reading = 1, p.value, p.value, p.outlier, p.time, p.value, p.expected, p.expected_lo, p.expected_hi
        self._fresh.append((*reading, far.horizon, far.mean, far.lo, far.hi, *inputs))
        if len(self._fresh) == BUFFER_ROWS:
            self._take_in()

    def finished(self) -> tuple[Matrix, Matrix]:
        """The rows in order of time, and the start and end of each gap."""
        self._take_in()
        return self._rows[np.argsort(self._rows[:, TIME], kind="stable")], np.unique(self._gaps, axis=0)

    def _take_in(self) -> None:
        if not self._fresh:
            return
        fresh, self._fresh = np.array(self._fresh), []
        times = np.r_[self._last_times, fresh[:, TIME]]
        gaps = np.unique(np.r_[self._gaps, _gaps_in(times)], axis=0)
        self._gaps = gaps[np.argsort(gaps[:, 0] - gaps[:, 1])[: self._most // 8]]  # the longest
        self._last_times, rows = times[-CONTEXT:], np.r_[self._rows, fresh]
        while len(rows) > self._most:
            rows = _thinned(rows, np.isin(rows[:, TIME], self._gaps), len(rows) - self._most)
        self._rows = rows


def _gaps_in(times: Vector) -> Matrix:
    """No network delays a file's readings, so the gaps of a fast record may be shorter than those of a live one."""
    steps = np.diff(times)
    unit = 2.0 ** np.floor(np.log2(min(1.0, np.median(steps[steps > 0])))) if (steps > 0).any() else 1.0
    return np.asarray(unit * find_gaps(times / unit, np.ones(len(times)), 0, Description()))


def _thinned(rows: Matrix, pinned: NDArray[np.bool_], excess: int) -> Matrix:
    """Merge some rows into their next: those for which that adds least to the area that the readings might lie in."""
    inputs = np.nan_to_num(rows[:, len(COLUMNS) :])
    lowest, highest = (np.c_[rows[:, column], inputs] for column in (MIN, MAX))
    last = np.c_[rows[:, VALUE], inputs]
    lowest[1:], highest[1:] = np.minimum(lowest[1:], last[:-1]), np.maximum(highest[1:], last[:-1])
    scale = np.maximum(highest.max(axis=0) - lowest.min(axis=0), 1e-300)

    def area(count: Vector, low: Matrix, high: Matrix) -> Vector:
        return np.asarray(count * ((high - low) / scale).sum(axis=1))

    count, apart = rows[:, COUNT], area(rows[:, COUNT], lowest, highest)
    merged = area(count[:-1] + count[1:], np.minimum(lowest[:-1], lowest[1:]), np.maximum(highest[:-1], highest[1:]))
    cost = np.where(pinned[:-1], math.inf, merged - apart[:-1] - apart[1:])
    cost[0] = math.inf

    cheap = np.sort(np.argsort(cost, kind="stable")[: min(excess, len(rows) // 4)])
    runs = np.cumsum(np.r_[0, np.diff(cheap) > 1])
    dropped = cheap[(cheap - cheap[np.searchsorted(runs, runs)]) % 2 == 0]  # no two neighbours at once
    for column, combine in ((COUNT, np.add), (MIN, np.minimum), (MAX, np.maximum), (OUTLIERS, np.add)):
        rows[dropped + 1, column] = combine(rows[dropped, column], rows[dropped + 1, column])
    return np.delete(rows, dropped, axis=0)
