"""What keeps a perceptron sensible away from the readings that it has learned."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.core.delay import VALUE, DelayLine
from streamsde.estimators.core.linalg import dot

_MARGIN = 0.1  # of the range, by which a path may leave it at once
_PACE = 2.0  # times that of the history, at which a path may go on
_FAR_OUTSIDE, _FAR_LARGER = 0.25, 1.5  # of the range and of the largest change: what calls for a new design


class Extent(Struct):
    """The ranges that a history covered, and a linear model of it to fall back on."""

    ranges: Matrix  # low and high of each row
    largest_change: float
    steps: int = 1
    linear: Vector
    linear_variance: float = math.inf  # how far from the linear model the truth is thought to lie

    def __init__(self, rows: int, width: int) -> None:
        self.ranges, self.linear = np.zeros((rows, 2)), np.zeros(width)

    def measure(self, line: DelayLine) -> None:
        """Take the ranges from the line's targets, and from the steps before them."""
        places = np.flatnonzero(line.weights[: line.now + 1])
        seen = np.hstack([line.series[:, places], line.series[:, places - 1]])
        ranges = np.column_stack([np.fmin.reduce(seen, axis=1), np.fmax.reduce(seen, axis=1)])
        self.ranges, self.steps = np.nan_to_num(ranges), len(places) + 1
        self.largest_change = np.abs(line.series[VALUE, places] - line.series[VALUE, places - 1]).max()

    @kernel
    def tempered(self, point: Vector, output: float, variance: float) -> tuple[float, float]:
        """An output whose weights leave it this variance, drawn to the linear model's; and the share of it kept."""
        trust = 1 / (1 + variance / self.linear_variance)
        return trust * output + (1 - trust) * dot(self.linear, point), trust

    @kernel
    def confined(self, start: float, step: int, last: float, value: float) -> float:
        """A path may leave the range, but not much faster than the history crossed it."""
        low, high = self.ranges[VALUE, 0], self.ranges[VALUE, 1]
        margin, leap = (high - low) * (_MARGIN + _PACE * step / self.steps), _PACE * self.largest_change
        value = min(max(value, last - leap), last + leap)
        return min(max(value, min(low, start) - margin), max(high, start) + margin)

    @kernel
    def is_exceeded(self, line: DelayLine) -> bool:
        """Whether the newest value, its change or an input is well outside what the history covered."""
        for row in range(len(self.ranges)):
            low, high = self.ranges[row, 0], self.ranges[row, 1]
            if max(low - line.latest[row], line.latest[row] - high) > _FAR_OUTSIDE * (high - low):
                return True
        before = line.series[VALUE, line.now - min(line.ages[line.now], 1)]
        return bool(abs(line.latest[VALUE] - before) > _FAR_LARGER * self.largest_change)
