"""Compiled helpers for the bands that estimators give."""

import math

from streamsde.arrays import Matrix
from streamsde.compiled import kernel
from streamsde.estimators.contract import Z_95, Band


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
