"""Forecasts, by simulating perceptrons drawn from the posterior."""

import math

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.contract import Band
from streamsde.estimators.core.delay import VALUE, DelayLine
from streamsde.estimators.core.linalg import cholesky, dot
from streamsde.estimators.rbsmc.bank import BETA
from streamsde.estimators.rbsmc.draws import Draws
from streamsde.estimators.rbsmc.mixture import mixture_band
from streamsde.estimators.rbsmc.network import Network
from streamsde.estimators.rbsmc.perceptron import features_of

_GROUPS = 4  # of paths, each of which follows one particle
_PAIRS = 4  # in a group
_PATHS = 2 * _PAIRS * _GROUPS
_SMOOTHING = 0.6  # each path's kernel, as a share of the paths' standard deviation


class Paths(Struct):
    """Paths come in pairs with opposite draws. The draws are fixed, so a forecast changes no later result."""

    values: Matrix  # a row for each step, from the newest reading on, and a column for each path
    mean_path: Vector  # from the first step on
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
        draws, self.mean_path = Draws(0), np.zeros(reach)
        self.shocks, self.weight_draws = _balanced(draws, reach), _balanced(draws, size)
        self.values, self.root = np.zeros((reach + 1, _PATHS)), np.zeros((size, size))
        self.deviations, self.features, self.point = np.zeros((_PAIRS, size)), np.zeros(size), np.zeros(width)
        self.shares, self.means, self.sds = np.full(_PATHS, 1 / _PATHS), np.zeros(_PATHS), np.zeros(_PATHS)

    def resized(self, reach: int) -> "Paths":
        """Paths of another length, whose draws are the same as far as both go."""
        paths, shared = Paths(reach, len(self.point), len(self.features)), min(reach, len(self.mean_path))
        paths.shocks = np.random.default_rng(0).standard_normal((reach, len(self.shocks))).T
        paths.shocks[:, :shared], paths.weight_draws = self.shocks[:, :shared], self.weight_draws
        return paths

    def sample(self, network: Network, line: DelayLine, count: int, rng: np.random.Generator) -> Matrix:
        """Independent paths from the newest step to the line's end, one to a row. It replaces the fixed draws."""
        batches = []
        for _ in range(math.ceil(count / len(self.shocks))):
            self.shocks = rng.standard_normal(self.shocks.shape)
            self.weight_draws = rng.standard_normal(self.weight_draws.shape)
            self.simulate(network, line, line.ahead)
            batches.append(rng.permutation(self.values.T[::2]))  # one of each pair
        return np.vstack(batches)[:count]

    @kernel
    def simulate(self, network: Network, line: DelayLine, steps: int) -> None:
        """Run the paths from the line's newest step, with the inputs that it holds for the coming ones."""
        bank, start, p, total = network.bank, line.latest[VALUE], -1, 0.0
        for step in range(steps):
            self.mean_path[step] = 0.0
        for path in range(_PATHS):
            pair, sign = path // 2, 1 - 2 * (path % 2)
            if path % (2 * _PAIRS) == 0:
                while total < path / _PATHS + 0.5 / _GROUPS:
                    p += 1
                    total += bank.shares[p]
                self._draw_weights(bank.covariances[p], pair)
            noise_sd = math.exp(-0.5 * bank.log_precisions[p, BETA])
            value = self.values[0, path] = start
            for step in range(1, steps + 1):
                network.embedding.embed(line, line.now + step, self.point)
                features_of(bank.layers[p], self.point, self.features)
                own = variance = 0.0
                for other in range(_PAIRS):  # the group's draws estimate φᵀPφ
                    deviation = dot(self.deviations[other], self.features)
                    own = deviation if other == pair % _PAIRS else own
                    variance += deviation**2 / _PAIRS
                output, trust = network.extent.tempered(self.point, dot(bank.weights[p], self.features), variance)
                output += sign * (math.sqrt(trust) * own + noise_sd * self.shocks[pair, step - 1])
                value = network.extent.confined(start, step, value, network.output.to_value(output, value))
                line.series[VALUE, line.now + step] = self.values[step, path] = value
                self.mean_path[step - 1] += value / _PATHS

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


def _balanced(draws: Draws, columns: int) -> Matrix:
    """Normals for each pair of paths, in orthogonal blocks: over 16 steps, a linear model's noise adds up exactly."""
    pairs = _PATHS // 2
    blocks = np.linalg.qr(draws.normal(math.ceil(columns / pairs), pairs, pairs)).Q
    return np.hstack(list(math.sqrt(pairs) * blocks))[:, :columns]
