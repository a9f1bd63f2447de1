"""Compiled helpers for the bands that estimators give."""

import math
from statistics import NormalDist

from streamsde.arrays import Matrix
from streamsde.compiled import kernel
from streamsde.estimators.contract import Z_95, Band


def z_score(level: float) -> float:
    """The half-width of a Gaussian's band at this level, in standard deviations."""
    return NormalDist().inv_cdf(0.5 + level / 2)


@kernel
def gaussian_band(mean: float, variance: float) -> Band:
    sd = math.sqrt(variance)
    return mean, sd, mean - Z_95 * sd, mean + Z_95 * sd


@kernel
def set_band(bands: Matrix, row: int, band: Band) -> None:
    bands[row, 0], bands[row, 1], bands[row, 2], bands[row, 3] = band


@kernel
def mixed_band(one: Band, other: Band, share: float) -> Band:
    """A band that lies this share of the way to the other."""
    return (
        one[0] + share * (other[0] - one[0]),
        one[1] + share * (other[1] - one[1]),
        one[2] + share * (other[2] - one[2]),
        one[3] + share * (other[3] - one[3]),
    )
