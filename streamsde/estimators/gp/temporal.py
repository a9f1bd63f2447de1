"""Kernels over time, as linear SDEs that the weights follow (equations 10, 11, 14 and 15).

Each kernel is a sum of stationary modes. A mode's transition over a time τ is D = exp(A τ), in closed form.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from streamsde.arrays import IntMatrix, Matrix, Vector
from streamsde.compiled import kernel
from streamsde.estimators.gp.belief import Belief
from streamsde.estimators.gp.scratch import Scratch
from streamsde.estimators.gp.settings import Term

ORNSTEIN_UHLENBECK, ROTATION, MATERN32 = range(3)

Block: TypeAlias = tuple[tuple[float, float], tuple[float, float]]


@kernel
def ornstein_uhlenbeck(decay: float, lag: float) -> float:
    """k(τ) = exp(−κτ), which has A = −κ. The paper's example 2 misprints the sign. With κ = 0 a weight is constant."""
    return math.exp(-decay * lag)


@kernel
def matern32(decay: float, lag: float) -> Block:
    """k(τ) = (1 + κτ) exp(−κτ), for a weight and its rate over κ."""
    x = decay * lag
    fade = math.exp(-x)
    return (
        (fade * (1 + x), fade * x),
        (-fade * x, fade * (1 - x)),
    )


@kernel
def rotation(decay: float, frequency: float, lag: float) -> Block:
    """k(τ) = cos(ωτ) exp(−κτ): one harmonic of a periodic kernel, for a weight and its quadrature."""
    fade, cos, sin = math.exp(-decay * lag), math.cos(frequency * lag), math.sin(frequency * lag)
    return (
        (fade * cos, fade * sin),
        (-fade * sin, fade * cos),
    )


class Mode(NamedTuple):
    kind: int
    share: float  # of the kernel's variance
    decay: float  # κ, per second
    frequency: float = 0.0  # ω, in radians per second

    @property
    def size(self) -> int:
        """The components of z that each basis function needs."""
        return 1 if self.kind == ORNSTEIN_UHLENBECK else 2


def modes(term: Term) -> list[Mode]:
    decay = 1 / term.timescale if term.timescale else 0.0
    if term.time == "matern32":
        return [Mode(MATERN32, 1.0, math.sqrt(3) * decay)]
    if term.period is not None:
        return _periodic_modes(term.period, term.harmonics, decay)
    return [Mode(ORNSTEIN_UHLENBECK, 1.0, decay)]


def _periodic_modes(period: float, harmonics: int, decay: float) -> list[Mode]:
    """The Fourier series of exp(−2 sin²(πτ/period) / ℓ²), with ℓ as short as the harmonics can follow."""
    angles = np.linspace(0, math.pi, 16 * harmonics, endpoint=False)
    shares = np.fft.rfft(np.exp(-((harmonics * np.sin(angles)) ** 2))).real[: harmonics + 1]
    shares[1:] *= 2
    return [
        Mode(ROTATION if k else ORNSTEIN_UHLENBECK, share / shares.sum(), decay, 2 * math.pi * k / period)
        for k, share in enumerate(shares)
    ]


class Weights(Scratch):
    """The weights lie in groups that share a mode. Where a mode has two components, they are neighbours in ξ."""

    fastest_rate: float  # at which a weight changes, per second
    prior_mean: Vector  # these have an entry for each component of ξ
    prior_variance: Vector
    groups: IntMatrix  # first component, end and kind
    rates: Matrix  # each group's decay and frequency
    _factors: Vector

    @kernel
    def reset(self, belief: Belief) -> None:
        for i in range(belief.states, len(belief.mean)):
            if not belief.fixed[i]:
                belief.forget(i, self.prior_mean[i], self.prior_variance[i])

    def constant_groups(self) -> list[list[int]]:
        """The first component and the end of each group that never changes."""
        return list(self.groups[~self.rates.any(axis=1), :2].tolist())

    @kernel
    def propagate(self, belief: Belief, lag: float, fading: bool) -> None:
        """Equations 18 and 19b: z ← D z and P ← D P Dᵀ + Q, with Q = P∞ − D P∞ Dᵀ.

        Without `fading`, cycles turn and nothing is forgotten.
        """
        mean, covariance, factors = belief.mean, belief.covariance, self._factors
        for group in range(len(self.groups)):
            first, end = self.groups[group, 0], self.groups[group, 1]
            if self.groups[group, 2] == ORNSTEIN_UHLENBECK:
                factor = ornstein_uhlenbeck(self.rates[group, 0] * fading, lag)
                for i in range(first, end):
                    factors[i] = factor
            else:
                block = self._block(group, lag, fading)
                for i in range(first, end, 2):
                    _propagate_pair(belief, i, block, self.prior_variance[i])
        for i in range(len(mean)):  # the diagonal part of D, all at once
            mean[i] *= factors[i]
            for j in range(len(mean)):
                covariance[i, j] *= factors[i] * factors[j]
            covariance[i, i] += (1 - factors[i] ** 2) * self.prior_variance[i]

    @kernel
    def draw(self, paths: Matrix, lag: float, fading: bool, normals: Matrix) -> None:
        """The same step for samples of ξ, one to a row: z ← D z + L ε, with L Lᵀ = Q."""
        for group in range(len(self.groups)):
            first, end = self.groups[group, 0], self.groups[group, 1]
            if self.groups[group, 2] == ORNSTEIN_UHLENBECK:
                factor = ornstein_uhlenbeck(self.rates[group, 0] * fading, lag)
                for i in range(first, end):
                    sd = math.sqrt((1 - factor * factor) * self.prior_variance[i])
                    for p in range(len(paths)):
                        paths[p, i] = factor * paths[p, i] + sd * normals[p, i]
                continue
            (a, b), (c, d) = block = self._block(group, lag, fading)
            q11, q12, q22 = _pair_noise(block)
            l11 = math.sqrt(q11)
            l21 = q12 / l11 if l11 > 0 else 0.0
            l22 = math.sqrt(max(q22 - l21 * l21, 0.0))
            for i in range(first, end, 2):
                sd = math.sqrt(self.prior_variance[i])
                for p in range(len(paths)):
                    upper, lower = paths[p, i], paths[p, i + 1]
                    paths[p, i] = a * upper + b * lower + sd * l11 * normals[p, i]
                    paths[p, i + 1] = c * upper + d * lower + sd * (l21 * normals[p, i] + l22 * normals[p, i + 1])

    @kernel
    def _block(self, group: int, lag: float, fading: bool) -> Block:
        decay, frequency = self.rates[group, 0] * fading, self.rates[group, 1]
        return matern32(decay, lag) if self.groups[group, 2] == MATERN32 else rotation(decay, frequency, lag)


@kernel
def _pair_noise(block: Block) -> tuple[float, float, float]:
    """I − D Dᵀ: its first diagonal entry, the one off the diagonal, and the second."""
    (a, b), (c, d) = block
    return max(1 - a * a - b * b, 0.0), -(a * c + b * d), max(1 - c * c - d * d, 0.0)


@kernel
def _propagate_pair(belief: Belief, i: int, block: Block, variance: float) -> None:
    (a, b), (c, d) = block
    mean, covariance, j = belief.mean, belief.covariance, i + 1
    mean[i], mean[j] = a * mean[i] + b * mean[j], c * mean[i] + d * mean[j]
    for k in range(len(mean)):  # D P
        upper, lower = covariance[i, k], covariance[j, k]
        covariance[i, k], covariance[j, k] = a * upper + b * lower, c * upper + d * lower
    for k in range(len(mean)):  # (D P) Dᵀ
        left, right = covariance[k, i], covariance[k, j]
        covariance[k, i], covariance[k, j] = a * left + b * right, c * left + d * right
    q11, q12, q22 = _pair_noise(block)
    covariance[i, i] += variance * q11
    covariance[j, j] += variance * q22
    covariance[i, j] = covariance[j, i] = covariance[i, j] + variance * q12
