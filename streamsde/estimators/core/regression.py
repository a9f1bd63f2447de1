"""The Kalman filter for the weights w of a linear model y = wᵀφ + noise, on plain arrays."""

import math

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import kernel

_ROUNDING = 2.0**-51


@kernel
def condition(weights: Vector, covariance: Matrix, spread: Vector, error: float, variance: float) -> None:
    """Learn from a prediction's `error`, whose `variance` is φᵀPφ plus the noise's. Spoils `spread`.

    P stays exactly symmetric. Its diagonal is first raised by what rounding can take away, so it stays positive too.
    """
    if not (0 < variance < math.inf and math.isfinite(error)):
        return
    size, scale = len(spread), 1 / math.sqrt(variance)
    for i in range(size):
        spread[i] *= scale
        weights[i] += spread[i] * (error * scale)
        covariance[i, i] *= 1 + size * _ROUNDING
    for i in range(size):
        along = spread[i]
        for j in range(size):
            covariance[i, j] -= along * spread[j]


@kernel
def diffuse(covariance: Matrix, prior: Vector, share: float) -> None:
    """Let each weight walk by a `share` of its `prior` variance, and never past that."""
    for i in range(len(prior)):
        covariance[i, i] += max(min(share * prior[i], prior[i] - covariance[i, i]), 0.0)
