"""The inputs between two readings, from their values up to the later one."""

import math

import numpy as np

from streamsde.arrays import IntVector, Matrix, Vector
from streamsde.compiled import Struct, kernel

DEGREES = {"hold": 0, "linear": 1, "quadratic": 2, "cubic": 3, "quartic": 4, "quintic": 5}


class Inputs(Struct):
    """Newton's polynomial through each input's latest values, newest first."""

    complete: bool  # every input was known at both ends of the latest interval
    known: bool  # at its later end
    count: int  # evenly spaced times that a polynomial may pass through
    ages: Vector  # of those times
    differences: Matrix  # divided, for each input
    previous: Vector
    _degrees: IntVector

    def __init__(self, degrees: list[int], usual: list[float]) -> None:
        """`usual` stands in for each input until it is known."""
        points = max(degrees, default=0) + 1
        super().__init__(_degrees=degrees, previous=list(usual), ages=np.zeros(points))
        self.differences = np.zeros((len(degrees), points))
        self.differences[:, 0] = usual

    @kernel
    def add(self, gap: float, values: Vector) -> None:
        """Note the values `gap` after the last ones. An unknown input keeps its value."""
        ages, differences = self.ages, self.differences
        if gap > 0 and len(ages) > 1:
            even = self.count > 1 and 0.5 * ages[1] < gap < 2 * ages[1]  # or else a high degree would swing wildly
            self.count = min(self.count + 1 if even else 2, len(ages))
            for k in range(len(ages) - 1, 0, -1):
                ages[k] = ages[k - 1] + gap
        elif gap != 0:
            self.count = 1
        known = True
        for i in range(len(differences)):
            value = values[i]
            if not math.isfinite(value):
                known, value = False, differences[i, 0]
            if gap == 0 and value != differences[i, 0]:
                self.count = 1  # a jump
            self.previous[i] = older = differences[i, 0]
            differences[i, 0] = value
            for k in range(1, self.count if gap > 0 else 0):
                differences[i, k], older = (differences[i, k - 1] - older) / ages[k], differences[i, k]
        self.complete = known and (self.known if gap > 0 else self.complete or gap != 0)
        self.known = known

    @kernel
    def latest(self, index: int) -> float:
        return float(self.differences[index, 0])

    @kernel
    def at(self, index: int, age: float) -> float:
        """An input's value `age` before the latest time, and after the one before."""
        if self._degrees[index] == 0:
            return float(self.previous[index])
        value = 0.0
        for k in range(min(self._degrees[index], self.count - 1), -1, -1):
            value = self.differences[index, k] + (self.ages[k] - age) * value
        return value
