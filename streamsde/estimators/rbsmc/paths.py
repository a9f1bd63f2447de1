"""Forecasts, by simulating perceptrons drawn from the posterior."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.contract import Band
from streamsde.estimators.core.linalg import cholesky, dot
from streamsde.estimators.rbsmc.bank import ParticleBank
from streamsde.estimators.rbsmc.domain import Domain
from streamsde.estimators.rbsmc.draws import Draws
from streamsde.estimators.rbsmc.embedding import Embedding
from streamsde.estimators.rbsmc.mixture import mixture_band
from streamsde.estimators.rbsmc.perceptron import features_of

_GROUPS = 4  # of paths, each of which follows one particle
_PAIRS = 4  # in a group
_PATHS = 2 * _PAIRS * _GROUPS
_SMOOTHING = 0.6  # each path's kernel, as a share of the paths' spread


class Paths(Struct):
    """Paths come in pairs with opposite draws. The draws are fixed, so a forecast changes no later result."""

    values: Matrix  # a row for each step, from the newest reading on, and a column for each path
    shocks: Matrix  # for each pair and step
    weight_draws: Matrix
    root: Matrix
    deviations: Matrix  # of a group's output weights from their mean
    features: Vector
    point: Vector
    shares: Vector
    means: Vector
    sds: Vector

    def __init__(self, reach: int, width: int, size: int) -> None:
        draws = Draws(0)
        self.shocks, self.weight_draws = _balanced(draws, reach), _balanced(draws, size)
        self.values, self.root = np.zeros((reach + 1, _PATHS)), np.zeros((size, size))
        self.deviations, self.features, self.point = np.zeros((_PAIRS, size)), np.zeros(size), np.zeros(width)
        self.shares, self.means, self.sds = np.full(_PATHS, 1 / _PATHS), np.zeros(_PATHS), np.zeros(_PATHS)

    @kernel
    def simulate(self, bank: ParticleBank, embedding: Embedding, domain: Domain, track: Matrix, steps: int) -> None:
        """`track` holds the past from column `reach` on, newest first, and before it the inputs to come."""
        newest = len(self.values) - 1
        start, p, total = track[0, newest], -1, 0.0
        for path in range(_PATHS):
            pair, sign = path // 2, 1 - 2 * (path % 2)
            if path % (2 * _PAIRS) == 0:
                while total < path / _PATHS + 0.5 / _GROUPS:
                    p += 1
                    total += bank.shares[p]
                self._draw_weights(bank.covariances[p], pair)
            noise_sd = math.exp(-0.5 * bank.log_precisions[p, 0])
            value = self.values[0, path] = start
            for step in range(1, steps + 1):
                embedding.embed(track, newest - step, self.point)
                features_of(bank.layers[p], self.point, self.features)
                own = doubt = 0.0
                for other in range(_PAIRS):  # the group's draws estimate φᵀPφ
                    deviation = dot(self.deviations[other], self.features)
                    own = deviation if other == pair % _PAIRS else own
                    doubt += deviation**2 / _PAIRS
                output, trust = domain.tempered(self.point, dot(bank.weights[p], self.features), doubt)
                output += sign * (math.sqrt(trust) * own + noise_sd * self.shocks[pair, step - 1])
                value = domain.confined(start, step, value, embedding.origin(value) + embedding.unit * output)
                track[0, newest - step] = self.values[step, path] = value

    @kernel
    def _draw_weights(self, covariance: Matrix, first: int) -> None:
        cholesky(covariance, self.root)
        for pair in range(_PAIRS):
            for i in range(len(self.root)):
                self.deviations[pair, i] = dot(self.root[i], self.weight_draws[first + pair])

    @kernel
    def band(self, steps: float, extra: float) -> Band:
        """The paths' band some steps on, with `extra` variance. The kernels leave the mean and variance as they are."""
        after = math.ceil(steps)
        mean = variance = 0.0
        for path in range(_PATHS):
            later = self.values[after, path]
            self.means[path] = later + (after - steps) * (self.values[after - 1, path] - later)
            mean += self.means[path] / _PATHS
        for path in range(_PATHS):
            variance += (self.means[path] - mean) ** 2 / _PATHS
        for path in range(_PATHS):
            self.means[path] = mean + math.sqrt(1 - _SMOOTHING**2) * (self.means[path] - mean)
            self.sds[path] = math.sqrt(_SMOOTHING**2 * variance + extra)
        return mixture_band(self.shares, self.means, self.sds)

    @kernel
    def guess(self, step: int, later: int, value: float) -> float:
        """The mean at a step, given the value at a later one."""
        mean = later_mean = covariance = variance = 0.0
        for path in range(_PATHS):
            mean += self.values[step, path] / _PATHS
            later_mean += self.values[later, path] / _PATHS
        for path in range(_PATHS):
            covariance += (self.values[step, path] - mean) * (self.values[later, path] - later_mean)
            variance += (self.values[later, path] - later_mean) ** 2
        return mean + (covariance / variance * (value - later_mean) if variance > 0 else 0.0)


def _balanced(draws: Draws, columns: int) -> Matrix:
    """Normals for each pair of paths, in orthogonal blocks: over 16 steps, a linear model's noise adds up exactly."""
    pairs = _PATHS // 2
    blocks = np.linalg.qr(draws.normal(math.ceil(columns / pairs), pairs, pairs)).Q
    return np.hstack(list(math.sqrt(pairs) * blocks))[:, :columns]
