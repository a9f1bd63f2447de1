"""Fixed stand-ins for random draws, so that the same past always gives the same paths."""

import math

import numpy as np

from streamsde.arrays import IntVector, Matrix, Vector

PATHS = 128


def _heavy_tailed() -> Matrix:
    """Two rows of the quantiles of a logistic distribution of variance 1.2, evenly mixed, in mirrored pairs."""
    plastic = 1.324717957244746  # its powers spread points evenly over a square
    sequence = (0.5 + np.outer([1 / plastic, 1 / plastic**2], np.arange(1, PATHS // 2 + 1))) % 1
    shares = (sequence.argsort().argsort() + 0.5) / (PATHS // 2)
    half = 1.1 * math.sqrt(3) / math.pi * np.log(shares / (1 - shares))
    return np.stack([half, -half], axis=2).reshape(2, PATHS)


PACE, LEVEL = _heavy_tailed()[:, :, None]  # a row for each path


def resampled(log_weights: Vector, count: int) -> IntVector:
    """Systematic resampling."""
    cumulative = np.exp(log_weights - log_weights.max()).cumsum()
    chosen: IntVector = cumulative.searchsorted((np.arange(count) + 0.5) * (cumulative[-1] / count))
    return chosen
