"""How often a limit has been passed."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel

_KEPT = 256


class Gaps(Struct):
    """The latest spells between one crossing and the next, which tell the chance of another from a moment at random."""

    lengths: Vector  # a ring
    count: int
    since: float = math.nan  # when the present spell began; NaN while the signal is past the limit
    horizon: float  # that the sums are for
    total: float
    calm: float  # the time from which no crossing came within the horizon
    typical: float  # the length of the spell that a moment at random lies in

    def __init__(self) -> None:
        self.lengths = np.zeros(_KEPT)

    @kernel
    def add(self, time: float, passed: bool) -> None:
        if passed and time > self.since:
            self.lengths[self.count % _KEPT] = time - self.since
            self.count, self.horizon = self.count + 1, 0.0
        if passed:
            self.since = math.nan
        elif not time >= self.since:
            self.since = time

    def recall(self, times: Vector, margins: Vector) -> None:
        """Start from past readings."""
        self.count, self.since = 0, math.nan
        passed = margins <= 0
        for place in np.flatnonzero(np.diff(passed, prepend=~passed[:1])).tolist():
            self.add(times.item(place), passed.item(place))

    @kernel
    def survival(self, time: float, horizon: float) -> float:
        """The chance of no crossing within a horizon. The unfinished spell counts as one in which none comes."""
        if not self.count:
            return 1.0
        if horizon != self.horizon:
            self.horizon, self.total, self.calm, squares = horizon, 0.0, 0.0, 0.0
            for i in range(min(self.count, _KEPT)):
                self.total += self.lengths[i]
                self.calm += max(self.lengths[i] - horizon, 0.0)
                squares += self.lengths[i] ** 2
            self.typical = squares / self.total
        unfinished = max(time - self.since, self.typical / 2)
        return (self.calm + unfinished) / (self.total + unfinished)
