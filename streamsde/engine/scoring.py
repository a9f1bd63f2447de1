"""How forecasts are held to the readings that follow. The status, the calibration and the scorecard all use this."""

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.engine.messages import Accuracy

DUE, BEFORE, MEAN, LO, HI, OWN = range(6)  # a pending forecast's columns; those from OWN on are its owner's

_LATE_SHARE = 0.05  # of the horizon; a reading so near to a forecast's time scores it, even after a gap
_SHRUNK = 1.5  # horizons; a forecast due later was issued at a far longer one, or by a clock that has gone back


class Scores(Struct):
    """Sums over the latest predictions, in blocks, so that a subscriber can recompute them exactly."""

    count: int
    sums: Matrix  # predictions, hits, absolute errors, squared errors, and those of repeating the last reading
    _block: int

    def __init__(self, blocks: int = 10, block: int = 100) -> None:
        self.sums, self._block = np.zeros((blocks, 5)), block

    @kernel
    def add(self, value: float, before: float, mean: float, lo: float, hi: float) -> None:
        """`before` is the last reading at the time of the prediction."""
        block, error = self.sums[self.count // self._block % len(self.sums)], value - mean
        terms = (1.0, 1.0 if lo <= value <= hi else 0.0, abs(error), error**2, (value - before) ** 2)
        for i in range(len(block)):
            block[i] = terms[i] + (block[i] if self.count % self._block else 0.0)
        self.count += 1

    def accuracy(self, horizon: float) -> Accuracy:
        return Accuracy.from_sums(horizon, *self.sums.sum(axis=0).tolist())


class PendingForecasts(Struct):
    """One horizon's forecasts, in a queue until their time comes. If they would not fit, an even sample is kept."""

    rows: Matrix  # a ring
    first: int
    end: int

    def __init__(self, capacity: int, own_columns: int) -> None:
        self.rows = np.zeros((capacity, OWN + own_columns))

    @kernel
    def add(self, time: float, horizon: float, before: float, mean: float, lo: float, hi: float) -> bool:
        """Whether the forecast was kept, as `newest`."""
        self.withdraw(time + _SHRUNK * horizon)
        waiting, capacity, due = self.end - self.first, len(self.rows), time + horizon
        spaced = waiting == 0 or due - self.newest()[DUE] >= horizon / (capacity - 2)
        if not (horizon > 0 and spaced and waiting < capacity):
            return False
        self.end += 1
        row = self.newest()
        row[DUE], row[BEFORE], row[MEAN], row[LO], row[HI] = due, before, mean, lo, hi
        return True

    @kernel
    def newest(self) -> Vector:
        row: Vector = self.rows[(self.end - 1) % len(self.rows)]
        return row

    @kernel
    def has_due(self, time: float, interval: float) -> bool:
        """Whether no later reading can be nearer to the oldest forecast's time than this one."""
        return self.first < self.end and self.rows[self.first % len(self.rows), DUE] <= time + interval / 2

    @kernel
    def take(self) -> Vector:
        """The oldest forecast, which stays valid until the next is added."""
        self.first += 1
        row: Vector = self.rows[(self.first - 1) % len(self.rows)]
        return row

    @kernel
    def withdraw(self, due_after: float) -> None:
        while self.end > self.first and self.newest()[DUE] > due_after:
            self.end -= 1

    def clear(self) -> None:
        self.first = self.end


@kernel
def is_in_time(due: float, time: float, horizon: float, interval: float) -> bool:
    """Whether a reading is near enough to a forecast's time to score it. Otherwise the forecast fell into a gap."""
    return time - due <= max(min(interval, horizon) / 2, _LATE_SHARE * horizon)
