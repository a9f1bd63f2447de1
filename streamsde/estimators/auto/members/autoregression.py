"""Members that regress the next change on a delay embedding, and on products of its coordinates."""

import math
from functools import cache
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np

from streamsde.arrays import IntMatrix, Matrix, Vector
from streamsde.compiled import kernel, shared
from streamsde.estimators.auto import tuning
from streamsde.estimators.auto.history import History
from streamsde.estimators.auto.members.protocol import Member
from streamsde.estimators.core.delay import FIRST_INPUT, VALUE, DelayLine
from streamsde.estimators.core.embedding import LEVEL, Embedding
from streamsde.estimators.core.linalg import dot, scratch
from streamsde.estimators.core.regression import Regression

Taps = dict[tuple[int, int, int], float]  # each tap, with the prior sd of its standardised weight

# Prior standard deviations. That of a change falls as one over the root of its lag, from 1.
_CONSTANT_SD, _LEVEL_SD, _OLDER_LEVEL_SD, _STRETCH_SD, _PRODUCT_SD = 0.3, 0.5, 0.1, 0.3, 0.2
_CORE_INPUTS = 3  # the most input taps in products, whose number grows as the square


class Terms(NamedTuple):
    """What an autoregression regresses on."""

    lags: int  # successive changes of its own row
    input_lags: int = 0  # successive changes, shared out among the inputs
    stretches: tuple[int, ...] = ()  # the ends of longer and longer changes
    degree: int = 1  # of the products of the core taps
    core_lags: int = 0  # the core: so many values of its own row, and the inputs' levels
    direct: bool = False  # it learns each lead, instead of iterating the first
    row: int = VALUE


class Features(NamedTuple):
    """A point of the embedding, and then products of earlier features. Streams share these arrays."""

    taps: IntMatrix
    products: IntMatrix
    prior: Vector  # the variance of each feature's standardised weight


@cache
def features_for(terms: Terms, inputs: int) -> Features:
    core = _core_taps(terms, inputs)
    taps = core | _linear_taps(terms, inputs)
    pairs = list(combinations_with_replacement(range(1, 1 + len(core)), 2))
    triples = combinations_with_replacement(range(1, 1 + min(len(core), 3)), 3) if terms.degree > 2 else ()
    products = pairs + [(1 + len(taps) + pairs.index((i, j)), k) for i, j, k in triples]
    prior = np.array([_CONSTANT_SD, *taps.values(), *[_PRODUCT_SD] * len(products)]) ** 2
    factors = np.array(products, np.int64).reshape(-1, 2)
    return Features(shared(np.array(list(taps), np.int64)), shared(factors), shared(prior))


def _core_taps(terms: Terms, inputs: int) -> Taps:
    if terms.degree == 1:
        return {}
    taps = {(terms.row, 1, LEVEL): _LEVEL_SD}
    taps |= {(terms.row, lag, LEVEL): _OLDER_LEVEL_SD for lag in range(2, terms.core_lags + 1)}
    return taps | {(FIRST_INPUT + i, 1, LEVEL): _LEVEL_SD for i in range(min(inputs, _CORE_INPUTS))}


def _linear_taps(terms: Terms, inputs: int) -> Taps:
    """In order of promise."""
    own, rows = terms.row, range(FIRST_INPUT, FIRST_INPUT + (inputs if terms.input_lags else 0))
    newest = 1 if terms.direct else 0  # an iterated model is told the inputs of the step that it predicts
    input_lags = min(terms.input_lags, max(2 * terms.input_lags // (inputs + 1), 2))
    taps = {(own, 1, 2): 1.0} | {(row, 1, LEVEL): _LEVEL_SD for row in (own, *rows)}
    for k in range(max(terms.lags, input_lags)):
        if k < terms.lags:
            taps[own, 1 + k, 2 + k] = (1 + k) ** -0.5
        if k < input_lags:
            taps |= {(row, newest + k, newest + k + 1): (1 + k) ** -0.5 for row in rows}
    return taps | {(own, 1 + near, 1 + far): _STRETCH_SD * near**-0.5 for near, far in pairwise(terms.stretches)}


class Autoregression(Member):
    """Each weight's prior variance follows the weight (automatic relevance determination).

    `selectivity` is as in `Regression.solve`. A row's weight is the step's to the power `evenness`: at 0 this is
    least squares, and at 2 quiet and rough spells count alike. It is solved at least every `patience` steps.
    """

    embedding: Embedding
    regression: Regression
    prior: Vector
    frame: int  # the history's, in which the embedding was standardised
    targets: int  # the line's, that it has caught up with
    unsolved: int  # rows
    unexplained: float = 1.0  # the share of the change's variance, at the last solution
    usual_square: float  # of its errors
    _products: IntMatrix
    _first_prior: Vector
    _work: Matrix  # a row, and the penalties
    _row: int
    _memory: int
    _selectivity: float
    _evenness: int
    _patience: int

    def __init__(
        self, terms: Terms, inputs: int, memory: int, selectivity: float = 0.0, evenness: int = 1, patience: int = 32
    ) -> None:
        features = features_for(terms, inputs)
        size, leads = len(features.prior), tuning.LEADS if terms.direct else 1
        self.embedding, self.regression = Embedding(features.taps, 1 + inputs), Regression(size, leads, memory)
        self.prior, self._first_prior, self._products = features.prior.copy(), features.prior, features.products
        self._work, self._row, self._memory = scratch(2, size + leads), terms.row, memory
        self._selectivity, self._evenness, self._patience = selectivity, evenness, patience

    @kernel
    def advance(self, history: History, path: Vector) -> None:
        if self.targets != history.line.targets:
            self._catch_up(history)
        line, weights, row = history.line, self.regression.weights, self._work[0]
        values, now = line.series[self._row], line.now
        for i in range(len(path)):
            if len(weights) == 1 or i == 0:
                self._write_features(line, now + 1 + i)
            value = values[now + i] + dot(row, weights[0]) if len(weights) == 1 else values[now] + dot(row, weights[i])
            path[i] = values[now + 1 + i] = history.bounded(value, i + 1) if self._row == VALUE else value

    @kernel
    def expect(self, history: History, steps: float) -> float:
        if steps != 1 or len(self.regression.weights) > 1:
            return math.nan
        self._write_features(history.line, history.line.now + 1)
        return history.bounded(history.line.latest[VALUE] + dot(self._work[0], self.regression.weights[0]), 1)

    @kernel
    def simulate(self, line: DelayLine, interval: float, path: Vector) -> bool:
        if len(self.regression.weights) > 1 or not self.embedding.has_inputs():
            return False
        values = line.series[VALUE]
        for i in range(len(path)):
            self._write_features(line, line.now + 1 + i)
            path[i] = values[line.now + 1 + i] = values[line.now + i] + dot(self._work[0], self.regression.weights[0])
        return True

    @kernel
    def _catch_up(self, history: History) -> None:
        """Learn the targets that it has missed or, in a new frame, all that it would remember."""
        line, regression, row = history.line, self.regression, self._work[0]
        leads, size = regression.weights.shape
        due = self.frame != history.frame
        if due:
            self.frame, self.targets = history.frame, 0
            self.embedding.standardise(line)
            regression.clear()
        first, values = (
            line.first_target_after(max(self.targets, line.targets - 3 * self._memory)),
            line.series[self._row],
        )
        self.targets, learned = line.targets, False
        for last in range(max(first, leads), line.now + 1):
            place = last + 1 - leads
            usable = line.weights[last] > 0 and line.weights[place] > 0 and line.ages[last] >= leads + tuning.SETTLING
            learned = usable and self._write_features(line, place) and math.isfinite(values[last])
            if learned:
                for i in range(leads):
                    row[size + i] = values[place + i] - values[place - 1]
                regression.add(row, line.weights[place] ** self._evenness)
                self.unsolved += 1
        if learned:
            square = (row[size] - dot(row, regression.weights[0])) ** 2
            due |= square > tuning.SOLVE_SURPRISE * self.usual_square
            self.usual_square += tuning.CONSENSUS_RATE * (square - self.usual_square)
        if due or self.unsolved >= min(self._patience, 1 + line.targets // tuning.SOLVE_AGE):
            self._solve()

    @kernel
    def _solve(self) -> None:
        regression, penalties, size = self.regression, self._work[1], len(self.prior)
        total = regression.squares[size] + 1e-300
        noise = self.unexplained / max(regression.rows, 1.0)
        for i in range(size):
            penalties[i] = noise * regression.squares[i] / self.prior[i]
        regression.solve(penalties, self._selectivity)
        for i in range(size):  # a step of expectation maximisation
            seen = regression.squares[i] * (regression.weights[0, i] ** 2 / total + noise * regression.variances[i])
            self.prior[i] = self._first_prior[i] + tuning.PRIOR_FREEDOM * (seen - self._first_prior[i])
        self.unsolved, self.unexplained = 0, regression.residual / total

    @kernel
    def _write_features(self, line: DelayLine, place: int) -> bool:
        row, first = self._work[0], 1 + len(self.embedding.taps)
        known = self.embedding.embed(line, place, row)
        for i in range(len(self._products)):
            row[first + i] = row[self._products[i, 0]] * row[self._products[i, 1]]
        return known
