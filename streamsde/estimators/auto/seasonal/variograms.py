"""How much a stream changes over each lag, before and after its daily or weekly shape is taken out."""

import math

import numpy as np

from streamsde.arrays import Cube, Matrix
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto.seasonal.clock_grid import DAY, DAYS, ClockGrid
from streamsde.estimators.auto.seasonal.days import DAY_WEIGHTS, RECENT, SAME_KIND, SAME_WEEKDAY

LAGS = (1, 2, 4, 12, 24, 48, 96, 192)  # cells
ITSELF = len(LAGS)  # the row for a residual itself, rather than for its change

# The series: the stream, and its residuals from three averages of earlier days.
PLAIN, DAILY = 0, 1
_PROFILES = (RECENT, SAME_KIND, SAME_WEEKDAY)
SERIES = 1 + len(_PROFILES)

# Running means of a change: its size, lately and in the long run; the square of a rise, of a fall; the size's root.
LATELY, LONG_RUN_SIZE, RISE, FALL, ROOT = range(5)
MEASURES = 5

IN_CELL, IN_SAMPLE = 24, 25  # the rows of `scatter` after those of the hours

_SHORT_MEMORY, _LONG_MEMORY = DAY, 10 * DAY
_HOUR_MEMORY = 30  # cells at one hour of the day, which is about a week
_FEWEST = DAY / 8  # cells that a measure must rest on
_KEPT = LAGS[-1] + 1


@kernel
def profile(grid: ClockGrid, position: float, weighting: int) -> float:
    """The weighted mean of the values at the same time on earlier days; NaN if there are none."""
    weights, total, mass = DAY_WEIGHTS[grid.weekday(position), weighting], 0.0, 0.0
    for day in range(DAYS):
        value = grid.at(grid.days_before(position, day + 1))
        if not math.isnan(value):
            total, mass = total + weights[day] * value, mass + weights[day]
    return total / mass


@kernel
def hour(position: float) -> int:
    """Of the day, counted from the grid's origin."""
    return int(position * 24 / DAY) % 24


class Variograms(Struct):
    """Each is the error of a simple forecast: that the residual stays as it is for a lag, or that it vanishes."""

    residuals: Matrix  # a ring for each series
    means: Cube  # by series, lag and measure
    counts: Matrix  # by series and lag
    scatter: Matrix  # a count, and the variance that averaging hides: in a cell at each hour, in any cell, in a sample

    def __init__(self) -> None:
        self.residuals = np.full((SERIES, _KEPT), math.nan)
        self.means, self.counts = np.zeros((SERIES, ITSELF + 1, MEASURES)), np.zeros((SERIES, ITSELF + 1))
        self.scatter = np.zeros((IN_SAMPLE + 1, 2))

    @kernel
    def add(self, grid: ClockGrid, cell: int, learning: bool) -> None:
        """Take in each cell in turn, once it is complete."""
        position = float(cell)
        for series in range(SERIES):
            ring = self.residuals[series]
            residual = grid.at(position) - (profile(grid, position, _PROFILES[series - 1]) if series else 0.0)
            ring[cell % _KEPT] = residual
            for row in range(ITSELF + (series != PLAIN)):
                change = residual - ring[(cell - LAGS[row]) % _KEPT] if row < ITSELF else residual
                if learning and not math.isnan(change):
                    self.counts[series, row] += 1
                    count, means, size = self.counts[series, row], self.means[series, row], abs(change)
                    means[LATELY] += (size - means[LATELY]) / min(count, _SHORT_MEMORY)
                    rate = 1 / min(count, _LONG_MEMORY)
                    means[LONG_RUN_SIZE] += rate * (size - means[LONG_RUN_SIZE])
                    means[RISE] += rate * (max(change, 0.0) ** 2 - means[RISE])
                    means[FALL] += rate * (min(change, 0.0) ** 2 - means[FALL])
                    means[ROOT] += rate * (math.sqrt(size) - means[ROOT])

    @kernel
    def add_scatter(self, row: int, variance: float) -> None:
        scatter = self.scatter[row]
        scatter[0] = min(scatter[0] + 1, _HOUR_MEMORY if row < IN_CELL else _SHORT_MEMORY)
        scatter[1] += (variance - scatter[1]) / scatter[0]

    @kernel
    def size(self, series: int, lag: float, measure: int) -> float:
        """A measure in the stream's units, interpolated between the lags. An infinite lag is the residual itself."""
        if lag == math.inf:
            return self._entry(series, ITSELF, measure)
        row = 0
        while row < ITSELF - 2 and lag > LAGS[row + 1]:
            row += 1
        share = min(max((lag - LAGS[row]) / (LAGS[row + 1] - LAGS[row]), 0.0), 1.0)
        return (1 - share) * self._entry(series, row, measure) + share * self._entry(series, row + 1, measure)

    @kernel
    def _entry(self, series: int, row: int, measure: int) -> float:
        """Until it has been measured for some hours, a shorter lag stands in for it, or else the stream itself."""
        if self.counts[series, 0] < _FEWEST:
            series = PLAIN
        while row > 0 and self.counts[series, row] < _FEWEST:
            row -= 1
        mean = float(self.means[series, row, measure])
        return math.sqrt(mean) if measure in (RISE, FALL) else mean**2 if measure == ROOT else mean
