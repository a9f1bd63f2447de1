"""The rate of a signal that moves by less than its sensor's last digit from one reading to the next."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.core.resolution import Resolution


class Staircase(Struct):
    """Such readings form a staircase. A step says when the signal crossed between two digits, and not how fast."""

    resolution: Resolution
    repeats: float  # the recent share of readings that equalled the last
    levels: Vector  # the latest distinct values, newest first
    times: Vector  # at which each was last read

    def __init__(self) -> None:
        self.resolution = Resolution()
        self.levels, self.times = np.full(tuning.STAIRCASE_LEVELS, math.nan), np.zeros(tuning.STAIRCASE_LEVELS)

    @kernel
    def add(self, time: float, value: float, learning: bool) -> None:
        levels, times, place = self.levels, self.times, 0
        if learning:
            self.resolution.add(value - levels[0])
        self.repeats += tuning.STAIRCASE_RATE * ((value == levels[0]) - self.repeats)
        while place < len(levels) - 1 and levels[place] != value:
            place += 1
        for i in range(place, 0, -1):
            levels[i], times[i] = levels[i - 1], times[i - 1]
        levels[0], times[0] = value, time

    @kernel
    def applies(self) -> bool:
        """Whether the readings mostly repeat, and last moved by a single digit."""
        return (
            self.repeats > tuning.STAIRCASE_REPEATS
            and abs(self.levels[0] - self.levels[1]) < 1.5 * self.resolution.step
        )

    @kernel
    def rate(self) -> float:
        """The slope from the oldest crossing known to the latest, and no more than a digit since the latest."""
        levels, times, digit, oldest = self.levels, self.times, self.resolution.step, len(self.levels) - 1
        while math.isnan(levels[oldest]):
            oldest -= 1
        if oldest < 2 or not times[1] > times[oldest]:
            return 0.0
        rise = (levels[0] + levels[1]) / 2 - levels[oldest]
        speed = min(max(abs(rise) - digit / 2, 0.0), (oldest - 1) * digit) / (times[1] - times[oldest])
        return math.copysign(min(speed, digit / (times[0] - times[1])), rise)

    @kernel
    def least_sd(self) -> float:
        """Readings that repeat may still move by a digit, so their band never closes."""
        digit = self.resolution.step
        return tuning.LEAST_DIGIT_SD * self.repeats * digit if digit < math.inf else 0.0

    def restart(self) -> None:
        self.levels[:], self.repeats = math.nan, 0.0
