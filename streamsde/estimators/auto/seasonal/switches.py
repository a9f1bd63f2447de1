"""Whether the switching of an input, such as a set point, is part of a stream's routine."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel

_HOUR, _DAY = 3600.0, 86_400.0


class Switches(Struct):
    """The earlier days show what a routine switch does. Only the ensemble, which sees the inputs, foresees another."""

    last: Vector  # for each hour of the day, when an input was last switched in it
    latest: float = -math.inf
    unusual: float = -math.inf  # when one was last switched out of the routine

    def __init__(self) -> None:
        self.last = np.full(24, -math.inf)

    @kernel
    def add(self, time: float) -> None:
        """A switch is routine if there was one at that hour, or the next to it, on one of the last seven days."""
        self.latest, hour, routine = time, int(time // _HOUR % 24), False
        if not 0 <= time - self.last[hour] < _HOUR:  # the hour's first switch speaks for the others
            for near in range(hour - 1, hour + 2):
                routine |= _DAY / 2 < time - self.last[near % 24] < 7.5 * _DAY
            self.last[hour], self.unusual = time, self.unusual if routine else time

    @kernel
    def trust(self, time: float) -> float:
        """In the earlier days: 0 at a switch out of the routine, and 1 again a day later."""
        return min(abs(time - self.unusual) / _DAY, 1.0)
