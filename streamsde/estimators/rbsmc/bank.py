"""The paper's filter. Equation numbers are those of Soma, Yosui and Matsumoto."""

import math

import numpy as np

from streamsde.arrays import Cube, IntVector, Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.core.linalg import dot, quadratic_form
from streamsde.estimators.core.regression import condition, diffuse
from streamsde.estimators.rbsmc.draws import Draws
from streamsde.estimators.rbsmc.perceptron import features_of
from streamsde.estimators.rbsmc.priors import Prior


class ParticleBank(Struct):
    """Learns y = f(point) + noise. Each particle has an input layer, β, γ and a Kalman filter for the output weights.

    If not `marginal`, this is the paper's generic SMC: the particles sample the output weights too.
    """

    marginal: bool
    draws: Draws
    layers: Cube
    weights: Matrix
    covariances: Cube
    log_precisions: Matrix  # log β and log γ
    log_shares: Vector  # the importance weights, normalised
    shares: Vector
    ess: float  # the effective sample size, before any resampling
    log_evidence: float

    layer_walk: float
    walk: float
    variances: Vector
    precision_walks: Matrix  # for log β and log γ: step, low, high
    tail: float

    # Each particle's prediction, as `predict` left it.
    means: Vector
    doubts: Vector  # the variance that is due to the output weights
    noises: Vector
    _spreads: Matrix
    _point: Vector  # starts with 0 once the particles have changed
    _features: Vector
    _normals: Vector
    _children: IntVector

    def __init__(self, prior: Prior, particles: int, draws: Draws, marginal: bool = True) -> None:
        size, walks = len(prior.variances), (prior.log_beta, prior.log_gamma)
        self.marginal, self.draws, self.ess, self.tail = marginal, draws, particles, prior.tail
        self.layer_walk, self.walk, self.variances = prior.layer_walk, prior.walk, prior.variances
        self.precision_walks = np.array([[walk.step, walk.low, walk.high] for walk in walks])

        self.layers = prior.layer + prior.layer_sd * draws.normal(particles, *prior.layer.shape)
        self.weights = np.zeros((particles, size)) if marginal else draws.normal(particles, size) * prior.variances**0.5
        self.covariances = np.tile(np.diag(prior.variances) if marginal else np.zeros((0, 0)), (particles, 1, 1))
        self.log_precisions = np.column_stack([walk.start + walk.spread * draws.normal(particles) for walk in walks])
        self.shares, self.log_shares = np.full(particles, 1 / particles), np.full(particles, -math.log(particles))

        self.means, self.doubts, self.noises = np.zeros(particles), np.zeros(particles), np.zeros(particles)
        self._spreads, self._features = np.zeros((particles, size)), np.zeros(size)
        self._point = np.zeros(len(prior.layer))
        self._normals = np.zeros(2 + prior.layer.size + (0 if marginal else size))
        self._children = np.zeros(particles, np.int64)

    @kernel
    def predict(self, point: Vector) -> None:
        """The parts of the predictive mixture (7). A point's first entry is 1, for the biases."""
        features, known = self._features, True
        for i in range(len(point)):
            known &= self._point[i] == point[i]
            self._point[i] = point[i]
        if known:
            return
        for p in range(len(self.shares)):
            features_of(self.layers[p], point, features)
            self.means[p] = dot(self.weights[p], features)
            self.noises[p] = math.exp(-self.log_precisions[p, 0])
            if self.marginal:
                self.doubts[p] = quadratic_form(self.covariances[p], features, self._spreads[p])

    @kernel
    def learn(self, value: float) -> None:
        """Condition on the value just predicted (10, 11), and move on a step (5)."""
        for p in range(len(self.shares)):
            error, variance = value - self.means[p], self.doubts[p] + self.noises[p]
            self.log_shares[p] -= 0.5 * (math.log(2 * math.pi * variance) + error**2 / variance)
            if (error / self.tail) ** 2 > variance:
                variance = (error / self.tail) ** 2
                self.log_precisions[p, 0] -= 1
            if self.marginal:
                condition(self.weights[p], self.covariances[p], self._spreads[p], error, variance)
        self._point[0] = 0.0
        self._normalise()
        if self.ess < 0.5 * len(self.shares):
            self._resample()
        self._move()

    @kernel
    def _normalise(self) -> None:
        top, total, squares = -math.inf, 0.0, 0.0
        for p in range(len(self.shares)):
            top = max(top, self.log_shares[p])
        for p in range(len(self.shares)):
            self.shares[p] = math.exp(self.log_shares[p] - top)
            total += self.shares[p]
        log_total = math.log(total)
        for p in range(len(self.shares)):
            self.log_shares[p] = self.log_shares[p] - top - log_total
            self.shares[p] /= total
            squares += self.shares[p] ** 2
        self.log_evidence += top + log_total
        self.ess = 1 / squares

    @kernel
    def _resample(self) -> None:
        """Systematic resampling in place: a particle's further children take the slots of the childless."""
        children, count = self._children, len(self.shares)
        systematic(self.shares, self.draws.uniform(), children)
        free = 0
        for p in range(count):
            for _ in range(children[p] - 1):
                while children[free] > 0:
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
        """The walks of β, γ and the weights (2, 3, 4). No weight's variance grows past its prior."""
        normals, walks = self._normals, self.precision_walks
        count, width, hidden = self.layers.shape
        layers = self.layers.reshape(count, width * hidden)
        for p in range(count):
            self.draws.fill(normals)
            for i in range(2):
                moved = self.log_precisions[p, i] + walks[i, 0] * normals[len(normals) - 1 - i]
                self.log_precisions[p, i] = min(max(moved, walks[i, 1]), walks[i, 2])
            slack = math.exp(-self.log_precisions[p, 1])
            step = math.sqrt(self.layer_walk * slack)
            for i in range(width * hidden):
                layers[p, i] += step * normals[i]
            if self.marginal:
                diffuse(self.covariances[p], self.variances, self.walk * slack)
                continue
            for i in range(len(self.variances)):
                self.weights[p, i] += math.sqrt(self.walk * slack * self.variances[i]) * normals[width * hidden + i]


@kernel
def systematic(shares: Vector, offset: float, children: IntVector) -> None:
    """Deal as many children as there are particles, at even spacing along the shares, from an offset in [0, 1)."""
    count, dealt, total = len(shares), 0, 0.0
    for p in range(count):
        total += shares[p]
        reached = count if p == count - 1 else min(int(total * count + offset), count)
        children[p], dealt = reached - dealt, reached


@kernel
def _copy(matrices: Cube, source: int, target: int) -> None:
    original, copy = matrices[source], matrices[target]
    for i in range(original.shape[0]):
        for j in range(original.shape[1]):
            copy[i, j] = original[i, j]
