"""The last month of a stream, as means over quarters of an hour."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.core.cadence import Cadence
from streamsde.estimators.core.moments import updated_moments

CELL = 900.0  # seconds
DAY = 96  # cells
WEEK = 7 * DAY
DAYS = 28  # that a forecast looks back on
LONGEST_LEAD = 2 * WEEK  # that the network was trained for
SIZE = (DAYS + 2) * DAY  # the earliest of those days is read with the day before it

_SHORT_GAP = 8  # cells, which are always interpolated
_MISSED = 3.5  # intervals, which are too
_THURSDAY = 3  # the weekday of 1 January 1970, from Monday


class ClockGrid(Struct):
    """A ring of cells. A position counts cells from `origin`, and a cell holds the samples nearest to its position.

    The origin is the first sample's time, so that regular samples lie on whole positions. NaN marks a long gap.
    """

    cells: Vector
    origin: float = math.nan  # seconds
    newest: int = -1  # the cell of the latest sample
    filling: int  # the samples in that cell
    variance: float  # of the readings in that cell
    now: float  # the latest sample's position
    latest: float  # and its value
    run_start: float  # the position of the first sample after the last long gap
    cadence: Cadence  # of the samples, in cells
    utc_offset: float  # seconds by which the local clock is ahead
    clock_change: float = -math.inf  # the position of a change to or from daylight saving
    shift: float  # cells by which that change brings the stream's days forward

    def __init__(self) -> None:
        self.cells, self.cadence = np.full(SIZE, math.nan), Cadence()

    @kernel
    def add(self, time: float, value: float, variance: float, held: float) -> None:
        """Add a sample: the mean and variance of some readings. The signal had reached it `held` seconds before."""
        position = self._place(time)
        cell, gap = math.floor(position + 0.5), position - self.now
        continues = self.newest >= 0 and (gap <= _SHORT_GAP or gap <= _MISSED * self.cadence.interval)
        if self.newest >= 0:
            self.cadence.add(gap)
        if not continues:
            self.run_start = position
        for skipped in range(self.newest + 1, cell):
            between = self.latest + (value - self.latest) * min((skipped - self.now) / max(gap - held / CELL, 0.5), 1.0)
            self.cells[skipped % SIZE] = between if continues else math.nan
        self.filling = self.filling + 1 if cell == self.newest else 1
        mean = self.cells[cell % SIZE] if self.filling > 1 else value
        self.cells[cell % SIZE], self.variance = updated_moments(mean, self.variance, value, 1 / self.filling)
        self.variance += variance / self.filling
        self.newest, self.now, self.latest = cell, position, value

    @kernel
    def _place(self, time: float) -> float:
        """A sample's position. Whole weeks are cut from a long gap, and added to a time that has gone back."""
        if self.newest < 0:
            self.origin = time
        weeks = np.floor((self.position(time) - self.now) / WEEK)
        self.origin += (weeks - 1 if weeks > 0 else weeks) * WEEK * CELL
        return min(max(self.position(time), self.now), self.now + 2 * WEEK)  # whatever the rounding of a huge time

    @kernel
    def position(self, time: float) -> float:
        return (time - self.origin) / CELL

    @kernel
    def at(self, position: float) -> float:
        """The value at a position, interpolated. The newest cell's value holds beyond it."""
        position = min(position, self.newest)
        if position < max(self.newest + 1 - SIZE, 0):
            return math.nan
        cell = int(position)
        before, share = float(self.cells[cell % SIZE]), position - cell
        return before + share * (float(self.cells[(cell + 1) % SIZE]) - before) if share > 0 else before

    @kernel
    def extremes(self) -> tuple[float, float]:
        """The lowest and highest cell until half a day ago."""
        lowest, highest = math.inf, -math.inf
        for cell in range(max(self.newest + 1 - SIZE, 0), self.newest - DAY // 2):
            value = self.cells[cell % SIZE]
            lowest, highest = value if value < lowest else lowest, value if value > highest else highest
        return lowest, highest

    @kernel
    def days_before(self, position: float, days: int) -> float:
        """The position at the same time of an earlier day."""
        earlier = position - days * DAY
        return earlier + self.shift if earlier < self.clock_change <= position else earlier

    @kernel
    def weekday(self, position: float) -> int:
        """By the local clock; Monday is 0."""
        seconds = self.origin + position * CELL + self.utc_offset
        return int((seconds // (DAY * CELL) + _THURSDAY) % 7)
