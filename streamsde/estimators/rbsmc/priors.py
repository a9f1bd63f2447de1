"""Where the particles start, and how they move."""

import math
from dataclasses import dataclass

import numpy as np

from streamsde.arrays import Cube, Vector


@dataclass(frozen=True)
class Walk:
    """The random walk of log β or log γ, which is kept between two bounds."""

    start: float
    start_sd: float
    step: float  # σ
    low: float
    high: float


@dataclass(frozen=True)
class Prior:
    """The variance of a weight's step is its `walk` over γ."""

    layers: Cube  # the input layer's mean on each island: a row for each entry of a point, a column for each unit
    layer_sd: float
    layer_walk: float
    variances: Vector  # of the output weights: the hidden units', then the skip connection's
    walk: float  # as a share of each one's variance
    log_beta: Walk
    log_gamma: Walk
    tail: float = math.inf  # an error of more standard deviations than this is learned only in part, and lowers β


def published_prior(width: int, hidden: int, skips: int = 1) -> Prior:
    """Standard normal weights that all walk alike. The paper gives no values; these suit its Rössler system."""
    log_beta = Walk(start=5, start_sd=1, step=0.05, low=-12, high=30)
    log_gamma = Walk(start=10, start_sd=1, step=0.15, low=0, high=30)
    return Prior(np.zeros((1, width, hidden)), 1.0, 1.0, np.ones(hidden + skips), 1.0, log_beta, log_gamma)


def adaptive_prior(layers: Cube, variances: Vector, noise: float, weights: Vector) -> Prior:
    """The particles of an island start from one of the `layers`, with output weights about the size of `weights`.

    Each step adds about noise/γ to a prediction's variance, little of it through the input layer.
    """
    islands, width, hidden = layers.shape
    layer_walk = 0.003 * noise / (width * np.sum(weights[:hidden] ** 2 + variances[:hidden]))
    walk = noise / variances.sum()
    # An island selects among few particles. So β needs longer steps to keep up with the noise, and γ, on which the
    # readings bear only weakly, needs shorter ones or it strays.
    beta_step, gamma_step = (0.12, 0.3) if islands == 1 else (0.15, 0.15)
    log_beta = Walk(start=-math.log(noise), start_sd=0.3, step=beta_step, low=-12, high=10 - math.log(noise))
    log_gamma = Walk(start=8, start_sd=1, step=gamma_step, low=3, high=12)
    return Prior(layers, 0.0, layer_walk, variances, walk, log_beta, log_gamma, tail=8.0)
