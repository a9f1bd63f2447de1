"""Readings unlike any that a sensor has had of late."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.alarms.known_values import KnownValues

NOTHING, VALUE, SHORT_MEAN, LONG_MEAN, TIME_OF_DAY, ROUGHNESS = range(6)

_MEANS = (1.0, 16.0, 64.0)  # readings in the running means that are watched; the first is the value itself
_TREND, _ROUGHNESS, _LONG = 500.0, 24.0, 10_000.0  # readings in the other running means
_WARM = 150  # readings
_WARM_MEANS = 5.0  # times the readings in a running mean
_NOISES = 4.0  # standard deviations of noise by which a new level lies off the trend
_ABRUPT = 3.0  # times its usual distance from the trend, without which a new level is only the trend going on

# How far from all earlier values a quantity must be, as a share of their range. A sensor that is read more often than
# `_PACE` has more chances of a new value, so its shares and its memory grow with its rate.
_PACE = 300.0  # seconds
_SHARE, _WIDEST_SHARE = 0.055, 0.3
_GROSS_SHARE = 0.3  # of the roughness and of the difference from the hour's mean; twice that for a fast sensor
_LIFE = 1000.0  # readings for which one occasion is remembered
_GROSS_LIFE = 4.0  # times that
_LONGEST_LIFE = 30 * 86_400.0  # seconds, to which it may grow

_ROUGHER = 3.0  # times rougher than usual, at the least
_WARM_DAYS = 7.0  # before the time of day is judged
_PROFILE_DAYS = 14.0  # in the mean of each hour
_DAILY = 0.7  # a sensor follows the clock if those means leave less than this share of its deviations


class Novelty(Struct):
    """Watches the value, its running means, its difference from that hour's mean, and the size of its steps."""

    levels: list[KnownValues]  # for each of `means`
    differences: KnownValues
    roughnesses: KnownValues

    count: int
    began: float
    time: float
    interval: float  # a running mean
    means: Vector
    trend: float
    off_trend: Vector  # the usual distance of each of `means` from it
    hourly: Vector  # the mean at each hour of the day
    hourly_counts: Vector
    expected: float  # at the last reading's hour
    off_hourly: float
    roughness: float  # the mean size of the latest steps
    usual_roughness: float

    def __init__(self) -> None:
        self.levels = [KnownValues(80) for _ in _MEANS]
        self.differences, self.roughnesses = KnownValues(16), KnownValues(16)
        self.means, self.off_trend = np.zeros(len(_MEANS)), np.zeros(len(_MEANS))
        self.hourly, self.hourly_counts = np.zeros(24), np.zeros(24)

    @kernel
    def read(self, time: float, value: float) -> int:
        """What is new about a reading."""
        compared, interval = self._update_means(time, value), max(self.interval, 1e-3)
        crowding = max(_PACE / interval, 1.0)
        life, fast = max(min(_LIFE * crowding**2, _LONGEST_LIFE / interval), _LIFE), crowding > 2
        found, share = NOTHING, _GROSS_SHARE * min(crowding, 2.0)
        rough = self.roughness > _ROUGHER * self.usual_roughness
        if self.roughnesses.is_new(self.roughness, share, _GROSS_LIFE * life, False) and rough:
            found = ROUGHNESS
        daily = time - self.began > _WARM_DAYS * 86_400 and self.off_hourly < _DAILY * self.off_trend[0]
        if compared and self.differences.is_new(value - self.expected, share, _GROSS_LIFE * life, fast) and daily:
            found = TIME_OF_DAY
        share = min(_SHARE * crowding, _WIDEST_SHARE)
        for n in range(len(_MEANS) - 1, -1, -1):
            mean, known = self.means[n], self.levels[n]
            # The longest mean creeps, so its range must not be stretched along.
            if known.is_new(mean, share, life, fast and n < len(_MEANS) - 1):
                # Within the known range, only a reading that has never been seen is news; a mean passes through it.
                familiar = known.lowest < mean < known.highest and (n > 0 or known.occasions > 1)
                noise = 0.886 * self.usual_roughness / math.sqrt(2 * _MEANS[n] - 1)  # of this mean, were it white
                abrupt = abs(mean - self.trend) > max(_ABRUPT * self.off_trend[n], _NOISES * noise)
                if abrupt and not familiar and self.count > _WARM_MEANS * _MEANS[n]:
                    found = VALUE + n
        return found if self.count > _WARM else NOTHING

    @kernel
    def _update_means(self, time: float, value: float) -> bool:
        """Whether `expected` is known."""
        if not self.count:
            self.began, self.time, self.means[0] = time, time, value
        self.count += 1
        rate, step = 1 / min(self.count, _LONG), abs(value - self.means[0])
        gap = min(time - self.time, 4 * self.interval) if self.interval else time - self.time  # an outage is no rate
        self.interval += (gap - self.interval) / min(max(self.count - 1, 1), _MEANS[-1])
        self.roughness += (step - self.roughness) / min(self.count, _ROUGHNESS)
        self.usual_roughness += rate * (self.roughness - self.usual_roughness)
        self.trend += (value - self.trend) / min(self.count, _TREND)
        for n in range(len(_MEANS)):
            self.means[n] += (value - self.means[n]) / min(self.count, _MEANS[n])
            self.off_trend[n] += rate * (abs(self.means[n] - self.trend) - self.off_trend[n])

        days, hour = (time - self.began) / 86_400, math.floor(time / 3600 % 24) % 24
        self.time, self.expected = time, self.hourly[hour]
        self.hourly_counts[hour] += 1
        remembered = self.hourly_counts[hour] * min(_PROFILE_DAYS / (days + 1), 1.0)
        self.hourly[hour] += (value - self.expected) / max(remembered, 1.0)
        if self.hourly_counts[hour] > 1:
            self.off_hourly += rate * (abs(value - self.expected) - self.off_hourly)
        return days > 2 and self.hourly_counts[hour] > 1
