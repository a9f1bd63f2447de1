"""The paper's filter. Equation numbers are those of Soma, Yosui and Matsumoto.

| Equation | What it is | Where |
|---|---|---|
| (1) | The perceptron f, and noise of precision β | `perceptron.py`, `_log_likelihood` |
| (2) | The weights' random walk | `_walk_weights` |
| (3), (4) | The random walks of log γ and log β | `_walk_precisions` |
| (5) | The posterior, moved on a step | `_move` |
| (6) | The posterior, given a value | `learn` |
| (7) | The predictive distribution | `predict` |
| (8), (9) | Its split into input weights, which are sampled, and output weights | the fields of `ParticleBank` |
| (10) | The output weights' Kalman filter | `_condition` |
| (11) | The input weights' importance | `_reweigh`, `_normalise` |
"""

import math

import numpy as np

from streamsde.arrays import Cube, IntVector, Matrix, Vector
from streamsde.compiled import State, Struct, kernel
from streamsde.estimators.core.linalg import dot, quadratic_form
from streamsde.estimators.core.regression import condition, diffuse
from streamsde.estimators.rbsmc.draws import Draws
from streamsde.estimators.rbsmc.perceptron import features_of
from streamsde.estimators.rbsmc.priors import Prior

BETA, GAMMA = 0, 1  # the columns of `log_precisions`

_LEAST_ESS = 0.5  # of an island's particles; the usual point at which to resample


class ParticleBank(Struct):
    """Learns y = f(point) + noise. Each particle has an input layer, β, γ and a Kalman filter for the output weights.

    If not `marginal`, this is the paper's generic SMC: the particles sample the output weights too.

    The particles are divided into islands, and are weighted and resampled only against those of their own. Otherwise
    the descendants of one input layer would soon take every place, though a mixture of layers predicts better.
    """

    marginal: bool
    islands: int
    draws: Draws
    layers: Cube  # w⁽¹⁾, the input weights
    weights: Matrix  # the mean of w⁽²⁾, the output weights
    covariances: Cube  # of w⁽²⁾
    log_precisions: Matrix  # log β and log γ
    log_shares: Vector  # the importance weights, normalised
    shares: Vector
    ess: float  # the sum of the islands' effective sample sizes, before any resampling
    log_evidence: float

    # As in `Prior`.
    layer_walk: float
    walk: float
    variances: Vector
    precision_walks: Matrix  # for log β and log γ: step, low, high
    tail: float

    # Each particle's prediction, as `predict` left it.
    means: Vector
    weight_variances: Vector  # the part that is due to the output weights
    noise_variances: Vector
    _gains: Matrix  # Pφ
    _point: Vector  # starts with 0 once the particles have changed
    _features: Vector
    _normals: Vector
    _copies: IntVector

    def __init__(self, prior: Prior, particles: int, draws: Draws, marginal: bool = True) -> None:
        size, walks = len(prior.variances), (prior.log_beta, prior.log_gamma)
        self.marginal, self.draws, self.ess, self.tail = marginal, draws, particles, prior.tail
        self.layer_walk, self.walk, self.variances = prior.layer_walk, prior.walk, prior.variances
        self.precision_walks = np.array([[walk.step, walk.low, walk.high] for walk in walks])

        self.islands, width, hidden = prior.layers.shape
        sizes = np.diff(np.arange(self.islands + 1) * particles // self.islands)
        self.layers = prior.layers.repeat(sizes, axis=0) + prior.layer_sd * draws.normal(particles, width, hidden)
        self.weights = np.zeros((particles, size)) if marginal else draws.normal(particles, size) * prior.variances**0.5
        self.covariances = np.tile(np.diag(prior.variances) if marginal else np.zeros((0, 0)), (particles, 1, 1))
        self.log_precisions = np.column_stack([walk.start + walk.start_sd * draws.normal(particles) for walk in walks])
        self.shares, self.log_shares = np.full(particles, 1 / particles), np.full(particles, -math.log(particles))

        self.means, self.weight_variances, self.noise_variances = np.zeros((3, particles))
        self._gains, self._features = np.zeros((particles, size)), np.zeros(size)
        self._point = np.zeros(width)
        self._normals = np.zeros(2 + width * hidden + (0 if marginal else size))
        self._copies = np.zeros(particles, np.int64)

    def load(self, state: State) -> None:
        super().load(state)
        self._point[0] = 0.0

    @kernel
    def predict(self, point: Vector) -> None:
        """(7): each particle gives one Gaussian of the mixture. A point's first entry is 1, for the biases."""
        features, known = self._features, True
        for i in range(len(point)):
            known &= self._point[i] == point[i]
            self._point[i] = point[i]
        if known:
            return
        for p in range(len(self.shares)):
            features_of(self.layers[p], point, features)
            self.means[p] = dot(self.weights[p], features)
            self.noise_variances[p] = math.exp(-self.log_precisions[p, BETA])
            if self.marginal:
                self.weight_variances[p] = quadratic_form(self.covariances[p], features, self._gains[p])

    @kernel
    def learn(self, value: float) -> None:
        """(6): condition on the value just predicted. Then move on a step."""
        self._reweigh(value)
        self._condition(value)
        self._point[0], self.ess, count = 0.0, 0.0, len(self.shares)
        for island in range(self.islands):
            first, end = island * count // self.islands, (island + 1) * count // self.islands
            ess = self._normalise(first, end)
            self.ess += ess
            if ess < _LEAST_ESS * (end - first):
                self._resample(first, end)
        self._move()

    @kernel
    def _condition(self, value: float) -> None:
        """(10). An error beyond `tail` standard deviations is learned as if it were at that limit, and lowers β."""
        for p in range(len(self.shares)):
            error, variance = value - self.means[p], self.weight_variances[p] + self.noise_variances[p]
            if (error / self.tail) ** 2 > variance:
                variance = (error / self.tail) ** 2
                self.log_precisions[p, BETA] -= 1
            if self.marginal:
                condition(self.weights[p], self.covariances[p], self._gains[p], error, variance)

    @kernel
    def _reweigh(self, value: float) -> None:
        """(11): multiply each importance weight by its particle's likelihood."""
        for p in range(len(self.shares)):
            variance = self.weight_variances[p] + self.noise_variances[p]
            self.log_shares[p] += _log_likelihood(value - self.means[p], variance)
        self.log_evidence += _log_sum_exp(self.log_shares)

    @kernel
    def _normalise(self, first: int, end: int) -> float:
        """Section 3.1, for one island, which keeps its share of the whole. Gives its effective sample size."""
        mass, squares = (end - first) / len(self.shares), 0.0
        excess = _log_sum_exp(self.log_shares[first:end]) - math.log(mass)
        for p in range(first, end):
            self.log_shares[p] -= excess
            self.shares[p] = math.exp(self.log_shares[p])
            squares += self.shares[p] ** 2
        return mass**2 / squares

    @kernel
    def _resample(self, first: int, end: int) -> None:
        """Section 3.2, for one island, in place: a particle's further copies take the slots of those that get none."""
        copies, count, free = self._copies, len(self.shares), first
        systematic(self.shares[first:end], self.draws.uniform(), copies[first:end])
        for p in range(first, end):
            for _ in range(copies[p] - 1):
                while copies[free] > 0:
                    free += 1
                _copy(self.layers, p, free)
                _copy(self.covariances, p, free)
                for i in range(self.weights.shape[1]):
                    self.weights[free, i] = self.weights[p, i]
                for i in range(2):
                    self.log_precisions[free, i] = self.log_precisions[p, i]
                free += 1
            self.shares[p], self.log_shares[p] = 1 / count, -math.log(count)

    @kernel
    def _move(self) -> None:
        """(5): draw each particle's next β, γ and weights."""
        for p in range(len(self.shares)):
            self.draws.fill(self._normals)
            self._walk_precisions(p)
            self._walk_weights(p)

    @kernel
    def _walk_precisions(self, p: int) -> None:
        """(3) and (4), between bounds. They take the last two normals."""
        normals, walks = self._normals, self.precision_walks
        for i in range(2):
            moved = self.log_precisions[p, i] + walks[i, 0] * normals[len(normals) - 1 - i]
            self.log_precisions[p, i] = min(max(moved, walks[i, 1]), walks[i, 2])

    @kernel
    def _walk_weights(self, p: int) -> None:
        """(2). Output weights that are integrated out gain the step's variance instead."""
        normals, layer, variance = self._normals, self.layers[p], math.exp(-self.log_precisions[p, GAMMA])
        step, hidden = math.sqrt(self.layer_walk * variance), layer.shape[1]
        for i in range(len(layer)):
            for h in range(hidden):
                layer[i, h] += step * normals[np.uint64(i * hidden + h)]
        if self.marginal:
            diffuse(self.covariances[p], self.variances, self.walk * variance)
        else:
            for i in range(len(self.variances)):
                self.weights[p, i] += math.sqrt(self.walk * variance * self.variances[i]) * normals[layer.size + i]


@kernel
def _log_likelihood(error: float, variance: float) -> float:
    """(1), where the variance is 1/β. With the output weights integrated out, it is 1/β + φᵀPφ."""
    return -0.5 * (math.log(2 * math.pi * variance) + error**2 / variance)


@kernel
def _log_sum_exp(logs: Vector) -> float:
    top, total = -math.inf, 0.0
    for log in logs:
        top = max(top, log)
    for log in logs:
        total += math.exp(log - top)
    return top + math.log(total)


@kernel
def systematic(shares: Vector, offset: float, copies: IntVector) -> None:
    """Systematic resampling: count the copies of each particle, at even spacing from an offset in [0, 1)."""
    count, counted, total, mass = len(shares), 0, 0.0, 0.0
    for share in shares:
        mass += share
    for p in range(count):
        total += shares[p] / mass
        reached = count if p == count - 1 else min(int(total * count + offset), count)
        copies[p], counted = reached - counted, reached


@kernel
def _copy(matrices: Cube, source: int, target: int) -> None:
    original, copy = matrices[source], matrices[target]
    for i in range(original.shape[0]):
        for j in range(original.shape[1]):
            copy[i, j] = original[i, j]
