"""Values that a sensor has never had before."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel

_LANDMARKS = 40
_CROWDED = 6000  # readings, after which the radius grows; else a fast stream would have more chances of a notice
_WIDEST = 3.0  # times its first size, that it grows to
_FORGOTTEN = 120 * 86_400.0  # seconds


class Landmarks(Struct):
    """Values that a quantity has had, at least `radius` times their range apart. One that is near none is new."""

    radius: float
    seen: Matrix  # rows of a value, and when the quantity was last near it
    count: int
    lowest: float  # of the landmarks, before the last value
    highest: float
    below: float  # the landmarks on either side of the last value; infinite if there is none
    above: float

    def __init__(self, radius: float) -> None:
        self.radius, self.seen = radius, np.full((_LANDMARKS, 2), -math.inf)

    @kernel
    def is_new(self, time: float, value: float) -> bool:
        """A new value becomes a landmark, in place of the one that has gone unvisited for longest."""
        lowest, highest, below, above = math.inf, -math.inf, -math.inf, math.inf
        nearest, distance, oldest = 0, math.inf, 0
        for n in range(_LANDMARKS):
            landmark, visited = self.seen[n, 0], self.seen[n, 1]
            if visited < self.seen[oldest, 1]:
                oldest = n
            if visited == -math.inf:
                break
            if time - visited < _FORGOTTEN:
                lowest, highest = min(lowest, landmark), max(highest, landmark)
                below, above = (max(below, landmark), above) if landmark < value else (below, min(above, landmark))
                if abs(landmark - value) < distance:
                    nearest, distance = n, abs(landmark - value)
        self.count += 1
        self.lowest, self.highest, self.below, self.above = lowest, highest, below, above
        radius = self.radius * min(math.sqrt(max(self.count / _CROWDED, 1.0)), _WIDEST)
        if distance <= radius * (max(highest, value) - min(lowest, value)):
            self.seen[nearest, 1] = time
            return False
        self.seen[oldest, 0], self.seen[oldest, 1] = value, time
        return True


NOTHING, VALUE, TIME_OF_DAY, ROUGHNESS = range(4)

_VALUE_RADIUS, _TIME_OF_DAY_RADIUS, _ROUGHNESS_RADIUS = 0.045, 0.3, 0.3
_WARM = 150  # readings
_WARM_DAYS = 4
_TREND, _ROUGHNESS, _LONG = 72, 24, 10_000  # readings in each running mean
_ABRUPT = 3.0  # times its usual distance from the trend, without which a new extreme is only the trend going on


class Novelty(Struct):
    """Watches the value, its difference from what is usual at that hour, and the size of its steps."""

    values: Landmarks
    differences: Landmarks
    roughnesses: Landmarks
    count: int
    began: float
    last: float
    trend: float
    off_trend: float  # the mean distance from it
    roughness: float  # the mean size of the latest steps
    usual_roughness: float
    hourly: Vector  # the mean at each hour of the day
    hourly_counts: Vector
    expected: float  # at the last reading's hour

    def __init__(self) -> None:
        self.values, self.differences = Landmarks(_VALUE_RADIUS), Landmarks(_TIME_OF_DAY_RADIUS)
        self.roughnesses, self.hourly, self.hourly_counts = Landmarks(_ROUGHNESS_RADIUS), np.zeros(24), np.zeros(24)

    @kernel
    def read(self, time: float, value: float) -> int:
        """What is new about a reading."""
        if not self.count:
            self.began, self.last, self.trend = time, value, value
        self.count += 1
        count, days, hour = self.count, (time - self.began) / 86_400, int(time // 3600 % 24)
        off_trend, self.expected = abs(value - self.trend), self.hourly[hour]
        self.trend += (value - self.trend) / min(count, _TREND)
        self.off_trend += (off_trend - self.off_trend) / min(count, _LONG)
        self.roughness += (abs(value - self.last) - self.roughness) / min(count, _ROUGHNESS)
        self.usual_roughness += (self.roughness - self.usual_roughness) / min(count, _LONG)
        self.hourly_counts[hour] += 1
        self.hourly[hour] += (value - self.expected) / max(self.hourly_counts[hour] * min(14 / (days + 1), 1.0), 1.0)
        self.last, abrupt, found = value, off_trend > _ABRUPT * self.off_trend, NOTHING
        if self.roughnesses.is_new(time, self.roughness):
            found = ROUGHNESS
        comparable = days > _WARM_DAYS / 2 and self.hourly_counts[hour] > 1
        if comparable and self.differences.is_new(time, value - self.expected) and days > _WARM_DAYS and abrupt:
            found = TIME_OF_DAY
        if self.values.is_new(time, value) and (abrupt or self.values.lowest < value < self.values.highest):
            found = VALUE
        return found if count > _WARM else NOTHING
