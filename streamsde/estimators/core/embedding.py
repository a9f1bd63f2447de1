"""Delay-coordinate embedding: from a delay line to a point that is free of units."""

import math

import numpy as np

from streamsde.arrays import IntMatrix, Vector
from streamsde.compiled import Struct, kernel, summing_kernel
from streamsde.estimators.core.delay import VALUE, DelayLine

LEVEL = -1  # in place of a tap's base lag
LARGEST = 1e6  # of a scaled number, so that its powers stay finite


class Embedding(Struct):
    """A point is 1 and then, for each tap, a past value less an older one or less its row's centre, times a gain.

    Lags count back from the step to be predicted, so only an input has a lag of 0.
    """

    taps: IntMatrix  # row, lag, and base lag
    centres: Vector  # of each row
    gains: Vector  # zero for a tap that has never moved

    def __init__(self, taps: IntMatrix, rows: int) -> None:
        self.taps, self.centres, self.gains = taps, np.zeros(rows), np.zeros(len(taps))

    @kernel
    def has_inputs(self) -> bool:
        """Whether any tap is on an input that has moved."""
        found = False
        for i in range(len(self.taps)):
            found |= self.taps[i, 0] != VALUE and self.gains[i] != 0
        return found

    @kernel
    def standardise(self, line: DelayLine) -> None:
        """Take the centres and the gains from the line's targets."""
        for row in range(len(self.centres)):
            total, count = 0.0, 0
            for place in range(line.last_target + 1):
                if line.weights[place] > 0 and math.isfinite(line.series[row, place]):
                    total, count = total + (line.series[row, place] - line.latest[row]), count + 1
            self.centres[row] = line.latest[row] + total / max(count, 1)
        last_row, last_span, gain = -1, 0, 0.0
        for i in range(len(self.taps)):
            row, lag, base = self.taps[i, 0], self.taps[i, 1], self.taps[i, 2]
            span = 0 if base == LEVEL else abs(base - lag)
            if row != last_row or span != last_span:
                scale = line.scale(row, span, self.centres[row])
                last_row, last_span, gain = row, span, 1 / scale if scale else 0.0
            self.gains[i] = gain

    @kernel
    def embed(self, line: DelayLine, place: int, point: Vector) -> bool:
        """Write the point that predicts the step at `place`, and say whether the inputs that count are known.

        An unknown input stands at its last known value.
        """
        series, taps, centres, gains = line.series, self.taps, self.centres, self.gains
        newest = min(place - 1, line.now)
        start, known = newest - line.ages[newest], True
        point[0] = 1.0
        for i in range(np.uint64(len(taps))):  # unsigned indices spare the test for negative ones
            row, lag, base = np.uint64(taps[i, 0]), taps[i, 1], taps[i, 2]
            origin = centres[row] if base == LEVEL else series[row, np.uint64(max(place - base, start))]
            deviation = series[row, np.uint64(max(place - lag, start))] - origin
            if math.isnan(deviation):
                deviation, known = line.latest[row] - origin if base == LEVEL else 0.0, known and gains[i] == 0
            point[i + np.uint64(1)] = min(max(deviation * gains[i], -LARGEST), LARGEST)
        return known

    @summing_kernel
    def add_distances(self, line: DelayLine, point: Vector, first: int, distances: Vector) -> None:
        """Add the squared distance from `point` to that of each place from `first` on, which no lag may exceed."""
        for i in range(len(self.taps)):
            row, lag, base, gain = self.taps[i, 0], self.taps[i, 1], self.taps[i, 2], self.gains[i]
            if row != VALUE and math.isnan(line.series[row, line.now]):
                continue
            lagged, own = line.series[row, first - lag :], point[1 + i]
            if base == LEVEL:
                centre = self.centres[row]
                for j in range(len(distances)):
                    distances[j] += (gain * (lagged[j] - centre) - own) ** 2
            else:
                bases = line.series[row, first - base :]
                for j in range(len(distances)):
                    distances[j] += (gain * (lagged[j] - bases[j]) - own) ** 2
