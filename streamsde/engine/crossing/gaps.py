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
    exposed: float  # the time from which a crossing came within the horizon
    sudden: float  # the share of crossings that no forecast showed, such as those at a door's opening

    def __init__(self) -> None:
        self.lengths = np.zeros(_KEPT)

    @kernel
    def add(self, time: float, passed: bool, foreseen: bool) -> None:
        if passed and time > self.since:
            self.lengths[self.count % _KEPT] = time - self.since
            self.count, self.horizon = self.count + 1, 0.0
            self.sudden += ((0.0 if foreseen else 1.0) - self.sudden) / min(self.count, _KEPT)
        if passed:
            self.since = math.nan
        elif not time >= self.since:
            self.since = time

    def recall(self, times: Vector, margins: Vector) -> None:
        """Start from past readings."""
        self.count, self.since = 0, math.nan
        passed = margins <= 0
        for place in np.flatnonzero(np.diff(passed, prepend=~passed[:1])).tolist():
            self.add(times.item(place), passed.item(place), True)

    @kernel
    def survival(self, time: float, horizon: float, memory: float) -> float:
        """The chance of no crossing within a horizon, other than those that forecasts with this memory would show."""
        if not self.count:
            return 1.0
        kept = min(self.count, _KEPT)
        if horizon != self.horizon:
            self.horizon, self.total, self.exposed = horizon, 0.0, 0.0
            for i in range(kept):
                self.total += self.lengths[i]
                self.exposed += min(self.lengths[i], horizon)
        unfinished = time - self.since + self.total / kept
        chance = (self.exposed + min(unfinished, horizon)) / (self.total + unfinished) * kept / (kept + 0.5)
        return float((1 - chance) ** max(1 - (1 - self.sudden) * memory / horizon, 0.0))
