"""Counters that reset and directions that wrap, as the continuous signals behind them."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel

_RISES = 12  # in a row with no fall, which make a counter; noise gives so many once in billions of readings
_EDGE = 1 / 24  # of a turn; the readings must have come so near to both ends of the scale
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


def find_circle(values: Vector, unit: str | None) -> tuple[float, float] | None:
    """The start and the turn of the scale, if these readings are directions that have wrapped.

    They lie within one turn, and pass from one end to the other by steps that are no larger than their usual ones.
    """
    named = _TURNS.get((unit or "").strip().lower())
    turn, lowest, highest = named or 360.0, values.min(), values.max()
    start = 0.0 if lowest >= 0 else -turn / 2
    if not (start <= lowest and highest <= start + turn):
        return None
    steps = np.abs(np.diff(values))
    wraps, others = turn - steps[steps > turn / 2], steps[steps <= turn / 2]
    if named:
        return (start, turn) if len(wraps) else None
    near_ends = lowest - start < _EDGE * turn and start + turn - highest < _EDGE * turn
    if not (near_ends and len(wraps) >= _WRAPS and len(others) > len(wraps)):
        return None
    return (start, turn) if np.median(wraps) <= 3 * np.sqrt(np.mean(others**2)) < turn / 2 else None
