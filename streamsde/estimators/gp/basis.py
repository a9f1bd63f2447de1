"""Kernels over states and inputs as finite sums (equations 7 and 12): basis functions, and their weights' variances."""

import heapq
import math
from functools import cache

import numpy as np

from streamsde.arrays import IntMatrix, Matrix, Vector
from streamsde.estimators.gp.settings import Term

_SMOOTHNESS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5}
_LEAST_DENSITY = 1e-9  # of the peak; under a narrower prior, rounding would lose what readings say of a weight


def basis_functions(term: Term) -> IntMatrix:
    """A row for each basis function, which is a product of one wave along each axis.

    Wave k is cos(kθ) in the cosine basis. The Fourier basis is equation 13 in real form: 1, cos θ, sin θ, cos 2θ, …
    """
    axes = len(term.over)
    size = term.size or {1: 9, 2: 25}.get(axes, 35)
    return _slowest(axes, size, term.interactions or axes, term.basis == "fourier")


@cache
def _slowest(axes: int, size: int, interactions: int, fourier: bool) -> IntMatrix:
    """The products of lowest frequency: a ball, which in many dimensions is a tiny part of the grid around it."""
    found: list[tuple[int, ...]] = []
    waiting, seen = [(0, (0,) * axes)], set()
    while waiting and len(found) < size:
        found.append(waves := heapq.heappop(waiting)[1])
        for axis in range(axes):
            above = (*waves[:axis], waves[axis] + 1, *waves[axis + 1 :])
            if above not in seen and np.count_nonzero(above) <= interactions:
                seen.add(above)
                heapq.heappush(waiting, (sum(((k + 1) // 2 if fourier else k) ** 2 for k in above), above))
    return np.array(found, np.int64).reshape(len(found), axes)


def basis_variances(term: Term, lengthscales: Matrix | None = None) -> Vector:
    """The eigenvalues λ of equation 8: the spectral density at each function's frequency, scaled to unit variance.

    Given other `lengthscales`, a set to a row, the result has a row for each.
    """
    waves = basis_functions(term)
    half_cycles = 2 * ((waves + 1) // 2) if term.basis == "fourier" else waves
    lengths = np.array([term.lengthscales[axis] for axis in term.over]) if lengthscales is None else lengthscales
    widths = np.array([term.domain[axis][1] - term.domain[axis][0] for axis in term.over])
    square = (lengths / widths) ** 2 @ (math.pi * half_cycles.T) ** 2
    if smoothness := _SMOOTHNESS.get(term.kernel):
        density = (1 + square / (2 * smoothness)) ** -(smoothness + len(term.over) / 2)
    else:
        density = np.exp(-square / 2)
    density = np.maximum(density, _LEAST_DENSITY)
    variances: Vector = density / density.sum(axis=-1, keepdims=True) * 2.0 ** np.count_nonzero(waves, axis=1)
    return variances
