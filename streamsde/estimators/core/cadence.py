"""A stream's typical sampling interval."""

import math

import numpy as np

from streamsde.arrays import Vector
from streamsde.compiled import Struct, kernel

_WINDOW = 31
_PAUSE = 200.0  # times the median gap; three such pauses in the window make the readings between them a burst
_BURST = 50.0  # times shorter than the pauses, which a gap within a burst is at the least


class Cadence(Struct):
    """The median of the latest gaps between readings, or between bursts of them. Outages do not move it."""

    interval: float = math.nan
    count: int
    gaps: Vector  # a ring
    ordered: Vector

    def __init__(self) -> None:
        self.gaps, self.ordered = np.zeros(_WINDOW), np.zeros(_WINDOW)

    @kernel
    def add(self, gap: float) -> None:
        """Note the time between two readings, unless it is zero or unknown."""
        if not gap > 0:
            return
        ordered, slot = self.ordered, self.count % _WINDOW
        size = min(self.count + 1, _WINDOW)
        i = size - 1  # the place that falls free, moved until the new gap fits there
        while self.count >= _WINDOW and ordered[i] != self.gaps[slot]:
            i -= 1
        while i > 0 and ordered[i - 1] > gap:
            ordered[i] = ordered[i - 1]
            i -= 1
        while i < size - 1 and ordered[i + 1] < gap:
            ordered[i] = ordered[i + 1]
            i += 1
        ordered[i] = self.gaps[slot] = gap
        self.count += 1
        median, first = ordered[(size - 1) // 2], 0
        in_bursts = self.interval > _BURST * median  # then less evidence will do, lest the interval flicker
        pause = ordered[max(size - (2 if in_bursts else 3), 0)]
        if pause > (_BURST if in_bursts else _PAUSE) * median:
            while _BURST * ordered[first] < pause:
                first += 1
        self.interval = ordered[(first + size - 1) // 2]
