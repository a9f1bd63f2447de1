"""Bayesian linear regression, y = wᵀφ + noise, in its two forms.

`Regression` keeps sums of products: a row is cheap, the noise's variance need not be known, and the prior may change.
`condition` and `diffuse` are the Kalman filter, which keeps the posterior itself, for weights that move.
"""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel, summing_kernel
from streamsde.estimators.core.linalg import eliminate, scratch, substitute

_EPSILON = 2.0**-51
_ROUNDING = 1e-14  # of a sum of squares
_TINY = 1e-300


class Regression(Struct):
    """Regresses one or more targets on the same features. A row is the features and then the targets.

    One elimination gives the evidence for every leading subset of the features, so `solve` can average over how many
    to use. They should then come in order of promise. Target k is taken to lie k steps after the first.
    """

    products: Vector  # the upper triangle of Σ row·rowᵀ, row after row, as far as the features go
    squares: Vector  # its diagonal, for the features and the targets
    rows: float
    weights: Matrix  # the posterior mean, a row for each target
    variances: Vector  # of each weight given those after it, over the noise's
    residual: float  # the first target's sum of squares that the posterior leaves unexplained
    log_evidence: float  # for the first target with all features, the noise's variance integrated out
    _keep: float
    _system: Matrix
    _log_odds: Matrix

    def __init__(self, features: int, targets: int = 1, memory: float = math.inf) -> None:
        self.products = np.zeros(features * (features + 1) // 2 + features * targets)
        self.squares, self.weights = np.zeros(features + targets), np.zeros((targets, features))
        self.variances, self._keep = np.zeros(features), 1 - 1 / memory
        self._system, self._log_odds = scratch(features, features + targets), scratch(1, features)

    @kernel
    def clear(self) -> None:
        self.rows = 0.0
        for i in range(len(self.products)):
            self.products[i] = 0.0
        for i in range(len(self.squares)):
            self.squares[i] = 0.0

    @summing_kernel
    def add(self, row: Vector, weight: float) -> None:
        products, keep, width, start = self.products, self._keep, len(row), 0
        for i in range(len(self.variances)):
            along, shift = weight * row[i], np.uint64(start - i)
            for j in range(np.uint64(i), np.uint64(width)):  # unsigned, so that the loop is vectorised
                products[shift + j] = keep * products[shift + j] + along * row[j]
            start += width - i
        for i in range(width):
            self.squares[i] = keep * self.squares[i] + weight * row[i] ** 2
        self.rows = keep * self.rows + 1

    def add_all(self, table: Matrix) -> None:
        """Add many rows of weight 1 at once, forgetting none."""
        gram = table.T @ table
        self.products += gram[np.triu_indices(len(self.variances), m=len(gram))]
        self.squares += gram.diagonal()
        self.rows += len(table)

    @summing_kernel
    def solve(self, penalties: Vector, selectivity: float) -> None:
        """Find the posterior when each weight's prior variance is the noise's over its penalty.

        The subsets are averaged by their evidence to the power `selectivity`. At zero, all features are used.
        """
        system, start = self._system, 0
        size, width = system.shape
        for i in range(size):
            shift = np.uint64(start - i)
            for j in range(np.uint64(i), np.uint64(width)):
                system[i, j] = self.products[shift + j]
            system[i, i] += penalties[i] + _ROUNDING * self.squares[i] + _TINY
            start += width - i
        eliminate(system, size, width)
        for i in range(size):
            self.variances[i] = 1 / system[i, i]
        for target in range(width - size):
            self._weigh_subsets(target, penalties, selectivity)
            substitute(system, size, self.weights[target])

    @summing_kernel
    def _weigh_subsets(self, target: int, penalties: Vector, selectivity: float) -> None:
        """Put a target's right-hand side in `weights`, each entry times the probability that its feature is in use."""
        system, log_odds, side = self._system, self._log_odds[0], self.weights[target]
        size = len(side)
        total = residual = self.squares[size + target] + _TINY
        independent = 1 / (1 + target / 2)  # the share of the rows, since far targets overlap
        complexity = log_ratio = best = 0.0
        for i in range(size):
            side[i] = system[i, size + target]
            residual = max(residual - side[i] ** 2 / system[i, i], _ROUNDING * total)
            if target == 0 or selectivity > 0:
                complexity += math.log(1 + independent * max(system[i, i] / (penalties[i] + _TINY) - 1, 0.0))
                log_ratio = (independent * self.rows * math.log(total / residual) - complexity) / 2  # to no features
                log_odds[i] = selectivity * log_ratio
                best = max(best, log_odds[i])
        if target == 0:
            self.residual, self.log_evidence = residual, log_ratio - self.rows * math.log(total) / 2
        if selectivity > 0:
            mass = 0.0
            for i in range(size - 1, -1, -1):
                mass += math.exp(max(log_odds[i] - best, -100.0))
                side[i] *= mass
            for i in range(size):
                side[i] /= mass + math.exp(-best)


@kernel
def condition(weights: Vector, covariance: Matrix, gain: Vector, error: float, variance: float) -> None:
    """The Kalman update for an `error` whose `variance` is φᵀPφ plus the noise's. `gain` holds Pφ, and is overwritten.

    P stays exactly symmetric. Its diagonal is first raised by what rounding can take away, so it stays positive too.
    """
    if not (0 < variance < math.inf and math.isfinite(error)):
        return
    size, scale = len(gain), 1 / math.sqrt(variance)
    for i in range(size):
        gain[i] *= scale
        weights[i] += gain[i] * (error * scale)
        covariance[i, i] *= 1 + size * _EPSILON
    for i in range(size):
        along = gain[i]
        for j in range(size):
            covariance[i, j] -= along * gain[j]


@kernel
def diffuse(covariance: Matrix, prior: Vector, share: float) -> None:
    """The Kalman prediction: each weight walks by a `share` of its `prior` variance, and never past that."""
    for i in range(len(prior)):
        covariance[i, i] += max(min(share * prior[i], prior[i] - covariance[i, i]), 0.0)
