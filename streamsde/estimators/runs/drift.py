"""A run's future by its own physics: a Bayesian mixture of drifts.

    dx = b·f(x)·(1 + ε) dt + dβ,    y = x + v

f is one of the shapes, and b its scale. ε is a Gaussian process in time, and is zero now. No real process
keeps to a shape exactly, so old readings say less of the present pace, and the pace is in doubt where the signal has
not yet been. Given the shape and the sizes of ε, β and v, the changes between the run's means are linear in b and
Gaussian. So b is integrated out exactly, and the rest are summed over a grid.
"""

import itertools

import numpy as np

from streamsde.arrays import Matrix, Vector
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
    y, basis = np.diff(means.levels) / unit, (curves[1:] - curves[:-1]) / unit[:, None]

    # Generalised least squares for b ≥ 0, with a row for each kind of disturbance and a column for each shape.
    precisions = np.linalg.inv(covariances)
    weighted_y = precisions @ y
    information = np.array([np.einsum("is,is->s", precision @ basis, basis) for precision in precisions])
    scales = np.maximum(weighted_y @ basis, 0) / information
    misfit = np.maximum((weighted_y @ y)[:, None] - scales**2 * information, 0)
    deviance = (len(y) + _DEGREES) * np.log1p(misfit / _DEGREES)
    log_evidence = -0.5 * (deviance + np.log(information) + np.linalg.slogdet(covariances)[1][:, None])
    shape, kind = np.divmod(draws.resampled(_log_posterior(log_evidence, shapes).T.ravel(), count), len(_WANDER))
    scale = scales[kind, shape]

    # The present level is the last mean, less its likely error, carried on to now.
    error_variance = means.variances[-1]
    residual = weighted_y[kind, -1] - scale * (precisions[:, -1] @ basis)[kind, shape]
    level = means.levels[-1] - error_variance * residual / unit[-1] - scale * curves[-1, shape]
    explained = np.minimum(error_variance * precisions[kind, -1, -1] / unit[-1] ** 2, 1)
    level_variance = error_variance * (1 - explained)

    pace_variance = _MEAN_WANDER * np.outer(_WANDER[kind] ** 2 + _LEAST_WANDER**2, np.log1p(AHEAD))
    pace_variance += np.minimum(1 / (information[kind, shape] * scale**2 + 1e-300), 1)[:, None]
    travel = scale[:, None] * _at_pace(shapes.ahead[shape], np.sqrt(pace_variance) * draws.PACE[:count])
    variance = level_variance[:, None] + np.outer((_DIFFUSION[kind] * paces[-3:].mean()) ** 2, AHEAD)
    paths: Matrix = level[:, None] + travel + np.sqrt(variance) * draws.LEVEL[:count]
    return paths


def _covariances(means: Means, paces: Vector) -> Matrix:
    """Of the changes between the means, for each kind of disturbance."""
    spans, behind = np.diff(means.times), 1 - (means.times[1:] + means.times[:-1]) / 2
    behind = behind**1.5 + 6 * behind**4  # ε is smooth lately, and a run's start keeps to no shape
    difference = np.diff(np.eye(len(means.times)), axis=0)
    covariances: Matrix = (
        np.multiply.outer(_WANDER**2, np.minimum.outer(behind, behind) * np.outer(paces * spans, paces * spans))
        + np.multiply.outer(_DIFFUSION**2, np.diag(paces**2 * spans))
        + (difference * means.variances) @ difference.T
    )
    return covariances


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


def _at_pace(travel: Matrix, log_paces: Matrix) -> Matrix:
    """Each row's travel, had it gone faster or slower. The times are geometric, so a factor on them is a shift."""
    steps = travel.shape[1]
    place = np.clip(np.arange(steps) + _ON_TIME * log_paces / LOG_STEP, 0, steps - 1.001)
    place[:, 0] = 0
    column, rows = place.astype(int), np.arange(len(travel))[:, None]
    earlier = travel[rows, column]
    shifted: Matrix = earlier + (place - column) * (travel[rows, column + 1] - earlier)
    return shifted * np.exp((1 - _ON_TIME) * log_paces)
