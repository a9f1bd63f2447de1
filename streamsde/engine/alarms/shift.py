"""A lasting shift in the mean of a noisy, steady sensor, even one that is smaller than its range."""

import math

import numpy as np

from streamsde.arrays import Matrix
from streamsde.compiled import Struct, kernel

_SHORT = 5.0  # readings in the running mean that is tested
_MEMORY = 130.0  # readings in the reference
_LAG = 8  # readings by which the reference is behind, so that it does not follow the start of a shift
_WARM = 300  # readings
_SCORE = 4.2  # standard deviations of the running mean, at the least
_RECORD = 1.5  # times the furthest that it has strayed before, which keeps long or spiky streams quiet
_RECORD_AGE = 100.0  # readings, at the least, since then
_BRIEF = 60.0  # readings; a longer shift is a fault, and sets no record
_RECORD_MEMORY = 90 * 86_400.0  # seconds
_SMALLEST = 1.0  # standard deviations of the readings
_STEADY = 0.45  # the share of the readings' variance that is left in the running mean of a sensor that does not wander
_BACK = 0.3  # of the shift; the readings are back once they have been nearer than this to the reference
_EVIDENCE = 1.5  # standard deviations, summed over readings, for that
_SIZE_MEMORY = 16.0  # readings
_ACCEPTED = 0.8  # times the readings before it, after which a shift is the new level
_LONGEST = 86_400.0  # seconds; the same


class Shift(Struct):
    """The onset is found by a running mean, and the return by a CUSUM test (Page, 1954)."""

    mean: float  # of the latest readings
    delayed: Matrix  # a ring of readings and their running means
    quiet: int  # readings since the last shift
    count: int  # readings in the reference
    reference: float
    variance: float  # of the readings about the reference
    mean_variance: float  # of the running mean about it
    records: Matrix  # how far the running mean has strayed, down and up: long ago, lately, and just now
    time: float

    shifted: int  # readings in the shift that stands, or 0
    began: float
    direction: float
    size: float
    furthest: float
    evidence: float  # of a return

    def __init__(self) -> None:
        self.delayed, self.records = np.zeros((_LAG, 2)), np.zeros((3, 2))

    @kernel
    def read(self, time: float, value: float, excused: bool) -> bool:
        """Whether a shift stands. None begins at a reading that is `excused`."""
        self.mean += (value - self.mean) / (_SHORT if self.count or self.quiet else 1.0)
        if self.shifted:
            self._follow(time, value)
        elif self.count > _LAG and self.mean_variance > 0:
            self._test(time, excused)
        if not self.shifted:
            self._learn(time, value)
        return self.shifted > 0

    @kernel
    def _test(self, time: float, excused: bool) -> None:
        size, left = abs(self.mean - self.reference), self.mean_variance / self.variance
        score, side = size / math.sqrt(self.mean_variance), int(self.mean > self.reference)
        smallest = max(_SMALLEST * math.sqrt(self.variance), _RECORD * self.records[0, side])
        if self.count > _WARM and left < _STEADY and score > _SCORE and size > smallest and not excused:
            self.shifted, self.began, self.size, self.furthest, self.evidence = 3, time, size, size, 0.0
            self.direction = 2.0 * side - 1.0
        else:
            self.records[2, side] = max(self.records[2, side], size)

    @kernel
    def _follow(self, time: float, value: float) -> None:
        self.shifted += 1
        away = self.direction * (value - self.reference)
        self.size += (away - self.size) / min(self.shifted, _SIZE_MEMORY)
        self.furthest = max(self.furthest, self.direction * (self.mean - self.reference))
        border = max(_BACK * self.size, math.sqrt(self.mean_variance) / 2)
        self.evidence = max(self.evidence + border - away, 0.0)
        if self.evidence > _EVIDENCE * max(math.sqrt(self.variance), border):
            if self.shifted < _BRIEF:
                side = int(self.direction > 0)
                self.records[2, side] = max(self.records[2, side], self.furthest)
            self.shifted, self.quiet, self.mean = 0, 0, self.reference
        elif self.shifted > _ACCEPTED * self.count or time - self.began > _LONGEST:
            self.shifted = self.quiet = self.count = 0

    @kernel
    def _learn(self, time: float, value: float) -> None:
        slot = self.quiet % _LAG
        if self.quiet >= _LAG:
            self.count += 1
            rate, deviation = 1 / min(self.count, _MEMORY), self.delayed[slot, 0] - self.reference
            self.reference += rate * deviation
            self.variance = (1 - rate) * (self.variance + rate * deviation**2)
            self.mean_variance += rate * ((self.delayed[slot, 1] - self.reference) ** 2 - self.mean_variance)
            if self.count % int(_RECORD_AGE) == 0:
                records, fade = self.records, math.exp(min(self.time - time, 0.0) / _RECORD_MEMORY)
                for side in range(2):
                    records[0, side] = max(fade * records[0, side], records[1, side])
                    records[1, side], records[2, side], self.time = records[2, side], 0.0, time
        self.delayed[slot, 0], self.delayed[slot, 1] = value, self.mean
        self.quiet += 1
