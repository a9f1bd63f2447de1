"""A run's readings, summed up as a few means."""

from typing import NamedTuple, Self

import numpy as np

from streamsde.arrays import Vector
from streamsde.estimators.runs.noise import Noise

_CROWDING = 1.4  # the power by which the spans shorten toward the present
_BEND = 0.3  # where a span is curved, its mean is doubted by this share of the curve's height
_SETBACK = 0.3  # and by this share of any setback in it, such as a burst of gas in a pump-down


class Means(NamedTuple):
    """Means over spans of time. Time is in units of the run's age, with now at 1, and the levels rise."""

    times: Vector
    levels: Vector
    variances: Vector

    @classmethod
    def of(cls, times: Vector, levels: Vector, noise: Noise, age: float, count: int) -> Self:
        clock = 1 + (times - times[-1]) / age
        firsts = np.unique(clock.searchsorted(1 - (1 - np.arange(count) / count) ** _CROWDING - 1e-9))
        sizes = np.append(firsts[1:], len(times)) - firsts
        means = np.add.reduceat(levels, firsts) / sizes
        bends = means - (levels[firsts] + levels[firsts + sizes - 1]) / 2
        variances = noise.sd**2 / sizes + _BEND**2 * np.maximum(bends**2 - 4 * noise.sd**2, 0)
        setbacks = np.maximum.reduceat(np.maximum.accumulate(levels) - levels, firsts)
        variances += (_SETBACK * np.maximum(setbacks - 7 * noise.sd, 0)) ** 2
        if noise.digit:  # the error of rounding does not average out while the reading stays at one digit
            digits = (np.maximum.reduceat(levels, firsts) - np.minimum.reduceat(levels, firsts)) / noise.digit
            variances += noise.digit**2 / 12 / (1 + digits) ** 2
        return cls(np.add.reduceat(clock, firsts) / sizes, means, variances)

    def paces(self) -> Vector:
        """The speed around each step from one mean to the next, which gives the step's errors their scale."""
        steps = np.arange(len(self.times) - 1)
        before, after = np.maximum(steps - 1, 0), np.minimum(steps + 2, len(steps))
        return np.abs(self.levels[after] - self.levels[before]) / (self.times[after] - self.times[before])
