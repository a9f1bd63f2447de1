"""A member that finds the moments most like this one, and forecasts what followed them."""

import math

import numpy as np

from streamsde.arrays import IntMatrix, IntVector, Matrix, Vector
from streamsde.compiled import Struct, summing_kernel
from streamsde.estimators.auto.history import LEADS, VALUE, History
from streamsde.estimators.core.linalg import eliminate, scratch, substitute

_WIDTH = 20.0  # the kernel's squared length, in mean squared distances of the neighbours


class Analog(Struct):
    """Gaussian process regression on the nearest neighbours in a delay embedding.

    The history is dealt into as many hands as there are neighbours, and each hand gives its nearest moment.
    """

    moments: Matrix  # each column's running mean and variance
    count: int
    _axes: IntMatrix  # column and lag
    _importance: Vector
    _relative: float  # 1 compares shapes, whatever their level; 0 compares levels too
    _nugget: float
    _reach: int
    _neighbours: IntVector
    _distances: Matrix
    _points: Matrix
    _system: Matrix
    _shares: Vector
    _scales: Vector

    def __init__(
        self, axes: IntMatrix, importance: Vector, relative: bool, nugget: float, neighbours: int, length: int
    ) -> None:
        self._axes, self._importance, self._relative, self._nugget = axes, importance, float(relative), nugget
        self._reach, self.moments = axes[:, 1].max(), np.zeros((2, axes[:, 0].max() + 1))
        self._neighbours, self._shares = np.zeros(neighbours, int), np.zeros(neighbours)
        self._distances, self._scales = scratch(1, length), np.zeros(len(axes))
        self._points, self._system = np.zeros((len(axes), neighbours)), scratch(neighbours, neighbours + 1)

    @summing_kernel
    def learn(self, history: History) -> None:
        series, moments, now = history.series, self.moments, history.now
        self.count += 1
        rate = 1 / min(self.count, 1000)
        for column in range(moments.shape[1]):
            deviation = series[column, now] - moments[0, column]
            if column == VALUE:
                deviation -= self._relative * series[VALUE, now - min(self._axes[2, 1], history.age[now])]
            moments[0, column] += rate * deviation
            moments[1, column] = (1 - rate) * (moments[1, column] + rate * deviation**2)

    @summing_kernel
    def forecast(self, history: History, path: Vector) -> None:
        values, neighbours, shares = history.series[VALUE], self._neighbours, self._shares
        for lead in range(LEADS):
            path[lead] = values[history.now]
        count = self._search(history)
        if count < 8:
            return
        self._weigh(history, count)
        for k in range(count):
            for lead in range(LEADS):
                path[lead] += shares[k] * (values[neighbours[k] + lead + 1] - values[neighbours[k]])

    @summing_kernel
    def _search(self, history: History) -> int:
        """Find the neighbours, leave their squared distances in `_shares`, and say how many there are."""
        series, now, reach, distances = history.series, history.now, self._reach, self._distances[0]
        candidates, values, ages = now - LEADS + 1 - reach, series[VALUE, reach:], history.age[reach + LEADS :]
        weights = history.weight[reach + LEADS :]
        for j in range(candidates):
            distances[j] = 0.0 if (ages[j] > LEADS) & (weights[j] > 0) else math.inf
        for axis in range(len(self._axes) if candidates > 0 else 0):
            column, lag = self._axes[axis, 0], self._axes[axis, 1]
            variance, relative = self.moments[1, column], self._relative if column == VALUE else 0.0
            scale = self._scales[axis] = self._importance[axis] / math.sqrt(variance) if variance > 1e-200 else 0.0
            lagged = series[column, reach - lag :]
            here = series[column, now - min(lag, history.age[now])] - relative * series[VALUE, now]
            for j in range(candidates):
                distances[j] += (scale * (lagged[j] - relative * values[j] - here)) ** 2
        count, hands = 0, len(self._neighbours)
        for hand in range(min(hands, candidates)):
            nearest, least = 0, math.inf
            for j in range(candidates - 1 - hand, -1, -hands):
                if distances[j] < least * (1 - 1e-6):  # so that rounding does not choose among equals
                    nearest, least = j, distances[j]
            if least < math.inf:
                self._neighbours[count], self._shares[count] = reach + nearest, least
                count += 1
        return count

    @summing_kernel
    def _weigh(self, history: History, count: int) -> None:
        """Turn the distances into each neighbour's share of the forecast."""
        series, points, system, shares = history.series, self._points, self._system, self._shares
        total = 1e-9
        for k in range(count):
            total += shares[k]
        sharpness = count / (_WIDTH * total)
        for axis in range(len(self._axes)):
            column, lag = self._axes[axis, 0], self._axes[axis, 1]
            relative = self._relative if column == VALUE else 0.0
            for k in range(count):
                place = self._neighbours[k]
                points[axis, k] = self._scales[axis] * (series[column, place - lag] - relative * series[VALUE, place])
        for i in range(count):
            row = system[i]
            for k in range(count):
                row[k] = 0.0
            for axis in range(len(self._axes)):
                own = points[axis, i]
                for k in range(count):
                    row[k] += (points[axis, k] - own) ** 2
            for k in range(count):
                row[k] = 1 + 1 / (1 + sharpness * row[k])
            row[i] += self._nugget
            row[count] = 1 + 1 / (1 + sharpness * shares[i])
        eliminate(system, count, count + 1)
        for k in range(count):
            shares[k] = system[k, count]
        substitute(system, count, shares)
