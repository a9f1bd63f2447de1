"""Products and sums of small matrices, written into space that the caller provides. `out` is never an operand."""

from streamsde.arrays import Matrix, Vector
from streamsde.compiled import kernel, summing_kernel


@kernel
def multiply(a: Matrix, b: Matrix, out: Matrix) -> None:
    """out ← A B"""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            out[i, j] = total


@summing_kernel
def multiply_transposed(a: Matrix, b: Matrix, out: Matrix) -> None:
    """out ← A Bᵀ"""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[j, k]
            out[i, j] = total


@kernel
def transform(a: Matrix, v: Vector, out: Vector) -> None:
    """out ← A v, with as many of A's rows as `out` has, and as many of its columns as v has."""
    for i in range(len(out)):
        total = 0.0
        for k in range(len(v)):
            total += a[i, k] * v[k]
        out[i] = total


@kernel
def add_outer(a: Matrix, factor: float, u: Vector, v: Vector) -> None:
    """A ← A + factor · u vᵀ"""
    for i in range(a.shape[0]):
        scaled = factor * u[i]
        for j in range(a.shape[1]):
            a[i, j] += scaled * v[j]


@kernel
def copy_into(source: Vector | Matrix, out: Vector | Matrix) -> None:
    """Copy to the start of an array. A slice assignment would allocate, and takes seconds to compile."""
    for i in range(source.size):
        out.flat[i] = source.flat[i]
