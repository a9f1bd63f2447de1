"""The method of analogs: find the moments most like this one, and forecast what followed them."""

import math
from functools import cache

import numpy as np

from streamsde.arrays import IntMatrix, IntVector, Matrix, Vector
from streamsde.compiled import kernel, shared, summing_kernel
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.history import History
from streamsde.estimators.auto.members.protocol import Member
from streamsde.estimators.core.delay import FIRST_INPUT, VALUE, DelayLine
from streamsde.estimators.core.embedding import LEVEL, Embedding
from streamsde.estimators.core.linalg import eliminate, scratch, substitute

_INPUT_TAPS, _INPUT_IMPORTANCE = 4, 0.5  # of all inputs together; and beside that of the value


@cache
def analog_taps(lags: int, spacing: int, fading: float, relative: bool, inputs: int) -> tuple[IntMatrix, Vector]:
    """The taps, `spacing` steps apart, and their importance, which falls by `fading` from each to the next.

    `relative` taps compare shapes, whatever their level.
    """
    taps = {(VALUE, 1 + (k + relative) * spacing, 1 if relative else LEVEL): fading**k for k in range(lags)}
    for k in range(max(_INPUT_TAPS // max(inputs, 1), 1)):
        taps |= {(FIRST_INPUT + i, 1 + 2 * k * spacing, LEVEL): _INPUT_IMPORTANCE * fading**k for i in range(inputs)}
    return shared(np.array(list(taps), np.int64)), shared(np.array(list(taps.values())))


class Analog(Member):
    """Gaussian process regression on the nearest neighbours in a delay embedding, with noise of variance `nugget`.

    To spare a sort, neighbour k of n is the nearest among the steps k, k + n, k + 2n, … back.
    """

    embedding: Embedding
    frame: int  # the history's, in which the embedding was standardised
    _importance: Vector
    _nugget: float
    _reach: int
    _places: IntVector  # of the steps that followed the neighbours
    _distances: Matrix
    _points: Matrix  # the neighbours', and last the present one
    _system: Matrix
    _shares: Vector

    def __init__(self, taps: IntMatrix, importance: Vector, rows: int, nugget: float, neighbours: int) -> None:
        self.embedding, self._importance, self._nugget = Embedding(taps, rows), importance, nugget
        self._reach = taps[:, 1:].max()
        self._places, self._shares = shared(np.zeros(neighbours, np.int64)), shared(np.zeros(neighbours))
        self._distances = scratch(1, max(tuning.FAST_LENGTH, tuning.SLOW_LENGTH))
        self._points, self._system = scratch(neighbours + 1, 1 + len(taps)), scratch(neighbours, neighbours + 1)

    @kernel
    def advance(self, history: History, path: Vector) -> None:
        line, embedding = history.line, self.embedding
        if self.frame != history.frame:
            self.frame = history.frame
            embedding.standardise(line)
            shape_gain = embedding.gains[1]  # one gain for all lags of the value keeps a shape in proportion
            for i in range(len(embedding.gains)):
                gain = shape_gain if embedding.taps[i, 0] == VALUE else embedding.gains[i]
                embedding.gains[i] = self._importance[i] * gain
        count, values = self._find_neighbours(line, len(path)), line.series[VALUE]
        for i in range(len(path)):
            path[i] = values[line.now]
        if count >= tuning.FEWEST_ANALOGS:
            self._find_shares(count)
            for k in range(count):
                for i in range(len(path)):
                    path[i] += self._shares[k] * (values[self._places[k] + i] - values[self._places[k] - 1])

    @kernel
    def _find_neighbours(self, line: DelayLine, leads: int) -> int:
        """Leave their places and points, and their squared distances in `_shares`. Gives their number."""
        first, stride, count = self._reach, len(self._places), 0
        candidates = max(line.now + 2 - leads - first, 0)
        distances, ages, weights = self._distances[0, :candidates], line.ages[first + leads - 1 :], line.weights[first:]
        for j in range(candidates):
            distances[j] = 0.0 if (ages[j] > leads) & (weights[j] > 0) else math.inf
        self.embedding.embed(line, line.now + 1, self._points[-1])
        self.embedding.add_distances(line, self._points[-1], first, distances)
        for k in range(min(stride, candidates)):
            nearest, least = 0, math.inf
            for j in range(candidates - 1 - k, -1, -stride):
                if distances[np.uint64(j)] < least:
                    nearest, least = j, distances[j] * (1 - 1e-6)  # so that rounding does not choose among equals
            if least < math.inf:
                self._places[count], self._shares[count] = first + nearest, least
                self.embedding.embed(line, first + nearest, self._points[count])
                count += 1
        return count

    @summing_kernel
    def _find_shares(self, count: int) -> None:
        """Solve (K + nugget·I)·shares = k, where the kernel is a constant plus a rational quadratic."""
        points, system, shares, total = self._points, self._system, self._shares, 1e-9
        for k in range(count):
            total += shares[k]
        sharpness = count / (tuning.ANALOG_WIDTH * total)
        for i in range(count):
            for k in range(np.uint64(i), np.uint64(count)):
                square = 0.0
                for axis in range(points.shape[1]):
                    square += (points[i, axis] - points[k, axis]) ** 2
                system[i, k] = 1 + 1 / (1 + sharpness * square)
            system[i, i] += self._nugget
            system[i, count] = 1 + 1 / (1 + sharpness * shares[i])
        eliminate(system, count, count + 1)
        for k in range(count):
            shares[k] = system[k, count]
        substitute(system, count, shares)
