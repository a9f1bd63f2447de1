"""The values that a quantity is known to take."""

import math

import numpy as np

from streamsde.arrays import Matrix
from streamsde.compiled import Struct, kernel

_VALUE, _VISITED, _OCCASIONS = range(3)
_APART = 50  # readings between two visits that are separate occasions
_MOST_OCCASIONS = 8.0  # that lengthen a value's life


class KnownValues(Struct):
    """Leader clustering in one dimension: a value is new if no known one lies within a share of their range.

    A known value that does not recur is forgotten, the sooner the fewer occasions it has had. So one freak value
    neither makes the next one usual, nor widens the range for long.
    """

    rows: Matrix
    size: int
    count: int  # of readings
    lowest: float  # of the known values, before the last value
    highest: float
    occasions: float  # that the last new value has had, itself included

    def __init__(self, room: int) -> None:
        self.rows = np.zeros((room, 3))

    @kernel
    def is_new(self, value: float, share: float, life: float, stretch: bool) -> bool:
        """`life` is the readings that one occasion is remembered for. With `stretch`, any record moves the range."""
        self.count += 1
        rows, lowest, highest = self.rows, math.inf, -math.inf
        nearest, distance, weakest, shortest_life = 0, math.inf, 0, math.inf
        for n in range(self.size):
            left = rows[n, _VISITED] + life * min(rows[n, _OCCASIONS], _MOST_OCCASIONS) - self.count
            if left < shortest_life:
                weakest, shortest_life = n, left
            if left > 0:
                lowest, highest = min(lowest, rows[n, _VALUE]), max(highest, rows[n, _VALUE])
                if abs(rows[n, _VALUE] - value) < distance:
                    nearest, distance = n, abs(rows[n, _VALUE] - value)
        self.lowest, self.highest = lowest, highest
        radius = share * (max(highest, value) - min(lowest, value))
        if distance <= radius:
            rows[nearest, _OCCASIONS] += self.count - rows[nearest, _VISITED] > _APART
            rows[nearest, _VISITED] = self.count
            if stretch and not lowest <= value <= highest:
                rows[nearest, _VALUE] = value
            return False
        place, occasions = weakest if self.size == len(rows) else self.size, 1.0
        for n in range(self.size):
            if abs(rows[n, _VALUE] - value) <= radius:  # it has lapsed, but the occasions count on
                place, occasions = n, max(occasions, rows[n, _OCCASIONS] + 1)
        rows[place, _VALUE], rows[place, _VISITED], rows[place, _OCCASIONS] = value, self.count, occasions
        self.size, self.occasions = max(self.size, place + 1), occasions
        return True
