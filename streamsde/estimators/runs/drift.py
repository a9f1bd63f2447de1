"""A run's future by its own physics: a Bayesian mixture of drifts.

    dx = b·f(x)·(1 + ε) dt + dβ,    y = x + v

f is one of the shapes, and b its scale. ε is a Gaussian process in time, and is zero now. No real process
keeps to a shape exactly, so old readings say less of the present pace, and the pace is in doubt where the signal has
not yet been. Given the shape and the sizes of ε, β and v, the changes between the run's means are linear in b and
Gaussian. So b is integrated out exactly, and the rest are summed over a grid.
"""

import itertools

import numpy as np

from streamsde.arrays import Cube, IntVector, Matrix, Vector
from streamsde.compiled import kernel
from streamsde.estimators.core.linalg import cholesky
from streamsde.estimators.runs import draws
from streamsde.estimators.runs.means import Means
from streamsde.estimators.runs.shapes import AHEAD, LOG_STEP, Shapes, all_shapes

MEANS = 16  # that a run is summed up in

# The kinds of disturbance: the sd of ε after one age, and that of β as a share of an age's travel at the present pace.
_WANDER, _DIFFUSION = np.array(list(itertools.product((0.02, 0.12, 0.4), (0.0, 0.08, 0.2)))).T
_DEGREES = 4.0  # of freedom of the Student's t that is taken for the Gaussian, since those sizes may all be too small

_LEAST_WANDER = 0.18  # ahead, however closely the run has kept to its shape so far
_MEAN_WANDER = 0.5  # the variance of ε's mean over a stretch, as a share of that at its end
_ON_TIME = 0.8  # the share of ε that moves times and not levels, which leaves an equilibrium where it is
_TEMPER = 0.75  # on the log evidence between families, since no family is exactly true
_TAIL = 6.0  # past which more of it counts only by its logarithm


def drift_paths(means: Means, count: int) -> Matrix:
    """Equally likely paths of the level, at the times of `AHEAD`."""
    shapes, paces = all_shapes(), means.paces()
    covariances = _covariances(means, paces)
    unit = np.sqrt(covariances[-1].diagonal())  # which keeps the matrices well conditioned in any units
    covariances = covariances / np.outer(unit, unit) + 1e-10 * np.eye(len(unit))
    curves = shapes.at(means.times)
    changes = np.diff(np.column_stack([curves, means.levels]), axis=0) / unit[:, None]

    # Generalised least squares for b ≥ 0, with a row for each kind of disturbance and a column for each shape.
    roots = np.zeros_like(covariances)
    squares, products, latest = np.zeros((3, len(roots), changes.shape[1]))
    _whiten(covariances, changes, roots, np.empty_like(changes), squares, products, latest)
    information = squares[:, :-1]
    scales = np.maximum(products[:, :-1], 0) / information
    misfit = np.maximum(squares[:, -1:] - scales**2 * information, 0)
    deviance = (len(unit) + _DEGREES) * np.log1p(misfit / _DEGREES)
    log_roots = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
    log_evidence = -0.5 * (deviance + np.log(information)) - log_roots
    shape, kind = np.divmod(draws.resampled(_log_posterior(log_evidence, shapes).T.ravel(), count), len(_WANDER))
    scale = scales[kind, shape]

    # The present level is the last mean, less its likely error, carried on to now.
    error_variance, innovation_sd = means.variances[-1], unit[-1] * roots[kind, -1, -1]
    innovation = latest[kind, -1] - scale * latest[kind, shape]  # of the last change, in its standard deviations
    level = means.levels[-1] - error_variance * innovation / innovation_sd - scale * curves[-1, shape]
    level_variance = error_variance * np.maximum(1 - error_variance / innovation_sd**2, 0)

    pace_variance = np.outer(_MEAN_WANDER * (_WANDER[kind] ** 2 + _LEAST_WANDER**2), np.log1p(AHEAD))
    pace_variance += np.minimum(1 / (information[kind, shape] * scale**2 + 1e-300), 1)[:, None]
    log_paces = np.sqrt(pace_variance) * draws.PACE[:count]
    travel = np.empty_like(log_paces)
    _retime(shapes.ahead, shape, log_paces, travel)
    travel *= scale[:, None] * np.exp((1 - _ON_TIME) * log_paces)
    variance = level_variance[:, None] + np.outer((_DIFFUSION[kind] * paces[-3:].mean()) ** 2, AHEAD)
    paths: Matrix = level[:, None] + travel + np.sqrt(variance) * draws.LEVEL[:count]
    return paths


def _covariances(means: Means, paces: Vector) -> Cube:
    """Of the changes between the means, for each kind of disturbance."""
    spans, behind = np.diff(means.times), 1 - (means.times[1:] + means.times[:-1]) / 2
    behind = behind**1.5 + 6 * behind**4  # ε is smooth lately, and a run's start keeps to no shape
    difference = np.diff(np.eye(len(means.times)), axis=0)
    covariances: Cube = (
        np.multiply.outer(_WANDER**2, np.minimum.outer(behind, behind) * np.outer(paces * spans, paces * spans))
        + np.multiply.outer(_DIFFUSION**2, np.diag(paces**2 * spans))
        + (difference * means.variances) @ difference.T
    )
    return covariances


@kernel
def _whiten(
    covariances: Cube, columns: Matrix, roots: Cube, z: Matrix, squares: Matrix, products: Matrix, latest: Matrix
) -> None:
    """For each covariance LLᵀ and each column, let z = L⁻¹·column.

    Writes L, zᵀz, the product of z with that of the last column, and the last entry of z.
    """
    rows, width = columns.shape
    for k in range(len(covariances)):
        cholesky(covariances[k], roots[k])
        for i in range(rows):
            for s in range(width):
                z[i, s] = columns[i, s]
            for j in range(i):
                factor = roots[k, i, j]
                for s in range(width):
                    z[i, s] -= factor * z[j, s]
            inverse = 1 / roots[k, i, i]
            last = z[i, width - 1] * inverse
            for s in range(width):
                latest[k, s] = z[i, s] = z[i, s] * inverse
                squares[k, s] += z[i, s] ** 2
                products[k, s] += z[i, s] * last


def _log_posterior(log_evidence: Matrix, shapes: Shapes) -> Matrix:
    """Exact within each family, and tempered between them, which keeps the doubt between shapes in the answer."""
    firsts = shapes.sizes.cumsum() - shapes.sizes
    best = np.maximum.reduceat(log_evidence.max(axis=0), firsts)
    relative = log_evidence - np.repeat(best, shapes.sizes)
    log_totals = np.log(np.add.reduceat(np.exp(relative).sum(axis=0), firsts))
    evidence = best + log_totals - np.log(shapes.sizes)
    of_families = shapes.log_priors - _TEMPER * _TAIL * np.log1p((evidence.max() - evidence) / _TAIL)
    log_posterior: Matrix = relative + np.repeat(of_families - log_totals, shapes.sizes)
    return log_posterior


@kernel
def _retime(ahead: Matrix, shapes: IntVector, log_paces: Matrix, travel: Matrix) -> None:
    """Write each shape's travel, had it gone faster or slower. The times are geometric, so a factor is a shift."""
    steps = ahead.shape[1]
    for path in range(len(shapes)):
        curve = ahead[shapes[path]]
        travel[path, 0] = 0.0
        for i in range(1, steps):
            place = i + _ON_TIME / LOG_STEP * log_paces[path, i]
            place = min(place, steps - 1.001) if place > 0 else 0.0
            column = int(place)
            travel[path, i] = curve[column] + (place - column) * (curve[column + 1] - curve[column])
