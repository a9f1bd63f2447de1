"""A Gaussian over the augmented state ξ: the states x, and then the weights z."""

import math

import numpy as np

from streamsde.arrays import IntVector, Matrix, Vector
from streamsde.compiled import Struct, kernel
from streamsde.estimators.core.matrices import add_outer, copy_into, multiply_transposed, transform

_ROUNDING = 1e-13  # an update removes this much less variance than it should, so that none turns negative


class Belief(Struct):
    states: int  # how many of the components are states
    mean: Vector
    covariance: Matrix
    lag: float  # how far the weights' clock trails the states'
    fixed: IntVector  # 1 for each weight that readings must not move
    _fp: Matrix
    _fpf: Matrix
    _cross: Vector  # the covariance of each component with what is observed
    _moving: Vector  # the same, with zeros for the components that get no gain

    def __init__(self, states: int, size: int) -> None:
        self.states = states
        self.mean, self.covariance = np.zeros(size), np.zeros((size, size))
        self.fixed, (self._cross, self._moving) = np.zeros(size, np.int64), np.zeros((2, size))
        self._fp, self._fpf = np.zeros((states, size)), np.zeros((states, states))

    @kernel
    def copy_from(self, other: "Belief") -> None:
        self.lag = other.lag
        copy_into(other.mean, self.mean)
        copy_into(other.covariance, self.covariance)

    @kernel
    def propagate(self, transition: Matrix, noise: Matrix) -> None:
        """Equation 23b over one step: P ← F P Fᵀ + Q. `transition` is the states' rows of F; the rest is identity."""
        multiply_transposed(transition, self.covariance, self._fp)  # F P, as P is symmetric
        multiply_transposed(self._fp, transition, self._fpf)
        copy_into(self._fp, self.covariance)
        for i in range(self.states):
            for k in range(i + 1):
                self.covariance[i, k] = self.covariance[k, i] = self._fpf[i, k] + noise[i, k]
            for k in range(self.states, len(self.mean)):
                self.covariance[k, i] = self._fp[i, k]

    @kernel
    def project(self, row: Vector) -> tuple[float, float]:
        """Equation 25 for one row h of H, before the sensor's noise: the mean h·x and the variance h P hᵀ."""
        mean = variance = 0.0
        for i in range(self.states):
            mean += row[i] * self.mean[i]
            for k in range(self.states):
                variance += row[i] * self.covariance[i, k] * row[k]
        return mean, variance

    @kernel
    def condition(self, row: Vector, score: float, precision: float, learning: bool) -> None:
        """Equation 26 for a reading of h·x, with `score` e/S and `precision` 1/S.

        A fixed weight gets no gain, and without `learning` none does. Its uncertainty still counts (Schmidt's filter).
        """
        transform(self.covariance, row, self._cross)
        self._update(score, precision * (1 - _ROUNDING), learning)

    @kernel
    def observe(self, index: int, value: float, precision: float) -> None:
        """Update by a direct reading of one component. A negative precision takes an earlier one back."""
        copy_into(self.covariance[index], self._cross)
        inverse = precision / (1 + precision * self.covariance[index, index])
        self._update(inverse * (value - self.mean[index]), inverse, True)

    @kernel
    def _update(self, score: float, precision: float, learning: bool) -> None:
        """With c = P hᵀ the gain is c/S, so ξ ← ξ + c e/S and P ← P − c cᵀ/S."""
        cross, moving, sign = self._cross, self._moving, math.copysign(1.0, precision)
        root, all_move = math.sqrt(abs(precision)), True  # the same factor on both sides keeps P exactly symmetric
        for i in range(len(cross)):
            moves = i < self.states or (learning and not self.fixed[i])
            self.mean[i] += cross[i] * score * moves
            cross[i] *= root
            moving[i] = cross[i] * moves
            all_move &= moves
        add_outer(self.covariance, -sign, moving, cross)
        if not all_move:  # the others' covariances with those that move
            for i in range(len(cross)):
                cross[i] -= moving[i]
            add_outer(self.covariance, -sign, cross, moving)

    @kernel
    def shift(self, index: int, value: float) -> None:
        """Move the mean to the likeliest point at which one component has a given value."""
        score = (value - self.mean[index]) / self.covariance[index, index]
        for i in range(len(self.mean)):
            self.mean[i] += score * self.covariance[index, i]

    @kernel
    def scale(self, index: int, factor: float) -> None:
        """Multiply one component's deviation from its mean."""
        for k in range(len(self.mean)):
            self.covariance[index, k] *= factor
            self.covariance[k, index] *= factor

    @kernel
    def forget(self, index: int, mean: float, variance: float) -> None:
        """Make one component independent of the others."""
        for k in range(len(self.mean)):
            self.covariance[index, k] = self.covariance[k, index] = 0.0
        self.mean[index], self.covariance[index, index] = mean, variance

    @kernel
    def is_valid(self, first: int, end: int) -> bool:
        """Whether some components have finite means, and variances of zero or more."""
        valid = True
        for i in range(first, end):
            valid &= math.isfinite(self.mean[i]) and self.covariance[i, i] >= 0
        return valid
