"""What keeps a perceptron sensible away from the readings that it has learned."""

import math

import numpy as np

from streamsde.arrays import Cube, Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.core.linalg import dot
from streamsde.estimators.rbsmc.delay import DelayLine


class Domain(Struct):
    """The ranges that a history covered, and a linear model of it to fall back on."""

    ranges: Matrix  # low and high of each channel
    largest_change: float
    readings: int
    linear: Vector
    linear_variance: float = math.inf  # how far from the linear model the truth is thought to lie

    def __init__(self, windows: Cube, width: int) -> None:
        self.ranges = np.column_stack([windows[:, :, 0].min(axis=0), windows[:, :, 0].max(axis=0)])
        self.largest_change = np.abs(windows[:, 0, 0] - windows[:, 0, 1]).max()
        self.readings, self.linear = len(windows), np.zeros(width)

    @kernel
    def tempered(self, point: Vector, output: float, doubt: float) -> tuple[float, float]:
        """An output whose weights leave it the variance `doubt`, drawn to the linear model's; and the share kept."""
        trust = 1 / (1 + doubt / self.linear_variance)
        return trust * output + (1 - trust) * dot(self.linear, point), trust

    @kernel
    def confined(self, start: float, step: int, last: float, value: float) -> float:
        """A path may leave the range, but at no more than twice the pace at which the history crossed it."""
        low, high = self.ranges[0, 0], self.ranges[0, 1]
        margin, leap = (high - low) * (0.1 + 2 * step / self.readings), 2 * self.largest_change
        value = min(max(value, last - leap), last + leap)
        return min(max(value, min(low, start) - margin), max(high, start) + margin)

    @kernel
    def strays(self, line: DelayLine) -> bool:
        """Whether the newest reading, its change or an input is well outside what the history covered."""
        for c in range(len(self.ranges)):
            low, high = self.ranges[c, 0], self.ranges[c, 1]
            if max(low - line.past[c, 0], line.past[c, 0] - high) > (high - low) / 4:
                return True
        return bool(abs(line.past[0, 0] - line.past[0, 1]) > 1.5 * self.largest_change)
