"""A sensor's noise, measured in the middle of a run."""

import math
from typing import NamedTuple

import numpy as np

from streamsde.arrays import Vector

_WINDOW = 64  # readings
_DIGIT_WINDOW = 1024  # a coarse digit may change seldom
_FEWEST, _SAMPLED = 32, 256  # readings from which the noise at high and low levels is compared
_DECADE = 10.0
_UPPER_QUARTILE = 1.15 * math.sqrt(6)  # of the size of a second difference, in standard deviations of white noise


class Noise(NamedTuple):
    sd: float
    digit: float  # the step of the sensor's last digit, if readings repeat; else zero


def upper_quartile(sizes: Vector) -> float:
    return np.sort(sizes).item(3 * (len(sizes) - 1) // 4)


def is_multiplicative(values: Vector) -> bool:
    """Whether positive readings span decades with noise in proportion to their size, as a vacuum gauge's do."""
    if len(values) < _FEWEST or not 0 < _DECADE * values.min() < values.max():
        return False
    stride = 1 + len(values) // _SAMPLED
    before, sizes, after = values[:-2:stride], values[1:-1:stride], values[2::stride]
    order, roughness, quarter = sizes.argsort(), np.abs(before - 2 * sizes + after), len(sizes) // 4
    low, high = order[:quarter], order[-quarter:]
    ratio = sizes[high[quarter // 2]] / sizes[low[quarter // 2]]
    return bool(ratio > _DECADE and upper_quartile(roughness[high]) > ratio**0.5 * upper_quartile(roughness[low]) > 0)


def recent_noise(values: Vector) -> Noise:
    """From second differences, which a smooth run hardly touches. Their upper quartile ignores a few jumps."""
    recent = values[-_WINDOW:]
    changes = recent[1:] - recent[:-1]
    sd, digit = upper_quartile(np.abs(changes[1:] - changes[:-1])) / _UPPER_QUARTILE, 0.0
    if not changes.all():
        sizes = np.abs(np.diff(values[-_DIGIT_WINDOW:]))
        digit = float(sizes[sizes > 0].min()) if sizes.any() else 0.0
    return Noise(max(sd, digit / math.sqrt(12), 1e-12 * abs(values.item(-1)), 1e-100), digit)
