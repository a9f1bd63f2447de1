"""Bayesian linear regression from running sums, averaged over how many of its features to use."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, summing_kernel
from streamsde.estimators.core.linalg import eliminate, scratch, substitute

_ROUNDING = 1e-14
_TINY = 1e-300
_FREEDOM = 0.9  # how far a weight's prior variance follows the weight


class Ridge(Struct):
    """Regresses several targets, each a step further ahead, on the same features. No result depends on their units.

    Adding a row is cheap, and solving may wait. One elimination gives the evidence for every leading subset of the
    features, so the features come in order of promise.
    """

    sums: Matrix  # of products: the upper triangle of the features', then features by targets; last, targets squared
    rows: float
    weights: Matrix
    unexplained: float = 1.0  # the share of the first target's variance
    variances: Vector  # the prior's, for standardised weights
    _prior: Vector  # what `variances` start from, and are drawn back to
    _keep: float
    _selectivity: float  # the power of the evidence; zero uses all features
    _system: Matrix
    _work: Matrix

    def __init__(self, prior: Vector, targets: int, memory: float, selectivity: float) -> None:
        size = len(prior)
        self.sums, self.weights = np.zeros((size + 1, size + targets)), np.zeros((targets, size))
        self.variances, self._prior = prior.copy(), prior
        self._keep, self._selectivity = 1 - 1 / memory, selectivity
        self._system, self._work = scratch(size, size + targets), scratch(2, size)

    @summing_kernel
    def clear(self) -> None:
        self.rows = 0.0
        for i in range(len(self.sums)):
            for j in range(self.sums.shape[1]):
                self.sums[i, j] = 0.0

    @summing_kernel
    def add(self, row: Vector, weight: float) -> None:
        """Learn a row: the features, then the targets."""
        sums, keep, size = self.sums, self._keep, len(self._prior)
        for i in range(size):
            along = weight * row[i]
            for j in range(np.uint64(i), np.uint64(len(row))):
                sums[i, j] = keep * sums[i, j] + along * row[j]
        for j in range(size, len(row)):
            sums[size, j] = keep * sums[size, j] + weight * row[j] ** 2
        self.rows = keep * self.rows + 1

    @summing_kernel
    def solve(self) -> None:
        sums, system, penalty = self.sums, self._system, self._work[0]
        size, width = system.shape
        noise = self.unexplained / self.rows
        for i in range(size):
            for j in range(np.uint64(i), np.uint64(width)):
                system[i, j] = sums[i, j]
            penalty[i] = (noise / self.variances[i] + _ROUNDING) * sums[i, i] + _TINY
            system[i, i] += penalty[i]
        eliminate(system, size, width)
        for target in range(width - size):
            self._average_orders(target)
            substitute(system, size, self.weights[target])
        for i in range(size):  # a step of expectation maximisation
            seen = sums[i, i] * (self.weights[0, i] ** 2 / (sums[size, size] + _TINY) + noise / system[i, i])
            self.variances[i] = self._prior[i] + _FREEDOM * (seen - self._prior[i])

    @summing_kernel
    def _average_orders(self, target: int) -> None:
        """Copy a target's right-hand side, with each entry scaled by the probability that its feature is in use."""
        system, penalty, evidence, side = self._system, self._work[0], self._work[1], self.weights[target]
        size = len(side)
        total = self.sums[size, size + target] + _TINY
        independent = 1 / (1 + target / 2)  # the share of rows, since far targets overlap
        left, log_odds, best = total, 0.0, 0.0
        for i in range(size):
            side[i] = system[i, size + target]
            rest = max(left - side[i] ** 2 / system[i, i], _ROUNDING * total)
            if self._selectivity > 0:
                complexity = math.log(1 + independent * max(system[i, i] / penalty[i] - 1, 0.0))
                log_odds += self._selectivity / 2 * (independent * self.rows * math.log(left / rest) - complexity)
                evidence[i], best = log_odds, max(best, log_odds)
            left = rest
        if target == 0:
            self.unexplained = left / total
        if self._selectivity > 0:
            mass = 0.0
            for i in range(size - 1, -1, -1):
                mass += math.exp(max(evidence[i] - best, -100.0))
                side[i] *= mass
            for i in range(size):
                side[i] /= mass + math.exp(-best)
