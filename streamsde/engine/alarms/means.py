"""A sensor's latest readings at every time scale."""

import numpy as np

from streamsde.arrays import Cube, Matrix
from streamsde.compiled import Struct, kernel

TIERS = 13  # tier k holds means of 2**k readings; the last spans 32 hours at 1 Hz
CELLS = 28  # means held in each tier
_CYCLES = 5400.0  # seconds in which a thermostat's cycles average out


class Means(Struct):
    cells: Cube  # for each tier, a ring of (time, value)
    count: int

    def __init__(self) -> None:
        self.cells = np.zeros((TIERS, CELLS, 2))

    @kernel
    def add(self, time: float, value: float) -> int:
        """Gives the number of tiers that have a new mean."""
        self.count += 1
        for tier in range(TIERS):
            newest = (self.count >> tier) - 1
            self.cells[tier, newest % CELLS, 0], self.cells[tier, newest % CELLS, 1] = time, value
            if newest % 2 == 0:
                return tier + 1
            time = (time + self.cells[tier, (newest - 1) % CELLS, 0]) / 2
            value = (value + self.cells[tier, (newest - 1) % CELLS, 1]) / 2
        return TIERS

    @kernel
    def reading(self, age: int) -> float:
        """The newest has the age 1."""
        return float(self.cells[0, (self.count - age) % CELLS, 1])

    def latest(self, tier: int, most: int = CELLS) -> Matrix:
        """Rows of time and value, oldest first."""
        end = self.count >> tier
        rows: Matrix = self.cells[tier, np.arange(max(end - most, 0), end) % CELLS]
        return rows

    def wander(self) -> float:
        """A robust standard deviation of the means over about two hours, or over the longest time there are many of."""
        cells = self.latest(0)
        for tier in range(1, TIERS):
            if len(cells) < 16 or cells[-1, 0] - cells[0, 0] > _CYCLES * (len(cells) - 1):
                break
            cells = self.latest(tier)
        values, middle = np.sort(cells[:, 1]), len(cells) // 2
        return 1.48 * float(np.sort(np.abs(values - values[middle]))[middle]) if len(values) else 0.0
