"""The rises that a sensor has made and come back from, and how far they excuse a later one."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel

# A rise is a row with these columns. The first three are logarithms, and an empty row is −∞.
LENGTH, RATE, CROOKEDNESS, LEVEL, USUAL, TIME = COLUMNS = range(6)

_KEPT, _PENDING = 128, 48
_MEMORY = 40 * 86_400.0  # seconds
# A routine rise excuses nothing once the later one is so much longer, slower or straighter, in natural logarithms.
# The rate tells most: a heater or warm air raises the readings faster than a loss of cooling does.
_LONGER, _SLOWER, _STRAIGHTER = 1.2, 0.35, 1.8
_SAME = 0.1  # the distance within which one rise stands for another


class RoutineRises(Struct):
    kept: Matrix
    pending: Matrix  # rises that have yet to come halfway back
    highest_return: float = -math.inf  # below this, one of them has
    once_paged: Matrix  # the rises of the last brief page

    def __init__(self) -> None:
        tables = (np.full((rows, len(COLUMNS)), -math.inf) for rows in (_KEPT, _PENDING, _PENDING))
        self.kept, self.pending, self.once_paged = tables

    @kernel
    def note(self, rise: Vector) -> None:
        if _keep(self.pending, rise):
            self.highest_return = max(self.highest_return, _halfway(rise))

    @kernel
    def learn_returned(self, value: float) -> None:
        self.highest_return = -math.inf
        for n in range(_PENDING):
            rise = self.pending[n]
            if value < _halfway(rise):
                _keep(self.kept, rise)
                rise[LEVEL] = rise[TIME] = -math.inf
            else:
                self.highest_return = max(self.highest_return, _halfway(rise))

    @kernel
    def excused(self, rise: Vector, base: float, factor: float, ceiling: float) -> float:
        """The height above `base` that is excused: `factor` times a like rise's, but at most halfway to `ceiling`."""
        excused = 0.0
        for n in range(_KEPT):
            routine = self.kept[n]
            if rise[TIME] - routine[TIME] < _MEMORY and routine[LEVEL] > base:
                most = min(factor * (routine[LEVEL] - base), (routine[LEVEL] + ceiling) / 2 - base)
                excused = max(excused, most * (1 - _distance(routine, rise)))
        return excused

    def forget(self, shorter_than: float, usual_above: float = -math.inf) -> None:
        """Drop the rises of less than so many seconds that were made when the usual range ended above a level."""
        for rises in (self.kept, self.pending):
            rises[(rises[:, LENGTH] < math.log(shorter_than)) & (rises[:, USUAL] > usual_above)] = -math.inf

    def end_page(self, brief: bool, within: float) -> None:
        """What was paged is learned only if it was brief and came `within` so many seconds of another such rise.

        It is learned only as high as that one went.
        """
        rises, earlier = self.pending.copy(), self.once_paged
        self.pending[:] = -math.inf
        if brief:
            self.once_paged = rises.copy()
            if rises[:, TIME].max() < earlier[:, TIME].max() + within:
                rises[:, LEVEL] = np.minimum(rises[:, LEVEL], earlier[:, LEVEL].max())
                self.pending, self.highest_return = rises, math.inf


@kernel
def _halfway(rise: Vector) -> float:
    return float(rise[LEVEL] - math.exp(rise[LENGTH] + rise[RATE]) / 2)


@kernel
def _distance(routine: Vector, rise: Vector) -> float:
    """How much longer, slower and straighter a rise is than a routine one. At 1 they have nothing in common."""
    longer = max(rise[LENGTH] - routine[LENGTH], 0.0) / _LONGER
    slower = max(routine[RATE] - rise[RATE], 0.0) / _SLOWER
    straighter = max(routine[CROOKEDNESS] - rise[CROOKEDNESS], 0.0) / _STRAIGHTER
    return math.sqrt(longer * longer + slower * slower + straighter * straighter)


@kernel
def _keep(kept: Matrix, rise: Vector) -> bool:
    """Store a rise in place of a lower one like it, or of the lowest; but not if a recent, higher one is like it."""
    lowest = 0
    for n in range(len(kept)):
        other, age = kept[n], rise[TIME] - kept[n, TIME]
        if age > _MEMORY or (other[LEVEL] < rise[LEVEL] and _distance(rise, other) < _SAME):
            other[LEVEL] = other[TIME] = -math.inf
        elif other[LEVEL] >= rise[LEVEL] and age < _MEMORY / 2 and _distance(other, rise) < _SAME:
            return False
        if other[LEVEL] < kept[lowest, LEVEL]:
            lowest = n
    for column in range(len(rise)):
        kept[lowest, column] = rise[column]
    return True
