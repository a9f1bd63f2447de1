"""Linear algebra on small matrices, in place, where a call to BLAS would cost more than the arithmetic."""

import math
from functools import cache

import numpy as np

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import shared, summing_kernel

_ROUNDING = 1e-15


@cache
def scratch(rows: int, columns: int) -> Matrix:
    """Space that every stream shares. Compiled code holds the GIL, and keeps nothing here from call to call."""
    return shared(np.zeros((rows, columns)))


@summing_kernel
def dot(a: Vector, b: Vector) -> float:
    """aᵀb, over the length of b."""
    total = 0.0
    for i in range(len(b)):
        total += a[i] * b[i]
    return total


@summing_kernel
def quadratic_form(matrix: Matrix, vector: Vector, product: Vector) -> float:
    """vᵀMv for a covariance M. Leaves Mv in `product`."""
    size, total = len(vector), 0.0
    for i in range(size):
        entry = 0.0
        for j in range(size):
            entry += matrix[i, j] * vector[j]
        product[i] = entry
        total += entry * vector[i]
    return max(total, 0.0)


@summing_kernel
def cholesky(covariance: Matrix, root: Matrix) -> None:
    """Write the lower triangle of L, with LLᵀ = covariance. A direction with no variance, up to rounding, gets none."""
    for j in range(len(covariance)):
        scale = 0.0
        for i in range(j, len(covariance)):
            rest = covariance[j, i]
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            if i == j and rest > _ROUNDING * covariance[j, j]:
                scale = 1 / math.sqrt(rest)
            root[i, j] = rest * scale


@summing_kernel
def eliminate(system: Matrix, size: int, width: int) -> None:
    """Gaussian elimination on the upper triangle of a positive definite matrix, with right-hand sides beside it."""
    for i in range(size):
        inverse = 1 / system[i, i]
        for k in range(i + 1, size):
            factor = system[i, k] * inverse
            for j in range(np.uint64(k), np.uint64(width)):  # unsigned, so that the loop is vectorised
                system[k, j] -= factor * system[i, j]


@summing_kernel
def substitute(system: Matrix, size: int, solution: Vector) -> None:
    """Turn an eliminated right-hand side into the solution."""
    for i in range(size - 1, -1, -1):
        rest = solution[i]
        for j in range(np.uint64(i + 1), np.uint64(size)):
            rest -= system[i, j] * solution[j]
        solution[i] = rest / system[i, i]
