"""Counters that reset and directions that wrap, as the continuous signals behind them."""

import math
from dataclasses import dataclass, field

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.past import Past

_RISES = 12  # in a row with no fall, which make a counter; noise gives so many once in billions of readings
_EDGES = 0.05  # of a turn; the readings must span all but so much of it
_REVIEWS = 32  # wraps, after which only every so many are looked into, since a signal may merely jump
_WRAPS = 3  # which show a direction that has no unit
_TURNS = {"°": 360.0, "deg": 360.0, "degree": 360.0, "degrees": 360.0, "rad": math.tau, "radians": math.tau}


class Unwrapper(Struct):
    """The estimator sees each reading plus `offset`."""

    offset: float
    turn: float  # of a direction; zero for any other signal
    start: float  # of its scale: zero, or minus half a turn
    rises: int  # since the last fall
    last: float = math.nan  # reading learned

    @kernel
    def unwrapped(self, reading: float, predicted: float) -> float:
        """A direction goes the short way round."""
        if self.turn and math.isfinite(predicted):
            self.offset = self.turn * np.rint((predicted - reading) / self.turn)
        return reading + self.offset

    @kernel
    def is_reset(self, reading: float) -> bool:
        """Whether a step to this reading is that of a counter which has started again."""
        return self.rises >= _RISES and not self.turn and 0 <= reading < self.last / 2

    @kernel
    def add(self, reading: float, reset: bool) -> None:
        """Note a reading that was learned."""
        if not reset:
            self.rises = 0 if reading < self.last else self.rises + (reading > self.last)
        self.last = reading

    @kernel
    def shift(self, value: float) -> float:
        """What to subtract from one of the estimator's values, to have it as the sensor would give it."""
        return self.turn * np.floor((value - self.start) / self.turn) if self.turn else self.offset


@dataclass(slots=True)
class CircleFinder:
    """Tells directions from other readings.

    They lie within one turn, and pass from one end of it to the other by steps no larger than their usual ones.
    """

    circle: tuple[float, float] | None = None  # the start of the scale and its length, once they are known
    last: float = math.nan
    wraps: list[tuple[float, float]] = field(default_factory=list)  # the latest steps of over half a turn
    reviews: int = 0

    def add(self, reading: float, past: Past, unit: str | None) -> bool:
        """Note a reading, trusted or not, and say whether `circle` has changed."""
        last, self.last = self.last, reading
        if self.circle:
            if not 0 <= reading - self.circle[0] <= self.circle[1]:
                self.circle = None
            return self.circle is None
        turn = _TURNS.get(unit or "", 360.0)
        if not turn / 2 < abs(reading - last) <= turn:
            return False
        self.wraps, self.reviews = [*self.wraps[1 - 2 * _WRAPS :], (last, reading)], self.reviews + 1
        if self.reviews <= _REVIEWS or self.reviews % _REVIEWS == 0:
            self.circle = self._review(past.values[len(past.counts) : past.size], turn, unit in _TURNS)
        return self.circle is not None

    def _review(self, values: Vector, turn: float, named: bool) -> tuple[float, float] | None:
        seen = np.append(values, self.wraps)
        start = 0.0 if seen.min() >= 0 else -turn / 2
        if not (start <= seen.min() and seen.max() <= start + turn):
            return None
        wraps, steps = turn - np.abs(np.diff(self.wraps)), np.abs(np.diff(values))
        usual = steps[steps <= turn / 2]
        near_ends = np.ptp(seen) > (1 - _EDGES) * turn
        enough = near_ends and len(usual) > len(wraps) >= _WRAPS
        return (start, turn) if named or (enough and np.median(wraps) <= 3 * np.sqrt(np.mean(usual**2))) else None
