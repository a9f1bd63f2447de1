"""A sensor's noise, measured in the middle of a run."""

import math
from typing import NamedTuple

import numpy as np

from streamsde.arrays import Vector

_WINDOW = 64  # readings
_DIGIT_WINDOW = 1024  # a coarse digit may change seldom
_UPPER_QUARTILE = 1.15 * math.sqrt(6)  # of the size of a second difference, in standard deviations of white noise


class Noise(NamedTuple):
    sd: float
    digit: float  # the step of the sensor's last digit, if readings repeat; else zero


def upper_quartile(sizes: Vector) -> float:
    return np.sort(sizes).item(3 * (len(sizes) - 1) // 4)


def _smallest_change(values: Vector) -> float:
    sizes = np.abs(values[1:] - values[:-1])
    sizes = sizes[sizes > 0]
    return float(sizes.min()) if len(sizes) else 0.0


def recent_noise(values: Vector) -> Noise:
    """From second differences, which a smooth run hardly touches. Their upper quartile ignores a few jumps."""
    recent = values[-_WINDOW:]
    changes = recent[1:] - recent[:-1]
    sd, digit = upper_quartile(np.abs(changes[1:] - changes[:-1])) / _UPPER_QUARTILE, 0.0
    if not changes.all():
        digit = _smallest_change(values[-_DIGIT_WINDOW:])
    return Noise(max(sd, digit / math.sqrt(12), 1e-12 * abs(values.item(-1)), 1e-100), digit)
