"""Markov chain moves that improve an input layer, with the output weights and the noise's variance integrated out."""

import math

import numpy as np

from streamsde.arrays import IntVector, Matrix, Vector
from streamsde.estimators.rbsmc.draws import Draws

_ROUNDING = 1e-12  # of a sum of squares; adding it keeps nearly equal features apart
_LEAST_RESIDUAL = 1e-6  # added to the target's sum of squares, so that a perfect fit has a finite evidence


def gibbs_sweep(table: Matrix, penalties: Vector, chosen: IntVector, candidates: int, draws: Draws) -> IntVector:
    """Draw each of the `chosen` hidden units in turn from its posterior, given the others.

    The table's columns are the outputs of `candidates` units, then features that are always used, then the target.
    Each feature's weight has the noise's variance over its penalty as its prior variance. If the candidates that are
    not chosen are fresh draws from the prior, the sweep leaves the posterior of the layer invariant.
    """
    gram = table.T @ table
    gram += np.diag(np.append(penalties, _LEAST_RESIDUAL) + _ROUNDING * gram.diagonal())
    chosen, always = chosen.copy(), np.arange(candidates, len(penalties))
    for block in np.array_split(np.arange(len(chosen)), math.isqrt(len(chosen))):  # the units outside it stay a while
        outside = _extend_factor(gram, gram[:0], np.append(np.delete(chosen, block), always))
        for slot in block:
            factor = _extend_factor(gram, outside, chosen[block[block != slot]])
            log_odds = _log_evidence_with_each(gram, factor, len(table))[:candidates]
            log_odds[np.delete(chosen, slot)] = -np.inf
            cumulative = np.cumsum(np.exp(log_odds - log_odds.max()))
            chosen[slot] = np.searchsorted(cumulative, draws.uniform() * cumulative[-1], side="right")
    return chosen


def _extend_factor(gram: Matrix, factor: Matrix, features: IntVector) -> Matrix:
    """Add a row for each of the features to a partial Cholesky factor of the Gram matrix."""
    rest = gram[features] - factor[:, features].T @ factor
    return np.vstack([factor, np.linalg.solve(np.linalg.cholesky(rest[:, features]), rest)])


def _log_evidence_with_each(gram: Matrix, factor: Matrix, rows: int) -> Vector:
    """The log evidence of the factor's features with each other one, up to a constant among those of equal penalty."""
    least = _ROUNDING * gram.diagonal()
    unexplained = np.maximum(gram.diagonal() - (factor**2).sum(axis=0), least)
    with_target = gram[-1] - factor[:, -1] @ factor
    residual = np.maximum(unexplained[-1] - with_target**2 / unexplained, least[-1])
    log_evidence: Vector = -(rows * np.log(residual) + np.log(unexplained)) / 2
    return log_evidence
