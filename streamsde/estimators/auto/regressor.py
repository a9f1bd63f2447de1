"""A member that regresses a column's change on a delay embedding, and on nonlinear functions of it."""

import math
from typing import NamedTuple

import numpy as np

from streamsde.arrays import IntMatrix, Matrix, Vector
from streamsde.compiled import Struct, kernel, summing_kernel
from streamsde.estimators.auto.history import INPUTS, VALUE, History
from streamsde.estimators.auto.ridge import Ridge
from streamsde.estimators.core.linalg import dot

LEVEL, CONSTANT = -2, -3  # in place of a term's second lag

_SETTLED = 4  # steps after a break, before which the embedding is too poor to learn from
_BOLDEST = 2.0  # a forecast change, in the largest ones seen
_CREDIT = 4096.0  # steps that may be learned again in a burst; each new step earns one


class Design(NamedTuple):
    """The features: terms, then products of earlier features, then hidden units on the first terms."""

    terms: IntMatrix  # column, lag, and the lag of the entry to subtract; a lag of −1 is the step being predicted
    products: IntMatrix
    hidden: Matrix  # a column for each unit, with its bias last
    prior: Vector  # the variance of each feature's standardised weight
    target: int
    leads: int  # 1: iterate a one-step model; else learn each lead directly
    memory: float  # steps
    selectivity: float  # how firmly the evidence picks the number of features; zero uses all
    evenness: int  # the power of the history's weights, which favour quiet steps
    patience: int  # the most steps between solutions


class Regressor(Struct):
    """The terms are standardised. When their scales have moved, it learns the history again under the new ones."""

    ridge: Ridge
    moments: Matrix  # each term's running mean and variance, then the centre and inverse scale in use
    count: int
    credit: float = _CREDIT
    unsolved: int
    mean_square_error: float
    _terms: IntMatrix
    _products: IntMatrix
    _hidden: Matrix
    _row: Vector
    _target: int
    _reach: int  # of the inputs' lags; −1 with no inputs
    _evenness: int
    _patience: int
    _recall: int  # the most steps to learn again

    def __init__(self, design: Design) -> None:
        self.ridge = Ridge(design.prior, design.leads, design.memory, design.selectivity)
        self._terms, self._products, self._hidden = design.terms, design.products, design.hidden
        self._target, self._evenness, self._patience = design.target, design.evenness, design.patience
        self._recall = int(3 * design.memory)
        self._reach = design.terms[design.terms[:, 0] >= INPUTS, 1:].max(initial=-1)
        self._row, self.moments = np.zeros(len(design.prior) + design.leads), np.zeros((4, len(design.terms)))

    @kernel
    def learn(self, history: History) -> None:
        """Learn from the latest step whose targets are all known."""
        origin = history.now - len(self.ridge.weights)
        if origin < 0 or not self._weight(history, origin) > 0:
            return
        self.count += 1
        self.unsolved += 1
        self.credit = min(self.credit + 1, _CREDIT)
        first, again = max(origin - self._recall, 0), self._follow_scales(history, origin)
        if again and self.credit >= origin - first:
            self.credit -= origin - first
            self._rescale()
        else:
            first, again = origin, False
        row, size = self._row, self.ridge.weights.shape[1]
        for place in range(first, origin + 1):
            weight = self._weight(history, place)
            if weight > 0:
                self._features(history, place)
                for lead in range(1, len(row) - size + 1):
                    row[size + lead - 1] = (
                        history.series[self._target, place + lead] - history.series[self._target, place]
                    )
                self.ridge.add(row, weight)
        square = float(row[size] - dot(row, self.ridge.weights[0])) ** 2
        if again or square > 6 * self.mean_square_error or self.unsolved >= min(self._patience, 1 + self.count // 64):
            self.ridge.solve()
            self.unsolved = 0
        self.mean_square_error += 0.05 * (square - self.mean_square_error)

    @kernel
    def forecast(self, history: History, path: Vector) -> None:
        """Write the target's next values into `path`, and into the history's future."""
        values, weights, now = history.series[self._target], self.ridge.weights, history.now
        for lead in range(len(path)):
            if len(weights) == 1 or lead == 0:
                self._features(history, now + lead)
            if len(weights) == 1:
                change = values[now + lead] - values[now] + dot(self._row, weights[0])
            else:
                change = dot(self._row, weights[lead])
            limit = _BOLDEST * history.largest_change[lead] if self._target == VALUE else math.inf
            path[lead] = values[now + lead + 1] = values[now] + min(max(change, -limit), limit)

    @kernel
    def _weight(self, history: History, origin: int) -> float:
        last = origin + len(self.ridge.weights)
        usable = history.weight[origin + 1] > 0 and history.age[last] >= last - origin + _SETTLED
        if self._reach >= 0:
            usable &= history.known[last] > min(last - origin + self._reach, history.age[last])
        return history.weight[origin + 1] ** self._evenness if usable else 0.0

    @kernel
    def _follow_scales(self, history: History, origin: int) -> bool:
        """Whether the scales in use have become unfit."""
        moments, terms, series = self.moments, self._terms, history.series
        rate, first, unfit = 1 / min(self.count, 1000), origin - history.age[origin], False
        for i in range(len(terms)):
            column, lag, other = terms[i, 0], terms[i, 1], terms[i, 2]
            deviation = series[column, max(origin - lag, first)]
            if other == LEVEL:
                deviation -= moments[0, i]
                moments[0, i] += rate * deviation
                moments[1, i] = (1 - rate) * (moments[1, i] + rate * deviation**2)
            elif other != CONSTANT:
                moments[1, i] += rate * ((deviation - series[column, max(origin - other, first)]) ** 2 - moments[1, i])
            spread = moments[1, i] * moments[3, i] ** 2
            off_centre = abs(moments[0, i] - moments[2, i]) * moments[3, i] > 0.7
            unfit |= moments[1, i] > 1e-200 and (off_centre or not 0.4 < spread < 2.5)
        return unfit

    @kernel
    def _rescale(self) -> None:
        moments = self.moments
        for i in range(moments.shape[1]):
            moments[2, i], moments[3, i] = (
                moments[0, i],
                1 / math.sqrt(moments[1, i]) if moments[1, i] > 1e-200 else 0.0,
            )
        self.ridge.clear()

    @summing_kernel
    def _features(self, history: History, origin: int) -> None:
        row, terms, series, moments, hidden = self._row, self._terms, history.series, self.moments, self._hidden
        latest = min(origin, history.now)
        first = latest - history.age[latest]
        for i in range(len(terms)):
            column, lag, other = np.uint64(terms[i, 0]), terms[i, 1], terms[i, 2]
            base = moments[2, i] if other <= LEVEL else series[column, np.uint64(max(origin - other, first))]
            term = (series[column, np.uint64(max(origin - lag, first))] - base) * moments[3, i]
            row[i] = 1.0 if other == CONSTANT else term
        for i in range(len(self._products)):
            row[len(terms) + i] = row[self._products[i, 0]] * row[self._products[i, 1]]
        units, count = row[len(terms) + len(self._products) :], hidden.shape[1]
        for k in range(count):
            units[k] = hidden[-1, k]
        for i in range(len(hidden) - 1):
            term = row[i]
            for k in range(count):
                units[k] += hidden[i, k] * term
        for k in range(count):
            units[k] /= math.sqrt(1 + units[k] ** 2)
