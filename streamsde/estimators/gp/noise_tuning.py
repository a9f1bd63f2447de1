"""Noise levels that follow the stream, by stochastic ascent of the log-likelihood."""

import math

import numpy as np

from streamsde.arrays import Cube, IntVector, Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.core.linalg import dot
from streamsde.estimators.core.matrices import add_outer, copy_into, multiply, multiply_transposed, transform
from streamsde.estimators.gp.belief import Belief
from streamsde.estimators.gp.step import Step

_STEP_SIZE = 0.04  # the typical step of a level's logarithm, once the first readings are past
_LARGEST_STEP = 4.0  # typical steps, so that one outlier moves a level little
_RECENT = 50  # readings
_NEGLIGIBLE = 1e-3  # of a prediction's variance; a level falls no lower, so that it can come back
# A level's share of a prediction's variance cannot exceed 1. The derivatives leave out the weights, though, and can
# grow while those are vague. Past this share a level stays as it is, and past this sum they are set to zero.
_IMPLAUSIBLE_SHARE, _IMPLAUSIBLE_SUM = 2.0, 3.0


class NoiseTuner(Struct):
    """Carries the derivatives of the states' mean and covariance by the logarithm of each free noise level.

    A source below the number of states is that state's diffusion; the rest are the sensors' noises. A `relative`
    tuner sets only the levels' ratios, and so is not misled by a change in their common size.
    """

    sources: IntVector
    relative: bool
    count: int
    valid: bool  # the derivatives have followed the filter since the last reading
    explained: float  # the share of the last prediction's variance that came from the free levels
    means: Matrix  # the derivatives, for each source
    covariances: Cube
    shares: Vector  # of a prediction's variance, averaged over recent readings
    information: Vector  # Fisher's, likewise
    factors: Vector  # by which the last reading would multiply each level
    _product: Matrix
    _gain: Vector
    _moved: Vector

    def __init__(self, states: int, sources: list[int], relative: bool = False) -> None:
        count = len(sources)
        super().__init__(sources=sources, relative=relative)
        self.shares, self.information, self.factors = np.zeros(count), np.zeros(count), np.ones(count)
        self.means, self.covariances = np.zeros((count, states)), np.zeros((count, states, states))
        self._product, (self._gain, self._moved) = np.zeros((states, states)), np.zeros((2, states))

    @kernel
    def propagate(self, step: Step, diffusion: Vector) -> None:
        """Follow a step: m' ← Φ m' and P' ← Φ P' Φᵀ + Q'."""
        n = len(diffusion)
        self.valid &= not step.doubled
        for k in range(len(self.sources)):
            source, mean, covariance = self.sources[k], self.means[k], self.covariances[k]
            transform(step.propagator, mean, self._moved)
            copy_into(self._moved, mean)
            multiply(step.propagator, covariance, self._product)
            multiply_transposed(self._product, step.propagator, covariance)
            for i in range(n):
                for j in range(i + 1):
                    if source < n and not step.doubled:
                        covariance[i, j] += diffusion[source] * step.unit_noise(source, i, j)
                    covariance[j, i] = covariance[i, j]

    @kernel
    def update(self, belief: Belief, row: Vector, sensor: int, variance: float, score: float, precision: float) -> None:
        """Follow an update that the belief is about to get, and find the factors. `variance` is that of h·x."""
        n, gain, cross = belief.states, self._gain, self._moved
        transform(belief.covariance, row, gain)
        for i in range(n):
            gain[i] *= precision
        self.count += self.valid
        self.explained = 0.0
        for k in range(len(self.sources)):
            mean, covariance = self.means[k], self.covariances[k]
            transform(covariance, row, cross)
            by_mean, by_variance = dot(row, mean), dot(row, cross)  # the derivatives of ŷ and of S
            if self.sources[k] == n + sensor:
                by_variance += max(1 / precision - variance, 0.0)
            add_outer(covariance, -1.0, gain, cross)
            for i in range(n):
                cross[i] -= gain[i] * by_variance  # now S times the derivative of the gain
                mean[i] += cross[i] * score - gain[i] * by_mean
            add_outer(covariance, -1.0, cross, gain)
            self.explained += by_variance * precision
            self.factors[k] = self._ascend(k, by_mean, by_variance * precision, score, precision)
        self.valid = True
        if not self.explained < _IMPLAUSIBLE_SUM:
            self.explained = 0.0
            self.forget()

    @kernel
    def _ascend(self, k: int, by_mean: float, share: float, score: float, precision: float) -> float:
        """The factor on one level: a step of its logarithm along the gradient, in units of the gradient's sd."""
        if not (self.valid and share < _IMPLAUSIBLE_SHARE):
            return 1.0
        weight = 1 / min(max(self.count, 1), _RECENT)
        self.shares[k] += weight * (share - self.shares[k])
        usual = self.shares[k]
        share -= usual * self.relative
        gradient = by_mean * score + share * (score * score / precision - 1) / 2
        information = share * share / 2 + by_mean * by_mean * precision
        self.information[k] += weight * (information - self.information[k])
        size = max(_STEP_SIZE, 0.5 / math.sqrt(self.count + 4))
        step = size * min(abs(gradient) / math.sqrt(self.information[k]), _LARGEST_STEP)
        growth = 1 + step + step * step / 2  # exp(step), nearly
        if gradient > 0 and not (self.relative and usual > 1 - _NEGLIGIBLE):
            return growth
        return 1 / growth if gradient < 0 and usual > _NEGLIGIBLE else 1.0

    @kernel
    def forget(self) -> None:
        for i in range(self.means.size):
            self.means.flat[i] = 0.0
        for i in range(self.covariances.size):
            self.covariances.flat[i] = 0.0
